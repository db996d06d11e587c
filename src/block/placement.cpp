#include "block/placement.hpp"

#include <algorithm>
#include <numeric>

namespace tegula::block {

uint32_t deposit(const Bits& bits, uint32_t index) {
  uint32_t position = 0;
  for (size_t i = 0; i < bits.size(); ++i) {
    if (bits[i] != kNone) position |= (index >> i & 1) << bits[i];
  }
  return position;
}

uint32_t collect(const Bits& bits, uint32_t position) {
  uint32_t index = 0;
  for (size_t i = 0; i < bits.size(); ++i) {
    if (bits[i] != kNone) index |= (position >> bits[i] & 1) << i;
  }
  return index;
}

uint32_t mask_of(const Bits& bits) { return deposit(bits, ~0U); }

int index_of(const Bits& bits, int bit) {
  const auto found = std::find(bits.begin(), bits.end(), bit);
  return found == bits.end() || bit == kNone ? kNone : int(found - bits.begin());
}

Placement Placement::compact() const {
  Placement result = *this;
  std::erase(result.registers, kNone);
  return result;
}

Placement Placement::renamed(const Bits& names) const {
  Placement result{registers, threads, deposit(names, flip)};
  for (Bits* bits : {&result.registers, &result.threads}) {
    for (int& bit : *bits) bit = bit == kNone ? kNone : names[bit];
  }
  return result;
}

Placement spread(const Bits& order, int vector, int thread_bits) {
  Placement placement;
  for (const int bit : order) {
    const bool to_threads =
        std::ssize(placement.registers) >= vector && std::ssize(placement.threads) < thread_bits;
    (to_threads ? placement.threads : placement.registers).push_back(bit);
  }
  placement.threads.resize(thread_bits, kNone);
  return placement;
}

Bits first_bits(int count) {
  Bits bits(count);
  std::iota(bits.begin(), bits.end(), 0);
  return bits;
}

Bits broadcast_bits(Shape from, Shape to) {
  Bits bits(to.bits(), kNone);
  for (int axis = 0; axis < from.rank(); ++axis) {
    std::iota(bits.begin() + to.first_bit(axis),
              bits.begin() + to.first_bit(axis) + from.bits(axis), from.first_bit(axis));
  }
  return bits;
}

Placement project(const Placement& placement, Shape from, Shape to) {
  return from == to ? placement : placement.renamed(broadcast_bits(from, to));
}

Bits source_bits(const Op& op) {
  const Shape from = op.operands[0]->type.shape, to = op.result()->type.shape;
  if (op.code == Opcode::Broadcast) return broadcast_bits(from, to);
  Bits bits = first_bits(to.bits());
  if (op.code == Opcode::Join) std::iota(bits.begin(), bits.end(), kNone);
  if (op.code != Opcode::Permute && op.code != Opcode::Slice) return bits;
  for (int axis = 0; axis < to.rank(); ++axis) {
    const int source = op.code == Opcode::Permute ? int(op.immediate >> 4 * axis & 15) : axis;
    const auto first = bits.begin() + to.first_bit(axis);
    std::iota(first, first + to.bits(axis), from.first_bit(source));
  }
  return bits;
}

Placement pull_back(const Op& op, const Placement& placement) {
  Placement source = placement.renamed(source_bits(op));
  if (op.code == Opcode::Slice || op.code == Opcode::Exchange)
    source.flip ^= uint32_t(op.immediate);
  return source;
}

Placement without_axis(const Placement& placement, Shape shape, int axis) {
  Bits names = first_bits(shape.bits() - shape.bits(axis));
  names.insert(names.begin() + shape.first_bit(axis), shape.bits(axis), kNone);
  return placement.renamed(names).compact();
}

Values pick_registers(const Values& values, const Placement& held, const Placement& wanted) {
  if (held.registers == wanted.registers && held.flip == wanted.flip) return values;
  Values picked(wanted.count());
  for (size_t i = 0; i < picked.size(); ++i) {
    picked[i] = values[collect(held.registers, wanted.position(i) ^ held.flip)];
  }
  return picked;
}

}  // namespace tegula::block
