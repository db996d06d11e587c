// Moves a box by TMA: the tensor map that the host encodes, and the instructions that use it.
#pragma once

#include "block/pipelining/stager.hpp"

namespace tegula::block::pipelining {

/// The map does not describe the user's tensor, whose shape a kernel need not reveal, but all boxes
/// with these strides. Two more dimensions count in steps of 16 bytes and of 16 GiB, and so reach
/// any address. A side that the mask cuts short starts that much further along, so that the rest
/// falls outside the map, and the address makes up for it.
class TensorCopy {
 public:
  /// Call it in the host function.
  TensorCopy(Stager& stager, const Tile& tile);

  Value* map() const { return map_; }
  /// Works out where the box lies this time. Call it before either of the next two.
  void aim();
  /// For a whole warp. The barrier is told to expect the bytes.
  void load(Value* start, Value* barrier) { move(start, barrier, 0, tile_.panels()); }
  /// Likewise, for the panels from `first` on, which lie at `start`. The caller commits them.
  void store(Value* start, int64_t first, int64_t panels) { move(start, nullptr, first, panels); }

 private:
  Value* wide(int64_t number) { return builder_.integer(number); }
  Value* on_host(Value* scalar);
  void issue(Value* start, Value* barrier, int64_t first_panel, int64_t panels);
  void move(Value* start, Value* barrier, int64_t first_panel, int64_t panels);

  Stager& stager_;
  ir::Builder& builder_;
  const Tile& tile_;
  const Box& box_;
  std::array<int64_t, 2> piece_{};  ///< what one instruction moves
  Value *base_, *pitch_, *map_;
  std::array<Value*, 2> is_empty_{};  ///< for windows
  Values corner_;                     ///< the box's place in the map, as four I64
  Value* is_box_ = nullptr;           ///< whether the guards hold
};

}  // namespace tegula::block::pipelining
