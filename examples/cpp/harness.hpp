// What the examples share: matrices of random numbers, checks and timing. It uses only CUDA.
#pragma once

#include <cuda_runtime.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

inline void expect(bool condition, const char* problem) {
  if (condition) return;
  fprintf(stderr, "%s\n", problem);
  exit(1);
}

inline void expect(cudaError_t error) { expect(error == cudaSuccess, cudaGetErrorString(error)); }

/// Positive numbers, and then perhaps `--time`.
struct CommandLine {
  int count;
  char** words;

  bool wants_time() const { return strcmp(words[count - 1], "--time") == 0; }
  int number(int position, int otherwise) const {
    const int value = position < count - wants_time() ? atoi(words[position]) : otherwise;
    expect(value > 0, "the arguments are positive sizes, and then perhaps --time");
    return value;
  }
};

/// A row-major matrix, with a copy on each side. It starts out uniformly random in [-1, 1).
template <class T>
struct Matrix {
  const int rows, columns;
  const size_t count = size_t(rows) * columns;
  T* host = new T[count];
  T* device = nullptr;

  Matrix(int rows, int columns, unsigned long long seed) : rows(rows), columns(columns) {
    constexpr size_t kPeriod = 1'000'003;  // a prime, after which the numbers repeat
    for (size_t i = 0; i < count && i < kPeriod; ++i) {
      seed = seed * 6364136223846793005 + 1442695040888963407;
      host[i] = T(float(seed >> 40) / (1 << 23) - 1);
    }
    for (size_t i = kPeriod; i < count; ++i) host[i] = host[i - kPeriod];
    expect(cudaMalloc(&device, count * sizeof(T)));
    expect(cudaMemcpy(device, host, count * sizeof(T), cudaMemcpyHostToDevice));
  }
  Matrix(const Matrix&) = delete;
  ~Matrix() {
    cudaFree(device);
    delete[] host;
  }

  void fetch() { expect(cudaMemcpy(host, device, count * sizeof(T), cudaMemcpyDeviceToHost)); }
  float operator()(size_t row, size_t column) const { return float(host[row * columns + column]); }
};

/// Whether c = a * transpose(b), to within the relative `precision` of c's type. Of a large c, it
/// checks a sample.
template <class T, class Result>
bool is_product(const Matrix<Result>& c, const Matrix<T>& a, const Matrix<T>& b, double precision) {
  const size_t step = c.count * a.columns / 20'000'000 | 1;
  for (size_t i = 0; i < c.count; i += step) {
    const size_t row = i / c.columns, column = i % c.columns;
    double sum = 0;
    for (int k = 0; k < a.columns; ++k) sum += double(a(row, k)) * b(column, k);
    if (!(fabs(c(row, column) - sum) <= precision * fabs(sum) + 1e-6 * a.columns)) return false;
  }
  return true;
}

/// Runs `launch` and reports whether `is_right`. If asked, it then times several bursts.
template <class Launch, class Check>
void run(const CommandLine& line, Launch launch, Check is_right) {
  launch();
  expect(cudaGetLastError());
  expect(is_right(), "wrong");
  puts("right");
  if (!line.wants_time()) return;

  constexpr int kBursts = 11, kLaunches = 8;
  cudaEvent_t start, stop;
  cudaEventCreate(&start);
  cudaEventCreate(&stop);
  printf("microseconds:");
  for (int burst = 0; burst < kBursts; ++burst) {
    usleep(30'000);  // The power limiter recovers.
    launch();
    cudaEventRecord(start);
    for (int i = 0; i < kLaunches; ++i) launch();
    cudaEventRecord(stop);
    expect(cudaEventSynchronize(stop));
    float milliseconds;
    cudaEventElapsedTime(&milliseconds, start, stop);
    printf(" %.1f", 1000 * milliseconds / kLaunches);
  }
  puts("");
}
