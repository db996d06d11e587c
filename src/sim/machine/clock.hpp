// Vector clocks, and the stamps that say who made an access and when.
//
// An agent is a warp or a stream of asynchronous operations, and counts its own time. Wherever a
// clock cannot hold all it has learnt it claims to know more, so a race can be missed, never
// invented.
#pragma once

#include "sim/program.hpp"

namespace tegula::sim {

/// Which of one agent's accesses are known to be over.
struct Known {
  uint32_t all = 0;   ///< Those of every lane, up to this time.
  uint32_t some = 0;  ///< Those of `lanes`, up to this time.
  Mask lanes = 0;
  /// Up to these times, a proxy fence for that memory follows them.
  uint32_t proxied_shared = 0, proxied_global = 0;

  static Known of(Mask lanes, Mask live, uint32_t time) {
    return live & ~lanes ? Known{0, time, lanes} : Known{time};
  }
  bool covers(uint32_t lane, uint32_t time) const {
    return time <= all || (time <= some && (lanes >> lane & 1));
  }
  void join(const Known& other);
  bool operator==(const Known&) const = default;
};

/// An access, in 64 bits; 0 is none.
using Stamp = uint64_t;
class Numbering;

/// What is known of each cluster's agents, as a tree over the clusters' numbers. Trees never change
/// and share their equal parts, so a chain of releases through many blocks costs little at each.
struct FarNode;
using FarTree = std::shared_ptr<const FarNode>;

/// Knowledge that has passed through global memory.
struct Far {
  FarTree known;
  FarTree proxied;  ///< What was known at a proxy fence for global memory.

  explicit operator bool() const { return known != nullptr; }
  bool operator==(const Far&) const = default;
  bool covers(const Numbering& numbering, Stamp stamp) const;
  bool covers_through_proxy(const Numbering& numbering, Stamp stamp) const;
};

Far joined(const Far& a, const Far& b);

struct Clock {
  std::vector<Known> near;  ///< By the agents' numbers in the cluster.
  Far far;

  Known operator[](uint32_t agent) const { return agent < near.size() ? near[agent] : Known{}; }
  bool empty() const { return near.empty() && !far; }
  void clear() {
    near.clear();
    far = {};
  }
  void learn(uint32_t agent, const Known& known);
  void join(const Clock& other);
  /// In these two, `first_agent` is the grid's number for this cluster's agent 0.
  bool covers(const Numbering& numbering, uint64_t first_agent, Stamp stamp) const;
  /// All of it, for other clusters.
  Far exported(const Numbering& numbering, uint64_t first_agent) const;
};

enum class Strength : uint8_t {
  weak,
  repeated,  ///< A weak write of the value that another had just written, or one kept among reads.
  block,     ///< Strong within the block, and so on.
  cluster,
  grid,
};

/// How a launch numbers its agents and packs its stamps.
class Numbering {
 public:
  enum class Stream : uint8_t {
    warp,
    copies,
    bulk_reads,
    bulk_writes,
    map_reads,
    wgmmas,
    mbarriers
  };
  static constexpr uint32_t kMbarrierAgents = 64;

  Numbering(const Kernel& kernel, uint64_t warps, uint64_t blocks, uint64_t clusters);

  /// `index` is a warp's, for all but wgmmas (a warpgroup's) and mbarriers.
  uint32_t agent(uint32_t rank, Stream stream, uint32_t index) const {
    return (firsts_[static_cast<int>(stream)] + index) * blocks_ + rank;
  }
  struct Agent {
    uint32_t rank, index;
    Stream stream;
  };
  Agent describe(uint32_t agent) const;
  bool is_warp(uint32_t agent) const { return agent < firsts_[1] * blocks_; }
  uint64_t first_agent(uint64_t cluster) const { return cluster << agent_bits_ & agents_mask_; }
  uint64_t cluster_of(uint64_t grid_agent) const { return grid_agent >> agent_bits_; }
  uint32_t cluster_bits() const { return pc_shift_ - std::bit_width(kLanes - 1) - agent_bits_; }
  /// An agent's number in its cluster.
  uint32_t near_agent(uint64_t grid_agent) const { return grid_agent & ((1u << agent_bits_) - 1); }

  /// For lane 0; adding a lane's number gives that lane's.
  Stamp stamp(uint64_t grid_agent, uint32_t time, uint32_t pc, Strength strength) const {
    return grid_agent * kLanes | uint64_t{pc} << pc_shift_ |
           uint64_t{static_cast<uint8_t>(strength)} << kStrengthShift |
           uint64_t{time < latest_ ? time : latest_} << time_shift_;
  }
  uint64_t thread(Stamp stamp) const { return stamp & thread_mask_; }
  uint32_t thread_bits() const { return pc_shift_; }
  uint64_t agent_of(Stamp stamp) const { return thread(stamp) / kLanes; }
  bool same_cluster(Stamp a, Stamp b) const { return cluster_of(agent_of(a ^ b)) == 0; }
  bool same_block(Stamp a, Stamp b) const {
    return same_cluster(a, b) &&
           near_agent(agent_of(a)) % blocks_ == near_agent(agent_of(b)) % blocks_;
  }
  uint32_t time(Stamp stamp) const { return stamp >> time_shift_ & latest_; }
  uint32_t pc(Stamp stamp) const {
    return (stamp & ((uint64_t{1} << time_shift_) - 1)) >> pc_shift_;
  }
  static Strength strength(Stamp stamp) { return static_cast<Strength>(stamp >> kStrengthShift); }
  static Stamp repeated(Stamp stamp) {
    return stamp | uint64_t{static_cast<uint8_t>(Strength::repeated)} << kStrengthShift;
  }

 private:
  static constexpr uint32_t kStrengthShift = 61;

  std::array<uint32_t, 8> firsts_{};
  uint32_t blocks_, agent_bits_, pc_shift_, time_shift_, latest_;
  uint64_t agents_mask_, thread_mask_;
};

}  // namespace tegula::sim
