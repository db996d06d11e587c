// The products that a warpgroup works out, under CuTe's names.
#pragma once

#include "tegula/atom/mma_operations.hpp"
#include "tegula/atom/wgmma_instruction.hpp"

namespace tegula::inline cute {
namespace GMMA {

/// The axis along which an operand is contiguous in shared memory.
enum class Major { K, MN };
enum class ScaleOut { Zero, One };
enum class ScaleIn { Neg = -1, One = 1 };

}  // namespace GMMA

namespace detail {

template <int N, class Sum, class A, class B, bool AInRegisters,
          GMMA::Major MajorA = GMMA::Major::K, GMMA::Major MajorB = GMMA::Major::K,
          GMMA::ScaleIn ScaleA = GMMA::ScaleIn::One, GMMA::ScaleIn ScaleB = GMMA::ScaleIn::One,
          bool Saturates = false>
struct WarpgroupMma : TensorOperation<atoms::MmaKind::Warpgroup, N, 256, Sum, A, B, AInRegisters> {
  static constexpr bool a_is_k_major = MajorA == GMMA::Major::K;
  static constexpr bool b_is_k_major = MajorB == GMMA::Major::K;
  static constexpr bool kTransposes = Input<A>::row.transposes;
  static_assert(a_is_k_major || !AInRegisters, "wgmma needs an A in registers to be K-major");
  static_assert(kTransposes || (a_is_k_major && b_is_k_major),
                "wgmma needs operands of other than 16 bits to be K-major");

  static TEGULA_HOST_DEVICE constexpr Assembly text() {
    return WarpgroupMma::opcode("wgmma.mma_async", Saturates ? ".satfinite" : "");
  }

  struct Immediates {
    static TEGULA_HOST_DEVICE constexpr Assembly text() {
      Assembly result;
      if (is_same_v<Sum, int32_t>) return result;
      result = result + (ScaleA == GMMA::ScaleIn::One ? ", 1" : ", -1") +
               (ScaleB == GMMA::ScaleIn::One ? ", 1" : ", -1");
      if (kTransposes && !AInRegisters) result = result + (a_is_k_major ? ", 0" : ", 1");
      return kTransposes ? result + (b_is_k_major ? ", 0" : ", 1") : result;
    }
  };
};

}  // namespace detail

// clang-format off
#define TEGULA_SCALES GMMA::ScaleIn ScaleA = GMMA::ScaleIn::One, GMMA::ScaleIn ScaleB = GMMA::ScaleIn::One
#define TEGULA_OPERATION_TYPE(n, sum, a, b, from, ...) \
  detail::WarpgroupMma<n, TEGULA_TYPE_##sum, TEGULA_TYPE_##a, TEGULA_TYPE_##b, #from[0] == 'R', __VA_ARGS__>
#define TEGULA_16_BITS(n, from, sum, input)                          \
  template <GMMA::Major A, GMMA::Major B, TEGULA_SCALES>             \
  using SM90_64x##n##x16_##sum##input##input##_##from = TEGULA_OPERATION_TYPE(n, sum, input, input, from, A, B, ScaleA, ScaleB);
#define TEGULA_K_MAJOR(n, from, k, sum, a, b)                        \
  template <TEGULA_SCALES>                                           \
  using SM90_64x##n##x##k##_##sum##a##b##_##from##_TN =              \
      TEGULA_OPERATION_TYPE(n, sum, a, b, from, GMMA::Major::K, GMMA::Major::K, ScaleA, ScaleB);
#define TEGULA_FP8(n, from, a, b) TEGULA_K_MAJOR(n, from, 32, F32, a, b) TEGULA_K_MAJOR(n, from, 32, F16, a, b)
#define TEGULA_INTEGERS(n, from, a, b)                                                                        \
  using SM90_64x##n##x32_S32##a##b##_##from##_TN = TEGULA_OPERATION_TYPE(n, S32, a, b, from, GMMA::Major::K);           \
  using SM90_64x##n##x32_S32##a##b##_##from##_TN_SATURATE =                                                   \
      TEGULA_OPERATION_TYPE(n, S32, a, b, from, GMMA::Major::K, GMMA::Major::K, GMMA::ScaleIn::One, GMMA::ScaleIn::One, true);
#define TEGULA_MIXTURES(each, n, from, x, y) each(n, from, x, x) each(n, from, x, y) each(n, from, y, x) each(n, from, y, y)
#define TEGULA_TYPES(n, from)                                                                                 \
  TEGULA_16_BITS(n, from, F16, F16) TEGULA_16_BITS(n, from, F32, F16) TEGULA_16_BITS(n, from, F32, BF16)      \
  TEGULA_K_MAJOR(n, from, 8, F32, TF32, TF32)                                                                 \
  TEGULA_MIXTURES(TEGULA_FP8, n, from, E4M3, E5M2) TEGULA_MIXTURES(TEGULA_INTEGERS, n, from, S8, U8)
#define TEGULA_WIDTH(n) TEGULA_TYPES(n, SS) TEGULA_TYPES(n, RS)
#define TEGULA_WIDTHS(a, b, c, d) TEGULA_WIDTH(a) TEGULA_WIDTH(b) TEGULA_WIDTH(c) TEGULA_WIDTH(d)

TEGULA_WIDTHS(8, 16, 32, 64) TEGULA_WIDTHS(96, 128, 192, 256)
// Naming the other widths slows every build, so as in CuTe they come on request.
#ifdef CUTE_SM90_EXTENDED_MMA_SHAPES_ENABLED
TEGULA_WIDTHS(24, 40, 48, 56) TEGULA_WIDTHS(72, 80, 88, 104) TEGULA_WIDTHS(112, 120, 136, 144)
TEGULA_WIDTHS(152, 160, 168, 176) TEGULA_WIDTHS(184, 200, 208, 216) TEGULA_WIDTHS(224, 232, 240, 248)
#endif
// clang-format on

#undef TEGULA_WIDTHS
#undef TEGULA_WIDTH
#undef TEGULA_TYPES
#undef TEGULA_MIXTURES
#undef TEGULA_INTEGERS
#undef TEGULA_FP8
#undef TEGULA_K_MAJOR
#undef TEGULA_16_BITS
#undef TEGULA_OPERATION_TYPE
#undef TEGULA_SCALES

}  // namespace tegula::inline cute
