#include "python/values.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "ir/semantics.hpp"

namespace tegula::python {
namespace {

using ir::Scalar;
using ir::Type;

thread_local ir::Builder* active = nullptr;

/// Where Python leaves the objects that the bindings call back.
nb::handle hooks(nb::handle initial = {}) {
  static const nb::handle dictionary = initial;
  return dictionary;
}

[[noreturn]] void fail(std::string message) {
  throw ir::Error(ir::ErrorKind::Compile, std::move(message));
}

bool is_python_number(nb::handle object) {
  return PyLong_Check(object.ptr()) || PyFloat_Check(object.ptr());
}

/// A Python `bool`, `int` or `float`, for those and for NumPy's scalars.
nb::object plain_number(nb::handle object) {
  if (is_python_number(object)) return nb::borrow(object);
  if (nb::hasattr(object, "item") && nb::hasattr(object, "ndim") &&
      nb::cast<int>(object.attr("ndim")) == 0) {
    if (nb::object item = object.attr("item")(); is_python_number(item)) return item;
  }
  fail(ir::concat("a number is needed here, not a ", nb::inst_name(object).c_str()));
}

/// The narrowest type of Bool, I64, U64 and F64 that holds a Python number, and its bits.
std::pair<Type, uint64_t> exactly(nb::handle object) {
  const nb::object number = plain_number(object);
  if (PyBool_Check(number.ptr())) return {Scalar::Bool, number.ptr() == Py_True};
  if (PyFloat_Check(number.ptr())) {
    return {Scalar::F64, ir::from_double(Scalar::F64, PyFloat_AsDouble(number.ptr()))};
  }
  if (int64_t value = 0; nb::try_cast(number, value)) return {Scalar::I64, value};
  if (uint64_t value = 0; nb::try_cast(number, value)) return {Scalar::U64, value};
  fail(ir::concat(nb::str(number).c_str(), " does not fit in 64 bits"));
}

void bind_types(nb::module_& module) {
  nb::enum_<Scalar> scalar(module, "Scalar");
  const char* names[] = {"Bool", "I8",   "I16", "I32", "I64",  "U8",   "U16",     "U32",      "U64",
                         "F16",  "BF16", "F32", "F64", "E4M3", "E5M2", "Pointer", "TensorMap"};
  static_assert(std::size(names) == ir::kScalarCount);
  for (int i = 0; i < ir::kScalarCount; ++i) scalar.value(names[i], static_cast<Scalar>(i));

  nb::enum_<ir::Space>(module, "Space")
      .value("Generic", ir::Space::Generic)
      .value("Global", ir::Space::Global)
      .value("Shared", ir::Space::Shared)
      .value("Cluster", ir::Space::Cluster)
      .value("Register", ir::Space::Register);

  nb::enum_<ir::Opcode> opcode(module, "Opcode");
  for (int i = 0; i < ir::kOpcodeCount; ++i) {
    const auto code = static_cast<ir::Opcode>(i);
    const nb::object title = nb::cast(std::string(info(code).name)).attr("title")();
    opcode.value(nb::str(title.attr("replace")("_", "")).c_str(), code);
  }

  nb::class_<Type>(module, "Type")
      .def(nb::init_implicit<Scalar>())
      .def_static("pointer", &Type::pointer)
      .def_ro("scalar", &Type::scalar)
      .def_ro("space", &Type::space)
      .def_prop_ro("shape", [](Type type) { return nb::tuple(nb::cast(type.shape.extents())); })
      .def_prop_ro("element", &Type::element)
      .def("block",
           [](Type type, const std::vector<int64_t>& shape) { return type.with(ir::Shape(shape)); })
      .def_prop_ro("bits", &Type::bits)
      .def_prop_ro("bytes", &Type::bytes)
      .def_prop_ro("name", [](Type type) { return ir::name(type); })
      .def("__repr__", [](Type type) { return ir::name(type); })
      .def("__hash__",
           [](Type type) {
             return int64_t(type.shape.code()) * 256 + int64_t(type.scalar) * 8 + int(type.space);
           })
      .def(
          "__eq__", [](Type a, Type b) { return a == b; }, nb::is_operator(),
          nb::sig("def __eq__(self, other: object, /) -> bool"));
}

}  // namespace

ir::Builder* exchange_active_builder(ir::Builder* builder) {
  return std::exchange(active, builder);
}

ir::Builder* active_builder() { return active; }

ir::Builder& builder() {
  if (!active) fail("this can be used only inside a @jit or @kernel function");
  return *active;
}

ir::Value* find_value(nb::handle object) {
  if (is_python_number(object)) return nullptr;
  ValueHandle* handle = nullptr;
  nb::object inner = nb::borrow(object);
  if (!nb::isinstance<ValueHandle>(object)) inner = nb::getattr(object, "_value", nb::none());
  if (!nb::try_cast(inner, handle) || !handle) return nullptr;
  const ir::Value* value = handle->value;
  if (value->is_constant()) return active ? active->use(handle->value) : handle->value;
  if (!value->module->builder) fail("this run-time value belongs to a compilation that has ended");
  return handle->value;
}

ir::Value* to_value(nb::handle object) {
  if (ir::Value* value = find_value(object)) return value;
  auto [type, bits] = exactly(object);
  if (type == Scalar::F64) return to_value(object, Scalar::F32);
  const bool is_small = type == Scalar::I64 && ir::fits(Scalar::I32, static_cast<int64_t>(bits));
  return builder().constant(is_small ? Scalar::I32 : type, bits);
}

ir::Value* to_value(nb::handle object, Type type) {
  if (ir::Value* value = find_value(object)) return builder().promote(value, type);
  return builder().constant(type, to_bits(object, type));
}

ir::Values to_values(nb::handle sequence) {
  ir::Values values;
  for (nb::handle item : sequence) values.push_back(to_value(item));
  return values;
}

uint64_t to_bits(nb::handle number, Type type) {
  if (type.is_float() && PyLong_Check(number.ptr()) &&
      nb::cast<int>(number.attr("bit_length")()) > 63) {
    return ir::from_double(type, nb::cast<double>(nb::float_(number)));
  }
  const auto [from, bits] = exactly(number);
  return ir::convert(from, type, bits);
}

nb::object to_number(Type type, uint64_t bits) {
  if (type.is_bool()) return nb::bool_(bits != 0);
  if (type.is_float()) return nb::float_(ir::to_double(type, bits));
  return type.is_signed() ? nb::int_(static_cast<int64_t>(bits)) : nb::int_(bits);
}

nb::object to_handle(ir::Value* value) {
  return nb::cast(ValueHandle{value, value->module->shared_from_this()});
}

nb::list to_handles(const ir::Values& values) {
  nb::list handles;
  for (ir::Value* value : values) handles.append(to_handle(value));
  return handles;
}

nb::object to_scalar(ir::Value* value) { return hooks()["scalar"](to_handle(value)); }

void bind_values(nb::module_& module) {
  bind_types(module);
  const nb::dict dictionary;
  module.attr("_hooks") = dictionary;
  hooks(dictionary);
  module.def("set_scalar_factory", [](const nb::callable& make) { hooks()["scalar"] = make; });

  nb::class_<ValueHandle>(module, "Value")
      .def_prop_ro("type", [](const ValueHandle& self) { return self.value->type; })
      .def_prop_ro("id", [](const ValueHandle& self) { return self.value->id; })
      .def_prop_ro(
          "constant",
          [](const ValueHandle& self) {
            const ir::Value& value = *self.value;
            return value.is_constant() ? to_number(value.type, value.bits) : nb::none();
          },
          nb::for_getter(nb::sig("def constant(self, /) -> typing.Any")))
      .def_prop_ro("in_scope",
                   [](const ValueHandle& self) {
                     return self.value->is_constant() || (active && active->in_scope(self.value));
                   })
      .def("__hash__", [](const ValueHandle& self) { return self.value->id; })
      .def(
          "__eq__", [](const ValueHandle& a, const ValueHandle& b) { return a.value == b.value; },
          nb::is_operator(), nb::sig("def __eq__(self, other: object, /) -> bool"));

  module.def("shared_capacity",
             [](const std::string& target) { return ir::Target::parse(target).shared_capacity(); });
  module.def("common_type", [](Type a, Type b) { return ir::common_type(a.scalar, b.scalar); });
  module.def(
      "convert_number",
      [](nb::handle number, Type from, Type to) {
        return to_number(to, ir::convert(from, to, to_bits(number, from)));
      },
      nb::sig("def convert_number(number: float, source: Type | Scalar, target: Type | Scalar, /)"
              " -> typing.Any"));
  module.def(
      "evaluate",
      [](ir::Opcode code, Type type, const nb::args& numbers) {
        std::vector<uint64_t> operands;
        for (nb::handle number : numbers) operands.push_back(to_bits(number, type));
        const bool compares = ir::is_comparison(code);
        if ((!compares && !ir::is_arithmetic(code)) || operands.size() != ir::arity(code)) {
          fail(ir::concat("`", info(code).name, "` cannot take ", operands.size(), " numbers"));
        }
        const Type result = compares ? Scalar::Bool : type;
        const auto bits = ir::evaluate(code, type, result, operands);
        if (!bits) PyErr_SetString(PyExc_ZeroDivisionError, "integer division by zero");
        return bits ? to_number(result, *bits) : throw nb::python_error();
      },
      nb::sig("def evaluate(code: Opcode, type: Type | Scalar, /, *numbers: float) -> typing.Any"));
}

}  // namespace tegula::python
