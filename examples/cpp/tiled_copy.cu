// Copies a matrix that is not a whole number of tiles, 16 bytes at a time.
//
//   tegula run tiled_copy.cu [rows columns] [--time]
#include <cute/tensor.hpp>

#include "harness.hpp"

using namespace cute;

using BlockTile = Shape<_32, _128>;

// An atom is one instruction. Naming a 128-bit one is a claim that every vector is aligned. Here
// 8 by 32 threads each move 1 by 4 floats, so that a warp reads 512 bytes in a row.
using Copier =
    decltype(make_tiled_copy(Copy_Atom<UniversalCopy<uint128_t>, float>{},
                             Layout<Shape<_8, _32>, Stride<_32, _1>>{}, Layout<Shape<_1, _4>>{}));

__global__ void copy_matrix(const float* from, float* to, int rows, int columns) {
  const auto shape = make_shape(rows, columns);
  const auto strides = make_stride(columns, _1{});

  // This thread's share of a matrix: (value in a vector, vector down, vector across).
  auto my_share = [](auto matrix) {
    Tensor tile = local_tile(matrix, BlockTile{}, make_coord(blockIdx.y, blockIdx.x));
    return Copier{}.get_slice(threadIdx.x).partition_S(tile);
  };
  Tensor source = my_share(make_tensor(make_gmem_ptr(from), shape, strides));
  Tensor target = my_share(make_tensor(make_gmem_ptr(to), shape, strides));

  // Each element of an identity tensor is its own coordinate. Cut up in the same way, it says where
  // each of this thread's elements lies, and so whether it exists. A vector's first speaks for it.
  Tensor places = my_share(make_identity_tensor(shape))(0, _, _);
  Tensor inside = lazy::transform(places, [&](auto place) { return elem_less(place, shape); });

  // Through registers, so that all the loads are under way before the first store.
  Tensor values = make_fragment_like(target);
  copy_if(Copier{}, inside, source, values);
  copy_if(Copier{}, inside, values, target);
}

int main(int count, char** words) {
  const CommandLine line{count, words};
  const int rows = line.number(1, 70), columns = line.number(2, 300);
  expect(columns % 4 == 0, "a row must be a whole number of vectors of 4");
  Matrix<float> from(rows, columns, 1), to(rows, columns, 2);
  const dim3 grid(ceil_div(columns, size<1>(BlockTile{})), ceil_div(rows, size<0>(BlockTile{})));
  const dim3 block(size(Copier{}));
  run(
      line, [&] { copy_matrix<<<grid, block>>>(from.device, to.device, rows, columns); },
      [&] {
        to.fetch();
        return memcmp(from.host, to.host, from.count * sizeof(float)) == 0;
      });
}
