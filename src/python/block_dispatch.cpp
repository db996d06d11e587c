// Binds block-level kernels: the launcher that finds a compilation, and a compilation itself.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "ir/resources.hpp"
#include "python/block_arguments.hpp"
#include "python/builder.hpp"
#include "python/caller.hpp"
#include "python/dispatch.hpp"
#include "python/effects.hpp"
#include "runtime/executable.hpp"
#include "runtime/gpu.hpp"
#include "runtime/writes.hpp"

namespace tegula::python {
namespace {

using namespace nb::literals;
using ir::concat;

/// Runs `work`, and gives Python its own exception for a lack of resources.
template <class Work>
void within_resources(const Work& work) {
  try {
    work();
  } catch (const ir::OutOfResources& error) {
    const nb::object exception =
        nb::module_::import_("tegula.triton.runtime.errors")
            .attr("OutOfResources")
            .attr("_from")(to_exception(error), error.required, error.limit, error.resource);
    PyErr_SetObject(exception.type().ptr(), exception.ptr());
    throw nb::python_error();
  }
}

/// The run-time values of a launch. The last four are the grid's sizes and the stream.
struct BlockSignature {
  /// Gives the active builder's host function its parameters.
  nb::list declare() {
    ir::Values declared;
    for (const Slot& slot : slots) {
      declared.push_back(signature.declare(builder(), slot.type, slot.facts).value);
    }
    return to_handles(declared);
  }

  std::vector<Slot> slots;
  runtime::Signature signature;
};

/// A trace, which is compiled when that is first needed, while Python's other threads go on.
class BlockKernel {
 public:
  BlockKernel(const BlockSignature& declared, const ModuleHandle& traced, runtime::Device device)
      : signature_(declared.signature), traced_(traced.module), device_(device) {}

  /// Threads that ask at once each compile it. A lock could be left held in a forked child.
  const runtime::Executable& executable() {
    if (executable_) return *executable_;
    within_resources([&] {
      if (failure_) std::rethrow_exception(failure_);
      const runtime::CompileOptions options{.device = device_};
      try {
        auto made = without_gil([&] {
          return std::make_unique<runtime::Executable>(*traced_, signature_, compile_cuda, options);
        });
        if (!executable_) executable_ = std::move(made);
      } catch (const ir::Error& error) {
        if (error.kind == ir::ErrorKind::Compile) failure_ = std::current_exception();
        throw;
      }
    });
    return *executable_;
  }

  const runtime::Kernel& kernel() {
    const std::vector<runtime::Kernel>& kernels = executable().kernels();
    if (kernels.empty()) throw ir::Error(ir::ErrorKind::Compile, "this launch has no kernel");
    return kernels.front();
  }

  void run(const Values& values) {
    const runtime::Executable& compiled = executable();
    if (!admit(*this, compiled, values)) return;
    auto call = [&](runtime::Caller& caller) {
      try {
        compiled.call(values.arguments, caller);
      } catch (ir::Error& error) {
        // The launch's own line is that of the definition, but its caller is the one to blame.
        if (error.site == kernel().site) error.site = nullptr;
        throw;
      }
    };
    within_resources([&] { with_caller(values, std::ref(call)); });
    announce_writes(compiled, values);
  }

  /// Gives its registers, the bytes that it spills, and the most threads that a block can have.
  nb::tuple load(runtime::Device device) {
    runtime::Gpu& gpu = runtime::Gpu::at(device);
    const runtime::Kernel& first = kernel();
    const auto cache = runtime::DiskCache::from_environment();
    without_gil([&] {
      const runtime::Gpu::Scope scope(gpu);
      for (const runtime::Kernel& each : executable_->kernels()) gpu.load(each, cache);
    });
    const runtime::LoadedKernel& loaded = *first.forms->loaded(device);
    return nb::make_tuple(loaded.registers, loaded.local_bytes, loaded.most_threads);
  }

  const ir::Module& traced() const { return *traced_; }
  runtime::Writes writes() const { return runtime::find_writes(*traced_, signature_); }

 private:
  runtime::Signature signature_;
  std::shared_ptr<const ir::Module> traced_;
  runtime::Device device_;
  std::exception_ptr failure_;
  std::unique_ptr<const runtime::Executable> executable_;
};

/// Arguments as Python's vectorcall passes them.
struct Given {
  std::span<PyObject* const> positional;
  PyObject* const* keywords;
  PyObject* names;  ///< a tuple with one for each keyword, or null
};

class BlockLauncher {
 public:
  /// A parameter is `(name, meaning, specializes, specializes_alignment)`, and then its default if
  /// it has one. `specialize(signature, descriptions, options, watched, target, device)` gives an
  /// object with a BlockKernel as its `_kernel`, and the `Guards` under which that is valid.
  BlockLauncher(std::string function, nb::handle parameters, nb::handle options,
                nb::object specialize)
      : function_(std::move(function)), specialize_(std::move(specialize)) {
    for (nb::handle given : parameters) {
      places_[given[0]] = parameters_.size();
      parameters_.push_back({given[0], to_annotation(given[1]), nb::cast<bool>(given[2]),
                             nb::cast<bool>(given[3]),
                             nb::len(given) > 4 ? nb::object(given[4]) : nb::object()});
    }
    for (nb::handle name : options) {
      option_places_[name] = options_.size();
      options_.push_back(nb::borrow(name));
    }
  }

  /// Takes the grid and then the arguments. Gives the compilation that it launched.
  nb::object launch(Given given) {
    if (given.positional.empty()) refuse("needs a grid");
    nb::object grid = nb::borrow(given.positional[0]);
    given.positional = given.positional.subspan(1);
    // Python code may launch again meanwhile, so the spare is taken away.
    std::unique_ptr<Scratch> scratch = spare_ ? std::move(spare_) : new_scratch();
    auto& [arranged, reader] = *scratch;
    arrange(given, arranged);
    if (PyCallable_Check(grid.ptr())) grid = grid(by_name(arranged));
    const auto entry = find(arranged, reader);
    reader.set_grid(grid);
    entry->function->run(reader.values);
    reader.reset(false);
    spare_ = std::move(scratch);
    return entry->compiled;
  }

  /// The compilation for these arguments, which may be only traced so far, and the tensor or None
  /// behind each of its run-time values.
  nb::object prepare(Given given) {
    Arranged arranged;
    arrange(given, arranged);
    BlockReader reader(parameters_.size());
    const auto entry = find(arranged, reader);
    nb::list tensors;
    for (size_t i = 0; i < reader.values.arguments.size(); ++i) {
      const runtime::Argument& argument = reader.values.arguments[i];
      const Owner& owner = reader.values.owners[i];
      tensors.append(argument.device == runtime::kNowhere
                         ? nb::none()
                         : nb::cast(TensorView{argument, owner.tensor, owner.capsule}));
    }
    return nb::make_tuple(entry->compiled, tensors);
  }

  int traverse(visitproc visit, void* arg) const {
    Py_VISIT(specialize_.ptr());
    for (const BlockParameter& parameter : parameters_) Py_VISIT(parameter.fallback.ptr());
    return compilations_.traverse(visit, arg);
  }
  void clear() { compilations_.clear(); }

 private:
  using Entry = Compilations<BlockKernel>::Entry;
  /// A value for each parameter, and then a value or null for each option. The call owns them.
  using Arranged = std::vector<nb::handle>;

  struct Scratch {
    Arranged arranged;
    BlockReader reader;
  };

  std::unique_ptr<Scratch> new_scratch() const {
    return std::make_unique<Scratch>(Scratch{{}, BlockReader(parameters_.size())});
  }

  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... complaint) const {
    std::string names;
    for (const BlockParameter& parameter : parameters_) {
      names += concat(names.empty() ? "" : ", ", nb::str(parameter.name).c_str());
    }
    throw ir::Error(ir::ErrorKind::Argument,
                    concat('`', function_, "` ", complaint..., "\nit takes (", names, ')'));
  }

  void arrange(const Given& call, Arranged& arranged) const {
    const size_t count = parameters_.size(), given = call.positional.size();
    if (given > count) refuse("was given ", given, " arguments, but has room for ", count);
    arranged.assign(count + options_.size(), {});
    std::copy(call.positional.begin(), call.positional.end(), arranged.begin());
    for (Py_ssize_t i = 0; call.names && i < PyTuple_GET_SIZE(call.names); ++i) {
      const nb::handle name = PyTuple_GET_ITEM(call.names, i), value = call.keywords[i];
      // A keyword such as `num_warps` may be both a parameter and an option.
      PyObject* place = PyDict_GetItem(places_.ptr(), name.ptr());
      PyObject* option = PyDict_GetItem(option_places_.ptr(), name.ptr());
      if (!place && !option) refuse("has no parameter or option `", nb::str(name).c_str(), '`');
      if (option) arranged[count + PyLong_AsSize_t(option)] = value;
      if (!place) continue;
      nb::handle& slot = arranged[PyLong_AsSize_t(place)];
      if (slot.is_valid() && !option) refuse("was given `", nb::str(name).c_str(), "` twice");
      if (!slot.is_valid()) slot = value;
    }
    for (size_t i = given; i < count; ++i) {
      if (!arranged[i].is_valid()) arranged[i] = parameters_[i].fallback;
      if (arranged[i].is_valid()) continue;
      refuse("needs an argument for `", nb::str(parameters_[i].name).c_str(), '`');
    }
  }

  nb::dict by_name(const Arranged& arranged) const {
    const auto named = nb::steal<nb::dict>(PyDict_Copy(places_.ptr()));
    for (size_t i = 0; i < parameters_.size(); ++i) named[parameters_[i].name] = arranged[i];
    return named;
  }

  /// The first option is the stream, on which no compilation depends.
  ir::Target read(const Arranged& arranged, BlockReader& reader, nb::list* descriptions) const {
    const size_t count = parameters_.size();
    for (size_t i = 0; i < count; ++i) {
      const BlockParameter& parameter = parameters_[i];
      const nb::object description = reader.read(arranged[i], parameter, {nullptr, parameter.name});
      if (descriptions) descriptions->append(description);
    }
    for (size_t i = 1; i < options_.size(); ++i) {
      if (!arranged[count + i].is_valid()) continue;
      reader.key.words.push_back(i);
      reader.add_constant(arranged[count + i], {nullptr, options_[i]});
    }
    reader.finish(arranged[count] && !places_.contains(options_[0]) ? arranged[count]
                                                                    : nb::handle());
    const ir::Target target = runtime::target_for(reader.values.device());
    reader.key.words.push_back(target.sm);
    return target;
  }

  std::shared_ptr<Entry> find(const Arranged& arranged, BlockReader& reader) {
    if (active_builder()) {
      throw ir::Error(ir::ErrorKind::Compile,
                      concat('`', function_, "` cannot be launched by code that is being compiled",
                             "\nhint: call it without a grid"));
    }
    read(arranged, reader, nullptr);
    if (auto entry = compilations_.find(reader.key)) return entry;

    reader.reset(true);
    nb::list descriptions;
    const ir::Target target = read(arranged, reader, &descriptions);
    nb::dict options;
    for (size_t i = 1; i < options_.size(); ++i) {
      if (nb::handle value = arranged[parameters_.size() + i]) options[options_[i]] = value;
    }
    const runtime::Device device = reader.values.device();
    const nb::object made =
        specialize_(BlockSignature{reader.slots}, descriptions, options, reader.key.watched,
                    target.name(), device == runtime::kNowhere ? runtime::Gpu::current() : device);
    return compilations_.add(
        {reader.key, made[0], made[1], &nb::cast<BlockKernel&>(made[0].attr("_kernel"))});
  }

  std::string function_;
  std::vector<BlockParameter> parameters_;
  std::vector<nb::object> options_;
  nb::dict places_, option_places_;  ///< the index of each name
  nb::object specialize_;
  Compilations<BlockKernel> compilations_{4096};
  std::unique_ptr<Scratch> spare_;  ///< saves a launch its allocations
};

template <nb::object (BlockLauncher::*kMethod)(Given)>
PyMethodDef vectorcall_method(const char* name) {
  const auto function =
      +[](PyObject* self, PyObject* const* values, Py_ssize_t count, PyObject* names) {
        const Given given{{values, static_cast<size_t>(count)}, values + count, names};
        return call_natively<BlockLauncher>(
            self, [&](auto& launcher) { return (launcher.*kMethod)(given); });
      };
  return {name, reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(function)),
          METH_FASTCALL | METH_KEYWORDS, nullptr};
}

/// Operations get this line, and not the one that Python is running, until it is taken back.
void pin_site(const std::optional<std::pair<nb::bytes, int>>& line) {
  builder().site = nullptr;
  if (!line) return;
  const std::string file(line->first.c_str(), line->first.size());
  builder().site = std::make_shared<const ir::Location>(ir::Location{file, line->second});
}

}  // namespace

void bind_block_dispatch(nb::module_& module) {
  nb::enum_<Passing>(module, "Passing")
      .value("Constant", Passing::Constant)
      .value("Constexpr", Passing::Constexpr)
      .value("Descriptor", Passing::Descriptor)
      .value("Address", Passing::Address);

  nb::class_<BlockSignature>(module, "BlockSignature").def("declare", &BlockSignature::declare);

  using Self = BlockKernel&;
  nb::class_<BlockKernel>(module, "BlockKernel")
      .def(nb::init<const BlockSignature&, const ModuleHandle&, runtime::Device>())
      .def("compile", [](Self self) { self.executable(); })
      .def("load", &BlockKernel::load)
      .def_prop_ro("executable", &BlockKernel::executable)
      .def_prop_ro("ptx", [](Self self) { return self.kernel().code->text; })
      .def_prop_ro("shared_bytes", [](Self self) { return self.kernel().shared_bytes; })
      .def_prop_ro("traced_ir", [](Self self) { return ir::print(self.traced()); })
      .def_prop_ro("ir", [](Self self) { return ir::print(self.executable().module()); })
      .def("writes", [](Self self) {
        const runtime::Writes writes = self.writes();
        return nb::make_tuple(writes.arguments, writes.elsewhere);
      });

  static std::array methods{vectorcall_method<&BlockLauncher::launch>("launch"),
                            vectorcall_method<&BlockLauncher::prepare>("prepare"), PyMethodDef{}};
  nb::class_<BlockLauncher>(module, "BlockLauncher",
                            caching_slots<BlockLauncher>({Py_tp_methods, methods.data()}))
      .def(nb::init<std::string, nb::handle, nb::handle, nb::object>(), "function"_a,
           "parameters"_a, "options"_a, "specialize"_a);
  module.def("pin_site", pin_site, "line"_a.none());
}

}  // namespace tegula::python
