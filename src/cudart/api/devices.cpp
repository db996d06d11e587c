// Errors, versions, and the one device.
#include <utility>

#include "cudart/context.hpp"

namespace tegula::cudart {
namespace {

void check_device(int ordinal) { require(ordinal == 0, Status::invalid_device); }

Status seen(Status status) {
  if (status != Status::success) answer([](Context& context) { context.unread_mistake.clear(); });
  return status;
}

size_t& limit(Context& context, unsigned number) {
  constexpr unsigned kRetiredSyncDepth = 3;
  require(number < context.limits.size());
  require(number != kRetiredSyncDepth, Status::unsupported_limit);
  return context.limits[number];
}

void set_flags(Context& context, unsigned flags) {
  require(flags <= 0xFF);
  context.device_flags = flags;
}

}  // namespace

TEGULA_EXPORT Status cudaGetLastError() {
  return seen(std::exchange(last_error(), Status::success));
}
TEGULA_EXPORT Status cudaPeekAtLastError() { return seen(last_error()); }
TEGULA_EXPORT const char* cudaGetErrorName(Status status) { return name_of(seen(status)); }
TEGULA_EXPORT const char* cudaGetErrorString(Status status) { return text_of(seen(status)); }

TEGULA_EXPORT Status cudaRuntimeGetVersion(int* version) {
  return answer([&](Context&) { give(version, kCudaVersion); });
}

TEGULA_EXPORT Status cudaDriverGetVersion(int* version) { return cudaRuntimeGetVersion(version); }

TEGULA_EXPORT Status cudaGetDeviceCount(int* count) {
  return answer([&](Context&) { give(count, 1); });
}

TEGULA_EXPORT Status cudaGetDevice(int* ordinal) {
  return answer([&](Context&) { give(ordinal, 0); });
}

TEGULA_EXPORT Status cudaChooseDevice(int* ordinal, const void*) { return cudaGetDevice(ordinal); }

TEGULA_EXPORT Status cudaSetDevice(int ordinal) {
  return answer([&](Context&) { check_device(ordinal); });
}

TEGULA_EXPORT Status cudaInitDevice(int ordinal, unsigned flags, unsigned flags_count) {
  return answer([&](Context& context) {
    check_device(ordinal);
    if (flags_count) set_flags(context, flags);
  });
}

TEGULA_EXPORT Status cudaSetDeviceFlags(unsigned flags) {
  return answer([&](Context& context) { set_flags(context, flags); });
}

TEGULA_EXPORT Status cudaGetDeviceFlags(unsigned* flags) {
  constexpr unsigned kMapsHost = 8;
  return answer([&](Context& context) { give(flags, context.device_flags | kMapsHost); });
}

TEGULA_EXPORT Status cudaGetDeviceProperties(DeviceProperties* properties, int ordinal) {
  return answer([&](Context& context) {
    check_device(ordinal);
    give(properties, context.device);
  });
}

TEGULA_EXPORT Status cudaDeviceGetAttribute(int* value, int attribute, int ordinal) {
  return answer([&](Context& context) {
    check_device(ordinal);
    std::optional<int> found = context.device.attribute(attribute);
    require(found.has_value());
    give(value, *found);
  });
}

TEGULA_EXPORT Status cudaDeviceGetLimit(size_t* value, unsigned number) {
  return perform([&](Context& context) { give(value, limit(context, number)); });
}

TEGULA_EXPORT Status cudaDeviceSetLimit(unsigned number, size_t value) {
  return perform([&](Context& context) { limit(context, number) = value; });
}

TEGULA_EXPORT Status cudaDeviceCanAccessPeer(int* can, int ordinal, int peer) {
  return answer([&](Context&) {
    check_device(ordinal | peer);
    give(can, 0);
  });
}

TEGULA_EXPORT Status cudaDeviceEnablePeerAccess(int peer, unsigned) {
  return perform([&](Context&) {
    check_device(peer);
    throw Refusal{Status::peer_access_unsupported};
  });
}

TEGULA_EXPORT Status cudaDeviceSynchronize() {
  return perform([](Context& context) { context.captures.forbid_any(); });
}

TEGULA_EXPORT Status cudaDeviceReset() {
  return answer([](Context& context) {
    context.heap.release_all();
    context.registry.reset();
    context.streams.clear();
    context.events.clear();
    context.pools.clear();
    context.captures = {};
    context.graphs.clear();
    context.executables.clear();
  });
}

// These only tune or measure speed.
TEGULA_EXPORT Status cudaDeviceSetCacheConfig(unsigned preference) {
  return perform([&](Context&) { require(preference <= 3); });
}
TEGULA_EXPORT Status cudaCtxResetPersistingL2Cache() {
  return perform([](Context&) {});
}
TEGULA_EXPORT Status cudaProfilerStart() {
  return perform([](Context&) {});
}
TEGULA_EXPORT Status cudaProfilerStop() {
  return perform([](Context&) {});
}

}  // namespace tegula::cudart
