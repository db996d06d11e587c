// Barriers in shared memory, and named barriers.
#pragma once

#include "cutlass/cutlass.h"
#include "tegula/device/barriers.hpp"

namespace cutlass::arch {
using tegula::ClusterBarrier, tegula::ClusterTransactionBarrier, tegula::NamedBarrier;
using tegula::fence_barrier_init, tegula::fence_view_async_shared;
}  // namespace cutlass::arch
