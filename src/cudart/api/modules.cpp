// The driver's calls with which a program loads PTX and launches it, in the one primary context.
#include <cstring>

#include "cudart/launch.hpp"

namespace tegula::cudart {

// The runtime's calls that do the same, with the same numbers for attributes and errors.
TEGULA_EXPORT Status cudaDeviceGetAttribute(int* value, int attribute, int ordinal);
TEGULA_EXPORT Status cudaDeviceSynchronize();
TEGULA_EXPORT Status cudaDeviceReset();
TEGULA_EXPORT Status cudaMalloc(void** result, size_t bytes);
TEGULA_EXPORT Status cudaFree(void* pointer);
TEGULA_EXPORT Status cudaMemcpy(void* to, const void* from, size_t bytes, CopyKind kind);
TEGULA_EXPORT Status cudaFuncSetAttribute(const void* function, int attribute, int value);
TEGULA_EXPORT Status cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks,
                                                                   const void* function,
                                                                   int threads,
                                                                   size_t shared_bytes);
TEGULA_EXPORT Status cudaStreamIsCapturing(Handle stream, Captures::State* state);
TEGULA_EXPORT Status cudaThreadExchangeStreamCaptureMode(CaptureMode* mode);

namespace {

constexpr Handle kPrimaryContext = 8;
constexpr int kDevicePointer = 3;

/// The driver's calls leave the runtime's last error alone.
template <class Call>
Status as_driver(const Call& call) {
  const Status before = last_error(), status = call();
  last_error() = before;
  return status;
}

/// CUlaunchConfig, whose shared bytes are narrower than the runtime's.
struct DriverConfiguration {
  Dim3 grid, block;
  unsigned shared_bytes;
  Handle stream;
  const LaunchAttribute* attributes;
  unsigned attribute_count;
};

}  // namespace

TEGULA_EXPORT Status cuDeviceGet(int* device, int ordinal) {
  return answer_as_driver([&](Context&) {
    require(ordinal == 0, Status::invalid_device);
    give(device, 0);
  });
}

TEGULA_EXPORT Status cuDeviceGetAttribute(int* value, int attribute, int device) {
  return as_driver([&] { return cudaDeviceGetAttribute(value, attribute, device); });
}

TEGULA_EXPORT Status cuDevicePrimaryCtxRetain(Handle* handle, int device) {
  return answer_as_driver([&](Context&) {
    require(device == 0, Status::invalid_device);
    give(handle, kPrimaryContext);
  });
}

TEGULA_EXPORT Status cuDevicePrimaryCtxReset_v2(int device) {
  return device == 0 ? as_driver(cudaDeviceReset) : Status::invalid_device;
}

TEGULA_EXPORT Status cuCtxGetCurrent(Handle* handle) { return cuDevicePrimaryCtxRetain(handle, 0); }

TEGULA_EXPORT Status cuCtxSetCurrent(Handle handle) {
  return answer_as_driver([&](Context&) { require(handle == 0 || handle == kPrimaryContext); });
}

TEGULA_EXPORT Status cuCtxGetDevice(int* device) { return cuDeviceGet(device, 0); }

/// A reset makes a new context behind the same handle.
TEGULA_EXPORT Status cuCtxGetId(Handle, unsigned long long* id) {
  return answer_as_driver([&](Context& context) { give(id, context.registry.resets() + 1); });
}

TEGULA_EXPORT Status cuCtxSynchronize() { return as_driver(cudaDeviceSynchronize); }

TEGULA_EXPORT Status cuThreadExchangeStreamCaptureMode(CaptureMode* mode) {
  return as_driver([&] { return cudaThreadExchangeStreamCaptureMode(mode); });
}

TEGULA_EXPORT Status cuStreamIsCapturing(Handle stream, Captures::State* state) {
  return as_driver([&] { return cudaStreamIsCapturing(stream, state); });
}

TEGULA_EXPORT Status cuMemAlloc_v2(void** result, size_t bytes) {
  return bytes ? as_driver([&] { return cudaMalloc(result, bytes); }) : Status::invalid_value;
}

TEGULA_EXPORT Status cuMemFree_v2(void* pointer) {
  return as_driver([&] { return cudaFree(pointer); });
}

TEGULA_EXPORT Status cuMemcpyHtoD_v2(void* to, const void* from, size_t bytes) {
  return as_driver([&] { return cudaMemcpy(to, from, bytes, CopyKind::host_to_device); });
}

TEGULA_EXPORT Status cuMemcpyDtoH_v2(void* to, const void* from, size_t bytes) {
  return as_driver([&] { return cudaMemcpy(to, from, bytes, CopyKind::device_to_host); });
}

TEGULA_EXPORT Status cuPointerGetAttribute(void* result, int attribute, uint64_t address) {
  return answer_as_driver([&](Context& context) {
    if (attribute != kDevicePointer)
      stop(sim::join({"the stand-in driver lacks the pointer attribute ", attribute}));
    const Allocation* found = context.heap.at(address);
    require(found && !found->freed);
    give(static_cast<uint64_t*>(result), address);
  });
}

/// The options only steer the assembler, and say where its logs go.
TEGULA_EXPORT Status cuModuleLoadDataEx(Image** module, const char* image, unsigned, int*, void**) {
  return answer_as_driver([&](Context& context) {
    require(module && image);
    if (!std::strstr(image, ".version"))
      stop("the stand-in driver loads modules only from PTX text");
    *module = context.registry.add_module(image);
  });
}

TEGULA_EXPORT Status cuModuleLoadData(Image** module, const char* image) {
  return cuModuleLoadDataEx(module, image, 0, nullptr, nullptr);
}

TEGULA_EXPORT Status cuModuleUnload(Image* module) {
  return answer_as_driver([&](Context& context) {
    require(context.registry.has_module(module), Status::invalid_resource_handle);
    context.registry.remove_image(module);
  });
}

TEGULA_EXPORT Status cuModuleGetFunction(const void** function, Image* module, const char* name) {
  return answer_as_driver([&](Context& context) {
    require(context.registry.has_module(module), Status::invalid_resource_handle);
    require(name != nullptr);
    give(function, context.registry.function_of(module, name));
  });
}

TEGULA_EXPORT Status cuFuncGetAttribute(int* value, int attribute, const void* function) {
  return answer_as_driver([&](Context& context) {
    const FunctionAttributes& all = *context.registry.kernel(function).attributes;
    const int values[] = {all.most_threads,
                          static_cast<int>(all.static_shared_bytes),
                          static_cast<int>(all.constant_bytes),
                          static_cast<int>(all.local_bytes),
                          all.registers,
                          all.ptx_version,
                          all.binary_version,
                          all.caches_in_l1,
                          all.most_dynamic_shared_bytes,
                          all.carveout};
    require(attribute >= 0 && attribute < std::ssize(values));
    give(value, values[attribute]);
  });
}

TEGULA_EXPORT Status cuFuncSetAttribute(const void* function, int attribute, int value) {
  return as_driver([&] { return cudaFuncSetAttribute(function, attribute, value); });
}

TEGULA_EXPORT Status cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* function,
                                                                 int threads, size_t shared_bytes) {
  return as_driver([&] {
    return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, shared_bytes);
  });
}

TEGULA_EXPORT Status cuLaunchKernelEx(const DriverConfiguration* given, const void* function,
                                      void** arguments, void** extra) {
  if (!given) return Status::invalid_value;
  if (extra) stop("the stand-in driver takes a launch's arguments one by one, and not as `extra`");
  const LaunchConfiguration configuration{given->grid,   given->block,      given->shared_bytes,
                                          given->stream, given->attributes, given->attribute_count};
  return as_driver([&] { return launch(function, configuration, arguments, "cuLaunchKernelEx"); });
}

TEGULA_EXPORT Status cuLaunchKernel(const void* function, unsigned grid_x, unsigned grid_y,
                                    unsigned grid_z, unsigned block_x, unsigned block_y,
                                    unsigned block_z, unsigned shared_bytes, Handle stream,
                                    void** arguments, void** extra) {
  const DriverConfiguration configuration{
      {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes, stream, nullptr, 0};
  return cuLaunchKernelEx(&configuration, function, arguments, extra);
}

}  // namespace tegula::cudart
