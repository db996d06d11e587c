#include "passes/address_slice.hpp"

#include <algorithm>

#include "passes/access.hpp"
#include "passes/names.hpp"

namespace tegula::passes {
namespace {

bool is_whole_number(Type type) { return type.is_integer() || type.is_bool(); }

bool is_access(const Op& op) {
  if (op.code == Opcode::Instruction) {
    return std::any_of(op.operands.begin(), op.operands.end(), [](const Value* operand) {
      return operand->type == Scalar::TensorMap ||
             (operand->type.is_pointer() && operand->type.space != ir::Space::Register);
    });
  }
  // An element of a register tensor is a variable, whether or not the tensor could be promoted.
  if (is_copy(op)) {
    const auto pointers = Elements(op).pointers;
    return std::any_of(pointers.begin(), pointers.end(), [](Value* pointer) {
      return !Displaced(pointer).base->defined_by(Opcode::Allocate);
    });
  }
  if (op.code >= Opcode::BlockLoad && op.code <= Opcode::BlockAtomic) return true;
  return op.code == Opcode::Load || op.code == Opcode::Store || op.code == Opcode::Launch;
}

}  // namespace

AddressSlice::AddressSlice(const ir::Module& module, const Liveness& live,
                           const RegisterTensors& tensors)
    : live_(live), tensors_(tensors), dependence_(module), values_(module.values.size()) {
  for (const ir::Function& function : module.functions) {
    std::vector<const Op*> jumps;
    find_accesses(function.body, jumps);
    for (const Op* jump : jumps) {
      if (may_skip_access(*jump)) add_path_of(*jump);
    }
  }
  while (!pending_.empty()) {
    const Value* value = pending_.back();
    pending_.pop_back();
    follow(value);
  }
}

bool AddressSlice::is_sink(const Op& op, size_t operand) {
  const Type type = op.operands[operand]->type;
  if (!is_whole_number(type)) return false;
  switch (op.code) {
    case Opcode::PointerAdd:
    case Opcode::Saturate:
    case Opcode::EncodeTensorMap: return true;
    case Opcode::Select: return op.result()->type.is_pointer();
    case Opcode::Bitcast: return op.result()->type.is_pointer() && type.bits() == 64;
    case Opcode::Gather:
    case Opcode::Scatter: return operand < op.operands.size() / 3 * 2;
    case Opcode::BlockLoad:
    case Opcode::BlockStore:
    case Opcode::BlockAtomic:
    case Opcode::Load:
    case Opcode::Store: return operand == 1;
    case Opcode::Instruction: return operand == 0 && is_access(op);
    case Opcode::Check: return op.get<ir::Message>().kind != ir::ErrorKind::Fault;
    case Opcode::Launch: return operand < ir::kStream;
    default: return false;
  }
}

bool AddressSlice::sees_through(const Op& op) const {
  const bool computes = op.code <= Opcode::Select || op.code == Opcode::Promote ||
                        op.code == Opcode::Swizzle || op.code == Opcode::Claim ||
                        ir::is_rearrangement(op.code) || op.code == Opcode::Join ||
                        op.code == Opcode::Take;
  if (!computes || !is_whole_number(op.result()->type) || !is_whole_number(op.operands[0]->type)) {
    return false;
  }
  const bool bitwise = (op.code >= Opcode::And && op.code <= Opcode::Shr) || op.code == Opcode::Not;
  return !bitwise || op.result()->type.is_bool() || !dependence_.on_memory(op.result());
}

void AddressSlice::find_accesses(const ir::Region& region, std::vector<const Op*>& jumps) {
  for (const Op* op : region.ops) {
    if (!live_(*op)) continue;
    for (size_t i = 0; i < op->operands.size(); ++i) {
      if (is_sink(*op, i) || op->operands[i]->type.is_pointer()) add(op->operands[i]);
    }
    if (op->code == Opcode::Scatter) stores_[tensors_[op->operands[0]].tensor].push_back(op);
    if (op->target || op->code == Opcode::Return) {
      last_access_[op] = accesses_;
      jumps.push_back(op);
    }
    const int before = accesses_ += is_access(*op);
    for (const ir::Region& inner : op->regions) find_accesses(inner, jumps);
    if (accesses_ > before) {
      last_access_[op] = accesses_;
      add_control(*op);
    }
  }
}

bool AddressSlice::may_skip_access(const Op& jump) const {
  const int passed = last_access_.at(&jump);
  for (const Op* around = jump.parent->owner; around; around = around->parent->owner) {
    const auto inside = last_access_.find(around);
    if (inside != last_access_.end() && (is_loop(*around) || inside->second > passed)) return true;
    if (around == jump.target) return false;
  }
  return accesses_ > passed;
}

void AddressSlice::add(const Value* value) {
  if (values_[value->id] || !live_(value)) return;
  values_[value->id] = true;
  pending_.push_back(value);
}

void AddressSlice::add_control(const Op& construct) {
  if (!controls_.insert(&construct).second) return;
  for (size_t i = 0; i < construct.operands.size() - construct.carried().size(); ++i) {
    add(construct.operands[i]);
  }
}

/// Adds all that decides by which edge, and after how many turns, a construct is left.
void AddressSlice::add_paths_through(const Op& construct) {
  if (!traversed_.insert(&construct).second) return;
  add_control(construct);
  for (const auto* edges : {&construct.exits, &construct.continues}) {
    for (const Op* edge : *edges) add_path_of(*edge);
  }
}

void AddressSlice::add_path_of(const Op& jump) {
  for (const Op* around = jump.parent->owner; around != jump.target;
       around = around->parent->owner) {
    add_paths_through(*around);
  }
}

void AddressSlice::follow(const Value* value) {
  for (const Value* source : ir::incoming(value)) add(source);
  const Op* op = value->op;
  if (!op || op->code == Opcode::Apply) return;
  if (ir::is_construct(op->code)) {
    add_paths_through(*op);
  } else if (op->code == Opcode::Gather) {
    follow_load(*op);
  } else if (sees_through(*op)) {
    for (const Value* operand : op->operands) {
      add(operand);
      if (op->code == Opcode::Take) break;  // its indices are not offsets
    }
  }
}

/// A tensor that stays in local memory gets a wide twin, if all its accesses are known and alike.
void AddressSlice::follow_load(const Op& gather) {
  const RegisterTensor* tensor = tensors_[gather.operands[0]].tensor;
  if (!tensor || tensor->escape || tensor->asynchronous_use || tensor->types.size() != 1) return;
  if (!tensor->types[0].is_signed() && !tensor->types[0].is_bool()) return;
  if (!stored_.insert(tensor).second) return;
  for (const Op* store : stores_[tensor]) {
    for (const Value* value : Elements(*store).data) add(value);
    for (const Op* inner = store; inner->parent != tensor->allocate->parent;) {
      inner = inner->parent->owner;
      add_paths_through(*inner);
    }
  }
}

}  // namespace tegula::passes
