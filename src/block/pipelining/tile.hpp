// A block on its way between global memory and registers, as it lies in shared memory.
#pragma once

#include <bit>

#include "block/pipelining/box.hpp"

namespace tegula::block::pipelining {

struct Tile {
  const Op* access = nullptr;
  Type type;  ///< of rank 2: without the access's axes of 1, and a vector as one row
  ir::SharedTile layout;
  std::optional<Box> box;
  bool by_tma = false;

  int64_t bytes() const { return type.shape.size() * type.bytes(); }
  int64_t panel_bytes() const {
    return type.shape.extent(!layout.last_is_contiguous) * layout.row_bytes;
  }
  int64_t panels() const { return bytes() / panel_bytes(); }
  ir::SwizzleBits swizzle() const {
    return {std::countr_zero(unsigned(layout.row_bytes / kGranule)), 4, 3};
  }
  int64_t alignment() const { return 8 * int64_t{layout.row_bytes}; }
};

/// Nothing unless TMA, if it is `allowed`, or else cp.async can move the block.
std::optional<Tile> find_tile(Survey& survey, AffineForms& forms, const Op& access, bool allowed);

/// Whether a load's result reaches a factor of a Dot, at most through elementwise operations.
bool feeds_product(const Survey& survey, const Op& load);
/// The last operation of a load's region that may read the tile in place: a Dot, or a construct
/// around one. Without any, the load itself.
const Op* last_reader(const Survey& survey, const Op& load);
/// Whether a load's result is used only as factors of wgmmas, which end after all reads of its
/// tile.
bool feeds_only_warpgroups(const Survey& survey, const Value* loaded);
/// A guess at the shared memory that the lowering needs besides these tiles.
int64_t bytes_for_lowering(const Survey& survey, const Ops& staged);

/// Places tiles one after another, and gives their offsets and then their padded size.
std::vector<int64_t> lay_out(const std::vector<Tile>& tiles);

/// How much shared memory each of so many blocks may have, if they share a multiprocessor.
int64_t shared_budget(ir::Target target, int blocks);

}  // namespace tegula::block::pipelining
