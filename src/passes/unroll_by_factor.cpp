// Partial unrolling: a loop of several turns at a time, then one for the turns that are left.
#include "analysis/facts.hpp"
#include "passes/names.hpp"
#include "passes/passes.hpp"

namespace tegula::passes {
namespace {

/// A factor is only a wish, and is ignored once this many operations have been copied.
constexpr int64_t kMaxCopies = 100'000;
/// Bounds up to this size leave room for the arithmetic that splits the range.
constexpr int64_t kMaxBound = int64_t{1} << 40;

class FactorUnroller : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  void rewrite_construct(const Op& op) override {
    if (!should_unroll(op)) return Rewriter::rewrite_construct(op);
    const int64_t step = op.operands[2]->integer(), direction = step < 0 ? -1 : 1;
    Value *start = cast(map(op.operands[0]), Scalar::I64),
          *stop = cast(map(op.operands[1]), Scalar::I64);
    Value* distance = binary(Opcode::Mul, builder.binary(Opcode::Sub, stop, start), direction);
    distance = binary(Opcode::Add, binary(Opcode::Max, distance, 0), step * direction - 1);
    Value* groups = binary(Opcode::FloorDiv, distance, step * direction * op.immediate);
    Value* middle =
        builder.binary(Opcode::Add, start, binary(Opcode::Mul, groups, step * op.immediate));
    start_carried(op);
    land(op, Edge::Exit, false, [&] {
      add_loop(op, start, middle, op.immediate);
      add_loop(op, middle, stop, 1);
      rewrite_region(op.regions[1]);
    });
  }

  bool should_unroll(const Op& op) {
    if (op.code != Opcode::For || op.immediate < 2 || op.immediate > kMaxCopies ||
        !builder.in_kernel() || !op.operands[2]->is_constant() || op.operands[2]->is(0)) {
      return false;
    }
    for (const Value* bound : std::span(op.operands).first(3)) {
      const analysis::Range range = facts_.range(bound, op);
      if (range.min < -kMaxBound || range.max > kMaxBound || bound->type == Scalar::U64)
        return false;
    }
    int64_t size = 0;
    ir::walk(op.regions[0], [&](const Op& inner) { size += live(inner); });
    if (copied_ + size * op.immediate > kMaxCopies) return false;
    copied_ += size * op.immediate;
    return true;
  }

  /// Takes the carried values as they stand, and leaves them as they are after the last turn.
  void add_loop(const Op& op, Value* start, Value* stop, int64_t repeats) {
    const int64_t step = op.operands[2]->integer();
    Values olds, carried;
    for (Value* value : op.carried()) {
      if (live(value)) olds.push_back(value);
    }
    const Values initial = map(olds);
    Op* loop = builder.open_for(start, stop, builder.integer(step * repeats), 1);
    for (Value* value : initial) carried.push_back(builder.carry(loop, value));
    receive(op, Edge::Turn, olds, carried);

    builder.enter(loop, 0);
    const bool direct = op.continues.size() == 1 && op.continues[0] == op.regions[0].ops.back();
    for (int64_t turn = 0; turn < repeats && builder.reachable(); ++turn) {
      Value* index = binary(Opcode::Add, loop->arguments[0], turn * step);
      set(op.arguments[0], cast(index, op.arguments[0]->type));
      land(op, Edge::Turn, direct, [&] { rewrite_region(op.regions[0]); });
    }
    const bool goes_on = builder.leave();
    for (size_t i = 0; i < olds.size(); ++i) {
      builder.feed(carried[i], goes_on ? Values{map(olds[i])} : Values{});
    }
    builder.enter(loop, 1);
    builder.leave();
    for (size_t i = 0; i < olds.size(); ++i) {
      set(olds[i], builder.merge(loop, olds[i]->type, {carried[i]}));
    }
  }

  analysis::Facts facts_;
  int64_t copied_ = 0;
};

}  // namespace

bool has_unroll_factors(const ir::Module& module) {
  return any_operation(module,
                       [](const Op& op) { return op.code == Opcode::For && op.immediate > 1; });
}

ModulePointer unroll_by_factor(const ir::Module& module) { return FactorUnroller(module).run(); }

}  // namespace tegula::passes
