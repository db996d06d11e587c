// What the runtime needs from the language that calls it, and how it reports a kernel's faults.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "runtime/argument.hpp"
#include "sim/report.hpp"

namespace tegula::runtime {

/// An error or a warning about one thread of a kernel.
struct Fault : ir::Error {
  Fault(std::string message, ir::Site site)
      : Error(ir::ErrorKind::Fault, std::move(message), std::move(site)) {}

  std::string kind;  ///< as a suppression spells it
  std::array<uint32_t, 3> block{};
  uint32_t thread = 0;  ///< its linear index in the block
  std::string tensor;   ///< empty if the fault involves none
};

struct Memory {
  uint64_t base = 0, bytes = 0;

  bool holds(uint64_t address, uint64_t count) const {
    return address - base <= bytes && count <= bytes - (address - base);
  }
  bool overlaps(Memory other) const {
    return bytes && other.bytes && (other.base - base < bytes || base - other.base < other.bytes);
  }
};

/// From a tensor's lowest element to its highest.
inline Memory span_of(const Argument& tensor) {
  if (tensor.empty()) return {tensor.bits, 0};
  const int64_t element = ir::info(tensor.element).bytes;
  Memory memory{tensor.bits, static_cast<uint64_t>(element)};
  for (int i = 0; i < tensor.rank; ++i) {
    const uint64_t reach = static_cast<uint64_t>(tensor.extents[i] - 1) * tensor.steps[i] * element;
    if (tensor.steps[i] < 0) memory.base += reach;
    memory.bytes += tensor.steps[i] < 0 ? -reach : reach;
  }
  return memory;
}

/// An argument, or a tensor that the user has said a kernel may reach.
struct Reached {
  std::string name;
  Argument argument;
  bool is_tensor = true;
  std::optional<Memory> storage;  ///< the allocation that it is a view of, if its framework says
};

class Caller {
 public:
  virtual ~Caller() = default;
  /// The stream on which the arguments' framework is working.
  virtual uint64_t current_stream(Device gpu) = 0;
  /// See Reached::storage.
  virtual std::optional<Memory> storage(size_t argument) = 0;
  /// The tensors that are not arguments, wherever they live.
  virtual std::vector<Reached> reachable() = 0;
  virtual void write(std::string_view text) = 0;
  virtual void warn(const Fault& warning) = 0;
  /// What one launch's accesses cost, if TEGULA_REPORT asks.
  virtual void report(const sim::Report& launch) = 0;
  /// Runs `work`, which may call only the next two, while the caller's other threads go on.
  virtual void wait_for(const std::function<void()>& work) = 0;
  /// Throws if the user has asked to stop.
  virtual void check_interrupt() = 0;
  /// Says how far a long simulation is: each second, and with all its blocks once it is over.
  virtual void show_progress(std::string_view kernel, uint64_t finished, uint64_t blocks) = 0;
  /// A function that any thread may call, at any time, to have Gpu::late_output written soon.
  using Reminder = void (*)();
  virtual Reminder reminder() = 0;
};

}  // namespace tegula::runtime
