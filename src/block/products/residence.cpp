#include "block/products/residence.hpp"

#include <algorithm>
#include <utility>

namespace tegula::block {
namespace {

bool hands_on(const Op& op) { return op.code == Opcode::DotWait || op.target || is_loop(op); }

bool is_merged(const Value* value) {
  return value->defined_by(Opcode::DotWait) || !ir::incoming(value).empty();
}

}  // namespace

bool is_wgmma(const Schemes& schemes, const Op& op) {
  const auto found = schemes.find(&op);
  return found != schemes.end() && found->second.kind() == MmaKind::Warpgroup;
}

bool may_jump_out(const Op& op) {
  bool found = ir::is_terminator(op.code);
  for (const ir::Region& region : op.regions) {
    ir::walk(region, [&](const Op& inner) {
      found |= inner.code == Opcode::Return ||
               (inner.target && inner.target != &op && !is_inside(*inner.target, region));
    });
  }
  return found;
}

Residence::Residence(const ir::Function& kernel, const Plan& plan, const ir::Liveness& live,
                     const Schemes& schemes)
    : plan_(plan), live_(live), schemes_(schemes) {
  ir::walk(kernel.body, [&](const Op& op) {
    if (is_wgmma(schemes, op)) candidates_.push_back(op.result());
  });
  find_candidates();
  while (!resident_.empty()) {
    const Value* culprit = group();
    if (Holders holders; !culprit) culprit = find_overwritten(kernel.body, holders);
    if (!culprit) break;
    resident_.erase(culprit);
  }
  group();
  find_reads();
}

/// The live values that `value` becomes, where `user` is a DotWait, a jump or a loop.
Values Residence::targets(const Op& user, const Value* value) const {
  ValueSpan from = user.operands, to;
  if (user.code == Opcode::DotWait) to = user.results;
  if (user.code == Opcode::Exit && user.target->code != Opcode::Apply) to = user.target->results;
  if (user.code == Opcode::Continue) to = user.target->carried();
  if (is_loop(user)) from = user.initial(), to = user.carried();
  Values found;
  for (size_t i = 0; i < to.size(); ++i) {
    if (from[i] == value && live_(to[i])) found.push_back(to[i]);
  }
  return found;
}

/// The blocks whose registers `value` would take over.
Values Residence::sources(const Value* value) const {
  if (const Op* wait = value->defined_by(Opcode::DotWait)) return {wait->operands[value->index]};
  if (const Op* dot = value->defined_by(Opcode::Dot)) return {dot->operands[2]};
  return ir::incoming(value);
}

/// The products, and whatever loops, branches and waits hand on to them or from them.
void Residence::find_candidates() {
  resident_.insert(candidates_.begin(), candidates_.end());
  for (size_t next = 0; next < candidates_.size(); ++next) {
    const Value* value = candidates_[next];
    Values neighbours = sources(value);
    for (const Op* user : plan_.users(value)) {
      for (Value* target : targets(*user, value)) neighbours.push_back(target);
    }
    for (const Value* neighbour : neighbours) {
      if (is_merged(neighbour) && resident_.insert(neighbour).second)
        candidates_.push_back(neighbour);
    }
  }
}

/// Whether each path through `ops` uses the block, or hands it on.
bool Residence::is_always_used(const Value* value, std::span<Op* const> ops) const {
  const auto in_region = [&](const ir::Region& region) {
    return is_always_used(value, region.ops);
  };
  for (const Op* op : ops) {
    if (!live_(*op)) continue;
    if (hands_on(*op) ? !targets(*op, value).empty() : std::ranges::count(op->operands, value) > 0)
      return true;
    if (!op->regions.empty() && std::ranges::all_of(op->regions, in_region)) return true;
    if (may_jump_out(*op)) break;
  }
  return false;
}

bool Residence::is_always_used(const Value* value) const {
  const Op& op = *value->op;
  if (value->kind == Value::Kind::Argument) {
    return std::ranges::all_of(
        op.regions, [&](const ir::Region& region) { return is_always_used(value, region.ops); });
  }
  const std::vector<Op*>& ops = op.parent->ops;
  return is_always_used(value, {std::ranges::find(ops, &op) + 1, ops.end()});
}

void Residence::find_reads() {
  for (const Value* value : candidates_) {
    if (!is_always_used(value)) read_.insert(value);
  }
  const auto reads = [&](const Op& user, const Value* value) {
    if (is_wgmma(schemes_, user)) return user.operands[0] == value || user.operands[1] == value;
    if (user.code == Opcode::DotWait) return false;
    return !hands_on(user) || std::ranges::any_of(targets(user, value), [&](const Value* target) {
      return is_read(target);
    });
  };
  for (size_t known = SIZE_MAX; std::exchange(known, read_.size()) != read_.size();) {
    for (const Value* value : candidates_) {
      if (std::ranges::any_of(plan_.users(value),
                              [&](const Op* user) { return reads(*user, value); }))
        read_.insert(value);
    }
  }
}

const Value* Residence::leader(const Value* value) const {
  for (auto up = parents_.find(value); up != parents_.end(); up = parents_.find(value))
    value = up->second;
  return value;
}

/// Joins the blocks that share registers. Gives one that cannot, since their placements differ.
const Value* Residence::group() {
  parents_.clear();
  std::vector<const Value*> members = candidates_;
  std::erase_if(members, [&](const Value* value) {
    return !is_resident(value) && !value->defined_by(Opcode::Dot);
  });
  for (const Value* member : members) {
    for (const Value* source : sources(member)) {
      const Value *kept = leader(source), *other = leader(member);
      if (kept == other || !is_resident(source)) continue;
      if (!kept->defined_by(Opcode::Dot)) std::swap(kept, other);
      if (other->defined_by(Opcode::Dot) && schemes_.at(kept->op).placement(Operand::C) !=
                                                schemes_.at(other->op).placement(Operand::C)) {
        return source;
      }
      parents_[other] = kept;
    }
  }
  const auto orphan = std::ranges::find_if(
      members, [&](const Value* member) { return !leader(member)->defined_by(Opcode::Dot); });
  return orphan == members.end() ? nullptr : *orphan;
}

/// Notes that the registers now hold these. Gives one that finds them taken by another.
const Value* Residence::hold(ValueSpan values, Holders& holders) const {
  std::unordered_set<const Value*> taken;
  for (const Value* value : values) {
    if (!is_resident(value)) continue;
    if (!taken.insert(leader(value)).second) return value;
    holders[leader(value)] = value;
  }
  return nullptr;
}

/// Gives a resident block that is used once its registers hold something else.
const Value* Residence::find_overwritten(const ir::Region& region, Holders& holders) const {
  for (const Op* op : region.ops) {
    if (!live_(*op)) continue;
    for (const Value* operand : op->operands) {
      const bool is_used =
          is_resident(operand) && (!hands_on(*op) || !targets(*op, operand).empty());
      if (is_used && holders[leader(operand)] != operand) return operand;
    }
    if (const Value* found = op->regions.empty() ? nullptr : follow_construct(*op, holders))
      return found;
    if (is_wgmma(schemes_, *op)) holders.erase(leader(op->result()));
    if (const Value* found = hold(op->results, holders)) return found;
  }
  return nullptr;
}

const Value* Residence::follow_construct(const Op& construct, Holders& holders) const {
  Holders after = holders;
  const auto forget_changed = [&](const Op& op) {
    for (const Values* values : {&op.results, &op.arguments}) {
      for (const Value* value : *values) after.erase(leader(value));
    }
  };
  forget_changed(construct);
  for (const ir::Region& region : construct.regions) ir::walk(region, forget_changed);
  if (is_loop(construct)) holders = after;
  if (const Value* found = hold(construct.carried(), holders)) return found;
  for (const ir::Region& region : construct.regions) {
    Holders inside = holders;
    if (const Value* found = find_overwritten(region, inside)) return found;
  }
  holders = after;
  return nullptr;
}

}  // namespace tegula::block
