// The few calls of the driver that programs mix with the runtime's, and the ways to look them up.
#include <cstring>

#include "cudart/context.hpp"

namespace tegula::cudart {
namespace {

enum class Lookup : int { found = 0, version_too_old = 2 };

/// The driver numbers the errors that it returns here as the runtime does.
const char* driver_name_of(Status status) {
  constexpr std::pair<Status, const char*> kNames[] = {
      {Status::success, "CUDA_SUCCESS"},
      {Status::invalid_value, "CUDA_ERROR_INVALID_VALUE"},
      {Status::memory_allocation, "CUDA_ERROR_OUT_OF_MEMORY"},
      {Status::invalid_device, "CUDA_ERROR_INVALID_DEVICE"},
      {Status::invalid_resource_handle, "CUDA_ERROR_INVALID_HANDLE"},
      {Status::symbol_not_found, "CUDA_ERROR_NOT_FOUND"},
      {Status::illegal_address, "CUDA_ERROR_ILLEGAL_ADDRESS"},
      {Status::misaligned_address, "CUDA_ERROR_MISALIGNED_ADDRESS"},
      {Status::launch_failure, "CUDA_ERROR_LAUNCH_FAILED"},
      {Status::cooperative_launch_too_large, "CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE"},
      {Status::not_supported, "CUDA_ERROR_NOT_SUPPORTED"},
      {Status::invalid_cluster_size, "CUDA_ERROR_INVALID_CLUSTER_SIZE"}};
  for (const auto& [code, name] : kNames)
    if (code == status) return name;
  return nullptr;
}

Status spell(Status status, const char** result, const char* text) {
  return answer_as_driver([&](Context& context) {
    if (status != Status::success) context.unread_mistake.clear();
    give(result, text);
    require(text != nullptr);
  });
}

void look_up(const char* name, void** result, int version, Lookup* status);

}  // namespace

TEGULA_EXPORT Status cuInit(unsigned flags) {
  return answer_as_driver([&](Context&) { require(flags == 0); });
}

TEGULA_EXPORT Status cuDriverGetVersion(int* version) {
  return answer_as_driver([&](Context&) { give(version, kCudaVersion); });
}

/// NVRTC calls this in any driver that it finds, without testing that it is there.
TEGULA_EXPORT Status cuGetExportTable(const void** table, const void* /*identifier*/) {
  if (table) *table = nullptr;
  return Status::not_supported;
}

TEGULA_EXPORT Status cuGetErrorName(Status status, const char** name) {
  return spell(status, name, driver_name_of(status));
}

TEGULA_EXPORT Status cuGetErrorString(Status status, const char** text) {
  return spell(status, text, driver_name_of(status) ? text_of(status) : nullptr);
}

TEGULA_EXPORT Status cuTensorMapEncodeTiled(void* map, uint32_t data_type, uint32_t rank,
                                            void* address, const uint64_t* extents,
                                            const uint64_t* byte_strides, const uint32_t* box,
                                            const uint32_t* element_strides, uint32_t interleave,
                                            uint32_t swizzle, uint32_t l2_promotion,
                                            uint32_t fill) {
  return answer_as_driver([&](Context& context) {
    require(context.device.major >= 9, Status::not_supported);
    if (!map || !extents || !box || !element_strides || (!byte_strides && rank > 1))
      refuse(Status::invalid_value, {"the map or one of its arrays is null"});
    if (interleave) stop("the simulator does not model interleaved tensor maps");
    try {
      auto encoded = sim::encode_tensor_map(
          {data_type, address_of(address), std::span(extents, rank),
           std::span(byte_strides, rank ? rank - 1 : 0), std::span(box, rank),
           std::span(element_strides, rank), interleave, swizzle, l2_promotion, fill});
      std::memcpy(map, encoded.data(), encoded.size());
    } catch (const sim::Error& error) {
      refuse(Status::invalid_value, {error.what()});
    }
  });
}

/// A real runtime starts here, so this is where one that slipped past the stand-in is caught.
TEGULA_EXPORT Status cuGetProcAddress_v2(const char* name, void** result, int version, uint64_t,
                                         Lookup* status) {
  return answer_as_driver([&](Context& context) {
    if (context.registry.empty())
      stop(
          "the program brings its own CUDA runtime, which cannot be checked\n"
          "  hint: build it with CUDA 13 and -cudart shared");
    look_up(name, result, version, status);
  });
}

TEGULA_EXPORT Status cuGetProcAddress(const char* name, void** result, int version,
                                      uint64_t flags) {
  return cuGetProcAddress_v2(name, result, version, flags, nullptr);
}

TEGULA_EXPORT Status cudaGetDriverEntryPointByVersion(const char* name, void** result,
                                                      unsigned version, uint64_t, Lookup* status) {
  return answer([&](Context&) { look_up(name, result, static_cast<int>(version), status); });
}
TEGULA_PER_THREAD(cudaGetDriverEntryPointByVersion, ptsz);

TEGULA_EXPORT Status cudaGetDriverEntryPoint(const char* name, void** result, uint64_t flags,
                                             Lookup* status) {
  return cudaGetDriverEntryPointByVersion(name, result, kCudaVersion, flags, status);
}
TEGULA_PER_THREAD(cudaGetDriverEntryPoint, ptsz);

namespace {

void look_up(const char* name, void** result, int version, Lookup* status) {
  struct Entry {
    std::string_view name;
    int since;
    void* function;
  };
  const Entry entries[] = {
      {"cuInit", 2000, reinterpret_cast<void*>(cuInit)},
      {"cuDriverGetVersion", 2020, reinterpret_cast<void*>(cuDriverGetVersion)},
      {"cuGetErrorName", 6000, reinterpret_cast<void*>(cuGetErrorName)},
      {"cuGetErrorString", 6000, reinterpret_cast<void*>(cuGetErrorString)},
      {"cuGetProcAddress", 11030,
       version < 12000 ? reinterpret_cast<void*>(cuGetProcAddress)
                       : reinterpret_cast<void*>(cuGetProcAddress_v2)},
      {"cuTensorMapEncodeTiled", 12000, reinterpret_cast<void*>(cuTensorMapEncodeTiled)},
  };
  require(name != nullptr);
  for (const Entry& entry : entries) {
    if (entry.name != name) continue;
    give(result, version < entry.since ? nullptr : entry.function);
    if (status) *status = *result ? Lookup::found : Lookup::version_too_old;
    return;
  }
  stop(sim::join({"the program looks up `", name, "`, which the stand-in driver does not have\n",
                  "  hint: libraries such as cuBLAS do that, and cannot run on the simulator"}));
}

}  // namespace
}  // namespace tegula::cudart
