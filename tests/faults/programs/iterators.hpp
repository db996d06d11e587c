// Moves tile iterators diagonally through a matrix, and copies a ragged one in a zigzag.
#pragma once

#include <cstdio>

#include "cutlass/cutlass.h"
#include "cutlass/transform/pitch_linear_thread_map.h"
#include "cutlass/transform/threadblock/predicated_tile_iterator.h"

namespace tiles {

using namespace cutlass;
using namespace cutlass::transform;
using namespace cutlass::transform::threadblock;

constexpr int kPitch = 1000;
using Tile = layout::PitchLinearShape<64, 8>;

template <int Rank>
__global__ void move_diagonally(float* matrix) {
  using Map = PitchLinearStripminedThreadMap<Tile, 32>;
  using Iterator =
      PredicatedTileAccessIterator<Tile, float, layout::PitchLinear, Rank, Map, Array<float, 1>>;
  const typename Iterator::Params params(layout::PitchLinear{kPitch});
  Iterator once(params, matrix, {256, 64}, 0), twice = once;
  once.add_tile_offset({1, 1});
  twice.add_tile_offset({1 - Rank, Rank});
  twice.add_tile_offset({1, 1});
  printf("%d %d\n", int(once.get()->data() - matrix), int(twice.get()->data() - matrix));

  if (Rank == 1) return;
  Iterator edge(params, matrix, {256, 12}, 0);
  edge.add_tile_offset({1, 1});
  for (int i = 0; i < Map::Iterations::kCount; ++i, ++edge) printf("%d", edge.valid());
  printf("\n");
}

constexpr int kRows = 19, kColumns = 200;

// The walk overshoots the matrix on every side.
__global__ void copy_in_a_zigzag(const half_t* from, half_t* to) {
  using Map = PitchLinearWarpRakedThreadMap<Tile, 64, layout::PitchLinearShape<8, 4>, 8>;
  using Shape = MatrixShape<8, 64>;
  const layout::RowMajor rows(kColumns);
  PredicatedTileIterator<Shape, const half_t, layout::RowMajor, 1, Map> source(
      rows, from, {kRows, kColumns}, threadIdx.x);
  PredicatedTileIterator<Shape, half_t, layout::RowMajor, 1, Map> target(
      rows, to, {kRows, kColumns}, threadIdx.x);
  source.add_tile_offset({-1, -1});
  target.add_tile_offset({-1, -1});
  for (int step = 0; step < 5 * 6; ++step) {
    decltype(source)::Fragment fragment;
    source.load(fragment);
    target.store(fragment);
    const MatrixCoord move =
        step % 6 == 5 ? MatrixCoord(1, 0) : MatrixCoord(0, step / 6 % 2 ? -1 : 1);
    source.add_tile_offset(move);
    target.add_tile_offset(move);
  }
}

inline void move() {
  float* matrix;
  cudaMalloc(&matrix, 64 * kPitch * sizeof(float));
  move_diagonally<0><<<1, 1>>>(matrix);
  move_diagonally<1><<<1, 1>>>(matrix);

  half_t *from, *to;
  cudaMallocManaged(&from, kRows * kColumns * sizeof(half_t));
  cudaMallocManaged(&to, kRows * kColumns * sizeof(half_t));
  for (int i = 0; i < kRows * kColumns; ++i) from[i] = half_t(i % 2039 + 1), to[i] = half_t(0);
  copy_in_a_zigzag<<<1, 64>>>(from, to);
  CUTE_CHECK_LAST();
  int copied = 0;
  for (int i = 0; i < kRows * kColumns; ++i) copied += to[i] == from[i];
  printf("%d\n", copied);
}

}  // namespace tiles
