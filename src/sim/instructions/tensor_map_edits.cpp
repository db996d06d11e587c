// tensormap: a kernel builds or changes a tensor map, and publishes it in global memory.
#include "sim/instructions/families.hpp"
#include "sim/machine/map_fences.hpp"
#include "sim/machine/transfer.hpp"
#include "sim/tensor_map.hpp"

namespace tegula::sim {
namespace {

using enum Type;

constexpr uint32_t kMapBytes = sizeof(TensorMap);

/// Numbered differently from the driver's.
constexpr Type kElements[] = {u8, u16, u32, s32, u64, s64, f16, f32, f32, f64, bf16, tf32, tf32};

struct Field {
  std::string_view name;
  Type type;
  uint32_t dimensions;  ///< How many have such a field; 0 if the map has just one.
  uint64_t least, most;
  void (*set)(TensorMap& map, uint32_t i, uint64_t value);
};

using M = TensorMap&;
constexpr Field kFields[] = {
    {"global_address", b64, 0, 0, UINT64_MAX, [](M map, uint32_t, uint64_t x) { map.address = x; }},
    {"rank", b32, 0, 0, 4, [](M map, uint32_t, uint64_t x) { map.rank = x + 1; }},
    {"box_dim", b32, 5, 1, 256, [](M map, uint32_t i, uint64_t x) { map.box[i] = x; }},
    {"global_dim", b32, 5, 0, UINT32_MAX,
     [](M map, uint32_t i, uint64_t x) { map.extents[i] = x ? x : uint64_t{1} << 32; }},
    {"global_stride", b64, 4, 0, (uint64_t{1} << 40) - 1,
     [](M map, uint32_t i, uint64_t x) { map.byte_strides[i + 1] = x; }},
    {"element_stride", b32, 5, 1, 8,
     [](M map, uint32_t i, uint64_t x) { map.element_strides[i] = i ? x : 1; }},
    {"elemtype", b32, 0, 0, std::size(kElements) - 1,
     [](M map, uint32_t, uint64_t x) {
       map.type = kElements[x];
       map.flushes = x == 8 || x == 12;
     }},
    {"interleave_layout", b32, 0, 0, 0, [](M, uint32_t, uint64_t) {}},
    {"swizzle_mode", b32, 0, 0, 3,
     [](M map, uint32_t, uint64_t x) { map.swizzle_bytes = x ? 16 << x : 0; }},
    {"fill_mode", b32, 0, 0, 1, [](M map, uint32_t, uint64_t x) { map.fills_with_nan = x; }},
};

struct Replacement {
  const Field* field;
  uint32_t dimension;
  Space space;
};

TensorMap read_map(Warp& warp, uint32_t lane, const Place& place) {
  RaceCheck races(warp, Actor::thread(warp));
  races.read(lane, place, place.host, kMapBytes);
  races.finish();
  TensorMap map;
  std::memcpy(&map, place.host, kMapBytes);
  return map;
}

/// Replacing one field is an access to the whole map.
void write_map(Warp& warp, uint32_t lane, const Place& place, const TensorMap& map) {
  Transfer writer(warp, Actor::thread(warp));
  writer.write(lane, place, place.host, kMapBytes, reinterpret_cast<const std::byte*>(&map),
               nullptr);
  writer.finish();
}

void replace(Warp& warp, const Instruction& instruction, Mask lanes) {
  auto [field, dimension, space] = instruction.options<Replacement>();
  Slot input = instruction.inputs()[kAddressSlots];
  for (uint32_t lane : each(lanes)) {
    uint64_t value = field->type == b64 ? warp.wide(input, lane) : warp[input][lane];
    if (value < field->least || value > field->most)
      warp.fail(FaultKind::bad_operand, lane_bit(lane),
                {"bad `", field->name, "` for a tensor map"},
                {value, " is not from ", field->least, " to ", field->most});
    Place place = locate(warp, lane, pointer(warp, instruction.inputs(), lane),
                         {space, Use::write, kMapBytes, 64});
    TensorMap map = read_map(warp, lane, place);
    // Kernels start a map from zeros, in which the hardware reads every size as 1.
    if (map.mark != TensorMap::kMark) {
      map = {.rank = 1};
      map.extents.fill(1), map.box.fill(1), map.element_strides.fill(1);
    }
    field->set(map, dimension, value);
    write_map(warp, lane, place, map);
  }
}

void decode_replace(Decoder& decoder) {
  decoder.require(decoder.take("tile") && decoder.take("b1024"));
  for (const Field& field : kFields) {
    if (!decoder.take(field.name)) continue;
    decoder.take_type({field.type});
    Address map = decoder.address(decoder.take_space());
    uint64_t dimension = field.dimensions ? decoder.literal() : 0;
    if (field.dimensions && dimension >= field.dimensions)
      decoder.refuse({"has no dimension ", dimension});
    decoder.emit_access(replace, {}, {map}, {decoder.input(field.type)})
        .with(Replacement{&field, static_cast<uint32_t>(dimension), map.space});
    return;
  }
  decoder.require(false);
}

/// The warp copies the map as one, so every lane may use it afterwards.
void publish(Warp& warp, const Instruction& instruction, Mask lanes) {
  lanes = warp.gather(lanes);
  if (!lanes) return;
  uint32_t lane = first_lane(lanes);
  const Slot* to = instruction.inputs();
  Place source = locate(warp, lane, pointer(warp, to + kAddressSlots, lane),
                        {Space::shared, Use::read, kMapBytes, 64});
  Place target =
      locate(warp, lane, pointer(warp, to, lane), {Space::global, Use::write, kMapBytes, 64});
  warp.order.synchronize(lanes);
  write_map(warp, lane, target, read_map(warp, lane, source));
  warp.order.synchronize(lanes);
  release_maps(warp, lanes);
}

void decode_tensor_map(Decoder& decoder) {
  decoder.require_architecture(90);
  if (decoder.take("replace")) return decode_replace(decoder);
  decoder.require(decoder.take("cp_fenceproxy") && decoder.take_space() == Space::global &&
                  decoder.take_space() == Space::shared && decoder.take("tensormap::generic"));
  decoder.take_ordering();
  decoder.ignore({"sync", "aligned"});
  Address to = decoder.address(Space::global), from = decoder.address(Space::shared);
  decoder.require(decoder.literal() == kMapBytes);
  decoder.emit_access(publish, {}, {to, from});
}

constexpr Family kFamilies[] = {{"tensormap", decode_tensor_map}};

}  // namespace

Families tensor_map_families() { return kFamilies; }

}  // namespace tegula::sim
