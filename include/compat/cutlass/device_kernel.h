// Makes a kernel of a function object.
#pragma once

#include "cutlass/cutlass.h"

namespace cutlass {

template <class Operator>
CUTLASS_GLOBAL __launch_bounds__(
    Operator::MaxThreadsPerBlock,
    Operator::
        MinBlocksPerMultiprocessor) void device_kernel(CUTLASS_GRID_CONSTANT const typename Operator::
                                                           Params params) {
  extern __shared__ __align__(128) char device_kernel_memory[];
  Operator()(params, device_kernel_memory);
}

}  // namespace cutlass
