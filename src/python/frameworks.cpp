#include "python/frameworks.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <unordered_map>

#include "ir/semantics.hpp"
#include "python/values.hpp"

namespace tegula::python {
namespace {

using ir::concat;
using ir::Scalar;
using runtime::Argument;

constexpr uint64_t kSuspiciouslyLow = uint64_t{1} << 33;

const dlpack::ExchangeApi* find_exchange(nb::handle type) {
  const nb::object capsule = nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
  constexpr const char* kName = "dlpack_exchange_api";
  if (!PyCapsule_IsValid(capsule.ptr(), kName)) return nullptr;
  const auto* api = static_cast<dlpack::ExchangeApi*>(PyCapsule_GetPointer(capsule.ptr(), kName));
  while (api && api->major != 1) api = api->older;
  return api && api->describe && api->current_stream ? api : nullptr;
}

TypeInfo classify(nb::handle type) {
  const nb::object answer = framework_hook("classify")(type);
  TypeInfo info{nb::borrow(type), nb::cast<Category>(answer.attr("category"))};
  if (info.category == Category::Typed) info.scalar = nb::cast<Scalar>(answer.attr("scalar"));
  info.getter = answer.attr("getter");
  for (nb::handle field : answer.attr("fields")) {
    info.fields.emplace_back(field[0], to_annotation(field[1]));
  }
  info.framework = nb::cast<Framework>(answer.attr("framework"));
  if (nb::cast<bool>(answer.attr("may_exchange"))) info.exchange = find_exchange(type);
  if (info.exchange) info.category = Category::Exchanged;
  return info;
}

/// Turns the Python exception that a framework raised into an ArgumentError.
[[noreturn]] void refuse_export(const nb::python_error& error, const Path& path) {
  if (!error.matches(PyExc_Exception)) throw nb::python_error(error);
  const std::string reason = nb::str(error.value()).c_str();
  if (error.matches(framework_hook("Unreadable"))) path.refuse(reason);
  path.refuse("cannot be exported by its framework\n" + reason.substr(0, reason.find('\n')));
}

void set_rank(Argument& argument, int rank, const Path& path) {
  if (rank < 0 || rank > runtime::kMaxRank) {
    path.refuse(concat("has rank ", rank, ", but the most is ", runtime::kMaxRank));
  }
  argument.rank = rank;
}

Scalar element_type(const dlpack::Tensor& tensor, const Path& path) {
  using namespace dlpack;
  struct Entry {
    TypeCode code;
    uint8_t bits;
    Scalar scalar;
  };
  // clang-format off
  static constexpr Entry kTypes[] = {
      {kBfloat, 16, Scalar::BF16}, {kFloat, 16, Scalar::F16}, {kFloat, 32, Scalar::F32},
      {kFloat, 64, Scalar::F64}, {kFloat8E4m3fn, 8, Scalar::E4M3}, {kFloat8E5m2, 8, Scalar::E5M2},
      {kInt, 8, Scalar::I8}, {kInt, 16, Scalar::I16}, {kInt, 32, Scalar::I32},
      {kInt, 64, Scalar::I64}, {kUint, 8, Scalar::U8}, {kUint, 16, Scalar::U16},
      {kUint, 32, Scalar::U32}, {kUint, 64, Scalar::U64}, {kBool, 8, Scalar::Bool}};
  // clang-format on
  for (const auto& [code, bits, scalar] : kTypes) {
    if (code == tensor.code && bits == tensor.bits && tensor.lanes == 1) return scalar;
  }
  path.refuse(concat("has elements of an unsupported type: DLPack's code ", int{tensor.code},
                     ", with ", tensor.lanes, " of ", int{tensor.bits}, " bits"));
}

void read_dlpack(const dlpack::Tensor& tensor, const Path& path, Argument& argument) {
  if (tensor.device_type == dlpack::kCuda || tensor.device_type == dlpack::kCudaManaged) {
    argument.device = tensor.device_id;
  } else if (tensor.device_type == dlpack::kCpu || tensor.device_type == dlpack::kCudaHost) {
    argument.device = runtime::kCpu;
  } else {
    path.refuse(concat("is neither on the CPU nor on a CUDA GPU: its DLPack device type is ",
                       int{tensor.device_type}));
  }
  argument.element = element_type(tensor, path);
  argument.bits = reinterpret_cast<uint64_t>(tensor.data) + tensor.byte_offset;
  set_rank(argument, tensor.rank, path);
  uint64_t dense = 1;
  for (int i = tensor.rank - 1; i >= 0; --i) {
    if (tensor.shape[i] < 0) path.refuse(concat("has an extent of ", tensor.shape[i]));
    argument.extents[i] = tensor.shape[i];
    argument.steps[i] = tensor.strides ? tensor.strides[i] : static_cast<int64_t>(dense);
    dense *= tensor.shape[i];
  }
  if (!tensor.data && !argument.empty()) path.refuse("has elements but no memory");
}

/// The capsule is not consumed, so dropping it releases the tensor.
void read_capsule(nb::handle capsule, const Path& path, Argument& argument) {
  auto contents = [&](const char* name) {
    return PyCapsule_IsValid(capsule.ptr(), name) ? PyCapsule_GetPointer(capsule.ptr(), name)
                                                  : nullptr;
  };
  if (const auto* plain = static_cast<dlpack::Tensor*>(contents("dltensor"))) {
    return read_dlpack(*plain, path, argument);
  }
  const auto* versioned = static_cast<dlpack::VersionedTensor*>(contents("dltensor_versioned"));
  if (!versioned) path.refuse("does not give an unused DLPack capsule");
  if (versioned->major != 1) path.refuse(concat("uses DLPack ", versioned->major, ", not 1"));
  if (versioned->flags & dlpack::kCopied) path.refuse("gives only a copy of itself");
  argument.read_only = versioned->flags & dlpack::kReadOnly;
  read_dlpack(versioned->tensor, path, argument);
}

Scalar numpy_element_type(nb::handle dtype, const Path& path) {
  // The usual types are singletons, but unpickling makes a new object each time.
  constexpr size_t kMostRemembered = 64;
  static auto& known = *new std::vector<std::pair<nb::object, Scalar>>;
  for (const auto& [object, scalar] : known) {
    if (object.is(dtype)) return scalar;
  }
  const nb::object scalar = framework_hook("numpy_scalar")(dtype);
  if (scalar.is_none())
    path.refuse(concat("holds ", nb::str(dtype).c_str(), ", an unsupported type"));
  if (known.size() < kMostRemembered)
    known.emplace_back(nb::borrow(dtype), nb::cast<Scalar>(scalar));
  return nb::cast<Scalar>(scalar);
}

void read_array(nb::handle object, const Path& path, Argument& argument) {
  const auto& array = *reinterpret_cast<const dlpack::NumpyArray*>(object.ptr() + 1);
  argument.element = numpy_element_type(static_cast<PyObject*>(array.dtype), path);
  argument.device = runtime::kCpu;
  argument.bits = reinterpret_cast<uint64_t>(array.data);
  argument.read_only = !(array.flags & dlpack::kNumpyWritable);
  set_rank(argument, array.rank, path);
  const int64_t bytes = ir::info(argument.element).bytes;
  for (int i = 0; i < array.rank; ++i) {
    argument.extents[i] = array.shape[i];
    argument.steps[i] = array.byte_strides[i] / bytes;
    if (array.shape[i] > 1 && array.byte_strides[i] % bytes != 0) {
      path.refuse(concat("has a stride of ", array.byte_strides[i],
                         " bytes, which is not a multiple of its elements' ", bytes));
    }
  }
}

bool overflows(Scalar type, double number) {
  if (!std::isfinite(number)) return false;
  // The 8-bit types saturate.
  const double largest = ir::to_double(type, ir::from_double(type, std::copysign(INFINITY, 1)));
  return std::isfinite(largest) ? std::fabs(number) > largest
                                : std::isinf(ir::to_double(type, ir::from_double(type, number)));
}

}  // namespace

nb::object framework_hook(const char* name) {
  static nb::handle module;  // no initialiser, which threads would wait for with the GIL held
  if (!module) module = nb::module_::import_("tegula._frameworks").release();
  return module.attr(name);
}

Annotation to_annotation(nb::handle meaning) {
  if (nb::isinstance<Scalar>(meaning)) return {Annotation::Kind::Number, nb::cast<Scalar>(meaning)};
  return {nb::cast<Annotation::Kind>(meaning)};
}

const TypeInfo& info_of(nb::handle object) {
  // Never destroyed, since Python may have ended by then. Each entry keeps its key alive.
  static auto& known = *new std::unordered_map<const PyObject*, TypeInfo>;
  static std::array<const TypeInfo*, 61> recent{};
  const nb::handle type = object.type();
  const TypeInfo*& guess = recent[reinterpret_cast<uintptr_t>(type.ptr()) % recent.size()];
  if (guess && guess->type.is(type)) return *guess;
  auto found = known.find(type.ptr());
  if (found == known.end()) found = known.emplace(type.ptr(), classify(type)).first;
  guess = &found->second;
  return *guess;
}

std::string Path::text() const {
  if (!parent) return nb::str(name).c_str();
  if (!name.is_valid()) return concat(parent->text(), '[', index, ']');
  return is_key ? concat(parent->text(), '[', nb::repr(name).c_str(), ']')
                : concat(parent->text(), '.', nb::str(name).c_str());
}

void Path::refuse(const std::string& complaint) const {
  throw ir::Error(ir::ErrorKind::Argument, concat('`', text(), "` ", complaint));
}

void warn_if_lost(double number, const Path& path) {
  const double size = std::fabs(number);
  const bool vanishes = size > 0 && size <= 0x1p-150;
  if (!vanishes && !(size > 0x1p127 && overflows(Scalar::F32, number))) return;
  framework_hook("warn_of_lost_float")(path.text().c_str(), vanishes ? "0" : "infinite");
}

Scalar natural_type(nb::handle number, const TypeInfo& info, const Path& path) {
  if (info.category == Category::Typed) return info.scalar;
  if (info.category == Category::Boolean) return Scalar::Bool;
  if (info.category == Category::Real) {
    const double value = PyFloat_AsDouble(number.ptr());
    if (overflows(Scalar::F32, value)) return Scalar::F64;
    warn_if_lost(value, path);
    return Scalar::F32;
  }
  if (int64_t value = 0; nb::try_cast(number, value)) {
    return ir::fits(Scalar::I32, value) ? Scalar::I32 : Scalar::I64;
  }
  if (uint64_t value = 0; nb::try_cast(number, value)) return Scalar::U64;
  path.refuse(concat("is ", nb::repr(number).c_str(), ", which does not fit in 64 bits"));
}

uint64_t read_number(nb::handle object, const TypeInfo& info, Scalar scalar, const Path& path) {
  const nb::object number = info.getter.is_none() ? nb::borrow(object) : info.getter(object);
  const ir::Type type = scalar;
  const bool is_integer = PyLong_Check(number.ptr());
  if (!is_integer && !PyFloat_Check(number.ptr())) {
    path.refuse("is a run-time value of a compilation that has ended");
  }
  if (type.is_float()) {
    double value = 0;
    if (nb::try_cast(number, value) && !overflows(scalar, value)) {
      return is_integer ? to_bits(number, type) : ir::from_double(type, value);
    }
  } else if (is_integer) {
    int overflow = 0;
    const int64_t value = PyLong_AsLongLongAndOverflow(number.ptr(), &overflow);
    if (overflow == 0 && ir::fits(type, value)) return value;
    if (uint64_t large = 0; overflow > 0 && scalar == Scalar::U64 && nb::try_cast(number, large)) {
      return large;
    }
  }
  path.refuse(
      concat("is ", nb::repr(number).c_str(), ", which does not fit its type, ", ir::name(type)));
}

Owner read_tensor(nb::handle tensor, const TypeInfo& info, const Path& path, Argument& argument) {
  Owner owner{nb::borrow(tensor), {}, info.exchange};
  if (info.category == Category::Array) {
    read_array(tensor, path, argument);
  } else if (info.category == Category::Exchanged) {
    dlpack::Tensor described{};
    if (info.exchange->describe(tensor.ptr(), &described) != 0) {
      refuse_export(nb::python_error(), path);
    }
    // PyTorch gives a view of no memory at all its offset as its address.
    const uint64_t address = reinterpret_cast<uint64_t>(described.data) + described.byte_offset;
    if (info.framework == Framework::Torch && address < kSuspiciouslyLow &&
        std::count(described.shape, described.shape + described.rank, 0) == 0) {
      try {
        framework_hook("require_memory")(tensor);
      } catch (const nb::python_error& error) {
        refuse_export(error, path);
      }
    }
    read_dlpack(described, path, argument);
  } else if (info.category == Category::Exported) {
    try {
      owner.capsule = framework_hook("export")(tensor);
    } catch (const nb::python_error& error) {
      refuse_export(error, path);
    }
    if (nb::isinstance<TensorView>(owner.capsule)) {
      argument = nb::cast<const TensorView&>(owner.capsule).argument;  // of a stand-in
    } else {
      read_capsule(owner.capsule, path, argument);
    }
  } else if (info.category == Category::View) {
    const auto& view = nb::cast<const TensorView&>(tensor);
    if (view.source.is_valid() && !view.capsule.is_valid()) {
      return read_tensor(view.source, info_of(view.source), path, argument);
    }
    argument = view.argument;
    return {view.source, view.capsule};
  } else {
    path.refuse(concat("must be a tensor, not ", nb::inst_name(tensor).c_str()));
  }
  return owner;
}

}  // namespace tegula::python
