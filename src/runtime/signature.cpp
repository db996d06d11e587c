#include "runtime/signature.hpp"

#include <limits>

#include "host/format.hpp"

namespace tegula::runtime {
namespace {

using ir::concat;
using ir::Scalar;
using Kind = ArgumentType::Kind;

constexpr int64_t kInt32Max = std::numeric_limits<int32_t>::max();
constexpr int64_t kInt32Min = std::numeric_limits<int32_t>::min();

[[noreturn]] void refuse(std::string message) {
  throw ir::Error(ir::ErrorKind::Argument, std::move(message));
}

std::string size_name(const std::string& tensor, bool is_stride, int dimension) {
  return concat(tensor, is_stride ? ".stride[" : ".shape[", dimension, ']');
}

std::string sizes_text(const std::vector<Size>& sizes) {
  std::vector<std::string> texts;
  for (const Size& size : sizes) {
    if (!size.dynamic) {
      texts.push_back(concat(size.number));
    } else {
      texts.push_back(size.number == 1 ? "?" : concat("?{div=", size.number, '}'));
    }
  }
  return tuple_text(texts);
}

std::string comparison(const std::string& name, const ArgumentType& type, const Argument& tensor) {
  return concat("\n`", name, "` has shape ", tuple_text(tensor.shape()), " and strides ",
                tuple_text(tensor.strides()), "\nthe function was compiled for shape ",
                sizes_text(type.shape), " and strides ", sizes_text(type.strides));
}

void check_memory(const std::string& name, const ArgumentType& type, const Argument& argument) {
  if (argument.element != type.element) {
    refuse(concat('`', name, "` holds ", ir::name(argument.element),
                  ", but the function was compiled for ", ir::name(type.element)));
  }
  if (type.kind != Kind::Start && static_cast<size_t>(argument.rank) != type.shape.size()) {
    refuse(concat('`', name, "` has rank ", argument.rank, ", but must have rank ",
                  type.shape.size(), comparison(name, type, argument)));
  }
  if (const uint64_t excess = argument.bits & (type.alignment - 1); excess && !argument.empty()) {
    const bool claimed = type.alignment > ir::Type(type.element).bytes();
    refuse(concat('`', name, "` is not aligned to ", type.alignment, " bytes, as ",
                  claimed ? "`assumed_align` claims" : "its elements must be", "\nits address, ",
                  host::hexadecimal(argument.bits), ", is ", excess, " past a multiple of ",
                  type.alignment));
  }
}

}  // namespace

int leading_dimension(const Argument& tensor) {
  int leading = -1;
  for (int i = 0; i < tensor.rank; ++i) {
    if (tensor.steps[i] != 1) continue;
    if (leading < 0 || tensor.extents[i] > 1 || tensor.extents[leading] <= 1) leading = i;
  }
  return leading;
}

std::pair<Size, Size> dynamic_dimension(const Argument& tensor, int dimension, int leading) {
  const int64_t extent = tensor.extents[dimension];
  Size stride{.dynamic = true, .type = Scalar::I64};
  if (dimension == leading) stride = {.number = 1};
  if (tensor.steps[dimension] == 0 && extent > 1 && !tensor.empty()) stride = {.number = 0};
  return {{.dynamic = true, .type = extent > kInt32Max ? Scalar::I64 : Scalar::I32}, stride};
}

ArgumentType dynamic_type(const Argument& tensor, int leading) {
  ArgumentType type{Kind::Tensor, tensor.element, ir::Type(tensor.element).bytes()};
  for (int i = 0; i < tensor.rank; ++i) {
    const auto [extent, stride] = dynamic_dimension(tensor, i, leading);
    type.shape.push_back(extent);
    type.strides.push_back(stride);
  }
  return type;
}

ir::Value* Signature::add_parameter(ir::Builder& builder, ir::Type type, ir::ParameterFacts facts,
                                    uint64_t symbol) {
  parameters_.push_back({facts.name, symbol, entries_.size()});
  return builder.parameter(type, std::move(facts));
}

ir::Value* Signature::add_rule(ir::Builder& builder, Entry& entry, Rule rule) {
  const Size& size = rule.size;
  for (size_t i = 0; size.symbol && i < parameters_.size(); ++i) {
    if (parameters_[i].symbol != size.symbol) continue;
    rule.repeats = true;
    rule.parameter = static_cast<int>(i);
  }
  if (size.dynamic && !rule.repeats) {
    ir::ParameterFacts facts{size_name(entry.name, rule.is_stride, rule.dimension), size.number};
    if (size.type == Scalar::I32) facts.min = kInt32Min, facts.max = kInt32Max;
    if (!rule.is_stride) facts.min = 0;
    if (rule.is_stride && !size.symbol) facts.extent = entry.rules[rule.dimension].parameter;
    rule.parameter = static_cast<int>(parameters_.size());
    add_parameter(builder, size.type, std::move(facts), size.symbol);
  }
  entry.rules.push_back(rule);
  return size.dynamic ? builder.module().host().parameters[rule.parameter] : nullptr;
}

Signature::Declared Signature::declare(ir::Builder& builder, const std::string& name,
                                       const ArgumentType& type) {
  return declare(builder, type, {name, type.alignment});
}

Signature::Declared Signature::declare(ir::Builder& builder, const ArgumentType& type,
                                       ir::ParameterFacts facts) {
  Entry entry{facts.name, type, static_cast<int>(parameters_.size())};
  const ir::Type held = type.has_memory() ? ir::Type::pointer(ir::Space::Global) : type.element;
  Declared declared{add_parameter(builder, held, std::move(facts))};
  const int rank = static_cast<int>(type.shape.size());
  for (int i = 0; i < rank; ++i) {
    declared.shape.push_back(add_rule(builder, entry, {type.shape[i], i, false}));
  }
  for (int i = 0; i < rank; ++i) {
    declared.strides.push_back(add_rule(builder, entry, {type.strides[i], i, true}));
  }
  entries_.push_back(std::move(entry));
  return declared;
}

std::optional<size_t> Signature::argument_of(const ir::Value* origin) const {
  if (!origin || origin->kind != ir::Value::Kind::Parameter || !origin->type.is_pointer()) {
    return std::nullopt;
  }
  return parameters_[origin->index].argument;
}

Device Signature::device(std::span<const Argument> arguments) const {
  return common_device(arguments, [this](size_t i) { return name(i); });
}

void Signature::bind(const Entry& entry, const Rule& rule, const Argument& tensor,
                     std::span<uint64_t> parameters) const {
  const Size& size = rule.size;
  int64_t actual = (rule.is_stride ? tensor.steps : tensor.extents)[rule.dimension];
  auto require = [&](bool holds, const auto&... what) {
    // No element's address depends on such a stride, and frameworks report any number for it.
    if (holds || (rule.is_stride && (tensor.extents[rule.dimension] <= 1 || tensor.empty()))) {
      return holds;
    }
    refuse(concat('`', size_name(entry.name, rule.is_stride, rule.dimension), "` is ", actual,
                  ", but must ", what..., comparison(entry.name, entry.type, tensor)));
  };
  if (!size.dynamic) {
    require(actual == size.number, "be ", size.number);
  } else if (rule.repeats) {
    const auto earlier = static_cast<int64_t>(parameters[rule.parameter]);
    require(actual == earlier, "equal `", parameters_[rule.parameter].name, "`, which is ",
            earlier);
  } else {
    const bool fits = size.type == Scalar::I64 || (actual >= kInt32Min && actual <= kInt32Max);
    if (!require(fits, "fit in an Int32") ||
        !require(size.number == 1 || actual % size.number == 0, "be a multiple of ", size.number)) {
      actual = size.number;
    }
    parameters[rule.parameter] = actual;
  }
}

void Signature::bind(std::span<const Argument> arguments, std::span<uint64_t> parameters) const {
  for (size_t i = 0; i < entries_.size(); ++i) {
    const Entry& entry = entries_[i];
    const Argument& argument = arguments[i];
    parameters[entry.parameter] = argument.bits;
    if (!entry.type.has_memory()) continue;
    check_memory(entry.name, entry.type, argument);
    parameters[entry.parameter] &= -entry.type.alignment;  // changes only an empty tensor's
    for (const Rule& rule : entry.rules) bind(entry, rule, argument, parameters);
  }
}

}  // namespace tegula::runtime
