// Simplification of one operation at a time, with what is known of its operands.
#include <algorithm>

#include "analysis/fact.hpp"
#include "passes/algebra.hpp"
#include "passes/names.hpp"
#include "passes/passes.hpp"

namespace tegula::passes {
namespace {

using analysis::Range;

bool is_whole_number(Type type) { return type.is_integer() || type.is_bool(); }

/// Whether it is cheaper to compute both arms of an If than to branch.
bool is_cheap_choice(const Op& op, const Liveness& live) {
  constexpr int kMaxOperations = 6;
  if (op.code != Opcode::If || op.exits.size() != 2) return false;
  int count = 0;
  for (const ir::Region& arm : op.regions) {
    if (arm.ops.back()->target != &op) return false;
    for (const Op* inner : std::span(arm.ops).first(arm.ops.size() - 1)) {
      if (!live(*inner)) continue;
      const bool cheap = inner->code <= Opcode::Extract && inner->code != Opcode::Div &&
                         !ir::is_division(inner->code);
      if (!cheap || ++count > kMaxOperations) return false;
    }
  }
  const auto chosen = std::count_if(op.results.begin(), op.results.end(), std::cref(live));
  return chosen <= kMaxOperations &&
         std::none_of(op.results.begin(), op.results.end(),
                      [](Value* v) { return v->type == Scalar::TensorMap; });
}

class Simplifier : public Rewriter {
 public:
  explicit Simplifier(const ir::Module& module) : Rewriter(module), algebra_(builder, facts_) {}

 private:
  void rewrite(const Op& op) override {
    Values operands = map(op.operands);
    if (op.code > Opcode::SpaceCast) {
      if (op.code != Opcode::Instruction || !operands[0]->is(0))
        return copy(op, std::move(operands));
      return skip_instruction(op, operands);
    }
    Value* result = simpler(op, operands);
    if (!result)
      result = builder.pure(op.code, operands, op.result()->type, op.immediate, op.attribute);
    if (op.code == Opcode::Special) facts_.inherit(result, old_facts_, op.result());
    set(op.result(), op.code == Opcode::Claim ? result : settled(result));
  }

  void skip_instruction(const Op& op, const Values& operands) {
    const std::vector<int>& ties = op.get<ir::Instruction>().ties;
    for (size_t i = 0; i < op.results.size(); ++i) {
      const Type type = op.results[i]->type;
      const bool is_tied = !ties.empty() && ties[i] >= 0;
      set(op.results[i],
          is_tied ? builder.bitcast(operands[ties[i] + 1], type) : builder.undefined(type));
    }
  }

  /// The constant that a value must be here, or else the value.
  Value* settled(Value* value) {
    if (value->is_constant() || !is_whole_number(value->type)) return value;
    const Range range = algebra_.range(value);
    return range.is_single() ? builder.constant(value->type, range.min) : value;
  }

  Value* simpler(const Op& op, const Values& operands) {
    if (operands.empty()) return nullptr;
    Value *a = operands.front(), *b = operands.back();
    const Type type = op.result()->type;
    switch (op.code) {
      case Opcode::Select: return select(a, operands[1], b);
      case Opcode::PointerAdd: return algebra_.address(a, b);
      case Opcode::SpaceCast: return algebra_.space_cast(a, type.space);
      case Opcode::Swizzle: return algebra_.swizzle(a, ir::SwizzleBits::unpack(op.immediate));
      case Opcode::Claim: return facts_.divides(op.immediate, a) ? a : nullptr;
      case Opcode::Bitcast: return extract(a, 0, type);
      case Opcode::Extract: return extract(a, int(op.immediate), type);
      default: return a->type.is_integer() ? integer(op.code, a, b, type) : nullptr;
    }
  }

  Value* integer(Opcode code, Value* a, Value* b, Type type) {
    if (ir::is_division(code)) return algebra_.divide(code, a, b);
    if (ir::is_comparison(code)) return compare(code, a, b);
    const int64_t n = b->is_constant() ? b->integer() : -1;
    switch (code) {
      case Opcode::Convert:
      case Opcode::Promote: return type.is_integer() ? cast(a, type) : nullptr;
      case Opcode::Saturate: return algebra_.range(a).fits(type) ? cast(a, type) : nullptr;
      case Opcode::Abs: return algebra_.range(a).min >= 0 ? a : nullptr;
      case Opcode::Min:
      case Opcode::Max:
        if (is_at_most(a, b)) return code == Opcode::Min ? a : b;
        return is_at_most(b, a) ? (code == Opcode::Min ? b : a) : nullptr;
      case Opcode::Shr:
        if (n <= 0 || n >= type.bits() - 1) return nullptr;
        return algebra_.divide(Opcode::FloorDiv, a, builder.integer(int64_t{1} << n, type));
      case Opcode::And:
        if (b->is_constant() && (facts_.bits(a).zeros | b->bits) == ~uint64_t{0}) return a;
        if (n <= 0 || n >= Range::of(type).max || !analysis::is_power_of_two(n + 1)) return nullptr;
        return algebra_.divide(Opcode::FloorMod, a, builder.integer(n + 1, type));
      case Opcode::Or:
      case Opcode::Xor: {
        const bool disjoint = (facts_.bits(a).zeros | facts_.bits(b).zeros) == ~uint64_t{0};
        return disjoint ? builder.binary(Opcode::Add, a, b) : nullptr;
      }
      default: return nullptr;
    }
  }

  bool is_at_most(Value* a, Value* b) {
    const Range x = algebra_.range(a), y = algebra_.range(b);
    return x.max <= y.min && (a->type.is_signed() || x.min >= 0);
  }

  Value* compare(Opcode code, Value* a, Value* b) {
    Value* plain = settled(builder.binary(code, a, b));
    Value* better = plain->is_constant() ? nullptr : algebra_.compare(code, a, b);
    return better ? better : plain;
  }

  Value* select(Value* condition, Value* if_true, Value* if_false) {
    condition = settled(condition);
    if (const Op* negation = condition->defined_by(Opcode::Not)) {
      return select(negation->operands[0], if_false, if_true);
    }
    if (if_true->type.is_bool()) {
      if (if_false->is(0) || if_false == condition)
        return builder.binary(Opcode::And, condition, if_true);
      if (if_true->is(1) || if_true == condition)
        return builder.binary(Opcode::Or, condition, if_false);
    }
    return builder.select(condition, if_true, if_false);
  }

  /// A piece of a piece, or of a reinterpreted value, is a piece of the whole.
  Value* extract(Value* value, int index, Type type) {
    if (type.is_bool() || type.is_pointer() || type == Scalar::TensorMap) return nullptr;
    while (value->defined_by(Opcode::Bitcast) || value->defined_by(Opcode::Extract)) {
      const Op& inner = *value->op;
      if (inner.operands[0]->type.is_pointer()) break;
      index += int(inner.immediate) * (value->type.bits() / type.bits());
      value = inner.operands[0];
    }
    return builder.extract(value, index, type);
  }

  Value* control(const Op&, Value* operand) override { return settled(map(operand)); }

  void rewrite_construct(const Op& op) override {
    if (!is_cheap_choice(op, live)) return Rewriter::rewrite_construct(op);
    Value* condition = control(op, op.operands[0]);
    for (const ir::Region& arm : op.regions) {
      for (const Op* inner : std::span(arm.ops).first(arm.ops.size() - 1)) {
        builder.site = inner->site;
        if (live(*inner)) rewrite(*inner);
      }
    }
    builder.site = op.site;
    for (const Value* result : op.results) {
      if (!live(result)) continue;
      const auto arm = [&](int i) {
        return map(op.regions[i].ops.back()->operands[result->index]);
      };
      set(result, settled(select(condition, arm(0), arm(1))));
    }
  }

  void begin_kernel(const ir::Function& kernel) override {
    for (Value* parameter : kernel.parameters) {
      if (!live(parameter) || map(parameter)->kind != Value::Kind::Parameter) continue;
      facts_.inherit(map(parameter), old_facts_, parameter);
      set(parameter, settled(map(parameter)));
    }
  }

  /// The new loop is not complete, so what holds in it must come from the old one.
  void begin_region(const Op& construct, int) override {
    if (!is_loop(construct)) return;
    for (Value* carried : construct.carried()) {
      if (!live(carried) || carried->type.is_float()) continue;
      Value* value = map(carried);
      if (value->op != builder.region().owner) continue;
      facts_.inherit(value, old_facts_, carried);
      set(carried, settled(value));
    }
  }

  analysis::Facts old_facts_, facts_;
  Algebra algebra_;
};

}  // namespace

ModulePointer simplify(const ir::Module& module) { return Simplifier(module).run(); }

}  // namespace tegula::passes
