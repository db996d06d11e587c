// Gives each I64 of a kernel a 32-bit twin, its low half, and uses the twin wherever it is enough.
#include <algorithm>

#include "analysis/fact.hpp"
#include "passes/names.hpp"
#include "passes/passes.hpp"

namespace tegula::passes {
namespace {

using analysis::Range;

bool is_wide(const Value* value) { return value->type == Scalar::I64; }

/// Whether the low half of the result depends only on the low halves of the operands.
bool keeps_low_half(Opcode code) {
  return code <= Opcode::Mul || (code >= Opcode::And && code <= Opcode::Xor) ||
         code == Opcode::Neg || code == Opcode::Not || code == Opcode::Select;
}

/// The 32-bit type that holds a range, or I64.
Type holder(Range range) {
  return range.fits(Scalar::I32)   ? Scalar::I32
         : range.fits(Scalar::U32) ? Scalar::U32
                                   : Scalar::I64;
}

class Narrower : public Rewriter {
 public:
  explicit Narrower(const ir::Module& module) : Rewriter(module), lows_(module.values.size()) {}

 private:
  Value* low(Value* value) {
    Value* twin = lows_[value->id];
    return twin ? twin : cast(map(value), Scalar::I32);
  }

  /// The value in a type that is known to hold it.
  Value* as(Value* value, Type type) {
    return cast(type.bits() == 64 ? map(value) : low(value), type);
  }

  /// The 32-bit type that holds the first `count` operands where an operation runs, or I64.
  Type operand_holder(const Op& op, size_t count) { return holder(hull(op, count)); }
  Range hull(const Op& op, size_t count) {
    Range all{0, 0};
    for (size_t i = 0; i < count; ++i) {
      const Range range = facts_.range(op.operands[i], op);
      all = {std::min(all.min, range.min), std::max(all.max, range.max)};
    }
    return all;
  }

  void set_from_low(const Value* value, Value* low) {
    lows_[value->id] = low;
    set(value, cast(cast(low, holder(facts_.range(value))), Scalar::I64));
  }

  void set_narrow(const Value* value, Value* narrow) {
    lows_[value->id] = cast(narrow, Scalar::I32);
    set(value, cast(narrow, value->type));
  }

  bool fits(const Value* value) {
    return builder.in_kernel() && is_wide(value) && holder(facts_.range(value)).bits() == 32;
  }

  void rewrite(const Op& op) override {
    if (!builder.in_kernel()) return Rewriter::rewrite(op);
    if (ir::is_division(op.code)) {
      divide(op);
    } else if (op.code == Opcode::PointerAdd && op.result()->type.bits() == 32) {
      copy(op, {map(op.operands[0]), low(op.operands[1])});
    } else if (op.code <= Opcode::Swizzle && is_wide(op.operands.back())) {
      rewrite_wide(op);
    } else {
      Rewriter::rewrite(op);
    }
  }

  /// An operation on I64 operands.
  void rewrite_wide(const Op& op) {
    Value *a = op.operands.front(), *b = op.operands.back();
    const Value* result = op.result();
    if (op.code == Opcode::Convert || op.code == Opcode::Promote) {
      const bool truncates = result->type.is_integer() && result->type.bits() <= 32;
      return set(result, truncates ? cast(low(a), result->type)
                                   : builder.promote(as(a, operand_holder(op, 1)), result->type));
    }
    if (Value* half = low_result(op)) {
      // The product of two 32-bit values is one instruction, if it can be seen to be that.
      const Type type = op.code == Opcode::Mul ? operand_holder(op, 2) : Scalar::I64;
      if (type.bits() == 32) {
        copy(op, {cast(as(a, type), Scalar::I64), cast(as(b, type), Scalar::I64)});
      } else if (fits(result)) {
        return set_from_low(result, half);
      } else {
        Rewriter::rewrite(op);
      }
      lows_[result->id] = half;
      return;
    }
    const bool orders = op.code == Opcode::Min || op.code == Opcode::Max ||
                        op.code == Opcode::Shr || ir::is_comparison(op.code);
    const Type type = orders ? operand_holder(op, 2) : Scalar::I64;
    if (type.bits() == 64) return Rewriter::rewrite(op);
    Value* narrow = builder.binary(op.code, as(a, type), as(b, type));
    ir::is_comparison(op.code) ? set(result, narrow) : set_narrow(result, narrow);
  }

  /// The low half of a result, if the low halves of the operands give it.
  Value* low_result(const Op& op) {
    bool possible = keeps_low_half(op.code);
    if (op.code == Opcode::Shl) possible = facts_.range(op.operands[1], op).fits(Scalar::U32);
    if (op.code == Opcode::Abs) possible = operand_holder(op, 1) == Scalar::I32;
    if (op.code == Opcode::Swizzle) {
      const auto swizzle = ir::SwizzleBits::unpack(op.immediate);
      possible = (swizzle.source_mask() | swizzle.target_mask()) >> 31 == 0;
    }
    if (!possible) return nullptr;
    Values operands = op.operands;
    for (Value*& operand : operands) operand = is_wide(operand) ? low(operand) : map(operand);
    return builder.emit(op.code, std::move(operands), {Scalar::I32}, op.immediate)[0];
  }

  void divide(const Op& op) {
    Type type = op.result()->type;
    if (!type.is_signed() || type.bits() < 32) return Rewriter::rewrite(op);
    const Range operands = hull(op, 2);
    if (operands.min >= 0) {
      type = operands.fits(Scalar::U32) ? Scalar::U32 : Scalar::U64;
    } else if (operands.fits(Scalar::I32) && facts_.range(op.result()).fits(Scalar::I32)) {
      type = Scalar::I32;
    }
    Value *a = as(op.operands[0], type), *b = as(op.operands[1], type);
    const bool wants_quotient = op.code == Opcode::FloorDiv || op.code == Opcode::TruncDiv;
    const bool floors =
        type.is_signed() && (op.code == Opcode::FloorDiv || op.code == Opcode::FloorMod);
    Value* result = builder.binary(floors ? Opcode::FloorDiv : Opcode::TruncDiv, a, b);
    if (!wants_quotient && b->is_constant()) {
      result = builder.binary(floors ? Opcode::FloorMod : Opcode::TruncRem, a, b);
    } else if (!wants_quotient) {
      // A division takes dozens of instructions, and the quotient is usually wanted too.
      const Type enough = fits(op.result()) ? Scalar::I32 : type;
      Value* product =
          builder.binary(Opcode::Mul, cast(result, enough), as(op.operands[1], enough));
      result = builder.binary(Opcode::Sub, as(op.operands[0], enough), product);
    }
    if (fits(op.result())) return set_from_low(op.result(), cast(result, Scalar::I32));
    set_narrow(op.result(), result);
  }

  Value* control(const Op& op, Value* operand) override {
    const Type type = operand->type;
    if (op.code != Opcode::For || !builder.in_kernel() || !type.is_signed() || type.bits() < 32) {
      return map(operand);
    }
    // An unsigned loop need not find out which way a run-time step goes.
    const Range bounds = hull(op, 3);
    if (bounds.min < 0 || op.operands[2]->is_constant()) return as(operand, holder(bounds));
    return as(operand, bounds.fits(Scalar::U32) ? Scalar::U32 : Scalar::U64);
  }

  void receive_index(const Op& loop, Value* index) override {
    set_narrow(loop.arguments[0], index);
  }

  void rewrite_launch(const Op& op) override {
    // These are host operations, so they must be made before the kernel is begun.
    for (Value* capture : op.kernel->captures) {
      if (is_wide(capture) && live(capture)) lows_[capture->id] = cast(map(capture), Scalar::I32);
    }
    Rewriter::rewrite_launch(op);
  }

  void begin_kernel(const ir::Function& kernel) override {
    for (const Value* parameter : kernel.parameters) {
      if (!live(parameter) || !fits(parameter)) continue;
      set_from_low(parameter, builder.use(low(kernel.captures[parameter->index])));
    }
  }

  Values send(const Op&, Edge, ValueSpan targets, ValueSpan sources) override {
    Values sent;
    for (size_t i = 0; i < targets.size(); ++i) {
      sent.push_back(fits(targets[i]) ? low(sources[i]) : map(sources[i]));
    }
    return sent;
  }

  void receive(const Op&, Edge, ValueSpan targets, ValueSpan received) override {
    for (size_t i = 0; i < targets.size(); ++i) {
      fits(targets[i]) ? set_from_low(targets[i], received[i]) : set(targets[i], received[i]);
    }
  }

  analysis::Facts facts_;
  Values lows_;
};

}  // namespace

ModulePointer narrow(const ir::Module& module) { return Narrower(module).run(); }

}  // namespace tegula::passes
