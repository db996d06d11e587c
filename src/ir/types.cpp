#include "ir/types.hpp"

#include <array>

#include "ir/error.hpp"

namespace tegula::ir {
namespace {

constexpr std::array<ScalarInfo, kScalarCount> kScalars{{
    {"bool", Family::Bool, 1, 1, 0},
    {"int8", Family::Signed, 8, 1, 0},
    {"int16", Family::Signed, 16, 2, 0},
    {"int32", Family::Signed, 32, 4, 0},
    {"int64", Family::Signed, 64, 8, 0},
    {"uint8", Family::Unsigned, 8, 1, 0},
    {"uint16", Family::Unsigned, 16, 2, 0},
    {"uint32", Family::Unsigned, 32, 4, 0},
    {"uint64", Family::Unsigned, 64, 8, 0},
    {"float16", Family::Float, 16, 2, 5},
    {"bfloat16", Family::Float, 16, 2, 8},
    {"float32", Family::Float, 32, 4, 8},
    {"float64", Family::Float, 64, 8, 11},
    {"float8_e4m3fn", Family::Float, 8, 1, 4},
    {"float8_e5m2", Family::Float, 8, 1, 5},
    {"pointer", Family::Opaque, 64, 8, 0},
    {"tensor_map", Family::Opaque, 64, 8, 0},
}};

}  // namespace

const ScalarInfo& info(Scalar scalar) { return kScalars[static_cast<size_t>(scalar)]; }

int Type::bits() const {
  return is_pointer() && (space == Space::Shared || space == Space::Cluster) ? 32
                                                                             : info(scalar).bits;
}

Scalar integer_type(int bits, bool is_signed) {
  for (int i = 0; i < kScalarCount; ++i) {
    const Family family = is_signed ? Family::Signed : Family::Unsigned;
    if (kScalars[i].family == family && kScalars[i].bits == bits) return static_cast<Scalar>(i);
  }
  throw Error(ErrorKind::Compile, concat("there is no integer type of ", bits, " bits"));
}

Scalar common_type(Scalar a, Scalar b) {
  if (a == b) return a;
  const Type x = a, y = b;
  if (info(a).family == Family::Opaque || info(b).family == Family::Opaque) {
    throw Error(ErrorKind::Compile, concat(name(x), " and ", name(y), " have no common type"));
  }
  if (x.is_float() != y.is_float()) return x.is_float() ? a : b;
  if (x.bits() != y.bits()) return x.bits() > y.bits() ? a : b;
  if (x.is_float()) return x.bits() == 8 ? Scalar::F16 : Scalar::F32;
  return x.is_unsigned() ? a : b;
}

std::string_view name(Space space) {
  constexpr std::array<std::string_view, 5> kNames{"generic", "global", "shared", "cluster",
                                                   "register"};
  return kNames[static_cast<size_t>(space)];
}

std::string name(Type type) {
  if (type.is_block()) return name(type.element()) + name(type.shape);
  return type.is_pointer() ? concat(name(type.space), " pointer") : concat(info(type.scalar).name);
}

std::string Target::name() const { return concat("sm_", sm, hopper() ? "a" : ""); }

int64_t Target::shared_capacity() const { return (hopper() ? 227 : sm == 80 ? 163 : 99) * 1024; }

Target Target::parse(std::string_view name) {
  for (int sm : {80, 86, 89, 90}) {
    if (name == concat("sm_", sm) || name == Target{sm}.name()) return {sm};
  }
  throw Error(ErrorKind::Compile,
              concat("unknown target `", name, "`: choose sm_80, sm_86, sm_89 or sm_90a"));
}

}  // namespace tegula::ir
