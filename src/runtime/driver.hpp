// The part of the CUDA driver's interface that we use, loaded on first use.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "ir/error.hpp"

namespace tegula::runtime {

/// Members have the names and the layouts of cuda.h, with plain types for its handles and enums.
struct Driver {
  using Result = int;
  using Handle = void*;
  /// A handle, and the function that destroys it.
  using Owned = std::unique_ptr<void, Result (*)(Handle)>;

  struct LaunchAttribute {
    uint64_t id = 0;
    std::array<uint32_t, 16> value{};
  };
  struct LaunchConfig {
    std::array<uint32_t, 3> grid{}, block{};
    uint32_t shared_bytes = 0;
    uint64_t stream = 0;
    LaunchAttribute* attributes = nullptr;
    uint32_t attribute_count = 0;
  };

  /// The driver, which may have no GPU.
  static const Driver& find();
  /// Throws an Error of kind Device unless there is a GPU.
  static const Driver& get();

  /// "an illegal memory access was encountered (CUDA_ERROR_ILLEGAL_ADDRESS)"
  std::string describe(Result result) const;
  /// Throws an Error of kind Device unless `result` is success. `task` follows "cannot".
  void check(Result result, std::string_view task, const ir::Site& site = nullptr) const {
    if (result != 0) fail(result, task, site);
  }
  [[noreturn]] void fail(Result result, std::string_view task, const ir::Site& site) const;

  int gpu_count = 0;
  int process = 0;      ///< the one that initialised it
  std::string problem;  ///< why there is no GPU
  std::string release;  ///< differs between any two releases of the driver

  Result (*cuInit)(unsigned) = nullptr;
  Result (*cuDriverGetVersion)(int*) = nullptr;
  Result (*cuGetErrorName)(Result, const char**) = nullptr;
  Result (*cuGetErrorString)(Result, const char**) = nullptr;
  Result (*cuDeviceGetCount)(int*) = nullptr;
  Result (*cuDeviceGet)(int*, int) = nullptr;
  Result (*cuDeviceGetAttribute)(int*, int, int) = nullptr;
  Result (*cuDevicePrimaryCtxRetain)(Handle*, int) = nullptr;
  Result (*cuCtxGetCurrent)(Handle*) = nullptr;
  Result (*cuCtxGetDevice)(int*) = nullptr;
  Result (*cuCtxPushCurrent_v2)(Handle) = nullptr;
  Result (*cuCtxPopCurrent_v2)(Handle*) = nullptr;
  Result (*cuCtxSynchronize)() = nullptr;
  Result (*cuPointerGetAttribute)(void*, int, uint64_t) = nullptr;
  Result (*cuMemHostAlloc)(void**, size_t, unsigned) = nullptr;
  Result (*cuMemAlloc_v2)(uint64_t*, size_t) = nullptr;
  Result (*cuMemFree_v2)(uint64_t) = nullptr;
  Result (*cuMemsetD8Async)(uint64_t, unsigned char, size_t, uint64_t) = nullptr;
  Result (*cuMemcpyDtoDAsync_v2)(uint64_t, uint64_t, size_t, uint64_t) = nullptr;
  Result (*cuMemcpyDtoH_v2)(void*, uint64_t, size_t) = nullptr;
  Result (*cuMemcpyHtoD_v2)(uint64_t, const void*, size_t) = nullptr;
  Result (*cuMemGetAddressRange_v2)(uint64_t*, size_t*, uint64_t) = nullptr;
  Result (*cuModuleLoadDataEx)(Handle*, const void*, unsigned, int*, void**) = nullptr;
  Result (*cuModuleUnload)(Handle) = nullptr;
  Result (*cuModuleGetFunction)(Handle*, Handle, const char*) = nullptr;
  Result (*cuFuncGetAttribute)(int*, int, Handle) = nullptr;
  Result (*cuFuncSetAttribute)(Handle, int, int) = nullptr;
  Result (*cuOccupancyMaxActiveBlocksPerMultiprocessor)(int*, Handle, int, size_t) = nullptr;
  Result (*cuOccupancyMaxActiveClusters)(int*, Handle, const LaunchConfig*) = nullptr;
  Result (*cuLaunchKernelEx)(const LaunchConfig*, Handle, void**, void**) = nullptr;
  Result (*cuLaunchHostFunc)(uint64_t, void (*)(void*), void*) = nullptr;
  Result (*cuStreamIsCapturing)(uint64_t, int*) = nullptr;
  Result (*cuStreamSynchronize)(uint64_t) = nullptr;
  Result (*cuThreadExchangeStreamCaptureMode)(int*) = nullptr;
  Result (*cuEventCreate)(Handle*, unsigned) = nullptr;
  Result (*cuEventRecord)(Handle, uint64_t) = nullptr;
  Result (*cuEventSynchronize)(Handle) = nullptr;
  Result (*cuEventElapsedTime)(float*, Handle, Handle) = nullptr;
  Result (*cuEventDestroy_v2)(Handle) = nullptr;
  Result (*cuStreamBeginCapture_v2)(uint64_t, int) = nullptr;
  Result (*cuStreamEndCapture)(uint64_t, Handle*) = nullptr;
  Result (*cuGraphInstantiateWithFlags)(Handle*, Handle, uint64_t) = nullptr;
  Result (*cuGraphLaunch)(Handle, uint64_t) = nullptr;
  Result (*cuGraphExecDestroy)(Handle) = nullptr;
  Result (*cuGraphDestroy)(Handle) = nullptr;
  /// Null before CUDA 12.
  Result (*cuTensorMapEncodeTiled)(void*, uint32_t, uint32_t, uint64_t, const uint64_t*,
                                   const uint64_t*, const uint32_t*, const uint32_t*, uint32_t,
                                   uint32_t, uint32_t, uint32_t) = nullptr;
};

}  // namespace tegula::runtime
