// The instructions of a Dot: FMA, mma.sync or wgmma.
#pragma once

#include "block/products/scheme.hpp"

namespace tegula::block {

/// A tile, or else this thread's elements in the scheme's placement.
struct Factor {
  std::optional<Tile> tile;
  Values elements;
};

/// a b + sums, by FMA or mma.sync. The sums are in the scheme's placement.
Values multiply(Lowering& lowering, const Scheme& scheme, const Factor& a, const Factor& b,
                Values sums);

/// Fixed registers, which wgmma may use until it is waited for.
class FixedRegisters {
 public:
  FixedRegisters(ir::Builder& builder, Type element, Placement placement);

  void write(ir::Builder& builder, Values elements) const;
  Values read(ir::Builder& builder) const;
  Value* pointer() const { return pointer_; }
  const Placement& placement() const { return placement_; }

 private:
  Type element_;
  Placement placement_;
  size_t words_;
  Value* pointer_;
};

struct Wgmma {
  Factor a;
  const FixedRegisters* fixed_a = nullptr;  ///< if set, where A's elements have been put
  Tile b;
  const FixedRegisters* sums = nullptr;
  bool accumulates = true;
  Value* warpgroup = nullptr;  ///< its index in the team
};

/// Issues a Dot's wgmmas as one group.
void issue(Lowering& lowering, const Scheme& scheme, Wgmma product);

}  // namespace tegula::block
