// Issues wgmma with any number of registers.
//
// An `asm` statement cannot expand a pack, so the preprocessor writes one for each number. The
// opcode and the immediate operands come from a type, so that number is all that they differ in.
#pragma once

#include "tegula/device/target.hpp"

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
namespace tegula::inline cute {
namespace detail {

// Operand numbers are pasted together from tens and units. F is applied to each number of a list,
// except that L is applied to the last.
// clang-format off
#define TEGULA_UNITS_2(F, L, t) F(t##0) L(t##1)
#define TEGULA_UNITS_4(F, L, t) TEGULA_UNITS_2(F, F, t) F(t##2) L(t##3)
#define TEGULA_UNITS_6(F, L, t) TEGULA_UNITS_4(F, F, t) F(t##4) L(t##5)
#define TEGULA_UNITS_8(F, L, t) TEGULA_UNITS_6(F, F, t) F(t##6) L(t##7)
#define TEGULA_UNITS_10(F, L, t) TEGULA_UNITS_8(F, F, t) F(t##8) L(t##9)
#define TEGULA_TEN(F, t) F(t##0) F(t##1) F(t##2) F(t##3) F(t##4) F(t##5) F(t##6) F(t##7) F(t##8) F(t##9)
#define TEGULA_TENS_(F)
#define TEGULA_TENS_1(F) TEGULA_TEN(F, )
#define TEGULA_TENS_2(F) TEGULA_TENS_1(F) TEGULA_TEN(F, 1)
#define TEGULA_TENS_3(F) TEGULA_TENS_2(F) TEGULA_TEN(F, 2)
#define TEGULA_TENS_4(F) TEGULA_TENS_3(F) TEGULA_TEN(F, 3)
#define TEGULA_TENS_5(F) TEGULA_TENS_4(F) TEGULA_TEN(F, 4)
#define TEGULA_TENS_6(F) TEGULA_TENS_5(F) TEGULA_TEN(F, 5)
#define TEGULA_TENS_7(F) TEGULA_TENS_6(F) TEGULA_TEN(F, 6)
#define TEGULA_TENS_8(F) TEGULA_TENS_7(F) TEGULA_TEN(F, 7)
#define TEGULA_TENS_9(F) TEGULA_TENS_8(F) TEGULA_TEN(F, 8)
#define TEGULA_TENS_10(F) TEGULA_TENS_9(F) TEGULA_TEN(F, 9)
#define TEGULA_TENS_11(F) TEGULA_TENS_10(F) TEGULA_TEN(F, 10)
#define TEGULA_TENS_12(F) TEGULA_TENS_11(F) TEGULA_TEN(F, 11)
#define TEGULA_LIST(F, L, t, u) TEGULA_TENS_##t(F) TEGULA_UNITS_##u(F, L, t)

// Unused operands fill up the last ten, so that the inputs are numbered from the next.
#define TEGULA_FILL_10
#define TEGULA_FILL_8 "n"(0), "n"(0),
#define TEGULA_FILL_6 TEGULA_FILL_8 TEGULA_FILL_8
#define TEGULA_FILL_4 TEGULA_FILL_6 TEGULA_FILL_8
#define TEGULA_FILL_2 TEGULA_FILL_4 TEGULA_FILL_8

#define TEGULA_SLOT(i) "%" #i ", "
#define TEGULA_SLOT_LAST(i) "%" #i
#define TEGULA_float(i) "+f"(d[i]),
#define TEGULA_float_LAST(i) "+f"(d[i])
#define TEGULA_uint32_t(i) "+r"(d[i]),
#define TEGULA_uint32_t_LAST(i) "+r"(d[i])

#define TEGULA_STATEMENT(Register, t, u, next, a_text, ...)                                        \
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %" #next "0, 0;\n%" #next "1 {"                     \
               TEGULA_LIST(TEGULA_SLOT, TEGULA_SLOT_LAST, t, u)                                    \
               "}, " a_text ", %" #next "2, p%" #next "3; }"                                       \
               : TEGULA_LIST(TEGULA_##Register, TEGULA_##Register##_LAST, t, u)                    \
               : TEGULA_FILL_##u "r"(accumulate), "C"(Spelled<Operation>::value), "l"(b),          \
                 "C"(Spelled<typename Operation::Immediates>::value), __VA_ARGS__)

// d = a * b + (accumulate ? d : 0), where `a` is a descriptor or four registers.
#define TEGULA_WGMMA(Register, t, u, next)                                                         \
  template <class Operation>                                                                       \
  TEGULA_DEVICE void wgmma(Register (&d)[next * 10 - 10 + u], uint64_t a, uint64_t b, int accumulate) { \
    TEGULA_STATEMENT(Register, t, u, next, "%" #next "4", "l"(a));                                 \
  }                                                                                                \
  template <class Operation>                                                                       \
  TEGULA_DEVICE void wgmma(Register (&d)[next * 10 - 10 + u], const uint32_t* a, uint64_t b, int accumulate) { \
    TEGULA_STATEMENT(Register, t, u, next, "{%" #next "4, %" #next "5, %" #next "6, %" #next "7}", \
                     "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]));                                  \
  }

// Sums of 32 bits take a multiple of 4 registers, up to 128. Halves take a multiple of 2, up to 64.
#define TEGULA_ANY(t, u, next) TEGULA_WGMMA(float, t, u, next) TEGULA_WGMMA(uint32_t, t, u, next)
#define TEGULA_HALVES(t, u, next) TEGULA_WGMMA(uint32_t, t, u, next)
#define TEGULA_NONE(t, u, next)
#define TEGULA_TWENTY(Between, t, next, last)                                                      \
  Between(t, 2, next) TEGULA_ANY(t, 4, next) Between(t, 6, next) TEGULA_ANY(t, 8, next)            \
  Between(t, 10, next) TEGULA_ANY(next, 2, last) Between(next, 4, last) TEGULA_ANY(next, 6, last)  \
  Between(next, 8, last) TEGULA_ANY(next, 10, last)

TEGULA_TWENTY(TEGULA_HALVES, , 1, 2)
TEGULA_TWENTY(TEGULA_HALVES, 2, 3, 4)
TEGULA_TWENTY(TEGULA_HALVES, 4, 5, 6)
TEGULA_HALVES(6, 2, 7)
TEGULA_TWENTY(TEGULA_NONE, 6, 7, 8)
TEGULA_TWENTY(TEGULA_NONE, 8, 9, 10)
TEGULA_TWENTY(TEGULA_NONE, 10, 11, 12)
TEGULA_ANY(12, 4, 13)
TEGULA_ANY(12, 8, 13)
// clang-format on

}  // namespace detail
}  // namespace tegula::inline cute
#endif
