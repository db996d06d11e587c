// The entry point of tegula._native.
#include <nanobind/nanobind.h>

// Each of these is a `bind_NAME` in a file of this folder. Types come before their users.
// clang-format off
#define TEGULA_BINDINGS(X) \
  X(sites)                 \
  X(values)                \
  X(builder)               \
  X(layout)                \
  X(intrinsics)            \
  X(tensor)                \
  X(copy)                  \
  X(mma)                   \
  X(devices)               \
  X(executables)           \
  X(dispatch)              \
  X(block_dispatch)        \
  X(ptx_module)            \
  X(report)                \
  X(effects)               \
  X(xla)                   \
  /* end */
// clang-format on

namespace tegula::python {
#define TEGULA_DECLARE(name) void bind_##name(nanobind::module_& module);
TEGULA_BINDINGS(TEGULA_DECLARE)
}  // namespace tegula::python

NB_MODULE(_native, module) {
  module.doc() = "Tegula's compiler, runtime and simulator.";
  // Compiled functions and layouts may rightly live in globals until the process ends.
  nanobind::set_leak_warnings(false);
#define TEGULA_CALL(name) tegula::python::bind_##name(module);
  TEGULA_BINDINGS(TEGULA_CALL)
}
