// An mbarrier: its phases, and what a thread learns by seeing one complete.
#pragma once

#include "sim/machine/clock.hpp"

namespace tegula::sim {

/// Each method faults for the `lane` of `warp` that calls it.
class Mbarrier {
 public:
  static constexpr uint32_t kLargestCount = (1 << 20) - 1;

  Mbarrier(uint32_t count, uint32_t rank, Stamp initialization)
      : rank(rank), initialization(initialization), expected_(count), pending_(count) {}

  /// Returns the state that `mbarrier.arrive` gives: the phase, and above it the pending count.
  uint64_t arrive(Warp& warp, uint32_t lane, uint32_t count, bool drop = false);
  /// Bytes that have come are negative.
  void expect_bytes(Warp& warp, uint32_t lane, int64_t bytes);
  /// Whether the last phase of this parity is complete.
  bool test(uint32_t parity) const { return parity != (phase_ & 1); }
  std::string what_is_missing() const;

  /// What has been released into a phase, and the last visit from another block that signalled it.
  struct Contents {
    Clock clock;
    uint64_t visit = 0;
    uint64_t copies = 0;  ///< How many have signalled it so far.
  };
  Contents open, completed;
  uint64_t awaited_copies = 0;
  const Instruction* last_copy = nullptr;
  uint32_t rank;         ///< Of its block.
  Stamp initialization;  ///< 0 once a cluster barrier has made it known to all.

 private:
  void advance_if_complete(Warp& warp, uint32_t lane);

  uint32_t phase_ = 0;
  uint32_t expected_, pending_;
  int64_t expected_bytes_ = 0, sent_bytes_ = 0;
};

}  // namespace tegula::sim
