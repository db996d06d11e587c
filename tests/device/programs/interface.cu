// A product in clusters, through the headers and helpers that CuTe's users start from.
#include <cutlass/arch/barrier.h>
#include <cutlass/arch/mma_sm90.h>
#include <cutlass/device_kernel.h>
#include <cutlass/layout/pitch_linear.h>
#include <cutlass/transform/threadblock/predicated_tile_access_iterator.h>

#include <cute/pointer.hpp>
#include <cutlass/cluster_launch.hpp>
#include <cutlass/util/GPU_Clock.hpp>
#include <cutlass/util/helper_cuda.hpp>
#include <cutlass/util/print_error.hpp>

#ifndef CUTLASS_ARCH_MMA_SM90_SUPPORTED
#error "without this, programs skip their work"
#endif

using namespace cute;
using Square = Shape<_64, _64>;

static_assert(sizeof(uint_byte_t<16>) == 16 && sizeof(uint_byte_t<2>) == 2);
static_assert(is_static<Square>::value && !is_static<Shape<_64, int>>::value);
static_assert(cutlass::layout::PitchLinearShape<8, 4>::kCount == 32);

__managed__ float products[128 * 64];
__managed__ int ranks[2];

__host__ __device__ int a_at(int m, int k) { return (m + 3 * k) % 3 - 1; }
__host__ __device__ int b_at(int n, int k) { return (n * k) % 5 - 2; }

struct Multiply {
  static constexpr int MaxThreadsPerBlock = 128, MinBlocksPerMultiprocessor = 1;
  struct Params {
    float* out;
  };
  using Staged = decltype(tile_to_shape(GMMA::Layout_MN_SW128_Atom<half_t>{}, Square{}));

  __device__ void operator()(const Params& params, char*) const {
    using Barrier = cutlass::arch::ClusterBarrier;
    __shared__ __align__(1024) half_t memory[2][cosize_v<Staged>];
    __shared__ uint64_t filled;
    if (threadIdx.x == 0) Barrier::init(&filled, MaxThreadsPerBlock);
    __syncthreads();

    Tensor a = make_tensor(make_smem_ptr(memory[0]), Staged{});
    Tensor b = make_tensor(make_smem_ptr(memory[1]), Staged{});
    for (int i = threadIdx.x; i < size(a); i += MaxThreadsPerBlock) {
      a(i) = half_t(float(a_at(64 * blockIdx.x + i % 64, i / 64)));
      b(i) = half_t(float(b_at(i % 64, i / 64)));
    }
    tma_store_fence();
    Barrier::arrive(&filled);
    Barrier::wait(&filled, 0);

    TiledMMA mma = make_tiled_mma(SM90_64x64x16_F16F16F16_SS<GMMA::Major::MN, GMMA::Major::MN>{});
    ThrMMA mine = mma.get_thread_slice(threadIdx.x);
    Tensor whole = make_tensor(make_gmem_ptr(params.out), Shape<_128, _64>{});
    Tensor out = mine.partition_C(local_tile(
        whole, Shape<_64, _64, _64>{}, make_coord(blockIdx.x, 0, _), make_step(_1{}, _1{}, _)));
    Tensor sums = mine.make_fragment_C(out);
    CUTE_STATIC_ASSERT_V(size(sums) == _32{});
    clear(sums);
    warpgroup_fence_operand(sums);
    warpgroup_arrive();
    gemm(mma, mine.make_fragment_A(mine.partition_A(a)), mine.make_fragment_B(mine.partition_B(b)),
         sums);
    warpgroup_commit_batch();
    warpgroup_wait<0>();
    warpgroup_fence_operand(sums);
    for (int i = 0; i < size(sums); ++i) out(i) = float(sums(i));
    if (threadIdx.x == 0) ranks[blockIdx.x] = block_rank_in_cluster();
  }
};

int main() {
  static float right[128 * 64], zeros[128 * 64];
  for (int i = 0; i < 128 * 64; ++i)
    for (int k = 0; k < 64; ++k) right[i] += float(a_at(i % 128, k) * b_at(i / 128, k));

  device_init(0, true);
  GPU_Clock clock;
  clock.start();
  const cutlass::ClusterLaunchParams launch{dim3(2), dim3(128), dim3(2)};
  const auto* kernel = reinterpret_cast<const void*>(&cutlass::device_kernel<Multiply>);
  if (cutlass::launch_kernel_on_cluster(launch, kernel, Multiply::Params{products}) !=
      cutlass::Status::kSuccess)
    return 2;
  if (!(clock.seconds() > 0)) return 3;
  CUTE_CHECK_ERROR(cudaDeviceSynchronize());

  if (print_relative_error(128 * 64, products, right) != EXIT_SUCCESS) return 4;
  if (print_relative_error(128 * 64, zeros, right) != EXIT_FAILURE) return 5;
  printf("the blocks had the ranks %d and %d\n", ranks[0], ranks[1]);
}
