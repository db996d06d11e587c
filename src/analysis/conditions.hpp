// Which conditions are known to hold at each point of a function.
#pragma once

#include <deque>
#include <unordered_map>

#include "ir/ir.hpp"

namespace tegula::analysis {

/// A value as `base + offset`, seen through conversions that keep every number.
struct Shifted {
  const ir::Value* base = nullptr;
  int64_t offset = 0;
  ir::Type type;  ///< in which the offset is added, and may wrap

  static Shifted of(const ir::Value* value);
};

/// A list of Bools whose truth is known, the latest first. Null is the empty list.
struct Condition {
  ir::Value* value;
  bool truth;
  const Condition* earlier;
  int depth;
  Shifted sides[2];  ///< of a comparison of integers
};

/// Finds the conditions from enclosing branches, and from earlier ones that jumped away. Works on a
/// module that is still growing.
class Conditions {
 public:
  const Condition* at(const ir::Op& op);
  /// After what the region holds so far.
  const Condition* at_end(const ir::Region& region);
  /// The list with one more condition, split into its conjuncts.
  const Condition* assuming(const Condition* list, ir::Value* value, bool truth);

 private:
  /// How far a region has been read, and what holds there.
  struct Cursor {
    size_t next = 0;
    const Condition* list = nullptr;
  };
  /// Reads on until `last` has been seen, or to the end.
  std::optional<const Condition*>& list_of(const ir::Op& op);
  const Condition* read(const ir::Region& region, const ir::Op* last);
  const Condition* at_start(const ir::Region& region);
  const Condition* after(const ir::Op& construct);

  std::deque<Condition> storage_;
  std::unordered_map<const ir::Region*, Cursor> cursors_;
  std::vector<std::optional<const Condition*>> lists_;  ///< by operation
};

}  // namespace tegula::analysis
