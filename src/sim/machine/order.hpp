// What each thread of a warp knows to have happened before it, by the PTX memory model.
#pragma once

#include <unordered_map>

#include "sim/machine/clock.hpp"

namespace tegula::sim {

/// What has been released through each location of memory.
using NearSignals = std::unordered_map<const std::byte*, std::shared_ptr<const Clock>>;
using FarSignals = std::unordered_map<const std::byte*, Far>;

class Order {
 public:
  explicit Order(Warp& warp);
  void start();

  uint32_t agent() const { return agent_; }
  uint32_t now() const { return now_; }
  /// Ends the present moment, and returns it.
  uint32_t tick() { return now_ == UINT32_MAX ? now_ : now_++; }
  /// What all lanes know.
  const Clock& common() const { return common_; }
  /// Whether an access happened before what a lane does next.
  bool follows(uint32_t lane, Stamp stamp) const;
  /// Whether a proxy fence lies between such an access and the lane.
  bool follows_through_proxy(uint32_t lane, Stamp stamp, Space space) const;

  void release(Mask lanes, Clock& into);
  void acquire(Mask lanes, const Clock& from);
  /// The same for operations that may be relaxed: they act through an earlier or a later fence.
  /// That fence must span `reach`, which is the block or the cluster.
  void release(Mask lanes, Clock& into, Ordering ordering, Scope reach);
  void acquire(Mask lanes, const Clock& from, Ordering ordering, Scope reach);
  void learn(Mask lanes, uint32_t agent, const Known& known) {
    clock_of(lanes).learn(agent, known);
  }
  /// Each of the lanes learns all that the others know and have done.
  void synchronize(Mask lanes);
  void fence(Mask lanes, Ordering ordering);
  bool has_fenced_far() const { return static_cast<bool>(fenced_far_); }
  /// Generic space stands for all memory.
  void proxy_fence(Mask lanes, Space space);

  /// A strong write to, or read of, `hosts[lane]`.
  void publish(Mask lanes, std::byte* const* hosts, Ordering ordering);
  void observe(Mask lanes, std::byte* const* hosts, Ordering ordering);

 private:
  /// The block, and the cluster if that is more, as far as a scope spans them.
  std::span<const Scope> near_scopes(Scope scope) const;
  size_t level(Scope reach) const { return near_scopes(reach).size() - 1; }
  NearSignals& signals(Scope reach) const;
  Clock& clock_of(Mask lanes);
  template <class Test>
  bool any_clock(uint32_t lane, Test test) const;

  Warp& warp_;
  uint32_t agent_, now_ = 1;
  Clock common_;
  std::vector<std::pair<Mask, Clock>> partial_;   ///< What only some lanes know.
  std::array<Clock, 2> fenced_, awaiting_fence_;  ///< By level.
  Far fenced_far_, awaiting_far_fence_;
};

}  // namespace tegula::sim
