// Visits one thread's accesses in a tile, and moves from tile to tile.
#pragma once

#include "tegula/check.hpp"
#include "tegula/iterators/array.hpp"
#include "tegula/iterators/pitch_linear.hpp"

namespace tegula::iterators {

/// The iterator stands on a tile (along, across), at first (0, 0). Its addresses and masks are a
/// function of that tile alone, however it got there.
///
/// Along axis `AdvanceRank`, the partial tile comes first: tile 0 begins at the starting offset,
/// and is cut short so that whole tiles reach from its end to the tensor's. All other tiles are
/// whole, and adjoin. An access is valid if it lies in its tile and in the tensor.
template <class Shape_, class Element_, class Layout_, int AdvanceRank, class ThreadMap_,
          class AccessType_>
class PredicatedTileAccessIterator {
 public:
  using Shape = Shape_;
  using Element = Element_;
  using Layout = Layout_;
  using ThreadMap = ThreadMap_;
  using AccessType = AccessType_;
  using Index = typename Layout::Index;
  using LongIndex = typename Layout::LongIndex;
  using TensorCoord = typename Layout::TensorCoord;
  using Pointer = Element*;
  static constexpr int kAdvanceRank = AdvanceRank;
  static constexpr int kAccessesPerVector = ThreadMap::kElementsPerAccess / AccessType::kElements;
  static constexpr int kAccesses = ThreadMap::Iterations::kCount * kAccessesPerVector;

  /// One bit for each access.
  using Mask = Array<uint32_t, (kAccesses + 31) / 32>;

  class Params {
   public:
    Params() = default;
    TEGULA_HOST_DEVICE constexpr Params(const Layout& layout) : pitch_(bytes(layout.stride(0))) {
      TEGULA_REQUIRE(layout.stride(0) % kWidth == 0,
                     "accesses of %lld elements do not divide the pitch, %lld", kWidth,
                     layout.stride(0));
    }

   private:
    friend PredicatedTileAccessIterator;
    LongIndex pitch_ = 0;  ///< in bytes
  };

  PredicatedTileAccessIterator() = default;

  TEGULA_HOST_DEVICE PredicatedTileAccessIterator(const Params& params, Pointer pointer,
                                                  TensorCoord extent, int thread,
                                                  const TensorCoord& offset = {})
      : pitch_(params.pitch_),
        extent_(Layout::to_pitch_linear(extent)),
        start_(Layout::to_pitch_linear(offset)),
        mine_(ThreadMap::initial_offset(thread)) {
    TEGULA_REQUIRE(extent_[0] % kWidth == 0,
                   "accesses of %lld elements do not divide the contiguous extent, %lld", kWidth,
                   extent_[0]);
    require_whole(start_[0]);
    TEGULA_REQUIRE(reinterpret_cast<uintptr_t>(pointer) % alignof(AccessType) == 0,
                   "accesses of %lld bytes cannot start at 0x%llx", alignof(AccessType),
                   reinterpret_cast<uintptr_t>(pointer));
    const LongIndex length = LongIndex(extent_[kAlong]) - start_[kAlong];
    const auto whole = static_cast<uint32_t>(length > 0 ? length - 1 : 0) / kTileAlong;
    first_length_ =
        length > 0 ? static_cast<int>(length - LongIndex(whole) * kTileAlong) : kTileAlong;
    steady_tiles_ = start_[kAlong] + first_length_ >= 0 ? whole : 0;
    pointer_ = const_cast<char*>(reinterpret_cast<const char*>(pointer)) +
               bytes(LongIndex(start_[0]) + mine_[0]) + (LongIndex(start_[1]) + mine_[1]) * pitch_;
    enable_mask();
  }

  /// Moves by whole tiles. The place within the tile stays.
  TEGULA_HOST_DEVICE void add_tile_offset(const TensorCoord& tiles) {
    const PitchLinearCoord by = Layout::to_pitch_linear(tiles);
    const int from = along_;
    along_ += by[kAlong];
    if (by[kAcross] == 0 && is_steady(from) && is_steady(along_)) {
      pointer_ += distance(kAlong, LongIndex(by[kAlong]) * kTileAlong);
      return;
    }
    across_ += by[kAcross];
    pointer_ += distance(kAlong, tile_begin(along_) - tile_begin(from)) +
                distance(kAcross, LongIndex(by[kAcross]) * kTileAcross);
    find_inside();
  }

  /// Moves the tensor itself, by a number of elements.
  TEGULA_HOST_DEVICE void add_pointer_offset(LongIndex elements) {
    require_whole(elements);
    pointer_ += bytes(elements);
  }

  TEGULA_HOST_DEVICE void set_iteration_index(int index) { index_ = index; }

  /// The next access of this tile. After the last comes the first.
  TEGULA_HOST_DEVICE PredicatedTileAccessIterator& operator++() {
    index_ = index_ + 1 == kAccesses ? 0 : index_ + 1;
    return *this;
  }
  TEGULA_HOST_DEVICE PredicatedTileAccessIterator operator++(int) {
    const PredicatedTileAccessIterator before = *this;
    ++*this;
    return before;
  }

  /// The address of this access, valid or not.
  TEGULA_HOST_DEVICE AccessType* get() const {
    const PitchLinearCoord step = step_of(index_);
    return reinterpret_cast<AccessType*>(pointer_ + step[1] * pitch_ + bytes(step[0]));
  }

  TEGULA_HOST_DEVICE bool valid() const {
    return (inside_[word(index_)] & allowed_[word(index_)]) >> (index_ % 32) & 1;
  }

  /// Makes every access invalid, in later tiles too, until `enable_mask` or `set_mask`.
  TEGULA_HOST_DEVICE void clear_mask(bool clear = true) {
    if (clear) allowed_.clear();
  }
  TEGULA_HOST_DEVICE void enable_mask() {
    allowed_.fill(~0U);
    find_inside();
  }
  TEGULA_HOST_DEVICE void get_mask(Mask& mask) const {
    TEGULA_UNROLL
    for (int i = 0; i < Mask::kElements; ++i) mask[i] = inside_[i] & allowed_[i];
  }
  /// Switches off, in later tiles too, the accesses that lie inside now and that `mask` lacks. No
  /// mask makes an access outside the tensor valid.
  TEGULA_HOST_DEVICE void set_mask(const Mask& mask) {
    TEGULA_UNROLL
    for (int i = 0; i < Mask::kElements; ++i) allowed_[i] = mask[i] | ~inside_[i];
  }

 protected:
  static TEGULA_HOST_DEVICE void require_whole(LongIndex elements) {
    TEGULA_REQUIRE(elements % kWidth == 0,
                   "accesses of %lld elements do not divide the offset, %lld", kWidth, elements);
  }

 private:
  static_assert(AdvanceRank == 0 || AdvanceRank == 1, "the advance rank is 0 or 1");
  static constexpr int kBits = sizeof_bits<Element>::value;
  static constexpr int kWidth = AccessType::kElements;
  static_assert(ThreadMap::kElementsPerAccess % kWidth == 0,
                "the thread map's vectors must be whole numbers of accesses");
  static_assert(kWidth * kBits % 8 == 0, "an access must be a whole number of bytes");

  // Axes are pitch-linear from here on: 0 is contiguous.
  static constexpr int kAlong = AdvanceRank == Layout::kContiguousAxis ? 0 : 1;
  static constexpr int kAcross = 1 - kAlong;
  static constexpr int kTileAlong = Shape::toCoord()[AdvanceRank];
  static constexpr int kTileAcross = Shape::toCoord()[1 - AdvanceRank];

  static TEGULA_HOST_DEVICE constexpr LongIndex bytes(LongIndex elements) {
    return kBits < 8 ? elements * kBits >> 3 : elements * (kBits / 8);
  }
  static TEGULA_HOST_DEVICE constexpr int word(int index) {
    return kAccesses > 32 ? index / 32 : 0;
  }

  /// From the thread's first access to another.
  static TEGULA_HOST_DEVICE constexpr PitchLinearCoord step_of(int index) {
    const int vector = index / kAccessesPerVector, line = ThreadMap::Iterations::kContiguous;
    return {vector % line * ThreadMap::Delta::kContiguous + index % kAccessesPerVector * kWidth,
            vector / line * ThreadMap::Delta::kStrided};
  }

  TEGULA_HOST_DEVICE LongIndex distance(int axis, LongIndex elements) const {
    return axis == 0 ? bytes(elements) : elements * pitch_;
  }

  /// The whole tiles inside the tensor share one mask.
  TEGULA_HOST_DEVICE bool is_steady(int tile) const {
    return static_cast<uint32_t>(tile) - 1 < steady_tiles_;
  }

  /// Counted from the starting offset.
  TEGULA_HOST_DEVICE LongIndex tile_begin(int tile) const {
    return LongIndex(tile) * kTileAlong + (tile > 0 ? first_length_ - kTileAlong : 0);
  }

  /// The steps from the thread's first access, along one axis, that stay in the tile and the
  /// tensor.
  struct Window {
    int begin;
    int end;
    TEGULA_HOST_DEVICE bool holds(int step) const { return (begin <= step) & (step < end); }
  };
  TEGULA_HOST_DEVICE Window window(int axis, LongIndex begin, int length) const {
    const LongIndex before = -(start_[axis] + begin), left = extent_[axis] + before;
    return {clamp(before, length) - mine_[axis], clamp(left, length) - mine_[axis]};
  }
  static TEGULA_HOST_DEVICE int clamp(LongIndex value, int most) {
    return value < 0 ? 0 : value > most ? most : static_cast<int>(value);
  }

  TEGULA_HOST_DEVICE void find_inside() {
    const Window along = window(kAlong, tile_begin(along_), along_ ? kTileAlong : first_length_);
    const Window across = window(kAcross, LongIndex(across_) * kTileAcross, kTileAcross);
    inside_.clear();
    TEGULA_UNROLL
    for (int i = 0; i < kAccesses; ++i) {
      const PitchLinearCoord step = step_of(i);
      inside_[i / 32] |= uint32_t(along.holds(step[kAlong]) && across.holds(step[kAcross]))
                         << i % 32;
    }
  }

  char* pointer_ = nullptr;  ///< the thread's first access in this tile
  LongIndex pitch_ = 0;
  PitchLinearCoord extent_;
  PitchLinearCoord start_;
  PitchLinearCoord mine_;
  int first_length_ = 0;
  uint32_t steady_tiles_ = 0;
  int along_ = 0;
  int across_ = 0;
  int index_ = 0;
  Mask inside_ = {};
  Mask allowed_ = {};
};

}  // namespace tegula::iterators
