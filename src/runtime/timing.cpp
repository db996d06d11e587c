#include "runtime/timing.hpp"

#include "runtime/gpu.hpp"

namespace tegula::runtime {
namespace {

constexpr int kThreadLocalCapture = 1;

Driver::Owned capture(const Driver& driver, uint64_t stream, const std::function<void()>& work) {
  driver.check(driver.cuStreamBeginCapture_v2(stream, kThreadLocalCapture),
               "capture the stream, which must not be the default one");
  std::exception_ptr failure;
  try {
    work();
  } catch (...) {
    failure = std::current_exception();
  }
  Driver::Handle graph = nullptr, replayable = nullptr;
  const Driver::Result ended = driver.cuStreamEndCapture(stream, &graph);
  const Driver::Owned owner(graph, driver.cuGraphDestroy);
  if (failure) std::rethrow_exception(failure);
  driver.check(ended, "capture the stream");
  driver.check(driver.cuGraphInstantiateWithFlags(&replayable, graph, 0), "build a graph");
  return {replayable, driver.cuGraphExecDestroy};
}

/// The milliseconds of each turn's `work`.
std::vector<double> measure(const Driver& driver, uint64_t stream, int turns,
                            const std::function<void()>& before,
                            const std::function<void()>& work) {
  auto check = [&](Driver::Result result) { driver.check(result, "time the stream"); };
  std::vector<Driver::Owned> events;
  for (int i = 0; i < 2 * turns; ++i) {
    Driver::Handle event = nullptr;
    check(driver.cuEventCreate(&event, 0));
    events.emplace_back(event, driver.cuEventDestroy_v2);
  }
  for (size_t i = 0; i < events.size(); i += 2) {
    before();
    check(driver.cuEventRecord(events[i].get(), stream));
    work();
    check(driver.cuEventRecord(events[i + 1].get(), stream));
  }
  std::vector<double> times;
  for (size_t i = 0; i < events.size(); i += 2) {
    check(driver.cuEventSynchronize(events[i + 1].get()));
    float milliseconds = 0;
    check(driver.cuEventElapsedTime(&milliseconds, events[i].get(), events[i + 1].get()));
    times.push_back(milliseconds);
  }
  return times;
}

double measure(const Driver& driver, uint64_t stream, const std::function<void()>& work) {
  return measure(driver, stream, 1, [] {}, work)[0] * 1e3;
}

}  // namespace

double time_on_gpu(Device device, uint64_t stream, const std::function<void()>& work,
                   bool as_graph) {
  const Gpu::Scope scope(Gpu::at(device));
  const Driver& driver = Driver::get();
  if (!as_graph) return measure(driver, stream, work);
  const Driver::Owned graph = capture(driver, stream, work);
  auto replay = [&] { driver.check(driver.cuGraphLaunch(graph.get(), stream), "replay a graph"); };
  replay();
  return measure(driver, stream, replay);
}

std::vector<double> time_turns(Device device, uint64_t stream, int turns,
                               const std::function<void()>& before,
                               const std::function<void()>& work) {
  const Gpu::Scope scope(Gpu::at(device));
  return measure(Driver::get(), stream, turns, before, work);
}

bool is_capturing(Device device, uint64_t stream) {
  const Gpu::Scope scope(Gpu::at(device));
  int status = 0;
  Driver::get().check(Driver::get().cuStreamIsCapturing(stream, &status), "query the stream");
  return status != 0;
}

GpuBuffer::GpuBuffer(Device device, uint64_t stream, uint64_t bytes)
    : gpu_(Gpu::at(device)), driver_(Driver::get()), stream_(stream), bytes_(bytes) {
  const Gpu::Scope scope(gpu_);
  driver_.check(driver_.cuMemAlloc_v2(&address_, bytes), ir::concat("allocate ", bytes, " bytes"));
}

GpuBuffer::~GpuBuffer() {
  try {
    const Gpu::Scope scope(gpu_);
    driver_.cuStreamSynchronize(stream_);
    driver_.cuMemFree_v2(address_);
  } catch (const ir::Error&) {
    return;  // the context has gone, and its memory with it
  }
}

void GpuBuffer::clear() const {
  const Gpu::Scope scope(gpu_);
  driver_.check(driver_.cuMemsetD8Async(address_, 0, bytes_, stream_), "clear a buffer");
}

void GpuBuffer::copy(uint64_t to, uint64_t from) const {
  const Gpu::Scope scope(gpu_);
  driver_.check(driver_.cuMemcpyDtoDAsync_v2(to, from, bytes_, stream_), "copy a tensor");
}

}  // namespace tegula::runtime
