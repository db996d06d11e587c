#include "runtime/writes.hpp"

#include <unordered_set>

namespace tegula::runtime {
namespace {

using ir::Opcode;

/// Follows addresses back to where they came from.
class Search {
 public:
  Search(const ir::Op& launch, const Signature& signature, Writes& writes)
      : launch_(launch), signature_(signature), writes_(writes) {}

  void follow(ir::Value* address) {
    for (ir::Values pending{address}; !pending.empty();) {
      ir::Value* value = pending.back();
      pending.pop_back();
      if (!seen_.insert(value).second) continue;
      const ir::Values next = sources(value);
      pending.insert(pending.end(), next.begin(), next.end());
    }
  }

 private:
  ir::Values sources(ir::Value* value) {
    if (ir::Values edges = ir::incoming(value); !edges.empty()) return edges;
    if (value->kind == ir::Value::Kind::Parameter) {
      const ir::Values& own = launch_.kernel->parameters;
      if (static_cast<size_t>(value->index) < own.size() && own[value->index] == value) {
        return {launch_.operands[ir::kKernelArguments + value->index]};
      }
      if (const auto argument = signature_.argument_of(value)) {
        writes_.arguments.push_back(*argument);
      }
      return {};
    }
    if (!value->op) return {};
    const ir::Op& op = *value->op;
    if (op.code == Opcode::PointerAdd) return {op.operands[0]};
    if (op.code == Opcode::Select) return {op.operands[1], op.operands[2]};
    if (value->type.is_pointer() && !op.operands.empty() && !op.operands[0]->type.is_pointer()) {
      writes_.elsewhere = true;
    }
    if (op.code != Opcode::BlockLoad && op.code != Opcode::BlockAtomic) return op.operands;
    writes_.elsewhere = true;
    return {};
  }

  const ir::Op& launch_;
  const Signature& signature_;
  Writes& writes_;
  std::unordered_set<const ir::Value*> seen_;
};

}  // namespace

Writes find_writes(const ir::Module& traced, const Signature& signature) {
  Writes writes;
  for (const ir::Function& function : traced.functions) {
    if (!function.launch) continue;
    Search search(*function.launch, signature, writes);
    ir::walk(function.body, [&](const ir::Op& op) {
      if (op.code == Opcode::BlockStore || op.code == Opcode::BlockAtomic) {
        search.follow(op.operands[0]);
      } else if (op.code == Opcode::Instruction && ir::effects(op).writes) {
        // Inline PTX may write through any operand, whatever its type.
        for (ir::Value* operand : op.operands) search.follow(operand);
      }
    });
  }
  return writes;
}

}  // namespace tegula::runtime
