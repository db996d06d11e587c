// Uses the less common parts of the runtime, and prints results that a GPU must print too.
#include <cooperative_groups.h>
#include <cuda.h>

#include <cstdio>
#include <numeric>
#include <thread>
#include <vector>

#if __CUDA_ARCH__ >= 900
#include <cuda/barrier>
#include <cuda/ptx>
#endif

namespace groups = cooperative_groups;

template <class T>
T* managed(size_t count) {
  T* memory;
  cudaMallocManaged(&memory, count * sizeof(T));
  std::iota(memory, memory + count, 0);
  return memory;
}

struct alignas(16) Odd {
  char letter;
  double number;
};
__global__ void greet(char first, Odd odd, short last) {
  printf("printf: %c %c %.2f %d %s\n", first, odd.letter, odd.number, last, "text");
}

__global__ void rotate(int* values, int rounds) {
  groups::grid_group grid = groups::this_grid();
  for (int round = 0; round < rounds; ++round) {
    int next = values[(grid.thread_rank() + 33) % grid.size()];
    grid.sync();
    values[grid.thread_rank()] = next;
    grid.sync();
  }
}

__global__ void add_one(int* value) { atomicAdd(value, 1); }

__global__ void swap_in_cluster(int* values) {
#if __CUDA_ARCH__ >= 900
  __shared__ int mine;
  groups::cluster_group cluster = groups::this_cluster();
  mine = values[blockIdx.x];
  cluster.sync();
  values[blockIdx.x] = *cluster.map_shared_rank(&mine, cluster.block_rank() ^ 1);
  cluster.sync();
#endif
}

__global__ void load_box(const __grid_constant__ CUtensorMap map, int* out) {
#if __CUDA_ARCH__ >= 900
  using Barrier = cuda::barrier<cuda::thread_scope_block>;
  __shared__ alignas(128) int box[2][4];
#pragma nv_diag_suppress static_var_with_dynamic_init
  __shared__ Barrier barrier;
  init(&barrier, 1);
  cuda::ptx::fence_proxy_async(cuda::ptx::space_shared);
  cuda::device::experimental::cp_async_bulk_tensor_2d_global_to_shared(box, &map, 4, 3, barrier);
  barrier.wait(cuda::device::barrier_arrive_tx(barrier, 1, sizeof box));
  *out = box[1][2];
#endif
}

void hopper() {
  int* values = managed<int>(64);
  CUtensorMap map;
  cuuint64_t extents[] = {8, 8}, stride = 32;
  cuuint32_t box[] = {4, 2}, steps[] = {1, 1};
  cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_INT32, 2, values, extents, &stride, box,
                         steps, {}, {}, {}, {});
  load_box<<<1, 1>>>(map, values + 63);

  cudaLaunchAttribute pairs{cudaLaunchAttributeClusterDimension};
  pairs.val.clusterDim = {2, 1, 1};
  cudaLaunchConfig_t config{4, 1, 0, nullptr, &pairs, 1};
  cudaLaunchKernelEx(&config, swap_in_cluster, values);
  cudaDeviceSynchronize();
  printf("tensor map: %d\n", values[63]);
  printf("clusters: %d %d %d %d\n", values[0], values[1], values[2], values[3]);
}

void copy_in_3d() {
  char host[2][3][4], corner[2][2][2];
  std::iota(&host[0][0][0], &host[0][0][0] + sizeof host, 0);
  cudaMemcpy3DParms up{.srcPtr = {host, 4, 4, 3}, .extent = {4, 3, 2}, .kind = cudaMemcpyDefault};
  cudaMalloc3D(&up.dstPtr, up.extent);
  cudaMemcpy3D(&up);
  cudaMemset3D(up.dstPtr, 99, {3, 2, 1});
  cudaMemcpy3DParms down{.srcPos = {2, 1, 0},
                         .srcPtr = up.dstPtr,
                         .dstPtr = {corner, 2, 2, 2},
                         .extent = {2, 2, 2},
                         .kind = cudaMemcpyDeviceToHost};
  cudaMemcpy3D(&down);
  printf("3D:");
  for (int i = 0; i < 8; ++i) printf(" %d", corner[i / 4][i / 2 % 2][i % 2]);
  printf("\n");
}

void use_pools() {
  cudaMemPool_t pool;
  uint64_t threshold = 1ull << 40, read = 0;
  cudaDeviceGetDefaultMemPool(&pool, 0);
  cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold);
  cudaMemPoolGetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &read);
  cudaMemPoolProps properties{.allocType = cudaMemAllocationTypePinned,
                              .location = {cudaMemLocationTypeDevice, 0}};
  cudaMemPoolCreate(&pool, &properties);
  int *value, count = 0;
  cudaMallocFromPoolAsync(&value, 4, pool, 0);
  cudaMemsetAsync(value, 0, 4);
  add_one<<<1, 5>>>(value);
  cudaMemcpy(&count, value, 4, cudaMemcpyDefault);
  cudaFreeAsync(value, 0);
  cudaMemPoolDestroy(pool);
  printf("pools: %d %d\n", read == threshold, count);
}

int main() {
  cudaDeviceProp device;
  cudaGetDeviceProperties(&device, 0);
  printf("sm_%d%d, %d multiprocessors\n", device.major, device.minor, device.multiProcessorCount);
  greet<<<1, 1>>>('a', {'b', 2.5}, -7);
  cudaDeviceSynchronize();

  int *values = managed<int>(160), rounds = 3;
  void* arguments[] = {&values, &rounds};
  cudaLaunchCooperativeKernel((void*)rotate, 5, 32, arguments);
  cudaDeviceSynchronize();
  printf("cooperative: %d %d\n", values[0], values[159]);

  int* count = managed<int>(1);
  {
    std::vector<std::jthread> threads;
    for (int i = 0; i < 4; ++i)
      threads.emplace_back([=] {
        for (int j = 0; j < 10; ++j) add_one<<<2, 3>>>(count);
      });
  }
  cudaDeviceSynchronize();
  printf("threads: %d\n", *count);

  copy_in_3d();
  use_pools();
  if (device.major >= 9) hopper();
  return cudaGetLastError();
}
