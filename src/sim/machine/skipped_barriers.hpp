// Finds threads that skip a barrier of the whole block.
//
// Returning early is allowed. Going round a barrier to rejoin the others is not, and shows as an
// instruction that some threads reach without the barrier and others after it, in a block whose
// threads end up having passed different numbers of barriers.
#pragma once

#include <unordered_map>

#include "sim/program.hpp"

namespace tegula::sim {

/// How many barriers of the whole block a warp has passed, and the last, if that was aligned.
struct Passage {
  const Instruction* barrier = nullptr;
  uint32_t count = 0;
};

class SkippedBarriers {
 public:
  void start(size_t warps);
  /// Lanes execute an access to memory, or pass a barrier.
  void note_step(const Warp& warp, Mask lanes, const Instruction& step);
  void note_exit(const Warp& warp, Mask lanes);
  /// For when the block's last lanes exit.
  void check(const Warp& last, Mask lanes) const;

 private:
  /// Who executed an instruction since the last barrier before it last ran.
  struct Executors {
    Passage passed;
    std::array<Mask, kLanes> lanes{};  ///< By warp.
  };
  struct Suspicion {
    const Instruction *barrier, *step;
    uint32_t skipper, waiter;
  };

  void suspect(const Executors& earlier, const Warp& warp, Mask lanes, const Instruction& step);

  std::unordered_map<const Instruction*, Executors> executors_;
  std::vector<Suspicion> suspicions_;
  std::vector<uint32_t> passed_at_exit_;  ///< By thread.
};

}  // namespace tegula::sim
