// What tensors iterate with: pointers that know their memory, swizzled ones, and counters.
#pragma once

#include "tegula/tensor/subbyte.hpp"
#include "tegula/tensor/swizzle.hpp"

namespace tegula::inline cute {

template <class Iterator>
struct iterator_traits {
  using reference = decltype(*declval<Iterator&>());
  using element_type = remove_reference_t<reference>;
  using value_type = remove_cv_t<element_type>;
};

/// An iterator whose references are proxies names its elements itself.
template <class Iterator>
  requires requires { typename Iterator::element_type; }
struct iterator_traits<Iterator> {
  using reference = decltype(*declval<Iterator&>());
  using element_type = typename Iterator::element_type;
  using value_type = remove_cv_t<element_type>;
};

template <class Iterator>
using iter_reference_t = typename iterator_traits<Iterator>::reference;
template <class Iterator>
using iter_element_t = typename iterator_traits<Iterator>::element_type;
template <class Iterator>
using iter_value_t = typename iterator_traits<Iterator>::value_type;

namespace detail {

enum class Memory { Global, Shared, Registers };

}  // namespace detail

/// An iterator, and the memory that it points into.
template <detail::Memory memory, class Iterator>
struct tagged_ptr {
  using element_type = iter_element_t<Iterator>;
  using value_type = iter_value_t<Iterator>;
  using reference = iter_reference_t<Iterator>;
  Iterator iterator;

  TEGULA_HOST_DEVICE constexpr Iterator get() const { return iterator; }
  TEGULA_HOST_DEVICE constexpr reference operator*() const { return *iterator; }
  TEGULA_HOST_DEVICE constexpr reference operator[](int64_t offset) const {
    return iterator[offset];
  }
  TEGULA_HOST_DEVICE constexpr tagged_ptr operator+(int64_t offset) const {
    return {iterator + offset};
  }
  TEGULA_HOST_DEVICE constexpr bool operator==(const tagged_ptr& other) const {
    return iterator == other.iterator;
  }
};

template <class Iterator>
using gmem_ptr = tagged_ptr<detail::Memory::Global, Iterator>;
template <class Iterator>
using smem_ptr = tagged_ptr<detail::Memory::Shared, Iterator>;
template <class Iterator>
using rmem_ptr = tagged_ptr<detail::Memory::Registers, Iterator>;

/// A pointer whose byte address passes through a swizzle when it is dereferenced.
template <class Sw, class Pointer>
struct swizzle_ptr {
  using element_type = iter_element_t<Pointer>;
  static_assert(is_pointer_v<Pointer>, "only elements of whole bytes have addresses to swizzle");
  Pointer pointer;

  TEGULA_HOST_DEVICE constexpr Pointer get() const { return pointer; }
  TEGULA_HOST_DEVICE constexpr swizzle_ptr operator+(int64_t offset) const {
    return {pointer + offset};
  }
  TEGULA_HOST_DEVICE element_type& operator*() const { return (*this)[0]; }

  // The address is moved rather than made anew, so that the compiler still knows its memory.
  TEGULA_HOST_DEVICE element_type& operator[](int64_t offset) const {
    const int64_t bytes = offset * static_cast<int64_t>(sizeof(element_type));
    const int near = detail::within_period<Sw>(bytes);
    const int start = detail::within_period<Sw>(reinterpret_cast<uintptr_t>(pointer));
    using Byte = conditional_t<is_const_v<element_type>, const char, char>;
    Byte* const swizzled = reinterpret_cast<Byte*>(pointer) + (Sw::apply(start + near) - start);
    return *reinterpret_cast<element_type*>(swizzled + (bytes - near));
  }
};

/// Yields its own position.
template <class T = int>
struct counting_iterator {
  T position;

  TEGULA_HOST_DEVICE constexpr T operator*() const { return position; }
  template <class Offset>
  TEGULA_HOST_DEVICE constexpr auto operator[](const Offset& offset) const {
    return position + offset;
  }
  template <class Offset>
  TEGULA_HOST_DEVICE constexpr auto operator+(const Offset& offset) const {
    return counting_iterator<decltype(position + offset)>{position + offset};
  }
};

/// Yields its own position, which is a coordinate.
template <class T>
struct ArithmeticTupleIterator {
  [[no_unique_address]] T coord_;

  TEGULA_HOST_DEVICE constexpr T operator*() const { return coord_; }
  template <class Offset>
  TEGULA_HOST_DEVICE constexpr auto operator[](const Offset& offset) const {
    return detail::add_coordinates(coord_, offset);
  }
  template <class Offset>
  TEGULA_HOST_DEVICE constexpr auto operator+(const Offset& offset) const {
    return ArithmeticTupleIterator<decltype((*this)[offset])>{(*this)[offset]};
  }
};

template <class... T>
TEGULA_HOST_DEVICE constexpr auto make_inttuple_iter(const T&... position) {
  const auto start = as_arithmetic_tuple(detail::coordinate(position...));
  return ArithmeticTupleIterator<remove_cv_t<decltype(start)>>{start};
}

/// Yields a function of what another iterator yields.
template <class F, class Iterator>
struct transform_iter {
  Iterator iterator;
  [[no_unique_address]] F function;

  TEGULA_CALLS_BACK
  TEGULA_HOST_DEVICE constexpr decltype(auto) operator*() const { return function(*iterator); }
  TEGULA_CALLS_BACK
  template <class Offset>
  TEGULA_HOST_DEVICE constexpr decltype(auto) operator[](const Offset& offset) const {
    return function(iterator[offset]);
  }
  template <class Offset>
  TEGULA_HOST_DEVICE constexpr auto operator+(const Offset& offset) const {
    return transform_iter<F, decltype(iterator + offset)>{iterator + offset, function};
  }
};

namespace detail {

// clang-format off
template <Memory memory, class T> inline constexpr bool lies_in = false;
template <Memory memory, class T> inline constexpr bool lies_in<memory, tagged_ptr<memory, T>> = true;
template <Memory memory, class T> requires requires { typename T::engine_type; }
inline constexpr bool lies_in<memory, T> = lies_in<memory, typename T::iterator>;

/// Whether an iterator's elements are whole objects in memory, which wide accesses may cover.
template <class T> inline constexpr bool is_addressed = is_pointer_v<T>;
template <class T> inline constexpr bool is_addressed<volatile T*> = false;
template <class Sw, class P> inline constexpr bool is_addressed<swizzle_ptr<Sw, P>> = is_addressed<P>;
template <Memory memory, class T> inline constexpr bool is_addressed<tagged_ptr<memory, T>> = is_addressed<T>;

/// The swizzle of an iterator's addresses, or void.
template <class T> struct AddressSwizzle { using type = void; };
template <class Sw, class P> struct AddressSwizzle<swizzle_ptr<Sw, P>> { using type = Sw; };
template <Memory memory, class T> struct AddressSwizzle<tagged_ptr<memory, T>> : AddressSwizzle<T> {};
// clang-format on

}  // namespace detail

// Of an iterator, an engine or a tensor. What has no tag counts as registers.
template <class T>
inline constexpr bool is_gmem_v = detail::lies_in<detail::Memory::Global, remove_cvref_t<T>>;
template <class T>
inline constexpr bool is_smem_v = detail::lies_in<detail::Memory::Shared, remove_cvref_t<T>>;
template <class T>
inline constexpr bool is_rmem_v = !is_gmem_v<T> && !is_smem_v<T>;
template <class T>
using is_gmem = C<is_gmem_v<T>>;
template <class T>
using is_smem = C<is_smem_v<T>>;
template <class T>
using is_rmem = C<is_rmem_v<T>>;

/// The address under the tags, before any swizzle.
template <class Iterator>
TEGULA_HOST_DEVICE constexpr auto raw_pointer_cast(Iterator iterator) {
  if constexpr (is_pointer_v<Iterator>) {
    return iterator;
  } else {
    return raw_pointer_cast(iterator.get());
  }
}

/// The same address and tags, with elements of type T.
template <class T, class Old>
TEGULA_HOST_DEVICE constexpr auto recast_ptr(Old* pointer) {
  using Element = conditional_t<is_const_v<Old>, const T, T>;
  if constexpr (detail::is_subbyte<T>) {
    return subbyte_iterator<Element>(pointer);
  } else {
    return reinterpret_cast<Element*>(pointer);
  }
}

template <class T, class Old>
TEGULA_HOST_DEVICE constexpr auto recast_ptr(const subbyte_iterator<Old>& iterator) {
  if constexpr (is_same_v<remove_cv_t<T>, remove_cv_t<Old>>) {
    return iterator;
  } else {
    return recast_ptr<T>(iterator.get());
  }
}

template <class T>
TEGULA_HOST_DEVICE constexpr auto recast_ptr(decltype(nullptr)) {
  return recast_ptr<T>(static_cast<void*>(nullptr));
}

template <class T, class Sw, class Pointer>
TEGULA_HOST_DEVICE constexpr auto recast_ptr(const swizzle_ptr<Sw, Pointer>& pointer) {
  static_assert(Sw::num_bits == 0 || sizeof(T) <= 1 << Sw::num_base,
                "recast: the swizzle would split an element of this width");
  return swizzle_ptr<Sw, decltype(recast_ptr<T>(pointer.get()))>{recast_ptr<T>(pointer.get())};
}

template <class T, detail::Memory memory, class Iterator>
TEGULA_HOST_DEVICE constexpr auto recast_ptr(const tagged_ptr<memory, Iterator>& pointer) {
  return tagged_ptr<memory, decltype(recast_ptr<T>(pointer.get()))>{recast_ptr<T>(pointer.get())};
}

namespace detail {

template <Memory memory, class T, class Iterator>
TEGULA_HOST_DEVICE constexpr auto tag(Iterator iterator) {
  if constexpr (!is_same_v<T, void>) {
    return tag<memory, void>(recast_ptr<T>(iterator));
  } else if constexpr (memory == Memory::Registers ? is_rmem_v<Iterator>
                                                   : lies_in<memory, Iterator>) {
    return iterator;
  } else {
    return tagged_ptr<memory, Iterator>{iterator};
  }
}

}  // namespace detail

/// Tags an iterator. Given a type, it is recast first.
template <class T = void, class Iterator>
TEGULA_HOST_DEVICE constexpr auto make_gmem_ptr(Iterator iterator) {
  return detail::tag<detail::Memory::Global, T>(iterator);
}
template <class T = void, class Iterator>
TEGULA_HOST_DEVICE constexpr auto make_smem_ptr(Iterator iterator) {
  return detail::tag<detail::Memory::Shared, T>(iterator);
}
template <class T = void, class Iterator>
TEGULA_HOST_DEVICE constexpr auto make_rmem_ptr(Iterator iterator) {
  return detail::tag<detail::Memory::Registers, T>(iterator);
}

/// A pointer into shared memory whose byte addresses are swizzled.
template <class Iterator, int bits, int base, int shift>
TEGULA_HOST_DEVICE constexpr auto make_smem_ptr(Iterator iterator, Swizzle<bits, base, shift>) {
  if constexpr (bits == 0) {
    return make_smem_ptr(iterator);
  } else {
    static_assert(detail::is_addressed<Iterator>,
                  "only elements of whole bytes have addresses to swizzle");
    const auto pointer = raw_pointer_cast(iterator);
    return make_smem_ptr(
        swizzle_ptr<Swizzle<bits, base, shift>, remove_cv_t<decltype(pointer)>>{pointer});
  }
}

}  // namespace tegula::inline cute
