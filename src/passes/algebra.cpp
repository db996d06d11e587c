#include "passes/algebra.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "analysis/fact.hpp"
#include "passes/access.hpp"
#include "passes/names.hpp"

namespace tegula::passes {
namespace {

using analysis::floor_mod;
using analysis::is_power_of_two;
using analysis::Range;
using analysis::Term;

/// How many loops are around the place where a value is made.
int loop_depth(const Value* value) {
  if (!value->op) return 0;
  int depth = value->kind == Value::Kind::Argument;
  for (const Op* op = value->op->parent->owner; op; op = op->parent->owner) depth += is_loop(*op);
  return depth;
}

/// Whether a value is a stride or the like: a parameter, or a product of a few.
bool is_from_parameters(const Value* value, int steps = 3) {
  if (!value->op) return true;
  if (steps == 0 || !(value->defined_by(Opcode::Mul) || value->defined_by(Opcode::Promote)))
    return false;
  return std::all_of(value->op->operands.begin(), value->op->operands.end(),
                     [&](const Value* operand) { return is_from_parameters(operand, steps - 1); });
}

/// Terms are added by rising rank, so that what is invariant can leave a loop. A multiple of a
/// stride is what tells a tile's elements apart, so it comes after the terms that they share.
int rank(const Value* value) { return 2 * loop_depth(value) + is_from_parameters(value); }

std::vector<Term> by_rank(std::vector<Term> terms) {
  for (auto next = terms.begin(); next != terms.end(); ++next) {
    const auto is_lower = [](Term a, Term b) { return rank(a.value) < rank(b.value); };
    std::rotate(std::upper_bound(terms.begin(), next, *next, is_lower), next, next + 1);
  }
  return terms;
}

/// Takes the terms that are multiples of `n` out of a form, and gives them.
analysis::Linear take_multiples(analysis::Linear& form, int64_t n) {
  analysis::Linear taken;
  std::erase_if(form.terms, [&](Term term) {
    if (term.factor % n == 0) taken.terms.push_back(term);
    return term.factor % n == 0;
  });
  return taken;
}

/// The constant that a value is the quotient or the remainder by, or 0.
int64_t divisor_of(const Value* value, bool quotient) {
  if (value->kind != Value::Kind::Result || value->op->operands.size() != 2) return 0;
  const Opcode code = value->op->code;
  const Value* operand = value->op->operands[1];
  const int64_t n = operand->integer();
  if (!operand->is_constant() || n <= 0 || n == INT64_MAX) return 0;
  if (code == (quotient ? Opcode::FloorDiv : Opcode::FloorMod)) return n;
  if (quotient && code == Opcode::Shr && n < 31) return int64_t{1} << n;
  return !quotient && code == Opcode::And && is_power_of_two(n + 1) ? n + 1 : 0;
}

}  // namespace

Value* Algebra::apply(Opcode code, Value* a, int64_t b) {
  return builder_.binary(code, a, builder_.integer(b, a->type));
}

bool Algebra::fits(const Linear& form, Type type) {
  const std::optional<Range> span = forms_.range(form, builder_.region());
  return span && span->fits(type);
}

/// The common factor comes last, where it can make the one multiplication that needs 64 bits.
Value* Algebra::sum(std::span<const Term> terms, Type type) {
  int64_t common = 0;
  for (const Term& term : terms)
    common = std::gcd(common, term.factor == INT64_MIN ? 1 : term.factor);
  Value* total = builder_.integer(0, type);
  for (const auto [value, factor] : terms) {
    const bool subtracts = factor < 0 && factor != INT64_MIN && !total->is(0);
    Value* product = apply(Opcode::Mul, builder_.promote(value, type),
                           subtracts ? -factor / common : factor / common);
    total = builder_.binary(subtracts ? Opcode::Sub : Opcode::Add, total, product);
  }
  return apply(Opcode::Mul, total, common);
}

Value* Algebra::build(const Linear& form, Type type) {
  return apply(Opcode::Add, sum(by_rank(form.terms), type), form.constant);
}

Value* Algebra::build_address(const Linear& form) {
  const std::vector<Term> terms = by_rank(form.terms);
  Value* pointer = form.root;
  for (auto first = terms.begin(); first != terms.end();) {
    const int level = rank(first->value);
    const auto end =
        std::find_if(first, terms.end(), [&](Term term) { return rank(term.value) > level; });
    pointer = builder_.pointer_add(pointer, sum({first, end}, Scalar::I64));
    first = end;
  }
  return builder_.pointer_add(pointer, builder_.integer(form.constant));
}

/// (row + 8) * pitch is row * pitch + 8 * pitch: all the rows of a tile share one product.
Algebra::Linear Algebra::distribute(const Linear& form) {
  Linear result{form.root, {}, form.constant};
  for (const Term& term : form.terms) {
    const Op* product = term.value->defined_by(Opcode::Mul);
    bool done = false;
    for (int side = 0; product && term.value->type == Scalar::I64 && side < 2 && !done; ++side) {
      Linear moved = forms_.of(product->operands[side]);
      Value* other = product->operands[1 - side];
      const int64_t constant = std::exchange(moved.constant, 0);
      if (constant == 0 || forms_.of(other).constant != 0) continue;
      Linear parts = forms_.of(builder_.binary(Opcode::Mul, build(moved, Scalar::I64), other));
      parts.add(forms_.of(other), constant);
      result.add(parts, term.factor);
      done = true;
    }
    if (!done) result.add(term);
  }
  return result;
}

/// x / n * n + x % n is x.
void Algebra::rejoin_divisions(Linear& form) {
  for (const Term rest : std::vector(form.terms)) {
    const int64_t n = divisor_of(rest.value, false);
    if (n == 0) continue;
    Value* whole = rest.value->op->operands[0];
    const auto quotient = std::find_if(form.terms.begin(), form.terms.end(), [&](Term term) {
      return divisor_of(term.value, true) == n && term.value->op->operands[0] == whole &&
             term.factor == analysis::Wide(rest.factor) * n;
    });
    if (quotient == form.terms.end()) continue;
    form.terms.erase(quotient);
    form.add(Linear{nullptr, {rest}}, -1);
    form.add(forms_.exact(whole, builder_.region()), rest.factor);
  }
}

Value* Algebra::address(Value* pointer, Value* offset) {
  Linear form = forms_.of(pointer);
  form.add(forms_.of(builder_.promote(offset, Scalar::I64)));
  rejoin_divisions(form);
  return build_address(distribute(form));
}

Value* Algebra::space_cast(Value* pointer, ir::Space space) {
  const Displaced place(pointer);
  if (place.base == pointer) return nullptr;
  return builder_.pointer_add(builder_.space_cast(place.base, space),
                              builder_.integer(place.bytes));
}

Value* Algebra::floor_divide(bool wants_quotient, Value* dividend, Value* divisor) {
  const Range top = range(dividend), bottom = range(divisor);
  if (top.min >= 0 && top.max < bottom.min) {
    return wants_quotient ? builder_.integer(0, dividend->type) : dividend;
  }
  if (!bottom.is_single() || !is_power_of_two(bottom.min)) {
    return builder_.binary(wants_quotient ? Opcode::FloorDiv : Opcode::FloorMod, dividend, divisor);
  }
  return wants_quotient ? apply(Opcode::Shr, dividend, std::countr_zero(uint64_t(bottom.min)))
                        : apply(Opcode::And, dividend, bottom.min - 1);
}

Value* Algebra::divide(Opcode code, Value* dividend, Value* divisor) {
  const Type type = dividend->type;
  const Range top = range(dividend), bottom = range(divisor);
  const bool floors = code == Opcode::FloorDiv || code == Opcode::FloorMod;
  const bool wants_quotient = code == Opcode::FloorDiv || code == Opcode::TruncDiv;
  if (bottom.min < 0 || bottom.max == 0) return nullptr;
  if (top.min < 0 && !(floors && type.is_signed())) return nullptr;

  // dividend = multiples + rest + low. The multiples of a constant divisor divide by themselves.
  // `low` is below a common divisor of all else, so it never carries into the quotient.
  Linear rest = forms_.exact(dividend, builder_.region()), multiples;
  const int64_t n = bottom.is_single() ? bottom.min : 0;
  if (n) multiples = take_multiples(rest, n);
  const int64_t low =
      floor_mod(rest.constant, std::gcd(forms_.divisor(rest), facts_.divisor(divisor)));
  if (rest.constant < INT64_MIN + low) return nullptr;
  rest.constant -= low;
  if (n) multiples.constant = rest.constant / n * n;
  rest.constant -= multiples.constant;

  const bool splits = low != 0 || multiples.constant != 0 || !multiples.terms.empty();
  const std::optional<Range> span = forms_.range(rest, builder_.region());
  if (!splits || !span || !span->fits(type) ||
      (span->min < 0 && top.min >= 0 && !is_power_of_two(n))) {
    return floor_divide(wants_quotient, dividend, divisor);
  }
  Value* part = floor_divide(wants_quotient, build(rest, type), divisor);
  if (!wants_quotient) return apply(Opcode::Add, part, low);
  if (!n) return part;
  for (Term& term : multiples.terms) term.factor /= n;
  multiples.constant /= n;
  multiples.add(forms_.of(part));
  return build(multiples, type);
}

Value* Algebra::compare(Opcode code, Value* left, Value* right) {
  const Type type = left->type;
  if (!type.is_signed()) return nullptr;
  Linear a = forms_.exact(left, builder_.region()), b = forms_.exact(right, builder_.region());
  const auto is_small = [](int64_t n) { return n > -(int64_t{1} << 60) && n < int64_t{1} << 60; };
  if (!is_small(a.constant) || !is_small(b.constant)) return nullptr;
  if (a.terms == b.terms) {
    return builder_.binary(code, builder_.integer(a.constant), builder_.integer(b.constant));
  }

  // Where both sides move in steps, a constant within one step changes nothing: with n a multiple
  // of 8, the masks 8 * thread + k < n are one mask for all k below 8.
  const int64_t step = std::gcd(forms_.divisor(a), forms_.divisor(b));
  if ((code != Opcode::Lt && code != Opcode::Le) || step == 1 || !is_small(step)) return nullptr;
  int64_t gap = a.constant - b.constant - (code == Opcode::Le);
  gap -= floor_mod(gap, step);
  a.constant = b.terms.empty() ? 0 : gap;
  b.constant = b.terms.empty() ? -gap : 0;
  const Type wide = fits(a, type) && fits(b, type) ? type : Scalar::I64;
  if (!fits(a, wide) || !fits(b, wide)) return nullptr;
  return builder_.binary(Opcode::Lt, build(a, wide), build(b, wide));
}

Value* Algebra::swizzle(Value* value, ir::SwizzleBits swizzle) {
  const int span = int(std::bit_width(swizzle.source_mask() | swizzle.target_mask()));
  if (span > 30 || value->type.bits() < 32) return nullptr;
  Linear form = forms_.of(value);
  if (!form.root) return swizzle_integer(form, value->type, swizzle);

  // The root stays outside, where the addition of a constant can be folded into an access.
  const int64_t period = int64_t{1} << span;
  const analysis::Congruence root = facts_.congruence(form.root);
  if (root.modulus % period == 0) {
    const int64_t skew = root.remainder % period;
    Linear offset{nullptr, form.terms, int64_t(uint64_t(form.constant) + skew)};
    return address(form.root,
                   apply(Opcode::Sub, swizzle_integer(offset, Scalar::I64, swizzle), skew));
  }
  Linear outside = take_multiples(form, period);
  const int64_t unit = std::gcd(std::gcd(forms_.divisor(form), facts_.divisor(form.root)),
                                int64_t{1} << swizzle.base);
  const int64_t inside = form.constant & (period - 1) & ~(unit - 1);
  outside.constant = int64_t(uint64_t(form.constant) - inside);
  form.constant = inside;
  outside.root = builder_.swizzle(build_address(form), swizzle);
  return build_address(outside);
}

/// A swizzle leaves the bits above and below its fields alone, and distributes over xor. So where
/// x and c have no bit in common, swizzle(x + c) is swizzle(x) ^ swizzle(c).
Value* Algebra::swizzle_integer(Linear form, Type type, ir::SwizzleBits swizzle) {
  const int64_t period = int64_t{1}
                         << std::bit_width(swizzle.source_mask() | swizzle.target_mask());
  Linear outside = take_multiples(form, period);
  const int64_t constant = form.constant & (period - 1);
  outside.constant = form.constant - constant;
  form.constant = 0;
  Value* inner = build(form, type);

  uint64_t disjoint = constant;
  if (constant & ~facts_.bits(inner).zeros) {
    disjoint = constant & (std::gcd(facts_.divisor(inner), period) - 1);
    inner = apply(Opcode::Add, inner, int64_t(constant - disjoint));
  }
  const bool moves_nothing = (swizzle.source_mask() & ~facts_.bits(inner).zeros) == 0;
  Value* swizzled = moves_nothing ? inner : builder_.swizzle(inner, swizzle);
  const uint64_t flipped = swizzle(disjoint), added = flipped & facts_.bits(swizzled).zeros;
  outside.add(forms_.of(apply(Opcode::Xor, swizzled, int64_t(flipped & ~added))));
  outside.add(Linear{nullptr, {}, int64_t(added)});
  return build(outside, type);
}

}  // namespace tegula::passes
