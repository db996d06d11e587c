// Groups asynchronous copies and products, and waits for them.
//
// A wait with `Pending` returns once at most that many of the latest groups are unfinished.
#pragma once

#include "tegula/device/target.hpp"

#ifdef __CUDACC__
namespace tegula::inline cute {

/// Closes a group of `cp.async` copies. Before Ampere there are none to wait for.
TEGULA_HOST_DEVICE void cp_async_fence() {
#if TEGULA_SM >= 80
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

/// With 0, it also waits for copies in no group yet.
template <int Pending>
TEGULA_HOST_DEVICE void cp_async_wait() {
#if TEGULA_SM >= 80
  if constexpr (Pending == 0) {
    asm volatile("cp.async.wait_all;" ::: "memory");
  } else {
    asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
  }
#endif
}
template <class Pending>
TEGULA_HOST_DEVICE void cp_async_wait(Pending) {
  cp_async_wait<Pending::value>();
}

/// Lets TMA and wgmma see this thread's earlier stores to shared memory.
TEGULA_HOST_DEVICE void tma_store_fence() {
  TEGULA_SM90_ASM("fence.proxy.async.shared::cta;" :: : "memory");
}
/// Closes a group of TMA stores.
TEGULA_HOST_DEVICE void tma_store_arrive() {
  TEGULA_SM90_ASM("cp.async.bulk.commit_group;" :: : "memory");
}
/// Waits only until the shared memory has been read.
template <int Pending>
TEGULA_HOST_DEVICE void tma_store_wait() {
  TEGULA_SM90_ASM("cp.async.bulk.wait_group.read %0;" ::"n"(Pending) : "memory");
}

/// Comes before the first wgmma, and after any other use of its registers.
TEGULA_HOST_DEVICE void warpgroup_arrive() {
  TEGULA_SM90A_ASM("wgmma.fence.sync.aligned;" :: : "memory");
}
TEGULA_HOST_DEVICE void warpgroup_commit_batch() {
  TEGULA_SM90A_ASM("wgmma.commit_group.sync.aligned;" :: : "memory");
}
template <int Pending>
TEGULA_HOST_DEVICE void warpgroup_wait() {
  TEGULA_SM90A_ASM("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

/// Keeps the compiler from moving a use of the register across this point.
TEGULA_DEVICE void warpgroup_fence_operand(float& value) {
  asm volatile("" : "+f"(value)::"memory");
}
TEGULA_DEVICE void warpgroup_fence_operand(uint32_t& value) {
  asm volatile("" : "+r"(value)::"memory");
}

}  // namespace tegula::inline cute
#endif
