#include "passes/register_tensors.hpp"

#include <algorithm>

#include "passes/access.hpp"
#include "passes/names.hpp"

namespace tegula::passes {

RegisterTensors::RegisterTensors(const ir::Module& module, const Liveness& live)
    : places_(module.values.size()) {
  walk(module, [&](const Op& op) {
    if (live(op)) read(op);
  });
}

void RegisterTensors::read(const Op& op) {
  if (op.code == Opcode::Allocate) {
    places_[op.result()->id] = {&tensors_.emplace_back(RegisterTensor{&op}), 0};
  } else if (op.code == Opcode::PointerAdd) {
    Place place = (*this)[op.operands[0]];
    if (place.offset && op.operands[1]->is_constant()) {
      place.offset = int64_t(uint64_t(*place.offset) + op.operands[1]->bits);
    } else {
      place.offset.reset();
    }
    places_[op.result()->id] = place;
  } else if (op.code == Opcode::Claim) {
    places_[op.result()->id] = (*this)[op.operands[0]];
  } else if (is_copy(op)) {
    read_copy(op);
  } else {
    for (size_t i = 0; i < op.operands.size(); ++i) {
      RegisterTensor* tensor = (*this)[op.operands[i]].tensor;
      if (!tensor) continue;
      if (op.code == Opcode::Instruction &&
          op.get<ir::Instruction>().roles[i - 1] >= ir::Role::AsyncRead) {
        tensor->asynchronous_use = &op;
        access(op, op.operands[i], 4);
      } else {
        escape(op, op.operands[i]);
      }
    }
  }
}

void RegisterTensors::read_copy(const Op& op) {
  const Elements elements(op);
  RegisterTensor* tensor = (*this)[elements.pointers[0]].tensor;
  const bool in_one =
      std::all_of(elements.pointers.begin(), elements.pointers.end(),
                  [&](Value* pointer) { return (*this)[pointer].tensor == tensor; });
  for (size_t i = 0; i < elements.count; ++i) {
    escape(op, elements.data[i]);
    if (!in_one) {
      escape(op, elements.pointers[i]);
    } else if (tensor && !elements.predicates[i]->is(0)) {
      access(op, elements.pointers[i], elements.type.bytes());
    }
  }
  if (tensor && std::count(tensor->types.begin(), tensor->types.end(), elements.type) == 0) {
    tensor->types.push_back(elements.type);
  }
}

void RegisterTensors::access(const Op& op, const Value* pointer, int bytes) {
  const auto& [tensor, offset] = (*this)[pointer];
  if (offset && (*offset < 0 || *offset > tensor->allocation().bytes - bytes)) {
    throw ir::Error(ir::ErrorKind::Compile,
                    ir::concat("this access is outside a register tensor: element ",
                               *offset / bytes, " of ", tensor->allocation().bytes / bytes),
                    op.site);
  }
  if (!offset || *offset % bytes != 0) tensor->dynamic_access = &op;
}

void RegisterTensors::escape(const Op& op, const Value* value) {
  if (RegisterTensor* tensor = (*this)[value].tensor) tensor->escape = &op;
}

}  // namespace tegula::passes
