#include "sim/machine/races.hpp"

#include <algorithm>

namespace tegula::sim {
namespace {

using Stream = Numbering::Stream;

struct Author {
  Dim3 block;
  uint64_t cluster;
  Numbering::Agent agent;
  uint32_t lane;
};

Author author_of(const Grid& grid, Stamp stamp) {
  const Numbering& numbering = grid.numbering;
  uint64_t thread = numbering.thread(stamp), cluster = numbering.cluster_of(thread / kLanes);
  Numbering::Agent agent = numbering.describe(thread / kLanes - numbering.first_agent(cluster));
  return {grid.block_position(cluster, agent.rank), cluster, agent,
          static_cast<uint32_t>(thread % kLanes)};
}

std::string_view operation_of(Stream stream) {
  return stream == Stream::copies ? "cp.async" : stream == Stream::wgmmas ? "wgmma" : "bulk copy";
}

std::string_view missing_between(const Author& first, const Author& second) {
  if (first.cluster != second.cluster) return "no release and acquire at GPU scope";
  if (first.agent.rank != second.agent.rank) return "no cluster barrier or mbarrier";
  bool same_warp = second.agent.stream == Stream::warp && first.agent.index == second.agent.index;
  return same_warp ? "no warp or block barrier" : "no barrier";
}

/// A compare-and-swap checks the guess that a load gave it, and a polling load waits for a store.
bool tolerates(const Instruction& load, const Instruction& store) {
  return (load.seeds_swap && store.touch == Instruction::Touch::swaps) ||
         (load.polls && store.strong);
}

}  // namespace

Note describe_stamp(const Warp& warp, Stamp stamp) {
  const Grid& grid = warp.grid;
  Author author = author_of(grid, stamp);
  bool by_whole_warp = author.agent.stream >= Stream::wgmmas;
  return {grid.source(grid.kernel.code[grid.numbering.pc(stamp)]),
          join({"block ", author.block, by_whole_warp ? ", warp " : ", thread ",
                by_whole_warp ? author.lane : author.agent.index * kLanes + author.lane})};
}

RaceCheck::RaceCheck(Warp& warp, const Actor& actor)
    : warp_(warp),
      numbering_(warp.grid.numbering),
      actor_(actor),
      stamp_(numbering_.stamp(warp.cluster.first_agent + actor.agent, actor.time, warp.pc(),
                              actor.strength) +
             (actor.by_whole_warp ? warp.index : 0)),
      first_thread_(warp.cluster.first_agent * kLanes),
      own_thread_(first_thread_ + warp.order.agent() * kLanes),
      isolated_(!warp.grid.kernel.blocks_communicate || warp.cluster.global.shared_by_threads()) {}

void RaceCheck::leave_shard() {
  if (shard_ && warp_.cluster.global.shared_by_threads()) shard_->unlock();
  shard_ = nullptr;
}

inline ShadowPage& RaceCheck::global_page(uint64_t address) {
  auto [shard, page] = GlobalShadow::position(address);
  if (!shard_ || shard != shard_number_) {
    leave_shard();
    shard_number_ = shard;
    shard_ = &warp_.cluster.global.shard(shard);
    if (warp_.cluster.global.shared_by_threads()) shard_->lock();
  }
  return shard_->page(page);
}

/// Calls `visit(page, first cell, end cell, bytes done)` for each page of a range.
template <class Visit>
[[gnu::always_inline]] inline void RaceCheck::for_each_run(const Place& place,
                                                           const std::byte* host, uint32_t bytes,
                                                           Visit visit) {
  Block* block = place.block;
  uint64_t address = block ? host - block->shared.data() : reinterpret_cast<uint64_t>(host);
  for (uint32_t done = 0; done < bytes;) {
    uint32_t offset = (address + done) % ShadowPage::kBytes,
             length = std::min(bytes - done, ShadowPage::kBytes - offset);
    ShadowPage& page =
        block ? block->shadow[(address + done) / ShadowPage::kBytes] : global_page(address + done);
    if ((offset | length) & ((1 << page.shift) - 1))
      page.refine(std::countr_zero(offset | length), numbering_);
    visit(page, offset >> page.shift, (offset + length) >> page.shift, done);
    done += length;
  }
}

/// A quick test, which may fail for an access that they do follow.
inline bool RaceCheck::all_follow(Stamp other) const {
  uint64_t agent = (numbering_.thread(other) - first_thread_) / kLanes;
  const std::vector<Known>& known = warp_.order.common().near;
  return agent < known.size() && numbering_.time(other) <= known[agent].all;
}

inline bool RaceCheck::follows(uint32_t lane, Stamp other) const {
  return !other || numbering_.thread(other) == own_thread_ + lane || all_follow(other) ||
         warp_.order.follows(lane, other);
}

/// Whether a pair is no race even if unordered: two strong accesses whose scopes include each
/// other, or a load and a store that belong together.
bool RaceCheck::excused(Stamp other) const {
  bool near = numbering_.same_cluster(stamp_, other);
  if (!near && warp_.cluster.global.shared_by_threads()) throw Contention{};
  Strength weaker = std::min(actor_.strength, Numbering::strength(other));
  if (weaker == Strength::grid || (weaker == Strength::cluster && near) ||
      (weaker == Strength::block && numbering_.same_block(stamp_, other)))
    return true;
  const Instruction &mine = warp_.instruction(),
                    &its = warp_.grid.kernel.code[numbering_.pc(other)];
  return weaker < Strength::block && (tolerates(mine, its) || tolerates(its, mine));
}

/// Whether a write that follows my read must follow an earlier one too, or be excused from it.
inline bool RaceCheck::replaces(Stamp mine, Stamp other) const {
  return (numbering_.thread(mine ^ other) == 0 || all_follow(other)) &&
         Numbering::strength(mine) <= Numbering::strength(other);
}

inline void RaceCheck::note_read(Stamp mine, ShadowPage& page, uint32_t cell) {
  Stamp& first = page.reads[cell];
  if (!first || replaces(mine, first))
    first = mine;
  else if (actor_.by_whole_warp && numbering_.agent_of(mine ^ first) == 0)
    first = std::max(first, mine);  // The stream's later read.
  else
    join_crowd(mine, page, cell);
}

void RaceCheck::join_crowd(Stamp mine, ShadowPage& page, uint32_t cell) {
  Crowd& crowd = page.crowd;
  Stamp common = mine - mine % kLanes;
  Mask lane = lane_bit(mine % kLanes);
  if (Crowd::Readers* newest = crowd.newest(cell)) {
    if (newest->stamp == common) {
      newest->lanes |= lane;
      return;
    }
    if (isolated_) {
      // Any write races with one of two clusters, so further readers add nothing.
      if (!numbering_.same_cluster(page.reads[cell], newest->stamp)) return;
      if (!numbering_.same_cluster(page.reads[cell], mine)) crowd.clear(cell);
    }
  }
  if (Crowd::Readers* newest = crowd.newest(cell)) {
    Stamp other = newest->stamp + first_lane(newest->lanes);
    if (actor_.by_whole_warp && numbering_.agent_of(mine ^ other) == 0) {
      if (mine > other) *newest = {common, lane, newest->older};
      return;
    }
    if ((newest->lanes == lane || all_follow(other)) && replaces(mine, other)) {
      *newest = {common, lane, newest->older};
      return;
    }
  }
  if (crowd.is_untidy()) crowd.tidy(numbering_);
  crowd.add(cell, page.cells(), common, lane);
}

void RaceCheck::read(uint32_t lane, const Place& place, const std::byte* host, uint32_t bytes) {
  if (!place.shadowed) return;
  Stamp mine = stamp_ + (actor_.by_whole_warp ? 0 : lane);
  for_each_run(place, host, bytes,
               [&](ShadowPage& page, uint32_t first, uint32_t end, uint32_t done) {
                 page.prepare(false, false);
                 Stamp cleared = 0;
                 for (uint32_t cell = first; cell < end; ++cell) {
                   Stamp other = page.writes.empty() ? 0 : page.writes[cell];
                   if (other && other != cleared) {
                     const std::byte* at = host + done + ((cell - first) << page.shift);
                     if (!follows(lane, other)) {
                       bool own_value = Numbering::strength(other) == Strength::repeated &&
                                        numbering_.agent_of(other) == own_thread_ / kLanes;
                       if (!excused(other) && !own_value)
                         note_conflict(lane, {other, false, true, Lack::order, place}, at);
                     } else if (actor_.async_proxy &&
                                !warp_.order.follows_through_proxy(lane, other, place.space)) {
                       note_conflict(lane, {other, false, true, Lack::proxy_fence, place}, at);
                     } else if (warp_.instruction().noncoherent) {
                       note_conflict(lane, {other, false, true, Lack::coherence, place}, at);
                     }
                     cleared = other;
                   }
                   note_read(mine, page, cell);
                 }
               });
}

void RaceCheck::check_readers(uint32_t lane, const Place& place, const std::byte* host,
                              ShadowPage& page, uint32_t cell) {
  auto check = [&](Stamp stamp, Mask lanes) {
    if (all_follow(stamp) || excused(stamp)) return;
    for (uint32_t reader : each(lanes))
      if (!follows(lane, stamp + reader))
        return note_conflict(lane,
                             {stamp + reader, true,
                              Numbering::strength(stamp) == Strength::repeated, Lack::order, place},
                             host);
  };
  if (Stamp first = page.reads[cell]) check(first - first % kLanes, lane_bit(first % kLanes));
  for (auto* readers = page.crowd.newest(cell); readers; readers = page.crowd.after(*readers))
    check(readers->stamp, readers->lanes);
}

bool RaceCheck::write(uint32_t lane, const Place& place, const std::byte* host, uint32_t bytes,
                      const std::byte* data) {
  if (!place.shadowed) return true;
  bool undoable = !place.block && warp_.cluster.global.shared_by_threads();
  bool weak = actor_.strength == Strength::weak;
  for_each_run(
      place, host, bytes, [&](ShadowPage& page, uint32_t first, uint32_t end, uint32_t done) {
        page.prepare(true, undoable);
        for (uint32_t cell = first, width = 1 << page.shift; cell < end; ++cell, done += width) {
          Stamp other = page.writes[cell], mine = stamp_ + (actor_.by_whole_warp ? 0 : lane);
          bool repeats = false;
          if (!follows(lane, other) && !excused(other)) {
            repeats = data && std::memcmp(data + done, host + done, width) == 0;
            if (!repeats) note_conflict(lane, {other, true, true, Lack::order, place}, host + done);
          }
          if (repeats && weak && actor_.agent == warp_.order.agent()) {
            mine = Numbering::repeated(mine);
          } else if (!page.reads.empty()) {
            check_readers(lane, place, host + done, page, cell);
            // Whatever follows a weak write follows the reads before it.
            if (weak) page.crowd.clear(cell);
          }
          // Strong accesses excuse each other, but each must still follow the weak write before
          // them.
          if (other && !weak && Numbering::strength(other) <= Strength::repeated) {
            page.prepare(false, false);
            if (page.reads[cell] && !follows(lane, page.reads[cell]))
              page.crowd.add(cell, page.cells(), page.reads[cell] - page.reads[cell] % kLanes,
                             lane_bit(page.reads[cell] % kLanes));
            page.reads[cell] = Numbering::repeated(other);
          }
          if (undoable && !other) copy_bytes(&page.original[cell * width], host + done, width);
          page.writes[cell] = mine;
        }
      });
  return !fatal_;
}

std::vector<Stamp> RaceCheck::last_writes(const Place& place, uint32_t bytes) {
  std::vector<Stamp> stamps;
  if (!place.shadowed) return stamps;
  for_each_run(
      place, place.host, bytes, [&](ShadowPage& page, uint32_t first, uint32_t end, uint32_t) {
        for (uint32_t cell = first; cell < end && !page.writes.empty(); ++cell)
          if (Stamp stamp = page.writes[cell]; stamp && (stamps.empty() || stamp != stamps.back()))
            stamps.push_back(stamp);
      });
  return stamps;
}

template <bool kWrites>
Mask RaceCheck::settle_plain(Mask lanes, const Located& located, uint32_t bytes) {
  if (!located.places.empty()) return 0;
  if (!located.common.shadowed) return lanes;
  if (actor_.strength != Strength::weak) return 0;
  // Copies, which the stores to stamps cannot alias.
  const Numbering numbering = numbering_;
  const std::span<const Known> known = warp_.order.common().near;
  const uint64_t first_thread = first_thread_, own_thread = own_thread_, stamp = stamp_;
  Block* block = located.common.block;
  const auto base = reinterpret_cast<uint64_t>(block ? block->shared.data() : nullptr);
  const bool undoable = kWrites && !block && warp_.cluster.global.shared_by_threads();
  const uint32_t shift = std::countr_zero(bytes);

  const bool noncoherent = warp_.instruction().noncoherent;

  ShadowPage* page = nullptr;
  Stamp *writes = nullptr, *reads = nullptr;
  uint64_t page_number = 0;
  Mask settled = 0;
  for (uint32_t lane : each(lanes)) {
    uint64_t address = reinterpret_cast<uint64_t>(located.hosts[lane]) - base;
    if (!page || address / ShadowPage::kBytes != page_number) {
      page_number = address / ShadowPage::kBytes;
      page = block ? &block->shadow[page_number] : &global_page(address);
      if (page->shift > shift) page->refine(shift, numbering);
      page->prepare(kWrites, undoable);
      writes = page->writes.empty() ? nullptr : page->writes.data();
      reads = page->reads.empty() ? nullptr : page->reads.data();
    }
    if (page->shift != shift) continue;
    uint32_t offset = address % ShadowPage::kBytes, cell = offset >> shift;
    auto over = [&](const Stamp* plane) {
      Stamp other = plane ? plane[cell] : 0;
      uint64_t thread = numbering.thread(other), agent = (thread - first_thread) / kLanes;
      return !other || thread == own_thread + lane ||
             (agent < known.size() && numbering.time(other) <= known[agent].all);
    };
    if (!over(writes)) continue;
    if constexpr (kWrites) {
      if (!over(reads)) continue;
      const Crowd::Readers* readers = page->crowd.newest(cell);
      while (readers && all_follow(readers->stamp)) readers = page->crowd.after(*readers);
      if (readers) continue;
      page->crowd.clear(cell);
      if (undoable && !writes[cell])
        copy_bytes(&page->original[offset], located.hosts[lane], bytes);
      writes[cell] = stamp + lane;
      if (reads) reads[cell] = 0;
    } else if (noncoherent && writes && writes[cell]) {
      continue;
    } else if (over(reads)) {
      reads[cell] = stamp + lane;
    } else {
      join_crowd(stamp + lane, *page, cell);
    }
    settled |= lane_bit(lane);
  }
  return settled;
}

template Mask RaceCheck::settle_plain<false>(Mask, const Located&, uint32_t);
template Mask RaceCheck::settle_plain<true>(Mask, const Located&, uint32_t);

void RaceCheck::note_conflict(uint32_t lane, Conflict conflict, const std::byte* host) {
  bool asynchronous =
      !numbering_.is_warp(numbering_.near_agent(numbering_.agent_of(conflict.other)));
  Verdict verdict = warp_.judge(
      conflict.lack == Lack::proxy_fence || (asynchronous && conflict.lack == Lack::order)
          ? FaultKind::async_hazard
          : FaultKind::race,
      &warp_.grid.kernel.code[numbering_.pc(conflict.other)]);
  if (verdict == Verdict::ignore) return;
  if (!racing_) {
    conflict.place.offset += host - conflict.place.host;
    conflict_ = conflict;
    fatal_ = verdict == Verdict::fault;
  }
  racing_ |= lane_bit(lane);
}

void RaceCheck::report() {
  const auto& [other, writes, other_writes, lack, place] = conflict_;
  Author first = author_of(warp_.grid, other), second = author_of(warp_.grid, stamp_);
  auto [tensor, where] = place.block ? place.block->name_shared(place.offset)
                                     : name_place(*place.region, place.offset);
  std::string memory = place.block ? "shared memory" : join({"`", tensor, "`"});
  std::string access = join(
      {second.agent.stream == Stream::warp ? "" : operation_of(second.agent.stream),
       second.agent.stream == Stream::warp ? "" : " ", writes ? "write to " : "read of ", memory});
  Note note = describe_stamp(warp_, other);
  FaultKind kind = FaultKind::async_hazard;
  if (lack == Lack::coherence) {
    kind = FaultKind::race;
    access = join({"race: non-coherent ", access, " that the same launch writes"});
    note.text += " wrote it here; ld.global.nc, as for __ldg, may miss that after any barrier";
  } else if (lack == Lack::proxy_fence) {
    access += place.block
                  ? " that was written with no fence.proxy.async after it"
                  : " that was written with no fence.proxy.async for global memory after it";
    note.text += " wrote it here";
  } else if (first.agent.stream != Stream::warp) {
    std::string_view operation = operation_of(first.agent.stream);
    access += join({" that a ", operation, " may still be ", other_writes ? "writing" : "reading"});
    note.text +=
        join({" issued the ", operation, " here; no wait for it is ordered before this access"});
  } else {
    kind = FaultKind::race;
    access = join({"race: ", access, " that another thread ", other_writes ? "writes" : "reads"});
    note.text += join({other_writes ? " wrote" : " read", " it here; ",
                       missing_between(first, second), " orders the two"});
  }
  Fault fault = warp_.describe(kind, std::exchange(racing_, 0), access, where);
  fault.tensor = tensor;
  fault.notes.push_back(std::move(note));
  warp_.report(std::move(fault));
}

}  // namespace tegula::sim
