// Fixed arrays that pack elements narrower than a byte.
#pragma once

#include "tegula/numbers.hpp"

namespace tegula::iterators {

/// An element that shares its byte with others.
template <class T>
class PackedReference {
 public:
  TEGULA_HOST_DEVICE constexpr PackedReference(uint8_t* bytes, int index)
      : byte_(bytes + index * kBits / 8), shift_(index * kBits % 8) {}
  PackedReference(const PackedReference&) = default;

  TEGULA_HOST_DEVICE constexpr T get() const { return T(*byte_ >> shift_); }
  TEGULA_HOST_DEVICE constexpr operator T() const { return get(); }
  TEGULA_HOST_DEVICE constexpr explicit operator int() const { return get(); }
  TEGULA_HOST_DEVICE constexpr PackedReference& operator=(T value) {
    const int others = *byte_ & ~(((1 << kBits) - 1) << shift_);
    *byte_ = static_cast<uint8_t>(others | value.storage << shift_);
    return *this;
  }
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): it writes back the value that it read.
  TEGULA_HOST_DEVICE constexpr PackedReference& operator=(const PackedReference& other) {
    *this = other.get();
    return *this;
  }

 private:
  static constexpr int kBits = sizeof_bits<T>::value;
  uint8_t* byte_;
  int shift_;
};

template <class T, int N>
struct Array {
  using Element = T;
  using value_type = T;
  static constexpr int kElements = N;
  static constexpr int kBits = sizeof_bits<T>::value;
  static constexpr bool kPacked = kBits < 8;
  using Storage = conditional_t<kPacked, uint8_t, T>;
  static constexpr int kStorageElements = kPacked ? (N * kBits + 7) / 8 : N;

  Storage storage[kStorageElements];

  TEGULA_HOST_DEVICE constexpr decltype(auto) operator[](int index) {
    if constexpr (kPacked) {
      return PackedReference<T>(storage, index);
    } else {
      return storage[index];
    }
  }
  TEGULA_HOST_DEVICE constexpr decltype(auto) operator[](int index) const {
    if constexpr (kPacked) {
      return T(storage[index * kBits / 8] >> (index * kBits % 8));
    } else {
      return storage[index];
    }
  }
  TEGULA_HOST_DEVICE constexpr decltype(auto) at(int index) { return (*this)[index]; }
  TEGULA_HOST_DEVICE constexpr decltype(auto) at(int index) const { return (*this)[index]; }
  TEGULA_HOST_DEVICE constexpr decltype(auto) front() { return (*this)[0]; }
  TEGULA_HOST_DEVICE constexpr decltype(auto) front() const { return (*this)[0]; }
  TEGULA_HOST_DEVICE constexpr decltype(auto) back() { return (*this)[N - 1]; }
  TEGULA_HOST_DEVICE constexpr decltype(auto) back() const { return (*this)[N - 1]; }

  static TEGULA_HOST_DEVICE constexpr size_t size() { return N; }
  TEGULA_HOST_DEVICE T* data() { return reinterpret_cast<T*>(storage); }
  TEGULA_HOST_DEVICE const T* data() const { return reinterpret_cast<const T*>(storage); }
  // clang-format off
  TEGULA_HOST_DEVICE constexpr T* begin() requires(!kPacked) { return storage; }
  TEGULA_HOST_DEVICE constexpr T* end() requires(!kPacked) { return storage + N; }
  TEGULA_HOST_DEVICE constexpr const T* begin() const requires(!kPacked) { return storage; }
  TEGULA_HOST_DEVICE constexpr const T* end() const requires(!kPacked) { return storage + N; }
  // clang-format on

  TEGULA_HOST_DEVICE constexpr void clear() {
    TEGULA_UNROLL
    for (int i = 0; i < kStorageElements; ++i) storage[i] = Storage();
  }
  TEGULA_HOST_DEVICE constexpr void fill(const T& value) {
    clear();
    TEGULA_UNROLL
    for (int i = 0; i < N; ++i) (*this)[i] = value;
  }
};

template <class T, int N, int Alignment = (sizeof_bits<T>::value * N + 7) / 8>
struct alignas(Alignment) AlignedArray : Array<T, N> {};

}  // namespace tegula::iterators
