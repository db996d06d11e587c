// Binds the descriptions of tensors and of the devices that they live on.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "python/frameworks.hpp"
#include "python/gil.hpp"
#include "runtime/allocations.hpp"
#include "runtime/disk_cache.hpp"
#include "runtime/executable.hpp"
#include "runtime/gpu.hpp"
#include "runtime/simulation.hpp"
#include "runtime/timing.hpp"

namespace tegula::python {
namespace {

using namespace nb::literals;
using runtime::ArgumentType;
using runtime::Device;
using runtime::Gpu;
using runtime::kCpu;
using runtime::Size;

nb::tuple to_tuple(std::span<const int64_t> numbers) {
  nb::list list;
  for (int64_t number : numbers) list.append(number);
  return nb::tuple(list);
}

nb::tuple to_tuple(runtime::Memory memory) { return nb::make_tuple(memory.base, memory.bytes); }

TensorView describe(nb::handle tensor, const nb::str& name) {
  TensorView view;
  Owner owner = read_tensor(tensor, info_of(tensor), {nullptr, name}, view.argument);
  view.source = std::move(owner.tensor);
  view.capsule = std::move(owner.capsule);
  return view;
}

TensorView view_at(uint64_t address, ir::Scalar element) {
  TensorView view;
  view.argument.bits = address;
  view.argument.element = element;
  if (address) view.argument.device = Gpu::holding(address);
  return view;
}

TensorView view_like(uint64_t address, ir::Scalar element, const std::vector<int64_t>& shape,
                     const std::vector<int64_t>& strides, Device device) {
  if (shape.size() != strides.size() || shape.size() > runtime::kMaxRank) {
    throw nb::value_error("the ranks differ, or are too high");
  }
  TensorView view;
  view.argument.bits = address;
  view.argument.element = element;
  view.argument.device = device;
  view.argument.rank = static_cast<int>(shape.size());
  std::copy(shape.begin(), shape.end(), view.argument.extents.begin());
  std::copy(strides.begin(), strides.end(), view.argument.steps.begin());
  return view;
}

void bind_categories(nb::module_& module) {
  nb::enum_<Category> category(module, "Category");
  int next = 0;
  for (const char* name : {"Opaque", "Equal", "Method", "Stream", "Boolean", "Integer", "Real",
                           "Typed", "Sequence", "Dict", "NamedTuple", "Dataclass",
                           "FrozenDataclass", "Array", "Exchanged", "Exported", "View", "Marked"}) {
    category.value(name, static_cast<Category>(next++));
  }
  nb::enum_<Annotation::Kind>(module, "Meaning")
      .value("Nothing", Annotation::Kind::Nothing)
      .value("Constant", Annotation::Kind::Constant)
      .value("Stream", Annotation::Kind::Stream)
      .value("Memory", Annotation::Kind::Memory);
}

void bind_tensors(nb::module_& module) {
  nb::class_<Size>(module, "Size")
      .def(nb::init<int64_t, bool, ir::Scalar, uint64_t>(), "number"_a, "dynamic"_a = false,
           "type"_a = ir::Scalar::I64, "symbol"_a = 0)
      .def_ro("number", &Size::number)
      .def_ro("dynamic", &Size::dynamic)
      .def_ro("type", &Size::type);

  nb::class_<ArgumentType>(module, "ArgumentType")
      .def_static("pointer",
                  [](ir::Scalar element, int64_t alignment) {
                    return ArgumentType{ArgumentType::Kind::Pointer, element, alignment};
                  })
      .def_static("tensor",
                  [](ir::Scalar element, int64_t alignment, std::vector<Size> shape,
                     std::vector<Size> strides) {
                    if (shape.size() != strides.size()) throw nb::value_error("the ranks differ");
                    return ArgumentType{ArgumentType::Kind::Tensor, element, alignment,
                                        std::move(shape), std::move(strides)};
                  })
      .def_ro("alignment", &ArgumentType::alignment)
      .def_prop_ro("shape", [](const ArgumentType& self) { return self.shape; })
      .def_prop_ro("strides", [](const ArgumentType& self) { return self.strides; });

  using View = const TensorView&;
  nb::class_<TensorView>(module, "TensorView")
      .def_static("at", view_at, "address"_a, "element"_a)
      .def_static("like", view_like, "address"_a, "element"_a, "shape"_a, "strides"_a, "device"_a)
      .def_prop_ro("scalar", [](View self) { return self.argument.element; })
      .def_prop_ro("shape", [](View self) { return to_tuple(self.argument.shape()); })
      .def_prop_ro("strides", [](View self) { return to_tuple(self.argument.strides()); })
      .def_prop_ro("address", [](View self) { return self.argument.bits; })
      .def_prop_ro("device", [](View self) { return self.argument.device; })
      .def_prop_ro("read_only", [](View self) { return self.argument.read_only; })
      .def_prop_ro("source",
                   [](View self) { return self.source.is_valid() ? self.source : nb::none(); })
      .def_prop_ro("span", [](View self) { return to_tuple(runtime::span_of(self.argument)); })
      .def_prop_ro("leading", [](View self) { return leading_dimension(self.argument); })
      .def("dynamic_type",
           [](View self, int leading) { return dynamic_type(self.argument, leading); });
  module.def("describe", describe, "tensor"_a.none(), "name"_a = "tensor",
             "A framework's tensor. Its device is a GPU's ordinal, or CPU.");
}

/// For code that runs without the GIL.
std::function<void()> calling(const nb::callable& work) {
  return [&work] { with_gil([&] { work(); }); };
}

void bind_trials(nb::module_& module) {
  module.def(
      "time_on_gpu",
      [](Device device, uint64_t stream, const nb::callable& work, bool as_graph) {
        return without_gil(
            [&] { return runtime::time_on_gpu(device, stream, calling(work), as_graph); });
      },
      "device"_a, "stream"_a, "work"_a, "as_graph"_a);
  module.def("time_turns", [](Device device, uint64_t stream, int turns, const nb::callable& before,
                              const nb::callable& work) {
    return without_gil(
        [&] { return runtime::time_turns(device, stream, turns, calling(before), calling(work)); });
  });
  module.def("wait_for_gpu", [](Device device) {
    const Gpu::Scope scope(Gpu::at(device));
    const runtime::Driver& driver = runtime::Driver::get();
    without_gil([&] { driver.check(driver.cuCtxSynchronize(), "wait for the GPU"); });
  });
  module.def("allocation_around", [](uint64_t address, Device device) {
    return to_tuple(runtime::allocation_around(address, device));
  });
  module.def("allocations_listed_in", [](uint64_t address, uint64_t bytes, Device device) {
    nb::list found;
    for (runtime::Memory memory : runtime::allocations_listed_in({address, bytes}, device)) {
      found.append(to_tuple(memory));
    }
    return found;
  });
  module.def("is_capturing", runtime::is_capturing);
  nb::class_<runtime::GpuBuffer>(module, "GpuBuffer")
      .def(nb::init<Device, uint64_t, uint64_t>(), "device"_a, "stream"_a, "bytes"_a)
      .def_prop_ro("address", &runtime::GpuBuffer::address)
      .def("clear", &runtime::GpuBuffer::clear)
      .def("copy_from", &runtime::GpuBuffer::copy_from)
      .def("copy_to", &runtime::GpuBuffer::copy_to);
}

void bind_cache(nb::module_& module) {
  using runtime::DiskCache;
  module.def("read_cache", [](const std::string& subject) -> std::optional<nb::bytes> {
    const auto found = DiskCache::from_environment().read(runtime::cache_key({subject}));
    return found ? std::optional(nb::bytes(found->data(), found->size())) : std::nullopt;
  });
  module.def("write_cache", [](const std::string& subject, const nb::bytes& contents) {
    DiskCache::from_environment().write(runtime::cache_key({subject}),
                                        {contents.c_str(), contents.size()});
  });
  module.def(
      "cache_status",
      [] {
        const auto [folder, problem, bytes, limit] = DiskCache::from_environment().status();
        return nb::make_tuple(nb::steal(PyUnicode_DecodeFSDefault(folder.c_str())), problem, bytes,
                              limit);
      },
      nb::sig("def cache_status() -> tuple[str, str, int, int]"),
      "The disk cache's folder, why it cannot be written if that is so, its bytes, and its limit.");
}

}  // namespace

void bind_devices(nb::module_& module) {
  bind_categories(module);
  bind_tensors(module);
  bind_trials(module);
  bind_cache(module);
  module.attr("CPU") = kCpu;
  module.def("gpu_count", [] { return runtime::Driver::find().gpu_count; });
  module.def("current_device", Gpu::current);
  module.def("target_of", [](Device device) { return runtime::target_for(device).name(); });
  module.def("multiprocessors_of", [](Device device) {
    return device == kCpu ? runtime::kSimulatedMultiprocessors : Gpu::at(device).multiprocessors();
  });
  module.def("shared_capacity_of", [](Device device) {
    return device == kCpu ? runtime::target_for(device).shared_capacity()
                          : Gpu::at(device).shared_capacity();
  });
  module.def("l2_bytes_of",
             [](Device device) { return device == kCpu ? 0 : Gpu::at(device).l2_bytes(); });
  module.def(
      "max_active_clusters",
      [](Device device, int size) {
        if (size < 1 || size > 16) {
          throw ir::Error(ir::ErrorKind::Argument,
                          ir::concat("a cluster has from 1 to 16 blocks, not ", size));
        }
        return device == kCpu ? std::max(runtime::kSimulatedMultiprocessors / size, 1)
                              : Gpu::at(device).max_active_clusters(size);
      },
      "device"_a, "cluster_size"_a);
  module.def("release_of", [](Device device) {
    return ir::concat(runtime::Driver::get().release, " sm_", Gpu::at(device).sm());
  });
  module.def("attribute_of",
             [](Device device, int which) { return Gpu::at(device).attribute(which); });
}

}  // namespace tegula::python
