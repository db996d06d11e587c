// Keeps the assembler from giving away the registers of a wgmma's factor that a loop still needs.
//
// ptxas 13.0 takes such registers for dead after the wgmma's wait if the loop has another inside
// it, such as the wait for an mbarrier. An ordinary use, which never runs, shows that they live.
#include <algorithm>
#include <map>
#include <set>

#include "passes/access.hpp"
#include "passes/names.hpp"
#include "passes/passes.hpp"
#include "passes/register_tensors.hpp"

namespace tegula::passes {
namespace {

/// A register: the number of its tensor's address, and its offset in words.
using Word = std::pair<int, int64_t>;

class FactorKeeper : public Rewriter {
 public:
  explicit FactorKeeper(const ir::Module& module) : Rewriter(module), tensors_(module, live) {
    walk(module, [this](const Op& op) {
      if (op.code != Opcode::Scatter || !live(op)) return;
      for (const Value* pointer : Elements(op).pointers) {
        if (const auto word = word_at(pointer)) written_[op.parent].insert(*word);
      }
    });
    walk(module, [this](const Op& op) {
      if (op.code != Opcode::Instruction || !live(op)) return;
      const auto& roles = op.get<ir::Instruction>().roles;
      for (size_t i = 0; i < roles.size(); ++i) {
        if (roles[i] == ir::Role::AsyncRead) note_read(op, op.operands[i + 1]);
      }
    });
  }

 private:
  std::optional<Word> word_at(const Value* pointer) const {
    const auto& [tensor, offset] = tensors_[pointer];
    if (!tensor || !tensor->asynchronous_use || !offset) return std::nullopt;
    return Word{tensor->allocate->result()->id, *offset / 4};
  }

  /// Finds the outermost loop around `reader` whose turns may leave the register as it is.
  void note_read(const Op& reader, const Value* pointer) {
    const auto word = word_at(pointer);
    if (!word) return;
    const Op *allocate = tensors_[pointer].tensor->allocate, *loop = nullptr;
    for (const ir::Region* region = reader.parent;
         region != allocate->parent && region->owner && !written_[region].contains(*word);
         region = region->owner->parent) {
      if (is_loop(*region->owner) && region == &region->owner->regions[0]) loop = region->owner;
    }
    if (loop) kept_[loop][*word] = allocate->result();
  }

  /// After a For the use costs its turns nothing. Another loop may have no end of its own.
  void rewrite_construct(const Op& op) override {
    Rewriter::rewrite_construct(op);
    if (op.code == Opcode::For && builder.reachable()) use_registers(op);
  }

  void begin_region(const Op& construct, int /*region*/) override {
    if (construct.code == Opcode::Loop) use_registers(construct);
  }

  void use_registers(const Op& loop) {
    const auto found = kept_.find(&loop);
    if (found == kept_.end()) return;
    ir::Instruction use{.name = "wgmma",
                        .text =
                            "{ .reg .pred exists; .reg .b32 count; mov.u32 count, %nsmid; "
                            "setp.ne.u32 exists, count, 0; @exists bra KEPT;"};
    Values operands;
    for (const auto& [word, tensor] : found->second) {
      use.text += ir::concat(" st.volatile.shared.b32 [count], $", operands.size(), ';');
      operands.push_back(builder.pointer_add(map(tensor), builder.integer(4 * word.second)));
    }
    use.text += " KEPT: }";
    use.roles.resize(operands.size(), ir::Role::AsyncRead);
    builder.instruction(std::move(use), operands);
  }

  const RegisterTensors tensors_;
  std::unordered_map<const ir::Region*, std::set<Word>> written_;
  std::unordered_map<const Op*, std::map<Word, Value*>> kept_;
};

}  // namespace

bool has_factors_in_registers(const ir::Module& module) {
  return any_operation(module, [](const Op& op) {
    return op.code == Opcode::Instruction &&
           std::ranges::count(op.get<ir::Instruction>().roles, ir::Role::AsyncRead) > 0;
  });
}

ModulePointer keep_factors(const ir::Module& module) { return FactorKeeper(module).run(); }

}  // namespace tegula::passes
