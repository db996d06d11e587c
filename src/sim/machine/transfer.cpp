#include "sim/machine/transfer.hpp"

#include <algorithm>

namespace tegula::sim {
namespace {

template <class Word>
uint64_t combine_as(Combiner combiner, std::byte* place, uint64_t value, uint64_t other) {
  // Launches from several host threads may share a counter.
  std::atomic_ref<Word> element(*reinterpret_cast<Word*>(place));
  Word old = element.load();
  while (
      !element.compare_exchange_weak(old, static_cast<Word>(combiner.apply(old, value, other)))) {
  }
  return old;
}

uint64_t combine(Combiner combiner, std::byte* place, uint64_t value, uint64_t other) {
  if (combiner.bytes == 2) return combine_as<uint16_t>(combiner, place, value, other);
  if (combiner.bytes == 4) return combine_as<uint32_t>(combiner, place, value, other);
  return combine_as<uint64_t>(combiner, place, value, other);
}

/// Calls `visit` with the size of an access as a constant.
template <class Visit>
void with_size(uint32_t bytes, Visit visit) {
  switch (bytes) {
    case 1: return visit(std::integral_constant<uint32_t, 1>{});
    case 2: return visit(std::integral_constant<uint32_t, 2>{});
    case 4: return visit(std::integral_constant<uint32_t, 4>{});
    case 8: return visit(std::integral_constant<uint32_t, 8>{});
    default: return visit(std::integral_constant<uint32_t, 16>{});
  }
}

uint64_t offset_in(const Region& region, const std::byte* host) {
  return reinterpret_cast<uint64_t>(host) - region.begin;
}

[[gnu::always_inline]] inline bool read_doubt(const Place& place, const std::byte* host,
                                              uint32_t bytes, std::byte* doubt) {
  if (place.to_doubt) {
    copy_bytes(doubt, host + place.to_doubt, bytes);
    return any_set(doubt, bytes);
  }
  const WrittenBytes* written = place.region->written;
  uint64_t offset = offset_in(*place.region, host);
  if (!written || !written->first_unwritten(offset, bytes)) return false;
  for (uint32_t i = 0; i < bytes; ++i)
    doubt[i] = written->first_unwritten(offset + i, 1) ? kUnwritten : std::byte{0};
  return true;
}

/// Whether a store looks like part of a structure and the padding behind it: it goes to memory of
/// no known type, starts with a value, and its other bytes are either values or were never written.
bool is_padded(const Place& place, const std::byte* doubt, uint32_t bytes) {
  return !place.to_doubt && bytes <= 16 && doubt[0] == std::byte{0} &&
         place.region->element_type == "byte" &&
         std::all_of(doubt, doubt + bytes,
                     [](std::byte bits) { return bits == std::byte{0} || bits == kUnwritten; });
}

}  // namespace

bool Transfer::read(uint32_t lane, const Place& place, const std::byte* host, uint32_t bytes,
                    std::byte* data, std::byte* doubt) {
  races_.read(lane, place, host, bytes);
  copy_bytes(data, host, bytes);
  return read_doubt(place, host, bytes, doubt);
}

/// Shared and local memory may hold undefined values; a tensor may not.
bool Transfer::admit_undefined(uint32_t lane, const Place& place, const std::byte* host) {
  Verdict verdict = place.to_doubt ? Verdict::ignore
                                   : warp_.judge(FaultKind::undefined_value,
                                                 warp_.doubts.origin(warp_.instruction()));
  if (verdict == Verdict::ignore) return true;
  if (!undefined_) (undefined_place_ = place).offset = reinterpret_cast<uint64_t>(host);
  undefined_ |= lane_bit(lane);
  return verdict == Verdict::warn;
}

void Transfer::write(uint32_t lane, const Place& place, std::byte* host, uint32_t bytes,
                     const std::byte* data, const std::byte* doubt) {
  bool padded = doubt && is_padded(place, doubt, bytes);
  if (doubt && !padded && any_set(doubt, bytes)) {
    const std::byte* first =
        std::find_if(doubt, doubt + bytes, [](std::byte bits) { return bits != std::byte{0}; });
    if (!admit_undefined(lane, place, host + (first - doubt))) return;
  }
  if (!races_.write(lane, place, host, bytes, data)) return;
  copy_bytes(host, data, bytes);
  constexpr std::byte kNone[16] = {};
  if (!place.to_doubt) {
    WrittenBytes* written = place.region->written;
    if (written && !padded) written->mark(offset_in(*place.region, host), bytes);
    for (uint32_t i = 0; written && padded && i < bytes; ++i)
      written->mark(offset_in(*place.region, host + i), 1, doubt[i] != kUnwritten);
  } else if (doubt || bytes <= sizeof kNone) {
    copy_bytes(host + place.to_doubt, doubt ? doubt : kNone, bytes);
  } else {
    std::memset(host + place.to_doubt, 0, bytes);
  }
}

Transfer::Old Transfer::update(uint32_t lane, const Place& place, std::byte* host,
                               Combiner combiner, uint64_t value, uint64_t other, bool undefined) {
  std::byte doubt[16];
  Old old{0, read_doubt(place, host, combiner.bytes, doubt)};
  // An exchange gives the same result whatever was there.
  undefined |= old.undefined && (combiner.apply(0, value, other) != value ||
                                 combiner.apply(1, value, other) != value ||
                                 combiner.apply(UINT32_MAX, value, other) != value);
  if ((undefined && !admit_undefined(lane, place, host)) ||
      !races_.write(lane, place, host, combiner.bytes, nullptr))
    return old;
  old.value = combine(combiner, host, value, other);
  if (place.to_doubt)
    std::fill_n(host + place.to_doubt, combiner.bytes, undefined ? kUnwritten : std::byte{0});
  else if (WrittenBytes* written = place.region->written)
    written->mark(offset_in(*place.region, host), combiner.bytes);
  return old;
}

void Transfer::deliver(uint32_t lane, const Place& place, uint32_t bytes, const std::byte* data,
                       const std::byte* doubt, Combiner combiner) {
  if (!combiner.apply) return write(lane, place, place.host, bytes, data, doubt);
  strength_at(warp_, place, {.strong = true});
  for (uint32_t at = 0; at + combiner.bytes <= bytes; at += combiner.bytes) {
    uint64_t value = 0;
    std::memcpy(&value, data + at, combiner.bytes);
    update(lane, place, place.host + at, combiner, value, 0,
           doubt && any_set(doubt + at, combiner.bytes));
  }
}

Mask Transfer::read_plain(Mask lanes, const Located& located, uint32_t bytes, Payload& payload) {
  if (!lanes || !located.places.empty() || located.common.region->written) return 0;
  lanes = races_.settle_plain<false>(lanes, located, bytes);
  with_size(bytes, [&, to_doubt = located.common.to_doubt](auto size) {
    for (uint32_t lane : each(lanes)) {
      std::memcpy(payload.data[lane], located.hosts[lane], size);
      if (!to_doubt || !any_set(located.hosts[lane] + to_doubt, size)) continue;
      std::memcpy(payload.doubt[lane], located.hosts[lane] + to_doubt, size);
      payload.doubtful |= lane_bit(lane);
    }
  });
  return lanes;
}

Mask Transfer::write_plain(Mask lanes, const Located& located, uint32_t bytes,
                           const Payload& payload) {
  if (payload.doubtful || !located.places.empty() || located.common.region->written) return 0;
  lanes = races_.settle_plain<true>(lanes, located, bytes);
  with_size(bytes, [&, to_doubt = located.common.to_doubt](auto size) {
    for (uint32_t lane : each(lanes)) {
      std::byte* host = located.hosts[lane];
      std::memcpy(host, payload.data[lane], size);
      if (to_doubt) std::memset(host + to_doubt, 0, size);
    }
  });
  return lanes;
}

void Transfer::finish() {
  races_.finish();
  if (!undefined_) return;
  auto [tensor, where] = name_place(*undefined_place_.region, undefined_place_.offset);
  Fault fault = warp_.doubts.describe(warp_, std::exchange(undefined_, 0),
                                      join({"is stored to `", tensor, "`"}));
  fault.tensor = tensor;
  fault.detail = where;
  warp_.report(std::move(fault));
}

void read_lanes(Warp& warp, Mask lanes, const Located& located, uint32_t bytes, const Actor& actor,
                Payload& payload) {
  Transfer transfer(warp, actor);
  for (uint32_t lane : each(lanes & ~transfer.read_plain(lanes, located, bytes, payload)))
    if (transfer.read(lane, located.place(lane), located.hosts[lane], bytes, payload.data[lane],
                      payload.doubt[lane]))
      payload.doubtful |= lane_bit(lane);
  transfer.finish();
}

void write_lanes(Warp& warp, Mask lanes, const Located& located, uint32_t bytes, const Actor& actor,
                 const Payload& payload) {
  Transfer transfer(warp, actor);
  for (uint32_t lane : each(lanes & ~transfer.write_plain(lanes, located, bytes, payload)))
    transfer.write(lane, located.place(lane), located.hosts[lane], bytes, payload.data[lane],
                   payload.doubtful & lane_bit(lane) ? payload.doubt[lane] : nullptr);
  transfer.finish();
}

Strength strength_at(Warp& warp, const Place& place, Ordering ordering) {
  if (!ordering.strong) return Strength::weak;
  if (place.space != Space::global && ordering.is_volatile) return Strength::weak;
  if (place.space == Space::global && warp.cluster.global.shared_by_threads()) throw Contention{};
  constexpr Strength kByScope[] = {Strength::block, Strength::cluster, Strength::grid};
  return kByScope[static_cast<int>(ordering.scope)];
}

}  // namespace tegula::sim
