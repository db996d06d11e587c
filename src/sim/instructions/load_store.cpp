// ld and st. Wide elements are moved as words.
#include "sim/instructions/families.hpp"
#include "sim/machine/transfer.hpp"
#include "sim/report/meter.hpp"

namespace tegula::sim {
namespace {

using enum Type;

struct Options {
  Space space;
  Ordering ordering;
};

template <class Element>
void load(Warp& warp, const Instruction& instruction, Mask lanes) {
  auto [space, ordering] = instruction.options<Options>();
  uint32_t count = instruction.outputs, bytes = count * sizeof(Element);
  Located located = locate(warp, lanes, instruction.inputs(), {space, Use::read, bytes, bytes});
  measure(warp, Traffic::load, space, lanes, located.hosts, bytes);
  Payload payload;
  read_lanes(warp, lanes, located, bytes,
             Actor::thread(warp, strength_at(warp, located.place(first_lane(lanes)), ordering)),
             payload);
  auto unpack = [](const std::byte(&from)[kLanes][16], uint32_t i, Mask some, Lanes& to) {
    for (uint32_t lane : each(some)) {
      Element element;
      std::memcpy(&element, from[lane] + i * sizeof element, sizeof element);
      write_lane(&to, lane, element);
    }
  };
  for (uint32_t i = 0; i < count; ++i) {
    unpack(payload.data, i, lanes, warp[instruction.slots[i]]);
    if (!payload.doubtful) continue;
    Lanes doubt{};
    unpack(payload.doubt, i, payload.doubtful, doubt);
    warp.doubts.set(instruction.slots[i], doubt, lanes, &instruction);
  }
  if (!ordering.strong) return;
  warp.order.observe(lanes, located.hosts.data(), ordering);
  warp.note_poll(Wait::memory);
  warp.cluster.has_polled = true;
  warp.block.visits.see_all();
}

template <class Element>
void store(Warp& warp, const Instruction& instruction, Mask lanes) {
  auto [space, ordering] = instruction.options<Options>();
  std::span<const Slot> values = instruction.read().subspan(kAddressSlots);
  uint32_t bytes = values.size() * sizeof(Element);
  Located located = locate(warp, lanes, instruction.inputs(), {space, Use::write, bytes, bytes});
  measure(warp, Traffic::store, space, lanes, located.hosts, bytes);
  Payload payload;
  for (Slot slot : values) payload.doubtful |= warp.doubts.lanes(slot) & lanes;
  for (uint32_t i = 0, at = 0; i < values.size(); ++i, at += sizeof(Element)) {
    const Lanes& words = warp[values[i]];
    for (uint32_t lane = 0; lane < kLanes; ++lane)
      std::memcpy(payload.data[lane] + at, &words[lane], sizeof(Element));
    for (uint32_t lane : each(payload.doubtful)) {
      uint32_t doubt = warp.doubts.bits(values[i], lane);
      std::memcpy(payload.doubt[lane] + at, &doubt, sizeof(Element));
    }
  }
  write_lanes(warp, lanes, located, bytes,
              Actor::thread(warp, strength_at(warp, located.place(first_lane(lanes)), ordering)),
              payload);
  if (ordering.strong) warp.order.publish(lanes, located.hosts.data(), ordering);
}

Options weak(const Address& address) { return {address.space}; }

Type take_element(Decoder& decoder, uint32_t count) {
  Type type =
      decoder.take_type({b8, b16, b32, b64, b128, u8, u16, u32, u64, s8, s16, s32, s64, f32, f64});
  decoder.require(count * bytes_of(type) <= 16);
  return type;
}

/// A kernel's parameters never change, so reading one is copying a preset.
void emit_parameter(Decoder& decoder, const Slots& results, Type type, uint32_t offset) {
  KernelDraft& draft = decoder.draft();
  if (type == b128) type = b64;
  for (size_t i = 0; i < results.size(); i += words_of(type), offset += bytes_of(type)) {
    Slot tag =
        bits_of(type) == 64 ? draft.preset(Preset::Kind::parameter_tag, b32, offset) : kNoSlot;
    decoder.copy(results[i], draft.preset(Preset::Kind::parameter, type, offset, tag), type);
  }
}

void decode_load(Decoder& decoder) {
  bool noncoherent = decoder.has("nc");
  Ordering ordering = decoder.take_ordering();
  decoder.take_cache_hints();
  Space space = decoder.take_space();
  uint32_t count = decoder.take_vector();
  Type type = take_element(decoder, count);
  Slots results = decoder.outputs(decoder.next(), type, count, Fit::or_wider);
  if (auto offset = decoder.parameter_offset(decoder.peek(), count * bytes_of(type));
      offset && space == Space::param) {
    decoder.next();
    return emit_parameter(decoder, results, type, *offset);
  }
  Address address = decoder.address(space);
  Handler handler = bits_of(type) == 8    ? (is_signed(type) ? load<int8_t> : load<uint8_t>)
                    : bits_of(type) == 16 ? (is_signed(type) ? load<int16_t> : load<uint16_t>)
                                          : load<uint32_t>;
  decoder.emit_access(handler, results, {address})
      .touching(Instruction::Touch::loads)
      .ordered(ordering)
      .with(Options{address.space, ordering})
      .instruction.noncoherent = noncoherent;
  if (ordering.strong && window_of(address.space) == 0) decoder.kernel().blocks_communicate = true;
}

void decode_store(Decoder& decoder) {
  if (decoder.take("async")) return decode_async_store(decoder);
  Ordering ordering = decoder.take_ordering();
  decoder.take_cache_hints();
  uint32_t count = decoder.take_vector();
  Type type = take_element(decoder, count);
  Address address = decoder.address(decoder.take_space());
  Handler handler = bits_of(type) == 8    ? store<uint8_t>
                    : bits_of(type) == 16 ? store<uint16_t>
                                          : store<uint32_t>;
  decoder
      .emit_access(handler, {}, {address},
                   decoder.inputs(decoder.next(), type, count, Fit::or_wider))
      .carrying_data()
      .ordered(ordering)
      .with(Options{address.space, ordering});
}

/// Prefetching a bad address is no fault.
void decode_prefetch(Decoder& decoder) {
  decoder.ignore({"L1", "L2", "L2::evict_last", "L2::evict_normal", "tensormap"});
  decoder.address(decoder.take_space());
  if (!decoder.opcode().starts_with("prefetch")) decoder.literal();
}

constexpr Family kFamilies[] = {{"ld", decode_load},
                                {"ldu", decode_load},
                                {"st", decode_store},
                                {"prefetch", decode_prefetch},
                                {"prefetchu", decode_prefetch},
                                {"applypriority", decode_prefetch},
                                {"discard", decode_prefetch}};

}  // namespace

void emit_load(Decoder& decoder, Type type, const Slots& words, const Address& address) {
  Handler handler = type == b8 ? load<uint8_t> : type == b16 ? load<uint16_t> : load<uint32_t>;
  decoder.emit_access(handler, words, {address})
      .touching(Instruction::Touch::loads)
      .with(weak(address));
}

void emit_store(Decoder& decoder, Type type, const Slots& words, const Address& address) {
  Handler handler = type == b8 ? store<uint8_t> : type == b16 ? store<uint16_t> : store<uint32_t>;
  decoder.emit_access(handler, {}, {address}, words).carrying_data().with(weak(address));
}

Families load_store_families() { return kFamilies; }

}  // namespace tegula::sim
