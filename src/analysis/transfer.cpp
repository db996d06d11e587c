// What each pure operation does to ranges, congruences and known bits.
#include <algorithm>
#include <bit>
#include <numeric>

#include "analysis/fact.hpp"

namespace tegula::analysis {
namespace {

using ir::Opcode;

/// A result over the integers, before it is wrapped into its type. The bits are its lowest 64.
struct Exact {
  Wide min = -(Wide{1} << 64);
  Wide max = Wide{1} << 64;
  Congruence congruence;
  KnownBits bits;
};

Exact exact(const Fact& a) { return {a.range.min, a.range.max, a.congruence, a.bits}; }

KnownBits flipped(KnownBits a) { return {a.ones, a.zeros}; }
KnownBits both(KnownBits a, KnownBits b) { return {a.zeros | b.zeros, a.ones & b.ones}; }
KnownBits either(KnownBits a, KnownBits b) { return flipped(both(flipped(a), flipped(b))); }
KnownBits differing(KnownBits a, KnownBits b) {
  return either(both(a, flipped(b)), both(flipped(a), b));
}
KnownBits constant_bits(uint64_t bits) { return {~bits, bits}; }
KnownBits shifted_left(KnownBits a, int count) { return {~(~a.zeros << count), a.ones << count}; }
KnownBits shifted_right(KnownBits a, int count) {
  return {uint64_t(int64_t(a.zeros) >> count), uint64_t(int64_t(a.ones) >> count)};
}

/// A bit of a sum is known where both operands' are, and the least and the greatest sum carry
/// alike.
KnownBits summed(KnownBits a, KnownBits b, bool carry) {
  const uint64_t least = a.ones + b.ones + carry, greatest = ~a.zeros + ~b.zeros + carry;
  const uint64_t known = a.known() & b.known() & ~(least ^ greatest);
  return {~least & known, least & known};
}

Exact add(const Fact& a, const Fact& b) {
  const Congruence x = a.congruence, y = b.congruence;
  return {Wide(a.range.min) + b.range.min, Wide(a.range.max) + b.range.max,
          congruent(std::gcd(x.modulus, y.modulus), Wide(x.remainder) + y.remainder),
          summed(a.bits, b.bits, false)};
}

Exact subtract(const Fact& a, const Fact& b) {
  const Congruence x = a.congruence, y = b.congruence;
  return {Wide(a.range.min) - b.range.max, Wide(a.range.max) - b.range.min,
          congruent(std::gcd(x.modulus, y.modulus), Wide(x.remainder) - y.remainder),
          summed(a.bits, flipped(b.bits), true)};
}

/// The hull of a function that is monotonic in each operand.
template <class Function>
Exact corners(Range a, Range b, Function f) {
  const auto [min, max] =
      std::minmax<Wide>({f(a.min, b.min), f(a.min, b.max), f(a.max, b.min), f(a.max, b.max)});
  return {min, max};
}

/// n where the value is always 2^n, else -1.
int exponent(const Fact& a) {
  const bool power = a.range.is_single() && is_power_of_two(a.range.min);
  return power ? std::countr_zero(uint64_t(a.range.min)) : -1;
}

Exact multiply(const Fact& a, const Fact& b) {
  Exact result = corners(a.range, b.range, [](Wide x, Wide y) { return x * y; });
  const Congruence x = a.congruence, y = b.congruence;
  const auto product = [](Wide p, Wide q) { return congruent(p * q, 0).modulus; };
  const int64_t mixed = std::gcd(product(x.modulus, y.remainder), product(y.modulus, x.remainder));
  result.congruence =
      congruent(std::gcd(product(x.modulus, y.modulus), mixed), Wide(x.remainder) * y.remainder);
  if (exponent(b) >= 0) result.bits = shifted_left(a.bits, exponent(b));
  if (exponent(a) >= 0) result.bits = shifted_left(b.bits, exponent(a));
  return result;
}

Wide magnitude(Range a) { return std::max(-Wide(a.min), Wide(a.max)); }

/// A division by zero has no defined result, so zero is left out of the divisor's range.
Exact divide(const Fact& a, const Fact& b, bool floors) {
  if (b.range.min < 0 || b.range.max == 0) {
    if (b.range.max >= 0) return {-magnitude(a.range), magnitude(a.range)};
  }
  const Range divisors{b.range.min == 0 ? 1 : b.range.min, b.range.max};
  Exact result =
      corners(a.range, divisors, [&](Wide x, Wide y) { return floors ? floor_div(x, y) : x / y; });
  if (const int64_t n = b.range.min; b.range.is_single() && n > 0) {
    const auto [modulus, remainder] = a.congruence;
    if (modulus % n == 0 && (floors || a.range.min >= 0 || remainder % n == 0)) {
      result.congruence = congruent(modulus / n, floor_div(remainder, n));
    }
    if (exponent(b) >= 0 && (floors || a.range.min >= 0)) {
      result.bits = shifted_right(a.bits, exponent(b));
    }
  }
  return result;
}

Exact remainder(const Fact& a, const Fact& b, bool floors) {
  const Wide limit = std::max<Wide>(magnitude(b.range) - 1, 0);
  Exact result{-limit, limit};
  if ((floors ? b : a).range.min >= 0) result.min = 0;
  if ((floors ? b : a).range.max <= 0) result.max = 0;
  if (a.range.min >= 0 && b.range.min >= 0) {
    if (a.range.max < b.range.min) return exact(a);
    result.max = std::min<Wide>(result.max, a.range.max);
  }
  const int64_t modulus = std::gcd(a.congruence.modulus, common_divisor(b.congruence));
  if (modulus) result.congruence = congruent(modulus, a.congruence.remainder);
  if (exponent(b) >= 0 && (floors || a.range.min >= 0)) {
    result.bits = both(a.bits, constant_bits(b.range.min - 1));
  }
  return result;
}

/// The powers of two that a shift's count stands for, if they are all below 2^63.
std::optional<Fact> powers(Range count) {
  if (count.min < 0 || count.max > 62) return std::nullopt;
  const int64_t least = int64_t{1} << count.min;
  return Fact::within(least, int64_t{1} << count.max, {least, 0});
}

/// Without its range, a narrow result would be taken to wrap, and lose its sign.
Exact from_bits(KnownBits bits) { return exact(tighten({.bits = bits})); }

Exact bitwise_and(const Fact& a, const Fact& b) {
  Exact result = from_bits(both(a.bits, b.bits));
  for (const Fact* side : {&a, &b}) {
    if (side->range.min >= 0) result.max = std::min<Wide>(result.max, side->range.max);
  }
  return result;
}

Exact extreme(const Fact& a, const Fact& b, bool least) {
  Exact result = exact(join(a, b));
  if (least) result.max = std::min(a.range.max, b.range.max);
  if (!least) result.min = std::max(a.range.min, b.range.min);
  return result;
}

Exact absolute(const Fact& a) {
  if (a.range.min >= 0) return exact(a);
  return {0, magnitude(a.range), congruent(common_divisor(a.congruence), 0)};
}

Exact swizzled(const Fact& a, ir::SwizzleBits swizzle) {
  KnownBits moved = both(a.bits, constant_bits(swizzle.source_mask()));
  moved =
      swizzle.shift > 0 ? shifted_right(moved, swizzle.shift) : shifted_left(moved, -swizzle.shift);
  Exact result = from_bits(differing(a.bits, moved));
  if (const int touched = int(std::bit_width(swizzle.target_mask())); touched < 63) {
    const int64_t low = (int64_t{1} << touched) - 1;
    result.min = a.range.min & ~low;
    result.max = a.range.max | low;
  }
  return result;
}

Exact claimed(const Fact& a, int64_t divisor) {
  Exact result = exact(a);
  if (a.congruence.no_multiple_of(divisor) || a.congruence.modulus == 0) return result;
  const int64_t known = common_divisor(a.congruence);
  const Congruence multiple = congruent(Wide(known / std::gcd(known, divisor)) * divisor, 0);
  if (!a.congruence.all_multiples_of(divisor)) result.congruence = multiple;
  return result;
}

Exact compare(Opcode code, const Fact& a, const Fact& b) {
  const Range x = a.range, y = b.range;
  if (code == Opcode::Lt) return {x.max < y.min, x.min < y.max};
  if (code == Opcode::Le) return {x.max <= y.min, x.min <= y.max};
  const Congruence gap = subtract(a, b).congruence;
  const bool apart = x.max < y.min || y.max < x.min || gap.remainder != 0;
  const bool same = x.is_single() && x == y;
  return code == Opcode::Eq ? Exact{same, !apart} : Exact{apart, !same};
}

/// What is left of a result whose high bits are cut off.
Fact wrapped(const Exact& result, ir::Type type) {
  const int bits = std::min(type.bits(), 62);
  const uint64_t low = (uint64_t{1} << bits) - 1;
  const int64_t modulus = std::gcd(result.congruence.modulus, int64_t{1} << bits);
  return {Range::of(type),
          congruent(modulus, result.congruence.remainder),
          {result.bits.zeros & low, result.bits.ones & low}};
}

bool lies_in(const Exact& result, Range range) {
  return result.min >= range.min && result.max <= range.max;
}

Fact settle(const Exact& result, ir::Type type, bool may_be_widened) {
  if (lies_in(result, Range::of(type))) {
    return {{int64_t(result.min), int64_t(result.max)}, result.congruence, result.bits};
  }
  Fact fact = wrapped(result, type);
  if (may_be_widened) {
    fact.ambiguous = true;
    fact.range = lies_in(result, {}) ? Range{std::min(fact.range.min, int64_t(result.min)),
                                             std::max(fact.range.max, int64_t(result.max))}
                                     : Range{};
  }
  return fact;
}

/// Whether the result is the same whether a U64 operand is read as signed or not.
bool ignores_sign(Opcode code) {
  return !ir::is_division(code) && code != Opcode::Min && code != Opcode::Max &&
         code != Opcode::Shr && code != Opcode::Abs && code != Opcode::Lt && code != Opcode::Le;
}

Exact compute(const ir::Op& op, const Fact& a, const Fact& b) {
  const ir::Type operand = op.operands[0]->type, type = op.result()->type;
  if (operand == ir::Scalar::U64 && !ignores_sign(op.code) &&
      (a.range.min < 0 || b.range.min < 0)) {
    const bool reduces = op.code == Opcode::FloorMod || op.code == Opcode::TruncRem;
    return reduces && b.range.min >= 0 ? Exact{0, b.range.max} : Exact{};
  }
  switch (op.code) {
    case Opcode::Add: return add(a, b);
    case Opcode::Sub: return subtract(a, b);
    case Opcode::Neg: return subtract(Fact::exactly(0), a);
    case Opcode::Not: return subtract(Fact::exactly(type.is_bool() ? 1 : -1), a);
    case Opcode::Mul: return multiply(a, b);
    case Opcode::FloorDiv:
    case Opcode::TruncDiv: return divide(a, b, op.code == Opcode::FloorDiv);
    case Opcode::FloorMod:
    case Opcode::TruncRem: return remainder(a, b, op.code == Opcode::FloorMod);
    case Opcode::Min:
    case Opcode::Max: return extreme(a, b, op.code == Opcode::Min);
    case Opcode::Abs: return absolute(a);
    case Opcode::And: return bitwise_and(a, b);
    case Opcode::Or: return from_bits(either(a.bits, b.bits));
    case Opcode::Xor: return from_bits(differing(a.bits, b.bits));
    case Opcode::Shl: return powers(b.range) ? multiply(a, *powers(b.range)) : Exact{};
    case Opcode::Shr:
      if (const auto divisors = powers(b.range)) return divide(a, *divisors, true);
      return {std::min<int64_t>(a.range.min, 0), std::max<int64_t>(a.range.max, 0)};
    case Opcode::Swizzle: return swizzled(a, ir::SwizzleBits::unpack(op.immediate));
    case Opcode::Claim: return claimed(a, op.immediate);
    case Opcode::Saturate:
      if (a.range.fits(type)) return exact(a);
      return {std::clamp<int64_t>(a.range.min, INT32_MIN, INT32_MAX),
              std::clamp<int64_t>(a.range.max, INT32_MIN, INT32_MAX)};
    case Opcode::Convert:
    case Opcode::Promote:
    case Opcode::Bitcast:
      return type.is_bool() ? compare(Opcode::Ne, a, Fact::exactly(0)) : exact(a);
    default: return compare(op.code, a, b);
  }
}

/// Nothing is known of where memory lies but its alignment, and addresses do not wrap.
Fact address(const ir::Op& op, const Fact& a, const Fact& b) {
  // The windows that map one space into another are aligned at least as well as shared memory.
  constexpr int64_t kWindowAlignment = 1024;
  Exact result = op.code == Opcode::PointerAdd ? add(a, b) : exact(a);
  if (op.code == Opcode::Swizzle || op.code == Opcode::Claim) result = compute(op, a, b);
  int64_t modulus = result.congruence.modulus;
  uint64_t kept = INT32_MAX;
  if (op.code == Opcode::SpaceCast || op.result()->type.bits() < 64 || modulus == 0) {
    modulus = std::gcd(modulus, kWindowAlignment);
    kept = kWindowAlignment - 1;
  }
  return tighten({{},
                  congruent(modulus, result.congruence.remainder),
                  {result.bits.zeros & kept, result.bits.ones & kept}});
}

}  // namespace

bool has_transfer(const ir::Op& op) {
  if (op.operands.empty() || op.results.size() != 1 || op.result()->type.is_float()) return false;
  const ir::Type operand = op.operands[0]->type;
  if (operand.is_float() || operand == ir::Scalar::TensorMap) return false;
  if (ir::is_comparison(op.code)) return !operand.is_pointer();
  if (ir::is_arithmetic(op.code)) return op.code != Opcode::Fma;
  return (op.code >= Opcode::Convert && op.code <= Opcode::Bitcast) || op.code == Opcode::Swizzle ||
         op.code == Opcode::Claim || op.code == Opcode::PointerAdd || op.code == Opcode::SpaceCast;
}

Fact transfer(const ir::Op& op, std::span<const Fact> operands) {
  Fact a = operands.front();
  const Fact& b = operands.back();
  if (!a.reached || !b.reached) return Fact::unreached();
  const ir::Type type = op.result()->type;
  if (type.is_pointer()) return address(op, a, b);

  // A cast that the user wrote sees only the wrapped meaning.
  const bool is_cast = op.code == Opcode::Convert || op.code == Opcode::Bitcast;
  if (is_cast && a.ambiguous) {
    const Range all = Range::of(op.operands[0]->type);
    a.range = {std::max(a.range.min, all.min), std::min(a.range.max, all.max)};
  }
  const bool single = is_cast || op.code == Opcode::Saturate;
  const bool may_be_widened =
      !single && !op.result()->module->widened && type.is_signed() && type.bits() < 64;
  Fact fact = settle(compute(op, a, b), type, may_be_widened);
  fact.ambiguous |= !single && (a.ambiguous || b.ambiguous);
  return tighten(fact);
}

}  // namespace tegula::analysis
