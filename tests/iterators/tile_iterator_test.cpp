// After any moves, an iterator's addresses and masks are those that its coordinate gives.
#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <set>

#include "tegula/iterators.hpp"

namespace tegula::iterators {
namespace {

/// Tile `number` along the advance axis, as [begin, end): the remainder comes first.
std::pair<int64_t, int64_t> span_along(int number, int start, int extent, int tile) {
  const int remainder = extent > start ? (extent - start) % tile : 0;
  const int64_t first_end = start + (remainder ? remainder : tile);
  if (number == 0) return {start, first_end};
  const int64_t begin =
      number > 0 ? first_end + int64_t{number - 1} * tile : start + int64_t{number} * tile;
  return {begin, begin + tile};
}

template <class Shape, class Element, class Layout, int Rank, class Map, int Width>
void check_random_walks() {
  using Iterator =
      PredicatedTileAccessIterator<Shape, Element, Layout, Rank, Map, AlignedArray<Element, Width>>;
  constexpr int kContiguous = Layout::kContiguousAxis;
  constexpr Coord<2> kTile = Shape::toCoord();
  std::mt19937 random(Rank + 2 * Width);
  auto between = [&](int low, int high) { return low + int(random() % (high - low + 1)); };
  constexpr uintptr_t kBase = uintptr_t{1} << 60;  // Nothing is read.
  int valid_accesses = 0, invalid_accesses = 0;
  for (int walk = 0; walk < 150; ++walk) {
    Coord<2> extent, start, tile;
    for (int axis : {0, 1}) {
      const int unit = axis == kContiguous ? Width : 1;
      extent[axis] = between(0, 5 * kTile[axis] / unit) * unit;
      start[axis] = between(-kTile[axis] / unit, 2 * kTile[axis] / unit) * unit;
    }
    const int64_t pitch = extent[kContiguous] + (walk % 3 ? Width : int64_t{1} << 33);
    const int thread = between(0, Map::kThreads - 1);
    Iterator iterator(Layout(pitch), reinterpret_cast<Element*>(kBase), extent, thread, start);
    int64_t shift = 0;
    for (int move = 0; move < 12; ++move) {
      std::pair<int64_t, int64_t> spans[2];
      spans[Rank] = span_along(tile[Rank], start[Rank], extent[Rank], kTile[Rank]);
      spans[1 - Rank].first = start[1 - Rank] + int64_t{tile[1 - Rank]} * kTile[1 - Rank];
      spans[1 - Rank].second = spans[1 - Rank].first + kTile[1 - Rank];
      for (int s = 0; s < Map::Iterations::kStrided; ++s) {
        for (int c = 0; c < Map::Iterations::kContiguous; ++c) {
          for (int v = 0; v < Map::kElementsPerAccess; v += Width, ++iterator) {
            const PitchLinearCoord mine = Map::initial_offset(thread);
            int64_t at[2] = {spans[0].first, spans[1].first};
            at[kContiguous] += mine.contiguous() + c * Map::Delta::kContiguous + v;
            at[1 - kContiguous] += mine.strided() + s * Map::Delta::kStrided;
            bool inside = true;
            for (int axis : {0, 1}) {
              inside &= at[axis] >= 0 && at[axis] < extent[axis] && at[axis] < spans[axis].second;
            }
            const int64_t element = shift + at[kContiguous] + at[1 - kContiguous] * pitch;
            ASSERT_EQ(reinterpret_cast<uintptr_t>(iterator.get()),
                      kBase + element * sizeof_bits_v<Element> / 8)
                << "walk " << walk << ", move " << move;
            ASSERT_EQ(iterator.valid(), inside) << "walk " << walk << ", move " << move;
            ++(inside ? valid_accesses : invalid_accesses);
          }
        }
      }
      Coord<2> by;
      switch (between(0, 6)) {
        case 0: by = make_Coord(between(-2, 2), between(-2, 2)); break;
        case 1: by[1 - Rank] = between(-1, 1); break;
        case 2: by[Rank] = between(-3, 3); break;
        case 3: by = make_Coord(between(0, 1), between(0, 1)) - tile; break;
        case 4: iterator.add_pointer_offset(Width), shift += Width; break;
        default: by[Rank] = 1;
      }
      iterator.add_tile_offset(by);
      tile += by;
    }
  }
  EXPECT_GT(valid_accesses, 500);
  EXPECT_GT(invalid_accesses, 500);
}

using Tile = PitchLinearShape<64, 8>;
using Scalars = PitchLinearStripminedThreadMap<Tile, 8>;  // needs two words of mask
using Vectors = PitchLinearStripminedThreadMap<Tile, 32, 4>;
using Overhanging = PitchLinearStripminedThreadMap<Tile, 24, 8>;
using Raked = PitchLinearWarpRakedThreadMap<Tile, 64, PitchLinearShape<8, 4>, 4>;

TEST(AccessIterator, PitchLinearWalksFollowTheCoordinate) {
  check_random_walks<Tile, float, PitchLinear, 0, Scalars, 1>();
  check_random_walks<Tile, half_t, PitchLinear, 1, Overhanging, 4>();
}

TEST(AccessIterator, RowMajorWalksFollowTheCoordinate) {
  check_random_walks<MatrixShape<8, 64>, double, RowMajor, 0, Vectors, 2>();
  check_random_walks<MatrixShape<8, 64>, int4b_t, RowMajor, 1, Raked, 2>();
}

TEST(AccessIterator, ColumnMajorWalksFollowTheCoordinate) {
  check_random_walks<MatrixShape<64, 8>, uint2b_t, ColumnMajor, 0, Vectors, 4>();
  check_random_walks<MatrixShape<64, 8>, int8_t, ColumnMajor, 1, Raked, 4>();
}

template <class Map>
size_t count_covered() {
  std::set<int> covered;
  for (int thread = 0; thread < Map::kThreads; ++thread) {
    PredicatedTileAccessIterator<Tile, char, PitchLinear, 0, Map, Array<char, 1>> access(
        PitchLinear(64), nullptr, {64, 100}, thread);
    for (int i = 0; i < Map::Iterations::kCount * Map::kElementsPerAccess; ++i, ++access) {
      if (!access.valid()) continue;
      EXPECT_TRUE(covered.insert(int(reinterpret_cast<uintptr_t>(access.get()))).second);
    }
  }
  EXPECT_EQ(*covered.rbegin(), Tile::kCount - 1);
  return covered.size();
}

TEST(ThreadMap, CoversItsTileOnce) {
  using SideBySide = PitchLinearWarpRakedThreadMap<Tile, 128, PitchLinearShape<4, 8>, 2>;
  EXPECT_EQ(count_covered<Scalars>(), 512U);
  EXPECT_EQ(count_covered<Overhanging>(), 512U);
  EXPECT_EQ(count_covered<Raked>(), 512U);
  EXPECT_EQ(count_covered<SideBySide>(), 512U);
}

TEST(TileIterator, CopiesPackedElementsAndNothingElse) {
  using Iterator = PredicatedTileIterator<MatrixShape<8, 64>, int4b_t, RowMajor, 1, Vectors>;
  constexpr int kRows = 7, kColumns = 148, kPitch = 160;
  AlignedArray<int4b_t, 8 * kPitch, 16> from, to;
  to.fill(int4b_t(-8));
  for (int i = 0; i < 8 * kPitch; ++i) from[i] = int4b_t(i % 15 - 7);
  for (int thread = 0; thread < 32; ++thread) {
    Iterator source(RowMajor(kPitch), from.data(), {kRows, kColumns}, thread);
    Iterator target(RowMajor(kPitch), to.data(), {kRows, kColumns}, thread);
    for (int tile = 0; tile < 4; ++tile, ++source, ++target) {
      Iterator::Fragment fragment{};
      source.load(fragment);
      target.store(fragment);
    }
  }
  for (int i = 0; i < 8 * kPitch; ++i) {
    ASSERT_EQ(int(to[i]), i / kPitch < kRows && i % kPitch < kColumns ? i % 15 - 7 : -8) << i;
  }
}

TEST(TileIterator, AMaskOnlySwitchesAccessesOff) {
  using Iterator = PredicatedTileIterator<Tile, float, PitchLinear, 1, Vectors>;
  alignas(16) float data[64 * 11] = {};
  Iterator iterator(PitchLinear(64), data, {64, 11}, 0);
  auto loaded = [&] {
    Iterator::Fragment fragment;
    fragment.fill(1);
    iterator.load(fragment);
    return std::count(fragment.begin(), fragment.end(), 0.0F);
  };
  Iterator::Mask saved, all{~0U};
  iterator.get_mask(saved);
  iterator.set_mask(all);
  EXPECT_EQ(loaded(), 8);  // rows 0 and 2 of the 3 in the partial tile
  iterator.clear_mask();
  EXPECT_EQ(loaded(), 0);
  iterator.set_mask(saved);
  ++iterator;
  EXPECT_EQ(loaded(), 16);
  iterator.clear_mask();
  iterator.add_tile_offset({0, -1});
  EXPECT_EQ(loaded(), 0);
  iterator.enable_mask();
  EXPECT_EQ(loaded(), 8);
}

TEST(TileIteratorDeathTest, RefusesAccessesThatWouldStraddleAnEdge) {
  using Iterator = PredicatedTileIterator<Tile, float, PitchLinear, 1, Vectors>;
  alignas(16) float data[8] = {};
  EXPECT_DEATH(Iterator(PitchLinear(66), data, {64, 8}, 0), "4 elements .* pitch, 66");
  EXPECT_DEATH(Iterator(PitchLinear(64), data, {62, 8}, 0), "4 elements .* extent, 62");
  EXPECT_DEATH(Iterator(PitchLinear(64), data + 1, {64, 8}, 0), "16 bytes cannot start");
}

}  // namespace
}  // namespace tegula::iterators
