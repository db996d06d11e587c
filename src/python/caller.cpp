#include "python/caller.hpp"

#include "python/gil.hpp"
#include "python/sites.hpp"
#include "runtime/gpu.hpp"

namespace tegula::python {
namespace {

nb::object to_text(std::string_view text) {
  return nb::bytes(text.data(), text.size()).attr("decode")("utf-8", "replace");
}

nb::object to_kernel_fault(const runtime::Fault& fault) {
  nb::object exception = to_exception(fault);
  exception.attr("block") = nb::make_tuple(fault.block[0], fault.block[1], fault.block[2]);
  exception.attr("kind") = to_text(fault.kind);
  exception.attr("thread") = fault.thread;
  if (!fault.tensor.empty()) exception.attr("tensor") = to_text(fault.tensor);
  return exception;
}

std::optional<runtime::Memory> storage_of(const Owner& owner) {
  if (!owner.tensor.is_valid()) return std::nullopt;
  const nb::object found = framework_hook("storage")(owner.tensor);
  if (found.is_none()) return std::nullopt;
  return runtime::Memory{nb::cast<uint64_t>(found[0]), nb::cast<uint64_t>(found[1])};
}

class PythonCaller final : public runtime::Caller {
 public:
  explicit PythonCaller(const std::vector<Owner>& owners) : owners_(owners) {}

  uint64_t current_stream(runtime::Device gpu) override {
    for (const Owner& owner : owners_) {
      if (!owner.exchange) continue;
      void* stream = nullptr;
      if (owner.exchange->current_stream(dlpack::kCuda, gpu, &stream) != 0)
        throw nb::python_error();
      return reinterpret_cast<uint64_t>(stream);
    }
    nb::list tensors;
    for (const Owner& owner : owners_) {
      if (owner.tensor.is_valid()) tensors.append(owner.tensor);
    }
    return nb::cast<uint64_t>(framework_hook("current_stream")(gpu, tensors));
  }

  std::optional<runtime::Memory> storage(size_t argument) override {
    return storage_of(owners_[argument]);
  }

  std::vector<runtime::Reached> reachable() override {
    std::vector<runtime::Reached> tensors;
    for (nb::handle entry : framework_hook("reachable_tensors")()) {
      const nb::object name = entry[0], tensor = entry[1];
      runtime::Reached& reached = tensors.emplace_back();
      reached.name = nb::str(name).c_str();
      others_.push_back(read_tensor(tensor, info_of(tensor), {nullptr, name}, reached.argument));
      reached.storage = storage_of(others_.back());
    }
    return tensors;
  }

  void write(std::string_view text) override {
    if (!text.empty()) framework_hook("write")(to_text(text));
  }

  void warn(const runtime::Fault& warning) override {
    framework_hook("warn")(to_kernel_fault(warning));
  }

  void report(const sim::Report& launch) override { framework_hook("add_to_reports")(launch); }

  void wait_for(const std::function<void()>& work) override { without_gil(work); }

  void check_interrupt() override {
    with_gil([] {
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
    });
  }

  void show_progress(std::string_view kernel, uint64_t finished, uint64_t blocks) override {
    with_gil(
        [&] { framework_hook("show_progress")(to_text(kernel), finished, blocks, ++seconds_); });
    if (finished == blocks) seconds_ = 0;
  }

  Reminder reminder() override {
    return [] {
      if (Py_IsInitialized()) Py_AddPendingCall(write_when_python_can, nullptr);
    };
  }

 private:
  static int write_when_python_can(void*) {
    try {
      write_late_output(false);
    } catch (nb::python_error& error) {
      error.discard_as_unraisable("printing for a graph");
    }
    return 0;
  }

  const std::vector<Owner>& owners_;
  int seconds_ = 0;            ///< of the running simulation
  std::vector<Owner> others_;  ///< of the reachable tensors
};

}  // namespace

void with_caller(const Values& values, const std::function<void(runtime::Caller&)>& work) {
  PythonCaller caller(values.owners);
  try {
    work(caller);
  } catch (const runtime::Fault& fault) {
    const nb::object exception = to_kernel_fault(fault);
    PyErr_SetObject(exception.type().ptr(), exception.ptr());
    throw nb::python_error();
  }
}

void write_late_output(bool finish) {
  const std::string text = runtime::Gpu::late_output(finish);
  if (!text.empty()) framework_hook("write")(to_text(text));
}

}  // namespace tegula::python
