// The error for a kernel that is sound, but needs more of something than a block can have.
#pragma once

#include <cstdint>

#include "ir/error.hpp"

namespace tegula::ir {

/// Autotuning passes over a configuration that throws this.
struct OutOfResources : Error {
  OutOfResources(Error error, std::string resource, int64_t required, int64_t limit)
      : Error(std::move(error)), resource(std::move(resource)), required(required), limit(limit) {}

  std::string resource;  ///< such as "shared memory"
  int64_t required, limit;
};

}  // namespace tegula::ir
