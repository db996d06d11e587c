// Multiplies small matrices with one tiled MMA of each form, and counts the wrong elements.
#define CUTE_SM90_EXTENDED_MMA_SHAPES_ENABLED
#include <cute/tensor.hpp>

using namespace cute;
using GMMA::Major;

// Small integers, which every type holds exactly.
__device__ int a_at(int m, int k) { return (m * 7 + k * 3) % 5; }
__device__ int b_at(int n, int k) { return (n * 5 + k * k) % 7 - 3; }

__managed__ int right;

/// `Loader` takes A from shared memory to registers, if the MMA wants it there.
template <class Mma, class LayoutA, class LayoutB, class Loader>
__global__ void multiply(int sign) {
  using A = typename Mma::ValTypeA;
  using B = typename Mma::ValTypeB;
  __shared__ __align__(1024) A a_memory[cosize_v<LayoutA>];
  __shared__ __align__(1024) B b_memory[cosize_v<LayoutB>];
  Tensor a = make_tensor(make_smem_ptr(a_memory), LayoutA{});
  Tensor b = make_tensor(make_smem_ptr(b_memory), LayoutB{});
  constexpr int M = size<0>(LayoutA{}), N = size<0>(LayoutB{}), K = size<1>(LayoutA{});
  for (int i = threadIdx.x; i < M * K; i += blockDim.x) a(i) = A(float(a_at(i % M, i / M)));
  for (int i = threadIdx.x; i < N * K; i += blockDim.x) b(i) = B(float(b_at(i % N, i / N)));
  tma_store_fence();
  __syncthreads();

  ThrMMA mine = Mma{}.get_slice(threadIdx.x);
  Tensor places = mine.partition_C(make_tensor(counting_iterator<>{0}, Shape<Int<M>, Int<N>>{}));
  Tensor sums = mine.make_fragment_C(places);
  fill(sums, 1);
  Tensor left = mine.partition_fragment_A(a);
  if constexpr (is_same_v<Loader, DefaultCopy>) {
    copy(mine.partition_A(a), left);
  } else if constexpr (!is_same_v<Loader, void>) {
    TiledCopy loader = make_tiled_copy_A(Copy_Atom<Loader, A>{}, Mma{});
    ThrCopy part = loader.get_slice(threadIdx.x);
    copy(loader, part.partition_S(a), part.retile_D(left));
  }
  if constexpr (Mma::atom.threads() == 128) {
    Tensor descriptors = mine.partition_fragment_B(b);
    warpgroup_fence_operand(sums);
    warpgroup_arrive();
    gemm(Mma{}, left, descriptors, sums);
    warpgroup_commit_batch();
    warpgroup_wait<0>();
    warpgroup_fence_operand(sums);
  } else {
    gemm(Mma{}, left, mine.partition_B(b), sums);
  }

  for (int i = 0; i < size(sums); ++i) {
    int sum = 1;
    for (int k = 0; k < K; ++k) sum += sign * a_at(places(i) % M, k) * b_at(places(i) / M, k);
    if (float(sums(i)) == float(sum)) atomicAdd(&right, 1);
  }
}

template <class Operation, class LayoutA, class LayoutB, class Loader, class Atoms = Layout<_1>>
void check(const char* name, int sign = 1) {
  using Mma = decltype(make_tiled_mma(Operation{}, Atoms{}));
  right = 0;
  multiply<Mma, LayoutA, LayoutB, Loader><<<1, dim3(size(Mma{}))>>>(sign);
  CUTE_CHECK_LAST();
  printf("%s: %d wrong\n", name, size<0>(LayoutA{}) * size<0>(LayoutB{}) - right);
}

template <int Rows, int K>
using AlongK = Layout<Shape<Int<Rows>, Int<K>>, Stride<Int<K>, _1>>;
template <int Rows, int K>
using AlongRows = Layout<Shape<Int<Rows>, Int<K>>, Stride<_1, Int<Rows>>>;
template <class Atom, int Rows, int K>
using Tiled = decltype(tile_to_shape(Atom{}, Shape<Int<Rows>, Int<K>>{}));

int main() {
  check<SM80_16x8x16_F16F16F16F16_TN, AlongRows<32, 32>, AlongK<16, 32>, SM75_U16x8_LDSM_T,
        Layout<Shape<_2, _2>>>("f16, transposed");
  check<SM80_16x8x8_F16F16F16F16_TN, AlongK<16, 8>, AlongRows<8, 8>, SM75_U32x2_LDSM_N>(
      "f16, shallow");
  check<SM80_16x8x4_F32TF32TF32F32_TN, AlongK<16, 8>, AlongK<8, 8>, SM75_U32x1_LDSM_N>("tf32");
  check<SM89_16x8x32_F32E4M3E5M2F32_TN, AlongK<16, 32>, AlongK<8, 32>, DefaultCopy>("fp8");
  check<SM80_16x8x32_S32U8S8S32_TN_SATURATE, AlongK<16, 32>, AlongK<8, 32>, DefaultCopy>("int8");

  check<SM90_64x40x16_F16F16F16_SS<Major::MN, Major::K, GMMA::ScaleIn::Neg>,
        Tiled<GMMA::Layout_MN_SW64_Atom<half_t>, 128, 32>,
        Tiled<GMMA::Layout_K_SW32_Atom<half_t>, 40, 32>, void, Layout<_2>>("wgmma f16", -1);
  check<SM90_64x24x16_F32BF16BF16_RS<Major::K, Major::MN>, AlongK<64, 32>,
        Tiled<GMMA::Layout_MN_INTER_Atom<bfloat16_t>, 48, 32>, DefaultCopy>("wgmma from registers");
  check<SM90_64x16x32_S32U8S8_SS_TN, Tiled<GMMA::Layout_K_INTER_Atom<uint8_t>, 64, 64>,
        Tiled<GMMA::Layout_K_SW64_Atom<int8_t>, 16, 64>, void>("wgmma int8");
}
