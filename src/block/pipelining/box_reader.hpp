// Computes, with scalars alone, where a box lies and how much of it the mask keeps.
#pragma once

#include <map>

#include "block/pipelining/stager.hpp"

namespace tegula::block::pipelining {

/// It remembers what it has computed, so it serves one region.
class BoxReader {
 public:
  BoxReader(Stager& stager, const Box& box)
      : stager_(stager), builder_(stager.builder), box_(box) {}

  /// One element of an affine block or of the box's mask, with a null coordinate for 0. With no
  /// coordinates at all it is the box's first element, and so comes before any fold.
  Value* element(Value* block, const Values& coordinates = {});
  /// The first element of a block of integers, as an I64. So are all the numbers below.
  Value* first(Value* block) { return builder_.promote(element(block), Scalar::I64); }
  /// How many elements a side's limits cut off its end.
  Value* cut(const Side& side);
  /// The bytes between rows, given what each of their scalars is here.
  Value* pitch(const std::function<Value*(Value*)>& scalar);
  Value* conditions_hold();
  Value* guards_hold();

 private:
  Value* wide(int64_t number) { return builder_.integer(number); }

  Stager& stager_;
  ir::Builder& builder_;
  const Box& box_;
  std::map<std::pair<const Value*, Values>, Value*> known_;
};

/// Moves some panels of a box between memory and `start` as the user's code says, where a guard has
/// failed. No sensible program comes here, so it is short rather than fast.
void copy_by_hand(Stager& stager, const Tile& tile, Value* start, int64_t first_panel,
                  int64_t panels, int threads);

/// Starts cp.async for a load's tile, in a team that starts at a multiple of its size.
void copy_async(Stager& stager, const Tile& tile, Value* start, int threads);

}  // namespace tegula::block::pipelining
