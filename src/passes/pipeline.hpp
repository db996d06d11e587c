// Turns a traced module into one that the PTX emitter and the host interpreter can take.
#pragma once

#include <memory>

#include "analysis/widths.hpp"

namespace tegula::passes {

/// The module with address arithmetic widened, loops unrolled, register tensors in SSA form, copies
/// split into Loads and Stores, and claims proved, refuted or turned into checks before their
/// launch. The host function keeps its parameters and results. Throws an Error of kind Compile,
/// with the user's line, for what cannot be compiled.
std::shared_ptr<ir::Module> optimize(const ir::Module& module, analysis::WidthLog* log = nullptr);

}  // namespace tegula::passes
