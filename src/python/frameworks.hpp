// Reads numbers, streams and tensors out of Python objects. `tegula._frameworks` says how, once for
// each type, so that a warm call runs no Python.
#pragma once

#include <nanobind/nanobind.h>

#include <string>
#include <vector>

#include "python/dlpack.hpp"
#include "runtime/argument.hpp"

namespace tegula::python {

namespace nb = nanobind;

/// A function of `tegula._frameworks`.
nb::object framework_hook(const char* name);

/// What a parameter's or a field's annotation says of its value.
struct Annotation {
  enum class Kind : uint8_t { Nothing, Constant, Number, Stream, Memory };
  Kind kind = Kind::Nothing;
  ir::Scalar type = ir::Scalar::I32;  ///< of a Number
};
/// From a `Scalar` or a `Meaning`.
Annotation to_annotation(nb::handle meaning);

enum class Category : uint8_t {
  Opaque,  ///< the same only if it is the same object
  Equal,   ///< immutable, and compared by ==
  Method,
  Stream,
  // Numbers.
  Boolean,
  Integer,
  Real,
  Typed,
  // Containers.
  Sequence,
  Dict,
  NamedTuple,
  Dataclass,
  FrozenDataclass,
  // Memory.
  Array,      ///< NumPy's
  Exchanged,  ///< through DLPack's table of C functions
  Exported,   ///< through a DLPack capsule
  View,
  Marked,  ///< has a `_memory` and a `_type`, as what `from_dlpack` gives does
};

enum class Framework : uint8_t { Other, Torch, Jax };

struct TypeInfo {
  nb::object type;
  Category category = Category::Opaque;
  ir::Scalar scalar = ir::Scalar::I32;            ///< Typed
  nb::object getter;                              ///< Typed, Stream: gives a Python number
  const dlpack::ExchangeApi* exchange = nullptr;  ///< Exchanged
  std::vector<std::pair<nb::object, Annotation>> fields;
  Framework framework = Framework::Other;

  bool is_number() const { return category >= Category::Boolean && category <= Category::Typed; }
  bool is_container() const { return category >= Category::Sequence && !is_memory(); }
  bool is_memory() const { return category >= Category::Array; }
};
const TypeInfo& info_of(nb::handle object);

/// Where a value is among the arguments. It is spelled out only for an error.
struct Path {
  const Path* parent = nullptr;
  nb::handle name;   ///< a parameter, a field or a key; null for an item
  size_t index = 0;  ///< of an item
  bool is_key = false;

  std::string text() const;
  /// Throws an ArgumentError: the name, then `complaint`.
  [[noreturn]] void refuse(const std::string& complaint) const;
};

/// Warns if a float that has no annotation becomes zero or infinite as a float32.
void warn_if_lost(double number, const Path& path);
/// The type of a number that has no annotation.
ir::Scalar natural_type(nb::handle number, const TypeInfo& info, const Path& path);
/// Refuses a number that `type` cannot hold. Floats round.
uint64_t read_number(nb::handle number, const TypeInfo& info, ir::Scalar type, const Path& path);

/// `_native.TensorView`. Without a capsule to hold the memory, `source` is read again on each use.
struct TensorView {
  runtime::Argument argument;
  nb::object source, capsule;
};

/// What keeps a tensor's memory alive, and knows its stream and storage.
struct Owner {
  nb::object tensor, capsule;
  const dlpack::ExchangeApi* exchange = nullptr;
};

/// Fills in `argument` from an object of any category from Array to View.
Owner read_tensor(nb::handle tensor, const TypeInfo& info, const Path& path,
                  runtime::Argument& argument);

}  // namespace tegula::python
