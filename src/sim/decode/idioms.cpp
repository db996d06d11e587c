// Marks the instructions that the checks treat specially because of the code around them.
#include <algorithm>

#include "sim/decode/draft.hpp"

namespace tegula::sim {
namespace {

using Touch = Instruction::Touch;

/// How many steps a load may be from the instruction that explains it.
constexpr uint32_t kReach = 256;

/// The first step after a load that does more than compute, load or branch forwards.
const Instruction* sequel(const std::vector<Instruction>& code, uint32_t load, bool past_loops) {
  for (uint32_t at = load + 1; at < code.size() && at <= load + kReach; ++at) {
    const Instruction& step = code[at];
    if (step.touch == Touch::branches ? !past_loops && step.target <= load
                                      : step.touch != Touch::nothing && step.touch != Touch::loads)
      return &step;
  }
  return nullptr;
}

bool seeds_swap(const std::vector<Instruction>& code, uint32_t load) {
  // Without optimisation the swap is in a function of its own.
  const Instruction* next = sequel(code, load, true);
  return next && (next->touch == Touch::swaps || next->touch == Touch::calls);
}

/// Whether a load is the only access of a loop.
bool polls(const std::vector<Instruction>& code, uint32_t load) {
  const Instruction* next = sequel(code, load, false);
  if (!next || next->touch != Touch::branches || load - next->target > kReach) return false;
  return std::all_of(&code[next->target], next, [&](const Instruction& other) {
    return other.touch == Touch::nothing || other.touch == Touch::branches || &other == &code[load];
  });
}

}  // namespace

void mark_idioms(Kernel& kernel) {
  std::vector<Instruction>& code = kernel.code;
  uint32_t entry = kernel.functions.at(kernel.number).entry;
  bool after_barrier = false;
  for (uint32_t at = 0; at < code.size(); ++at) {
    Instruction& step = code[at];
    // A function can be called from both sides of a barrier, so only the kernel's own code counts.
    step.follows_barrier = after_barrier && at >= entry;
    after_barrier |= step.touch == Touch::meets;
    if (step.touch != Touch::loads) continue;
    step.seeds_swap = seeds_swap(code, at);
    step.polls = step.strong && polls(code, at);
  }
}

}  // namespace tegula::sim
