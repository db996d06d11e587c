// Blocks of integers and pointers as a first element plus a stride along each axis.
#pragma once

#include <map>
#include <optional>

#include "block/pipelining/survey.hpp"

namespace tegula::block::pipelining {

/// A number times some scalars.
struct Monomial {
  int64_t factor = 1;
  Values scalars;
};
/// A sum, which is empty for 0.
using Stride = std::vector<Monomial>;
std::optional<int64_t> constant_of(const Stride& stride);

/// The condition that the first element of a block, or a scalar, lies in a range.
struct Guard {
  Value* value;
  int64_t min, max;
};

/// An index that is folded back once it reaches a limit, as in `index % limit`.
struct Fold {
  const Op* op;
  Value* index;  ///< counts up by one along `axis`
  Value* limit;
  int axis;
  int64_t scale = 1;  ///< a power of two that divides what the index has been multiplied by since
};

/// It holds where the guards hold, and short of the folds.
struct Affine {
  std::vector<Stride> strides;
  int64_t divisor = 1;  ///< a power of two that divides the first element
  std::vector<Guard> guards;
  std::vector<Fold> folds;
  int height = 0;  ///< of the expression

  bool is_uniform() const;
  /// The only axis along which it varies, if it does so by `step`. Else kNone.
  int axis_of_step(int64_t step) const;
};

/// For each axis of a block, the axis of some larger one that it runs along. kNone for extents
/// of 1.
using Axes = std::vector<int>;
/// Where the axes of an operand go in the result of an elementwise operation, a Broadcast, a Hint,
/// a Permute, or a Reshape that only adds and drops axes of 1.
std::optional<Axes> result_axes(const Op& op, const Value* operand);
Axes own_axes(Shape shape);
Axes compose(Axes inner, const Axes& outer);

/// One of the blocks whose conjunction is a mask.
struct Conjunct {
  Value* value;
  Axes axes;
};
std::vector<Conjunct> conjuncts(Value* mask);

class AffineForms {
 public:
  explicit AffineForms(Survey& survey) : survey_(survey) {}

  const std::optional<Affine>& of(Value* value);
  /// Of `a - b`, for a comparison of signed integers.
  std::optional<Affine> difference(const Op& comparison);
  /// Whether two integers, or the cores of two blocks, are sure to be the same numbers.
  bool are_equal(Value* a, Value* b);
  /// A power of two that divides a scalar or a stride.
  int64_t divisor(const Value* scalar);
  int64_t divisor(const Stride& stride);

 private:
  std::optional<Affine> derive(const Op& op);
  std::optional<Affine> operand(const Op& op, size_t index);
  std::optional<Affine> sum(const Op& op, int64_t sign);
  std::optional<Affine> product(const Op& op);
  bool may_wrap(const Op& op);
  std::optional<Affine> unwrapped(const Op& op, std::optional<Affine> form);
  std::optional<Affine> folded(const Op& op, size_t index, Value* limit);

  Survey& survey_;
  std::unordered_map<const Value*, std::optional<Affine>> known_;
  std::map<std::pair<const Value*, const Value*>, bool> equal_;
  int depth_ = 0;
};

/// The scalar that all of a block's elements are, as numbers, or null.
Value* scalar_of(Value* value);
/// A block without the broadcasts, added axes, hints and promotions that it went through last.
Value* core_of(Value* value);

}  // namespace tegula::block::pipelining
