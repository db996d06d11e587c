#include "runtime/ptx_module.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "runtime/gpu.hpp"
#include "runtime/simulated_memory.hpp"
#include "runtime/simulation.hpp"
#include "runtime/tensor_map.hpp"

namespace tegula::runtime {
namespace {

using ir::concat;

[[noreturn]] void refuse(std::string message) {
  throw ir::Error(ir::ErrorKind::Argument, std::move(message));
}

uint64_t new_instance() {
  static std::atomic<uint64_t> count;
  return ++count;
}

uint32_t size_of(const PtxValue& value) {
  return value.map             ? sizeof(TensorMap)
         : value.bytes.empty() ? sizeof(uint64_t)
                               : value.bytes.size();
}

TensorMap map_of(const PtxValue& value, const Argument& tensor, uint64_t address, Device device) {
  ir::TensorMapShape shape = *value.map;
  if (tensor.rank == 0 || shape.box.size() != static_cast<size_t>(tensor.rank) ||
      (tensor.strides().back() != 1 && tensor.shape().back() > 1)) {
    refuse(concat("a tensor map needs a last stride of 1, and a box of the tensor's rank\n`",
                  value.name, "` has strides ", tuple_text(tensor.strides()), " and the box ",
                  tuple_text(shape.box)));
  }
  shape.element = tensor.element;
  std::reverse(shape.box.begin(), shape.box.end());
  std::vector<uint64_t> operands{address};
  operands.insert(operands.end(), tensor.shape().rbegin(), tensor.shape().rend());
  for (int i = tensor.rank - 2; i >= 0; --i) {
    operands.push_back(tensor.steps[i] * ir::info(tensor.element).bytes);
  }
  return encode_tensor_map(shape, operands, device, value.name, nullptr);
}

/// `memory` is null for a launch on `gpu`.
void pack(Launch& launch, std::span<const PtxValue> values, std::span<const Argument> arguments,
          const SimulatedMemory* memory, Device gpu) {
  for (size_t i = 0; i < values.size(); ++i) {
    const PtxValue& value = values[i];
    std::byte* into = &launch.parameters[launch.kernel->code->parameters[i].offset];
    const uint64_t address = memory ? memory->address_of(arguments[i].bits) : arguments[i].bits;
    if (value.map) {
      const TensorMap map = map_of(value, arguments[i], address, memory ? kCpu : gpu);
      std::memcpy(into, map.data(), map.size());
    } else if (value.bytes.empty()) {
      std::memcpy(into, &address, sizeof address);
    } else {
      std::memcpy(into, value.bytes.data(), value.bytes.size());
    }
  }
}

}  // namespace

PtxModule::PtxModule(std::string text) : text_(std::move(text)), instance_(new_instance()) {
  if (Gpu::current() == kCpu) parse();
}

void PtxModule::parse() {
  try {
    if (!simulated_) simulated_.emplace(text_);
  } catch (const sim::Error& error) {
    throw ir::Error(ir::ErrorKind::Compile, concat("cannot load this PTX: ", error.what()));
  }
}

Kernel PtxModule::kernel_for(const std::string& entry, std::span<const PtxValue> values,
                             bool simulates) {
  auto code = std::make_shared<ptx::Kernel>(ptx::Kernel{text_, entry});
  Kernel kernel{.name = entry, .code = code, .line_info = true, .instance = instance_};
  kernel.forms = forms_.emplace(entry, kernel.forms).first->second;
  std::vector<sim::Parameter> declared;
  if (simulates) {
    parse();
    kernel.forms->keep(*simulated_);
    declared = simulated_->parameters(entry);
  }
  for (size_t i = 0; i < values.size(); ++i) {
    // A GPU takes each parameter by its own pointer, so there any packing will do.
    const uint32_t offset = i < declared.size() ? declared[i].offset : code->parameter_bytes;
    code->parameters.push_back({offset, size_of(values[i])});
    code->parameter_bytes = std::max(code->parameter_bytes, offset + size_of(values[i]));
    kernel.origins.push_back(values[i].bytes.empty() ? std::optional(i) : std::nullopt);
  }
  return kernel;
}

void PtxModule::launch(const std::string& entry, std::span<const PtxValue> values,
                       std::span<const Argument> arguments, std::span<const uint64_t> sizes,
                       ir::LaunchOptions options, Caller& caller) {
  Device device = common_device(arguments, [&](size_t i) { return values[i].name; });
  if (device == kNowhere) device = checking() ? kCpu : Gpu::current();
  const bool simulates = device == kCpu || checking();
  Kernel kernel = kernel_for(entry, values, simulates);
  kernel.options = options;
  const ir::Target target = device == kCpu ? ir::Target{} : Gpu::at(device).target();
  std::optional<Launch> launch =
      plan_launch(kernel, sizes, target,
                  device == kCpu ? target.shared_capacity() : Gpu::at(device).shared_capacity());
  if (!launch) return;

  if (simulates) {
    std::vector<Reached> reached;
    reached.reserve(values.size());
    for (size_t i = 0; i < values.size(); ++i) {
      reached.push_back({values[i].name, arguments[i], values[i].is_tensor, caller.storage(i)});
    }
    SimulatedMemory memory(std::move(reached), device, caller);
    pack(*launch, values, arguments, &memory, device);
    return memory.use([&] { simulate(*launch, memory.storages(), caller); });
  }
  Gpu& gpu = Gpu::at(device);
  const Gpu::Scope scope(gpu);
  pack(*launch, values, arguments, nullptr, device);
  gpu.prepare(*launch, caller);
  gpu.submit(*launch, caller);
}

}  // namespace tegula::runtime
