#include "runtime/simulated_memory.hpp"

#include <algorithm>
#include <cstdio>

#include "runtime/allocations.hpp"
#include "runtime/gpu.hpp"

namespace tegula::runtime {
namespace {

constexpr uint64_t kKeptAlignment = 4096;

/// A bare pointer's allocation is unknown: all that can be ruled out is what would end the process.
Memory mapping_around(uint64_t address, bool& read_only) {
  const std::unique_ptr<FILE, int (*)(FILE*)> maps(std::fopen("/proc/self/maps", "re"),
                                                   std::fclose);
  Memory run;
  bool run_is_writable = false;
  unsigned long long start = 0, end = 0;
  char readable = 0, writable = 0;
  while (maps && std::fscanf(maps.get(), "%llx-%llx %c%c%*[^\n]", &start, &end, &readable,
                             &writable) == 4) {
    if (readable != 'r') continue;
    if (start != run.base + run.bytes || run_is_writable != (writable == 'w')) {
      if (run.holds(address, 1)) break;
      run.base = start;
      run_is_writable = writable == 'w';
    }
    run.bytes = end - run.base;
  }
  read_only = !run_is_writable;
  return run.holds(address, 1) ? run : Memory{address, 0};
}

sim::Storage describe(const Reached& reached) {
  const Argument& argument = reached.argument;
  const ir::ScalarInfo& element = ir::info(argument.element);
  sim::Storage storage{.name = reached.name,
                       .read_only = argument.read_only,
                       .element_bytes = static_cast<uint32_t>(element.bytes),
                       .element_type = std::string(element.name)};
  if (argument.device == kNowhere) return storage;
  Memory memory;
  if (reached.storage && reached.storage->holds(argument.bits, 0)) {
    memory = *reached.storage;
  } else if (reached.is_tensor) {
    memory = span_of(argument);
  } else {
    memory = argument.device == kCpu ? mapping_around(argument.bits, storage.read_only)
                                     : allocation_around(argument.bits, argument.device);
  }
  storage.base = memory.base;
  storage.bytes = memory.bytes;
  if (reached.is_tensor) {
    storage.view = {argument.bits,
                    {argument.shape().begin(), argument.shape().end()},
                    {argument.strides().begin(), argument.strides().end()}};
  }
  return storage;
}

}  // namespace

SimulatedMemory::SimulatedMemory(std::vector<Reached> arguments, Device device, Caller& caller)
    : device_(device), caller_(caller) {
  const size_t given = arguments.size();
  for (Reached& tensor : caller.reachable()) {
    if (tensor.argument.device == device) arguments.push_back(std::move(tensor));
  }
  for (const Reached& reached : arguments) {
    const ir::Type element = reached.argument.element;
    if (arguments.size() > given && element.is_integer() && element.bytes() == 8) {
      tables_.push_back(storages_.size());
    }
    storages_.push_back(describe(reached));
  }
  if (device != kCpu) copy_from_gpu();
}

uint64_t SimulatedMemory::address_of(uint64_t address) const {
  for (const Copy& copy : copies_) {
    if (copy.original.holds(address, 0)) return copy.address + (address - copy.original.base);
  }
  return address;
}

void SimulatedMemory::copy_from_gpu() {
  std::vector<Memory> pieces;
  for (const sim::Storage& storage : storages_) {
    if (storage.bytes) pieces.push_back({storage.base, storage.bytes});
  }
  // Storages that overlap or touch share one copy, so that an address has one meaning.
  std::sort(pieces.begin(), pieces.end(), [](Memory a, Memory b) { return a.base < b.base; });
  for (const Memory& piece : pieces) {
    if (copies_.empty() || !copies_.back().original.holds(piece.base, 0))
      copies_.push_back({piece});
    Memory& whole = copies_.back().original;
    whole.bytes = std::max(whole.bytes, piece.base + piece.bytes - whole.base);
  }
  for (Copy& copy : copies_) {
    copy.bytes = std::make_unique_for_overwrite<std::byte[]>(copy.original.bytes + kKeptAlignment);
    const auto start = reinterpret_cast<uint64_t>(copy.bytes.get());
    copy.address = start + (copy.original.base - start) % kKeptAlignment;
  }

  const Gpu::Scope scope(Gpu::at(device_));
  const Driver& driver = Driver::get();
  caller_.wait_for([&] {
    // Whole storages are written back, which would undo another thread's launch on a part of one.
    turn_ = std::unique_lock(Gpu::at(device_).checking_mutex());
    driver.check(driver.cuCtxSynchronize(), "wait for the GPU, as checking must");
    // A single transfer may not span two allocations.
    for (const sim::Storage& storage : storages_) {
      if (!storage.bytes) continue;
      void* into = reinterpret_cast<void*>(address_of(storage.base));
      driver.check(driver.cuMemcpyDtoH_v2(into, storage.base, storage.bytes), "read a tensor");
    }
  });
  for (sim::Storage& storage : storages_) {
    storage.base = address_of(storage.base);
    if (storage.view) storage.view->origin = address_of(storage.view->origin);
  }
  rewrite_address_tables(true);
}

void SimulatedMemory::copy_to_gpu() {
  rewrite_address_tables(false);
  const Gpu::Scope scope(Gpu::at(device_));
  const Driver& driver = Driver::get();
  for (const sim::Storage& storage : storages_) {
    for (const Copy& copy : copies_) {
      if (!storage.bytes || storage.read_only) continue;
      if (!Memory{copy.address, copy.original.bytes}.holds(storage.base, storage.bytes)) continue;
      driver.check(driver.cuMemcpyHtoD_v2(copy.original.base + (storage.base - copy.address),
                                          reinterpret_cast<void*>(storage.base), storage.bytes),
                   "write a tensor");
    }
  }
  driver.check(driver.cuCtxSynchronize(), "write a tensor");
}

/// Nothing marks an integer as an address, so any that lies within a copied tensor counts as one.
void SimulatedMemory::rewrite_address_tables(bool to_copies) {
  for (size_t table : tables_) {
    const sim::Storage& storage = storages_[table];
    for (uint64_t& word : std::span(reinterpret_cast<uint64_t*>(storage.base), storage.bytes / 8)) {
      for (const Copy& copy : copies_) {
        const uint64_t from = to_copies ? copy.original.base : copy.address;
        if (!Memory{from, copy.original.bytes}.holds(word, 0)) continue;
        word += (to_copies ? copy.address : copy.original.base) - from;
        break;
      }
    }
  }
}

void SimulatedMemory::use(const std::function<void()>& work) {
  if (device_ == kCpu) return work();
  try {
    work();
  } catch (...) {
    caller_.wait_for([&] { copy_to_gpu(); });
    throw;
  }
  caller_.wait_for([&] { copy_to_gpu(); });
}

}  // namespace tegula::runtime
