// Which blocks live in the fixed registers of a wgmma's accumulator, and which share them.
#pragma once

#include <unordered_set>

#include "block/products/scheme.hpp"

namespace tegula::block {

using Schemes = std::unordered_map<const Op*, Scheme>;

bool is_wgmma(const Schemes& schemes, const Op& op);
/// Whether control may leave an operation other than by its end.
bool may_jump_out(const Op& op);

/// A block is *resident* if it stays in those registers until its last use. Only so may it be in
/// flight, and only so does the assembler not copy it at the end of each turn of a loop.
class Residence {
 public:
  Residence(const ir::Function& kernel, const Plan& plan, const ir::Liveness& live,
            const Schemes& schemes);

  bool is_resident(const Value* value) const { return resident_.contains(value); }
  /// Whether a block, or what it is handed on to, leaves the registers before any DotWait. So does
  /// one that some path never uses, since the assembler would give its registers away there.
  bool is_read(const Value* value) const { return !is_resident(value) || read_.contains(value); }
  /// For a resident block or a wgmma's result, one Dot that stands for all that use its registers.
  const Op& owner(const Value* value) const { return *leader(value)->op; }

 private:
  using Holders = std::unordered_map<const Value*, const Value*>;

  Values targets(const Op& user, const Value* value) const;
  Values sources(const Value* value) const;
  void find_candidates();
  bool is_always_used(const Value* value, std::span<Op* const> ops) const;
  bool is_always_used(const Value* value) const;
  void find_reads();
  const Value* leader(const Value* value) const;
  const Value* group();
  const Value* find_overwritten(const ir::Region& region, Holders& holders) const;
  const Value* follow_construct(const Op& construct, Holders& holders) const;
  const Value* hold(ValueSpan values, Holders& holders) const;

  const Plan& plan_;
  const ir::Liveness& live_;
  const Schemes& schemes_;
  std::vector<const Value*> candidates_;
  std::unordered_set<const Value*> resident_, read_;
  std::unordered_map<const Value*, const Value*> parents_;
};

}  // namespace tegula::block
