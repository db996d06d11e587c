// atom and red, and the operations that reducing copies share with them.
#include <algorithm>
#include <cmath>

#include "sim/instructions/families.hpp"
#include "sim/machine/transfer.hpp"
#include "sim/report/meter.hpp"

namespace tegula::sim {
namespace {

using enum Type;
using Bits = uint64_t;
using Apply = decltype(Combiner::apply);

Bits add_integers(Bits old, Bits value, Bits) { return old + value; }
Bits increment(Bits old, Bits limit, Bits) { return old >= limit ? 0 : old + 1; }
Bits decrement(Bits old, Bits limit, Bits) { return old == 0 || old > limit ? limit : old - 1; }

template <class T, bool kLarger>
Bits extremum(Bits old, Bits value, Bits) {
  return (kLarger ? T(value) > T(old) : T(value) < T(old)) ? value : old;
}

template <Type kType>
Bits add_floats(Bits old, Bits value, Bits) {
  return encode_float(kType, decode_float(kType, old) + decode_float(kType, value));
}

/// Global memory's adder hands on a NaN as it is.
Bits add_doubles(Bits old, Bits value, Bits) {
  auto a = std::bit_cast<double>(old), b = std::bit_cast<double>(value);
  return b != b ? value : a != a ? old : std::bit_cast<Bits>(canonical(a + b));
}

Bits add_shared_doubles(Bits old, Bits value, Bits) {
  auto a = std::bit_cast<double>(old), b = std::bit_cast<double>(value);
  return std::bit_cast<Bits>(canonical(a + b, a, b));
}

template <Type kType, bool kLarger>
Bits float_extremum(Bits old, Bits value, Bits) {
  double a = decode_float(kType, old), b = decode_float(kType, value);
  if (a == b) return kLarger ? old & value : old | value;
  return encode_float(kType, kLarger ? std::fmax(a, b) : std::fmin(a, b));
}

template <Apply kHalf>
Bits on_halves(Bits old, Bits value, Bits) {
  return kHalf(old & 0xFFFF, value & 0xFFFF, 0) | kHalf(old >> 16, value >> 16, 0) << 16;
}

Bits add_flushing(Bits old, Bits value, Bits) {
  auto number = [](Bits bits) {
    return flush_subnormal(std::bit_cast<float>(static_cast<uint32_t>(bits)));
  };
  return std::bit_cast<uint32_t>(canonical(flush_subnormal(number(old) + number(value))));
}

struct Operation {
  std::string_view name;
  std::array<Type, 4> types;  ///< Padded with `pred`.
  Apply apply;
};

constexpr Operation kOperations[] = {
    {"add", {u32, s32, u64, s64}, add_integers},
    {"and", {b32, b64}, [](Bits old, Bits value, Bits) { return old & value; }},
    {"or", {b32, b64}, [](Bits old, Bits value, Bits) { return old | value; }},
    {"xor", {b32, b64}, [](Bits old, Bits value, Bits) { return old ^ value; }},
    {"exch", {b32, b64, b128}, [](Bits, Bits value, Bits) { return value; }},
    {"cas",
     {b16, b32, b64, b128},
     [](Bits old, Bits expected, Bits value) { return old == expected ? value : old; }},
    {"inc", {u32}, increment},
    {"dec", {u32}, decrement},
    {"min", {u32, u64}, extremum<Bits, false>},
    {"max", {u32, u64}, extremum<Bits, true>},
    {"min", {s32}, extremum<int32_t, false>},
    {"max", {s32}, extremum<int32_t, true>},
    {"min", {s64}, extremum<int64_t, false>},
    {"max", {s64}, extremum<int64_t, true>},
    {"add", {f32}, add_floats<f32>},
    {"add.ftz", {f32}, add_flushing},
    {"add", {f64}, add_doubles},
    {"add", {f16}, add_floats<f16>},
    {"add", {bf16}, add_floats<bf16>},
    {"add", {f16x2}, on_halves<add_floats<f16>>},
    {"add", {bf16x2}, on_halves<add_floats<bf16>>},
    {"min", {f16}, float_extremum<f16, false>},
    {"max", {f16}, float_extremum<f16, true>},
    {"min", {bf16}, float_extremum<bf16, false>},
    {"max", {bf16}, float_extremum<bf16, true>},
    {"min", {f16x2}, on_halves<float_extremum<f16, false>>},
    {"max", {f16x2}, on_halves<float_extremum<f16, true>>},
    {"min", {bf16x2}, on_halves<float_extremum<bf16, false>>},
    {"max", {bf16x2}, on_halves<float_extremum<bf16, true>>},
};

struct Options {
  Apply apply;
  uint8_t bytes, count;
  Space space;
  Ordering ordering;
};

/// An atomic sum of floats is made by the memory if that is global, and else by ordinary
/// arithmetic.
Apply in_memory(Apply apply, bool shared) {
  if (shared) return apply == add_doubles ? add_shared_doubles : apply;
  return apply == add_floats<f32> ? add_flushing : apply;
}

/// CUDA's "last block" idiom fences, draws a ticket, and reads the others' results with no further
/// fence. Returns the lanes that do just that: count by one, in global memory, after a fence.
Mask draws_ticket(Warp& warp, const Instruction& instruction, Mask lanes, const Place& place) {
  auto options = instruction.options<Options>();
  if (place.space != Space::global || options.ordering.scope != Scope::grid ||
      options.ordering.releases || !warp.order.has_fenced_far())
    return 0;
  if (options.apply == increment || options.apply == decrement) return lanes;
  if (options.apply != add_integers) return 0;
  Slot step = instruction.inputs()[kAddressSlots];
  for (uint32_t lane : each(lanes)) {
    auto value = options.bytes == 8 ? static_cast<int64_t>(warp.wide(step, lane))
                                    : static_cast<int32_t>(warp[step][lane]);
    if (value != 1 && value != -1) lanes &= ~lane_bit(lane);
  }
  return lanes;
}

void observe(Warp& warp, const Instruction& instruction, Mask lanes, const Located& located) {
  Ordering ordering = instruction.options<Options>().ordering;
  warp.order.observe(lanes, located.hosts.data(), ordering);
  if (ordering.acquires) return;
  ordering.acquires = true;
  if (Mask drawing = draws_ticket(warp, instruction, lanes, located.place(first_lane(lanes))))
    warp.order.observe(drawing, located.hosts.data(), ordering);
}

/// Lanes take effect in order.
void update(Warp& warp, const Instruction& instruction, Mask lanes) {
  auto options = instruction.options<Options>();
  uint32_t bytes = options.bytes * options.count, words = (options.bytes + 3) / 4;
  Located located =
      locate(warp, lanes, instruction.inputs(), {options.space, Use::update, bytes, bytes});
  measure(warp, Traffic::atomic, options.space, lanes, located.hosts, bytes);
  Strength strength = strength_at(warp, located.place(first_lane(lanes)), options.ordering);
  if (instruction.outputs) observe(warp, instruction, lanes, located);

  std::span<const Slot> values = instruction.read().subspan(kAddressSlots);
  bool compares = values.size() > options.count * words, changed = false;
  Mask undefined_in = 0, undefined_out = 0;
  for (Slot slot : values) undefined_in |= warp.doubts.lanes(slot);
  Transfer transfer(warp, Actor::thread(warp, strength));
  for (uint32_t lane : each(lanes)) {
    auto read = [&](uint32_t i) -> Bits {
      Slot slot = values[i * words];
      return words == 2 ? warp.wide(slot, lane)
                        : warp[slot][lane] & (~0u >> (32 - 8 * options.bytes));
    };
    Combiner combiner{in_memory(options.apply, located.place(lane).space == Space::shared),
                      options.bytes};
    // Of 128 bits, both halves must be as expected for either to change.
    bool wide = compares && options.count == 2;
    std::array<Bits, 2> expected{wide ? read(0) : 0, wide ? read(1) : 0};
    if (wide && std::memcmp(expected.data(), located.hosts[lane], sizeof expected) != 0)
      combiner.apply = [](Bits old, Bits, Bits) { return old; };
    std::array<Bits, 8> olds{};
    for (uint32_t i = 0; i < options.count; ++i) {
      std::byte* host = located.hosts[lane] + i * options.bytes;
      auto [old, undefined] =
          transfer.update(lane, located.place(lane), host, combiner, read(i),
                          compares ? read(options.count + i) : 0, undefined_in & lane_bit(lane));
      olds[i] = old;
      changed |= std::memcmp(&old, host, options.bytes) != 0;
      if (undefined) undefined_out |= lane_bit(lane);
    }
    for (uint32_t i = 0; i < instruction.outputs; ++i)
      warp[instruction.slots[i]][lane] = static_cast<uint32_t>(olds[i / words] >> (i % words * 32));
  }
  transfer.finish();
  warp.order.publish(lanes, located.hosts.data(), options.ordering);
  for (Slot slot : instruction.written())
    if (undefined_out) warp.doubts.set(slot, ~0u, undefined_out, &instruction);
  if (instruction.outputs) warp.block.visits.see_all();
  if (changed)
    warp.cluster.note_progress();
  else
    warp.note_poll(Wait::memory);
  warp.cluster.changes += changed;
  warp.cluster.has_polled |= !changed;
}

void decode_atomic(Decoder& decoder) {
  if (decoder.opcode() == "red" && decoder.take("async")) return decode_async_store(decoder);
  Ordering ordering = decoder.take_ordering({.strong = true, .scope = Scope::grid});
  decoder.take_cache_hints();
  bool compares = decoder.has("cas");
  auto [combiner, type] = take_combiner(decoder);
  uint32_t count = decoder.take_vector();
  decoder.require(count * combiner.bytes <= 16 && (count == 1 || is_float(type)));
  Slots results =
      decoder.opcode() == "atom" ? decoder.outputs(decoder.next(), type, count) : Slots{};
  Address address = decoder.address(decoder.take_space());
  Slots values = decoder.inputs(decoder.next(), type, count);
  for (Slot word : compares ? decoder.inputs(decoder.next(), type, 1) : Slots{})
    values.push_back(word);

  if (type == b128) count = 2, combiner.bytes = 8;
  decoder.emit_access(update, results, {address}, values)
      .carrying_data()
      .ordered(ordering)
      .touching(compares ? Instruction::Touch::swaps : Instruction::Touch::stores)
      .with(Options{combiner.apply, static_cast<uint8_t>(combiner.bytes),
                    static_cast<uint8_t>(count), address.space, ordering});
  if (window_of(address.space) == 0) decoder.kernel().blocks_communicate = true;
}

constexpr Family kFamilies[] = {{"atom", decode_atomic}, {"red", decode_atomic}};

}  // namespace

Combiner find_combiner(std::string_view name, Type type) {
  for (const Operation& operation : kOperations)
    if (operation.name == name && type != pred &&
        std::find(operation.types.begin(), operation.types.end(), type) != operation.types.end())
      return {operation.apply, bytes_of(type)};
  return {};
}

std::pair<Combiner, Type> take_combiner(Decoder& decoder) {
  decoder.ignore({"noftz"});
  Type type = decoder.take_type();
  decoder.require(decoder.opcode() == "atom" || !(decoder.has("cas") || decoder.has("exch")));
  for (const Operation& operation : kOperations)
    if (Combiner found = find_combiner(operation.name, type);
        found.apply && decoder.take(operation.name))
      return {found, type};
  decoder.refuse({"is not modelled"});
}

Families atomic_families() { return kFamilies; }

}  // namespace tegula::sim
