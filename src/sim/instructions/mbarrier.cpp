// The mbarrier instructions.
#include "sim/instructions/families.hpp"
#include "sim/machine/memory.hpp"

namespace tegula::sim {
namespace {

using enum Type;

struct Options {
  Space space = Space::generic;
  bool drops = false, expects = false, counted_already = false;
  Ordering ordering;
};

Mbarrier& named(Warp& warp, const Instruction& instruction, uint32_t lane) {
  return locate_mbarrier(warp, lane, pointer(warp, instruction.inputs(), lane),
                         instruction.options<Options>().space);
}

Place place_of(Warp& warp, const Instruction& instruction, uint32_t lane) {
  return locate_mbarrier_place(warp, lane, pointer(warp, instruction.inputs(), lane),
                               instruction.options<Options>().space);
}

uint32_t argument(Warp& warp, const Instruction& instruction, uint32_t lane) {
  return warp[instruction.inputs()[kAddressSlots]][lane];
}

void initialize(Warp& warp, const Instruction& instruction, Mask lanes) {
  for (uint32_t lane : each(lanes)) {
    Place place = place_of(warp, instruction, lane);
    uint32_t count = argument(warp, instruction, lane);
    if (count == 0 || count > Mbarrier::kLargestCount)
      warp.fail(FaultKind::bad_operand, lane_bit(lane), {"bad mbarrier count"},
                {count, " is not from 1 to ", Mbarrier::kLargestCount});
    Stamp stamp = warp.grid.numbering.stamp(warp.cluster.first_agent + warp.order.agent(),
                                            warp.order.now(), warp.pc(), Strength::weak);
    place.block->mbarriers.insert_or_assign(place.offset,
                                            Mbarrier(count, place.block->rank, stamp + lane));
  }
  warp.cluster.note_progress();
}

void invalidate(Warp& warp, const Instruction& instruction, Mask lanes) {
  for (uint32_t lane : each(lanes)) {
    Place place = place_of(warp, instruction, lane);
    place.block->mbarriers.erase(place.offset);
  }
}

void count_bytes(Warp& warp, const Instruction& instruction, Mask lanes) {
  int64_t sign = instruction.options<Options>().expects ? 1 : -1;
  for (uint32_t lane : each(lanes))
    named(warp, instruction, lane)
        .expect_bytes(warp, lane, sign * argument(warp, instruction, lane));
}

void arrive(Warp& warp, const Instruction& instruction, Mask lanes) {
  auto options = instruction.options<Options>();
  const Mbarrier* previous = nullptr;
  for (uint32_t lane : each(lanes)) {
    Mbarrier& mbarrier = named(warp, instruction, lane);
    if (std::exchange(previous, &mbarrier) != &mbarrier)
      warp.order.release(lanes & same_as(warp[instruction.inputs()[kAddressLow]], lane),
                         mbarrier.open.clock, options.ordering,
                         mbarrier.rank == warp.block.rank ? Scope::block : Scope::cluster);
    uint32_t count = argument(warp, instruction, lane);
    if (options.expects) mbarrier.expect_bytes(warp, lane, std::exchange(count, 1));
    warp.set_wide(instruction.slots[0], lane, mbarrier.arrive(warp, lane, count, options.drops));
  }
}

/// A state holds its phase in its low word, so testing one is testing that word's parity.
void test(Warp& warp, const Instruction& instruction, Mask lanes) {
  const Slot* address = instruction.inputs();
  while (lanes) {
    uint32_t leader = first_lane(lanes);
    Mask same = lanes & same_as(warp[address[kAddressLow]], leader) &
                same_as(warp[address[kAddressSlots]], leader);
    Mbarrier& mbarrier = named(warp, instruction, leader);
    bool complete = mbarrier.test(argument(warp, instruction, leader) & 1);
    if (complete) {
      warp.order.acquire(same, mbarrier.completed.clock, instruction.options<Options>().ordering,
                         Scope::block);
      mbarrier.awaited_copies = mbarrier.completed.copies;
      Visits& visits = warp.block.visits;
      visits.see_up_to(mbarrier.completed.visit);
      visits.waited_for = std::max(visits.waited_for, mbarrier.completed.visit);
    } else {
      warp.note_poll(Wait::mbarrier, place_of(warp, instruction, leader).offset);
    }
    warp.fill(instruction.slots[0], complete, same);
    lanes &= ~same;
  }
}

/// The copies are done, so the arrival comes at once; unless it was counted, it also adds itself.
void arrive_after_copies(Warp& warp, const Instruction& instruction, Mask lanes) {
  const Mbarrier* previous = nullptr;
  for (uint32_t lane : each(lanes)) {
    Mbarrier& mbarrier = named(warp, instruction, lane);
    if (std::exchange(previous, &mbarrier) != &mbarrier)
      mbarrier.open.clock.learn(warp.copies.agent(),
                                Known::of(lanes, warp.live(), warp.copies.issued()));
    if (instruction.options<Options>().counted_already) mbarrier.arrive(warp, lane, 1);
  }
}

void emit(Decoder& decoder, Handler handler, const Slots& outputs, Options options,
          std::optional<Type> argument) {
  Address address = decoder.address(decoder.take_space());
  options.space = address.space;
  Slots inputs;
  if (argument)
    inputs.push_back(handler == arrive && !decoder.more() ? decoder.constant(1)
                                                          : decoder.input(*argument));
  decoder.emit_access(handler, outputs, {address}, inputs).with(options);
}

void decode_mbarrier(Decoder& decoder) {
  Ordering ordering = decoder.take_ordering({true, true, true});
  decoder.take_type({b64});
  if (int kind = decoder.take_one_of({"arrive", "arrive_drop"}); kind >= 0) {
    decoder.ignore({"noComplete"});
    emit(decoder, arrive, {decoder.output(b64)},
         {.drops = kind == 1, .expects = decoder.take("expect_tx"), .ordering = ordering}, u32);
  } else if (kind = decoder.take_one_of({"test_wait", "try_wait"}); kind >= 0) {
    if (kind == 1) decoder.require_architecture(90);
    emit(decoder, test, {decoder.output(pred)}, {.ordering = ordering},
         decoder.take("parity") ? b32 : b64);
    if (kind == 1 && decoder.more()) decoder.input(u32);  // A time limit.
  } else if (kind = decoder.take_one_of({"expect_tx", "complete_tx"}); kind >= 0) {
    emit(decoder, count_bytes, {}, {.expects = kind == 0}, u32);
  } else if (decoder.take("init")) {
    emit(decoder, initialize, {}, {}, u32);
  } else if (decoder.take("inval")) {
    emit(decoder, invalidate, {}, {}, {});
  } else {
    decoder.require(decoder.take("pending_count"));
    Slot result = decoder.output(b32);
    decoder.copy(result, decoder.input(b64) + 1, b32);
  }
}

constexpr Family kFamilies[] = {{"mbarrier", decode_mbarrier}};

}  // namespace

void decode_copy_arrival(Decoder& decoder) {
  decoder.require(decoder.take("arrive"));
  decoder.take_type({b64});
  emit(decoder, arrive_after_copies, {}, {.counted_already = decoder.take("noinc")}, {});
}

Families mbarrier_families() { return kFamilies; }

}  // namespace tegula::sim
