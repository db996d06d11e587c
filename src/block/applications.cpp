// Maps, reductions and scans.
#include <algorithm>
#include <utility>

#include "block/lowering.hpp"
#include "ir/intrinsics.hpp"

namespace tegula::block {
namespace {

/// The registers of each operand.
using Blocks = std::vector<Values>;

/// Up to so many partial results of other warps, a thread reads them all.
constexpr size_t kMaxPartials = 8;

bool has_bit(uint32_t mask, int bit) { return bit != kNone && (mask >> bit & 1); }

class Applier {
 public:
  Applier(Lowering& lowering, const Op& op)
      : lowering_(lowering),
        builder_(lowering.builder),
        op_(op),
        shape_(domain(op)),
        placement_(lowering.plan().of(op)) {
    for (Value* operand : op.operands)
      blocks_.push_back(lowering.fetch(operand, shape_, placement_));
  }

  void map(size_t pack) {
    // Without results, all that it does is seen, and so must happen once.
    Op* guard = op_.results.empty() ? builder_.open_if(lowering_.is_owner(placement_)) : nullptr;
    if (guard) builder_.enter(guard, 0);
    const size_t count = placement_.count();
    Blocks results(op_.results.size(), Values(count));
    for (size_t first = 0; first < count && builder_.reachable(); first += pack) {
      Values arguments;
      for (const Values& block : blocks_) {
        for (size_t i = 0; i < pack; ++i)
          arguments.push_back(block[std::min(first + i, count - 1)]);
      }
      const Values given = lowering_.call(op_, arguments);
      for (size_t i = 0; i < given.size(); ++i) {
        if (first + i % pack < count) results[i / pack][first + i % pack] = given[i];
      }
    }
    if (guard) {
      builder_.leave();
      builder_.enter(guard, 1);
      builder_.leave();
    }
    define(std::move(results));
  }

  void reduce(int axis) {
    const uint32_t along = shape_.mask(axis);
    const Placement whole = placement_;
    reduce_in_warps(along);
    if (placement_.covered() & along) {
      // The lanes that hold copies by now have room for the other warps' partial results.
      Placement gathered = placement_;
      const auto warps = std::span(gathered.threads).subspan(kLaneBits);
      const auto partials =
          std::count_if(warps.begin(), warps.end(), [&](int bit) { return has_bit(along, bit); });
      const bool in_lanes = (placement_.count() << partials) > kMaxPartials;
      for (int& bit : warps) {
        if (!has_bit(along, bit)) continue;
        const auto lane =
            std::find(gathered.threads.begin(), gathered.threads.begin() + kLaneBits, kNone);
        const bool has_room = in_lanes && lane < gathered.threads.begin() + kLaneBits;
        (has_room ? *lane : gathered.registers.emplace_back()) = std::exchange(bit, kNone);
      }
      blocks_ = lowering_.move(std::move(blocks_), placement_, gathered);
      placement_ = gathered;
      reduce_in_warps(along);
    }
    define(std::move(blocks_));
  }

  void scan(int axis) {
    const int first = shape_.first_bit(axis);
    const Prefixes before = prefixes(blocks_, placement_, first, first + shape_.bits(axis));
    for (size_t i = 0; i < placement_.count(); ++i)
      put(blocks_, i, after(before, i, at(blocks_, i)));
    define(std::move(blocks_));
  }

 private:
  /// For each register, what all earlier elements come to, if there `exist` any.
  struct Prefixes {
    Blocks values;
    Values exist;
  };

  static Values at(const Blocks& blocks, size_t index) {
    Values tuple;
    for (const Values& block : blocks) tuple.push_back(block[index]);
    return tuple;
  }
  static void put(Blocks& blocks, size_t index, const Values& tuple) {
    for (size_t b = 0; b < blocks.size(); ++b) blocks[b][index] = tuple[b];
  }
  void define(Blocks results) {
    for (size_t i = 0; i < results.size(); ++i)
      lowering_.define(op_.results[i], std::move(results[i]));
  }

  Values combine(Values earlier, const Values& later) {
    earlier.insert(earlier.end(), later.begin(), later.end());
    return lowering_.call(op_, earlier);
  }
  Values choose(Value* condition, Values if_true, const Values& if_false) {
    for (size_t b = 0; b < if_true.size(); ++b)
      if_true[b] = builder_.select(condition, if_true[b], if_false[b]);
    return if_true;
  }
  Values after(const Prefixes& before, size_t index, const Values& tuple) {
    if (before.exist[index]->is(0)) return tuple;
    return choose(before.exist[index], combine(at(before.values, index), tuple), tuple);
  }

  /// The function's one operation, if the order of its operands makes no difference.
  const Op* commutative_function() const {
    const Value* given = op_.exits[0]->operands[0];
    const bool is_simple = op_.operands.size() == 1 && given->kind == Value::Kind::Result &&
                           info(given->op->code).commutative &&
                           given->op->operands == op_.arguments;
    return is_simple ? given->op : nullptr;
  }

  /// The elements in which a bit of the position is clear and those in which it is set, which each
  /// of the threads concerned gets. `placement` loses the bit.
  std::pair<Blocks, Blocks> halves(const Blocks& blocks, Placement& placement, int bit,
                                   bool ordered) {
    const Placement whole = placement;
    Placement upper = placement;
    upper.flip = 1U << bit;
    const int thread = index_of(placement.threads, bit);
    if (thread == kNone) {
      std::erase(placement.registers, bit);
      upper.registers = placement.registers;
      return {lowering_.move(blocks, whole, placement), lowering_.move(blocks, whole, upper)};
    }
    placement.threads[thread] = kNone;
    Blocks low = blocks, high = lowering_.move(blocks, whole, upper);
    for (size_t i = 0; ordered && i < placement.count(); ++i) {
      const Values own = at(low, i), other = at(high, i);
      put(low, i, choose(lowering_.thread_has(thread), other, own));
      put(high, i, choose(lowering_.thread_has(thread), own, other));
    }
    return {std::move(low), std::move(high)};
  }

  Blocks combine(Blocks earlier, const Blocks& later) {
    for (size_t i = 0; i < earlier[0].size(); ++i)
      put(earlier, i, combine(at(earlier, i), at(later, i)));
    return earlier;
  }

  void halve(int bit) {
    // Copies of the result must agree to the last bit, since they may decide a branch.
    auto [low, high] = halves(blocks_, placement_, bit, !commutative_function());
    blocks_ = combine(std::move(low), high);
  }

  void reduce_in_warps(uint32_t along) {
    for (int bit = 0; bit < shape_.bits(); ++bit) {
      if (has_bit(along & mask_of(placement_.registers), bit)) halve(bit);
    }
    if (reduce_whole_warps(along)) return;
    for (int lane = 0; lane < kLaneBits; ++lane) {
      if (has_bit(along, placement_.threads[lane])) halve(placement_.threads[lane]);
    }
  }

  /// The hardware has one instruction for some reductions of 32-bit integers.
  bool reduce_whole_warps(uint32_t along) {
    const auto lanes = std::span(placement_.threads).first(kLaneBits);
    const Op* function = commutative_function();
    if (!function ||
        !std::all_of(lanes.begin(), lanes.end(), [&](int bit) { return has_bit(along, bit); }))
      return false;
    const Type type = function->result()->type;
    if (!type.is_integer() || type.bits() != 32 || function->code == Opcode::Mul) return false;
    const std::string name[] = {std::string(info(function->code).name)};
    for (Value*& value : blocks_[0]) {
      value = ir::intrinsic(builder_, function->code >= Opcode::And ? "redux_bits" : "redux",
                            {value, lowering_.number(-1)}, name)[0];
    }
    std::fill(lanes.begin(), lanes.end(), kNone);
    return true;
  }

  /// Joins neighbours, finds the prefixes of the pairs, and gives the later of each pair its own.
  Prefixes prefixes(const Blocks& blocks, const Placement& placement, int bit, int end) {
    Prefixes result{blocks, Values(placement.count(), builder_.boolean(false))};
    if (bit == end) return result;
    Placement paired = placement;
    const auto [low, high] = halves(blocks, paired, bit, true);
    const Prefixes outer =
        prefixes(bit + 1 == end ? low : combine(low, high), paired, bit + 1, end);
    const int thread = index_of(placement.threads, bit);
    for (size_t i = 0; i < placement.count(); ++i) {
      const size_t pair = collect(paired.registers, placement.position(i));
      Value* is_later = thread == kNone ? builder_.boolean(has_bit(placement.position(i), bit))
                                        : lowering_.thread_has(thread);
      const Values first = at(outer.values, pair);
      put(result.values, i,
          is_later->is(0) ? first : choose(is_later, after(outer, pair, at(low, pair)), first));
      result.exist[i] = builder_.binary(Opcode::Or, is_later, outer.exist[pair]);
    }
    return result;
  }

  Lowering& lowering_;
  ir::Builder& builder_;
  const Op& op_;
  const Shape shape_;
  Placement placement_;
  Blocks blocks_;
};

}  // namespace

void lower_apply(Lowering& lowering, const Op& op) {
  const auto& application = op.get<ir::Application>();
  Applier applier(lowering, op);
  switch (application.kind) {
    case ir::Application::Kind::Map: return applier.map(application.pack);
    case ir::Application::Kind::Reduce: return applier.reduce(application.axis);
    case ir::Application::Kind::Scan: return applier.scan(application.axis);
  }
}

void lower_message(Lowering& lowering, const Op& op) {
  ir::Builder& builder = lowering.builder;
  const Placement& placement =
      op.operands.empty() ? spread({}, 0, lowering.plan().thread_bits(op)) : lowering.plan().of(op);
  Blocks columns;
  for (Value* operand : op.operands)
    columns.push_back(lowering.fetch(operand, domain(op), placement));
  Op* guard = builder.open_if(lowering.is_owner(placement));
  builder.enter(guard, 0);
  for (size_t i = 0; i < placement.count(); ++i) {
    Values operands;
    for (const Values& column : columns) operands.push_back(column[i]);
    builder.emit(op.code, std::move(operands), {}, 0, op.attribute);
  }
  builder.leave();
  builder.enter(guard, 1);
  builder.leave();
}

}  // namespace tegula::block
