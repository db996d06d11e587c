// Typed atoms give each thread the elements that the PTX manual says, and work on the host.
#include <gtest/gtest.h>

#include <string>

#include "tegula/tensor.hpp"

namespace tegula {
namespace {

using Mma = TiledMMA<MMA_Atom<SM80_16x8x16_F32F16F16F32_TN>, Layout<Shape<_2, _1>>>;

TEST(TiledMma, GivesEachLaneTheManualsElements) {
  const Tensor places = make_identity_tensor(make_shape(64, 32));
  for (int thread = 0; thread < size(Mma{}); ++thread) {
    const int row = thread / 32 * 16 + thread % 32 / 4, column = thread % 4 * 2;
    const Tensor a = Mma{}.get_slice(thread).partition_A(places);
    const Tensor c = Mma{}.get_slice(thread).partition_C(places);
    for (int i = 0; i < 8; ++i) {
      EXPECT_EQ(get<0>(a(i, 1, 1)), 32 + row + i / 2 % 2 * 8);
      EXPECT_EQ(get<1>(a(i, 1, 1)), 16 + column + i % 2 + i / 4 * 8);
    }
    for (int i = 0; i < 4; ++i) {
      EXPECT_EQ(get<0>(c(i, 0, 3)), row + i / 2 * 8);
      EXPECT_EQ(get<1>(c(i, 0, 3)), 24 + column + i % 2);
    }
  }
}

TEST(TiledCopy, OffsetsDoNotWrap) {
  const TiledCopy copier = make_tiled_copy(Copy_Atom<DefaultCopy, char>{}, Layout<Shape<_8, _4>>{});
  const Tensor offsets =
      make_tensor(counting_iterator<int64_t>{0}, Shape<_8, _8>{}, make_stride(1 << 30, _1{}));
  EXPECT_EQ(copier.get_slice(13).partition_S(offsets)(1), 5 * (int64_t{1} << 30) + 5);
}

TEST(CopyAtom, CopiesOnTheHost) {
  const Tensor counted = make_tensor(counting_iterator<>{5}, Shape<_4, _2>{});
  Tensor first = make_tensor_like(counted), second = first, third = first;
  copy(Copy_Atom<UniversalCopy<int>, int>{}, counted, first);
  copy(Copy_Atom<UniversalCopy<uint64_t>, int>{}, first, second);
  copy(Copy_Atom<AutoVectorizingCopyWithAssumedAlignment<128>, int>{}, second, third);
  for (int i = 0; i < 8; ++i) EXPECT_EQ(third(i), 5 + i);
}

TEST(TiledMma, MultipliesOnTheHostWithFma) {
  const TiledMMA mma = make_tiled_mma(UniversalFMA<int>{}, Layout<Shape<_2, _1>>{});
  int a[] = {1, 2, 3, 4}, b[] = {5, 6, 7, 8}, c[] = {100, 0, 0, 0};
  for (const int thread : {0, 1}) {
    const ThrMMA mine = mma.get_slice(thread);
    auto matrix = [](int* data) { return make_tensor(data, Shape<_2, _2>{}); };
    gemm(mma, mine.partition_A(matrix(a)), mine.partition_B(matrix(b)),
         mine.partition_C(matrix(c)));
  }
  EXPECT_EQ(c[0], 100 + 1 * 5 + 3 * 7);
  EXPECT_EQ(c[1], 2 * 5 + 4 * 7);
  EXPECT_EQ(c[2], 1 * 6 + 3 * 8);
  EXPECT_EQ(c[3], 2 * 6 + 4 * 8);
}

TEST(Atoms, PrintAsInCute) {
  testing::internal::CaptureStdout();
  print(Mma{});
  print(Copy_Atom<SM75_U32x4_LDSM_N, half_t>{});
  EXPECT_EQ(testing::internal::GetCapturedStdout(),
            "TiledMMA\n"
            "  ThrLayoutVMNK:  (_32,_2,_1,_1):(_1,_32,_0,_0)\n"
            "  PermutationMNK: (_,_,_)\n"
            "MMA_Atom\n"
            "  ThrID:      _32:_1\n"
            "  Shape_MNK:  (_16,_8,_16)\n"
            "  LayoutA_TV: ((_4,_8),(_2,_2,_2)):((_32,_1),(_16,_8,_128))\n"
            "  LayoutB_TV: ((_4,_8),(_2,_2)):((_16,_1),(_8,_64))\n"
            "  LayoutC_TV: ((_4,_8),(_2,_2)):((_32,_1),(_16,_8))\n"
            "Copy_Atom\n"
            "  ThrID:        _32:_1\n"
            "  ValLayoutSrc: (_32,_8):(_8,_1)\n"
            "  ValLayoutDst: (_32,(_2,_4)):(_2,(_1,_64))\n"
            "  ValLayoutRef: (_32,(_2,_4)):(_2,(_1,_64))\n"
            "  ValueType:    16b\n");
}

TEST(Atoms, DrawWhoHoldsEachElement) {
  testing::internal::CaptureStdout();
  print_latex(
      make_tiled_copy(Copy_Atom<DefaultCopy, int>{}, Layout<Shape<_2, _2>>{}, Layout<_3>{}));
  const std::string drawn = testing::internal::GetCapturedStdout();
  EXPECT_NE(drawn.find("at (4,1) {\\shortstack{T3 \\\\ V1}}"), std::string::npos) << drawn;
}

}  // namespace
}  // namespace tegula
