// C = A * transpose(B) in bfloat16, with Hopper's TMA and wgmma.
//
//   tegula run gemm_hopper.cu [m n k] [--time]
//
// A block stays on its multiprocessor and takes tile after tile of C. One thread has TMA fill a
// ring of stages. Two warpgroups multiply straight from there, 64 rows each. The two blocks of a
// cluster work one above the other, and each loads half of their common B for both. TMA reads zeros
// beyond the edges of a matrix and writes nothing there, so no predicate is needed.
#include <cute/tensor.hpp>

#include "cutlass/arch/reg_reconfig.h"
#include "cutlass/pipeline/sm90_pipeline.hpp"
#include "harness.hpp"

using namespace cute;

using Element = bfloat16_t;
constexpr int kStages = 4, kCluster = 2, kGroups = 2, kThreads = 128 * (1 + kGroups);
constexpr int kBand = 8;  // rows of clusters' tiles that are walked together, for the L2 cache
using TileA = Shape<_128, _64>;
using TileB = Shape<_256, _64>;
using Piece = Shape<_64, _64>;  // of C: what a warpgroup stores at a time

// TMA writes, and wgmma reads, rows of 128 bytes in a swizzle that is built into the hardware.
template <class Tile, int Count>
using Staged =
    decltype(tile_to_shape(GMMA::Layout_K_SW128_Atom<Element>{}, append(Tile{}, Int<Count>{})));
using StagesA = Staged<TileA, kStages>;
using StagesB = Staged<TileB, kStages>;
using Pieces = Staged<Piece, 2 * kGroups>;

using Mma =
    decltype(make_tiled_mma(SM90_64x256x16_F32BF16BF16_SS<GMMA::Major::K, GMMA::Major::K>{}));
using Pipeline = cutlass::PipelineTmaAsync<kStages>;

struct Shared {
  ArrayEngine<Element, cosize_v<StagesA>> a;
  ArrayEngine<Element, cosize_v<StagesB>> b;
  ArrayEngine<Element, cosize_v<Pieces>> c;
  Pipeline::SharedStorage barriers;
};

struct Problem {
  int m, n, k;

  __host__ __device__ int rows() const { return ceil_div(m, kCluster * size<0>(TileA{})); }
  __host__ __device__ int columns() const { return ceil_div(n, size<0>(TileB{})); }
  __device__ int steps() const { return ceil_div(k, size<1>(TileA{})); }

  /// Calls `work(row, column)` for each tile of this block. They run down a band, then across it.
  template <class Work>
  __device__ __forceinline__ void for_my_tiles(Work work) const {
    for (int i = blockIdx.x / kCluster; i < rows() * columns(); i += gridDim.x / kCluster) {
      const int top = i / (kBand * columns()) * kBand, within = i % (kBand * columns());
      const int height = rows() - top < kBand ? rows() - top : kBand;
      work((top + within % height) * kCluster + int(blockIdx.x % kCluster), within / height);
    }
  }
};

/// A matrix as (tile, row, column) and its stages as (tile, stage), in the order that TMA moves
/// them. The matrix holds coordinates, not data. Of a tile for `Blocks` blocks, `block` gets its
/// share.
template <class Tile, int Blocks = 1, class Atom, class Stages>
__device__ auto for_tma(const Atom& atom, int rows, int columns, Stages stages, int block = 0) {
  Tensor tiles = tiled_divide(atom.get_tma_tensor(make_shape(rows, columns)), Tile{});
  return tma_partition(atom, block, Layout<Int<Blocks>>{}, group_modes<0, 2>(stages), tiles);
}

template <class LoadA, class LoadB>
__device__ __forceinline__ void produce(Problem problem, Shared& shared, Pipeline& pipeline,
                                        const LoadA& load_a, const LoadB& load_b) {
  Tensor a_stages = make_tensor(make_smem_ptr(shared.a.begin()), StagesA{});
  Tensor b_stages = make_tensor(make_smem_ptr(shared.b.begin()), StagesB{});
  const auto a = for_tma<TileA>(load_a, problem.m, problem.k, a_stages);
  const auto b =
      for_tma<TileB, kCluster>(load_b, problem.n, problem.k, b_stages, blockIdx.x % kCluster);
  Tensor a_from = get<0>(a);
  Tensor a_to = get<1>(a);
  Tensor b_from = get<0>(b);
  Tensor b_to = get<1>(b);

  constexpr uint16_t kAllBlocks = (1 << kCluster) - 1;
  auto free = cutlass::make_producer_start_state<Pipeline>();
  problem.for_my_tiles([&](int row, int column) {
    for (int step = 0; step < problem.steps(); ++step, ++free) {
      pipeline.producer_acquire(free);
      uint64_t& barrier = *pipeline.producer_get_barrier(free);
      copy(load_a.with(barrier), a_from(_, row, step), a_to(_, free.index()));
      copy(load_b.with(barrier, kAllBlocks), b_from(_, column, step), b_to(_, free.index()));
    }
  });
  pipeline.producer_tail(free);
}

/// Sends a warpgroup's sums through shared memory, filling one piece while TMA reads the other.
template <class Sums, class Store>
__device__ __forceinline__ void write_out(Problem problem, Shared& shared, const Store& store,
                                          const Sums& sums, int group, int row, int column) {
  const int thread = threadIdx.x % 128;
  Tensor pieces = make_tensor(make_smem_ptr(shared.c.begin()), Pieces{});
  auto [targets, sources] = for_tma<Piece>(store, problem.m, problem.n, pieces);
  TiledCopy spill = make_tiled_copy_C_atom(Copy_Atom<SM90_U32x4_STSM_N, Element>{}, Mma{});
  Tensor mine = spill.get_slice(thread).partition_D(pieces);
  Tensor rounded = make_tensor<Element>(shape(mine(_, _, _, 0)));

  constexpr int kAcross = size<0>(TileB{}) / size<1>(Piece{});
  CUTE_UNROLL
  for (int piece = 0; piece < kAcross; ++piece) {
    CUTE_UNROLL
    for (int i = 0; i < size(rounded); ++i) rounded(i) = Element(sums(piece * size(rounded) + i));
    const int slot = 2 * group + piece % 2;
    if (thread == 0) tma_store_wait<1>();
    cutlass::arch::NamedBarrier::sync(128, group);
    copy(spill, rounded, mine(_, _, _, slot));
    tma_store_fence();
    cutlass::arch::NamedBarrier::sync(128, group);
    if (thread == 0) {
      copy(store, sources(_, slot), targets(_, row * kGroups + group, column * kAcross + piece));
      tma_store_arrive();
    }
  }
}

template <class Store>
__device__ __forceinline__ void consume(Problem problem, Shared& shared, Pipeline& pipeline,
                                        const Store& store, int group) {
  Tensor a_stages = make_tensor(make_smem_ptr(shared.a.begin()), StagesA{});
  Tensor b_stages = make_tensor(make_smem_ptr(shared.b.begin()), StagesB{});
  Tensor my_rows = local_tile(a_stages, Piece{}, make_coord(group, 0));

  // These fragments hold no data, only descriptors of where it lies: (1, M or N, K, stage).
  Mma mma;
  ThrMMA slice = mma.get_slice(0);
  Tensor a = slice.make_fragment_A(slice.partition_A(my_rows));
  Tensor b = slice.make_fragment_B(slice.partition_B(b_stages));
  Tensor sums = partition_fragment_C(mma, Shape<_64, _256>{});

  Pipeline::PipelineState full, done;
  problem.for_my_tiles([&](int row, int column) {
    mma.accumulate_ = GMMA::ScaleOut::Zero;
    CUTE_NO_UNROLL
    for (int step = 0; step < problem.steps(); ++step) {
      pipeline.consumer_wait(full);
      warpgroup_fence_operand(sums);
      warpgroup_arrive();
      CUTE_UNROLL
      for (int k = 0; k < size<2>(a); ++k) {
        gemm(mma, a(_, _, k, full.index()), b(_, _, k, full.index()), sums);
        mma.accumulate_ = GMMA::ScaleOut::One;
      }
      warpgroup_commit_batch();
      // With one step always in flight, the tensor cores never wait for this loop.
      warpgroup_wait<1>();
      if (step > 0) pipeline.consumer_release(done);
      done = full;
      ++full;
    }
    warpgroup_wait<0>();
    warpgroup_fence_operand(sums);
    pipeline.consumer_release(done);
    write_out(problem, shared, store, sums, group, row, column);
  });
  tma_store_wait<0>();
}

template <class LoadA, class LoadB, class Store>
__global__ __cluster_dims__(kCluster)
    __launch_bounds__(kThreads, 1) void multiply(Problem problem,
                                                 __grid_constant__ const LoadA load_a,
                                                 __grid_constant__ const LoadB load_b,
                                                 __grid_constant__ const Store store) {
  extern __shared__ __align__(1024) char memory[];
  Shared& shared = *reinterpret_cast<Shared*>(memory);
  const int group = cutlass::canonical_warp_group_idx();
  if (threadIdx.x == 32) {
    prefetch_tma_descriptor(load_a.get_tma_descriptor());
    prefetch_tma_descriptor(load_b.get_tma_descriptor());
    prefetch_tma_descriptor(store.get_tma_descriptor());
  }

  Pipeline::Params params;
  params.transaction_bytes = (size(TileA{}) + size(TileB{})) * sizeof(Element);
  params.role =
      group == 0 ? Pipeline::ThreadCategory::Producer : Pipeline::ThreadCategory::Consumer;
  params.is_leader = group == 0;
  params.num_consumers = 128 * kGroups;
  Pipeline pipeline(shared.barriers, params, Shape<Int<kCluster>, _1, _1>{});
  cluster_sync();

  if (group == 0) {
    cutlass::arch::warpgroup_reg_dealloc<40>();
    if (cutlass::canonical_warp_idx_sync() == 0 && elect_one_sync()) {
      produce(problem, shared, pipeline, load_a, load_b);
    }
  } else {
    cutlass::arch::warpgroup_reg_alloc<232>();
    consume(problem, shared, pipeline, store, group - 1);
  }
}

int main(int count, char** words) {
  const CommandLine line{count, words};
  const Problem problem{line.number(1, 200), line.number(2, 264), line.number(3, 328)};
  Matrix<Element> a(problem.m, problem.k, 1), b(problem.n, problem.k, 2),
      c(problem.m, problem.n, 3);

  // A TMA atom holds a tensor map, made on the host, of a whole matrix and one tile's layout.
  auto tensor = [](const Matrix<Element>& matrix) {
    return make_tensor(make_gmem_ptr(matrix.device), make_shape(matrix.rows, matrix.columns),
                       make_stride(matrix.columns, _1{}));
  };
  Copy_Atom load_a = make_tma_atom(SM90_TMA_LOAD{}, tensor(a), StagesA{}(_, _, 0), TileA{});
  Copy_Atom load_b = make_tma_atom(SM90_TMA_LOAD_MULTICAST{}, tensor(b), StagesB{}(_, _, 0),
                                   TileB{}, Int<kCluster>{});
  Copy_Atom store = make_tma_atom(SM90_TMA_STORE{}, tensor(c), Pieces{}(_, _, 0), Piece{});

  auto* kernel = multiply<decltype(load_a), decltype(load_b), decltype(store)>;
  expect(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, sizeof(Shared)));
  int multiprocessors;
  expect(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
  const int blocks =
      kCluster * cute::min(multiprocessors / kCluster, problem.rows() * problem.columns());
  run(
      line, [&] { kernel<<<blocks, kThreads, sizeof(Shared)>>>(problem, load_a, load_b, store); },
      [&] { return c.fetch(), is_product(c, a, b, 0x1p-8); });
}
