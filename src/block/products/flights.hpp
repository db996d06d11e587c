// Which products stay in flight, and which blocks share the fixed registers of an accumulator.
#pragma once

#include <unordered_set>

#include "block/products/scheme.hpp"

namespace tegula::block {

using Schemes = std::unordered_map<const Op*, Scheme>;

/// A block is *resident* if it exists only in fixed registers, so that it may be in flight. That
/// needs every user to take it from there, before anything else is put there. A Dot whose result
/// is not resident is waited for at once.
class Flights {
 public:
  Flights(const ir::Function& kernel, const Plan& plan, const ir::Liveness& live,
          const Schemes& schemes);

  bool is_resident(const Value* value) const { return resident_.contains(value); }
  bool any() const { return !resident_.empty(); }
  /// For a resident block or a wgmma's result, one Dot that stands for all that use its registers.
  const Op& owner(const Value* value) const;
  /// How many products a DotWait leaves in flight.
  int allowed(const Op& wait) const;
  /// The operation of a Dot's own region after which it is complete, if one is sure to come. With
  /// `around`, it may be in the next turn of a loop, before the Dot is issued again.
  const Op* completion(const Op& dot, bool around) const;

 private:
  using Holders = std::unordered_map<const Value*, const Value*>;

  bool is_wgmma(const Op& op) const;
  bool is_issued(const Op& op) const;
  Values targets(const Op& user, const Value* value) const;
  Values sources(const Value* value) const;
  bool can_stay(const Value* value) const;
  const Value* leader(const Value* value) const;
  const Value* group();
  const Value* find_overwritten(const ir::Region& region, Holders& holders) const;
  const Value* follow_construct(const Op& construct, Holders& holders) const;
  const Value* hold(ValueSpan values, Holders& holders) const;

  const Plan& plan_;
  const ir::Liveness& live_;
  const Schemes& schemes_;
  std::vector<const Op*> dots_;
  std::vector<const Value*> candidates_;
  std::unordered_set<const Value*> resident_;
  std::unordered_map<const Value*, const Value*> parents_;
};

/// Whether control may leave an operation other than by its end.
bool may_jump_out(const Op& op);

}  // namespace tegula::block
