#include "analysis/rules.hpp"

#include <algorithm>
#include <array>
#include <numeric>

namespace tegula::analysis {
namespace {

using ir::Opcode;
using ir::Value;

/// Keeps a long run of early exits from making every question slow.
constexpr int kMaxConditions = 32;
constexpr int64_t kSharedAlignment = 1024;

Fact aligned(int64_t alignment, int64_t offset = 0) {
  return tighten({.congruence = congruent(std::max<int64_t>(alignment, 1), offset)});
}

/// Any value that may have two meanings.
Fact anything(const Value* value) {
  if (value->module->widened || value->type.is_pointer()) return Fact::any(value->type);
  Fact fact = Fact::any(value->type.is_signed() ? ir::Scalar::I64 : value->type);
  fact.ambiguous = true;
  return fact;
}

/// The wrapped meaning alone.
Fact plain(Fact fact, ir::Type type) {
  if (!fact.ambiguous) return fact;
  const Range all = Range::of(type);
  fact.range = {std::max(fact.range.min, all.min), std::min(fact.range.max, all.max)};
  fact.ambiguous = false;
  return tighten(fact);
}

bool cannot_wrap(const Shifted& value, const Fact& base) {
  const Range all = Range::of(value.type);
  return value.offset == 0 || (Wide(base.range.min) + value.offset >= all.min &&
                               Wide(base.range.max) + value.offset <= all.max);
}

int64_t clamped(Wide number) { return int64_t(std::clamp<Wide>(number, INT64_MIN, INT64_MAX)); }

}  // namespace

Fact Rules::under(const Value* value, const Condition* list) {
  Fact fact = lookup_(value);
  if (!list || value->is_constant() || value->type.is_pointer()) return fact;
  const Range before = fact.range;
  const Shifted shifted = Shifted::of(value);
  for (int seen = 0; list && seen < kMaxConditions; list = list->earlier, ++seen) {
    if (list->value == value && !fact.ambiguous) {
      fact.range = {std::max<int64_t>(fact.range.min, list->truth),
                    std::min<int64_t>(fact.range.max, list->truth)};
    }
    for (int side : {0, 1}) {
      if (list->sides[side].base == shifted.base) narrow(fact, shifted, *list, side);
    }
  }
  return fact.range == before ? fact : tighten(fact);
}

void Rules::narrow(Fact& fact, const Shifted& value, const Condition& condition, int side) {
  const ir::Op& comparison = *condition.value->op;
  const Shifted& compared = condition.sides[side];
  const Fact base = lookup_(value.base), own = lookup_(comparison.operands[side]);
  const Fact other = lookup_(comparison.operands[1 - side]);
  if (!other.reached) fact = Fact::unreached();
  if (!fact.reached || fact.ambiguous || base.ambiguous || own.ambiguous || other.ambiguous) return;
  const bool identical = value.offset == compared.offset && value.type == compared.type;
  if (!identical && !(cannot_wrap(value, base) && cannot_wrap(compared, base))) return;
  if (comparison.operands[0]->type == ir::Scalar::U64 &&
      std::min(own.range.min, other.range.min) < 0) {
    return;
  }

  const Wide gap = Wide(value.offset) - compared.offset;
  const Wide least = other.range.min + gap, greatest = other.range.max + gap;
  if (limits) {
    for (int near : {-1, 0, 1}) limits->push_back(clamped(least + near));
    for (int near : {-1, 0, 1}) limits->push_back(clamped(greatest + near));
  }
  Wide min = fact.range.min, max = fact.range.max;
  if (comparison.code == Opcode::Lt || comparison.code == Opcode::Le) {
    const bool strict = (comparison.code == Opcode::Lt) == condition.truth;
    if ((side == 0) == condition.truth) {
      max = std::min(max, greatest - strict);
    } else {
      min = std::max(min, least + strict);
    }
  } else if ((comparison.code == Opcode::Eq) == condition.truth) {
    min = std::max(min, least);
    max = std::min(max, greatest);
  } else if (least == greatest) {
    min += min == least;
    max -= max == least;
  }
  if (min > max) {
    fact = Fact::unreached();
  } else {
    fact.range = {int64_t(min), int64_t(max)};
  }
}

Fact Rules::derive(const Value* value) {
  if (value->type.is_float()) return {};
  switch (value->kind) {
    case Value::Kind::Constant:
      return value->type.is_pointer() ? aligned(kSharedAlignment, value->integer())
                                      : Fact::exactly(value->integer());
    case Value::Kind::Undefined: return Fact::any(value->type);
    case Value::Kind::Parameter: return parameter(value);
    case Value::Kind::Argument:
      if (value->op->code == Opcode::Apply) return Fact::any(value->type);
      return value->op->code == Opcode::For && value->index == 0 ? index(*value->op)
                                                                 : carried(value);
    case Value::Kind::Result: return result(value);
  }
  return {};
}

Fact Rules::parameter(const Value* value) {
  const ir::Function* function = value->function;
  if (!function) return anything(value);
  if (function->is_kernel) {
    const Value* capture = function->captures[value->index];
    return function->launch ? at(capture, *function->launch) : lookup_(capture);
  }
  const ir::ParameterFacts& given = function->facts[value->index];
  if (value->type.is_pointer()) return aligned(given.divisor);
  const Range all = Range::of(value->type);
  const bool reads_as_given = value->type != ir::Scalar::U64 || is_power_of_two(given.divisor);
  return Fact::within(std::max(all.min, given.min), std::min(all.max, given.max),
                      congruent(reads_as_given ? given.divisor : 1, 0));
}

Fact Rules::index(const ir::Op& loop) {
  const Fact start = at(loop.operands[0], loop), stop = at(loop.operands[1], loop);
  const Fact step = at(loop.operands[2], loop);
  if (!start.reached || !stop.reached || !step.reached) return Fact::unreached();
  const Value* index = loop.arguments[0];
  if (index->type == ir::Scalar::U64 &&
      std::min({start.range.min, stop.range.min, step.range.min}) < 0) {
    return anything(index);
  }
  Range range = start.range;
  if (step.range.min < 0) range.min = std::min(range.min, clamped(Wide(stop.range.min) + 1));
  if (step.range.max > 0) range.max = std::max(range.max, clamped(Wide(stop.range.max) - 1));
  if (step.range.min >= 0) range.max = std::min(range.max, clamped(Wide(stop.range.max) - 1));
  const bool ambiguous = start.ambiguous || stop.ambiguous || step.ambiguous;
  int64_t modulus = std::gcd(start.congruence.modulus, common_divisor(step.congruence));
  if (const Range all = Range::of(index->type); range.min < all.min || range.max > all.max) {
    range = {std::min(range.min, all.min), std::max(range.max, all.max)};
    modulus = std::gcd(modulus, int64_t{1} << index->type.bits());
  }
  return tighten({range, congruent(modulus, start.congruence.remainder), {}, ambiguous});
}

Fact Rules::carried(const Value* value) {
  const ir::Op& loop = *value->op;
  const size_t slot = value->index - (loop.code == Opcode::For);
  const bool complete =
      !loop.regions[0].open && loop.regions[0].terminated() &&
      std::all_of(loop.continues.begin(), loop.continues.end(),
                  [&](const ir::Op* edge) { return slot < edge->operands.size(); });
  if (!complete) return anything(value);
  const Fact initial = at(loop.initial()[slot], loop);
  Fact fact = initial;
  for (const ir::Op* edge : loop.continues) fact = join(fact, at(edge->operands[slot], *edge));
  const std::optional<Range> range = counted(value, initial);
  if (range && fact.reached && !fact.range.is_single()) {
    // The bound holds by itself, so taking all of it at once saves the solver its steps.
    fact.range = *range;
    fact.bits = {};
  }
  return tighten(fact);
}

/// The range of a value that each turn of a For leaves alone or adds something to.
std::optional<Range> Rules::counted(const Value* value, const Fact& initial) {
  const ir::Op& loop = *value->op;
  if (loop.code != Opcode::For || !value->type.is_signed() ||
      !loop.arguments[0]->type.is_signed()) {
    return std::nullopt;
  }
  Fact change = Fact::exactly(0);
  for (const ir::Op* edge : loop.continues) {
    const Value* next = edge->operands[value->index - 1];
    if (next == value) continue;
    const ir::Op* sum = next->defined_by(Opcode::Add);
    if (!sum || (sum->operands[0] != value && sum->operands[1] != value)) return std::nullopt;
    change = join(change, at(sum->operands[sum->operands[0] == value], *sum));
  }
  const Range start = at(loop.operands[0], loop).range, stop = at(loop.operands[1], loop).range;
  const Range step = at(loop.operands[2], loop).range;
  if (step.min < 1 || !initial.reached) return std::nullopt;
  const Wide turns = std::max<Wide>(Wide(stop.max) - start.min + step.min - 1, 0) / step.min;
  if (turns > INT64_MAX) return std::nullopt;
  const Wide min = initial.range.min + turns * change.range.min;
  const Wide max = initial.range.max + turns * change.range.max;
  const Range all = Range::of(value->type);
  if (min < all.min || max > all.max) return std::nullopt;
  return Range{int64_t(min), int64_t(max)};
}

Fact Rules::result(const Value* value) {
  const ir::Op& op = *value->op;
  if (has_transfer(op)) {
    const Condition* list = conditions_.at(op);
    std::array<Fact, 2> operands;
    for (size_t i = 0; i < op.operands.size(); ++i) operands[i] = under(op.operands[i], list);
    return transfer(op, std::span(operands).first(op.operands.size()));
  }
  if (ir::is_rearrangement(op.code) || op.code == Opcode::Take) return at(op.operands[0], op);
  if (ir::is_construct(op.code) && op.code != Opcode::Apply) {
    Fact fact = Fact::unreached();
    for (const ir::Op* exit : op.exits) fact = join(fact, at(exit->operands[value->index], *exit));
    return fact;
  }
  switch (op.code) {
    case Opcode::Select: return select(op);
    case Opcode::Special: return special(op);
    case Opcode::Iota: return Fact::within(0, value->type.shape.size() - 1);
    case Opcode::Join: return join(at(op.operands[0], op), at(op.operands[1], op));
    case Opcode::SharedAddress:
      return aligned(kSharedAlignment, value->function->shared[op.immediate].offset);
    case Opcode::Allocate:
    case Opcode::Pinned: return aligned(op.get<ir::Allocation>().alignment);
    case Opcode::Gather:
    case Opcode::Load:
      // Widening sees through register tensors.
      if (op.operands[0]->type.space == ir::Space::Register) return anything(value);
      break;
    case Opcode::Instruction:
      if (const int source = op.get<ir::Instruction>().forwards; source >= 0 && value->index == 0) {
        const Value* operand = op.operands[source + 1];
        if (operand->type == value->type) return plain(lookup_(operand), value->type);
      }
      break;
    default: break;
  }
  return Fact::any(value->type);
}

Fact Rules::select(const ir::Op& op) {
  Value* condition = op.operands[0];
  const Condition* list = conditions_.at(op);
  const auto [arms, is_new] = arms_.try_emplace(&op);
  if (is_new) {
    arms->second = {conditions_.assuming(list, condition, true),
                    conditions_.assuming(list, condition, false)};
  }
  const Fact picked = under(condition, list);
  const Fact first = under(op.operands[1], arms->second.first);
  const Fact second = under(op.operands[2], arms->second.second);
  if (!picked.reached) return picked;
  if (picked.range.is_single()) return picked.range.min ? first : second;
  Fact fact = join(first, second);
  fact.ambiguous |= picked.ambiguous && !op.result()->type.is_pointer();
  return tighten(fact);
}

Fact Rules::special(const ir::Op& op) {
  using enum ir::SpecialRegister;
  constexpr int64_t kMaxClusterBlocks = 16, kLanes = 32;
  constexpr int64_t kMaxBlock[] = {1024, 1024, 64}, kMaxGrid[] = {INT32_MAX, 65535, 65535};
  const ir::Op* launch = op.result()->function->launch;
  const int axis = int(op.immediate % 3);
  const auto size = [&](int operand, int64_t limit) {
    if (!launch) return Fact::within(1, limit);
    Fact fact = at(launch->operands[operand], *launch);
    fact.range = {std::max<int64_t>(fact.range.min, 1), std::min(fact.range.max, limit)};
    fact.ambiguous = false;
    // A launch of any other size is refused or does nothing; the kernel must still compile.
    fact = tighten(fact);
    return fact.reached ? fact : Fact::within(1, limit);
  };
  const auto below = [](const Fact& count) { return Fact::within(0, count.range.max - 1); };
  const auto block = [&] {
    const int bound = launch ? launch->get<ir::LaunchOptions>().max_threads : 0;
    return size(ir::kBlock + axis, std::min<int64_t>(kMaxBlock[axis], bound > 0 ? bound : 1024));
  };
  const auto grid = [&] { return size(ir::kGrid + axis, kMaxGrid[axis]); };
  const auto cluster = [&](int which) { return size(ir::kCluster + which, kMaxClusterBlocks); };
  const auto clusters = [&] {
    const Range blocks = grid().range, group = cluster(axis).range;
    return Fact::within(std::max<int64_t>(blocks.min / group.max, 1),
                        std::max<int64_t>(blocks.max / group.min, 1));
  };
  switch (
      ir::SpecialRegister(op.immediate < int(ClusterRank) ? op.immediate - axis : op.immediate)) {
    case ThreadX: return below(block());
    case BlockDimX: return block();
    case BlockX: return below(grid());
    case GridDimX: return grid();
    case BlockInClusterX: return below(cluster(axis));
    case ClusterSizeX: return cluster(axis);
    case ClusterX: return below(clusters());
    case ClusterCountX: return clusters();
    case ClusterRank: {
      const int64_t blocks = cluster(0).range.max * cluster(1).range.max * cluster(2).range.max;
      return Fact::within(0, std::min(blocks, kMaxClusterBlocks) - 1);
    }
    default: return Fact::within(0, kLanes - 1);
  }
}

}  // namespace tegula::analysis
