#include "block/products/flights.hpp"

#include <algorithm>

namespace tegula::block {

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

Flights::Flights(const ir::Function& kernel, const Plan& plan, const ir::Liveness& live,
                 const Schemes& schemes)
    : plan_(plan), live_(live), schemes_(schemes) {
  ir::walk(kernel.body, [&](const Op& op) {
    if (!is_wgmma(op)) return;
    dots_.push_back(&op);
    if (op.get<ir::Product>().asynchronous) candidates_.push_back(op.result());
  });
  resident_.insert(candidates_.begin(), candidates_.end());
  for (size_t next = 0; next < candidates_.size(); ++next) {
    for (const Op* user : plan.users(candidates_[next])) {
      for (const Value* target : targets(*user, candidates_[next])) {
        if (resident_.insert(target).second) candidates_.push_back(target);
      }
    }
  }
  for (;;) {
    const auto failing = std::ranges::find_if(
        candidates_, [&](const Value* value) { return is_resident(value) && !can_stay(value); });
    const Value* culprit = failing == candidates_.end() ? group() : *failing;
    if (Holders holders; !culprit) culprit = find_overwritten(kernel.body, holders);
    if (!culprit) return;
    resident_.erase(culprit);
  }
}

bool Flights::is_wgmma(const Op& op) const {
  const auto found = schemes_.find(&op);
  return found != schemes_.end() && found->second.kind() == MmaKind::Warpgroup;
}

bool Flights::is_issued(const Op& op) const {
  return op.code == Opcode::Dot && is_resident(op.result());
}

/// The live values that `value` becomes, where `user` is a DotWait, a jump or a loop.
Values Flights::targets(const Op& user, const Value* value) const {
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

/// The resident blocks whose registers `value` takes over.
Values Flights::sources(const Value* value) const {
  Values found = ir::incoming(value);
  if (const Op* wait = value->defined_by(Opcode::DotWait)) found = {wait->operands[value->index]};
  if (const Op* dot = value->defined_by(Opcode::Dot)) found = {dot->operands[2]};
  std::erase_if(found, [&](const Value* source) { return !is_resident(source); });
  return found;
}

bool Flights::can_stay(const Value* value) const {
  if (!value->defined_by(Opcode::Dot) && sources(value).empty()) return false;
  return std::ranges::all_of(plan_.users(value), [&](const Op* user) {
    if (user->code == Opcode::Dot) {
      return is_wgmma(*user) && user->operands[0] != value && user->operands[1] != value;
    }
    if (user->code != Opcode::DotWait && !user->target && !is_loop(*user)) return false;
    const Values next = targets(*user, value);
    return next.empty() ||
           (next.size() == 1 && (user->code == Opcode::DotWait || is_resident(next[0])));
  });
}

const Value* Flights::leader(const Value* value) const {
  for (auto up = parents_.find(value); up != parents_.end(); up = parents_.find(value))
    value = up->second;
  return value;
}

/// Joins the blocks that share registers. Gives one that cannot, since their placements differ.
const Value* Flights::group() {
  parents_.clear();
  std::vector<const Value*> members = candidates_;
  std::erase_if(members, [&](const Value* value) { return !is_resident(value); });
  for (const Op* dot : dots_) members.push_back(dot->result());
  for (const Value* member : members) {
    for (const Value* source : sources(member)) {
      const Value *kept = leader(source), *other = leader(member);
      if (kept == other) continue;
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

const Op& Flights::owner(const Value* value) const { return *leader(value)->op; }

/// Notes that the registers now hold these. Gives one that finds them taken by another.
const Value* Flights::hold(ValueSpan values, Holders& holders) const {
  std::unordered_set<const Value*> taken;
  for (const Value* value : values) {
    if (!is_resident(value)) continue;
    if (!taken.insert(leader(value)).second) return value;
    holders[leader(value)] = value;
  }
  return nullptr;
}

/// Gives a resident block that is used once its registers hold something else.
const Value* Flights::find_overwritten(const ir::Region& region, Holders& holders) const {
  for (const Op* op : region.ops) {
    if (!live_(*op)) continue;
    for (const Value* operand : op->operands) {
      const bool is_used =
          is_resident(operand) && (op->code == Opcode::Dot || !targets(*op, operand).empty());
      if (is_used && holders[leader(operand)] != operand) return operand;
    }
    if (const Value* found = op->regions.empty() ? nullptr : follow_construct(*op, holders))
      return found;
    if (is_wgmma(*op)) holders.erase(leader(op->result()));
    if (const Value* found = hold(op->results, holders)) return found;
  }
  return nullptr;
}

const Value* Flights::follow_construct(const Op& construct, Holders& holders) const {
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

int Flights::allowed(const Op& wait) const {
  int64_t count = wait.immediate;
  for (const Value* result : wait.results) {
    const Value* operand = wait.operands[result->index];
    if (!live_(result) || is_resident(result) || !is_resident(operand)) continue;
    // It is read, so only what was issued after it may stay in flight.
    int64_t later = 0;
    for (const Op* op : wait.parent->ops) {
      if (op == &wait) break;
      later = op == operand->op ? 0 : later + is_issued(*op);
    }
    count = std::min(count, later);
  }
  return int(count);
}

const Op* Flights::completion(const Op& dot, bool around) const {
  if (!is_issued(dot)) return &dot;
  const std::vector<Op*>& ops = dot.parent->ops;
  const size_t here = std::ranges::find(ops, &dot) - ops.begin();
  int later = 0;
  for (size_t step = 1; step < ops.size(); ++step) {
    const Op& op = *ops[(here + step) % ops.size()];
    if (!live_(op)) continue;
    if (op.code == Opcode::DotWait ? allowed(op) <= later : is_wgmma(op) && !is_issued(op))
      return &op;
    later += is_issued(op);
    const bool goes_round = around && op.code == Opcode::Continue && op.target == dot.parent->owner;
    if (may_jump_out(op) && !goes_round) break;
  }
  return nullptr;
}

}  // namespace tegula::block
