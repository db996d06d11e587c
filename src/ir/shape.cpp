// The shapes of blocks.
#include <algorithm>
#include <bit>

#include "ir/error.hpp"
#include "ir/types.hpp"

namespace tegula::ir {
namespace {

/// The code with the axes after `axis` taken off.
uint32_t up_to(uint32_t code, int axis) {
  for (int later = std::popcount(code) - 1 - axis; later > 0; --later) {
    code >>= std::countr_zero(code) + 1;
  }
  return code;
}

}  // namespace

Shape::Shape(std::span<const int64_t> extents) {
  int used = 0;
  for (const int64_t extent : extents) {
    if (extent < 1 || !std::has_single_bit(uint64_t(extent))) {
      throw Error(ErrorKind::Compile, concat("a block cannot have an extent of ", extent));
    }
    const int bits = std::countr_zero(uint64_t(extent));
    if (used += bits + 1; used > kCapacity) {
      throw Error(ErrorKind::Compile, "this block has too many elements or dimensions");
    }
    code_ = (code_ << 1 | 1) << bits;
  }
}

int Shape::rank() const { return std::popcount(code_); }

int Shape::bits() const { return int(std::bit_width(code_)) - rank(); }

int Shape::bits(int axis) const { return std::countr_zero(up_to(code_, axis)); }

int Shape::first_bit(int axis) const {
  return bits() - (int(std::bit_width(up_to(code_, axis))) - axis - 1);
}

int Shape::axis_of(int bit) const {
  int axis = 0;
  while (first_bit(axis) > bit) ++axis;
  return axis;
}

std::vector<int64_t> Shape::extents() const {
  std::vector<int64_t> all(rank());
  for (int axis = 0; axis < rank(); ++axis) all[axis] = extent(axis);
  return all;
}

std::optional<Shape> broadcast(Shape a, Shape b) {
  if (a == b || b.rank() == 0) return a;
  if (a.rank() == 0) return b;
  if (a.rank() != b.rank()) return std::nullopt;
  std::vector<int64_t> extents = a.extents();
  for (int axis = 0; axis < a.rank(); ++axis) {
    const int64_t other = b.extent(axis);
    if (extents[axis] != other && std::min(extents[axis], other) != 1) return std::nullopt;
    extents[axis] = std::max(extents[axis], other);
  }
  return Shape(extents);
}

std::string name(Shape shape) {
  std::string text;
  for (const int64_t extent : shape.extents()) text += concat(text.empty() ? "" : ", ", extent);
  return concat('[', text, ']');
}

}  // namespace tegula::ir
