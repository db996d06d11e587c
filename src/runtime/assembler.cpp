// The driver's linker is the usual way to a cubin, but it compiles as if for separate linking,
// which costs registers and ignores `setmaxnreg`. So this calls the driver's assembler itself.
#include "runtime/assembler.hpp"

#include <dlfcn.h>

#include <cstdlib>

#include "runtime/launch.hpp"

namespace tegula::runtime {
namespace {

using ir::concat;

// The driver's numbers.
enum JitOption { kErrorLog = 5, kErrorLogBytes = 6, kLineInfo = 13 };

/// By the functions of nvPTXCompiler.h. Gives nothing if they fail, or if this driver lacks them.
std::optional<std::string> assemble(const std::string& text, int sm, bool line_info) {
  static void* const library = dlopen("libnvidia-ptxjitcompiler.so.1", RTLD_NOW | RTLD_LOCAL);
  auto succeeds = []<class... Arguments>(const char* name, Arguments... arguments) {
    void* function = library ? dlsym(library, name) : nullptr;
    return function && reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) == 0;
  };
  void* compiler = nullptr;
  if (!succeeds("nvPTXCompilerCreate", &compiler, text.size(), text.c_str())) return std::nullopt;
  const std::string gpu = concat("--gpu-name=sm_", sm, sm == 90 ? "a" : "");
  const std::array<const char*, 2> options{gpu.c_str(), "--generate-line-info"};
  size_t bytes = 0;
  bool done = succeeds("nvPTXCompilerCompile", compiler, line_info ? 2 : 1, options.data()) &&
              succeeds("nvPTXCompilerGetCompiledProgramSize", compiler, &bytes);
  std::string cubin(bytes, '\0');
  done = done && succeeds("nvPTXCompilerGetCompiledProgram", compiler, cubin.data());
  succeeds("nvPTXCompilerDestroy", &compiler);
  return done ? std::optional(std::move(cubin)) : std::nullopt;
}

Driver::Handle load_text(const Driver& driver, const ptx::Kernel& code, bool line_info,
                         const ir::Site& site) {
  std::string log(16384, '\0');
  std::array<int, 3> options{kErrorLog, kErrorLogBytes, kLineInfo};
  std::array<void*, 3> values{log.data(), reinterpret_cast<void*>(log.size() - 1),
                              reinterpret_cast<void*>(uintptr_t{line_info})};
  Driver::Handle module = nullptr;
  const Driver::Result result = driver.cuModuleLoadDataEx(
      &module, code.text.c_str(), options.size(), options.data(), values.data());
  if (result == 0) return module;

  // The log names lines of the PTX, such as those of the user's inline text.
  const size_t at = log.find("line ");
  const size_t line = at == std::string::npos ? 0 : std::strtoul(&log[at + 5], nullptr, 10);
  const ir::Site named = site_of_line(code, line);
  throw ir::Error(
      log[0] ? ir::ErrorKind::Compile : ir::ErrorKind::Device,
      concat("cannot assemble `", code.entry, "`: ", driver.describe(result), '\n', log.c_str()),
      named ? named : site);
}

}  // namespace

std::string machine_code_of(const ptx::Kernel& code, const DiskCache& cache, const std::string& key,
                            int sm, bool line_info) {
  if (std::optional<std::string> cached = cache.read(key)) return std::move(*cached);
  std::optional<std::string> cubin = assemble(code.text, sm, line_info);
  if (!cubin) return {};
  cache.write(key, *cubin);
  return std::move(*cubin);
}

Driver::Handle load_module(const ptx::Kernel& code, const std::string& machine_code, bool line_info,
                           const ir::Site& site) {
  const Driver& driver = Driver::get();
  Driver::Handle module = nullptr;
  const bool is_loaded =
      !machine_code.empty() &&
      driver.cuModuleLoadDataEx(&module, machine_code.data(), 0, nullptr, nullptr) == 0;
  return is_loaded ? module : load_text(driver, code, line_info, site);
}

}  // namespace tegula::runtime
