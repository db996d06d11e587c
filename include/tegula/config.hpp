// The macros with which the C++ library builds for the host, for the device and under NVRTC.
#pragma once

#if __cplusplus < 202002L
#error "Tegula needs C++20: pass -std=c++20"
#endif

// TEGULA_HOST_DEVICE and TEGULA_DEVICE mark functions that always vanish into their callers.
// TEGULA_CONSTANT marks a namespace-scope object that both sides may pass by reference.
#ifdef __CUDACC__
#define TEGULA_HOST_DEVICE __host__ __device__ __forceinline__
#define TEGULA_DEVICE __device__ __forceinline__
#define TEGULA_OUT_OF_LINE __host__ __device__ __noinline__ inline
#else
#define TEGULA_HOST_DEVICE inline
#define TEGULA_DEVICE inline
#define TEGULA_OUT_OF_LINE inline
#endif

#ifdef __CUDA_ARCH__
#define TEGULA_CONSTANT static constexpr __device__
#define TEGULA_UNROLL _Pragma("unroll")
#define TEGULA_NO_UNROLL _Pragma("unroll 1")
#else
#define TEGULA_CONSTANT inline constexpr
#define TEGULA_UNROLL
#define TEGULA_NO_UNROLL
#endif

// Precedes a function that calls the user's, which may exist on one side only.
#ifdef __NVCC__
#define TEGULA_CALLS_BACK _Pragma("nv_exec_check_disable")
#else
#define TEGULA_CALLS_BACK
#endif
