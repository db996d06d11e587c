// Binds what both dialects' compilations show of themselves, to be explained or exported.
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include <algorithm>

#include "host/c_printer.hpp"
#include "python/sites.hpp"
#include "runtime/accesses.hpp"
#include "runtime/exporting.hpp"
#include "runtime/tensor_map.hpp"

namespace tegula::python {
namespace {

using runtime::Executable;

/// Makes a `types.SimpleNamespace` from `"name"_a = value` pairs.
template <class... Fields>
nb::object record(Fields&&... fields) {
  return nb::module_::import_("types").attr("SimpleNamespace")(std::forward<Fields>(fields)...);
}

template <class Items, class Convert>
nb::list each(const Items& items, const Convert& convert) {
  nb::list list;
  for (const auto& item : items) list.append(convert(item));
  return list;
}

using namespace nb::literals;

nb::object describe_kernel(const runtime::Kernel& kernel) {
  const ir::LaunchOptions& options = kernel.options;
  return record(
      "name"_a = kernel.name, "site"_a = to_python(kernel.site), "entry"_a = kernel.code->entry,
      "ptx"_a = kernel.code->text, "line_info"_a = kernel.line_info,
      "parameter_bytes"_a = each(kernel.code->parameters, [](auto& place) { return place.bytes; }),
      "shared_bytes"_a = kernel.shared_bytes,
      "shared"_a = each(kernel.shared, [](auto& x) { return nb::make_tuple(x.name, x.bytes); }),
      "max_threads"_a = options.max_threads, "has_cluster"_a = options.has_cluster,
      "cooperative"_a = options.cooperative, "programmatic"_a = options.programmatic);
}

nb::object describe_obstacle(const analysis::Obstacle& obstacle) {
  constexpr std::array kObstacles{"alignment", "mask",     "stride",  "runs",
                                  "elements",  "leftover", "overlap", "placement",
                                  "ordering",  "atom",     "atomic"};
  constexpr std::array kCulprits{"pointer",  "integer", "shared",  "loaded",
                                 "constant", "index",   "computed"};
  static_assert(kObstacles.size() == size_t(analysis::Obstacle::Kind::Atomic) + 1);
  static_assert(kCulprits.size() == size_t(analysis::Culprit::Kind::Computed) + 1);
  const nb::list culprits = each(obstacle.culprits, [&](const analysis::Culprit& culprit) {
    return record("kind"_a = kCulprits[size_t(culprit.kind)], "name"_a = culprit.name,
                  "known"_a = culprit.known, "needed"_a = culprit.needed,
                  "site"_a = to_python(culprit.site));
  });
  return record("kind"_a = kObstacles[size_t(obstacle.kind)], "number"_a = obstacle.number,
                "culprits"_a = culprits);
}

/// A list for each kernel.
nb::list describe_accesses(const Executable& executable) {
  const analysis::WidthLog log = executable.width_log();
  return each(executable.kernels(), [&](const runtime::Kernel& kernel) {
    return each(runtime::list_accesses(*kernel.launch->kernel, log), [](const auto& found) {
      return record("site"_a = to_python(found.place.site), "verb"_a = found.place.verb,
                    "space"_a = ir::name(found.place.space), "tensor"_a = found.place.tensor,
                    "instruction"_a = found.instruction, "bytes"_a = found.bytes,
                    "count"_a = found.count,
                    "obstacles"_a = each(found.obstacles, describe_obstacle));
    });
  });
}

nb::list describe_arguments(const Executable& executable) {
  constexpr std::array kKinds{"number", "stream", "pointer", "tensor", "start"};
  const auto& facts = executable.module().host().facts;
  const runtime::Writes& writes = executable.writes();
  size_t index = 0;
  return each(executable.signature().entries(), [&](const auto& entry) {
    const nb::list sizes = each(entry.rules, [&](const auto& rule) {
      return record("number"_a = rule.size.number, "parameter"_a = rule.parameter,
                    "is_narrow"_a = rule.size.type != ir::Scalar::I64,
                    "equals"_a = rule.repeats ? facts[rule.parameter].name : "");
    });
    const bool is_written = std::ranges::count(writes.arguments, index++) > 0 || writes.elsewhere;
    const ir::ParameterFacts& own = facts[entry.parameter];
    return record(
        "name"_a = entry.name, "kind"_a = kKinds[size_t(entry.type.kind)],
        "element"_a = ir::info(entry.type.element).name, "alignment"_a = entry.type.alignment,
        "parameter"_a = entry.parameter, "divisor"_a = own.divisor, "is_natural"_a = own.min == 0,
        "alias_class"_a = own.alias_class, "sizes"_a = sizes, "is_written"_a = is_written);
  });
}

nb::object describe_for_c(const Executable& executable) {
  runtime::check_exportable(executable);
  const ir::Function& host = executable.module().host();
  const host::CFunction function = host::print_c(host, executable.program());
  const nb::list maps = each(function.tensor_maps, [&](const ir::Op* op) {
    const auto& shape = op->get<ir::TensorMapShape>();
    return record("tensor"_a = executable.mapped_tensor(*op), "site"_a = to_python(op->site),
                  "data_type"_a = runtime::tensor_map_type(shape.element),
                  "element_bytes"_a = ir::info(shape.element).bytes,
                  "box"_a = each(shape.box, [](int side) { return side; }),
                  "swizzle_bytes"_a = shape.swizzle_bytes, "l2_promotion"_a = runtime::kL2Promotion,
                  "stored_to"_a = shape.stored_to);
  });
  return record(
      "text"_a = function.text, "uses_floats"_a = function.uses_floats,
      "needs_rehearsal"_a = function.needs_rehearsal, "tensor_maps"_a = maps,
      "parameters"_a = host.parameters.size(), "arguments"_a = describe_arguments(executable),
      "takes_stream"_a = runtime::takes_current_stream(executable),
      "results"_a =
          each(executable.program().result_types(), [](ir::Type type) { return ir::name(type); }));
}

}  // namespace

void bind_executables(nb::module_& module) {
  using Self = const Executable&;
  nb::class_<Executable>(module, "Executable")
      .def_prop_ro("name", [](Self self) { return self.module().host().name; })
      .def_prop_ro("target", [](Self self) { return self.module().target.name(); })
      .def_prop_ro("traced_ir", [](Self self) { return ir::print(self.traced()); })
      .def_prop_ro("ir", [](Self self) { return ir::print(self.module()); })
      .def("kernels", [](Self self) { return each(self.kernels(), describe_kernel); })
      .def("accesses", describe_accesses)
      .def("for_c", describe_for_c);
  module.def("c_string",
             [](const nb::bytes& text) { return host::c_string({text.c_str(), text.size()}); });
}

}  // namespace tegula::python
