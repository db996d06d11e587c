// Full unrolling of loops with constant bounds.
#include <unordered_set>

#include "analysis/fact.hpp"
#include "passes/names.hpp"
#include "passes/passes.hpp"

namespace tegula::passes {
namespace {

using analysis::Wide;

/// The most operations that unrolling may copy in one module.
constexpr int64_t kMaxCopies = 500'000;
/// The most turns that are unrolled only to keep a tensor in registers.
constexpr int64_t kMaxAutomaticTurns = 1024;
/// A loop is tiny if unrolling it gives at most this many operations.
constexpr int64_t kTinyOperations = 64;

/// The loops whose turns must be told apart for register addresses and immediates to be constant.
std::unordered_set<const Op*> loops_that_select(const ir::Module& module) {
  Values pending;
  walk(module, [&](const Op& op) {
    if (op.code == Opcode::Instruction) {
      const auto& roles = op.get<ir::Instruction>().roles;
      for (size_t i = 0; i < roles.size(); ++i) {
        if (roles[i] == ir::Role::Immediate) pending.push_back(op.operands[i + 1]);
      }
    }
    for (Value* operand : op.operands) {
      if (operand->type == Type::pointer(ir::Space::Register)) pending.push_back(operand);
    }
  });
  std::unordered_set<const Op*> loops;
  std::vector<bool> seen(module.values.size());
  while (!pending.empty()) {
    const Value* value = pending.back();
    pending.pop_back();
    if (seen[value->id]) continue;
    seen[value->id] = true;
    for (Value* source : ir::incoming(value)) pending.push_back(source);
    const Op* op = value->op;
    if (!op || !ir::effects(*op).none()) continue;
    if (op->code == Opcode::For) loops.insert(op);
    pending.insert(pending.end(), op->operands.begin(),
                   op->operands.end() - (ir::is_construct(op->code) ? op->carried().size() : 0));
  }
  return loops;
}

Wide number(const Value* constant) {
  return constant->type.is_signed() ? Wide(constant->integer()) : Wide(constant->bits);
}

class Unroller : public Rewriter {
 public:
  explicit Unroller(const ir::Module& module)
      : Rewriter(module), selecting_(loops_that_select(module)) {}

 private:
  void rewrite_construct(const Op& op) override {
    if (op.code != Opcode::For) return Rewriter::rewrite_construct(op);
    Value *start = map(op.operands[0]), *stop = map(op.operands[1]), *step = map(op.operands[2]);
    if (!start->is_constant() || !stop->is_constant() || !step->is_constant() || step->is(0)) {
      return Rewriter::rewrite_construct(op);
    }
    const Wide turns =
        std::max<Wide>(-analysis::floor_div(number(start) - number(stop), number(step)), 0);
    if (!should_unroll(op, int64_t(std::min<Wide>(turns, INT64_MAX)))) {
      return Rewriter::rewrite_construct(op);
    }

    const auto only = [](const std::vector<Op*>& edges, const ir::Region& region) {
      return edges.empty() || (edges.size() == 1 && edges[0] == region.ops.back());
    };
    start_carried(op);
    land(op, Edge::Exit, only(op.exits, op.regions[1]), [&] {
      for (uint64_t turn = 0; turn < turns; ++turn) {
        set(op.arguments[0], builder.constant(start->type, start->bits + turn * step->bits));
        const bool goes_on = land(op, Edge::Turn, only(op.continues, op.regions[0]),
                                  [&] { rewrite_region(op.regions[0]); });
        if (!goes_on) return;
      }
      rewrite_region(op.regions[1]);
    });
  }

  bool should_unroll(const Op& loop, int64_t turns) {
    if (turns <= 1) return true;
    int64_t size = 0;
    bool is_simple = true;
    ir::walk(loop.regions[0], [&](const Op& op) {
      size += live(op);
      is_simple &= op.code != Opcode::Launch && !is_loop(op);
    });
    const Wide copies = Wide(turns) * size;
    const bool affordable = copied_ + copies <= kMaxCopies;
    if (loop.immediate == ir::kUnrollFull && !affordable) {
      builder.fail(ir::concat("this loop is too large to unroll: ", turns, " turns of ", size,
                              " operations\nunrolling may copy ", kMaxCopies,
                              " operations in all, and has copied ", copied_));
    }
    const bool wished = loop.immediate == ir::kUnrollFull || loop.immediate >= turns;
    const bool needed = selecting_.contains(&loop) && turns <= kMaxAutomaticTurns;
    const bool tiny = loop.immediate == 0 && is_simple && copies <= kTinyOperations;
    if (!affordable || !(wished || needed || tiny)) return false;
    copied_ += int64_t(copies);
    return true;
  }

  const std::unordered_set<const Op*> selecting_;
  int64_t copied_ = 0;
};

}  // namespace

ModulePointer unroll(const ir::Module& module) { return Unroller(module).run(); }

}  // namespace tegula::passes
