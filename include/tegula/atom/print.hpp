// Prints atoms and their tilings as CuTe does, and draws who holds which element.
#pragma once

#include "tegula/atom/tiled_mma.hpp"
#include "tegula/tensor/tables.hpp"

namespace tegula::inline cute {
namespace detail {

template <class T>
TEGULA_HOST_DEVICE void print_field(const char* label, const T& value) {
  print("  %s", label);
  print(value);
  print("\n");
}

template <class Atom, atoms::Side kSide>
struct CopyThreadValues {
  static constexpr const char* name = "a copy atom";
  template <class Context>
  static TEGULA_CONSTEXPR void run(Context& cx) {
    constexpr atoms::CopyAtom atom = Atom::atom;
    cx.result(atoms::thread_values(cx, atom, kSide));
  }
};

/// Passing `Atom::atom` in a template's constant expression costs nvcc 200 MB, even if it is
/// unused.
template <class Atom>
TEGULA_CONSTEXPR atoms::Side reference_side_of() {
  constexpr atoms::CopyAtom atom = Atom::atom;
  return atoms::reference_side(atom);
}

/// A LaTeX document that labels each element of a tile with the first thread and value that hold
/// it.
template <class ThreadValues>
TEGULA_HOST_DEVICE void print_owners(const char* title, const ThreadValues& layout, Index rows,
                                     Index columns) {
  print("%% %s: ", title);
  print(layout);
  print("\n");
  print_picture(rows, columns, [&](Index row, Index column) {
    const int threads = size<0>(layout), values = size<1>(layout);
    for (int i = 0; i < threads * values; ++i) {
      const int thread = i / values, value = i % values;
      if (layout(thread, value) != row + rows * column) continue;
      printf("\\node[fill=black!%d] at (%lld,%lld) {\\shortstack{T%d \\\\ V%d}};\n", thread % 8 * 6,
             row, column, thread, value);
      return;
    }
  });
}

}  // namespace detail

template <class Operation, class T>
TEGULA_HOST_DEVICE void print(const Copy_Atom<Operation, T>& /*atom*/) {
  using Atom = Copy_Atom<Operation, T>;
  using detail::CopyThreadValues, detail::lift, detail::print_field;
  constexpr atoms::Side kReference = detail::reference_side_of<Atom>();
  print("Copy_Atom\n");
  print_field("ThrID:        ", make_layout(Int<Atom::atom.threads()>{}));
  print_field("ValLayoutSrc: ", lift<CopyThreadValues<Atom, atoms::Side::Source>>(_0{}));
  print_field("ValLayoutDst: ", lift<CopyThreadValues<Atom, atoms::Side::Destination>>(_0{}));
  print_field("ValLayoutRef: ", lift<CopyThreadValues<Atom, kReference>>(_0{}));
  print("  ValueType:    %db\n", +sizeof_bits_v<T>);
}

template <class Atom, class ThreadValues, class Tiler>
TEGULA_HOST_DEVICE void print(const TiledCopy<Atom, ThreadValues, Tiler>& tiled) {
  print("TiledCopy\n");
  detail::print_field("Tiler_MN:       ", Tiler{});
  detail::print_field("TiledLayout_TV: ", ThreadValues{});
  print(static_cast<const Atom&>(tiled));
}

template <class Tiled, class Thread>
TEGULA_HOST_DEVICE void print(const ThrCopy<Tiled, Thread>& part) {
  print("ThrCopy\n");
  detail::print_field("ThrIdx: ", part.thr_idx_);
  print(Tiled{});
}

template <class Operation>
TEGULA_HOST_DEVICE void print(const MMA_Atom<Operation>& /*atom*/) {
  using Traits = MMA_Traits<Operation>;
  print("MMA_Atom\n");
  detail::print_field("ThrID:      ", make_layout(Int<Operation::atom.threads()>{}));
  detail::print_field("Shape_MNK:  ", typename Traits::Shape_MNK{});
  detail::print_field("LayoutA_TV: ", typename Traits::ALayout{});
  detail::print_field("LayoutB_TV: ", typename Traits::BLayout{});
  detail::print_field("LayoutC_TV: ", typename Traits::CLayout{});
}

template <class Atom, class Atoms, class Permutation>
TEGULA_HOST_DEVICE void print(const TiledMMA<Atom, Atoms, Permutation>& mma) {
  print("TiledMMA\n");
  detail::print_field("ThrLayoutVMNK:  ", mma.get_thr_layout_vmnk());
  detail::print_field("PermutationMNK: ",
                      typename TiledMMA<Atom, Atoms, Permutation>::PermutationMNK{});
  print(typename Atom::MmaAtomType{});
}

/// One document for the source, and one for the destination.
template <class Atom, class ThreadValues, class Tiler>
TEGULA_HOST_DEVICE void print_latex(const TiledCopy<Atom, ThreadValues, Tiler>& tiled) {
  const int rows = size<0>(Tiler{}), columns = size(Tiler{}) / rows;
  detail::print_owners("Source", tiled.get_layoutS_TV(), rows, columns);
  detail::print_owners("Destination", tiled.get_layoutD_TV(), rows, columns);
}

/// One document for each operand.
template <class Atom, class Atoms, class Permutation>
TEGULA_HOST_DEVICE void print_latex(const TiledMMA<Atom, Atoms, Permutation>& mma) {
  detail::print_owners("A", mma.get_layoutA_TV(), tile_size<0>(mma), tile_size<2>(mma));
  detail::print_owners("B", mma.get_layoutB_TV(), tile_size<1>(mma), tile_size<2>(mma));
  detail::print_owners("C", mma.get_layoutC_TV(), tile_size<0>(mma), tile_size<1>(mma));
}

}  // namespace tegula::inline cute
