#include "ir/fold.hpp"

#include <algorithm>

#include "ir/semantics.hpp"

namespace tegula::ir {
namespace {

bool may_be_widened(const Builder& builder, Type type) {
  return !builder.module().widened && type.is_signed() && type.bits() < 64;
}

/// A bitwise operation on loaded data stops widening, even one that changes no bit.
Value* unchanged_bits(const Builder& builder, Value* value) {
  return builder.module().widened || value->type.is_bool() ? value : nullptr;
}

Value* fold_constants(Builder& builder, Opcode code, std::span<Value* const> operands, Type type,
                      int64_t immediate) {
  std::array<uint64_t, 8> storage{};
  for (size_t i = 0; i < operands.size(); ++i) storage[i] = operands[i]->bits;
  const std::span bits(storage.data(), operands.size());
  const Type operand = operands.back()->type;
  const std::optional<uint64_t> result = evaluate(code, operand, type, bits, immediate);
  if (!result) return nullptr;
  if (code == Opcode::Claim && operands[0]->integer() % immediate != 0) return nullptr;
  if (may_be_widened(builder, type) && operand.is_integer()) {
    const bool can_wrap = is_arithmetic(code) || code == Opcode::Promote;
    if (can_wrap && evaluate(code, Scalar::I64, Scalar::I64, bits) != result) return nullptr;
  }
  return builder.constant(type, *result);
}

Value* fold_integer(Builder& builder, Opcode code, Value* a, Value* b) {
  const Type type = a->type;
  const bool all_ones = b->is_constant() && b->bits == wrap(type, ~uint64_t{0});
  Value* same = unchanged_bits(builder, a);
  auto zero = [&] { return builder.constant(type, 0); };
  switch (code) {
    case Opcode::Add: return b->is(0) ? a : nullptr;
    case Opcode::Sub: return a == b ? zero() : b->is(0) ? a : nullptr;
    case Opcode::Xor: return a == b ? zero() : b->is(0) ? same : nullptr;
    case Opcode::Shl:
    case Opcode::Shr: return b->is(0) ? same : nullptr;
    case Opcode::Mul: return b->is(1) ? a : b->is(0) ? b : nullptr;
    case Opcode::FloorDiv:
    case Opcode::TruncDiv: return b->is(1) ? a : nullptr;
    case Opcode::FloorMod:
    case Opcode::TruncRem: return b->is(1) ? zero() : nullptr;
    case Opcode::Min:
    case Opcode::Max: return a == b ? a : nullptr;
    case Opcode::And: return a == b || all_ones ? same : b->is(0) ? b : nullptr;
    case Opcode::Or: return a == b || b->is(0) ? same : all_ones ? b : nullptr;
    case Opcode::Eq:
    case Opcode::Le: return a == b ? builder.boolean(true) : nullptr;
    case Opcode::Ne:
    case Opcode::Lt: return a == b ? builder.boolean(false) : nullptr;
    default: return nullptr;
  }
}

Value* fold_select(Value* condition, Value* if_true, Value* if_false) {
  if (condition->is_constant()) return condition->bits ? if_true : if_false;
  if (if_true == if_false) return if_true;
  return if_true->type.is_bool() && if_true->is(1) && if_false->is(0) ? condition : nullptr;
}

/// Pieces that were all extracted from one value, in order, are that value.
Value* fold_pack(Builder& builder, std::span<Value* const> pieces, Type type) {
  if (pieces.size() == 1) return builder.bitcast(pieces[0], type);
  Value* whole = nullptr;
  for (size_t i = 0; i < pieces.size(); ++i) {
    const Op* piece = pieces[i]->defined_by(Opcode::Extract);
    if (!piece || piece->immediate != int64_t(i)) return nullptr;
    if (i && whole != piece->operands[0]) return nullptr;
    whole = piece->operands[0];
  }
  return whole && whole->type.bits() == type.bits() ? builder.bitcast(whole, type) : nullptr;
}

Value* fold_extract(Builder& builder, Value* whole, int64_t index, Type type) {
  if (whole->type.bits() == type.bits()) return builder.bitcast(whole, type);
  const Op* pack = whole->defined_by(Opcode::Pack);
  if (!pack || pack->operands[0]->type.bits() < type.bits()) return nullptr;
  const int per_piece = pack->operands[0]->type.bits() / type.bits();
  return builder.extract(pack->operands[index / per_piece], int(index % per_piece), type);
}

}  // namespace

Value* fold(Builder& builder, Opcode code, std::span<Value* const> operands, Type type,
            int64_t immediate) {
  if (operands.empty() || code == Opcode::Math) return nullptr;
  Value* a = operands[0];
  auto all = [&](auto test) { return std::all_of(operands.begin(), operands.end(), test); };
  if (code != Opcode::SpaceCast && all([](Value* v) { return v->is_constant(); })) {
    return fold_constants(builder, code, operands, type, immediate);
  }
  const bool moves_bits = code >= Opcode::Bitcast && code <= Opcode::Extract;
  if (moves_bits && all([](Value* v) { return v->is_undefined(); })) return builder.undefined(type);
  switch (code) {
    case Opcode::Select: return fold_select(a, operands[1], operands[2]);
    case Opcode::Convert:
      if (may_be_widened(builder, type) && !a->defined_by(Opcode::Convert)) return nullptr;
      [[fallthrough]];
    case Opcode::Promote:
    case Opcode::SpaceCast: return a->type == type ? a : nullptr;
    case Opcode::Bitcast:
      if (a->type == type) return a;
      // A round trip is a cast that the user wrote, and so stops widening.
      if (const Op* inner = a->defined_by(Opcode::Bitcast);
          inner && !may_be_widened(builder, type)) {
        return builder.bitcast(inner->operands[0], type);
      }
      return nullptr;
    case Opcode::Pack: return fold_pack(builder, operands, type);
    case Opcode::Extract: return fold_extract(builder, a, immediate, type);
    case Opcode::Swizzle: return SwizzleBits::unpack(immediate).bits == 0 ? a : nullptr;
    case Opcode::Claim: return immediate == 1 ? a : nullptr;
    case Opcode::PointerAdd: return operands[1]->is(0) ? a : nullptr;
    case Opcode::Not:
      return a->defined_by(Opcode::Not) ? unchanged_bits(builder, a->op->operands[0]) : nullptr;
    default:
      if (operands.size() != 2 || a->type.is_float()) return nullptr;
      return fold_integer(builder, code, a, operands[1]);
  }
}

}  // namespace tegula::ir
