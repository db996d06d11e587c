// A matrix instruction spread over threads, each thread's share of the operands, and copies to
// match.
#pragma once

#include "tegula/atom/mma_atom.hpp"
#include "tegula/atom/tiled_copy.hpp"

namespace tegula::inline cute {
namespace detail {

/// Operands 0 and 1 of these operations are a tiled MMA's layout of atoms and its permutation.
template <class Operation, class Context>
TEGULA_CONSTEXPR atoms::TiledMmaOf<Context> read_tiled_mma(Context& cx) {
  constexpr atoms::MmaAtom atom = Operation::atom;
  return {atom, cx.layout_at(0), cx.tiler_at(1)};
}

/// The result is the layout of atoms and the permutation, both of rank 3, and the tile's shape.
template <class Operation>
struct SpreadMma {
  static constexpr const char* name = "make_tiled_mma";
  using StandIn =
      tuple<Layout<tuple<_1, _1, _1>, tuple<_0, _0, _0>>, tuple<X, X, X>, tuple<_1, _1, _1>>;
  template <class Context>
  static TEGULA_CONSTEXPR void run(Context& cx) {
    auto mma = read_tiled_mma<Operation>(cx);
    mma.atoms = mma.atoms.pad(3, Context::Layout::unit());
    mma.permutation = mma.permutation.pad(3, core::_);
    if (cx.inputs > 0 || mma.atoms.rank() > 3 || mma.permutation.rank() > 3) {
      return cx.refuse("both must be static, with at most the modes M, N and K");
    }
    typename Context::Tuple tile;
    for (int axis = 0; axis < 3; ++axis) {
      const Traced covered =
          core::mul(cx, mma.atom.extent(axis), core::size(cx, mma.atoms.mode(axis)));
      const Traced extent = core::size(cx, atoms::tile_along(cx, mma, axis).shape());
      if (extent.value() % covered.value() != 0) {
        return cx.refuse("the atoms cover {x} of an axis, which does not divide the tile's {y}",
                         covered, extent);
      }
      tile.push_back(extent);
    }
    cx.result(mma.atoms, mma.permutation, tile);
  }
};

template <class Operation, atoms::Operand kOperand>
struct PartitionForMma : Slice {
  static constexpr const char* name = "partition (atoms, permutation, tensor, thread)";
  template <class Context>
  static TEGULA_CONSTEXPR void run(Context& cx) {
    const auto tensor = cx.layout_at(2);
    if (tensor.rank() < 2) return cx.refuse("the tensor needs rows and columns");
    cut_at_thread(cx, atoms::partition(cx, read_tiled_mma<Operation>(cx), kOperand, tensor),
                  cx.tuple_at(3));
  }
};

template <class Operation, atoms::Operand kOperand>
struct MmaThreadValues {
  static constexpr const char* name = "a tiled MMA (atoms, permutation)";
  template <class Context>
  static TEGULA_CONSTEXPR void run(Context& cx) {
    cx.result(atoms::thread_values(cx, read_tiled_mma<Operation>(cx), kOperand));
  }
};

template <class Operation>
struct MmaThreads {
  static constexpr const char* name = "a tiled MMA (atoms, permutation)";
  template <class Context>
  static TEGULA_CONSTEXPR void run(Context& cx) {
    cx.result(atoms::thread_layout(cx, read_tiled_mma<Operation>(cx)));
  }
};

template <class Atom>
struct OneAtomOf {
  static constexpr const char* name = "make_tiled_copy_C_atom (thread-value layout, tiler)";
  using StandIn = SpreadCopy::StandIn;
  template <class Context>
  static TEGULA_CONSTEXPR void run(Context& cx) {
    const auto narrow = atoms::one_atom_of(cx, read_tiled_copy<Atom>(cx));
    cx.result(narrow.thread_values, narrow.tiler);
  }
};

}  // namespace detail

template <class Tiled, class Thread>
struct ThrMMA;

/// `Atoms` maps (M, N, K) to a group of threads. `Permutation` may widen the tile along each axis,
/// or reorder it.
template <class Atom, class Atoms, class Permutation = tuple<X, X, X>>
struct TiledMMA : Atom {
 private:
  using Operation = typename Atom::MMA_Op;
  using Parts = decltype(detail::lift<detail::SpreadMma<Operation>>(Atoms{}, Permutation{}));

 public:
  using AtomLayoutMNK = tuple_element_t<0, Parts>;
  using PermutationMNK = tuple_element_t<1, Parts>;
  using AtomShape_MNK = typename Atom::Shape_MNK;
  using TileShape_MNK = tuple_element_t<2, Parts>;

  template <class Thread>
  TEGULA_HOST_DEVICE constexpr ThrMMA<TiledMMA, Thread> get_slice(const Thread& thread) const {
    return {*this, thread};
  }
  template <class Thread>
  TEGULA_HOST_DEVICE constexpr auto get_thread_slice(const Thread& thread) const {
    return get_slice(thread);
  }

  /// (thread in an atom, M, N, K) -> thread.
  static TEGULA_HOST_DEVICE constexpr auto get_thr_layout_vmnk() {
    return ask<detail::MmaThreads<Operation>>();
  }

  template <int kAxis>
  static TEGULA_HOST_DEVICE constexpr auto tile_size_mnk() {
    return get<kAxis>(TileShape_MNK{});
  }

  /// (thread, value) -> an integer coordinate of an operand's tile.
  static TEGULA_HOST_DEVICE constexpr auto get_layoutA_TV() {
    return ask<detail::MmaThreadValues<Operation, atoms::Operand::A>>();
  }
  static TEGULA_HOST_DEVICE constexpr auto get_layoutB_TV() {
    return ask<detail::MmaThreadValues<Operation, atoms::Operand::B>>();
  }
  static TEGULA_HOST_DEVICE constexpr auto get_layoutC_TV() {
    return ask<detail::MmaThreadValues<Operation, atoms::Operand::C>>();
  }

  /// The layout and the offset of one thread's share.
  template <atoms::Operand kOperand, class L, class Thread>
  static TEGULA_HOST_DEVICE constexpr auto cut(const L& layout, const Thread& thread) {
    return ask<detail::PartitionForMma<Operation, kOperand>>(layout, thread);
  }

 private:
  template <class Question, class... Operands>
  static TEGULA_HOST_DEVICE constexpr auto ask(const Operands&... operands) {
    return detail::lift<Question>(AtomLayoutMNK{}, PermutationMNK{}, operands...);
  }
};

/// One thread's part in a tiled MMA. A partition is (value, atoms down, atoms across, ...).
template <class Tiled, class Thread>
struct ThrMMA : Tiled {
  Thread thr_idx_;

#define TEGULA_PARTITION(operand)                                                         \
  template <detail::AnyTensor T>                                                          \
  TEGULA_HOST_DEVICE constexpr auto partition_##operand(T&& tensor) const {               \
    return detail::view_of_cut(                                                           \
        tensor, Tiled::template cut<atoms::Operand::operand>(tensor.domain(), thr_idx_)); \
  }                                                                                       \
  template <detail::AnyTensor T>                                                          \
  TEGULA_HOST_DEVICE constexpr auto partition_fragment_##operand(T&& tensor) const {      \
    return Tiled::make_fragment_##operand(partition_##operand(tensor));                   \
  }
  TEGULA_PARTITION(A)
  TEGULA_PARTITION(B)
  TEGULA_PARTITION(C)
#undef TEGULA_PARTITION
};

/// It takes an operation or an atom.
template <class Operation, class Atoms = Layout<tuple<_1, _1, _1>, tuple<_0, _0, _0>>,
          class Permutation = tuple<X, X, X>>
TEGULA_HOST_DEVICE constexpr auto make_tiled_mma([[maybe_unused]] const Operation& operation,
                                                 const Atoms& = {}, const Permutation& = {}) {
  if constexpr (detail::AnyMmaAtom<Operation>) {
    using Atom = typename Operation::MmaAtomType;
    return TiledMMA<Atom, Atoms, Permutation>{static_cast<const Atom&>(operation)};
  } else {
    return TiledMMA<typename MMA_Atom<Operation>::MmaAtomType, Atoms, Permutation>{};
  }
}

/// The number of threads, in all or in a mode of (thread in an atom, M, N, K).
template <int... I, class Atom, class Atoms, class Permutation>
TEGULA_HOST_DEVICE constexpr auto size(const TiledMMA<Atom, Atoms, Permutation>& mma) {
  if constexpr (sizeof...(I) == 0) {
    return Int<Atom::atom.threads()>{} * size(Atoms{});
  } else {
    return size<I...>(mma.get_thr_layout_vmnk());
  }
}
template <int... I, detail::AnyMmaAtom Tiled>
TEGULA_HOST_DEVICE constexpr auto thr_size(const Tiled& mma) {
  return size<I...>(mma);
}

template <detail::AnyMmaAtom Tiled>
TEGULA_HOST_DEVICE constexpr auto tile_shape(const Tiled&) {
  return typename Tiled::TileShape_MNK{};
}
template <int kAxis, detail::AnyMmaAtom Tiled>
TEGULA_HOST_DEVICE constexpr auto tile_size(const Tiled&) {
  return Tiled::template tile_size_mnk<kAxis>();
}

// The shape of a thread's partition, and the copy whose registers are that partition.
#define TEGULA_OPERAND(operand, rows, columns)                                              \
  template <detail::AnyMmaAtom Tiled, class Extents>                                        \
  TEGULA_HOST_DEVICE constexpr auto partition_shape_##operand(const Tiled&,                 \
                                                              const Extents& extents) {     \
    return get<0>(Tiled::template cut<atoms::Operand::operand>(make_layout(extents), _0{})) \
        .shape();                                                                           \
  }                                                                                         \
  template <class Atom, detail::AnyMmaAtom Tiled>                                           \
  TEGULA_HOST_DEVICE constexpr auto make_tiled_copy_##operand(const Atom& atom,             \
                                                              const Tiled& mma) {           \
    return make_tiled_copy_impl(atom, mma.get_layout##operand##_TV(),                       \
                                make_shape(tile_size<rows>(mma), tile_size<columns>(mma))); \
  }
TEGULA_OPERAND(A, 0, 2)
TEGULA_OPERAND(B, 1, 2)
TEGULA_OPERAND(C, 0, 1)
#undef TEGULA_OPERAND

template <detail::AnyMmaAtom Tiled, class Extents>
TEGULA_HOST_DEVICE constexpr auto partition_fragment_C(const Tiled& mma, const Extents& extents) {
  return mma.make_fragment_C(partition_shape_C(mma, extents));
}

/// As make_tiled_copy_C, with the smallest tile in which each thread moves one atom.
template <class Atom, detail::AnyMmaAtom Tiled>
TEGULA_HOST_DEVICE constexpr auto make_tiled_copy_C_atom(const Atom& atom, const Tiled& mma) {
  using Parts = decltype(detail::lift<detail::OneAtomOf<Atom>>(
      mma.get_layoutC_TV(), make_shape(tile_size<0>(mma), tile_size<1>(mma))));
  return make_tiled_copy_impl(atom, tuple_element_t<0, Parts>{}, tuple_element_t<1, Parts>{});
}

}  // namespace tegula::inline cute
