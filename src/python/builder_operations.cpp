// Binds the builder's operations on values.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "python/builder.hpp"

namespace tegula::python {
namespace {

using namespace nb::literals;
using ir::Opcode;
using ir::Type;
using Self = TracingBuilder;
using Handles = nb::typed<nb::list, ValueHandle>;

/// Applies an operator, a Select or a Fma to each set of like-numbered items of equally long lists.
Handles map(Self& self, Opcode code, const nb::args& lists) {
  std::vector<ir::Values> columns;
  for (nb::handle list : lists) columns.push_back(to_values(list));
  ir::Values results;
  for (size_t i = 0; i < columns.at(0).size(); ++i) {
    ir::Values operands;
    for (const ir::Values& column : columns) operands.push_back(column.at(i));
    const Type type = is_comparison(code) ? ir::Scalar::Bool : operands.back()->type;
    results.push_back(self.emit(code, std::move(operands), {type})[0]);
  }
  return to_handles(results);
}

Handles convert_all(Self& self, nb::handle objects, Type type, bool implicit) {
  ir::Values values = to_values(objects);
  for (auto*& value : values)
    value = implicit ? self.promote(value, type) : self.convert(value, type);
  return to_handles(values);
}

void bind_pure(nb::class_<Self>& builder) {
  auto cast = [&](const char* name, ir::Value* (ir::Builder::*make)(ir::Value*, Type)) {
    builder.def(name, [make](Self& self, nb::handle value, Type type) {
      return handle((self.*make)(to_value(value), type));
    });
  };
  cast("convert", &ir::Builder::convert);
  cast("bitcast", &ir::Builder::bitcast);
  builder.def("promote", [](Self&, nb::handle x, Type type) { return handle(to_value(x, type)); })
      .def("constant", [](Self& self, nb::handle number,
                          Type type) { return handle(self.constant(type, to_bits(number, type))); })
      .def("undefined", [](Self& self, Type type) { return handle(self.undefined(type)); })
      .def("unary", [](Self& self, Opcode code,
                       nb::handle a) { return handle(self.unary(code, to_value(a))); })
      .def("binary",
           [](Self& self, Opcode code, nb::handle a, nb::handle b) {
             return handle(self.binary(code, to_value(a), to_value(b)));
           })
      .def("fma",
           [](Self& self, nb::handle a, nb::handle b, nb::handle c) {
             return handle(self.fma(to_value(a), to_value(b), to_value(c)));
           })
      .def("select",
           [](Self& self, nb::handle condition, nb::handle a, nb::handle b) {
             return handle(self.select(to_value(condition), to_value(a), to_value(b)));
           })
      .def("pack",
           [](Self& self, nb::handle pieces) { return handle(self.pack(to_values(pieces))); })
      .def("extract", [](Self& self, nb::handle whole, int index,
                         Type type) { return handle(self.extract(to_value(whole), index, type)); })
      .def("math",
           [](Self& self, std::string name, bool fast, nb::handle operands) {
             return handle(self.math({std::move(name), fast}, to_values(operands)));
           })
      .def("claim",
           [](Self& self, nb::handle value, int64_t divisor, std::string reason) {
             return handle(self.claim(to_value(value), divisor, std::move(reason)));
           })
      .def("special",
           [](Self& self, ir::SpecialRegister which) { return handle(self.special(which)); })
      .def("pointer_add",
           [](Self& self, nb::handle pointer, nb::handle bytes) {
             return handle(self.pointer_add(to_value(pointer), to_value(bytes)));
           })
      .def("space_cast",
           [](Self& self, nb::handle pointer, ir::Space space) {
             return handle(self.space_cast(to_value(pointer), space));
           })
      .def("map", map)
      .def("convert_all", convert_all, "values"_a, "type"_a, "implicit"_a = false);
}

void bind_memory(nb::class_<Self>& builder) {
  auto allocator = [&](const char* name, ir::Value* (ir::Builder::*allocate)(ir::Allocation)) {
    builder.def(
        name,
        [allocate](Self& self, std::string name, Type element, int64_t bytes, int64_t alignment) {
          return handle((self.*allocate)({std::move(name), element.scalar, bytes, alignment}));
        },
        "name"_a, "element"_a, "bytes"_a, "alignment"_a);
  };
  allocator("allocate", &ir::Builder::allocate);
  allocator("allocate_shared", &ir::Builder::allocate_shared);
  builder
      .def(
          "load",
          [](Self& self, nb::handle pointer, Type type, std::string ordering, std::string hints) {
            ir::Access access{.ordering = std::move(ordering), .hints = std::move(hints)};
            return handle(self.gather(type, {to_value(pointer)}, {}, {}, std::move(access))[0]);
          },
          "pointer"_a, "type"_a, "ordering"_a = "", "hints"_a = "")
      .def(
          "store",
          [](Self& self, nb::handle pointer, nb::handle value, std::string ordering,
             std::string hints) {
            ir::Access access{.ordering = std::move(ordering), .hints = std::move(hints)};
            self.scatter({to_value(pointer)}, {to_value(value)}, {}, std::move(access));
          },
          "pointer"_a, "value"_a, "ordering"_a = "", "hints"_a = "");
}

}  // namespace

void bind_builder_operations(nb::class_<Self>& builder) {
  bind_pure(builder);
  bind_memory(builder);
  builder
      .def(
          "instruction",
          [](Self& self, std::string name, std::string text, nb::handle operands,
             const std::vector<Type>& results, std::vector<ir::Role> roles, std::vector<int> ties,
             nb::handle predicate, bool reads, bool writes, bool convergent, int sm,
             bool hopper_only, int ptx_version) -> Handles {
            const ir::Values values = to_values(operands);
            if (roles.empty()) roles.assign(values.size(), ir::Role::Value);
            return to_handles(self.instruction(
                {std::move(name), std::move(text), std::move(roles), std::move(ties),
                 ir::Effects{reads, writes, convergent}, sm, hopper_only, ptx_version},
                values, results, to_optional_value(predicate)));
          },
          "name"_a, "text"_a, "operands"_a = nb::tuple(), "results"_a = nb::tuple(),
          "roles"_a = nb::tuple(), "ties"_a = nb::tuple(), "predicate"_a.none() = nb::none(),
          "reads"_a = true, "writes"_a = true, "convergent"_a = true, "sm"_a = 80,
          "hopper_only"_a = false, "ptx_version"_a = 70)
      .def("print", [](Self& self, std::string format,
                       nb::handle values) { self.print(std::move(format), to_values(values)); })
      .def("require",
           [](Self& self, nb::handle condition, std::string format) {
             self.emit(Opcode::Check, {to_value(condition, ir::Scalar::Bool)}, {}, 1,
                       ir::attach(ir::Message{std::move(format)}));
           })
      .def(
          "check",
          [](Self& self, nb::handle condition, std::string format, nb::handle values,
             ir::ErrorKind kind) {
            self.check(to_value(condition, ir::Scalar::Bool), {std::move(format), kind},
                       to_values(values));
          },
          "condition"_a, "format"_a, "values"_a = nb::tuple(), "kind"_a = ir::ErrorKind::Fault);
}

}  // namespace tegula::python
