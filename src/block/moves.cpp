// Moves blocks between placements: by selecting registers, by shuffles, or through shared memory.
#include <algorithm>
#include <bit>

#include "block/lowering.hpp"
#include "block/products/tile.hpp"
#include "ir/intrinsics.hpp"

namespace tegula::block {
namespace {

constexpr int64_t kScratchBytes = 16384;
constexpr size_t kMaxShuffles = 8;
constexpr int kUnitBits = 4, kBankBits = 7;  // of a byte address: one access, and all the banks

bool has(const Bits& bits, int bit) { return index_of(bits, bit) != kNone; }

/// Whether each warp wants only what it alone has.
bool stays_in_warps(const Placement& from, const Placement& to) {
  for (size_t i = kLaneBits; i < from.threads.size(); ++i) {
    const int bit = from.threads[i];
    if (bit != kNone && (bit != to.threads[i] || ((from.flip ^ to.flip) >> bit & 1))) return false;
  }
  return true;
}

/// Where the elements of one round lie in shared memory, so that neither side has a bank conflict.
class Staging {
 public:
  /// The bits in `top` come last, in that order.
  Staging(const Placement& writer, const Placement& reader, const Bits& top, int bytes)
      : bytes_(bytes) {
    const int first = std::countr_zero(unsigned(bytes));
    const Bits writing(writer.threads.begin(), writer.threads.begin() + kLaneBits);
    const auto take = [&](const Bits& candidates, int limit, auto test) {
      for (const int bit : candidates) {
        if (bit != kNone && std::ssize(order_) + first < limit && !has(order_, bit) &&
            !has(top, bit) && test(bit))
          order_.push_back(bit);
      }
    };
    const auto any = [](int) { return true; };
    take(reader.registers, kUnitBits, [&](int bit) { return has(writer.registers, bit); });
    take(reader.registers, kUnitBits, [&](int bit) { return has(writing, bit); });
    const size_t unit = order_.size();

    // The lanes that the hardware serves together must differ in their banks.
    const auto phase = [&](const Placement& side) {
      const int wide = std::max(first + vector(side) - 2, 0);
      return Bits(side.threads.begin(), side.threads.begin() + kLaneBits - wide);
    };
    const Bits reads = phase(reader), writes = phase(writer);
    take(reads, kBankBits, any);
    take(writes, kBankBits, any);
    const size_t banks = order_.size();
    for (const Bits* bits : {&writer.threads, &writer.registers}) take(*bits, 32, any);
    order_.insert(order_.end(), top.begin(), top.end());
    twists_.assign(order_.size(), kNone);
    size_t free = std::max<size_t>(unit, std::max(2 - first, 0));
    for (const int bit : writes) {
      const int index = index_of(order_, bit);
      if (index < int(banks)) continue;
      while (free < banks && has(writes, order_[free])) ++free;
      if (free < banks) twists_[index] = int(free++);
    }
    unit_ = int(unit);
  }

  int64_t bytes() const { return int64_t{bytes_} << order_.size(); }

  /// How many of the lowest address bits one access of a side spans.
  int vector(const Placement& side) const {
    int count = 0;
    const int limit = unit_ < 0 ? int(order_.size()) : unit_;
    while (count < limit && (bytes_ << count) < 16 && has(side.registers, order_[count])) ++count;
    return count;
  }

  /// Calls `visit(pointer, registers)` for each access of a side.
  template <class Visit>
  void for_each_access(Lowering& lowering, Value* start, const Placement& side, uint32_t flip,
                       Visit visit) const {
    ir::Builder& builder = lowering.builder;
    Bits plain, twisted;
    for (const int bit : side.threads) {
      plain.push_back(index_of(order_, bit));
      twisted.push_back(plain.back() == kNone ? kNone : twists_[plain.back()]);
    }
    Value* own = builder.binary(Opcode::Xor, lowering.deposit_thread(plain),
                                lowering.deposit_thread(twisted));
    const uint32_t varying = mask_of(plain) | mask_of(twisted);
    const Bits inner(order_.begin(), order_.begin() + vector(side));
    for (size_t i = 0; i < side.count(); ++i) {
      const uint32_t position = deposit(side.registers, i) ^ flip;
      if (position & mask_of(inner)) continue;
      const uint32_t index = collect(order_, position), offset = index ^ deposit(twists_, index);
      Value* mixed = builder.binary(Opcode::Xor, own, lowering.number(offset & varying));
      Value* base =
          builder.pointer_add(start, builder.binary(Opcode::Mul, mixed, lowering.number(bytes_)));
      std::vector<size_t> registers(size_t{1} << inner.size());
      for (size_t j = 0; j < registers.size(); ++j)
        registers[j] = i ^ collect(side.registers, deposit(inner, j));
      visit(builder.pointer_add(base, lowering.number(int64_t{offset & ~varying} * bytes_)),
            registers);
    }
  }

 private:
  int bytes_;
  int unit_ = -1;
  Bits order_;   ///< for each bit of an element's index in memory, that of its position
  Bits twists_;  ///< and the bit of the index that it also flips
};

class Mover {
 public:
  Mover(Lowering& lowering, std::vector<Values> blocks, Placement from, const Placement& to)
      : lowering_(lowering),
        builder_(lowering.builder),
        blocks_(std::move(blocks)),
        from_(std::move(from)),
        to_(to) {}

  std::vector<Values> move() {
    drop_unwanted();
    const uint32_t of_threads = (from_.flip ^ to_.flip) & ~mask_of(from_.registers);
    if (from_.threads == to_.threads && of_threads == 0) {
      for (Values& block : blocks_) block = pick_registers(block, from_, to_);
      return std::move(blocks_);
    }
    const bool one_source = (mask_of(from_.registers) & ~mask_of(to_.registers)) == 0;
    const bool few = to_.count() <= std::max(kMaxShuffles, from_.count());
    return one_source && few && stays_in_warps(from_, to_) ? shuffle() : stage(true);
  }

  /// Only the owners' registers count, unless `copies_hold`.
  std::vector<Values> stage(bool copies_hold) {
    const Bits warps(from_.threads.begin() + kLaneBits, from_.threads.end());
    const bool local = copies_hold && stays_in_warps(from_, to_) &&
                       std::count(warps.begin(), warps.end(), kNone) == 0;
    int64_t widest = 0;
    for (const Values& block : blocks_) widest = std::max<int64_t>(widest, block[0]->type.bytes());

    // Registers that both sides have can take turns in the same memory.
    Placement writer = from_, reader = to_;
    const auto bytes = [&] { return widest << std::popcount(writer.covered()); };
    Bits rounds;
    for (auto bit = from_.registers.rbegin(); bit != from_.registers.rend(); ++bit) {
      if (bytes() * std::ssize(blocks_) <= kScratchBytes || !has(to_.registers, *bit)) continue;
      if (widest << index_of(to_.registers, *bit) < 4) continue;  // a word stays whole
      rounds.push_back(*bit);
      std::erase(writer.registers, *bit);
      std::erase(reader.registers, *bit);
    }
    const Buffer buffer = lowering_.scratch(bytes() * std::ssize(blocks_));
    std::vector<Staging> stagings;
    stagings.reserve(blocks_.size());
    bool alike = true;
    for (const Values& block : blocks_) {
      stagings.emplace_back(writer, reader, local ? warps : Bits(), block[0]->type.bytes());
      alike &= block[0]->type.bytes() == widest;
    }
    const auto announce = [&](bool writes) {
      const int64_t owners = local && alike ? bytes() : 0;
      lowering_.touch({.object = buffer.object, .writes = writes, .owners = owners});
      if (owners) ir::intrinsic(builder_, "sync_warp", {lowering_.number(-1)});
    };
    const auto start = [&](size_t block) {
      return builder_.pointer_add(buffer.start, lowering_.number(bytes() * int64_t(block)));
    };

    const bool is_plain =
        blocks_.size() == 1 && (from_.flip | to_.flip) == 0 && writer.covered() == reader.covered();
    const std::optional<TileLayout> matrices =
        is_plain ? matrix_layout(blocks_[0][0]->type, writer, reader, local ? warps : Bits())
                 : std::nullopt;

    std::vector<Values> results(blocks_.size(), Values(to_.count()));
    for (uint32_t round = 0; round < 1U << rounds.size(); ++round) {
      const uint32_t fixed = deposit(rounds, round);
      announce(true);
      if (matrices) {
        const Tile tile{buffer.start, *matrices};
        store_tile(lowering_, tile, writer,
                   pick_registers(blocks_[0], from_, {writer.registers, {}, fixed}));
        announce(false);
        const Values values = load_tile(lowering_, tile, reader);
        for (size_t i = 0; i < values.size(); ++i)
          results[0][collect(to_.registers, reader.position(i) | fixed)] = values[i];
        continue;
      }
      for (size_t b = 0; b < blocks_.size(); ++b) {
        stagings[b].for_each_access(
            lowering_, start(b), writer, 0, [&](Value* pointer, const auto& registers) {
              Values values;
              for (const size_t i : registers)
                values.push_back(
                    blocks_[b][collect(from_.registers, deposit(writer.registers, i) | fixed)]);
              lowering_.store(pointer, lowering_.is_owner(from_), values);
            });
      }
      announce(false);
      const uint32_t flip = from_.flip ^ to_.flip, wanted = fixed ^ (flip & mask_of(rounds));
      for (size_t b = 0; b < blocks_.size(); ++b) {
        stagings[b].for_each_access(
            lowering_, start(b), reader, flip, [&](Value* pointer, const auto& registers) {
              const Values values =
                  lowering_.load(pointer, nullptr,
                                 Values(registers.size(), builder_.undefined(blocks_[b][0]->type)));
              for (size_t j = 0; j < values.size(); ++j)
                results[b][collect(to_.registers,
                                   deposit(reader.registers, registers[j]) | wanted)] = values[j];
            });
      }
    }
    return results;
  }

 private:
  /// Keeps the registers that are wanted. Threads that had copies each keep their own part.
  void drop_unwanted() {
    for (const int bit : Bits(from_.registers)) {
      const int thread = index_of(to_.threads, bit);
      if (has(to_.registers, bit) || (thread != kNone && from_.threads[thread] != kNone)) continue;
      Placement kept = from_;
      std::erase(kept.registers, bit);
      kept.flip ^= (kept.flip ^ to_.flip) & 1U << bit;
      Placement others = kept;
      others.flip ^= 1U << bit;
      for (Values& block : blocks_) {
        const Values second = pick_registers(block, from_, others);
        block = pick_registers(block, from_, kept);
        for (size_t i = 0; thread != kNone && i < block.size(); ++i)
          block[i] = builder_.select(lowering_.thread_has(thread), second[i], block[i]);
      }
      if (thread != kNone) kept.threads[thread] = bit;
      from_ = std::move(kept);
    }
  }

  std::vector<Values> shuffle() {
    const Bits lanes(from_.threads.begin(), from_.threads.begin() + kLaneBits);
    const bool exchanges = from_.threads == to_.threads;
    Bits own;
    for (const int bit : to_.threads) own.push_back(index_of(lanes, bit));
    const std::string mode[] = {exchanges ? "bfly" : "idx"};
    Value* first = exchanges ? lowering_.number(0) : lowering_.deposit_thread(own);
    std::vector<Values> results(blocks_.size(), Values(to_.count()));
    for (size_t i = 0; i < to_.count(); ++i) {
      const uint32_t position = to_.position(i) ^ from_.flip;
      Value* lane = builder_.binary(Opcode::Xor, first, lowering_.number(collect(lanes, position)));
      for (size_t b = 0; b < blocks_.size(); ++b) {
        Value* value = blocks_[b][collect(from_.registers, position)];
        const Type type = value->type;
        if (type.is_pointer()) value = builder_.bitcast(value, Scalar::U64);
        value = ir::intrinsic(builder_, "shuffle",
                              {value, lane, lowering_.number(31), lowering_.number(-1)}, mode)[0];
        results[b][i] = type.is_pointer() ? builder_.bitcast(value, type) : value;
      }
    }
    return results;
  }

  Lowering& lowering_;
  ir::Builder& builder_;
  std::vector<Values> blocks_;
  Placement from_;
  const Placement& to_;
};

}  // namespace

std::vector<Values> Lowering::move(std::vector<Values> blocks, const Placement& from,
                                   const Placement& to) {
  return Mover(*this, std::move(blocks), from, to).move();
}

Values Lowering::share(Values registers, const Placement& placement) {
  if (is_owner(placement)->is(1)) return registers;
  return Mover(*this, {std::move(registers)}, placement, placement).stage(false)[0];
}

}  // namespace tegula::block
