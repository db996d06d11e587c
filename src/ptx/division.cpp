// The four integer divisions.
#include <bit>

#include "ptx/scalars.hpp"

namespace tegula::ptx {
namespace {

using ir::Opcode;

/// Emits instructions of one width.
struct Words {
  Writer& out;
  int bits;

  /// `name` ends in the letter of its type, as in "xor.b".
  Text operator()(std::string_view name, Operands operands) const {
    return out.compute(name.starts_with("setp") ? 1 : bits, concat(name, bits), operands);
  }
  Text signs(const Text& x) const { return (*this)("shr.s", {x, concat(bits - 1)}); }
};

/// x / divisor for x <= 2^(bits - 1), where the rounded-up reciprocal fits one word and is exact.
Text divide_small(const Words& emit, const Text& x, uint64_t divisor) {
  const int log = int(std::bit_width(divisor - 1));
  if (std::has_single_bit(divisor)) return emit("shr.u", {x, concat(log)});
  const auto reciprocal = uint64_t((__uint128_t{1} << (emit.bits - 1 + log)) / divisor + 1);
  return emit("shr.u", {emit("mul.hi.u", {x, hex(reciprocal)}), concat(log - 1)});
}

/// x / divisor for any x, by Granlund and Montgomery's method. The assembler would not do this.
Text divide_unsigned_by_constant(const Words& emit, const Text& x, uint64_t divisor) {
  const int log = int(std::bit_width(divisor - 1));
  const __uint128_t power = __uint128_t{1} << (emit.bits - 1 + log);
  if (divisor - power % divisor <= uint64_t{1} << (log - 1)) return divide_small(emit, x, divisor);
  // The reciprocal needs one more bit than a word has: that bit's part is added separately.
  const __uint128_t excess = ((__uint128_t{1} << log) - divisor) << emit.bits;
  const Text part = emit("mul.hi.u", {x, hex(uint64_t(excess / divisor + 1))});
  const Text half = emit("shr.u", {emit("sub.s", {x, part}), "1"});
  return emit("shr.u", {emit("add.s", {half, part}), concat(log - 1)});
}

/// For a negative x, floor(x / d) is ~(~x / d), and trunc(x / d) is -(-x / d).
Text divide_signed_by_constant(const Words& emit, const Text& x, uint64_t divisor, bool floors) {
  const Text signs = emit.signs(x);
  const Text size = floors ? emit("xor.b", {x, signs}) : emit("abs.s", {x});
  Text quotient = emit("xor.b", {divide_small(emit, size, divisor), signs});
  return floors ? quotient : emit("sub.s", {quotient, signs});
}

/// The floored quotient or remainder, from the truncated one.
Text floored(const Words& emit, const Text& truncated, const Text& rest, const Text& b,
             bool remainder) {
  const Text inexact = emit("setp.ne.s", {rest, "0"});
  // All ones where the true quotient is negative and was rounded up.
  const Text rounded_up = emit("selp.b", {emit.signs(emit("xor.b", {rest, b})), "0", inexact});
  return emit("add.s", {truncated, remainder ? emit("and.b", {b, rounded_up}) : rounded_up});
}

/// The quotient or the remainder, from the hardware's truncating division.
Text divide_in_full(const Words& emit, const Text& a, const Text& b, bool is_signed, bool floors,
                    bool remainder) {
  if (!floors) return emit(concat(remainder ? "rem." : "div.", is_signed ? 's' : 'u'), {a, b});
  const Text quotient = emit("div.s", {a, b});
  const Text rest = emit("sub.s", {a, emit("mul.lo.s", {quotient, b})});
  return floored(emit, remainder ? rest : quotient, rest, b, remainder);
}

/// The quotient and the remainder of unsigned 64-bit numbers, for a divisor other than zero. Each
/// turn takes off an estimate that is never too large, and right to 20 bits.
std::pair<Text, Text> divide_by_estimates(const Words& emit, const Text& a, const Text& b) {
  Writer& out = emit.out;
  const Text inverse =
      out.compute(32, "rcp.approx.ftz.f32", {out.compute(32, "cvt.rp.f32.u64", {b})});
  const Text lower = out.compute(32, "mul.rz.f32", {inverse, float_literal(1 - 0x1p-21F)});
  const Text quotient = emit("mov.b", {"0"}), rest = emit("mov.b", {a});
  const Label again = out.label(), done = out.label();
  out.place(again);
  out.jump(done, "@" + emit("setp.lt.u", {rest, b}));
  const Text ratio =
      out.compute(32, "mul.rz.f32", {out.compute(32, "cvt.rz.f32.u64", {rest}), lower});
  const Text estimate = emit("max.u", {out.compute(64, "cvt.rzi.u64.f32", {ratio}), "1"});
  out.statement("add.s64", {quotient, quotient, estimate});
  out.statement("sub.s64", {rest, rest, emit("mul.lo.s", {estimate, b})});
  out.jump(again);
  out.place(done);
  return {quotient, rest};
}

Text divide_long(const Words& emit, const Text& a, const Text& b, bool is_signed, bool floors,
                 bool remainder) {
  const auto size = [&](const Text& x) { return is_signed ? emit("abs.s", {x}) : x; };
  const auto [quotient, rest] = divide_by_estimates(emit, size(a), size(b));
  if (!is_signed) return remainder ? rest : quotient;
  const auto with_sign = [&](const Text& x, const Text& of) {
    return emit("selp.b", {emit("neg.s", {x}), x, emit("setp.lt.s", {of, "0"})});
  };
  const Text truncated =
      remainder ? with_sign(rest, a) : with_sign(quotient, emit("xor.b", {a, b}));
  return floors ? floored(emit, truncated, with_sign(rest, a), b, remainder) : truncated;
}

/// Most operands are small. The assembler's own 64-bit division is slow to assemble.
Text divide_with_shortcut(const Words& emit, const Text& a, const Text& b, bool is_signed,
                          bool floors, bool remainder) {
  Writer& out = emit.out;
  const Text high = emit("shr.u", {emit("or.b", {a, b}), "32"});
  const Label large = out.label(), done = out.label();
  out.jump(large, "@" + out.compute(1, "and.pred",
                                    {emit("setp.ne.u", {high, "0"}), emit("setp.ne.u", {b, "0"})}));
  const Text small =
      out.compute(32, remainder ? "rem.u32" : "div.u32",
                  {out.compute(32, "cvt.u32.u64", {a}), out.compute(32, "cvt.u32.u64", {b})});
  Text result = out.compute(64, "cvt.u64.u32", {small});
  out.jump(done);
  out.place(large);
  out.move(64, result, divide_long(emit, a, b, is_signed, floors, remainder));
  out.place(done);
  return result;
}

}  // namespace

Text divide(Writer& out, const ir::Op& op) {
  const ir::Type type = op.result()->type;
  const bool is_signed = type.is_signed();
  const bool floors = is_signed && (op.code == Opcode::FloorDiv || op.code == Opcode::FloorMod);
  const bool remainder = op.code == Opcode::FloorMod || op.code == Opcode::TruncRem;
  const Words emit{out, std::max(type.bits(), 32)};
  const ir::Type working = ir::integer_type(emit.bits, is_signed);
  const ir::Value* divisor = op.operands[1];
  const Text a = convert(out, op.operands[0], working);

  Text result;
  if (!divisor->is_constant() || divisor->integer() <= 0) {
    const Text b = convert(out, divisor, working);
    result = (emit.bits == 64 ? divide_with_shortcut : divide_in_full)(emit, a, b, is_signed,
                                                                       floors, remainder);
  } else if (std::has_single_bit(divisor->bits) && (floors || !is_signed)) {
    result = remainder ? emit("and.b", {a, hex(divisor->bits - 1)})
                       : emit(is_signed ? "shr.s" : "shr.u",
                              {a, concat(std::countr_zero(divisor->bits))});
  } else {
    result = is_signed ? divide_signed_by_constant(emit, a, divisor->bits, floors)
                       : divide_unsigned_by_constant(emit, a, divisor->bits);
    if (remainder) result = emit("sub.s", {a, emit("mul.lo.s", {result, hex(divisor->bits)})});
  }
  return convert(out, working, type, result);
}

}  // namespace tegula::ptx
