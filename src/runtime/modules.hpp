// The modules that one GPU has loaded, which any thread may ask for.
#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "runtime/driver.hpp"
#include "runtime/launch.hpp"

namespace tegula::runtime {

struct LoadedKernel {
  Driver::Handle function = nullptr;
  int most_threads = 0;
  int registers = 0;
  int local_bytes = 0;
  // What the driver has been told to allow.
  std::atomic<uint32_t> shared_bytes = 0;
  std::atomic<bool> large_clusters = false;
  /// A graph may replay it at any time, so it is never unloaded.
  std::atomic<bool> captured = false;
};

/// Every member needs the GPU's context to be current.
class Modules {
 public:
  /// The kernel stays loaded while the result is held. Null unless its module is loaded already.
  std::shared_ptr<LoadedKernel> find(const std::string& key, const Kernel& kernel);
  /// Takes over `module`. Only this unloads others, since it may wait for the GPU in any case: a
  /// destructor could run in the middle of a capture, or in a forked child.
  std::shared_ptr<LoadedKernel> add(const std::string& key, Driver::Owned module,
                                    const Kernel& kernel);

 private:
  struct Module {
    Driver::Owned handle;
    std::map<std::string, LoadedKernel> kernels;
  };

  static std::shared_ptr<LoadedKernel> kernel_in(const std::shared_ptr<Module>& module,
                                                 const Kernel& kernel);
  static bool is_idle(const std::shared_ptr<Module>& module);

  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Module>> modules_;
};

}  // namespace tegula::runtime
