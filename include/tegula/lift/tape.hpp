// The context in which the algebra runs on types: it folds constants and records the rest.
#pragma once

#include "tegula/layout/evaluate.hpp"
#include "tegula/lift/tokens.hpp"

namespace tegula::inline cute {
namespace detail {

/// A constant, or the number of a slot: the operands' run-time leaves, then one for each step.
class Traced {
 public:
  TEGULA_CONSTEXPR Traced(Index value = 0) : value_(value) {}
  TEGULA_CONSTEXPR bool is_known() const { return known_; }
  TEGULA_CONSTEXPR Index value() const { return value_; }
  TEGULA_CONSTEXPR bool operator==(const Traced& other) const {
    return value_ == other.value_ && known_ == other.known_;
  }

  static TEGULA_CONSTEXPR Traced slot(int number) {
    Traced result(number);
    result.known_ = false;
    return result;
  }

  /// Not constexpr, so that it stops constant evaluation.
  TEGULA_HOST_DEVICE static void no_such_mode(int /*index*/, int /*rank*/) {}

 private:
  Index value_;
  bool known_ = true;
};

/// The fields of the word that says what a step does.
struct StepCode {
  static constexpr Index action = 15;  ///< An operator of the algebra, or one of two conditions.
  static constexpr Index divides = 14, at_most = 15;
  static constexpr Index x_known = 16, y_known = 32, wide = 64, non_negative = 128;
  static constexpr int error_shift = 8;
};

/// Arithmetic has 32 bits where the ranges of its operands prove that enough, and otherwise 64.
template <class = void>
class Tape : public core::ContextBase {
 public:
  using Int = Traced;

  struct Slot {
    Index low = 0, high = 0;
    int type = 0;  ///< The number of its `IntegerType`.
    Index code = -1;
    Int x = 0, y = 0;
  };

  core::Vector<Slot> slots;
  core::Error error = core::Error::None;
  const char* complaint = nullptr;  ///< Wording to use in place of the error's.
  Int error_x, error_y;

  TEGULA_CONSTEXPR Int compute(core::Operator op, Int x, Int y) {
    using core::Operator;
    for (int i = 0; i < slots.size(); ++i) {
      if (computes(slots[i], op, x, y)) return Int::slot(i);
    }
    const Slot a = range(x), b = range(y);
    Slot step = bounds(op, a, b);
    const bool non_negative = a.low >= 0 && b.low >= 0;
    const bool divides = op == Operator::Div || op == Operator::Mod || op == Operator::CeilDiv;
    const bool operands_fit = (fits(a) && fits(b)) || (divides && non_negative);
    const bool wide = a.type > 1 || b.type > 1 || !(small_ || (operands_fit && fits(step)));
    if (!wide) step = {greater(step.low, -int_max - 1), lesser(step.high, int_max)};
    step.type = wide ? integer_number<int64_t> : 0;
    return record(step,
                  static_cast<Index>(op) | (wide ? StepCode::wide : 0) |
                      (non_negative ? StepCode::non_negative : 0),
                  x, y);
  }

  TEGULA_CONSTEXPR bool is_product(Int z, Int x, Int y) const {
    if (x == Int(1)) return z == y;
    if (y == Int(1)) return z == x;
    if (z.is_known()) return false;
    Factors left, right;
    factorise(z, left);
    factorise(x, right);
    factorise(y, right);
    return left.constant == right.constant && left.powers == right.powers;
  }

  TEGULA_CONSTEXPR void require(core::Error reason, core::Relation relation, Int x, Int y) {
    const bool divides = relation == core::Relation::Divides;
    if (!divides && range(x).high <= range(y).low) return;
    const Index action = divides ? StepCode::divides : StepCode::at_most;
    record({}, action | static_cast<Index>(reason) << StepCode::error_shift, x, y);
  }

  TEGULA_CONSTEXPR void fail(core::Error reason, Int x, Int y) {
    if (error != core::Error::None) return;
    error = reason;
    error_x = x;
    error_y = y;
  }

  /// Fails with wording of the operation's own, in which {x} and {y} stand for the numbers.
  TEGULA_CONSTEXPR void refuse(const char* wording, Int x = 0, Int y = 0) {
    if (error == core::Error::None) complaint = wording;
    fail(core::Error::NotAnInteger, x, y);
  }

  /// What follows evaluates `layout`. If its range is static and fits 32 bits, those are enough.
  TEGULA_CONSTEXPR void expect_values_of(const core::Layout<Int>& layout) {
    if (unbounded_) return;
    Index reach = 0;
    for (const auto& node : layout.nodes()) {
      const Int extent = node.leaf.extent, stride = node.leaf.stride.value;
      if (stride == Int(0)) continue;
      if (!extent.is_known() || !stride.is_known()) return;
      reach += times(greater(extent.value() - 1, 1), greater(stride.value(), -stride.value()));
      if (reach > int_max) return;
    }
    small_ = true;
  }

  /// Coordinates may lie far outside their layouts, whose ranges then prove nothing.
  TEGULA_CONSTEXPR void expect_any_coordinates() { unbounded_ = true; }

  /// The user's word that 32 bits are enough for what follows.
  TEGULA_CONSTEXPR void expect_small_values() { small_ = true; }

  TEGULA_CONSTEXPR bool fits_int(Int x) const { return fits(range(x)); }
  TEGULA_CONSTEXPR bool has_32_bits(Int x) const { return range(x).type <= 1; }

 protected:
  /// Describes an operand's run-time leaf.
  TEGULA_CONSTEXPR void declare(int slot, int type, bool is_extent) {
    const Index high = type > 1 ? huge : type == 1 ? 2 * int_max + 1 : int_max;
    slots[slot] = {is_extent || type == 1 ? 0 : -high - 1, high, type};
  }

 private:
  static constexpr Index int_max = 0x7fffffff, huge = Index(1) << 61;

  static TEGULA_CONSTEXPR Index lesser(Index a, Index b) { return a < b ? a : b; }
  static TEGULA_CONSTEXPR Index greater(Index a, Index b) { return a < b ? b : a; }
  static TEGULA_CONSTEXPR Index times(Index a, Index b) {
    return b != 0 && a > huge / b ? huge : a * b;
  }
  static TEGULA_CONSTEXPR bool fits(const Slot& slot) {
    return slot.low >= -int_max - 1 && slot.high <= int_max;
  }
  static TEGULA_CONSTEXPR bool computes(const Slot& slot, core::Operator op, Int x, Int y) {
    return (slot.code & StepCode::action) == static_cast<Index>(op) && slot.x == x && slot.y == y;
  }

  static TEGULA_CONSTEXPR Slot bounds(core::Operator op, const Slot& a, const Slot& b) {
    using core::Operator;
    const Index size_a = greater(a.high, -a.low), size_b = greater(b.high, -b.low);
    const bool non_negative = a.low >= 0 && b.low >= 0;
    Index size = huge;
    switch (op) {
      case Operator::Add: return {greater(a.low + b.low, -huge), lesser(a.high + b.high, huge)};
      case Operator::Min: return {lesser(a.low, b.low), lesser(a.high, b.high)};
      case Operator::Max: return {greater(a.low, b.low), greater(a.high, b.high)};
      case Operator::Mul: size = times(size_a, size_b); break;
      case Operator::Mod: size = size_b - 1; break;
      case Operator::Div:
      case Operator::CeilDiv:
        // The quotient of the most negative integer by -1 is left out: divisors are extents.
        if (b.low < 2) return {non_negative ? 0 : lesser(a.low, -a.high), a.high};
        size = size_a / b.low + (op == Operator::CeilDiv || !non_negative);
        break;
      default: break;
    }
    return {non_negative ? 0 : -size, size};
  }

  struct Factors {
    unsigned long long constant = 1;
    core::Vector<int> powers;  ///< Of each slot that is not itself a product.
  };

  TEGULA_CONSTEXPR void factorise(Int x, Factors& factors) const {
    while (factors.powers.size() < slots.size()) factors.powers.push_back(0);
    const Slot step = range(x);
    if (x.is_known()) {
      factors.constant *= static_cast<unsigned long long>(x.value());
    } else if (computes(step, core::Operator::Mul, step.x, step.y)) {
      factorise(step.x, factors);
      factorise(step.y, factors);
    } else {
      ++factors.powers[static_cast<int>(x.value())];
    }
  }

  TEGULA_CONSTEXPR Slot range(Int x) const {
    if (!x.is_known()) return slots[static_cast<int>(x.value())];
    const Index value = greater(lesser(x.value(), huge), -huge);
    return {value, value, value > int_max || value < -int_max ? 2 : 0};
  }

  TEGULA_CONSTEXPR Int record(const Slot& step, Index code, Int x, Int y) {
    code |= (x.is_known() ? StepCode::x_known : 0) | (y.is_known() ? StepCode::y_known : 0);
    slots.push_back({step.low, step.high, step.type, code, x, y});
    return Int::slot(slots.size() - 1);
  }

  bool small_ = false, unbounded_ = false;
};

}  // namespace detail
}  // namespace tegula::inline cute
