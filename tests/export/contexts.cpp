// Calls an export from fresh threads at once, inside a graph, and after its context is destroyed.
#include <cuda_runtime_api.h>

#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

#include "scale.h"

namespace {

void require(bool holds, const char* what) {
  if (holds) return;
  std::printf("failed: %s\n", what);
  std::exit(1);
}

void check(cudaError_t result) { require(result == cudaSuccess, cudaGetErrorString(result)); }

float* ones() {
  const std::vector<float> values(8, 1);
  void* memory = nullptr;
  check(cudaMalloc(&memory, 32));
  check(cudaMemcpy(memory, values.data(), 32, cudaMemcpyHostToDevice));
  return static_cast<float*>(memory);
}

void twice(float* row, cudaStream_t stream) {
  tegula_error error;
  require(scale({row, {1, 8}, {8, 1}}, 2, stream, &error) == TEGULA_OK, error.message);
}

void expect(const float* row, float wanted, const char* what) {
  std::vector<float> values(8);
  check(cudaDeviceSynchronize());
  check(cudaMemcpy(values.data(), row, 32, cudaMemcpyDeviceToHost));
  require(values == std::vector<float>(8, wanted), what);
}

/// The stand-in cannot capture an allocation.
void in_memory_of_a_graph(float* row, cudaStream_t stream) {
  void* own = nullptr;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  check(cudaMallocAsync(&own, 32, stream));
  check(cudaMemcpyAsync(own, row, 32, cudaMemcpyDeviceToDevice, stream));
  twice(static_cast<float*>(own), stream);
  check(cudaMemcpyAsync(row, own, 32, cudaMemcpyDeviceToDevice, stream));
  check(cudaFreeAsync(own, stream));
  check(cudaStreamEndCapture(stream, &graph));
  check(cudaGraphInstantiate(&executable, graph, 0));
  check(cudaGraphLaunch(executable, stream));
  expect(row, 16, "a graph's own memory");
}

}  // namespace

/// Any argument says that the GPU is real.
int main(int count, char**) {
  std::vector<float*> rows(8);
  for (float*& row : rows) row = ones();
  std::vector<std::thread> threads;
  threads.reserve(rows.size());
  for (float* row : rows) {
    threads.emplace_back([row] {
      for (int turn = 0; turn < 10; ++turn) twice(row, nullptr);
    });
  }
  for (std::thread& thread : threads) thread.join();
  for (const float* row : rows) expect(row, 1024, "threads");

  // The new context has no module yet, so the first call loads it during the capture.
  check(cudaDeviceReset());
  float* row = ones();
  cudaStream_t stream = nullptr;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  check(cudaStreamCreate(&stream));
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  twice(row, stream);
  check(cudaStreamEndCapture(stream, &graph));
  check(cudaGraphInstantiate(&executable, graph, 0));
  expect(row, 1, "a capture runs nothing");
  for (int turn = 0; turn < 3; ++turn) check(cudaGraphLaunch(executable, stream));
  expect(row, 8, "a graph");
  if (count > 1) in_memory_of_a_graph(row, stream);

  require(scale_load(nullptr) == TEGULA_OK, "loading");
  require(scale({row, {1, 7}, {8, 1}}, 2, stream, nullptr) == TEGULA_BAD_ARGUMENT, "no message");
  const tegula_float32_2d writable{row, {1, 8}, {8, 1}};
  const tegula_const_float32_2d readable = writable;
  require(readable.shape[1] == 8 && readable.strides[0] == 8, "a tensor converts to const");
  std::printf("done\n");
}
