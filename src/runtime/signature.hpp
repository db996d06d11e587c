// What a compiled function assumes of its arguments, and the check of those assumptions.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/builder.hpp"
#include "runtime/argument.hpp"

namespace tegula::runtime {

/// An extent or a stride.
struct Size {
  int64_t number = 1;  ///< the size or, if it is dynamic, a divisor of it
  bool dynamic = false;
  ir::Scalar type = ir::Scalar::I32;
  uint64_t symbol = 0;  ///< dynamic sizes with the same symbol, other than 0, are equal
};

struct ArgumentType {
  /// A Start is the address of a tensor of any layout.
  enum class Kind : uint8_t { Number, Stream, Pointer, Tensor, Start };
  Kind kind = Kind::Number;
  ir::Scalar element = ir::Scalar::U8;
  int64_t alignment = 1;  ///< in bytes
  std::vector<Size> shape, strides;

  bool has_memory() const { return kind >= Kind::Pointer; }
};

/// The dimension of stride 1 or, of several, the last that is longer than 1. -1 if there is none.
int leading_dimension(const Argument& tensor);

/// The extent and the stride of one dimension of a tensor whose layout is dynamic. Only the leading
/// dimension's stride and a broadcast's are static.
std::pair<Size, Size> dynamic_dimension(const Argument& tensor, int dimension, int leading);
ArgumentType dynamic_type(const Argument& tensor, int leading);

class Signature {
 public:
  /// The host function's parameters for one argument. A static size has null.
  struct Declared {
    ir::Value* value;
    ir::Values shape, strides;
  };
  /// Adds an argument. The builder's host function must get its parameters in no other way.
  Declared declare(ir::Builder& builder, const std::string& name, const ArgumentType& type);
  /// The same, with facts that the caller makes sure of on every call.
  Declared declare(ir::Builder& builder, const ArgumentType& type, ir::ParameterFacts facts);

  const std::string& name(size_t argument) const { return entries_[argument].name; }
  const ArgumentType& type(size_t argument) const { return entries_[argument].type; }
  /// The argument whose address is `origin`, a result of ir::origin.
  std::optional<size_t> argument_of(const ir::Value* origin) const;

  /// Where the arguments live. Throws if that is more than one place.
  Device device(std::span<const Argument> arguments) const;
  /// Checks every argument against its type, and writes the host function's parameters.
  void bind(std::span<const Argument> arguments, std::span<uint64_t> parameters) const;

  /// The check of one extent or stride.
  struct Rule {
    Size size;
    int dimension = 0;
    bool is_stride = false;
    bool repeats = false;  ///< an earlier rule has set the parameter
    int parameter = -1;
  };
  struct Entry {
    std::string name;
    ArgumentType type;
    int parameter = 0;
    std::vector<Rule> rules;
  };
  std::span<const Entry> entries() const { return entries_; }

 private:
  struct Parameter {
    std::string name;
    uint64_t symbol = 0;
    size_t argument = 0;
  };

  ir::Value* add_parameter(ir::Builder& builder, ir::Type type, ir::ParameterFacts facts,
                           uint64_t symbol = 0);
  ir::Value* add_rule(ir::Builder& builder, Entry& entry, Rule rule);
  void bind(const Entry& entry, const Rule& rule, const Argument& tensor,
            std::span<uint64_t> parameters) const;

  std::vector<Entry> entries_;
  std::vector<Parameter> parameters_;
};

}  // namespace tegula::runtime
