// Streams that record their work into a graph, and the calls that CUDA forbids meanwhile.
#pragma once

#include <functional>
#include <map>
#include <thread>

#include "cudart/abi.hpp"
#include "cudart/status.hpp"

namespace tegula::cudart {

/// A launch, copy, fill or host function that owns its arguments. It runs outside the lock.
using Work = std::function<Status()>;

/// In the order of capture, which respects every dependency.
using Graph = std::vector<Work>;

constexpr Handle kLegacyStream = 1, kPerThreadStream = 2;

enum class CaptureMode : unsigned { global, thread_local_only, relaxed };

struct Capture {
  /// For each stream, the length of the graph at the last of its work that comes before some point.
  using Progress = std::map<Handle, size_t>;

  Handle origin = 0;
  CaptureMode mode = CaptureMode::global;
  std::thread::id thread = std::this_thread::get_id();
  Graph graph;
  std::map<Handle, Progress> streams;  ///< Those that take part, and what each has waited for.
  bool blocks_legacy = false, invalidated = false;
};

/// What an event remembers of the capture in which it was recorded.
struct CapturedPoint {
  std::weak_ptr<Capture> capture;
  Capture::Progress progress;
};

class Captures {
 public:
  enum class State : int { none, active, invalidated };

  void begin(Handle stream, bool blocking, CaptureMode mode);
  Graph end(Handle stream);
  State state(Handle stream) const;

  /// False if the stream is not capturing, so that the work is to run now.
  bool add(Handle stream, const Work& work);
  std::optional<CapturedPoint> record(Handle stream);
  /// Draws the stream into the point's capture.
  void wait(Handle stream, const std::optional<CapturedPoint>& point);

  /// These refuse a call, and invalidate the capture, if it would wait for captured work.
  void forbid(Handle stream);
  void forbid(const std::optional<CapturedPoint>& point);
  void forbid_any();
  /// The same for a call such as cudaMalloc, which the modes of the capture and the thread decide.
  void forbid_unless_relaxed();

  static CaptureMode& mode_of_thread();

  /// The program was built with `--default-stream per-thread`.
  bool null_is_per_thread = false;

 private:
  Handle resolve(Handle stream) const;
  std::shared_ptr<Capture> find(Handle stream) const;
  /// The same, for a stream that is about to be used.
  std::shared_ptr<Capture> use(Handle stream);

  std::vector<std::shared_ptr<Capture>> active_;
};

}  // namespace tegula::cudart
