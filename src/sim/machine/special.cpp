#include "sim/machine/special.hpp"

#include "sim/machine/cluster.hpp"

namespace tegula::sim {
namespace {

enum Varies { by_lane, by_warp, by_block };

struct Special {
  std::string_view name;
  bool has_components;
  Varies varies;
  Dim3 (*read)(const Warp& warp, uint32_t lane);
};

using W = const Warp&;

constexpr Special kSpecials[] = {
    {"%tid", true, by_lane,
     [](W w, uint32_t lane) { return coordinate(w.thread(lane), w.grid.launch.block); }},
    {"%ntid", true, by_warp, [](W w, uint32_t) { return w.grid.launch.block; }},
    {"%ctaid", true, by_block, [](W w, uint32_t) { return w.block.position; }},
    {"%nctaid", true, by_warp, [](W w, uint32_t) { return w.grid.launch.grid; }},
    {"%clusterid", true, by_block, [](W w, uint32_t) { return w.cluster.position; }},
    {"%nclusterid", true, by_warp, [](W w, uint32_t) { return w.grid.clusters(); }},
    {"%cluster_ctaid", true, by_warp,
     [](W w, uint32_t) { return coordinate(w.block.rank, w.grid.cluster); }},
    {"%cluster_nctaid", true, by_warp, [](W w, uint32_t) { return w.grid.cluster; }},
    {"%cluster_ctarank", false, by_warp, [](W w, uint32_t) { return Dim3{w.block.rank}; }},
    {"%cluster_nctarank", false, by_warp,
     [](W w, uint32_t) { return Dim3{uint32_t(volume(w.grid.cluster))}; }},
    {"%is_explicit_cluster", false, by_warp,
     [](W w, uint32_t) { return Dim3{w.grid.launch.cluster || w.grid.kernel.required_cluster}; }},
    {"%laneid", false, by_lane, [](W, uint32_t lane) { return Dim3{lane}; }},
    {"%lanemask_eq", false, by_lane, [](W, uint32_t lane) { return Dim3{1u << lane}; }},
    {"%lanemask_lt", false, by_lane, [](W, uint32_t lane) { return Dim3{(1u << lane) - 1}; }},
    {"%lanemask_le", false, by_lane, [](W, uint32_t lane) { return Dim3{(2u << lane) - 1}; }},
    {"%lanemask_gt", false, by_lane, [](W, uint32_t lane) { return Dim3{-(2u << lane)}; }},
    {"%lanemask_ge", false, by_lane, [](W, uint32_t lane) { return Dim3{-(1u << lane)}; }},
    {"%warpid", false, by_warp, [](W w, uint32_t) { return Dim3{w.index}; }},
    {"%nwarpid", false, by_warp, [](W, uint32_t) { return Dim3{64}; }},
    {"%smid", false, by_block,
     [](W w, uint32_t) {
       return Dim3{
           uint32_t((w.cluster.number * volume(w.grid.cluster) + w.block.rank) % kMultiprocessors)};
     }},
    {"%nsmid", false, by_warp, [](W, uint32_t) { return Dim3{kMultiprocessors}; }},
    {"%aggr_smem_size", false, by_warp,
     [](W w, uint32_t) { return Dim3{uint32_t(kSharedStart + w.grid.all_shared.bytes)}; }},
    {"%envreg1", false, by_warp,
     [](W w, uint32_t) { return Dim3{uint32_t(w.grid.launch.grid_workspace >> 32)}; }},
    {"%envreg2", false, by_warp,
     [](W w, uint32_t) { return Dim3{uint32_t(w.grid.launch.grid_workspace)}; }},
    {"%gridid", false, by_warp, [](W, uint32_t) { return Dim3{1}; }},
    {"%dynamic_smem_size", false, by_warp,
     [](W w, uint32_t) { return Dim3{w.grid.launch.dynamic_shared_bytes}; }},
    {"%total_smem_size", false, by_warp,
     [](W w, uint32_t) { return Dim3{uint32_t(w.grid.all_shared.bytes)}; }},
};

constexpr uint64_t kTicksPerReading = 1000;

}  // namespace

std::optional<uint32_t> find_special(std::string_view name, char component) {
  for (uint32_t i = 0; i < std::size(kSpecials); ++i) {
    if (kSpecials[i].name != name) continue;
    if (!kSpecials[i].has_components && !component) return i * 3;
    if (kSpecials[i].has_components && component >= 'x' && component <= 'z')
      return i * 3 + component - 'x';
  }
  return std::nullopt;
}

bool differs_between_blocks(uint64_t special) { return kSpecials[special / 3].varies == by_block; }

void fill_special(Warp& warp, uint64_t special, Slot slot) {
  const Special& entry = kSpecials[special / 3];
  auto read = [&](uint32_t lane) {
    Dim3 value = entry.read(warp, lane);
    return std::array{value.x, value.y, value.z}[special % 3];
  };
  if (entry.varies != by_lane) return warp.fill(slot, read(0));
  for (uint32_t lane = 0; lane < kLanes; ++lane) warp[slot][lane] = read(lane);
}

std::optional<uint32_t> find_reserved_shared(std::string_view name) {
  constexpr std::pair<std::string_view, uint32_t> kOffsets[] = {
      {"%reserved_smem_offset_begin", 0},
      {"%reserved_smem_offset_0", 0},
      {"%reserved_smem_offset_1", 64},
      {"%reserved_smem_offset_end", kSharedStart}};
  for (auto [spelling, offset] : kOffsets)
    if (spelling == name) return offset;
  return std::nullopt;
}

bool is_clock(std::string_view name) {
  return name == "%clock" || name == "%clock_hi" || name == "%clock64" || name == "%globaltimer" ||
         name == "%globaltimer_lo" || name == "%globaltimer_hi";
}

void read_clock(Warp& warp, const Instruction& instruction, Mask lanes) {
  // When all threads have long been polling, an hour goes by and then the clock stops. So a
  // time-out fires, and a loop that only backs off by the clock is seen to repeat.
  constexpr uint64_t kPatience = 4096, kDoublings = 32;
  uint64_t overdue = std::max(warp.cluster.idle_rounds, kPatience) - kPatience;
  if (overdue < kDoublings) warp.clock += kTicksPerReading << overdue;
  for (uint32_t lane : each(lanes)) warp.set_wide(instruction.slots[0], lane, warp.clock);
}

}  // namespace tegula::sim
