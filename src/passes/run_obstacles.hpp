// Says what kept a run of a copy's elements from being longer.
#pragma once

#include "analysis/widths.hpp"
#include "passes/runs.hpp"

namespace tegula::passes {

/// Adds an entry for each width under 16 bytes among `runs`, which find_runs gave for `copy`.
void log_narrow_runs(const ir::Op& copy, std::span<const Run> runs, analysis::Facts& facts,
                     analysis::WidthLog& log);

}  // namespace tegula::passes
