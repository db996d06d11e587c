// The tensor map that tells TMA where a tensor lies, and the instructions that use one.
#pragma once

#include "tegula/device/target.hpp"

namespace tegula::inline cute {

/// The driver's CUtensorMap. A kernel takes one as a `__grid_constant__` parameter.
struct alignas(128) TmaDescriptor {
  uint64_t opaque[16];
};

namespace TMA {
enum class CacheHintSm90 : uint64_t {
  EVICT_NORMAL = 0x1000000000000000,
  EVICT_FIRST = 0x12f0000000000000,
  EVICT_LAST = 0x14f0000000000000,
};
}  // namespace TMA

#ifdef __CUDACC__
TEGULA_DEVICE void prefetch_tma_descriptor(const TmaDescriptor* map) {
  TEGULA_SM90_ASM("prefetch.tensormap [%0];" ::"l"(map) : "memory");
}
#endif

namespace detail {

inline constexpr int kTmaMostRank = 5;

enum class TmaAction { Load, Multicast, Store, Add };

#ifdef __CUDACC__
template <TmaAction kAction, int kRank>
struct TmaInstruction {
  static TEGULA_HOST_DEVICE constexpr Assembly text() {
    const char* const forms[] = {
        "shared::cluster.global.mbarrier::complete_tx::bytes",
        "shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster",
        "global.shared::cta.bulk_group", "global.shared::cta.add.bulk_group"};
    return Assembly(kAction == TmaAction::Add ? "cp.reduce" : "cp") + ".async.bulk.tensor." +
           kRank + "d." + forms[static_cast<int>(kAction)];
  }

  /// Moves the box at the coordinates `at`. Operands that the action has no use for are ignored.
  static TEGULA_DEVICE void issue(const TmaDescriptor* map, const int (&at)[kTmaMostRank],
                                  uint32_t shared, uint32_t barrier, uint16_t blocks,
                                  uint64_t policy) {
#define TEGULA_ISSUE(operands)                                                                    \
  TEGULA_SM90_ASM("%0" operands ";" ::"C"(Spelled<TmaInstruction>::value), "l"(map), "r"(shared), \
                  "r"(barrier), "h"(blocks), "l"(policy), "r"(at[0]), "r"(at[1]), "r"(at[2]),     \
                  "r"(at[3]), "r"(at[4]) : "memory")
#define TEGULA_RANK(rank, box)                                             \
  if constexpr (kRank == rank && kAction == TmaAction::Load) {             \
    TEGULA_ISSUE(".L2::cache_hint [%2], [%1, {" box "}], [%3], %5");       \
  } else if constexpr (kRank == rank && kAction == TmaAction::Multicast) { \
    TEGULA_ISSUE(".L2::cache_hint [%2], [%1, {" box "}], [%3], %4, %5");   \
  } else if constexpr (kRank == rank) {                                    \
    TEGULA_ISSUE(" [%1, {" box "}], [%2]");                                \
  }
    TEGULA_RANK(1, "%6")
    TEGULA_RANK(2, "%6, %7")
    TEGULA_RANK(3, "%6, %7, %8")
    TEGULA_RANK(4, "%6, %7, %8, %9")
    TEGULA_RANK(5, "%6, %7, %8, %9, %10")
#undef TEGULA_RANK
#undef TEGULA_ISSUE
  }
};
#endif

#if defined(__CUDACC__) && !defined(__CUDACC_RTC__)
/// Dimensions go from the innermost outwards. Strides are in elements.
struct TensorMapFields {
  const void* address;
  int element_bytes, data_type, rank, swizzle_bits;
  bool is_stored_to;
  int64_t extents[kTmaMostRank], strides[kTmaMostRank];
  uint32_t box[kTmaMostRank];
};

/// CUtensorMapDataType. A type that it lacks is moved as the unsigned integer of its size.
template <class T>
inline constexpr int tma_data_type = is_same_v<T, int32_t>                       ? 3
                                     : is_same_v<T, int64_t>                     ? 5
                                     : is_any_of_v<T, half_t, __half>            ? 6
                                     : is_any_of_v<T, float, tfloat32_t>         ? 7
                                     : is_same_v<T, double>                      ? 8
                                     : is_any_of_v<T, bfloat16_t, __nv_bfloat16> ? 9
                                                                                 : sizeof(T) / 2;

/// These checks cost a launch nothing, so they stay under NDEBUG too.
template <class = void>
TmaDescriptor encode_tensor_map(const TensorMapFields& fields) {
  auto require = [](bool holds, const char* problem, long long x, long long y) {
    if (!holds) violated(problem, x, y);
  };
  const auto address = reinterpret_cast<uintptr_t>(fields.address);
  require(address % 16 == 0, "tegula: TMA needs an address that is a multiple of 16, not 0x%llx\n",
          address, 0);
  require(fields.strides[0] == 1 || fields.extents[0] == 1,
          "tegula: TMA needs a stride of 1 along the mode that is contiguous in shared memory, not "
          "%lld\n",
          fields.strides[0], 0);
  const int64_t row = fields.extents[0] * fields.element_bytes;
  require(
      !fields.is_stored_to || row % 16 == 0,
      "tegula: a TMA store writes whole pieces of 16 bytes, and would overrun rows of %lld bytes\n",
      row, 0);
  uint64_t extents[kTmaMostRank], pitches[kTmaMostRank];
  for (int i = 0; i < fields.rank; ++i) {
    extents[i] = fields.extents[i];
    pitches[i] = extents[i] == 1 ? 16 : fields.strides[i] * fields.element_bytes;
    require(extents[i] - 1 < uint64_t{1} << 31,
            "tegula: TMA needs extents from 1 to 2^31, not %lld\n", extents[i], 0);
    require(i == 0 || (pitches[i] % 16 == 0 && pitches[i] < uint64_t{1} << 40),
            "tegula: TMA needs pitches that are multiples of 16 below 2^40, not %lld bytes\n",
            pitches[i], 0);
  }

  // Asking the runtime for the driver's function spares programs <cuda.h> and -lcuda.
  using Encode = int (*)(TmaDescriptor*, int, uint32_t, const void*, const uint64_t*,
                         const uint64_t*, const uint32_t*, const uint32_t*, int, int, int, int);
  void* encode = nullptr;
  const cudaError_t error =
      cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &encode, 12000, cudaEnableDefault);
  require(error == cudaSuccess && encode, "tegula: TMA needs a driver for CUDA 12 (error %lld)\n",
          error, 0);
  constexpr uint32_t kEveryElement[] = {1, 1, 1, 1, 1};
  constexpr int kNoInterleave = 0, kPromoteTo256Bytes = 3, kFillWithZeros = 0;
  TmaDescriptor map;
  const int result = reinterpret_cast<Encode>(encode)(
      &map, fields.data_type, fields.rank, fields.address, extents, pitches + 1, fields.box,
      kEveryElement, kNoInterleave, fields.swizzle_bits, kPromoteTo256Bytes, kFillWithZeros);
  require(result == 0, "tegula: the driver refused a tensor map, with error %lld\n", result, 0);
  return map;
}
#endif

}  // namespace detail
}  // namespace tegula::inline cute
