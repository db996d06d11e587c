// What each operator computes: the one definition that folding and host functions share.
//
// A value is held in 64 bits: a signed integer sign-extended, an unsigned one or a Bool
// zero-extended, a float as its own bit pattern.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "ir/attributes.hpp"

namespace tegula::ir {

/// The low bits of `bits` as a value of `type`.
uint64_t wrap(Type type, uint64_t bits);

/// Whether an integer or Bool type holds `number`.
bool fits(Type type, int64_t number);

double to_double(Type type, uint64_t bits);

/// The nearest value of a float type, ties to even. The 8-bit types saturate, as the GPU's do.
uint64_t from_double(Type type, double number);

/// Convert and Promote. Integers wrap; floats become integers by truncation, saturating, with NaN
/// as 0; anything but zero is true.
uint64_t convert(Type from, Type to, uint64_t bits);

/// Computes an operation from Add to Extract, or a Swizzle, Claim, PointerAdd or SpaceCast.
/// `operand` is the type of the last operand. Gives nothing for an integer division by zero.
std::optional<uint64_t> evaluate(Opcode code, Type operand, Type result,
                                 std::span<const uint64_t> operands, int64_t immediate = 0);

/// How many operands a Math function takes, or 0 if there is no such function.
int math_arity(std::string_view name);

/// A Math function as the host computes it. The GPU may differ in the last places.
uint64_t evaluate_math(std::string_view name, Type type, std::span<const uint64_t> operands);

}  // namespace tegula::ir
