// Functions of nested tuples of integers: shapes, strides and coordinates.
#pragma once

#include "tegula/lift/lift.hpp"

namespace tegula::inline cute {
namespace detail {

template <class T>
concept IntTuple = Tuple<T> || Integer<T>;

// NOLINTBEGIN(misc-redundant-expression): a fold over equal types repeats itself.
// clang-format off
template <class T> inline constexpr bool has_whole = is_same_v<T, Underscore>;
template <class... T> inline constexpr bool has_whole<tuple<T...>> = (has_whole<T> || ...);

template <class T> inline constexpr int nesting = 0;
template <class... T> inline constexpr int nesting<ArithmeticTuple<T...>> = nesting<tuple<T...>>;

/// The product of a static shape.
template <class T> inline constexpr int64_t volume = T::value;
template <class... T> inline constexpr int64_t volume<tuple<T...>> = (1 * ... * volume<T>);
template <class... T> inline constexpr int64_t volume<ArithmeticTuple<T...>> = volume<tuple<T...>>;

/// Whether B is nested like A or, if `weakly`, has tuples in place of some of A's leaves.
template <bool weakly, class A, class B>
inline constexpr bool alike = !Tuple<A> && (weakly || !Tuple<B>);
template <bool weakly, template <class...> class T, class... A, template <class...> class U, class... B>
  requires(arity<T<A...>> >= 0 && arity<T<A...>> == arity<U<B...>>)
inline constexpr bool alike<weakly, T<A...>, U<B...>> = (alike<weakly, A, B> && ...);
// clang-format on
// NOLINTEND(misc-redundant-expression)

template <class... T>
TEGULA_CONSTEXPR int deepest(T... depths) {
  int most = 0;
  ((most = depths > most ? depths : most), ...);
  return most;
}
template <class... T>
inline constexpr int nesting<tuple<T...>> = 1 + deepest(nesting<T>...);

template <class T, int... I>
struct Nested {
  using type = T;
};
template <class T, int index, int... deeper>
struct Nested<T, index, deeper...> : Nested<typename Element<index, T>::type, deeper...> {};

template <class T>
struct ShapeType {
  using type = T;
};
template <class T>
  requires(!Plain<T>)
struct ShapeType<T> {
  using type = typename T::domain_type::shape_type;
};
template <class... T>
struct ShapeType<tuple<T...>> {
  using type = tuple<typename ShapeType<T>::type...>;
};

/// The type of the shape of mode `I...` of a shape, a tiler, a layout or a tensor.
template <class T, int... I>
using ShapeOf = typename Nested<typename ShapeType<remove_cvref_t<T>>::type, I...>::type;

template <class T>
concept Shaped = IntTuple<T> || !Plain<T>;

template <int... I, class T>
TEGULA_HOST_DEVICE constexpr auto part(const T& t) {
  if constexpr (sizeof...(I) == 0) {
    return t;
  } else {
    return get<I...>(t);
  }
}

TEGULA_OPERATION(Product, "size", core::size(cx, cx.shape_at(0)));
TEGULA_OPERATION(ProductEach, "product_each", core::product_each(cx, cx.shape_at(0)));
TEGULA_OPERATION(ProductLike, "product_like",
                 core::product_like(cx, cx.shape_at(0), cx.tuple_at(1)));
TEGULA_OPERATION(CountTiles, "ceil_div", core::count_tiles(cx, cx.shape_at(0), cx.shape_at(1)));
TEGULA_OPERATION(ShapeDiv, "shape_div", core::shape_div(cx, cx.shape_at(0), cx.shape_at(1)));
TEGULA_OPERATION(Split, "idx2crd", core::idx2crd(cx, cx.tuple_at(0), cx.shape_at(1)));
TEGULA_OPERATION(Linearise, "crd2idx", core::crd2idx(cx, cx.tuple_at(0), cx.shape_at(1)));

}  // namespace detail

template <class T>
using has_underscore = C<detail::has_whole<remove_cvref_t<T>>>;

/// The shape of mode `I...` of a shape, a tiler, a layout or a tensor.
template <int... I, detail::Shaped T>
TEGULA_HOST_DEVICE constexpr auto shape([[maybe_unused]] const T& t) {
  using Extents = detail::ShapeOf<T, I...>;
  if constexpr (detail::Flat<Extents>::leaves == 0) {
    return Extents{};
  } else if constexpr (!detail::Plain<T>) {
    return detail::part<I...>(t.shape());
  } else if constexpr (is_same_v<detail::ShapeOf<T>, T>) {
    return detail::part<I...>(t);
  } else {
    return detail::part<I...>(transform(t, [](const auto& mode) { return shape(mode); }));
  }
}

/// The number of coordinates. A product of run-time extents has 64 bits.
template <int... I, detail::Shaped T>
TEGULA_HOST_DEVICE constexpr auto size([[maybe_unused]] const T& t) {
  using Extents = detail::ShapeOf<T, I...>;
  if constexpr (detail::Flat<Extents>::leaves == 0) {
    return detail::Fitted<detail::volume<Extents>>{};
  } else if constexpr (detail::Integer<Extents>) {
    return shape<I...>(t);
  } else {
    return detail::lift<detail::Product>(shape<I...>(t));
  }
}

template <int... I, detail::Shaped T>
TEGULA_HOST_DEVICE constexpr auto rank(const T& /*t*/) {
  return Int<detail::modes<detail::ShapeOf<T, I...>>>{};
}

template <int... I, class T>
  requires(detail::Tuple<T> || detail::Integer<T>)
TEGULA_HOST_DEVICE constexpr auto depth(const T& /*t*/) {
  return Int<detail::nesting<typename detail::Nested<T, I...>::type>>{};
}

template <int... I, class T>
  requires(!detail::Plain<T>)
TEGULA_HOST_DEVICE constexpr auto depth(const T& /*t*/) {
  return Int<detail::nesting<detail::ShapeOf<T, I...>>>{};
}

template <class T>
inline constexpr int rank_v = detail::modes<detail::ShapeOf<T>>;
template <class T>
inline constexpr int depth_v = decltype(depth(declval<T>()))::value;
template <class T>
inline constexpr auto size_v = decltype(size(declval<T>()))::value;

template <detail::IntTuple T>
TEGULA_HOST_DEVICE constexpr auto product(const T& t) {
  return size(t);
}

template <class T>
TEGULA_HOST_DEVICE constexpr auto product_each(const T& t) {
  return detail::lift<detail::ProductEach>(t);
}

template <class T, class Profile>
TEGULA_HOST_DEVICE constexpr auto product_like(const T& t, const Profile& profile) {
  return detail::lift<detail::ProductLike>(t, profile);
}

template <detail::IntTuple T>
TEGULA_HOST_DEVICE constexpr auto sum(const T& t) {
  return cute::apply(flatten_to_tuple(t), [](auto... leaves) {
    return detail::narrowed<decltype((_0{} + ... + leaves))>((_0{} + ... + detail::widen(leaves)));
  });
}

template <detail::IntTuple A, detail::IntTuple B>
TEGULA_HOST_DEVICE constexpr auto inner_product(const A& a, const B& b) {
  return sum(
      transform_leaf(a, b, [](auto x, auto y) { return detail::widen(x) * detail::widen(y); }));
}

// Over the leaves of one tuple, or of several operands.
#define TEGULA_REDUCTION(name)                                              \
  template <class T, class... More>                                         \
    requires((detail::Tuple<T> || ... || detail::Tuple<More>) ||            \
             (detail::Number<T> && sizeof...(More) != 1))                   \
  TEGULA_HOST_DEVICE constexpr auto name(const T& t, const More&... more) { \
    return fold_first(flatten_to_tuple(cute::make_tuple(t, more...)),       \
                      [](auto x, auto y) { return cute::name(x, y); });     \
  }
TEGULA_REDUCTION(min)
TEGULA_REDUCTION(max)
TEGULA_REDUCTION(gcd)
#undef TEGULA_REDUCTION

/// How many tiles cover `extents`, in each mode.
template <class A, class B>
  requires(detail::Tuple<A> || detail::Tuple<B>)
TEGULA_HOST_DEVICE constexpr auto ceil_div(const A& extents, const B& tile) {
  return detail::lift<detail::CountTiles>(extents, shape(tile));
}

template <detail::Tuple A, detail::Tuple B>
TEGULA_HOST_DEVICE constexpr auto round_up(const A& extents, const B& tile) {
  return transform(extents, append<detail::arity<A>>(tile, _1{}),
                   [](const auto& x, const auto& y) { return round_up(x, y); });
}

/// As ceil_div, but at each leaf one of the two numbers must divide the other.
template <class A, class B>
TEGULA_HOST_DEVICE constexpr auto shape_div(const A& extents, const B& divisor) {
  return detail::lift<detail::ShapeDiv>(extents, divisor);
}

/// Each leaf of `a` times the size of the matching part of `b`.
template <class A, class B>
TEGULA_HOST_DEVICE constexpr auto elem_scale(const A& a, const B& b) {
  return transform_leaf(
      a, b, [](const auto& x, const auto& y) { return detail::widen(x) * detail::widen(size(y)); });
}

template <class A, class B>
TEGULA_HOST_DEVICE constexpr auto congruent(const A& /*a*/, const B& /*b*/) {
  return C<detail::alike<false, A, B>>{};
}

template <class A, class B>
TEGULA_HOST_DEVICE constexpr auto weakly_congruent(const A& /*a*/, const B& /*b*/) {
  return C<detail::alike<true, A, B>>{};
}

template <class A, class B>
using is_congruent = C<detail::alike<false, remove_cvref_t<A>, remove_cvref_t<B>>>;

/// Whether the sizes agree, and every coordinate of `a` is one of `b`.
template <class A, class B>
TEGULA_HOST_DEVICE constexpr auto compatible(const A& a, const B& b) {
  if constexpr (!detail::alike<true, detail::ShapeOf<A>, detail::ShapeOf<B>>) {
    return false_type{};
  } else {
    return shape(a) == product_like(shape(b), shape(a));
  }
}

/// Whether tiles of shape `tile` cover `extents` with nothing to spare.
template <class A, class B>
TEGULA_HOST_DEVICE constexpr auto evenly_divides(const A& extents, const B& tile) {
  if constexpr (!detail::Tuple<B>) {
    return size(extents) == size(tile) * size(ceil_div(shape(extents), shape(tile)));
  } else if constexpr (detail::arity<B> > rank_v<A>) {
    return false_type{};
  } else {
    return [&]<int... I>(seq<I...>) {
      return (true_type{} && ... && evenly_divides(shape<I>(extents), get<I>(tile)));
    }(tuple_seq<B>{});
  }
}

/// `extents`, with _1 wherever `strides` has _0.
template <detail::IntTuple A, detail::IntTuple B>
TEGULA_HOST_DEVICE constexpr auto filter_zeros(const A& strides, const B& extents) {
  return transform_leaf(strides, extents, []<class T>(const T&, const auto& extent) {
    return conditional_return(is_constant<0, T>{}, repeat_like(extent, _1{}), extent);
  });
}

/// The coordinate nested like `extents` that names the same element as `index`.
template <class A, class B>
TEGULA_HOST_DEVICE constexpr auto idx2crd(const A& index, const B& extents) {
  return detail::lift<detail::Split>(index, extents);
}

/// The inverse of idx2crd.
template <class A, detail::IntTuple B>
TEGULA_HOST_DEVICE constexpr auto crd2idx(const A& coordinate, const B& extents) {
  return detail::lift<detail::Linearise>(coordinate, extents);
}

/// A coordinate of shape `from` as one of shape `to`.
template <class A, class From, class To>
TEGULA_HOST_DEVICE constexpr auto crd2crd(const A& coordinate, const From& from, const To& to) {
  if constexpr (detail::Tuple<A> && detail::Tuple<From> && detail::Tuple<To>) {
    return transform(coordinate, from, to,
                     [](const auto& c, const auto& s, const auto& d) { return crd2crd(c, s, d); });
  } else {
    return idx2crd(crd2idx(coordinate, from), to);
  }
}

/// Steps a run-time coordinate to the next, the first leaf fastest. The last leaf does not wrap.
template <class At, class Extents>
TEGULA_HOST_DEVICE constexpr void increment(At& at, const Extents& extents) {
  at = At(crd2crd(crd2idx(at, extents) + 1, size(extents), product_like(extents, at)));
}

/// a / b, which must leave no remainder.
template <detail::Integer A, detail::Integer B>
TEGULA_HOST_DEVICE constexpr auto safe_div(A a, B b) {
  static_assert(!is_same_v<decltype(a % b == _0{}), false_type>, "safe_div: there is a remainder");
  TEGULA_REQUIRE(a % b == 0, "safe_div: %lld does not divide %lld", b, a);
  return a / b;
}

/// Whether each leaf of `a` is less than that of `b`, whether they are signed or not.
template <class A, class B>
TEGULA_HOST_DEVICE constexpr auto elem_less(const A& a, const B& b) {
  if constexpr (!detail::Tuple<A> || !detail::Tuple<B>) {
    return detail::is_less(a, b);
  } else if constexpr (detail::arity<A> > detail::arity<B>) {
    return false_type{};
  } else {
    return [&]<int... I>(seq<I...>) {
      return (true_type{} && ... && elem_less(get<I>(a), get<I>(b)));
    }(tuple_seq<A>{});
  }
}

/// The order in which the first mode counts most.
template <int from = 0, class A, class B>
TEGULA_HOST_DEVICE constexpr auto lex_less(const A& a, const B& b) {
  if constexpr (!detail::Tuple<A> || !detail::Tuple<B>) {
    return detail::is_less(a, b);
  } else if constexpr (from == detail::arity<A> || from == detail::arity<B>) {
    return C<from != detail::arity<B>>{};
  } else {
    return lex_less(get<from>(a), get<from>(b)) ||
           (get<from>(a) == get<from>(b) && lex_less<from + 1>(a, b));
  }
}

/// The order in which the last mode counts most, as it does in a layout's domain.
template <class A, class B>
TEGULA_HOST_DEVICE constexpr auto colex_less(const A& a, const B& b) {
  return lex_less(reverse(flatten(a)), reverse(flatten(b)));
}

#define TEGULA_ORDER(name)                                               \
  template <class A, class B>                                            \
  TEGULA_HOST_DEVICE constexpr auto name##_leq(const A& a, const B& b) { \
    return !name##_less(b, a);                                           \
  }                                                                      \
  template <class A, class B>                                            \
  TEGULA_HOST_DEVICE constexpr auto name##_gtr(const A& a, const B& b) { \
    return name##_less(b, a);                                            \
  }                                                                      \
  template <class A, class B>                                            \
  TEGULA_HOST_DEVICE constexpr auto name##_geq(const A& a, const B& b) { \
    return !name##_less(a, b);                                           \
  }
TEGULA_ORDER(elem)
TEGULA_ORDER(lex)
TEGULA_ORDER(colex)
#undef TEGULA_ORDER

}  // namespace tegula::inline cute
