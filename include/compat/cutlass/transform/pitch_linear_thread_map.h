// Thread maps for the tile iterators.
#pragma once

#include "cutlass/layout/pitch_linear.h"
#include "tegula/iterators/thread_maps.hpp"

namespace cutlass::transform {
using tegula::iterators::PitchLinearStripminedThreadMap;
using tegula::iterators::PitchLinearWarpRakedThreadMap;
}  // namespace cutlass::transform
