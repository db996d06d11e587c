// Every form of memcpy and memset.
#include "cudart/transfer.hpp"

namespace tegula::cudart {
namespace {

void check_pitch(size_t pitch, size_t width, Status status) {
  if (pitch < width) refuse(status, {"rows of ", width, " bytes have a pitch of ", pitch});
}

void copy_2d(Context& context, Rows to, Rows from, size_t width, size_t height, CopyKind kind) {
  if (height) check_pitch(std::min(to.pitch, from.pitch), width, Status::invalid_pitch_value);
  copy(context, to, from, {width, height, 1}, kind);
}

Rows rows_of(const PitchedPointer& memory, Extent position, Extent extent, Status bad_pitch) {
  if (extent.height > 1 || extent.depth > 1)
    check_pitch(memory.pitch, position.width + extent.width, bad_pitch);
  if (extent.depth > 1 && position.height + extent.height > memory.height)
    refuse(bad_pitch,
           {"a slice has ", memory.height, " rows, not ", position.height + extent.height});
  size_t slice = memory.pitch * memory.height;
  size_t offset = position.width + position.height * memory.pitch + position.depth * slice;
  return {pointer_to(address_of(memory.pointer) + offset), memory.pitch, slice};
}

void copy_3d(Context& context, const Copy3D* request) {
  require(request && !request->source.array && !request->destination.array);
  auto rows = [&](const Copy3D::Side& side) {
    return rows_of(side.memory, side.position, request->extent, Status::invalid_pitch_value);
  };
  copy(context, rows(request->destination), rows(request->source), request->extent, request->kind);
}

void fill_3d(Context& context, const PitchedPointer& memory, int value, Extent extent) {
  fill(context, rows_of(memory, {}, extent, Status::invalid_value), value, extent);
}

Rows part_of_symbol(Context& context, const void* symbol, size_t bytes, size_t offset,
                    CopyKind kind, CopyKind usual) {
  const Allocation& variable = context.registry.variable(symbol);
  if (offset > variable.bytes || bytes > variable.bytes - offset)
    refuse(Status::invalid_value,
           {"the copy is ", bytes, " bytes at offset ", offset, " of ", variable.describe()});
  require(kind == usual || kind == CopyKind::device_to_device || kind == CopyKind::infer,
          Status::invalid_memcpy_direction);
  return {pointer_to(variable.base + offset)};
}

}  // namespace

// Defines a call and its asynchronous twin, which takes a stream too.
#define TEGULA_TRANSFER(name, action, ...)                       \
  TEGULA_EXPORT Status name(__VA_ARGS__) {                       \
    return perform([&](Context& context) {                       \
      context.captures.forbid(0);                                \
      action;                                                    \
    });                                                          \
  }                                                              \
  TEGULA_EXPORT Status name##Async(__VA_ARGS__, Handle stream) { \
    return enqueue(stream, [=](Context& context) { action; });   \
  }                                                              \
  TEGULA_PER_THREAD(name, ptds);                                 \
  TEGULA_PER_THREAD(name##Async, ptsz)

TEGULA_TRANSFER(cudaMemcpy, copy(context, {to}, {from}, {bytes, 1, 1}, kind),  //
                void* to, const void* from, size_t bytes, CopyKind kind);

TEGULA_TRANSFER(cudaMemcpy2D,
                copy_2d(context, {to, to_pitch}, {from, from_pitch}, width, height, kind),  //
                void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                size_t height, CopyKind kind);

TEGULA_EXPORT Status cudaMemcpy3DAsync(const Copy3D* request, Handle stream) {
  if (!request) return answer([](Context&) { throw Refusal{Status::invalid_value}; });
  return enqueue(stream, [kept = *request](Context& context) { copy_3d(context, &kept); });
}
TEGULA_PER_THREAD(cudaMemcpy3DAsync, ptsz);

TEGULA_EXPORT Status cudaMemcpy3D(const Copy3D* request) {
  return perform([&](Context& context) {
    context.captures.forbid(0);
    copy_3d(context, request);
  });
}
TEGULA_PER_THREAD(cudaMemcpy3D, ptds);

TEGULA_TRANSFER(cudaMemcpyToSymbol,
                copy(context,
                     part_of_symbol(context, symbol, bytes, offset, kind, CopyKind::host_to_device),
                     {from}, {bytes, 1, 1}, kind),
                const void* symbol, const void* from, size_t bytes, size_t offset, CopyKind kind);

TEGULA_TRANSFER(cudaMemcpyFromSymbol,
                copy(context, {to},
                     part_of_symbol(context, symbol, bytes, offset, kind, CopyKind::device_to_host),
                     {bytes, 1, 1}, kind),
                void* to, const void* symbol, size_t bytes, size_t offset, CopyKind kind);

TEGULA_TRANSFER(cudaMemset, fill(context, {to}, value, {bytes, 1, 1}),  //
                void* to, int value, size_t bytes);

TEGULA_TRANSFER(cudaMemset2D,
                fill_3d(context, {to, pitch, width, height}, value, {width, height, 1}),  //
                void* to, size_t pitch, int value, size_t width, size_t height);

TEGULA_TRANSFER(cudaMemset3D, fill_3d(context, memory, value, extent),  //
                PitchedPointer memory, int value, Extent extent);

TEGULA_EXPORT Status cudaMemcpyPeerAsync(void* to, int to_device, const void* from, int from_device,
                                         size_t bytes, Handle stream) {
  return enqueue(stream, [=](Context& context) {
    require(to_device == 0 && from_device == 0, Status::invalid_device);
    copy(context, {to}, {from}, {bytes, 1, 1}, CopyKind::device_to_device);
  });
}

TEGULA_EXPORT Status cudaMemcpyPeer(void* to, int to_device, const void* from, int from_device,
                                    size_t bytes) {
  return cudaMemcpyPeerAsync(to, to_device, from, from_device, bytes, 0);
}

}  // namespace tegula::cudart
