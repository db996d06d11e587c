// Calls two exported kernels: scales a matrix, sums its rows, and then passes a bad argument.
#include <cuda_runtime_api.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

#include "scale.h"
#include "sum_rows.h"

namespace {

void require(bool holds, const char* complaint) {
  if (holds) return;
  std::fprintf(stderr, "%s\n", complaint);
  std::exit(1);
}

void check(cudaError_t result) { require(result == cudaSuccess, cudaGetErrorString(result)); }

float* to_device(const std::vector<float>& values) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, values.size() * sizeof(float)));
  check(cudaMemcpy(memory, values.data(), values.size() * sizeof(float), cudaMemcpyHostToDevice));
  return static_cast<float*>(memory);
}

}  // namespace

int main() {
  constexpr size_t kRows = 37, kColumns = 1000;
  std::vector<float> values(kRows * kColumns), sums(kRows), expected(kRows);
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = static_cast<float>(i % 17);
    expected[i / kColumns] += 2 * values[i];
  }
  float *matrix = to_device(values), *totals = to_device(sums);
  cudaStream_t stream = nullptr;
  check(cudaStreamCreate(&stream));

  tegula_error error;
  tegula_status status = scale({matrix, {kRows, kColumns}, {kColumns, 1}}, 2, stream, &error);
  require(status == TEGULA_OK, error.message);
  status = sum_rows({matrix, values.size()}, {totals, kRows}, kRows, kColumns, stream, &error);
  require(status == TEGULA_OK, error.message);

  check(cudaStreamSynchronize(stream));
  check(cudaMemcpy(sums.data(), totals, kRows * sizeof(float), cudaMemcpyDeviceToHost));
  require(sums == expected, "the sums are wrong");
  std::printf("all %zu sums are right\n", kRows);

  // Rows of 999 elements are no whole number of vectors, so nothing is launched.
  status = scale({matrix, {kRows, 999}, {kColumns, 1}}, 2, stream, &error);
  require(status == TEGULA_BAD_ARGUMENT, "a bad argument was taken");
  std::printf("refused: %s\n", error.message);

  check(cudaStreamDestroy(stream));
  check(cudaFree(matrix));
  check(cudaFree(totals));
}
