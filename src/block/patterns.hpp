// What is known of how the integers, pointers and masks of a block vary along it.
#pragma once

#include <unordered_map>

#include "analysis/facts.hpp"
#include "block/placement.hpp"

namespace tegula::block {

/// An element is `rest` plus the steps of the known bits that are set in its position, where `rest`
/// depends on the other bits alone, and the sum wraps as the type does. Of a mask, and of floats,
/// only steps of 0 are known.
struct Pattern {
  std::vector<std::optional<int64_t>> steps;  ///< by bit
  int64_t divisor = 1;                        ///< a power of two that divides `rest`
  bool hinted = false;                        ///< it rests on the user's word
  friend bool operator==(const Pattern&, const Pattern&) = default;
};

/// A power of two that divides each element whose position has none of the bits in `cleared`.
int64_t alignment(const Pattern& pattern, uint32_t cleared = 0);

/// How an access of many elements lies in memory.
struct Runs {
  Bits contiguous;  ///< the bits that count through neighbouring elements, the lowest first
  int vector = 0;   ///< so many of the first span up to 16 aligned bytes under one mask
  bool hinted = false;
};

class Patterns {
 public:
  /// Of a block or a scalar of a module that is complete.
  const Pattern& of(const Value* value);
  /// The same, once it is broadcast to `shape`.
  Pattern of(const Value* value, Shape shape);
  Runs runs(const Value* pointers, const Value* mask, Shape shape, int element_bytes);

  analysis::Facts facts;  ///< of a block, they hold of each element

 private:
  Pattern derive(const Value* value);
  Pattern derive_merged(const Value* value);
  Pattern derive_elementwise(const Op& op);
  Pattern derive_division(const Op& op, Pattern dividend, const Pattern& divisor);
  Pattern derive_hinted(const Op& op);
  Pattern extended(Pattern pattern, const Value* value);

  std::unordered_map<const Value*, Pattern> known_;
  std::vector<const Value*> order_;  ///< in which they became known
  int depth_ = 0;
};

}  // namespace tegula::block
