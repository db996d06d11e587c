// Coordinates, shapes and layouts of two-dimensional tensors that have one contiguous axis.
#pragma once

#include "tegula/traits.hpp"

namespace tegula::iterators {

template <int Rank, class Index_ = int>
class Coord {
 public:
  using Index = Index_;
  static constexpr int kRank = Rank;

  TEGULA_HOST_DEVICE constexpr explicit Coord(Index each = 0) {
    for (Index& value : values_) value = each;
  }
  TEGULA_HOST_DEVICE constexpr Coord(const Index (&values)[Rank]) {
    for (int i = 0; i < Rank; ++i) values_[i] = values[i];
  }

  TEGULA_HOST_DEVICE constexpr Index& operator[](int axis) { return values_[axis]; }
  TEGULA_HOST_DEVICE constexpr const Index& operator[](int axis) const { return values_[axis]; }
  TEGULA_HOST_DEVICE constexpr Index& at(int axis) { return values_[axis]; }
  TEGULA_HOST_DEVICE constexpr const Index& at(int axis) const { return values_[axis]; }

  TEGULA_HOST_DEVICE constexpr bool operator==(const Coord& other) const {
    bool equal = true;
    for (int i = 0; i < Rank; ++i) equal = equal && values_[i] == other[i];
    return equal;
  }

 private:
  Index values_[Rank] = {};
};

template <class First, class... Rest>
TEGULA_HOST_DEVICE constexpr auto make_Coord(First first, Rest... rest) {
  const First values[] = {first, static_cast<First>(rest)...};
  return Coord<1 + sizeof...(Rest), First>(values);
}

// Arithmetic is by axis, and keeps the type of the left operand.
#define TEGULA_BY_AXIS(op)                                                                    \
  template <class Left, int Rank, class Index>                                                \
    requires(__is_base_of(Coord<Rank, Index>, Left))                                          \
  TEGULA_HOST_DEVICE constexpr Left& operator op##=(Left & left,                              \
                                                    const Coord<Rank, Index>& right) {        \
    for (int i = 0; i < Rank; ++i) left[i] op## = right[i];                                   \
    return left;                                                                              \
  }                                                                                           \
  template <class Left, int Rank, class Index>                                                \
    requires(__is_base_of(Coord<Rank, Index>, Left))                                          \
  TEGULA_HOST_DEVICE constexpr Left operator op(Left left, const Coord<Rank, Index>& right) { \
    return left op## = right;                                                                 \
  }
TEGULA_BY_AXIS(+)
TEGULA_BY_AXIS(-)
TEGULA_BY_AXIS(*)
TEGULA_BY_AXIS(/)
#undef TEGULA_BY_AXIS

struct PitchLinearCoord : Coord<2> {
  TEGULA_HOST_DEVICE constexpr PitchLinearCoord() {}
  TEGULA_HOST_DEVICE constexpr PitchLinearCoord(const Coord<2>& other) : Coord(other) {}
  TEGULA_HOST_DEVICE constexpr PitchLinearCoord(int contiguous, int strided)
      : Coord(make_Coord(contiguous, strided)) {}

  TEGULA_HOST_DEVICE constexpr int& contiguous() { return at(0); }
  TEGULA_HOST_DEVICE constexpr int contiguous() const { return at(0); }
  TEGULA_HOST_DEVICE constexpr int& strided() { return at(1); }
  TEGULA_HOST_DEVICE constexpr int strided() const { return at(1); }
};

struct MatrixCoord : Coord<2> {
  TEGULA_HOST_DEVICE constexpr MatrixCoord() {}
  TEGULA_HOST_DEVICE constexpr MatrixCoord(const Coord<2>& other) : Coord(other) {}
  TEGULA_HOST_DEVICE constexpr MatrixCoord(int row, int column) : Coord(make_Coord(row, column)) {}

  TEGULA_HOST_DEVICE constexpr int& row() { return at(0); }
  TEGULA_HOST_DEVICE constexpr int row() const { return at(0); }
  TEGULA_HOST_DEVICE constexpr int& column() { return at(1); }
  TEGULA_HOST_DEVICE constexpr int column() const { return at(1); }
};

template <int Contiguous, int Strided>
struct PitchLinearShape {
  static constexpr int kContiguous = Contiguous;
  static constexpr int kStrided = Strided;
  static constexpr int kCount = Contiguous * Strided;
  static TEGULA_HOST_DEVICE constexpr Coord<2> toCoord() { return make_Coord(Contiguous, Strided); }
};

template <int Row, int Column>
struct MatrixShape {
  static constexpr int kRow = Row;
  static constexpr int kColumn = Column;
  static constexpr int kCount = Row * Column;
  static TEGULA_HOST_DEVICE constexpr Coord<2> toCoord() { return make_Coord(Row, Column); }
};

/// Elements are adjacent along one axis of `Coordinate`, and a pitch apart along the other.
template <class Coordinate, int ContiguousAxis>
class Pitched {
 public:
  using TensorCoord = Coordinate;
  using Index = int32_t;
  using LongIndex = int64_t;
  using Stride = Coord<1, LongIndex>;
  static constexpr int kRank = 2;
  static constexpr int kContiguousAxis = ContiguousAxis;

  TEGULA_HOST_DEVICE constexpr Pitched(LongIndex pitch = 0) : stride_(pitch) {}
  TEGULA_HOST_DEVICE constexpr Pitched(Stride stride) : stride_(stride) {}
  static TEGULA_HOST_DEVICE constexpr Pitched packed(const TensorCoord& extent) {
    return extent[ContiguousAxis];
  }

  static TEGULA_HOST_DEVICE constexpr PitchLinearCoord to_pitch_linear(const Coord<2>& where) {
    return {where[ContiguousAxis], where[1 - ContiguousAxis]};
  }
  TEGULA_HOST_DEVICE constexpr LongIndex operator()(const TensorCoord& where) const {
    return where[ContiguousAxis] + where[1 - ContiguousAxis] * stride_[0];
  }
  TEGULA_HOST_DEVICE constexpr LongIndex capacity(const TensorCoord& extent) const {
    return extent[1 - ContiguousAxis] * stride_[0];
  }
  TEGULA_HOST_DEVICE constexpr Stride stride() const { return stride_; }
  TEGULA_HOST_DEVICE constexpr LongIndex stride(int index) const { return stride_[index]; }
  TEGULA_HOST_DEVICE constexpr LongIndex& stride(int index) { return stride_[index]; }

 private:
  Stride stride_;
};

using PitchLinear = Pitched<PitchLinearCoord, 0>;
using ColumnMajor = Pitched<MatrixCoord, 0>;
using RowMajor = Pitched<MatrixCoord, 1>;

}  // namespace tegula::iterators
