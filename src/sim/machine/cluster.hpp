// Blocks and clusters: shared memory, barriers, and the order in which warps take turns.
#pragma once

#include <deque>

#include "sim/machine/mbarrier.hpp"
#include "sim/machine/shadow.hpp"
#include "sim/machine/warp.hpp"

namespace tegula::sim {

/// Fresh shared and local memory holds this, NaN in every floating-point type, and so does its
/// doubt.
constexpr std::byte kUnwritten{0xFF};

class Block {
 public:
  Block(Cluster& cluster, uint32_t rank);
  void start();

  struct Arrival {
    bool waits, aligned;
  };
  /// Lanes reach barrier `number`, which needs `threads` (0: all). A warp counts as 32 threads,
  /// once all its live lanes are there. `yes` are the lanes whose predicate holds, for a reduction.
  void arrive(Warp& warp, Mask lanes, uint32_t number, uint32_t threads, Mask yes, Arrival arrival);
  void prepare_exit(Warp& warp, Mask lanes);
  void note_exit(Warp& warp, Mask lanes);
  bool exited() const { return live_warps_ == 0; }

  /// The agent that stands for the copies that signal an mbarrier, and the time of a new one.
  std::pair<uint32_t, uint32_t> issue_for_mbarrier(uint32_t offset);

  std::string describe_barrier(uint32_t number) const;
  /// The array that holds a shared offset, if any, and the place in words.
  std::pair<std::string, std::string> name_shared(uint32_t offset) const;

  Cluster& cluster;
  const uint32_t rank;
  Dim3 position;
  std::vector<std::byte> shared;  ///< Indexed by offset; its second half is the doubt of the first.
  std::vector<ShadowPage> shadow;
  std::map<uint32_t, Mbarrier> mbarriers;

  struct AcquiredMap {
    std::vector<Stamp> writes;
    std::vector<std::pair<Stamp, Mask>> fences;  ///< Those that came after just these writes.
  };
  std::map<const std::byte*, AcquiredMap> acquired_maps;

  NearSignals signals;
  Clock fenced_arrivals;  ///< What fences of the block's scope have left at the cluster barrier.
  SkippedBarriers skips;
  Visits visits;
  Clock exits;  ///< Barriers wait for threads to exit, so they order what those did.
  std::deque<Warp> warps;

 private:
  struct Barrier {
    uint32_t threads = 0, arrived = 0;
    uint32_t yes = 0, votes = 0;
    uint32_t waiting_warps = 0;
  };

  uint32_t needed(const Barrier& barrier) const;
  void count_warp(Warp& warp, uint32_t number);
  void release_if_complete(uint32_t number);
  void check_copies(Warp& last, Mask lanes) const;
  void check_visits(Warp& last, Mask lanes) const;

  std::array<Barrier, kBarriers> barriers_;
  std::array<Clock, kBarriers> barrier_clocks_;
  uint32_t live_warps_ = 0;
  std::vector<std::pair<uint32_t, uint32_t>> mbarrier_agents_;  ///< Offset and time.
};

/// The blocks that run together. One host thread runs it, and reuses it for cluster after cluster.
class Cluster {
 public:
  enum class Round {
    finished,
    working,   ///< Something changed that a waiting thread could see, or a loop is still computing.
    spinning,  ///< All that ran was polling, in vain.
    blocked,
  };

  Cluster(const Grid& grid, GlobalShadow& global);
  /// `turn` is its place in the order in which clusters start.
  void start(uint64_t turn);
  /// Gives each warp one turn. Throws Fault.
  Round run_round();

  void note_progress() { ++progress_; }
  uint64_t progress() const { return progress_; }
  /// Whether any thread polls memory, which another block might be the one to change.
  bool polls_memory() const;
  uint64_t fingerprint() const;
  Fault deadlock() const;

  void arrive(Warp& warp, Mask lanes, Ordering ordering);
  void wait(Warp& warp, Mask lanes);
  void note_exit(Warp& warp, Mask lanes);
  /// What the threads that pass the barrier learn.
  const Clock& barrier_clock() const { return completed_; }

  const Grid& grid;
  GlobalShadow& global;
  uint64_t turn = 0, number = 0, first_agent = 0;
  Dim3 position;
  NearSignals signals;
  Clock released_maps;  ///< The writes that a tensor map's release fence has covered.
  /// Whether a thread has polled memory of late. A loop with a barrier never stops at its poll.
  bool has_polled = false;
  /// Stores to global memory, and atomics that changed a value: what no fingerprint shows.
  uint64_t changes = 0;
  uint64_t idle_rounds = 0;  ///< For how long every thread that could run has only polled.

  std::vector<std::byte> scratch;
  std::map<std::pair<uint32_t, FaultKind>, Fault> warnings;  ///< By site and kind.
  std::string printed;
  std::deque<Block> blocks;

 private:
  bool run_turn(Warp& warp);
  Fault explain(const Warp& stopped, Fault undefined);
  void count_arrivals(uint32_t threads);
  std::string describe_wait(const Warp& warp, const Path& path) const;

  uint64_t progress_ = 0;
  uint32_t live_threads_ = 0, awaited_threads_ = 0;
  Clock open_, completed_;
  std::vector<Warp*> warps_;  ///< In the order of their turns.
  uint64_t random_ = 0;
};

}  // namespace tegula::sim
