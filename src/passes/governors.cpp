#include "passes/governors.hpp"

#include <algorithm>

#include "passes/names.hpp"

namespace tegula::passes {

using analysis::Condition;

std::vector<const Value*> sources_of(std::vector<const Value*> values) {
  std::vector<const Value*> found;
  std::unordered_set<const Value*> seen;
  for (size_t next = 0; next < values.size(); ++next) {
    const Value* value = values[next];
    if (!value->function || !seen.insert(value).second) continue;
    found.push_back(value);
    for (const Value* source : ir::incoming(value)) values.push_back(source);
    if (const Op* op = value->op; op && !ir::is_construct(op->code)) {
      values.insert(values.end(), op->operands.begin(), op->operands.end());
    } else if (op && op->code == Opcode::For && value == op->arguments[0]) {
      values.insert(values.end(), {op->operands[0], op->operands[2]});
    }
  }
  return found;
}

GovernorFinder::GovernorFinder(const ir::Function& kernel, const analysis::Dependence& dependence)
    : dependence_(dependence) {
  ir::walk(kernel.body, [this](const Op& op) {
    const bool jumps = op.target || op.code == Opcode::Return;
    if (jumps && op.target != op.parent->owner) long_jumps_.push_back(&op);
  });
}

const Governors& GovernorFinder::of(const Op& op, Value* predicate) {
  const Condition* list = conditions_.at(op);
  const auto [entry, is_new] = found_.try_emplace({op.parent, list, predicate});
  if (is_new) {
    const bool is_predicated = predicate && !predicate->is_constant();
    entry->second = find(op, is_predicated ? conditions_.assuming(list, predicate, true) : list);
  }
  return entry->second;
}

Governors GovernorFinder::find(const Op& op, const Condition* list) {
  // Beyond this, the work would grow with the square of an unrolled loop's early exits.
  constexpr int kMaxBranches = 256;
  if ((list && list->depth > kMaxBranches) || long_jumps_.size() > kMaxBranches) {
    return {.is_incomplete = true};
  }
  Governors governors;
  std::vector<const Value*> others;
  std::unordered_set<const Value*> listed;
  for (; list; list = list->earlier) {
    listed.insert(list->value);
    if (dependence_.on_arguments_alone(list->value)) {
      governors.conditions.push_back(list);
    } else {
      others.push_back(list->value);
    }
  }

  const auto is_decided = [this](const Value* v) { return dependence_.on_arguments_alone(v); };
  std::unordered_set<const Op*> around{nullptr};
  for (const ir::Region* region = op.parent; region->owner; region = region->owner->parent) {
    const Op& construct = *region->owner;
    around.insert(&construct);
    if (construct.code != Opcode::For || region != construct.regions.data()) continue;
    const auto bounds = std::span(construct.operands).first(3);
    if (std::all_of(bounds.begin(), bounds.end(), is_decided)) {
      governors.loops.push_back(&construct);
    } else {
      others.insert(others.end(), bounds.begin(), bounds.end());
    }
  }

  // A jump from inside several branches leaves no single condition behind.
  std::unordered_set<const Condition*> seen;
  for (const Op* jump : long_jumps_) {
    if (!around.contains(jump->target)) continue;
    for (const Condition* path = conditions_.at(*jump); path; path = path->earlier) {
      if (!seen.insert(path).second) break;
      if (listed.contains(path->value)) continue;
      governors.is_incomplete |= is_decided(path->value);
      others.push_back(path->value);
    }
  }

  std::vector<const Value*> sieved;
  for (const Value* value : sources_of(others)) {
    governors.is_certain &= !dependence_.on_arguments(value) && !dependence_.is_opaque(value);
    if (value->kind != Value::Kind::Result) continue;
    const Op& test = *value->op;
    if (test.code == Opcode::FloorMod || test.code == Opcode::TruncRem) {
      sieved.push_back(test.operands[0]);
    } else if (test.code == Opcode::Eq || test.code == Opcode::Ne ||
               (test.code == Opcode::And && !value->type.is_bool())) {
      sieved.insert(sieved.end(), test.operands.begin(), test.operands.end());
    }
  }
  for (const Value* value : sources_of(sieved)) governors.sieved.insert(value);
  return governors;
}

}  // namespace tegula::passes
