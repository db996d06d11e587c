// Arrays of a static size, for the host and the device.
#pragma once

#include "tegula/traits.hpp"

namespace tegula::inline cute {

template <class T, size_t n>
struct array {
  using value_type = T;
  T elements[n > 0 ? n : 1];

  TEGULA_HOST_DEVICE constexpr T& operator[](size_t i) { return elements[i]; }
  TEGULA_HOST_DEVICE constexpr const T& operator[](size_t i) const { return elements[i]; }
  TEGULA_HOST_DEVICE constexpr T* data() { return elements; }
  TEGULA_HOST_DEVICE constexpr const T* data() const { return elements; }
  TEGULA_HOST_DEVICE constexpr T* begin() { return elements; }
  TEGULA_HOST_DEVICE constexpr const T* begin() const { return elements; }
  TEGULA_HOST_DEVICE constexpr T* end() { return elements + n; }
  TEGULA_HOST_DEVICE constexpr const T* end() const { return elements + n; }
  TEGULA_HOST_DEVICE static constexpr size_t size() { return n; }

  TEGULA_HOST_DEVICE constexpr void fill(const T& value) {
    TEGULA_UNROLL
    for (size_t i = 0; i != n; ++i) elements[i] = value;
  }
  TEGULA_HOST_DEVICE constexpr void clear() { fill(T{}); }
};

template <class T, size_t n, size_t alignment = 16>
struct alignas(alignment > alignof(T) ? alignment : alignof(T)) array_aligned : array<T, n> {};

}  // namespace tegula::inline cute
