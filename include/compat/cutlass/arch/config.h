// The macros by which programs ask what the toolkit and the target can do.
#pragma once

#include "tegula/config.hpp"

// SUPPORTED speaks of the toolkit, so host code sees it too. ENABLED speaks of this device pass.
#ifdef __CUDACC__
#define CUTLASS_ARCH_MMA_SM80_SUPPORTED 1
#define CUTLASS_ARCH_MMA_SM89_SUPPORTED 1
#define CUTLASS_ARCH_MMA_SM90_SUPPORTED 1
#endif

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
#define CUTE_ARCH_MMA_SM80_ENABLED 1
#define CUTE_ARCH_CP_ASYNC_SM80_ENABLED 1
#endif
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
#define CUTE_ARCH_TMA_SM90_ENABLED 1
#define CUTE_ARCH_CLUSTER_SM90_ENABLED 1
#endif
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#define CUTE_ARCH_MMA_SM90A_ENABLED 1
#define CUTLASS_ARCH_MMA_SM90_ENABLED 1
#define CUTLASS_ARCH_MMA_SM90A_ENABLED 1
#endif

#ifdef __CUDA_ARCH__
#define CUTLASS_GRID_CONSTANT __grid_constant__
#else
#define CUTLASS_GRID_CONSTANT
#endif
