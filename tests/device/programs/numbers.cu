// Reads a file of floats, and writes what the host and then the device make of them in each type.
#include <cstdio>

#include "tegula/numbers.hpp"

using namespace tegula;

static_assert(half_t(1.5) + half_t(2) == 3.5F && bfloat16_t(-2.0F).raw() == 0xc000);
static_assert(half_t(1 + 0x1p-11 + 0x1p-40) == 1 + 0x1p-10F, "a double rounds only once");

struct Result {
  unsigned bits;
  float widened, sum, product, quotient;
};
constexpr int kTypes = 5;

template <class T>
__host__ __device__ Result convert(float x, float y) {
  const T a(x), b(y);
  return {a.raw(), a, a + b, a * b, -a / b};
}

__host__ __device__ void convert_all(const float* values, int i, int count, Result* results) {
  const float x = values[i], y = values[(i + 7) % count];
  results[i] = convert<half_t>(x, y);
  results[i + count] = convert<bfloat16_t>(x, y);
  results[i + 2 * count] = convert<float_e4m3_t>(x, y);
  results[i + 3 * count] = convert<float_e5m2_t>(x, y);
  results[i + 4 * count] = convert<tfloat32_t>(x, y);
}

__global__ void on_device(const float* values, int count, Result* results) {
  for (int i = threadIdx.x; i < count; i += blockDim.x) convert_all(values, i, count, results);
}

int main(int, char** arguments) {
  constexpr int kMost = 1 << 18;
  float* values;
  Result* results;
  cudaMallocManaged(&values, kMost * sizeof(float));
  const int count = fread(values, sizeof(float), kMost, fopen(arguments[1], "rb"));
  cudaMallocManaged(&results, 2 * kTypes * count * sizeof(Result));
  for (int i = 0; i < count; ++i) convert_all(values, i, count, results);
  on_device<<<1, 256>>>(values, count, results + kTypes * count);
  if (cudaDeviceSynchronize() != cudaSuccess) return 1;
  fwrite(results, sizeof(Result), 2 * kTypes * count, fopen(arguments[2], "wb"));
}
