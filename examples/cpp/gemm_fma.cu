// C = A * transpose(B) in floats, with one multiply-add at a time.
//
//   tegula run gemm_fma.cu [m n k] [--time]
//
// Every matrix product has this plan: a block takes a tile of C, stages slices of A and B in shared
// memory, and keeps its sums in registers. The later examples change only the atoms.
#include <cute/tensor.hpp>

#include "harness.hpp"

using namespace cute;

constexpr int kThreads = 256;
using BlockTile = Shape<_128, _128, _8>;  // M, N, K

// Each thread fetches 4 neighbours along K. In shared memory, M or N is contiguous instead, and the
// padding spreads the stores over the banks.
using Fetcher =
    decltype(make_tiled_copy(Copy_Atom<UniversalCopy<uint128_t>, float>{},
                             Layout<Shape<_128, _2>, Stride<_2, _1>>{}, Layout<Shape<_1, _4>>{}));
using Staging = Layout<Shape<_128, _8>, Stride<_1, Int<132>>>;

// 16 by 16 threads cover C. The permutation gives each runs of 4 rows and 4 columns, which it can
// read as vectors.
using RunsOfFour = Layout<Shape<_16, _4>, Stride<_4, _1>>;
using Mma =
    decltype(make_tiled_mma(UniversalFMA<float>{}, Layout<Shape<_16, _16>, Stride<_16, _1>>{},
                            Tile<RunsOfFour, RunsOfFour, _1>{}));

__global__ __launch_bounds__(kThreads, 2) void multiply(const float* a, const float* b, float* c,
                                                        int m, int n, int k) {
  auto matrix = [](auto* data, int rows, int columns) {
    return make_tensor(make_gmem_ptr(data), make_shape(rows, columns), make_stride(columns, _1{}));
  };
  // An X drops the axis that a matrix lacks, and `_` keeps every step along K.
  const auto block = make_coord(blockIdx.y, blockIdx.x, _);
  Tensor a_steps =
      local_tile(matrix(a, m, k), BlockTile{}, block, Step<_1, X, _1>{});  // (M, K, step)
  Tensor b_steps =
      local_tile(matrix(b, n, k), BlockTile{}, block, Step<X, _1, _1>{});  // (N, K, step)
  Tensor c_tile = local_tile(matrix(c, m, n), BlockTile{}, block, Step<_1, _1, X>{});  // (M, N)

  __shared__ __align__(16) float a_memory[cosize_v<Staging>], b_memory[cosize_v<Staging>];
  Tensor a_shared = make_tensor(make_smem_ptr(a_memory), Staging{});
  Tensor b_shared = make_tensor(make_smem_ptr(b_memory), Staging{});

  // The same tiles are shared out in two ways: one for copying, and one for multiplying.
  ThrCopy fetcher = Fetcher{}.get_slice(threadIdx.x);
  Tensor a_from = fetcher.partition_S(a_steps);
  Tensor b_from = fetcher.partition_S(b_steps);
  Tensor a_next = make_fragment_like(a_from(_, _, _, 0));
  Tensor b_next = make_fragment_like(b_from(_, _, _, 0));

  ThrMMA mma = Mma{}.get_slice(threadIdx.x);
  Tensor results = mma.partition_C(c_tile);
  Tensor sums = mma.make_fragment_C(results);
  clear(sums);

  copy(Fetcher{}, a_from(_, _, _, 0), a_next);
  copy(Fetcher{}, b_from(_, _, _, 0), b_next);
  const int steps = size<2>(a_steps);
  for (int step = 0; step < steps; ++step) {
    __syncthreads();
    copy(a_next, fetcher.partition_D(a_shared));
    copy(b_next, fetcher.partition_D(b_shared));
    __syncthreads();
    // The next slices are on their way while this one is multiplied.
    const int next = step + 1 < steps ? step + 1 : step;
    copy(Fetcher{}, a_from(_, _, _, next), a_next);
    copy(Fetcher{}, b_from(_, _, _, next), b_next);
    gemm(Mma{}, mma.partition_A(a_shared), mma.partition_B(b_shared), sums);
  }
  copy(sums, results);
}

int main(int count, char** words) {
  const CommandLine line{count, words};
  const int m = line.number(1, 128), n = line.number(2, 256), k = line.number(3, 24);
  expect(m % 128 == 0 && n % 128 == 0 && k % 8 == 0, "the sizes must be whole tiles");
  Matrix<float> a(m, k, 1), b(n, k, 2), c(m, n, 3);
  const dim3 grid(n / 128, m / 128);
  run(
      line, [&] { multiply<<<grid, kThreads>>>(a.device, b.device, c.device, m, n, k); },
      [&] { return c.fetch(), is_product(c, a, b, 0x1p-23); });
}
