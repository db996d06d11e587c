// Tensors and their algorithms on the host, against plain index arithmetic.
#undef NDEBUG

#include <gtest/gtest.h>

#include <numeric>
#include <sstream>
#include <vector>

#include "cpp/facts.hpp"

namespace {

using namespace tegula;

std::vector<int> counting(int count) {
  std::vector<int> values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

TEST(Tensor, APredicateFromAnIdentityTensorKeepsPartialTilesInside) {
  const auto extents = make_shape(5, 7);
  std::vector<int> from = counting(64), to(64, -1);
  const auto layout = make_layout(extents, make_stride(_1{}, 8));
  for (int tile = 0; tile < 4; ++tile) {
    for (int thread = 0; thread < 4; ++thread) {
      auto mine = [&](const auto& whole) {
        return local_partition(local_tile(whole, Shape<_4, _4>{}, tile), Layout<Shape<_2, _2>>{},
                               thread);
      };
      const auto inside = lazy::transform(mine(make_identity_tensor(extents)),
                                          [&](const auto& at) { return elem_less(at, extents); });
      copy_if(inside, mine(make_tensor(from.data(), layout)), mine(make_tensor(to.data(), layout)));
    }
  }
  for (int i = 0; i < 64; ++i) EXPECT_EQ(to[i], i % 8 < 5 && i / 8 < 7 ? i : -1) << i;
}

TEST(Tensor, StepsChooseTheModesOfATile) {
  const auto matrix = make_tensor(counting_iterator<int>{0}, make_shape(12, 10));
  const auto tiles =
      local_tile(matrix, Shape<_4, _3, _2>{}, make_coord(2U, 1U, _), Step<_1, X, _1>{});
  EXPECT_TRUE(shape(tiles) == make_shape(4, 2, 5));
  EXPECT_EQ(tiles(1, 1, 3), 9 + 12 * 7);
  EXPECT_EQ(domain_offset(make_coord(1, 2), matrix)(1, 1), 2 + 12 * 3);
  EXPECT_EQ(tensor<2>(tiles)(1), 8 + 24);
}

TEST(Tensor, ASwizzleGivesTheSameElementsInTheLayoutAndInThePointer) {
  alignas(1024) short memory[8 * 64 * 4] = {};
  using Atom =
      ComposedLayout<Swizzle<3, 4, 3>, smem_ptr_flag, Layout<Shape<_8, _1024>, Stride<_1024, _1>>>;
  const auto by_address =
      make_tensor(make_smem_ptr(memory), tile_to_shape(upcast<16>(Atom{}), Shape<_16, _64, _2>{}));
  const auto by_offset = as_position_independent_swizzle_tensor(by_address);
  for (int i = 0; i < size(by_address); ++i) {
    const int row = i % 16, column = i / 16 % 64, stage = i / 1024;
    const short* expected = memory + 1024 * stage + 64 * row + (column ^ row % 8 * 8);
    ASSERT_EQ(&by_address(row, _, stage)(column), expected);
    ASSERT_EQ(&by_offset(_, column, _)(row, _)(stage), expected);
    ASSERT_EQ(static_cast<const void*>(&recast<int>(by_offset)(row, column / 2, stage)),
              expected - column % 2);
  }
}

TEST(Tensor, TheStandardLibrarysIteratorsServe) {
  std::vector<int> from = counting(6), to(6);
  const auto source = make_tensor(from.begin(), make_shape(2, 3));
  copy(source, make_tensor(to.begin(), make_shape(2, 3), LayoutRight{}));
  EXPECT_EQ(size(source), 6);
  EXPECT_EQ(to, std::vector<int>({0, 2, 4, 1, 3, 5}));
}

TEST(Tensor, NarrowElementsArePacked) {
  auto nibbles = make_tensor<uint4b_t>(Shape<_4, _2>{});
  static_assert(sizeof(nibbles) == 4);
  fill(nibbles(_, 1), uint4b_t(7));
  nibbles(1, 0) = uint4b_t(15);
  nibbles(2, 0) = nibbles(2, 1);
  const auto bytes = recast<uint8_t>(nibbles);
  EXPECT_EQ(std::vector<int>({bytes(0), bytes(1), bytes(2), bytes(3)}),
            std::vector<int>({0xf0, 0x07, 0x77, 0x77}));
}

TEST(Algorithms, GemmSumsOverKInEachBatch) {
  std::vector<int> a = counting(24), b = counting(40), c = counting(30), d(30);
  const auto result = make_tensor(d.data(), make_shape(2, 3, 5));
  gemm(result, make_tensor(a.data(), make_shape(2, 3, 4)),
       make_tensor(b.data(), make_shape(2, 5, 4)), make_tensor(c.data(), result.layout()));
  for (int i = 0; i < 30; ++i) {
    int expected = c[i];
    for (int k = 0; k < 4; ++k) expected += a[i % 6 + 6 * k] * b[i % 2 + i / 6 * 2 + 10 * k];
    EXPECT_EQ(d[i], expected) << i;
  }
}

TEST(Algorithms, GemmOfTwoVectorsIsTheirOuterProduct) {
  std::vector<int> a = {2, 3}, c(4, 1);
  gemm(make_tensor(a.data(), _2{}), make_tensor(a.data(), 2),
       make_tensor(c.data(), Shape<_2, _2>{}));
  EXPECT_EQ(c, std::vector<int>({5, 7, 7, 10}));
}

TEST(Algorithms, AxpbyIgnoresWhatItOverwrites) {
  float x = 3, y = __builtin_nanf("");
  axpby(2.F, make_tensor(&x, _1{}), 0.F, make_tensor(&y, _1{}));
  axpby(1.F, make_tensor(&x, _1{}), 10.F, make_tensor(&y, _1{}));
  EXPECT_EQ(y, 63);
}

TEST(Printing, ValuesAreExactAndCellsStayApart) {
  const int64_t wide[] = {-42, int64_t{1} << 40};
  testing::internal::CaptureStdout();
  print(make_tuple(~uint64_t{0}, _, 2 * E<1, 0>{}, facts::Swizzled{}, 0.5F));
  print(make_tuple(int4b_t(-3), half_t(1.5F), uint128_t(255, 1)));
  print_tensor(make_tensor(wide, make_shape(1, 2)), false);
  print_tensor(make_identity_tensor(make_shape(1, 2, 2)));
  print_layout(make_layout(make_shape(1, 2), make_stride(0, -1)));
  EXPECT_EQ(testing::internal::GetCapturedStdout(),
            "(18446744073709551615,_,2@0@1,Sw<2,1,2> o _0 o (_8,_8):(_8,_1),0.500000)"
            "(-3,1.500000,0x000000000000000100000000000000ff)"
            "  -42 1099511627776\n"
            "ArithTuple(_0,_0,_0) o (1,2,2):(_1@0,_1@1,_1@2):\n"
            "  (0,0,0)  (0,1,0)\n"
            "----------\n"
            "  (0,0,1)  (0,1,1)\n"
            "(1,2):(0,-1)\n"
            "       0    1 \n"
            "    +----+----+\n"
            " 0  |  0 | -1 |\n"
            "    +----+----+\n");
}

TEST(Printing, StreamsTakeTheSameNotation) {
  std::ostringstream out;
  out << make_layout(make_shape(_2{}, int8_t{3})) << " "
      << make_tensor(counting_iterator<int>{7}, _2{});
  EXPECT_EQ(out.str(), "(_2,3):(_1,_2) _2:_1\n        7\n        8\n");
}

TEST(PreconditionsDeathTest, RunTimeValuesAreNamed) {
  int data[12] = {};
  EXPECT_DEATH(make_layout(make_shape(2, 2), make_stride(3, 1)).get_1d_coord(1),
               "2 does not divide the next stride, 3");
  EXPECT_DEATH(copy(make_tensor(data, 12), make_tensor(data, 6)), "sizes 12 and 6 differ");
  EXPECT_DEATH(round_up(0x7fffffff, _128{}), "2147483648 does not fit in 32 bits");
  EXPECT_DEATH(sum(make_coord(1 << 30, 1 << 30)), "2147483648 does not fit in 32 bits");
  EXPECT_DEATH(lcm(65537, 65536), "4295032832 does not fit in 32 bits");
  const Copy_Atom<UniversalCopy<int>, int> atom;
  EXPECT_DEATH(copy(atom, make_tensor(data, 12), make_tensor(data, 6)), "12 .* destination 6");
  EXPECT_DEATH(copy(atom, make_tensor(data, 6), make_tensor(data, 12)), "6 .* destination 12");
  EXPECT_DEATH(recast<int64_t>(make_tensor(data, make_shape(_2{}, 2), make_stride(_1{}, 3))),
               "2 does not divide 3");
}

}  // namespace
