// The operators of ir/semantics.hpp as C expressions over uint64_t, with no undefined behaviour.
#pragma once

#include <span>
#include <string>

#include "ir/ir.hpp"

namespace tegula::host {

std::string c_constant(uint64_t bits);
/// ir::wrap
std::string c_wrap(ir::Type type, const std::string& bits);
/// ir::to_double, of a float.
std::string c_decode(ir::Type type, const std::string& bits);

/// ir::evaluate. An integer divisor must not be zero.
std::string c_evaluate(ir::Opcode code, ir::Type operand, ir::Type result,
                       std::span<const std::string> operands, int64_t immediate);

/// ir::evaluate_math, which throws alike for a function that only kernels have.
std::string c_math(const std::string& name, ir::Type type, std::span<const std::string> operands);

}  // namespace tegula::host
