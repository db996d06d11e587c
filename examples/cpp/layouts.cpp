// A tour of layouts, which needs no GPU:  c++ -std=c++20 -Iinclude examples/cpp/layouts.cpp
#include <tegula/tensor.hpp>

using namespace tegula;

template <class T>
void show(const char* caption, const T& value) {
  print("%-34s", caption);
  print(value);
  print("\n");
}

// A layout is a function from coordinates to offsets: a shape, and a stride for each of its leaves.
// `_4` is an integer known at compile time. It takes no storage, and prints with its underscore.
void functions(int columns) {
  const auto matrix = make_layout(make_shape(_4{}, columns), LayoutRight{});
  print_layout(matrix);
  show("at row 2, column 3", matrix(2, 3));
  show("at 14, counting down the columns", matrix(14));
  show("row 2, without its offset", matrix(2, _));
}

// Modes nest. Here a row is (row in a 2 x 2 block, block), and so is a column.
void nesting() {
  const auto blocks = blocked_product(Layout<Shape<_2, _2>>{}, Layout<Shape<_2, _3>>{});
  print_layout(blocks);
  show("the same function, most simply", coalesce(blocks));
}

// Composition applies one layout to the values of another. Division is built on it: it splits each
// mode into (position in a tile, tile).
void algebra(int columns) {
  const auto matrix = make_layout(make_shape(_4{}, columns), LayoutRight{});
  show("every second row", composition(matrix, make_tile(Layout<_2, _2>{}, _)));
  show("(tile, tiles) for 2 x 4 tiles", zipped_divide(matrix, Shape<_2, _4>{}));
  show("what 4:2 leaves out of 24", complement(Layout<_4, _2>{}, _24{}));
}

// A tensor is a layout over an iterator. An identity tensor holds its own coordinates, so cutting
// it like the data tells each thread where its elements lie, and which are beyond the edge.
void partitioning(int columns) {
  const auto extents = make_shape(_4{}, columns);
  const auto tile = local_tile(make_identity_tensor(extents), Shape<_4, _4>{}, make_coord(0, 1));
  const auto mine = local_partition(tile, Layout<Shape<_2, _2>>{}, 3);
  print("thread 3's elements of the second tile, and which of them exist\n");
  print_tensor(mine, false);
  print_tensor(lazy::transform(mine, [&](auto at) { return elem_less(at, extents); }), false);
}

// A swizzle permutes offsets, so that a column of shared memory lies in many banks.
void swizzling() {
  print_layout(composition(Swizzle<2, 0, 2>{}, Layout<Shape<_4, _4>, Stride<_4, _1>>{}));
}

int main() {
  functions(6);
  nesting();
  algebra(6);
  partitioning(6);
  swizzling();
}
