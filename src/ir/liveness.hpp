// Which operations and values of a module can matter to what it does.
#pragma once

#include <unordered_map>

#include "ir/ir.hpp"

namespace tegula::ir {

/// Everything is dead until an effect needs it, so that dead cycles through loops are found too.
/// A Claim counts as an effect: what was derived from it is right only if it is verified.
class Liveness {
 public:
  explicit Liveness(const Module& module);

  bool operator()(const Value* value) const { return values_[value->id]; }
  bool operator()(const Op& op) const { return operations_[op.id] || is_terminator(op.code); }

 private:
  void seed(const Op& op);
  void need(const Value* value);
  void need(const Op& op);
  void follow(const Value* value);

  std::vector<bool> values_;
  std::vector<bool> operations_;
  std::vector<const Value*> pending_;
  /// Stores to a register tensor are needed once something else uses the tensor.
  std::unordered_map<const Value*, std::vector<const Op*>> stores_;
  std::vector<const Value*> tensors_;  ///< by id, the Allocate that a pointer is into
};

}  // namespace tegula::ir
