#include "block/products/flights.hpp"

#include <algorithm>

#include "ir/intrinsics.hpp"

namespace tegula::block {
namespace {

/// Gives whether that changed `into`.
bool merge(std::map<const Op*, int>& into, const std::map<const Op*, int>& more) {
  bool changed = false;
  for (const auto& [dot, later] : more) {
    const auto [entry, is_new] = into.emplace(dot, later);
    changed |= is_new || later < entry->second;
    entry->second = std::min(entry->second, later);
  }
  return changed;
}

void retire(std::map<const Op*, int>& pending, int left) {
  std::erase_if(pending, [&](const auto& entry) { return entry.second >= left; });
}

}  // namespace

Flights::Flights(const ir::Function& kernel, const ir::Liveness& live, const Schemes& schemes,
                 const Residence& residence)
    : live_(live), schemes_(schemes), residence_(residence) {
  for (const auto& [dot, scheme] : schemes) {
    if (is_issued(*dot) && scheme.has_a_in_registers()) find_makers(*dot);
  }
  follow(kernel.body, {});
}

/// The assembler drops any copy that would keep the last A safe while the next is made. So all that
/// leads to A counts as writing it, back to a conversion that packs its elements anew.
void Flights::find_makers(const Op& dot) {
  makes_[&dot].push_back(&dot);
  const Scheme& scheme = schemes_.at(&dot);
  if (scheme.source(Operand::A) != Scheme::Source::Registers) return;
  std::unordered_set<const Value*> seen;
  for (Values pending{scheme.value(Operand::A)}; !pending.empty();) {
    const Value* value = pending.back();
    pending.pop_back();
    if (!value->type.is_block() || !value->op || !seen.insert(value).second) continue;
    const Op& op = *value->op;
    Values sources = ir::incoming(value);
    const bool is_product = op.code == Opcode::Dot || op.code == Opcode::DotWait;
    if (sources.empty() && !is_product) makes_[&op].push_back(&dot);
    for (const Op* jump : value->kind == Value::Kind::Argument ? op.continues : op.exits)
      makes_[jump].push_back(&dot);
    const bool converts = op.code == Opcode::Convert || op.code == Opcode::Promote;
    if (converts && op.operands[0]->type.bits() > value->type.bits()) continue;
    if (sources.empty() && !is_product) sources = op.operands;
    pending.insert(pending.end(), sources.begin(), sources.end());
  }
}

std::optional<int> Flights::forced_wait(const Op& op) const {
  std::optional<int> left;
  if (!makes_.contains(&op)) return left;
  for (const Op* dot : makes_.at(&op)) {
    if (const std::optional<int> later = issued_since(*dot, op))
      left = std::min(left.value_or(*later), *later);
  }
  return left;
}

bool Flights::is_issued(const Op& dot) const {
  return is_wgmma(schemes_, dot) && dot.get<ir::Product>().asynchronous &&
         !residence_.is_read(dot.result());
}

std::optional<int> Flights::issued_since(const Op& dot, const Op& op) const {
  if (!any(op) || !before_.at(&op).contains(&dot)) return std::nullopt;
  return before_.at(&op).at(&dot);
}

void Flights::follow(const ir::Region& region, Pending pending) {
  for (const Op* op : region.ops) {
    if (!live_(*op)) continue;
    if (!pending.empty()) merge(before_[op], pending);
    if (const std::optional<int> left = forced_wait(*op)) retire(pending, *left);
    if (is_issued(*op)) {
      for (auto& entry : pending) ++entry.second;
      pending[op] = 0;
    } else if (op->code == Opcode::Dot) {
      if (is_wgmma(schemes_, *op) || op->get<ir::Product>().asynchronous) pending.clear();
    } else if (op->code == Opcode::DotWait) {
      wait(*op, pending);
    } else if (op->target) {
      merge((op->code == Opcode::Exit ? exits_ : turns_)[op->target], pending);
    } else if (!op->regions.empty()) {
      follow_construct(*op, pending);
    }
  }
}

void Flights::follow_construct(const Op& construct, Pending& pending) {
  do {
    for (const ir::Region& region : construct.regions) follow(region, pending);
  } while (merge(pending, turns_[&construct]));
  for (const auto& entry : turns_[&construct]) {
    if (is_inside(*entry.first, construct.regions[0])) crossing_.insert(entry.first);
  }
  pending = exits_[&construct];
}

void Flights::wait(const Op& op, Pending& pending) {
  int& allowed = allowed_.emplace(&op, op.immediate).first->second;
  for (const Value* result : op.results) {
    const Value* operand = op.operands[result->index];
    if (!live_(result) || !residence_.is_read(result) || !residence_.is_resident(operand)) continue;
    for (const auto& [dot, later] : pending) {
      if (&residence_.owner(dot->result()) == &residence_.owner(operand))
        allowed = std::min(allowed, later);
    }
  }
  retire(pending, allowed);
}

void wait_for_products(Lowering& lowering, int left) {
  ir::intrinsic(lowering.builder, "wgmma_wait_group", {lowering.number(left)});
}

}  // namespace tegula::block
