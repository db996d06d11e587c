// A copy instruction for one type of element, and copies of whole tensors with it.
#pragma once

#include "tegula/atom/copy_operations.hpp"
#include "tegula/atom/runs.hpp"
#include "tegula/tensor/copy.hpp"

namespace tegula::inline cute {

/// An operation describes itself, so this adds nothing.
template <class Operation>
struct Copy_Traits : Operation {};

template <class Operation, class T>
struct Copy_Atom : Operation {
  using ValType = T;
  using AtomType = Copy_Atom;
  static constexpr atoms::CopyAtom atom{Operation::kind, sizeof_bits_v<T>,
                                        Operation::bits ? Operation::bits : sizeof_bits_v<T>,
                                        Operation::transposes};
  static_assert(atom.bits % atom.element_bits == 0, "the instruction must move whole elements");
  static_assert(!atom.moves_matrices() || atom.element_bits <= (atom.transpose ? 16 : 32),
                "the elements are too wide for ldmatrix and stmatrix");

  // On the side of shared memory, a lane of ldmatrix or stmatrix names a row of 16 bytes.
  static constexpr int NumValSrc =
      atom.kind == atoms::CopyKind::LoadMatrix ? 128 / atom.element_bits : atom.values();
  static constexpr int NumValDst =
      atom.kind == atoms::CopyKind::StoreMatrix ? 128 / atom.element_bits : atom.values();

  /// The atom with what only run time knows: the barrier of a TMA load, or whether _ZFILL reads.
  template <class... Arguments>
  TEGULA_HOST_DEVICE auto with(Arguments&&... arguments) const {
    const auto bound = Operation::with(static_cast<Arguments&&>(arguments)...);
    return Copy_Atom<remove_cv_t<decltype(bound)>, T>{bound};
  }

  template <class Source, class Destination>
  TEGULA_HOST_DEVICE void call(const Source& source, Destination&& destination) const {
    copy(*this, source, destination);
  }
};

namespace detail {

template <class T>
concept AnyCopyAtom = requires { typename T::AtomType::ValType; };

/// Counts the atoms of a copy.
struct CountAtoms {
  static constexpr const char* name =
      "copy (source, destination, values that an atom reads and writes)";
  using StandIn = _0;
  template <class Context>
  static TEGULA_CONSTEXPR void run(Context& cx) {
    const Traced from = core::size(cx, cx.shape_at(0)), to = core::size(cx, cx.shape_at(1));
    const Index reads = cx.constant_at(2), writes = cx.constant_at(3);
    const Traced left = core::mul(cx, from, writes), right = core::mul(cx, to, reads);
    if (left.is_known() && right.is_known() && left != right) {
      cx.refuse("the source has {x} elements, and the destination {y}", from, to);
    }
    core::require_divides(cx, core::Error::Indivisible, reads, from);
    cx.result(core::div(cx, from, reads));
  }
};

/// The atoms of one copy. Atom i moves the elements from i * NumValSrc to those from i * NumValDst.
template <class Atom, class Source, class Destination>
struct AtomCopy {
  using Element = typename Destination::value_type;
  static constexpr int kValues = Atom::atom.values(), kBytes = Atom::atom.bits / 8;
  static constexpr int kPerWord = 32 / Atom::atom.element_bits;
  static constexpr bool kIsAsync = Atom::kind == atoms::CopyKind::Async;
  static constexpr bool kLoads = Atom::kind == atoms::CopyKind::LoadMatrix;
  static constexpr bool kStores = Atom::kind == atoms::CopyKind::StoreMatrix;

  static_assert(have_same_bits<typename Source::value_type, Element>,
                "copy: an atom cannot convert, and the two tensors differ in type");
  static_assert(sizeof_bits_v<Element> == Atom::atom.element_bits,
                "copy: the atom was made for elements of another width");
  static_assert(sizeof_bits_v<Element> >= 8 || kValues == 1,
                "copy: for a wide atom, recast elements narrower than a byte to bytes");
  static_assert(!kIsAsync || (is_gmem_v<Source> && is_smem_v<Destination>),
                "copy: cp.async goes from a make_gmem_ptr to a make_smem_ptr");
  static_assert(!kLoads || (is_smem_v<Source> && is_rmem_v<Destination>),
                "copy: ldmatrix goes from a make_smem_ptr to registers");
  static_assert(!kStores || (is_rmem_v<Source> && is_smem_v<Destination>),
                "copy: stmatrix goes from registers to a make_smem_ptr");
  static_assert(has_runs<Source, kStores ? kPerWord : Atom::NumValSrc, true>() &&
                has_runs<Destination, kLoads ? kPerWord : Atom::NumValDst, true>());

  template <class To, class Position>
  static TEGULA_HOST_DEVICE void whole([[maybe_unused]] const Atom& atom, const Source& source,
                                       To& destination, Position i,
                                       [[maybe_unused]] bool reads = true) {
    if constexpr (Atom::kind == atoms::CopyKind::Plain && kValues == 1 &&
                  is_same_v<typename Source::value_type, Element>) {
      destination(i) = source(i);
    } else if constexpr (Atom::kind == atoms::CopyKind::Plain) {
      const Chunk<kBytes> values = chunk_at<kBytes>(source(i * kValues));
      store_at_once<Destination>(chunk_at<kBytes>(destination(i * kValues)), values);
    } else {
#ifdef __CUDA_ARCH__
      if constexpr (kIsAsync) {
        atom.start(&source(i * kValues), &destination(i * kValues), reads);
      } else {
        uint32_t words[kBytes / 4];
        if constexpr (kLoads) Atom::load(&source(i * Atom::NumValSrc), words);
        TEGULA_UNROLL
        for (int word = 0; word < kBytes / 4; ++word) {
          if constexpr (kLoads) {
            chunk_at<4>(destination(i * kValues + word * kPerWord)).words[0] = words[word];
          } else {
            words[word] = chunk_at<4>(source(i * kValues + word * kPerWord)).words[0];
          }
        }
        if constexpr (kStores) Atom::store(words, &destination(i * Atom::NumValDst));
      }
#else
      TEGULA_FAIL("this copy atom works only in device code");
#endif
    }
  }

  /// An atom whose predicates differ is done element by element, so that a false one touches
  /// nothing.
  template <int kPerPredicate, class Predicate, class To, class Position>
  static TEGULA_HOST_DEVICE void where(const Atom& atom, const Predicate& predicate,
                                       const Source& source, To& destination, Position i) {
    constexpr bool kFills = Atom::fills_with_zeros;
    constexpr int kCount = kPerPredicate % kValues == 0 ? 1 : kValues;
    locate(source, i * kValues);
    locate(destination, i * kValues);
    locate(source, i * kValues);
    locate(destination, i * kValues);
    bool wanted[kCount], all = true, any = false;
    TEGULA_UNROLL
    for (int value = 0; value < kCount; ++value) {
      wanted[value] = predicate((i * kValues + value) / kPerPredicate);
      all &= wanted[value];
      any |= wanted[value];
    }
    if (all || (kFills && !any)) return whole(atom, source, destination, i, all);
    if constexpr (kCount > 1) {
      if (!any) return;
      const Element* from = reinterpret_cast<const Element*>(&source(i * kValues));
      Element* to = &destination(i * kValues);
      TEGULA_UNROLL
      for (int value = 0; value < kCount; ++value) {
        if (wanted[value]) to[value] = from[value];
        if (kFills && !wanted[value]) to[value] = Element();
      }
    }
  }
};

/// Hides how the source of cp.async was placed. nvcc would otherwise merge that into each atom's
/// offset, and multiply by the pitch once for each atom, inside the main loop.
template <class Atom, class Source>
TEGULA_HOST_DEVICE decltype(auto) anchored(const Source& source) {
  if constexpr (Atom::kind == atoms::CopyKind::Async && is_gmem_v<Source>) {
    Source copy = source;
#ifdef __CUDA_ARCH__
    if constexpr (is_pointer_v<decltype(source.data().get())>) asm("" : "+l"(copy.data().iterator));
#endif
    return copy;
  } else {
    return source;
  }
}

/// Calls `work(i)` for i < count. A static count is unrolled.
template <class Count, class Work>
TEGULA_HOST_DEVICE void for_count(Count count, Work work) {
  if constexpr (is_static_v<Count>) {
    TEGULA_UNROLL
    for (int i = 0; i < Count::value; ++i) work(i);
  } else {
    for (int64_t i = 0; i < count; ++i) work(i);
  }
}

template <class Atom, class Source, class Destination>
TEGULA_HOST_DEVICE auto count_atoms(const Source& source, const Destination& destination) {
  const Index from = size(source), to = size(destination);
  TEGULA_REQUIRE(from * Atom::NumValDst == to * Atom::NumValSrc,
                 "copy: the source has %lld elements, and the destination %lld", from, to);
  return lift<CountAtoms>(source.shape(), destination.shape(), Int<Atom::NumValSrc>{},
                          Int<Atom::NumValDst>{});
}

}  // namespace detail

template <class Claim, detail::AnyTensor Source, detail::AnyTensor Destination,
          int Bits = Claim::assumed_alignment>
  requires(!detail::AnyCopyAtom<Claim>)
TEGULA_HOST_DEVICE void copy(Claim /*claim*/, const Source& source, Destination&& destination) {
  detail::copy_elements<Bits ? Bits : 128, Bits != 0>(source, destination);
}

/// Copies whole tensors, whose elements are taken in order, an atom's worth at a time.
template <detail::AnyCopyAtom Tiled, detail::AnyTensor Source, detail::AnyTensor Destination>
TEGULA_HOST_DEVICE void copy(const Tiled& atom, const Source& source, Destination&& destination) {
  using Atom = typename Tiled::AtomType;
  if constexpr (Atom::bits == 0) {
    copy(AutoVectorizingCopyWithAssumedAlignment<Atom::assumed_alignment>{}, source, destination);
  } else if constexpr (Atom::kind == atoms::CopyKind::TmaLoad ||
                       Atom::kind == atoms::CopyKind::TmaStore) {
    atom.copy_boxes(source, destination);
  } else {
    using Copy = detail::AtomCopy<Atom, Source, remove_cvref_t<Destination>>;
    const auto& from = detail::anchored<Atom>(source);
    detail::for_count(detail::count_atoms<Atom>(source, destination),
                      [&](auto i) { Copy::whole(atom, from, destination, i); });
  }
}

/// Copies where `predicate` holds. It has the modes of `source`, but its mode 0 may have one entry
/// for each atom, or be left out.
template <detail::AnyCopyAtom Tiled, detail::AnyTensor Predicate, detail::AnyTensor Source,
          detail::AnyTensor Destination>
TEGULA_HOST_DEVICE void copy_if(const Tiled& atom, const Predicate& predicate, const Source& source,
                                Destination&& destination) {
  using Atom = typename Tiled::AtomType;
  static_assert(Atom::kind == atoms::CopyKind::Plain || Atom::kind == atoms::CopyKind::Async,
                "copy_if: ldmatrix, stmatrix and TMA take no predicate");
  using Entries = conditional_t<Predicate::rank == Source::rank, decltype(size<0>(predicate)), _1>;
  using Group = decltype(size<0>(source) / Entries());
  constexpr int kPerPredicate = conditional_t<is_static_v<Group>, Group, _1>::value;
  using Covered = decltype(size(predicate) * Int<kPerPredicate>{} == size(source));
  static_assert(!is_same_v<Covered, false_type>,
                "copy_if: the predicate's shape does not fit the source's");
  TEGULA_REQUIRE(size(predicate) * kPerPredicate == size(source),
                 "copy_if: the predicate covers %lld elements of %lld",
                 size(predicate) * kPerPredicate, size(source));
  if constexpr (Atom::bits == 0) {
    using Element = typename remove_cvref_t<Destination>::value_type;
    detail::for_count(detail::count_atoms<Atom>(source, destination), [&](auto i) {
      if (predicate(i / kPerPredicate)) destination(i) = static_cast<Element>(source(i));
    });
  } else {
    using Copy = detail::AtomCopy<Atom, Source, remove_cvref_t<Destination>>;
    detail::for_count(detail::count_atoms<Atom>(source, destination), [&](auto i) {
      Copy::template where<kPerPredicate>(atom, predicate, source, destination, i);
    });
  }
}

}  // namespace tegula::inline cute
