#include "ir/typing.hpp"

#include <algorithm>

#include "ir/semantics.hpp"

namespace tegula::ir {
namespace {

using Operands = std::span<Value* const>;

bool all_are(Operands values, Type type) {
  return std::all_of(values.begin(), values.end(),
                     [&](Value* v) { return v->type.element() == type; });
}

bool are_of(std::span<const Type> types, size_t count, Type type) {
  return types.size() == count && std::count(types.begin(), types.end(), type) == std::ssize(types);
}

bool all_point(Operands values) {
  return std::all_of(values.begin(), values.end(), [](Value* v) { return v->type.is_pointer(); });
}

bool is_number(Type type) { return info(type.scalar).family != Family::Opaque; }

bool suits_arithmetic(Opcode code, Operands in, Type type) {
  if (in.size() != arity(code) || !all_are(in, type)) return false;
  if (code == Opcode::Div) return type.is_float();
  if (is_division(code) || code == Opcode::Shl || code == Opcode::Shr) return type.is_integer();
  if ((code >= Opcode::And && code <= Opcode::Xor) || code == Opcode::Not) {
    return type.is_integer() || type.is_bool();
  }
  return type.is_integer() || type.is_float();
}

bool suits_value(Opcode code, Operands in, Type out, int64_t immediate,
                 const Attribute* attribute) {
  if (code == Opcode::Special) return in.empty() && out == Scalar::I32;
  if (in.empty()) return code >= Opcode::SharedAddress && code <= Opcode::Pinned;
  if (is_arithmetic(code)) return suits_arithmetic(code, in, out);
  const Type first = in[0]->type.element();
  const size_t count = in.size();
  if (is_comparison(code)) return count == 2 && all_are(in, first) && out.is_bool();
  switch (code) {
    case Opcode::Select: return count == 3 && first.is_bool() && all_are(in.subspan(1), out);
    case Opcode::Convert:
    case Opcode::Promote: return count == 1 && is_number(first) && is_number(out);
    case Opcode::Saturate: return count == 1 && first == Scalar::I64 && out == Scalar::I32;
    case Opcode::Bitcast: return count == 1 && first.bits() == out.bits();
    case Opcode::Pack:
      return all_are(in, first) && !first.is_bool() && out.is_unsigned() &&
             int(count) * first.bits() == out.bits();
    case Opcode::Extract:
      return count == 1 && !out.is_bool() && immediate >= 0 &&
             (immediate + 1) * out.bits() <= first.bits();
    case Opcode::Math:
      return out.is_float() && all_are(in, out) &&
             math_arity(std::get<MathFunction>(*attribute).name) == int(count);
    case Opcode::Claim:
      if (immediate < 1) return false;
      [[fallthrough]];
    case Opcode::Swizzle:
      return count == 1 && first == out && (out.is_integer() || out.is_pointer());
    case Opcode::PointerAdd:
      return count == 2 && first == out && out.is_pointer() &&
             (in[1]->type.scalar == Scalar::I64 || in[1]->type.scalar == Scalar::I32);
    case Opcode::SpaceCast: return count == 1 && first.is_pointer() && out.is_pointer();
    case Opcode::EncodeTensorMap:
      return count == 2 * std::get<TensorMapShape>(*attribute).box.size() && first.is_pointer();
    default: return false;
  }
}

bool suits_access(Opcode code, Operands in, std::span<const Type> out) {
  const bool whole = code == Opcode::Gather || code == Opcode::Scatter;
  if (in.size() < 3 || (whole && in.size() % 3)) return false;
  const size_t pointers = whole ? in.size() / 3 : 1;
  const Operands data = in.subspan(2 * pointers);
  const bool loads = code == Opcode::Gather || code == Opcode::Load;
  return all_point(in.first(pointers)) && all_are(in.subspan(pointers, pointers), Scalar::Bool) &&
         all_are(data, data[0]->type) && are_of(out, loads ? data.size() : 0, data[0]->type);
}

bool suits_instruction(const Instruction& instruction, Operands in, size_t results) {
  if (in.size() != instruction.roles.size() + 1 || !in[0]->type.is_bool()) return false;
  for (size_t i = 0; i < instruction.roles.size(); ++i) {
    const Role role = instruction.roles[i];
    const bool in_registers = in[i + 1]->type == Type::pointer(Space::Register);
    if ((role == Role::AsyncRead || role == Role::AsyncUpdate) && !in_registers) return false;
  }
  return instruction.ties.empty() || instruction.ties.size() == results;
}

bool suits_rearrangement(Opcode code, Shape from, Shape to, int64_t immediate) {
  if (code == Opcode::Broadcast) return broadcast(from, to) == to;
  if (code == Opcode::Reshape) return from.size() == to.size();
  if (code == Opcode::Hint) return from == to && BlockHint::unpack(immediate).axis < to.rank();
  if (code == Opcode::Exchange) return from == to && immediate >= 0 && immediate < to.size();
  if (from.rank() != to.rank()) return false;
  unsigned seen = 0;
  for (int axis = 0; axis < to.rank(); ++axis) {
    const int source =
        code == Opcode::Permute && axis < 16 ? int(immediate >> 4 * axis & 15) : axis;
    if (source >= from.rank() || (seen >> source & 1)) return false;
    seen |= 1U << source;
    const bool fits = code == Opcode::Permute
                          ? to.extent(axis) == from.extent(source)
                          : to.extent(axis) <= from.extent(axis) &&
                                (immediate >> from.first_bit(axis)) % to.extent(axis) == 0;
    if (!fits) return false;
  }
  return code == Opcode::Permute || (immediate >= 0 && immediate < from.size());
}

bool suits_dot(Operands in, Type out) {
  const int rank = out.shape.rank();
  if (in.size() != 3 || in[2]->type != out || rank < 2 || rank > 3) return false;
  std::vector<int64_t> a = out.shape.extents(), b = a;
  if (in[0]->type.shape.rank() != rank) return false;
  a[rank - 1] = b[rank - 2] = in[0]->type.shape.extent(rank - 1);
  return in[0]->type.shape.extents() == a && in[1]->type.shape.extents() == b;
}

bool suits_take(Operands in, Type out, int64_t axis) {
  if (in.size() != 2 || in[1]->type != Type(Scalar::I32).with(out.shape)) return false;
  std::vector<int64_t> extents = in[0]->type.shape.extents();
  if (std::ssize(extents) != out.shape.rank() || uint64_t(axis) >= extents.size()) return false;
  extents[axis] = out.shape.extent(int(axis));
  return extents == out.shape.extents() && in[0]->type.element() == out.element();
}

bool suits_block_access(Opcode code, Operands in, std::span<const Type> out) {
  const std::optional<Shape> shape = common_shape(in);
  if (!shape || in.size() < 3 || in.size() > (code == Opcode::BlockAtomic ? 4 : 3)) return false;
  const Type type = in[2]->type.with(*shape);
  return in[0]->type.is_pointer() && in[1]->type.is_bool() &&
         all_are(in.subspan(2), type.element()) &&
         are_of(out, code == Opcode::BlockStore ? 0 : 1, type);
}

bool suits_block(Opcode code, Operands in, std::span<const Type> out, int64_t immediate) {
  if (code >= Opcode::BlockLoad && code <= Opcode::BlockAtomic)
    return suits_block_access(code, in, out);
  if (code == Opcode::DotWait) {
    return std::equal(in.begin(), in.end(), out.begin(), out.end(),
                      [](const Value* value, Type type) { return value->type == type; });
  }
  if (code >= Opcode::SharedLoad) {
    return !in.empty() && in[0]->type == Type::pointer(Space::Shared) && common_shape(in) &&
           out.size() == (code == Opcode::SharedLoad ? 1 : 0);
  }
  if (code >= Opcode::Barrier) return out.empty() && in.size() == (code == Opcode::Team ? 3 : 0);
  if (out.size() != 1) return false;
  const Type type = out[0];
  const bool counts = type.scalar == Scalar::I32 && type.shape.rank() == 1;
  switch (code) {
    case Opcode::Iota: return in.empty() && counts;
    case Opcode::Join:
      return in.size() == 2 && in[0]->type == in[1]->type && all_are(in, type.element()) &&
             type.shape.code() == (in[0]->type.shape.code() << 2 | 2);
    case Opcode::Take: return suits_take(in, type, immediate);
    case Opcode::Histogram:
      return in.size() == 2 && counts && common_shape(in) && in[0]->type.scalar == Scalar::I32 &&
             in[1]->type.is_bool();
    case Opcode::Dot: return suits_dot(in, type);
    default:
      return in.size() == 1 && all_are(in, type.element()) &&
             suits_rearrangement(code, in[0]->type.shape, type.shape, immediate);
  }
}

bool suits(Opcode code, Operands in, std::span<const Type> out, int64_t immediate,
           const Attribute* attribute) {
  if (is_block_operation(code)) return suits_block(code, in, out, immediate);
  const std::optional<Shape> shape = common_shape(in);
  const bool takes_blocks = is_elementwise(code) || code == Opcode::Print || code == Opcode::Check;
  if (!shape || (*shape != Shape() && !takes_blocks)) return false;
  if (code >= Opcode::Gather && code <= Opcode::Store) return suits_access(code, in, out);
  switch (code) {
    case Opcode::Instruction:
      return suits_instruction(std::get<Instruction>(*attribute), in, out.size());
    case Opcode::Print: return out.empty();
    case Opcode::Check: return out.empty() && !in.empty() && in[0]->type.is_bool();
    case Opcode::Launch:
      return in.size() >= kKernelArguments && all_are(in.first(kStream), Scalar::I64);
    default:
      return out.size() == 1 && suits_value(code, in, out[0].element(), immediate, attribute);
  }
}

}  // namespace

std::optional<Shape> common_shape(std::span<Value* const> values) {
  std::optional<Shape> shape = Shape();
  for (const Value* value : values) {
    if (shape && value->type.is_block()) shape = broadcast(*shape, value->type.shape);
  }
  return shape;
}

std::string type_error(Opcode code, std::span<Value* const> operands, std::span<const Type> results,
                       int64_t immediate, const Attribute* attribute) {
  if (suits(code, operands, results, immediate, attribute)) return {};
  std::string what(info(code).name);
  if (code == Opcode::Math) what = std::get<MathFunction>(*attribute).name;
  if (code == Opcode::Instruction) what = std::get<Instruction>(*attribute).name;
  std::string text = concat("`", what, "` cannot take (");
  constexpr size_t kShown = 8;
  for (size_t i = 0; i < std::min(operands.size(), kShown); ++i) {
    text += concat(i ? ", " : "", name(operands[i]->type));
  }
  text += operands.size() > kShown ? ", ...)" : ")";
  return results.empty() ? text : concat(text, " and give ", name(results[0]));
}

}  // namespace tegula::ir
