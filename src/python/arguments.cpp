#include "python/arguments.hpp"

#include <bit>

#include "python/values.hpp"
#include "runtime/gpu.hpp"

namespace tegula::python {
namespace {

using ir::concat;
using ir::Scalar;
using runtime::Argument;
using runtime::ArgumentType;
using runtime::Size;
using Meaning = Annotation::Kind;

constexpr int kDeepest = 32;

enum class Role : uint8_t { Constant, Number, Stream, Memory, Container };

nb::object attribute(nb::handle object, const char* name) { return nb::getattr(object, name); }
nb::object view_of(nb::handle marked) {
  static const nb::handle name = PyUnicode_InternFromString("_memory");
  return nb::getattr(marked, name);
}
nb::object type_of(nb::handle marked) {
  static const nb::handle name = PyUnicode_InternFromString("_type");
  return nb::getattr(marked, name);
}

uint64_t address_of(nb::handle object) { return reinterpret_cast<uint64_t>(object.ptr()); }

bool is_run_time(nb::handle part, Annotation own, const Path& path, int depth);

/// Calls `visit(part, annotation, path)` on each part of a container.
template <class Visit>
void each_part(nb::handle container, const TypeInfo& info, Annotation annotation, const Path& path,
               int depth, Visit&& visit) {
  if (depth > kDeepest) {
    const Path* root = &path;
    while (root->parent) root = root->parent;
    root->refuse(concat("contains itself, or is nested more than ", kDeepest, " deep"));
  }
  if (info.category == Category::Sequence) {
    size_t index = 0;
    for (nb::handle item : container) visit(item, annotation, Path{&path, {}, index++});
  } else if (info.category == Category::Dict) {
    for (const auto [name, item] : nb::borrow<nb::dict>(container)) {
      visit(item, annotation, Path{&path, name, 0, true});
    }
  } else if (!info.getter.is_none()) {
    // Nothing declares these fields, so plain Python values stay constants.
    for (const auto [name, item] : nb::cast<nb::dict>(info.getter(container))) {
      const Path at{&path, name, 0, true};
      const Annotation constant{.kind = Meaning::Constant};
      visit(item, is_run_time(item, {}, at, depth) ? Annotation{} : constant, at);
    }
  } else {
    for (const auto& [name, own] : info.fields) {
      visit(nb::getattr(container, name, nb::none()), own, Path{&path, name});
    }
  }
}

/// Whether a container holds anything that cannot be a constant, or is said not to be.
bool holds_run_time(nb::handle container, const TypeInfo& info, const Path& path, int depth) {
  bool found = false;
  each_part(container, info, {}, path, depth, [&](nb::handle part, Annotation own, const Path& at) {
    found = found || is_run_time(part, own, at, depth);
  });
  return found;
}

bool is_run_time(nb::handle part, Annotation own, const Path& path, int depth) {
  if (own.kind == Meaning::Constant) return false;
  const TypeInfo& info = info_of(part);
  return info.is_memory() || info.category == Category::Stream ||
         info.category == Category::Typed || (info.is_number() && own.kind == Meaning::Number) ||
         (info.is_container() && holds_run_time(part, info, path, depth + 1));
}

Role role_of(nb::handle value, const TypeInfo& info, Annotation annotation, const Path& path) {
  if (annotation.kind == Meaning::Constant || value.is_none()) return Role::Constant;
  if (info.is_container()) {
    const bool is_dataclass = info.category >= Category::Dataclass;
    return is_dataclass && !holds_run_time(value, info, path, 0) ? Role::Constant : Role::Container;
  }
  const Role role = info.is_memory()                    ? Role::Memory
                    : info.is_number()                  ? Role::Number
                    : info.category == Category::Stream ? Role::Stream
                                                        : Role::Constant;
  auto require = [&](bool holds, const char* what) {
    if (!holds) path.refuse(concat("must be ", what, ", not ", nb::inst_name(value).c_str()));
  };
  if (annotation.kind == Meaning::Number) require(role == Role::Number, "a number");
  if (annotation.kind == Meaning::Memory) require(role == Role::Memory, "a tensor or a pointer");
  if (annotation.kind != Meaning::Stream) return role;
  require(role == Role::Stream || info.category == Category::Integer, "a stream");
  return Role::Stream;
}

Scalar number_type(nb::handle value, const TypeInfo& info, Annotation annotation,
                   const Path& path) {
  return annotation.kind == Meaning::Number ? annotation.type : natural_type(value, info, path);
}

void add_compared(Key& key, nb::handle value) {
  key.words.push_back(nb::hash(value));
  key.compared.push_back(nb::borrow(value));
}

Argument& add_value(Values& read, uint64_t bits = 0) {
  read.owners.emplace_back();
  Argument& argument = read.arguments.emplace_back();
  argument.bits = bits;
  return argument;
}

const Argument& add_memory(Values& read, nb::handle value, const TypeInfo& info, const Path& path) {
  Argument& argument = add_value(read);
  if (info.category != Category::Marked) {
    read.owners.back() = read_tensor(value, info, path, argument);
    return argument;
  }
  const nb::object view = view_of(value);
  if (view.is_none()) path.refuse("is a fake tensor, which serves only `cute.compile`");
  read.owners.back() = read_tensor(view, info_of(view), path, argument);
  const Scalar element = nb::cast<const ArgumentType&>(type_of(value)).element;
  if (ir::info(element).bytes == ir::info(argument.element).bytes) argument.element = element;
  return argument;
}

uint64_t size_word(const Size& size) {
  return size.dynamic ? 1 + static_cast<uint64_t>(size.type) : 0;
}

class KeyReader {
 public:
  KeyReader(bool for_compiling, Key& key, Values& read)
      : for_compiling_(for_compiling), key_(key), read_(read) {}

  void read(nb::handle value, Annotation annotation, const Path& path, int depth) {
    const TypeInfo& info = info_of(value);
    const Role role = role_of(value, info, annotation, path);
    key_.words.push_back(static_cast<uint64_t>(role) + 1);
    switch (role) {
      case Role::Constant: return add_constant(key_, value, path, depth);
      case Role::Stream: add_value(read_, read_number(value, info, Scalar::U64, path)); return;
      case Role::Memory: return read_memory(value, info, path);
      case Role::Number: {
        const Scalar type = number_type(value, info, annotation, path);
        add_value(read_, read_number(value, info, type, path));
        return key_.words.push_back(static_cast<uint64_t>(type));
      }
      case Role::Container:
        key_.words.push_back(address_of(info.type));
        if (info.category >= Category::NamedTuple) key_.watched.push_back(info.type);
        each_part(value, info, annotation, path, depth,
                  [&](nb::handle part, Annotation own, const Path& at) {
                    if (at.is_key) add_constant(key_, at.name, path, depth + 1);
                    read(part, own, at, depth + 1);
                  });
        return key_.words.push_back(0);
    }
  }

 private:
  void read_memory(nb::handle value, const TypeInfo& info, const Path& path) {
    const bool is_marked = info.category == Category::Marked;
    if (is_marked && for_compiling_ && view_of(value).is_none()) return;
    const Argument& tensor = add_memory(read_, value, info, path);
    key_.words.push_back(is_marked | tensor.rank << 8 | static_cast<int>(tensor.element) << 16);
    if (!is_marked) {
      const int leading = runtime::leading_dimension(tensor);
      for (int i = 0; i < tensor.rank; ++i) {
        const auto [extent, stride] = runtime::dynamic_dimension(tensor, i, leading);
        key_.words.push_back(size_word(extent) | size_word(stride) << 8 | stride.number << 16);
      }
      return;
    }
    const auto& type = nb::cast<const ArgumentType&>(type_of(value));
    key_.words.insert(key_.words.end(),
                      {static_cast<uint64_t>(type.kind), static_cast<uint64_t>(type.alignment),
                       type.shape.size(), address_of(attribute(value, "_dtype"))});
    for (const auto* sizes : {&type.shape, &type.strides}) {
      for (const Size& size : *sizes) {
        key_.words.insert(key_.words.end(), {size_word(size), static_cast<uint64_t>(size.number)});
      }
    }
  }

  bool for_compiling_;
  Key& key_;
  Values& read_;
};

class Matcher {
 public:
  Matcher(const runtime::Signature& signature, Values& read) : signature_(signature), read_(read) {}

  void match(nb::handle value, const Pattern& pattern, const Path& path) {
    if (pattern.kind == Pattern::Kind::Leaf) return match_leaf(value, path);
    if (pattern.kind == Pattern::Kind::Container) return match_container(value, pattern, path);
    Key key;
    add_constant(key, value, path, 0);
    if (key.matches(pattern.constant)) return;
    const std::string shown = info_of(value).is_memory() ? "a tensor" : nb::repr(value).c_str();
    path.refuse(concat("is ", shown, ", but was fixed as ", nb::repr(pattern.shown).c_str(),
                       " when the function was compiled"));
  }

 private:
  void match_leaf(nb::handle value, const Path& path) {
    using Kind = ArgumentType::Kind;
    const ArgumentType& type = signature_.type(read_.arguments.size());
    const TypeInfo& info = info_of(value);
    const bool is_integer = info.category == Category::Integer;
    if (type.has_memory() && info.is_memory()) {
      add_memory(read_, value, info, path);
      if (type.kind == Kind::Pointer) read_.arguments.back().rank = 0;
    } else if (type.kind == Kind::Pointer && is_integer) {
      Argument& pointer = add_value(read_, read_number(value, info, Scalar::U64, path));
      pointer.element = type.element;
      if (pointer.bits) pointer.device = runtime::Gpu::holding(pointer.bits);
    } else if (type.kind == Kind::Stream && value.is_none()) {
      add_value(read_, ir::kCurrentStream);
    } else if (type.kind == Kind::Stream ? is_integer || info.category == Category::Stream
                                         : type.kind == Kind::Number && info.is_number()) {
      add_value(read_, read_number(value, info, type.element, path));
    } else {
      constexpr std::array kNames{"number", "stream", "pointer", "tensor", "tensor"};
      path.refuse(concat("must be a ", kNames[static_cast<size_t>(type.kind)], ", not ",
                         nb::inst_name(value).c_str()));
    }
  }

  void match_container(nb::handle value, const Pattern& pattern, const Path& path) {
    const TypeInfo& info = info_of(value);
    const size_t count = pattern.parts.size();
    if (nb::isinstance<nb::list>(pattern.shown)) {
      const auto keys = nb::borrow<nb::list>(pattern.shown);
      bool same_keys = info.category == Category::Dict && nb::len(value) == count;
      for (nb::handle key : keys)
        same_keys = same_keys && nb::borrow<nb::dict>(value).contains(key);
      if (!same_keys) path.refuse(concat("must be a dict with the keys ", nb::repr(keys).c_str()));
      for (size_t i = 0; i < count; ++i) {
        const nb::object key = keys[i];
        match(nb::object(value[key]), pattern.parts[i], {&path, key, 0, true});
      }
      return;
    }
    const bool is_sequence = pattern.shown.is_none();
    if (is_sequence ? info.category != Category::Sequence : !info.type.is(pattern.shown)) {
      path.refuse(concat("must be a ", is_sequence ? "tuple" : nb::type_name(pattern.shown).c_str(),
                         ", not ", nb::inst_name(value).c_str()));
    }
    // A copy, so that a list cannot change its length meanwhile.
    const nb::object parts = is_sequence ? nb::object(nb::tuple(value)) : nb::borrow(value);
    if (is_sequence && nb::len(parts) != count) {
      path.refuse(
          concat("has ", nb::len(parts), " items, but the function was compiled for ", count));
    }
    size_t next = 0;
    each_part(parts, info, {}, path, 0, [&](nb::handle part, Annotation, const Path& at) {
      match(part, pattern.parts[next++], at);
    });
  }

  const runtime::Signature& signature_;
  Values& read_;
};

nb::tuple sizes_to_python(const std::vector<Size>& sizes, const ir::Values& values) {
  nb::list result;
  for (size_t i = 0; i < sizes.size(); ++i) {
    result.append(values[i] ? to_scalar(values[i]) : nb::int_(sizes[i].number));
  }
  return nb::tuple(result);
}

}  // namespace

void add_constant(Key& key, nb::handle value, const Path& path, int depth) {
  const TypeInfo& info = info_of(value);
  key.words.push_back(address_of(info.type));
  switch (info.category) {
    case Category::Real:
      // By its bits, since -0.0 equals 0.0 and a NaN equals nothing.
      return key.words.push_back(std::bit_cast<uint64_t>(PyFloat_AsDouble(value.ptr())));
    case Category::Typed: return key.words.push_back(read_number(value, info, info.scalar, path));
    case Category::Integer:
      // Python gives -1 and -2 one hash.
      if (int64_t number = 0; nb::try_cast(value, number)) key.words.push_back(number);
      [[fallthrough]];
    case Category::Boolean:
    case Category::Equal: return add_compared(key, value);
    case Category::Method:
      add_constant(key, attribute(value, "__func__"), path, depth);
      return add_constant(key, attribute(value, "__self__"), path, depth);
    case Category::FrozenDataclass: key.watched.push_back(nb::borrow(value)); [[fallthrough]];
    case Category::Sequence:
    case Category::Dict:
    case Category::NamedTuple:
      each_part(value, info, {}, path, depth, [&](nb::handle part, Annotation, const Path& at) {
        if (at.is_key) add_constant(key, at.name, path, depth + 1);
        add_constant(key, part, at, depth + 1);
      });
      return key.words.push_back(0);
    default: key.words.push_back(address_of(value)); key.watched.push_back(nb::borrow(value));
  }
}

uint64_t Key::hash() const {
  uint64_t hash = 0;
  for (uint64_t word : words) hash = (std::rotl(hash, 23) ^ word) * 0x9E3779B97F4A7C15;
  return hash;
}

bool Key::matches(const Key& other) const {
  if (words != other.words || compared.size() != other.compared.size()) return false;
  for (size_t i = 0; i < compared.size(); ++i) {
    if (!compared[i].is(other.compared[i]) && !compared[i].equal(other.compared[i])) return false;
  }
  return true;
}

runtime::Device Values::device() const {
  for (const Argument& argument : arguments) {
    if (argument.device != runtime::kNowhere) return argument.device;
  }
  return runtime::kNowhere;
}

void read_arguments(const Parameters& parameters, const nb::tuple& values, bool for_compiling,
                    Key& key, Values& read) {
  KeyReader reader(for_compiling, key, read);
  for (size_t i = 0; i < parameters.list.size(); ++i) {
    const Parameter& parameter = parameters.list[i];
    reader.read(values[i], parameter.annotation, {nullptr, parameter.name}, 0);
  }
}

void match_arguments(const Parameters& parameters, std::span<const Pattern> patterns,
                     const runtime::Signature& signature, const nb::tuple& values, Values& read) {
  Matcher matcher(signature, read);
  for (size_t i = 0; i < patterns.size(); ++i) {
    matcher.match(values[i], patterns[i], {nullptr, parameters.list[i].name});
  }
}

Declarations::Declarations(const Parameters& all, const nb::tuple& values, nb::handle make)
    : make_(make) {
  parameters.function = all.function;
  for (size_t i = 0; i < all.list.size(); ++i) {
    const Parameter& parameter = all.list[i];
    if (parameter.annotation.kind == Meaning::Constant) {
      traced.append(values[i]);
      parameters.omits_constants = true;
      continue;
    }
    traced.append(declare(values[i], parameter.annotation, {nullptr, parameter.name},
                          patterns.emplace_back(), 0));
    parameters.list.push_back(parameter);
    parameters.all_positional &= parameter.kind <= Parameter::Ordinary;
  }
}

nb::object Declarations::declare(nb::handle value, Annotation annotation, const Path& path,
                                 Pattern& pattern, int depth) {
  using Kind = ArgumentType::Kind;
  const TypeInfo& info = info_of(value);
  auto parameter = [&](Kind kind, Scalar type) {
    return signature.declare(builder(), path.text(), {kind, type}).value;
  };
  switch (role_of(value, info, annotation, path)) {
    case Role::Number:
      return to_scalar(parameter(Kind::Number, number_type(value, info, annotation, path)));
    case Role::Stream: return make_.attr("stream")(to_handle(parameter(Kind::Stream, Scalar::U64)));
    case Role::Memory: return declare_memory(value, info, path);
    case Role::Constant:
      pattern.kind = Pattern::Kind::Constant;
      add_constant(pattern.constant, value, path, depth);
      return pattern.shown = nb::borrow(value);
    case Role::Container: break;
  }
  pattern.kind = Pattern::Kind::Container;
  pattern.shown = info.category == Category::Sequence ? nb::none()
                  : info.category == Category::Dict   ? nb::object(nb::list(value))
                                                      : info.type;
  nb::list parts;
  each_part(value, info, annotation, path, depth,
            [&](nb::handle part, Annotation own, const Path& at) {
              parts.append(declare(part, own, at, pattern.parts.emplace_back(), depth + 1));
            });
  return make_.attr("container")(value, parts);
}

nb::object Declarations::declare_memory(nb::handle value, const TypeInfo& info, const Path& path) {
  ArgumentType type;
  nb::object dtype = nb::none();
  if (info.category == Category::Marked) {
    type = nb::cast<const ArgumentType&>(type_of(value));
    dtype = attribute(value, "_dtype");
  } else {
    Argument tensor;
    read_tensor(value, info, path, tensor);
    type = runtime::dynamic_type(tensor, runtime::leading_dimension(tensor));
  }
  const auto declared = signature.declare(builder(), path.text(), type);
  nb::object pointer = make_.attr("pointer")(to_handle(declared.value), type.element, dtype);
  if (type.kind == ArgumentType::Kind::Pointer) return pointer;
  return make_.attr("tensor")(pointer, sizes_to_python(type.shape, declared.shape),
                              sizes_to_python(type.strides, declared.strides));
}

}  // namespace tegula::python
