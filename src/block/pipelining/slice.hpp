// The part of a kernel that decides which loads happen, and where: what must run ahead of the rest.
#pragma once

#include <unordered_set>

#include "block/pipelining/survey.hpp"

namespace tegula::block::pipelining {

class Slice {
 public:
  /// Of the whole kernel, or of the turns of a plain `loop`, given all that comes before it.
  explicit Slice(const Survey& survey, const Op* loop = nullptr) : survey_(&survey), loop_(loop) {}

  /// Adds what decides whether an operation runs, and the values named. Gives false, and adds
  /// nothing, if some of that cannot be done a second time.
  bool add(const Op& op, ValueSpan values);

  bool contains(const Op& op) const { return ops_.contains(&op); }
  bool contains(const Value* value) const { return values_.contains(value); }
  /// The loads that it makes itself.
  const Ops& loads() const { return loads_; }
  /// Whether a loop or a branch hands one of its blocks on.
  bool carries_blocks() const { return carries_blocks_; }

 private:
  void need(const Value* value);
  void need_path(const Op& op);
  void need(const Op& op);
  bool can_repeat(const Op& op) const;

  const Survey* survey_;
  const Op* loop_;
  std::unordered_set<const Op*> ops_;
  std::unordered_set<const Value*> values_;
  std::vector<const Value*> pending_;
  Ops loads_;
  bool carries_blocks_ = false, failed_ = false;
};

}  // namespace tegula::block::pipelining
