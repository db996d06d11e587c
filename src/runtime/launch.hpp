// A compiled kernel, and one checked launch of it that has not been submitted yet.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "ptx/emit.hpp"
#include "runtime/argument.hpp"
#include "sim/simulator.hpp"

namespace tegula::runtime {

struct LoadedKernel;

/// What has been made of a kernel's PTX, each on its first use, by any thread.
class Forms {
 public:
  /// Null if that GPU has none yet.
  LoadedKernel* loaded(Device gpu);
  /// These two keep the first that they are given, and give that.
  LoadedKernel& keep(Device gpu, std::shared_ptr<LoadedKernel> made);
  const sim::Module& keep(sim::Module made);
  const sim::Module* simulated();

 private:
  std::mutex mutex_;
  std::vector<std::shared_ptr<LoadedKernel>> loaded_;
  std::optional<sim::Module> simulated_;
};

struct Kernel {
  std::string name;  ///< the user's text
  ir::Site site;     ///< of its launch
  ir::LaunchOptions options;
  std::vector<ir::Allocation> shared;
  int64_t shared_bytes = 0;
  const ir::Op* launch = nullptr;  ///< null for a kernel that came as PTX

  std::shared_ptr<const ptx::Kernel> code;
  bool line_info = false;  ///< whether machine code keeps its source lines
  /// Kernels with the same text and the same instance share their module's variables.
  uint64_t instance = 0;
  /// For each parameter, the argument that it points into, if that is known.
  std::vector<std::optional<size_t>> origins;

  std::shared_ptr<Forms> forms = std::make_shared<Forms>();
};

/// The user's line that a line of the PTX came from, or null.
ir::Site site_of_line(const ptx::Kernel& code, size_t line);

struct Launch {
  const Kernel* kernel = nullptr;
  LoadedKernel* loaded = nullptr;  ///< once a GPU has prepared it
  std::array<uint32_t, 3> grid{}, block{}, cluster{};
  uint32_t shared_bytes = 0;
  uint64_t stream = 0;
  std::vector<std::byte> parameters;
  std::string printed_after;  ///< what the host function printed before its next launch

  uint32_t threads() const { return block[0] * block[1] * block[2]; }
  uint32_t cluster_size() const { return cluster[0] * cluster[1] * cluster[2]; }
  /// An Error of kind Argument at the launch's line.
  ir::Error refusal(const std::string& reason) const;
  [[noreturn]] void refuse(const std::string& reason) const { throw refusal(reason); }
  /// Fills in the two parameters that a kernel with messages has at its end.
  void attach_records(uint32_t source, uint64_t address);
};

/// Checks the sizes among a Launch's operands. Gives nothing for an empty grid. The parameters are
/// left to fill in.
std::optional<Launch> plan_launch(const Kernel& kernel, std::span<const uint64_t> operands,
                                  ir::Target target, int64_t shared_capacity);

/// Throws, naming the kernel's allocations, unless it can have `bytes` of shared memory.
void check_shared_memory(const Kernel& kernel, int64_t bytes, int64_t capacity, ir::ErrorKind kind);

}  // namespace tegula::runtime
