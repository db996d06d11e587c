#include "python/effects.hpp"

#include <utility>

#include "runtime/simulation.hpp"

namespace tegula::python {
namespace {

using namespace nb::literals;
using ir::concat;

/// Owns a reference, which whoever set it takes back.
PyObject*& interceptor() {
  static thread_local PyObject* function = nullptr;
  return function;
}

Framework framework_of(nb::handle tensor) {
  return tensor.is_valid() ? info_of(tensor).framework : Framework::Other;
}

/// The functions of PyTorch that every launch calls, which are its C ones, to save time.
struct Torch {
  nb::handle is_negated, increment_version, tracks_versions;
};
const Torch& torch() {
  // Python code runs meanwhile, so a guarded initialisation could wait for the lock for ever.
  static Torch found;
  if (!found.tracks_versions.is_valid()) {
    const nb::object functions = framework_hook("torch_functions")();
    auto item = [&](int index) { return nb::object(functions[index]).release(); };
    found = {item(0), item(1), item(2)};
  }
  return found;
}

nb::list views_of(const Call& call, std::span<const size_t> indices) {
  nb::list views;
  for (size_t i : indices) {
    const Owner& owner = call.values.owners[i];
    const TensorView view{call.values.arguments[i], owner.tensor, owner.capsule};
    if (view.argument.device == runtime::kNowhere) continue;
    views.append(nb::make_tuple(call.executable->signature().name(i).c_str(), view));
  }
  return views;
}

}  // namespace

bool is_intercepted() { return interceptor() != nullptr; }

bool interceptor_allows(nb::object keeper, const runtime::Executable& executable,
                        const Values& values) {
  return nb::cast<bool>(nb::borrow(interceptor())(Call{std::move(keeper), &executable, values}));
}

void check_readable(nb::handle tensor, const std::string& name) {
  if (framework_of(tensor) != Framework::Torch || !torch().is_negated(tensor).is(Py_True)) return;
  throw ir::Error(ir::ErrorKind::Argument,
                  concat('`', name, "` is a lazily negated view, whose memory lacks the sign\n",
                         "hint: use `.resolve_neg()`"));
}

void check_effects(const runtime::Executable& executable, const Values& values) {
  const runtime::Signature& signature = executable.signature();
  for (size_t i = 0; i < values.owners.size(); ++i) {
    if (values.owners[i].tensor.is_valid())
      check_readable(values.owners[i].tensor, signature.name(i));
  }
  for (size_t i : executable.writes().arguments) {
    const runtime::Argument& argument = values.arguments[i];
    if (argument.empty()) continue;
    const std::string& function = executable.module().host().name;
    if (framework_of(values.owners[i].tensor) == Framework::Jax) {
      framework_hook("warn_of_jax_write")(function.c_str(), signature.name(i).c_str());
    }
    // The simulator finds the very access, and lets a kernel pass that makes none.
    if (!argument.read_only || argument.device == runtime::kCpu || runtime::checking()) continue;
    throw ir::Error(ir::ErrorKind::Argument, concat('`', function, "` may write to `",
                                                    signature.name(i), "`, which is read-only"));
  }
}

void announce_writes(const runtime::Executable& executable, const Values& values) {
  for (size_t i : executable.writes().arguments) {
    const nb::handle tensor = values.owners[i].tensor;
    if (framework_of(tensor) != Framework::Torch) continue;
    if (!torch().tracks_versions().is(Py_True)) return;
    torch().increment_version(nb::make_tuple(tensor));
  }
}

void bind_effects(nb::module_& module) {
  nb::enum_<Framework>(module, "Framework")
      .value("Other", Framework::Other)
      .value("Torch", Framework::Torch)
      .value("Jax", Framework::Jax);

  using Self = const Call&;
  nb::class_<Call>(module, "Call")
      .def_prop_ro("name",
                   [](Self self) { return nb::str(self.executable->module().host().name.c_str()); })
      .def_prop_ro(
          "written", [](Self self) { return views_of(self, self.executable->writes().arguments); },
          "The name and the view of each tensor that it may write.")
      .def_prop_ro("tensors",
                   [](Self self) {
                     std::vector<size_t> all(self.values.arguments.size());
                     for (size_t i = 0; i < all.size(); ++i) all[i] = i;
                     return views_of(self, all);
                   })
      .def_prop_ro("writes_elsewhere",
                   [](Self self) { return self.executable->writes().elsewhere; })
      .def_prop_ro("has_results",
                   [](Self self) { return !self.executable->program().result_types().empty(); });

  auto to_object = [](PyObject* function) { return function ? nb::borrow(function) : nb::none(); };
  module.def("interceptor", [=] { return to_object(interceptor()); });
  module.def(
      "set_interceptor",
      [](nb::object function) {
        PyObject* given = function.is_none() ? nullptr : function.release().ptr();
        Py_XDECREF(std::exchange(interceptor(), given));
      },
      "function"_a.none());
}

}  // namespace tegula::python
