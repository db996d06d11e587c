// Typed SSA with structured control flow: one host function and the kernels that it launches.
#pragma once

#include <cstdint>
#include <deque>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/arena.hpp"
#include "ir/attributes.hpp"

namespace tegula::ir {

class Builder;
struct Function;
struct Module;
struct Op;

struct Value {
  enum class Kind : uint8_t {
    Constant,   ///< one per type and bit pattern in a module, usable in any function
    Undefined,  ///< likewise
    Result,     ///< op->results[index]
    Argument,   ///< op->arguments[index] of a loop
    Parameter,  ///< function->parameters[index]
  };
  Type type;
  Kind kind = Kind::Constant;
  uint32_t id = 0;  ///< dense in the module: an index for side tables
  uint32_t index = 0;
  uint64_t bits = 0;  ///< a constant, in the form of semantics.hpp
  Op* op = nullptr;
  Function* function = nullptr;  ///< null for constants and undefined values
  Module* module = nullptr;

  bool is_constant() const { return kind == Kind::Constant; }
  bool is_undefined() const { return kind == Kind::Undefined; }
  /// Whether this is the integer or Bool constant `number`.
  bool is(int64_t number) const {
    return is_constant() && !type.is_float() && bits == static_cast<uint64_t>(number);
  }
  int64_t integer() const { return static_cast<int64_t>(bits); }
  /// The operation that this is a result of, if it has that opcode.
  Op* defined_by(Opcode code) const;
};
using Values = std::vector<Value*>;

struct Region {
  std::vector<Op*> ops;
  Op* owner = nullptr;  ///< null for a function's body
  bool open = false;    ///< being built: its values are in scope
  bool terminated() const;
};

struct Op {
  Opcode code = Opcode::Unreachable;
  uint32_t id = 0;  ///< dense in the module
  Values operands;
  Values results;
  int64_t immediate = 0;
  std::shared_ptr<const Attribute> attribute;
  Site site;
  Region* parent = nullptr;

  Op* target = nullptr;        ///< Exit, Continue
  Function* kernel = nullptr;  ///< Launch

  // Constructs.
  std::vector<Region> regions;
  Values arguments;
  std::vector<Op*> exits;      ///< the Exits that target it
  std::vector<Op*> continues;  ///< the Continues that target it

  template <class T>
  const T& get() const {
    return std::get<T>(*attribute);
  }
  Value* result() const { return results.front(); }
  /// A loop's carried values, without a For's index, and what they start as.
  std::span<Value* const> carried() const;
  std::span<Value* const> initial() const;
};

/// What the runtime guarantees of a host function's parameter, by checking it on every call.
struct ParameterFacts {
  std::string name;     ///< as the user would say it: "a", "a.shape[0]", "a.stride[1]"
  int64_t divisor = 1;  ///< of an integer, or of a pointer's address
  int64_t min = std::numeric_limits<int64_t>::min();
  int64_t max = std::numeric_limits<int64_t>::max();
  /// For a stride, the parameter that holds its dimension's extent, or -1. No claim about a stride
  /// can be broken while that extent is at most 1.
  int extent = -1;
  /// Pointers with different numbers, other than -1, reach no memory in common.
  int alias_class = -1;
};

struct Function {
  std::string name;  ///< the user's text
  bool is_kernel = false;
  Site site;
  Region body;
  Values parameters;
  std::vector<ParameterFacts> facts;  ///< host: one for each parameter

  // A kernel belongs to one Launch, so that facts flow between it and the host.
  Op* launch = nullptr;  ///< null until the kernel is complete
  Values captures;       ///< the host's value for each parameter
  std::vector<Allocation> shared;
  int64_t shared_bytes = 0;
};

struct Module : std::enable_shared_from_this<Module> {
  explicit Module(Target target) : target(target) {}
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;

  Target target;
  /// Until address arithmetic has been widened, a signed operation narrower than 64 bits has two
  /// meanings, wrapped and exact, and only what holds for both may be folded.
  bool widened = false;
  std::deque<Function> functions;  ///< the host function, then the kernels
  Arena<Op> ops;
  Arena<Value> values;
  Builder* builder = nullptr;  ///< while the module is being built

  Function& host() { return functions.front(); }
  const Function& host() const { return functions.front(); }
};

inline bool is_loop(const Op& op) { return op.code == Opcode::Loop || op.code == Opcode::For; }

/// The effects of one operation, not counting those inside its regions.
Effects effects(const Op& op);

/// The values that may flow into a construct's result, a carried value or a kernel's parameter.
/// Empty for any other value.
Values incoming(const Value* value);

/// The allocation that a pointer or tensor map came from: the result of an Allocate, Pinned or
/// SharedAddress, or a parameter of the host function. Null if it is unknown or not always the
/// same.
Value* origin(Value* pointer);

/// Calls `visit` on each operation of a region, a construct before its contents.
template <class Visit>
void walk(const Region& region, Visit&& visit) {
  for (Op* op : region.ops) {
    visit(*op);
    for (const Region& inner : op->regions) walk(inner, visit);
  }
}

/// The module as text. With `sites`, two modules with the same text compile to the same code.
std::string print(const Module& module, bool sites = false);

/// Throws if the module breaks a rule of the IR, which is a fault of the compiler.
void verify(const Module& module);

inline Op* Value::defined_by(Opcode code) const {
  return kind == Kind::Result && op->code == code ? op : nullptr;
}
inline bool Region::terminated() const { return !ops.empty() && is_terminator(ops.back()->code); }

}  // namespace tegula::ir
