// Transposes a matrix through shared memory, so that both reads and writes run along rows.
//
//   tegula run transpose.cu [rows columns] [--time]
#include <cute/tensor.hpp>

#include "harness.hpp"

using namespace cute;

constexpr int kThreads = 256;
using BlockTile = Shape<_64, _64>;

// A column of a row-major tile lies in one bank. The swizzle XORs five bits of the row into those
// of the column, after which 32 neighbours along either axis lie in 32 banks.
using Staging = decltype(composition(Swizzle<5, 0, 6>{}, Layout<BlockTile, Stride<_64, _1>>{}));

// Two ways to lay the threads over a tile: with a warp along a row, or down a column.
using AlongRows = Layout<Shape<_4, _64>, Stride<_64, _1>>;
using DownColumns = Layout<Shape<_64, _4>, Stride<_1, _64>>;

__global__ void transpose(const float* from, float* to, int rows, int columns) {
  // Both tensors take the same coordinates. Only their strides differ, so the rest is a copy.
  const auto shape = make_shape(rows, columns);
  const auto block = make_coord(blockIdx.y, blockIdx.x);
  auto my_tile = [&](auto matrix) { return local_tile(matrix, BlockTile{}, block); };
  Tensor source = my_tile(make_tensor(make_gmem_ptr(from), shape, make_stride(columns, _1{})));
  Tensor target = my_tile(make_tensor(make_gmem_ptr(to), shape, make_stride(_1{}, rows)));
  Tensor places = my_tile(make_identity_tensor(shape));

  __shared__ float memory[cosize_v<Staging>];
  Tensor staging = make_tensor(make_smem_ptr(memory), Staging{});

  auto copy_tile = [&](auto threads, auto input, auto output) {
    auto mine = [&](auto tile) { return local_partition(tile, threads, threadIdx.x); };
    Tensor inside = lazy::transform(mine(places), [&](auto at) { return elem_less(at, shape); });
    Tensor values = make_tensor<float>(cute::shape(inside));
    copy_if(inside, mine(input), values);
    copy_if(inside, values, mine(output));
  };
  copy_tile(AlongRows{}, source, staging);
  __syncthreads();
  copy_tile(DownColumns{}, staging, target);
}

int main(int count, char** words) {
  const CommandLine line{count, words};
  const int rows = line.number(1, 70), columns = line.number(2, 131);
  Matrix<float> from(rows, columns, 1), to(columns, rows, 2);
  const dim3 grid(ceil_div(columns, size<1>(BlockTile{})), ceil_div(rows, size<0>(BlockTile{})));
  run(
      line, [&] { transpose<<<grid, kThreads>>>(from.device, to.device, rows, columns); },
      [&] {
        to.fetch();
        for (size_t i = 0; i < from.count; ++i) {
          if (from.host[i] != to(i % columns, i / columns)) return false;
        }
        return true;
      });
}
