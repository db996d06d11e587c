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

}  // namespace

Flights::Flights(const ir::Function& kernel, const ir::Liveness& live, const Schemes& schemes,
                 const Residence& residence)
    : live_(live), schemes_(schemes), residence_(residence) {
  follow(kernel.body, {});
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
  std::erase_if(pending, [&](const auto& entry) { return entry.second >= allowed; });
}

void wait_for_products(Lowering& lowering, int left) {
  ir::intrinsic(lowering.builder, "wgmma_wait_group", {lowering.number(left)});
}

}  // namespace tegula::block
