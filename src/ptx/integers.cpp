// Integer and Boolean arithmetic, comparisons and selection.
#include <algorithm>
#include <bit>
#include <optional>

#include "ir/semantics.hpp"
#include "ptx/scalars.hpp"

namespace tegula::ptx {
namespace {

using ir::Opcode;
using ir::Scalar;
using ir::Value;

struct IntegerInstruction {
  Opcode code;
  const char* name;
  char kind;   ///< 's' or 'b'; 't' for the type's own signedness
  bool wraps;  ///< an 8-bit result may leave its range
};
constexpr IntegerInstruction kInstructions[] = {
    {Opcode::Add, "add", 's', true},    {Opcode::Sub, "sub", 's', true},
    {Opcode::Mul, "mul.lo", 's', true}, {Opcode::Fma, "mad.lo", 's', true},
    {Opcode::Min, "min", 't', false},   {Opcode::Max, "max", 't', false},
    {Opcode::And, "and", 'b', false},   {Opcode::Or, "or", 'b', false},
    {Opcode::Xor, "xor", 'b', false},   {Opcode::Not, "not", 'b', true},
    {Opcode::Shl, "shl", 'b', true},    {Opcode::Shr, "shr", 't', false},
    {Opcode::Neg, "neg", 's', true},
};

/// A 64-bit product whose factors fit 32 bits.
struct WideProduct {
  Text suffix, left, right;
};

bool is_extension_of(const Value* value, Scalar narrow) {
  if (value->is_constant()) return ir::fits(narrow, value->integer());
  const Value* source = converted_from(value);
  return source && source->type == narrow;
}

Text unextended(Writer& out, const Value* value) {
  return value->is_constant() ? concat(value->integer()) : out.reg(converted_from(value));
}

std::optional<WideProduct> wide_product(Writer& out, const Value* value) {
  if (value->kind != Value::Kind::Result || value->type.bits() != 64) return std::nullopt;
  const ir::Op& op = *value->op;
  const bool scales =
      op.code == Opcode::Shl && op.operands[1]->is_constant() && op.operands[1]->bits < 31;
  if (op.code != Opcode::Mul && !scales) return std::nullopt;
  for (Scalar narrow : {Scalar::I32, Scalar::U32}) {
    if (!is_extension_of(op.operands[0], narrow) || !is_extension_of(op.operands[1], narrow)) {
      continue;
    }
    return WideProduct{
        suffix(narrow), unextended(out, op.operands[0]),
        scales ? concat(1 << op.operands[1]->bits) : unextended(out, op.operands[1])};
  }
  return std::nullopt;
}

/// `addend` plus a wide product that has no other use, or empty.
Text wide_sum(Writer& out, const Value* product, const Text& addend) {
  const auto factors = out.used_once(product) ? wide_product(out, product) : std::nullopt;
  if (!factors) return {};
  return out.compute(64, "mad.wide" + factors->suffix, {factors->left, factors->right, addend});
}

/// PTX takes a 32-bit count, and clamps it to the width.
Text shift_count(Writer& out, const Value* count) {
  if (count->is_constant()) return concat(std::min<uint64_t>(count->bits, 64));
  const Value* source = converted_from(count);
  const int bits = register_bits(count->type);
  if (bits == 64 && source && source->type.is_integer() && source->type.bits() == 32) {
    return out.reg(source);
  }
  if (bits == 32) return out.reg(count);
  if (bits == 16) return out.compute(32, "cvt.u32.u16", {out.reg(count)});
  return out.compute(32, "cvt.u32.u64", {out.compute(64, "min.u64", {out.reg(count), "64"})});
}

Text negation(Writer& out, const Text& predicate) {
  return out.compute(1, "not.pred", {predicate});
}

Text compare_bools(Writer& out, Opcode code, const Text& a, const Text& b) {
  if (code == Opcode::Lt || code == Opcode::Le) {
    return out.compute(1, code == Opcode::Lt ? "and.pred" : "or.pred", {negation(out, a), b});
  }
  Text differ = out.compute(1, "xor.pred", {a, b});
  return code == Opcode::Ne ? differ : negation(out, differ);
}

/// The x of -x, 0 - x or x * -1.
const Value* negated(const ir::Op& op) {
  const Value *first = op.operands.front(), *last = op.operands.back();
  if (op.code == Opcode::Neg || (op.code == Opcode::Sub && first->is(0))) return last;
  const bool by_minus_one = last->is_constant() && last->bits == ir::wrap(last->type, ~uint64_t{0});
  return op.code == Opcode::Mul && by_minus_one ? first : nullptr;
}

/// Not `abs`: the assembler of CUDA 13.0 takes the bound in `while i < abs(x)` never to change.
Text magnitude(Writer& out, const Value* value) {
  const int bits = std::max(value->type.bits(), 32);
  const Scalar working = ir::integer_type(bits, true);
  const Text x = convert(out, value, working);
  const Text signs = out.compute(bits, concat("shr.s", bits), {x, concat(bits - 1)});
  const Text flipped = out.compute(bits, concat("xor.b", bits), {x, signs});
  return convert(out, working, value->type,
                 out.compute(bits, concat("sub.s", bits), {flipped, signs}));
}

}  // namespace

Text integer_arithmetic(Writer& out, const ir::Op& op) {
  const ir::Type type = op.result()->type;
  const int bits = register_bits(type);
  Opcode code = op.code;
  if (ir::is_division(code)) return divide(out, op);
  if (code == Opcode::Abs && !type.is_signed()) return out.reg(op.operands[0]);
  if (type.is_bool() && code == Opcode::Min) code = Opcode::And;
  if (type.is_bool() && code == Opcode::Max) code = Opcode::Or;
  if (auto product = wide_product(out, op.result())) {
    return out.compute(64, "mul.wide" + product->suffix, {product->left, product->right});
  }
  if (code == Opcode::Abs) return magnitude(out, op.operands[0]);
  if (type.bits() == 16 && (code == Opcode::Neg || code == Opcode::Sub)) {
    // In 16 bits, the assembler lets 0 - (-32768) stay 32768 when the result is widened.
    Text operands = convert(out, op.operands[0], Scalar::I32);
    if (code == Opcode::Sub) operands += ", " + convert(out, op.operands[1], Scalar::I32);
    const char* opcode = code == Opcode::Neg ? "neg.s32" : "sub.s32";
    return convert(out, Scalar::I32, type, out.compute(32, opcode, {operands}));
  }
  if (const Value* source = type.bits() >= 32 ? negated(op) : nullptr) {
    // The assembler of CUDA 13.0 loses a negation when it joins min(min(-a, -b), c) for Hopper,
    // and takes the bound in `while i < -x` never to change.
    const Text flipped = out.compute(bits, concat("not.b", bits), {out.reg(source)});
    return out.compute(bits, concat("add.s", bits), {flipped, "1"});
  }
  if (code == Opcode::Add && bits == 64) {
    const bool product_first = op.operands[0]->defined_by(Opcode::Mul) != nullptr;
    return add_offset(out, 64, out.operand(op.operands[product_first]),
                      op.operands[!product_first]);
  }

  for (const IntegerInstruction& entry : kInstructions) {
    if (entry.code != code || (type.is_bool() && entry.kind != 'b')) continue;
    const Text opcode = entry.name + (entry.kind == 'b'   ? bit_suffix(bits)
                                      : entry.kind == 't' ? suffix(type)
                                                          : concat(".s", bits));
    Text operands = out.operand(op.operands[0]);
    for (size_t i = 1; i < op.operands.size(); ++i) {
      const bool counts = code == Opcode::Shl || code == Opcode::Shr;
      operands += ", " + (counts ? shift_count(out, op.operands[i]) : out.operand(op.operands[i]));
    }
    const Text result = out.compute(bits, opcode, {operands});
    return entry.wraps ? normalize(out, type, result) : result;
  }
  out.fail(concat("a kernel has no ", ir::info(code).name, " of ", ir::name(type)));
}

Text add_offset(Writer& out, int bits, const Text& base, const Value* offset) {
  const Scalar wanted = ir::integer_type(bits, true);
  if (bits == 64) {
    if (Text sum = wide_sum(out, offset, base); !sum.empty()) return sum;
  } else if (const Value* source = converted_from(offset);
             source && offset->type.bits() == 64 && source->type.is_integer()) {
    offset = source;
  }
  const Text term = offset->is_constant() && offset->integer() != INT64_MIN
                        ? concat(int64_t(ir::wrap(wanted, offset->bits)))
                        : convert(out, offset, wanted);
  return out.compute(bits, concat("add.s", bits), {base, term});
}

Text compare(Writer& out, const ir::Op& op) {
  const Value *a = op.operands[0], *b = op.operands[1];
  const ir::Type type = a->type;
  if (type.is_bool()) return compare_bools(out, op.code, out.reg(a), out.reg(b));
  constexpr const char* kOpcodes[] = {"setp.eq", "setp.ne", "setp.lt", "setp.le"};
  Text opcode = kOpcodes[int(op.code) - int(Opcode::Eq)];
  if (type.is_float() && op.code == Opcode::Ne) opcode += 'u';
  if (type.is_float() && type.bits() < 32 && type != Scalar::F16) {
    const Text left = convert(out, a, Scalar::F32);
    return out.compute(1, opcode + ".f32", {left, convert(out, b, Scalar::F32)});
  }
  return out.compute(1, opcode + suffix(type), {out.operand(a), out.operand(b)});
}

Text select(Writer& out, const ir::Op& op) {
  const Value *if_true = op.operands[1], *if_false = op.operands[2];
  const Text condition = out.reg(op.operands[0]);
  const int bits = register_bits(if_true->type);
  if (bits > 1) {
    return out.compute(bits, "selp" + bit_suffix(bits),
                       {out.raw(if_true), out.raw(if_false), condition});
  }
  // Not and/or: the arm that is not chosen may be undefined.
  Text result = out.compute(1, "mov.pred", {out.reg(if_false)});
  out.move(1, result, out.reg(if_true), "@" + condition);
  return result;
}

Text swizzle(Writer& out, const ir::Op& op) {
  const auto swizzle = ir::SwizzleBits::unpack(op.immediate);
  const Value* value = op.operands[0];
  const ir::Type type =
      value->type.is_pointer() ? ir::integer_type(value->type.bits(), false) : value->type;
  const int reach = int(std::bit_width(swizzle.source_mask() | swizzle.target_mask()));
  const ir::Type working = type.bits() >= 32 && reach <= type.bits() ? type : Scalar::I64;
  const int bits = working.bits();

  const Text x = convert(out, type, working, out.reg(value));
  const Text field = out.compute(bits, concat("and.b", bits), {x, hex(swizzle.source_mask())});
  const Text moved = out.compute(bits, concat(swizzle.shift > 0 ? "shr.u" : "shl.b", bits),
                                 {field, concat(std::abs(swizzle.shift))});
  return convert(out, working, type, out.compute(bits, concat("xor.b", bits), {x, moved}));
}

}  // namespace tegula::ptx
