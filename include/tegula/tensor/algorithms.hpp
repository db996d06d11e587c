// Elementwise algorithms and matrix products, by one thread and without atoms.
#pragma once

#include "tegula/functional.hpp"
#include "tegula/tensor/copy.hpp"

namespace tegula::inline cute {

/// Calls `f` with each element, in the order of the domain.
TEGULA_CALLS_BACK
template <detail::AnyTensor T, class F>
TEGULA_HOST_DEVICE constexpr void for_each(T&& tensor, F&& f) {
  const auto count = size(tensor);
  TEGULA_UNROLL
  for (detail::Counter<decltype(count)> i = 0; i < count; ++i) f(tensor(i));
}

template <detail::AnyTensor T, class Value>
TEGULA_HOST_DEVICE constexpr void fill(T&& tensor, const Value& value) {
  const auto count = size(tensor);
  const auto element = static_cast<typename remove_cvref_t<T>::value_type>(value);
  TEGULA_UNROLL
  for (detail::Counter<decltype(count)> i = 0; i < count; ++i) tensor(i) = element;
}

template <detail::AnyTensor T>
TEGULA_HOST_DEVICE constexpr void clear(T&& tensor) {
  fill(tensor, typename remove_cvref_t<T>::value_type{});
}

/// out(i) = f(a(i), b(i)).
TEGULA_CALLS_BACK
template <detail::AnyTensor A, detail::AnyTensor B, detail::AnyTensor Out, class F>
TEGULA_HOST_DEVICE constexpr void transform(const A& a, const B& b, Out&& out, F&& f) {
  detail::common_size(a, b);
  const auto count = detail::common_size(a, out);
  TEGULA_UNROLL
  for (detail::Counter<decltype(count)> i = 0; i < count; ++i) out(i) = f(a(i), b(i));
}

/// out(i) = f(in(i)).
TEGULA_CALLS_BACK
template <detail::AnyTensor In, detail::AnyTensor Out, class F>
TEGULA_HOST_DEVICE constexpr void transform(const In& in, Out&& out, F&& f) {
  const auto count = detail::common_size(in, out);
  TEGULA_UNROLL
  for (detail::Counter<decltype(count)> i = 0; i < count; ++i) out(i) = f(in(i));
}

/// tensor(i) = f(tensor(i)).
template <detail::AnyTensor T, class F>
TEGULA_HOST_DEVICE constexpr void transform(T&& tensor, F&& f) {
  transform(tensor, tensor, f);
}

/// f(f(initial, tensor(0)), tensor(1))..., in the type of `initial`.
template <class Engine, class L, class Value, class F = plus>
TEGULA_HOST_DEVICE constexpr Value reduce(const Tensor<Engine, L>& tensor, Value initial,
                                          F f = {}) {
  for_each(tensor, [&](const auto& element) {
    initial = static_cast<Value>(detail::invoke(f, initial, element));
  });
  return initial;
}

namespace detail {

struct Always {
  TEGULA_HOST_DEVICE constexpr bool operator()(Index /*i*/) const { return true; }
};

}  // namespace detail

/// y = alpha * x + beta * y where `predicate` holds. If beta is zero, y is not read.
TEGULA_CALLS_BACK
template <class Alpha, class Engine, class L, class Beta, detail::AnyTensor Y,
          class Predicate = detail::Always>
TEGULA_HOST_DEVICE constexpr void axpby(const Alpha& alpha, const Tensor<Engine, L>& x,
                                        const Beta& beta, Y&& y, const Predicate& predicate = {}) {
  using To = typename remove_cvref_t<Y>::value_type;
  if constexpr (detail::AnyTensor<Predicate>) detail::common_size(predicate, x);
  const auto count = detail::common_size(x, y);
  const bool overwrites = beta == Beta{};
  TEGULA_UNROLL
  for (detail::Counter<decltype(count)> i = 0; i < count; ++i) {
    if constexpr (!is_same_v<Predicate, detail::Always>) detail::locate(y, i);
    if (predicate(i))
      y(i) =
          overwrites ? static_cast<To>(alpha * x(i)) : static_cast<To>(alpha * x(i) + beta * y(i));
  }
}

namespace detail {

/// The four operands of a product as (V, M, N), (V, M, K), (V, N, K) and (V, M, N), and then the
/// pairs of run-time sizes that must agree.
struct ProductForm {
  static constexpr const char* name = "gemm";
  using Unit = Layout<tuple<_1, _1, _1>, tuple<_0, _0, _0>>;
  using StandIn = tuple<Unit, Unit, Unit, Unit, tuple<>>;

  template <class Context>
  static TEGULA_CONSTEXPR void run(Context& cx) {
    using L = typename Context::Layout;
    using Tuple = typename Context::Tuple;
    L d = cx.layout_at(0), a = cx.layout_at(1), b = cx.layout_at(2), c = cx.layout_at(3);
    const int in = a.rank(), out = c.rank();
    if (b.rank() != in || d.rank() != out || out > 3 || in < 1 || in > out || in < out - 1) {
      return cx.refuse("no product takes inputs of rank {x} to an output of rank {y}", b.rank(),
                       out);
    }
    auto widen = [&](const L& operand) {
      if (out == 2) return operand.prepend(L::unit()).pad(3, L::unit());
      return operand.pad(3, L::unit());
    };
    d = widen(d), a = widen(a), b = widen(b), c = widen(c);
    Tuple unknown;
    auto agree = [&](const L& x, int i, const L& y, int j) {
      const Traced first = core::size(cx, x.mode(i)), second = core::size(cx, y.mode(j));
      if (first.is_known() && second.is_known() && !(first == second)) {
        cx.refuse("modes that must agree have the sizes {x} and {y}", first, second);
      }
      if (!first.is_known() || !second.is_known()) unknown.push_back(Tuple::of(first, second));
    };
    for (int i = 0; i < 3; ++i) agree(d, i, c, i);
    agree(a, 0, c, 0), agree(b, 0, c, 0), agree(a, 1, c, 1), agree(b, 1, c, 2), agree(a, 2, b, 2);
    cx.result(d, a, b, c, unknown);
  }
};

}  // namespace detail

/// d = a * b + c. The ranks choose the product: (V) (V) -> (V), (M) (N) -> (M, N),
/// (M, K) (N, K) -> (M, N), (V, M) (V, N) -> (V, M, N) or (V, M, K) (V, N, K) -> (V, M, N).
template <detail::AnyTensor D, detail::AnyTensor A, detail::AnyTensor B, detail::AnyTensor Addend>
TEGULA_HOST_DEVICE constexpr void gemm(D&& d, const A& a, const B& b, const Addend& c) {
  using Sum = typename remove_cvref_t<D>::value_type;
  const auto forms =
      detail::lift<detail::ProductForm>(d.domain(), a.domain(), b.domain(), c.domain());
  for_each(get<4>(forms), [](const auto& sizes) {
    const detail::Index x = get<0>(sizes), y = get<1>(sizes);
    TEGULA_REQUIRE(x == y, "gemm: modes that must agree have the sizes %lld and %lld", x, y);
  });
  const auto out = d.over(get<0>(forms));
  const auto left = a.over(get<1>(forms));
  const auto right = b.over(get<2>(forms));
  const auto addend = c.over(get<3>(forms));
  if constexpr (!is_static_v<decltype(size<2>(left))> ||
                is_constant_v<0, decltype(size<2>(left))>) {
    if (size<2>(left) == 0) return copy(addend, out);
  }
  TEGULA_UNROLL
  for (int k = 0; k < size<2>(left); ++k) {
    TEGULA_UNROLL
    for (int m = 0; m < size<1>(out); ++m) {
      TEGULA_UNROLL
      for (int n = 0; n < size<2>(out); ++n) {
        TEGULA_UNROLL
        for (int v = 0; v < size<0>(out); ++v) {
          const Sum sum =
              k == 0 ? static_cast<Sum>(addend(v, m, n)) : static_cast<Sum>(out(v, m, n));
          out(v, m, n) = static_cast<Sum>(left(v, m, k) * right(v, n, k) + sum);
        }
      }
    }
  }
}

/// c += a * b.
template <detail::AnyTensor A, detail::AnyTensor B, detail::AnyTensor Sum>
TEGULA_HOST_DEVICE constexpr void gemm(const A& a, const B& b, Sum&& c) {
  gemm(c, a, b, c);
}

}  // namespace tegula::inline cute
