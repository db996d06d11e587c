#include "python/block_arguments.hpp"

#include <unordered_map>

#include "ir/semantics.hpp"

namespace tegula::python {
namespace {

using ir::concat;
using ir::Scalar;
using runtime::Argument;
using Kind = runtime::ArgumentType::Kind;

constexpr int kDeepest = 32;
constexpr int64_t kWidest = 16;  // the bytes of a vector access, and so the divisor worth knowing
constexpr int kLaunchValues = 4;

/// The lowest byte of the word with which each kind of value starts in a key.
enum Tag : uint64_t { kInteger = 1, kSingleton, kObject, kTuple, kNumber, kPointer, kDescriptor };

nb::object hook(const char* name) {
  static nb::handle module;  // no initialiser, which threads would wait for with the GIL held
  if (!module) module = nb::module_::import_("tegula.triton._arguments").release();
  return module.attr(name);
}

Passing passing_of(const TypeInfo& info) {
  if (info.category != Category::Opaque && info.category != Category::Dataclass &&
      info.category != Category::FrozenDataclass) {
    return Passing::Constant;
  }
  // Never destroyed, like the TypeInfos themselves.
  static auto& known = *new std::unordered_map<const TypeInfo*, Passing>;
  if (const auto found = known.find(&info); found != known.end()) return found->second;
  const auto passing = nb::cast<Passing>(hook("passing")(info.type));
  return known[&info] = passing;
}

struct Names {
  static nb::handle intern(const char* text) { return PyUnicode_InternFromString(text); }
  nb::handle value = intern("value"), base = intern("base"), shape = intern("shape"),
             strides = intern("strides"), block_shape = intern("block_shape"),
             padding = intern("padding");
};
const Names& names() {
  static const Names interned;
  return interned;
}

bool is_tuple(const TypeInfo& info) {
  return info.category == Category::Sequence || info.category == Category::NamedTuple;
}

void check_depth(const Path& path, int depth) {
  if (depth <= kDeepest) return;
  const Path* root = &path;
  while (root->parent) root = root->parent;
  root->refuse(concat("contains itself, or is nested more than ", kDeepest, " deep"));
}

int64_t divisor_of(uint64_t number, int64_t lesser) {
  return number % kWidest == 0 ? kWidest : number % lesser == 0 ? lesser : 1;
}

/// Takes whatever has `__index__`.
int64_t to_integer(nb::handle object, const Path& path) {
  int overflow = 0;
  const int64_t number = PyLong_AsLongLongAndOverflow(object.ptr(), &overflow);
  if (overflow == 0 && (number != -1 || !PyErr_Occurred())) return number;
  PyErr_Clear();
  path.refuse(concat("must be an integer of 64 bits, but is ", nb::repr(object).c_str()));
}

/// Gives how many there are.
int read_integers(nb::handle sequence, std::span<int64_t> into, const Path& path) {
  const bool is_sequence = PyTuple_Check(sequence.ptr()) || PyList_Check(sequence.ptr());
  const nb::tuple items = is_sequence ? nb::tuple(sequence) : nb::tuple();
  if (items.empty() || items.size() > into.size()) {
    path.refuse(concat("must be a tuple of 1 to ", into.size(), " integers, but is ",
                       nb::repr(sequence).c_str()));
  }
  for (size_t i = 0; i < items.size(); ++i) into[i] = to_integer(items[i], {&path, {}, i});
  return static_cast<int>(items.size());
}

/// The same memory as elements of another type.
void reinterpret(Argument& tensor, Scalar element) {
  const int64_t bytes = ir::info(element).bytes;
  if (bytes != ir::info(tensor.element).bytes) {
    const runtime::Memory span = runtime::span_of(tensor);
    tensor.rank = 1;
    tensor.extents[0] = static_cast<int64_t>(span.base + span.bytes - tensor.bits) / bytes;
    tensor.steps[0] = 1;
  }
  tensor.element = element;
}

/// What the hardware asks of a descriptor, and what the compiler therefore assumes.
void check_descriptor(Argument& tensor, const Path& path) {
  const int64_t bytes = ir::info(tensor.element).bytes;
  if (tensor.bits % kWidest != 0) {
    path.refuse(concat("starts ", tensor.bits % kWidest,
                       " bytes past a multiple of 16, but a descriptor must start on one"));
  }
  for (int i = 0; i < tensor.rank; ++i) {
    if (tensor.extents[i] < 0 || !ir::fits(Scalar::I32, tensor.extents[i])) {
      path.refuse(concat("has the shape ", runtime::tuple_text(tensor.shape()),
                         ", but a descriptor's extents are from 0 to 2147483647"));
    }
    const bool is_last = i == tensor.rank - 1;
    const int64_t step = tensor.steps[i];
    if (is_last ? step == 1 : step >= 0 && step % (kWidest / bytes) == 0) continue;
    if (tensor.extents[i] <= 1) {
      tensor.steps[i] = is_last ? 1 : kWidest;  // no address depends on it
    } else if (is_last) {
      path.refuse(concat("has the strides ", runtime::tuple_text(tensor.strides()),
                         ", but a descriptor's last stride must be 1"));
    } else {
      path.refuse(concat("has a pitch of ", static_cast<int64_t>(uint64_t(step) * bytes),
                         " bytes in dimension ", i,
                         ", but a descriptor's pitches must be positive multiples of 16"));
    }
  }
}

}  // namespace

BlockReader::BlockReader(size_t expected) : values(expected + kLaunchValues) {}

void BlockReader::reset(bool describes) {
  describes_ = describes;
  key.words.clear();
  key.compared.clear();
  key.watched.clear();
  values.arguments.clear();
  values.owners.clear();
  slots.clear();
  reaches_.clear();
}

void BlockReader::add_constant(nb::handle value, const Path& path, int depth) {
  int overflow = 0;
  if (PyLong_CheckExact(value.ptr())) {
    const uint64_t number = PyLong_AsLongLongAndOverflow(value.ptr(), &overflow);
    if (overflow == 0) return void(key.words.insert(key.words.end(), {kInteger, number}));
  }
  if (value.is_none() || PyBool_Check(value.ptr())) {
    return key.words.push_back(kSingleton | reinterpret_cast<uint64_t>(value.ptr()) << 8);
  }
  check_depth(path, depth);
  const TypeInfo& info = info_of(value);
  if (passing_of(info) == Passing::Constexpr) {
    return add_constant(nb::getattr(value, names().value), path, depth + 1);
  }
  if (info.category != Category::Sequence) {
    key.words.push_back(kObject);
    return python::add_constant(key, value, path, depth);
  }
  const nb::tuple items(value);
  key.words.push_back(kTuple | items.size() << 9 | uint64_t{!items.is(value)} << 8);
  for (size_t i = 0; i < items.size(); ++i) add_constant(items[i], {&path, {}, i}, depth + 1);
}

Argument& BlockReader::add_value(uint64_t bits) {
  values.owners.emplace_back();
  Argument& argument = values.arguments.emplace_back();
  argument.bits = bits;
  return argument;
}

nb::object BlockReader::add_number(uint64_t bits, Scalar type, int64_t divisor, bool is_natural,
                                   const Path& path) {
  add_value(bits);
  key.words.push_back(kNumber | uint64_t(type) << 8 | divisor << 16 | uint64_t{is_natural} << 32);
  if (!describes_) return {};
  slots.push_back({{Kind::Number, type}, {path.text(), divisor}});
  if (is_natural) slots.back().facts.min = 0;
  return describe("number", slots.size() - 1);
}

nb::object BlockReader::read_number(nb::handle value, const TypeInfo& info,
                                    const BlockParameter& parameter, const Path& path) {
  const bool is_typed = parameter.annotation.kind == Annotation::Kind::Number;
  if (info.category == Category::Typed && ir::Type(info.scalar).is_integer()) {
    const nb::object number = info.getter(value);
    return read_number(number, info_of(number), parameter, path);
  }
  if (info.category == Category::Real && (!is_typed || parameter.annotation.type == Scalar::F32)) {
    // Unlike a thread-level function's, a float that is too large becomes infinite.
    const double number = PyFloat_AsDouble(value.ptr());
    if (!is_typed) warn_if_lost(number, path);
    return add_number(ir::from_double(Scalar::F32, number), Scalar::F32, 1, false, path);
  }
  const Scalar type = is_typed ? parameter.annotation.type : natural_type(value, info, path);
  const uint64_t bits = python::read_number(value, info, type, path);
  if (!parameter.specializes || type == Scalar::Bool || ir::Type(type).is_float()) {
    return add_number(bits, type, 1, false, path);
  }
  if (bits == 1 && !is_typed) {
    add_constant(value, path);
    return describe("one", value);
  }
  // Half of that is still a whole vector, or a pitch that TMA takes, of all but 8-bit elements.
  const int64_t divisor = parameter.specializes_alignment ? divisor_of(bits, kWidest / 2) : 1;
  return add_number(bits, type, divisor, static_cast<int64_t>(bits) >= 0, path);
}

bool BlockReader::add_memory(nb::handle value, const TypeInfo& info, const Path& path) {
  Argument& argument = add_value(0);
  if (passing_of(info) != Passing::Address) {
    values.owners.back() = read_tensor(value, info, path, argument);
    return true;
  }
  const nb::object found = hook("memory_of")(value, path.text().c_str());
  const nb::object tensor = found[0];
  values.owners.back() = read_tensor(tensor, info_of(tensor), path, argument);
  reinterpret(argument, nb::cast<Scalar>(found[1]));
  return values.owners.back().tensor.is_valid();
}

nb::object BlockReader::add_pointer(bool is_bounded, bool specializes, const Path& path) {
  Argument& tensor = values.arguments.back();
  if (!is_bounded) tensor.rank = 0;
  const size_t slot = values.arguments.size() - 1;
  const int index = static_cast<int>(reaches_.size());
  if (is_bounded) reaches_.push_back({runtime::span_of(tensor), slot, index});
  const bool is_aligned = specializes && tensor.bits % kWidest == 0;
  key.words.push_back(kPointer | uint64_t(tensor.element) << 8 | is_aligned << 16 |
                      is_bounded << 17);
  if (!describes_) return {};
  const int64_t alignment = is_aligned ? kWidest : ir::info(tensor.element).bytes;
  slots.push_back({{is_bounded ? Kind::Start : Kind::Pointer, tensor.element, alignment},
                   {path.text(), alignment}});
  return describe("pointer", slot, tensor.element);
}

nb::object BlockReader::read_tuple(nb::handle value, const BlockParameter& parameter,
                                   const Path& path, int depth) {
  check_depth(path, depth);
  const nb::tuple items(value);
  key.words.insert(key.words.end(),
                   {kTuple | items.size() << 9, reinterpret_cast<uint64_t>(value.type().ptr())});
  const nb::object parts = describes_ ? nb::list() : nb::object();
  for (size_t i = 0; i < items.size(); ++i) {
    const nb::object part = read(items[i], parameter, {&path, {}, i}, depth + 1);
    if (describes_) nb::borrow<nb::list>(parts).append(part);
  }
  return describe("tuple", value, parts);
}

nb::object BlockReader::read_descriptor(nb::handle descriptor, const Path& path) {
  const Path shape{&path, names().shape}, strides{&path, names().strides};
  const nb::object memory = nb::getattr(descriptor, names().base);
  add_memory(memory, info_of(memory), {&path, names().base});
  Argument& base = values.arguments.back();
  base.rank = read_integers(nb::getattr(descriptor, shape.name), base.extents, shape);
  if (read_integers(nb::getattr(descriptor, strides.name), base.steps, strides) != base.rank) {
    strides.refuse(concat("must have one stride for each of the ", base.rank, " extents"));
  }
  check_descriptor(base, path);
  key.words.push_back(kDescriptor | base.rank << 8);
  const nb::object pointer = add_pointer(true, true, path);
  const Argument tensor = base;
  const int64_t vector = kWidest / ir::info(tensor.element).bytes;
  auto add_sizes = [&](std::span<const int64_t> sizes, Scalar type, const Path& whole) {
    nb::object parts = describes_ ? nb::list() : nb::object();
    for (size_t i = 0; i < sizes.size(); ++i) {
      const int64_t divisor = divisor_of(sizes[i], vector);
      const nb::object part = add_number(sizes[i], type, divisor, true, {&whole, {}, i});
      if (describes_) nb::borrow<nb::list>(parts).append(part);
    }
    return parts;
  };
  const nb::object extents = add_sizes(tensor.shape(), Scalar::I32, shape);
  const nb::object steps = add_sizes(tensor.strides().first(tensor.rank - 1), Scalar::I64, strides);
  for (nb::handle name : {names().block_shape, names().padding}) {
    add_constant(nb::getattr(descriptor, name), {&path, name});
  }
  return describe("descriptor", descriptor, pointer, extents, steps);
}

nb::object BlockReader::read(nb::handle value, const BlockParameter& parameter, const Path& path,
                             int depth) {
  if (parameter.annotation.kind != Annotation::Kind::Constant && !value.is_none()) {
    const TypeInfo& info = info_of(value);
    if (info.is_number()) return read_number(value, info, parameter, path);
    const Passing passing = passing_of(info);
    if (info.is_memory() || passing == Passing::Address) {
      const bool is_bounded = add_memory(value, info, path);
      return add_pointer(is_bounded, parameter.specializes && parameter.specializes_alignment,
                         path);
    }
    if (is_tuple(info)) return read_tuple(value, parameter, path, depth);
    if (passing == Passing::Descriptor) return read_descriptor(value, path);
  }
  add_constant(value, path, depth);
  return describe("constant", value);
}

void BlockReader::finish(nb::handle stream) {
  // A class is numbered by its first member, so that equal partitions give equal keys.
  for (size_t i = 1; i < reaches_.size(); ++i) {
    for (size_t j = 0; j < i; ++j) {
      if (!reaches_[i].memory.overlaps(reaches_[j].memory)) continue;
      const auto [kept, merged] = std::minmax({reaches_[i].alias_class, reaches_[j].alias_class});
      for (Reach& reach : reaches_) {
        if (reach.alias_class == merged) reach.alias_class = kept;
      }
    }
  }
  for (const Reach& reach : reaches_) {
    key.words.push_back(reach.alias_class);
    if (describes_) slots[reach.slot].facts.alias_class = reach.alias_class;
  }
  for (int i = 0; i < 3; ++i) {
    add_value(1);
    if (describes_) slots.push_back({{Kind::Number, Scalar::I64}, {concat("grid[", i, ']')}});
  }
  const bool is_given = stream.is_valid() && !stream.is_none();
  add_value(is_given ? nb::cast<uint64_t>(framework_hook("stream_handle")(stream))
                     : ir::kCurrentStream);
  if (describes_) slots.push_back({{Kind::Stream, Scalar::U64}, {"stream"}});
}

void BlockReader::set_grid(nb::handle grid) {
  static const nb::handle name = Names::intern("grid");
  std::array<int64_t, 3> sizes{1, 1, 1};
  read_integers(grid, sizes, {nullptr, name});
  const auto launch = std::span(values.arguments).last(kLaunchValues);
  for (int i = 0; i < 3; ++i) launch[i].bits = sizes[i];
}

}  // namespace tegula::python
