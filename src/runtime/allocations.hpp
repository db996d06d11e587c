// Finds the GPU's allocations that bare addresses lie in.
#pragma once

#include "runtime/caller.hpp"

namespace tegula::runtime {

/// Empty if `address` is not in the memory of `gpu`.
Memory allocation_around(uint64_t address, Device gpu);

/// Those around the 64-bit words of `table`, which no stream may be writing.
std::vector<Memory> allocations_listed_in(Memory table, Device gpu);

}  // namespace tegula::runtime
