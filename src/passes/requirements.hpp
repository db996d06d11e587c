// What the claim that a kernel's value is a multiple of something asks of the launch's arguments.
#pragma once

#include <optional>

#include "analysis/linear.hpp"
#include "passes/governors.hpp"

namespace tegula::passes {

/// A constant times values that the host can compute. A pointer stands for its address.
struct Product {
  int64_t factor = 1;
  ir::Values values;
  const ir::Value* index = nullptr;  ///< of a stride: what it is multiplied by
};
/// A sum that must be a multiple of the claimed divisor.
using Requirement = std::vector<Product>;

/// Splits a value into a start, and a stride for each index that varies within the launch. The
/// claim holds everywhere if each is a multiple of `divisor`, and is broken somewhere if one is
/// not. Gives nothing where the arguments do not decide the claim in that way.
std::optional<std::vector<Requirement>> requirements(ir::Value* value, int64_t divisor,
                                                     const Governors& governors,
                                                     const analysis::Dependence& dependence,
                                                     analysis::Facts& facts,
                                                     analysis::LinearForms& forms);

}  // namespace tegula::passes
