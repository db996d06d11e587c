#include "block/patterns.hpp"

#include <algorithm>
#include <bit>

#include "analysis/fact.hpp"

namespace tegula::block {
namespace {

using Step = std::optional<int64_t>;

constexpr int64_t kLargestDivisor = int64_t{1} << 30;
constexpr int kMaxAccessBytes = 16;
/// Keeps the recursion within a thread's stack.
constexpr int kMaxDepth = 1000;

/// The greatest power of two that divides `n`.
int64_t power_in(int64_t n) {
  return int64_t{1} << std::countr_zero(uint64_t(n | kLargestDivisor));
}

int64_t times(int64_t a, int64_t b) { return int64_t(uint64_t(a) * uint64_t(b)); }

void forget(Pattern& pattern, size_t bit) {
  pattern.divisor = std::min(pattern.divisor, power_in(pattern.steps[bit].value_or(0)));
  pattern.steps[bit].reset();
}

/// The bits whose steps together never take an element past a multiple of `period`, a power of two.
uint32_t bits_within(const Pattern& pattern, int64_t period) {
  for (int64_t limit = std::min(period, pattern.divisor);; limit /= 2) {
    uint32_t bits = 0;
    int64_t sum = 0;
    for (size_t bit = 0; bit < pattern.steps.size(); ++bit) {
      const int64_t step = pattern.steps[bit].value_or(-1);
      if (step < 0 || step >= limit) continue;
      bits |= 1U << bit;
      sum += step;
    }
    if (limit == 1 || (sum < limit && alignment(pattern, bits) >= limit)) return bits;
  }
}

Pattern unknown(Shape shape) { return {std::vector<Step>(shape.bits())}; }

/// Of any function of both.
Pattern constancy(Pattern a, const Pattern& b) {
  for (size_t bit = 0; bit < a.steps.size(); ++bit) {
    if (a.steps[bit] != 0 || b.steps[bit] != 0) a.steps[bit].reset();
  }
  return {std::move(a.steps), 1, a.hinted || b.hinted};
}

/// Of a value that is one or the other.
Pattern meet(Pattern a, Pattern b) {
  for (size_t bit = 0; bit < a.steps.size(); ++bit) {
    if (a.steps[bit] == b.steps[bit]) continue;
    forget(a, bit);
    forget(b, bit);
  }
  return {std::move(a.steps), std::min(a.divisor, b.divisor), a.hinted || b.hinted};
}

Pattern scaled(Pattern pattern, int64_t factor) {
  for (Step& step : pattern.steps) step = step ? Step(times(*step, factor)) : step;
  pattern.divisor = power_in(times(pattern.divisor, power_in(factor)));
  return pattern;
}

Pattern sum(Pattern a, Pattern b) {
  for (size_t bit = 0; bit < a.steps.size(); ++bit) {
    const Step x = a.steps[bit], y = b.steps[bit];
    if (x && y) {
      a.steps[bit] = int64_t(uint64_t(*x) + uint64_t(*y));
    } else {
      forget(a, bit);
      forget(b, bit);
    }
  }
  return {std::move(a.steps), std::min(a.divisor, b.divisor), a.hinted || b.hinted};
}

/// Of `a < b`, and so of its negation.
Pattern less_than(const Pattern& a, const Pattern& b) {
  Pattern result = constancy(a, b);
  const uint32_t within = bits_within(a, alignment(b));
  for (size_t bit = 0; bit < a.steps.size(); ++bit) {
    if ((within >> bit & 1) && b.steps[bit] == 0) result.steps[bit] = 0;
  }
  return result;
}

/// Of the elements at the positions that `bits` and `flip` name.
Pattern rearranged(const Pattern& source, const Bits& bits, uint32_t flip) {
  Pattern result{{}, source.divisor, source.hinted};
  for (const int bit : bits) {
    Step step = bit == kNone ? 0 : source.steps[bit];
    if (step && bit != kNone && (flip >> bit & 1)) step = times(*step, -1);
    result.steps.push_back(step);
  }
  result.divisor = alignment(source, ~flip);
  return result;
}

}  // namespace

int64_t alignment(const Pattern& pattern, uint32_t cleared) {
  int64_t divisor = pattern.divisor;
  for (size_t bit = 0; bit < pattern.steps.size(); ++bit) {
    if (!(cleared >> bit & 1))
      divisor = std::min(divisor, power_in(pattern.steps[bit].value_or(0)));
  }
  return divisor;
}

const Pattern& Patterns::of(const Value* value) {
  if (const auto found = known_.find(value); found != known_.end()) return found->second;
  ++depth_;
  Pattern pattern = depth_ > kMaxDepth ? unknown(value->type.shape) : derive(value);
  --depth_;
  if (value->type.is_integer() || value->type.is_pointer()) {
    pattern.divisor = std::max(pattern.divisor, power_in(facts.divisor(value)));
  }
  order_.push_back(value);
  return known_[value] = std::move(pattern);
}

Pattern Patterns::of(const Value* value, Shape shape) {
  if (value->type.shape == shape) return of(value);
  return rearranged(of(value), broadcast_bits(value->type.shape, shape), 0);
}

Pattern Patterns::derive(const Value* value) {
  const Shape shape = value->type.shape;
  const Op* op = value->op;
  if (!value->type.is_block() || !op || op->code == Opcode::Apply) return unknown(shape);
  if (op->code == Opcode::Hint) return derive_hinted(*op);
  if (ir::is_rearrangement(op->code)) {
    const bool flips = op->code == Opcode::Slice || op->code == Opcode::Exchange;
    return rearranged(of(op->operands[0]), source_bits(*op), flips ? uint32_t(op->immediate) : 0);
  }
  if (op->code == Opcode::Iota) {
    Pattern pattern{{}, kLargestDivisor};
    for (int bit = 0; bit < shape.bits(); ++bit) pattern.steps.emplace_back(int64_t{1} << bit);
    return pattern;
  }
  if (value->type.is_float()) return unknown(shape);
  if (ir::is_construct(op->code)) return derive_merged(value);
  return ir::is_elementwise(op->code) ? derive_elementwise(*op) : unknown(shape);
}

/// A carried value is taken to keep its first pattern, until the loop's body shows otherwise.
Pattern Patterns::derive_merged(const Value* value) {
  const Values sources = ir::incoming(value);
  Pattern guess = of(sources[0]);
  for (const size_t mark = order_.size();;) {
    if (value->kind == Value::Kind::Argument) known_[value] = guess;
    Pattern found = guess;
    for (const Value* source : sources) found = meet(std::move(found), of(source));
    if (found == guess || value->kind != Value::Kind::Argument) return found;
    guess = std::move(found);
    for (; order_.size() > mark; order_.pop_back()) known_.erase(order_.back());
  }
}

/// The steps that hold without any wrapping.
Pattern Patterns::extended(Pattern pattern, const Value* value) {
  const int bits = value->type.bits();
  if (bits == 64) return pattern;
  const analysis::Range range = facts.range(value);
  const int64_t room = (int64_t{1} << bits) - (range.max - range.min);
  const uint32_t safe = bits_within(pattern, int64_t{1} << (bits - 1));
  for (size_t bit = 0; bit < pattern.steps.size(); ++bit) {
    const int64_t step = pattern.steps[bit].value_or(0);
    if (!(safe >> bit & 1) && (step >= room || step <= -room)) forget(pattern, bit);
  }
  pattern.divisor = std::min(pattern.divisor, int64_t{1} << bits);
  return pattern;
}

Pattern Patterns::derive_elementwise(const Op& op) {
  const Type type = op.result()->type;
  std::vector<Pattern> in;
  in.reserve(op.operands.size());
  for (const Value* operand : op.operands) in.push_back(of(operand, type.shape));
  Pattern fallback = in[0];
  for (const Pattern& operand : in) fallback = constancy(std::move(fallback), operand);
  const Type first = op.operands[0]->type;
  if (op.code == Opcode::Select) {
    Pattern either = meet(in[1], in[2]);
    for (size_t bit = 0; bit < either.steps.size(); ++bit) {
      if (in[0].steps[bit] != 0) forget(either, bit);
    }
    either.hinted = fallback.hinted;
    return either;
  }
  if (!first.is_integer() && !first.is_pointer()) return fallback;

  const analysis::Range last = facts.range(op.operands.back());
  const bool by_constant = last.is_single() && op.operands.back()->type.is_integer();
  switch (op.code) {
    case Opcode::Add: return sum(in[0], in[1]);
    case Opcode::PointerAdd: return sum(in[0], extended(in[1], op.operands[1]));
    case Opcode::Sub: return sum(in[0], scaled(in[1], -1));
    case Opcode::Neg: return scaled(in[0], -1);
    case Opcode::Shl:
      return by_constant && uint64_t(last.min) < uint64_t(first.bits())
                 ? scaled(in[0], int64_t(uint64_t{1} << last.min))
                 : fallback;
    case Opcode::Mul:
      if (by_constant) return scaled(in[0], last.min);
      if (const auto factor = facts.range(op.operands[0]); factor.is_single())
        return scaled(in[1], factor.min);
      fallback.divisor = power_in(alignment(in[0]) * alignment(in[1]));
      return fallback;
    case Opcode::Lt:
      return less_than(extended(in[0], op.operands[0]), extended(in[1], op.operands[1]));
    case Opcode::Le:
      return less_than(extended(in[1], op.operands[1]), extended(in[0], op.operands[0]));
    case Opcode::Convert:
    case Opcode::Promote:
      if (!type.is_integer()) return fallback;
      return type.bits() > first.bits() ? extended(in[0], op.operands[0]) : in[0];
    case Opcode::Bitcast: return in[0];
    case Opcode::And:
    case Opcode::Shr:
    case Opcode::FloorDiv:
    case Opcode::FloorMod:
    case Opcode::TruncDiv:
    case Opcode::TruncRem: return derive_division(op, extended(in[0], op.operands[0]), in[1]);
    default: return fallback;
  }
}

/// Elements between the same two multiples of the divisor have one quotient.
Pattern Patterns::derive_division(const Op& op, Pattern dividend, const Pattern& divisor) {
  Pattern result = constancy(dividend, divisor);
  const analysis::Range by = facts.range(op.operands[1]);
  int64_t constant = by.is_single() ? by.min : 0;
  if (op.code == Opcode::Shr || op.code == Opcode::And) {
    if (constant <= 0 || constant >= (op.code == Opcode::Shr ? 30 : kLargestDivisor)) return result;
    constant = op.code == Opcode::Shr ? int64_t{1} << constant : constant + 1;
    if (!analysis::is_power_of_two(constant)) return result;
  } else if (op.code == Opcode::TruncDiv || op.code == Opcode::TruncRem) {
    if (facts.range(op.operands[0], op).min < 0) return result;
  } else if (by.min < 0) {
    return result;
  }
  if (op.result()->type == Scalar::U64 && facts.range(op.operands[0], op).min < 0) return result;

  const bool remainder =
      op.code == Opcode::And || op.code == Opcode::FloorMod || op.code == Opcode::TruncRem;
  const int64_t period = constant > 0 ? power_in(constant) : alignment(divisor);
  const uint32_t within = bits_within(dividend, period);
  uint32_t kept = 0;
  for (size_t bit = 0; bit < result.steps.size(); ++bit) {
    const Step step = dividend.steps[bit];
    if (!step || divisor.steps[bit] != 0) continue;
    if (within >> bit & 1) {
      result.steps[bit] = remainder ? *step : 0;
      kept |= 1U << bit;
    } else if (constant > 0 && *step % constant == 0) {
      result.steps[bit] = remainder ? 0 : *step / constant;
    }
  }
  if (remainder) result.divisor = std::min(period, alignment(dividend, kept));
  return result;
}

/// The hints on one value speak together: a multiple is of the start of a run.
Pattern Patterns::derive_hinted(const Op& op) {
  using Kind = ir::BlockHint::Kind;
  const Shape shape = op.result()->type.shape;
  std::vector<ir::BlockHint> hints;
  const Value* value = op.result();
  for (; value->defined_by(Opcode::Hint); value = value->op->operands[0]) {
    hints.push_back(ir::BlockHint::unpack(value->op->immediate));
  }
  const Pattern proved = of(value);
  Pattern pattern = proved;
  for (const ir::BlockHint& hint : hints) {
    if (hint.kind == Kind::Multiple) continue;
    const int bits = std::min(shape.bits(hint.axis), std::countr_zero(uint64_t(hint.number)));
    for (int i = 0; i < bits; ++i) {
      Step& step = pattern.steps[shape.first_bit(hint.axis) + i];
      if (!step) step = hint.kind == Kind::Constant ? 0 : int64_t{hint.unit} << i;
    }
  }
  for (const ir::BlockHint& hint : hints) {
    // With runs along another axis, this speaks of elements that are not the start of one.
    bool elsewhere = false;
    for (int bit = 0; bit < shape.bits(); ++bit) {
      elsewhere |= pattern.steps[bit] == hint.unit && shape.axis_of(bit) != hint.axis;
    }
    if (hint.kind == Kind::Multiple && !elsewhere)
      pattern.divisor = std::max(pattern.divisor, power_in(hint.number));
  }
  pattern.hinted |= pattern != proved;
  return pattern;
}

Runs Patterns::runs(const Value* pointers, const Value* mask, Shape shape, int element_bytes) {
  const Pattern addresses = of(pointers, shape), masks = of(mask, shape);
  Runs runs{.hinted = addresses.hinted || masks.hinted};
  for (int64_t step = element_bytes;; step *= 2) {
    const auto found = std::find(addresses.steps.begin(), addresses.steps.end(), step);
    if (found == addresses.steps.end()) break;
    runs.contiguous.push_back(int(found - addresses.steps.begin()));
  }
  uint32_t inside = 0;
  for (const int bit : runs.contiguous) {
    const int bytes = element_bytes << (runs.vector + 1);
    inside |= 1U << bit;
    if (bytes > kMaxAccessBytes || masks.steps[bit] != 0 || alignment(addresses, inside) < bytes)
      break;
    ++runs.vector;
  }
  return runs;
}

}  // namespace tegula::block
