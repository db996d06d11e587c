// Copy atoms that move boxes of a tensor with TMA, and the partitions that they take.
#pragma once

#include "tegula/atom/descriptors.hpp"
#include "tegula/atom/tiled_copy.hpp"
#include "tegula/device/tensor_map.hpp"

namespace tegula::inline cute {

struct SM90_TMA_LOAD : C<detail::TmaAction::Load> {};
struct SM90_TMA_LOAD_MULTICAST : C<detail::TmaAction::Multicast> {};
struct SM90_TMA_STORE : C<detail::TmaAction::Store> {};
struct SM90_TMA_REDUCE_ADD : C<detail::TmaAction::Add> {};

namespace detail {

/// The result is the box, as a layout of coordinates; the strides of the tensor's coordinates; the
/// edges of one block's share of the box; and the tensor's leaves in the order of the coordinates.
template <int kBytes, int kSwizzle>
struct PlanTma {
  static constexpr const char* name = "a TMA atom (tensor, shared layout, tile, blocks)";
  using StandIn = tuple<Layout<_1, _0>, _0, tuple<_1>, Layout<tuple<_1>, tuple<_0>>>;
  template <class Context>
  static TEGULA_CONSTEXPR void run(Context& cx) {
    using L = typename Context::Layout;
    const L tensor = cx.layout_at(0), shared = cx.layout_at(1);
    const L steps = core::zipped_divide(cx, atoms::by_leaf(cx, tensor), cx.tiler_at(2)).mode(0);
    if (!shared.is_static() || !steps.is_static())
      return cx.refuse("the shared layout and the tile must be static");
    if (core::size(cx, shared) != core::size(cx, steps)) {
      return cx.refuse("the shared layout has {x} elements, and the tile {y}",
                       core::size(cx, shared), core::size(cx, steps));
    }
    constexpr Index kRowBytes = 16 << kSwizzle;
    auto dimensions =
        atoms::find_box(cx, core::composition(cx, steps, core::right_inverse(cx, shared)),
                        kSwizzle ? kRowBytes / kBytes : Index{atoms::longest_box_edge});
    const L box = atoms::box_layout(cx, dimensions);
    const auto leaves = tensor.leaves();
    atoms::add_other_leaves(dimensions, leaves);
    if (dimensions.size() > atoms::most_tma_dimensions)
      return cx.refuse("TMA takes 5 dimensions, not {x}", dimensions.size());
    if (!atoms::share_box(dimensions, cx.constant_at(3)))
      return cx.refuse("the blocks cannot share a box evenly");
    if (dimensions.empty() || dimensions[0].box * kBytes % kRowBytes != 0) {
      return cx.refuse("a row of shared memory must be a multiple of {x} bytes", kRowBytes);
    }
    typename Context::Tuple share;
    L ordered;
    for (const atoms::TmaDimension& dimension : dimensions) {
      const Traced stride = leaves[dimension.leaf].stride.value;
      const bool is_fixed = stride.is_known() && leaves[dimension.leaf].extent != Traced(1);
      if (is_fixed && ordered.rank() == 0 && stride != Traced(1)) {
        return cx.refuse("the mode that is contiguous in shared memory has stride {x}, not 1",
                         stride);
      }
      if (is_fixed && ordered.rank() > 0 && stride.value() * kBytes % 16 != 0) {
        return cx.refuse("a pitch of {x} bytes is not a multiple of 16", stride.value() * kBytes);
      }
      share.push_back(dimension.box);
      ordered.push_back(L(leaves[dimension.leaf]));
    }
    cx.result(box, atoms::tma_coordinates(cx, tensor, dimensions).stride(), share, ordered);
  }
};

/// The result maps (block, (element in a box, box)) to an integer coordinate of the tile.
struct OrderTma {
  static constexpr const char* name = "tma_partition (shared tile, elements in a box, blocks)";
  using StandIn = Layout<tuple<_1, _1>, tuple<_0, _0>>;
  template <class Context>
  static TEGULA_CONSTEXPR void run(Context& cx) {
    using L = typename Context::Layout;
    const L blocks = cx.layout_at(2),
            order = atoms::tma_order(cx, cx.layout_at(0), cx.constant_at(1));
    const Traced count = core::cosize(cx, blocks);
    const L starts =
        core::composition(cx, L(count, core::div(cx, cx.constant_at(1), count)), blocks);
    cx.result(L::of(core::composition(cx, order.mode(0), starts), order));
  }
};

/// One block's view of (tile, ...), as ((element in a box, box), ...).
struct ShareTma : Slice {
  static constexpr const char* name = "a TMA partition (order, tiles, block)";
  template <class Context>
  static TEGULA_CONSTEXPR void run(Context& cx) {
    const auto order = cx.layout_at(0), tiles = cx.layout_at(1), tile = tiles.mode(0);
    if (core::size(cx, tile) != core::size(cx, order.mode(1))) {
      return cx.refuse("mode 0 has {x} elements, and must be one tile of {y}: use group_modes",
                       core::size(cx, tile), core::size(cx, order.mode(1)));
    }
    const auto boxes =
        core::coalesce(cx, core::composition(cx, tile, order.mode(1)), Context::Tuple::of(1, 1));
    const auto starts = core::composition(cx, tile, order.mode(0));
    cx.result(tiles.wrap().replace(0, boxes), value_at(cx, starts, cx.tuple_at(2)));
  }
};

/// The result is where each box begins: (its coordinates, its offset in shared memory).
struct FindBoxes {
  static constexpr const char* name = "a TMA copy (box, coordinates, shared memory)";
  using StandIn = tuple<Layout<_0, _0>, Layout<_0, _0>>;
  template <class Context>
  static TEGULA_CONSTEXPR void run(Context& cx) {
    using L = typename Context::Layout;
    const L box = cx.layout_at(0), places = cx.layout_at(1), shared = cx.layout_at(2);
    const Traced count = core::size(cx, box), all = core::size(cx, places);
    if (!all.is_known() || all != core::size(cx, shared) || all.value() % count.value() != 0) {
      return cx.refuse(
          "both tensors must be the same static number of boxes: slice the results of a TMA "
          "partition");
    }
    const L from = core::logical_divide(cx, places, count),
            to = core::logical_divide(cx, shared, count);
    if (!(core::coalesce(cx, from.mode(0)) == core::coalesce(cx, box)) ||
        !(core::coalesce(cx, to.mode(0)) == L(count, 1))) {
      return cx.refuse(
          "the elements are not in the order of the box: partition both tensors with this atom");
    }
    cx.result(from.mode(1), to.mode(1));
  }
};

/// What the type of a TMA atom knows.
template <TmaAction kAction, class Element, int kSwizzle, int kRank, class Box, class Strides,
          int kBlocks>
struct TmaShape : CopyOperation<kAction >= TmaAction::Store ? atoms::CopyKind::TmaStore
                                                            : atoms::CopyKind::TmaLoad,
                                decltype(size(Box{}))::value * sizeof_bits_v<Element>> {
  static constexpr TmaAction action = kAction;
  static constexpr int blocks = kBlocks;

  /// The tensor of TMA's coordinates for the matrix, which has this shape.
  template <class Extents>
  static TEGULA_HOST_DEVICE constexpr auto get_tma_tensor(const Extents& extents) {
    return make_coord_tensor(make_layout(extents, Strides{}));
  }

  template <class Order, class T, class Block>
  static TEGULA_HOST_DEVICE constexpr auto share(T&& tiles, const Block& block) {
    return view_of_cut(tiles, lift<ShareTma>(Order{}, tiles.domain(), block));
  }

 protected:
  template <class Places, class Shared>
  static TEGULA_HOST_DEVICE void issue([[maybe_unused]] const TmaDescriptor* map,
                                       const Places& places, const Shared& shared,
                                       [[maybe_unused]] const uint64_t* barrier = nullptr,
                                       [[maybe_unused]] uint16_t mask = 0,
                                       [[maybe_unused]] uint64_t policy = 0) {
    static_assert(Tuple<typename Places::value_type>,
                  "copy: TMA takes the coordinates from get_tma_tensor in place of the tensor");
    static_assert(hardware_swizzle<Shared>() == kSwizzle &&
                      sizeof(typename Shared::value_type) == sizeof(Element),
                  "copy: this TMA atom was made for shared memory of another swizzle or type");
    const auto starts = lift<FindBoxes>(Box{}, places.domain(), shared.domain());
    [[maybe_unused]] const auto* first = raw_pointer_cast(shared.data());
    TEGULA_UNROLL
    for (int i = 0; i < size(get<0>(starts)); ++i) {
#ifdef __CUDA_ARCH__
      const auto place = places.data()[get<0>(starts)(i)];
      const int at[] = {coordinate_in<0>(place), coordinate_in<1>(place), coordinate_in<2>(place),
                        coordinate_in<3>(place), coordinate_in<4>(place)};
      TmaInstruction<kAction, kRank>::issue(
          map, at, cast_smem_ptr_to_uint(first + get<1>(starts)(i)),
          kAction >= TmaAction::Store ? 0 : cast_smem_ptr_to_uint(barrier), mask, policy);
#else
      TEGULA_FAIL("TMA works only in device code");
#endif
    }
  }

 private:
  /// A coordinate beyond 32 bits must stay outside the tensor, and not wrap into it.
  template <int kDimension, class Place>
  static TEGULA_HOST_DEVICE int coordinate_in(const Place& place) {
    const int64_t wide = mode_or_zero<kDimension>(place);
    return wide == static_cast<int>(wide) ? static_cast<int>(wide) : 0x7fffffff;
  }
};

/// A load that has its barrier.
template <class Shape>
struct TmaLoadAt : Shape {
  const TmaDescriptor* map;
  const uint64_t* barrier;
  uint16_t mask;
  TMA::CacheHintSm90 hint;

  template <class Places, class Shared>
  TEGULA_HOST_DEVICE void copy_boxes(const Places& places, const Shared& shared) const {
    Shape::issue(map, places, shared, barrier, mask, static_cast<uint64_t>(hint));
  }
};

template <class Shape>
struct TmaOperation : Shape {
  TmaDescriptor map;

  TEGULA_HOST_DEVICE const TmaDescriptor* get_tma_descriptor() const { return &map; }

  /// A multicast delivers to each block whose rank has a bit in `mask`.
  TEGULA_HOST_DEVICE TmaLoadAt<Shape> with(
      uint64_t& barrier, uint16_t mask,
      TMA::CacheHintSm90 hint = TMA::CacheHintSm90::EVICT_NORMAL) const {
    static_assert(Shape::kind == atoms::CopyKind::TmaLoad, "a TMA store takes no barrier");
    return {{}, &map, &barrier, mask, hint};
  }
  TEGULA_HOST_DEVICE TmaLoadAt<Shape> with(uint64_t& barrier) const {
    static_assert(Shape::action != TmaAction::Multicast, "a multicast needs with(barrier, mask)");
    return with(barrier, 0);
  }

  template <class Shared, class Places>
  TEGULA_HOST_DEVICE void copy_boxes(const Shared& shared, const Places& places) const {
    static_assert(Shape::kind == atoms::CopyKind::TmaStore,
                  "copy: a TMA load needs its barrier, as in atom.with(barrier)");
    if constexpr (Shape::kind == atoms::CopyKind::TmaStore) Shape::issue(&map, places, shared);
  }
};

template <class Atom, class Tile, class Blocks>
TEGULA_HOST_DEVICE constexpr auto order_for_tma(const Tile& tile, const Blocks& blocks) {
  static_assert(cosize_v<Blocks> == Atom::blocks,
                "the TMA atom was made for another number of blocks");
  return lift<OrderTma>(tile, Int<Atom::NumValSrc>{}, blocks);
}

}  // namespace detail

// NVRTC has no host functions, but a kernel there may still ask these for their types.
#ifdef __CUDACC_RTC__
#define TEGULA_HOST __device__
#else
#define TEGULA_HOST
#endif

/// The atom that moves a `tile` of `global` to or from shared memory laid out as `shared`. In a
/// multicast, each of `blocks` loads a part of the tile for all.
template <class Internal = void, class Operation, detail::AnyTensor Global, class Shared,
          class Tile, class Blocks = _1>
TEGULA_HOST auto make_tma_atom(Operation, const Global& global, const Shared& shared,
                               const Tile& tile, const Blocks& = {}) {
  using Element = typename Global::value_type;
  using Moved = conditional_t<is_same_v<Internal, void>, Element, Internal>;
  using Blocked = decltype(size(Blocks{}));
  using Staged = decltype(make_tensor(make_smem_ptr(static_cast<Element*>(nullptr)), shared));
  static_assert(
      sizeof(Moved) == sizeof(Element) && sizeof(Element) <= 8 &&
          !detail::is_composed<typename Global::layout_type>,
      "TMA moves elements of up to 8 bytes, as a type of their size, through a plain layout");
  static_assert(is_static_v<Blocked>, "the number of blocks must be static");
  static_assert(Operation::value == detail::TmaAction::Multicast || Blocked::value == 1,
                "only SM90_TMA_LOAD_MULTICAST is shared among blocks");
  constexpr int kSwizzle = detail::hardware_swizzle<Staged>();
  const auto plan = detail::lift<detail::PlanTma<sizeof(Element), kSwizzle>>(
      global.layout(), shared.domain(), tile, Blocked{});
  using Plan = remove_cv_t<decltype(plan)>;
  constexpr int kRank = tuple_element_t<3, Plan>::rank;
  using Shape =
      detail::TmaShape<Operation::value, Element, kSwizzle, kRank, tuple_element_t<0, Plan>,
                       tuple_element_t<1, Plan>, Blocked::value>;
  Copy_Atom<detail::TmaOperation<Shape>, Element> atom{};
#if defined(__CUDACC__) && !defined(__CUDACC_RTC__)
  [&]<int... I>(seq<I...>) {
    atom.map = detail::encode_tensor_map({raw_pointer_cast(global.data()),
                                          sizeof(Element),
                                          detail::tma_data_type<Moved>,
                                          kRank,
                                          kSwizzle,
                                          Shape::kind == atoms::CopyKind::TmaStore,
                                          {static_cast<int64_t>(get<I>(get<3>(plan).shape()))...},
                                          {static_cast<int64_t>(get<I>(get<3>(plan).stride()))...},
                                          {static_cast<uint32_t>(get<I>(get<2>(plan)))...}});
  }(make_seq<kRank>{});
#else
  TEGULA_FAIL("a tensor map must be made in host code that nvcc builds");
#endif
  return atom;
}

/// The same atom as a tiled copy, whose `get_slice` takes a block of the multicast.
template <class Internal = void, class Operation, class Global, class Shared, class Tile,
          class Blocks>
TEGULA_HOST auto make_tma_copy(Operation operation, const Global& global, const Shared& shared,
                               const Tile& tile, const Blocks& blocks) {
  const auto atom = make_tma_atom<Internal>(operation, global, shared, tile, blocks);
  using Atom = remove_cv_t<decltype(atom)>;
  return make_tiled_copy_impl(
      atom, detail::order_for_tma<Atom>(shared.domain(), make_layout(size(blocks))), tile);
}

template <class Operation, class Global, class Shared, class Blocks = _1>
TEGULA_HOST auto make_tma_copy(Operation operation, const Global& global, const Shared& shared,
                               const Blocks& blocks = {}) {
  return make_tma_copy(operation, global, shared, product_each(shape(shared)), blocks);
}
#undef TEGULA_HOST

/// (coordinates, shared), whose modes 0 were a tile, as ((element in a box, box), ...). In a
/// multicast they start at the share of the block at `block` of the layout `blocks`.
template <detail::AnyCopyAtom Atom, class Block, class Blocks, detail::AnyTensor Shared,
          detail::AnyTensor Places>
TEGULA_HOST_DEVICE constexpr auto tma_partition(const Atom&, const Block& block,
                                                const Blocks& blocks, Shared&& shared,
                                                const Places& places) {
  using Order = decltype(detail::order_for_tma<Atom>(get<0>(shared.domain()), blocks));
  return cute::make_tuple(Atom::template share<Order>(places, block),
                          Atom::template share<Order>(shared, block));
}

template <class Atom, class Shared, class Places>
TEGULA_HOST_DEVICE constexpr auto tma_partition(const Atom& atom, Shared&& shared,
                                                const Places& places) {
  return tma_partition(atom, _0{}, Layout<_1, _0>{}, shared, places);
}

/// A bit for each block of `cluster` that differs from the one at `block` only in mode `kMode`.
template <int kMode, class Cluster, class Block>
TEGULA_HOST_DEVICE constexpr uint16_t create_tma_multicast_mask(const Cluster& cluster,
                                                                const Block& block) {
  const auto line = get<kMode>(cluster);
  const int first = cluster(block) - line(get<kMode>(block));
  int mask = 0;
  TEGULA_UNROLL
  for (int i = 0; i < size(line); ++i) mask |= 1 << line(i);
  return static_cast<uint16_t>(mask << first);
}

}  // namespace tegula::inline cute
