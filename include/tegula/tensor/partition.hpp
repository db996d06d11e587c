// One tile of a tensor, or one thread's elements of every tile.
#pragma once

#include "tegula/tensor/tensor.hpp"

namespace tegula::inline cute {
namespace detail {

/// Whether operand 0 is an identity layout of `int` extents, and the tiles are powers of two. Then
/// even a partial tile ends by 2^31, so that its coordinates, and the predicates on them, need 32
/// bits.
template <class Context>
TEGULA_CONSTEXPR bool has_small_coordinates(Context& cx, const typename Context::Tiler& tiler) {
  const auto whole = cx.layout_at(0);
  if (!whole.has_basis() || tiler.is_leaf() || whole.depth() != 1) return false;
  for (int i = 0; i < whole.rank(); ++i) {
    const auto& mode = whole.nodes()[i + 1].leaf;
    if (!cx.fits_int(mode.extent) ||
        !(mode.stride == core::Term<Traced>(1, core::descend(cx, {}, i))))
      return false;
  }
  for (const auto& tile : tiler.leaves()) {
    const Traced extent = tile.layout.leaf().extent;
    if (tile.kind != core::Tile<Traced>::Kind::Extent || !extent.is_known() ||
        !has_single_bit(extent.value()))
      return false;
  }
  return true;
}

/// A tile that would start past 2^31 becomes the last that does not, so that it stays outside.
template <class Context>
TEGULA_CONSTEXPR auto saturated(Context& cx, const typename Context::Tiler& tiler,
                                const typename Context::Tuple& at) {
  typename Context::Tuple result;
  for (int i = 0; i < at.rank(); ++i) {
    auto mode = at.mode(i);
    const Traced index = mode.leaf().value;
    if (i < tiler.rank() && mode.is_leaf() && !index.is_known() && cx.has_32_bits(index)) {
      const Index last = 0x7fffffff / tiler.mode(i).leaf().layout.leaf().extent.value();
      mode = typename Context::Tuple(core::min(cx, index, last));
    }
    result.push_back(mode);
  }
  if (at.is_leaf()) return result.mode(0);
  return result;
}

/// Cuts (tile, rest) at `at` in mode `fixed`, and lifts the modes of the other half to the top.
template <class Context>
TEGULA_CONSTEXPR void cut_tiles(Context& cx, const typename Context::Tiler& tiler,
                                typename Context::Tuple at, int fixed) {
  using Tuple = typename Context::Tuple;
  const auto tiles = core::zipped_divide(cx, cx.layout_at(0), tiler);
  if (cx.error != core::Error::None) return;
  // One integer that counts the tiles of several modes has no such bound.
  if (has_small_coordinates(cx, tiler) &&
      (fixed == 0 || !at.is_leaf() || tiles.mode(1).rank() == 1)) {
    cx.expect_small_values();
    if (fixed == 1) at = saturated(cx, tiler, at);
  }
  if (!at.is_leaf()) at = at.pad(tiles.mode(fixed).rank(), core::_);
  Tuple whole = core::_;
  if (const int rank = tiles.mode(1 - fixed).rank(); rank > 1) whole = Tuple::repeat(rank, core::_);
  if (fixed == 0) return Slice::cut(cx, tiles, Tuple::of(at, whole));
  Slice::cut(cx, tiles, Tuple::of(whole, at));
}

template <int fixed>
struct Partition : Slice {
  static constexpr const char* name = fixed == 1 ? "local_tile" : "outer_partition";
  template <class Context>
  static TEGULA_CONSTEXPR void run(Context& cx) {
    const auto steps = cx.tuple_at(3);
    cut_tiles(cx, core::dice(cx, cx.tiler_at(1), steps), core::dice(cx, cx.tuple_at(2), steps),
              fixed);
  }
};

struct ThreadPartition : Slice {
  static constexpr const char* name = "local_partition";
  template <class Context>
  static TEGULA_CONSTEXPR void run(Context& cx) {
    const auto threads = core::dice(cx, cx.layout_at(1), cx.tuple_at(3));
    const auto extents = threads.shape();
    const auto nested = coordinate_at(cx, threads, core::integer(cx, cx.tuple_at(2)));
    typename Context::Tuple at;
    for (int i = 0; i < threads.rank(); ++i) {
      at.push_back(core::crd2idx(cx, nested.mode(i), extents.mode(i)));
    }
    cut_tiles(cx, core::product_each(cx, extents), at.unwrap(), 0);
  }
};

}  // namespace detail

/// The tile at `at`, as (TileM, TileN, ..., the modes of the rest that `at` leaves open).
/// Where `steps` has `X`, the modes of `tiler` and `at` are left out.
template <detail::AnyTensor T, class Tiler, class At, class Steps = _1>
TEGULA_HOST_DEVICE constexpr auto local_tile(T&& whole, const Tiler& tiler, const At& at,
                                             const Steps& steps = {}) {
  using Operation = detail::Within<detail::Partition<1>, T>;
  return detail::view_of_cut(whole, detail::lift<Operation>(whole.domain(), tiler, at, steps));
}

template <detail::AnyTensor T, class Tiler, class At>
TEGULA_HOST_DEVICE constexpr auto inner_partition(T&& whole, const Tiler& tiler, const At& at) {
  return local_tile(whole, tiler, at);
}

/// The element at `at` of every tile.
template <detail::AnyTensor T, class Tiler, class At>
TEGULA_HOST_DEVICE constexpr auto outer_partition(T&& whole, const Tiler& tiler, const At& at) {
  return detail::view_of_cut(whole,
                             detail::lift<detail::Partition<0>>(whole.domain(), tiler, at, _1{}));
}

/// The elements of `thread`, when `threads` maps the coordinates of a tile to threads.
template <detail::AnyTensor T, class Threads, class Thread, class Steps = _1>
TEGULA_HOST_DEVICE constexpr auto local_partition(T&& whole, const Threads& threads,
                                                  const Thread& thread, const Steps& steps = {}) {
  return detail::view_of_cut(
      whole, detail::lift<detail::ThreadPartition>(whole.domain(), threads, thread, steps));
}

}  // namespace tegula::inline cute
