// A traced module made ready to call: optimised, its kernels in PTX, its host function flattened.
#pragma once

#include "analysis/widths.hpp"
#include "host/program.hpp"
#include "runtime/caller.hpp"
#include "runtime/launch.hpp"
#include "runtime/signature.hpp"
#include "runtime/writes.hpp"

namespace tegula::runtime {

/// The target for a call on `device`: TEGULA_TARGET if that runs there, else the best that does.
/// kNowhere is the current GPU, or the simulator without one.
ir::Target target_for(Device device);

/// TEGULA_DUMP, or nothing.
std::string dump_folder();

struct CompileOptions {
  bool line_info = false;    ///< whether machine code keeps its source lines
  Device device = kNowhere;  ///< that the kernels are tuned for; kNowhere is the current one
  std::string dump = dump_folder();  ///< the folder that gets the IR and the PTX, if any
};

/// Any number of threads may make executables, and call one.
class Executable {
 public:
  Executable(const ir::Module& traced, Signature signature, const ptx::CompileCuda& compile_cuda,
             const CompileOptions& options);

  const Signature& signature() const { return signature_; }
  const ir::Module& traced() const { return *traced_; }
  const Writes& writes() const { return writes_; }
  const ir::Module& module() const { return *module_; }
  const host::Program& program() const { return program_; }
  const std::vector<Kernel>& kernels() const { return kernels_; }
  /// The name of the argument that an EncodeTensorMap describes, or nothing.
  std::string_view mapped_tensor(const ir::Op& op) const;
  /// Why accesses are narrow. It runs the passes again, so that compiling pays nothing for it.
  analysis::WidthLog width_log() const;

  /// Runs the host function, and gives its results. Its launches go where the arguments live, and
  /// none is submitted until all have been checked, unless the function reads or writes a tensor.
  std::vector<uint64_t> call(std::span<const Argument> arguments, Caller& caller) const;

 private:
  Signature signature_;
  Writes writes_;
  std::shared_ptr<const ir::Module> traced_, module_;
  host::Program program_;
  std::vector<Kernel> kernels_;
  std::vector<std::pair<const ir::Op*, std::string>> mapped_tensors_;
};

}  // namespace tegula::runtime
