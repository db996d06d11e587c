// How TMA cuts a tile into the boxes that its instructions move.
#pragma once

#include "tegula/atoms/copy.hpp"

namespace tegula::atoms {

using layout::is_constant;

inline constexpr int most_tma_dimensions = 5;
inline constexpr Index longest_box_edge = 256;

/// One dimension of a tensor map.
struct TmaDimension {
  int leaf = 0;  ///< of the tensor's layout
  Index box = 1;
};

TEGULA_CONSTEXPR bool has_leaf(const layout::Vector<TmaDimension>& dimensions, int leaf) {
  for (const TmaDimension& dimension : dimensions) {
    if (dimension.leaf == leaf) return true;
  }
  return false;
}

/// The layout like `tensor` whose values have a mode for each of its leaves.
template <class C>
TEGULA_CONSTEXPR LayoutOf<C> by_leaf(C& cx, const LayoutOf<C>& tensor) {
  int next = 0;
  return LayoutOf<C>::like(tensor, [&](const layout::ModeOf<C>& mode) {
    return layout::ModeOf<C>{mode.extent, {1, descend(cx, layout::Basis(), next++)}};
  });
}

/// The leading part of a tile that one instruction can move. `leaf_steps` takes an offset in shared
/// memory to a value of `by_leaf`.
template <class C>
TEGULA_CONSTEXPR layout::Vector<TmaDimension> find_box(C& cx, const LayoutOf<C>& leaf_steps,
                                                       Index innermost_limit) {
  layout::Vector<TmaDimension> box;
  for (const layout::ModeOf<C>& mode : coalesce(cx, leaf_steps).leaves()) {
    if (mode.stride.basis.empty() || !is_constant(mode.stride.value, 1)) break;
    const int leaf = mode.stride.basis.front();
    if (box.size() == most_tma_dimensions || has_leaf(box, leaf)) break;
    const Index whole = mode.extent.value(),
                limit = box.empty() ? innermost_limit : longest_box_edge;
    Index extent = whole < limit ? whole : limit;
    while (whole % extent) --extent;
    box.push_back({leaf, extent});
    if (extent != whole) break;
  }
  return box;
}

/// An element of the box -> its coordinates.
template <class C>
TEGULA_CONSTEXPR LayoutOf<C> box_layout(C& cx, const layout::Vector<TmaDimension>& box) {
  LayoutOf<C> result;
  for (int i = 0; i < box.size(); ++i) {
    result.push_back(LayoutOf<C>(box[i].box, {1, descend(cx, layout::Basis(), i)}));
  }
  return result;
}

/// Appends the leaves that the box does not span, except those that are broadcast.
template <class Int>
TEGULA_CONSTEXPR void add_other_leaves(layout::Vector<TmaDimension>& dimensions,
                                       const layout::Vector<layout::Mode<Int>>& leaves) {
  for (int leaf = 0; leaf < leaves.size(); ++leaf) {
    const bool broadcast =
        is_constant(leaves[leaf].stride.value, 0) && !is_constant(leaves[leaf].extent, 1);
    if (!broadcast && !has_leaf(dimensions, leaf)) dimensions.push_back({leaf, 1});
  }
}

/// Cuts the box down, from its outermost dimensions, to the share of one of a multicast's blocks.
/// Returns whether the shares are equal.
TEGULA_CONSTEXPR bool share_box(layout::Vector<TmaDimension>& dimensions, Index blocks) {
  for (int i = dimensions.size() - 1; i >= 0; --i) {
    const Index extent = dimensions[i].box, factor = extent < blocks ? extent : blocks;
    if (extent % factor || blocks % factor) return false;
    dimensions[i].box /= factor;
    blocks /= factor;
  }
  return blocks == 1;
}

/// The coordinates that TMA takes for each element of `tensor`.
template <class C>
TEGULA_CONSTEXPR LayoutOf<C> tma_coordinates(C& cx, const LayoutOf<C>& tensor,
                                             const layout::Vector<TmaDimension>& dimensions) {
  int next = 0;
  return LayoutOf<C>::like(tensor, [&](const layout::ModeOf<C>& mode) {
    layout::ModeOf<C> result{mode.extent, {}};
    for (int i = 0; i < dimensions.size(); ++i) {
      if (dimensions[i].leaf == next) result.stride = {1, descend(cx, layout::Basis(), i)};
    }
    ++next;
    return result;
  });
}

/// (element in a box, box) -> an integer coordinate of a `tile` of shared memory.
template <class C>
TEGULA_CONSTEXPR LayoutOf<C> tma_order(C& cx, const LayoutOf<C>& tile, IntOf<C> box) {
  const LayoutOf<C> contiguous = right_inverse(cx, tile);
  const LayoutOf<C> order = LayoutOf<C>::of(contiguous, complement(cx, contiguous, size(cx, tile)));
  require_divides(cx, layout::Error::Indivisible, box, size(cx, contiguous));
  return logical_divide(cx, order, box);
}

}  // namespace tegula::atoms
