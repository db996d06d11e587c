// mov, the instructions that compute with addresses, and the compiler's annotations.
#include "sim/instructions/families.hpp"
#include "sim/machine/cluster.hpp"

namespace tegula::sim {
namespace {

using enum Type;
using U = uint32_t;

Type part_type(Decoder& decoder, Type whole, size_t parts) {
  for (Type type : {b8, b16, b32, b64})
    if (parts * bits_of(type) == bits_of(whole)) return type;
  decoder.refuse({"cannot be split into ", parts, " parts"});
}

void emit_copies(Decoder& decoder, const Slots& to, const Slots& from) {
  decoder.emit(copy_words, to, from).instruction.role = Instruction::Role::copy;
}

void decode_pack(Decoder& decoder, Type type, const Operand& result, const Operand& parts) {
  Type part = part_type(decoder, type, parts.items.size());
  Slots words = decoder.inputs(parts, part, parts.items.size());
  for (U bits = bits_of(part); bits < 32 && words.size() > 1; bits *= 2) {
    Handler join = bits == 16
                       ? pack_halves_handler()
                       : vectorized<U, U>([](U low, U high) { return (low & 0xFF) | high << 8; });
    for (size_t i = 0; i < words.size(); i += 2)
      words[i / 2] = decoder.compute(join, b32, {words[i], words[i + 1]});
    words.resize(words.size() / 2);
  }
  emit_copies(decoder, decoder.outputs(result, type, 1), words);
}

void decode_unpack(Decoder& decoder, Type type, const Operand& parts, const Operand& whole) {
  Type part = part_type(decoder, type, parts.items.size());
  Slots results = decoder.outputs(parts, part, parts.items.size()),
        words = decoder.inputs(whole, type, 1);
  if (bits_of(part) >= 32) return emit_copies(decoder, results, words);
  constexpr Handler kShifts[] = {copy_words, vectorized<U>([](U a) { return a >> 8; }),
                                 vectorized<U>([](U a) { return a >> 16; }),
                                 vectorized<U>([](U a) { return a >> 24; })};
  for (U i = 0, byte = 0; i < results.size(); ++i, byte += bytes_of(part))
    decoder.emit(kShifts[byte % 4], {results[i]}, {words[byte / 4]});
}

void decode_move(Decoder& decoder) {
  U count = decoder.take_vector();
  Type type = decoder.take_type();
  const Operand &result = decoder.next(), &source = decoder.next();
  if (count > 1) {
    Slots from = decoder.inputs(source, type, count);
    for (Slot& word : from) word = decoder.compute(copy_words, b32, {word});
    return emit_copies(decoder, decoder.outputs(result, type, count), from);
  }
  if (source.items.size() > 1) return decode_pack(decoder, type, result, source);
  if (result.items.size() > 1) return decode_unpack(decoder, type, result, source);
  decoder.copy(decoder.output(result, type), decoder.input(source, type), type);
}

void decode_convert_address(Decoder& decoder) {
  bool to_space = decoder.take("to");
  uint64_t window = window_of(decoder.take_space());
  Type type = decoder.take_type({u64});
  Slot result = decoder.output(type), address = decoder.input(type);
  if (window == 0) return decoder.copy(result, address, type);
  decoder
      .emit(add_handler(type), {result},
            {address, decoder.constant(type, to_space ? -window : window)})
      .flowing(Flow::first);
}

void decode_is_in_space(Decoder& decoder) {
  Space space = decoder.take_space();
  decoder.require(space != Space::generic && space != Space::constant);
  Slot result = decoder.output(pred), address = decoder.input(u64);
  // The window is in the top byte, and below it comes the rank, which `.shared` needs to be our
  // own.
  Slot own = decoder.draft().preset(Preset::Kind::static_shared, b64, window_of(space));
  U ignored = space == Space::shared ? kRankShift : 56;
  decoder.emit(scalar<uint64_t, uint64_t, U>(
                   [](uint64_t a, uint64_t b, U ignored) { return a >> ignored == b >> ignored; }),
               {result}, {address, own, decoder.constant(ignored)});
}

void map_address(Warp& warp, const Instruction& instruction, Mask lanes) {
  const Slots& slots = instruction.slots;
  for (U lane : each(lanes)) {
    U rank = warp[slots[2]][lane];
    // A rank that does not exist is a fault only if the address is used.
    U mapped = (warp[slots[1]][lane] & ((1 << kRankShift) - 1)) | std::min(rank, 127u)
                                                                      << kRankShift;
    if (instruction.options<bool>()) warp[slots[0] + 1][lane] = warp[slots[1] + 1][lane];
    warp[slots[0]][lane] = mapped;
  }
}

void decode_map_address(Decoder& decoder) {
  decoder.require_architecture(90);
  decoder.ignore({"shared::cluster"});
  Type type = decoder.take_type({u32, u64});
  emit_plain(decoder, map_address, type, {type, u32}).flowing(Flow::first).with(type == u64);
}

void decode_rank_of(Decoder& decoder) {
  decoder.ignore({"shared::cluster"});
  Type type = decoder.take_type({u32, u64});
  emit_plain(decoder, vectorized<U>([](U address) { return address >> kRankShift; }), u32, {type});
}

void decode_policy(Decoder& decoder) {
  decoder.ignore({"fractional", "range", "cvt", "global", "L2", "L2::evict_last",
                  "L2::evict_normal", "L2::evict_first", "L2::evict_unchanged"});
  Type type = decoder.take_type({b64});
  decoder.copy(decoder.output(type), decoder.constant(type, 0), type);
  while (decoder.more()) decoder.next();
}

Type annotated_type(Decoder& decoder) {
  std::optional<Type> type = decoder.register_type(decoder.peek());
  if (!type || *type == pred || words_of(*type) > 2) decoder.refuse({"needs an integer register"});
  return *type;
}

void decode_origin(Decoder& decoder) {
  Slot address = decoder.output(annotated_type(decoder));
  decoder
      .emit(nullptr, {address},
            {decoder.draft().preset(Preset::Kind::array_tag, b32, decoder.literal())})
      .flowing(Flow::origin);
}

struct Claim {
  /// The factor for a flag that is set where a vector access is wrong.
  static constexpr uint64_t kOfContiguity = uint64_t{1} << 62;
  uint64_t factor;
  Type type;
};

void check_claim(Warp& warp, const Instruction& instruction, Mask lanes) {
  auto [factor, type] = instruction.options<Claim>();
  auto value = [&, unused = 64 - bits_of(type)](U lane) {
    Slot slot = instruction.slots[0];
    return static_cast<int64_t>((unused ? warp[slot][lane] : warp.wide(slot, lane)) << unused) >>
           unused;
  };
  Mask wrong = 0;
  for (U lane : each(lanes)) {
    // Registers have no sign, so either reading may bear the claim out.
    auto bits = static_cast<uint64_t>(value(lane));
    uint64_t natural = bits << (64 - bits_of(type)) >> (64 - bits_of(type));
    if (natural % factor != 0 && (value(lane) >= 0 || -bits % factor != 0)) wrong |= lane_bit(lane);
  }
  if (!wrong || warp.judge(FaultKind::false_claim) == Verdict::ignore) return;
  if (factor == Claim::kOfContiguity) {
    return warp.report(warp.describe(FaultKind::false_claim, wrong,
                                     "a hint that elements are contiguous, or alike, is false",
                                     "a vector access rests on it"));
  }
  warp.report(warp.describe(FaultKind::false_claim, wrong,
                            join({"a value claimed to be a multiple of ", factor, " is not"}),
                            join({"it is ", value(first_lane(wrong))})));
}

void decode_claim(Decoder& decoder) {
  Type type = annotated_type(decoder);
  Slot value = decoder.input(type);
  uint64_t factor = decoder.literal();
  if (factor == 0) decoder.refuse({"needs a factor above zero"});
  decoder.emit(check_claim, {}, {value}).with(Claim{factor, type});
}

constexpr Family kFamilies[] = {
    {"mov", decode_move},
    {"cvta", decode_convert_address},
    {"isspacep", decode_is_in_space},
    {"mapa", decode_map_address},
    {"getctarank", decode_rank_of},
    {"createpolicy", decode_policy},
    {"origin", decode_origin},
    {"claim", decode_claim},
};

}  // namespace

void copy_words(Warp& warp, const Instruction& instruction, Mask lanes) {
  const Slot* inputs = instruction.inputs();
  for (U i = 0; i < instruction.outputs; ++i)
    warp.write(instruction.slots[i], warp[inputs[i]], lanes);
}

Handler pack_halves_handler() {
  return vectorized<U, U>([](U low, U high) { return (low & 0xFFFF) | high << 16; });
}

Families move_families() { return kFamilies; }

}  // namespace tegula::sim
