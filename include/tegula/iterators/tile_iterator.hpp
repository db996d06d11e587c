// Loads and stores one thread's share of a tile, and moves from tile to tile.
#pragma once

#include "tegula/iterators/access_iterator.hpp"

namespace tegula::iterators {

/// Tiles and masks are those of `PredicatedTileAccessIterator`. An invalid access touches neither
/// the tensor nor the fragment.
template <class Shape, class Element, class Layout, int AdvanceRank, class ThreadMap,
          int AccessSize = ThreadMap::kElementsPerAccess>
class PredicatedTileIterator
    : public PredicatedTileAccessIterator<Shape, Element, Layout, AdvanceRank, ThreadMap,
                                          AlignedArray<remove_cvref_t<Element>, AccessSize>> {
 public:
  using AccessType = AlignedArray<remove_cvref_t<Element>, AccessSize>;
  using TileAccessIterator =
      PredicatedTileAccessIterator<Shape, Element, Layout, AdvanceRank, ThreadMap, AccessType>;
  using Fragment = Array<remove_cvref_t<Element>, TileAccessIterator::kAccesses * AccessSize>;
  using TileAccessIterator::TileAccessIterator;

  /// The next tile along the advance rank.
  TEGULA_HOST_DEVICE PredicatedTileIterator& operator++() {
    this->add_tile_offset({1 - AdvanceRank, AdvanceRank});
    return *this;
  }
  TEGULA_HOST_DEVICE PredicatedTileIterator operator++(int) {
    const PredicatedTileIterator before = *this;
    ++*this;
    return before;
  }

  TEGULA_HOST_DEVICE void load(Fragment& fragment) const { load_with_byte_offset(fragment, 0); }
  TEGULA_HOST_DEVICE void load_with_pointer_offset(Fragment& fragment, int64_t elements) const {
    load_with_byte_offset(fragment, to_bytes(elements));
  }
  TEGULA_HOST_DEVICE void load_with_byte_offset(Fragment& fragment, int64_t bytes) const {
    for_each_valid(bytes, [&](int first, const Word* address) {
      const auto values = detail::same_bits<AccessType>(*address);
      TEGULA_UNROLL
      for (int i = 0; i < kParts; ++i) fragment.storage[first + i] = values.storage[i];
    });
  }

  TEGULA_HOST_DEVICE void store(const Fragment& fragment) const {
    store_with_byte_offset(fragment, 0);
  }
  TEGULA_HOST_DEVICE void store_with_pointer_offset(const Fragment& fragment,
                                                    int64_t elements) const {
    store_with_byte_offset(fragment, to_bytes(elements));
  }
  TEGULA_HOST_DEVICE void store_with_byte_offset(const Fragment& fragment, int64_t bytes) const {
    static_assert(is_same_v<Element, remove_cvref_t<Element>>, "the tensor is read-only");
    for_each_valid(bytes, [&](int first, Word* address) {
      AccessType values;
      TEGULA_UNROLL
      for (int i = 0; i < kParts; ++i) values.storage[i] = fragment.storage[first + i];
      *address = detail::same_bits<Word>(values);
    });
  }

 private:
  static constexpr int kParts = AccessType::kStorageElements;

  // nvcc splits the access of an array of narrow elements, and GCC minds which type reads memory.
#ifdef __CUDA_ARCH__
  static constexpr int kWordBytes = sizeof(AccessType) < 16 ? sizeof(AccessType) : 16;
  using Word = Array<uint_byte_t<kWordBytes>, sizeof(AccessType) / kWordBytes>;
#else
  using Word = AccessType;
#endif

  static TEGULA_HOST_DEVICE int64_t to_bytes(int64_t elements) {
    TileAccessIterator::require_whole(elements);
    return elements * sizeof_bits<Element>::value / 8;
  }

  template <class Visit>
  TEGULA_HOST_DEVICE void for_each_valid(int64_t bytes, Visit visit) const {
    TEGULA_REQUIRE(bytes % int64_t(sizeof(Word)) == 0,
                   "accesses of %lld bytes do not divide the offset, %lld", sizeof(Word), bytes);
    TileAccessIterator access = *this;
    TEGULA_UNROLL
    for (int i = 0; i < TileAccessIterator::kAccesses; ++i) {
      access.set_iteration_index(i);
      if (!access.valid()) continue;
      visit(i * kParts, reinterpret_cast<Word*>(reinterpret_cast<char*>(access.get()) + bytes));
    }
  }
};

}  // namespace tegula::iterators
