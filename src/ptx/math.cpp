#include "ptx/math.hpp"

#include <numbers>

#include "ptx/scalars.hpp"

namespace tegula::ptx {
namespace {

/// Instructions by function; null where the library is needed.
struct Native {
  std::string_view name;
  const char* f32 = nullptr;
  const char* f64 = nullptr;
  const char* fast_f32 = nullptr;
  float scale_operand = 1, scale_result = 1;  ///< around `fast_f32`
};

// rsqrt and exp2 are within two units in the last place, and are what the library would use.
constexpr Native kNatives[] = {
    {"sqrt", "sqrt.rn.f32", "sqrt.rn.f64", "sqrt.approx.ftz.f32"},
    {"rcp", "rcp.rn.f32", "rcp.rn.f64", "rcp.approx.ftz.f32"},
    {"divide", "div.rn.f32", "div.rn.f64", "div.full.f32"},
    {"rsqrt", "rsqrt.approx.f32", nullptr, "rsqrt.approx.ftz.f32"},
    {"exp2", "ex2.approx.f32", nullptr, "ex2.approx.ftz.f32"},
    {"exp", nullptr, nullptr, "ex2.approx.ftz.f32", std::numbers::log2e_v<float>},
    {"log2", nullptr, nullptr, "lg2.approx.ftz.f32"},
    {"log", nullptr, nullptr, "lg2.approx.ftz.f32", 1, std::numbers::ln2_v<float>},
    {"log10", nullptr, nullptr, "lg2.approx.ftz.f32", 1, std::numbers::ln2 / std::numbers::ln10},
    {"tanh", nullptr, nullptr, "tanh.approx.f32"},
    {"sin", nullptr, nullptr, "sin.approx.ftz.f32"},
    {"cos", nullptr, nullptr, "cos.approx.ftz.f32"},
    {"floor", "cvt.rmi.f32.f32", "cvt.rmi.f64.f64"},
    {"ceil", "cvt.rpi.f32.f32", "cvt.rpi.f64.f64"},
    {"trunc", "cvt.rzi.f32.f32", "cvt.rzi.f64.f64"},
    {"rint", "cvt.rni.f32.f32", "cvt.rni.f64.f64"},
    {"nearbyint", "cvt.rni.f32.f32", "cvt.rni.f64.f64"},
    {"fabs", "abs.f32", "abs.f64"},
    {"copysign", "copysign.f32", "copysign.f64"},
};

Text scale(Writer& out, const Text& value, float factor) {
  return factor == 1 ? value : out.compute(32, "mul.rn.f32", {value, float_literal(factor)});
}

/// Empty if the function has no instruction.
Text native(Writer& out, const ir::MathFunction& function, int bits, const std::vector<Text>& x) {
  for (const Native& entry : kNatives) {
    if (entry.name != function.name) continue;
    if (bits == 32 && function.fast && entry.fast_f32) {
      if (x.size() == 2) return out.compute(32, entry.fast_f32, {x[0], x[1]});
      const Text result = out.compute(32, entry.fast_f32, {scale(out, x[0], entry.scale_operand)});
      return scale(out, result, entry.scale_result);
    }
    if (const char* opcode = bits == 32 ? entry.f32 : entry.f64) {
      if (x.size() == 1) return out.compute(bits, opcode, {x[0]});
      const int first = entry.name == "copysign";  // whose instruction takes the sign first
      return out.compute(bits, opcode, {x[first], x[1 - first]});
    }
  }
  return {};
}

}  // namespace

Text Mathematics::apply(const ir::Op& op) {
  const auto& function = op.get<ir::MathFunction>();
  const ir::Type type = op.result()->type;
  const ir::Type working = type == ir::Scalar::F64 ? type : ir::Scalar::F32;
  std::vector<Text> operands;
  operands.reserve(op.operands.size());
  for (const ir::Value* value : op.operands) operands.push_back(convert(out_, value, working));
  Text result = native(out_, function, working.bits(), operands);
  if (result.empty()) result = from_library(function.name, working.bits(), operands);
  return convert(out_, working, type, result);
}

Text Mathematics::from_library(const Text& name, int bits, const std::vector<Text>& operands) {
  const Text symbol = bits == 32 ? name + 'f' : name;
  auto found = library_.find(symbol);
  if (found == library_.end()) {
    if (!compile_cuda_) out_.fail(concat(name, " needs NVRTC"));
    const Text compiled = compile_cuda_(library_source(symbol, bits, int(operands.size())));
    found = library_.emplace(symbol, flatten_library(symbol, compiled)).first;
    for (const Text& table : found->second.tables) out_.declare_in_module(table);
    for (const Text& frame : found->second.frames) out_.declare_in_kernel(frame);
  }
  out_.verbatim(concat("{ // ", symbol, "\n\t.reg .b", bits, ' ', kLibraryOperand, '<',
                       operands.size(), ">, ", kLibraryResult, ';'));
  for (size_t i = 0; i < operands.size(); ++i)
    out_.move(bits, concat(kLibraryOperand, i), operands[i]);
  out_.verbatim(found->second.body);
  Text result = out_.compute(bits, "mov" + bit_suffix(bits), {kLibraryResult});
  out_.verbatim("}");
  return result;
}

}  // namespace tegula::ptx
