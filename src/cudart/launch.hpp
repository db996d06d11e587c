// Checks a launch as the driver would, and runs it on the simulator.
#pragma once

#include "cudart/context.hpp"

namespace tegula::cudart {

inline uint64_t volume(Dim3 extent) { return uint64_t{extent.x} * extent.y * extent.z; }

/// The most blocks that a cluster of this kernel may have.
uint32_t largest_cluster(const Device& device, const Kernel& kernel);

/// The cluster shape that the configuration or the kernel asks for. Refuses an impossible one.
std::optional<Dim3> cluster_of(const Device& device, const Kernel& kernel,
                               const LaunchConfiguration& configuration);

/// How many blocks fit on one multiprocessor; none if the kernel cannot be launched so.
int resident_blocks(const Device& device, const Kernel& kernel, uint64_t threads,
                    uint64_t dynamic_shared_bytes);

/// Runs the kernel, or adds it to the graph that its stream is capturing.
Status launch(const void* function, const LaunchConfiguration& configuration, void** arguments,
              const char* name = __builtin_FUNCTION());

}  // namespace tegula::cudart
