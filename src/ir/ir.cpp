#include "ir/ir.hpp"

#include <array>
#include <unordered_set>

namespace tegula::ir {
namespace {

constexpr Effects kPure{}, kReads{true}, kWrites{false, true};
constexpr bool kCommutative = true;

constexpr std::array<OpcodeInfo, kOpcodeCount> kOpcodes{{
    {"add", kPure, kCommutative},
    {"sub"},
    {"mul", kPure, kCommutative},
    {"div"},
    {"floor_div"},
    {"floor_mod"},
    {"trunc_div"},
    {"trunc_rem"},
    {"min", kPure, kCommutative},
    {"max", kPure, kCommutative},
    {"and", kPure, kCommutative},
    {"or", kPure, kCommutative},
    {"xor", kPure, kCommutative},
    {"shl"},
    {"shr"},
    {"neg"},
    {"not"},
    {"abs"},
    {"fma"},
    {"eq", kPure, kCommutative},
    {"ne", kPure, kCommutative},
    {"lt"},
    {"le"},
    {"select"},
    {"convert"},
    {"promote"},
    {"saturate"},
    {"bitcast"},
    {"pack"},
    {"extract"},
    {"math"},
    {"swizzle"},
    {"claim"},
    {"special"},
    {"pointer_add"},
    {"space_cast"},
    {"shared_address"},
    {"allocate", kReads},  // each is distinct, so none may be merged
    {"pinned", kReads},
    {"gather", kReads},
    {"scatter", kWrites},
    {"load", kReads},
    {"store", kWrites},
    {"instruction"},
    {"print", kWrites},
    {"check", kWrites},
    {"iota"},
    {"broadcast"},
    {"reshape"},
    {"permute"},
    {"slice"},
    {"exchange"},
    {"join"},
    {"hint"},
    {"take"},
    {"histogram"},
    {"dot", kReads},  // it may read shared memory
    {"block_load", kReads},
    {"block_store", kWrites},
    {"block_atomic", {true, true}},
    {"barrier", {true, true, true}},
    {"team", kWrites},
    {"shared_load", kReads},
    {"shared_store", kWrites},
    {"copy_async", kWrites},
    {"dot_wait", {true, true, true}},
    {"encode_tensor_map", kReads},  // it can fail, so it stays under its conditions
    {"launch", {true, true}},
    {"scope"},
    {"apply"},
    {"if"},
    {"loop"},
    {"for"},
    {"exit"},
    {"continue"},
    {"return"},
    {"unreachable"},
}};

}  // namespace

const OpcodeInfo& info(Opcode code) { return kOpcodes[static_cast<size_t>(code)]; }

std::string escape_format(std::string_view text) {
  std::string format;
  for (char c : text) format.append(c == '{' || c == '}' ? 2 : 1, c);
  return format;
}

std::span<Value* const> Op::carried() const {
  if (code == Opcode::Apply) return {};
  return std::span(arguments).subspan(code == Opcode::For ? 1 : 0);
}

std::span<Value* const> Op::initial() const { return std::span(operands).last(carried().size()); }

Effects effects(const Op& op) {
  if (op.code == Opcode::Instruction) return op.get<Instruction>().effects;
  const bool loads =
      op.code == Opcode::Load || op.code == Opcode::Gather || op.code == Opcode::BlockLoad;
  if (loads && !op.get<Access>().ordering.empty()) return {true, true};
  return info(op.code).effects;
}

Values incoming(const Value* value) {
  Values sources;
  const Op* op = value->op;
  if (op && op->code == Opcode::Apply) return sources;
  if (value->kind == Value::Kind::Parameter && value->function->is_kernel) {
    sources.push_back(value->function->captures[value->index]);
  } else if (value->kind == Value::Kind::Result && is_construct(op->code)) {
    for (const Op* edge : op->exits) sources.push_back(edge->operands[value->index]);
  } else if (value->kind == Value::Kind::Argument) {
    const size_t skipped = op->arguments.size() - op->carried().size();
    if (value->index < skipped) return sources;
    const size_t slot = value->index - skipped;
    sources.push_back(op->initial()[slot]);
    for (const Op* edge : op->continues) {
      if (slot < edge->operands.size()) sources.push_back(edge->operands[slot]);
    }
  }
  return sources;
}

Value* origin(Value* pointer) {
  Value* found = nullptr;
  Values pending{pointer};
  std::unordered_set<const Value*> seen;
  while (!pending.empty()) {
    Value* value = pending.back();
    pending.pop_back();
    if (!seen.insert(value).second || value->is_undefined()) continue;
    if (Values sources = incoming(value); !sources.empty()) {
      pending.insert(pending.end(), sources.begin(), sources.end());
      continue;
    }
    bool is_root = value->kind == Value::Kind::Parameter;
    if (value->kind == Value::Kind::Result) {
      const Op& op = *value->op;
      switch (op.code) {
        case Opcode::Select:
          pending.insert(pending.end(), op.operands.begin() + 1, op.operands.end());
          continue;
        case Opcode::PointerAdd:
        case Opcode::SpaceCast:
        case Opcode::Swizzle:
        case Opcode::Claim:
        case Opcode::EncodeTensorMap: pending.push_back(op.operands[0]); continue;
        case Opcode::Allocate:
        case Opcode::Pinned:
        case Opcode::SharedAddress: is_root = true; break;
        default:
          if (!is_rearrangement(op.code)) break;
          pending.push_back(op.operands[0]);
          continue;
      }
    }
    if (!is_root || found) return nullptr;
    found = value;
  }
  return found;
}

}  // namespace tegula::ir
