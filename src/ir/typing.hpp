// The typing rules of operations, which the builder and the verifier share.
#pragma once

#include "ir/ir.hpp"

namespace tegula::ir {

/// Why these operands and results do not suit an operation that is neither a construct nor a
/// terminator. Empty if they do.
std::string type_error(Opcode code, std::span<Value* const> operands, std::span<const Type> results,
                       int64_t immediate, const Attribute* attribute);

/// The shape to which all of the values broadcast.
std::optional<Shape> common_shape(std::span<Value* const> values);

}  // namespace tegula::ir
