// Copies a tile into matrices of every pitch and alignment, and counts the wrong elements.
#include <cute/tensor.hpp>

using namespace cute;

constexpr int capacity = 256;

/// Registers to swizzled shared memory, to global memory, and back.
template <class T>
__global__ void round_trip(T* out, int pitch, int* wrong) {
  __shared__ alignas(16) T staging[64];
  auto values = make_tensor<T>(Shape<_16, _4>{});
  for (int i = 0; i < size(values); ++i) values(i) = static_cast<T>(i + 1);

  auto shared =
      make_tensor(make_smem_ptr(staging), composition(Swizzle<2, 2, 2>{}, values.layout()));
  auto matrix = make_tensor(make_gmem_ptr(out), make_shape(pitch, 8), make_stride(_1{}, pitch));
  auto tile = local_tile(matrix, Shape<_16, _4>{}, make_coord(0, 1));
  copy(values, shared);
  copy(shared, tile);

  auto transposed = make_tensor<int>(Shape<_16, _4>{}, LayoutRight{});
  copy(tile, transposed);
  for (int i = 0; i < size(values); ++i) *wrong += transposed(i) != i + 1;
}

template <class T>
int count_wrong() {
  T* buffer = nullptr;
  int* wrong = nullptr;
  cudaMallocManaged(&buffer, capacity * sizeof(T));
  cudaMallocManaged(&wrong, sizeof(int));
  *wrong = 0;
  for (int pitch = 16; pitch <= 24; ++pitch) {
    for (int start = 0; start <= 4; ++start) {
      for (int i = 0; i < capacity; ++i) buffer[i] = 0;
      round_trip<<<1, 1>>>(buffer + start, pitch, wrong);
      if (cudaDeviceSynchronize() != cudaSuccess) return -1;
      for (int i = start; i < capacity; ++i) {
        const int row = (i - start) % pitch, column = (i - start) / pitch - 4;
        const bool inside = row < 16 && column >= 0 && column < 4;
        *wrong += buffer[i] != static_cast<T>(inside ? 1 + row + 16 * column : 0);
      }
    }
  }
  return *wrong;
}

int main() { printf("%d %d wrong\n", count_wrong<float>(), count_wrong<signed char>()); }
