// Compiles the long tail of mathematics with NVRTC, which is loaded only if the disk cache misses.
#pragma once

#include <string>

#include "runtime/disk_cache.hpp"

namespace tegula::runtime {

/// A ptx::CompileCuda. `library` is the path of libnvrtc, or empty for the system's.
std::string compile_cuda(const std::string& source, const std::string& library,
                         const DiskCache& cache);

}  // namespace tegula::runtime
