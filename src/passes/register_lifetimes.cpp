#include "passes/register_lifetimes.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "passes/access.hpp"
#include "passes/names.hpp"

namespace tegula::passes {
namespace {

using ValueSet = std::unordered_set<const Value*>;

bool points_to_registers(const Value* value) {
  return value->type.is_pointer() && value->type.space == ir::Space::Register;
}

/// The pointers that `pointer` may have been made from within one turn of `loop`, and itself.
ValueSet ancestors(const Value* pointer, const Op* loop) {
  ValueSet found;
  for (std::vector<const Value*> pending{pointer}; !pending.empty();) {
    const Value* value = pending.back();
    pending.pop_back();
    if (!points_to_registers(value) || !found.insert(value).second) continue;
    if (!value->op || value->op == loop) continue;
    const Values sources =
        ir::is_construct(value->op->code) ? ir::incoming(value) : value->op->operands;
    pending.insert(pending.end(), sources.begin(), sources.end());
  }
  return found;
}

/// Follows one turn, for a use of an earlier turn's tensor after a write to this turn's.
class Turn {
 public:
  Turn(const Op& loop, const Op& allocate) : loop_(loop), fresh_(allocate.result()) {
    for (const Value* carried : loop.carried()) {
      if (ancestors(carried, nullptr).contains(fresh_)) earlier_.push_back(carried);
    }
  }

  void check() {
    if (!earlier_.empty()) follow(loop_.regions[0]);
  }

 private:
  void follow(const ir::Region& region) {
    for (const Op* op : region.ops) {
      for (const Value* operand : op->operands) check_use(operand);
      if (op->code == Opcode::Scatter && ancestors(op->operands[0], &loop_).contains(fresh_)) {
        last_write_ = ++clock_;
      }
      follow_regions(*op);
      define(op->results);
    }
  }

  void follow_regions(const Op& construct) {
    const int before = last_write_;
    int after = before;
    for (const ir::Region& region : construct.regions) {
      if (construct.code == Opcode::If) last_write_ = before;
      define(construct.arguments);
      follow(region);
      if (is_loop(construct) && last_write_ != before) {
        // In its next turn, what came before a write comes after it.
        define(construct.arguments);
        follow(region);
      }
      after = std::max(after, last_write_);
    }
    last_write_ = after;
  }

  void define(const Values& values) {
    for (const Value* value : values) defined_[value] = clock_;
  }

  void check_use(const Value* value) {
    if (!points_to_registers(value) || defined_[value] >= last_write_) return;
    const ValueSet sources = ancestors(value, &loop_);
    if (std::ranges::none_of(earlier_, [&](const Value* old) { return sources.contains(old); })) {
      return;
    }
    throw ir::Error(ir::ErrorKind::Compile,
                    "this register tensor is overwritten while an earlier turn's is still in use\n"
                    "all turns of a run-time loop share its storage\n"
                    "hint: make the tensor that is kept before the loop, and copy values into it",
                    fresh_->op->site);
  }

  const Op& loop_;
  const Value* fresh_;
  std::vector<const Value*> earlier_;
  std::unordered_map<const Value*, int> defined_;
  int clock_ = 0;
  int last_write_ = 0;
};

}  // namespace

void check_register_lifetimes(const ir::Module& module) {
  walk(module, [](const Op& op) {
    if (op.code != Opcode::Allocate) return;
    for (const Op* around = op.parent->owner; around; around = around->parent->owner) {
      if (is_loop(*around)) Turn(*around, op).check();
    }
  });
}

}  // namespace tegula::passes
