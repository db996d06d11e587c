// CuTe's namespace and macros.
#pragma once

#include "cutlass/arch/config.h"
#include "tegula/numbers.hpp"

namespace cute {
using namespace tegula::cute;
}

#define CUTE_HOST_DEVICE TEGULA_HOST_DEVICE
#define CUTE_DEVICE TEGULA_DEVICE
#define CUTE_HOST inline
#define CUTE_INLINE_CONSTANT TEGULA_CONSTANT
#define CUTE_UNROLL TEGULA_UNROLL
#define CUTE_NO_UNROLL TEGULA_NO_UNROLL
#define CUTE_GRID_CONSTANT CUTLASS_GRID_CONSTANT
#define CUTE_STATIC_V(value_) decltype(value_)::value
#define CUTE_STATIC_ASSERT static_assert
#define CUTE_STATIC_ASSERT_V(condition, ...) \
  static_assert(decltype(condition)::value __VA_OPT__(, ) __VA_ARGS__)

#ifndef __CUDACC_RTC__
#include <stdio.h>
#include <stdlib.h>

/// Ends the program if a call of the CUDA runtime fails.
#define CUTE_CHECK_ERROR(call)                                             \
  do {                                                                     \
    const cudaError_t cute_error = (call);                                 \
    if (cute_error == cudaSuccess) break;                                  \
    fprintf(stderr, "%s:%d: %s gave %s: %s\n", __FILE__, __LINE__, #call,  \
            cudaGetErrorName(cute_error), cudaGetErrorString(cute_error)); \
    exit(EXIT_FAILURE);                                                    \
  } while (false)
#define CUTE_CHECK_LAST()                      \
  do {                                         \
    CUTE_CHECK_ERROR(cudaPeekAtLastError());   \
    CUTE_CHECK_ERROR(cudaDeviceSynchronize()); \
  } while (false)
#endif
