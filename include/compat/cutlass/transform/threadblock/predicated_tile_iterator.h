// The iterator that loads and stores whole tiles.
#pragma once

#include "cutlass/transform/threadblock/predicated_tile_access_iterator.h"
#include "tegula/iterators/tile_iterator.hpp"

namespace cutlass::transform::threadblock {
using tegula::iterators::PredicatedTileIterator;
}
