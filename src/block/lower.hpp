// Turns block-level kernels into thread-level ones.
#pragma once

#include <memory>

#include "analysis/widths.hpp"
#include "block/pipelining/pipeline.hpp"

namespace tegula::block {

bool has_blocks(const ir::Module& module);

/// Takes a module that has been widened, so that no offset can wrap when it changes threads.
/// Gives the same programs, still of blocks, in canonical form and with their loops pipelined.
std::shared_ptr<ir::Module> prepare(const ir::Module& module, const Resources& resources);

/// Gives each thread its elements of each block.
std::shared_ptr<ir::Module> lower(const ir::Module& module, analysis::WidthLog* log = nullptr);

}  // namespace tegula::block
