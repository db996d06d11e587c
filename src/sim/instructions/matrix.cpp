// A warp's matrix instructions: ldmatrix, stmatrix, movmatrix and mma.
#include "sim/instructions/product.hpp"
#include "sim/machine/transfer.hpp"
#include "sim/report/meter.hpp"

namespace tegula::sim {
namespace {

using enum Type;

constexpr uint32_t kRowBytes = 16;

/// A register is an 8 x 8 matrix of halves, row after row.
Lanes transposed(const Lanes& matrix) {
  auto halves = std::bit_cast<std::array<uint16_t, 64>>(matrix);
  std::array<uint16_t, 64> result;
  for (uint32_t row = 0; row < 8; ++row)
#pragma GCC unroll 8
    for (uint32_t column = 0; column < 8; ++column)
      result[8 * row + column] = halves[8 * column + row];
  return std::bit_cast<Lanes>(result);
}

struct Move {
  Space space;
  bool transposes;
};

// Lane i gives the address of row i, so a payload's rows make up the matrices in order. The warp
// moves them as one, which orders its lanes' accesses.

Mask row_lanes(size_t matrices) { return kAllLanes >> (kLanes - 8 * matrices); }

void load_matrices(Warp& warp, const Instruction& instruction, Mask lanes) {
  if (!gather_whole_warp(warp, lanes)) return;
  auto [space, transposes] = instruction.options<Move>();
  Mask rows = row_lanes(instruction.outputs);
  Payload payload;
  warp.order.synchronize(kAllLanes);
  Located located =
      locate(warp, rows, instruction.inputs(), {space, Use::read, kRowBytes, kRowBytes});
  measure(warp, Traffic::ldmatrix, space, rows, located.hosts, kRowBytes);
  read_lanes(warp, rows, located, kRowBytes, Actor::thread(warp), payload);
  warp.order.synchronize(kAllLanes);
  for (uint32_t i = 0; i < instruction.outputs; ++i) {
    Lanes matrix, doubt{};
    std::memcpy(&matrix, payload.data + 8 * i, sizeof matrix);
    warp[instruction.slots[i]] = transposes ? transposed(matrix) : matrix;
    if (!payload.doubtful && !warp.doubts.any()) continue;
    for (uint32_t row : each(payload.doubtful >> 8 * i & 0xFF))
      std::memcpy(&doubt[4 * row], payload.doubt[8 * i + row], kRowBytes);
    warp.doubts.set(instruction.slots[i], transposes ? transposed(doubt) : doubt, kAllLanes,
                    &instruction);
  }
}

void store_matrices(Warp& warp, const Instruction& instruction, Mask lanes) {
  if (!gather_whole_warp(warp, lanes)) return;
  auto [space, transposes] = instruction.options<Move>();
  std::span<const Slot> matrices = instruction.read().subspan(kAddressSlots);
  Mask rows = row_lanes(matrices.size());
  Payload payload;
  for (uint32_t i = 0; i < matrices.size(); ++i) {
    Lanes matrix = transposes ? transposed(warp[matrices[i]]) : warp[matrices[i]];
    std::memcpy(payload.data + 8 * i, &matrix, sizeof matrix);
    if (!warp.doubts.lanes(matrices[i])) continue;
    for (uint32_t lane = 0; lane < kLanes; ++lane)
      matrix[lane] = warp.doubts.bits(matrices[i], lane);
    if (transposes) matrix = transposed(matrix);
    std::memcpy(payload.doubt + 8 * i, &matrix, sizeof matrix);
    payload.doubtful |= Mask{0xFF} << 8 * i;
  }
  warp.order.synchronize(kAllLanes);
  Located located =
      locate(warp, rows, instruction.inputs(), {space, Use::write, kRowBytes, kRowBytes});
  measure(warp, Traffic::stmatrix, space, rows, located.hosts, kRowBytes);
  write_lanes(warp, rows, located, kRowBytes, Actor::thread(warp), payload);
  warp.order.synchronize(kAllLanes);
}

void take_matrix_modifiers(Decoder& decoder) {
  decoder.ignore({"sync", "aligned"});
  decoder.require(decoder.take("m8n8"));
  decoder.take_type({b16});
}

void decode_move(Decoder& decoder) {
  take_matrix_modifiers(decoder);
  uint32_t count = 1 << decoder.need_one_of({"x1", "x2", "x4"});
  bool stores = decoder.opcode() == "stmatrix";
  if (stores) decoder.require_architecture(90);
  Slots results = stores ? Slots{} : decoder.outputs(decoder.next(), b32, count);
  Address address = decoder.address(decoder.take_space());
  decoder
      .emit_access(stores ? store_matrices : load_matrices, results, {address},
                   stores ? decoder.inputs(decoder.next(), b32, count) : Slots{})
      .carrying_data()
      .touching(stores ? Instruction::Touch::stores : Instruction::Touch::loads)
      .with(Move{address.space, decoder.take("trans")});
}

void transpose(Warp& warp, const Instruction& instruction, Mask lanes) {
  if (gather_whole_warp(warp, lanes))
    warp[instruction.slots[0]] = transposed(warp[instruction.slots[1]]);
}

void decode_transpose(Decoder& decoder) {
  take_matrix_modifiers(decoder);
  decoder.require(decoder.take("trans"));
  emit_plain(decoder, transpose, b32, {b32});
}

void multiply_add(Warp& warp, const Instruction& instruction, Mask lanes) {
  if (!gather_whole_warp(warp, lanes)) return;
  auto options = instruction.options<Product>();
  const Slot *a = instruction.inputs(), *b = a + options.a_words, *c = b + options.b_words;
  float left[kTileRows * kDeepestTile], right[8 * kDeepestTile], product[8 * kTileRows];
  if (options.rows < kTileRows) std::fill_n(left, kTileRows * options.depth, 0.0f);
  read_fragment(warp, {a, b}, options.a, options.rows, left);
  read_fragment(warp, {b, c}, options.b, 8, right);
  multiply(left, right, 8, options.depth, product);
  // A result may be the register of a later addend.
  std::array<Lanes, 4> addends;
  for (uint32_t i = 0; i < instruction.outputs; ++i) addends[i] = warp[c[i]];
  for (uint32_t i = 0; i < instruction.outputs; ++i) warp[instruction.slots[i]] = addends[i];
  accumulate(warp, {instruction.slots.data(), a}, true, options.accumulation, options.rows,
             product);
}

/// Doubles are one to a register, and each step is a fused multiply-add.
void multiply_add_doubles(Warp& warp, const Instruction& instruction, Mask lanes) {
  if (!gather_whole_warp(warp, lanes)) return;
  auto options = instruction.options<Product>();
  const Slot *a = instruction.inputs(), *b = a + options.a_words, *c = b + options.b_words;
  auto value = [&](const Slot* fragment, uint32_t i, uint32_t lane) {
    return read_lane<double>(&warp[fragment[2 * i]], lane);
  };
  uint32_t halves = options.rows / 8;
  Lanes results[8];
  RoundingScope scope(options.rounding);
  for (uint32_t i = 0; i < 2 * halves; ++i) {
    for (uint32_t lane = 0; lane < kLanes; ++lane) {
      uint32_t row = lane / 4, column = lane % 4 * 2 + i % 2;
      double sum = value(c, i, lane);
      for (uint32_t k = 0; k < options.depth; ++k)
        sum = fused(value(a, k / 4 * halves + i / 2, 4 * row + k % 4),
                    value(b, k / 4, 4 * column + k % 4), sum);
      write_lane(&results[2 * i], lane, sum);
    }
  }
  for (uint32_t word = 0; word < instruction.outputs; ++word)
    warp[instruction.slots[word]] = results[word];
}

/// A product of bits counts those that an `and` or an `xor` leaves.
void count_bits(Warp& warp, const Instruction& instruction, Mask lanes) {
  if (!gather_whole_warp(warp, lanes)) return;
  auto options = instruction.options<Product>();
  const Slot *a = instruction.inputs(), *b = a + options.a_words, *c = b + options.b_words;
  uint32_t halves = options.rows / 8;
  Lanes results[4];
  for (uint32_t i = 0; i < instruction.outputs; ++i) {
    results[i] = warp[c[i]];
    for (uint32_t lane = 0; lane < kLanes; ++lane) {
      uint32_t row = lane / 4, column = lane % 4 * 2 + i % 2;
      for (uint32_t k = 0; k < 4u * options.b_words; ++k) {
        uint32_t left = warp[a[k / 4 * halves + i / 2]][4 * row + k % 4],
                 right = warp[b[k / 4]][4 * column + k % 4];
        results[i][lane] += std::popcount(options.counts_differences ? left ^ right : left & right);
      }
    }
  }
  for (uint32_t i = 0; i < instruction.outputs; ++i) warp[instruction.slots[i]] = results[i];
}

bool exists(uint32_t rows, uint32_t depth, Type a, Type b, Type sum) {
  if (a == f64)
    return b == f64 && sum == f64 &&
           (rows == 8 ? depth == 4 : depth == 4 || depth == 8 || depth == 16);
  uint64_t bits = uint64_t{depth} * bits_of(a);
  if (!is_float(a))
    return !is_float(b) && bits_of(a) == bits_of(b) && sum == s32 &&
           (bits == 128 || (bits == 256 && rows == 16));
  return rows == 16 && (bits == 128 || bits == 256) && is_float(b) &&
         (a == b || (bits_of(a) == 8 && bits_of(b) == 8)) &&
         (sum == f32 || (sum == f16 && a != bf16 && a != tf32));
}

void decode_multiply_add(Decoder& decoder) {
  decoder.ignore({"sync", "aligned"});
  decoder.require(!decoder.has("sp") && decoder.take_one_of({"row", "col"}) == 0 &&
                  decoder.take("col"));
  auto [rows, columns, depth] = decoder.take_shape();
  auto take_factor = [&] {
    return decoder.take_type({f16, bf16, tf32, f64, e4m3, e5m2, s8, u8, s4, u4, b1});
  };
  Type sum = decoder.take_type({f16, f32, f64, s32}), a = take_factor(), b = take_factor();
  decoder.take_type({sum});
  decoder.require(columns == 8);
  Product product = take_product(decoder, a, b, sum, rows, depth);

  Type word = sum == f64 ? b64 : b32;
  auto count = [&](uint32_t elements, Type type) {
    return elements * bits_of(type) / kLanes / bits_of(word);
  };
  Slots results = decoder.outputs(decoder.next(), word, count(rows * 8, sum));
  Slots left = decoder.inputs(decoder.next(), word, count(rows * depth, a));
  Slots right = decoder.inputs(decoder.next(), word, count(8 * depth, b));
  Slots addends = decoder.inputs(decoder.next(), sum == f16 ? word : sum, count(rows * 8, sum));
  emit_product(decoder, product, results, left, right, addends);
}

constexpr Family kFamilies[] = {{"ldmatrix", decode_move},
                                {"stmatrix", decode_move},
                                {"movmatrix", decode_transpose},
                                {"mma", decode_multiply_add}};

}  // namespace

Product take_product(Decoder& decoder, Type a, Type b, Type sum, uint32_t rows, uint32_t depth) {
  decoder.require((rows == 8 || rows == 16) && exists(rows, depth, a, b, sum));
  Product product{a,
                  b,
                  {sum, sum == s32 && decoder.take("satfinite")},
                  static_cast<uint8_t>(rows),
                  static_cast<uint16_t>(depth),
                  static_cast<uint8_t>(rows * depth * bits_of(a) / kLanes / 32),
                  static_cast<uint8_t>(8 * depth * bits_of(b) / kLanes / 32)};
  if (a == f64)
    product.rounding =
        static_cast<Rounding>(std::max(0, decoder.take_one_of({"rn", "rz", "rm", "rp"})));
  if (a == b1) {
    decoder.require(decoder.take("popc"));
    product.counts_differences = decoder.need_one_of({"and", "xor"});
  }
  return product;
}

void emit_product(Decoder& decoder, const Product& product, const Slots& results, Slots a,
                  const Slots& b, const Slots& addends) {
  a.insert(a.end(), b.begin(), b.end());
  a.insert(a.end(), addends.begin(), addends.end());
  Handler handler = product.a == f64  ? multiply_add_doubles
                    : product.a == b1 ? count_bits
                                      : multiply_add;
  decoder.emit(handler, results, a).with(product);
}

Families matrix_families() { return kFamilies; }

}  // namespace tegula::sim
