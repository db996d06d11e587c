#include "sim/machine/memory.hpp"

#include <algorithm>

#include "sim/machine/races.hpp"

namespace tegula::sim {
namespace {

enum class Problem : uint8_t {
  none,
  outside_view,
  outside,
  nowhere,
  freed,
  wrong_space,
  no_such_block,
  exited_block,
  read_only,
  misaligned,
};

struct Resolved {
  Place place;
  Problem problem = Problem::none;
};

bool writes(Use use) { return use != Use::read; }

/// The space that an address is in, and its signed offset there.
std::pair<Space, uint64_t> classify(Space space, uint64_t address) {
  if (space == Space::global || space == Space::constant) return {Space::global, address};
  if (space != Space::generic) return {space, static_cast<int32_t>(address)};
  constexpr uint64_t kReach = uint64_t{1} << 40;
  for (Space window : {Space::cluster, Space::local, Space::param})
    if (address - window_of(window) + kReach < 2 * kReach)
      return {window, address - window_of(window)};
  return {Space::global, address};
}

Resolved resolve(Warp& warp, uint32_t lane, Pointer pointer, const Access& access) {
  const Grid& grid = warp.grid;
  auto [space, offset] = classify(access.space, pointer.address);
  Place place{.space = space == Space::cluster ? Space::shared : space, .offset = offset};
  const Region* tagged = grid.tagged(pointer.tag);
  if (tagged && tagged->space != place.space) tagged = nullptr;

  const Region* whole = nullptr;
  std::byte* base = nullptr;
  if (place.space == Space::shared) {
    // An address just below a block's memory is still that block's.
    uint64_t rank = (offset + (1 << (kRankShift - 1))) >> kRankShift;
    bool exists = rank < volume(grid.cluster);
    if (space == Space::cluster && !exists) return {place, Problem::no_such_block};
    if (space == Space::shared && exists && rank != warp.block.rank)
      return {place, Problem::wrong_space};
    place.block = space == Space::shared ? &warp.block : &warp.cluster.blocks[rank];
    place.offset -= shared_address(place.block->rank, 0);
    if (place.block->exited()) return {place, Problem::exited_block};
    bool reserved = place.offset < kSharedStart && grid.kernel.uses_reserved_shared;
    whole = reserved ? &grid.reserved_shared : &grid.all_shared;
    base = place.block->shared.data();
    place.to_doubt = place.block->shared.size() / 2;
  } else if (place.space == Space::local) {
    whole = &warp.all_local;
    base = warp.local(lane);
    place.to_doubt = warp.local_to_doubt();
  } else if (place.space == Space::param) {
    whole = &grid.all_parameters;
    base = const_cast<std::byte*>(grid.launch.parameters.data());
  } else {
    whole = tagged ? tagged : grid.global_at(offset, access.bytes);
    if (!whole) return {place, Problem::nowhere};
    place.region = whole;
    if (whole->freed) return {place, Problem::freed};
  }

  for (const Region* region : {tagged ? tagged : whole, whole}) {
    if (region->contains(place.offset, access.bytes)) continue;
    place.region = region;
    return {place, Problem::outside};
  }
  place.region = tagged ? tagged : whole;
  place.host = base ? base + place.offset : reinterpret_cast<std::byte*>(place.offset);
  // Reserved memory is cooperative groups' own, and they count on lanes running in step.
  place.shadowed = place.space != Space::local && whole != &grid.reserved_shared &&
                   !place.region->read_only && (place.region->may_change || writes(access.use));
  if (place.region->read_only && writes(access.use)) return {place, Problem::read_only};
  if (place.offset & (access.alignment - 1)) return {place, Problem::misaligned};
  if (tagged && tagged->footprint && !tagged->footprint->covers(offset, access.bytes))
    return {place, Problem::outside_view};
  return {place};
}

std::string name_of(const Region& region) {
  if (region.name.starts_with("__local_depot")) return "the thread's local arrays";
  if (!region.name.empty()) return join({"`", region.name, "`"});
  return region.space == Space::shared  ? "shared memory"
         : region.space == Space::local ? "local memory"
                                        : "the kernel's parameters";
}

std::string element_at(const Region& region, uint64_t offset) {
  return name_place(region, offset).second;
}

std::string tuple_of(const std::vector<int64_t>& values) {
  std::string text;
  for (int64_t value : values) text += join({text.empty() ? "" : ", ", value});
  return "(" + text + ")";
}

std::string outside_view(const Region& region, uint64_t offset, uint64_t bytes) {
  const View& view = region.footprint->view();
  uint64_t size = region.element_bytes, end = offset + bytes;
  while (offset + size < end && region.footprint->covers(offset, size)) offset += size;
  return join({"offset ", static_cast<int64_t>(offset - view.origin) / static_cast<int64_t>(size),
               " (", region.element_type, ") is not in shape ", tuple_of(view.shape),
               " with strides ", tuple_of(view.strides)});
}

Fault describe(const Warp& warp, Mask lanes, const Resolved& resolved, const Access& access) {
  const auto& [place, problem] = resolved;
  const Region* region = place.region;
  std::string_view verb = access.use == Use::update     ? "atomic"
                          : access.use == Use::mbarrier ? "mbarrier operation"
                          : writes(access.use)          ? "write"
                                                        : "read";
  auto fault = [&](FaultKind kind, Phrases message, Phrases detail) {
    Fault result = warp.describe(kind, lanes, join(message), join(detail));
    if (region) result.tensor = region->name;
    return result;
  };
  switch (problem) {
    case Problem::outside_view:
      return fault(FaultKind::outside_view,
                   {verb, " outside the view ", name_of(*region), ", inside its storage"},
                   {outside_view(*region, place.offset, access.bytes)});
    case Problem::outside: {
      bool before = static_cast<int64_t>(place.offset - region->begin) < 0;
      uint64_t first_bad =
          before ? place.offset : std::max(place.offset, region->begin + region->bytes);
      return fault(FaultKind::out_of_bounds,
                   {verb, before ? " before the start of " : " past the end of ", name_of(*region)},
                   {element_at(*region, first_bad)});
    }
    case Problem::freed:
      return fault(FaultKind::use_after_free,
                   {verb, " in ", name_of(*region), ", which has been freed"},
                   {element_at(*region, place.offset)});
    case Problem::wrong_space:
      return fault(FaultKind::out_of_bounds,
                   {verb, " in another block's shared memory, without `.shared::cluster`"},
                   {"address ", Hex{place.offset}});
    case Problem::no_such_block:
      return fault(FaultKind::out_of_bounds,
                   {verb, " in the shared memory of no block of the cluster"},
                   {"rank ", static_cast<int64_t>(place.offset) >> kRankShift, " of ",
                    volume(warp.grid.cluster)});
    case Problem::exited_block:
      return fault(
          FaultKind::async_hazard, {verb, " in the shared memory of a block that may have exited"},
          {place.block->name_shared(place.offset).second, " of block ", place.block->position});
    case Problem::read_only:
      return fault(FaultKind::read_only, {verb, " to ", name_of(*region), ", which is read-only"},
                   {element_at(*region, place.offset)});
    case Problem::misaligned:
      return fault(FaultKind::misaligned,
                   {"misaligned ", verb, " of ", access.bytes, " bytes in ", name_of(*region)},
                   {element_at(*region, place.offset), " is ", place.offset % access.alignment,
                    " bytes past a multiple of ", access.alignment});
    default:
      return fault(FaultKind::out_of_bounds, {verb, " outside every tensor"},
                   {"address ", Hex{place.offset}});
  }
}

bool has_warned(const Warp& warp) { return warp.judge(FaultKind::outside_view) == Verdict::ignore; }

void report(Warp& warp, Mask lanes, const Resolved& resolved, const Access& access) {
  if (resolved.problem != Problem::outside_view) throw describe(warp, lanes, resolved, access);
  if (!has_warned(warp)) warp.report(describe(warp, lanes, resolved, access));
}

/// Tells the scheduler and the checks on exits of an access that is in bounds.
void observe(Warp& warp, const Place& place, const Access& access) {
  if (access.use == Use::write && place.space != Space::local) warp.cluster.note_progress();
  warp.cluster.changes += access.use == Use::write && place.space == Space::global;
  if (place.block && place.block != &warp.block) place.block->visits.note(warp);
}

/// Checks all lanes as one access that spans them. That fails if they use different regions.
bool locate_together(Warp& warp, Mask lanes, const Slot* address, const Access& access,
                     Located& located) {
  auto& hosts = located.hosts;
  uint32_t leader = first_lane(lanes);
  const Lanes &low = warp[address[kAddressLow]], &high = warp[address[kAddressHigh]],
              &tags = warp[address[kAddressTag]];
  // Lanes are compared in 32 bits, which vectorises; those that straddle 4 GiB go the slow way.
  Lanes steps;
  uint32_t differences = 0, step_bits = 0;
  int32_t least = 0, most = 0;
  for (uint32_t lane = 0; lane < kLanes; ++lane) {
    uint32_t active = -uint32_t{(lanes & kLaneBits[lane]) != 0};
    steps[lane] = (low[lane] - low[leader]) & active;
    differences |= ((high[lane] ^ high[leader]) | (tags[lane] ^ tags[leader]) |
                    (low[lane] ^ low[leader]) >> 31) &
                   active;
    step_bits |= steps[lane];
    least = std::min(least, static_cast<int32_t>(steps[lane]));
    most = std::max(most, static_cast<int32_t>(steps[lane]));
  }
  if (differences || (step_bits & (access.alignment - 1))) return false;

  Pointer start = pointer(warp, address, leader);
  start.address += least;
  Access span = access;
  span.bytes += int64_t{most} - least;
  auto [place, problem] = resolve(warp, 0, start, span);
  if (problem != Problem::none && problem != Problem::outside_view) return false;
  int64_t lane_stride = place.space == Space::local ? warp.all_local.bytes : 0;
  std::byte* origin = place.host - least;
  for (uint32_t lane = 0; lane < kLanes; ++lane)
    hosts[lane] = origin + static_cast<int32_t>(steps[lane]);
  if (lane_stride)
    for (uint32_t lane = 0; lane < kLanes; ++lane) hosts[lane] += lane * lane_stride;
  if (problem == Problem::outside_view && !has_warned(warp))
    for (uint32_t lane : each(lanes))
      if (!place.region->footprint->covers(reinterpret_cast<uint64_t>(hosts[lane]), access.bytes))
        return false;
  observe(warp, place, access);
  located.common = place;
  return true;
}

}  // namespace

Place locate(Warp& warp, uint32_t lane, Pointer pointer, const Access& access) {
  Resolved resolved = resolve(warp, lane, pointer, access);
  if (resolved.problem != Problem::none) report(warp, lane_bit(lane), resolved, access);
  observe(warp, resolved.place, access);
  return resolved.place;
}

Located locate(Warp& warp, Mask lanes, const Slot* address, const Access& access) {
  Located located;
  if (access.space != Space::local) warp.block.skips.note_step(warp, lanes, warp.instruction());
  if (locate_together(warp, lanes, address, access, located)) return located;
  located.places.resize(kLanes);
  std::array<Resolved, kLanes> all;
  Mask faulting = 0, straying = 0;
  for (uint32_t lane : each(lanes)) {
    all[lane] = resolve(warp, lane, pointer(warp, address, lane), access);
    located.places[lane] = all[lane].place;
    located.hosts[lane] = all[lane].place.host;
    if (all[lane].problem != Problem::none)
      (all[lane].problem == Problem::outside_view ? straying : faulting) |= lane_bit(lane);
  }
  for (Mask bad : {faulting, straying})
    if (bad) report(warp, bad, all[first_lane(bad)], access);
  for (uint32_t lane : each(lanes)) observe(warp, all[lane].place, access);
  return located;
}

Place locate_mbarrier_place(Warp& warp, uint32_t lane, Pointer pointer, Space space) {
  Place place = locate(warp, lane, pointer, {space, Use::mbarrier, 8, 8});
  if (!place.block)
    warp.fail(FaultKind::bad_operand, lane_bit(lane), {"an mbarrier must be in shared memory"});
  return place;
}

Mbarrier& locate_mbarrier(Warp& warp, uint32_t lane, Pointer pointer, Space space) {
  Place place = locate_mbarrier_place(warp, lane, pointer, space);
  auto found = place.block->mbarriers.find(place.offset);
  if (found == place.block->mbarriers.end())
    warp.fail(FaultKind::bad_operand, lane_bit(lane),
              {"use of an mbarrier that may not have been initialised"},
              {place.block->name_shared(place.offset).second, " in block ", place.block->position});
  Mbarrier& mbarrier = found->second;
  if (place.block != &warp.block) mbarrier.open.visit = place.block->visits.count;
  if (Stamp stamp = mbarrier.initialization;
      stamp && !warp.order.follows(lane, stamp) &&
      warp.judge(FaultKind::race, &warp.grid.kernel.code[warp.grid.numbering.pc(stamp)]) !=
          Verdict::ignore) {
    Fault fault = warp.describe(FaultKind::race, lane_bit(lane),
                                "use of an mbarrier that may not have been initialised",
                                place.block->name_shared(place.offset).second);
    fault.notes.push_back(describe_stamp(warp, stamp));
    fault.notes.back().text += " initialises it here; no barrier orders the two";
    warp.report(std::move(fault));
  }
  return mbarrier;
}

}  // namespace tegula::sim
