// Instructions in which the lanes of a warp exchange values. Each has its member mask as last
// input.
#include "sim/instructions/families.hpp"

namespace tegula::sim {
namespace {

using enum Type;
using U = uint32_t;

Mask gather_members(Warp& warp, const Instruction& instruction, Mask lanes, bool anywhere = false) {
  Slot members = instruction.slots.back();
  Mask included = 0;
  for (U lane = 0; lane < kLanes; ++lane) included |= warp[members][lane] & kLaneBits[lane];
  if (Mask outsiders = lanes & ~included; outsiders && !warp.replaying)
    warp.fail(
        FaultKind::bad_operand, outsiders, {"a thread is not in its own member mask"},
        {"lane ", first_lane(outsiders), ", mask ", Hex{warp[members][first_lane(outsiders)]}});
  return warp.gather(lanes, members, anywhere);
}

/// Runs `visit(group)` for each set of gathered lanes that has the same member mask.
template <class Visit>
void for_each_group(Warp& warp, const Instruction& instruction, Mask lanes, Visit visit) {
  for (lanes = gather_members(warp, instruction, lanes); lanes;) {
    Mask group =
        lanes & (warp[instruction.slots.back()][first_lane(lanes)] | lane_bit(first_lane(lanes)));
    lanes &= ~group;
    visit(group);
  }
}

enum Shuffle { up, down, butterfly, indexed };

template <Shuffle kMode>
void shuffle(Warp& warp, const Instruction& instruction, Mask lanes) {
  lanes = gather_members(warp, instruction, lanes);
  const Slot* inputs = instruction.inputs();
  const Lanes &values = warp[inputs[0]], &selectors = warp[inputs[1]], &limits = warp[inputs[2]];
  Lanes sources, in_range, result;
  for (int32_t lane = 0; lane < int32_t{kLanes}; ++lane) {
    int32_t selector = selectors[lane] & 31, segment = limits[lane] >> 8 & 31;
    int32_t bound = (lane & segment) | (limits[lane] & 31 & ~segment);
    int32_t source = kMode == up          ? lane - selector
                     : kMode == down      ? lane + selector
                     : kMode == butterfly ? lane ^ selector
                                          : (lane & segment) | (selector & ~segment);
    bool valid = kMode == up ? source >= bound : source <= bound;
    in_range[lane] = valid;
    sources[lane] = choose(valid, source, lane);
  }
  for (U lane = 0; lane < kLanes; ++lane) result[lane] = values[sources[lane]];
  const Lanes& members = warp[inputs[3]];
  Mask absent = 0;
  if (lanes != kAllLanes || same_as(members, 0) != kAllLanes)
    for (U lane : each(lanes))
      if (!(members[lane] & warp.live() & lane_bit(sources[lane]))) absent |= lane_bit(lane);
  warp.write(instruction.slots[0], result, lanes);
  warp.write(instruction.slots[1], in_range, lanes);
  if (absent && !warp.replaying) warp.doubts.spoil(instruction.slots[0], absent, instruction);
}

void decode_shuffle(Decoder& decoder) {
  constexpr Handler kHandlers[] = {shuffle<up>, shuffle<down>, shuffle<butterfly>,
                                   shuffle<indexed>};
  decoder.require(decoder.take("sync"));
  Handler handler = kHandlers[decoder.need_one_of({"up", "down", "bfly", "idx"})];
  auto [result, in_range] = decoder.output_and_predicate(decoder.take_type({b32}));
  decoder
      .emit(handler, {result, in_range},
            {decoder.input(b32), decoder.input(b32), decoder.input(b32), decoder.input(b32)})
      .flowing(Flow::shuffle);
}

void vote(Warp& warp, const Instruction& instruction, Mask lanes) {
  Mask votes = mask_of(warp[instruction.slots[1]]);
  for_each_group(warp, instruction, lanes, [&](Mask group) {
    Mask yes = votes & group;
    U results[] = {yes == group, yes != 0, yes == group || yes == 0, yes};
    warp.fill(instruction.slots[0], results[instruction.options<int>()], group);
  });
}

void decode_vote(Decoder& decoder) {
  decoder.require(decoder.take("sync"));
  int mode = decoder.need_one_of({"all", "any", "uni", "ballot"});
  emit_plain(decoder, vote, decoder.take_type({mode == 3 ? b32 : pred}), {pred, b32}).with(mode);
}

struct Match {
  bool all, wide;
};

void match(Warp& warp, const Instruction& instruction, Mask lanes) {
  Match options = instruction.options<Match>();
  Slot input = instruction.slots[2];
  auto value = [&](U lane) { return options.wide ? warp.wide(input, lane) : warp[input][lane]; };
  for_each_group(warp, instruction, lanes, [&](Mask group) {
    for (Mask rest = group; rest;) {
      Mask same = 0;
      for (U lane : each(rest))
        if (value(lane) == value(first_lane(rest))) same |= lane_bit(lane);
      rest &= ~same;
      warp.fill(instruction.slots[0], options.all && same != group ? 0 : same, same);
      warp.fill(instruction.slots[1], same == group, same);
    }
  });
}

void decode_match(Decoder& decoder) {
  decoder.require(decoder.take("sync"));
  bool all = decoder.need_one_of({"any", "all"});
  Type type = decoder.take_type({b32, b64});
  auto [result, unanimous] = decoder.output_and_predicate(b32);
  decoder.emit(match, {result, unanimous}, {decoder.input(type), decoder.input(b32)})
      .with(Match{all, type == b64});
}

void reduce(Warp& warp, const Instruction& instruction, Mask lanes) {
  auto combiner = instruction.options<Combiner>();
  const Lanes& values = warp[instruction.slots[1]];
  for_each_group(warp, instruction, lanes, [&](Mask group) {
    U result = values[first_lane(group)];
    for (U lane : each(group & (group - 1))) result = combiner.apply(result, values[lane], 0);
    warp.fill(instruction.slots[0], result, group);
  });
}

void decode_reduce(Decoder& decoder) {
  decoder.require(decoder.take("sync"));
  auto [combiner, type] = take_combiner(decoder);
  decoder.require(bits_of(type) == 32 && !is_float(type));
  emit_plain(decoder, reduce, type, {type, b32}).with(combiner);
}

void elect(Warp& warp, const Instruction& instruction, Mask lanes) {
  for_each_group(warp, instruction, lanes, [&](Mask group) {
    warp.fill(instruction.slots[0], first_lane(group), group);
    warp.fill(instruction.slots[1], 0, group);
    warp[instruction.slots[1]][first_lane(group)] = 1;
  });
}

void decode_elect(Decoder& decoder) {
  decoder.require_architecture(90);
  decoder.require(decoder.take("sync"));
  auto [leader, elected] = decoder.output_and_predicate(b32);
  decoder.emit(elect, {leader, elected}, {decoder.input(b32)});
}

void active_mask(Warp& warp, const Instruction& instruction, Mask lanes) {
  warp.fill(instruction.slots[0], lanes, lanes);
}

void decode_active_mask(Decoder& decoder) {
  emit_plain(decoder, active_mask, decoder.take_type({b32}), {});
}

void synchronize(Warp& warp, const Instruction& instruction, Mask lanes) {
  Slot members = instruction.slots.back();
  for (lanes = gather_members(warp, instruction, lanes, true); lanes;) {
    Mask group = warp[members][first_lane(lanes)] | lane_bit(first_lane(lanes));
    warp.order.synchronize(group & warp.live());
    lanes &= ~group;
  }
}

constexpr Family kFamilies[] = {
    {"shfl", decode_shuffle}, {"vote", decode_vote},   {"match", decode_match},
    {"redux", decode_reduce}, {"elect", decode_elect}, {"activemask", decode_active_mask},
};

}  // namespace

void decode_warp_barrier(Decoder& decoder) {
  decoder.require(decoder.take("sync"));
  emit_warp_barrier(decoder, decoder.input(b32));
}

void emit_warp_barrier(Decoder& decoder, Slot members) { decoder.emit(synchronize, {}, {members}); }

Families collective_families() { return kFamilies; }

}  // namespace tegula::sim
