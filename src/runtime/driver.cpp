#include "runtime/driver.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <climits>
#include <cstdlib>

namespace tegula::runtime {
namespace {

using ir::concat;

void resolve_functions(Driver& driver, void* library) {
  auto resolve = [&]<class Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(dlsym(library, name));
    if (!function) driver.problem = concat("the CUDA driver is too old: it lacks ", name);
  };
#define TEGULA_RESOLVE(name) resolve(driver.name, #name)
  TEGULA_RESOLVE(cuTensorMapEncodeTiled);
  driver.problem.clear();
  TEGULA_RESOLVE(cuInit);
  TEGULA_RESOLVE(cuDriverGetVersion);
  TEGULA_RESOLVE(cuGetErrorName);
  TEGULA_RESOLVE(cuGetErrorString);
  TEGULA_RESOLVE(cuDeviceGetCount);
  TEGULA_RESOLVE(cuDeviceGet);
  TEGULA_RESOLVE(cuDeviceGetAttribute);
  TEGULA_RESOLVE(cuDevicePrimaryCtxRetain);
  TEGULA_RESOLVE(cuCtxGetCurrent);
  TEGULA_RESOLVE(cuCtxGetDevice);
  TEGULA_RESOLVE(cuCtxPushCurrent_v2);
  TEGULA_RESOLVE(cuCtxPopCurrent_v2);
  TEGULA_RESOLVE(cuCtxSynchronize);
  TEGULA_RESOLVE(cuPointerGetAttribute);
  TEGULA_RESOLVE(cuMemHostAlloc);
  TEGULA_RESOLVE(cuMemAlloc_v2);
  TEGULA_RESOLVE(cuMemFree_v2);
  TEGULA_RESOLVE(cuMemsetD8Async);
  TEGULA_RESOLVE(cuMemcpyDtoDAsync_v2);
  TEGULA_RESOLVE(cuMemcpyDtoH_v2);
  TEGULA_RESOLVE(cuMemcpyHtoD_v2);
  TEGULA_RESOLVE(cuMemGetAddressRange_v2);
  TEGULA_RESOLVE(cuModuleLoadDataEx);
  TEGULA_RESOLVE(cuModuleUnload);
  TEGULA_RESOLVE(cuModuleGetFunction);
  TEGULA_RESOLVE(cuFuncGetAttribute);
  TEGULA_RESOLVE(cuFuncSetAttribute);
  TEGULA_RESOLVE(cuOccupancyMaxActiveBlocksPerMultiprocessor);
  TEGULA_RESOLVE(cuOccupancyMaxActiveClusters);
  TEGULA_RESOLVE(cuLaunchKernelEx);
  TEGULA_RESOLVE(cuLaunchHostFunc);
  TEGULA_RESOLVE(cuStreamIsCapturing);
  TEGULA_RESOLVE(cuStreamSynchronize);
  TEGULA_RESOLVE(cuThreadExchangeStreamCaptureMode);
  TEGULA_RESOLVE(cuEventCreate);
  TEGULA_RESOLVE(cuEventRecord);
  TEGULA_RESOLVE(cuEventSynchronize);
  TEGULA_RESOLVE(cuEventElapsedTime);
  TEGULA_RESOLVE(cuEventDestroy_v2);
  TEGULA_RESOLVE(cuStreamBeginCapture_v2);
  TEGULA_RESOLVE(cuStreamEndCapture);
  TEGULA_RESOLVE(cuGraphInstantiateWithFlags);
  TEGULA_RESOLVE(cuGraphLaunch);
  TEGULA_RESOLVE(cuGraphExecDestroy);
  TEGULA_RESOLVE(cuGraphDestroy);
#undef TEGULA_RESOLVE
}

/// The interface's version is shared by many releases, but the library's real name is not.
std::string release(const Driver& driver) {
  int version = 0;
  driver.cuDriverGetVersion(&version);
  Dl_info library{};
  std::array<char, PATH_MAX> path{};
  const bool found = dladdr(reinterpret_cast<void*>(driver.cuInit), &library) != 0 &&
                     realpath(library.dli_fname, path.data()) != nullptr;
  return concat(version, ' ', found ? path.data() : "");
}

Driver load() {
  Driver driver;
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library) {
    driver.problem = concat("the CUDA driver cannot be loaded: ", dlerror());
    return driver;
  }
  resolve_functions(driver, library);
  if (!driver.problem.empty()) return driver;
  Driver::Result result = driver.cuInit(0);
  if (result == 0) result = driver.cuDeviceGetCount(&driver.gpu_count);
  if (driver.gpu_count == 0) {
    driver.problem = concat("the CUDA driver finds no GPU: ", driver.describe(result));
  }
  driver.release = release(driver);
  driver.process = getpid();
  return driver;
}

}  // namespace

const Driver& Driver::find() {
  static const Driver driver = load();
  return driver;
}

const Driver& Driver::get() {
  const Driver& driver = find();
  if (driver.gpu_count == 0) throw ir::Error(ir::ErrorKind::Device, driver.problem);
  return driver;
}

std::string Driver::describe(Result result) const {
  const char* name = nullptr;
  const char* text = nullptr;
  cuGetErrorName(result, &name);
  cuGetErrorString(result, &text);
  return name && text ? concat(text, " (", name, ')') : concat("error ", result);
}

void Driver::fail(Result result, std::string_view task, const ir::Site& site) const {
  const char* hint = process == getpid()
                         ? ""
                         : "\nhint: a process that was forked after its parent used "
                           "CUDA has no GPU; start it with `spawn`";
  throw ir::Error(ir::ErrorKind::Device, concat("cannot ", task, ": ", describe(result), hint),
                  site);
}

}  // namespace tegula::runtime
