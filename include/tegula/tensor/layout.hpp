// Layouts as types, which store only their run-time leaves, and the ways to make them.
#pragma once

#include "tegula/layout/tiling.hpp"
#include "tegula/tuple/int_tuple.hpp"

namespace tegula::inline cute {
namespace detail {

TEGULA_OPERATION(ColumnMajor, "make_layout", core::make_layout(cx, cx.shape_at(0)));
TEGULA_OPERATION(RowMajor, "make_layout", core::make_row_major_layout(cx, cx.shape_at(0)));
TEGULA_OPERATION(Ordered, "make_ordered_layout",
                 core::make_ordered_layout(cx, cx.shape_at(0), cx.tuple_at(1)));
TEGULA_OPERATION(Identity, "make_identity_layout", core::make_identity_layout(cx, cx.shape_at(0)));
TEGULA_OPERATION(LayoutLike, "make_layout_like", core::make_layout_like(cx, cx.layout_at(0)));
TEGULA_OPERATION(FragmentLike, "make_fragment_like", core::make_fragment_like(cx, cx.layout_at(0)));
TEGULA_OPERATION(Validate, "make_layout", cx.layout_at(0));
TEGULA_OPERATION(Coshape, "coshape", core::coshape(cx, cx.layout_at(0)));
TEGULA_OPERATION(Cosize, "cosize", core::cosize(cx, cx.layout_at(0)));

/// As core::coordinate_of, but strides in an unknown order are checked in pairs at run time: the
/// smaller span must divide the larger stride.
template <class Context>
TEGULA_CONSTEXPR auto coordinate_at(Context& cx, const typename Context::Layout& layout,
                                    Traced value) {
  if (layout.stride().is_static() || layout.has_basis())
    return core::coordinate_of(cx, layout, value);
  struct Leaf {
    Traced span, stride;  // The span is 0 if the leaf does not move.
  };
  core::Vector<Leaf> earlier;
  return Context::Tuple::like(layout, [&](const core::Mode<Traced>& mode) {
    const Traced stride = mode.stride.value, span = core::mul(cx, mode.extent, stride);
    const Traced moves =
        core::mul(cx, core::takes_steps(cx, mode.extent), core::min(cx, stride, 1));
    core::require_at_most(cx, core::Error::NegativeStride, 0, moves);
    for (const auto& other : earlier) {
      const Traced larger = core::max(cx, stride, other.stride);
      const Traced both_move = core::mul(cx, moves, core::min(cx, other.span, 1));
      core::require_divides(cx, core::Error::Gap, core::min(cx, span, other.span),
                            core::mul(cx, larger, both_move));
    }
    earlier.push_back({core::mul(cx, span, moves), stride});
    if (stride == Traced(0)) return stride;
    return core::mul(cx, core::mod(cx, core::div(cx, value, core::max(cx, stride, 1)), mode.extent),
                     core::min(cx, stride, 1));
  });
}

TEGULA_OPERATION(Locate, "get_hier_coord",
                 coordinate_at(cx, cx.layout_at(0), core::integer(cx, cx.tuple_at(1))));

/// layout(coordinate), for a layout that an operation has at hand.
template <class Context>
TEGULA_CONSTEXPR auto value_at(Context& cx, const typename Context::Layout& layout,
                               const typename Context::Tuple& coordinate) {
  cx.expect_values_of(layout);
  return core::evaluate(cx, layout, coordinate);
}

struct Evaluate {
  static constexpr const char* name = "the element";
  using StandIn = _0;
  template <class Context>
  static TEGULA_CONSTEXPR void run(Context& cx) {
    cx.result(value_at(cx, cx.layout_at(0), cx.tuple_at(1)));
  }
};

struct EvaluateNarrowly : Evaluate {
  template <class Context>
  static TEGULA_CONSTEXPR void run(Context& cx) {
    cx.expect_small_values();
    Evaluate::run(cx);
  }
};

/// An operation whose offsets are exact for every coordinate, inside the layout's shape or not.
template <class Operation>
struct Unbounded : Operation {
  template <class Context>
  static TEGULA_CONSTEXPR void run(Context& cx) {
    cx.expect_any_coordinates();
    Operation::run(cx);
  }
};

/// The result is the slice and its offset.
struct Slice {
  static constexpr const char* name = "the slice";
  using StandIn = tuple<Layout<_1, _0>, _0>;
  template <class Context>
  static TEGULA_CONSTEXPR void run(Context& cx) {
    cut(cx, cx.layout_at(0), cx.tuple_at(1));
  }

  template <class Context>
  static TEGULA_CONSTEXPR void cut(Context& cx, const typename Context::Layout& layout,
                                   const typename Context::Tuple& coordinate) {
    cx.result(core::slice(cx, layout, coordinate), value_at(cx, layout, coordinate));
  }
};

/// One coordinate stays as it is, and several make a tuple.
template <class T, class... More>
TEGULA_HOST_DEVICE constexpr auto coordinate(const T& first, const More&... more) {
  if constexpr (sizeof...(More) == 0) {
    return first;
  } else {
    return tuple<T, More...>(first, more...);
  }
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is `const`, or nothing.
/// The members that layouts, composed layouts and tensors share. They are defined in algebra.hpp.
#define TEGULA_DOMAIN_MEMBERS(qualifier)                                                          \
  template <class... Tilers>                                                                      \
  TEGULA_HOST_DEVICE constexpr auto compose(const Tilers&... tilers) qualifier {                  \
    return composition(*this, detail::coordinate(tilers...));                                     \
  }                                                                                               \
  template <class... Tilers>                                                                      \
  TEGULA_HOST_DEVICE constexpr auto tile(const Tilers&... tilers) qualifier {                     \
    return tiled_divide(*this, detail::coordinate(tilers...));                                    \
  }                                                                                               \
  template <class... Sizes>                                                                       \
  TEGULA_HOST_DEVICE constexpr auto with_shape(const Sizes&... extents) qualifier {               \
    return composition(*this, detail::lift<detail::ColumnMajor>(detail::coordinate(extents...))); \
  }

// NOLINTEND(bugprone-macro-parentheses)

}  // namespace detail

/// Tags for compact strides: the first leaf varies fastest, or the last.
struct LayoutLeft {
  template <class Extents>
  using Apply =
      typename decltype(detail::lift<detail::ColumnMajor>(declval<Extents>()))::stride_type;
};
struct LayoutRight {
  template <class Extents>
  using Apply = typename decltype(detail::lift<detail::RowMajor>(declval<Extents>()))::stride_type;
};
using GenColMajor = LayoutLeft;
using GenRowMajor = LayoutRight;

/// The function from coordinates of `Extents` to offsets, or to coordinates if strides have bases.
template <class Extents, class Strides = LayoutLeft::Apply<Extents>>
struct Layout : detail::Leaves<detail::Flat<Extents>::leaves + detail::Flat<Strides>::leaves> {
  using shape_type = Extents;
  using stride_type = Strides;
  using domain_type = Layout;
  static constexpr int rank = detail::modes<Extents>;

  Layout() = default;

  TEGULA_HOST_DEVICE constexpr Layout([[maybe_unused]] const Extents& extents,
                                      [[maybe_unused]] const Strides& strides) {
    if constexpr (!is_static_v<Layout>) {
      detail::Index* at = this->leaves;
      detail::store(at, extents);
      detail::store(at, strides);
    }
  }

  /// Run-time strides that are left out are the column-major ones. Nothing is deduced from this, or
  /// else `Layout copy = layout` would try to take a layout for a shape.
  TEGULA_HOST_DEVICE constexpr Layout(const enable_if_t<true, Extents>& extents)
      : Layout(extents, implied(extents)) {}

  template <int... I>
  TEGULA_HOST_DEVICE constexpr auto shape() const {
    return load<Extents, 0, I...>();
  }

  template <int... I>
  TEGULA_HOST_DEVICE constexpr auto stride() const {
    return load<Strides, detail::Flat<Extents>::leaves, I...>();
  }

  TEGULA_HOST_DEVICE constexpr const Layout& layout() const { return *this; }
  TEGULA_HOST_DEVICE constexpr const Layout& domain() const { return *this; }

  /// The value at a coordinate or, if the coordinate has `_`, the slice.
  template <class... T>
  TEGULA_HOST_DEVICE constexpr auto operator()(const T&... at) const {
    if constexpr ((detail::has_whole<T> || ...)) {
      return get<0>(detail::lift<detail::Slice>(*this, detail::coordinate(at...)));
    } else {
      const auto value = detail::lift<detail::Evaluate>(*this, detail::coordinate(at...));
      if constexpr (detail::Tuple<decltype(value)>) {
        return as_arithmetic_tuple(value);
      } else {
        return value;
      }
    }
  }

  TEGULA_DOMAIN_MEMBERS(const)

  /// The coordinate at which this layout has `value`: nested like the shape, by mode, or as one
  /// integer.
  template <class T>
  TEGULA_HOST_DEVICE constexpr auto get_hier_coord(const T& value) const {
    return detail::lift<detail::Locate>(*this, value);
  }
  template <class T>
  TEGULA_HOST_DEVICE constexpr auto get_flat_coord(const T& value) const {
    return crd2crd(get_hier_coord(value), shape(), repeat<rank>(_1{}));
  }
  template <class T>
  TEGULA_HOST_DEVICE constexpr auto get_1d_coord(const T& value) const {
    return crd2idx(get_hier_coord(value), shape());
  }

 private:
  /// A static mode reads nothing, and so is a constant expression even if the layout is not.
  template <class T, int first, int... I>
  TEGULA_HOST_DEVICE constexpr auto load() const {
    using Part = typename detail::Nested<T, I...>::type;
    if constexpr (detail::Flat<Part>::leaves == 0) {
      return Part{};
    } else {
      const detail::Index* at = this->leaves + first;
      return detail::part<I...>(detail::load<T>(at));
    }
  }

  TEGULA_HOST_DEVICE static constexpr Strides implied([[maybe_unused]] const Extents& extents) {
    if constexpr (is_static_v<Strides>) {
      return {};
    } else {
      static_assert(is_same_v<Strides, LayoutLeft::Apply<Extents>>,
                    "Layout: these run-time strides do not follow from the shape, so pass them");
      return detail::lift<detail::ColumnMajor>(extents).stride();
    }
  }
};

template <class... T>
Layout(const tuple<T...>&) -> Layout<tuple<T...>>;

namespace detail {

// clang-format off
template <class T> inline constexpr bool is_plain_layout = false;
template <class S, class D> inline constexpr bool is_plain_layout<Layout<S, D>> = true;
template <class T> inline constexpr bool is_any_layout = is_plain_layout<T>;
// clang-format on

template <class T>
concept AnyLayout = is_any_layout<T>;

}  // namespace detail

template <class T>
using is_layout = C<detail::is_any_layout<remove_cvref_t<T>>>;

template <class Extents, class Strides>
  requires(!detail::is_plain_layout<Extents>)
TEGULA_HOST_DEVICE constexpr auto make_layout(const Extents& extents,
                                              [[maybe_unused]] const Strides& strides) {
  if constexpr (is_same_v<Strides, LayoutLeft>) {
    return detail::lift<detail::ColumnMajor>(extents);
  } else if constexpr (is_same_v<Strides, LayoutRight>) {
    return detail::lift<detail::RowMajor>(extents);
  } else if constexpr (detail::alike<false, Extents, Strides>) {
    return Layout<Extents, Strides>(extents, strides);
  } else {
    return detail::lift<detail::Validate>(Layout<Extents, Strides>{});
  }
}

/// The column-major layout.
template <detail::IntTuple Extents>
TEGULA_HOST_DEVICE constexpr auto make_layout(const Extents& extents) {
  return detail::lift<detail::ColumnMajor>(extents);
}

/// The layout with these modes.
template <class... S, class... D>
TEGULA_HOST_DEVICE constexpr auto make_layout(const Layout<S, D>&... modes) {
  if constexpr ((is_static_v<Layout<S, D>> && ...)) {
    return Layout<tuple<S...>, tuple<D...>>{};
  } else {
    return Layout<tuple<S...>, tuple<D...>>(tuple<S...>(modes.shape()...),
                                            tuple<D...>(modes.stride()...));
  }
}

/// The compact layout in which a mode with a smaller `order` varies faster.
template <class Extents, class Order>
TEGULA_HOST_DEVICE constexpr auto make_ordered_layout(const Extents& extents, const Order& order) {
  if constexpr (is_any_of_v<Order, LayoutLeft, LayoutRight>) {
    return make_layout(extents, order);
  } else {
    return detail::lift<detail::Ordered>(extents, order);
  }
}

/// result(c) == idx2crd(c, extents).
template <class Extents>
TEGULA_HOST_DEVICE constexpr auto make_identity_layout(const Extents& extents) {
  return detail::lift<detail::Identity>(extents);
}

/// The compact layout of the same shape whose strides are in the same order.
template <detail::AnyLayout L>
TEGULA_HOST_DEVICE constexpr auto make_layout_like(const L& layout) {
  return detail::lift<detail::LayoutLike>(layout.domain());
}

/// As make_layout_like, but mode 0 is column-major and fastest. A shape is column-major.
template <class L>
  requires(detail::AnyLayout<L> || detail::IntTuple<L>)
TEGULA_HOST_DEVICE constexpr auto make_fragment_like(const L& layout) {
  if constexpr (detail::IntTuple<L>) {
    return make_layout(layout);
  } else {
    return detail::lift<detail::FragmentLike>(layout.domain());
  }
}

template <class Extents>
TEGULA_HOST_DEVICE constexpr auto compact_col_major(const Extents& extents) {
  return make_layout(extents).stride();
}

template <class Extents>
TEGULA_HOST_DEVICE constexpr auto compact_row_major(const Extents& extents) {
  return make_layout(extents, LayoutRight{}).stride();
}

template <class Major, class Extents>
TEGULA_HOST_DEVICE constexpr auto compact_major(const Extents& extents) {
  return make_layout(extents, Major{}).stride();
}

template <class Extents, class Order>
TEGULA_HOST_DEVICE constexpr auto compact_order(const Extents& extents, const Order& order) {
  return make_ordered_layout(extents, order).stride();
}

template <int... I, class T>
  requires(!detail::Plain<T>)
TEGULA_HOST_DEVICE constexpr auto stride(const T& t) {
  return t.layout().template stride<I...>();
}

template <int index, int... deeper, class S, class D>
TEGULA_HOST_DEVICE constexpr auto get([[maybe_unused]] const Layout<S, D>& layout) {
  using Part = Layout<typename detail::Nested<S, index, deeper...>::type,
                      typename detail::Nested<D, index, deeper...>::type>;
  if constexpr (is_static_v<Part>) {
    return Part{};
  } else {
    return Part(layout.template shape<index, deeper...>(),
                layout.template stride<index, deeper...>());
  }
}

/// Mode `I...` of a layout, or of a tensor's layout. CuTe calls it `layout`.
template <int... I, class T>
TEGULA_HOST_DEVICE constexpr auto layout_of(const T& t) {
  if constexpr (sizeof...(I) == 0) {
    return t.layout();
  } else {
    return get<I...>(t.layout());
  }
}

/// One more than the distance from the least value to the greatest, on each axis of the values.
template <int... I, detail::AnyLayout L>
TEGULA_HOST_DEVICE constexpr auto coshape(const L& layout) {
  return detail::lift<detail::Coshape>(layout_of<I...>(layout.domain()));
}

/// With no negative stride and no offset, the number of elements that storage needs.
template <int... I, detail::AnyLayout L>
TEGULA_HOST_DEVICE constexpr auto cosize(const L& layout) {
  const auto count = detail::lift<detail::Cosize>(layout_of<I...>(layout.domain()));
  if constexpr (detail::is_plain_layout<L> || sizeof...(I) > 0) {
    return count;
  } else {
    return L::storage_for(count);
  }
}

template <class L>
using cosize_t = decltype(cosize(declval<L>()));
template <class L>
inline constexpr auto cosize_v = cosize_t<L>::value;

template <class AS, class AD, class BS, class BD>
TEGULA_HOST_DEVICE constexpr auto operator==(const Layout<AS, AD>& a, const Layout<BS, BD>& b) {
  return a.shape() == b.shape() && a.stride() == b.stride();
}

template <class AS, class AD, class BS, class BD>
TEGULA_HOST_DEVICE constexpr auto operator!=(const Layout<AS, AD>& a, const Layout<BS, BD>& b) {
  return !(a == b);
}

template <class T, detail::AnyLayout L>
TEGULA_HOST_DEVICE constexpr auto crd2idx(const T& at, const L& layout) {
  return layout(at);
}

template <class T, class Extents, class Strides>
TEGULA_HOST_DEVICE constexpr auto crd2idx(const T& at, const Extents& extents,
                                          const Strides& strides) {
  return make_layout(extents, strides)(at);
}

template <class T, class Extents, class Strides>
TEGULA_HOST_DEVICE constexpr auto idx2crd(const T& value, const Extents& extents,
                                          const Strides& strides) {
  return make_layout(extents, strides).get_hier_coord(value);
}

/// layout(at...) in the named type. Naming a 32-bit type is a promise that the offset fits it.
template <class Offset, class S, class D, class... T>
TEGULA_HOST_DEVICE constexpr Offset offset_as(const Layout<S, D>& layout, const T&... at) {
  using Operation = conditional_t<sizeof(Offset) <= 4, detail::EvaluateNarrowly, detail::Evaluate>;
  return static_cast<Offset>(detail::lift<Operation>(layout, detail::coordinate(at...)));
}

}  // namespace tegula::inline cute

/// Names of CuTe's that cannot live in `tegula`, where `layout` is a namespace.
namespace tegula::spellings {

template <int... I, class T>
TEGULA_HOST_DEVICE constexpr auto layout(const T& t) {
  return layout_of<I...>(t);
}

}  // namespace tegula::spellings
