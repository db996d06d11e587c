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

ir::ModulePointer prepare(const ir::Module& module) {
  const ir::ModulePointer result = canonicalize(module);
  return has_compound_products(*result) ? expand_products(*result) : result;
}

ir::ModulePointer lower(const ir::Module& module) { return Lowering(module).run(); }

}  // namespace tegula::block
