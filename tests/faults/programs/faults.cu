// The C++ cases of the tests in the folder above. The argument names one.
#include <cstring>
#include <cute/tensor.hpp>

#include "cutlass/cluster_launch.hpp"
#include "iterators.hpp"

using namespace cute;

template <class Body>
__global__ void kernel(Body body) {
  body();
}

template <class Body>
void launch(int blocks, int threads, Body body) {
  kernel<<<blocks, threads>>>(body);
  CUTE_CHECK_LAST();
}

template <class T>
T* zeros(int count) {
  T* data = nullptr;
  cudaMallocManaged(&data, count * sizeof(T));
  memset(data, 0, count * sizeof(T));
  return data;
}

template <class T>
void show(const T* data, int count) {
  for (int i = 0; i < count; ++i) printf(i + 1 < count ? "%d " : "%d\n", int(data[i]));
}

constexpr int kGiB = 1 << 30;

struct MoveAView {
  uint8_t* data;
  int stride, distance;
  __device__ void operator()() const {
    domain_offset(distance, make_tensor(make_gmem_ptr(data), make_layout(2, stride)))(0) = 100;
  }
};

template <class Rows>
struct MarkARow {
  uint8_t* data;
  Rows rows;
  int row;
  __device__ void operator()() const {
    make_tensor(make_gmem_ptr(data), make_shape(rows, _4{}), Stride<_4, _1>{})(row, 0) = 7;
  }
};

struct MarkByBlock {
  uint8_t* data;
  int stride;
  __device__ void operator()() const {
    make_tensor(make_gmem_ptr(data), make_layout(5, stride))(blockIdx.x) = blockIdx.x + 1;
  }
};

void overflow() {
  uint8_t* data = nullptr;
  cudaMalloc(&data, size_t{4} * kGiB + 1);
  auto marks_of = [&](int blocks, auto body) {
    uint8_t marks[5];
    for (size_t i = 0; i < 5; ++i) cudaMemset(data + i * kGiB, 0, 1);
    launch(blocks, 1, body);
    for (size_t i = 0; i < 5; ++i) cudaMemcpy(marks + i, data + i * kGiB, 1, cudaMemcpyDefault);
    show(marks, 5);
  };
  marks_of(1, MoveAView{data, 4, kGiB});
  marks_of(1, MarkARow<int>{data, kGiB, kGiB / 2});
  marks_of(1, MarkARow<_2>{data, {}, kGiB / 2});
  marks_of(5, MarkByBlock{data, kGiB});
}

// The threads cover all of `memory`, but the tensor only its start.
__global__ void stage_a_prefix(const short* source, short* out) {
  __shared__ __align__(16) short memory[768];
  const auto copier = make_tiled_copy(Copy_Atom<SM80_CP_ASYNC_CACHEALWAYS<uint32_t>, short>{},
                                      Layout<_384>{}, Layout<_2>{});
  auto mine = [&](auto start) {
    return copier.get_slice(threadIdx.x).partition_S(make_tensor(start, Layout<_192>{}));
  };
  fill(mine(make_smem_ptr(memory)), -1);
  const auto inside = lazy::transform(mine(counting_iterator<>{0}), [](int i) { return i < 192; });
  copy_if(copier, inside, mine(make_gmem_ptr(source)), mine(make_smem_ptr(memory)));
  cp_async_wait<0>();
  copy(mine(make_smem_ptr(memory)), mine(make_gmem_ptr(out)));
}

__global__ void copy_the_second_row(int* out) {
  __shared__ __align__(16) int memory[4];
  const auto staged = make_tensor(make_smem_ptr(memory), Layout<_4>{});
  fill(staged, 5);
  auto wanted = make_tensor<bool>(_1{});
  wanted(0) = blockIdx.x == 1;
  copy_if(Copy_Atom<UniversalCopy<uint128_t>, int>{}, wanted, staged,
          make_tensor(make_gmem_ptr(out + 4 * blockIdx.x), Layout<_4>{}));
}

void predicate() {
  short *source = zeros<short>(192), *out = zeros<short>(768);
  int* rows = zeros<int>(8);
  for (int i = 0; i < 192; ++i) source[i] = i;
  stage_a_prefix<<<1, 384>>>(source, out);
  copy_the_second_row<<<2, 1>>>(rows);
  CUTE_CHECK_LAST();
  int copied = 0, untouched = 0;
  for (int i = 0; i < 768; ++i) copied += out[i] == i, untouched += out[i] == -1;
  printf("%d copied, %d untouched\n", copied, untouched);
  show(rows, 8);
}

void describe_for_a_store(int columns, int pitch) {
  const auto matrix =
      make_tensor(zeros<int8_t>(8 * pitch), make_shape(8, columns), make_stride(pitch, _1{}));
  make_tma_copy(SM90_TMA_STORE{}, matrix, Layout<Shape<_8, _128>, Stride<_128, _1>>{});
}

__global__ void fill_a_corner(float* out, int pitch) {
  auto values = make_tensor<float>(Shape<_8, _8>{});
  for (int i = 0; i < size(values); ++i) values(i) = i + 1;
  const auto matrix = make_tensor(make_gmem_ptr(out), make_shape(9, 9), make_stride(_1{}, pitch));
  copy(values, local_tile(matrix, Shape<_8, _8>{}, make_coord(0, 0)));
}

__global__ void copy_columns(const float* source, float* out) {
  auto mine = [](auto* start) {
    const auto matrix = make_tensor(make_gmem_ptr(start), Shape<Int<129>, _2>{});
    return local_tile(matrix, Shape<_4, _1>{}, make_coord(threadIdx.x, blockIdx.x));
  };
  copy(Copy_Atom<AutoVectorizingCopy, float>{}, mine(source), mine(out));
}

void vector() {
  float *corner = zeros<float>(81), *source = zeros<float>(258), *out = zeros<float>(258);
  for (int i = 0; i < 258; ++i) source[i] = i + 1;
  fill_a_corner<<<1, 1>>>(corner, 9);
  copy_columns<<<2, 32>>>(source, out);
  CUTE_CHECK_LAST();
  show(corner, 81);
  show(out, 258);
}

struct Algebra {
  int column, extent;
  __device__ void operator()() const {
    print(coalesce(make_layout(Layout<_4>{}, complement(Layout<_4>{}, _24{}))));
    print("\n");
    const auto whole = composition(Swizzle<3, 4, 3>{}, Layout<Shape<_10, _2>, Stride<_2, _1>>{});
    for (int row = 0; row < 10; ++row) print("%d ", whole(_, column)(row));
    print("\n");
    print(right_inverse(make_layout(make_shape(_16{}, extent))));
    print("\n");
  }
};

void compose_at_run_time() {
  composition(make_layout(make_shape(4, 6, 8), make_stride(2, 3, 5)), make_layout(6, 3));
}

struct Print {
  int64_t number;
  __device__ void operator()() const {
    print(make_tuple(1, number));
    print("\n");
  }
};

__global__ void double_it(int* x) { *x *= 2; }

void stream() {
  int* x = zeros<int>(1);
  *x = 1;
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  cutlass::launch_kernel_on_cluster({dim3(1), dim3(1), dim3(1), 0, stream},
                                    reinterpret_cast<const void*>(double_it), x);
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&executable, graph, 0);
  for (const int replays : {0, 2}) {
    for (int i = 0; i < replays; ++i) cudaGraphLaunch(executable, stream);
    CUTE_CHECK_LAST();
    show(x, 1);
  }
}

// Adds up the products of ones with ones, twos, threes and fours.
template <bool kWaits>
__global__ void rewrite_a_factor(float* out) {
  using Mma = decltype(make_tiled_mma(SM90_64x8x16_F32F16F16_RS<GMMA::Major::K, GMMA::Major::K>{}));
  __shared__ __align__(1024) half_t memory[8 * 16];
  memory[threadIdx.x] = half_t(1.0F);
  tma_store_fence();
  __syncthreads();
  const auto layout = tile_to_shape(GMMA::Layout_K_INTER_Atom<half_t>{}, Shape<_8, _16>{});
  const auto right =
      Mma{}.get_slice(threadIdx.x).partition_fragment_B(make_tensor(make_smem_ptr(memory), layout));
  auto left = make_tensor<half_t>(partition_shape_A(Mma{}, Shape<_64, _16>{}));
  auto sums = partition_fragment_C(Mma{}, Shape<_64, _8>{});
  clear(sums);
#pragma unroll 1
  for (int step = 1; step <= 4; ++step) {
    fill(left, half_t(float(step)));
    warpgroup_fence_operand(sums);
    warpgroup_arrive();
    gemm(Mma{}, left, right, sums);
    warpgroup_commit_batch();
    if (kWaits) warpgroup_wait<0>();
  }
  warpgroup_wait<0>();
  warpgroup_fence_operand(sums);
  out[threadIdx.x] = sums(0);
}

template <bool kWaits>
__global__ void share_a_cell(float* out) {
  __shared__ float cell;
  if (threadIdx.x == 0) cell = 7 + out[0];  // a constant would be folded
  if (kWaits) __syncthreads();
  out[threadIdx.x] = cell;
}

void show_each_thread(void (*kernel)(float*)) {
  float* out = zeros<float>(128);
  kernel<<<1, 128>>>(out);
  CUTE_CHECK_LAST();
  show(out, 128);
}

const struct {
  const char* name;
  void (*run)();
} kCases[] = {
    {"overflow", overflow},
    {"predicate", predicate},
    {"ragged", [] { describe_for_a_store(466, 512); }},
    {"vector", vector},
    {"pitch", [] { describe_for_a_store(1008, 1022); }},
    {"iterator", tiles::move},
    {"algebra", [] { launch(1, 1, Algebra{0, 5}); }},
    {"composition", compose_at_run_time},
    {"print", [] { launch(1, 1, Print{42}), launch(1, 1, Print{(int64_t{1} << 40) + 42}); }},
    {"stream", stream},
    {"factor", [] { show_each_thread(rewrite_a_factor<true>); }},
    {"factor in flight", [] { show_each_thread(rewrite_a_factor<false>); }},
    {"cell", [] { show_each_thread(share_a_cell<true>); }},
    {"cell without a barrier", [] { show_each_thread(share_a_cell<false>); }},
};

int main(int count, char** arguments) {
  for (const auto& [name, run] : kCases) {
    if (count == 2 && strcmp(arguments[1], name) == 0) return run(), 0;
  }
  return 2;
}
