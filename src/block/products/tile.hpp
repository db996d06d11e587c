// Blocks in shared memory, and the widest ways to move them in and out.
#pragma once

#include "block/lowering.hpp"

namespace tegula::block {

/// A block as a choice among the elements of another, its root.
struct Origin {
  Value* root = nullptr;
  Placement elements;  ///< its registers are the block's own bits
};

/// Whether an operation's result can be read wherever its operand lies.
bool keeps_layout(const Op& op);
/// Looks through such operations; without `slices`, only through those that keep every element.
Origin trace(Value* value, bool slices);

/// Where each element of a block lies, from the start of its memory.
struct TileLayout {
  Type element;
  Bits offset;           ///< for each bit of a position, that of the byte offset before the swizzle
  uint32_t first = 0;    ///< the offset of the first element
  int swizzle_bits = 0;  ///< rows of 16 << swizzle_bits bytes

  TileLayout() = default;
  TileLayout(Type block, ir::SharedTile format);

  int element_bits() const;  ///< of an offset
  int64_t bytes() const { return int64_t{element.bytes()} << offset.size(); }
  /// The layout of a block whose root lies as this says.
  TileLayout view(const Origin& origin) const;
  /// The bit of a position that sets this bit of the offset, or kNone.
  int position_bit(int offset_bit) const { return index_of(offset, offset_bit); }
  friend bool operator==(const TileLayout&, const TileLayout&) = default;
};

/// The format with the widest rows that the block has.
ir::SharedTile widest_format(Type block, bool last_is_contiguous);

struct Tile {
  Value* start = nullptr;
  TileLayout layout;
  Value* shift = nullptr;  ///< an I32 offset that has no bit in common with any element's
};

/// This thread's elements, by ldmatrix where the placement allows.
Values load_tile(Lowering& lowering, const Tile& tile, const Placement& placement);
/// Likewise by stmatrix. Of threads that hold the same elements, one stores them.
void store_tile(Lowering& lowering, const Tile& tile, const Placement& placement,
                const Values& values);

/// Starts to copy the block that a BlockLoad or a CopyAsync names, with zeros where it is masked.
/// Gives whether that is by cp.async, which needs 4 neighbouring bytes.
bool copy_to_tile(Lowering& lowering, const Op& op, const Tile& tile);

/// A layout, free of bank conflicts, that one of these placements reaches by matrices and the other
/// in whole chunks, if there is one. It has only the bits that they cover, and ends in `top`.
std::optional<TileLayout> matrix_layout(Type element, const Placement& first,
                                        const Placement& second, const Bits& top);

/// A placement in which a block is both read from one tile and written to another cheaply.
Placement passage(const TileLayout& from, const TileLayout& to, int thread_bits);

}  // namespace tegula::block
