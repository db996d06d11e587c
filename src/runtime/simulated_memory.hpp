// The memory that the simulator works on in one call: the CPU's own, or copies of a GPU's.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "runtime/caller.hpp"
#include "sim/simulator.hpp"

namespace tegula::runtime {

class SimulatedMemory {
 public:
  /// Adds the caller's reachable tensors that are on `device`. For a GPU, waits for all its work.
  SimulatedMemory(std::vector<Reached> arguments, Device device, Caller& caller);

  /// One for each argument, a number's being empty; then those of the reachable tensors.
  const std::vector<sim::Storage>& storages() const { return storages_; }
  /// Where the simulator finds what the caller has at `address`.
  uint64_t address_of(uint64_t address) const;

  /// Runs `work`, and then gives a GPU what was written, even if `work` throws.
  void use(const std::function<void()>& work);

 private:
  struct Copy {
    Memory original;
    std::unique_ptr<std::byte[]> bytes;
    uint64_t address = 0;  ///< within `bytes`, and aligned as the original is
  };

  void copy_from_gpu();
  void copy_to_gpu();
  void rewrite_address_tables(bool to_copies);

  Device device_;
  Caller& caller_;
  std::unique_lock<std::recursive_mutex> turn_;
  std::vector<sim::Storage> storages_;
  std::vector<Copy> copies_;
  std::vector<size_t> tables_;  ///< the storages that may hold the addresses of reachable tensors
};

}  // namespace tegula::runtime
