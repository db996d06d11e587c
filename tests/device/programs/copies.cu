// Copies with predicates, pipelines and TMA, and prints how many elements of each copy are wrong.
#include <cute/tensor.hpp>

#include "cutlass/cluster_launch.hpp"
#include "cutlass/pipeline/pipeline.hpp"

using namespace cute;

constexpr int kCount = 4096;
__managed__ __align__(128) int input[kCount], output[kCount];

template <class Launch, class Expected>
void check(const char* name, Launch launch, Expected expected) {
  for (int i = 0; i < kCount; ++i) input[i] = i, output[i] = -1;
  launch();
  CUTE_CHECK_LAST();
  int wrong = 0;
  for (int i = 0; i < kCount; ++i) wrong += output[i] != expected(i);
  printf("%s: %d wrong\n", name, wrong);
}

// The source ends in the middle of an atom, so a stray read is a fault.
template <class Operation>
__global__ void copy_prefix(const int* from, int count) {
  __shared__ __align__(16) int memory[128];
  TiledCopy copier = make_tiled_copy(Copy_Atom<Operation, int>{}, Layout<_16>{}, Layout<_4>{});
  auto mine = [&](auto start) {
    return copier.get_slice(threadIdx.x).partition_S(make_tensor(start, Layout<_128>{}));
  };
  Tensor inside = lazy::transform(mine(counting_iterator<>{0}), [&](int i) { return i < count; });
  Tensor staged = mine(make_smem_ptr(memory));
  fill(staged, -2);
  copy_if(copier, inside, mine(make_gmem_ptr(from)), staged);
  cp_async_wait<0>();
  copy(staged, mine(make_gmem_ptr(output)));
}

// Mode 0 is left out of this predicate: one entry speaks for a whole atom.
__global__ void copy_odd_columns() {
  Tensor from = make_tensor(make_gmem_ptr(input), Shape<_4, _8>{});
  Tensor odd =
      lazy::transform(make_tensor(counting_iterator<>{0}, _8{}), [](int i) { return i % 2 == 1; });
  copy_if(Copy_Atom<UniversalCopy<uint128_t>, int>{}, odd, from,
          make_tensor(make_gmem_ptr(output), from.layout()));
}

__global__ void pass_through_a_ring() {
  using Pipeline = cutlass::PipelineAsync<3>;
  __shared__ Pipeline::SharedStorage barriers;
  __shared__ int stages[3][32];
  Pipeline pipeline(barriers, {.producer_arv_count = 32, .consumer_arv_count = 32});
  __syncthreads();
  const int lane = threadIdx.x % 32;
  auto state =
      threadIdx.x < 32 ? cutlass::make_producer_start_state<Pipeline>() : Pipeline::PipelineState();
  for (int i = lane; i < kCount; i += 32, state.advance(1)) {
    if (threadIdx.x < 32) {
      pipeline.producer_acquire(state, pipeline.producer_try_acquire(state));
      stages[state.index()][lane] = input[i];
      pipeline.producer_commit(state);
    } else {
      pipeline.consumer_wait(state, pipeline.consumer_test_wait(state));
      output[i] = stages[state.index()][31 - lane];
      pipeline.consumer_release(state);
    }
  }
}

// A tile is two boxes, and each block of a pair loads half of each for both. Both add it to the
// output.
using Tile2 = Shape<_16, _32>;
using Staging = decltype(tile_to_shape(GMMA::Layout_K_SW64_Atom<int>{}, Tile2{}));
const auto kShape = make_shape(20, 40, 3);

template <class Load, class Add, class Extents>
__global__ void add_twice(CUTLASS_GRID_CONSTANT const Load load,
                          CUTLASS_GRID_CONSTANT const Add add, Extents extents) {
  __shared__ __align__(1024) int memory[cosize_v<Staging>];
  __shared__ cutlass::arch::ClusterTransactionBarrier barrier;
  Tensor staged = make_tensor(make_smem_ptr(memory), Staging{});
  const auto at = make_coord(blockIdx.y % 2, blockIdx.y / 2, blockIdx.z);
  Tensor from = local_tile(load.get_tma_tensor(extents), Tile2{}, at);
  Tensor to = local_tile(add.get_tma_tensor(extents), Tile2{}, at);
  barrier.init(1);
  cluster_sync();

  const int rank = block_rank_in_cluster();
  const uint16_t mask = create_tma_multicast_mask<0>(Layout<Shape<_2, _1>>{}, make_coord(rank, 0));
  barrier.arrive_and_expect_tx(sizeof(memory));
  copy(load.with(reinterpret_cast<uint64_t&>(barrier), mask, TMA::CacheHintSm90::EVICT_FIRST),
       load.get_slice(rank).partition_S(from), load.get_slice(rank).partition_D(staged));
  barrier.wait(0);
  copy(add, add.get_slice(0).partition_S(staged), add.get_slice(0).partition_D(to));
  tma_store_arrive();
  tma_store_wait<0>();
  cluster_sync();
}

void launch_add_twice() {
  const auto layout = make_layout(kShape, make_stride(48, _1{}, 1024));
  const auto load = make_tma_copy(SM90_TMA_LOAD_MULTICAST{}, make_tensor(&input[0], layout),
                                  Staging{}, Tile2{}, _2{});
  const auto add = make_tma_copy(SM90_TMA_REDUCE_ADD{}, make_tensor(&output[0], layout), Staging{});
  auto* kernel = add_twice<decltype(load), decltype(add), decltype(kShape)>;
  const auto status = cutlass::launch_kernel_on_cluster(
      {dim3(2, 4, 3), dim3(1), dim3(2)}, reinterpret_cast<const void*>(kernel), load, add, kShape);
  if (status != cutlass::Status::kSuccess) exit(1);
}

int main() {
  constexpr int kPrefix = 71;
  int* prefix;
  cudaMallocManaged(&prefix, kPrefix * sizeof(int));
  for (int i = 0; i < kPrefix; ++i) prefix[i] = i;
  auto prefix_then = [](int rest) {
    return [=](int i) { return i < kPrefix ? i : i < 128 ? rest : -1; };
  };
  check(
      "plain", [&] { copy_prefix<UniversalCopy<uint128_t>><<<1, 16>>>(prefix, kPrefix); },
      prefix_then(-2));
  check(
      "cp.async",
      [&] { copy_prefix<SM80_CP_ASYNC_CACHEALWAYS<uint64_t>><<<1, 16>>>(prefix, kPrefix); },
      prefix_then(-2));
  check(
      "zero fill",
      [&] { copy_prefix<SM80_CP_ASYNC_CACHEGLOBAL_ZFILL<uint128_t>><<<1, 16>>>(prefix, kPrefix); },
      prefix_then(0));
  check(
      "by atom", [] { copy_odd_columns<<<1, 1>>>(); },
      [](int i) { return i < 32 && i / 4 % 2 ? i : -1; });
  check("ring", [] { pass_through_a_ring<<<1, 64>>>(); }, [](int i) { return i ^ 31; });
  check("TMA", launch_add_twice, [](int i) {
    return i < 3 * 1024 && i % 1024 / 48 < 20 && i % 1024 % 48 < 40 ? 2 * i - 1 : -1;
  });
}
