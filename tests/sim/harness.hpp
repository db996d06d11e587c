// Runs a snippet of PTX as a kernel over named arrays.
#pragma once

#include <gtest/gtest.h>

#include <cstring>
#include <deque>
#include <numeric>

#include "sim/simulator.hpp"

namespace tegula::sim::test {

/// The snippet sees registers %p, %h, %r, %f, %rd and %fd <32>, its thread as %t, its block as %b,
/// the shared array `smem` with its address in %s, and each array `name` as the pointer %name.
/// Line N of the snippet, counted from 0, is line N of "kernel.py".
class Snippet {
 public:
  explicit Snippet(uint32_t threads = 32, uint32_t blocks = 1) {
    launch.block = {threads};
    launch.grid = {blocks};
    launch.dynamic_shared_bytes = 4096;
  }

  /// The array stays where it is, aligned to 256 bytes, for as long as the snippet lives.
  template <class T>
  std::span<T> array(const std::string& name, size_t count) {
    auto& memory = memory_.emplace_back(count * sizeof(T) / sizeof(Aligned) + 1);
    pointer(name, {name, reinterpret_cast<uint64_t>(memory.data()), count * sizeof(T), false,
                   sizeof(T), "int" + std::to_string(8 * sizeof(T))});
    return {reinterpret_cast<T*>(memory.data()), count};
  }

  template <class T>
  std::span<T> iota(const std::string& name, size_t count) {
    std::span<T> values = array<T>(name, count);
    std::iota(values.begin(), values.end(), T{0});
    return values;
  }

  void pointer(const std::string& name, const Storage& storage, int64_t moved_by = 0);
  /// A tensor map over the last array, whose generic address is then %name.
  void tensor_map(const std::string& name, const TensorMapArguments& arguments);

  Outcome run(const std::string& body);
  /// The fault, as "message | line | block, thread+more | detail | notes"; empty if there is none.
  std::string fault(const std::string& body);

  Launch launch;
  std::string globals, directives;

 private:
  struct alignas(256) Aligned {
    std::byte bytes[256];
  };

  void parameter(const std::string& declaration, const void* value, size_t bytes, size_t alignment);

  std::deque<std::vector<Aligned>> memory_;
  std::vector<std::byte> parameters_;
  std::string signature_, prologue_;
};

/// `body` is right, under several schedules; with `from` changed to `to`, each of them finds a
/// fault. Every run starts with `memory` zeroed.
void expect_needed(Snippet& snippet, const std::string& body, const std::string& from,
                   const std::string& to, const std::string& report,
                   std::span<uint32_t> memory = {});

/// The message of the Error that `action` throws; empty if it throws none.
std::string error_of(const std::function<void()>& action);
std::string replaced(std::string text, const std::string& from, const std::string& to);

#define EXPECT_MENTIONS(text, part) EXPECT_PRED_FORMAT2(testing::IsSubstring, part, text)

}  // namespace tegula::sim::test
