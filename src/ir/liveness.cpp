#include "ir/liveness.hpp"

#include <algorithm>

namespace tegula::ir {

Liveness::Liveness(const Module& module)
    : values_(module.values.size()),
      operations_(module.ops.size()),
      tensors_(module.values.size()) {
  for (const Function& function : module.functions) {
    walk(function.body, [this](const Op& op) { seed(op); });
  }
  while (!pending_.empty()) {
    const Value* value = pending_.back();
    pending_.pop_back();
    follow(value);
  }
}

void Liveness::seed(const Op& op) {
  if (op.code == Opcode::Allocate) tensors_[op.result()->id] = op.result();
  if (op.code == Opcode::PointerAdd) tensors_[op.result()->id] = tensors_[op.operands[0]->id];
  if (op.code == Opcode::Scatter) {
    const Value* tensor = tensors_[op.operands[0]->id];
    const auto pointers = std::span(op.operands).first(op.operands.size() / 3);
    const auto is_into_it = [&](const Value* pointer) { return tensors_[pointer->id] == tensor; };
    if (tensor && std::all_of(pointers.begin(), pointers.end(), is_into_it)) {
      return stores_[tensor].push_back(&op);
    }
  }
  const Effects effects = ir::effects(op);
  const bool may_not_end = op.code == Opcode::Loop;
  if (effects.writes || effects.convergent || may_not_end || op.code == Opcode::Claim ||
      op.code == Opcode::Return) {
    need(op);
  }
}

void Liveness::need(const Value* value) {
  if (values_[value->id]) return;
  values_[value->id] = true;
  pending_.push_back(value);
}

void Liveness::need(const Op& op) {
  if (operations_[op.id]) return;
  operations_[op.id] = true;
  // What is handed on to results, carried values and parameters is needed only with them.
  size_t count = op.target ? 0 : op.operands.size();
  if (is_construct(op.code)) count -= op.carried().size();
  if (op.code == Opcode::Launch) count = kKernelArguments;
  for (size_t i = 0; i < count; ++i) need(op.operands[i]);
  if (op.code == Opcode::Apply) {
    for (const Value* given : op.exits[0]->operands) need(given);
  }
  if (op.parent->owner) need(*op.parent->owner);
  for (const auto* edges : {&op.exits, &op.continues}) {
    for (const Op* edge : *edges) {
      if (edge->parent->owner != &op) need(*edge->parent->owner);
    }
  }
}

void Liveness::follow(const Value* value) {
  if (value->op) need(*value->op);
  for (const Value* source : incoming(value)) need(source);
  if (tensors_[value->id] == value) {
    for (const Op* store : stores_[value]) need(*store);
  }
}

}  // namespace tegula::ir
