#include "sim/machine/map_fences.hpp"

#include <algorithm>

#include "sim/machine/races.hpp"
#include "sim/tensor_map.hpp"

namespace tegula::sim {
namespace {

std::vector<Stamp> writes_of(Warp& warp, const Place& map) {
  return RaceCheck(warp, Actor::thread(warp)).last_writes(map, sizeof(TensorMap));
}

bool is_released(const Warp& warp, Stamp write) {
  const Cluster& cluster = warp.cluster;
  const Numbering& numbering = warp.grid.numbering;
  return cluster.released_maps.covers(numbering, cluster.first_agent, write) ||
         (!cluster.global.shared_by_threads() &&
          cluster.global.released_maps.covers(numbering, write));
}

bool is_acquired(const Warp& warp, uint32_t lane, const Place& map,
                 const std::vector<Stamp>& writes) {
  auto found = warp.block.acquired_maps.find(map.host);
  if (found == warp.block.acquired_maps.end() || found->second.writes != writes) return false;
  for (auto [stamp, lanes] : found->second.fences)
    for (uint32_t fencer : each(lanes))
      if (warp.order.follows(lane, stamp + fencer)) return true;
  return false;
}

}  // namespace

void release_maps(Warp& warp, Mask lanes) {
  Cluster& cluster = warp.cluster;
  warp.order.release(lanes, cluster.released_maps);
  if (!warp.grid.kernel.blocks_communicate || cluster.global.shared_by_threads()) return;
  Far& far = cluster.global.released_maps;
  far = joined(far, cluster.released_maps.exported(warp.grid.numbering, cluster.first_agent));
}

void acquire_map(Warp& warp, Mask lanes, const Place& map) {
  std::vector<Stamp> writes = writes_of(warp, map);
  for (Stamp write : writes)
    for (uint32_t lane : each(lanes))
      if (!warp.order.follows(lane, write) || !is_released(warp, write)) lanes &= ~lane_bit(lane);
  if (writes.empty() || !lanes) return;
  Block::AcquiredMap& acquired = warp.block.acquired_maps[map.host];
  if (acquired.writes != writes) acquired = {std::move(writes)};
  // The tick gives any later write of this warp another stamp.
  const Numbering& numbering = warp.grid.numbering;
  Stamp mine = numbering.stamp(warp.cluster.first_agent + warp.order.agent(), warp.order.tick(),
                               warp.pc(), Strength::weak);
  for (auto [stamp, earlier] : acquired.fences)
    if (numbering.agent_of(stamp) == numbering.agent_of(mine)) lanes &= ~earlier;
  if (lanes) acquired.fences.emplace_back(mine, lanes);
}

void use_map(Warp& warp, uint32_t lane, const Place& map) {
  if (!map.shadowed) return;
  RaceCheck races(warp, {warp.map_reads.agent(), warp.map_reads.issue()});
  races.read(lane, map, map.host, sizeof(TensorMap));
  races.finish();

  std::vector<Stamp> writes = writes_of(warp, map);
  if (writes.empty() || is_acquired(warp, lane, map, writes)) return;
  auto unreleased = std::find_if(writes.begin(), writes.end(),
                                 [&](Stamp write) { return !is_released(warp, write); });
  bool released = unreleased == writes.end();
  Stamp write = released ? writes.front() : *unreleased;
  if (warp.judge(FaultKind::async_hazard, &warp.grid.kernel.code[warp.grid.numbering.pc(write)]) ==
      Verdict::ignore)
    return;
  auto [tensor, where] = name_place(*map.region, map.offset);
  Fault fault = warp.describe(FaultKind::async_hazard, lane_bit(lane),
                              join({"a tensor copy uses a map in `", tensor, "` that was not ",
                                    released ? "acquired" : "released", " after it was written"}),
                              where);
  fault.tensor = tensor;
  fault.notes.push_back(describe_stamp(warp, write));
  fault.notes.back().text +=
      released ? " wrote it here; no fence.proxy.tensormap::generic.acquire in the copy's block "
                 "comes between its release and the copy"
               : " wrote it here, with no fence.proxy.tensormap::generic.release after it";
  warp.report(std::move(fault));
}

}  // namespace tegula::sim
