// Puts block programs into the form that the analyses and the lowering do best with.
#pragma once

#include "block/names.hpp"

namespace tegula::block {

/// Drops broadcasts that operators imply, fuses products with sums, and turns a block that only
/// ever moves by scalars into a fixed block plus a carried scalar.
ir::ModulePointer canonicalize(const ir::Module& module);

}  // namespace tegula::block
