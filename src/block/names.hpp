// The names of the IR that all of the block level uses.
#pragma once

#include "ir/rewriter.hpp"

namespace tegula::block {

using ir::concat;
using ir::Op;
using ir::Opcode;
using ir::Scalar;
using ir::Shape;
using ir::Type;
using ir::Value;
using ir::Values;
using ir::ValueSpan;

inline constexpr int kLaneBits = 5;

}  // namespace tegula::block
