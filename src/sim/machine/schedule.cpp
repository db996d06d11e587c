// Spreads clusters over host threads, and tells a deadlock from a long wait.
#include <algorithm>
#include <atomic>
#include <cfenv>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>

#include "sim/machine/cluster.hpp"
#include "sim/machine/special.hpp"

namespace tegula::sim {
namespace {

using Clock = std::chrono::steady_clock;
constexpr std::chrono::milliseconds kPollingPeriod{5};
constexpr std::chrono::seconds kProgressPeriod{1};
/// Clusters that poll while they work get company this often, in case they wait for a later one.
constexpr uint64_t kRoundsBetweenAdmissions = 1024;

/// The host program may have changed the rounding mode, or flush subnormal numbers.
class DefaultFloatingPoint {
 public:
  DefaultFloatingPoint() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatingPoint() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_{};
};

/// Polling that changes nothing shared is a deadlock once the pollers' own state repeats. Until
/// then they may be counting towards a time-out.
class RepeatFinder {
 public:
  RepeatFinder(uint64_t first_sample, uint64_t longest_period)
      : first_sample_(first_sample), longest_period_(longest_period) {}

  void reset() { rounds_ = 0; }

  template <class Fingerprint>
  bool repeats(Fingerprint fingerprint) {
    uint64_t sampled = std::bit_floor(++rounds_);
    if (sampled < first_sample_ || rounds_ - sampled > longest_period_) return false;
    if (rounds_ != sampled) return fingerprint() == sample_;
    sample_ = fingerprint();
    return false;
  }

 private:
  uint64_t first_sample_, longest_period_, rounds_ = 0, sample_ = 0;
};

using Clusters = std::vector<std::unique_ptr<Cluster>>;

uint64_t fingerprint(const Clusters& clusters) {
  uint64_t result = 0;
  for (const auto& cluster : clusters) result = result * 31 + cluster->fingerprint();
  return result;
}

/// A loop that polls and meets at a barrier wakes threads in every turn, and so seems to work. It
/// is endless once registers and shared memory repeat while global memory stays as it is.
class CircleFinder {
 public:
  bool finds(const Clusters& clusters) {
    uint64_t changes = 0, progress = 0;
    for (const auto& cluster : clusters) {
      changes = changes * 31 + cluster->changes + (cluster->turn << 32) + 1;
      progress += cluster->progress();
    }
    if (std::exchange(changes_, changes) != changes) finder_.reset();
    if (std::exchange(progress_, progress) == progress) return false;
    return finder_.repeats([&] { return with_shared_memory(clusters); });
  }

 private:
  static uint64_t with_shared_memory(const Clusters& clusters) {
    uint64_t result = fingerprint(clusters);
    for (const auto& cluster : clusters) {
      for (const Block& block : cluster->blocks) {
        const auto* bytes = reinterpret_cast<const char*>(block.shared.data());
        result = result * 31 + std::hash<std::string_view>{}({bytes, block.shared.size() / 2});
      }
    }
    return result;
  }

  RepeatFinder finder_{2048, 32};
  uint64_t changes_ = 0, progress_ = 0;
};

class Schedule {
 public:
  Schedule(const Grid& grid, uint64_t threads)
      : grid_(grid),
        threads_(threads),
        run_(std::clamp<uint64_t>(volume(grid.clusters()) / threads / 16, 1, 32)),
        global_(grid.numbering, threads > 1),
        end_(volume(grid.clusters())) {}

  /// Nothing, with global memory as it was, if the clusters cannot be spread over threads.
  std::optional<Outcome> run() {
    {
      std::vector<std::jthread> helpers;
      for (uint64_t i = 1; i < threads_; ++i) helpers.emplace_back([this] { work(false); });
      work(true);
      std::unique_lock lock(mutex_);
      while (!all_done_.wait_for(lock, kPollingPeriod, [&] { return workers_done_ == threads_; })) {
        lock.unlock();
        poll_host();
        lock.lock();
      }
    }
    if (failure_) std::rethrow_exception(failure_);
    if (!contended_ || outcome_.interrupted) return collect();
    global_.undo_writes();
    return std::nullopt;
  }

 private:
  struct Worker {
    Clusters spare;
    std::pair<uint64_t, uint64_t> turns;  ///< Claimed, and not yet started.
  };

  void abandon() {
    std::lock_guard lock(mutex_);
    if (!failure_) failure_ = std::current_exception();
    end_ = 0;
  }

  void poll_host() {
    const Launch& launch = grid_.launch;
    if (end_ == 0 || Clock::now() < next_poll_) return;
    try {
      if (launch.progress && Clock::now() >= next_progress_) {
        launch.progress(finished_ * volume(grid_.cluster), volume(launch.grid));
        next_progress_ = Clock::now() + kProgressPeriod;
      }
      if (launch.interrupted && launch.interrupted()) {
        std::lock_guard lock(mutex_);
        outcome_.interrupted = true;
        end_ = 0;
      }
    } catch (...) {
      abandon();
    }
    next_poll_ = Clock::now() + kPollingPeriod;
  }

  void work(bool on_launching_thread) {
    DefaultFloatingPoint environment;
    try {
      Clusters resident;
      run_clusters(resident, on_launching_thread);
      for (auto& cluster : resident) report(*cluster);
    } catch (const Contention&) {
      std::lock_guard lock(mutex_);
      contended_ = true;
      end_ = 0;
    } catch (...) {
      abandon();
    }
    std::lock_guard lock(mutex_);
    ++workers_done_;
    all_done_.notify_one();
  }

  /// Starts the next cluster, if there is one and a GPU would have room for it.
  bool admit(Clusters& resident, Worker& worker) {
    uint64_t threads = round_up(volume(grid_.launch.block), kLanes);
    uint64_t room =
        kMultiprocessors * std::min<uint64_t>(2048 / threads, 32) / volume(grid_.cluster);
    if (resident.size() >= room) return false;
    // Turns are claimed in runs, which keeps host threads off each other's shadow memory.
    auto& [number, claimed_end] = worker.turns;
    if (number == claimed_end) claimed_end = (number = next_.fetch_add(run_)) + run_;
    if (number >= end_) return false;
    Clusters& spare = worker.spare;
    if (spare.empty()) spare.push_back(std::make_unique<Cluster>(grid_, global_));
    resident.push_back(std::move(spare.back()));
    spare.pop_back();
    resident.back()->start(number++);
    return true;
  }

  void run_clusters(Clusters& resident, bool on_launching_thread) {
    Worker worker;
    RepeatFinder finder(8, 6);
    CircleFinder circles;
    for (uint64_t round = 1; !resident.empty() || admit(resident, worker); ++round) {
      if (on_launching_thread) poll_host();
      if (resident.front()->turn >= end_) return;
      bool idle = true;
      for (size_t i = 0; i < resident.size();) {
        Cluster& cluster = *resident[i];
        Cluster::Round result{};
        try {
          result = cluster.run_round();
        } catch (Fault& fault) {
          return report_fault(cluster, std::move(fault));
        }
        if (result == Cluster::Round::blocked) return report_fault(cluster, cluster.deadlock());
        idle &= result == Cluster::Round::spinning;
        if (result == Cluster::Round::finished) {
          report(cluster);
          ++finished_;
          worker.spare.push_back(std::move(resident[i]));
          resident.erase(resident.begin() + i);
        } else {
          ++i;
        }
      }
      if (threads_ == 1 && grid_.kernel.blocks_communicate &&
          (idle || round % kRoundsBetweenAdmissions == 0)) {
        size_t pollers = 0;
        for (auto& one : resident)
          pollers += (std::exchange(one->has_polled, false) && !idle) || one->polls_memory();
        // Waiting clusters double their number, or a barrier of the grid would take squared time.
        for (size_t wanted = idle && pollers ? resident.size() : pollers;
             wanted > 0 && admit(resident, worker); --wanted)
          idle = false;
      }
      for (auto& cluster : resident) cluster->idle_rounds = idle ? cluster->idle_rounds + 1 : 0;
      if (!idle) {
        finder.reset();
        if (!resident.empty() && circles.finds(resident) && !make_company(resident, worker))
          return report_fault(*resident.front(), resident.front()->deadlock());
      } else if (finder.repeats([&] { return fingerprint(resident); })) {
        return report_fault(*resident.front(), resident.front()->deadlock());
      }
    }
  }

  /// Starts more clusters beside those that wait, if a later one could end the wait.
  bool make_company(Clusters& resident, Worker& worker) {
    if (!grid_.kernel.blocks_communicate) return false;
    if (threads_ > 1) throw Contention{};
    const size_t waiting = resident.size();
    while (resident.size() < 2 * waiting && admit(resident, worker)) continue;
    return resident.size() > waiting;
  }

  /// Lower clusters still run to their end, as one of them may fault too.
  void report_fault(const Cluster& cluster, Fault fault) {
    std::lock_guard lock(mutex_);
    if (cluster.turn >= end_) return;
    end_ = cluster.turn;
    outcome_.fault = std::move(fault);
  }

  void report(Cluster& cluster) {
    if (cluster.warnings.empty() && cluster.printed.empty()) return;
    std::lock_guard lock(mutex_);
    for (auto& [site, warning] : cluster.warnings) {
      auto [entry, fresh] = warnings_.try_emplace(site, cluster.turn, warning);
      if (cluster.turn < entry->second.first) entry->second = {cluster.turn, warning};
    }
    if (!cluster.printed.empty()) printed_[cluster.turn] = std::move(cluster.printed);
    cluster.warnings.clear();
    cluster.printed.clear();
  }

  /// How far clusters after a faulting one came depends on timing, so their findings are dropped.
  Outcome collect() {
    uint64_t last = outcome_.fault && threads_ > 1 ? end_.load() : UINT64_MAX;
    for (auto& [number, text] : printed_)
      if (number <= last) outcome_.printed += text;
    for (auto& [site, entry] : warnings_) {
      const SourceLine& source = entry.second.source;
      auto same_line = [&](const Fault& other) {
        return other.kind == entry.second.kind && source.line != 0 &&
               other.source.line == source.line && other.source.file == source.file;
      };
      if (entry.first <= last &&
          std::none_of(outcome_.warnings.begin(), outcome_.warnings.end(), same_line))
        outcome_.warnings.push_back(std::move(entry.second));
    }
    return std::move(outcome_);
  }

  const Grid& grid_;
  const uint64_t threads_, run_;
  GlobalShadow global_;
  std::atomic<uint64_t> next_ = 0, finished_ = 0, end_;
  Clock::time_point next_progress_ = Clock::now() + kProgressPeriod;
  Clock::time_point next_poll_ = Clock::now() + kPollingPeriod;

  std::mutex mutex_;
  std::condition_variable all_done_;
  uint64_t workers_done_ = 0;
  bool contended_ = false;
  std::exception_ptr failure_;
  Outcome outcome_;
  /// By site and kind: the first cluster's turn, and its warning.
  std::map<std::pair<uint32_t, FaultKind>, std::pair<uint64_t, Fault>> warnings_;
  std::map<uint64_t, std::string> printed_;
};

}  // namespace

/// The result is that of running the clusters in turn. They run side by side until two turn out to
/// affect each other, through an atomic or a race; then the launch is undone and run again in turn.
Outcome run_grid(const Grid& grid) {
  const Launch& launch = grid.launch;
  uint64_t threads =
      launch.host_threads ? launch.host_threads : std::thread::hardware_concurrency();
  threads = std::clamp<uint64_t>(threads, 1, volume(grid.clusters()));
  // Neither measurements nor which bytes were written can be undone.
  if (grid.meter) threads = 1;
  auto tracked = [](const Storage& storage) { return storage.written != nullptr; };
  if (grid.kernel.blocks_communicate &&
      std::any_of(launch.storages.begin(), launch.storages.end(), tracked))
    threads = 1;
  std::optional<Outcome> outcome = Schedule(grid, threads).run();
  if (!outcome) outcome = Schedule(grid, 1).run();
  return std::move(*outcome);
}

}  // namespace tegula::sim
