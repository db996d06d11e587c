// The floats that tensor cores multiply, on the host and the device, without CUDA's slow headers.
#pragma once

#include "tegula/numbers/integers.hpp"

struct __half;
struct __nv_bfloat16;

namespace tegula::inline cute {
namespace detail {

/// A type of the same size, with the bits of `from`.
template <class To, class From>
TEGULA_HOST_DEVICE constexpr To same_bits(const From& from) {
  return __builtin_bit_cast(To, from);
}

struct FloatFormat {
  int exponent_bits;
  int fraction_bits;
  int unused_bits;    ///< at the low end of the storage
  bool has_infinity;  ///< if not, only the largest pattern is a NaN
  bool saturates;     ///< an overflow gives the largest finite number
  bool ties_away;     ///< a tie rounds away from zero, not to even

  TEGULA_HOST_DEVICE constexpr int width() const { return 1 + exponent_bits + fraction_bits; }
  TEGULA_HOST_DEVICE constexpr int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  TEGULA_HOST_DEVICE constexpr uint32_t nan() const { return (1U << (width() - 1)) - 1; }
  TEGULA_HOST_DEVICE constexpr uint32_t largest() const {
    return nan() - (has_infinity ? 1U << fraction_bits : 1);
  }
};

// These round as the GPU's conversions do. `Cuda` is the same type in CUDA's headers.
struct Half {
  static constexpr FloatFormat format{5, 10, 0, true, false, false};
  using Cuda = __half;
};
struct BFloat16 {
  static constexpr FloatFormat format{8, 7, 0, true, false, false};
  using Cuda = __nv_bfloat16;
};
struct TFloat32 {
  static constexpr FloatFormat format{8, 10, 13, true, false, true};
  using Cuda = void;
};
struct Float8E4M3 {
  static constexpr FloatFormat format{4, 3, 0, false, true, false};
  using Cuda = void;
};
struct Float8E5M2 {
  static constexpr FloatFormat format{5, 2, 0, true, true, false};
  using Cuda = void;
};

/// The bits of the number nearest to `value`.
template <class Kind>
TEGULA_HOST_DEVICE constexpr uint32_t encode(double value) {
  constexpr FloatFormat format = Kind::format;
  constexpr uint64_t implied = uint64_t(1) << 52;
  if (value != value) return format.nan() << format.unused_bits;
  const auto bits = same_bits<uint64_t>(value);
  const int exponent = static_cast<int>(bits >> 52 & 0x7ff) - 1023 + format.bias();
  const int dropped = 52 - format.fraction_bits + (exponent < 1 ? 1 - exponent : 0);
  uint64_t result = 0;
  if (dropped < 54) {
    const uint64_t digits = (bits & (implied - 1)) | implied;
    const uint64_t tie = format.ties_away ? 1 : digits >> dropped & 1;
    // The leading digit, and a carry out of the fraction, add themselves to the exponent.
    result = (digits + (uint64_t(1) << (dropped - 1)) - 1 + tie) >> dropped;
    if (exponent > 1) result += uint64_t(exponent - 1) << format.fraction_bits;
  }
  if (result > format.largest()) result = format.largest() + !format.saturates;
  return static_cast<uint32_t>(bits >> 63 << (format.width() - 1) | result) << format.unused_bits;
}

template <class Kind>
TEGULA_HOST_DEVICE constexpr float decode(uint32_t stored) {
  constexpr FloatFormat format = Kind::format;
  constexpr int widen = 23 - format.fraction_bits;
  const uint32_t bits = stored >> format.unused_bits;
  if constexpr (format.exponent_bits == 8) {
    return same_bits<float>(bits << widen);
  } else {
    const uint32_t magnitude = bits & format.nan(), sign = bits >> (format.width() - 1) << 31;
    if (magnitude > format.largest())
      return same_bits<float>(sign | 0xffU << 23 | magnitude << widen);
    if (magnitude >> format.fraction_bits) {
      return same_bits<float>(sign | ((magnitude << widen) + ((127U - format.bias()) << 23)));
    }
    const float tiny = float(magnitude) / float(1 << (format.bias() - 1 + format.fraction_bits));
    return sign ? -tiny : tiny;
  }
}

#ifdef __CUDA_ARCH__
template <class Kind>
TEGULA_DEVICE auto encode_on_device(float value) {
  if constexpr (is_same_v<Kind, Half>) {
    uint16_t bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
  } else if constexpr (is_same_v<Kind, BFloat16> && __CUDA_ARCH__ >= 800) {
    uint16_t bits;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
  } else if constexpr (is_same_v<Kind, TFloat32> && __CUDA_ARCH__ >= 800) {
    uint32_t bits;
    asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(value));
    return bits;
  } else if constexpr (is_same_v<Kind, Float8E4M3> && __CUDA_ARCH__ >= 890) {
    uint16_t bits;
    asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %1;" : "=h"(bits) : "f"(value));
    return bits;
  } else if constexpr (is_same_v<Kind, Float8E5M2> && __CUDA_ARCH__ >= 890) {
    uint16_t bits;
    asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %1;" : "=h"(bits) : "f"(value));
    return bits;
  } else {
    return encode<Kind>(value);
  }
}

template <class Kind>
TEGULA_DEVICE float decode_on_device(uint16_t bits) {
  if constexpr (is_same_v<Kind, Float8E5M2>) {
    bits <<= 8;
  } else if constexpr (is_same_v<Kind, Float8E4M3> && __CUDA_ARCH__ >= 890) {
    uint32_t halves;
    asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(halves) : "h"(bits));
    bits = static_cast<uint16_t>(halves);
  } else if constexpr (is_same_v<Kind, Float8E4M3>) {
    return decode<Kind>(bits);
  }
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}
#endif

}  // namespace detail

/// Narrowing is explicit, and widening to `float` is not. Arithmetic rounds once.
template <class Kind>
struct NarrowFloat {
  using Storage = uint_bit_t<Kind::format.width() + Kind::format.unused_bits>;
  Storage storage;

  NarrowFloat() = default;

  template <class Number>
    requires requires(Number number) { static_cast<double>(number); }
  TEGULA_HOST_DEVICE constexpr explicit NarrowFloat(const Number& number) : storage() {
    if constexpr (is_same_v<Number, typename Kind::Cuda>) {
      storage = *reinterpret_cast<const Storage*>(&number);
      return;
    }
#ifdef __CUDA_ARCH__
    // A float holds the narrower types exactly, so going through one rounds only once.
    if (!__builtin_is_constant_evaluated() && (is_same_v<Number, float> || sizeof(Number) < 4)) {
      storage = static_cast<Storage>(detail::encode_on_device<Kind>(static_cast<float>(number)));
      return;
    }
#endif
    storage = static_cast<Storage>(detail::encode<Kind>(static_cast<double>(number)));
  }

  static TEGULA_HOST_DEVICE constexpr NarrowFloat bitcast(Storage bits) {
    NarrowFloat result{};
    result.storage = bits;
    return result;
  }
  TEGULA_HOST_DEVICE constexpr Storage raw() const { return storage; }

  TEGULA_HOST_DEVICE constexpr operator float() const {
#ifdef __CUDA_ARCH__
    if constexpr (Kind::format.exponent_bits < 8) {
      if (!__builtin_is_constant_evaluated()) return detail::decode_on_device<Kind>(storage);
    }
#endif
    return detail::decode<Kind>(storage);
  }

  /// These need <cuda_fp16.h> or <cuda_bf16.h>.
  template <class Cuda = __half>
  TEGULA_HOST_DEVICE Cuda to_half() const
    requires is_same_v<Cuda, typename Kind::Cuda>
  {
    return *reinterpret_cast<const Cuda*>(this);
  }
  template <class Cuda = __nv_bfloat16>
  TEGULA_HOST_DEVICE Cuda to_nv_bfloat16() const
    requires is_same_v<Cuda, typename Kind::Cuda>
  {
    return *reinterpret_cast<const Cuda*>(this);
  }

  TEGULA_HOST_DEVICE constexpr NarrowFloat operator-() const {
    return bitcast(static_cast<Storage>(storage ^ 1U << (8 * sizeof(Storage) - 1)));
  }

#ifdef __CUDA_ARCH__
#define TEGULA_HALF_INSTRUCTION(opcode)                                \
  if constexpr (is_same_v<Kind, detail::Half>) {                       \
    if (!__builtin_is_constant_evaluated()) {                          \
      asm(opcode " %0, %0, %1;" : "+h"(storage) : "h"(other.storage)); \
      return *this;                                                    \
    }                                                                  \
  }
#else
#define TEGULA_HALF_INSTRUCTION(opcode)
#endif
// A float has over twice the digits, so rounding to it first does not change the result.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define TEGULA_ARITHMETIC(op, shortcut)                                                       \
  TEGULA_HOST_DEVICE constexpr NarrowFloat& operator op##=(NarrowFloat other) {               \
    shortcut;                                                                                 \
    return *this = NarrowFloat(float(*this) op float(other));                                 \
  }                                                                                           \
  friend TEGULA_HOST_DEVICE constexpr NarrowFloat operator op(NarrowFloat x, NarrowFloat y) { \
    return x op## = y;                                                                        \
  }
  // NOLINTEND(bugprone-macro-parentheses)
  TEGULA_ARITHMETIC(+, TEGULA_HALF_INSTRUCTION("add.f16"))
  TEGULA_ARITHMETIC(-, TEGULA_HALF_INSTRUCTION("sub.f16"))
  TEGULA_ARITHMETIC(*, TEGULA_HALF_INSTRUCTION("mul.f16"))
  TEGULA_ARITHMETIC(/, )
#undef TEGULA_ARITHMETIC
#undef TEGULA_HALF_INSTRUCTION
};

using half_t = NarrowFloat<detail::Half>;
using bfloat16_t = NarrowFloat<detail::BFloat16>;
using tfloat32_t = NarrowFloat<detail::TFloat32>;
using float_e4m3_t = NarrowFloat<detail::Float8E4M3>;
using float_e5m2_t = NarrowFloat<detail::Float8E5M2>;

}  // namespace tegula::inline cute
