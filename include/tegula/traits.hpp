// The few type traits and integer types that the library needs, which NVRTC has no header for.
#pragma once

#include "tegula/config.hpp"

// nvcc includes these by itself, so they cost nothing there.
#ifndef __CUDACC_RTC__
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include <utility>
#endif

namespace tegula::inline cute {

using size_t = decltype(sizeof(0));
#ifdef __CUDACC_RTC__
using int8_t = signed char;
using int16_t = short;
using int32_t = int;
using int64_t = long;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned;
using uint64_t = unsigned long;
using uintptr_t = unsigned long;
#else
using ::int16_t, ::int32_t, ::int64_t, ::int8_t;
using ::uint16_t, ::uint32_t, ::uint64_t, ::uint8_t, ::uintptr_t;
#endif

/// A number that is a type.
template <auto v>
struct C {
  using type = C;
  using value_type = decltype(v);
  static constexpr value_type value = v;
  TEGULA_HOST_DEVICE constexpr operator value_type() const { return v; }
  TEGULA_HOST_DEVICE constexpr value_type operator()() const { return v; }
};

template <bool b>
using bool_constant = C<b>;
using true_type = C<true>;
using false_type = C<false>;

namespace detail {

// clang-format off
template <class T> struct Bare { using type = T; };
template <class T> struct Bare<const T> { using type = T; };
template <class T> struct Bare<volatile T> { using type = T; };
template <class T> struct Bare<const volatile T> { using type = T; };
template <class T> struct Bare<T&> : Bare<T> {};
template <class T> struct Bare<T&&> : Bare<T> {};

template <class T> struct Referent { using type = T; };
template <class T> struct Referent<T&> { using type = T; };
template <class T> struct Referent<T&&> { using type = T; };

template <bool> struct Choose { template <class A, class> using type = A; };
template <> struct Choose<false> { template <class, class B> using type = B; };

template <bool, class> struct Enable {};
template <class T> struct Enable<true, T> { using type = T; };
// clang-format on

}  // namespace detail

template <class T>
using remove_cvref_t = typename detail::Bare<T>::type;
template <class T>
using remove_cv_t = remove_cvref_t<T>;
template <class T>
using remove_reference_t = typename detail::Referent<T>::type;
template <bool condition, class A, class B>
using conditional_t = typename detail::Choose<condition>::template type<A, B>;
template <bool condition, class T = void>
using enable_if_t = typename detail::Enable<condition, T>::type;

// clang-format off
template <class A, class B> inline constexpr bool is_same_v = false;
template <class A> inline constexpr bool is_same_v<A, A> = true;
template <class A, class B> using is_same = C<is_same_v<A, B>>;

template <class T> inline constexpr bool is_const_v = false;
template <class T> inline constexpr bool is_const_v<const T> = true;

template <class T> inline constexpr bool is_pointer_v = false;
template <class T> inline constexpr bool is_pointer_v<T*> = true;

template <class... T> inline constexpr bool dependent_false = false;
// clang-format on

template <class T, class... Choices>
inline constexpr bool is_any_of_v = (is_same_v<T, Choices> || ...);

template <class T>
TEGULA_HOST_DEVICE T&& declval() noexcept;

/// Whether the type alone decides the value.
template <class T>
inline constexpr bool is_static_v = __is_empty(remove_cvref_t<T>);
template <class T>
using is_static = C<is_static_v<T>>;

namespace detail {

template <class T>
inline constexpr bool is_builtin_integer =
    is_any_of_v<T, int, unsigned, long, unsigned long, long long, unsigned long long, short,
                unsigned short, char, signed char, unsigned char, bool>;

template <class T>
concept Arithmetic = is_builtin_integer<T> || is_any_of_v<T, float, double, long double>;

}  // namespace detail

/// The width of an element. Types of less than a byte specialise it.
template <class T>
struct sizeof_bits : C<static_cast<int>(8 * sizeof(T))> {};
template <class T>
struct sizeof_bits<const T> : sizeof_bits<T> {};
template <>
struct sizeof_bits<void> : C<0> {};
template <class T>
inline constexpr int sizeof_bits_v = sizeof_bits<T>::value;

template <class T, T... I>
struct integer_sequence {};
template <int... I>
using seq = integer_sequence<int, I...>;
template <int... I>
using int_sequence = seq<I...>;

namespace detail {

template <class Half, bool odd>
struct Doubled;
template <int... I, bool odd>
struct Doubled<seq<I...>, odd> {
  static constexpr int n = sizeof...(I);
  using type = conditional_t<odd, seq<I..., n + I..., 2 * n>, seq<I..., n + I...>>;
};

template <int n>
struct Count : Doubled<typename Count<(n > 0 ? n / 2 : 0)>::type, n % 2 == 1> {};
template <>
struct Count<0> {
  using type = seq<>;
};

template <int begin, class Offsets>
struct Shifted;
template <int begin, int... I>
struct Shifted<begin, seq<I...>> {
  using type = seq<begin + I...>;
};

}  // namespace detail

template <int n>
using make_seq = typename detail::Count<n>::type;
template <int n>
using make_int_sequence = make_seq<n>;
template <int begin, int end>
using make_range = typename detail::Shifted<begin, make_seq<end - begin>>::type;

}  // namespace tegula::inline cute
