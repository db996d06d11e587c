#include "runtime/executable.hpp"

#include <cctype>
#include <cstdlib>

#include "block/lower.hpp"
#include "passes/passes.hpp"
#include "passes/pipeline.hpp"
#include "runtime/disk_cache.hpp"
#include "runtime/gpu.hpp"
#include "runtime/simulation.hpp"

namespace tegula::runtime {
namespace {

using ir::concat;

constexpr int kMostTries = 4;

/// Writes the stages of one compilation to files whose names start alike.
class Dump {
 public:
  Dump(const ir::Module& traced, std::string folder) : folder_(std::move(folder)) {
    if (folder_.empty()) return;
    for (unsigned char c : traced.host().name.substr(0, 100)) {
      stem_ += std::isalnum(c) ? static_cast<char>(c) : '_';
    }
    stem_ += '.' + cache_key({ir::print(traced, true)}).substr(0, 8);
  }

  void write(std::string_view ending, const ir::Module& module) const {
    if (!folder_.empty()) write(ending, ir::print(module, true));
  }
  void write(std::string_view ending, std::string_view text) const {
    if (folder_.empty() || write_file(folder_, concat(stem_, ending), text)) return;
    throw ir::Error(ir::ErrorKind::Compile, concat("cannot write to TEGULA_DUMP, `", folder_, '`'));
  }

 private:
  std::string folder_, stem_;
};

/// Without a GPU it is an H100's number, so that a block of the simulator is mostly one program.
int multiprocessors(Device device) {
  if (device == kNowhere) device = Gpu::current();
  return device == kCpu ? 132 : Gpu::at(device).multiprocessors();
}

std::shared_ptr<ir::Module> optimize(const ir::Module& traced, const CompileOptions& options,
                                     analysis::WidthLog* log = nullptr) {
  const Dump dump(traced, options.dump);
  dump.write(".traced.ir", traced);
  if (!block::has_blocks(traced)) return passes::optimize(traced, log);
  const std::shared_ptr<ir::Module> widened = passes::widen(traced);
  block::Resources resources{[&] { return multiprocessors(options.device); }};
  // Pipelines take the shared memory that they guess the lowering will leave, and may guess wrong.
  for (int tries = 1;; ++tries) {
    const std::shared_ptr<ir::Module> prepared = block::prepare(*widened, resources);
    dump.write(".blocks.ir", *prepared);
    if (log) log->clear();
    const std::shared_ptr<ir::Module> lowered = block::lower(*prepared, log);
    dump.write(".threads.ir", *lowered);
    const int64_t bytes = lowered->functions.back().shared_bytes;
    const int64_t staged = prepared->functions.back().shared_bytes;
    if (bytes <= traced.target.shared_capacity() || staged == 0 || tries == kMostTries) {
      return passes::optimize(*lowered);
    }
    // The last try leaves them nothing, so that a kernel which fits without them is never refused.
    resources.reserved_bytes = tries + 1 == kMostTries
                                   ? traced.target.shared_capacity()
                                   : std::max(bytes - staged, resources.reserved_bytes + 1024);
  }
}

}  // namespace

std::string dump_folder() {
  const char* folder = std::getenv("TEGULA_DUMP");
  return folder ? folder : "";
}

ir::Target target_for(Device device) {
  if (device == kNowhere) device = Gpu::current();
  const std::optional<ir::Target> chosen = chosen_target();
  if (device == kCpu) return chosen.value_or(ir::Target{});
  const Gpu& gpu = Gpu::at(device);
  return chosen && gpu.runs(*chosen) ? *chosen : gpu.target();
}

Executable::Executable(const ir::Module& traced, Signature signature,
                       const ptx::CompileCuda& compile_cuda, const CompileOptions& options)
    : signature_(std::move(signature)),
      writes_(find_writes(traced, signature_)),
      traced_(traced.shared_from_this()),
      module_(optimize(traced, options)),
      program_(module_->host()) {
  const Dump dump(traced, options.dump);
  dump.write(".ir", *module_);
  ir::walk(module_->host().body, [&](const ir::Op& op) {
    if (op.code == ir::Opcode::EncodeTensorMap) {
      const auto argument = signature_.argument_of(ir::origin(op.operands[0]));
      if (argument) mapped_tensors_.emplace_back(&op, signature_.name(*argument));
    }
    if (op.code != ir::Opcode::Launch) return;
    const ir::Function& function = *op.kernel;
    Kernel kernel{.name = function.name,
                  .site = op.site,
                  .options = op.get<ir::LaunchOptions>(),
                  .shared = function.shared,
                  .shared_bytes = function.shared_bytes,
                  .launch = &op,
                  .line_info = options.line_info};
    check_shared_memory(kernel, kernel.shared_bytes, module_->target.shared_capacity(),
                        ir::ErrorKind::Compile);
    kernel.code = std::make_shared<ptx::Kernel>(ptx::emit(function, module_->target, compile_cuda));
    for (ir::Value* operand : std::span(op.operands).subspan(ir::kKernelArguments)) {
      const bool points = ir::info(operand->type.scalar).family == ir::Family::Opaque;
      kernel.origins.push_back(signature_.argument_of(points ? ir::origin(operand) : nullptr));
    }
    dump.write(concat('.', kernels_.size(), ".ptx"), kernel.code->text);
    kernels_.push_back(std::move(kernel));
  });
}

analysis::WidthLog Executable::width_log() const {
  analysis::WidthLog log;
  optimize(*traced_, {.dump = ""}, &log);
  return log;
}

std::string_view Executable::mapped_tensor(const ir::Op& op) const {
  for (const auto& [encoding, name] : mapped_tensors_) {
    if (encoding == &op) return name;
  }
  return {};
}

}  // namespace tegula::runtime
