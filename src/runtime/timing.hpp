// Measures how long a GPU takes over some launches.
#pragma once

#include <functional>
#include <vector>

#include "runtime/gpu.hpp"

namespace tegula::runtime {

/// The microseconds that `stream` spends on what `work` puts on it. With `as_graph` the work is
/// captured first, and what is measured is the second replay.
double time_on_gpu(Device device, uint64_t stream, const std::function<void()>& work,
                   bool as_graph);

/// The milliseconds that the GPU spends on `work` in each turn, not counting `before`.
std::vector<double> time_turns(Device device, uint64_t stream, int turns,
                               const std::function<void()>& before,
                               const std::function<void()>& work);

bool is_capturing(Device device, uint64_t stream);

/// Memory with which trials flush the cache, or keep a copy of a tensor. It is used on one stream.
class GpuBuffer {
 public:
  GpuBuffer(Device device, uint64_t stream, uint64_t bytes);
  ~GpuBuffer();
  GpuBuffer(const GpuBuffer&) = delete;
  GpuBuffer& operator=(const GpuBuffer&) = delete;

  uint64_t address() const { return address_; }
  void clear() const;
  void copy_from(uint64_t address) const { copy(address_, address); }
  void copy_to(uint64_t address) const { copy(address, address_); }

 private:
  void copy(uint64_t to, uint64_t from) const;

  const Gpu& gpu_;
  const Driver& driver_;
  uint64_t stream_, bytes_, address_ = 0;
};

}  // namespace tegula::runtime
