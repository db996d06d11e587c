// The layout algebra on types. The laws are stated beside the value functions in layout/.
//
// An operation on the domain also applies to a composed layout or a tensor, which keeps its
// swizzle or its data: such a type has `domain()`, the plain layout, and `over(layout)`.
#pragma once

#include "tegula/layout/recast.hpp"
#include "tegula/tensor/layout.hpp"

namespace tegula::inline cute {
namespace detail {

template <class T>
concept HasDomain = !Plain<T>;
template <class T>
concept Tiling = is_plain_layout<T> || Plain<T>;

template <class Operation, class T, class... Operands>
TEGULA_HOST_DEVICE constexpr auto on_domain(T& t, const Operands&... operands) {
  if constexpr (is_plain_layout<remove_cvref_t<T>>) {
    return lift<Operation>(t, operands...);
  } else {
    return t.over(lift<Operation>(t.domain(), operands...));
  }
}

/// The mode indices of an operation, or none if one of them is missing from `layout`.
template <class Context>
TEGULA_CONSTEXPR core::Vector<int> mode_indices(Context& cx, const typename Context::Layout& layout,
                                                bool is_range) {
  core::Vector<int> indices;
  for (const auto& leaf : cx.tuple_at(1).leaves()) {
    Index index = leaf.value.value();
    if (is_range && index == -1 && indices.size() == 1) index = layout.rank();
    const Index least = is_range && !indices.empty() ? indices[0] : 0;
    if (index < least || index >= layout.rank() + is_range) {
      cx.fail(core::Error::NoSuchMode, index - (is_range && index > 0), layout.rank());
      index = least;
    }
    indices.push_back(static_cast<int>(index));
  }
  return indices;
}

struct Select {
  static constexpr const char* name = "select";
  template <class Context>
  static TEGULA_CONSTEXPR void run(Context& cx) {
    const auto layout = cx.layout_at(0);
    typename Context::Layout chosen;
    for (const int index : mode_indices(cx, layout, false)) chosen.push_back(layout.mode(index));
    cx.result(chosen);
  }
};

template <bool groups>
struct Range {
  static constexpr const char* name = groups ? "group" : "take";
  template <class Context>
  static TEGULA_CONSTEXPR void run(Context& cx) {
    const auto layout = cx.layout_at(0);
    const auto ends = mode_indices(cx, layout, true);
    if (groups) return cx.result(layout.group(ends[0], ends[1]));
    cx.result(layout.take(ends[0], ends[1]));
  }
};

TEGULA_OPERATION(Flatten, "flatten", cx.layout_at(0).flatten());
TEGULA_OPERATION(Coalesce, "coalesce", core::coalesce(cx, cx.layout_at(0), cx.tuple_at(1)));
TEGULA_OPERATION(FilterZeros, "filter_zeros", core::filter_zeros(cx.layout_at(0)));
TEGULA_OPERATION(Filter, "filter",
                 core::coalesce(cx, core::filter_zeros(cx.layout_at(0)), cx.tuple_at(1)));
TEGULA_OPERATION(Dice, "dice", core::dice(cx, cx.layout_at(0), cx.tuple_at(1)));
TEGULA_OPERATION(Complement, "complement", core::complement(cx, cx.layout_at(0), cx.shape_at(1)));
TEGULA_OPERATION(FillGaps, "complement", core::complement(cx, cx.layout_at(0)));
TEGULA_OPERATION(RightInverse, "right_inverse", core::right_inverse(cx, cx.layout_at(0)));
TEGULA_OPERATION(LeftInverse, "left_inverse", core::left_inverse(cx, cx.layout_at(0)));
TEGULA_OPERATION(CommonLayout, "max_common_layout",
                 core::max_common_layout(cx, cx.layout_at(0), cx.layout_at(1)));
TEGULA_OPERATION(Recast, "recast",
                 core::recast(cx, cx.layout_at(0), cx.constant_at(1), cx.constant_at(2)));
TEGULA_OPERATION(TileToShape, "tile_to_shape",
                 core::tile_to_shape(cx, cx.layout_at(0), cx.shape_at(1), cx.tuple_at(2)));

}  // namespace detail

#define TEGULA_TILING(function, Name, read)                                           \
  namespace detail {                                                                  \
  TEGULA_OPERATION(Name, #function, core::function(cx, cx.layout_at(0), cx.read(1))); \
  }                                                                                   \
  template <detail::HasDomain T, detail::Tiling Tiler>                                \
  TEGULA_HOST_DEVICE constexpr auto function(T&& t, const Tiler& tiler) {             \
    return detail::on_domain<detail::Name>(t, tiler);                                 \
  }
TEGULA_TILING(composition, Composition, tiler_at)
TEGULA_TILING(logical_divide, LogicalDivide, tiler_at)
TEGULA_TILING(zipped_divide, ZippedDivide, tiler_at)
TEGULA_TILING(tiled_divide, TiledDivide, tiler_at)
TEGULA_TILING(flat_divide, FlatDivide, tiler_at)
TEGULA_TILING(logical_product, LogicalProduct, tiler_at)
TEGULA_TILING(zipped_product, ZippedProduct, tiler_at)
TEGULA_TILING(tiled_product, TiledProduct, tiler_at)
TEGULA_TILING(flat_product, FlatProduct, tiler_at)
TEGULA_TILING(blocked_product, BlockedProduct, layout_at)
TEGULA_TILING(raked_product, RakedProduct, layout_at)
#undef TEGULA_TILING

/// Copies of `block`, placed in `order`, that fill `extents`.
template <detail::AnyLayout L, class Extents, class Order = LayoutLeft>
TEGULA_HOST_DEVICE constexpr auto tile_to_shape(const L& block, const Extents& extents,
                                                [[maybe_unused]] const Order& order = {}) {
  if constexpr (is_same_v<Order, LayoutLeft>) {
    return detail::on_domain<detail::TileToShape>(block, shape(extents), _0{});
  } else if constexpr (is_same_v<Order, LayoutRight>) {
    return tile_to_shape(block, extents, reverse(wrap(make_seq<rank_v<Extents>>{})));
  } else {
    return detail::on_domain<detail::TileToShape>(block, shape(extents), order);
  }
}

template <int... I, detail::HasDomain T>
TEGULA_HOST_DEVICE constexpr auto select(T&& t) {
  return detail::on_domain<detail::Select>(t, seq<I...>{});
}

template <int begin, int end, detail::HasDomain T>
TEGULA_HOST_DEVICE constexpr auto take(T&& t) {
  return detail::on_domain<detail::Range<false>>(t, seq<begin, end>{});
}

template <int begin, int end, detail::HasDomain T>
TEGULA_HOST_DEVICE constexpr auto group(T&& t) {
  return detail::on_domain<detail::Range<true>>(t, seq<begin, end>{});
}

template <int begin, int end, detail::HasDomain T>
TEGULA_HOST_DEVICE constexpr auto group_modes(T&& t) {
  return group<begin, end>(t);
}

template <detail::HasDomain T>
TEGULA_HOST_DEVICE constexpr auto flatten(T&& t) {
  return detail::on_domain<detail::Flatten>(t);
}

/// Coalesces each part at which `profile` has an integer.
template <detail::HasDomain T, class Profile = _1>
TEGULA_HOST_DEVICE constexpr auto coalesce(T&& t, const Profile& profile = {}) {
  return detail::on_domain<detail::Coalesce>(t, profile);
}

template <detail::HasDomain T>
TEGULA_HOST_DEVICE constexpr auto filter_zeros(T&& t) {
  return detail::on_domain<detail::FilterZeros>(t);
}

template <detail::HasDomain T, class Profile = _1>
TEGULA_HOST_DEVICE constexpr auto filter(T&& t, const Profile& profile = {}) {
  return detail::on_domain<detail::Filter>(t, profile);
}

namespace detail {

/// Applies a function of tuples to the shape and to the stride.
template <class L, class Mode, class F>
TEGULA_HOST_DEVICE constexpr auto restructure(const L& layout, const Mode& mode, F f) {
  const auto plain =
      make_layout(f(layout.shape(), mode.shape()), f(layout.domain().stride(), mode.stride()));
  if constexpr (is_plain_layout<L>) {
    return plain;
  } else {
    return layout.over(plain);
  }
}

/// The tuple of the parts of `t` at which `at` has `_`, or at which it has not.
template <bool whole, class At, class T>
TEGULA_HOST_DEVICE constexpr auto gather([[maybe_unused]] const At& at,
                                         [[maybe_unused]] const T& t) {
  if constexpr (Tuple<At>) {
    static_assert(arity<At> == arity<T>,
                  "slice or dice: the coordinate and the tuple differ in rank");
    return [&]<int... I>(seq<I...>) {
      return cute::tuple_cat(gather<whole>(get<I>(at), get<I>(t))...);
    }(IndicesOf<At>{});
  } else if constexpr (is_same_v<At, Underscore> == whole) {
    return cute::make_tuple(t);
  } else {
    return tuple<>{};
  }
}

}  // namespace detail

/// Appends `mode` once or, given a rank, until the layout has it.
template <int rank = -1, detail::AnyLayout L, class Mode = Layout<_1, _0>>
TEGULA_HOST_DEVICE constexpr auto append(const L& layout, const Mode& mode = {}) {
  return detail::restructure(layout, mode,
                             [](const auto& t, const auto& x) { return append<rank>(t, x); });
}

template <int rank = -1, detail::AnyLayout L, class Mode = Layout<_1, _0>>
TEGULA_HOST_DEVICE constexpr auto prepend(const L& layout, const Mode& mode = {}) {
  return detail::restructure(layout, mode,
                             [](const auto& t, const auto& x) { return prepend<rank>(t, x); });
}

template <int index, detail::AnyLayout L, class Mode>
TEGULA_HOST_DEVICE constexpr auto replace(const L& layout, const Mode& mode) {
  return detail::restructure(layout, mode,
                             [](const auto& t, const auto& x) { return replace<index>(t, x); });
}

template <class S, class D, class Profile>
TEGULA_HOST_DEVICE constexpr auto unflatten(const Layout<S, D>& layout, const Profile& profile) {
  return make_layout(unflatten(layout.shape(), profile), unflatten(layout.stride(), profile));
}

template <class... S, class... D>
TEGULA_HOST_DEVICE constexpr auto zip(const Layout<S, D>&... layouts) {
  return make_layout(zip(layouts.shape()...), zip(layouts.stride()...));
}

/// The layout whose modes are f(mode 0), f(mode 1), ...
template <class S, class D, class F>
TEGULA_HOST_DEVICE constexpr auto transform_layout(const Layout<S, D>& layout, F&& f) {
  return [&]<int... I>(seq<I...>) {
    return make_layout(f(get<I>(layout))...);
  }(make_seq<detail::modes<S>>{});
}

/// The parts of a tuple or a layout at which `at` has `_`.
template <class At, class T>
TEGULA_HOST_DEVICE constexpr auto slice([[maybe_unused]] const At& at, const T& t) {
  if constexpr (is_same_v<At, Underscore>) {
    return t;
  } else if constexpr (detail::is_plain_layout<T>) {
    return get<0>(detail::lift<detail::Slice>(t, at));
  } else if constexpr (detail::AnyLayout<T>) {
    return t(at);
  } else {
    return detail::gather<true>(at, t);
  }
}

/// The parts that `slice` drops.
template <class At, class T>
TEGULA_HOST_DEVICE constexpr auto dice([[maybe_unused]] const At& at, const T& t) {
  if constexpr (detail::AnyLayout<T>) {
    return detail::on_domain<detail::Dice>(t, at);
  } else if constexpr (detail::Tuple<At> || is_same_v<At, Underscore>) {
    return detail::gather<false>(at, t);
  } else {
    return t;
  }
}

/// (slice, offset), such that offset + slice(c) is the layout at `at` with c in place of its `_`.
template <class At, class S, class D>
TEGULA_HOST_DEVICE constexpr auto slice_and_offset(const At& at, const Layout<S, D>& layout) {
  return detail::lift<detail::Slice>(layout, at);
}

/// (layout, offset), such that the origin moves to `at`.
template <class At, class S, class D>
TEGULA_HOST_DEVICE constexpr auto domain_offset(const At& at, const Layout<S, D>& layout) {
  return cute::make_tuple(layout, layout(at));
}

template <class S, class D, class Target>
TEGULA_HOST_DEVICE constexpr auto complement(const Layout<S, D>& layout, const Target& target) {
  return detail::lift<detail::Complement>(layout, shape(target));
}

template <class S, class D>
TEGULA_HOST_DEVICE constexpr auto complement(const Layout<S, D>& layout) {
  return detail::lift<detail::FillGaps>(layout);
}

template <class S, class D>
TEGULA_HOST_DEVICE constexpr auto right_inverse(const Layout<S, D>& layout) {
  return detail::lift<detail::RightInverse>(layout);
}

template <class S, class D>
TEGULA_HOST_DEVICE constexpr auto left_inverse(const Layout<S, D>& layout) {
  return detail::lift<detail::LeftInverse>(layout);
}

template <class AS, class AD, class BS, class BD>
TEGULA_HOST_DEVICE constexpr auto max_common_layout(const Layout<AS, AD>& a,
                                                    const Layout<BS, BD>& b) {
  return detail::lift<detail::CommonLayout>(a, b);
}

template <detail::HasDomain A, detail::HasDomain B>
TEGULA_HOST_DEVICE constexpr auto max_common_vector(const A& a, const B& b) {
  return size(max_common_layout(a, b));
}

/// The layout of the same bits, once counted in elements of `from` bits, in elements of `to` bits.
template <int from, int to, class S, class D>
TEGULA_HOST_DEVICE constexpr auto recast_bits(const Layout<S, D>& layout) {
  if constexpr (from == to) {
    return layout;
  } else {
    return detail::lift<detail::Recast>(layout, Int<from>{}, Int<to>{});
  }
}

}  // namespace tegula::inline cute
