#include "analysis/conditions.hpp"

#include <algorithm>

#include "analysis/facts.hpp"

namespace tegula::analysis {
namespace {

using ir::Opcode;

/// A condition is a graph, which may hold exponentially many paths.
constexpr int kMaxSplits = 32;

const ir::Value* unconverted(const ir::Value* value) {
  while (value->defined_by(Opcode::Promote) || value->defined_by(Opcode::Convert)) {
    const ir::Type from = value->op->operands[0]->type;
    if (!from.is_integer() || !value->type.is_integer()) break;
    if (from != value->type && (from.bits() == 64 || !Range::of(from).fits(value->type))) break;
    value = value->op->operands[0];
  }
  return value;
}

int depth(const Condition* list) { return list ? list->depth : 0; }

const Condition* common(const Condition* a, const Condition* b) {
  while (a != b) {
    const Condition*& longer = depth(a) > depth(b) ? a : b;
    longer = longer->earlier;
  }
  return a;
}

bool is_complete(const ir::Op& op) {
  return std::all_of(op.regions.begin(), op.regions.end(),
                     [](const ir::Region& region) { return region.terminated() && !region.open; });
}

}  // namespace

Shifted Shifted::of(const ir::Value* value) {
  value = unconverted(value);
  const ir::Op* op = value->defined_by(Opcode::Add) ? value->op : value->defined_by(Opcode::Sub);
  if (!op || !op->operands[1]->is_constant() || !value->type.is_signed() ||
      op->operands[1]->integer() == INT64_MIN) {
    return {value, 0, value->type};
  }
  const int64_t amount = op->operands[1]->integer();
  return {unconverted(op->operands[0]), op->code == Opcode::Add ? amount : -amount, value->type};
}

const Condition* Conditions::assuming(const Condition* list, ir::Value* value, bool truth) {
  std::vector<std::pair<ir::Value*, bool>> pending{{value, truth}};
  for (int splits = 0; !pending.empty();) {
    const auto [next, holds] = pending.back();
    pending.pop_back();
    const ir::Op* op = next->kind == ir::Value::Kind::Result ? next->op : nullptr;
    if (op && op->code == Opcode::Not) {
      pending.emplace_back(op->operands[0], !holds);
    } else if (op && op->code == (holds ? Opcode::And : Opcode::Or) && splits++ < kMaxSplits) {
      for (ir::Value* part : op->operands) pending.emplace_back(part, holds);
    } else {
      Condition& condition = storage_.emplace_back(Condition{next, holds, list, depth(list) + 1});
      if (op && ir::is_comparison(op->code) && op->operands[0]->type.is_integer()) {
        for (int side : {0, 1}) condition.sides[side] = Shifted::of(op->operands[side]);
      }
      list = &condition;
    }
  }
  return list;
}

const Condition* Conditions::at(const ir::Op& op) {
  if (const auto list = list_of(op)) return *list;
  if (!op.parent) return nullptr;
  // A cast may have been put in front of a jump that was already read.
  const Condition* last = read(*op.parent, &op);
  return *(list_of(op) = list_of(op).value_or(last));
}

std::optional<const Condition*>& Conditions::list_of(const ir::Op& op) {
  if (op.id >= lists_.size()) lists_.resize(2 * size_t{op.id} + 1);
  return lists_[op.id];
}

const Condition* Conditions::at_end(const ir::Region& region) { return read(region, nullptr); }

const Condition* Conditions::read(const ir::Region& region, const ir::Op* last) {
  const auto [entry, is_new] = cursors_.try_emplace(&region);
  Cursor& cursor = entry->second;
  if (is_new) cursor.list = at_start(region);
  while (cursor.next < region.ops.size()) {
    const ir::Op& op = *region.ops[cursor.next];
    list_of(op) = list_of(op).value_or(cursor.list);
    if (&op == last || !is_complete(op)) break;
    ++cursor.next;
    if (!op.exits.empty()) cursor.list = after(op);
  }
  return cursor.list;
}

const Condition* Conditions::at_start(const ir::Region& region) {
  const ir::Op* owner = region.owner;
  if (!owner) return nullptr;
  if (owner->code != Opcode::If) return at(*owner);
  return assuming(at(*owner), owner->operands[0], &region == owner->regions.data());
}

const Condition* Conditions::after(const ir::Op& construct) {
  const Condition* list = at(*construct.exits[0]);
  for (const ir::Op* exit : construct.exits) list = common(list, at(*exit));
  return list;
}

}  // namespace tegula::analysis
