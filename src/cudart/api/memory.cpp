// Allocating, freeing and asking about memory.
#include "cudart/context.hpp"

namespace tegula::cudart {
namespace {

using enum Allocation::Kind;

constexpr size_t kPitchMultiple = 512;
/// The flags of cudaHostAlloc and of cudaHostRegister.
constexpr unsigned kAllocationFlags = 7, kRegistrationFlags = 15;

void allocate(Context& context, void** result, Allocation::Kind kind, size_t bytes,
              unsigned flags = 0) {
  require(result != nullptr);
  context.captures.forbid_unless_relaxed();
  *result = context.heap.allocate(kind, bytes, context.call, flags);
}

size_t allocate_rows(Context& context, void** result, Extent extent) {
  require(extent.width <= context.device.memory_bytes, Status::memory_allocation);
  size_t pitch = (extent.width + kPitchMultiple - 1) / kPitchMultiple * kPitchMultiple, bytes = 0;
  require(!__builtin_mul_overflow(pitch, extent.height, &bytes) &&
              !__builtin_mul_overflow(bytes, extent.depth, &bytes),
          Status::memory_allocation);
  allocate(context, result, device, bytes);
  return pitch;
}

void release(Context& context, void* pointer, std::initializer_list<Allocation::Kind> kinds) {
  if (pointer) context.captures.forbid_unless_relaxed();
  context.heap.release(address_of(pointer), kinds);
}

void check_ordered_stream(Context& context, Handle stream) {
  context.stream(stream);
  if (context.captures.state(stream) != Captures::State::none)
    stop(sim::join({"the stand-in runtime cannot capture `", context.call, "` in a graph"}));
}

const Allocation* live(const Context& context, const void* pointer) {
  const Allocation* found = context.heap.at(address_of(pointer));
  return found && !found->freed ? found : nullptr;
}

bool is_managed(const Allocation& memory) {
  return memory.kind == managed || memory.kind == managed_variable;
}

bool is_pinned(const Allocation& memory) {
  return memory.kind == pinned || memory.kind == registered;
}

void check_managed(const Context& context, const void* pointer, size_t bytes) {
  const Allocation* found = live(context, pointer);
  require(found && is_managed(*found) && bytes <= found->base + found->bytes - address_of(pointer));
}

}  // namespace

TEGULA_EXPORT Status cudaMalloc(void** result, size_t bytes) {
  return perform([&](Context& context) { allocate(context, result, device, bytes); });
}

TEGULA_EXPORT Status cudaMallocAsync(void** result, size_t bytes, Handle stream) {
  return perform([&](Context& context) {
    check_ordered_stream(context, stream);
    require(result != nullptr);
    *result = context.heap.allocate(device, bytes, context.call);
  });
}
TEGULA_PER_THREAD(cudaMallocAsync, ptsz);

TEGULA_EXPORT Status cudaMallocPitch(void** result, size_t* pitch, size_t width, size_t height) {
  return perform([&](Context& context) {
    require(pitch != nullptr);
    *pitch = allocate_rows(context, result, {width, height, 1});
  });
}

TEGULA_EXPORT Status cudaMalloc3D(PitchedPointer* result, Extent extent) {
  return perform([&](Context& context) {
    require(result != nullptr);
    result->pitch = allocate_rows(context, &result->pointer, extent);
    result->width = extent.width;
    result->height = extent.height;
  });
}

TEGULA_EXPORT Status cudaMallocManaged(void** result, size_t bytes, unsigned attachment) {
  return perform([&](Context& context) {
    require(attachment == 1 || attachment == 2);
    allocate(context, result, managed, bytes);
  });
}

TEGULA_EXPORT Status cudaMallocHost(void** result, size_t bytes) {
  return perform([&](Context& context) { allocate(context, result, pinned, bytes); });
}

TEGULA_EXPORT Status cudaHostAlloc(void** result, size_t bytes, unsigned flags) {
  return perform([&](Context& context) {
    require(flags <= kAllocationFlags);
    allocate(context, result, pinned, bytes, flags);
  });
}

TEGULA_EXPORT Status cudaFree(void* pointer) {
  return perform([&](Context& context) { release(context, pointer, {device, managed}); });
}

TEGULA_EXPORT Status cudaFreeAsync(void* pointer, Handle stream) {
  return perform([&](Context& context) {
    check_ordered_stream(context, stream);
    context.heap.release(address_of(pointer), {device});
  });
}
TEGULA_PER_THREAD(cudaFreeAsync, ptsz);

TEGULA_EXPORT Status cudaFreeHost(void* pointer) {
  return perform([&](Context& context) { release(context, pointer, {pinned}); });
}

TEGULA_EXPORT Status cudaHostRegister(void* pointer, size_t bytes, unsigned flags) {
  return perform([&](Context& context) {
    uint64_t base = address_of(pointer);
    require(base && bytes && flags <= kRegistrationFlags);
    require(!context.heap.overlaps(base, bytes), Status::host_memory_already_registered);
    context.heap.adopt({registered, base, bytes, "", context.call, flags});
  });
}

TEGULA_EXPORT Status cudaHostUnregister(void* pointer) {
  return perform([&](Context& context) {
    const Allocation* found = live(context, pointer);
    require(found && found->kind == registered, Status::host_memory_not_registered);
    context.heap.release(address_of(pointer), {registered});
  });
}

TEGULA_EXPORT Status cudaHostGetDevicePointer(void** result, void* pointer, unsigned flags) {
  return perform([&](Context& context) {
    const Allocation* found = live(context, pointer);
    require(found && (is_pinned(*found) || is_managed(*found)) && flags == 0);
    give(result, pointer);
  });
}

TEGULA_EXPORT Status cudaPointerGetAttributes(PointerAttributes* result, const void* pointer) {
  return answer([&](Context& context) {
    constexpr int kHost = 1, kDevice = 2, kManaged = 3;
    const Allocation* found = live(context, pointer);
    if (!found) return give(result, PointerAttributes{.host_pointer = pointer});
    int type = is_pinned(*found) ? kHost : is_managed(*found) ? kManaged : kDevice;
    give(result, PointerAttributes{type, 0, pointer, type == kDevice ? nullptr : pointer});
  });
}

TEGULA_EXPORT Status cudaMemGetInfo(size_t* available, size_t* total) {
  return perform([&](Context& context) {
    if (available) *available = context.heap.available();
    if (total) *total = context.device.memory_bytes;
  });
}

TEGULA_EXPORT Status cudaMemPrefetchAsync(const void* pointer, size_t bytes, Location, unsigned,
                                          Handle stream) {
  return perform([&](Context& context) {
    context.stream(stream);
    check_managed(context, pointer, bytes);
  });
}
TEGULA_PER_THREAD(cudaMemPrefetchAsync, ptsz);

TEGULA_EXPORT Status cudaMemAdvise(const void* pointer, size_t bytes, int, Location) {
  return perform([&](Context& context) { check_managed(context, pointer, bytes); });
}

TEGULA_EXPORT Status cudaStreamAttachMemAsync(Handle stream, void* pointer, size_t bytes,
                                              unsigned) {
  return perform([&](Context& context) {
    context.stream(stream);
    check_managed(context, pointer, bytes);
  });
}
TEGULA_PER_THREAD(cudaStreamAttachMemAsync, ptsz);

TEGULA_EXPORT Status cudaGetSymbolAddress(void** result, const void* symbol) {
  return perform(
      [&](Context& context) { give(result, pointer_to(context.registry.variable(symbol).base)); });
}

TEGULA_EXPORT Status cudaGetSymbolSize(size_t* result, const void* symbol) {
  return perform([&](Context& context) { give(result, context.registry.variable(symbol).bytes); });
}

}  // namespace tegula::cudart
