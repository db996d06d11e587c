#include "runtime/modules.hpp"

#include <algorithm>

namespace tegula::runtime {
namespace {

// The driver's numbers.
enum FunctionAttribute { kMostThreads = 0, kLocalBytes = 3, kRegisters = 4 };

/// A function that is traced again often has the PTX that it had before.
constexpr int kMostIdle = 32;

}  // namespace

std::shared_ptr<LoadedKernel> Modules::kernel_in(const std::shared_ptr<Module>& module,
                                                 const Kernel& kernel) {
  LoadedKernel& loaded = module->kernels[kernel.code->entry];
  if (loaded.most_threads == 0) {
    const Driver& driver = Driver::get();
    driver.check(driver.cuModuleGetFunction(&loaded.function, module->handle.get(),
                                            kernel.code->entry.c_str()),
                 "load the kernel", kernel.site);
    driver.check(driver.cuFuncGetAttribute(&loaded.most_threads, kMostThreads, loaded.function),
                 "load the kernel", kernel.site);
    driver.cuFuncGetAttribute(&loaded.registers, kRegisters, loaded.function);
    driver.cuFuncGetAttribute(&loaded.local_bytes, kLocalBytes, loaded.function);
  }
  return {module, &loaded};
}

bool Modules::is_idle(const std::shared_ptr<Module>& module) {
  return module.use_count() == 1 &&
         std::none_of(module->kernels.begin(), module->kernels.end(),
                      [](const auto& named) { return named.second.captured.load(); });
}

std::shared_ptr<LoadedKernel> Modules::find(const std::string& key, const Kernel& kernel) {
  const std::lock_guard lock(mutex_);
  const auto found = modules_.find(key);
  return found == modules_.end() ? nullptr : kernel_in(found->second, kernel);
}

std::shared_ptr<LoadedKernel> Modules::add(const std::string& key, Driver::Owned module,
                                           const Kernel& kernel) {
  // These are unloaded after the lock is gone. The driver first lets running kernels finish.
  std::vector<std::shared_ptr<Module>> unloaded;
  const std::lock_guard lock(mutex_);
  // Another thread may have been quicker.
  std::shared_ptr<Module>& place = modules_[key];
  if (!place) place = std::make_shared<Module>(Module{std::move(module)});
  std::shared_ptr<LoadedKernel> loaded = kernel_in(place, kernel);

  const auto idle = [](const auto& keyed) { return is_idle(keyed.second); };
  if (std::count_if(modules_.begin(), modules_.end(), idle) <= kMostIdle) return loaded;
  for (auto at = modules_.begin(); at != modules_.end();) {
    if (idle(*at)) {
      unloaded.push_back(std::move(modules_.extract(at++).mapped()));
    } else {
      ++at;
    }
  }
  return loaded;
}

}  // namespace tegula::runtime
