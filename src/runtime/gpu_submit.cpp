// Puts launches on a GPU's streams, and collects what their kernels print.
#include <algorithm>

#include "runtime/gpu.hpp"

namespace tegula::runtime {
namespace {

using ir::concat;

// The driver's numbers.
enum LaunchAttribute { kCooperative = 2, kCluster = 4, kProgrammatic = 6 };

}  // namespace

Driver::Result Gpu::enqueue(Launch& launch) const {
  std::array<Driver::LaunchAttribute, 3> attributes;
  uint32_t count = 0;
  const ir::LaunchOptions& options = launch.kernel->options;
  if (options.has_cluster && sm_ >= 90) {
    attributes[count++] = {kCluster, {launch.cluster[0], launch.cluster[1], launch.cluster[2]}};
  }
  if (options.programmatic && sm_ >= 90) attributes[count++] = {kProgrammatic, {1}};
  if (options.cooperative) attributes[count++] = {kCooperative, {1}};
  const Driver::LaunchConfig config{launch.grid,   launch.block,      launch.shared_bytes,
                                    launch.stream, attributes.data(), count};
  // One pointer for each, because the assembler may place an aligned parameter otherwise than PTX.
  const Kernel& kernel = *launch.kernel;
  constexpr size_t kUsualCount = 64;
  std::array<void*, kUsualCount> few;
  std::vector<void*> many(
      kernel.code->parameters.size() > kUsualCount ? kernel.code->parameters.size() : 0);
  void** const parameters = many.empty() ? few.data() : many.data();
  void** next = parameters;
  for (const ptx::Parameter& parameter : kernel.code->parameters) {
    *next++ = &launch.parameters[parameter.offset];
  }
  return driver_.cuLaunchKernelEx(&config, launch.loaded->function, parameters, nullptr);
}

void Gpu::check_enqueued(Driver::Result result, const Launch& launch) const {
  if (result == 0) return;
  driver_.fail(result, concat("launch `", launch.kernel->name, '`'), launch.kernel->site);
}

bool Gpu::is_captured(const Launch& launch) const {
  int status = 0;
  // The default stream cannot be captured.
  if (launch.stream) check_enqueued(driver_.cuStreamIsCapturing(launch.stream, &status), launch);
  if (status != 0) launch.loaded->captured = true;
  return status != 0;
}

void Gpu::submit(Launch& launch, Caller& caller) {
  if (launch.stream == ir::kCurrentStream) launch.stream = caller.current_stream(ordinal_);
  const bool captured = is_captured(launch);
  if (!launch.kernel->code->messages.empty()) {
    return captured ? submit_to_graph(launch, caller) : submit_and_wait(launch, caller);
  }
  // The driver blocks while its queue is full.
  caller.wait_for([this, &launch] { check_enqueued(enqueue(launch), launch); });
}

void Gpu::submit_and_wait(Launch& launch, Caller& caller) {
  Driver::Result enqueued = 0, finished = 0;
  Messages messages;
  caller.wait_for([&] {
    const std::lock_guard lock(direct_.mutex);
    open(direct_);
    launch.attach_records(0, reinterpret_cast<uint64_t>(direct_.buffer.data()));
    enqueued = enqueue(launch);
    if (enqueued == 0) finished = driver_.cuStreamSynchronize(launch.stream);
    const MessageSource source{launch.kernel->code, launch.block};
    messages = drain_records(direct_.buffer, {&source, 1});
  });
  check_enqueued(enqueued, launch);
  caller.write(late_output(false) + messages.printed);
  if (messages.failure) throw Fault(*messages.failure);
  if (finished == 0) return;
  throw ir::Error(ir::ErrorKind::Fault,
                  concat('`', launch.kernel->name,
                         "` or an earlier kernel failed: ", driver_.describe(finished),
                         "\nhint: with CPU tensors, the simulator finds the line"),
                  launch.kernel->site);
}

void Gpu::submit_to_graph(Launch& launch, Caller& caller) {
  {
    const std::lock_guard lock(replayed_.mutex);
    open(replayed_);
    std::vector<MessageSource>& sources = replayed_.sources;
    const auto known =
        std::find_if(sources.begin(), sources.end(), [&](const MessageSource& source) {
          return source.code == launch.kernel->code && source.block == launch.block;
        });
    launch.attach_records(known - sources.begin(),
                          reinterpret_cast<uint64_t>(replayed_.buffer.data()));
    if (known == sources.end()) sources.push_back({launch.kernel->code, launch.block});
    replayed_.remind = caller.reminder();
  }
  check_enqueued(enqueue(launch), launch);
  // This node runs on a thread of the driver's after the kernel, in every replay.
  auto collect = [](void* data) {
    Mailbox& mailbox = *static_cast<Mailbox*>(data);
    const std::lock_guard lock(mailbox.mutex);
    const bool was_empty = mailbox.printed.empty();
    mailbox.printed += drain_records(mailbox.buffer, mailbox.sources).printed;
    if (was_empty && !mailbox.printed.empty()) mailbox.remind();
  };
  for (const ptx::Message& message : launch.kernel->code->messages) {
    if (message.is_check) continue;
    return check_enqueued(driver_.cuLaunchHostFunc(launch.stream, collect, &replayed_), launch);
  }
}

}  // namespace tegula::runtime
