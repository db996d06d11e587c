// Finds which arguments a block-level kernel may write, so that autotuning can put them back.
#pragma once

#include "runtime/signature.hpp"

namespace tegula::runtime {

struct Writes {
  std::vector<size_t> arguments;
  bool elsewhere = false;  ///< through an address that was loaded, or given as a number
};

/// `traced` has not been lowered.
Writes find_writes(const ir::Module& traced, const Signature& signature);

}  // namespace tegula::runtime
