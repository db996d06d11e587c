#include "runtime/nvrtc.hpp"

#include <dlfcn.h>
#include <sys/stat.h>

#include "ir/error.hpp"

namespace tegula::runtime {
namespace {

using ir::concat;

constexpr const char* kArchitecture = "--gpu-architecture=compute_80";

[[noreturn]] void fail(std::string message) {
  throw ir::Error(ir::ErrorKind::Device, std::move(message));
}

class Nvrtc {
 public:
  /// The library stays loaded, so that opening it again costs nothing.
  explicit Nvrtc(const std::string& path) {
    for (const char* name : {path.c_str(), "libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so"}) {
      if (*name && !library_) library_ = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    }
    if (library_) return;
    fail(concat("this function needs NVRTC, which cannot be loaded: ", dlerror(),
                "\nhint: pip install nvidia-cuda-nvrtc"));
  }

  std::string version() const {
    int major = 0, minor = 0;
    call("nvrtcVersion", &major, &minor);
    return concat(major, '.', minor);
  }

  std::string compile(const std::string& source) const {
    void* program = nullptr;
    if (call("nvrtcCreateProgram", &program, source.c_str(), "math.cu", 0, nullptr, nullptr) != 0) {
      fail("NVRTC cannot start a compilation");
    }
    const bool compiled = call("nvrtcCompileProgram", program, 1, &kArchitecture) == 0;
    size_t size = 0;
    call(compiled ? "nvrtcGetPTXSize" : "nvrtcGetProgramLogSize", program, &size);
    std::string text(size + 1, '\0');
    call(compiled ? "nvrtcGetPTX" : "nvrtcGetProgramLog", program, text.data());
    call("nvrtcDestroyProgram", &program);
    text.resize(text.find('\0'));
    if (!compiled) fail(concat("NVRTC cannot compile a mathematical function\n", text));
    return text;
  }

 private:
  template <class... Arguments>
  int call(const char* name, Arguments... arguments) const {
    void* function = dlsym(library_, name);
    if (!function) fail(concat("NVRTC lacks ", name));
    return reinterpret_cast<int (*)(Arguments...)>(function)(arguments...);
  }

  void* library_ = nullptr;
};

/// Tells releases apart, if possible without loading the library's hundred megabytes.
std::string release(const std::string& library) {
  struct stat status{};
  if (stat(library.c_str(), &status) != 0) return Nvrtc(library).version();
  return concat(library, ' ', status.st_size, ' ', status.st_mtime);
}

}  // namespace

std::string compile_cuda(const std::string& source, const std::string& library,
                         const DiskCache& cache) {
  const std::string key = cache_key({"nvrtc", release(library), kArchitecture, source});
  if (std::optional<std::string> cached = cache.read(key)) return std::move(*cached);
  std::string text = Nvrtc(library).compile(source);
  cache.write(key, text);
  return text;
}

}  // namespace tegula::runtime
