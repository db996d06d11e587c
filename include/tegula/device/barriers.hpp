// Barriers in shared memory that count arrivals and bytes, and barriers for part of a block.
#pragma once

#include "tegula/device/cluster.hpp"
#include "tegula/device/fences.hpp"

#ifdef __CUDACC__
namespace tegula::inline cute {

/// An mbarrier. Each operation is also a static function of the barrier's address.
class ClusterBarrier {
 public:
  using ValueType = uint64_t;

  static TEGULA_DEVICE void init(const ValueType* barrier, uint32_t arrivals) {
    TEGULA_SM80_ASM("mbarrier.init.shared.b64 [%0], %1;" ::"r"(cast_smem_ptr_to_uint(barrier)),
                    "r"(arrivals) : "memory");
  }

  /// Waits until the phase of this parity has ended.
  static TEGULA_DEVICE void wait(const ValueType* barrier, uint32_t phase) {
    // A loop in C++ would make the compiler treat the warp as diverged.
    TEGULA_SM90_ASM(
        "{ .reg .pred p;\n"
        "waiting: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1;\n"
        "@!p bra waiting; }" ::"r"(cast_smem_ptr_to_uint(barrier)),
        "r"(phase) : "memory");
  }

  /// Whether the phase has ended. `try_wait` may wait a little for that.
  static TEGULA_DEVICE bool try_wait(const ValueType* barrier, uint32_t phase) {
    uint32_t ended = 0;
    TEGULA_SM90_ASM(
        "{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, "
        "p; }" : "=r"(ended) : "r"(cast_smem_ptr_to_uint(barrier)),
        "r"(phase) : "memory");
    return ended;
  }
  static TEGULA_DEVICE bool test_wait(const ValueType* barrier, uint32_t phase, uint32_t when = 1) {
    uint32_t ended = 0;
    if (!when) return false;
    TEGULA_SM80_ASM(
        "{ .reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; "
        "}" : "=r"(ended) : "r"(cast_smem_ptr_to_uint(barrier)),
        "r"(phase) : "memory");
    return ended;
  }

  static TEGULA_DEVICE void arrive(const ValueType* barrier) {
    TEGULA_SM80_ASM(
        "mbarrier.arrive.shared.b64 _, [%0];" ::"r"(cast_smem_ptr_to_uint(barrier)) : "memory");
  }
  /// Arrives at the same barrier of a block of the cluster.
  static TEGULA_DEVICE void arrive(const ValueType* barrier, uint32_t block, uint32_t when) {
    if (!when) return;
    TEGULA_SM90_ASM("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(
        set_block_rank(cast_smem_ptr_to_uint(barrier), block)) : "memory");
  }

  static TEGULA_DEVICE void invalidate(const ValueType* barrier) {
    TEGULA_SM80_ASM(
        "mbarrier.inval.shared.b64 [%0];" ::"r"(cast_smem_ptr_to_uint(barrier)) : "memory");
  }

  TEGULA_DEVICE void init(uint32_t arrivals) const { init(&state_, arrivals); }
  TEGULA_DEVICE void wait(uint32_t phase) const { wait(&state_, phase); }
  TEGULA_DEVICE bool try_wait(uint32_t phase) const { return try_wait(&state_, phase); }
  TEGULA_DEVICE bool test_wait(uint32_t phase, uint32_t when = 1) const {
    return test_wait(&state_, phase, when);
  }
  TEGULA_DEVICE void arrive() const { arrive(&state_); }
  TEGULA_DEVICE void arrive(uint32_t block, uint32_t when = 1) const {
    arrive(&state_, block, when);
  }

 protected:
  ValueType state_;
};

/// Its phase ends only once the expected bytes have landed, too.
struct ClusterTransactionBarrier : ClusterBarrier {
  static TEGULA_DEVICE void arrive_and_expect_tx(const ValueType* barrier, uint32_t bytes) {
    TEGULA_SM90_ASM("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(
                        cast_smem_ptr_to_uint(barrier)),
                    "r"(bytes) : "memory");
  }
  static TEGULA_DEVICE void arrive_and_expect_tx(const ValueType* barrier, uint32_t bytes,
                                                 uint32_t block, uint32_t when) {
    if (!when) return;
    TEGULA_SM90_ASM("mbarrier.arrive.expect_tx.shared::cluster.b64 _, [%0], %1;" ::"r"(
                        set_block_rank(cast_smem_ptr_to_uint(barrier), block)),
                    "r"(bytes) : "memory");
  }
  static TEGULA_DEVICE void expect_transaction(const ValueType* barrier, uint32_t bytes) {
    TEGULA_SM90_ASM(
        "mbarrier.expect_tx.shared::cta.b64 [%0], %1;" ::"r"(cast_smem_ptr_to_uint(barrier)),
        "r"(bytes) : "memory");
  }

  TEGULA_DEVICE void arrive_and_expect_tx(uint32_t bytes) const {
    arrive_and_expect_tx(&state_, bytes);
  }
  TEGULA_DEVICE void arrive_and_expect_tx(uint32_t bytes, uint32_t block, uint32_t when = 1) const {
    arrive_and_expect_tx(&state_, bytes, block, when);
  }
  TEGULA_DEVICE void expect_transaction(uint32_t bytes) const {
    expect_transaction(&state_, bytes);
  }
};

/// Comes between the initialisation of barriers and a relaxed arrival of the cluster.
TEGULA_DEVICE void fence_barrier_init() {
  TEGULA_SM90_ASM("fence.mbarrier_init.release.cluster;" :: : "memory");
}
TEGULA_DEVICE void fence_view_async_shared() { tma_store_fence(); }

TEGULA_DEVICE void initialize_barrier(uint64_t& barrier, int arrivals = 1) {
  ClusterBarrier::init(&barrier, arrivals);
}
TEGULA_DEVICE void set_barrier_transaction_bytes(uint64_t& barrier, uint32_t bytes) {
  ClusterTransactionBarrier::arrive_and_expect_tx(&barrier, bytes);
}
TEGULA_DEVICE void wait_barrier(uint64_t& barrier, int phase) {
  ClusterBarrier::wait(&barrier, phase);
}
TEGULA_DEVICE void arrive_barrier(uint64_t& barrier) { ClusterBarrier::arrive(&barrier); }

/// A barrier for some whole warps. Users have 8, which are none of them that of `__syncthreads`.
class NamedBarrier {
 public:
  TEGULA_DEVICE NamedBarrier(uint32_t threads, uint32_t id = 0) : threads_(threads), id_(id) {}

  static TEGULA_DEVICE void sync(uint32_t threads, uint32_t id) {
    asm volatile("bar.sync %0, %1;" ::"r"(id + kReserved), "r"(threads) : "memory");
  }
  static TEGULA_DEVICE void arrive(uint32_t threads, uint32_t id) {
    asm volatile("bar.arrive %0, %1;" ::"r"(id + kReserved), "r"(threads) : "memory");
  }
  static TEGULA_DEVICE void arrive_and_wait(uint32_t threads, uint32_t id) { sync(threads, id); }

  TEGULA_DEVICE void sync() const { sync(threads_, id_); }
  TEGULA_DEVICE void arrive() const { arrive(threads_, id_); }
  TEGULA_DEVICE void arrive_and_wait() const { sync(); }

 private:
  static constexpr uint32_t kReserved = 8;
  uint32_t threads_;
  uint32_t id_;
};

}  // namespace tegula::inline cute
#endif
