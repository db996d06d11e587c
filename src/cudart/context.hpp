// The state that CUDA's interface keeps for a process, and the frame around each of its calls.
#pragma once

#include <chrono>
#include <functional>
#include <mutex>

#include "cudart/capture.hpp"
#include "cudart/registry.hpp"
#include "cudart/report.hpp"
#include "cudart/status.hpp"

namespace tegula::cudart {

/// Work runs as it is issued, so streams and events only remember what can be asked of them.
struct Stream {
  unsigned flags = 0;
  int priority = 0;
};

struct Event {
  bool timed = true;
  std::optional<std::chrono::steady_clock::time_point> recorded;
  std::optional<CapturedPoint> captured;
};

struct Pool {
  std::array<uint64_t, 4> settings{1, 1, 1, 0};  ///< By cudaMemPoolAttr, from 1.
};

struct Context {
  Stream stream(Handle handle) const;
  Event& event(Handle handle);
  /// Handles are never used twice, so a destroyed one stays invalid.
  Handle new_handle() { return last_handle += 16; }

  const Device device = Device::from_environment();
  const sim::Options options = sim::Options::from_environment();
  Heap heap{device.memory_bytes};
  Registry registry{device, heap};
  Reporter reporter;

  std::map<Handle, Stream> streams;
  std::map<Handle, Event> events;
  std::map<Handle, Pool> pools;
  Captures captures;
  std::map<Handle, std::shared_ptr<const Graph>> graphs, executables;
  Handle last_handle = 0;
  unsigned device_flags = 0;
  /// By cudaLimit. They are kept only to be read back.
  std::array<size_t, 7> limits{1024, 8650752, 8388608, 0, 2048, 64, 0};

  const char* call = "";             ///< The entry point that is running.
  Status failure = Status::success;  ///< Of a kernel. All later work fails with it.
  std::string unread_mistake;        ///< A wrong call whose error the program has yet to ask for.
  uint64_t launches = 0;
  std::recursive_mutex mutex;
};

using Body = std::function<void(Context&)>;

/// Runs the body of an entry point under the lock, and turns what it throws into an error code,
/// which also becomes the thread's last error.
Status answer(const Body& body, const char* name = __builtin_FUNCTION());

/// The same for calls that need a working device: they fail once a kernel has.
Status perform(const Body& body, const char* name = __builtin_FUNCTION());

/// The same for the driver's calls, which leave the last error alone.
Status answer_as_driver(const Body& body, const char* name = __builtin_FUNCTION());

/// Runs work now, or adds it to the graph that the stream is capturing.
Status enqueue(Handle stream, const Work& work, const char* name = __builtin_FUNCTION());

/// The same for a body, which must own what it refers to.
Status enqueue(Handle stream, const Body& body, const char* name = __builtin_FUNCTION());

Status& last_error();

[[noreturn]] void stop_at_missing(std::string_view name);

}  // namespace tegula::cudart
