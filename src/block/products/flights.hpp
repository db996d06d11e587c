// Which asynchronous products may be in flight before each operation.
#pragma once

#include <map>

#include "block/products/residence.hpp"

namespace tegula::block {

class Flights {
 public:
  Flights(const ir::Function& kernel, const ir::Liveness& live, const Schemes& schemes,
          const Residence& residence);

  /// Whether a Dot is left in flight. One whose result is read before a DotWait is not.
  bool is_issued(const Op& dot) const;
  /// How many products a DotWait leaves in flight: fewer than it says, if one of them is read.
  int allowed(const Op& wait) const { return allowed_.at(&wait); }
  /// How many products may stay in flight before an operation that would overwrite the A of one.
  std::optional<int> forced_wait(const Op& op) const;
  bool any(const Op& op) const { return before_.contains(&op); }
  /// If `dot` may be in flight before `op`, the fewest products that have been issued since.
  std::optional<int> issued_since(const Op& dot, const Op& op) const;
  /// Whether a Dot may be in flight when a loop around it begins another turn.
  bool crosses_turns(const Op& dot) const { return crossing_.contains(&dot); }

 private:
  using Pending = std::map<const Op*, int>;

  void find_makers(const Op& dot);
  void follow(const ir::Region& region, Pending pending);
  void follow_construct(const Op& construct, Pending& pending);
  void wait(const Op& op, Pending& pending);

  const ir::Liveness& live_;
  const Schemes& schemes_;
  const Residence& residence_;
  std::unordered_map<const Op*, Pending> before_, exits_, turns_;
  std::unordered_map<const Op*, int> allowed_;
  /// For each operation, the Dots whose A's registers it may write.
  std::unordered_map<const Op*, std::vector<const Op*>> makes_;
  std::unordered_set<const Op*> crossing_;
};

/// Waits until at most `left` groups of wgmmas are in flight.
void wait_for_products(Lowering& lowering, int left);

}  // namespace tegula::block
