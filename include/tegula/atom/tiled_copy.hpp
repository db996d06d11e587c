// A copy atom spread over threads and values, and each thread's share of a tensor.
#pragma once

#include "tegula/atom/copy_atom.hpp"

namespace tegula::inline cute {
namespace detail {

/// Operands 0 and 1 of these operations are a tiled copy's thread-value layout and tiler.
template <class Atom, class Context>
TEGULA_CONSTEXPR atoms::TiledCopyOf<Context> read_tiled_copy(Context& cx) {
  constexpr atoms::CopyAtom atom = Atom::atom;
  return {atom, cx.layout_at(0), cx.tiler_at(1)};
}

/// Slices (thread, ...) at a thread.
template <class Context>
TEGULA_CONSTEXPR void cut_at_thread(Context& cx, const typename Context::Layout& parts,
                                    const typename Context::Tuple& thread) {
  if (cx.error == core::Error::None)
    Slice::cut(cx, parts, thread.wrap().pad(parts.rank(), core::_));
}

template <class Atom, atoms::Side kSide>
struct PartitionForCopy : Slice {
  static constexpr const char* name = "partition (thread-value layout, tiler, tensor, thread)";
  template <class Context>
  static TEGULA_CONSTEXPR void run(Context& cx) {
    const auto copy = read_tiled_copy<Atom>(cx);
    const auto tensor = cx.layout_at(2);
    if (!core::check_rank_fits(cx, copy.tiler, tensor)) return;
    cut_at_thread(cx, atoms::partition(cx, copy, kSide, tensor), cx.tuple_at(3));
  }
};

template <class Atom>
struct Retile {
  static constexpr const char* name = "retile (thread-value layout, tiler, fragment)";
  template <class Context>
  static TEGULA_CONSTEXPR void run(Context& cx) {
    const auto copy = read_tiled_copy<Atom>(cx);
    const auto fragment = cx.layout_at(2);
    if (fragment.rank() <= copy.tiler.rank())
      return cx.refuse("the fragment needs a mode of values, and one for each of the tiler's");
    cx.result(atoms::retile(cx, copy, fragment));
  }
};

template <class Atom, atoms::Side kSide>
struct CopySide {
  static constexpr const char* name = "a tiled copy (thread-value layout, tiler)";
  template <class Context>
  static TEGULA_CONSTEXPR void run(Context& cx) {
    const auto side = atoms::thread_values(cx, read_tiled_copy<Atom>(cx), kSide);
    if (cx.error == core::Error::None) cx.result(side);
  }
};

/// The result is the thread-value layout and the tiler.
struct SpreadCopy {
  static constexpr const char* name =
      "make_tiled_copy (threads, values, an atom's threads and values)";
  using StandIn = tuple<Layout<tuple<_1, _1>, tuple<_0, _0>>, _1>;
  template <class Context>
  static TEGULA_CONSTEXPR void run(Context& cx) {
    const auto threads = cx.layout_at(0), values = cx.layout_at(1);
    if (!threads.is_static() || !values.is_static()) return cx.refuse("the layouts must be static");
    const auto counts = Context::Tuple::of(core::size(cx, threads), core::size(cx, values));
    for (int i = 0; i < 2; ++i) {
      const Traced count = counts.mode(i).leaf().value;
      if (count.value() % cx.constant_at(2 + i) == 0) continue;
      return cx.refuse(i == 0 ? "{x} threads are not a whole number of atoms of {y}"
                              : "a thread's {x} values are not a whole number of atoms of {y}",
                       count, cx.constant_at(2 + i));
    }
    const auto tile = core::raked_product(cx, threads, values);
    const auto inverse = core::right_inverse(cx, tile);
    if (core::size(cx, inverse) != core::size(cx, tile)) {
      return cx.refuse("each layout must number its elements from 0 on, without gaps or repeats");
    }
    cx.result(core::with_shape(cx, inverse, counts), core::product_each(cx, tile.shape()));
  }
};

}  // namespace detail

template <class Tiled, class Thread>
struct ThrCopy;

/// `ThreadValues` maps (thread, value) to an integer coordinate of the tile that `Tiler` cuts.
template <class Atom, class ThreadValues, class Tiler>
struct TiledCopy : Atom {
  using TiledLayout_TV = ThreadValues;
  using Tiler_MN = Tiler;
  using TiledNumThr = decltype(size<0>(ThreadValues{}));
  using TiledNumVal = decltype(size<1>(ThreadValues{}));

  template <class Thread>
  static TEGULA_HOST_DEVICE constexpr ThrCopy<TiledCopy, Thread> get_slice(const Thread& thread) {
    return {thread};
  }
  template <class Thread>
  static TEGULA_HOST_DEVICE constexpr auto get_thread_slice(const Thread& thread) {
    return get_slice(thread);
  }

  /// (thread, value) -> an integer coordinate of the tile, as it is read and as it is written.
  static TEGULA_HOST_DEVICE constexpr auto get_layoutS_TV() { return side<atoms::Side::Source>(); }
  static TEGULA_HOST_DEVICE constexpr auto get_layoutD_TV() {
    return side<atoms::Side::Destination>();
  }

  template <atoms::Side kSide, class T, class Thread>
  static TEGULA_HOST_DEVICE constexpr auto partition(T& tensor, const Thread& thread) {
    if constexpr (Atom::kind == atoms::CopyKind::TmaLoad ||
                  Atom::kind == atoms::CopyKind::TmaStore) {
      return Atom::template share<ThreadValues>(tiled_divide(tensor, Tiler{}), thread);
    } else {
      using Operation = detail::PartitionForCopy<Atom, kSide>;
      return detail::view_of_cut(
          tensor, detail::lift<Operation>(ThreadValues{}, Tiler{}, tensor.domain(), thread));
    }
  }

  template <class T>
  static TEGULA_HOST_DEVICE constexpr auto retile(T&& fragment) {
    return fragment.over(
        detail::lift<detail::Retile<Atom>>(ThreadValues{}, Tiler{}, fragment.domain()));
  }

 private:
  template <atoms::Side kSide>
  static TEGULA_HOST_DEVICE constexpr auto side() {
    return detail::lift<detail::CopySide<Atom, kSide>>(ThreadValues{}, Tiler{});
  }
};

/// One thread's part in a tiled copy.
template <class Tiled, class Thread>
struct ThrCopy {
  Thread thr_idx_;

  /// This thread's elements, as ((value in an atom, atom), tiles in mode 0, tiles in mode 1, ...).
  template <detail::AnyTensor T>
  TEGULA_HOST_DEVICE constexpr auto partition_S(T&& source) const {
    return Tiled::template partition<atoms::Side::Source>(source, thr_idx_);
  }
  template <detail::AnyTensor T>
  TEGULA_HOST_DEVICE constexpr auto partition_D(T&& destination) const {
    // Only ldmatrix and stmatrix differ between the sides, so the rest share their work.
    constexpr bool kDiffers =
        Tiled::kind == atoms::CopyKind::LoadMatrix || Tiled::kind == atoms::CopyKind::StoreMatrix;
    return Tiled::template partition<kDiffers ? atoms::Side::Destination : atoms::Side::Source>(
        destination, thr_idx_);
  }

  /// A fragment that an MMA made, numbered as a partition of this copy is.
  template <detail::AnyTensor T>
  static TEGULA_HOST_DEVICE constexpr auto retile_S(T&& fragment) {
    return Tiled::retile(fragment);
  }
  template <detail::AnyTensor T>
  static TEGULA_HOST_DEVICE constexpr auto retile_D(T&& fragment) {
    return Tiled::retile(fragment);
  }
};

template <detail::AnyCopyAtom Atom, class ThreadValues, class Tiler>
TEGULA_HOST_DEVICE constexpr auto make_tiled_copy_impl(const Atom& atom, const ThreadValues&,
                                                       const Tiler&) {
  static_assert(is_static_v<ThreadValues> && is_static_v<Tiler>,
                "a tiled copy's layouts must be static");
  using Plain = typename Atom::AtomType;
  return TiledCopy<Plain, ThreadValues, Tiler>{static_cast<const Plain&>(atom)};
}

/// Threads lie as in `threads`, each with a block of values that lie as in `values`.
template <detail::AnyCopyAtom Atom, class Threads, class Values = Layout<_1, _0>>
TEGULA_HOST_DEVICE constexpr auto make_tiled_copy(const Atom& atom, const Threads& threads,
                                                  const Values& values = {}) {
  using Parts = decltype(detail::lift<detail::SpreadCopy>(
      threads, values, Int<Atom::atom.threads()>{}, Int<Atom::atom.values()>{}));
  return make_tiled_copy_impl(atom, tuple_element_t<0, Parts>{}, tuple_element_t<1, Parts>{});
}

/// The copy whose threads hold what those of `tiled` read, or write.
template <class Atom, class Tiled>
TEGULA_HOST_DEVICE constexpr auto make_tiled_copy_S(const Atom& atom, const Tiled& tiled) {
  return make_tiled_copy_impl(atom, tiled.get_layoutS_TV(), typename Tiled::Tiler_MN{});
}
template <class Atom, class Tiled>
TEGULA_HOST_DEVICE constexpr auto make_tiled_copy_D(const Atom& atom, const Tiled& tiled) {
  return make_tiled_copy_impl(atom, tiled.get_layoutD_TV(), typename Tiled::Tiler_MN{});
}

/// The number of threads.
template <class Atom, class ThreadValues, class Tiler>
TEGULA_HOST_DEVICE constexpr auto size(const TiledCopy<Atom, ThreadValues, Tiler>&) {
  return size<0>(ThreadValues{});
}

template <int... I, class Atom, class ThreadValues, class Tiler>
TEGULA_HOST_DEVICE constexpr auto tile_size(const TiledCopy<Atom, ThreadValues, Tiler>&) {
  return size<I...>(Tiler{});
}

}  // namespace tegula::inline cute
