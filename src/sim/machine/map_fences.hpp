// A tensor map that the kernel wrote may be used only after a release fence, and an acquire fence
// in the block that uses it.
#pragma once

#include "sim/machine/memory.hpp"

namespace tegula::sim {

/// Covers every write that the lanes have made or know of.
void release_maps(Warp& warp, Mask lanes);
void acquire_map(Warp& warp, Mask lanes, const Place& map);
/// Checks and records that a lane's tensor copy reads a map.
void use_map(Warp& warp, uint32_t lane, const Place& map);

}  // namespace tegula::sim
