// Algorithms over tuples of anything. What is not a tuple counts as a tuple of itself.
#pragma once

#include "tegula/tuple/tuple.hpp"

namespace tegula::inline cute {
namespace detail {

/// What the tuple algorithms accept in place of layouts and tensors, which have their own.
template <class T>
concept Plain = !requires { typename remove_cvref_t<T>::domain_type; };

template <class T>
inline constexpr int modes = arity<T> < 0 ? 1 : arity<T>;

TEGULA_CALLS_BACK
template <class F, class... T>
TEGULA_HOST_DEVICE constexpr decltype(auto) invoke(F& f, T&&... arguments) {
  return f(static_cast<T&&>(arguments)...);
}

/// Element `index` of a tuple, or else the value itself.
template <int index, class T>
TEGULA_HOST_DEVICE constexpr decltype(auto) mode(T&& value) {
  if constexpr (Tuple<T>) {
    return get<index>(value);
  } else {
    static_assert(index == 0, "what is not a tuple has only mode 0");
    return (value);
  }
}

/// The modes `before`, then the new elements, then the modes `after`.
template <class T, int... before, int... after, class... New>
TEGULA_HOST_DEVICE constexpr auto splice([[maybe_unused]] const T& t, seq<before...>, seq<after...>,
                                         const New&... elements) {
  return cute::make_tuple(mode<before>(t)..., elements..., mode<after>(t)...);
}

template <int index, class F, class... T>
TEGULA_HOST_DEVICE constexpr decltype(auto) call_at(F& f, T&... tuples) {
  return detail::invoke(f, get<index>(tuples)...);
}

template <int, class T>
using Same = T;

}  // namespace detail

/// f(t0, t1, ...).
template <detail::Tuple T, class F>
TEGULA_HOST_DEVICE constexpr auto apply(T&& t, F&& f) {
  return [&]<int... I>(seq<I...>) { return detail::invoke(f, get<I>(t)...); }(tuple_seq<T>{});
}

template <detail::Plain T, class F>
TEGULA_HOST_DEVICE constexpr void for_each(T&& t, F&& f) {
  [&]<int... I>(seq<I...>) {
    (static_cast<void>(detail::invoke(f, detail::mode<I>(t))), ...);
  }(make_seq<detail::modes<T>>{});
}

template <class T, class F>
TEGULA_HOST_DEVICE constexpr void for_each_leaf(T&& t, F&& f) {
  if constexpr (detail::Tuple<T>) {
    for_each(t, [&](auto&& element) { for_each_leaf(element, f); });
  } else {
    detail::invoke(f, t);
  }
}

namespace detail {

template <class F, class T, class... More>
TEGULA_HOST_DEVICE constexpr auto map(F& f, const T& t, const More&... more) {
  if constexpr (Tuple<T>) {
    static_assert(((arity<More> == arity<T>) && ...), "transform: the tuples differ in rank");
    return [&]<int... I>(seq<I...>) {
      return cute::make_tuple(call_at<I>(f, t, more...)...);
    }(IndicesOf<T>{});
  } else {
    return detail::invoke(f, t, more...);
  }
}

}  // namespace detail

/// (f(a0, ...), f(a1, ...), ...), for up to three tuples.
template <detail::Plain A, class F>
TEGULA_HOST_DEVICE constexpr auto transform(const A& a, F&& f) {
  return detail::map(f, a);
}
template <detail::Plain A, class B, class F>
TEGULA_HOST_DEVICE constexpr auto transform(const A& a, const B& b, F&& f) {
  return detail::map(f, a, b);
}
template <detail::Plain A, class B, class D, class F>
TEGULA_HOST_DEVICE constexpr auto transform(const A& a, const B& b, const D& c, F&& f) {
  return detail::map(f, a, b, c);
}

template <class A, class F>
TEGULA_HOST_DEVICE constexpr auto transform_leaf(const A& a, F&& f) {
  if constexpr (detail::Tuple<A>) {
    return transform(a, [&](const auto& x) { return transform_leaf(x, f); });
  } else {
    return detail::invoke(f, a);
  }
}

template <class A, class B, class F>
TEGULA_HOST_DEVICE constexpr auto transform_leaf(const A& a, const B& b, F&& f) {
  if constexpr (detail::Tuple<A>) {
    return transform(a, b, [&](const auto& x, const auto& y) { return transform_leaf(x, y, f); });
  } else {
    return detail::invoke(f, a, b);
  }
}

/// g(f(t0), f(t1), ...).
template <class T, class F, class G>
TEGULA_HOST_DEVICE constexpr auto transform_apply(T&& t, F&& f, G&& g) {
  return [&]<int... I>(seq<I...>) {
    return detail::invoke(g, detail::invoke(f, detail::mode<I>(t))...);
  }(make_seq<detail::modes<T>>{});
}

/// f(f(initial, t0), t1)..., where each step may change the type.
template <int from = 0, class T, class V, class F>
TEGULA_HOST_DEVICE constexpr auto fold(T&& t, const V& initial, F&& f) {
  if constexpr (from == detail::modes<T>) {
    return initial;
  } else {
    return fold<from + 1>(t, detail::invoke(f, initial, detail::mode<from>(t)), f);
  }
}

template <class T, class F>
TEGULA_HOST_DEVICE constexpr auto fold_first(T&& t, F&& f) {
  return fold<1>(t, detail::mode<0>(t), f);
}

/// The tuple of the values that `fold` passes through: after each element, or before it.
template <class T, class V, class F>
TEGULA_HOST_DEVICE constexpr auto iscan(const T& t, const V& initial, F&& f) {
  const auto all = fold(t, cute::make_tuple(initial), [&](const auto& values, const auto& element) {
    using Indices = tuple_seq<decltype(values)>;
    return detail::splice(values, Indices{}, seq<>{},
                          detail::invoke(f, get<detail::arity<Indices> - 1>(values), element));
  });
  return detail::splice(all, make_range<1, detail::modes<T> + 1>{}, seq<>{});
}
template <class T, class V, class F>
TEGULA_HOST_DEVICE constexpr auto escan(const T& t, const V& initial, F&& f) {
  return detail::splice(iscan(t, initial, f), seq<>{}, make_seq<detail::modes<T> - 1>{}, initial);
}

/// The index of the first element that satisfies `f`, or the rank.
template <int from = 0, class T, class F>
TEGULA_HOST_DEVICE constexpr auto find_if(const T& t, F&& f) {
  if constexpr (from == detail::modes<T>) {
    return Int<from>{};
  } else {
    return conditional_return(detail::invoke(f, detail::mode<from>(t)), Int<from>{},
                              find_if<from + 1>(t, f));
  }
}

template <class T, class V>
TEGULA_HOST_DEVICE constexpr auto find(const T& t, const V& value) {
  return find_if(t, [&](const auto& element) { return element == value; });
}

template <class T, class F>
TEGULA_HOST_DEVICE constexpr auto any_of(const T& t, F&& f) {
  return transform_apply(t, f, [](auto... each) { return (false_type{} || ... || each); });
}

template <class T, class F>
TEGULA_HOST_DEVICE constexpr auto all_of(const T& t, F&& f) {
  return transform_apply(t, f, [](auto... each) { return (true_type{} && ... && each); });
}

template <class T, class F>
TEGULA_HOST_DEVICE constexpr auto none_of(const T& t, F&& f) {
  return !any_of(t, f);
}

TEGULA_HOST_DEVICE constexpr tuple<> tuple_cat() { return {}; }

template <class T, class... More>
TEGULA_HOST_DEVICE constexpr auto tuple_cat(const T& t, const More&... more) {
  const auto rest = cute::tuple_cat(more...);
  return [&]<int... I>(seq<I...>) {
    return detail::splice(rest, seq<>{}, tuple_seq<decltype(rest)>{}, get<I>(t)...);
  }(tuple_seq<T>{});
}

/// The concatenation of the tuples f(t0), f(t1), ...
template <class T, class F>
TEGULA_HOST_DEVICE constexpr auto filter_tuple(const T& t, F&& f) {
  return transform_apply(t, f, [](const auto&... parts) { return cute::tuple_cat(parts...); });
}

/// The first leaf.
template <class T>
TEGULA_HOST_DEVICE constexpr auto front(const T& t) {
  if constexpr (detail::Tuple<T>) {
    return front(get<0>(t));
  } else {
    return t;
  }
}

/// The last leaf.
template <class T>
TEGULA_HOST_DEVICE constexpr auto back(const T& t) {
  if constexpr (detail::Tuple<T>) {
    return back(get<detail::arity<T> - 1>(t));
  } else {
    return t;
  }
}

template <int... I, detail::Plain T>
TEGULA_HOST_DEVICE constexpr auto select(const T& t) {
  return detail::splice(t, seq<I...>{}, seq<>{});
}

/// The modes [begin, end). An `end` of -1 is the rank.
template <int begin, int end, detail::Plain T>
TEGULA_HOST_DEVICE constexpr auto take(const T& t) {
  if constexpr (end == -1 && !detail::Tuple<T>) {
    return t;
  } else {
    return detail::splice(t, make_range < begin, end == -1 ? detail::modes<T> : end > {}, seq<>{});
  }
}

template <class T>
TEGULA_HOST_DEVICE constexpr auto wrap(const T& t) {
  return take<0, detail::modes<T>>(t);
}

/// Strips outer tuples of one element.
template <class T>
TEGULA_HOST_DEVICE constexpr auto unwrap(const T& t) {
  if constexpr (detail::arity<T> == 1) {
    return unwrap(get<0>(t));
  } else {
    return t;
  }
}

template <class T>
TEGULA_HOST_DEVICE constexpr auto flatten_to_tuple(const T& t) {
  if constexpr (detail::Tuple<T>) {
    return filter_tuple(t, [](const auto& element) { return flatten_to_tuple(element); });
  } else {
    return cute::make_tuple(t);
  }
}

/// The tuple of the leaves. A leaf stays a leaf.
template <detail::Plain T>
TEGULA_HOST_DEVICE constexpr auto flatten(const T& t) {
  if constexpr (detail::Tuple<T>) {
    return flatten_to_tuple(t);
  } else {
    return t;
  }
}

/// The elements of `flat`, from index `from` on, nested like `profile`.
template <int from = 0, class Flat, class Profile>
TEGULA_HOST_DEVICE constexpr auto unflatten(const Flat& flat, const Profile& profile) {
  if constexpr (detail::Tuple<Profile>) {
    return [&]<int... I>(seq<I...>) {
      return cute::make_tuple(
          unflatten<from + detail::arity<decltype(flatten_to_tuple(take<0, I>(profile)))>>(
              flat, get<I>(profile))...);
    }(tuple_seq<Profile>{});
  } else {
    return detail::mode<from>(flat);
  }
}

template <int index, class T, class V>
TEGULA_HOST_DEVICE constexpr auto insert(const T& t, const V& value) {
  return detail::splice(t, make_seq<index>{}, make_range<index, detail::modes<T>>{}, value);
}

template <int index, class T>
TEGULA_HOST_DEVICE constexpr auto remove(const T& t) {
  return detail::splice(t, make_seq<index>{}, make_range<index + 1, detail::modes<T>>{});
}

template <int index, detail::Plain T, class V>
TEGULA_HOST_DEVICE constexpr auto replace(const T& t, const V& value) {
  static_assert(index < detail::modes<T>, "replace: there is no mode of this index");
  if constexpr (detail::Tuple<T>) {
    return detail::splice(t, make_seq<index>{}, make_range<index + 1, detail::arity<T>>{}, value);
  } else {
    return value;
  }
}

template <class T, class V>
TEGULA_HOST_DEVICE constexpr auto replace_front(const T& t, const V& value) {
  return replace<0>(t, value);
}

template <class T, class V>
TEGULA_HOST_DEVICE constexpr auto replace_back(const T& t, const V& value) {
  return replace<detail::modes<T> - 1>(t, value);
}

template <int count, class V>
TEGULA_HOST_DEVICE constexpr auto tuple_repeat(const V& value) {
  return [&]<int... I>(seq<I...>) {
    return cute::make_tuple(static_cast<const detail::Same<I, V>&>(value)...);
  }(make_seq<count>{});
}

/// As tuple_repeat, but a count of 1 gives the value itself.
template <int count, class V>
TEGULA_HOST_DEVICE constexpr auto repeat(const V& value) {
  return conditional_return(C<(count == 1)>{}, value, tuple_repeat<count>(value));
}

template <class T, class V>
TEGULA_HOST_DEVICE constexpr auto repeat_like(const T& t, const V& value) {
  return transform_leaf(t, [&](const auto& /*leaf*/) { return value; });
}

/// Makes the modes [begin, end) one mode.
template <int begin, int end, detail::Plain T>
TEGULA_HOST_DEVICE constexpr auto group(const T& t) {
  constexpr int stop = end == -1 ? detail::modes<T> : end;
  return detail::splice(t, make_seq<begin>{}, make_range<stop, detail::modes<T>>{},
                        take<begin, end>(t));
}

/// Appends `value` once or, given a rank, until the tuple has it.
template <int rank = -1, detail::Plain T, class V>
TEGULA_HOST_DEVICE constexpr auto append(const T& t, const V& value) {
  constexpr int count = rank < 0 ? 1 : rank - detail::modes<T>;
  static_assert(count >= 0, "append: the tuple already has a higher rank");
  return conditional_return(C<(count == 0)>{}, t,
                            cute::tuple_cat(wrap(t), tuple_repeat<count>(value)));
}

template <int rank = -1, detail::Plain T, class V>
TEGULA_HOST_DEVICE constexpr auto prepend(const T& t, const V& value) {
  constexpr int count = rank < 0 ? 1 : rank - detail::modes<T>;
  static_assert(count >= 0, "prepend: the tuple already has a higher rank");
  return conditional_return(C<(count == 0)>{}, t,
                            cute::tuple_cat(tuple_repeat<count>(value), wrap(t)));
}

template <class T>
TEGULA_HOST_DEVICE constexpr auto reverse(const T& t) {
  if constexpr (detail::Tuple<T>) {
    return [&]<int... I>(seq<I...>) { return select<sizeof...(I) - 1 - I...>(t); }(tuple_seq<T>{});
  } else {
    return t;
  }
}

/// ((a0, b0, ...), (a1, b1, ...), ...) from the tuples a, b, ..., or from one tuple of them.
template <detail::Plain T, class... More>
TEGULA_HOST_DEVICE constexpr auto zip(const T& t, const More&... more) {
  auto gather = [](const auto&... elements) { return cute::make_tuple(elements...); };
  if constexpr (sizeof...(More) > 0) {
    return zip(cute::make_tuple(t, more...));
  } else if constexpr (!detail::Tuple<T>) {
    return t;
  } else if constexpr (detail::Tuple<decltype(get<0>(t))>) {
    return cute::apply(t, [&](const auto&... rows) { return detail::map(gather, rows...); });
  } else {
    return cute::make_tuple(t);
  }
}

}  // namespace tegula::inline cute
