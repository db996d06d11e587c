// Thirty-two threads: their registers, and the paths that they take when they diverge.
#pragma once

#include "sim/machine/async.hpp"
#include "sim/machine/doubts.hpp"
#include "sim/machine/grid.hpp"
#include "sim/machine/order.hpp"
#include "sim/machine/skipped_barriers.hpp"
#include "sim/text.hpp"

namespace tegula::sim {

class Block;
class Cluster;

constexpr uint32_t kBarriers = 16;

enum class Wait : uint8_t {
  none,
  turn,       ///< Gave way in a long loop, until the warp's next turn.
  mbarrier,   ///< The same, in a loop that tests the mbarrier at shared offset `object`.
  memory,     ///< The same, in a loop that polls memory.
  lanes,      ///< For the lanes `object`, to execute an instruction with them.
  warpgroup,  ///< For the other warps to issue their part of a wgmma.
  barrier,    ///< At barrier `object`.
  cluster_barrier,
};

/// Lanes that are at the same instruction.
struct Path {
  uint32_t pc = 0;
  Mask lanes = 0;
  Wait wait = Wait::none;
  uint32_t object = 0;
  const Instruction* cause = nullptr;
};

/// What to do about a finding after which the kernel could go on.
enum class Verdict { ignore, warn, fault };

class Warp {
 public:
  Warp(Block& block, uint32_t index);

  /// Makes ready to run the kernel from its start, in whatever block `block` now is.
  void start();
  /// Runs until every path waits, or for one turn; returns whether the turn ran out.
  bool run();

  Lanes& operator[](Slot slot) { return registers_[slot]; }
  uint64_t wide(Slot slot, uint32_t lane) const {
    return registers_[slot][lane] | uint64_t{registers_[slot + 1][lane]} << 32;
  }
  void set_wide(Slot slot, uint32_t lane, uint64_t value) {
    registers_[slot][lane] = static_cast<uint32_t>(value);
    registers_[slot + 1][lane] = static_cast<uint32_t>(value >> 32);
  }
  void write(Slot slot, const Lanes& values, Mask lanes) {
    if (lanes == kAllLanes)
      registers_[slot] = values;
    else
      blend(slot, values, lanes);
  }
  void fill(Slot slot, uint32_t value, Mask lanes = kAllLanes);

  const Instruction& instruction() const { return *instruction_; }
  uint32_t pc() const { return instruction_ - grid.kernel.code.data(); }
  uint32_t next_pc() const { return pc_; }
  uint32_t thread(uint32_t lane) const { return index * kLanes + lane; }
  Mask live() const { return live_; }
  const std::vector<Path>& paths() const { return paths_; }

  void jump(Mask lanes, uint32_t target);
  /// A jump that, where it closes a loop, gives other lanes and warps their turn.
  void branch(Mask lanes, uint32_t target);
  /// Notes that the running lanes looked for a change that had not come; their loop will yield.
  void note_poll(Wait what, uint32_t object = 0) { poll_ = {0, 0, what, object, instruction_}; }
  /// Stops lanes until they are woken, to go on after this instruction or to try it again.
  void park(Mask lanes, Wait wait, uint32_t object = 0);
  void park_to_retry(Mask lanes, Wait wait, uint32_t object = 0);
  /// Says whether there was any path to wake.
  bool wake(Wait wait, std::optional<uint32_t> object = {});
  void exit(Mask lanes);

  /// Brings lanes together at this instruction: each waits for the live ones among its `members`
  /// (all, without a slot). Returns those that may now execute it. With `anywhere`, the same kind
  /// of instruction elsewhere counts too, and lanes waiting there just go on.
  Mask gather(Mask lanes, Slot members = kNoSlot, bool anywhere = false) {
    return lanes == live_ ? lanes : gather_divergent(lanes, members, anywhere);
  }

  Fault describe(FaultKind kind, Mask lanes, std::string message, std::string detail = {}) const;
  [[noreturn]] void fail(FaultKind kind, Mask lanes, Phrases message, Phrases detail = {}) const;
  /// For a finding at this instruction that involves `other`, if any. A repeated warning is
  /// ignored.
  Verdict judge(FaultKind kind, const Instruction* other = nullptr) const;
  /// Throws the finding, or keeps it as a warning.
  void report(Fault fault) const;
  /// Of everything that a spinning warp can change.
  uint64_t fingerprint() const;

  std::byte* local(uint32_t lane) { return local_.data() + lane * all_local.bytes; }
  /// Local memory's doubt lies this far after it.
  size_t local_to_doubt() const { return local_.size() / 2; }
  void grow_local(uint64_t bytes);

  struct Frame {
    const Call* call;
    const Function* callee;
    uint32_t return_pc;
    uint32_t outer;               ///< The caller's frame.
    std::vector<uint32_t> saved;  ///< The callee's registers, if it was already running.
  };

  const Grid& grid;
  Cluster& cluster;
  Block& block;
  const uint32_t index;

  Region all_local{"", Space::local};
  std::array<std::vector<Frame>, kLanes> stacks;
  uint64_t clock = 0;

  std::array<Mask, kBarriers> at_barrier{};
  uint32_t barrier_yes = 0, barrier_votes = 0;  ///< Of the barrier that released it last.
  Mask cluster_arrived = 0;                     ///< In the cluster barrier's current phase.
  Mask cluster_may_wait = 0;

  Passage passed;
  const Instruction* barrier_instruction = nullptr;

  Order order;
  Doubts doubts;
  Mask gathered = 0;       ///< The result of the last `gather` that had to wait.
  bool replaying = false;  ///< `gather` gives that again, for Doubts' second run.

  GroupQueue copies, bulk_reads, bulk_writes;
  GroupQueue map_reads;  ///< Over with their copy, or with a wait for a later bulk group.
  WgmmaQueue wgmmas;

 private:
  void fill_preset(const Preset& preset);
  void blend(Slot slot, const Lanes& values, Mask lanes);
  bool select_path();
  void execute_path();
  void leave(Path path);
  Mask gather_divergent(Mask lanes, Slot members, bool anywhere);

  std::vector<Lanes> registers_;
  std::vector<std::byte> local_;
  std::vector<Path> paths_;  ///< All but the running one.
  Mask live_ = 0, active_ = 0;
  uint32_t pc_ = 0;
  uint32_t stop_pc_ = 0;  ///< Where the running path meets the next one; 0 to choose again at once.
  const Instruction* instruction_ = nullptr;
  Path poll_;
  int64_t budget_ = 0;
  uint32_t overruns_ = 0;
};

}  // namespace tegula::sim
