// Matrix products, and the tiles in shared memory that feed them.
#pragma once

#include "block/lowering.hpp"

namespace tegula::block {

/// Turns each Dot that no one instruction computes into several that one does.
ir::ModulePointer expand_products(const ir::Module& module);
bool has_compound_products(const ir::Module& module);

/// Whether a Dot is made of wgmmas, in a team with so many bits in a thread's index.
bool runs_on_warpgroups(const Op& dot, ir::Target target, int thread_bits);
/// Where a Dot holds its result.
Placement accumulator_placement(const Op& dot, ir::Target target, int thread_bits);
/// Where it wants operand 0 or 1, if it would take that from registers.
std::optional<Placement> operand_placement(const Op& dot, int operand, ir::Target target,
                                           int thread_bits);

/// Lowers a kernel's Dots, DotWaits, SharedLoads, SharedStores and CopyAsyncs.
class Products {
 public:
  /// Call it at the start of the kernel.
  static std::unique_ptr<Products> make(Lowering& lowering, const ir::Function& kernel);
  virtual ~Products() = default;

  /// Called before each live operation of the kernel, constructs and jumps too.
  virtual void before(const Op& op) = 0;
  /// Whether a BlockLoad only fills a Dot's tile, and so is lowered here.
  virtual bool takes(const Op& load) const = 0;
  virtual void lower(const Op& op) = 0;

  /// Whether a block lives in fixed registers. No edge hands such a value over: `hand_over` is
  /// called on each instead.
  virtual bool is_pinned(const Value* value) const = 0;
  virtual void hand_over(const Value* target, Value* source) = 0;
  /// Defines such a block by a copy of those registers.
  virtual void read(const Value* value) = 0;
};

}  // namespace tegula::block
