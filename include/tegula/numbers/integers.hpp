// Integers narrower than a byte, and unsigned words named by their width.
#pragma once

#include "tegula/traits.hpp"

namespace tegula::inline cute {

/// Sixteen bytes that move as one access.
struct alignas(16) uint128_t {
  uint64_t low;
  uint64_t high;

  uint128_t() = default;
  TEGULA_HOST_DEVICE constexpr uint128_t(uint64_t low, uint64_t high = 0) : low(low), high(high) {}
  TEGULA_HOST_DEVICE constexpr bool operator==(const uint128_t& other) const {
    return low == other.low && high == other.high;
  }
};

/// On its own it takes a byte. An `Array` packs it.
template <int Bits, bool Signed>
struct SubByteInteger {
  static_assert(Bits == 1 || Bits == 2 || Bits == 4, "a byte must hold a whole number of them");
  uint8_t storage;

  SubByteInteger() = default;
  /// Keeps the low bits.
  TEGULA_HOST_DEVICE constexpr explicit SubByteInteger(int value)
      : storage(static_cast<uint8_t>(value & ((1 << Bits) - 1))) {}
  TEGULA_HOST_DEVICE constexpr operator int() const {
    return Signed && storage >> (Bits - 1) ? storage - (1 << Bits) : storage;
  }
};

template <int Bits, bool Signed>
struct sizeof_bits<SubByteInteger<Bits, Signed>> : C<Bits> {};

using uint1b_t = SubByteInteger<1, false>;
using int2b_t = SubByteInteger<2, true>;
using uint2b_t = SubByteInteger<2, false>;
using int4b_t = SubByteInteger<4, true>;
using uint4b_t = SubByteInteger<4, false>;

namespace detail {

template <int Bits>
struct UnsignedOf {
  static_assert(Bits < 8, "an unsigned word has 1, 2, 4, 8, 16, 32, 64 or 128 bits");
  using type = SubByteInteger<Bits, false>;
};
// clang-format off
template <> struct UnsignedOf<8> { using type = uint8_t; };
template <> struct UnsignedOf<16> { using type = uint16_t; };
template <> struct UnsignedOf<32> { using type = uint32_t; };
template <> struct UnsignedOf<64> { using type = uint64_t; };
template <> struct UnsignedOf<128> { using type = uint128_t; };
// clang-format on

}  // namespace detail

template <int Bits>
using uint_bit_t = typename detail::UnsignedOf<Bits>::type;
template <int Bytes>
using uint_byte_t = uint_bit_t<8 * Bytes>;

}  // namespace tegula::inline cute
