// Binds the builder's operations on blocks.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "ir/typing.hpp"
#include "python/builder.hpp"

namespace tegula::python {
namespace {

using namespace nb::literals;
using ir::Opcode;
using ir::Type;
using Self = TracingBuilder;
using Handles = nb::typed<nb::list, ValueHandle>;

void bind_enums(nb::module_& module) {
  using Application = ir::Application::Kind;
  nb::enum_<Application>(module, "Application")
      .value("Map", Application::Map)
      .value("Reduce", Application::Reduce)
      .value("Scan", Application::Scan);
  using Precision = ir::Product::Precision;
  nb::enum_<Precision>(module, "Precision")
      .value("Ieee", Precision::Ieee)
      .value("Tf32", Precision::Tf32)
      .value("Tf32x3", Precision::Tf32x3)
      .value("Bf16x3", Precision::Bf16x3)
      .value("Bf16x6", Precision::Bf16x6);
  using Hint = ir::BlockHint::Kind;
  nb::enum_<Hint>(module, "Hint")
      .value("Multiple", Hint::Multiple)
      .value("Contiguous", Hint::Contiguous)
      .value("Constant", Hint::Constant);
}

/// Takes (pointers, mask, values...).
ir::Values access(Self& self, Opcode code, nb::handle objects, ir::Attribute attribute) {
  ir::Values operands = to_values(objects);
  std::vector<Type> results;
  if (code != Opcode::BlockStore) {
    results.push_back(operands.at(2)->type.with(ir::common_shape(operands).value_or(ir::Shape())));
  }
  return self.emit(code, std::move(operands), results, 0, ir::attach(std::move(attribute)));
}

void bind_memory(nb::class_<Self>& builder) {
  builder
      .def(
          "block_load",
          [](Self& self, nb::handle operands, std::string ordering, std::string hints) {
            const ir::Access how{.ordering = std::move(ordering), .hints = std::move(hints)};
            return handle(access(self, Opcode::BlockLoad, operands, how)[0]);
          },
          "operands"_a, "ordering"_a = "", "hints"_a = "")
      .def(
          "block_store",
          [](Self& self, nb::handle operands, std::string hints) {
            access(self, Opcode::BlockStore, operands, ir::Access{.hints = std::move(hints)});
          },
          "operands"_a, "hints"_a = "")
      .def("block_atomic",
           [](Self& self, nb::handle operands, std::string name, std::string semantics,
              std::string scope) {
             const ir::Atomic how{std::move(name), std::move(semantics), std::move(scope)};
             return handle(access(self, Opcode::BlockAtomic, operands, how)[0]);
           })
      .def("barrier", [](Self& self) { self.emit(Opcode::Barrier, {}, {}); });
}

void bind_structure(nb::class_<Self>& builder) {
  builder
      .def(
          "open_apply",
          [](Self& self, ir::Application::Kind kind, nb::handle operands, int axis,
             int pack) -> Handles {
            return to_handles(self.open_apply({kind, axis, pack}, to_values(operands))->arguments);
          },
          "kind"_a, "operands"_a, "axis"_a = 0, "pack"_a = 1)
      .def("close_apply",
           [](Self& self, nb::handle values) -> Handles {
             return to_handles(self.close_apply(to_values(values)));
           })
      .def("set_stages",
           [](Self&, const OpHandle& loop, int stages) {
             loop.op->attribute = ir::attach(ir::LoopOptions{stages});
           })
      .def(
          "end_block_kernel",
          [](Self& self, nb::handle grid, int warps, int stages, nb::handle stream,
             bool cooperative, bool programmatic, int max_registers, bool fuses_floats) {
            ir::LaunchShape shape{.stream = to_optional_value(stream)};
            const ir::Values sizes = to_values(grid);
            std::copy_n(sizes.begin(), std::min<size_t>(sizes.size(), 3), shape.grid.begin());
            shape.block[0] = self.integer(int64_t{32} * warps);
            self.end_kernel(shape, {.cooperative = cooperative,
                                    .programmatic = programmatic,
                                    .max_registers = max_registers,
                                    .warps = warps,
                                    .stages = stages,
                                    .fuses_floats = fuses_floats});
          },
          "grid"_a, "warps"_a = 4, "stages"_a = 3, "stream"_a.none() = nb::none(),
          "cooperative"_a = false, "programmatic"_a = false, "max_registers"_a = 0,
          "fuses_floats"_a = true);
}

}  // namespace

void bind_builder_blocks(nb::module_& module, nb::class_<Self>& builder) {
  bind_enums(module);
  bind_memory(builder);
  bind_structure(builder);
  builder
      .def(
          "block",
          [](Self& self, Opcode code, nb::handle operands, Type result, int64_t immediate) {
            return handle(self.block(code, to_values(operands), result, immediate));
          },
          "code"_a, "operands"_a, "result"_a, "immediate"_a = 0)
      .def("hint",
           [](Self& self, nb::handle object, ir::BlockHint::Kind kind, int axis, int64_t number,
              int unit) {
             ir::Value* value = to_value(object);
             const ir::BlockHint hint{kind, axis, unit, number};
             return handle(self.block(Opcode::Hint, {value}, value->type, hint.pack()));
           })
      .def("dot", [](Self& self, nb::handle a, nb::handle b, nb::handle c,
                     ir::Product::Precision precision, int imprecise_depth) {
        ir::Value* sums = to_value(c);
        return handle(self.emit(Opcode::Dot, {to_value(a), to_value(b), sums}, {sums->type}, 0,
                                ir::attach(ir::Product{precision, imprecise_depth}))[0]);
      });
}

}  // namespace tegula::python
