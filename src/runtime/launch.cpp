#include "runtime/launch.hpp"

#include <cstring>

#include "ir/resources.hpp"

namespace tegula::runtime {
namespace {

using ir::concat;
using Limits = std::array<int64_t, 3>;

constexpr Limits kLargestGrid{2147483647, 65535, 65535};
constexpr Limits kLargestBlock{1024, 1024, 64};
constexpr Limits kLargestCluster{16, 16, 16};
constexpr uint32_t kMostThreads = 1024;
constexpr uint32_t kMostBlocksInCluster = 16;

std::array<uint32_t, 3> read_sizes(const Launch& launch, std::string_view what,
                                   std::span<const uint64_t> operands, int64_t least,
                                   const Limits& most) {
  const Limits sizes{static_cast<int64_t>(operands[0]), static_cast<int64_t>(operands[1]),
                     static_cast<int64_t>(operands[2])};
  std::array<uint32_t, 3> result{};
  for (int i = 0; i < 3; ++i) {
    if (sizes[i] < least || sizes[i] > most[i]) {
      launch.refuse(concat("the ", what, " is ", tuple_text(sizes), ", but its ", "xyz"[i],
                           " must be from ", least, " to ", most[i]));
    }
    result[i] = sizes[i];
  }
  return result;
}

void check_block(const Launch& launch) {
  const auto stated = static_cast<uint32_t>(launch.kernel->options.max_threads);
  const bool is_stated = stated > 0 && stated < kMostThreads;
  if (launch.threads() <= (is_stated ? stated : kMostThreads)) return;
  launch.refuse(concat("the block ", tuple_text(launch.block), " has ", launch.threads(),
                       " threads, but ",
                       is_stated ? concat("`max_number_threads` is ", stated)
                                 : concat("the most is ", kMostThreads)));
}

void check_cluster(const Launch& launch, ir::Target target) {
  if (launch.cluster_size() == 1) return;
  const auto cluster = [&] { return concat("the cluster ", tuple_text(launch.cluster)); };
  if (!target.hopper()) launch.refuse(concat(cluster(), " needs sm_90a, not ", target.name()));
  if (launch.cluster_size() > kMostBlocksInCluster) {
    launch.refuse(concat(cluster(), " has ", launch.cluster_size(), " blocks, but the most is ",
                         kMostBlocksInCluster));
  }
  for (int i = 0; i < 3; ++i) {
    if (launch.grid[i] % launch.cluster[i] == 0) continue;
    launch.refuse(
        concat("the grid ", tuple_text(launch.grid), " is not a multiple of ", cluster()));
  }
}

}  // namespace

LoadedKernel* Forms::loaded(Device gpu) {
  const std::lock_guard lock(mutex_);
  return gpu < std::ssize(loaded_) ? loaded_[gpu].get() : nullptr;
}

LoadedKernel& Forms::keep(Device gpu, std::shared_ptr<LoadedKernel> made) {
  const std::lock_guard lock(mutex_);
  if (gpu >= std::ssize(loaded_)) loaded_.resize(gpu + 1);
  if (!loaded_[gpu]) loaded_[gpu] = std::move(made);
  return *loaded_[gpu];
}

const sim::Module& Forms::keep(sim::Module made) {
  const std::lock_guard lock(mutex_);
  return simulated_ ? *simulated_ : simulated_.emplace(std::move(made));
}

const sim::Module* Forms::simulated() {
  const std::lock_guard lock(mutex_);
  return simulated_ ? &*simulated_ : nullptr;
}

ir::Site site_of_line(const ptx::Kernel& code, size_t line) {
  if (line < 1 || line > code.line_sites.size() || code.line_sites[line - 1] < 0) return nullptr;
  return code.sites[code.line_sites[line - 1]];
}

ir::Error Launch::refusal(const std::string& reason) const {
  return {ir::ErrorKind::Argument, concat("cannot launch `", kernel->name, "`: ", reason),
          kernel->site};
}

void Launch::attach_records(uint32_t source, uint64_t address) {
  const auto hidden = std::span(kernel->code->parameters).last(2);
  std::memcpy(&parameters[hidden[0].offset], &source, sizeof source);
  std::memcpy(&parameters[hidden[1].offset], &address, sizeof address);
}

void check_shared_memory(const Kernel& kernel, int64_t bytes, int64_t capacity,
                         ir::ErrorKind kind) {
  if (bytes >= kernel.shared_bytes && bytes <= capacity) return;
  std::string message = bytes > capacity
                            ? concat('`', kernel.name, "` needs ", bytes,
                                     " bytes of shared memory, but a block can have ", capacity)
                            : concat("`smem` is ", bytes, ", but `", kernel.name, "` allocates ",
                                     kernel.shared_bytes, " bytes of shared memory");
  for (const ir::Allocation& allocation : kernel.shared) {
    message += concat('\n', allocation.bytes, " bytes at offset ", allocation.offset, ": ",
                      allocation.name, " (", ir::name(allocation.element), ')');
  }
  ir::Error error(kind, std::move(message), kernel.site);
  if (bytes <= capacity) throw ir::Error(std::move(error));
  throw ir::OutOfResources(std::move(error), "shared memory", bytes, capacity);
}

std::optional<Launch> plan_launch(const Kernel& kernel, std::span<const uint64_t> operands,
                                  ir::Target target, int64_t shared_capacity) {
  Launch launch{.kernel = &kernel, .stream = operands[ir::kStream]};
  launch.grid = read_sizes(launch, "grid", operands.subspan(ir::kGrid), 0, kLargestGrid);
  if (launch.grid[0] == 0 || launch.grid[1] == 0 || launch.grid[2] == 0) return std::nullopt;
  launch.block = read_sizes(launch, "block", operands.subspan(ir::kBlock), 1, kLargestBlock);
  launch.cluster =
      read_sizes(launch, "cluster", operands.subspan(ir::kCluster), 1, kLargestCluster);
  check_block(launch);
  check_cluster(launch, target);
  const auto shared_bytes = static_cast<int64_t>(operands[ir::kSharedBytes]);
  check_shared_memory(kernel, shared_bytes, shared_capacity, ir::ErrorKind::Argument);
  launch.shared_bytes = shared_bytes;
  launch.parameters.resize(kernel.code->parameter_bytes);
  return launch;
}

}  // namespace tegula::runtime
