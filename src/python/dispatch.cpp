// Binds compiled functions, and the memory cache that finds one for a call of a jit function.
#include "python/dispatch.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "python/builder.hpp"
#include "python/caller.hpp"
#include "python/effects.hpp"
#include "runtime/executable.hpp"
#include "runtime/nvrtc.hpp"
#include "runtime/simulation.hpp"

namespace tegula::python {
namespace {

using namespace nb::literals;

int traverse_defaults(const Parameters& parameters, visitproc visit, void* arg) {
  for (const Parameter& parameter : parameters.list) Py_VISIT(parameter.fallback.ptr());
  return 0;
}

int traverse_patterns(const std::vector<Pattern>& patterns, visitproc visit, void* arg) {
  for (const Pattern& pattern : patterns) {
    Py_VISIT(pattern.shown.ptr());
    if (const int stop = traverse_key(pattern.constant, visit, arg)) return stop;
    if (const int stop = traverse_patterns(pattern.parts, visit, arg)) return stop;
  }
  return 0;
}

runtime::Executable compile(const Declarations& declarations, const ModuleHandle& traced,
                            const runtime::CompileOptions& options) {
  return without_gil([&] {
    return runtime::Executable(*traced.module, declarations.signature, compile_cuda, options);
  });
}

class Compiled {
 public:
  /// `shape_results` makes the function's result from a list of numbers; None if it has none.
  Compiled(const Declarations& declarations, const ModuleHandle& traced, bool line_info,
           nb::object shape_results)
      : executable(compile(declarations, traced, {line_info})),
        parameters_(declarations.parameters),
        patterns_(declarations.patterns),
        shape_results_(std::move(shape_results)) {}

  nb::object operator()(nb::handle, const nb::tuple& positional, nb::handle keywords) const {
    if (active_builder()) {
      throw ir::Error(ir::ErrorKind::Compile,
                      "a compiled function cannot be called from a function that is being "
                      "compiled\nhint: call the @jit function itself");
    }
    Values values(patterns_.size());
    match_arguments(parameters_, patterns_, executable.signature(),
                    parameters_.arrange(positional, keywords), values);
    return run(values);
  }

  nb::object run(const Values& values) const {
    if (!admit(*this, executable, values)) return nb::none();
    std::vector<uint64_t> results;
    auto call = [&](runtime::Caller& caller) {
      results = executable.call(values.arguments, caller);
    };
    with_caller(values, std::ref(call));
    announce_writes(executable, values);
    if (shape_results_.is_none()) return nb::none();
    nb::list numbers;
    for (size_t i = 0; i < results.size(); ++i) {
      numbers.append(to_number(executable.program().result_types()[i], results[i]));
    }
    return shape_results_(numbers);
  }

  /// An object that was an argument may be where this is kept.
  int traverse(visitproc visit, void* arg) const {
    Py_VISIT(shape_results_.ptr());
    const int stop = traverse_defaults(parameters_, visit, arg);
    return stop ? stop : traverse_patterns(patterns_, visit, arg);
  }
  /// It never changes, so every cycle through it has a part that can be cleared.
  static void clear() {}

  runtime::Executable executable;

 private:
  Parameters parameters_;
  std::vector<Pattern> patterns_;
  nb::object shape_results_;
};

/// Its Python subclass has `_parameters()`, `_inline(*args, **kwargs)`, and `_specialize(values,
/// watched, target)`, which gives a Compiled and the `Guards` under which that is valid.
class Dispatcher {
 public:
  nb::object operator()(nb::handle self, const nb::tuple& positional, nb::handle keywords) {
    if (active_builder()) {
      const nb::object function = self.attr("_inline");
      PyObject* result = PyObject_Call(function.ptr(), positional.ptr(), keywords.ptr());
      return result ? nb::steal(result) : throw nb::python_error();
    }
    if (!parameters_) {
      auto found = nb::cast<Parameters>(self.attr("_parameters")());
      if (!parameters_) parameters_ = std::move(found);
    }
    const nb::tuple arranged = parameters_->arrange(positional, keywords);
    Key key;
    key.words.reserve(64);
    Values values(arranged.size());
    read_arguments(*parameters_, arranged, false, key, values);
    const ir::Target target = runtime::target_for(values.device());
    key.words.push_back(target.sm);

    auto entry = compilations_.find(key);
    if (!entry) {
      const nb::object made = self.attr("_specialize")(arranged, key.watched, target.name());
      entry = compilations_.add(
          {std::move(key), made[0], made[1], &nb::cast<const Compiled&>(made[0])});
    }
    return entry->function->run(values);
  }

  int traverse(visitproc visit, void* arg) const {
    const int stop = parameters_ ? traverse_defaults(*parameters_, visit, arg) : 0;
    return stop ? stop : compilations_.traverse(visit, arg);
  }
  void clear() { compilations_.clear(); }

 private:
  std::optional<Parameters> parameters_;
  Compilations<const Compiled> compilations_{256};
};

/// For `cute.compile`: the objects that a trace may watch, and the target that the arguments imply.
nb::tuple inspect_arguments(const Parameters& parameters, const nb::tuple& arranged) {
  Key key;
  Values values(arranged.size());
  read_arguments(parameters, arranged, true, key, values);
  const auto chosen =
      values.device() == runtime::kNowhere ? runtime::chosen_target() : std::nullopt;
  return nb::make_tuple(key.watched,
                        (chosen ? *chosen : runtime::target_for(values.device())).name());
}

}  // namespace

std::string compile_cuda(const std::string& source) {
  const auto [library, cache] = with_gil([] {
    return std::pair(nb::cast<std::string>(framework_hook("nvrtc_path")()),
                     runtime::DiskCache::from_environment());
  });
  return runtime::compile_cuda(source, library, cache);
}

void bind_dispatch(nb::module_& module) {
  nb::class_<Parameters>(module, "Parameters")
      .def(nb::init<std::string, nb::handle>(), "function"_a, "descriptions"_a)
      .def("arrange", [](const Parameters& self, const nb::tuple& positional,
                         const nb::dict& keywords) { return self.arrange(positional, keywords); })
      .def("inspect", inspect_arguments);

  nb::class_<Declarations>(module, "Declarations")
      .def(nb::init<const Parameters&, const nb::tuple&, nb::handle>())
      .def_ro("traced", &Declarations::traced);

  nb::class_<Compiled>(
      module, "Compiled",
      caching_slots<Compiled>({Py_tp_call, reinterpret_cast<void*>(call_slot<Compiled>)}))
      .def(nb::init<const Declarations&, const ModuleHandle&, bool, nb::object>(), "declarations"_a,
           "traced"_a, "line_info"_a, "shape_results"_a.none())
      .def_ro("_executable", &Compiled::executable)
      .def_prop_ro("target", [](Compiled& self) { return self.executable.module().target.name(); })
      .def_prop_ro("ir", [](Compiled& self) { return ir::print(self.executable.module()); })
      .def("_kernels", [](Compiled& self) {
        nb::list kernels;
        for (const runtime::Kernel& kernel : self.executable.kernels()) {
          kernels.append(
              nb::make_tuple(kernel.code->entry, kernel.code->text, kernel.shared_bytes));
        }
        return kernels;
      });

  nb::class_<Dispatcher>(
      module, "Dispatcher",
      caching_slots<Dispatcher>({Py_tp_call, reinterpret_cast<void*>(call_slot<Dispatcher>)}))
      .def(nb::init<>());

  module.def(
      "skip_python_call",
      [](const nb::type_object& type) {
        auto* derived = reinterpret_cast<PyTypeObject*>(type.ptr());
        derived->tp_call = derived->tp_base->tp_call;
      },
      "Makes Python go straight to the `__call__` of a class's base. Its own, which must mean "
      "the same, is left for tools that read bytecode.");
  module.def("write_late_output", write_late_output, "finish"_a);
}

}  // namespace tegula::python
