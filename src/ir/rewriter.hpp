// The base of every pass: copies a module through the builder, which folds and merges as it goes.
#pragma once

#include <functional>
#include <unordered_map>

#include "ir/builder.hpp"
#include "ir/liveness.hpp"

namespace tegula::ir {

using ValueSpan = std::span<Value* const>;
using ModulePointer = std::shared_ptr<Module>;

/// Calls `visit` on each operation of each function.
template <class Visit>
void walk(const Module& module, Visit&& visit) {
  for (const Function& function : module.functions) walk(function.body, visit);
}

template <class Test>
bool any_operation(const Module& module, Test&& test) {
  bool found = false;
  walk(module, [&](const Op& op) { found = found || test(op); });
  return found;
}

/// Whether `op` lies in `region`, at any depth.
bool is_inside(const Op& op, const Region& region);

/// By itself it drops dead code, branches on constants, scopes that nothing leaves early, and
/// carried values that never change. A pass overrides the parts that it does differently.
class Rewriter {
 public:
  Rewriter(const Module& source, bool widened);
  explicit Rewriter(const Module& source) : Rewriter(source, source.widened) {}
  virtual ~Rewriter() = default;

  ModulePointer run();

 protected:
  /// The two ways in which values reach a construct.
  enum class Edge : uint8_t { Exit, Turn };

  /// Any live operation but a construct, a terminator or a Launch.
  virtual void rewrite(const Op& op);
  virtual void rewrite_construct(const Op& op);
  virtual void rewrite_launch(const Op& op);
  virtual void rewrite_return(const Op& op) { builder.return_from_function(map(op.operands)); }
  /// Adds a kernel's operations, and may change how it is launched.
  virtual void rewrite_kernel(const Function& kernel, LaunchShape& shape, LaunchOptions& options);
  /// An If's condition, a For's bound or a Launch's size.
  virtual Value* control(const Op& /*op*/, Value* operand) { return map(operand); }
  /// Called at the start of a kernel, of a construct's region, and of a For's body.
  virtual void begin_kernel(const Function& /*kernel*/) {}
  virtual void begin_region(const Op& /*construct*/, int /*region*/) {}
  /// Called once an Exit or a Continue has what it hands over.
  virtual void before_jump(const Op& /*jump*/) {}
  virtual void receive_index(const Op& loop, Value* index) { set(loop.arguments[0], index); }
  /// What an edge hands over for `sources` to become `targets`. `receive` gets it, merged with the
  /// other edges'. A pass may hand over more values, or others.
  virtual Values send(const Op& construct, Edge edge, ValueSpan targets, ValueSpan sources);
  virtual void receive(const Op& construct, Edge edge, ValueSpan targets, ValueSpan received);

  /// The new value for an old one.
  Value* map(Value* value);
  Values map(ValueSpan values);
  void set(const Value* from, Value* to) { values_[from->id] = to; }

  /// The same operation on other operands. `copy` also maps the old results to the new.
  Values emit(const Op& op, Values operands);
  void copy(const Op& op, Values operands);
  /// An integer as another integer type, with no detour through a third.
  Value* cast(Value* value, Type type);
  Value* binary(Opcode code, Value* a, int64_t b) {
    return builder.binary(code, a, builder.integer(b, a->type));
  }

  /// Adds a region's operations to the current region.
  virtual void rewrite_region(const Region& region) { rewrite_operations(region.ops); }
  void rewrite_operations(std::span<Op* const> ops);
  /// Adds the function of an Apply to the current region, and gives what it gives.
  Values call(const Op& apply, ValueSpan arguments);
  /// Runs `body`, and gathers the jumps of one kind to `construct` behind it. With `direct`, the
  /// only such jump is body's last operation. Gives whether any was reached.
  bool land(const Op& construct, Edge edge, bool direct, const std::function<void()>& body);
  /// Gives a loop's carried values their initial values.
  void start_carried(const Op& loop);

  const Module& source;
  const Liveness live;
  Builder builder;

 private:
  /// Where the jumps of one kind to an old construct go.
  struct Landing {
    Op* construct = nullptr;  ///< null if no jump is needed
    Edge edge = Edge::Exit;
    std::vector<size_t> slots;  ///< which of the jump's operands are handed over
    Values targets;
    std::vector<Values> sent;
  };
  Landing landing(const Op& old, Edge edge, Op* construct, Edge as);
  Values pick(const Landing& landing, ValueSpan operands) const;
  void jump(const Op& op);
  bool merge(const Op& old, Edge edge, const Landing& landing);
  void rewrite_apply(const Op& op);
  void rewrite_as_scope(const Op& op, int region);
  void rewrite_if(const Op& op, Value* condition);
  void rewrite_loop(const Op& op);

  Values values_;
  std::unordered_map<const Op*, Landing*> landings_[2];
};

}  // namespace tegula::ir
