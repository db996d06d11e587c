// Follows undefined values through a warp's registers.
//
// A register's doubt is the set of its bits that would differ had the unwritten memory held the
// opposite bits. An instruction with a doubtful input is run on both versions, and its result's
// doubt is where they differ. So masking, selection and rows of a product need no rules of their
// own.
#pragma once

#include <functional>

#include "sim/machine/lanes.hpp"

namespace tegula::sim {

class Doubts {
 public:
  explicit Doubts(size_t slots) : slots_(slots) {}

  bool any() const { return count_ != 0; }
  Mask lanes(Slot slot) const { return any() ? registers_[slot].lanes : 0; }
  uint32_t bits(Slot slot, uint32_t lane) const { return any() ? registers_[slot].bits[lane] : 0; }
  /// Where the first doubtful input of an instruction came from, or null.
  const Instruction* origin(const Instruction& instruction) const;

  void set(Slot slot, const Lanes& bits, Mask lanes, const Instruction* origin);
  void set(Slot slot, uint32_t bits, Mask lanes, const Instruction* origin);
  void clear(Slot slot, Mask lanes) {
    if (this->lanes(slot) & lanes) set(slot, 0, lanes, nullptr);
  }
  void clear();
  /// For a computing instruction whose result is undefined whatever its inputs are.
  void spoil(Slot slot, Mask lanes, const Instruction& instruction);

  /// Runs an instruction for `lanes` of the `active` ones, while there is any doubt.
  void execute(Warp& warp, const Instruction& instruction, Mask active, Mask lanes);
  /// Calls `compute(false)` for the instruction's result, then `compute(true)` for its other
  /// version.
  void compute_twice(Warp& warp, const Instruction& instruction, Mask lanes,
                     const std::function<void(bool)>& compute);

  /// "an undefined value <what>", for the instruction that the warp is executing.
  Fault describe(const Warp& warp, Mask lanes, std::string_view what) const;

 private:
  struct Register {
    Lanes bits{};
    Mask lanes = 0;
    const Instruction* origin = nullptr;
  };

  void check(Warp& warp, Slot slot, Mask lanes, std::string_view what);
  void compute(Warp& warp, const Instruction& instruction, Mask lanes);

  size_t slots_;
  std::vector<Register> registers_;  ///< Empty until the first doubt.
  uint32_t count_ = 0;
  std::pair<Slot, Mask> spoiled_{};  ///< By the running instruction.
  std::vector<Slot> inputs_, outputs_;
  std::vector<Lanes> before_, results_;
};

}  // namespace tegula::sim
