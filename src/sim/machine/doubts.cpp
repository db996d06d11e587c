#include "sim/machine/doubts.hpp"

#include "sim/machine/warp.hpp"

namespace tegula::sim {

using Role = Instruction::Role;

namespace {

const char* explain_origin(const Instruction& source) {
  if (!source.outputs) return "it comes from this division by zero";
  return source.role == Role::computes
             ? "it comes from this shuffle, whose source lane has exited or is not in its mask"
             : "it comes from this read of memory that holds no value";
}

}  // namespace

void Doubts::set(Slot slot, const Lanes& bits, Mask lanes, const Instruction* origin) {
  registers_.resize(slots_);
  Register& entry = registers_[slot];
  count_ -= entry.lanes != 0;
  entry.lanes = 0;
  for (uint32_t lane = 0; lane < kLanes; ++lane) {
    if (lanes & lane_bit(lane)) entry.bits[lane] = bits[lane];
    if (entry.bits[lane]) entry.lanes |= lane_bit(lane);
  }
  count_ += entry.lanes != 0;
  if (entry.lanes & lanes) entry.origin = origin;
}

void Doubts::set(Slot slot, uint32_t bits, Mask lanes, const Instruction* origin) {
  Lanes all;
  for (uint32_t& word : all.words) word = bits;
  set(slot, all, lanes, origin);
}

void Doubts::clear() {
  for (Slot slot = 0; any(); ++slot) clear(slot, kAllLanes);
}

void Doubts::spoil(Slot slot, Mask lanes, const Instruction& instruction) {
  spoiled_ = {slot, lanes};
  set(slot, ~0u, lanes, &instruction);
}

const Instruction* Doubts::origin(const Instruction& instruction) const {
  const Instruction* found = nullptr;
  auto look = [&](Slot slot) {
    if (!found && lanes(slot)) found = registers_[slot].origin;
  };
  if (any()) instruction.for_each_word(instruction.outputs, instruction.slots.size(), look);
  if (instruction.guard != kNoSlot) look(instruction.guard);
  return found;
}

Fault Doubts::describe(const Warp& warp, Mask lanes, std::string_view what) const {
  Fault fault =
      warp.describe(FaultKind::undefined_value, lanes, join({"an undefined value ", what}));
  if (const Instruction* source = origin(warp.instruction()))
    fault.notes.push_back({warp.grid.source(*source), explain_origin(*source)});
  return fault;
}

void Doubts::check(Warp& warp, Slot slot, Mask lanes, std::string_view what) {
  lanes &= this->lanes(slot);
  if (lanes && warp.judge(FaultKind::undefined_value, registers_[slot].origin) != Verdict::ignore)
    warp.report(describe(warp, lanes, what));
}

void Doubts::execute(Warp& warp, const Instruction& instruction, Mask active, Mask lanes) {
  Slot guard = instruction.guard;
  if (instruction.role != Role::acts && instruction.role != Role::wgmma) {
    Mask unsure = guard == kNoSlot ? 0 : this->lanes(guard) & active;
    const Instruction* source = unsure ? registers_[guard].origin : nullptr;
    spoiled_ = {};
    if (lanes) compute(warp, instruction, lanes);
    if (spoiled_.second) spoil(spoiled_.first, spoiled_.second, instruction);
    for (uint32_t i = 0; unsure && i < instruction.outputs; ++i)
      set(instruction.slots[i], 1, unsure, source);
    return;
  }
  if (guard != kNoSlot) check(warp, guard, active, "decides a branch");
  if (!lanes) return;
  if (instruction.role == Role::acts) {
    for (size_t i = 0; i < instruction.checked_inputs; ++i)
      check(warp, instruction.inputs()[i], lanes,
            i < instruction.addresses * kAddressSlots ? "decides an address"
                                                      : "is an operand that must be defined");
    instruction.for_each_word(0, instruction.outputs, [&](Slot slot) { clear(slot, lanes); });
  }
  instruction.run(warp, instruction, lanes);
}

void Doubts::compute(Warp& warp, const Instruction& instruction, Mask lanes) {
  const Instruction* source = origin(instruction);
  if (source && instruction.role != Role::decides)
    return compute_twice(warp, instruction, lanes,
                         [&](bool) { instruction.run(warp, instruction, lanes); });

  // Two versions of a value often compare alike, so any doubt in a comparison counts.
  Mask unsure = 0;
  uint32_t bits = instruction.decided_bits, relevant = bits >= 32 ? ~0u : (1u << bits) - 1;
  for (size_t i = instruction.outputs; source && i < instruction.slots.size(); ++i)
    for (Slot slot = instruction.slots[i], word = 0; word * 32 < bits && slot + word < slots_;
         ++word)
      for (uint32_t lane : each(this->lanes(slot + word) & lanes))
        if (registers_[slot + word].bits[lane] & relevant) unsure |= lane_bit(lane);
  warp.gathered = lanes;
  instruction.run(warp, instruction, lanes);
  instruction.for_each_word(0, instruction.outputs, [&](Slot slot) {
    clear(slot, warp.gathered);
    if (unsure) set(slot, instruction.gives_predicate ? 1 : ~0u, unsure, source);
  });
}

void Doubts::compute_twice(Warp& warp, const Instruction& instruction, Mask lanes,
                           const std::function<void(bool)>& compute) {
  const Instruction* source = origin(instruction);
  std::vector<Slot>&inputs = inputs_, &outputs = outputs_;
  inputs.clear();
  outputs.clear();
  instruction.for_each_word(0, instruction.outputs, [&](Slot slot) { outputs.push_back(slot); });
  instruction.for_each_word(instruction.outputs, instruction.slots.size(),
                            [&](Slot slot) { inputs.push_back(slot); });
  before_.clear();
  results_.clear();
  for (Slot slot : inputs) before_.push_back(warp[slot]);
  warp.gathered = lanes;
  compute(false);
  if (!warp.gathered) return;
  for (Slot slot : outputs) results_.push_back(warp[slot]);

  for (size_t i = 0; i < inputs.size(); ++i)
    for (uint32_t lane = 0; lane < kLanes; ++lane)
      warp[inputs[i]][lane] = before_[i][lane] ^ bits(inputs[i], lane);
  warp.replaying = true;
  compute(true);
  warp.replaying = false;
  for (size_t i = 0; i < outputs.size(); ++i) {
    Lanes difference;
    for (uint32_t lane = 0; lane < kLanes; ++lane)
      difference[lane] = warp[outputs[i]][lane] ^ results_[i][lane];
    set(outputs[i], difference, warp.gathered, source ? source : &instruction);
  }
  for (size_t i = 0; i < inputs.size(); ++i) warp[inputs[i]] = before_[i];
  for (size_t i = 0; i < outputs.size(); ++i) warp[outputs[i]] = results_[i];
}

}  // namespace tegula::sim
