// Basis strides, which make a layout yield coordinates, and the arithmetic of those coordinates.
#pragma once

#include "tegula/tuple/algorithms.hpp"

namespace tegula::inline cute {

/// The coordinate that is zero but for a value at mode `path...`, from the outside in.
template <class T, int... path>
struct ScaledBasis : private detail::Slot<0, T> {
  ScaledBasis() = default;
  TEGULA_HOST_DEVICE constexpr ScaledBasis(const T& scale) : detail::Slot<0, T>(scale) {}
  TEGULA_HOST_DEVICE constexpr T value() const {
    return get<0>(static_cast<const detail::Slot<0, T>&>(*this));
  }
};

template <int... path>
using E = conditional_t<sizeof...(path) == 0, _1, ScaledBasis<_1, path...>>;

namespace detail {

// clang-format off
template <class T> inline constexpr bool is_basis = false;
template <class T, int... path> inline constexpr bool is_basis<ScaledBasis<T, path...>> = true;
template <class T> inline constexpr bool is_coordinate = is_basis<T>;
template <class... T> inline constexpr bool is_coordinate<ArithmeticTuple<T...>> = true;
// clang-format on

/// Leaves out iterators, which add coordinates in their own way.
template <class T>
concept Summand = Tuple<T> || Integer<T> || is_basis<T>;

template <int index, class T>
TEGULA_HOST_DEVICE constexpr auto mode_or_zero([[maybe_unused]] const T& t) {
  if constexpr (index < arity<T>) {
    return get<index>(t);
  } else {
    return _0{};
  }
}

}  // namespace detail

template <class T>
using is_scaled_basis = C<detail::is_basis<remove_cvref_t<T>>>;

template <class... T>
TEGULA_HOST_DEVICE constexpr ArithmeticTuple<T...> make_arithmetic_tuple(const T&... elements) {
  return ArithmeticTuple<T...>(elements...);
}

/// The coordinate that a basis element or a tuple stands for. An integer stays as it is.
template <class T>
TEGULA_HOST_DEVICE constexpr auto as_arithmetic_tuple(const T& t) {
  if constexpr (detail::Tuple<T>) {
    return [&]<int... I>(seq<I...>) {
      return make_arithmetic_tuple(as_arithmetic_tuple(get<I>(t))...);
    }(tuple_seq<T>{});
  } else {
    return t;
  }
}

template <class T, int first, int... rest>
TEGULA_HOST_DEVICE constexpr auto as_arithmetic_tuple(const ScaledBasis<T, first, rest...>& basis) {
  using Inner = conditional_t<sizeof...(rest) == 0, T, ScaledBasis<T, rest...>>;
  return [&]<int... I>(seq<I...>) {
    return make_arithmetic_tuple(detail::Same<I, _0>{}...,
                                 as_arithmetic_tuple(Inner(basis.value())));
  }(make_seq<first>{});
}

namespace detail {

/// A run-time integer of up to 32 bits as one of 64. Other leaves stay as they are.
template <class T>
TEGULA_HOST_DEVICE constexpr auto widen(const T& t) {
  if constexpr (Tuple<T>) {
    return [&]<int... I>(seq<I...>) {
      return make_arithmetic_tuple(widen(get<I>(t))...);
    }(tuple_seq<T>{});
  } else if constexpr (is_basis<T>) {
    return widen(as_arithmetic_tuple(t));
  } else if constexpr (is_builtin_integer<T> && sizeof(T) < 8) {
    return static_cast<int64_t>(t);
  } else {
    return t;
  }
}

/// The sum of integers or of coordinates, in which missing modes count as zero.
template <class A, class B>
TEGULA_HOST_DEVICE constexpr auto add_coordinates(const A& a, const B& b) {
  if constexpr (is_basis<A> || is_basis<B>) {
    return add_coordinates(as_arithmetic_tuple(a), as_arithmetic_tuple(b));
  } else if constexpr (Tuple<A> || Tuple<B>) {
    static_assert((Tuple<A> || has_value<0, A>) && (Tuple<B> || has_value<0, B>),
                  "an integer other than _0 cannot be added to a coordinate");
    return [&]<int... I>(seq<I...>) {
      return make_arithmetic_tuple(add_coordinates(mode_or_zero<I>(a), mode_or_zero<I>(b))...);
    }(make_seq<(arity<A> > arity<B> ? arity<A> : arity<B>)>{});
  } else if constexpr (is_same_v<decltype(a + b), unsigned> && !has_value<0, A> &&
                       !has_value<0, B>) {
    return widen(a) + widen(b);  // The other may be negative.
  } else {
    return a + b;
  }
}

template <class T>
TEGULA_HOST_DEVICE constexpr auto negate_coordinate(const T& t) {
  if constexpr (Tuple<T>) {
    return [&]<int... I>(seq<I...>) {
      return make_arithmetic_tuple(negate_coordinate(get<I>(t))...);
    }(tuple_seq<T>{});
  } else if constexpr (is_same_v<T, unsigned>) {
    return -widen(t);
  } else {
    return -t;
  }
}

}  // namespace detail

template <detail::Summand A, detail::Summand B>
  requires(detail::is_coordinate<A> || detail::is_coordinate<B>)
TEGULA_HOST_DEVICE constexpr auto operator+(const A& a, const B& b) {
  return detail::add_coordinates(a, b);
}

template <detail::Summand A, detail::Summand B>
  requires(detail::is_coordinate<A> || detail::is_coordinate<B>)
TEGULA_HOST_DEVICE constexpr auto operator-(const A& a, const B& b) {
  return detail::add_coordinates(a, detail::negate_coordinate(as_arithmetic_tuple(b)));
}

template <detail::Integer A, class T, int... path>
TEGULA_HOST_DEVICE constexpr auto operator*(A factor, const ScaledBasis<T, path...>& basis) {
  return ScaledBasis<decltype(factor * basis.value()), path...>(factor * basis.value());
}

template <class T, int... path, detail::Integer A>
TEGULA_HOST_DEVICE constexpr auto operator*(const ScaledBasis<T, path...>& basis, A factor) {
  return factor * basis;
}

/// The scale of a basis element. An integer is its own.
template <class T>
TEGULA_HOST_DEVICE constexpr auto basis_value(const T& stride) {
  if constexpr (detail::is_basis<T>) {
    return stride.value();
  } else {
    return stride;
  }
}

/// The mode of `t` that a basis element names. An integer names all of it.
template <class T, int... path, class Nested>
TEGULA_HOST_DEVICE constexpr decltype(auto) basis_get(const ScaledBasis<T, path...>&, Nested&& t) {
  return get<path...>(static_cast<Nested&&>(t));
}
template <detail::Integer T, class Nested>
TEGULA_HOST_DEVICE constexpr Nested basis_get(const T&, Nested&& t) {
  return static_cast<Nested&&>(t);
}

template <class A, int... a_path, class B, int... b_path>
TEGULA_HOST_DEVICE constexpr auto operator==(const ScaledBasis<A, a_path...>& a,
                                             const ScaledBasis<B, b_path...>& b) {
  return is_same<seq<a_path...>, seq<b_path...>>{} && a.value() == b.value();
}
template <class A, int... path, detail::Integer B>
TEGULA_HOST_DEVICE constexpr false_type operator==(const ScaledBasis<A, path...>&, const B&) {
  return {};
}
template <detail::Integer A, class B, int... path>
TEGULA_HOST_DEVICE constexpr false_type operator==(const A&, const ScaledBasis<B, path...>&) {
  return {};
}

/// The unit basis elements, nested like `shape`.
template <int... path, class T>
TEGULA_HOST_DEVICE constexpr auto make_basis_like([[maybe_unused]] const T& shape) {
  if constexpr (detail::Tuple<T>) {
    return [&]<int... I>(seq<I...>) {
      return cute::make_tuple(make_basis_like<path..., I>(get<I>(shape))...);
    }(tuple_seq<T>{});
  } else {
    return E<path...>{};
  }
}

}  // namespace tegula::inline cute
