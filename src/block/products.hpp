// Matrix products, and the tiles in shared memory that feed them.
#pragma once

#include "block/lowering.hpp"

namespace tegula::block {

/// Where a Dot holds its result, in a team with so many bits in a thread's index.
Placement accumulator_placement(const Op& dot, ir::Target target, int thread_bits);
/// Where it wants operand 0 or 1, if it would take that from registers.
std::optional<Placement> operand_placement(const Op& dot, int operand, ir::Target target,
                                           int thread_bits);

/// Lowers Dot, DotWait, SharedLoad, SharedStore and CopyAsync.
class Products {
 public:
  explicit Products(Lowering& lowering) : lowering_(lowering) {}

  void lower(const Op& op);
  /// Called after each operation that has results, a construct too.
  void after(const Op& op);
  /// Whether a loop's carried value or a construct's result lives in fixed registers. No edge hands
  /// such a value over: `hand_over` is called on each instead, and `take_over` where they arrive.
  bool is_pinned(const Value* target) const;
  void hand_over(const Value* target, Value* source);
  void take_over(const Value* target);

 private:
  Lowering& lowering_;
};

}  // namespace tegula::block
