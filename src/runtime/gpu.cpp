// Finds GPUs, and loads kernels on them.
#include "runtime/gpu.hpp"

#include <algorithm>
#include <utility>

#include "ir/resources.hpp"
#include "runtime/assembler.hpp"

namespace tegula::runtime {
namespace {

using ir::concat;

// The driver's numbers.
enum DeviceAttribute { kMultiprocessors = 16, kL2 = 38, kMajor = 75, kMinor = 76, kShared = 97 };
enum FunctionAttribute { kDynamicShared = 8, kLargeClusters = 14 };
enum PointerAttribute { kMemoryType = 2, kOrdinal = 9 };
constexpr int kDeviceMemory = 2;
constexpr int kRelaxedCapture = 2;
constexpr int kClusterAttribute = 4;
constexpr unsigned kPortableAndMapped = 3;
constexpr uint32_t kPortableCluster = 8;

/// The GPUs that have been used. They are never destroyed: the driver may call back into one while
/// the process ends.
using Places = std::array<std::atomic<Gpu*>, 256>;
Places& opened_gpus() {
  static Places gpus{};
  return gpus;
}

/// Lets a first launch load and allocate while its stream is being captured.
class RelaxedCapture {
 public:
  explicit RelaxedCapture(const Driver& driver) : driver_(driver) {
    driver_.cuThreadExchangeStreamCaptureMode(&mode_);
  }
  ~RelaxedCapture() { driver_.cuThreadExchangeStreamCaptureMode(&mode_); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;

 private:
  const Driver& driver_;
  int mode_ = kRelaxedCapture;
};

}  // namespace

Gpu::Gpu(Device ordinal) : driver_(Driver::get()), ordinal_(ordinal) {
  const std::string task = concat("use GPU ", ordinal);
  driver_.check(driver_.cuDeviceGet(&handle_, ordinal), task);
  sm_ = attribute(kMajor) * 10 + attribute(kMinor);
  if (sm_ < 80) {
    throw ir::Error(ir::ErrorKind::Device, concat("cannot ", task, ": it is sm_", sm_,
                                                  ", and the oldest we serve is sm_80"));
  }
  multiprocessors_ = attribute(kMultiprocessors);
  shared_capacity_ = attribute(kShared);
}

Driver::Handle Gpu::context() const {
  if (Driver::Handle retained = context_) return retained;
  Driver::Handle retained = nullptr;
  driver_.check(driver_.cuDevicePrimaryCtxRetain(&retained, handle_), concat("use GPU ", ordinal_));
  return context_ = retained;
}

Gpu& Gpu::at(Device ordinal) {
  Places& gpus = opened_gpus();
  if (ordinal < 0 || ordinal >= std::ssize(gpus)) {
    throw ir::Error(ir::ErrorKind::Device, concat("there is no GPU ", ordinal));
  }
  Gpu* found = gpus[ordinal];
  if (found) return *found;
  std::unique_ptr<Gpu> made(new Gpu(ordinal));
  return gpus[ordinal].compare_exchange_strong(found, made.get()) ? *made.release() : *found;
}

Device Gpu::current() {
  const Driver& driver = Driver::find();
  if (driver.gpu_count == 0) return kCpu;
  int ordinal = 0;
  return driver.cuCtxGetDevice(&ordinal) == 0 ? ordinal : 0;
}

Device Gpu::holding(uint64_t address) {
  const Driver& driver = Driver::find();
  int type = 0, ordinal = 0;
  const bool on_gpu =
      driver.gpu_count > 0 && driver.cuPointerGetAttribute(&type, kMemoryType, address) == 0 &&
      type == kDeviceMemory && driver.cuPointerGetAttribute(&ordinal, kOrdinal, address) == 0;
  return on_gpu ? ordinal : kCpu;
}

std::string Gpu::late_output(bool finish) {
  std::string text;
  for (Gpu* gpu : opened_gpus()) {
    if (!gpu) continue;
    Mailbox& mailbox = gpu->replayed_;
    if (const std::lock_guard lock(mailbox.mutex); mailbox.buffer.empty()) continue;
    if (finish) {
      const Scope scope(*gpu);
      gpu->driver_.cuCtxSynchronize();
    }
    const std::lock_guard lock(mailbox.mutex);
    text += std::exchange(mailbox.printed, {});
    if (!finish) continue;
    // A failed check stops its graph before the node that would have read the buffer.
    const Messages rest = drain_records(mailbox.buffer, mailbox.sources);
    text += rest.printed;
    if (!rest.failure) continue;
    const ir::Site& site = rest.failure->site;
    text +=
        concat("KernelFault in a graph", site ? concat(", at ", site->file, ':', site->line) : "",
               ": ", rest.failure->message, '\n');
  }
  return text;
}

Gpu::Scope::Scope(const Gpu& gpu) {
  Driver::Handle current = nullptr;
  gpu.driver_.cuCtxGetCurrent(&current);
  Driver::Handle wanted = gpu.context();
  if (current == wanted) return;
  gpu.driver_.check(gpu.driver_.cuCtxPushCurrent_v2(wanted), "enter the GPU's context");
  pushed_ = &gpu.driver_;
}

Gpu::Scope::~Scope() {
  Driver::Handle popped = nullptr;
  if (pushed_) pushed_->cuCtxPopCurrent_v2(&popped);
}

int Gpu::attribute(int which) const {
  int value = 0;
  driver_.check(driver_.cuDeviceGetAttribute(&value, which, handle_), "query the GPU");
  return value;
}

int64_t Gpu::l2_bytes() const { return attribute(kL2); }

ir::Target Gpu::target() const {
  if (sm_ == 90) return {90};
  return {sm_ >= 89 ? 89 : sm_ == 86 ? 86 : 80};
}

LoadedKernel& Gpu::load(const Kernel& kernel, const DiskCache& cache) {
  if (LoadedKernel* loaded = kernel.forms->loaded(ordinal_)) return *loaded;
  const ptx::Kernel& code = *kernel.code;
  const std::string key =
      cache_key({"cubin", driver_.release, concat(sm_, ' ', kernel.line_info), code.text});
  const std::string module_key = concat(key, kernel.instance);
  const RelaxedCapture relaxed(driver_);
  std::shared_ptr<LoadedKernel> loaded = modules_.find(module_key, kernel);
  if (!loaded) {
    const std::string machine_code = machine_code_of(code, cache, key, sm_, kernel.line_info);
    Driver::Owned module(load_module(code, machine_code, kernel.line_info, kernel.site),
                         driver_.cuModuleUnload);
    loaded = modules_.add(module_key, std::move(module), kernel);
  }
  return kernel.forms->keep(ordinal_, std::move(loaded));
}

void Gpu::allow(LoadedKernel& kernel, uint32_t shared_bytes, uint32_t cluster_size) {
  if (shared_bytes <= kernel.shared_bytes && cluster_size <= kPortableCluster) return;
  const std::lock_guard lock(allowing_);  // or a smaller request could overtake a larger one
  if (shared_bytes > kernel.shared_bytes) {
    driver_.check(driver_.cuFuncSetAttribute(kernel.function, kDynamicShared, shared_bytes),
                  concat("give a kernel ", shared_bytes, " bytes of shared memory"));
    kernel.shared_bytes = shared_bytes;
  }
  if (cluster_size > kPortableCluster && !kernel.large_clusters) {
    driver_.check(driver_.cuFuncSetAttribute(kernel.function, kLargeClusters, 1),
                  "allow clusters of more than 8 blocks");
    kernel.large_clusters = true;
  }
}

void Gpu::prepare(Launch& launch, Caller& caller) {
  launch.loaded = launch.kernel->forms->loaded(ordinal_);
  if (!launch.loaded) {
    const DiskCache cache = DiskCache::from_environment();
    caller.wait_for([&] { launch.loaded = &load(*launch.kernel, cache); });
  }
  LoadedKernel& kernel = *launch.loaded;
  if (launch.threads() > static_cast<uint32_t>(kernel.most_threads)) {
    throw ir::OutOfResources(
        launch.refusal(concat("the block has ", launch.threads(), " threads, but at ",
                              kernel.registers, " registers each only ", kernel.most_threads,
                              " fit")),
        "threads", launch.threads(), kernel.most_threads);
  }
  allow(kernel, launch.shared_bytes, launch.cluster_size());
  if (!launch.kernel->options.cooperative) return;
  int resident = 0;
  driver_.check(driver_.cuOccupancyMaxActiveBlocksPerMultiprocessor(
                    &resident, kernel.function, launch.threads(), launch.shared_bytes),
                "find how many blocks fit", launch.kernel->site);
  const int64_t blocks = int64_t{launch.grid[0]} * launch.grid[1] * launch.grid[2];
  if (blocks > int64_t{resident} * multiprocessors_) {
    launch.refuse(concat("the cooperative grid has ", blocks, " blocks, but only ",
                         resident * multiprocessors_, " fit on the GPU at once"));
  }
}

int Gpu::max_active_clusters(int cluster_size) {
  if (cluster_size == 1) return multiprocessors_;
  if (sm_ < 90) return 0;
  const Scope scope(*this);
  // Only the driver knows how multiprocessors are grouped, and it answers only about a kernel.
  const char* text =
      ".version 7.8\n.target sm_90\n.address_size 64\n.visible .entry probe() { ret; }\n";
  const Kernel source{.code = std::make_shared<ptx::Kernel>(ptx::Kernel{text, "probe"})};
  LoadedKernel& probe = load(source, DiskCache::from_environment());
  const auto size = static_cast<uint32_t>(cluster_size);
  const auto shared_bytes = static_cast<uint32_t>(shared_capacity_);
  allow(probe, shared_bytes, size);
  Driver::LaunchAttribute cluster{kClusterAttribute, {size, 1, 1}};
  const Driver::LaunchConfig config{{size, 1, 1}, {128, 1, 1}, shared_bytes, 0, &cluster, 1};
  int count = 0;
  driver_.check(driver_.cuOccupancyMaxActiveClusters(&count, probe.function, &config),
                concat("find how many clusters of ", cluster_size, " fit"));
  return count;
}

void Gpu::open(Mailbox& mailbox) const {
  if (!mailbox.buffer.empty()) return;
  const RelaxedCapture relaxed(driver_);
  void* memory = nullptr;
  driver_.check(
      driver_.cuMemHostAlloc(&memory, kRecordWords * sizeof(uint64_t), kPortableAndMapped),
      "allocate the print buffer");
  mailbox.buffer = {static_cast<uint64_t*>(memory), kRecordWords};
  std::fill(mailbox.buffer.begin(), mailbox.buffer.end(), 0);
  open_records(mailbox.buffer);
}

}  // namespace tegula::runtime
