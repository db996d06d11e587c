// Builds a module, checking types and scopes, and folding and merging pure operations on the way.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <unordered_map>

#include "ir/ir.hpp"

namespace tegula::ir {

/// The sizes and the stream of a launch, as values of the host function. Null takes the default:
/// 1, the shared memory that the kernel allocated, the current stream.
struct LaunchShape {
  std::array<Value*, 3> grid{}, block{}, cluster{};
  Value* shared_bytes = nullptr;
  Value* stream = nullptr;
};

template <class T>
std::shared_ptr<const Attribute> attach(T attribute) {
  return std::make_shared<const Attribute>(std::move(attribute));
}

/// Misuse throws an Error of kind Compile. Inside a kernel, a value of the host function may be
/// used anywhere: it becomes a parameter.
class Builder {
 public:
  /// Starts the module's host function.
  Builder(Target target, std::string name, bool widened = false);
  ~Builder();
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  /// Returns from the host function, and closes the builder. The module lives at least as long
  /// as the builder, so that stale values can be recognised.
  std::shared_ptr<Module> finish(const Values& results = {});
  /// Closes the builder of a module that will not be completed.
  void abandon() { module_->builder = nullptr; }

  Module& module() const { return *module_; }
  Function& function() const { return *function_; }
  Region& region() const { return *region_; }
  Target target() const { return module_->target; }
  bool in_kernel() const { return function_->is_kernel; }

  /// New operations get this site or, while it is null, the one that `locate` finds.
  Site site;
  std::function<Site()> locate;
  Site here() const { return site || !locate ? site : locate(); }
  [[noreturn]] void fail(std::string message, ErrorKind kind = ErrorKind::Compile) const;

  // Values.
  Value* parameter(Type type, ParameterFacts facts);
  Value* constant(Type type, uint64_t bits);
  Value* integer(int64_t number, Type type = Scalar::I64);
  Value* boolean(bool truth) { return constant(Scalar::Bool, truth); }
  Value* real(double number, Type type);
  Value* undefined(Type type);
  /// `value` as the current function sees it. Fails if it is out of scope.
  Value* use(Value* value);
  bool in_scope(const Value* value) const;

  // Pure operations.
  Value* unary(Opcode code, Value* a);
  /// Arithmetic or a comparison, on operands of one type.
  Value* binary(Opcode code, Value* a, Value* b);
  Value* fma(Value* a, Value* b, Value* c);
  Value* select(Value* condition, Value* if_true, Value* if_false);
  Value* convert(Value* value, Type type);
  Value* promote(Value* value, Type type);
  Value* saturate(Value* value);
  Value* bitcast(Value* value, Type type);
  Value* pack(const Values& pieces);
  Value* extract(Value* value, int index, Type type);
  Value* math(MathFunction function, const Values& operands);
  Value* swizzle(Value* value, SwizzleBits swizzle);
  /// `reason` finishes the sentence "this must be a multiple of N because of ...".
  Value* claim(Value* value, int64_t divisor, std::string reason);
  Value* special(SpecialRegister which);
  /// `bytes` may have any integer type.
  Value* pointer_add(Value* pointer, Value* bytes);
  Value* space_cast(Value* pointer, Space space);

  // Memory. Empty predicates are all true; empty fallbacks are undefined.
  Value* allocate(Allocation allocation);
  /// Takes the next free, suitably aligned bytes of the kernel's shared memory.
  Value* allocate_shared(Allocation allocation);
  Values gather(Type element, const Values& pointers, const Values& predicates = {},
                const Values& fallbacks = {}, Access access = {});
  void scatter(const Values& pointers, const Values& values, const Values& predicates = {},
               Access access = {});

  Values instruction(Instruction instruction, const Values& operands,
                     const std::vector<Type>& results = {}, Value* predicate = nullptr);
  void print(std::string format, const Values& values);
  void check(Value* condition, Message message, const Values& values = {});
  /// Extents and strides may have any integer type.
  Value* encode_tensor_map(TensorMapShape shape, Value* base, const Values& extents,
                           const Values& byte_strides);

  /// A block operation with one result.
  Value* block(Opcode code, Values operands, Type result, int64_t immediate = 0);

  /// Any operation that has no regions and is no terminator or Launch, with the same checks and
  /// folding as above. This is how a pass copies one.
  Values emit(Opcode code, Values operands, const std::vector<Type>& results, int64_t immediate = 0,
              std::shared_ptr<const Attribute> attribute = nullptr);

  /// The same for a pure operation, which has one result. It may change `operands`.
  Value* pure(Opcode code, std::span<Value*> operands, Type type, int64_t immediate = 0,
              const std::shared_ptr<const Attribute>& attribute = nullptr);

  // Control flow. Open a construct, fill each region between enter() and leave(), and add its
  // results with merge(). Operations that come after it are added once its last region is left.
  Op* open_scope();
  Op* open_if(Value* condition);
  Op* open_loop();
  /// The bounds are promoted to one integer type. The index is `arguments[0]`.
  Op* open_for(Value* start, Value* stop, Value* step, int64_t unroll = 0);
  /// Enters the function of an Apply, whose parameters are the `arguments` of what is returned.
  Op* open_apply(const Application& application, Values operands);
  /// Ends that function, which gives `values`. Returns the Apply's results.
  Values close_apply(const Values& values);
  void enter(Op* construct, int region);
  /// Ends the current region. If control can reach its end, the body of a loop continues and any
  /// other region exits its construct: that edge is returned, else null.
  Op* leave();
  /// False after a terminator, or after a construct that nothing exits. Nothing may be added then.
  bool reachable() const;
  /// Terminate the current region, with an edge that has no values yet.
  Op* exit(Op* construct);
  Op* next_turn(Op* loop);
  void return_from_function(const Values& results = {});

  /// Adds a result to a construct: `values[i]`, promoted to `type`, where `exits[i]` is taken.
  /// Gives the value itself, and adds nothing, where they are all one value that is in scope.
  Value* merge(Op* construct, Type type, const Values& values);
  /// Adds a carried value to a loop, at any time; `initial` must be visible before the loop.
  Value* carry(Op* loop, Value* initial);
  /// Says what a carried value is in the next turn: `values[i]`, promoted, by `continues[i]`.
  /// Call it once for each carried value, in their order, when the body is complete.
  void feed(Value* carried, const Values& values);

  /// A point that building can return to, so that the tracer can try a loop again.
  struct Mark {
    Function* function;
    Region* region;
    size_t ops, all_ops, functions, shared;
    int64_t shared_bytes;
  };
  Mark mark() const;
  /// Forgets everything built since `mark`, whose region must still be open.
  void rewind(const Mark& mark);

  // Kernels.
  Function* begin_kernel(std::string name);
  /// Completes the kernel, returns to the host function and launches it there.
  Op* end_kernel(const LaunchShape& shape, LaunchOptions options);

 private:
  /// Finds a constant, an undefined value or a pure operation's result by what it is.
  class Known {
   public:
    /// The place of the value with this hash that passes `test`; it holds null if there is none.
    template <class Test>
    Value*& find(uint32_t hash, Test test);

   private:
    struct Slot {
      uint32_t hash = 0;
      Value* value = nullptr;
    };
    std::vector<Slot> slots_ = std::vector<Slot>(256);
    size_t taken_ = 0;
  };

  Value* one(Opcode code, std::initializer_list<Value*> operands, Type type, int64_t immediate = 0);
  Op& new_op();
  Value* new_value(Type type, Value::Kind kind);
  Value* add_result(Op* op, Type type);
  Op* append(Opcode code, Values operands);
  Op* open(Opcode code, Values operands, int regions);
  Op* jump(Opcode code, Op* target);
  void send(Op* edge, Value* value, Type type);
  void seal();

  std::shared_ptr<Module> module_;
  Function* function_;
  Region* region_;
  Region* host_region_ = nullptr;  ///< where to go on when the kernel is complete
  Known known_;
  std::map<std::pair<const Function*, const Value*>, Value*> captured_;
};

}  // namespace tegula::ir
