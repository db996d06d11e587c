// C = A * transpose(B) from halves into floats, on the tensor cores of Ampere or later.
//
//   tegula run gemm_mma.cu [m n k] [--time]
//
// Three atoms do the work. cp.async fills a ring of stages in shared memory, ldmatrix takes
// fragments from there to registers, and mma.sync multiplies them.
#include <cute/tensor.hpp>

#include "harness.hpp"

using namespace cute;

constexpr int kThreads = 128, kStages = 3;
using BlockTile = Shape<_128, _128, _64>;  // M, N, K

// A row of a stage is 128 bytes, so the 8 rows that ldmatrix reads together would share 4 banks.
// The swizzle permutes the 16-byte pieces of each row differently.
using Swizzled =
    decltype(composition(Swizzle<3, 3, 3>{}, Layout<Shape<_8, _64>, Stride<_64, _1>>{}));
using Stages = decltype(tile_to_shape(Swizzled{}, Shape<_128, _64, Int<kStages>>{}));

using Fetcher =
    decltype(make_tiled_copy(Copy_Atom<SM80_CP_ASYNC_CACHEGLOBAL<uint128_t>, half_t>{},
                             Layout<Shape<_16, _8>, Stride<_8, _1>>{}, Layout<Shape<_1, _8>>{}));
using Loader = Copy_Atom<SM75_U32x4_LDSM_N, half_t>;

// 2 by 2 warps. The tile is two atoms wide for each, so that ldmatrix has four matrices of B to
// load.
using Mma = decltype(make_tiled_mma(SM80_16x8x16_F32F16F16F32_TN{}, Layout<Shape<_2, _2>>{},
                                    Tile<_32, _32, _16>{}));

struct Shared {
  ArrayEngine<half_t, cosize_v<Stages>> a, b;
};

__global__ __launch_bounds__(kThreads) void multiply(const half_t* a, const half_t* b, float* c,
                                                     int m, int n, int k) {
  auto matrix = [](auto* data, int rows, int columns) {
    return make_tensor(make_gmem_ptr(data), make_shape(rows, columns), make_stride(columns, _1{}));
  };
  const auto block = make_coord(blockIdx.y, blockIdx.x, _);
  Tensor a_steps = local_tile(matrix(a, m, k), BlockTile{}, block, Step<_1, X, _1>{});
  Tensor b_steps = local_tile(matrix(b, n, k), BlockTile{}, block, Step<X, _1, _1>{});
  Tensor c_tile = local_tile(matrix(c, m, n), BlockTile{}, block, Step<_1, _1, X>{});

  extern __shared__ __align__(128) char memory[];
  Shared& shared = *reinterpret_cast<Shared*>(memory);
  Tensor a_stages = make_tensor(make_smem_ptr(shared.a.begin()), Stages{});
  Tensor b_stages = make_tensor(make_smem_ptr(shared.b.begin()), Stages{});

  ThrCopy fetcher = Fetcher{}.get_slice(threadIdx.x);
  Tensor a_from = fetcher.partition_S(a_steps);
  Tensor b_from = fetcher.partition_S(b_steps);
  Tensor a_to = fetcher.partition_D(a_stages);
  Tensor b_to = fetcher.partition_D(b_stages);
  const int steps = size<2>(a_steps);
  // Each step makes one group of copies, even if it is empty, so that waits can count them.
  auto fetch = [&](int step, int stage) {
    if (step < steps) {
      copy(Fetcher{}, a_from(_, _, _, step), a_to(_, _, _, stage));
      copy(Fetcher{}, b_from(_, _, _, step), b_to(_, _, _, stage));
    }
    cp_async_fence();
  };

  ThrMMA mma = Mma{}.get_slice(threadIdx.x);
  Tensor a_values = mma.partition_fragment_A(a_stages(_, _, 0));  // (value, M, K)
  Tensor b_values = mma.partition_fragment_B(b_stages(_, _, 0));  // (value, N, K)
  Tensor results = mma.partition_C(c_tile);
  Tensor sums = mma.make_fragment_C(results);
  clear(sums);

  // These copies deliver what the MMA wants. `retile_D` renumbers its registers as they see them.
  ThrCopy a_loader = make_tiled_copy_A(Loader{}, Mma{}).get_slice(threadIdx.x);
  ThrCopy b_loader = make_tiled_copy_B(Loader{}, Mma{}).get_slice(threadIdx.x);
  Tensor a_rows = a_loader.partition_S(a_stages);
  Tensor b_rows = b_loader.partition_S(b_stages);
  Tensor a_loaded = a_loader.retile_D(a_values);
  Tensor b_loaded = b_loader.retile_D(b_values);

  CUTE_UNROLL
  for (int step = 0; step < kStages - 1; ++step) fetch(step, step);
  for (int step = 0, stage = 0, free = kStages - 1; step < steps; ++step) {
    cp_async_wait<kStages - 2>();
    __syncthreads();  // Now this stage is full, and everyone has finished with the last.
    fetch(step + kStages - 1, free);
    CUTE_UNROLL
    for (int slice = 0; slice < size<2>(a_values); ++slice) {
      copy(Loader{}, a_rows(_, _, slice, stage), a_loaded(_, _, slice));
      copy(Loader{}, b_rows(_, _, slice, stage), b_loaded(_, _, slice));
      gemm(Mma{}, a_values(_, _, slice), b_values(_, _, slice), sums);
    }
    free = stage;
    stage = stage + 1 == kStages ? 0 : stage + 1;
  }
  // Each thread holds pairs of neighbours.
  copy(Copy_Atom<UniversalCopy<uint64_t>, float>{}, sums, results);
}

int main(int count, char** words) {
  const CommandLine line{count, words};
  const int m = line.number(1, 128), n = line.number(2, 256), k = line.number(3, 320);
  expect(m % 128 == 0 && n % 128 == 0 && k % 64 == 0, "the sizes must be whole tiles");
  Matrix<half_t> a(m, k, 1), b(n, k, 2);
  Matrix<float> c(m, n, 3);
  expect(
      cudaFuncSetAttribute(multiply, cudaFuncAttributeMaxDynamicSharedMemorySize, sizeof(Shared)));
  const dim3 grid(n / 128, m / 128);
  run(
      line,
      [&] { multiply<<<grid, kThreads, sizeof(Shared)>>>(a.device, b.device, c.device, m, n, k); },
      [&] { return c.fetch(), is_product(c, a, b, 0x1p-23); });
}
