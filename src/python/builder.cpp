// Binds the builder's life cycle, control flow and launches.
#include "python/builder.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "ir/intrinsics.hpp"

namespace tegula::python {
namespace {

using namespace nb::literals;
using Self = TracingBuilder;

OpHandle wrap(Self& self, ir::Op* op) { return {op, self.module().shared_from_this()}; }

std::vector<OpHandle> wrap(const OpHandle& owner, const std::vector<ir::Op*>& ops) {
  std::vector<OpHandle> handles;
  handles.reserve(ops.size());
  for (ir::Op* op : ops) handles.push_back({op, owner.module});
  return handles;
}

std::array<ir::Value*, 3> dimensions(Self& self, nb::handle sizes) {
  std::array<ir::Value*, 3> result{};
  if (sizes.is_none()) return result;
  const ir::Values values = to_values(sizes);
  if (values.size() > 3) self.fail(ir::concat("a launch has 3 dimensions, not ", values.size()));
  std::copy(values.begin(), values.end(), result.begin());
  return result;
}

/// Python numbers go straight to `type`; the builder promotes the rest where their edges are.
ir::Values edge_values(nb::handle objects, ir::Type type) {
  ir::Values values;
  for (nb::handle object : objects) {
    ir::Value* value = find_value(object);
    values.push_back(value ? value : to_value(object, type));
  }
  return values;
}

void bind_control_flow(nb::class_<Self>& builder) {
  builder.def("open_scope", [](Self& self) { return wrap(self, self.open_scope()); })
      .def("open_if",
           [](Self& self, nb::handle c) { return wrap(self, self.open_if(to_value(c))); })
      .def("open_loop", [](Self& self) { return wrap(self, self.open_loop()); })
      .def(
          "open_for",
          [](Self& self, nb::handle start, nb::handle stop, nb::handle step, int64_t unroll) {
            return wrap(self,
                        self.open_for(to_value(start), to_value(stop), to_value(step), unroll));
          },
          "start"_a, "stop"_a, "step"_a, "unroll"_a = 0)
      .def("enter", [](Self& self, const OpHandle& op, int region) { self.enter(op.op, region); })
      .def("leave",
           [](Self& self) {
             ir::Op* edge = self.leave();
             return edge ? std::optional(wrap(self, edge)) : std::nullopt;
           })
      .def("reachable", [](Self& self) { return self.reachable(); })
      .def("exit", [](Self& self, const OpHandle& op) { return wrap(self, self.exit(op.op)); })
      .def("next_turn",
           [](Self& self, const OpHandle& op) { return wrap(self, self.next_turn(op.op)); })
      .def(
          "return_from_function",
          [](Self& self, nb::handle results) { self.return_from_function(to_values(results)); },
          "results"_a = nb::tuple())
      .def("merge",
           [](Self& self, const OpHandle& op, ir::Type type, nb::handle values) {
             return handle(self.merge(op.op, type, edge_values(values, type)));
           })
      .def("carry",
           [](Self& self, const OpHandle& loop, nb::handle initial) {
             return handle(self.carry(loop.op, to_value(initial)));
           })
      .def("feed",
           [](Self& self, nb::handle carried, nb::handle values) {
             ir::Value* value = to_value(carried);
             self.feed(value, edge_values(values, value->type));
           })
      .def("mark", [](Self& self) { return self.mark(); })
      .def("rewind", [](Self& self, const ir::Builder::Mark& mark) { self.rewind(mark); });
}

void bind_functions(nb::class_<Self>& builder) {
  builder
      .def(
          "parameter",
          [](Self& self, ir::Type type, std::string name, int64_t divisor, int64_t min, int64_t max,
             int extent, int alias_class) {
            return handle(
                self.parameter(type, {std::move(name), divisor, min, max, extent, alias_class}));
          },
          "type"_a, "name"_a, "divisor"_a = 1, "min"_a = INT64_MIN, "max"_a = INT64_MAX,
          "extent"_a = -1, "alias_class"_a = -1)
      .def("begin_kernel", [](Self& self, std::string name) { self.begin_kernel(std::move(name)); })
      .def(
          "end_kernel",
          [](Self& self, nb::handle grid, nb::handle block, nb::handle cluster, nb::handle shared,
             nb::handle stream, bool cooperative, bool programmatic, int min_blocks,
             int max_threads) {
            ir::Op* launch = self.end_kernel(
                {dimensions(self, grid), dimensions(self, block), dimensions(self, cluster),
                 to_optional_value(shared), to_optional_value(stream)},
                {!cluster.is_none(), cooperative, programmatic, min_blocks, max_threads});
            ir::reserve_dynamic_shared(self, *launch, !shared.is_none());
          },
          "grid"_a, "block"_a, "cluster"_a.none() = nb::none(),
          "shared_bytes"_a.none() = nb::none(), "stream"_a.none() = nb::none(),
          "cooperative"_a = false, "programmatic"_a = false, "min_blocks_per_sm"_a = 0,
          "max_threads"_a = 0)
      .def(
          "finish",
          [](Self& self, nb::handle results) {
            return ModuleHandle{self.finish(to_values(results))};
          },
          "results"_a = nb::tuple());
}

}  // namespace

void bind_builder(nb::module_& module) {
  nb::class_<ModuleHandle>(module, "Module")
      .def(
          "text", [](const ModuleHandle& self, bool sites) { return print(*self.module, sites); },
          "sites"_a = false)
      .def("verify", [](const ModuleHandle& self) { verify(*self.module); });

  nb::class_<OpHandle>(module, "Op")
      .def_prop_ro("index", [](const OpHandle& self) { return handle(self.op->arguments.at(0)); })
      .def_prop_ro("exits", [](const OpHandle& self) { return wrap(self, self.op->exits); })
      .def_prop_ro("continues", [](const OpHandle& self) { return wrap(self, self.op->continues); })
      .def("__hash__",
           [](const OpHandle& self) { return reinterpret_cast<uintptr_t>(self.op) / 8; })
      .def(
          "__eq__", [](const OpHandle& a, const OpHandle& b) { return a.op == b.op; },
          nb::is_operator(), nb::sig("def __eq__(self, other: object, /) -> bool"));

  const nb::class_<ir::Builder::Mark> mark(module, "Mark");

  nb::enum_<ir::ErrorKind>(module, "ErrorKind")
      .value("Layout", ir::ErrorKind::Layout)
      .value("Compile", ir::ErrorKind::Compile)
      .value("Argument", ir::ErrorKind::Argument)
      .value("Fault", ir::ErrorKind::Fault)
      .value("Device", ir::ErrorKind::Device);

  nb::enum_<ir::Role>(module, "Role")
      .value("Value", ir::Role::Value)
      .value("Address", ir::Role::Address)
      .value("Immediate", ir::Role::Immediate)
      .value("AsyncRead", ir::Role::AsyncRead)
      .value("AsyncUpdate", ir::Role::AsyncUpdate);

  nb::enum_<ir::SpecialRegister> special(module, "SpecialRegister");
  int next = 0;
  for (const char* triple : {"Thread", "BlockDim", "Block", "GridDim", "BlockInCluster",
                             "ClusterSize", "Cluster", "ClusterCount"}) {
    for (char axis : {'X', 'Y', 'Z'}) {
      special.value(ir::concat(triple, axis).c_str(), static_cast<ir::SpecialRegister>(next++));
    }
  }
  special.value("ClusterRank", ir::SpecialRegister::ClusterRank)
      .value("Lane", ir::SpecialRegister::Lane);

  nb::class_<Self> builder(module, "Builder");
  builder
      .def(
          "__init__",
          [](Self* self, const std::string& target, std::string name) {
            new (self) Self(ir::Target::parse(target), std::move(name));
          },
          "target"_a, "name"_a)
      .def(
          "__enter__",
          [](Self& self) -> Self& {
            self.outer.push_back(exchange_active_builder(&self));
            return self;
          },
          nb::rv_policy::none)
      .def("__exit__",
           [](Self& self, const nb::args&) {
             if (self.outer.empty()) return;
             exchange_active_builder(self.outer.back());
             self.outer.pop_back();
             if (self.outer.empty()) self.abandon();
           })
      .def_prop_ro("in_kernel", [](Self& self) { return self.in_kernel(); })
      .def_prop_ro("target", [](Self& self) { return self.target().name(); })
      .def_prop_ro("sm", [](Self& self) { return self.target().sm; })
      .def_prop_ro("operation_count", [](Self& self) { return self.module().ops.size(); })
      .def_prop_ro("shared_bytes", [](Self& self) { return self.function().shared_bytes; });
  bind_control_flow(builder);
  bind_functions(builder);
  bind_builder_operations(builder);
  bind_builder_blocks(module, builder);

  // Only a TracingBuilder is ever made active.
  module.def(
      "active_builder", [] { return static_cast<Self*>(active_builder()); }, nb::rv_policy::none,
      nb::sig("def active_builder() -> Builder | None"));
  module.def("builder", [] { return static_cast<Self*>(&python::builder()); }, nb::rv_policy::none);
}

}  // namespace tegula::python
