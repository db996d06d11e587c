// Where a thread stands in its warp, block and cluster, and the barrier of a whole cluster.
#pragma once

#include "tegula/device/target.hpp"

#ifdef __CUDACC__
namespace tegula::inline cute {

inline constexpr int NumThreadsPerWarp = 32;
inline constexpr int NumWarpsPerWarpGroup = 4;
inline constexpr int NumThreadsPerWarpGroup = 128;

/// These take a block to be one-dimensional.
TEGULA_DEVICE int canonical_lane_idx() { return threadIdx.x % NumThreadsPerWarp; }
TEGULA_DEVICE int canonical_warp_idx() { return threadIdx.x / NumThreadsPerWarp; }

/// The whole warp calls these two. The shuffle shows the assembler that the result is uniform.
TEGULA_DEVICE int canonical_warp_idx_sync() { return __shfl_sync(~0U, canonical_warp_idx(), 0); }
TEGULA_DEVICE int canonical_warp_group_idx() {
  return __shfl_sync(~0U, threadIdx.x / NumThreadsPerWarpGroup, 0);
}

/// 1 in one lane of the warp, the same each time. The whole warp calls it.
TEGULA_DEVICE uint32_t elect_one_sync() {
  uint32_t result = 0;
#if TEGULA_SM >= 90
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }"
               : "=r"(result));
#else
  asm("mov.u32 %0, %%laneid;" : "=r"(result));
  result = result == 0;
#endif
  return result;
}

// Before Hopper, each block is a cluster of its own.
#if TEGULA_SM >= 90
#define TEGULA_TRIPLE(name, special, otherwise)                                                  \
  TEGULA_DEVICE dim3 name() {                                                                    \
    dim3 result;                                                                                 \
    asm("mov.u32 %0, %%" special ".x; mov.u32 %1, %%" special ".y; mov.u32 %2, %%" special ".z;" \
        : "=r"(result.x), "=r"(result.y), "=r"(result.z));                                       \
    return result;                                                                               \
  }
#else
#define TEGULA_TRIPLE(name, special, otherwise) \
  TEGULA_DEVICE dim3 name() { return otherwise; }
#endif
TEGULA_TRIPLE(cluster_grid_dims, "nclusterid", gridDim)
TEGULA_TRIPLE(cluster_id_in_grid, "clusterid", blockIdx)
TEGULA_TRIPLE(block_id_in_cluster, "cluster_ctaid", dim3(0, 0, 0))
TEGULA_TRIPLE(cluster_shape, "cluster_nctaid", dim3(1, 1, 1))
#undef TEGULA_TRIPLE

TEGULA_DEVICE uint32_t block_rank_in_cluster() {
  uint32_t rank = 0;
#if TEGULA_SM >= 90
  asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
#endif
  return rank;
}

/// The same place as a shared `address`, in another block of the cluster.
TEGULA_DEVICE uint32_t set_block_rank(uint32_t address, uint32_t rank) {
  TEGULA_SM90_ASM("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
  return address;
}

TEGULA_DEVICE void cluster_arrive() { TEGULA_SM90_ASM("barrier.cluster.arrive;" :: : "memory"); }
TEGULA_DEVICE void cluster_arrive_relaxed() {
  TEGULA_SM90_ASM("barrier.cluster.arrive.relaxed;" :: : "memory");
}
TEGULA_DEVICE void cluster_wait() { TEGULA_SM90_ASM("barrier.cluster.wait;" :: : "memory"); }
TEGULA_DEVICE void cluster_sync() {
  cluster_arrive();
  cluster_wait();
}

/// For programmatic dependent launch: lets the next kernel start, and waits for the last to end.
TEGULA_DEVICE void launch_dependent_grids() {
  TEGULA_SM90_ASM("griddepcontrol.launch_dependents;");
}
TEGULA_DEVICE void wait_on_dependent_grids() {
  TEGULA_SM90_ASM("griddepcontrol.wait;" :: : "memory");
}

/// Changes how many registers each thread of this warpgroup has.
template <uint32_t Registers>
TEGULA_DEVICE void warpgroup_reg_alloc() {
  TEGULA_SM90A_ASM("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Registers));
}
template <uint32_t Registers>
TEGULA_DEVICE void warpgroup_reg_dealloc() {
  TEGULA_SM90A_ASM("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Registers));
}

}  // namespace tegula::inline cute
#endif
