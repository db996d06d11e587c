// Static integers, whose arithmetic stays static, and integer functions of either kind.
#pragma once

#include "tegula/check.hpp"

namespace tegula::inline cute {

template <int v>
using Int = C<v>;
template <class T, T v>
using constant = C<v>;
template <class T, T v>
using integral_constant = C<v>;

// clang-format off
#define TEGULA_NAME(n) using _##n = Int<n>;
#define TEGULA_NAMES(a, b, c, d, e, f) \
  TEGULA_NAME(a) TEGULA_NAME(b) TEGULA_NAME(c) TEGULA_NAME(d) TEGULA_NAME(e) TEGULA_NAME(f)
TEGULA_NAMES(0, 1, 2, 3, 4, 5)
TEGULA_NAMES(6, 7, 8, 9, 10, 12)
TEGULA_NAMES(16, 24, 32, 40, 48, 56)
TEGULA_NAMES(64, 72, 80, 88, 96, 104)
TEGULA_NAMES(112, 120, 128, 136, 144, 152)
TEGULA_NAMES(160, 168, 176, 184, 192, 200)
TEGULA_NAMES(208, 216, 224, 232, 240, 248)
TEGULA_NAMES(256, 384, 512, 768, 1024, 2048)
TEGULA_NAMES(4096, 8192, 16384, 32768, 65536, 131072)
TEGULA_NAME(262144) TEGULA_NAME(524288)
#undef TEGULA_NAMES
#undef TEGULA_NAME
using _m1 = Int<-1>; using _m2 = Int<-2>; using _m3 = Int<-3>; using _m4 = Int<-4>;
using _m5 = Int<-5>; using _m6 = Int<-6>; using _m7 = Int<-7>; using _m8 = Int<-8>;
using _m9 = Int<-9>; using _m10 = Int<-10>; using _m12 = Int<-12>; using _m16 = Int<-16>;
using _m24 = Int<-24>; using _m32 = Int<-32>;
// clang-format on

/// In a coordinate or a tiler: the whole mode.
struct Underscore : Int<0> {};
using X = Underscore;
TEGULA_CONSTANT Underscore _{};

namespace detail {

// clang-format off
template <class T> inline constexpr bool is_static_integer = false;
template <auto v> inline constexpr bool is_static_integer<C<v>> = true;
template <> inline constexpr bool is_static_integer<Underscore> = true;

template <auto n, class T> inline constexpr bool has_value = false;
template <auto n, auto v> inline constexpr bool has_value<n, C<v>> = n == v;
// clang-format on

template <class T>
concept Integer = is_static_integer<T> || is_builtin_integer<T>;
template <class T>
concept Number = is_static_integer<T> || Arithmetic<T>;

/// The static integer of this value: an `Int` if it fits one.
template <int64_t v, bool is_small = v == static_cast<int>(v)>
struct Fit {
  using type = C<v>;
};
template <int64_t v>
struct Fit<v, true> {
  using type = C<static_cast<int>(v)>;
};
template <int64_t v>
using Fitted = typename Fit<v>::type;

/// `wide` in the type that C++ gives the result, unless that is `int` and too small.
template <class T, int64_t wide>
using Widened = conditional_t<is_same_v<T, int>, Fitted<wide>, C<static_cast<T>(wide)>>;

/// A result that was computed in 64 bits, in the type T that CuTe gives it. It must fit.
template <class T, class Exact>
TEGULA_HOST_DEVICE constexpr T narrowed([[maybe_unused]] Exact exact) {
  if constexpr (is_static_v<T>) {
    return {};
  } else {
    const auto result = static_cast<T>(exact);
    TEGULA_REQUIRE(static_cast<Exact>(result) == exact,
                   "%lld does not fit in %lld bits: give an operand the type int64_t", exact,
                   8 * sizeof(T));
    return result;
  }
}

template <class A, class B>
TEGULA_HOST_DEVICE constexpr auto checked_product(A a, B b) {
  if constexpr (sizeof(a * b) == 4) {
    return narrowed<decltype(a * b)>(static_cast<int64_t>(a) * static_cast<int64_t>(b));
  } else {
    return a * b;
  }
}

/// a < b as numbers, even if only one of them is unsigned.
template <class A, class B>
TEGULA_HOST_DEVICE constexpr auto is_less(const A& a, const B& b) {
  if constexpr (is_any_of_v<A, unsigned, unsigned long, unsigned long long> && Integer<B>) {
    return b > 0 && a < static_cast<decltype(a + b)>(b);
  } else if constexpr (is_any_of_v<B, unsigned, unsigned long, unsigned long long> && Integer<A>) {
    return a < _0{} || static_cast<decltype(a + b)>(a) < b;
  } else {
    return a < b;
  }
}

}  // namespace detail

template <class T>
inline constexpr bool is_integral_v = detail::Integer<remove_cvref_t<T>>;
template <class T>
using is_integral = C<is_integral_v<T>>;
template <class T>
using is_std_integral = C<detail::is_builtin_integer<remove_cvref_t<T>>>;
template <auto n, class T>
inline constexpr bool is_constant_v = detail::has_value<n, remove_cvref_t<T>>;
template <auto n, class T>
using is_constant = C<is_constant_v<n, T>>;
template <class T>
using is_underscore = is_same<remove_cvref_t<T>, Underscore>;

#define TEGULA_UNARY(op)                                     \
  template <auto a>                                          \
  TEGULA_HOST_DEVICE constexpr C<(op a)> operator op(C<a>) { \
    return {};                                               \
  }
#define TEGULA_BINARY(op)                                            \
  template <auto a, auto b>                                          \
  TEGULA_HOST_DEVICE constexpr C<(a op b)> operator op(C<a>, C<b>) { \
    return {};                                                       \
  }
#define TEGULA_WIDENING(op)                                                     \
  template <auto a, auto b>                                                     \
  TEGULA_HOST_DEVICE constexpr auto operator op(C<a>, C<b>) {                   \
    return detail::Widened<decltype(a op b), (static_cast<int64_t>(a) op b)>{}; \
  }
// An operand `a` that decides the result, whatever the run-time operand is.
#define TEGULA_ABSORBS_LEFT(op, condition, result)                           \
  template <auto a, class T>                                                 \
    requires((condition) && detail::is_builtin_integer<T>)                   \
  TEGULA_HOST_DEVICE constexpr C<result> operator op(C<a>, T /*unneeded*/) { \
    return {};                                                               \
  }
#define TEGULA_ABSORBS_RIGHT(op, condition, result)                          \
  template <class T, auto a>                                                 \
    requires((condition) && detail::is_builtin_integer<T>)                   \
  TEGULA_HOST_DEVICE constexpr C<result> operator op(T /*unneeded*/, C<a>) { \
    return {};                                                               \
  }

// clang-format off
TEGULA_UNARY(+) TEGULA_UNARY(-) TEGULA_UNARY(~) TEGULA_UNARY(!)
TEGULA_WIDENING(+) TEGULA_WIDENING(-) TEGULA_WIDENING(*) TEGULA_WIDENING(<<)
TEGULA_BINARY(/) TEGULA_BINARY(%) TEGULA_BINARY(>>)
TEGULA_BINARY(&) TEGULA_BINARY(|) TEGULA_BINARY(^) TEGULA_BINARY(&&) TEGULA_BINARY(||)
TEGULA_BINARY(==) TEGULA_BINARY(!=)
TEGULA_BINARY(<) TEGULA_BINARY(<=) TEGULA_BINARY(>) TEGULA_BINARY(>=)
TEGULA_ABSORBS_LEFT(*, a == 0, 0) TEGULA_ABSORBS_RIGHT(*, a == 0, 0)
TEGULA_ABSORBS_LEFT(&, a == 0, 0) TEGULA_ABSORBS_RIGHT(&, a == 0, 0)
TEGULA_ABSORBS_LEFT(/, a == 0, 0) TEGULA_ABSORBS_LEFT(%, a == 0, 0)
TEGULA_ABSORBS_RIGHT(%, a == 1 || a == -1, 0)
TEGULA_ABSORBS_LEFT(&&, !a, false) TEGULA_ABSORBS_RIGHT(&&, !a, false)
TEGULA_ABSORBS_LEFT(||, !!a, true) TEGULA_ABSORBS_RIGHT(||, !!a, true)
// clang-format on

#undef TEGULA_UNARY
#undef TEGULA_BINARY
#undef TEGULA_WIDENING
#undef TEGULA_ABSORBS_LEFT
#undef TEGULA_ABSORBS_RIGHT

    /// `a` or `b`. Under a static condition, their types may differ.
    template <class Condition, class A, class B>
    TEGULA_HOST_DEVICE
    constexpr auto conditional_return(Condition condition, const A& a, const B& b) {
  if constexpr (!detail::is_static_integer<Condition>) {
    if constexpr (detail::Number<A> && !is_same_v<A, B>) {
      using Common = decltype((a + 0) + (b + 0));
      return condition ? static_cast<Common>(a) : static_cast<Common>(b);
    } else {
      return condition ? a : b;
    }
  } else if constexpr (Condition::value) {
    return a;
  } else {
    return b;
  }
}

template <bool condition, class A, class B>
TEGULA_HOST_DEVICE constexpr auto conditional_return(const A& a, const B& b) {
  return conditional_return(C<condition>{}, a, b);
}

template <detail::Number A, detail::Number B>
TEGULA_HOST_DEVICE constexpr auto min(A a, B b) {
  return conditional_return(b < a, b, a);
}

template <detail::Number A, detail::Number B>
TEGULA_HOST_DEVICE constexpr auto max(A a, B b) {
  return conditional_return(a < b, b, a);
}

template <detail::Number T>
TEGULA_HOST_DEVICE constexpr auto signum(T x) {
  return (_0{} < x) - (x < _0{});
}

template <detail::Number T>
TEGULA_HOST_DEVICE constexpr auto abs(T x) {
  return conditional_return(x < _0{}, -x, +x);
}

template <detail::Integer A, detail::Integer B>
TEGULA_HOST_DEVICE constexpr auto gcd(A a, B b) {
  if constexpr (is_static_v<A> && is_static_v<B>) {
    return C<gcd(A::value, B::value)>{};
  } else {
    decltype(a + b) x = a, y = b;
    while (y != 0) {
      const auto remainder = x % y;
      x = y;
      y = remainder;
    }
    return x;
  }
}

template <detail::Integer A, detail::Integer B>
TEGULA_HOST_DEVICE constexpr auto lcm(A a, B b) {
  return detail::checked_product(a / gcd(a, b), b);
}

/// a / b rounded up, for a positive `b`. It does not overflow.
template <detail::Integer A, detail::Integer B>
TEGULA_HOST_DEVICE constexpr auto ceil_div(A a, B b) {
  return a / b + (a % b > _0{});
}

template <detail::Integer A, detail::Integer B>
TEGULA_HOST_DEVICE constexpr auto round_up(A a, B b) {
  return detail::checked_product(ceil_div(a, b), b);
}

template <detail::Integer T>
TEGULA_HOST_DEVICE constexpr auto has_single_bit(T x) {
  return x != _0{} && (x & (x - _1{})) == _0{};
}

/// The number of bits that a value needs, which is 0 for 0.
template <detail::Integer T>
TEGULA_HOST_DEVICE constexpr int bit_width(T x) {
  int width = 0;
  for (uint64_t rest = x; rest != 0; rest >>= 1) ++width;
  return width;
}

/// The logarithm, rounded down.
template <detail::Integer T>
TEGULA_HOST_DEVICE constexpr auto log_2(T x) {
  if constexpr (is_static_v<T>) {
    return Int<bit_width(T::value) - 1>{};
  } else {
    return bit_width(x) - 1;
  }
}

template <detail::Integer T>
TEGULA_HOST_DEVICE constexpr auto bits_to_bytes(T bits) {
  return ceil_div(bits, _8{});
}

}  // namespace tegula::inline cute
