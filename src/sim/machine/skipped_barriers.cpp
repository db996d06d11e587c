#include "sim/machine/skipped_barriers.hpp"

#include <algorithm>

#include "sim/machine/cluster.hpp"

namespace tegula::sim {

void SkippedBarriers::start(size_t warps) {
  for (auto& [step, executors] : executors_) executors = {};
  suspicions_.clear();
  passed_at_exit_.resize(warps * kLanes);
}

void SkippedBarriers::note_step(const Warp& warp, Mask lanes, const Instruction& step) {
  if (!step.follows_barrier) return;
  Executors& executors = executors_[&step];
  if (executors.passed.count != warp.passed.count) {
    suspect(executors, warp, lanes, step);
    executors = {warp.passed};
  }
  executors.lanes[warp.index] |= lanes;
}

void SkippedBarriers::suspect(const Executors& earlier, const Warp& warp, Mask lanes,
                              const Instruction& step) {
  // In a loop the same lanes come again, or come by the same barrier.
  const Instruction* barrier = warp.passed.barrier;
  if (!barrier || barrier >= &step ||
      (earlier.passed.barrier && barrier <= earlier.passed.barrier) ||
      (earlier.lanes[warp.index] & lanes))
    return;
  auto skippers =
      std::find_if(earlier.lanes.begin(), earlier.lanes.end(), [](Mask some) { return some != 0; });
  if (skippers == earlier.lanes.end() ||
      std::any_of(suspicions_.begin(), suspicions_.end(),
                  [&](const Suspicion& known) { return known.barrier == barrier; }))
    return;
  auto skipper =
      static_cast<uint32_t>((skippers - earlier.lanes.begin()) * kLanes + first_lane(*skippers));
  suspicions_.push_back({barrier, &step, skipper, warp.thread(first_lane(lanes))});
}

void SkippedBarriers::note_exit(const Warp& warp, Mask lanes) {
  if (!warp.grid.kernel.code.back().follows_barrier) return;
  for (uint32_t lane : each(lanes)) passed_at_exit_[warp.thread(lane)] = warp.passed.count;
}

void SkippedBarriers::check(const Warp& last, Mask lanes) const {
  for (const auto& [barrier, step, skipper, waiter] : suspicions_) {
    if (passed_at_exit_[skipper] >= passed_at_exit_[waiter] ||
        last.judge(FaultKind::divergent_barrier, barrier) == Verdict::ignore)
      continue;
    Fault fault = last.describe(FaultKind::divergent_barrier, lanes,
                                "only some threads of the block reach a barrier",
                                join({"waits here, while thread ", skipper, " does not"}));
    fault.source = last.grid.source(*barrier);
    fault.thread = waiter;
    fault.more_threads = 0;
    fault.notes.push_back({last.grid.source(*step), step->touch == Instruction::Touch::meets
                                                        ? "both go on to this barrier"
                                                        : "both go on to this access"});
    return last.report(std::move(fault));
  }
}

}  // namespace tegula::sim
