// The simplifications that need no analysis, and hold whether or not a value is later widened.
#pragma once

#include "ir/builder.hpp"

namespace tegula::ir {

/// A simpler value equal to this pure operation's result, or null. Constants are on the right.
Value* fold(Builder& builder, Opcode code, std::span<Value* const> operands, Type type,
            int64_t immediate);

}  // namespace tegula::ir
