// One call of an executable: collects the host function's launches, and then submits them.
#include <cstring>
#include <utility>

#include "host/format.hpp"
#include "runtime/executable.hpp"
#include "runtime/gpu.hpp"
#include "runtime/simulated_memory.hpp"
#include "runtime/simulation.hpp"
#include "runtime/tensor_map.hpp"

namespace tegula::runtime {
namespace {

using ir::concat;
using ir::ErrorKind;

class Call final : public host::Machine {
 public:
  Call(const Executable& executable, std::span<const Argument> arguments, Caller& caller)
      : executable_(executable),
        arguments_(arguments),
        caller_(caller),
        device_(executable.signature().device(arguments)),
        simulates_(device_ == kCpu || checking()) {}

  std::vector<uint64_t> run() {
    const Signature& signature = executable_.signature();
    std::vector<uint64_t> frame = executable_.program().new_frame();
    signature.bind(arguments_, frame);
    if (!simulates_ || device_ < 0) return run(frame);

    std::vector<Argument> copies(arguments_.begin(), arguments_.end());
    for (Argument& copy : copies) {
      if (copy.device != kNowhere) copy.bits = memory().address_of(copy.bits);
    }
    signature.bind(copies, frame);
    std::vector<uint64_t> results;
    memory().use([&] { results = run(frame); });
    return results;
  }

  void launch(const ir::Op& op, std::span<const uint64_t> operands) override {
    const ir::Target target = executable_.module().target;
    if (!gpu_ && !simulates_) enter_device(target);
    const Kernel* kernel = executable_.kernels().data();
    while (kernel->launch != &op) ++kernel;
    std::optional<Launch> launch = plan_launch(
        *kernel, operands, target, gpu_ ? gpu_->shared_capacity() : target.shared_capacity());
    if (!launch) return;
    for (size_t i = ir::kKernelArguments; i < operands.size(); ++i) {
      const ptx::Parameter& place = kernel->code->parameters[i - ir::kKernelArguments];
      std::byte* into = &launch->parameters[place.offset];
      if (op.operands[i]->type == ir::Scalar::TensorMap) {
        std::memcpy(into, tensor_map(operands[i]).data(), place.bytes);
      } else {
        std::memcpy(into, &operands[i], place.bytes);
      }
    }
    if (gpu_) gpu_->prepare(*launch, caller_);
    pending_.push_back(std::move(*launch));
  }

  /// Encoding waits for a launch that needs it: an empty tensor has no map, and an empty grid.
  uint64_t encode_tensor_map(const ir::Op& op, std::span<const uint64_t> operands) override {
    const size_t at = map_requests_.size();
    map_requests_.push_back(reinterpret_cast<uint64_t>(&op));
    map_requests_.insert(map_requests_.end(), operands.begin(), operands.end());
    return at + 1;
  }

  void print(std::string text) override {
    if (pending_.empty()) return caller_.write(text);
    pending_.back().printed_after += text;
  }

  void check_access(const ir::Op& op, const ir::Value* origin, uint64_t address, int bytes,
                    bool writes) override {
    const std::optional<size_t> argument = executable_.signature().argument_of(origin);
    const char* verb = writes ? "write" : "read";
    if (device_ >= 0) {
      const std::string what =
          argument ? concat('`', executable_.signature().name(*argument), '`') : "this tensor";
      throw ir::Error(ErrorKind::Argument,
                      concat("host code cannot ", verb, ' ', what, ", which is on ",
                             device_name(device_), "\nhint: do it in a kernel"),
                      op.site);
    }
    submit();
    const sim::Storage* storage = argument ? &storages()[*argument] : storage_at(address);
    auto fault = [&](const auto&... what) {
      throw ir::Error(ErrorKind::Fault, concat(verb, what...), op.site);
    };
    if (!storage) fault(" at ", host::hexadecimal(address), ", which is in no argument");
    if (!Memory{storage->base, storage->bytes}.holds(address, bytes)) {
      const int64_t size = storage->element_bytes;
      fault(address < storage->base ? " before the start" : " past the end", " of `", storage->name,
            "`\nin host code: element ", static_cast<int64_t>(address - storage->base) / size,
            " of ", storage->bytes / size, " (", storage->element_type, ')');
    }
    if (writes && storage->read_only) fault(" to `", storage->name, "`, which is read-only");
  }

  /// A long loop also gives the caller's other threads their turn here.
  void check_interrupt() override {
    caller_.wait_for([&] { caller_.check_interrupt(); });
  }

 private:
  std::vector<uint64_t> run(std::span<uint64_t> frame) {
    std::vector<uint64_t> results;
    try {
      results = executable_.program().run(frame, *this);
    } catch (const ir::Error&) {
      // No launch is made, but what the host function printed may explain the error.
      for (const Launch& launch : pending_) caller_.write(launch.printed_after);
      throw;
    }
    submit();
    return results;
  }

  void submit() {
    for (Launch& launch : std::exchange(pending_, {})) {
      if (gpu_) {
        gpu_->submit(launch, caller_);
      } else {
        simulate(launch, storages(), caller_);
      }
      if (!launch.printed_after.empty()) caller_.write(launch.printed_after);
    }
  }

  void enter_device(ir::Target target) {
    if (device_ == kNowhere) device_ = Gpu::current();
    simulates_ = device_ == kCpu;
    if (simulates_) return;
    Gpu& gpu = Gpu::at(device_);
    if (!gpu.runs(target)) {
      throw ir::Error(ErrorKind::Argument,
                      concat("the function was compiled for ", target.name(), ", but ",
                             device_name(device_), " is sm_", gpu.sm()));
    }
    scope_.emplace(gpu);
    gpu_ = &gpu;
  }

  TensorMap tensor_map(uint64_t handle) const {
    if (handle == 0) return {};  // an undefined value
    const auto& op = *reinterpret_cast<const ir::Op*>(map_requests_[handle - 1]);
    return runtime::encode_tensor_map(
        op.get<ir::TensorMapShape>(), {&map_requests_[handle], op.operands.size()},
        gpu_ ? device_ : kCpu, executable_.mapped_tensor(op), op.site);
  }

  SimulatedMemory& memory() {
    if (memory_) return *memory_;
    const Signature& signature = executable_.signature();
    std::vector<Reached> reached;
    for (size_t i = 0; i < arguments_.size(); ++i) {
      const bool is_tensor = signature.type(i).kind >= ArgumentType::Kind::Tensor;
      reached.push_back({signature.name(i), arguments_[i], is_tensor, caller_.storage(i)});
    }
    return memory_.emplace(std::move(reached), std::max(device_, kCpu), caller_);
  }

  const std::vector<sim::Storage>& storages() { return memory().storages(); }

  const sim::Storage* storage_at(uint64_t address) {
    for (const sim::Storage& storage : storages()) {
      if (Memory{storage.base, storage.bytes}.holds(address, 1)) return &storage;
    }
    return nullptr;
  }

  const Executable& executable_;
  std::span<const Argument> arguments_;
  Caller& caller_;
  Device device_;
  bool simulates_;
  Gpu* gpu_ = nullptr;
  std::optional<Gpu::Scope> scope_;
  std::vector<Launch> pending_;
  std::vector<uint64_t> map_requests_;  ///< each is an operation's address, then its operands
  std::optional<SimulatedMemory> memory_;
};

}  // namespace

std::vector<uint64_t> Executable::call(std::span<const Argument> arguments, Caller& caller) const {
  return Call(*this, arguments, caller).run();
}

}  // namespace tegula::runtime
