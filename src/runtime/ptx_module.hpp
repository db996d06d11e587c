// Launches the kernels of anyone's PTX, on a GPU or on the simulator.
#pragma once

#include <map>

#include "runtime/caller.hpp"
#include "runtime/launch.hpp"

namespace tegula::runtime {

/// The value of one parameter: its bytes or, if it has none, an argument's address or tensor map.
struct PtxValue {
  std::string name;
  std::string bytes;
  bool is_tensor = false;
  std::optional<ir::TensorMapShape> map;  ///< its box is in the argument's order of dimensions
};

class PtxModule {
 public:
  /// Throws an Error of kind Compile if the simulator refuses the text and there is no GPU to try.
  explicit PtxModule(std::string text);

  /// There is an argument for each value. `sizes` are a Launch's operands up to kKernelArguments.
  void launch(const std::string& entry, std::span<const PtxValue> values,
              std::span<const Argument> arguments, std::span<const uint64_t> sizes,
              ir::LaunchOptions options, Caller& caller);

 private:
  void parse();
  Kernel kernel_for(const std::string& entry, std::span<const PtxValue> values, bool simulates);

  std::string text_;
  std::optional<sim::Module> simulated_;
  uint64_t instance_;
  std::map<std::string, std::shared_ptr<Forms>> forms_;  ///< by entry
};

}  // namespace tegula::runtime
