// Captures streams as graphs and replays them, or with an argument, breaks the rules of capture.
#include <cstdio>
#include <functional>

__global__ void scale_and_add(int* value, int factor, int term) { *value = *value * factor + term; }

cudaStream_t stream, side;
cudaEvent_t event;
int *device, *host;

void step(int factor, int term, cudaStream_t on = stream) {
  scale_and_add<<<1, 1, 0, on>>>(device, factor, term);
}

cudaError_t capture(cudaGraph_t* graph, const std::function<void()>& body,
                    cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal) {
  cudaStreamBeginCapture(stream, mode);
  body();
  return cudaStreamEndCapture(stream, graph);
}

void follow(cudaStream_t later, cudaStream_t earlier) {
  cudaEventRecord(event, earlier);
  cudaStreamWaitEvent(later, event);
}

void show(void*) { printf("value: %d\n", *host); }

void digits(int last) {
  cudaMemcpyAsync(device, host, 4, cudaMemcpyDefault, stream);
  step(10, 1);
  follow(side, stream);
  step(10, last, side);
  follow(stream, side);
  cudaMemcpyAsync(host, device, 4, cudaMemcpyDefault, stream);
  cudaMemsetAsync(device, 0, 4, stream);
  cudaLaunchHostFunc(stream, show, nullptr);
}

void replay() {
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  cudaGraphExecUpdateResultInfo result;
  size_t nodes = 0;
  *host = 5;
  capture(&graph, [] { digits(2); });
  cudaGraphGetNodes(graph, nullptr, &nodes);
  printf("nodes: %zu, untouched: %d\n", nodes, *host);
  cudaGraphInstantiate(&executable, graph);
  cudaGraphDestroy(graph);
  *host = 7;
  for (int i = 0; i < 2; ++i) cudaGraphLaunch(executable, stream);
  cudaStreamSynchronize(stream);
  capture(&graph, [] { digits(3); });
  cudaGraphExecUpdate(executable, graph, &result);
  cudaGraphLaunch(executable, side);
  cudaStreamSynchronize(side);
  cudaMemcpy(host, device, 4, cudaMemcpyDefault);
  show(nullptr);
}

void attempt(const char* name, const std::function<cudaError_t()>& call,
             cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal) {
  cudaGraph_t graph;
  cudaError_t inside{}, end = capture(&graph, [&] { inside = call(); }, mode);
  printf("%s: %d %d\n", name, inside, end);
  cudaGetLastError();
}

void break_rules() {
  attempt("stream wait", [] { return cudaStreamSynchronize(stream); });
  attempt("device wait", cudaDeviceSynchronize);
  attempt("event wait", [] { return cudaEventRecord(event, stream), cudaEventSynchronize(event); });
  attempt("malloc", [] { return cudaMalloc(&device, 4); });
  attempt("relaxed malloc", [] { return cudaMalloc(&device, 4); }, cudaStreamCaptureModeRelaxed);
  attempt("default stream", [] { return step(1, 1, cudaStreamLegacy), cudaGetLastError(); });
  attempt("unjoined", [] { return follow(side, stream), step(1, 1, side), cudaGetLastError(); });
}

void replay_after_free() {
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  capture(&graph, [] { step(1, 1); });
  cudaGraphInstantiate(&executable, graph);
  cudaFree(device);
  cudaGraphLaunch(executable, stream);
}

int main(int count, char** arguments) {
  cudaStreamCreate(&stream);
  cudaStreamCreate(&side);
  cudaEventCreate(&event);
  cudaMalloc(&device, 4);
  cudaMallocHost(&host, 4);
  (count == 1 ? replay : arguments[1][0] == 'r' ? break_rules : replay_after_free)();
  return cudaGetLastError();
}
