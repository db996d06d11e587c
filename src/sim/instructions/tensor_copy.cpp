// The tensor memory accelerator: tiled copies between a mapped tensor and a box in shared memory.
#include <algorithm>

#include "sim/instructions/bulk.hpp"
#include "sim/machine/map_fences.hpp"
#include "sim/tensor_map.hpp"

namespace tegula::sim {
namespace {

using enum Type;

constexpr std::string_view kReductions[] = {"",    "add", "min", "max", "inc",
                                            "dec", "and", "or",  "xor"};
/// A NaN in every floating-point type, when repeated.
constexpr uint16_t kNanFilling = 0x7FF7;
constexpr uint32_t kBoxAlignment = 128, kChunk = 16;

/// Bytes [begin, end) of one row of a box are inside the tensor, at `place`.
struct Row {
  Place place;
  uint32_t begin = 0, end = 0;
};

void swap_chunks(std::byte* a, std::byte* b) {
  std::byte kept[kChunk];
  std::memcpy(kept, a, kChunk);
  std::memcpy(a, b, kChunk);
  std::memcpy(b, kept, kChunk);
}

void round_to_tf32(std::byte* element) {
  float value = 0;
  std::memcpy(&value, element, sizeof value);
  uint64_t rounded = encode_float(tf32, value);
  std::memcpy(element, &rounded, sizeof value);
}

/// One lane's copy.
class TensorCopy {
 public:
  TensorCopy(Warp& warp, const Instruction& instruction, uint32_t lane)
      : warp_(warp),
        instruction_(instruction),
        lane_(lane),
        options_(instruction.options<BulkOptions>()),
        stores_(options_.to == Space::global) {
    read_map();
    read_corner();
    find_rows();
  }

  void issue() {
    Box box{static_cast<uint32_t>(rows_.size() * pitch_), kBoxAlignment, pitch_, row_bytes_};
    if (stores_) return store(box);
    copy_to_shared(
        warp_, instruction_, lane_, box,
        [&](Transfer& reader, Cargo& cargo, uint32_t offset) { load(reader, cargo, offset); });
  }

 private:
  [[noreturn]] void fail(FaultKind kind, Phrases message, Phrases detail = {}) const {
    warp_.fail(kind, lane_bit(lane_), message, detail);
  }

  void read_map() {
    Place place =
        locate(warp_, lane_,
               pointer(warp_, instruction_.inputs() + (stores_ ? kBulkTo : kBulkFrom), lane_),
               {Space::generic, Use::read, sizeof map_, 64});
    if (place.space == Space::local || place.space == Space::shared)
      fail(FaultKind::bad_operand,
           {"a tensor map must be a kernel parameter, or in constant or global memory"});
    use_map(warp_, lane_, place);
    std::memcpy(&map_, place.host, sizeof map_);
    if (!is_well_formed(map_)) fail(FaultKind::bad_operand, {"the operand is not a tensor map"});
    if (place.space == Space::param) tag_ = warp_.grid.parameter_tag(place.offset);
    row_bytes_ = map_.box[0] * bytes_of(map_.type);
    // Under a swizzle, a shorter row still takes its whole span.
    pitch_ = std::max<uint32_t>(row_bytes_, map_.swizzle_bytes);
  }

  void read_corner() {
    size_t rank = instruction_.slots.size() - kBulkRest;
    if (rank != map_.rank)
      fail(FaultKind::bad_operand, {"a tensor copy does not suit its map"},
           {rank, " coordinates for ", map_.rank, " dimensions"});
    for (size_t i = 0; i < rank; ++i) {
      corner_[i] = static_cast<int32_t>(warp_[instruction_.slots[kBulkRest + i]][lane_]);
      if (stores_ && corner_[i] < 0)
        fail(FaultKind::bad_operand, {"a tensor store starts at a negative coordinate"},
             {"coordinate ", i, " is ", corner_[i]});
    }
    if (corner_[0] * bytes_of(map_.type) % kChunk != 0)
      fail(FaultKind::misaligned,
           {"a tensor copy does not start at a multiple of 16 bytes in its row"},
           {"coordinate 0 is ", corner_[0], ", in elements of ", bytes_of(map_.type), " bytes"});
  }

  void find_rows() {
    int64_t start = corner_[0] * bytes_of(map_.type);
    auto width = static_cast<int64_t>(map_.extents[0] * bytes_of(map_.type));
    // The hardware stores whole chunks, so it writes past a ragged edge.
    if (stores_) width = static_cast<int64_t>(round_up(width, kChunk));
    auto begin = static_cast<uint32_t>(std::clamp<int64_t>(-start, 0, row_bytes_));
    auto end = static_cast<uint32_t>(std::clamp<int64_t>(width - start, begin, row_bytes_));

    std::array<uint32_t, TensorMap::kMostDimensions + 1> step{};
    while (step[map_.rank] == 0) {
      uint64_t address = map_.address + start + begin;
      bool inside = begin < end;
      for (uint32_t i = 1; i < map_.rank; ++i) {
        auto index = static_cast<uint64_t>(corner_[i] + step[i]);
        inside &= index < map_.extents[i];
        address += index * map_.byte_strides[i];
      }
      Access access{Space::global, stores_ ? Use::write : Use::read, end - begin};
      rows_.push_back(inside ? Row{locate(warp_, lane_, {address, tag_}, access), begin, end}
                             : Row{});
      uint32_t i = 1;
      for (; i < map_.rank && (step[i] += map_.element_strides[i]) >= map_.box[i]; ++i) step[i] = 0;
      if (i == map_.rank) step[i] = 1;
    }
  }

  Combiner combiner() const {
    std::string_view name = kReductions[options_.tensor_reduction];
    Type type = map_.type == tf32 ? f32 : map_.type;
    if (name.empty()) return {};
    Combiner found = find_combiner(map_.flushes && name == "add" ? "add.ftz" : name, type);
    if (!found.apply && !is_float(type) && bits_of(type) >= 32)
      found = find_combiner(name, bits_of(type) == 32 ? b32 : b64);
    if (!found.apply)
      fail(FaultKind::bad_operand,
           {"a tensor of ", info(map_.type).name, " has no reduction `", name, "`"});
    return found;
  }

  /// Goes from plain rows to a box at a shared offset, or back: a swizzle is its own inverse.
  void swizzle(Cargo& cargo, uint32_t offset) const {
    for (uint32_t at = 0; map_.swizzle_bytes && at < cargo.bytes; at += kChunk) {
      uint32_t other = swizzled(offset + at, map_.swizzle_bytes) - offset;
      if (other <= at) continue;
      swap_chunks(cargo.data + at, cargo.data + other);
      if (cargo.doubtful) swap_chunks(cargo.doubt + at, cargo.doubt + other);
    }
  }

  void load(Transfer& reader, Cargo& cargo, uint32_t offset) const {
    uint16_t filling = map_.fills_with_nan ? kNanFilling : 0;
    uint32_t start = 0;
    for (const auto& [place, begin, end] : rows_) {
      for (uint32_t at = 0; end - begin < row_bytes_ && at < row_bytes_; at += 2)
        std::memcpy(cargo.data + start + at, &filling, 2);
      if (begin < end)
        cargo.doubtful |= reader.read(lane_, place, place.host, end - begin,
                                      cargo.data + start + begin, cargo.doubt + start + begin);
      for (uint32_t at = start + begin; map_.type == tf32 && at < start + end; at += 4)
        round_to_tf32(cargo.data + at);
      start += pitch_;
    }
    swizzle(cargo, offset);
  }

  void store(const Box& box) const {
    auto [cargo, offset] = fetch_from_shared(warp_, instruction_, lane_, box);
    swizzle(cargo, offset);
    Combiner reduction = combiner();
    Transfer writer(warp_, bulk_writer(warp_, reduction.apply));
    uint32_t start = 0;
    for (const auto& [place, begin, end] : rows_) {
      if (begin < end)
        writer.deliver(lane_, place, end - begin, cargo.data + start + begin,
                       cargo.doubtful ? cargo.doubt + start + begin : nullptr, reduction);
      start += pitch_;
    }
    writer.finish();
  }

  Warp& warp_;
  const Instruction& instruction_;
  uint32_t lane_;
  BulkOptions options_;
  bool stores_;
  TensorMap map_;
  uint32_t tag_ = 0, row_bytes_ = 0, pitch_ = 0;
  std::array<int64_t, TensorMap::kMostDimensions> corner_{};
  std::vector<Row> rows_;
};

void copy_tensor(Warp& warp, const Instruction& instruction, Mask lanes) {
  for (uint32_t lane : each(lanes)) TensorCopy(warp, instruction, lane).issue();
}

}  // namespace

void decode_tensor_copy(Decoder& decoder, bool reduces) {
  uint32_t rank = decoder.need_one_of({"1d", "2d", "3d", "4d", "5d"}) + 1;
  decoder.ignore({"tile"});
  BulkOptions options = take_bulk_options(decoder);
  bool stores = options.to == Space::global;
  for (uint8_t i = 1; reduces && !options.tensor_reduction && i < std::size(kReductions); ++i)
    if (decoder.take(kReductions[i])) options.tensor_reduction = i;
  decoder.require(stores ? reduces == (options.tensor_reduction != 0)
                         : options.from == Space::global && !reduces);
  decoder.kernel().blocks_communicate |= reduces;

  Address box = stores ? Address{} : decoder.address(options.to);
  const Operand& tensor = decoder.next();
  if (tensor.kind != Operand::address || tensor.items.size() != 2)
    decoder.refuse({"needs [map, {coordinates}]"});
  Slot map_address = decoder.input(tensor.items[0], b64);
  Address map{Space::generic, {map_address, map_address + 1, decoder.constant(0), map_address}};
  if (stores) box = decoder.address(options.from);
  emit_bulk(decoder, copy_tensor, options, stores ? map : box, stores ? box : map,
            decoder.inputs(tensor.items[1], s32, rank));
  if (stores) decoder.last().touching(Instruction::Touch::stores_by_map);
}

}  // namespace tegula::sim
