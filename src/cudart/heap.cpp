#include "cudart/heap.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "cudart/status.hpp"

namespace tegula::cudart {
namespace {

using Kind = Allocation::Kind;

/// On each side of an allocation. It costs address space only.
constexpr uint64_t kGap = uint64_t{1} << 30;
constexpr size_t kRememberedFrees = 1024;
/// Larger allocations stay untouched, as a program may use little of them.
constexpr uint64_t kMostPoisoned = 64 << 20;
constexpr size_t kMostAlwaysGuarded = 32, kGuardedLaunches = 4;
constexpr int kMapping = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

uint64_t page() { return sysconf(_SC_PAGESIZE); }

/// Reserves addresses for an allocation, with smaller gaps if addresses are scarce.
void reserve(Allocation& allocation) {
  for (uint64_t gap = kGap; gap >= page(); gap /= 16) {
    uint64_t bytes = allocation.bytes + 2 * gap;
    void* start = mmap(nullptr, bytes, PROT_NONE, kMapping, -1, 0);
    if (start == MAP_FAILED) continue;
    allocation.mapping.reset(start, [bytes](void* memory) { munmap(memory, bytes); });
    allocation.base = address_of(start) + gap;
    return;
  }
  throw Refusal{Status::memory_allocation};
}

void open(uint64_t address, uint64_t bytes) {
  if (mprotect(pointer_to(address), bytes, PROT_READ | PROT_WRITE) == 0) return;
  throw sim::Error(
      "the host has no room for the program's allocations\n"
      "  hint: each takes two of the mappings that vm.max_map_count allows");
}

}  // namespace

std::string Allocation::describe() const {
  if (is_variable()) return sim::join({"the variable `", name, "` (", bytes, " bytes)"});
  return sim::join({name, " (", bytes, " bytes from ", origin, freed ? ", since freed)" : ")"});
}

Heap::Access::Access(const Allocation* allocation, uint64_t address, uint64_t bytes) {
  if (!allocation || !allocation->is_guarded()) return;
  begin_ = address / page() * page();
  bytes_ = address + bytes - begin_;
  open(begin_, bytes_);
}

Heap::Access::~Access() {
  if (bytes_) mprotect(pointer_to(begin_), bytes_, PROT_NONE);
}

void* Heap::allocate(Kind kind, uint64_t bytes, const char* origin, unsigned flags) {
  if (bytes == 0) return nullptr;
  require(bytes <= (kind == Kind::device ? available() : capacity_), Status::memory_allocation);
  Allocation allocation{.kind = kind, .bytes = bytes, .origin = origin, .flags = flags};
  reserve(allocation);
  std::byte* memory = pointer_to(allocation.base);
  if (kind == Kind::device) {
    // What nothing wrote reads as NaN or -1, not as a plausible zero.
    Access access(&allocation, allocation.base, bytes);
    if (bytes <= kMostPoisoned) std::memset(memory, 0xFF, bytes);
    allocation.written = std::make_shared<sim::WrittenBytes>(bytes);
    used_ += bytes;
  } else {
    open(allocation.base, bytes);
  }
  adopt(std::move(allocation));
  return memory;
}

void Heap::adopt(Allocation allocation) {
  if (allocation.name.empty()) allocation.name = sim::join({"allocation ", ++count_});
  allocation.last_launch = launches_;
  uint64_t base = allocation.base;
  allocations_[base] = std::move(allocation);
}

void Heap::release(uint64_t address, std::initializer_list<Kind> kinds) {
  if (address == 0) return;
  const Allocation* found = at(address);
  if (!found) refuse(Status::invalid_value, {sim::Hex{address}, " is in no allocation"});
  if (found->freed) refuse(Status::invalid_value, {"double free of ", found->describe()});
  if (std::find(kinds.begin(), kinds.end(), found->kind) == kinds.end())
    refuse(Status::invalid_value, {"this call cannot free ", found->describe()});
  if (address != found->base)
    refuse(Status::invalid_value,
           {"the pointer is ", address - found->base, " bytes into ", found->describe()});
  retire(allocations_.at(address));
}

void Heap::release_all() {
  std::vector<uint64_t> live;
  for (auto& [base, allocation] : allocations_)
    if (!allocation.freed) live.push_back(base);
  for (uint64_t base : live) retire(allocations_.at(base));
}

void Heap::note_launch(std::span<const Allocation* const> arguments) {
  ++launches_;
  for (const Allocation* argument : arguments) {
    if (!argument) continue;
    Allocation& allocation = allocations_.at(argument->base);
    allocation.last_launch = launches_;
    // The launch opens it, and closes it afterwards.
    allocation.left_open = false;
  }
  if (allocations_.size() - freed_.size() <= kMostAlwaysGuarded) return;
  for (auto& [base, allocation] : allocations_) {
    if (!allocation.is_guarded() || launches_ - allocation.last_launch <= kGuardedLaunches)
      continue;
    open(base, allocation.bytes);
    allocation.left_open = true;
  }
}

void Heap::retire(Allocation& allocation) {
  if (!allocation.mapping) return forget(allocation.base);
  if (allocation.kind == Kind::device) used_ -= allocation.bytes;
  allocation.freed = true;
  allocation.written.reset();
  // Mapping it afresh gives the memory back and keeps the addresses.
  std::byte* memory = pointer_to(allocation.base);
  if (mmap(memory, allocation.bytes, PROT_NONE, kMapping | MAP_FIXED, -1, 0) == MAP_FAILED)
    return forget(allocation.base);
  freed_.push_back(allocation.base);
  if (freed_.size() <= kRememberedFrees) return;
  forget(freed_.front());
  freed_.pop_front();
}

const Allocation* Heap::at(uint64_t address) const {
  auto after = allocations_.upper_bound(address);
  if (after == allocations_.begin()) return nullptr;
  const Allocation& before = std::prev(after)->second;
  return address - before.base < before.bytes ? &before : nullptr;
}

const Allocation* Heap::near(uint64_t address) const {
  if (const Allocation* holder = at(address)) return holder;
  auto surrounds = [&](const Allocation& allocation) {
    uint64_t start = address_of(allocation.mapping.get());
    return start && address - start < allocation.bytes + 2 * (allocation.base - start);
  };
  auto after = allocations_.upper_bound(address);
  if (after != allocations_.end() && surrounds(after->second)) return &after->second;
  if (after == allocations_.begin()) return nullptr;
  const Allocation& before = std::prev(after)->second;
  return surrounds(before) ? &before : nullptr;
}

bool Heap::overlaps(uint64_t address, uint64_t bytes) const {
  auto next = allocations_.lower_bound(address);
  return at(address) || (next != allocations_.end() && next->first - address < bytes);
}

}  // namespace tegula::cudart
