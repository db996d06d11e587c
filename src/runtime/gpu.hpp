// One GPU: its properties, its primary context, the kernels loaded on it, and their launches.
#pragma once

#include <map>
#include <mutex>

#include "runtime/driver.hpp"
#include "runtime/launch.hpp"
#include "runtime/messages.hpp"

namespace tegula::runtime {

struct LoadedKernel {
  Driver::Handle function = nullptr;
  int most_threads = 0;
  int registers = 0;
  int local_bytes = 0;
  // What the driver has been told to allow.
  uint32_t shared_bytes = 0;
  bool large_clusters = false;
};

/// Callers take turns, except inside Caller::wait_for.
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

  /// The slow part of loading a kernel, which any thread may do at any time. Empty if it fails.
  std::string assemble(const Kernel& kernel) const;

  // These need a Scope.
  /// `machine_code` is what `assemble` gave, if that has been called.
  LoadedKernel& loaded(const Kernel& kernel, const std::string& machine_code = {});
  /// Loads the kernel if need be. Throws if this GPU cannot make the launch.
  void prepare(const Launch& launch);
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
  std::string key_of(const Kernel& source) const;
  LoadedKernel& load(const Kernel& source, const std::string& machine_code = {});
  void allow(LoadedKernel& kernel, uint32_t shared_bytes, uint32_t cluster_size) const;
  Driver::Result enqueue(Launch& launch) const;
  void check_enqueued(Driver::Result result, const Launch& launch) const;
  void open(Mailbox& mailbox) const;
  void submit_and_wait(Launch& launch, Caller& caller);
  void submit_to_graph(Launch& launch, Caller& caller);

  const Driver& driver_;
  Device ordinal_;
  int handle_ = 0;
  Driver::Handle context_ = nullptr;
  int sm_ = 0, multiprocessors_ = 0;
  int64_t shared_capacity_ = 0;
  /// None is ever unloaded, since a graph or a running launch may need it.
  std::map<std::string, Driver::Handle> modules_;
  std::map<std::string, LoadedKernel> kernels_;
  Mailbox direct_, replayed_;
};

}  // namespace tegula::runtime
