#include "sim/machine/async.hpp"

#include <utility>

#include "sim/machine/cluster.hpp"

namespace tegula::sim {
namespace {

void report_register(Warp& warp, Mask lanes, const WgmmaQueue::Use& use, const char* message) {
  if (warp.judge(FaultKind::async_hazard, use.instruction) == Verdict::ignore) return;
  Fault fault = warp.describe(FaultKind::async_hazard, lanes, message,
                              "no wgmma.wait_group has covered that wgmma");
  fault.notes.push_back({warp.grid.source(*use.instruction), "the wgmma was issued here"});
  warp.report(std::move(fault));
}

}  // namespace

GroupQueue::GroupQueue(const Warp& warp, Numbering::Stream stream)
    : agent_(warp.grid.numbering.agent(warp.block.rank, stream, warp.index)) {}

void GroupQueue::start() {
  issued_ = 0;
  groups_.clear();
}

void GroupQueue::wait(Warp& warp, Mask lanes, uint32_t left_pending) {
  while (lanes) {
    // Lanes that have committed alike are dealt with together.
    Mask leader = lane_bit(first_lane(lanes)), same = lanes;
    size_t end = groups_.size();
    for (uint32_t newer = 0; end > 0; --end) {
      Mask members = groups_[end - 1].lanes;
      same &= members & leader ? members : ~members;
      if ((members & leader) && newer++ == left_pending) break;
    }
    if (end > 0)
      warp.order.learn(same, agent_, Known::of(same, warp.live(), groups_[end - 1].last));
    for (size_t i = 0; i < end; ++i) groups_[i].lanes &= ~same;
    lanes &= ~same;
  }
  std::erase_if(groups_, [](const Group& group) { return !group.lanes; });
}

void check_wgmma_registers(Warp& warp, const Instruction& instruction, Mask lanes) {
  if (instruction.role == Instruction::Role::wgmma) return;
  std::vector<WgmmaQueue::Use>& uses = warp.wgmmas.uses;
  const std::vector<Slot>& slots = instruction.slots;
  bool copies = instruction.role == Instruction::Role::copy;
  for (size_t i = instruction.outputs; i < slots.size() && !copies; ++i)
    if (uses[slots[i]].accumulates > warp.wgmmas.retired)
      report_register(warp, lanes, uses[slots[i]],
                      "read of an accumulator that a wgmma may still be writing");
  for (size_t i = 0; i < instruction.outputs; ++i) {
    WgmmaQueue::Use& use = uses[slots[i]];
    if (use.reads > warp.wgmmas.retired)
      report_register(warp, lanes, use, "write to a register that a wgmma may still be reading");
    use = copies ? uses[instruction.inputs()[i]] : WgmmaQueue::Use{};
    use.reads = 0;
    if (i < 32 && (instruction.wide >> i & 1)) uses[slots[i] + 1] = {};
  }
}

void WgmmaQueue::fence(Slot slots) {
  ++fences;
  committed = false;
  uses.resize(slots);
  written.resize(slots);
  read.resize(slots);
}

void note_touches(WgmmaQueue& queue, const Instruction& instruction, Slot first_register) {
  if (instruction.role == Instruction::Role::wgmma) return;
  const std::vector<Slot>& slots = instruction.slots;
  WgmmaQueue::Touch now{queue.fences, &instruction};
  if (instruction.role == Instruction::Role::copy) {
    // The assembler removes a copy between registers.
    for (size_t i = 0; i < instruction.outputs; ++i) {
      Slot source = instruction.inputs()[i];
      queue.written[slots[i]] = source < first_register ? now : queue.written[source];
    }
    return;
  }
  for (Slot slot : instruction.read()) queue.read[slot] = now;
  instruction.for_each_word(0, instruction.outputs, [&](Slot slot) { queue.written[slot] = now; });
}

void check_wgmma_fence(Warp& warp, std::span<const Slot> sums, std::span<const Slot> factors) {
  WgmmaQueue& queue = warp.wgmmas;
  if (queue.fences == 0) {
    if (warp.judge(FaultKind::async_hazard) != Verdict::ignore)
      warp.report(warp.describe(FaultKind::async_hazard, kAllLanes,
                                "a wgmma has no wgmma.fence before it"));
    return queue.fence(warp.grid.kernel.slots);
  }
  auto check = [&](const WgmmaQueue::Touch& touch, const char* verb) {
    if (touch.fences != queue.fences ||
        (!queue.committed && touch.instruction->touch != Instruction::Touch::loads) ||
        warp.judge(FaultKind::async_hazard, touch.instruction) == Verdict::ignore)
      return;
    Fault fault = warp.describe(FaultKind::async_hazard, kAllLanes,
                                join({"a wgmma has no wgmma.fence since its register was ", verb}));
    fault.notes.push_back({warp.grid.source(*touch.instruction), join({"it was ", verb, " here"})});
    warp.report(std::move(fault));
  };
  // What has been let pass once stays so.
  for (Slot slot : factors) check(std::exchange(queue.written[slot], {}), "written");
  for (Slot slot : sums) {
    check(std::exchange(queue.written[slot], {}), "written");
    check(std::exchange(queue.read[slot], {}), "read");
  }
}

void Visits::note(const Warp& warp) {
  ++count;
  visitor = &warp;
  instruction = &warp.instruction();
}

}  // namespace tegula::sim
