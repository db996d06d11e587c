#include "analysis/dependence.hpp"

namespace tegula::analysis {

using ir::Opcode;

int launch_operand(const ir::Op& special) {
  using enum ir::SpecialRegister;
  const int axis = int(special.immediate % 3);
  switch (ir::SpecialRegister(special.immediate - axis)) {
    case BlockDimX: return ir::kBlock + axis;
    case GridDimX: return ir::kGrid + axis;
    case ClusterSizeX: return ir::kCluster + axis;
    default: return -1;
  }
}

Dependence::Dependence(const ir::Module& module) : sources_(module.values.size()) {
  for (const ir::Function& function : module.functions) {
    for (size_t i = 0; i < function.captures.size(); ++i) {
      add(function.parameters[i],
          kArguments | (sources_[function.captures[i]->id] & (kMemory | kOpaque)));
    }
    do {
      changed_ = false;
      ir::walk(function.body, [this](const ir::Op& op) { update(op); });
    } while (changed_);
  }
}

void Dependence::add(const ir::Value* value, int sources) {
  uint8_t& known = sources_[value->id];
  // Only what a loop carries is read before it is written.
  changed_ |= value->kind == ir::Value::Kind::Argument && (sources & ~known);
  known |= sources;
}

/// What is stored to a register tensor is noted on its address, from where loads pick it up.
void Dependence::write(const ir::Op& op, int sources) {
  for (const ir::Value* pointer : op.operands) {
    if (pointer->type != ir::Type::pointer(ir::Space::Register)) continue;
    while (pointer->defined_by(Opcode::PointerAdd)) pointer = pointer->op->operands[0];
    changed_ |= (sources & ~sources_[pointer->id]) != 0;
    add(pointer, sources);
  }
}

void Dependence::update(const ir::Op& op) {
  const auto pass = [this](std::span<ir::Value* const> to, std::span<ir::Value* const> from) {
    for (size_t i = 0; i < to.size(); ++i) add(to[i], kExecution | sources_[from[i]->id]);
  };
  if (op.code == Opcode::Apply) {
    int sources = kExecution | kOpaque;
    for (const ir::Value* operand : op.operands) sources |= sources_[operand->id];
    for (const ir::Values* values : {&op.arguments, &op.results}) {
      for (const ir::Value* value : *values) add(value, sources);
    }
    return;
  }
  if (op.code == Opcode::Exit) return pass(op.target->results, op.operands);
  if (op.code == Opcode::Continue) return pass(op.target->carried(), op.operands);
  if (ir::is_construct(op.code)) {
    if (op.code == Opcode::For) {
      add(op.arguments[0],
          kExecution | sources_[op.operands[0]->id] | sources_[op.operands[2]->id]);
    }
    return pass(op.carried(), op.initial());
  }

  int sources = 0;
  for (const ir::Value* operand : op.operands) sources |= sources_[operand->id];
  if (op.code == Opcode::Special) {
    sources |= launch_operand(op) < 0 ? kExecution : kArguments;
  } else if (op.code == Opcode::Instruction) {
    const auto& instruction = op.get<ir::Instruction>();
    const bool computes = instruction.forwards >= 0 || !instruction.effects.reads;
    sources |= kExecution | (instruction.forwards >= 0 ? 0 : kOpaque) | (computes ? 0 : kMemory);
    write(op, kMemory);
  } else if (op.code == Opcode::Gather || op.code == Opcode::Load || op.code == Opcode::BlockLoad ||
             op.code == Opcode::BlockAtomic) {
    const bool from_registers = op.operands[0]->type.space == ir::Space::Register;
    sources |= kExecution | kOpaque | (from_registers ? 0 : kMemory);
  } else if (op.code == Opcode::Scatter || op.code == Opcode::Store) {
    int stored = 0;
    const size_t count = op.code == Opcode::Store ? op.operands.size() - 2 : op.operands.size() / 3;
    for (const ir::Value* value : std::span(op.operands).last(count)) stored |= sources_[value->id];
    write(op, stored);
  } else if (op.code == Opcode::Math || op.code > Opcode::PointerAdd) {
    sources |= kExecution;
  }
  for (const ir::Value* result : op.results) add(result, sources);
}

}  // namespace tegula::analysis
