// The iterator over a tile's accesses.
#pragma once

#include "cutlass/layout/pitch_linear.h"
#include "tegula/iterators/access_iterator.hpp"

namespace cutlass::transform::threadblock {
using tegula::iterators::PredicatedTileAccessIterator;
}
