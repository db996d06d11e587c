// The names of the IR that every pass uses.
#pragma once

#include "ir/rewriter.hpp"

namespace tegula::passes {

using ir::any_operation;
using ir::is_inside;
using ir::is_loop;
using ir::Liveness;
using ir::ModulePointer;
using ir::Op;
using ir::Opcode;
using ir::Rewriter;
using ir::Scalar;
using ir::Type;
using ir::Value;
using ir::Values;
using ir::ValueSpan;
using ir::walk;

}  // namespace tegula::passes
