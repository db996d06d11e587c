// Tuples, which store nothing for their static elements, and the names they go by.
#pragma once

#include "tegula/integer.hpp"

namespace tegula::inline cute {
namespace detail {

template <int index, class T, bool is_empty = __is_empty(T)>
struct Slot {
  T value{};
  Slot() = default;
  TEGULA_HOST_DEVICE constexpr Slot(const T& element) : value(element) {}
};

template <int index, class T>
struct Slot<index, T, true> {
  Slot() = default;
  TEGULA_HOST_DEVICE constexpr Slot(const T& /*implied*/) {}
};

template <class Indices, class... T>
struct Slots;
template <int... I, class... T>
struct Slots<seq<I...>, T...> : Slot<I, T>... {};

}  // namespace detail

template <int index, class T>
TEGULA_HOST_DEVICE constexpr T get(const detail::Slot<index, T, true>& /*tuple*/) {
  return {};
}
template <int index, class T>
TEGULA_HOST_DEVICE constexpr const T& get(const detail::Slot<index, T, false>& tuple) {
  return tuple.value;
}
template <int index, class T>
TEGULA_HOST_DEVICE constexpr T& get(detail::Slot<index, T, false>& tuple) {
  return tuple.value;
}
/// By value, so that a reference to `get<0>(layout.shape())` does not dangle.
template <int index, class T>
TEGULA_HOST_DEVICE constexpr T get(detail::Slot<index, T, false>&& tuple) {
  return static_cast<T&&>(tuple.value);
}

template <class... T>
struct tuple : detail::Slots<make_seq<sizeof...(T)>, T...> {
  tuple() = default;
  TEGULA_HOST_DEVICE constexpr tuple(const T&... elements)
    requires(sizeof...(T) > 0)
      : detail::Slots<make_seq<sizeof...(T)>, T...>{{elements}...} {}

  /// Converts element by element.
  template <class... U>
    requires(sizeof...(U) == sizeof...(T) && (__is_constructible(T, const U&) && ...))
  TEGULA_HOST_DEVICE constexpr tuple(const tuple<U...>& other)
      : tuple(make_seq<sizeof...(T)>{}, other, nullptr) {}

 private:
  template <int... I, class Other>
  TEGULA_HOST_DEVICE constexpr tuple(seq<I...>, const Other& other, decltype(nullptr))
      : tuple(static_cast<T>(get<I>(other))...) {}
};

template <class... T>
tuple(T...) -> tuple<T...>;

/// A tuple that adds element by element: what a layout with basis strides yields.
template <class... T>
struct ArithmeticTuple : tuple<T...> {
  using tuple<T...>::tuple;
};

// clang-format off
template <class... T> using Shape = tuple<T...>;
template <class... T> using Stride = tuple<T...>;
template <class... T> using Step = tuple<T...>;
template <class... T> using Coord = tuple<T...>;
template <class... T> using Tile = tuple<T...>;
// clang-format on

#define TEGULA_MAKER(name)                                              \
  template <class... T>                                                 \
  TEGULA_HOST_DEVICE constexpr tuple<T...> name(const T&... elements) { \
    return tuple<T...>(elements...);                                    \
  }
TEGULA_MAKER(make_tuple)
TEGULA_MAKER(make_shape)
TEGULA_MAKER(make_stride)
TEGULA_MAKER(make_step)
TEGULA_MAKER(make_coord)
TEGULA_MAKER(make_tile)
#undef TEGULA_MAKER

namespace detail {

// The number of elements, or -1 for what is not a tuple.
// clang-format off
template <class T> inline constexpr int arity = -1;
template <class T> inline constexpr int arity<const T> = arity<T>;
template <class T> inline constexpr int arity<T&> = arity<T>;
template <class T> inline constexpr int arity<T&&> = arity<T>;
template <class... T> inline constexpr int arity<tuple<T...>> = sizeof...(T);
template <class... T> inline constexpr int arity<ArithmeticTuple<T...>> = sizeof...(T);
template <int... I> inline constexpr int arity<seq<I...>> = sizeof...(I);
// clang-format on

template <class T>
concept Tuple = arity<T> >= 0;
template <class T>
using IndicesOf = make_seq<arity<T>>;

template <int index, class T>
struct Element {
  using type = remove_cvref_t<decltype(get<index>(declval<const T&>()))>;
};

// The usual indices are found without instantiating the tuple.
// clang-format off
template <class A, class... T> struct Element<0, tuple<A, T...>> { using type = A; };
template <class A, class B, class... T> struct Element<1, tuple<A, B, T...>> { using type = B; };
template <class A, class B, class D, class... T>
struct Element<2, tuple<A, B, D, T...>> { using type = D; };
// clang-format on

}  // namespace detail

template <class T>
inline constexpr bool is_tuple_v = detail::Tuple<T>;
template <class T>
using is_tuple = C<is_tuple_v<T>>;
template <detail::Tuple T>
inline constexpr size_t tuple_size_v = detail::arity<T>;
template <detail::Tuple T>
using tuple_size = C<tuple_size_v<T>>;
template <int index, class T>
using tuple_element = detail::Element<index, remove_cvref_t<T>>;
template <int index, class T>
using tuple_element_t = typename tuple_element<index, T>::type;
template <class T>
using tuple_seq = detail::IndicesOf<T>;

template <int index, class... T>
  requires(index < 0 || index >= static_cast<int>(sizeof...(T)))
TEGULA_HOST_DEVICE constexpr auto get(const tuple<T...>& /*tuple*/) {
  static_assert(dependent_false<T...>, "get: the tuple has no mode of this index");
  return _1{};
}

template <int index, int... I>
TEGULA_HOST_DEVICE constexpr auto get(seq<I...> /*sequence*/) {
  return get<index>(tuple<Int<I>...>{});
}

/// An integer is its own mode 0.
template <int index, detail::Integer T>
TEGULA_HOST_DEVICE constexpr auto get(const T& integer) {
  static_assert(index == 0, "get: an integer has only mode 0");
  return integer;
}

/// Mode `index`, then mode `next` of that, and so on.
template <int index, int next, int... deeper, class T>
  requires(detail::Tuple<T> || is_integral_v<T>)
TEGULA_HOST_DEVICE constexpr decltype(auto) get(T&& nested) {
  if constexpr (is_static_v<decltype(get<index>(nested))> || !detail::Tuple<T>) {
    return remove_cvref_t<decltype(get<next, deeper...>(get<index>(nested)))>(
        get<next, deeper...>(get<index>(nested)));
  } else {
    return get<next, deeper...>(get<index>(static_cast<T&&>(nested)));
  }
}

// A tuple never equals an integer.
#define TEGULA_UNLIKE(op, result)                                                    \
  template <class... A, detail::Integer B>                                           \
  TEGULA_HOST_DEVICE constexpr C<result> operator op(const tuple<A...>&, const B&) { \
    return {};                                                                       \
  }                                                                                  \
  template <detail::Integer A, class... B>                                           \
  TEGULA_HOST_DEVICE constexpr C<result> operator op(const A&, const tuple<B...>&) { \
    return {};                                                                       \
  }
TEGULA_UNLIKE(==, false)
TEGULA_UNLIKE(!=, true)
#undef TEGULA_UNLIKE

/// Equal nesting and elements. The result is static if the types decide it.
template <class... A, class... B>
TEGULA_HOST_DEVICE constexpr auto operator==(const tuple<A...>& a, const tuple<B...>& b) {
  if constexpr (sizeof...(A) != sizeof...(B)) {
    return false_type{};
  } else {
    return [&]<int... I>(seq<I...>) {
      return (true_type{} && ... && (get<I>(a) == get<I>(b)));
    }(make_seq<sizeof...(A)>{});
  }
}

template <class... A, class... B>
TEGULA_HOST_DEVICE constexpr auto operator!=(const tuple<A...>& a, const tuple<B...>& b) {
  return !(a == b);
}

}  // namespace tegula::inline cute

// For structured bindings.
namespace std {

#ifdef __CUDACC_RTC__
template <class T>
struct tuple_size;
template <decltype(sizeof(0)) index, class T>
struct tuple_element;
#endif

#define TEGULA_BINDINGS(Type, Qualifier)                                        \
  template <class... T>                                                         \
  struct tuple_size<Qualifier tegula::Type<T...>> : tegula::C<sizeof...(T)> {}; \
  template <decltype(sizeof(0)) index, class... T>                              \
  struct tuple_element<index, Qualifier tegula::Type<T...>> {                   \
    using type = Qualifier tegula::tuple_element_t<index, tegula::Type<T...>>;  \
  };
TEGULA_BINDINGS(tuple, )
TEGULA_BINDINGS(ArithmeticTuple, )
#ifdef __CUDACC_RTC__
TEGULA_BINDINGS(tuple, const)
TEGULA_BINDINGS(ArithmeticTuple, const)
#endif
#undef TEGULA_BINDINGS

}  // namespace std
