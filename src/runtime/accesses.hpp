// Lists the memory accesses of a compiled kernel by source line, with their widths.
#pragma once

#include "analysis/widths.hpp"

namespace tegula::runtime {

/// Instructions that come from one span of source, and are alike.
struct Accesses {
  analysis::AccessPlace place;
  std::string_view instruction;  ///< such as "ld", "cp.async" or "TMA"
  int bytes = 0;                 ///< that one thread moves with one; 0 for TMA
  int count = 1;
  std::vector<analysis::Obstacle> obstacles;
};

/// `kernel` is optimised, and `log` is of the compilation that made it.
std::vector<Accesses> list_accesses(const ir::Function& kernel, const analysis::WidthLog& log);

}  // namespace tegula::runtime
