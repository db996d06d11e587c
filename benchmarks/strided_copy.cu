// The smallest whole program: one thread copies 8 by 8 registers into a matrix of a run-time pitch.
#include <cute/tensor.hpp>
#include <vector>

using namespace cute;

__global__ void write_corner(float* data, int rows, int columns, int pitch) {
  Tensor matrix =
      make_tensor(make_gmem_ptr(data), make_shape(rows, columns), make_stride(_1{}, pitch));
  Tensor block = local_tile(matrix, Shape<_128, _128, _8>{}, make_coord(blockIdx.x, blockIdx.y, _),
                            Step<_1, _1, X>{});
  Tensor values = make_fragment_like<float>(Layout<Shape<_8, _8>>{});
  for (int i = 0; i < size(values); ++i) values(i) = i;
  copy(values, local_tile(block, Shape<_8, _8>{}, make_coord(0, 0)));
}

int main() {
  constexpr int kSide = 9;
  std::vector<float> host(kSide * kSide);
  const size_t bytes = host.size() * sizeof(float);
  float* device;
  cudaMalloc(&device, bytes);
  cudaMemset(device, 0, bytes);
  write_corner<<<1, 1>>>(device, kSide, kSide, kSide);
  cudaMemcpy(host.data(), device, bytes, cudaMemcpyDeviceToHost);
  print_tensor(make_tensor(host.data(), make_shape(kSide, kSide)));
}
