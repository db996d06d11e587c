// Coordinates, shapes and layouts for the tile iterators.
#pragma once

#include "cutlass/array.h"
#include "tegula/iterators/pitch_linear.hpp"

namespace cutlass {
using tegula::iterators::Coord, tegula::iterators::make_Coord;
using tegula::iterators::MatrixCoord, tegula::iterators::MatrixShape;
using tegula::iterators::PitchLinearCoord, tegula::iterators::PitchLinearShape;

namespace layout {
using cutlass::PitchLinearCoord, cutlass::PitchLinearShape;
using tegula::iterators::ColumnMajor, tegula::iterators::PitchLinear, tegula::iterators::RowMajor;
}  // namespace layout
}  // namespace cutlass
