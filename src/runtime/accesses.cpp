#include "runtime/accesses.hpp"

#include <algorithm>
#include <cstdlib>

namespace tegula::runtime {
namespace {

using analysis::AccessPlace;
using analysis::place_of;
using ir::Op;
using ir::Opcode;

bool has(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

bool copies_to_shared(std::string_view text) {
  return text.starts_with("cp.async") &&
         (has(text, ".shared.global") || has(text, ".shared::cluster.global") ||
          has(text, ".shared::cta.global"));
}

int bytes_of(std::span<ir::Value* const> values) {
  int bytes = 0;
  for (const ir::Value* value : values) bytes += value->type.is_pointer() ? 0 : value->type.bytes();
  return bytes;
}

std::optional<Accesses> describe_instruction(const Op& op) {
  const auto& instruction = op.get<ir::Instruction>();
  const std::string& text = instruction.text;
  const auto operands = std::span(op.operands).subspan(1);
  ir::Value* pointer = nullptr;  // of several, the one that is not in shared memory
  for (ir::Value* operand : operands) {
    if (ir::info(operand->type.scalar).family != ir::Family::Opaque) continue;
    if (!pointer || pointer->type.space == ir::Space::Shared ||
        pointer->type.space == ir::Space::Cluster) {
      pointer = operand;
    }
  }
  if (!pointer || has(text, "prefetch")) return std::nullopt;
  const bool loads = copies_to_shared(text);
  if (has(text, ".async.bulk.")) {
    return Accesses{place_of(op, loads ? "load" : "store", pointer), "TMA"};
  }
  if (const size_t at = text.find("[$1], "); loads && at != std::string::npos) {
    const auto bytes = static_cast<int>(std::strtol(&text[at + 6], nullptr, 10));
    return Accesses{place_of(op, "load", pointer), "cp.async", bytes};
  }
  const int bytes = bytes_of(op.results.empty() ? operands : op.results);
  if (text.starts_with("ldmatrix"))
    return Accesses{place_of(op, "load", pointer), "ldmatrix", bytes};
  if (text.starts_with("stmatrix"))
    return Accesses{place_of(op, "store", pointer), "stmatrix", bytes};
  if (!instruction.name.starts_with("atomic_")) return std::nullopt;
  return Accesses{place_of(op, "atomic", pointer), text.starts_with("red") ? "red" : "atom", bytes};
}

std::optional<Accesses> describe(const Op& op) {
  if (op.code == Opcode::Instruction) return describe_instruction(op);
  if (op.code != Opcode::Load && op.code != Opcode::Store) return std::nullopt;
  if (op.operands[0]->type.space == ir::Space::Register) return std::nullopt;
  const bool loads = op.code == Opcode::Load;
  const int bytes = static_cast<int>(op.operands.size() - 2) * op.operands[2]->type.bytes();
  return Accesses{place_of(op, loads ? "load" : "store", op.operands[0]), loads ? "ld" : "st",
                  bytes};
}

/// The passes in between may have found, or lost, which tensor a pointer belongs to.
bool may_be_same(AccessPlace a, AccessPlace b) {
  if (a.tensor.empty() || b.tensor.empty()) a.tensor = b.tensor = "";
  return a == b;
}

}  // namespace

std::vector<Accesses> list_accesses(const ir::Function& kernel, const analysis::WidthLog& log) {
  std::vector<Accesses> list;
  ir::walk(kernel.body, [&](const Op& op) {
    std::optional<Accesses> found = describe(op);
    if (!found) return;
    for (Accesses& known : list) {
      if (known.bytes == found->bytes && known.instruction == found->instruction &&
          known.place == found->place) {
        return void(++known.count);
      }
    }
    const auto decision = std::ranges::find_if(log, [&](const analysis::Narrowing& entry) {
      return entry.bytes == found->bytes && may_be_same(entry.place, found->place);
    });
    if (decision != log.end()) {
      found->obstacles = decision->obstacles;
      if (found->place.tensor.empty()) found->place.tensor = decision->place.tensor;
    }
    list.push_back(std::move(*found));
  });
  return list;
}

}  // namespace tegula::runtime
