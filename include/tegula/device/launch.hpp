// Launches a kernel in clusters.
#pragma once

#include "tegula/traits.hpp"

#if defined(__CUDACC__) && !defined(__CUDACC_RTC__)
namespace tegula::inline cute {

struct ClusterLaunchParams {
  dim3 grid_dims{1, 1, 1};
  dim3 block_dims{1, 1, 1};
  dim3 cluster_dims{1, 1, 1};
  int smem_size_in_bytes = 0;
  cudaStream_t cuda_stream = nullptr;
};

/// `arguments` points to each of the kernel's. If it `overlaps`, the kernel may start before the
/// one ahead of it has ended, and must call `wait_on_dependent_grids`.
inline cudaError_t launch_on_cluster(const ClusterLaunchParams& params, const void* kernel,
                                     void** arguments, bool overlaps = false) {
  constexpr unsigned kPortableBlocks = 8;
  const dim3 cluster = params.cluster_dims;
  if (cluster.x * cluster.y * cluster.z > kPortableBlocks) {
    const cudaError_t error =
        cudaFuncSetAttribute(kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1);
    if (error != cudaSuccess) return error;
  }
  cudaLaunchAttribute attributes[2] = {};
  attributes[0].id = cudaLaunchAttributeClusterDimension;
  attributes[0].val.clusterDim = {cluster.x, cluster.y, cluster.z};
  attributes[1].id = cudaLaunchAttributeProgrammaticStreamSerialization;
  attributes[1].val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t configuration = {
      params.grid_dims,   params.block_dims, static_cast<size_t>(params.smem_size_in_bytes),
      params.cuda_stream, attributes,        overlaps ? 2U : 1U};
  return cudaLaunchKernelExC(&configuration, kernel, arguments);
}

}  // namespace tegula::inline cute
#endif
