#include "block/lower.hpp"

#include <algorithm>

namespace tegula::block {

bool has_blocks(const ir::Module& module) {
  return std::any_of(module.functions.begin(), module.functions.end(), [](const ir::Function& f) {
    return f.launch && f.launch->get<ir::LaunchOptions>().warps > 0;
  });
}

std::shared_ptr<ir::Module> prepare(const ir::Module&) {
  throw ir::Error(ir::ErrorKind::Compile, "block-level kernels cannot be compiled yet");
}

std::shared_ptr<ir::Module> lower(const ir::Module& module) { return prepare(module); }

}  // namespace tegula::block
