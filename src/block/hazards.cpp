#include "block/hazards.hpp"

#include <algorithm>

namespace tegula::block {
namespace {

bool clash(const Touch& a, const Touch& b) {
  const bool apart = a.object != b.object && a.object >= 0 && b.object >= 0;
  const bool in_order = a.owners == b.owners && a.owners != 0;
  return a.space == b.space && (a.writes || b.writes) && !apart && !in_order;
}

void include(std::vector<const Op*>& loops, const Op* loop) {
  if (std::find(loops.begin(), loops.end(), loop) == loops.end()) loops.push_back(loop);
}

/// No access is in order with both of two that have different owners, so those clash with just what
/// one without owners does. That keeps the set as small as the number of objects.
void include(std::vector<Touch>& touches, const Touch& touch) {
  for (Touch& known : touches) {
    if (known.space != touch.space || known.object != touch.object || known.writes != touch.writes)
      continue;
    if (known.owners != touch.owners) known.owners = 0;
    if (known.owners == 0 || known == touch) return;
  }
  touches.push_back(touch);
}

bool is_within(const Op& op, const Op& construct) {
  return std::ranges::any_of(construct.regions,
                             [&](const ir::Region& region) { return ir::is_inside(op, region); });
}

/// The access as it looks from outside the current turn of `construct`.
Touch from_outside(Touch touch, const Op& construct) {
  const Op* around = touch.owners_hold_in;
  while (around && around != &construct) around = around->parent->owner;
  if (around) touch.owners = 0;
  return touch;
}

}  // namespace

bool Hazards::conflicts(const Touch& touch) const {
  const auto clashes = [&](const State& earlier) {
    return std::ranges::any_of(earlier.pending, [&](const Touch& it) { return clash(it, touch); });
  };
  // A `continue` further up could not know of this access.
  return clashes(state) || std::ranges::any_of(state.loops, [&](const Op* loop) {
           const auto turns = arriving_[true].find(loop);
           return turns != arriving_[true].end() && clashes(turns->second);
         });
}

void Hazards::record(const Touch& touch) {
  include(state.pending, touch);
  for (const Op* loop : state.loops) include(exposed_[loop], touch);
}

void Hazards::begin_turn(const Op& loop) { include(state.loops, &loop); }

bool Hazards::conflicts_with_turn(const Op& loop) const {
  // What the last turn of an inner loop leaves behind is not known yet.
  if (std::ranges::any_of(state.loops, [&](const Op* other) { return is_within(*other, loop); }))
    return true;
  const auto found = exposed_.find(&loop);
  return found != exposed_.end() &&
         std::any_of(found->second.begin(), found->second.end(),
                     [&](const Touch& next) { return conflicts(from_outside(next, loop)); });
}

void Hazards::jump(const Op& construct, bool to_next_turn) {
  State& arriving = arriving_[to_next_turn][&construct];
  for (const Touch& touch : state.pending)
    include(arriving.pending, from_outside(touch, construct));
  for (const Op* loop : state.loops) include(arriving.loops, loop);
}

void Hazards::land(const Op& construct, bool from_turns) {
  const State& arriving = arriving_[from_turns][&construct];
  for (const Touch& touch : arriving.pending) include(state.pending, touch);
  for (const Op* loop : arriving.loops) {
    if (is_within(*loop, construct)) {
      // The jump left this loop, perhaps with no barrier since the turn before.
      for (const Touch& touch : arriving_[true][loop].pending)
        include(state.pending, from_outside(touch, construct));
    } else if (loop != &construct) {
      include(state.loops, loop);
    }
  }
}

}  // namespace tegula::block
