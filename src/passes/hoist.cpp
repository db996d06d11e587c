// Loop-invariant code motion. An operation is made once more before its loop, and the builder then
// merges the one inside with it.
#include <algorithm>
#include <unordered_set>

#include "passes/names.hpp"
#include "passes/passes.hpp"

namespace tegula::passes {
namespace {

/// The most values that hoisting may keep in registers across one loop.
constexpr int kMaxHoisted = 12;

/// Whether a value is better made again, from operands that other values share, than kept.
bool is_cheap(const Op& op) {
  const bool offsets =
      op.code == Opcode::PointerAdd || op.code == Opcode::Add || op.code == Opcode::Xor;
  const bool moves_bits =
      op.code == Opcode::Promote || (op.code >= Opcode::Bitcast && op.code <= Opcode::Extract);
  return (offsets && op.operands[1]->is_constant()) || moves_bits || op.result()->type.is_bool();
}

class Hoister : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  void rewrite_construct(const Op& op) override {
    // On the host there is little to gain, and a division by zero is an error.
    if (is_loop(op) && builder.in_kernel()) hoist_from(op);
    builder.site = op.site;
    Rewriter::rewrite_construct(op);
  }

  void hoist_from(const Op& loop) {
    std::unordered_set<const Value*> varying(loop.arguments.begin(), loop.arguments.end());
    std::unordered_set<const Value*> invariant, wanted;
    std::vector<const Op*> movable;
    Values used;
    ir::walk(loop.regions[0], [&](const Op& op) {
      if (!live(op)) return;
      const auto varies = [&](const Value* value) { return varying.contains(value); };
      if (op.code <= Opcode::SharedAddress && op.code != Opcode::Claim &&
          std::none_of(op.operands.begin(), op.operands.end(), varies)) {
        movable.push_back(&op);
        invariant.insert(op.result());
        return;
      }
      varying.insert(op.results.begin(), op.results.end());
      varying.insert(op.arguments.begin(), op.arguments.end());
      for (Value* operand : op.operands) {
        if (invariant.contains(operand)) used.push_back(operand);
      }
    });

    std::reverse(used.begin(), used.end());
    for (int count = 0; !used.empty() && count < kMaxHoisted;) {
      const Value* value = used.back();
      used.pop_back();
      if (!invariant.erase(value)) continue;
      if (is_cheap(*value->op)) {
        used.insert(used.end(), value->op->operands.begin(), value->op->operands.end());
      } else {
        wanted.insert(value);
        ++count;
      }
    }
    for (auto op = movable.rbegin(); op != movable.rend(); ++op) {
      if (wanted.contains((*op)->result()))
        wanted.insert((*op)->operands.begin(), (*op)->operands.end());
    }
    for (const Op* op : movable) {
      builder.site = op->site;
      if (wanted.contains(op->result())) rewrite(*op);
    }
  }
};

}  // namespace

ModulePointer hoist(const ir::Module& module) { return Hoister(module).run(); }

}  // namespace tegula::passes
