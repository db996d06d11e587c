// Rings of stages in shared memory, which producers fill and consumers empty.
#pragma once

#include "tegula/device/barriers.hpp"

namespace tegula::inline cute {

/// A place in a ring: the stage, and the parity of the lap.
template <uint32_t Stages_>
class PipelineState {
 public:
  static constexpr uint32_t Stages = Stages_;

  PipelineState() = default;
  TEGULA_HOST_DEVICE constexpr PipelineState(int index, uint32_t phase, uint32_t count)
      : index_(index), phase_(phase), count_(count) {}

  TEGULA_HOST_DEVICE constexpr int index() const { return index_; }
  TEGULA_HOST_DEVICE constexpr uint32_t phase() const { return phase_; }
  TEGULA_HOST_DEVICE constexpr uint32_t count() const { return count_; }

  TEGULA_HOST_DEVICE constexpr PipelineState& operator++() {
    ++count_;
    if (++index_ == static_cast<int>(Stages)) {
      index_ = 0;
      phase_ ^= 1;
    }
    return *this;
  }
  TEGULA_HOST_DEVICE constexpr PipelineState& advance(uint32_t steps) {
    count_ += steps;
    phase_ ^= (index_ + steps) / Stages % 2;
    index_ = static_cast<int>((index_ + steps) % Stages);
    return *this;
  }
  TEGULA_HOST_DEVICE constexpr PipelineState& operator+=(uint32_t steps) { return advance(steps); }

 private:
  int index_ = 0;
  uint32_t phase_ = 0;
  uint32_t count_ = 0;
};

/// The first lap of a producer finds every stage free.
template <class Pipeline>
TEGULA_HOST_DEVICE constexpr PipelineState<Pipeline::Stages> make_producer_start_state() {
  return {0, 1, 0};
}

#ifdef __CUDACC__

enum class BarrierStatus : uint32_t { WaitAgain, WaitDone };

/// What an early look at a barrier found, which can spare the wait.
class ArrivalToken {
 public:
  TEGULA_DEVICE ArrivalToken(BarrierStatus status = BarrierStatus::WaitAgain) : status_(status) {}
  TEGULA_DEVICE BarrierStatus get() const { return status_; }
  TEGULA_DEVICE bool operator==(BarrierStatus status) const { return status_ == status; }

 private:
  BarrierStatus status_;
};
using ProducerToken = ArrivalToken;
using ConsumerToken = ArrivalToken;

namespace detail {

/// Each stage has a barrier that says it is full, and one that says it is empty.
template <int Stages_>
class Ring {
 public:
  static constexpr uint32_t Stages = Stages_;
  using PipelineState = cute::PipelineState<Stages>;
  using ProducerBarrierType = uint64_t;
  enum class ThreadCategory { NonParticipant, Producer, Consumer, ProducerConsumer };

  struct SharedStorage {
    uint64_t full[Stages];
    uint64_t empty[Stages];
  };

  TEGULA_DEVICE ProducerToken producer_try_acquire(PipelineState state, bool skip = false) const {
    return token(skip || ClusterBarrier::try_wait(empty(state), state.phase()));
  }
  TEGULA_DEVICE void producer_acquire(PipelineState state, ProducerToken found = {}) const {
    if (found != BarrierStatus::WaitDone) ClusterBarrier::wait(empty(state), state.phase());
  }
  TEGULA_DEVICE uint64_t* producer_get_barrier(PipelineState state) const { return full(state); }

  /// Waits for every stage's release, since a block must outlive the arrivals at its barriers.
  TEGULA_DEVICE void producer_tail(PipelineState state) const {
    for (uint32_t stage = 0; stage < Stages; ++stage, ++state) producer_acquire(state);
  }

  TEGULA_DEVICE ConsumerToken consumer_try_wait(PipelineState state, bool skip = false) const {
    return token(skip || ClusterBarrier::try_wait(full(state), state.phase()));
  }
  TEGULA_DEVICE ConsumerToken consumer_test_wait(PipelineState state, bool skip = false) const {
    return token(skip || ClusterBarrier::test_wait(full(state), state.phase()));
  }
  TEGULA_DEVICE void consumer_wait(PipelineState state, ConsumerToken found = {}) const {
    if (found != BarrierStatus::WaitDone) ClusterBarrier::wait(full(state), state.phase());
  }

 protected:
  TEGULA_DEVICE Ring(SharedStorage& storage, int warp, uint32_t fills, uint32_t releases)
      : storage_(&storage) {
    if (threadIdx.x == warp * NumThreadsPerWarp) {
      for (uint32_t stage = 0; stage < Stages; ++stage) {
        ClusterBarrier::init(storage.full + stage, fills);
        ClusterBarrier::init(storage.empty + stage, releases);
      }
    }
    fence_barrier_init();
  }

  TEGULA_DEVICE uint64_t* full(PipelineState state) const { return storage_->full + state.index(); }
  TEGULA_DEVICE uint64_t* empty(PipelineState state) const {
    return storage_->empty + state.index();
  }

 private:
  static TEGULA_DEVICE ArrivalToken token(bool done) { return static_cast<BarrierStatus>(done); }

  SharedStorage* storage_;
};

}  // namespace detail

/// Threads fill the stages, within one block. The whole block constructs it, then synchronises.
template <int Stages>
class PipelineAsync : public detail::Ring<Stages> {
  using Ring = detail::Ring<Stages>;

 public:
  struct Params {
    typename Ring::ThreadCategory role = Ring::ThreadCategory::NonParticipant;
    uint32_t producer_arv_count = 1;
    uint32_t consumer_arv_count = 1;
    int initializing_warp = 0;
  };

  TEGULA_DEVICE PipelineAsync(typename Ring::SharedStorage& storage, const Params& params)
      : Ring(storage, params.initializing_warp, params.producer_arv_count,
             params.consumer_arv_count) {}

  TEGULA_DEVICE void producer_commit(PipelineState<Stages> state) const {
    ClusterBarrier::arrive(this->full(state));
  }
  TEGULA_DEVICE void consumer_release(PipelineState<Stages> state) const {
    ClusterBarrier::arrive(this->empty(state));
  }
};

/// TMA fills the stages. The blocks in a row or a column of the cluster may load for each other, so
/// a stage is free once all their consumers have released it. Every thread of the cluster
/// constructs it, and then they synchronise.
template <int Stages>
class PipelineTmaAsync : public detail::Ring<Stages> {
  using Ring = detail::Ring<Stages>;

 public:
  struct Params {
    uint32_t transaction_bytes = 0;  ///< that land in one block's stage
    typename Ring::ThreadCategory role = Ring::ThreadCategory::NonParticipant;
    uint32_t is_leader = 0;      ///< true in the producer threads that announce the bytes
    uint32_t num_consumers = 0;  ///< threads in a block
    uint32_t num_producers = 1;  ///< leaders in a block
    int initializing_warp = 0;
  };

  template <class ClusterShape>
  TEGULA_DEVICE PipelineTmaAsync(typename Ring::SharedStorage& storage, const Params& params,
                                 const ClusterShape& cluster)
      : PipelineTmaAsync(storage, params, get<0>(cluster), get<1>(cluster)) {}

  TEGULA_DEVICE void producer_acquire(PipelineState<Stages> state, ProducerToken found = {}) const {
    Ring::producer_acquire(state, found);
    if (is_leader_) ClusterTransactionBarrier::arrive_and_expect_tx(this->full(state), bytes_);
  }
  TEGULA_DEVICE void producer_expect_transaction(PipelineState<Stages> state,
                                                 uint32_t bytes) const {
    if (is_leader_) ClusterTransactionBarrier::expect_transaction(this->full(state), bytes);
  }
  /// TMA itself commits the stage.
  TEGULA_DEVICE void producer_commit(PipelineState<Stages>, uint32_t /*bytes*/ = 0) const {}

  /// Whole warps call it. Each speaks for itself, since it cannot know that the others are done.
  TEGULA_DEVICE void consumer_release(PipelineState<Stages> state) const {
    __syncwarp();
    ClusterBarrier::arrive(this->empty(state), partner_, signals_);
  }

 private:
  TEGULA_DEVICE PipelineTmaAsync(typename Ring::SharedStorage& storage, const Params& params,
                                 int rows, int columns)
      : Ring(storage, params.initializing_warp, params.num_producers,
             (rows + columns - 1) * (params.num_consumers / NumThreadsPerWarp)),
        bytes_(params.transaction_bytes),
        is_leader_(params.is_leader) {
    TEGULA_REQUIRE(params.num_consumers > 0 && params.num_consumers % NumThreadsPerWarp == 0,
                   "%lld consumers are not whole warps", params.num_consumers, 0);
    // Lane i signals block i of this block's layer of the cluster.
    const int lane = canonical_lane_idx(), layer = rows * columns;
    const int rank = block_rank_in_cluster();
    partner_ = rank / layer * layer + lane;
    signals_ = lane < layer && (lane % rows == rank % rows || lane / rows == rank % layer / rows);
  }

  uint32_t bytes_;
  uint32_t partner_;
  bool is_leader_;
  bool signals_;
};

/// TMA empties the stages. The thread that issues the stores calls it.
template <int Stages_, int Unacquired = Stages_ - 1>
class PipelineTmaStore {
 public:
  static constexpr uint32_t Stages = Stages_;
  using PipelineState = cute::PipelineState<Stages>;
  struct Params {
    bool always_wait = false;
  };

  TEGULA_DEVICE PipelineTmaStore(Params params = {}) : params_(params) {}

  TEGULA_DEVICE void producer_acquire(PipelineState state) const {
    if (params_.always_wait || state.count() > Unacquired) tma_store_wait<Unacquired>();
  }
  TEGULA_DEVICE void producer_commit(PipelineState) const { tma_store_arrive(); }
  TEGULA_DEVICE void producer_tail(PipelineState) const { tma_store_wait<0>(); }

 private:
  Params params_;
};

#endif
}  // namespace tegula::inline cute
