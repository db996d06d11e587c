// One GPU: its properties, its primary context, the kernels loaded on it, and their launches.
#pragma once

#include <atomic>
#include <mutex>

#include "runtime/disk_cache.hpp"
#include "runtime/driver.hpp"
#include "runtime/launch.hpp"
#include "runtime/messages.hpp"
#include "runtime/modules.hpp"

namespace tegula::runtime {

/// Any thread may use one at any time.
class Gpu {
 public:
  /// Throws an Error of kind Device if there is no such GPU.
  static Gpu& at(Device ordinal);
  /// The GPU that this thread last used, else the first, else kCpu.
  static Device current();
  /// The GPU whose memory holds `address`, else kCpu.
  static Device holding(uint64_t address);
  /// What kernels in replayed graphs have printed, on any GPU, since the last call. With `finish`,
  /// waits for those that are still running.
  static std::string late_output(bool finish);

  /// Makes the GPU's context current, if it is not, until the end of a scope.
  class Scope {
   public:
    explicit Scope(const Gpu& gpu);
    ~Scope();
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

   private:
    const Driver* pushed_ = nullptr;
  };

  /// The target that makes the most of this GPU.
  ir::Target target() const;
  bool runs(ir::Target target) const { return target.hopper() ? sm_ == 90 : sm_ >= target.sm; }
  int sm() const { return sm_; }
  int multiprocessors() const { return multiprocessors_; }
  int64_t shared_capacity() const { return shared_capacity_; }
  int64_t l2_bytes() const;
  /// By the driver's number for it.
  int attribute(int which) const;
  /// How many clusters fit at once, with one block on each multiprocessor.
  int max_active_clusters(int cluster_size);

  /// Held by a simulation while it works on copies of this GPU's tensors.
  std::recursive_mutex& checking_mutex() { return checking_; }

  // These need a Scope.
  /// Assembles and loads the kernel, unless that has been done. It may take seconds.
  LoadedKernel& load(const Kernel& kernel, const DiskCache& cache);
  /// Loads the kernel if need be. Throws if this GPU cannot make the launch.
  void prepare(Launch& launch, Caller& caller);
  /// Waits for a kernel that has messages, unless its stream is being captured.
  void submit(Launch& launch, Caller& caller);

 private:
  /// A record buffer that the GPU can write, and the launches that it has served.
  struct Mailbox {
    std::mutex mutex;
    std::span<uint64_t> buffer;
    std::vector<MessageSource> sources;
    std::string printed;
    Caller::Reminder remind = nullptr;
  };

  explicit Gpu(Device ordinal);
  Driver::Handle context() const;
  void allow(LoadedKernel& kernel, uint32_t shared_bytes, uint32_t cluster_size);
  Driver::Result enqueue(Launch& launch) const;
  void check_enqueued(Driver::Result result, const Launch& launch) const;
  /// The caller holds the mailbox's mutex.
  void open(Mailbox& mailbox) const;
  bool is_captured(const Launch& launch) const;
  void submit_and_wait(Launch& launch, Caller& caller);
  void submit_to_graph(Launch& launch, Caller& caller);

  const Driver& driver_;
  Device ordinal_;
  int handle_ = 0;
  /// Retained on first use: it takes memory, and compiling needs only the GPU's properties.
  mutable std::atomic<Driver::Handle> context_ = nullptr;
  int sm_ = 0, multiprocessors_ = 0;
  int64_t shared_capacity_ = 0;
  Modules modules_;
  std::mutex allowing_;
  std::recursive_mutex checking_;
  Mailbox direct_, replayed_;
};

}  // namespace tegula::runtime
