// The objects behind `_native.Builder`, `_native.Op` and `_native.Module`.
#pragma once

#include "python/sites.hpp"
#include "python/values.hpp"

namespace tegula::python {

/// A builder whose operations get the line that Python is running.
struct TracingBuilder : ir::Builder {
  TracingBuilder(ir::Target target, std::string name) : Builder(target, std::move(name)) {
    locate = [this] { return sites.find(); };
  }
  SiteFinder sites;
  std::vector<ir::Builder*> outer;  ///< what was active before each `with`
};

struct OpHandle {
  ir::Op* op;
  std::shared_ptr<ir::Module> module;
};

struct ModuleHandle {
  std::shared_ptr<ir::Module> module;
};

/// Bound functions that return this are typed as returning a `Value`.
inline ValueHandle handle(ir::Value* value) { return {value, value->module->shared_from_this()}; }

/// Null for None.
inline ir::Value* to_optional_value(nb::handle object) {
  return object.is_none() ? nullptr : to_value(object);
}

/// The builder's operations on values, as opposed to its control flow.
void bind_builder_operations(nb::class_<TracingBuilder>& builder);
/// Those on blocks.
void bind_builder_blocks(nb::module_& module, nb::class_<TracingBuilder>& builder);

}  // namespace tegula::python
