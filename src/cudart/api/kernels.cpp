// Launches, the attributes of kernels, and occupancy.
#include "cudart/launch.hpp"

namespace tegula::cudart {
namespace {

/// Between `<<<...>>>` and its launch, which the arguments' own launches may come between.
std::vector<LaunchConfiguration>& pending_configurations() {
  // Never destroyed, as exit handlers, which may launch, run after a thread's destructors.
  thread_local auto* const stack = new std::vector<LaunchConfiguration>;
  return *stack;
}

void set_attribute(const Device& device, FunctionAttributes& attributes, int number, int value) {
  auto set = [&](auto& field, int64_t least, int64_t most) {
    require(value >= least && value <= most);
    field = value;
  };
  switch (number) {
    case 8:
      return set(attributes.most_dynamic_shared_bytes, 0,
                 device.shared_per_block_opt_in - attributes.static_shared_bytes);
    case 9: return set(attributes.carveout, -1, 100);
    case 11: return set(attributes.cluster.x, 0, INT32_MAX);
    case 12: return set(attributes.cluster.y, 0, INT32_MAX);
    case 13: return set(attributes.cluster.z, 0, INT32_MAX);
    case 14: return set(attributes.allows_large_clusters, 0, 1);
    case 15: return set(attributes.cluster_policy, 0, 2);
    default: throw Refusal{Status::invalid_value};
  }
}

}  // namespace

TEGULA_EXPORT unsigned __cudaPushCallConfiguration(Dim3 grid, Dim3 block, size_t shared_bytes,
                                                   Handle stream) {
  pending_configurations().push_back({grid, block, shared_bytes, stream});
  return 0;
}

TEGULA_EXPORT Status __cudaPopCallConfiguration(Dim3* grid, Dim3* block, size_t* shared_bytes,
                                                Handle* stream) {
  return answer([&](Context&) {
    require(!pending_configurations().empty(), Status::missing_configuration);
    const LaunchConfiguration& last = pending_configurations().back();
    *grid = last.grid;
    *block = last.block;
    *shared_bytes = last.shared_bytes;
    *stream = last.stream;
    pending_configurations().pop_back();
  });
}

/// A kernel's handle is the address of its host function.
TEGULA_EXPORT Status cudaGetKernel(const void** handle, const void* function) {
  return answer([&](Context& context) {
    require(context.registry.has_kernel(function), Status::invalid_device_function);
    give(handle, function);
  });
}

TEGULA_EXPORT Status __cudaGetKernel(const void** handle, const void* function) {
  return cudaGetKernel(handle, function);
}

TEGULA_EXPORT Status cudaLaunchKernel(const void* function, Dim3 grid, Dim3 block, void** arguments,
                                      size_t shared_bytes, Handle stream) {
  return launch(function, {grid, block, shared_bytes, stream}, arguments);
}
TEGULA_PER_THREAD(cudaLaunchKernel, ptsz);

TEGULA_EXPORT Status __cudaLaunchKernel(const void* handle, Dim3 grid, Dim3 block, void** arguments,
                                        size_t shared_bytes, Handle stream) {
  return cudaLaunchKernel(handle, grid, block, arguments, shared_bytes, stream);
}
TEGULA_PER_THREAD(__cudaLaunchKernel, ptsz);

TEGULA_EXPORT Status cudaLaunchKernelExC(const LaunchConfiguration* configuration,
                                         const void* function, void** arguments) {
  if (!configuration) return answer([](Context&) { throw Refusal{Status::invalid_value}; });
  return launch(function, *configuration, arguments);
}
TEGULA_PER_THREAD(cudaLaunchKernelExC, ptsz);

TEGULA_EXPORT Status cudaLaunchCooperativeKernel(const void* function, Dim3 grid, Dim3 block,
                                                 void** arguments, size_t shared_bytes,
                                                 Handle stream) {
  LaunchAttribute cooperative{LaunchAttribute::cooperative};
  cooperative.flag = 1;
  return launch(function, {grid, block, shared_bytes, stream, &cooperative, 1}, arguments);
}
TEGULA_PER_THREAD(cudaLaunchCooperativeKernel, ptsz);

TEGULA_EXPORT Status cudaFuncGetAttributes(FunctionAttributes* result, const void* function) {
  return perform(
      [&](Context& context) { give(result, *context.registry.kernel(function).attributes); });
}

TEGULA_EXPORT Status cudaFuncSetAttribute(const void* function, int attribute, int value) {
  return perform([&](Context& context) {
    set_attribute(context.device, *context.registry.kernel(function).attributes, attribute, value);
  });
}

TEGULA_EXPORT Status cudaFuncSetCacheConfig(const void* function, unsigned preference) {
  return perform([&](Context& context) {
    context.registry.kernel(function);
    require(preference <= 3);
  });
}

TEGULA_EXPORT Status cudaFuncGetName(const char** name, const void* function) {
  return perform([&](Context& context) { give(name, context.registry.kernel(function).name); });
}

TEGULA_EXPORT Status cudaFuncGetParamInfo(const void* function, size_t index, size_t* offset,
                                          size_t* bytes) {
  return perform([&](Context& context) {
    const std::vector<sim::Parameter>& parameters = context.registry.kernel(function).parameters;
    require(index < parameters.size());
    give(offset, parameters[index].offset);
    if (bytes) *bytes = parameters[index].bytes;
  });
}

TEGULA_EXPORT Status cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks,
                                                                   const void* function,
                                                                   int threads,
                                                                   size_t shared_bytes) {
  return perform([&](Context& context) {
    const Kernel& kernel = context.registry.kernel(function);
    give(blocks, resident_blocks(context.device, kernel, std::max(threads, 0), shared_bytes));
  });
}

TEGULA_EXPORT Status cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    int* blocks, const void* function, int threads, size_t shared_bytes, unsigned) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, shared_bytes);
}

TEGULA_EXPORT Status cudaOccupancyMaxActiveClusters(int* clusters, const void* function,
                                                    const LaunchConfiguration* configuration) {
  return perform([&](Context& context) {
    const Kernel& kernel = context.registry.kernel(function);
    require(configuration != nullptr);
    std::optional<Dim3> cluster;
    try {
      cluster = cluster_of(context.device, kernel, *configuration);
    } catch (const Refusal& refusal) {
      throw Refusal{refusal.status};  // Asking is how a program finds out what is possible.
    }
    require(cluster.has_value(), Status::invalid_cluster_size);
    int blocks = resident_blocks(context.device, kernel, volume(configuration->block),
                                 configuration->shared_bytes);
    give(clusters, blocks * context.device.side_by_side_clusters(volume(*cluster)));
  });
}

TEGULA_EXPORT Status cudaOccupancyMaxPotentialClusterSize(int* size, const void* function,
                                                          const LaunchConfiguration*) {
  return perform([&](Context& context) {
    const Kernel& kernel = context.registry.kernel(function);
    uint64_t required = volume(kernel.attributes->cluster);
    give(size, required ? required : largest_cluster(context.device, kernel));
  });
}

}  // namespace tegula::cudart
