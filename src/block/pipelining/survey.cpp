#include "block/pipelining/survey.hpp"

#include <algorithm>
#include <bit>

#include "block/global_memory.hpp"
#include "block/products.hpp"
#include "ir/typing.hpp"

namespace tegula::block::pipelining {

namespace {

constexpr int kMostWithoutSpills = 255;

}  // namespace

Survey::Survey(const ir::Function& kernel, const ir::Liveness& live, ir::Target target)
    : kernel(kernel),
      live(live),
      target(target),
      options(kernel.launch->get<ir::LaunchOptions>()),
      users_(kernel.launch->operands[0]->module->values.size()) {
  add(kernel.body);
}

void Survey::add(const ir::Region& region) {
  for (const Op* op : region.ops) {
    if (!live(*op)) continue;
    const int first = int(ops.size());
    ops.push_back(op);
    for (size_t i = 0; i < op->operands.size(); ++i) {
      const Value* becomes = destination(*op, i);
      if (!becomes || live(becomes)) users_[op->operands[i]->id].push_back(op);
    }
    for (const ir::Region& inner : op->regions) add(inner);
    spans_[op] = {first, int(ops.size()) - 1};
  }
}

bool Survey::has(const Op& construct, Opcode code) const {
  return std::ranges::any_of(contents(construct), [&](const Op* op) { return op->code == code; });
}

bool Survey::is_product_loop(const Op& loop) const {
  const auto multiplies = [this](const Op* op) { return is_loop(*op) && has(*op, Opcode::Dot); };
  return multiplies(&loop) && std::ranges::none_of(contents(loop), multiplies);
}

bool Survey::is_plain_loop(const Op& construct) const {
  if (construct.code != Opcode::For) return false;
  const ir::Region& body = construct.regions[0];
  return construct.continues == std::vector{body.ops.back()} &&
         std::ranges::none_of(contents(construct), [&](const Op* op) {
           const bool leaves =
               op->code == Opcode::Return || (op->target && contains(*op->target, construct));
           return leaves && op != body.ops.back() && ir::is_inside(*op, body);
         });
}

bool Survey::is_on_warpgroups(const Op& dot) const {
  return dot.code == Opcode::Dot && live(dot) &&
         runs_on_warpgroups(dot, target, kLaneBits + std::countr_zero(unsigned(options.warps)));
}

int Survey::registers_of(const Value* block) const {
  return int(block->type.shape.size() * block->type.bytes() / 4 / 32 / options.warps);
}

int Survey::registers_of_loop(const Op& loop) const {
  constexpr int kForAddressesAndCounters = 40;
  int sums = 0, factor = 0;
  for (const Op* op : contents(loop)) {
    if (op->code != Opcode::Dot) continue;
    if (!op->operands[2]->defined_by(Opcode::Dot)) sums += registers_of(op->result());
    const Value* a = before_rearranging(op->operands[0]);
    if (!a->defined_by(Opcode::BlockLoad) && !a->defined_by(Opcode::SharedLoad)) {
      factor = std::max(factor, registers_of(op->operands[0]));
    }
  }
  return sums + factor + kForAddressesAndCounters;
}

bool Survey::has_registers_to_spare(const Op& loop) const {
  return registers_of_loop(loop) <=
         std::min(kRegisterFile / 32 / options.warps, kMostWithoutSpills);
}

bool Survey::may_precede(const Op& a, const Op& b) const {
  for (const Op* loop = loop_around(a); loop; loop = loop_around(*loop)) {
    if (contains(*loop, b)) return true;
  }
  return start(a) < start(b);
}

bool Survey::may_alias(const Op& a, const Op& b) const {
  const int64_t first = alias_class(a.operands[0]), second = alias_class(b.operands[0]);
  return first < 0 || second < 0 || first == second;
}

bool Survey::synchronises(const Op& op) const {
  if (op.code == Opcode::BlockAtomic) return op.get<ir::Atomic>().semantics != "relaxed";
  if (op.code == Opcode::BlockLoad) return ir::effects(op).writes;
  return op.code == Opcode::Instruction && ir::effects(op).writes;
}

Ops Survey::disturbers(const Op& load) const {
  Ops found;
  for (const Op* op : ops) {
    const bool writes = op->code == Opcode::BlockStore || op->code == Opcode::BlockAtomic;
    // An atomic whose result nobody looks at tells this program nothing of the others.
    const bool learns = op->code != Opcode::BlockAtomic || live(op->result());
    if ((writes && may_alias(load, *op)) || (learns && synchronises(*op))) found.push_back(op);
  }
  return found;
}

int stages_of(const Op& op) {
  return is_loop(op) && op.attribute ? op.get<ir::LoopOptions>().stages : 0;
}

std::string line_of(const Op& op) { return op.site ? concat(" on line ", op.site->line) : ""; }

bool is_global_access(const Op& op) {
  return op.code >= Opcode::BlockLoad && op.code <= Opcode::BlockAtomic;
}

Shape shape_of(const Op& access) { return ir::common_shape(access.operands).value_or(Shape()); }

const Op* loop_around(const Op& op) {
  for (const ir::Region* region = op.parent; region->owner; region = region->owner->parent) {
    if (is_loop(*region->owner) && region == region->owner->regions.data()) return region->owner;
  }
  return nullptr;
}

const Op* within(const ir::Region& region, const Op& op) {
  const Op* outer = &op;
  while (outer && outer->parent != &region) outer = outer->parent->owner;
  return outer;
}

Value* destination(const Op& op, size_t index) {
  if (op.code == Opcode::Continue) return op.target->carried()[index];
  if (op.code == Opcode::Exit && op.target->code != Opcode::Apply) return op.target->results[index];
  if (!is_loop(op)) return nullptr;
  const size_t bounds = op.operands.size() - op.carried().size();
  return index < bounds ? nullptr : op.carried()[index - bounds];
}

Value* before_rearranging(Value* value) {
  while (value->kind == Value::Kind::Result && is_rearrangement(value->op->code)) {
    value = value->op->operands[0];
  }
  return value;
}

}  // namespace tegula::block::pipelining
