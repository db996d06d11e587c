// The products that one thread or one warp works out, under CuTe's names.
#pragma once

#include "tegula/atom/table.hpp"
#include "tegula/device/target.hpp"

namespace tegula::inline cute {
namespace detail {

/// The row of `atoms::mma_inputs` for a type, or -1.
template <class T>
inline constexpr int input_row = is_same_v<T, half_t>         ? 0
                                 : is_same_v<T, bfloat16_t>   ? 1
                                 : is_same_v<T, tfloat32_t>   ? 2
                                 : is_same_v<T, float_e4m3_t> ? 3
                                 : is_same_v<T, float_e5m2_t> ? 4
                                 : is_same_v<T, int8_t>       ? 5
                                 : is_same_v<T, uint8_t>      ? 6
                                                              : -1;

template <class T>
struct Input {
  static_assert(input_row<T> >= 0, "the tensor cores do not multiply this type");
  static constexpr atoms::MmaInput row = atoms::mma_inputs[input_row<T> < 0 ? 0 : input_row<T>];
};

template <class Sum>
TEGULA_HOST_DEVICE constexpr const char* sum_name() {
  return is_same_v<Sum, float> ? "f32" : is_same_v<Sum, half_t> ? "f16" : "s32";
}

/// What instructions take the sums in.
template <class Sum>
using SumRegister = conditional_t<is_same_v<Sum, float>, float, uint32_t>;

/// An instruction of the tensor cores. K is given in bits, as the hardware fixes it.
template <atoms::MmaKind Kind, int N, int Depth, class Sum, class A, class B, bool AInRegisters>
struct TensorOperation {
  using ValTypeD = Sum;
  using ValTypeA = A;
  using ValTypeB = B;
  using ValTypeC = Sum;
  static constexpr atoms::MmaAtom atom{Kind,
                                       Kind == atoms::MmaKind::Warp ? 16 : 64,
                                       N,
                                       Depth / Input<A>::row.bits,
                                       Input<A>::row.bits,
                                       AInRegisters};
  static_assert(atoms::has_shape(atom, Input<A>::row) &&
                    Input<A>::row.family == Input<B>::row.family,
                "the tensor cores have no such instruction");

 protected:
  static TEGULA_HOST_DEVICE constexpr Assembly opcode(const char* name, const char* modifiers) {
    constexpr atoms::MmaAtom shape = atom;
    constexpr atoms::MmaInput a = Input<A>::row, b = Input<B>::row;
    return Assembly(name) + ".sync.aligned.m" + shape.m + "n" + N + "k" + shape.k + modifiers +
           "." + sum_name<Sum>() + "." + a.ptx + "." + b.ptx;
  }
};

template <int K, class Sum, class A, class B, bool Saturates = false>
struct WarpMma : TensorOperation<atoms::MmaKind::Warp, 8, K * 8 * sizeof(A), Sum, A, B, true> {
  static TEGULA_HOST_DEVICE constexpr Assembly text() {
    return WarpMma::opcode("mma", Saturates ? ".row.col.satfinite" : ".row.col") + "." +
           sum_name<Sum>();
  }

#ifdef __CUDACC__
  /// d = a * b + c
  static TEGULA_DEVICE void multiply(SumRegister<Sum>* d, const uint32_t* a, const uint32_t* b,
                                     const SumRegister<Sum>* c) {
#define TEGULA_FACTORS                                                                      \
  "C"(Spelled<WarpMma>::value), "r"(a[0]), "r"(a[1]), "r"(a[2 * kDeep]), "r"(a[3 * kDeep]), \
      "r"(b[0]), "r"(b[kDeep])
#define TEGULA_FOUR_SUMS(factors, kind)                                                        \
  TEGULA_SM80_ASM("%4 {%0, %1, %2, %3}, " factors ", {%11, %12, %13, %14};" : "=" kind(d[0]),  \
                  "=" kind(d[1]), "=" kind(d[2]), "=" kind(d[3]) : TEGULA_FACTORS, kind(c[0]), \
                  kind(c[1]), kind(c[2]), kind(c[3]))
#define TEGULA_TWO_SUMS(factors)                                       \
  TEGULA_SM80_ASM("%2 {%0, %1}, " factors ", {%9, %10};" : "=r"(d[0]), \
                  "=r"(d[1]) : TEGULA_FACTORS, "r"(c[0]), "r"(c[1]))
    // The form of half the depth leaves the second half of each factor's operands unused.
    constexpr int kDeep = K * sizeof(A) == 32;
    if constexpr (TEGULA_SM < Input<A>::row.warp_sm) {
      TEGULA_FAIL("this mma.sync needs device code for a later GPU");
    } else if constexpr (sizeof(Sum) == 2 && kDeep) {
      TEGULA_TWO_SUMS("{%3, %4, %5, %6}, {%7, %8}");
    } else if constexpr (sizeof(Sum) == 2) {
      TEGULA_TWO_SUMS("{%3, %4}, {%7}");
    } else if constexpr (is_same_v<Sum, float> && kDeep) {
      TEGULA_FOUR_SUMS("{%5, %6, %7, %8}, {%9, %10}", "f");
    } else if constexpr (is_same_v<Sum, float>) {
      TEGULA_FOUR_SUMS("{%5, %6}, {%9}", "f");
    } else if constexpr (kDeep) {
      TEGULA_FOUR_SUMS("{%5, %6, %7, %8}, {%9, %10}", "r");
    } else {
      TEGULA_FOUR_SUMS("{%5, %6}, {%9}", "r");
    }
#undef TEGULA_TWO_SUMS
#undef TEGULA_FOUR_SUMS
#undef TEGULA_FACTORS
  }
#endif
};

// The types as the names of instructions spell them. Aliases would show in error messages.
#define TEGULA_TYPE_F16 half_t
#define TEGULA_TYPE_BF16 bfloat16_t
#define TEGULA_TYPE_TF32 tfloat32_t
#define TEGULA_TYPE_F32 float
#define TEGULA_TYPE_E4M3 float_e4m3_t
#define TEGULA_TYPE_E5M2 float_e5m2_t
#define TEGULA_TYPE_S8 int8_t
#define TEGULA_TYPE_U8 uint8_t
#define TEGULA_TYPE_S32 int32_t

}  // namespace detail

/// One thread works out d = a * b + c.
template <class D, class A = D, class B = A, class C = D>
struct UniversalFMA {
  using ValTypeD = D;
  using ValTypeA = A;
  using ValTypeB = B;
  using ValTypeC = C;
  static constexpr atoms::MmaAtom atom{};
};

#define TEGULA_MMA(sm, k, sum, a, b, suffix, saturates) \
  using sm##_16x8x##k##_##sum##a##b##sum##_TN##suffix = \
      detail::WarpMma<k, TEGULA_TYPE_##sum, TEGULA_TYPE_##a, TEGULA_TYPE_##b, saturates>;
#define TEGULA_FLOATS(shallow, deep, sum, input)        \
  TEGULA_MMA(SM80, shallow, sum, input, input, , false) \
  TEGULA_MMA(SM80, deep, sum, input, input, , false)
#define TEGULA_FP8(a, b)                   \
  TEGULA_MMA(SM89, 32, F32, a, b, , false) \
  TEGULA_MMA(SM89, 32, F16, a, b, , false)
#define TEGULA_INTEGERS(a, b)                      \
  TEGULA_MMA(SM80, 16, S32, a, b, , false)         \
  TEGULA_MMA(SM80, 32, S32, a, b, , false)         \
  TEGULA_MMA(SM80, 16, S32, a, b, _SATURATE, true) \
  TEGULA_MMA(SM80, 32, S32, a, b, _SATURATE, true)
#define TEGULA_MIXTURES(each, x, y) each(x, x) each(x, y) each(y, x) each(y, y)

TEGULA_MMA(SM75, 8, F32, F16, F16, , false)
TEGULA_FLOATS(8, 16, F16, F16)
TEGULA_FLOATS(8, 16, F32, F16)
TEGULA_FLOATS(8, 16, F32, BF16)
TEGULA_FLOATS(4, 8, F32, TF32)
TEGULA_MIXTURES(TEGULA_FP8, E4M3, E5M2)
TEGULA_MIXTURES(TEGULA_INTEGERS, S8, U8)

#undef TEGULA_MIXTURES
#undef TEGULA_INTEGERS
#undef TEGULA_FP8
#undef TEGULA_FLOATS
#undef TEGULA_MMA

}  // namespace tegula::inline cute
