// The types of IR values, and the GPUs that code is compiled for.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tegula::ir {

// clang-format off
enum class Scalar : uint8_t {
  Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, F64, E4M3, E5M2,
  Pointer,
  TensorMap,  ///< a TMA descriptor; in a kernel, an operand of this type is its generic address
};
// clang-format on
inline constexpr int kScalarCount = static_cast<int>(Scalar::TensorMap) + 1;

enum class Space : uint8_t {
  Generic,
  Global,
  Shared,    ///< this block's shared memory; 32-bit addresses
  Cluster,   ///< the shared memory of any block of the cluster; 32-bit addresses
  Register,  ///< private to a thread: registers where the passes can, else local memory
};

enum class Family : uint8_t { Bool, Signed, Unsigned, Float, Opaque };

struct ScalarInfo {
  std::string_view name;  ///< as NumPy spells it
  Family family;
  int bits;
  int bytes;          ///< in memory; a Bool takes one
  int exponent_bits;  ///< floats only
};
const ScalarInfo& info(Scalar scalar);

/// The extents of a block, each a power of two; none for a scalar. An element's *position* is its
/// row-major index, so each axis is a run of the position's bits, and the last axis the lowest.
class Shape {
 public:
  /// The rank and the bits of a position are at most this together.
  static constexpr int kCapacity = 32;

  constexpr Shape() = default;
  /// Throws unless each extent is a power of two, and they fit.
  explicit Shape(std::span<const int64_t> extents);
  Shape(std::initializer_list<int64_t> extents) : Shape(std::span(extents)) {}
  friend constexpr bool operator==(Shape, Shape) = default;

  int rank() const;
  int bits() const;
  int64_t size() const { return int64_t{1} << bits(); }
  int first_bit(int axis) const;
  int bits(int axis) const;
  int64_t extent(int axis) const { return int64_t{1} << bits(axis); }
  /// The bits of a position that count along `axis`.
  uint32_t mask(int axis) const { return uint32_t(extent(axis) - 1) << first_bit(axis); }
  int axis_of(int bit) const;
  std::vector<int64_t> extents() const;
  uint32_t code() const { return code_; }

 private:
  uint32_t code_ = 0;  ///< for each axis, a one and then as many zeros as it has bits
};

/// The shape to which both broadcast: one is a scalar's, or they have one rank and differ only
/// where one of them is 1.
std::optional<Shape> broadcast(Shape a, Shape b);

struct Type {
  Scalar scalar = Scalar::Bool;
  Space space = Space::Generic;  ///< pointers only
  Shape shape;                   ///< all else describes one element

  constexpr Type() = default;
  constexpr Type(Scalar scalar) : scalar(scalar) {}
  static constexpr Type pointer(Space space) {
    Type type(Scalar::Pointer);
    type.space = space;
    return type;
  }
  friend constexpr bool operator==(Type, Type) = default;
  /// Holds of blocks of that scalar too.
  friend constexpr bool operator==(Type type, Scalar scalar) { return type.scalar == scalar; }

  bool is_block() const { return shape != Shape(); }
  Type with(Shape other) const {
    Type type = *this;
    type.shape = other;
    return type;
  }
  Type element() const { return with({}); }

  bool is_bool() const { return scalar == Scalar::Bool; }
  bool is_signed() const { return scalar >= Scalar::I8 && scalar <= Scalar::I64; }
  bool is_unsigned() const { return scalar >= Scalar::U8 && scalar <= Scalar::U64; }
  bool is_integer() const { return is_signed() || is_unsigned(); }
  bool is_float() const { return scalar >= Scalar::F16 && scalar <= Scalar::E5M2; }
  bool is_pointer() const { return scalar == Scalar::Pointer; }
  int bits() const;
  int bytes() const { return is_pointer() ? bits() / 8 : info(scalar).bytes; }
};

Scalar integer_type(int bits, bool is_signed);

/// The type in which an operator on `a` and `b` is computed: a float beats an integer, the wider
/// beats the narrower, unsigned beats signed of the same width, and unlike floats of the same
/// width meet in the next wider one.
Scalar common_type(Scalar a, Scalar b);

std::string_view name(Space space);
std::string name(Shape shape);
std::string name(Type type);

/// `sm_80` runs on every later GPU; `sm_90a` on Hopper alone.
struct Target {
  int sm = 90;
  bool hopper() const { return sm == 90; }
  std::string name() const;
  /// The most shared memory that one block may have.
  int64_t shared_capacity() const;
  /// Reads `sm_80`, `sm_86`, `sm_89`, `sm_90` or `sm_90a`.
  static Target parse(std::string_view name);
  friend bool operator==(Target, Target) = default;
};

}  // namespace tegula::ir
