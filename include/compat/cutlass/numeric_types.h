// The number types, and CUDA's own `half` and `nv_bfloat16`, which no other header here brings in.
#pragma once

#include "cutlass/cutlass.h"

#if defined(__CUDACC__) && __has_include(<cuda_bf16.h>)
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#endif
