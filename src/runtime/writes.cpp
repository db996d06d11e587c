#include "runtime/writes.hpp"

#include <algorithm>
#include <unordered_set>

namespace tegula::runtime {
namespace {

using ir::Opcode;

bool is_address(const ir::Value* value) {
  return value->type.is_pointer() || value->type == ir::Scalar::TensorMap;
}

bool is_on_chip(const ir::Value* value) {
  return value->type.is_pointer() && value->type.space != ir::Space::Global &&
         value->type.space != ir::Space::Generic;
}

bool has_64_bits(const ir::Value* value) {
  return value->type == ir::Scalar::I64 || value->type == ir::Scalar::U64;
}

bool loads(const ir::Op& op) {
  return op.code == Opcode::Load || op.code == Opcode::Gather || op.code == Opcode::BlockLoad ||
         op.code == Opcode::BlockAtomic;
}

/// Whether PTX text has an instruction that can change global memory.
bool writes_global_memory(std::string_view text) {
  constexpr std::string_view kWriters[] = {"st.",         "red.",         "atom.",      "cp.",
                                           "multimem.st", "multimem.red", "wmma.store", "discard.",
                                           "tensormap.",  "mbarrier.",    "call"};
  constexpr std::string_view kSeparators = " \t\r\n;{},/";
  while (!text.empty()) {
    const std::string_view word = text.substr(0, text.find_first_of(kSeparators));
    text.remove_prefix(std::min(word.size() + 1, text.size()));
    // A label may touch the instruction after it. A modifier's colons come after a dot.
    const size_t colon = word.find(':');
    const bool has_label = colon < word.find('.');
    const std::string_view opcode = has_label ? word.substr(colon + 1) : word;
    // A copy names the space that it writes first.
    const bool is_harmless = opcode.find(".shared") < opcode.find(".global") ||
                             opcode.find(".prefetch") != std::string_view::npos;
    for (std::string_view writer : kWriters) {
      if (opcode.starts_with(writer) && !is_harmless) return true;
    }
  }
  return false;
}

/// The values that `value` may be a copy of, or lie at some offset from. Empty for any other.
ir::Values alternatives(const ir::Value* value) {
  if (ir::Values edges = ir::incoming(value); !edges.empty()) return edges;
  if (value->kind != ir::Value::Kind::Result) return {};
  const ir::Op& op = *value->op;
  switch (op.code) {
    case Opcode::Select: return {op.operands[1], op.operands[2]};
    case Opcode::Join: return op.operands;
    case Opcode::Bitcast:
    case Opcode::Claim:
    case Opcode::Convert:
    case Opcode::EncodeTensorMap:
    case Opcode::PointerAdd:
    case Opcode::Promote:
    case Opcode::SpaceCast:
    case Opcode::Swizzle:
    case Opcode::Take: return {op.operands[0]};
    default: return ir::is_rearrangement(op.code) ? ir::Values{op.operands[0]} : ir::Values{};
  }
}

/// The pointers that some values were computed from.
ir::Values anchors(ir::Values pending) {
  ir::Values found;
  std::unordered_set<const ir::Value*> seen;
  while (!pending.empty()) {
    ir::Value* value = pending.back();
    pending.pop_back();
    if (!seen.insert(value).second || value->type.is_bool()) continue;
    if (is_address(value)) {
      found.push_back(value);
      continue;
    }
    ir::Values next = ir::incoming(value);
    const ir::Op* op = value->op;
    // What an instruction gives for an address is taken to have been loaded from it.
    const bool is_loaded =
        op && (loads(*op) || (op->code == Opcode::Instruction &&
                              op->get<ir::Instruction>().text.find('[') != std::string::npos));
    if (next.empty() && op && !is_loaded) next = op->operands;
    pending.insert(pending.end(), next.begin(), next.end());
  }
  return found;
}

/// Follows addresses back to where they came from.
class Search {
 public:
  Search(const Signature& signature, Writes& writes) : signature_(signature), writes_(writes) {}

  void visit(const ir::Op& op) {
    switch (op.code) {
      case Opcode::BlockAtomic:
      case Opcode::BlockStore:
      case Opcode::Store: return follow({op.operands[0]});
      case Opcode::Scatter:
        return follow({op.operands.begin(), op.operands.begin() + std::ssize(op.operands) / 3});
      case Opcode::Instruction: return visit_instruction(op);
      default: return;
    }
  }

 private:
  void visit_instruction(const ir::Op& op) {
    const auto& instruction = op.get<ir::Instruction>();
    if (!writes_global_memory(instruction.text)) return;
    // Only inline PTX has no operand that is marked as its address. It may use any.
    const bool is_marked = std::ranges::count(instruction.roles, ir::Role::Address) > 0;
    ir::Values addresses, numbers;
    for (ir::Value* operand : op.operands) {
      if (is_address(operand)) addresses.push_back(operand);
      if (has_64_bits(operand) && !is_marked) numbers.push_back(operand);
    }
    const ir::Values derived = anchors(numbers);
    addresses.insert(addresses.end(), derived.begin(), derived.end());
    if (addresses.empty() && !numbers.empty()) writes_.elsewhere = true;
    follow(addresses);
  }

  void follow(ir::Values pending) {
    while (!pending.empty()) {
      ir::Value* value = pending.back();
      pending.pop_back();
      if (is_on_chip(value) || value->is_undefined() || value->is(0)) continue;
      if (!seen_.insert(value).second) continue;
      const ir::Values next = sources(value);
      pending.insert(pending.end(), next.begin(), next.end());
    }
  }

  ir::Values sources(ir::Value* value) {
    if (ir::Values found = alternatives(value); !found.empty()) return found;
    if (const auto argument = signature_.argument_of(value)) {
      writes_.arguments.push_back(*argument);
      return {};
    }
    const bool is_computed = value->op && !loads(*value->op);
    ir::Values found = !is_computed        ? ir::Values{}
                       : is_address(value) ? anchors(value->op->operands)
                                           : anchors({value});
    if (found.empty()) writes_.elsewhere = true;
    return found;
  }

  const Signature& signature_;
  Writes& writes_;
  std::unordered_set<const ir::Value*> seen_;
};

}  // namespace

Writes find_writes(const ir::Module& traced, const Signature& signature) {
  Writes writes;
  Search search(signature, writes);
  for (const ir::Function& function : traced.functions) {
    ir::walk(function.body, [&](const ir::Op& op) { search.visit(op); });
  }
  std::ranges::sort(writes.arguments);
  return writes;
}

}  // namespace tegula::runtime
