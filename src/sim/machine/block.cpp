#include <algorithm>

#include "sim/machine/cluster.hpp"

namespace tegula::sim {

Block::Block(Cluster& cluster, uint32_t rank)
    : cluster(cluster),
      rank(rank),
      shared(2 * round_up(kSharedStart + cluster.grid.all_shared.bytes, ShadowPage::kBytes)),
      shadow(shared.size() / 2 / ShadowPage::kBytes) {
  for (uint32_t index = 0; index * kLanes < volume(cluster.grid.launch.block); ++index)
    warps.emplace_back(*this, index);
}

void Block::start() {
  position = cluster.grid.block_position(cluster.number, rank);
  std::memset(shared.data(), static_cast<int>(kUnwritten), shared.size());
  for (size_t half : {size_t{0}, shared.size() / 2}) std::memset(&shared[half], 0, kSharedStart);
  for (ShadowPage& page : shadow) page.clear();
  if (!signals.empty()) signals = {};
  acquired_maps.clear();
  fenced_arrivals.clear();
  mbarriers.clear();
  mbarrier_agents_.clear();
  barriers_ = {};
  for (Clock& clock : barrier_clocks_) clock.clear();
  exits.clear();
  skips.start(warps.size());
  visits = {};
  live_warps_ = warps.size();
  for (Warp& warp : warps) warp.start();
}

std::pair<uint32_t, uint32_t> Block::issue_for_mbarrier(uint32_t offset) {
  size_t index = std::find_if(mbarrier_agents_.begin(), mbarrier_agents_.end(),
                              [&](auto entry) { return entry.first == offset; }) -
                 mbarrier_agents_.begin();
  if (index == Numbering::kMbarrierAgents) index = offset / 8 % Numbering::kMbarrierAgents;
  if (index == mbarrier_agents_.size()) mbarrier_agents_.emplace_back(offset, 0);
  return {cluster.grid.numbering.agent(rank, Numbering::Stream::mbarriers, index),
          ++mbarrier_agents_[index].second};
}

uint32_t Block::needed(const Barrier& barrier) const {
  bool whole_block = barrier.threads == 0 || barrier.threads == warps.size() * kLanes;
  return whole_block ? live_warps_ * kLanes : barrier.threads;
}

void Block::arrive(Warp& warp, Mask lanes, uint32_t number, uint32_t threads, Mask yes,
                   Arrival arrival) {
  if (number >= kBarriers || threads % kLanes != 0)
    warp.fail(FaultKind::bad_operand, lanes, {"bad barrier"},
              {"barrier ", number, " for ", threads,
               " threads; barriers go up to 15, counts in steps of 32"});
  Barrier& barrier = barriers_[number];
  if (barrier.votes != 0 && needed(barrier) != needed({threads}))
    warp.fail(FaultKind::bad_operand, lanes, {"threads disagree on the size of barrier ", number},
              {"it is for ", needed({threads}), " threads here, and for ", needed(barrier),
               " where others arrived"});
  const Instruction* other = warp.at_barrier[number] ? warp.barrier_instruction : nullptr;
  if (arrival.aligned && other && other != &warp.instruction() &&
      warp.judge(FaultKind::divergent_barrier, other) != Verdict::ignore) {
    Fault fault = warp.describe(FaultKind::divergent_barrier, lanes,
                                "the threads of a warp wait at different barrier instructions");
    fault.notes.push_back(
        {cluster.grid.source(*other),
         join({"thread ", warp.thread(first_lane(warp.at_barrier[number])), " waits here"})});
    warp.report(std::move(fault));
  }
  warp.barrier_instruction = arrival.aligned ? &warp.instruction() : nullptr;
  barrier.threads = threads;
  barrier.yes += std::popcount(yes & lanes);
  barrier.votes += std::popcount(lanes);
  if (arrival.waits) warp.park(lanes, Wait::barrier, number);
  warp.at_barrier[number] |= lanes;
  count_warp(warp, number);
  cluster.note_progress();
}

void Block::count_warp(Warp& warp, uint32_t number) {
  if (!warp.at_barrier[number] || warp.at_barrier[number] != warp.live()) return;
  warp.at_barrier[number] = 0;
  warp.order.synchronize(warp.live());
  barrier_clocks_[number].join(warp.order.common());
  barriers_[number].arrived += kLanes;
  barriers_[number].waiting_warps |= 1u << warp.index;
  release_if_complete(number);
}

void Block::release_if_complete(uint32_t number) {
  Barrier& barrier = barriers_[number];
  if (barrier.arrived == 0 || barrier.arrived < needed(barrier)) return;
  Clock& clock = barrier_clocks_[number];
  bool whole_block = needed(barrier) == live_warps_ * kLanes;
  if (whole_block) clock.join(exits);
  for (uint32_t index : each(barrier.waiting_warps)) {
    Warp& warp = warps[index];
    if (!warp.wake(Wait::barrier, number)) continue;
    warp.barrier_yes = barrier.yes;
    warp.barrier_votes = barrier.votes;
    warp.order.acquire(warp.live(), clock);
    if (barrier.threads != 0) continue;
    if (warp.barrier_instruction) skips.note_step(warp, warp.live(), *warp.barrier_instruction);
    warp.passed = {warp.barrier_instruction, warp.passed.count + 1};
  }
  barrier = {};
  clock.clear();
}

void Block::prepare_exit(Warp& warp, Mask lanes) {
  // Only the threads' own accesses: what they knew of others is not passed on.
  exits.learn(warp.order.agent(), Known::of(lanes, warp.live(), warp.order.tick()));
  skips.note_exit(warp, lanes);
}

void Block::note_exit(Warp& warp, Mask lanes) {
  live_warps_ -= !warp.live();
  for (uint32_t number = 0; number < kBarriers; ++number) {
    if (barriers_[number].votes == 0) continue;
    count_warp(warp, number);
    release_if_complete(number);
  }
  if (exited()) {
    skips.check(warp, lanes);
    check_visits(warp, lanes);
    check_copies(warp, lanes);
  }
  cluster.note_exit(warp, lanes);
}

void Block::check_copies(Warp& last, Mask lanes) const {
  for (const auto& [offset, mbarrier] : mbarriers) {
    if (mbarrier.awaited_copies == mbarrier.open.copies ||
        last.judge(FaultKind::async_hazard, mbarrier.last_copy) == Verdict::ignore)
      continue;
    Fault fault = last.describe(FaultKind::async_hazard, lanes,
                                "a block exits while a copy may still be writing its shared memory",
                                join({"the mbarrier is at ", name_shared(offset).second}));
    fault.notes.push_back({cluster.grid.source(*mbarrier.last_copy),
                           "the copy was issued here; no thread waited for its phase, or fewer "
                           "transaction bytes were expected than sent"});
    return last.report(std::move(fault));
  }
}

void Block::check_visits(Warp& last, Mask lanes) const {
  if (visits.all_over() ||
      last.judge(FaultKind::async_hazard, visits.instruction) == Verdict::ignore)
    return;
  Fault fault = last.describe(FaultKind::async_hazard, lanes,
                              "a block exits while another may still reach into its shared memory");
  fault.notes.push_back(
      {cluster.grid.source(*visits.instruction),
       join({"block ", visits.visitor->block.position,
             " does so here, and no barrier or mbarrier orders that before the exit"})});
  last.report(std::move(fault));
}

std::string Block::describe_barrier(uint32_t number) const {
  const Barrier& barrier = barriers_[number];
  return join({"barrier ", number, ", which ", barrier.votes, " of ", needed(barrier),
               " threads have reached"});
}

std::pair<std::string, std::string> Block::name_shared(uint32_t offset) const {
  const Region* region = cluster.grid.tagged(cluster.grid.shared_tag_at(offset));
  if (offset < kSharedStart) return {"", join({"reserved shared byte ", offset})};
  if (!region) return {"", join({"shared byte ", offset - kSharedStart})};
  return {region->name,
          join({region->element_bytes == 1 ? "byte " : "element ",
                (offset - region->begin) / region->element_bytes, " of `", region->name, "`"})};
}

}  // namespace tegula::sim
