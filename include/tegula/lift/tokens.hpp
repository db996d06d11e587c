// A tuple, layout or tiler taken apart: tokens for its type, and an array for its run-time leaves.
#pragma once

#include "tegula/layout/vector.hpp"
#include "tegula/tuple/basis.hpp"

namespace tegula::inline cute {

namespace core = ::tegula::layout;

template <class Shape, class Stride>
struct Layout;

namespace detail {

using core::Index;

enum class Kind { Tuple, Static, Dynamic, Whole, Layout };

/// A node of a preorder array. After a Layout node come the nodes of its shape and its stride.
struct Token {
  struct Leaf {
    Kind kind = Kind::Static;
    Index value = 0;  ///< Of a Dynamic leaf: the number of its `IntegerType`.
    unsigned long long basis = 0;
  };
  int arity = -1;
  Leaf leaf;

  TEGULA_CONSTEXPR bool is_leaf() const { return arity < 0; }
};

/// Narrower types are promoted to the first. The first two have 32 bits; odd ones have no sign.
template <Index number>
using IntegerType = conditional_t < number < 2,
      conditional_t<number == 0, int, unsigned>,
      conditional_t<number<4, conditional_t<number == 2, long, unsigned long>,
                           conditional_t<number == 4, long long, unsigned long long>>>;

template <class T>
inline constexpr int integer_number = is_same_v<T, unsigned>             ? 1
                                      : is_same_v<T, long>               ? 2
                                      : is_same_v<T, unsigned long>      ? 3
                                      : is_same_v<T, long long>          ? 4
                                      : is_same_v<T, unsigned long long> ? 5
                                                                         : 0;

template <int arity>
struct Opening;
struct LayoutOpening;

template <int... path>
TEGULA_CONSTEXPR unsigned long long basis_bytes() {
  static_assert(sizeof...(path) < 8 && ((0 <= path && path < 255) && ...),
                "a basis element has at most 7 indices, each below 255");
  unsigned long long bytes = 0;
  [[maybe_unused]] int depth = 0;
  ((bytes |= (path + 1ULL) << 8 * depth++), ...);
  return bytes;
}

template <class T>
struct TokenOf {
  static_assert(is_builtin_integer<T> || __is_enum(T),
                "shapes, strides and coordinates are made of integers, `_` and tuples of them");
  static constexpr Token token = {-1, {Kind::Dynamic, integer_number<T>}};
};
// clang-format off
template <auto v> struct TokenOf<C<v>> {
  static constexpr Token token = {-1, {Kind::Static, static_cast<Index>(v)}};
};
template <> struct TokenOf<Underscore> { static constexpr Token token{-1, {Kind::Whole}}; };
template <> struct TokenOf<LayoutOpening> { static constexpr Token token{2, {Kind::Layout}}; };
template <int n> struct TokenOf<Opening<n>> { static constexpr Token token{n, {Kind::Tuple}}; };
// clang-format on
template <class T, int... path>
struct TokenOf<ScaledBasis<T, path...>> {
  static constexpr Token token = {
      -1, {TokenOf<T>::token.leaf.kind, TokenOf<T>::token.leaf.value, basis_bytes<path...>()}};
};

template <class... T>
struct Tokens {
  static constexpr Token tokens[] = {TokenOf<T>::token...};
};

// clang-format off
template <class... Lists> struct Join;
template <class... A> struct Join<Tokens<A...>> { using type = Tokens<A...>; };
template <class... A, class... B>
struct Join<Tokens<A...>, Tokens<B...>> { using type = Tokens<A..., B...>; };
template <class... A, class... B, class... D>
struct Join<Tokens<A...>, Tokens<B...>, Tokens<D...>> { using type = Tokens<A..., B..., D...>; };
template <class... A, class... B, class... D, class... F, class... Rest>
struct Join<Tokens<A...>, Tokens<B...>, Tokens<D...>, Tokens<F...>, Rest...>
    : Join<Tokens<A..., B..., D..., F...>, Rest...> {};
// clang-format on

/// `type` lists the nodes of T, and `leaves` counts those with run-time values.
template <class T>
struct Flat {
  using type = Tokens<T>;
  static constexpr int leaves = !__is_empty(T);
};
template <class... T>
struct Flat<tuple<T...>> {
  using type = typename Join<Tokens<Opening<sizeof...(T)>>, typename Flat<T>::type...>::type;
  static constexpr int leaves = (0 + ... + Flat<T>::leaves);
};
template <class Shape, class Stride>
struct Flat<Layout<Shape, Stride>> {
  using type = typename Join<Tokens<LayoutOpening>, typename Flat<Shape>::type,
                             typename Flat<Stride>::type>::type;
  static constexpr int leaves = Flat<Shape>::leaves + Flat<Stride>::leaves;
};
// clang-format off
template <class T> struct Flat<const T> : Flat<T> {};
template <class... T> struct Flat<ArithmeticTuple<T...>> : Flat<tuple<T...>> {};
template <int... I> struct Flat<seq<I...>> : Flat<tuple<Int<I>...>> {};
// clang-format on

/// The run-time leaves of a layout: those of its shape, then those of its stride.
template <int count, class Indices = make_seq<count>>
struct Leaves;
template <>
struct Leaves<0> {};
template <int count, int... I>
struct Leaves<count, seq<I...>> {
  Index leaves[count] = {};
  TEGULA_HOST_DEVICE constexpr void store_leaves(Index*& at) const { ((*at++ = leaves[I]), ...); }
  TEGULA_HOST_DEVICE constexpr void load_leaves(const Index*& at) { ((leaves[I] = *at++), ...); }
};

template <class T, int... I>
TEGULA_HOST_DEVICE constexpr void store_modes(Index*& at, const T& value, seq<I...>);

/// Appends the run-time leaves of `value`.
template <class T>
TEGULA_HOST_DEVICE constexpr void store([[maybe_unused]] Index*& at,
                                        [[maybe_unused]] const T& value) {
  if constexpr (Flat<T>::leaves == 0) {
    return;
  } else if constexpr (Tuple<T>) {
    store_modes(at, value, IndicesOf<T>{});
  } else if constexpr (is_basis<T>) {
    *at++ = static_cast<Index>(value.value());
  } else if constexpr (__is_class(T)) {
    value.store_leaves(at);
  } else {
    *at++ = static_cast<Index>(value);  // NOLINT(bugprone-signed-char-misuse): it is a number
  }
}

template <class T, int... I>
TEGULA_HOST_DEVICE constexpr void store_modes(Index*& at, const T& value, seq<I...>) {
  (store(at, get<I>(value)), ...);
}

template <class T, class... Modes>
TEGULA_HOST_DEVICE constexpr T load_modes(const Index*& at, const tuple<Modes...>*);

/// The inverse of `store`.
template <class T>
TEGULA_HOST_DEVICE constexpr T load([[maybe_unused]] const Index*& at) {
  if constexpr (Flat<T>::leaves == 0) {
    return {};
  } else if constexpr (Tuple<T>) {
    return load_modes<T>(at, static_cast<const T*>(nullptr));
  } else if constexpr (is_basis<T>) {
    return T(static_cast<decltype(T().value())>(*at++));
  } else if constexpr (__is_class(T)) {
    T layout;
    layout.load_leaves(at);
    return layout;
  } else {
    return static_cast<T>(*at++);
  }
}

template <class T, class... Modes>
TEGULA_HOST_DEVICE constexpr T load_modes(const Index*& at, const tuple<Modes...>*) {
  return T{load<Modes>(at)...};  // Braces evaluate from left to right.
}

}  // namespace detail
}  // namespace tegula::inline cute
