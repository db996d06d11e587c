// Elements narrower than a byte, packed from the lowest bits up.
#pragma once

#include "tegula/check.hpp"

namespace tegula::inline cute {
namespace detail {

template <class T>
inline constexpr bool is_subbyte = sizeof_bits_v<T> % 8 != 0;

}  // namespace detail

/// An element, whose type keeps its bits in a member `storage`. A write rewrites the whole byte, so
/// two threads must not write neighbours at once.
template <class T>
class subbyte_reference {
 public:
  using value_type = remove_cv_t<T>;
  using Byte = conditional_t<is_const_v<T>, const uint8_t, uint8_t>;
  static_assert(8 % sizeof_bits_v<T> == 0, "a byte must hold a whole number of elements");

  TEGULA_HOST_DEVICE constexpr subbyte_reference(Byte* byte, int bit) : byte_(byte), bit_(bit) {}
  subbyte_reference(const subbyte_reference&) = default;

  TEGULA_HOST_DEVICE constexpr value_type get() const {
    value_type value{};
    value.storage = static_cast<uint8_t>(*byte_ >> bit_ & mask);
    return value;
  }
  TEGULA_HOST_DEVICE constexpr operator value_type() const { return get(); }

  TEGULA_HOST_DEVICE constexpr const subbyte_reference& operator=(const value_type& value) const {
    *byte_ = static_cast<uint8_t>((*byte_ & ~(mask << bit_)) | (value.storage & mask) << bit_);
    return *this;
  }
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): it writes the element, not the reference.
  TEGULA_HOST_DEVICE constexpr const subbyte_reference& operator=(
      const subbyte_reference& other) const {
    return *this = other.get();
  }

 private:
  static constexpr int mask = (1 << sizeof_bits_v<T>)-1;
  Byte* byte_;
  int bit_;
};

namespace detail {

/// What an iterator's reference stands for.
template <class T>
TEGULA_HOST_DEVICE constexpr T value_of(const T& element) {
  return element;
}
template <class T>
TEGULA_HOST_DEVICE constexpr auto value_of(const subbyte_reference<T>& element) {
  return element.get();
}

}  // namespace detail

template <class T>
class subbyte_iterator {
 public:
  using element_type = T;
  using reference = subbyte_reference<T>;
  using Byte = typename reference::Byte;

  subbyte_iterator() = default;
  template <class Storage>
  TEGULA_HOST_DEVICE constexpr explicit subbyte_iterator(Storage* start, int bit = 0)
      : byte_(reinterpret_cast<Byte*>(start)), bit_(bit) {}

  /// The address of the element, which must start a byte.
  TEGULA_HOST_DEVICE constexpr Byte* get() const {
    TEGULA_REQUIRE(bit_ == 0, "an element that starts at bit %lld of a byte has no address", bit_,
                   0);
    return byte_;
  }

  TEGULA_HOST_DEVICE constexpr subbyte_iterator operator+(int64_t offset) const {
    const int64_t bits = bit_ + offset * sizeof_bits_v<T>;
    return subbyte_iterator(byte_ + (bits >> 3), static_cast<int>(bits & 7));
  }
  TEGULA_HOST_DEVICE constexpr reference operator*() const { return {byte_, bit_}; }
  TEGULA_HOST_DEVICE constexpr reference operator[](int64_t offset) const {
    return *(*this + offset);
  }

 private:
  Byte* byte_ = nullptr;
  int bit_ = 0;
};

}  // namespace tegula::inline cute
