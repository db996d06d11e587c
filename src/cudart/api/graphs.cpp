// Capturing a stream's work as a graph, and replaying it.
#include <utility>

#include "cudart/context.hpp"

namespace tegula::cudart {
namespace {

using Graphs = std::map<Handle, std::shared_ptr<const Graph>>;

std::shared_ptr<const Graph>& find(Graphs& graphs, Handle handle) {
  if (!graphs.contains(handle))
    refuse(Status::invalid_value, {"the graph was destroyed, or never created"});
  return graphs.at(handle);
}

void destroy(Graphs& graphs, Handle handle) {
  find(graphs, handle);
  graphs.erase(handle);
}

struct UpdateResult {
  enum : int { success = 0, topology_changed = 2 } result;
  Handle node = 0, from_node = 0;
};

}  // namespace

TEGULA_EXPORT Status cudaStreamBeginCapture(Handle stream, CaptureMode mode) {
  return perform([&](Context& context) {
    context.captures.begin(stream, context.stream(stream).flags == 0, mode);
  });
}

TEGULA_EXPORT Status cudaStreamBeginCapture_ptsz(Handle stream, CaptureMode mode) {
  answer([](Context& context) { context.captures.null_is_per_thread = true; });
  return cudaStreamBeginCapture(stream, mode);
}

TEGULA_EXPORT Status cudaStreamEndCapture(Handle stream, Handle* graph) {
  return perform([&](Context& context) {
    context.stream(stream);
    give(graph, 0);
    auto captured = std::make_shared<const Graph>(context.captures.end(stream));
    *graph = context.new_handle();
    context.graphs[*graph] = std::move(captured);
  });
}

TEGULA_EXPORT Status cudaStreamIsCapturing(Handle stream, Captures::State* state) {
  return perform([&](Context& context) {
    context.stream(stream);
    give(state, context.captures.state(stream));
  });
}

TEGULA_EXPORT Status cudaThreadExchangeStreamCaptureMode(CaptureMode* mode) {
  return answer([&](Context&) {
    require(mode && *mode <= CaptureMode::relaxed);
    std::swap(*mode, Captures::mode_of_thread());
  });
}

/// No call takes a node, so their handles only tell them apart.
TEGULA_EXPORT Status cudaGraphGetNodes(Handle graph, Handle* nodes, size_t* count) {
  return perform([&](Context& context) {
    size_t size = find(context.graphs, graph)->size();
    require(count != nullptr);
    for (size_t i = 0; nodes && i < *count; ++i) nodes[i] = i < size ? i + 1 : 0;
    *count = nodes ? std::min(size, *count) : size;
  });
}

TEGULA_EXPORT Status cudaGraphInstantiate(Handle* executable, Handle graph, uint64_t) {
  return perform([&](Context& context) {
    std::shared_ptr<const Graph> work = find(context.graphs, graph);
    give(executable, context.new_handle());
    context.executables[*executable] = std::move(work);
  });
}

TEGULA_EXPORT Status cudaGraphInstantiateWithFlags(Handle* executable, Handle graph,
                                                   uint64_t flags) {
  return cudaGraphInstantiate(executable, graph, flags);
}

TEGULA_EXPORT Status cudaGraphExecUpdate(Handle executable, Handle graph, UpdateResult* result) {
  return perform([&](Context& context) {
    auto &old = find(context.executables, executable), &fresh = find(context.graphs, graph);
    bool alike = old->size() == fresh->size();
    give(result, UpdateResult{alike ? UpdateResult::success : UpdateResult::topology_changed});
    require(alike, Status::graph_update_failure);
    old = fresh;
  });
}

TEGULA_EXPORT Status cudaGraphUpload(Handle executable, Handle stream) {
  return perform([&](Context& context) {
    context.stream(stream);
    find(context.executables, executable);
  });
}

TEGULA_EXPORT Status cudaGraphLaunch(Handle executable, Handle stream) {
  std::shared_ptr<const Graph> graph;
  Status status = perform([&](Context& context) { graph = find(context.executables, executable); });
  if (status != Status::success) return status;
  return enqueue(stream, [graph] {
    for (const Work& work : *graph)
      if (Status result = work(); result != Status::success) return result;
    return Status::success;
  });
}

TEGULA_EXPORT Status cudaGraphDestroy(Handle graph) {
  return perform([&](Context& context) { destroy(context.graphs, graph); });
}

TEGULA_EXPORT Status cudaGraphExecDestroy(Handle executable) {
  return perform([&](Context& context) { destroy(context.executables, executable); });
}

TEGULA_PER_THREAD(cudaStreamEndCapture, ptsz);
TEGULA_PER_THREAD(cudaStreamIsCapturing, ptsz);
TEGULA_PER_THREAD(cudaGraphUpload, ptsz);
TEGULA_PER_THREAD(cudaGraphLaunch, ptsz);

}  // namespace tegula::cudart
