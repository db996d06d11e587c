// Picks a GPU.
#pragma once

#include <cuda_runtime.h>

#include "cute/config.hpp"

namespace cute {

inline void device_init(int device, bool quiet = false) {
  cudaDeviceProp properties;
  CUTE_CHECK_ERROR(cudaSetDevice(device));
  CUTE_CHECK_ERROR(cudaGetDeviceProperties(&properties, device));
  if (quiet) return;
  printf("Using device %d: %s  (SM%d, %d SMs)\n", device, properties.name,
         10 * properties.major + properties.minor, properties.multiProcessorCount);
}

}  // namespace cute
