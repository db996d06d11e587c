// A CUDA driver and assembler with three GPUs, which run nothing but keep strict accounts.
// Memory is the host's. The tests read and write the `mock_` variables.
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { kGpus = 3, kNotInitialised = 3, kInvalidDevice = 101, kNoContext = 201, kBadHandle = 400 };
enum { kTimedOut = 702, kCapturedStream = 0xca9, kMostModules = 4096 };

static const int kMajor[kGpus] = {9, 9, 8}, kMultiprocessors[kGpus] = {132, 20, 108};

atomic_int mock_contexts[kGpus], mock_modules[kGpus], mock_launches[kGpus];
atomic_int mock_assembled, mock_handles, mock_last_grid, mock_misuses;
/// While `mock_gate` is a function's number, that function waits, and counts in `mock_waiting`.
atomic_int mock_gate, mock_waiting;
enum { kAssemble = 1, kLoad, kLaunch, kStreamWait, kEventWait };

static struct Module {
  atomic_int gpu;  // plus one; 0 once unloaded
  atomic_int captured;
} modules[kMostModules];
static atomic_int module_count;
static pid_t process;
static _Thread_local intptr_t stack[8];
static _Thread_local int depth;

static int current(void) { return (int)stack[depth] - 1; }

static int pass(int function) {
  if (mock_gate != function) return 0;
  ++mock_waiting;
  for (int turn = 0; turn < 20000 && mock_gate == function; ++turn) usleep(1000);
  --mock_waiting;
  return mock_gate == function ? kTimedOut : 0;
}

static int misuse(int status) { return ++mock_misuses, status; }

/// What every call that needs a context checks.
static int entered(void) {
  if (getpid() != process) return kNotInitialised;
  return current() < 0 ? misuse(kNoContext) : 0;
}

static int owns(const struct Module* module) {
  if (entered()) return entered();
  return module->gpu - 1 == current() ? 0 : misuse(kBadHandle);
}

int cuInit(unsigned flags) { return process = getpid(), 0; }
int cuDriverGetVersion(int* version) { return *version = 13000, 0; }
int cuGetErrorName(int status, const char** text) { return *text = NULL, 1; }
int cuGetErrorString(int status, const char** text) { return *text = NULL, 1; }
int cuDeviceGetCount(int* count) { return *count = kGpus, 0; }
int cuDeviceGet(int* gpu, int ordinal) {
  return *gpu = ordinal, ordinal < kGpus ? 0 : kInvalidDevice;
}

int cuDeviceGetAttribute(int* value, int which, int gpu) {
  *value = which == 75   ? kMajor[gpu]
           : which == 16 ? kMultiprocessors[gpu]
           : which == 97 ? 232448
                         : 0;
  return 0;
}

int cuDevicePrimaryCtxRetain(intptr_t* context, int gpu) {
  if (getpid() != process) return kNotInitialised;
  mock_contexts[gpu] = 1;
  return *context = gpu + 1, 0;
}

int cuCtxGetCurrent(intptr_t* context) { return *context = stack[depth], 0; }
int cuCtxSetCurrent(intptr_t context) { return stack[depth] = context, 0; }
int cuCtxGetDevice(int* gpu) { return *gpu = current(), current() < 0 ? kNoContext : 0; }
int cuCtxPushCurrent_v2(intptr_t context) { return stack[++depth] = context, 0; }
int cuCtxPopCurrent_v2(intptr_t* context) { return *context = stack[depth--], 0; }
int cuCtxSynchronize(void) { return entered(); }

int cuModuleLoadDataEx(struct Module** module, const char* image, unsigned n, int* a, void** b) {
  if (entered() || pass(kLoad)) return entered() ? entered() : kTimedOut;
  // Machine code starts with its GPU's major version.
  if (image[0] - '0' != kMajor[current()]) return misuse(kBadHandle);
  *module = &modules[module_count++];
  (*module)->gpu = current() + 1;
  return ++mock_modules[current()], 0;
}

int cuModuleUnload(struct Module* module) {
  if (owns(module) || module->captured) return misuse(kBadHandle);
  module->gpu = 0;
  return --mock_modules[current()], 0;
}

int cuModuleGetFunction(struct Module** function, struct Module* module, const char* name) {
  return *function = module, owns(module);
}
int cuFuncGetAttribute(int* value, int which, struct Module* function) {
  return *value = which == 0 ? 1024 : 0, owns(function);
}
int cuFuncSetAttribute(struct Module* function, int which, int value) { return owns(function); }

int cuLaunchKernelEx(const uint32_t* config, struct Module* function, void** values, void** extra) {
  if (owns(function) || pass(kLaunch)) return owns(function) ? owns(function) : kTimedOut;
  if (config[8] == kCapturedStream) function->captured = 1;
  mock_last_grid = (int)config[0];
  return ++mock_launches[current()], 0;
}

int cuStreamIsCapturing(uint64_t stream, int* status) {
  return *status = stream == kCapturedStream, 0;
}
int cuStreamSynchronize(uint64_t stream) { return pass(kStreamWait); }
int cuEventCreate(void** event, unsigned flags) {
  return *event = modules, ++mock_handles, entered();
}
int cuEventDestroy_v2(void* event) { return --mock_handles, 0; }
int cuEventSynchronize(void* event) { return pass(kEventWait); }
int cuEventElapsedTime(float* time, void* start, void* end) { return *time = 10, 0; }
int cuMemAlloc_v2(void** memory, size_t bytes) {
  return *memory = malloc(bytes), ++mock_handles, entered();
}
int cuMemHostAlloc(void** memory, size_t bytes, unsigned flags) {
  return cuMemAlloc_v2(memory, bytes);
}
int cuMemFree_v2(void* memory) { return free(memory), --mock_handles, entered(); }
int cuMemcpyDtoH_v2(void* to, void* from, size_t bytes) {
  return memcpy(to, from, bytes), entered();
}
int cuMemcpyHtoD_v2(void* to, void* from, size_t bytes) {
  return memcpy(to, from, bytes), entered();
}
int cuMemcpyDtoDAsync_v2(void* to, void* from, size_t bytes, uint64_t stream) {
  return memcpy(to, from, bytes), entered();
}

// clang-format off
#define SUCCEEDS(name) int name() { return 0; }
SUCCEEDS(cuThreadExchangeStreamCaptureMode) SUCCEEDS(cuEventRecord) SUCCEEDS(cuMemsetD8Async)
SUCCEEDS(cuTensorMapEncodeTiled) SUCCEEDS(cuLaunchHostFunc)
#define FAILS(name) int name() { return 1; }
FAILS(cuPointerGetAttribute) FAILS(cuMemGetAddressRange_v2) FAILS(cuOccupancyMaxActiveClusters)
FAILS(cuOccupancyMaxActiveBlocksPerMultiprocessor) FAILS(cuStreamBeginCapture_v2)
FAILS(cuStreamEndCapture) FAILS(cuGraphInstantiateWithFlags) FAILS(cuGraphLaunch)
FAILS(cuGraphExecDestroy) FAILS(cuGraphDestroy)
    // clang-format on

    enum {
      kCodeBytes = 20000
    };

int nvPTXCompilerCreate(char** code, size_t bytes, const char* text) {
  return *code = calloc(kCodeBytes, 1), 0;
}
int nvPTXCompilerCompile(char* code, int count, const char** options) {
  code[0] = options[0][strlen("--gpu-name=sm_")];
  return ++mock_assembled, pass(kAssemble);
}
int nvPTXCompilerGetCompiledProgramSize(char* code, size_t* bytes) {
  return *bytes = kCodeBytes, 0;
}
int nvPTXCompilerGetCompiledProgram(char* code, char* into) {
  return memcpy(into, code, kCodeBytes), 0;
}
int nvPTXCompilerDestroy(char** code) { return free(*code), 0; }
