// Says what kept the accesses of a block from being wider.
#pragma once

#include "analysis/widths.hpp"
#include "block/plan.hpp"

namespace tegula::block {

/// GlobalMemory has cut `access`, which works in `placement`, into pieces of `width` elements. It
/// was allowed `max_bytes`.
analysis::Narrowing explain_width(Patterns& patterns, const Op& access, const Placement& placement,
                                  size_t width, int max_bytes);

}  // namespace tegula::block
