#include "block/lower.hpp"

#include <algorithm>

#include "block/canonical.hpp"
#include "block/lowering.hpp"
#include "block/products.hpp"

namespace tegula::block {

bool has_blocks(const ir::Module& module) {
  return std::any_of(module.functions.begin(), module.functions.end(), [](const ir::Function& f) {
    return f.launch && f.launch->get<ir::LaunchOptions>().warps > 0;
  });
}

ir::ModulePointer prepare(const ir::Module& module, const Resources& resources) {
  ir::ModulePointer prepared = canonicalize(module);
  if (ir::ModulePointer pipelined = pipeline(*prepared, resources)) prepared = pipelined;
  return has_compound_products(*prepared) ? expand_products(*prepared) : prepared;
}

ir::ModulePointer lower(const ir::Module& module, analysis::WidthLog* log) {
  Lowering lowering(module);
  lowering.width_log = log;
  return lowering.run();
}

}  // namespace tegula::block
