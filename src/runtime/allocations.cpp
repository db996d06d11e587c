#include "runtime/allocations.hpp"

#include <algorithm>

#include "runtime/gpu.hpp"

namespace tegula::runtime {

Memory allocation_around(uint64_t address, Device gpu) {
  const Gpu::Scope scope(Gpu::at(gpu));
  Memory memory{address, 0};
  if (Gpu::holding(address) == gpu) {
    Driver::get().cuMemGetAddressRange_v2(&memory.base, &memory.bytes, address);
  }
  return memory;
}

std::vector<Memory> allocations_listed_in(Memory table, Device gpu) {
  constexpr uint64_t kLowestAddress = uint64_t{1} << 32;  // below it are sizes and indices
  const Gpu::Scope scope(Gpu::at(gpu));
  const Driver& driver = Driver::get();
  std::vector<uint64_t> words(table.bytes / sizeof(uint64_t));
  driver.check(driver.cuMemcpyDtoH_v2(words.data(), table.base, words.size() * sizeof(uint64_t)),
               "read a table of addresses");
  std::sort(words.begin(), words.end());
  std::vector<Memory> found;
  for (uint64_t word : words) {
    if (word < kLowestAddress || (!found.empty() && found.back().holds(word, 1))) continue;
    if (const Memory memory = allocation_around(word, gpu); memory.bytes) found.push_back(memory);
  }
  return found;
}

}  // namespace tegula::runtime
