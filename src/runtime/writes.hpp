// Finds which arguments a function may write, for autotuning and for the frameworks.
#pragma once

#include "runtime/signature.hpp"

namespace tegula::runtime {

struct Writes {
  std::vector<size_t> arguments;  ///< ascending
  bool elsewhere = false;         ///< through an address that was loaded, or given as a number
};

/// It may name an argument that is never written, but misses none. `traced` has not been lowered.
Writes find_writes(const ir::Module& traced, const Signature& signature);

}  // namespace tegula::runtime
