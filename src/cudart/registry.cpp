#include "cudart/registry.hpp"

#include <algorithm>

#include "cudart/fat_binary.hpp"
#include "cudart/names.hpp"
#include "cudart/status.hpp"

namespace tegula::cudart {
namespace {

/// Only ptxas knows the real count. This one never limits occupancy.
constexpr int kAssumedRegisters = 32;

FunctionAttributes attributes_of(const Kernel& kernel, const Device& device) {
  sim::Attributes declared = kernel.image->module->attributes(kernel.name);
  Dim3 block = declared.required_threads.value_or(
      declared.max_threads.value_or(Dim3{static_cast<uint32_t>(device.most_threads)}));
  FunctionAttributes result{.static_shared_bytes = declared.static_shared_bytes,
                            .local_bytes = declared.local_bytes,
                            .most_threads = static_cast<int>(block.x * block.y * block.z),
                            .registers = kAssumedRegisters,
                            .ptx_version = static_cast<int>(declared.architecture),
                            .binary_version = static_cast<int>(device.architecture()),
                            .most_dynamic_shared_bytes = static_cast<int>(
                                device.shared_per_block - declared.static_shared_bytes),
                            .needs_cluster = declared.required_cluster.has_value(),
                            .cluster = declared.required_cluster.value_or(Dim3{0, 0, 0})};
  for (const sim::Symbol& symbol : kernel.image->module->symbols())
    if (symbol.constant) result.constant_bytes += symbol.bytes;
  return result;
}

}  // namespace

void Registry::add_kernel(Image* image, const void* host, const char* name) {
  kernels_.try_emplace(host, Kernel{image, name});
}

void Registry::add_variable(Image* image, const void* host, const char* name) {
  variables_.try_emplace(host, Variable{image, name, nullptr});
}

void Registry::add_managed_variable(Image* image, void** host, const char* name) {
  variables_.try_emplace(static_cast<void*>(host), Variable{image, name, host});
}

void Registry::remove_image(Image* image) {
  auto is_in_image = [&](const auto& entry) { return entry.second.image == image; };
  std::erase_if(kernels_, is_in_image);
  std::erase_if(variables_, is_in_image);
  if (image->module)
    for (const sim::Symbol& symbol : image->module->symbols()) heap_.forget(symbol.address);
  images_.remove_if([&](const Image& other) { return &other == image; });
}

Image* Registry::add_module(std::string text) {
  Image& image = images_.emplace_back(Image{.text = std::move(text)});
  load(image);
  return &image;
}

bool Registry::has_module(const Image* image) const {
  return std::ranges::any_of(images_,
                             [&](const Image& own) { return &own == image && !own.fat_binary; });
}

const void* Registry::function_of(Image* module, const std::string& name) {
  require(module->module && std::ranges::count(module->module->kernels(), name) > 0,
          Status::symbol_not_found);
  const std::string& kept = *module->functions.insert(name).first;
  add_kernel(module, &kept, kept.c_str());
  return &kept;
}

void Registry::load(Image& image) {
  if (image.module) return;
  std::string_view ptx =
      image.fat_binary ? find_ptx(image.fat_binary, device_.architecture()) : image.text;
  try {
    image.module.emplace(ptx);
  } catch (const sim::Error& error) {
    throw sim::Error(sim::join({"the simulator cannot run the program's PTX\n  ", error.what()}));
  }
  for (const sim::Symbol& symbol : image.module->symbols()) {
    auto kind = Allocation::Kind::variable;
    for (auto& [host, variable] : variables_) {
      if (variable.image != &image || !variable.managed || variable.name != symbol.name) continue;
      kind = Allocation::Kind::managed_variable;
      *variable.managed = pointer_to(symbol.address);
    }
    heap_.adopt({kind, symbol.address, symbol.bytes, demangle(symbol.name)});
  }
}

void Registry::reset() {
  ++resets_;
  std::erase_if(kernels_, [](const auto& entry) { return !entry.second.image->fat_binary; });
  images_.remove_if([](const Image& image) { return !image.fat_binary; });
  for (Image& image : images_) image.module.reset();
  for (auto& [host, kernel] : kernels_) kernel.attributes.reset();
  for (auto& [host, variable] : variables_)
    if (variable.managed) load(*variable.image);
}

Kernel& Registry::kernel(const void* host) {
  require(host != nullptr, Status::invalid_device_function);
  require(has_kernel(host), Status::invalid_resource_handle);
  Kernel& kernel = kernels_.at(host);
  if (kernel.attributes) return kernel;
  load(*kernel.image);
  kernel.parameters = kernel.image->module->parameters(kernel.name);
  kernel.attributes = attributes_of(kernel, device_);
  return kernel;
}

const Allocation& Registry::variable(const void* host) {
  uint64_t address = address_of(host);
  if (auto found = variables_.find(host); found != variables_.end()) {
    const Variable& variable = found->second;
    load(*variable.image);
    std::optional<sim::Symbol> symbol = variable.image->module->symbol(variable.name);
    require(symbol.has_value(), Status::invalid_symbol);
    return *heap_.at(symbol->address);
  }
  const Allocation* managed = heap_.at(address);
  if (!managed || managed->kind != Allocation::Kind::managed_variable || managed->base != address)
    refuse(Status::invalid_symbol, {sim::Hex{address}, " is not a variable of the device"});
  return *managed;
}

}  // namespace tegula::cudart
