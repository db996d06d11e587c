// Puts narrow values side by side in a register, and takes them out again.
#include "ptx/scalars.hpp"

namespace tegula::ptx {
namespace {

using Pieces = std::span<const ir::Value* const>;

/// The pieces as they already lie, if they are an aligned run of one word's. Else empty.
Text original_word(Writer& out, Pieces pieces, int bits) {
  const ir::Op* first = pieces[0]->defined_by(ir::Opcode::Extract);
  const int count = int(pieces.size());
  if (!first || first->immediate % count) return {};
  const ir::Value* word = first->operands[0];
  for (int i = 1; i < count; ++i) {
    const ir::Op* next = pieces[i]->defined_by(ir::Opcode::Extract);
    if (!next || next->operands[0] != word || next->immediate != first->immediate + i) return {};
  }
  return extract(out, out.reg(word), word->type.bits(), int(first->immediate / count), bits);
}

/// Four bytes by one permutation, if they all come from two words. Else empty.
Text permuted_words(Writer& out, Pieces bytes) {
  const ir::Value* words[2] = {};
  uint64_t selector = 0;
  for (int i = 0; i < 4; ++i) {
    const ir::Op* piece = bytes[i]->defined_by(ir::Opcode::Extract);
    if (!piece || piece->operands[0]->type.bits() != 32) return {};
    const int side = words[0] && words[0] != piece->operands[0];
    if (words[side] && words[side] != piece->operands[0]) return {};
    words[side] = piece->operands[0];
    selector |= uint64_t(4 * side + piece->immediate) << 4 * i;
  }
  return out.compute(32, "prmt.b32",
                     {out.reg(words[0]), out.reg(words[words[1] != nullptr]), hex(selector)});
}

Text pack_bytes(Writer& out, Pieces bytes) {
  auto pair = [&](int i) {
    const Text low = out.reg(bytes[i]);
    return out.compute(32, "mov.b32", {concat('{', low, ", ", out.reg(bytes[i + 1]), '}')});
  };
  return out.compute(32, "prmt.b32", {pair(0), pair(2), "0x6420"});
}

}  // namespace

Text pack(Writer& out, Pieces pieces, bool pair_arithmetic) {
  const ir::Type type = pieces[0]->type;
  if (pieces.size() == 1) {
    const Text piece = out.reg(pieces[0]);
    return type == ir::Scalar::I8 ? normalize(out, ir::Scalar::U8, piece) : piece;
  }
  const int bits = type.bits() * int(pieces.size());
  Text word = original_word(out, pieces, bits);
  if (word.empty() && pieces.size() == 2) {
    word = paired_conversion(out, pieces[0], pieces[1]);
    if (word.empty() && pair_arithmetic) word = paired_arithmetic(out, pieces[0], pieces[1]);
  }
  if (word.empty() && pieces.size() == 4 && bits == 32) word = permuted_words(out, pieces);
  if (!word.empty()) return word;

  if (type.is_integer() && pieces.size() == 4 && bits == 32) return pack_bytes(out, pieces);
  const Text low = pack(out, pieces.first(pieces.size() / 2), pair_arithmetic);
  if (bits == 16) {
    return out.compute(16, "or.b16", {low, out.compute(16, "shl.b16", {out.reg(pieces[1]), "8"})});
  }
  const Text high = pack(out, pieces.last(pieces.size() / 2), pair_arithmetic);
  return out.compute(bits, "mov" + bit_suffix(bits), {concat('{', low, ", ", high, '}')});
}

Text extract(Writer& out, const Text& word, int word_bits, int index, int piece_bits) {
  if (word_bits == piece_bits) return word;
  if (word_bits == 16) return index ? out.compute(16, "shr.u16", {word, "8"}) : word;
  const int half_bits = word_bits / 2, per_half = half_bits / piece_bits;
  const Text halves[] = {out.fresh(half_bits), out.fresh(half_bits)};
  out.move(word_bits, concat('{', halves[0], ", ", halves[1], '}'), word);
  return extract(out, halves[index / per_half], half_bits, index % per_half, piece_bits);
}

}  // namespace tegula::ptx
