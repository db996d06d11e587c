/* ---- The CUDA driver, and this file's modules in each context ---- */

typedef struct tg_attribute {
  uint64_t id;
  uint32_t value[16];
} tg_attribute;

typedef struct tg_configuration {
  uint32_t grid[3], block[3], shared_bytes;
  struct CUstream_st* stream;
  tg_attribute* attributes;
  uint32_t attribute_count;
} tg_configuration;

#define TG_DRIVER_CALLS(X)                                                                    \
  X(cuInit, (unsigned))                                                                       \
  X(cuGetErrorName, (int, const char**))                                                      \
  X(cuGetErrorString, (int, const char**))                                                    \
  X(cuDeviceGet, (int*, int))                                                                 \
  X(cuDeviceGetAttribute, (int*, int, int))                                                   \
  X(cuDevicePrimaryCtxRetain, (void**, int))                                                  \
  X(cuCtxGetCurrent, (void**))                                                                \
  X(cuCtxSetCurrent, (void*))                                                                 \
  X(cuCtxGetDevice, (int*))                                                                   \
  X(cuCtxGetId, (void*, unsigned long long*))                                                 \
  X(cuPointerGetAttribute, (void*, int, uint64_t))                                            \
  X(cuThreadExchangeStreamCaptureMode, (int*))                                                \
  X(cuStreamIsCapturing, (struct CUstream_st*, int*))                                         \
  X(cuModuleLoadDataEx, (void**, const void*, unsigned, int*, void**))                        \
  X(cuModuleUnload, (void*))                                                                  \
  X(cuModuleGetFunction, (void**, void*, const char*))                                        \
  X(cuFuncGetAttribute, (int*, int, void*))                                                   \
  X(cuFuncSetAttribute, (void*, int, int))                                                    \
  X(cuOccupancyMaxActiveBlocksPerMultiprocessor, (int*, void*, int, size_t))                  \
  X(cuLaunchKernelEx, (const tg_configuration*, void*, void**, void**))                       \
  X(cuTensorMapEncodeTiled, (void*, uint32_t, uint32_t, uint64_t, const uint64_t*,            \
                             const uint64_t*, const uint32_t*, const uint32_t*, uint32_t,     \
                             uint32_t, uint32_t, uint32_t))

/* The driver's numbers. */
enum { TG_MULTIPROCESSORS = 16, TG_MAJOR = 75, TG_MINOR = 76, TG_SHARED_CAPACITY = 97 };
enum { TG_USES_HOST_PAGE_TABLES = 100, TG_DEVICE_POINTER = 3, TG_RELAXED_CAPTURE = 2 };
enum { TG_MOST_THREADS = 0, TG_STATIC_SHARED = 1, TG_REGISTERS = 4, TG_DYNAMIC_SHARED = 8 };
enum { TG_LARGE_CLUSTERS = 14, TG_ERROR_LOG = 5, TG_ERROR_LOG_BYTES = 6, TG_LINE_INFO = 13 };

typedef struct tg_loaded {
  void *module, *function;
  int most_threads, registers;
} tg_loaded;

/* Never changed once it is in the list, and never freed: a graph may outlive any call. */
typedef struct tg_context {
  const struct tg_context* next;
  unsigned long long id; /* unlike its handle, this is never used again */
  int device, sm, multiprocessors, shared_capacity, reaches_host;
  tg_loaded kernels[TG_KERNELS + 1];
} tg_context;

#define TG_DECLARE(name, parameters) int(*name) parameters;
static struct tg_functions {
  TG_DRIVER_CALLS(TG_DECLARE)
} tg_driver;

static pthread_mutex_t tg_mutex = PTHREAD_MUTEX_INITIALIZER;
static bool tg_has_driver;
static const tg_context* tg_contexts;

static bool tg_succeeds(tg_call* call, int result, const char* task, const char* name) {
  if (result == 0) return true;
  const char *code = NULL, *text = NULL;
  tg_driver.cuGetErrorName(result, &code);
  tg_driver.cuGetErrorString(result, &text);
  if (call->error) call->error->driver_result = result;
  return !tg_fail(call, TEGULA_DRIVER_ERROR, "cannot %s `%s`: %s (%s)", task, name,
                  text ? text : "unknown error", code ? code : "no name");
}

static bool tg_resolve(tg_call* call, void* library, const char* name, void* function) {
  void* found = dlsym(library, name);
  memcpy(function, &found, sizeof found);
  return found || !tg_fail(call, TEGULA_NO_DEVICE, "the CUDA driver lacks %s; 12.0 has it", name);
}

static bool tg_open_driver(tg_call* call) {
  if (tg_has_driver) return true;
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library) return !tg_fail(call, TEGULA_NO_DEVICE, "there is no CUDA driver: %s", dlerror());
#define TG_RESOLVE(name, parameters) \
  if (!tg_resolve(call, library, #name, &tg_driver.name)) return false;
  TG_DRIVER_CALLS(TG_RESOLVE)
  tg_has_driver = tg_succeeds(call, tg_driver.cuInit(0), "start the driver for", TG_NAME);
  if (!tg_has_driver) call->status = TEGULA_NO_DEVICE;
  return tg_has_driver;
}

/* A thread with no context gets the first GPU's, as it would from CUDA's runtime. */
static int tg_current_context(unsigned long long* id) {
  void* handle = NULL;
  int device = 0, result = tg_driver.cuCtxGetCurrent(&handle);
  if (!result && !handle) {
    result = tg_driver.cuDeviceGet(&device, 0);
    if (!result) result = tg_driver.cuDevicePrimaryCtxRetain(&handle, device);
    if (!result) result = tg_driver.cuCtxSetCurrent(handle);
  }
  return result ? result : tg_driver.cuCtxGetId(handle, id);
}

static bool tg_describe_device(tg_call* call, tg_context* context) {
  int major = 0, minor = 0, result = tg_driver.cuCtxGetDevice(&context->device);
  int* const values[] = {&major, &minor, &context->multiprocessors, &context->shared_capacity,
                         &context->reaches_host};
  const int numbers[] = {TG_MAJOR, TG_MINOR, TG_MULTIPROCESSORS, TG_SHARED_CAPACITY,
                         TG_USES_HOST_PAGE_TABLES};
  for (size_t i = 0; i < sizeof numbers / sizeof *numbers && !result; ++i) {
    result = tg_driver.cuDeviceGetAttribute(values[i], numbers[i], context->device);
  }
  if (!tg_succeeds(call, result, "query the GPU for", TG_NAME)) return false;
  context->sm = 10 * major + minor;
  if (context->sm == TG_SM || (context->sm > TG_SM && !TG_HOPPER)) return true;
  return !tg_fail(call, TEGULA_NO_DEVICE, "the function was compiled for %s, but GPU %d is sm_%d",
                  TG_TARGET, context->device, context->sm);
}

static bool tg_assemble(tg_call* call, const tg_kernel* kernel, void** module) {
  size_t length = 0;
  for (const char* const* piece = kernel->ptx; *piece; ++piece) length += strlen(*piece);
  char* const text = (char*)calloc(length + 1, 1);
  if (!text) return !tg_fail(call, TEGULA_DRIVER_ERROR, "no memory to load `%s`", kernel->name);
  length = 0;
  for (const char* const* piece = kernel->ptx; *piece; length += strlen(*piece++)) {
    memcpy(text + length, *piece, strlen(*piece));
  }
  char log[512] = "";
  int options[] = {TG_ERROR_LOG, TG_ERROR_LOG_BYTES, TG_LINE_INFO};
  void* values[] = {log, (void*)(uintptr_t)(sizeof log - 1), (void*)(uintptr_t)kernel->line_info};
  const int result = tg_driver.cuModuleLoadDataEx(module, text, 3, options, values);
  free(text);
  return tg_succeeds(call, result, "assemble", kernel->name) ||
         tg_say(call, "%s%s", log[0] ? "\n  " : "", log);
}

/* It allows the largest launch at once, so that no later call has anything to change. */
static bool tg_load_kernel(tg_call* call, const tg_context* context, const tg_kernel* kernel,
                           tg_loaded* loaded) {
  if (!tg_assemble(call, kernel, &loaded->module)) return false;
  int taken = 0;
  int result = tg_driver.cuModuleGetFunction(&loaded->function, loaded->module, kernel->entry);
  void* const function = loaded->function;
  if (!result) result = tg_driver.cuFuncGetAttribute(&loaded->most_threads, TG_MOST_THREADS, function);
  if (!result) result = tg_driver.cuFuncGetAttribute(&loaded->registers, TG_REGISTERS, function);
  if (!result) result = tg_driver.cuFuncGetAttribute(&taken, TG_STATIC_SHARED, function);
  if (!result) {
    result = tg_driver.cuFuncSetAttribute(function, TG_DYNAMIC_SHARED, context->shared_capacity - taken);
  }
  if (!result && kernel->has_cluster && TG_HOPPER) {
    result = tg_driver.cuFuncSetAttribute(function, TG_LARGE_CLUSTERS, 1);
  }
  return tg_succeeds(call, result, "load", kernel->name);
}

static const tg_context* tg_find_context(tg_call* call) {
  unsigned long long id = 0;
  if (!tg_succeeds(call, tg_current_context(&id), "find a context for", TG_NAME)) return NULL;
  for (const tg_context* known = tg_contexts; known; known = known->next) {
    if (known->id == id) return known;
  }
  tg_context* const context = (tg_context*)calloc(1, sizeof *context);
  if (!context) {
    tg_fail(call, TEGULA_DRIVER_ERROR, "no memory to load `%s`", TG_NAME);
    return NULL;
  }
  /* The first call may come while its stream is being captured. */
  int mode = TG_RELAXED_CAPTURE;
  tg_driver.cuThreadExchangeStreamCaptureMode(&mode);
  bool is_loaded = tg_describe_device(call, context);
  for (int i = 0; i < TG_KERNELS && is_loaded; ++i) {
    is_loaded = tg_load_kernel(call, context, &tg_kernels[i], &context->kernels[i]);
  }
  for (int i = 0; !is_loaded && context->kernels[i].module; ++i) {
    tg_driver.cuModuleUnload(context->kernels[i].module);
  }
  tg_driver.cuThreadExchangeStreamCaptureMode(&mode);
  if (!is_loaded) {
    free(context);
    return NULL;
  }
  context->id = id;
  context->next = tg_contexts;
  return tg_contexts = context;
}

static bool tg_enter(tg_call* call) {
  pthread_mutex_lock(&tg_mutex);
  call->context = tg_open_driver(call) ? tg_find_context(call) : NULL;
  pthread_mutex_unlock(&tg_mutex);
  return call->context != NULL;
}

/* What a graph allocates for itself has its address already, but no memory until the graph runs. */
TG_HELPER bool tg_is_capturing(struct CUstream_st* const* streams, int count) {
  int status = 0;
  for (int i = 0; i < count && !status; ++i) tg_driver.cuStreamIsCapturing(streams[i], &status);
  return status != 0;
}

TG_HELPER bool tg_are_reachable(tg_call* call, const tg_memory* memories, int count,
                                struct CUstream_st* const* streams, int stream_count) {
  for (int i = 0; i < count && !call->context->reaches_host; ++i) {
    const uint64_t address = memories[i].address;
    uint64_t there = 0;
    if (memories[i].bytes == 0) continue;
    const int result = tg_driver.cuPointerGetAttribute(&there, TG_DEVICE_POINTER, address);
    if (result == 0 && there == address) continue;
    /* Anything but an invalid value is left from an earlier kernel's fault. */
    if (result > 1) return tg_succeeds(call, result, "find", memories[i].type->name);
    if (tg_is_capturing(streams, stream_count)) return true;
    return !tg_fail(call, TEGULA_BAD_ARGUMENT,
                    "`%s` is at 0x%llx, which GPU %d cannot reach\n"
                    "  hint: it may be on the CPU, on another GPU, or freed",
                    memories[i].type->name, (unsigned long long)address, call->context->device);
  }
  return true;
}
