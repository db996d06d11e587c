// What a warp has in flight. Asynchronous operations move their data when they are issued; but no
// thread follows them until it has waited, so the race check reports any use that comes too soon.
#pragma once

#include "sim/machine/clock.hpp"

namespace tegula::sim {

/// An atomic operation on one element; `apply` is null for a plain copy.
struct Combiner {
  uint64_t (*apply)(uint64_t old, uint64_t value, uint64_t other) = nullptr;
  uint32_t bytes = 0;
};

/// Operations that each thread commits in groups and waits for by age.
class GroupQueue {
 public:
  GroupQueue(const Warp& warp, Numbering::Stream stream);
  void start();

  uint32_t agent() const { return agent_; }
  /// The time of a new operation.
  uint32_t issue() { return ++issued_; }
  uint32_t issued() const { return issued_; }
  void commit(Mask lanes) { groups_.push_back({lanes, issued_}); }
  void wait(Warp& warp, Mask lanes, uint32_t left_pending);

 private:
  struct Group {
    Mask lanes;
    uint32_t last;
  };

  uint32_t agent_, issued_ = 0;
  std::vector<Group> groups_;
};

/// A warp's wgmmas, numbered from 1.
struct WgmmaQueue {
  struct Use {
    uint32_t accumulates = 0, reads = 0;  ///< The last wgmma to use a slot in each way.
    const Instruction* instruction = nullptr;
  };

  /// The last ordinary instructions to use a slot, each with the number of fences before it.
  struct Touch {
    uint32_t fences = 0;
    const Instruction* instruction = nullptr;
  };

  void fence(Slot slots);

  uint32_t issued = 0, retired = 0, fences = 0;
  bool committed = false;  ///< Since the last fence.
  std::vector<Touch> written, read;
  std::vector<uint32_t> groups;  ///< `issued` at each commit.
  std::vector<Use> uses;
};

/// Called before each instruction while the warp has a wgmma in flight. Copying an accumulator is
/// allowed, as compilers do it and the assembler removes the copy; the copy is then in flight too.
void check_wgmma_registers(Warp& warp, const Instruction& instruction, Mask lanes);

/// Called before each instruction once the warp has fenced.
void note_touches(WgmmaQueue& queue, const Instruction& instruction, Slot first_register);

/// A wgmma needs a fence since its registers were last touched. Compilers move arithmetic below the
/// fence, and the assembler puts it back, so until the next commit only loads count.
void check_wgmma_fence(Warp& warp, std::span<const Slot> sums, std::span<const Slot> factors);

/// Other blocks' accesses to a block's shared memory must all come before the block exits.
/// They are numbered as they happen. Seeing the effect of one is taken to cover the earlier ones
/// too, which can miss a fault but never invents one.
struct Visits {
  uint64_t count = 0, seen = 0;
  uint64_t at_cluster_barrier = 0;         ///< The count when its last phase ended.
  uint64_t last_copy = 0, waited_for = 0;  ///< Only an mbarrier tells that a copy is over.
  const Warp* visitor = nullptr;           ///< Of the last one.
  const Instruction* instruction = nullptr;

  void note(const Warp& warp);
  void see_up_to(uint64_t visit) { seen = visit > seen ? visit : seen; }
  bool all_over() const { return seen == count && waited_for >= last_copy; }
  void see_all() { seen = count; }
};

}  // namespace tegula::sim
