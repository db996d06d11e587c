#include "host/c_expressions.hpp"

#include <array>

#include "host/format.hpp"
#include "ir/semantics.hpp"

namespace tegula::host {
namespace {

using ir::concat;
using ir::Opcode;
using ir::Type;
using Operands = std::span<const std::string>;

/// `$0`, `$1` and `$2` are the operands.
struct Spelling {
  Opcode code;
  std::string_view text;
};

constexpr Spelling kEitherSign[] = {
    {Opcode::Add, "$0 + $1"},
    {Opcode::Sub, "$0 - $1"},
    {Opcode::Mul, "$0 * $1"},
    {Opcode::And, "$0 & $1"},
    {Opcode::Or, "$0 | $1"},
    {Opcode::Xor, "$0 ^ $1"},
    {Opcode::Neg, "0 - $0"},
    {Opcode::Shl, "tg_shift_left($0, $1)"},
    {Opcode::Not, "~$0"},
    {Opcode::Fma, "$0 * $1 + $2"},
    {Opcode::Eq, "tg_equal($0, $1)"},
    {Opcode::Ne, "!tg_equal($0, $1)"},
};
constexpr Spelling kUnsigned[] = {
    {Opcode::FloorDiv, "$0 / $1"},
    {Opcode::TruncDiv, "$0 / $1"},
    {Opcode::FloorMod, "$0 % $1"},
    {Opcode::TruncRem, "$0 % $1"},
    {Opcode::Min, "tg_below($0, $1) ? $0 : $1"},
    {Opcode::Max, "tg_below($0, $1) ? $1 : $0"},
    {Opcode::Shr, "tg_shift_right($0, $1)"},
    {Opcode::Abs, "$0"},
    {Opcode::Lt, "tg_below($0, $1)"},
    {Opcode::Le, "!tg_below($1, $0)"},
};
constexpr Spelling kSigned[] = {
    {Opcode::FloorDiv, "tg_quotient($0, $1, true)"},
    {Opcode::TruncDiv, "tg_quotient($0, $1, false)"},
    {Opcode::FloorMod, "$0 - $1 * tg_quotient($0, $1, true)"},
    {Opcode::TruncRem, "$0 - $1 * tg_quotient($0, $1, false)"},
    {Opcode::Min, "tg_less($0, $1) ? $0 : $1"},
    {Opcode::Max, "tg_less($0, $1) ? $1 : $0"},
    {Opcode::Shr, "tg_shift_signed($0, $1)"},
    {Opcode::Abs, "tg_magnitude($0)"},
    {Opcode::Lt, "tg_less($0, $1)"},
    {Opcode::Le, "!tg_less($1, $0)"},
};
/// Of doubles. Those that give a number are then rounded to the type.
constexpr Spelling kFloats[] = {
    {Opcode::Add, "$0 + $1"}, {Opcode::Sub, "$0 - $1"}, {Opcode::Mul, "$0 * $1"},
    {Opcode::Div, "$0 / $1"}, {Opcode::Eq, "$0 == $1"}, {Opcode::Ne, "$0 != $1"},
    {Opcode::Lt, "$0 < $1"},  {Opcode::Le, "$0 <= $1"}, {Opcode::Fma, "tg_fma_to_odd($0, $1, $2)"},
};

/// Empty if the table lacks the operation.
std::string spell(std::span<const Spelling> table, Opcode code, Operands operands) {
  std::string text;
  for (const Spelling& row : table) {
    for (size_t i = 0; row.code == code && i < row.text.size(); ++i) {
      text += row.text[i] == '$' ? operands[row.text[++i] - '0'] : std::string(1, row.text[i]);
    }
  }
  return text;
}

std::string format_of(Type type) {
  return concat(type.bits(), ", ", ir::info(type.scalar).exponent_bits);
}

std::string encode(Type type, const std::string& number) {
  return concat("tg_encode(", format_of(type), ", ", number, ')');
}

std::string low_bits(const std::string& bits, int count) {
  return count == 64 ? bits : concat('(', bits, ") & ", c_constant((uint64_t{1} << count) - 1));
}

std::string convert(Type from, Type to, const std::string& bits) {
  if (from == to) return bits;
  if (!from.is_float()) {
    if (!to.is_float()) return to.is_bool() ? bits + " != 0" : c_wrap(to, bits);
    return encode(to, concat("(long double)", from.is_signed() ? "tg_signed(" : "(", bits, ')'));
  }
  const std::string number = c_decode(from, bits);
  if (to.is_float()) return encode(to, number);
  if (to.is_bool()) return number + " != 0";
  return concat("tg_truncate(", number, ", ", to.bits(), to.is_signed() ? ", true)" : ", false)");
}

std::string evaluate_float(Opcode code, Type type, Operands operands) {
  std::vector<std::string> numbers;
  for (const std::string& bits : operands) numbers.push_back(c_decode(type, bits));
  const uint64_t sign = uint64_t{1} << (type.bits() - 1);
  if (code == Opcode::Neg) return concat(operands[0], " ^ ", c_constant(sign));
  if (code == Opcode::Abs) return concat(operands[0], " & ", c_constant(sign - 1));
  if (code == Opcode::Min || code == Opcode::Max) {
    return concat(code == Opcode::Min ? "tg_is_least(" : "tg_is_greatest(", numbers[0], ", ",
                  numbers[1], ") ? ", operands[0], " : ", operands[1]);
  }
  if (code == Opcode::Fma && type.bits() == 64) {
    return encode(type, concat("fma(", numbers[0], ", ", numbers[1], ", ", numbers[2], ')'));
  }
  const std::string text = spell(kFloats, code, numbers);
  return ir::is_comparison(code) ? text : encode(type, text);
}

std::string swizzle(ir::SwizzleBits bits, const std::string& x) {
  return concat(x, " ^ ((", x, " & ", c_constant(bits.source_mask()),
                bits.shift > 0 ? ") >> " : ") << ", std::abs(bits.shift), ')');
}

}  // namespace

std::string c_constant(uint64_t bits) {
  return concat("UINT64_C(", bits >> 20 ? hexadecimal(bits) : concat(bits), ')');
}

std::string c_wrap(Type type, const std::string& bits) {
  if (type.is_signed() && type.bits() < 64)
    return concat("tg_extend(", bits, ", ", type.bits(), ')');
  return low_bits(bits, type.bits());
}

std::string c_decode(Type type, const std::string& bits) {
  return concat("tg_decode(", format_of(type), ", ", bits, ')');
}

std::string c_evaluate(Opcode code, Type operand, Type result, Operands operands,
                       int64_t immediate) {
  const std::string& a = operands[0];
  switch (code) {
    case Opcode::Select: return concat(a, " ? ", operands[1], " : ", operands[2]);
    case Opcode::Convert:
    case Opcode::Promote: return convert(operand, result, a);
    case Opcode::Saturate: return concat("tg_saturate(", a, ')');
    case Opcode::Bitcast:
    case Opcode::Claim:
    case Opcode::SpaceCast: return c_wrap(result, a);
    case Opcode::Extract: return c_wrap(result, concat(a, " >> ", immediate * result.bits()));
    case Opcode::Swizzle: return c_wrap(result, swizzle(ir::SwizzleBits::unpack(immediate), a));
    case Opcode::PointerAdd: return c_wrap(result, concat(a, " + ", operands[1]));
    case Opcode::Pack: {
      std::string text;
      for (size_t i = 0; i < operands.size(); ++i) {
        text += concat(i ? " | ((" : "((", low_bits(operands[i], operand.bits()), ") << ",
                       i * operand.bits(), ')');
      }
      return text;
    }
    default: break;
  }
  if (operand.is_float()) return evaluate_float(code, operand, operands);
  const std::string text = spell(kEitherSign, code, operands) +
                           spell(operand.is_signed() ? kSigned : kUnsigned, code, operands);
  if (text.empty()) {
    throw ir::Error(ir::ErrorKind::Compile, concat("C has no `", ir::info(code).name, '`'));
  }
  return ir::is_comparison(code) ? text : c_wrap(result, text);
}

std::string c_math(const std::string& name, Type type, Operands operands) {
  ir::evaluate_math(name, type, std::array<uint64_t, 1>{});
  const std::string a = c_decode(type, operands[0]), b = c_decode(type, operands.back());
  if (name == "rcp") return encode(type, "1 / " + a);
  if (name == "rsqrt") return encode(type, concat("1 / sqrt(", a, ')'));
  if (name == "divide") return encode(type, concat(a, " / ", b));
  return encode(type, concat(name, '(', a, operands.size() > 1 ? ", " + b : "", ')'));
}

}  // namespace tegula::host
