// Decides where a team needs a barrier, as its accesses are emitted in order.
#pragma once

#include "block/placement.hpp"

namespace tegula::block {

/// An access by a whole team.
struct Touch {
  ir::Space space = ir::Space::Shared;
  /// Accesses with different numbers, other than -1, have no memory in common.
  int64_t object = -1;
  bool writes = false;
  /// Accesses with the same number, other than 0, need no barrier between them: each address is
  /// one thread's in both, or they are atomic.
  int64_t owners = 0;
  const Op* owners_hold_in = nullptr;  ///< a construct, if they hold only within one turn of it
  friend bool operator==(const Touch&, const Touch&) = default;
};

class Hazards {
 public:
  /// What may have happened since the last barrier.
  struct State {
    std::vector<Touch> pending;
    std::vector<const Op*> loops;  ///< whose turn may have begun
  };

  bool conflicts(const Touch& touch) const;
  void record(const Touch& touch);
  void barrier() { state = {}; }

  void begin_turn(const Op& loop);
  /// Whether the next turn of `loop` may do, before any barrier, what conflicts with this state.
  bool conflicts_with_turn(const Op& loop) const;
  /// Notes that control jumps from here to the end, or the next turn, of `construct`.
  void jump(const Op& construct, bool to_next_turn);
  /// Adds the states of those jumps to this one.
  void land(const Op& construct, bool from_turns);

  State state;

 private:
  std::unordered_map<const Op*, std::vector<Touch>> exposed_;
  std::unordered_map<const Op*, State> arriving_[2];
};

}  // namespace tegula::block
