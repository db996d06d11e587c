#include "block/products/tile.hpp"

#include <algorithm>
#include <bit>

#include "block/global_memory.hpp"
#include "tensor/copy.hpp"

namespace tegula::block {
namespace {

constexpr int kWordBits = 2, kChunkBits = 4;  // of an offset: 4 bytes, and 16

int log2(int64_t power) { return std::countr_zero(uint64_t(power)); }

void append_new(Bits& bits, const Bits& more) {
  for (const int bit : more) {
    if (bit != kNone && index_of(bits, bit) == kNone) bits.push_back(bit);
  }
}

/// The bits of a position, in the order in which they count through memory.
Bits memory_order(const TileLayout& layout) {
  Bits order = first_bits(int(layout.offset.size()));
  std::ranges::sort(order, {}, [&](int bit) { return layout.offset[bit]; });
  return order;
}

/// The addresses that a thread forms. The swizzle is linear, so one value serves all of them.
class Addresses {
 public:
  Addresses(Lowering& lowering, const Tile& tile, const Bits& threads)
      : lowering_(lowering), tile_(tile), swizzle_{tile.layout.swizzle_bits, kChunkBits, 3} {
    const Bits offsets = Placement{{}, threads}.renamed(tile.layout.offset).threads;
    mine_ = lowering.deposit_thread(offsets);
    varying_ = mask_of(offsets);
    if (tile.shift) {
      mine_ = lowering.builder.binary(Opcode::Add, mine_, tile.shift);
      varying_ |= swizzle_.source_mask() | swizzle_.target_mask();
    }
    mine_ = lowering.builder.swizzle(mine_, swizzle_);
    varying_ |= (varying_ & swizzle_.source_mask()) >> swizzle_.shift;
  }

  Value* at(uint32_t position) const {
    ir::Builder& builder = lowering_.builder;
    const auto offset =
        int64_t(swizzle_(deposit(tile_.layout.offset, position) ^ tile_.layout.first));
    Value* mine = builder.binary(Opcode::Xor, mine_, lowering_.number(offset & varying_));
    return builder.pointer_add(builder.pointer_add(tile_.start, mine),
                               builder.integer(offset & ~int64_t{varying_}));
  }

 private:
  Lowering& lowering_;
  const Tile& tile_;
  ir::SwizzleBits swizzle_;
  Value* mine_;
  uint32_t varying_;
};

/// How a placement's elements are cut into accesses.
struct Accesses {
  Bits within;   ///< the register bits that one access spans, in its order
  Bits threads;  ///< what a thread's index adds to the position of its address
  bool matrices = false;
  bool transposed = false;
};

/// Adds the bits that count through offset bits `first` to `end`, while they are register bits.
/// Gives whether all were.
bool take_registers(const TileLayout& layout, const Placement& placement, int first, int end,
                    Bits& taken) {
  for (int offset_bit = first; offset_bit < end; ++offset_bit) {
    const int bit = layout.position_bit(offset_bit);
    if (bit == kNone || index_of(placement.registers, bit) == kNone) return false;
    taken.push_back(bit);
  }
  return true;
}

/// A matrix has 8 rows of 16 bytes. Four lanes share a row, and each has a word of it. Transposed,
/// eight lanes share a row, and each has 2 bytes of two rows.
std::optional<Accesses> as_matrices(const TileLayout& layout, const Placement& placement,
                                    bool transposed) {
  const int lowest = transposed ? 1 : kWordBits, first_lane = transposed ? 2 : 0;
  Accesses accesses{.matrices = true, .transposed = transposed};
  if (layout.element_bits() > lowest ||
      !take_registers(layout, placement, layout.element_bits(), lowest, accesses.within)) {
    return std::nullopt;
  }
  const Bits& lanes = placement.threads;
  for (int offset_bit = lowest; offset_bit < kChunkBits; ++offset_bit) {
    const int bit = lanes[first_lane + offset_bit - lowest];
    if (bit == kNone || layout.offset[bit] != offset_bit) return std::nullopt;
  }
  const size_t known = accesses.within.size();
  append_new(accesses.within, placement.registers);
  if (transposed && accesses.within.size() == known) return std::nullopt;
  const size_t per_word = known + transposed;
  accesses.within.resize(std::min(accesses.within.size(), per_word + 2));
  accesses.threads = transposed ? Bits{accesses.within[known], lanes[0], lanes[1]}
                                : Bits{lanes[2], lanes[3], lanes[4]};
  accesses.threads.insert(accesses.threads.end(), accesses.within.begin() + int(per_word),
                          accesses.within.end());
  accesses.threads.resize(kLaneBits, kNone);
  accesses.threads.insert(accesses.threads.end(), lanes.begin() + kLaneBits, lanes.end());
  return accesses;
}

Accesses choose_accesses(const TileLayout& layout, const Placement& placement, bool has_matrices) {
  Accesses vectors{.threads = placement.threads};
  take_registers(layout, placement, layout.element_bits(), kChunkBits, vectors.within);
  if (!has_matrices || layout.element.is_bool()) return vectors;
  for (const bool transposed : {false, true}) {
    if (auto matrices = as_matrices(layout, placement, transposed)) return *matrices;
  }
  return vectors;
}

/// The placement with the registers of each access side by side, and none of their bits flipped.
Placement in_access_order(const Placement& placement, const Bits& within) {
  Placement ordered{within, placement.threads, placement.flip & ~mask_of(within)};
  append_new(ordered.registers, placement.registers);
  return ordered;
}

ir::Instruction matrix_instruction(atoms::CopyKind kind, const Accesses& accesses, Type element) {
  return tensor::matrix_instruction(
      {kind, 16, element.bits() << accesses.within.size(), accesses.transposed});
}

}  // namespace

bool keeps_layout(const Op& op) {
  return op.code == Opcode::Reshape || op.code == Opcode::Permute || op.code == Opcode::Slice;
}

Origin trace(Value* value, bool slices) {
  Origin origin{value, {first_bits(value->type.shape.bits()), {}}};
  while (origin.root->kind == Value::Kind::Result) {
    const Op& op = *origin.root->op;
    if (!keeps_layout(op) || (op.code == Opcode::Slice && !slices) ||
        !op.operands[0]->type.is_block())
      break;
    origin = {op.operands[0], pull_back(op, origin.elements)};
  }
  return origin;
}

TileLayout::TileLayout(Type block, ir::SharedTile format)
    : element(block.element()), offset(block.shape.bits()) {
  const Shape shape = block.shape;
  const int last = shape.rank() - 1;
  const int along = format.last_is_contiguous || last == 0 ? last : last - 1;
  const int in_row = std::clamp(log2(format.row_bytes) - element_bits(), 0, shape.bits(along));
  swizzle_bits = std::max(element_bits() + in_row - kChunkBits, 0);
  int next = element_bits();
  const auto lay = [&](int axis, int first, int end) {
    for (int bit = first; bit < end; ++bit) offset[shape.first_bit(axis) + bit] = next++;
  };
  lay(along, 0, in_row);
  if (const int across = along == last ? last - 1 : last; across >= 0)
    lay(across, 0, shape.bits(across));
  lay(along, in_row, shape.bits(along));
  for (int axis = last - 2; axis >= 0; --axis) lay(axis, 0, shape.bits(axis));
}

int TileLayout::element_bits() const { return log2(element.bytes()); }

TileLayout TileLayout::view(const Origin& origin) const {
  TileLayout result = *this;
  result.offset = origin.elements.renamed(offset).registers;
  result.first ^= deposit(offset, origin.elements.flip);
  return result;
}

ir::SharedTile widest_format(Type block, bool last_is_contiguous) {
  const int64_t extent = block.shape.extent(block.shape.rank() - (last_is_contiguous ? 1 : 2));
  return {last_is_contiguous, int(std::clamp<int64_t>(extent * block.bytes(), 16, 128))};
}

Values load_tile(Lowering& lowering, const Tile& tile, const Placement& placement) {
  ir::Builder& builder = lowering.builder;
  const Type element = tile.layout.element;
  const Accesses accesses = choose_accesses(tile.layout, placement, true);
  const Placement ordered = in_access_order(placement, accesses.within);
  const Addresses addresses(lowering, tile, accesses.threads);
  const size_t count = size_t{1} << accesses.within.size();
  Values values;
  for (size_t first = 0; first < ordered.count(); first += count) {
    Value* address = addresses.at(ordered.position(first));
    Values loaded;
    if (accesses.matrices) {
      const std::vector<Type> words(count * element.bytes() / 4, Scalar::U32);
      loaded = builder.instruction(
          matrix_instruction(atoms::CopyKind::LoadMatrix, accesses, element), {address}, words);
      loaded = tensor::from_words(builder, loaded, element);
    } else {
      loaded = lowering.load(address, nullptr, Values(count, builder.undefined(element)));
    }
    values.insert(values.end(), loaded.begin(), loaded.end());
  }
  return pick_registers(values, ordered, placement);
}

void store_tile(Lowering& lowering, const Tile& tile, const Placement& placement,
                const Values& values) {
  ir::Builder& builder = lowering.builder;
  const Bits lanes(placement.threads.begin(), placement.threads.begin() + kLaneBits);
  const bool has_matrices =
      builder.target().sm >= atoms::instruction(atoms::CopyKind::StoreMatrix).sm &&
      std::count(lanes.begin(), lanes.end(), kNone) == 0;
  const Accesses accesses = choose_accesses(tile.layout, placement, has_matrices);
  const Placement ordered = in_access_order(placement, accesses.within);
  const Addresses addresses(lowering, tile, accesses.threads);
  Values stored = pick_registers(values, placement, ordered);
  Value* owner = lowering.is_owner(placement);
  const size_t count = size_t{1} << accesses.within.size();
  for (size_t first = 0; first < stored.size(); first += count) {
    Value* address = addresses.at(ordered.position(first));
    const std::span run = std::span(stored).subspan(first, count);
    if (!accesses.matrices) {
      lowering.store(address, owner, run);
      continue;
    }
    Values operands{address};
    for (Value* word : tensor::to_words(builder, run)) operands.push_back(word);
    builder.instruction(
        matrix_instruction(atoms::CopyKind::StoreMatrix, accesses, tile.layout.element), operands,
        {}, owner);
  }
}

bool copy_to_tile(Lowering& lowering, const Op& op, const Tile& tile) {
  ir::Builder& builder = lowering.builder;
  const TileLayout& layout = tile.layout;
  const GlobalMemory::Accesses sources = lowering.memory->begin_copy(op);
  const Placement& placement = sources.placement;
  const int width_bits = log2(int64_t(sources.width));
  int vector = 0;
  while (vector < width_bits &&
         layout.offset[placement.registers[vector]] == layout.element_bits() + vector)
    ++vector;
  const int bytes = layout.element.bytes() << vector;

  if (bytes < 4 || sources.pointers[0]->type.space != ir::Space::Global) {
    const Values zeros(sources.width, builder.constant(layout.element, 0));
    Values values;
    for (size_t i = 0; i < sources.pointers.size(); ++i) {
      for (Value* value : lowering.load(sources.pointers[i], sources.masks[i], zeros))
        values.push_back(value);
    }
    store_tile(lowering, tile, placement, values);
    return false;
  }
  const Addresses addresses(lowering, tile, placement.threads);
  Value* owner = lowering.is_owner(placement);
  for (size_t i = 0; i < placement.count(); i += size_t{1} << vector) {
    Value* mask = sources.masks[i / sources.width];
    Value* from =
        builder.pointer_add(sources.pointers[i / sources.width],
                            builder.integer(int64_t(i % sources.width) * layout.element.bytes()));
    Value* skipped = mask->is(1) ? nullptr : builder.unary(Opcode::Not, mask);
    tensor::copy_async(builder, {addresses.at(placement.position(i)), from, bytes, skipped, owner},
                       bytes == 16 ? ".cg" : ".ca");
  }
  return true;
}

std::optional<TileLayout> matrix_layout(Type element, const Placement& first,
                                        const Placement& second, const Bits& top) {
  TileLayout layout;
  layout.element = element;
  const auto lay = [&](const Bits& order) {
    layout.offset.assign(std::bit_width(first.covered()), kNone);
    for (size_t i = 0; i < order.size(); ++i)
      layout.offset[order[i]] = layout.element_bits() + int(i);
  };
  const int in_chunk = kChunkBits - layout.element_bits();
  for (const auto& [matrices, chunks] : {std::pair(&first, &second), std::pair(&second, &first)}) {
    if (std::ssize(chunks->registers) < in_chunk || element.is_bool()) continue;
    Bits order(chunks->registers.begin(), chunks->registers.begin() + in_chunk);
    lay(order);
    const Accesses accesses = choose_accesses(layout, *matrices, true);
    if (!accesses.matrices) continue;
    const Bits rows(accesses.threads.begin(), accesses.threads.begin() + 3);
    for (const int bit : std::span(chunks->threads).first(3)) {
      if (index_of(rows, bit) != kNone) break;
      append_new(order, {bit});
    }
    layout.swizzle_bits = int(order.size()) - in_chunk;
    for (const Bits* bits : {&rows, &first.threads, &first.registers}) append_new(order, *bits);
    std::erase_if(order, [&](int bit) { return index_of(top, bit) != kNone; });
    append_new(order, top);
    lay(order);
    return layout;
  }
  return std::nullopt;
}

Placement passage(const TileLayout& from, const TileLayout& to, int thread_bits) {
  const Bits read = memory_order(from), written = memory_order(to);
  const auto part = [](const Bits& bits, size_t first, size_t end) {
    return Bits(bits.begin() + int(std::min(first, bits.size())),
                bits.begin() + int(std::min(end, bits.size())));
  };
  // Bytes go by a transposing ldmatrix and a plain stmatrix, and wider elements in whole chunks.
  const bool are_bytes = from.element_bits() == 0;
  Bits order = part(written, 0, are_bytes ? kWordBits : kChunkBits - to.element_bits());
  if (are_bytes) append_new(order, part(read, 0, 1));
  const int vector = int(order.size());
  if (are_bytes) append_new(order, part(written, kWordBits, kChunkBits));
  append_new(order, part(read, 0, are_bytes ? kChunkBits : kLaneBits));
  append_new(order, written);
  return spread(order, vector, thread_bits);
}

}  // namespace tegula::block
