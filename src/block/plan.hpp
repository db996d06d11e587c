// Chooses a placement for each block of a kernel, so that accesses coalesce and few blocks move.
#pragma once

#include "block/patterns.hpp"

namespace tegula::block {

/// The shape over which an operation ranges: that of its broadcast operands.
Shape domain(const Op& op);

/// What a BlockLoad, a BlockStore, a BlockAtomic or a CopyAsync reaches in global memory.
struct Addressing {
  Value* pointers;
  Value* mask;
  int bytes;  ///< of an element
};
Addressing addressing(const Op& access);

class Plan {
 public:
  Plan(const ir::Function& kernel, const ir::Liveness& live, Patterns& patterns, ir::Target target);

  /// Whether a block is held nowhere, and computed in whatever placement is asked for.
  bool is_lazy(const Value* value) const;
  /// Where any other block is held. It covers the block, and has no flip.
  const Placement& home(const Value* value) const;
  /// The placement of its domain in which an operation works.
  const Placement& of(const Op& op) const;
  /// A placement that covers a block, lazy or not, and in which it is had with little work.
  Placement cheapest(const Value* value, const Op& user) const;
  /// The placements in which loops want a block that is made before them.
  std::span<const Placement> wanted_in_loops(const Value* value) const;
  /// The live operations that take a value, jumps and loops included.
  std::span<const Op* const> users(const Value* value) const;
  /// How many bits the thread index of the team that runs an operation has.
  int thread_bits(const Op& op) const;

 private:
  friend class Planner;
  std::vector<bool> lazy_;
  std::vector<std::vector<const Op*>> users_;
  std::unordered_map<const Value*, Placement> homes_;
  std::unordered_map<const Value*, std::vector<Placement>> early_;
  std::unordered_map<const Op*, Placement> places_;
  std::unordered_map<const Op*, int> thread_bits_;
};

}  // namespace tegula::block
