#include "sim/machine/order.hpp"

#include <algorithm>

#include "sim/machine/cluster.hpp"

namespace tegula::sim {
namespace {

constexpr size_t kMostPartialClocks = 40;

/// Joins `added` into the signal of each lane's location. Neighbours mostly share their signal.
template <class Signals, class Pointer, class Join>
void add_signal(Signals& signals, Mask lanes, std::byte* const* hosts, const Pointer& added,
                Join join) {
  Pointer before{}, after = added;
  for (uint32_t lane : each(lanes)) {
    Pointer& signal = signals[hosts[lane]];
    if (signal == after) continue;
    if (signal != before) {
      before = signal;
      after = signal ? join(signal, added) : added;
    }
    signal = after;
  }
}

template <class Signals, class Visit>
void for_each_signal(const Signals& signals, Mask lanes, std::byte* const* hosts, Visit visit) {
  if (signals.empty()) return;
  const typename Signals::mapped_type* last = nullptr;
  for (uint32_t lane : each(lanes)) {
    auto found = signals.find(hosts[lane]);
    if (found == signals.end() || (last && found->second == *last)) continue;
    last = &found->second;
    visit(found->second);
  }
}

}  // namespace

Order::Order(Warp& warp)
    : warp_(warp),
      agent_(warp.grid.numbering.agent(warp.block.rank, Numbering::Stream::warp, warp.index)) {}

void Order::start() {
  now_ = 1;
  partial_.clear();
  for (Clock* clock :
       {&common_, &fenced_[0], &fenced_[1], &awaiting_fence_[0], &awaiting_fence_[1]})
    clock->clear();
  fenced_far_ = awaiting_far_fence_ = {};
}

std::span<const Scope> Order::near_scopes(Scope scope) const {
  static constexpr Scope kScopes[] = {Scope::block, Scope::cluster};
  return {kScopes, scope == Scope::block || volume(warp_.grid.cluster) == 1 ? 1u : 2u};
}

NearSignals& Order::signals(Scope reach) const {
  return reach == Scope::block ? warp_.block.signals : warp_.cluster.signals;
}

template <class Test>
bool Order::any_clock(uint32_t lane, Test test) const {
  return test(common_) || std::any_of(partial_.begin(), partial_.end(), [&](const auto& entry) {
           return (entry.first & lane_bit(lane)) && test(entry.second);
         });
}

bool Order::follows(uint32_t lane, Stamp stamp) const {
  const Numbering& numbering = warp_.grid.numbering;
  uint64_t first = warp_.cluster.first_agent;
  return numbering.thread(stamp) == (first + agent_) * kLanes + lane ||
         any_clock(lane, [&](const Clock& clock) { return clock.covers(numbering, first, stamp); });
}

bool Order::follows_through_proxy(uint32_t lane, Stamp stamp, Space space) const {
  const Numbering& numbering = warp_.grid.numbering;
  uint64_t agent = numbering.agent_of(stamp), near = agent - warp_.cluster.first_agent;
  if (!numbering.is_warp(numbering.near_agent(agent))) return true;
  return any_clock(lane, [&](const Clock& clock) {
    Known known = near < clock.near.size() ? clock.near[near] : Known{};
    if (space != Space::global) return known.proxied_shared >= numbering.time(stamp);
    return known.proxied_global >= numbering.time(stamp) ||
           clock.far.covers_through_proxy(numbering, stamp);
  });
}

Clock& Order::clock_of(Mask lanes) {
  if (!(warp_.live() & ~lanes)) return common_;
  for (auto& [owners, clock] : partial_)
    if (owners == lanes) return clock;
  if (partial_.size() < kMostPartialClocks) return partial_.emplace_back(lanes, Clock{}).second;
  partial_.back().first |= lanes;
  return partial_.back().second;
}

void Order::release(Mask lanes, Clock& into) {
  into.join(common_);
  for (const auto& [owners, clock] : partial_)
    if (owners & lanes) into.join(clock);
  into.learn(agent_, Known::of(lanes, warp_.live(), tick()));
}

void Order::acquire(Mask lanes, const Clock& from) {
  if (!from.empty()) clock_of(lanes).join(from);
}

void Order::release(Mask lanes, Clock& into, Ordering ordering, Scope reach) {
  if (ordering.releases)
    release(lanes, into);
  else
    into.join(fenced_[level(reach)]);
}

void Order::acquire(Mask lanes, const Clock& from, Ordering ordering, Scope reach) {
  if (ordering.acquires)
    acquire(lanes, from);
  else
    awaiting_fence_[level(reach)].join(from);
}

void Order::synchronize(Mask lanes) {
  if (warp_.live() & ~lanes) {
    Clock together;
    release(lanes, together);
    return acquire(lanes, together);
  }
  for (const auto& [owners, clock] : partial_) common_.join(clock);
  partial_.clear();
  common_.learn(agent_, {tick()});
}

void Order::fence(Mask lanes, Ordering ordering) {
  bool far = ordering.scope == Scope::grid;
  if (ordering.acquires) {
    for (Scope reach : near_scopes(ordering.scope)) acquire(lanes, awaiting_fence_[level(reach)]);
    if (far) acquire(lanes, {{}, awaiting_far_fence_});
  }
  if (!ordering.releases) return;
  for (Scope reach : near_scopes(ordering.scope)) release(lanes, fenced_[level(reach)]);
  if (far && warp_.grid.kernel.blocks_communicate)
    fenced_far_ = fenced_[0].exported(warp_.grid.numbering, warp_.cluster.first_agent);
}

void Order::proxy_fence(Mask lanes, Space space) {
  Clock known;
  release(lanes, known);
  bool shared = space != Space::global, global = space == Space::global || space == Space::generic;
  for (Known& agent : known.near) {
    uint32_t time = std::max(agent.all, agent.some);
    agent = {.proxied_shared = shared ? time : 0, .proxied_global = global ? time : 0};
  }
  if (global) known.far.proxied = known.far.known;
  acquire(lanes, known);
}

void Order::publish(Mask lanes, std::byte* const* hosts, Ordering ordering) {
  if (!ordering.releases && fenced_[0].empty()) return;
  auto released = std::make_shared<Clock>();
  release(lanes, *released, ordering, Scope::block);
  for (Scope reach : near_scopes(ordering.scope)) {
    if (reach != Scope::block && !ordering.releases)
      released = std::make_shared<Clock>(fenced_[level(reach)]);
    add_signal(signals(reach), lanes, hosts, std::shared_ptr<const Clock>(released),
               [](const auto& a, const auto& b) {
                 auto both = std::make_shared<Clock>(*a);
                 both->join(*b);
                 return std::shared_ptr<const Clock>(both);
               });
  }
  if (ordering.scope != Scope::grid || warp_.cluster.global.shared_by_threads()) return;
  Far far = ordering.releases ? released->exported(warp_.grid.numbering, warp_.cluster.first_agent)
                              : fenced_far_;
  if (far)
    add_signal(warp_.cluster.global.signals, lanes, hosts, far,
               [](const Far& a, const Far& b) { return joined(a, b); });
}

void Order::observe(Mask lanes, std::byte* const* hosts, Ordering ordering) {
  for (Scope reach : near_scopes(ordering.scope))
    for_each_signal(signals(reach), lanes, hosts,
                    [&](const auto& clock) { acquire(lanes, *clock, ordering, reach); });
  if (ordering.scope != Scope::grid) return;
  for_each_signal(warp_.cluster.global.signals, lanes, hosts, [&](const Far& far) {
    if (ordering.acquires)
      acquire(lanes, {{}, far});
    else
      awaiting_far_fence_ = joined(awaiting_far_fence_, far);
  });
}

}  // namespace tegula::sim
