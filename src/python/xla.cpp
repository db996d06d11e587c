// Makes recorded calls on XLA's buffers and stream, as a handler of its foreign function interface.
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <cfenv>
#include <cstdio>
#include <map>
#include <mutex>

#include "python/effects.hpp"
#include "python/xla_ffi.hpp"
#include "runtime/disk_cache.hpp"
#include "runtime/gpu.hpp"

namespace tegula::python {
namespace {

using namespace nb::literals;
using ir::concat;
using runtime::Argument;
using runtime::Memory;

/// One of XLA's buffers: the operands come first, and then the results.
struct Place {
  uint64_t elements = 0, bytes = 0;
};

struct Step {
  const runtime::Executable* executable;
  std::vector<Argument> arguments;  ///< where there is a place, `bits` is an offset in it
  std::vector<std::optional<size_t>> places;
};

struct Program {
  std::vector<Place> places;
  size_t operands = 0;  ///< which are read-only
  std::vector<Step> steps;
};

/// XLA never says that it is done with a program, so none is removed. Equal ones share an entry.
class Programs {
 public:
  static Programs& all() {
    static auto& programs = *new Programs;
    return programs;
  }

  /// A name for what an executable does. It is kept alive from here on. Needs Python's lock.
  std::string keep(const Call& call) {
    auto [entry, is_new] = kept_.try_emplace(call.executable);
    if (is_new) {
      entry->second = {call.keeper,
                       runtime::cache_key({ir::print(call.executable->module(), true)})};
    }
    return entry->second.second;
  }

  void add(const std::string& name, const Program& program) {
    const std::lock_guard lock(mutex_);
    programs_.try_emplace(name, program);
  }

  const Program* find(std::string_view name) {
    const std::lock_guard lock(mutex_);
    const auto found = programs_.find(name);
    return found == programs_.end() ? nullptr : &found->second;
  }

 private:
  std::mutex mutex_;
  std::map<std::string, Program, std::less<>> programs_;
  std::map<const runtime::Executable*, std::pair<nb::object, std::string>> kept_;
};

std::string text_of(const ir::Error& error) {
  return error.site ? concat(error.site->file, ':', error.site->line, ": ", error.message)
                    : error.message;
}

/// It runs on XLA's threads, and never takes Python's lock.
class XlaCaller final : public runtime::Caller {
 public:
  XlaCaller(uint64_t stream, std::vector<std::optional<Memory>> storages)
      : stream_(stream), storages_(std::move(storages)) {}

  uint64_t current_stream(runtime::Device) override { return stream_; }
  std::optional<Memory> storage(size_t argument) override { return storages_[argument]; }
  std::vector<runtime::Reached> reachable() override { return {}; }
  void write(std::string_view text) override {
    if (text.empty()) return;
    std::fwrite(text.data(), 1, text.size(), stdout);
    std::fflush(stdout);
  }
  void warn(const runtime::Fault& warning) override {
    std::fprintf(stderr, "KernelWarning: %s\n", text_of(warning).c_str());
  }
  void report(const sim::Report&) override {}
  void wait_for(const std::function<void()>& work) override { work(); }
  void check_interrupt() override {}
  void show_progress(std::string_view, uint64_t, uint64_t) override {}
  Reminder reminder() override {
    return [] {};
  }

 private:
  uint64_t stream_;
  std::vector<std::optional<Memory>> storages_;
};

/// XLA's threads flush subnormal numbers to zero, which host code and the simulator must not.
class StandardFloats {
 public:
  StandardFloats() {
    std::fegetenv(&before_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~StandardFloats() { std::fesetenv(&before_); }
  StandardFloats(const StandardFloats&) = delete;
  StandardFloats& operator=(const StandardFloats&) = delete;

 private:
  std::fenv_t before_{};
};

std::vector<Memory> memory_of(const xla::CallFrame& frame, const Program& program) {
  std::vector<const xla::Buffer*> buffers;
  for (const xla::Buffers& list : {frame.operands, frame.results}) {
    buffers.insert(buffers.end(), list.items, list.items + list.count);
  }
  auto require = [](bool holds) {
    if (holds) return;
    throw ir::Error(ir::ErrorKind::Argument,
                    "the arrays are not those that the call was traced for");
  };
  require(buffers.size() == program.places.size());
  std::vector<Memory> memory;
  for (size_t i = 0; i < buffers.size(); ++i) {
    uint64_t elements = 1;
    for (int64_t extent : std::span(buffers[i]->extents, buffers[i]->rank)) elements *= extent;
    require(elements == program.places[i].elements);
    memory.push_back({reinterpret_cast<uint64_t>(buffers[i]->data), program.places[i].bytes});
  }
  return memory;
}

runtime::Device gpu_holding(std::span<const Memory> memory) {
  for (const Memory& each : memory) {
    const runtime::Device device = each.bytes ? runtime::Gpu::holding(each.base) : runtime::kCpu;
    if (device != runtime::kCpu) return device;
  }
  return runtime::Gpu::current();
}

void run(const Program& program, const xla::CallFrame& frame, std::optional<uint64_t> stream) {
  const StandardFloats floats;
  const std::vector<Memory> memory = memory_of(frame, program);
  const runtime::Device device = stream ? gpu_holding(memory) : runtime::kCpu;
  for (const Step& step : program.steps) {
    std::vector<Argument> arguments = step.arguments;
    std::vector<std::optional<Memory>> storages(arguments.size());
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (const std::optional<size_t> place = step.places[i]) {
        storages[i] = memory[*place];
        arguments[i].bits += memory[*place].base;
        arguments[i].device = device;
        arguments[i].read_only = *place < program.operands;
      }
    }
    XlaCaller caller(stream.value_or(0), std::move(storages));
    step.executable->call(arguments, caller);
  }
}

xla::Error* fail(const xla::CallFrame& frame, xla::ErrorCode code, const std::string& message) {
  xla::ErrorRequest request{sizeof request, nullptr, message.c_str(), code};
  return frame.api->create_error(&request);
}

template <bool kOnGpu>
xla::Error* handle(xla::CallFrame* frame) noexcept {
  if (frame->extensions && frame->extensions->type == xla::kMetadataExtension) {
    // Minor versions only add to the interface, so that of this XLA suits us.
    xla::Metadata& metadata = *reinterpret_cast<xla::MetadataRequest*>(frame->extensions)->metadata;
    metadata.version = {sizeof(xla::Version), nullptr, xla::kMajorVersion,
                        frame->api->version.minor};
    metadata.traits = 0;
    return nullptr;
  }
  try {
    const xla::Attributes& attributes = frame->attributes;
    const bool is_named = attributes.count == 1 && attributes.kinds[0] == xla::kTextAttribute;
    const auto* name = is_named ? static_cast<const xla::Text*>(attributes.values[0]) : nullptr;
    const Program* program = name ? Programs::all().find({name->start, name->length}) : nullptr;
    if (!program)
      return fail(*frame, xla::kNotFound, "this process has not traced the Tegula call");
    std::optional<uint64_t> stream;
    if (kOnGpu) {
      xla::StreamRequest request{sizeof request, nullptr, frame->context, nullptr};
      if (xla::Error* error = frame->api->get_stream(&request)) return error;
      stream = reinterpret_cast<uint64_t>(request.stream);
    }
    run(*program, *frame, stream);
    return nullptr;
  } catch (const ir::Error& error) {
    const bool is_argument = error.kind == ir::ErrorKind::Argument;
    return fail(*frame, is_argument ? xla::kInvalidArgument : xla::kInternal, text_of(error));
  } catch (const std::exception& error) {
    return fail(*frame, xla::kInternal, error.what());
  }
}

/// A buffer is `(address, elements, bytes)`, where the address is the one that the calls were
/// given. If two have the same, the calls use the later.
using Recorded = std::tuple<uint64_t, uint64_t, uint64_t>;

std::string add_program(const nb::list& calls, const std::vector<Recorded>& buffers,
                        size_t operands) {
  Program program{.operands = operands};
  std::string text = concat(operands);
  for (const auto& [address, elements, bytes] : buffers) {
    program.places.push_back({elements, bytes});
    text += concat(' ', elements, ' ', bytes);
  }
  for (nb::handle each : calls) {
    const Call& call = nb::cast<const Call&>(each);
    const runtime::Signature& signature = call.executable->signature();
    Step& step = program.steps.emplace_back(Step{call.executable, call.values.arguments});
    text += '\n' + Programs::all().keep(call);
    for (size_t i = 0; i < step.arguments.size(); ++i) {
      Argument& argument = step.arguments[i];
      std::optional<size_t>& place = step.places.emplace_back();
      if (signature.type(i).kind == runtime::ArgumentType::Kind::Stream) {
        argument.bits = ir::kCurrentStream;
      } else if (argument.device != runtime::kNowhere) {
        for (size_t j = 0; j < buffers.size(); ++j) {
          const Memory memory{std::get<0>(buffers[j]), std::get<2>(buffers[j])};
          if (memory.holds(argument.bits, 0)) place = j;
        }
        if (!place) throw std::logic_error("a recorded tensor is in no buffer");
        argument.bits -= std::get<0>(buffers[*place]);
        text += concat(" @", *place, runtime::tuple_text(argument.shape()),
                       runtime::tuple_text(argument.strides()));
      }
      text += concat(' ', argument.bits);
    }
  }
  std::string name = runtime::cache_key({text});
  Programs::all().add(name, program);
  return name;
}

}  // namespace

void bind_xla(nb::module_& module) {
  module.def("add_xla_program", add_program, "calls"_a, "buffers"_a, "operands"_a,
             "Gives the name by which the handler finds it.");
  module.def(
      "xla_handler",
      [](bool on_gpu) {
        return nb::capsule(reinterpret_cast<void*>(on_gpu ? handle<true> : handle<false>));
      },
      "on_gpu"_a);
}

}  // namespace tegula::python
