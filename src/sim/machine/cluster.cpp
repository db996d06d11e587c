#include "sim/machine/cluster.hpp"

#include <algorithm>

namespace tegula::sim {
namespace {

constexpr size_t kMostNotes = 16;
/// A seed reorders clusters only within runs of this length, as kernels count on lower ones
/// starting first.
constexpr uint64_t kShuffledRun = 8;

/// SplitMix64.
uint64_t next_random(uint64_t& state) {
  uint64_t bits = state += 0x9E3779B97F4A7C15;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
  return bits ^ bits >> 31;
}

uint64_t cluster_at(uint64_t turn, uint64_t clusters, uint64_t seed) {
  if (seed == 0) return turn;
  uint64_t first = turn / kShuffledRun * kShuffledRun,
           length = std::min(kShuffledRun, clusters - first);
  uint64_t state = seed ^ first << 32, choice = next_random(state), step = turn - first;
  return first + (choice / 2 % length + (choice % 2 ? step : length - step)) % length;
}

}  // namespace

Cluster::Cluster(const Grid& grid, GlobalShadow& global) : grid(grid), global(global) {
  for (uint32_t rank = 0; rank < volume(grid.cluster); ++rank) blocks.emplace_back(*this, rank);
}

void Cluster::start(uint64_t its_turn) {
  turn = its_turn;
  number = cluster_at(turn, volume(grid.clusters()), grid.launch.options.seed);
  position = coordinate(number, grid.clusters());
  first_agent = grid.numbering.first_agent(number);
  random_ = grid.launch.options.seed + number;
  awaited_threads_ = live_threads_ = blocks.size() * volume(grid.launch.block);
  if (!signals.empty()) signals = {};
  released_maps.clear();
  idle_rounds = 0;
  open_.clear();
  completed_.clear();
  warps_.clear();
  for (Block& block : blocks) {
    block.start();
    for (Warp& warp : block.warps) warps_.push_back(&warp);
  }
}

bool Cluster::run_turn(Warp& warp) {
  try {
    return warp.run();
  } catch (Fault& fault) {
    if (fault.kind != FaultKind::undefined_value || fault.notes.empty()) throw;
    throw explain(warp, std::move(fault));
  }
}

/// Memory often holds no value only because its writer has not had its turn. So the other warps go
/// on for a little, and if one races with the read, that is the fault to report.
Fault Cluster::explain(const Warp& stopped, Fault undefined) {
  constexpr uint32_t kRounds = 8;
  std::vector<Warp*> others = warps_;
  std::erase(others, &stopped);
  size_t length = printed.size();
  std::optional<Fault> cause;
  for (uint32_t round = 0; round < kRounds && !cause; ++round) {
    for (Warp*& warp : others) {
      try {
        if (warp && warp->live() && !cause) warp->run();
      } catch (Fault& fault) {
        warp = nullptr;
        if ((fault.kind == FaultKind::race || fault.kind == FaultKind::async_hazard) &&
            !fault.notes.empty() &&
            fault.notes[0].source.ptx_line == undefined.notes[0].source.ptx_line)
          cause = std::move(fault);
      }
    }
  }
  printed.resize(length);
  return cause.value_or(std::move(undefined));
}

Cluster::Round Cluster::run_round() {
  for (size_t i = warps_.size(); grid.launch.options.seed != 0 && i > 1; --i)
    std::swap(warps_[i - 1], warps_[next_random(random_) % i]);
  uint64_t before = progress_;
  bool computing = false;
  for (Warp* warp : warps_)
    if (warp->live()) computing |= run_turn(*warp);
  if (live_threads_ == 0) return Round::finished;
  if (computing || progress_ != before) return Round::working;
  for (const Warp* warp : warps_)
    for (const Path& path : warp->paths())
      if (path.wait == Wait::mbarrier || path.wait == Wait::memory) return Round::spinning;
  return Round::blocked;
}

bool Cluster::polls_memory() const {
  for (const Block& block : blocks)
    for (const Warp& warp : block.warps)
      for (const Path& path : warp.paths())
        if (path.wait == Wait::memory) return true;
  return false;
}

uint64_t Cluster::fingerprint() const {
  uint64_t result = 0;
  for (const Block& block : blocks)
    for (const Warp& warp : block.warps)
      if (warp.live()) result = result * 31 + warp.fingerprint();
  return result;
}

void Cluster::arrive(Warp& warp, Mask lanes, Ordering ordering) {
  if (Mask again = lanes & warp.cluster_may_wait)
    warp.fail(FaultKind::bad_operand, again,
              {"a second arrival at the cluster barrier before its wait"});
  warp.order.release(lanes, open_, ordering, Scope::cluster);
  if (!ordering.releases)
    warp.order.release(lanes, warp.block.fenced_arrivals, ordering, Scope::block);
  warp.cluster_arrived |= lanes;
  warp.cluster_may_wait |= lanes;
  count_arrivals(std::popcount(lanes));
}

void Cluster::wait(Warp& warp, Mask lanes) {
  if (Mask early = lanes & ~warp.cluster_may_wait)
    warp.fail(FaultKind::deadlock, early, {"deadlock"},
              {"waits at the cluster barrier without having arrived"});
  warp.cluster_may_wait &= ~lanes;
  if (lanes & ~warp.cluster_arrived)
    warp.block.visits.see_up_to(warp.block.visits.at_cluster_barrier);
  if (Mask waiting = lanes & warp.cluster_arrived) warp.park(waiting, Wait::cluster_barrier);
}

void Cluster::note_exit(Warp& warp, Mask lanes) {
  live_threads_ -= std::popcount(lanes);
  count_arrivals(std::popcount(lanes & ~warp.cluster_arrived));
}

void Cluster::count_arrivals(uint32_t threads) {
  note_progress();
  awaited_threads_ -= threads;
  if (awaited_threads_ != 0 || live_threads_ == 0) return;
  awaited_threads_ = live_threads_;
  completed_ = open_;
  for (Block& block : blocks) {
    completed_.join(block.exits);
    for (auto& [offset, mbarrier] : block.mbarriers) mbarrier.initialization = 0;
    block.visits.at_cluster_barrier = block.visits.count;
    for (Warp& warp : block.warps) {
      warp.cluster_arrived = 0;
      if (warp.wake(Wait::cluster_barrier)) block.visits.see_all();
    }
  }
}

std::string Cluster::describe_wait(const Warp& warp, const Path& path) const {
  switch (path.wait) {
    case Wait::barrier: return "waits at " + warp.block.describe_barrier(path.object);
    case Wait::cluster_barrier:
      return join(
          {"waits at the cluster barrier, which ", awaited_threads_, " threads have not reached"});
    case Wait::lanes: return join({"waits for lanes ", Hex{path.object}, " of its warp"});
    case Wait::warpgroup: return "waits for the rest of its warpgroup to issue the same wgmma";
    case Wait::mbarrier: {
      auto found = warp.block.mbarriers.find(path.object);
      return join({"waits for the mbarrier at ", warp.block.name_shared(path.object).second, ", ",
                   found == warp.block.mbarriers.end() ? "which is invalid"
                                                       : found->second.what_is_missing()});
    }
    default: return "polls memory that no running thread will change";
  }
}

Fault Cluster::deadlock() const {
  std::vector<Fault> waiters;
  for (const Block& block : blocks) {
    for (const Warp& warp : block.warps) {
      std::vector<Path> paths = warp.paths();
      std::sort(paths.begin(), paths.end(), [](const Path& a, const Path& b) {
        return first_lane(a.lanes) < first_lane(b.lanes);
      });
      for (const Path& path : paths) {
        Fault waiter =
            warp.describe(FaultKind::deadlock, path.lanes, "deadlock", describe_wait(warp, path));
        if (path.cause) waiter.source = grid.source(*path.cause);
        auto same = std::find_if(waiters.begin(), waiters.end(), [&](const Fault& other) {
          return other.block == waiter.block && other.detail == waiter.detail &&
                 other.source.ptx_line == waiter.source.ptx_line;
        });
        if (same == waiters.end())
          waiters.push_back(std::move(waiter));
        else
          same->more_threads += waiter.more_threads + 1;
      }
    }
  }
  Fault fault = waiters.front();
  for (size_t i = 1; i < waiters.size() && i <= kMostNotes; ++i) {
    const Fault& other = waiters[i];
    std::string more =
        other.more_threads ? join({", and ", other.more_threads, " more threads"}) : "";
    fault.notes.push_back({other.source, join({"block ", other.block, ", thread ", other.thread,
                                               ": ", other.detail, more})});
  }
  return fault;
}

}  // namespace tegula::sim
