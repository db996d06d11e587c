// What the C++ library must compute in constant evaluation, under every compiler.
#pragma once

#include "tegula/tensor.hpp"

namespace facts {

using namespace tegula;

/// Equal in type, which is to say in nesting and staticness, and in value.
template <class A, class B>
TEGULA_HOST_DEVICE constexpr bool same(const A& a, const B& b) {
  if constexpr (is_same_v<A, B>) {
    return a == b;
  } else {
    return false;
  }
}

// Integers.
static_assert(same(_4{} * _8{} - _2{}, Int<30>{}) && same(_4{} * 8, 32) && same(_0{} * 7, _0{}));
static_assert(same(_65536{} * _65536{}, C<int64_t{1} << 32>{}));
static_assert(same(ceil_div(_9{}, _4{}), _3{}) && ceil_div(0x7fffffff, 2) == 0x40000000);
static_assert(same(min(_3{}, _5{}), _3{}) && same(max(1, _5{}, make_tuple(9, 2)), 9));
static_assert(same(gcd(_12{}, _8{}), _4{}) && lcm(4, 6) == 12 && round_up(9, _4{}) == 12);

// Tuples.
using Nest = Shape<_2, Shape<int, _4>, _5>;
TEGULA_CONSTANT Nest nest{{}, {3, {}}, {}};
static_assert(sizeof(Nest) == sizeof(int) && is_static_v<Shape<_2, Shape<_3>>>);
static_assert(same(size(nest), int64_t{120}) && same(size<1, 1>(nest), _4{}));
static_assert(same(rank(nest), _3{}) && same(depth(nest), _2{}) && get<1, 0>(nest) == 3);
static_assert(same(flatten(nest), make_shape(_2{}, 3, _4{}, _5{})));
static_assert(same(unflatten(flatten(nest), nest), nest));
static_assert(same(select<2, 0>(nest), Shape<_5, _2>{}) && same(take<2, 3>(nest), Shape<_5>{}));
static_assert(same(group<0, 2>(make_shape(1, 2, 3)), make_shape(make_shape(1, 2), 3)));
static_assert(same(append<3>(4, _1{}), make_shape(4, _1{}, _1{})));
static_assert(same(prepend(make_shape(4), 2), make_shape(2, 4)));
static_assert(same(insert<1>(remove<0>(make_shape(1, 2, 3)), 7), make_shape(2, 7, 3)));
static_assert(same(zip(make_shape(1, 2), make_shape(3, 4)),
                   make_shape(make_shape(1, 3), make_shape(2, 4))));
static_assert(same(reverse(make_shape(1, _2{})), make_shape(_2{}, 1)));
static_assert(same(find(Shape<_3, _5>{}, _5{}), _1{}) && find(make_shape(3, 5), 4) == 2);
static_assert(same(slice(make_coord(_, 0, _), nest), Shape<_2, _5>{}));
static_assert(same(dice(Step<_1, X, X>{}, nest), Shape<_2>{}));
static_assert(sum(nest) == 14 && inner_product(make_shape(2, 3), make_shape(4, 5)) == 23);
static_assert(same(ceil_div(make_shape(9, _8{}), Shape<_4, _4>{}), make_shape(3, _2{})));
static_assert(same(shape_div(Shape<_4, _6>{}, _8{}), Shape<_1, _3>{}));
static_assert(idx2crd(17, nest) == make_coord(1, make_coord(2, 2), 0));
static_assert(crd2idx(make_coord(1, 8, 0), nest) == 17);
static_assert(congruent(nest, nest) && !congruent(nest, 1) && weakly_congruent(1, nest));
static_assert(compatible(make_shape(2, 12, 5), nest) && !compatible(make_shape(2, 11, 5), nest));
static_assert(evenly_divides(make_shape(8, 6), Shape<_4, _3>{}) &&
              !evenly_divides(nest, Shape<_4>{}));
static_assert(elem_less(make_coord(1, 2), make_shape(2, 3)) &&
              !elem_less(make_coord(1, 3), make_shape(2, 3)));
static_assert(lex_less(make_coord(1, 9), make_coord(2, 0)) &&
              colex_less(make_coord(9, 1), make_coord(0, 2)));

static_assert(same(iscan(Shape<_2, _3>{}, _1{}, multiplies{}), Shape<_2, _6>{}));
static_assert(escan(make_shape(2, 3), 1, plus{}) == make_shape(1, 3) && safe_div(12, _4{}) == 3);

TEGULA_HOST_DEVICE constexpr auto successor(Coord<int, int> at) {
  increment(at, make_shape(_2{}, make_shape(3, 4)));
  return at;
}
static_assert(successor({1, 7}) == make_coord(0, 8));

TEGULA_HOST_DEVICE constexpr int bound() {
  auto coordinate = make_coord(3, _4{});
  auto& [row, column] = coordinate;
  row += column;
  return get<0>(coordinate);
}
static_assert(bound() == 7);

// Layouts.
using Matrix = Layout<Shape<_6, _8>, Stride<_8, _1>>;
static_assert(same(make_layout(Shape<_6, _8>{}, LayoutRight{}), Matrix{}));
static_assert(same(Matrix{}(_2{}, _3{}), Int<19>{}) && same(Matrix{}(2, 3), 19) &&
              Matrix{}(8) == 17);
static_assert(same(Matrix{}(_, 3), Layout<Shape<_6>, Stride<_8>>{}) && cosize_v<Matrix> == 48);
static_assert(Matrix{}.get_flat_coord(19) == make_coord(2, 3) && Matrix{}.get_1d_coord(19) == 20);
static_assert(same(Layout<Shape<int, int>>(make_shape(3, 4)).stride(), make_stride(_1{}, 3)));
static_assert(same(select<1, 0>(Matrix{}), Layout<Shape<_8, _6>>{}));
static_assert(same(append<3>(Matrix{}), Layout<Shape<_6, _8, _1>, Stride<_8, _1, _0>>{}));
static_assert(same(replace<0>(Matrix{}, Layout<_2, _9>{}),
                   Layout<Shape<_2, _8>, Stride<_9, _1>>{}));
static_assert(same(Matrix{}.with_shape(_2{}, _3{}), Layout<Shape<_2, _3>, Stride<_8, _16>>{}));
static_assert(same(tile_to_shape(Layout<Shape<_2, _2>>{}, Shape<_4, _6>{}, LayoutRight{})(_2{},
                                                                                          _2{}),
                   _16{}));
static_assert(right_inverse(make_layout(make_shape(_16{}, 5), Stride<_1, _16>{})) ==
              make_layout(80));
static_assert(make_layout(make_shape(2, 1, 3), make_stride(3, 0, 1)).get_1d_coord(5) == 5);
static_assert(make_identity_layout(make_shape(4, 5))(7) == make_coord(3, 1));
static_assert(3 * E<1>{} + E<0>{} == make_coord(1, 3));

// Offsets have 64 bits unless the static range fits 32, or the user says so.
static_assert(same(make_layout(make_shape(5, 2), make_stride(1 << 30, _1{}))(4, 0),
                   int64_t{1} << 32));
static_assert(same(Layout<Shape<Int<1 << 30>, _4>, Stride<_4, _1>>{}(1 << 29, 0),
                   int64_t{1} << 31));
static_assert(same(get<2>(make_layout(make_shape(1 << 16, 1 << 16, 2)).stride()),
                   int64_t{1} << 32));
static_assert(zipped_divide(make_layout(1 << 30, 4), _128{})(0U, 1U << 22) == int64_t{1} << 31);
static_assert(same(offset_as<int>(make_layout(make_shape(5, 7)), 4, 6), 34));

template <class Tile, class Extent>
TEGULA_HOST_DEVICE constexpr auto last_row(Extent rows) {
  const auto at = make_coord((rows - 1) / Tile{}, 0);
  return get<0>(
      local_tile(make_identity_tensor(make_shape(rows, 1)), Shape<Tile, _1>{}, at)(Tile{} - 1, 0));
}
static_assert(same(last_row<_128>(0x7fffffff), 0x7fffffff));
static_assert(last_row<_96>(0x7fffffff) == 0x8000003f && last_row<_128>(0x80000001U) == 0x8000007f);

// Swizzles.
using Swizzled = decltype(composition(Swizzle<2, 1, 2>{}, Layout<Shape<_8, _8>, Stride<_8, _1>>{}));
static_assert(Swizzled{}(1, 0) == 10 && Swizzled{}(7, 3) == 61 && Swizzled{}(7, _)(3) == 61);
static_assert(upcast<2>(Swizzled{})(7, 1) == 30 && max_common_vector(Swizzled{}, Matrix{}) == 1);
static_assert(composition(Swizzle<3, 4, 3>{}, Layout<Shape<_10, _2>, Stride<_2, _1>>{})(_, 0)(9) ==
              18);

static_assert(cosize(Swizzled{}) == 64 &&
              cosize(composition(Swizzle<3, 4, 3>{}, Layout<_24>{})) == 24);
static_assert(same(cosize(composition(Swizzle<3, 3, 3>{}, Layout<_72>{})), _128{}));
static_assert(cosize_v<ComposedLayout<Swizzle<3, 4, 3>, smem_ptr_flag_bits<16>, Layout<_72>>> ==
              128);
static_assert(composition(Layout<_64, _3>{}, Swizzled{})(7, _)(3) == 183);

// Coordinates neither wrap nor lose their sign.
TEGULA_HOST_DEVICE constexpr auto shifted_tile(int shift, unsigned tile) {
  const auto whole = make_identity_tensor(make_shape(0x7fffffff, 8));
  return local_tile(domain_offset(make_coord(shift, 0), whole), Shape<_128, _8>{},
                    make_coord(tile, 0));
}
static_assert(get<0>(shifted_tile(-1, 0)(0U, 0U)) == -1);
static_assert(get<0>(shifted_tile(100, 0xffffff)(127, 0)) == 0x7fffffffLL + 100);
static_assert(get<0>(make_arithmetic_tuple(-3) + make_coord(1U)) + 0LL == -2);
static_assert(get<1>(make_coord(5, 1U) - make_arithmetic_tuple(_2{}, 3U)) + 0LL == -2);
static_assert(!elem_less(make_coord(3U), make_coord(-1)) && elem_less(3U, 4) &&
              !elem_less(3U, _3{}));
static_assert(elem_less(-1, 3U) && lex_less(-1, size_t{0}) && !elem_less(3, 3U));
static_assert(same(sum(make_coord(1, _2{}, 3)), 6) && same(round_up(5, _4{}), 8));
static_assert(make_composed_layout(Swizzle<2, 1, 2>{}, 0x7fffffe0, Layout<_64>{})(32) == 1LL << 31);
template <class At>
TEGULA_HOST_DEVICE constexpr bool starts_inside(const At& at) {
  const auto extents = make_shape(100, 1000);
  return elem_less(local_tile(make_identity_tensor(extents), Shape<_128, _8>{}, at)(0), extents);
}
static_assert(starts_inside(make_coord(0, 124)) && !starts_inside(make_coord(1 << 24, 0)) &&
              !starts_inside(make_coord(0U, 1U << 29)) && !starts_inside(1 << 29));

// In global memory, that holds for coordinates outside a static shape too.
using Rows = Layout<Shape<_2, _4>, Stride<_4, _1>>;
using Far = Tensor<ViewEngine<gmem_ptr<counting_iterator<int64_t>>>, Rows>;
static_assert(Far{}(1 << 29, 1) == (1LL << 31) + 1 && Far{}(1 << 30, _)(0) == 1LL << 32);
static_assert(local_tile(Far{}, Shape<_1, _4>{}, make_coord(1 << 30, 0))(0) == 1LL << 32);
static_assert(domain_offset(make_coord(1 << 30, 0), Far{})(0) == 1LL << 32);

static_assert(inner_product(make_coord(1, 70000), make_stride(_1{}, 70000)) == 4900000001);
static_assert(get<0>(elem_scale(make_shape(70000), make_shape(70000))) == 4900000000);
static_assert(conditional_return<false>(_1{}, 2) == 2);

// Tensors.
static_assert(reduce(make_tensor(counting_iterator<int>{1}, 10), 0) == 55);
static_assert(sizeof(make_tensor<char>(_3{})) == 3 && sizeof(make_tensor<float>(Matrix{})) == 192);
static_assert(sizeof(make_tensor(static_cast<float*>(nullptr), Matrix{})) == sizeof(float*));
static_assert(sizeof(make_tensor<char>(composition(Swizzle<3, 3, 3>{}, Layout<_256>{}))) == 256);
static_assert(sizeof(make_tensor<char>(composition(Swizzle<2, 0, -2>{}, Layout<_4>{}))) == 16);

// What is static in a run-time tensor is a constant expression.
TEGULA_HOST_DEVICE void constants_of(float* data, int columns) {
  const auto matrix = make_tensor(data, make_shape(_4{}, columns), make_stride(_2{}, columns));
  static_assert(size<0>(matrix) == 4 && stride<0>(matrix) == 2 && rank(matrix) == 2);
}

TEGULA_HOST_DEVICE constexpr int squared_length(int x, int y) {
  auto vector = make_tensor<int>(Shape<_1, _2>{});
  auto product = make_tensor<int>(Shape<_1, _1>{});
  vector(0) = x, vector(1) = y;
  auto other = make_fragment_like(vector);
  copy(vector, other);
  gemm(vector, other, product);
  return product(0);
}
static_assert(squared_length(3, 4) == 25);

}  // namespace facts
