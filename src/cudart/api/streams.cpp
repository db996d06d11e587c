// Streams and events. All work has finished by the time that its call returns.
#include <algorithm>

#include "cudart/context.hpp"

namespace tegula::cudart {
namespace {

constexpr int kLeastPriority = 0, kGreatestPriority = -5;

Status wait_for_stream(Handle stream, const char* name = __builtin_FUNCTION()) {
  return perform(
      [&](Context& context) {
        context.stream(stream);
        context.captures.forbid(stream);
      },
      name);
}

Status wait_for_event(Handle event, const char* name = __builtin_FUNCTION()) {
  return perform([&](Context& context) { context.captures.forbid(context.event(event).captured); },
                 name);
}

}  // namespace

TEGULA_EXPORT Status cudaStreamCreateWithPriority(Handle* stream, unsigned flags, int priority) {
  return perform([&](Context& context) {
    require(flags <= 1);
    give(stream, context.new_handle());
    context.streams[*stream] = {flags, std::clamp(priority, kGreatestPriority, kLeastPriority)};
  });
}

TEGULA_EXPORT Status cudaStreamCreateWithFlags(Handle* stream, unsigned flags) {
  return cudaStreamCreateWithPriority(stream, flags, 0);
}

TEGULA_EXPORT Status cudaStreamCreate(Handle* stream) {
  return cudaStreamCreateWithFlags(stream, 0);
}

TEGULA_EXPORT Status cudaStreamDestroy(Handle stream) {
  return perform([&](Context& context) {
    context.stream(stream);
    require(context.streams.erase(stream), Status::invalid_resource_handle);
  });
}

TEGULA_EXPORT Status cudaStreamSynchronize(Handle stream) { return wait_for_stream(stream); }
TEGULA_EXPORT Status cudaStreamQuery(Handle stream) { return wait_for_stream(stream); }

/// Its attributes only tune speed.
TEGULA_EXPORT Status cudaStreamSetAttribute(Handle stream, int, const void*) {
  return perform([&](Context& context) { context.stream(stream); });
}

TEGULA_EXPORT Status cudaStreamGetFlags(Handle stream, unsigned* flags) {
  return perform([&](Context& context) { give(flags, context.stream(stream).flags); });
}

TEGULA_EXPORT Status cudaStreamGetPriority(Handle stream, int* priority) {
  return perform([&](Context& context) { give(priority, context.stream(stream).priority); });
}

TEGULA_EXPORT Status cudaStreamGetId(Handle stream, unsigned long long* id) {
  return perform([&](Context& context) {
    context.stream(stream);
    give(id, stream);
  });
}

TEGULA_EXPORT Status cudaStreamGetDevice(Handle stream, int* ordinal) {
  return perform([&](Context& context) {
    context.stream(stream);
    give(ordinal, 0);
  });
}

TEGULA_EXPORT Status cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  return perform([&](Context&) {
    if (least) *least = kLeastPriority;
    if (greatest) *greatest = kGreatestPriority;
  });
}

TEGULA_EXPORT Status cudaStreamWaitEvent(Handle stream, Handle event, unsigned flags) {
  return perform([&](Context& context) {
    context.stream(stream);
    const Event& awaited = context.event(event);
    require(flags <= 1);
    context.captures.wait(stream, awaited.captured);
  });
}

// The program's functions run outside the lock, as they may wait for its other threads.
TEGULA_EXPORT Status cudaLaunchHostFunc(Handle stream, void (*function)(void*), void* data) {
  if (!function) return answer([](Context&) { throw Refusal{Status::invalid_value}; });
  return enqueue(stream, [=] {
    function(data);
    return Status::success;
  });
}

TEGULA_EXPORT Status cudaStreamAddCallback(Handle stream, void (*function)(Handle, Status, void*),
                                           void* data, unsigned flags) {
  Status status = perform([&](Context& context) {
    context.stream(stream);
    require(function && flags == 0);
    context.captures.forbid(stream);
  });
  if (status == Status::success) function(stream, status, data);
  return status;
}

TEGULA_EXPORT Status cudaEventCreateWithFlags(Handle* event, unsigned flags) {
  constexpr unsigned kUntimed = 2, kAllFlags = 7;
  return perform([&](Context& context) {
    require(flags <= kAllFlags);
    give(event, context.new_handle());
    context.events[*event] = {.timed = !(flags & kUntimed)};
  });
}

TEGULA_EXPORT Status cudaEventCreate(Handle* event) { return cudaEventCreateWithFlags(event, 0); }

TEGULA_EXPORT Status cudaEventDestroy(Handle event) {
  return perform([&](Context& context) {
    context.event(event);
    context.events.erase(event);
  });
}

TEGULA_EXPORT Status cudaEventRecord(Handle event, Handle stream) {
  return perform([&](Context& context) {
    context.stream(stream);
    Event& state = context.event(event);
    state.captured = context.captures.record(stream);
    state.recorded = std::chrono::steady_clock::now();
  });
}

TEGULA_EXPORT Status cudaEventRecordWithFlags(Handle event, Handle stream, unsigned flags) {
  constexpr unsigned kExternal = 1;
  if (flags != kExternal) return cudaEventRecord(event, stream);
  return enqueue(stream, [=](Context& context) {
    context.event(event).recorded = std::chrono::steady_clock::now();
  });
}

TEGULA_EXPORT Status cudaEventSynchronize(Handle event) { return wait_for_event(event); }
TEGULA_EXPORT Status cudaEventQuery(Handle event) { return wait_for_event(event); }

TEGULA_EXPORT Status cudaEventElapsedTime(float* milliseconds, Handle start, Handle end) {
  return perform([&](Context& context) {
    require(milliseconds != nullptr);
    auto time_of = [&](Handle handle) {
      const Event& event = context.event(handle);
      require(event.timed && event.recorded, Status::invalid_resource_handle);
      return *event.recorded;
    };
    *milliseconds = std::chrono::duration<float, std::milli>(time_of(end) - time_of(start)).count();
  });
}

TEGULA_PER_THREAD(cudaStreamSynchronize, ptsz);
TEGULA_PER_THREAD(cudaStreamQuery, ptsz);
TEGULA_PER_THREAD(cudaStreamSetAttribute, ptsz);
TEGULA_PER_THREAD(cudaStreamGetFlags, ptsz);
TEGULA_PER_THREAD(cudaStreamGetPriority, ptsz);
TEGULA_PER_THREAD(cudaStreamGetId, ptsz);
TEGULA_PER_THREAD(cudaStreamGetDevice, ptsz);
TEGULA_PER_THREAD(cudaStreamWaitEvent, ptsz);
TEGULA_PER_THREAD(cudaLaunchHostFunc, ptsz);
TEGULA_PER_THREAD(cudaStreamAddCallback, ptsz);
TEGULA_PER_THREAD(cudaEventRecord, ptsz);
TEGULA_PER_THREAD(cudaEventRecordWithFlags, ptsz);

}  // namespace tegula::cudart
