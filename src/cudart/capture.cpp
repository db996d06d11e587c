#include "cudart/capture.hpp"

namespace tegula::cudart {
namespace {

[[noreturn]] void invalidate(Capture& capture, Status status, const char* mistake) {
  capture.invalidated = true;
  refuse(status, {mistake});
}

}  // namespace

CaptureMode& Captures::mode_of_thread() {
  thread_local CaptureMode mode = CaptureMode::global;
  return mode;
}

Handle Captures::resolve(Handle stream) const {
  return stream ? stream : null_is_per_thread ? kPerThreadStream : kLegacyStream;
}

std::shared_ptr<Capture> Captures::find(Handle stream) const {
  for (const auto& capture : active_) {
    bool visible =
        resolve(stream) != kPerThreadStream || capture->thread == std::this_thread::get_id();
    if (visible && capture->streams.contains(resolve(stream))) return capture;
  }
  return nullptr;
}

std::shared_ptr<Capture> Captures::use(Handle stream) {
  for (const auto& capture : active_)
    if (capture->blocks_legacy && resolve(stream) == kLegacyStream)
      invalidate(*capture, Status::capture_implicit,
                 "the default stream would wait for a stream that is being captured");
  std::shared_ptr<Capture> capture = find(stream);
  require(!capture || !capture->invalidated, Status::capture_invalidated);
  return capture;
}

void Captures::begin(Handle stream, bool blocking, CaptureMode mode) {
  require(mode <= CaptureMode::relaxed);
  if (resolve(stream) == kLegacyStream)
    refuse(Status::capture_unsupported, {"the default stream cannot be captured"});
  if (find(stream)) refuse(Status::illegal_state, {"the stream is being captured already"});
  Capture capture{.origin = resolve(stream), .mode = mode, .blocks_legacy = blocking};
  capture.streams.try_emplace(capture.origin);
  active_.push_back(std::make_shared<Capture>(std::move(capture)));
}

Graph Captures::end(Handle stream) {
  std::shared_ptr<Capture> capture = find(stream);
  if (!capture) refuse(Status::illegal_state, {"the stream is not being captured"});
  if (capture->origin != resolve(stream))
    invalidate(*capture, Status::capture_unmatched, "another stream began the capture");
  std::erase(active_, capture);
  require(!capture->invalidated, Status::capture_invalidated);
  for (auto& [handle, progress] : capture->streams)
    if (capture->streams.at(capture->origin)[handle] < progress[handle])
      refuse(Status::capture_unjoined, {"the stream has not waited for another's captured work"});
  return std::move(capture->graph);
}

Captures::State Captures::state(Handle stream) const {
  std::shared_ptr<Capture> capture = find(stream);
  return !capture ? State::none : capture->invalidated ? State::invalidated : State::active;
}

bool Captures::add(Handle stream, const Work& work) {
  std::shared_ptr<Capture> capture = use(stream);
  if (!capture) return false;
  capture->graph.push_back(work);
  capture->streams[resolve(stream)][resolve(stream)] = capture->graph.size();
  return true;
}

std::optional<CapturedPoint> Captures::record(Handle stream) {
  std::shared_ptr<Capture> capture = use(stream);
  if (!capture) return std::nullopt;
  return CapturedPoint{capture, capture->streams[resolve(stream)]};
}

void Captures::wait(Handle stream, const std::optional<CapturedPoint>& point) {
  std::shared_ptr<Capture> own = use(stream);
  if (!point) return;
  std::shared_ptr<Capture> capture = point->capture.lock();
  if (!capture) return;
  if (own && own != capture)
    invalidate(*own, Status::capture_merge, "the event belongs to another capture");
  Capture::Progress& progress = capture->streams[resolve(stream)];
  for (auto [handle, length] : point->progress)
    progress[handle] = std::max(progress[handle], length);
}

void Captures::forbid(Handle stream) {
  if (std::shared_ptr<Capture> capture = use(stream))
    invalidate(*capture, Status::capture_unsupported, "the stream is being captured");
}

void Captures::forbid(const std::optional<CapturedPoint>& point) {
  if (std::shared_ptr<Capture> capture = point ? point->capture.lock() : nullptr)
    invalidate(*capture, Status::captured_event, "the event's stream is being captured");
}

void Captures::forbid_any() {
  if (!active_.empty())
    invalidate(*active_.front(), Status::capture_unsupported, "a stream is being captured");
}

void Captures::forbid_unless_relaxed() {
  using enum CaptureMode;
  for (const auto& capture : active_) {
    bool binds = capture->thread == std::this_thread::get_id()
                     ? capture->mode != relaxed && mode_of_thread() != relaxed
                     : capture->mode == global && mode_of_thread() == global;
    if (binds)
      invalidate(*capture, Status::capture_unsupported,
                 "a stream is being captured, and not with cudaStreamCaptureModeRelaxed");
  }
}

}  // namespace tegula::cudart
