// Launches a kernel in clusters.
#pragma once

#include "cutlass/device_kernel.h"
#include "tegula/device/launch.hpp"

namespace cutlass {

using tegula::ClusterLaunchParams;

/// The arguments must have exactly the types of the kernel's parameters.
template <class... Arguments>
Status launch_kernel_on_cluster(const ClusterLaunchParams& params, const void* kernel,
                                const Arguments&... arguments) {
  void* addresses[] = {const_cast<Arguments*>(&arguments)..., nullptr};
  const cudaError_t error = tegula::launch_on_cluster(params, kernel, addresses);
  return error == cudaSuccess ? Status::kSuccess : Status::kErrorInternal;
}

}  // namespace cutlass
