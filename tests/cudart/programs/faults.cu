// `faults NAME right` runs a right program, and `faults NAME wrong` its twin with one fault.
#include <cassert>
#include <cstdio>
#include <map>
#include <string>

template <class T>
T* zeros(size_t count) {
  T* memory;
  cudaMalloc(&memory, count * sizeof(T));
  cudaMemset(memory, 0, count * sizeof(T));
  return memory;
}

namespace kernels {

template <class T>
__global__ void scale(const T* in, T* out, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) out[i] = 2 * in[i % 484];
}

struct Span {
  long index;
  int* data;
};
__global__ void store(Span span) { span.data[span.index] = 1; }
__global__ void store_through(int** table, long index) { table[0][index] = 1; }
__global__ void store_wide(float* at) { *reinterpret_cast<float4*>(at) = {1, 2, 3, 4}; }
__global__ void insist(int value) { assert(value < 3); }

__device__ int counts[8];
__global__ void count(int index) { atomicAdd(&counts[index], 1); }

__global__ void two_tiles(int* out, int shift) {
  __shared__ int first[32], second[32];
  first[threadIdx.x] = second[threadIdx.x] = threadIdx.x;
  __syncthreads();
  out[threadIdx.x] = first[threadIdx.x + shift] + second[31 - threadIdx.x];
}

__global__ void reverse(int* out, bool wait) {
  __shared__ int tile[64];
  tile[63 - threadIdx.x] = 0;
  __syncthreads();
  tile[threadIdx.x] = threadIdx.x + 1;
  if (wait) __syncthreads();
  out[threadIdx.x] = tile[63 - threadIdx.x];
}

__global__ void total(int* out, bool atomic) {
  if (atomic)
    atomicAdd(out, blockIdx.x + 1);
  else
    *out += blockIdx.x + 1;
}

__global__ void await_flag(volatile int* flag) {
  while (!*flag) continue;
}

__global__ void store_through(int** table) { **table = 1; }

__global__ void print_part(const char* text, int length) { printf("%.*s", length, text); }

}  // namespace kernels

using namespace kernels;

const std::map<std::string, void (*)(bool)> kCases = {
    {"overrun",
     [](bool wrong) { scale<<<4, 128>>>(zeros<float>(484), zeros<float>(484), 484 + 28 * wrong); }},
    {"neighbour",
     [](bool wrong) {
       int *mine = zeros<int>(4), *next = zeros<int>(4);
       store<<<1, 1>>>({wrong ? (long(next) - long(mine)) / 4 : 3, mine});
     }},
    {"table",
     [](bool wrong) {
       int *data = zeros<int>(64), **table = zeros<int*>(1);
       cudaMemcpy(table, &data, sizeof data, cudaMemcpyHostToDevice);
       store_through<<<1, 1>>>(table, 63 + wrong);
     }},
    {"host pointer",
     [](bool wrong) {
       static int host[4];
       if (!wrong) cudaHostRegister(host, sizeof host, 0);
       store<<<1, 1>>>({0, host});
     }},
    {"use after free",
     [](bool wrong) {
       int* data = zeros<int>(4);
       if (wrong) cudaFree(data);
       zeros<int>(4);
       store<<<1, 1>>>({0, data});
     }},
    {"misaligned", [](bool wrong) { store_wide<<<1, 1>>>(zeros<float>(16) + 4 + wrong); }},
    {"assertion", [](bool wrong) { insist<<<1, 1>>>(2 + wrong); }},
    {"variable", [](bool wrong) { count<<<1, 1>>>(7 + wrong); }},
    {"shared", [](bool wrong) { two_tiles<<<1, 32>>>(zeros<int>(32), wrong); }},
    {"shared race", [](bool wrong) { reverse<<<1, 64>>>(zeros<int>(64), !wrong); }},
    {"global race", [](bool wrong) { total<<<2, 1>>>(zeros<int>(1), !wrong); }},
    {"deadlock",
     [](bool wrong) {
       int* flag = zeros<int>(1);
       cudaMemset(flag, !wrong, 4);
       await_flag<<<1, 1>>>(flag);
     }},
    {"unwritten",
     [](bool wrong) {
       // Written by a kernel, and carried over by a copy.
       float *first, *second;
       cudaMalloc(&first, 4 * 32);
       cudaMalloc(&second, 4 * 32);
       scale<<<1, 32>>>(zeros<float>(32), first, 32 - wrong);
       cudaMemcpy(second, first, 4 * 32, cudaMemcpyDeviceToDevice);
       scale<<<1, 32>>>(second, zeros<float>(32), 32);
     }},
    {"blank copy",
     [](bool wrong) {
       int *data, host[4];
       cudaMalloc(&data, sizeof host);
       if (!wrong) store<<<1, 1>>>({2, data});
       cudaMemcpy(host, data, sizeof host, cudaMemcpyDeviceToHost);
     }},
    {"double free",
     [](bool wrong) {
       int* data = zeros<int>(4);
       for (int i = 0; i <= wrong; ++i) cudaFree(data);
     }},
    {"long copy",
     [](bool wrong) {
       int host[8];
       cudaMemcpy(host, zeros<int>(4), 16 + wrong, cudaMemcpyDeviceToHost);
     }},
    {"large block", [](bool wrong) { insist<<<1, 1024 + wrong>>>(0); }},
    {"host access",
     [](bool wrong) {
       int* data = zeros<int>(4);
       if (!wrong) cudaMallocManaged(&data, 16);
       store<<<1, 1>>>({1, data});
       cudaDeviceSynchronize();
       assert(data[1] == 1);
     }},
    {"host access among many",
     [](bool wrong) {
       // Long idle, reached through a table, and then an argument again.
       int *data = zeros<int>(4), *other = zeros<int>(4), host[4];
       for (int i = 0; i < 100; ++i) zeros<int>(4);
       for (int i = 0; i < 10; ++i) store<<<1, 1>>>({1, other});
       cudaMemcpy(host, data, sizeof host, cudaMemcpyDeviceToHost);
       int** table = zeros<int*>(1);
       cudaMemcpy(table, &data, sizeof data, cudaMemcpyHostToDevice);
       store_through<<<1, 1>>>(table);
       store<<<1, 1>>>({1, data});
       if (wrong) printf("%d", data[2]);
     }},
    {"unterminated text",
     [](bool wrong) {
       char* text = zeros<char>(1);
       cudaMemset(text, 'a', 1);
       print_part<<<1, 1>>>(text, 2 * wrong);
     }},
    {"host crash", [](bool wrong) { *(wrong ? nullptr : new volatile int) = 0; }},
    {"missing call",
     [](bool wrong) {
       cudaGraph_t graph;
       if (wrong) cudaGraphCreate(&graph, 0);
     }},
};

int main(int, char** arguments) {
  printf("started\n");
  kCases.at(arguments[1])(arguments[2] == std::string("wrong"));
  printf("finished: %d\n", cudaDeviceSynchronize());
}
