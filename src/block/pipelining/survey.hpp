// What pipelining asks of a kernel: who uses a value, what comes before what, and what may alias.
#pragma once

#include <unordered_map>

#include "block/patterns.hpp"

namespace tegula::block::pipelining {

using Ops = std::vector<const Op*>;

inline constexpr int kRegisterFile = 65536;

class Survey {
 public:
  Survey(const ir::Function& kernel, const ir::Liveness& live, ir::Target target);

  /// The live operations that take a value, jumps and loops included.
  const Ops& users(const Value* value) const { return users_[value->id]; }
  /// Operations are numbered in the order of the text, a construct before its contents.
  int start(const Op& op) const { return spans_.at(&op).first; }
  int end(const Op& op) const { return spans_.at(&op).second; }
  bool contains(const Op& outer, const Op& inner) const {
    return start(outer) <= start(inner) && start(inner) <= end(outer);
  }
  /// The live operations inside a construct, at any depth.
  std::span<const Op* const> contents(const Op& construct) const {
    return std::span(ops).subspan(start(construct) + 1, end(construct) - start(construct));
  }
  bool has(const Op& construct, Opcode code) const;

  /// Whether a loop multiplies, and no loop inside it does.
  bool is_product_loop(const Op& loop) const;
  /// Whether a construct is a For whose every turn runs to the end of its body.
  bool is_plain_loop(const Op& construct) const;
  bool is_on_warpgroups(const Op& dot) const;

  /// How many registers of each thread a block takes.
  int registers_of(const Value* block) const;
  /// A guess at what a loop of products needs: their results, a factor that it computes, and more.
  int registers_of_loop(const Op& loop) const;
  /// Whether all of that can be live at once, so that the products may overlap.
  bool has_registers_to_spare(const Op& loop) const;
  analysis::Range range(const Value* value) { return patterns.facts.range(value); }

  /// Whether `a` may run at some time before `b` does.
  bool may_precede(const Op& a, const Op& b) const;
  /// Whether two accesses may reach the same memory.
  bool may_alias(const Op& a, const Op& b) const;
  /// The operations that may change what a load finds, by writing or by synchronising.
  Ops disturbers(const Op& load) const;
  /// Whether other programs may learn from an operation how far this one has come, or it of them.
  bool synchronises(const Op& op) const;

  const ir::Function& kernel;
  const ir::Liveness& live;
  const ir::Target target;
  const ir::LaunchOptions options;
  Ops ops;  ///< all that are live, in order
  Patterns patterns;

 private:
  void add(const ir::Region& region);

  std::vector<Ops> users_;
  std::unordered_map<const Op*, std::pair<int, int>> spans_;
};

/// How many stages the user asks for in a loop; 0 for no wish, and for any other operation.
int stages_of(const Op& op);
/// " on line 7", to end the name of an allocation.
std::string line_of(const Op& op);
bool is_global_access(const Op& op);
/// The shape over which a load, a store or an atomic ranges.
Shape shape_of(const Op& access);
/// The innermost loop whose body holds an operation, or null.
const Op* loop_around(const Op& op);
/// `op`, or the construct around it, that lies directly in `region`. Null if there is none.
const Op* within(const ir::Region& region, const Op& op);
/// What a jump or a loop makes of its operand `index`: a result or a carried value. Else null.
Value* destination(const Op& op, size_t index);
/// A value without the rearrangements that it went through last.
Value* before_rearranging(Value* value);

}  // namespace tegula::block::pipelining
