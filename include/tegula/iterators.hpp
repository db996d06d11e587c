// Tile iterators with CUTLASS's interface, in `tegula::iterators`.
#pragma once

#include "tegula/iterators/thread_maps.hpp"
#include "tegula/iterators/tile_iterator.hpp"
