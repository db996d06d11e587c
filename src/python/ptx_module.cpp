// Binds modules of anyone's PTX.
#include "runtime/ptx_module.hpp"

#include <nanobind/stl/array.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "python/caller.hpp"
#include "python/effects.hpp"

namespace tegula::python {
namespace {

using namespace nb::literals;
using runtime::PtxModule;
using runtime::PtxValue;

/// Each parameter is `(name, bytes)`, `(name, view)` or `(name, view, box, swizzle)`.
void launch(PtxModule& self, const std::string& entry, const nb::list& parameters,
            const std::array<int64_t, ir::kStream>& sizes, uint64_t stream, bool has_cluster,
            bool cooperative, bool programmatic) {
  if (is_intercepted()) {
    throw ir::Error(ir::ErrorKind::Argument,
                    "a kernel from `load_ptx` cannot be part of a framework's graph, since nothing "
                    "says what it writes");
  }
  std::vector<PtxValue> values;
  Values read(parameters.size());
  for (nb::handle parameter : parameters) {
    const nb::object name = parameter[0], given = parameter[1];
    PtxValue& value = values.emplace_back(PtxValue{nb::cast<std::string>(name)});
    runtime::Argument& argument = read.arguments.emplace_back();
    Owner& owner = read.owners.emplace_back();
    if (nb::bytes bytes; nb::try_cast(given, bytes)) {
      value.bytes.assign(bytes.c_str(), bytes.size());
      continue;
    }
    owner = read_tensor(given, info_of(given), {nullptr, name}, argument);
    check_readable(owner.tensor, value.name);
    value.is_tensor = owner.tensor.is_valid();
    if (nb::len(parameter) == 2) continue;
    value.map = {.box = nb::cast<std::vector<int>>(parameter[2]),
                 .swizzle_bytes = nb::cast<int>(parameter[3])};
  }
  std::vector<uint64_t> operands(sizes.begin(), sizes.end());
  operands.push_back(stream);
  with_caller(read, [&](runtime::Caller& caller) {
    self.launch(entry, values, read.arguments, operands, {has_cluster, cooperative, programmatic},
                caller);
  });
}

}  // namespace

void bind_ptx_module(nb::module_& module) {
  nb::class_<PtxModule>(module, "PtxModule")
      .def(nb::init<std::string>())
      .def("launch", launch, "entry"_a, "parameters"_a, "sizes"_a, "stream"_a, "has_cluster"_a,
           "cooperative"_a, "programmatic"_a);
}

}  // namespace tegula::python
