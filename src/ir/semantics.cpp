#include "ir/semantics.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace tegula::ir {
namespace {

// Holds any 64-bit integer and any double exactly, so that conversions round only once.
using Exact = long double;
static_assert(std::numeric_limits<Exact>::digits >= 64);

/// A float of 16 bits or fewer.
struct SmallFloat {
  explicit SmallFloat(Type type)
      : mantissa(type.bits() - 1 - info(type.scalar).exponent_bits),
        bias((1 << (info(type.scalar).exponent_bits - 1)) - 1),
        sign(uint64_t{1} << (type.bits() - 1)),
        infinity((sign - 1) >> mantissa << mantissa),
        has_infinity(type != Scalar::E4M3),
        saturates(type.bits() == 8) {}

  uint64_t nan() const { return sign - 1; }
  uint64_t largest() const { return has_infinity ? infinity - 1 : nan() - 1; }

  double decode(uint64_t bits) const {
    const uint64_t magnitude = bits & (sign - 1), one = uint64_t{1} << mantissa;
    const int exponent = static_cast<int>(magnitude >> mantissa);
    const uint64_t digits = (magnitude & (one - 1)) | (exponent ? one : 0);
    double number =
        std::ldexp(static_cast<double>(digits), std::max(exponent, 1) - bias - mantissa);
    if (magnitude > largest()) number = has_infinity && magnitude == infinity ? INFINITY : NAN;
    return bits & sign ? -number : number;
  }

  uint64_t encode(Exact number) const {
    if (std::isnan(number)) return nan();
    uint64_t magnitude = number == 0 ? 0 : sign;
    if (number != 0 && std::isfinite(number)) {
      const int exponent = std::max(std::ilogb(number), 1 - bias);
      // A carry out of the digits moves into the exponent, as it should.
      const Exact digits = std::nearbyint(std::ldexp(std::fabs(number), mantissa - exponent));
      magnitude = (uint64_t(exponent + bias - 1) << mantissa) + static_cast<uint64_t>(digits);
    }
    if (magnitude > largest()) magnitude = saturates ? largest() : infinity;
    return magnitude | (std::signbit(number) ? sign : 0);
  }

  int mantissa, bias;
  uint64_t sign, infinity;
  bool has_infinity, saturates;
};

uint64_t round_to(Type type, Exact number) {
  if (type == Scalar::F64) return std::bit_cast<uint64_t>(static_cast<double>(number));
  if (type == Scalar::F32) return std::bit_cast<uint32_t>(static_cast<float>(number));
  return SmallFloat(type).encode(number);
}

/// a * b + c, rounded to odd: rounding that again to a narrower type is the same as rounding once.
double fma_to_odd(double a, double b, double c) {
  const double product = a * b;  // exact, for operands of 32 bits or fewer
  const double sum = product + c, part = sum - product;
  const double lost = (product - (sum - part)) + (c - part);
  if (!std::isfinite(sum) || lost == 0 || std::bit_cast<uint64_t>(sum) & 1) return sum;
  return std::nextafter(sum, lost > 0 ? INFINITY : -INFINITY);
}

uint64_t evaluate_float(Opcode code, Type type, std::span<const uint64_t> operands) {
  const double a = to_double(type, operands[0]), b = to_double(type, operands.back());
  const uint64_t sign = uint64_t{1} << (type.bits() - 1);
  const bool a_is_less = a < b || (a == b && std::signbit(a));
  switch (code) {
    case Opcode::Add: return round_to(type, a + b);
    case Opcode::Sub: return round_to(type, a - b);
    case Opcode::Mul: return round_to(type, a * b);
    case Opcode::Div: return round_to(type, a / b);
    case Opcode::Min: return operands[std::isnan(b) || a_is_less ? 0 : 1];
    case Opcode::Max: return operands[std::isnan(a) || a_is_less ? 1 : 0];
    case Opcode::Neg: return operands[0] ^ sign;
    case Opcode::Abs: return operands[0] & ~sign;
    case Opcode::Eq: return a == b;
    case Opcode::Ne: return a != b;
    case Opcode::Lt: return a < b;
    case Opcode::Le: return a <= b;
    default: {
      const double factor = to_double(type, operands[1]);
      return round_to(type, type.bits() == 64 ? std::fma(a, factor, b) : fma_to_odd(a, factor, b));
    }
  }
}

uint64_t divide(Opcode code, bool is_signed, uint64_t a, uint64_t b) {
  const bool quotient = code == Opcode::FloorDiv || code == Opcode::TruncDiv;
  if (!is_signed) return quotient ? a / b : a % b;
  const auto x = static_cast<int64_t>(a), y = static_cast<int64_t>(b);
  if (y == -1) return quotient ? 0 - a : 0;
  const bool floors = code == Opcode::FloorDiv || code == Opcode::FloorMod;
  const bool adjust = floors && x % y != 0 && (x < 0) != (y < 0);
  return quotient ? x / y - adjust : x % y + (adjust ? y : 0);
}

uint64_t evaluate_integer(Opcode code, Type type, std::span<const uint64_t> operands) {
  const uint64_t a = operands[0], b = operands.back();
  const auto x = static_cast<int64_t>(a);
  const bool less = type.is_signed() ? x < static_cast<int64_t>(b) : a < b;
  switch (code) {
    case Opcode::Add: return a + b;
    case Opcode::Sub: return a - b;
    case Opcode::Mul: return a * b;
    case Opcode::Min: return less ? a : b;
    case Opcode::Max: return less ? b : a;
    case Opcode::And: return a & b;
    case Opcode::Or: return a | b;
    case Opcode::Xor: return a ^ b;
    case Opcode::Shl: return b < 64 ? a << b : 0;
    case Opcode::Shr:
      if (type.is_signed()) return x >> std::min<uint64_t>(b, 63);
      return b < 64 ? a >> b : 0;
    case Opcode::Neg: return 0 - a;
    case Opcode::Not: return ~a;
    case Opcode::Abs: return type.is_signed() && x < 0 ? 0 - a : a;
    case Opcode::Fma: return a * operands[1] + b;
    case Opcode::Eq: return a == b;
    case Opcode::Ne: return a != b;
    case Opcode::Lt: return less;
    case Opcode::Le: return less || a == b;
    default: return divide(code, type.is_signed(), a, b);
  }
}

struct MathRow {
  std::string_view name;
  int arity;
  double (*function)(double, double) = nullptr;  ///< null where only a kernel has it
};

// clang-format off
#define TEGULA_UNARY(name) {#name, 1, [](double x, double) { return std::name(x); }}
#define TEGULA_BINARY(name) {#name, 2, [](double x, double y) { return std::name(x, y); }}
constexpr MathRow kMath[] = {
    TEGULA_UNARY(acos), TEGULA_UNARY(acosh), TEGULA_UNARY(asin), TEGULA_UNARY(asinh),
    TEGULA_UNARY(atan), TEGULA_UNARY(atanh), TEGULA_UNARY(cbrt), TEGULA_UNARY(ceil),
    TEGULA_UNARY(cos), TEGULA_UNARY(cosh), TEGULA_UNARY(erf), TEGULA_UNARY(erfc),
    TEGULA_UNARY(exp), TEGULA_UNARY(exp2), TEGULA_UNARY(expm1), TEGULA_UNARY(floor),
    TEGULA_UNARY(lgamma), TEGULA_UNARY(log), TEGULA_UNARY(log10), TEGULA_UNARY(log1p),
    TEGULA_UNARY(log2), TEGULA_UNARY(rint), TEGULA_UNARY(round), TEGULA_UNARY(sin),
    TEGULA_UNARY(sinh), TEGULA_UNARY(sqrt), TEGULA_UNARY(tan), TEGULA_UNARY(tanh),
    TEGULA_UNARY(tgamma), TEGULA_UNARY(trunc),
    TEGULA_BINARY(atan2), TEGULA_BINARY(copysign), TEGULA_BINARY(fmod), TEGULA_BINARY(hypot),
    TEGULA_BINARY(pow), TEGULA_BINARY(remainder),
    {"rcp", 1, [](double x, double) { return 1 / x; }},
    {"rsqrt", 1, [](double x, double) { return 1 / std::sqrt(x); }},
    {"divide", 2, [](double x, double y) { return x / y; }},
    // CUDA's own. Where one takes or gives an integer, that is held in a float.
    {"cospi", 1}, {"cyl_bessel_i0", 1}, {"cyl_bessel_i1", 1}, {"erfcinv", 1}, {"erfcx", 1},
    {"erfinv", 1}, {"exp10", 1}, {"fdim", 2}, {"ilogb", 1}, {"j0", 1}, {"j1", 1}, {"jn", 2},
    {"ldexp", 2}, {"logb", 1}, {"nextafter", 2}, {"norm3d", 3}, {"norm4d", 4}, {"normcdf", 1},
    {"normcdfinv", 1}, {"rcbrt", 1}, {"rhypot", 2}, {"rnorm3d", 3}, {"rnorm4d", 4}, {"sinpi", 1},
    {"y0", 1}, {"y1", 1}, {"yn", 2},
};
#undef TEGULA_UNARY
#undef TEGULA_BINARY
// clang-format on

const MathRow* find_math(std::string_view name) {
  for (const MathRow& row : kMath) {
    if (row.name == name) return &row;
  }
  return nullptr;
}

uint64_t low_bits(uint64_t bits, int count) { return bits << (64 - count) >> (64 - count); }

}  // namespace

uint64_t wrap(Type type, uint64_t bits) {
  const int unused = 64 - type.bits();
  if (type.is_signed()) return static_cast<int64_t>(bits << unused) >> unused;
  return low_bits(bits, type.bits());
}

bool fits(Type type, int64_t number) {
  const auto bits = static_cast<uint64_t>(number);
  return wrap(type, bits) == bits && (type.is_signed() || number >= 0);
}

double to_double(Type type, uint64_t bits) {
  if (type == Scalar::F64) return std::bit_cast<double>(bits);
  if (type == Scalar::F32) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  if (type.is_float()) return SmallFloat(type).decode(bits);
  return type.is_signed() ? double(static_cast<int64_t>(bits)) : double(bits);
}

uint64_t from_double(Type type, double number) { return round_to(type, number); }

uint64_t convert(Type from, Type to, uint64_t bits) {
  if (from == to) return bits;
  if (!from.is_float()) {
    if (!to.is_float()) return to.is_bool() ? bits != 0 : wrap(to, bits);
    return round_to(to, from.is_signed() ? Exact(static_cast<int64_t>(bits)) : Exact(bits));
  }
  const Exact number = to_double(from, bits);
  if (to.is_float()) return round_to(to, number);
  if (to.is_bool()) return number != 0;
  if (std::isnan(number)) return 0;
  const Exact end = std::ldexp(Exact(1), to.bits() - to.is_signed());
  const Exact clamped = std::clamp(std::trunc(number), to.is_signed() ? -end : 0, end - 1);
  return to.is_signed() ? uint64_t(static_cast<int64_t>(clamped)) : static_cast<uint64_t>(clamped);
}

std::optional<uint64_t> evaluate(Opcode code, Type operand, Type result,
                                 std::span<const uint64_t> operands, int64_t immediate) {
  const uint64_t a = operands[0];
  switch (code) {
    case Opcode::Select: return operands[a ? 1 : 2];
    case Opcode::Convert:
    case Opcode::Promote: return convert(operand, result, a);
    case Opcode::Saturate: return std::clamp<int64_t>(int64_t(a), INT32_MIN, INT32_MAX);
    case Opcode::Bitcast:
    case Opcode::Claim:
    case Opcode::SpaceCast: return wrap(result, a);
    case Opcode::Extract: return wrap(result, a >> (immediate * result.bits()));
    case Opcode::Swizzle: return wrap(result, SwizzleBits::unpack(immediate)(a));
    case Opcode::PointerAdd: return wrap(result, a + operands[1]);
    case Opcode::Pack: {
      uint64_t packed = 0;
      for (size_t i = 0; i < operands.size(); ++i) {
        packed |= low_bits(operands[i], operand.bits()) << (i * operand.bits());
      }
      return packed;
    }
    default: break;
  }
  if (operand.is_float()) return evaluate_float(code, operand, operands);
  if (is_division(code) && operands[1] == 0) return std::nullopt;
  return wrap(result, evaluate_integer(code, operand, operands));
}

int math_arity(std::string_view name) {
  const MathRow* row = find_math(name);
  return row ? row->arity : 0;
}

uint64_t evaluate_math(std::string_view name, Type type, std::span<const uint64_t> operands) {
  const MathRow* row = find_math(name);
  if (!row || !row->function) {
    throw Error(ErrorKind::Compile, concat("host code has no math function `", name, "`"));
  }
  return round_to(type,
                  row->function(to_double(type, operands[0]), to_double(type, operands.back())));
}

}  // namespace tegula::ir
