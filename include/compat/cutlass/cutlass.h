// CUTLASS's namespace, macros, status codes and number types.
#pragma once

#include "cute/config.hpp"
#include "tegula/device/cluster.hpp"

#define CUTLASS_HOST_DEVICE TEGULA_HOST_DEVICE
#define CUTLASS_DEVICE TEGULA_DEVICE
#define CUTLASS_HOST inline
#define CUTLASS_GLOBAL __global__ static
#define CUTLASS_PRAGMA_UNROLL TEGULA_UNROLL
#define CUTLASS_PRAGMA_NO_UNROLL TEGULA_NO_UNROLL

namespace cutlass {

enum class Status { kSuccess, kErrorInvalidProblem, kErrorNotSupported, kErrorInternal, kInvalid };

TEGULA_HOST_DEVICE constexpr const char* cutlassGetStatusString(Status status) {
  const char* const texts[] = {"Success", "Error Invalid Problem", "Error Not Supported",
                               "Error Internal", "Invalid status"};
  return texts[static_cast<int>(status)];
}

using tegula::bfloat16_t, tegula::half_t, tegula::tfloat32_t;
using tegula::float_e4m3_t, tegula::float_e5m2_t;
using tegula::int2b_t, tegula::int4b_t, tegula::uint1b_t, tegula::uint2b_t, tegula::uint4b_t;
using tegula::sizeof_bits, tegula::uint128_t;

#ifdef __CUDACC__
using tegula::canonical_lane_idx, tegula::canonical_warp_group_idx;
using tegula::canonical_warp_idx, tegula::canonical_warp_idx_sync;
using tegula::NumThreadsPerWarp, tegula::NumThreadsPerWarpGroup, tegula::NumWarpsPerWarpGroup;
#endif

}  // namespace cutlass
