// Overlaps the loads, the products and the stores of a block-level kernel.
#pragma once

#include "ir/rewriter.hpp"

namespace tegula::block {

/// What the kernel may count on.
struct Resources {
  std::function<int()> multiprocessors;
  int64_t reserved_bytes = 0;  ///< of shared memory, to leave for the lowering; 0 for a guess
};

/// Takes a widened module in canonical form. Gives null if there is nothing to overlap.
ir::ModulePointer pipeline(const ir::Module& module, const Resources& resources);

}  // namespace tegula::block
