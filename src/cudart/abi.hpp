// The types of CUDA 13's binary interface, declared here so that no CUDA header is needed.
#pragma once

#include <cstddef>
#include <cstdint>

#include "sim/simulator.hpp"

#define TEGULA_EXPORT extern "C" __attribute__((visibility("default")))

/// The name that a call has under `--default-stream per-thread`.
#define TEGULA_PER_THREAD(name, suffix) \
  TEGULA_EXPORT decltype(name) name##_##suffix __attribute__((alias(#name)))

namespace tegula::cudart {

constexpr int kCudaVersion = 13000;

using sim::Dim3;
using Handle = uintptr_t;  ///< A stream or an event.

enum class CopyKind : int { host_to_host, host_to_device, device_to_host, device_to_device, infer };

struct PitchedPointer {
  void* pointer;
  size_t pitch, width, height;
};

/// Also a position. The width is in bytes.
struct Extent {
  size_t width, height, depth;
};

struct Copy3D {
  struct Side {
    void* array;
    Extent position;
    PitchedPointer memory;
  } source, destination;
  Extent extent;
  CopyKind kind;
};

struct Location {
  int type, id;
};

/// The first fields of cudaMemPoolProps.
struct PoolProperties {
  int type, handle_types;
  Location location;
};

struct PointerAttributes {
  int type = 0, device = -2;
  const void *device_pointer = nullptr, *host_pointer = nullptr;
  long reserved[8]{};
};

struct LaunchAttribute {
  enum : int { cooperative = 2, event = 7, cluster = 4, completion_event = 12, last = 16 } id;
  union {
    char bytes[64];
    int flag;
    uint32_t extents[3];
    Handle handle;
  };
};

struct LaunchConfiguration {
  Dim3 grid, block;
  size_t shared_bytes = 0;
  Handle stream = 0;
  const LaunchAttribute* attributes = nullptr;
  unsigned attribute_count = 0;
};

struct FunctionAttributes {
  size_t static_shared_bytes = 0, constant_bytes = 0, local_bytes = 0;
  int most_threads = 0, registers = 0, ptx_version = 0, binary_version = 0, caches_in_l1 = 0;
  int most_dynamic_shared_bytes = 0, carveout = -1, needs_cluster = 0;
  Dim3 cluster{0, 0, 0};
  int cluster_policy = 0, allows_large_clusters = 0;
  int reserved[16]{};
};

/// cudaDeviceProp, with what an H100 and an A100 have in common.
struct DeviceProperties {
  char name[256]{}, uuid[16] = "Tegula", luid[8]{};
  unsigned luid_mask = 0;
  size_t memory_bytes = size_t{80} << 30, shared_per_block = 48 << 10;
  int registers_per_block = 65536, warp_size = 32;
  size_t most_pitch = INT32_MAX;
  int most_threads = 1024;
  Dim3 largest_block{1024, 1024, 64}, largest_grid{INT32_MAX, 65535, 65535};
  size_t constant_bytes = 65536;
  int major = 0, minor = 0;
  size_t texture_alignment = 512, texture_pitch_alignment = 32;
  int multiprocessors = 0, integrated = 0, maps_host_memory = 1;
  int texture_and_surface_limits[39]{};
  size_t surface_alignment = 512;
  int concurrent_kernels = 1, ecc = 1, pci_bus = 0, pci_device = 0, pci_domain = 0, tcc = 0;
  int copy_engines = 3, unified_addressing = 1, bus_width = 5120, l2_bytes = 0;
  int persisting_l2_bytes = 0, threads_per_multiprocessor = 2048, stream_priorities = 1;
  int caches_globals = 1, caches_locals = 1;
  size_t shared_per_multiprocessor = 0;
  int registers_per_multiprocessor = 65536, managed_memory = 1, multi_gpu_board = 0, board = 0;
  int host_atomics = 0, pageable_access = 0, concurrent_managed_access = 1, preemption = 1;
  int uses_registered_pointers = 1, cooperative_launch = 1;
  size_t shared_per_block_opt_in = 0;
  int host_page_tables = 0, direct_managed_access = 0, blocks_per_multiprocessor = 32;
  int access_window_bytes = 1 << 27;
  size_t reserved_shared_per_block = 1024;
  int host_register = 1, sparse_arrays = 0, read_only_register = 1, timeline_semaphores = 0;
  int memory_pools = 1, interoperation[6]{}, cluster_launch = 0, unified_function_pointers = 0;
  int numa_config = 0, numa_id = -1, platform[5]{}, reserved[56]{};
};

}  // namespace tegula::cudart
