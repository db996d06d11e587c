#include "cudart/launch.hpp"

#include <cstdio>
#include <cstring>

#include "cudart/names.hpp"

namespace tegula::cudart {
namespace {

using sim::join;

std::span<const LaunchAttribute> attributes_of(const LaunchConfiguration& configuration) {
  require(configuration.attributes || configuration.attribute_count == 0);
  return {configuration.attributes, configuration.attribute_count};
}

bool is_cooperative(const LaunchConfiguration& configuration) {
  for (const LaunchAttribute& attribute : attributes_of(configuration))
    if (attribute.id == LaunchAttribute::cooperative && attribute.flag) return true;
  return false;
}

bool within(Dim3 extent, Dim3 limit) {
  return extent.x - 1 < limit.x && extent.y - 1 < limit.y && extent.z - 1 < limit.z;
}

void check_shape(const Device& device, const Kernel& kernel,
                 const LaunchConfiguration& configuration) {
  const FunctionAttributes& allowed = *kernel.attributes;
  const Dim3 &grid = configuration.grid, &block = configuration.block;
  if (!within(grid, device.largest_grid))
    refuse(Status::invalid_value,
           {"the grid is ", grid, "; each extent must be from 1 up to ", device.largest_grid});
  if (!within(block, device.largest_block) || volume(block) > uint64_t(allowed.most_threads))
    refuse(Status::invalid_value,
           {"the block is ", block, "; it must have 1 to ", allowed.most_threads,
            " threads, within ", device.largest_block});
  if (configuration.shared_bytes > size_t(allowed.most_dynamic_shared_bytes))
    refuse(Status::invalid_value,
           {"the launch has ", configuration.shared_bytes, " bytes of dynamic shared memory; ",
            "cudaFuncAttributeMaxDynamicSharedMemorySize is ", allowed.most_dynamic_shared_bytes});
  uint64_t room = uint64_t(device.multiprocessors) *
                  resident_blocks(device, kernel, volume(block), configuration.shared_bytes);
  if (is_cooperative(configuration) && volume(grid) > room)
    refuse(Status::cooperative_launch_too_large,
           {"the grid has ", volume(grid), " blocks; only ", room, " fit on the GPU at once"});
}

std::vector<std::byte> pack(const Kernel& kernel, void** arguments) {
  std::vector<std::byte> packed;
  for (const sim::Parameter& parameter : kernel.parameters) {
    if (!arguments || !*arguments) refuse(Status::invalid_value, {"an argument is missing"});
    packed.resize(parameter.offset + parameter.bytes);
    std::memcpy(packed.data() + parameter.offset, *arguments++, parameter.bytes);
  }
  return packed;
}

/// The memory that one launch may reach, which is all of the heap.
class Reach {
 public:
  Reach(Heap& heap, const Kernel& kernel, sim::Launch& launch)
      : launch_(launch), allocations_(launch.storages.size()) {
    std::vector<Element> elements = pointees(kernel.name, kernel.parameters.size());
    for (size_t i = 0; i < elements.size(); ++i)
      add_pointers(heap, kernel.parameters[i], i + 1, elements[i]);
    heap.note_launch(allocations_);
    launch.storages.reserve(launch.storages.size() + heap.allocations().size());
    for (bool freed : {false, true}) {
      for (const auto& [base, allocation] : heap.allocations()) {
        if (allocation.is_variable() || allocation.freed != freed) continue;
        add(allocation, allocation.name, {});
        if (allocation.is_guarded()) accesses_.emplace_back(&allocation, base, allocation.bytes);
      }
    }
  }

  /// A line of a report on where a storage came from, or nothing.
  std::string explain(const std::string& name) const {
    for (size_t i = 0; i < allocations_.size(); ++i) {
      if (!allocations_[i] || launch_.storages[i].name != name) continue;
      const Allocation& allocation = *allocations_[i];
      if (name == allocation.name) return "\n  the memory is " + allocation.describe();
      return join({"\n  `", name, "` points into ", allocation.describe()});
    }
    return {};
  }

 private:
  /// Any aligned word that holds an allocation's address counts, inside a struct too.
  void add_pointers(const Heap& heap, const sim::Parameter& parameter, size_t number,
                    Element element) {
    constexpr uint32_t kWord = sizeof(uint64_t);
    if (parameter.offset % kWord) return;
    for (uint32_t at = 0; at + kWord <= parameter.bytes; at += kWord) {
      uint64_t address = 0;
      std::memcpy(&address, &launch_.parameters[parameter.offset + at], kWord);
      const Allocation* allocation = heap.near(address);
      if (!allocation || allocation->is_variable()) continue;
      launch_.pointers.push_back({parameter.offset + at, uint32_t(launch_.storages.size())});
      add(*allocation,
          parameter.bytes == kWord ? join({"argument ", number})
                                   : join({"argument ", number, ", offset ", at}),
          element);
    }
  }

  void add(const Allocation& allocation, std::string name, Element element) {
    constexpr unsigned kRegisteredReadOnly = 8;
    allocations_.push_back(&allocation);
    launch_.storages.push_back({.name = std::move(name),
                                .base = allocation.base,
                                .bytes = allocation.bytes,
                                .read_only = (allocation.flags & kRegisteredReadOnly) != 0,
                                .element_bytes = element.bytes,
                                .element_type = element.type,
                                .written = allocation.written,
                                .freed = allocation.freed});
  }

  sim::Launch& launch_;
  std::vector<const Allocation*> allocations_;  ///< One for each storage, or null.
  std::deque<Heap::Access> accesses_;
};

/// What a GPU would report, or the nearest to it.
Status status_of(const sim::Fault& fault) {
  using enum sim::FaultKind;
  if (fault.kind == misaligned) return Status::misaligned_address;
  if (fault.kind == out_of_bounds || fault.kind == use_after_free || fault.kind == read_only)
    return Status::illegal_address;
  return fault.message.starts_with("assertion failed") ? Status::assertion : Status::launch_failure;
}

void simulate(Context& context, const Kernel& kernel, sim::Launch& request) {
  const Reach reach(context.heap, kernel, request);
  request.progress = [&](uint64_t finished_blocks, uint64_t blocks) {
    context.reporter.show_progress(short_name(kernel.name), finished_blocks, blocks);
  };
  const sim::Outcome outcome = kernel.image->module->launch(kernel.name, request);
  context.reporter.clear_progress();
  if (outcome.fault && outcome.fault->kind == sim::FaultKind::bad_launch)
    refuse(Status::invalid_value, {outcome.fault->message});
  ++context.launches;
  if (outcome.report) context.reporter.add_costs(*outcome.report);
  std::fwrite(outcome.printed.data(), 1, outcome.printed.size(), stdout);

  auto report = [&](const sim::Fault& fault) {
    return join({describe(fault), reach.explain(fault.tensor), "\n  in ", short_name(kernel.name),
                 ", launch ", context.launches, " of the program"});
  };
  for (const sim::Fault& warning : outcome.warnings) {
    const sim::SourceLine& source = warning.source;
    context.reporter.warn(report(warning), join({name_of(warning.kind), " ", source.file, ":",
                                                 source.line ? source.line : source.ptx_line}));
  }
  if (!outcome.fault) return;
  if (!context.options.warn_only) context.reporter.fault(report(*outcome.fault));
  context.reporter.print_fault(report(*outcome.fault));
  context.failure = status_of(*outcome.fault);
}

/// A launch that has been checked, with its own copy of the arguments.
struct Prepared {
  const void* function = nullptr;
  sim::Launch request;
  std::vector<std::byte> parameters;
  bool cooperative = false;
  std::vector<Handle> events;
};

Prepared prepare(Context& context, const void* function, const LaunchConfiguration& configuration,
                 void** arguments) {
  const Kernel& kernel = context.registry.kernel(function);
  context.stream(configuration.stream);
  check_shape(context.device, kernel, configuration);
  const Dim3& grid = configuration.grid;
  std::optional<Dim3> cluster = cluster_of(context.device, kernel, configuration);
  if (cluster && (grid.x % cluster->x || grid.y % cluster->y || grid.z % cluster->z))
    refuse(Status::invalid_cluster_size,
           {"the grid, ", grid, ", is not a multiple of the cluster, ", *cluster});
  Prepared prepared{
      .function = function,
      .request = {.grid = grid,
                  .block = configuration.block,
                  .cluster = cluster,
                  .dynamic_shared_bytes = static_cast<uint32_t>(configuration.shared_bytes),
                  .options = context.options},
      .parameters = pack(kernel, arguments),
      .cooperative = is_cooperative(configuration)};
  for (const LaunchAttribute& attribute : attributes_of(configuration))
    if (attribute.id == LaunchAttribute::event || attribute.id == LaunchAttribute::completion_event)
      prepared.events.push_back(attribute.handle);
  return prepared;
}

void run(Context& context, const Prepared& prepared) {
  sim::Launch request = prepared.request;
  request.parameters = prepared.parameters;
  // Where cooperative groups keep the barrier of a grid, after the size.
  std::array<uint32_t, 2> workspace{sizeof workspace, 0};
  if (prepared.cooperative) {
    request.grid_workspace = address_of(&workspace);
    request.storages.push_back({"the grid's barrier", request.grid_workspace, sizeof workspace});
  }
  simulate(context, context.registry.kernel(prepared.function), request);
  for (Handle event : prepared.events)
    context.event(event).recorded = std::chrono::steady_clock::now();
}

/// Adds the kernel's name to a mistake that `body` finds.
Body naming(const void* function, Body body) {
  return [function, body = std::move(body)](Context& context) {
    const Kernel& kernel = context.registry.kernel(function);
    try {
      body(context);
    } catch (Refusal& refusal) {
      if (!refusal.mistake.empty()) refusal.mistake += "\n  in " + short_name(kernel.name);
      throw;
    }
  };
}

}  // namespace

uint32_t largest_cluster(const Device& device, const Kernel& kernel) {
  return !device.cluster_launch ? 1 : kernel.attributes->allows_large_clusters ? 16 : 8;
}

std::optional<Dim3> cluster_of(const Device& device, const Kernel& kernel,
                               const LaunchConfiguration& configuration) {
  std::optional<Dim3> cluster;
  const Dim3& required = kernel.attributes->cluster;
  if (volume(required)) cluster = required;
  for (const LaunchAttribute& attribute : attributes_of(configuration)) {
    if (attribute.id != LaunchAttribute::cluster) continue;
    Dim3 asked{attribute.extents[0], attribute.extents[1], attribute.extents[2]};
    if (asked != Dim3{0, 0, 0}) cluster = asked;
  }
  if (volume(required) && cluster != required)
    refuse(Status::invalid_cluster_size,
           {"the cluster is ", *cluster, ", but the kernel requires ", required});
  uint32_t most = largest_cluster(device, kernel);
  if (cluster && (!within(*cluster, {most, most, most}) || volume(*cluster) > most))
    throw Refusal{Status::invalid_cluster_size,
                  join({"the cluster is ", *cluster, "; it must have 1 to ", most, " blocks"})};
  return cluster;
}

int resident_blocks(const Device& device, const Kernel& kernel, uint64_t threads,
                    uint64_t dynamic_shared_bytes) {
  const FunctionAttributes& allowed = *kernel.attributes;
  require(threads > 0);
  if (threads > uint64_t(allowed.most_threads) ||
      dynamic_shared_bytes > uint64_t(allowed.most_dynamic_shared_bytes))
    return 0;
  return device.resident_blocks(threads, allowed.static_shared_bytes + dynamic_shared_bytes);
}

Status launch(const void* function, const LaunchConfiguration& configuration, void** arguments,
              const char* name) {
  Prepared prepared;
  auto check = [&](Context& context) {
    prepared = prepare(context, function, configuration, arguments);
  };
  Status status = perform(naming(function, check), name);
  if (status != Status::success) return status;
  auto work = [kept = std::move(prepared)](Context& context) { run(context, kept); };
  return enqueue(configuration.stream, naming(function, std::move(work)), name);
}

}  // namespace tegula::cudart
