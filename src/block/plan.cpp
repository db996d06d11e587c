// Products choose first, then accesses, the largest first. Each choice spreads to all that it
// reaches, and stops at an access that would be slow in it.
#include "block/plan.hpp"

#include <algorithm>
#include <bit>
#include <deque>
#include <set>

#include "block/products.hpp"
#include "ir/typing.hpp"

namespace tegula::block {
namespace {

constexpr int kSectorBytes = 32, kLineBytes = 128;
/// Keeps the recursion through lazy values within a thread's stack.
constexpr int kMaxLazyDepth = 200;

bool is_access(const Op& op) {
  return op.code >= Opcode::BlockLoad && op.code <= Opcode::BlockAtomic;
}
bool is_view(const Op& op) { return ir::is_rearrangement(op.code) || op.code == Opcode::Join; }

bool reduces(const Op& op) {
  return op.code == Opcode::Apply &&
         op.get<ir::Application>().kind == ir::Application::Kind::Reduce;
}

/// The operands that an operation takes element by element.
ValueSpan aligned_operands(const Op& op) {
  const ValueSpan all(op.operands);
  if (op.code == Opcode::Take) return all.last(1);
  if (op.code == Opcode::Dot) return all.last(1);
  if (op.code == Opcode::CopyAsync || op.code == Opcode::SharedStore) return all.subspan(1);
  const bool aligned = ir::is_elementwise(op.code) || is_access(op) || op.code == Opcode::Apply ||
                       op.code == Opcode::Print || op.code == Opcode::Check ||
                       op.code == Opcode::Histogram;
  return aligned ? all : ValueSpan();
}

/// What `op` hands each of its last operands on to.
ValueSpan targets(const Op& op) {
  if (op.code == Opcode::DotWait) return op.results;
  if (op.code == Opcode::Exit && op.target->code != Opcode::Apply) return op.target->results;
  return op.code == Opcode::Continue ? op.target->carried()
         : ir::is_loop(op)           ? op.carried()
                                     : ValueSpan();
}

int loop_depth(const Op& op) {
  const Op* around = op.parent->owner;
  return around ? loop_depth(*around) + ir::is_loop(*around) : 0;
}

Bits inverse(const Bits& bits, int count) {
  Bits result(count);
  for (int bit = 0; bit < count; ++bit) result[bit] = index_of(bits, bit);
  return result;
}

}  // namespace

Shape domain(const Op& op) {
  if (op.code == Opcode::SharedLoad) return op.result()->type.shape;
  return ir::common_shape(aligned_operands(op)).value_or(Shape());
}

Addressing addressing(const Op& access) {
  const Values& in = access.operands;
  if (access.code == Opcode::CopyAsync) return {in[1], in[2], int(access.immediate)};
  return {in[0], in[1], in[2]->type.bytes()};
}

class Planner {
 public:
  Planner(Plan& plan, const ir::Liveness& live, Patterns& patterns, ir::Target target)
      : plan_(plan), live_(live), patterns_(patterns), target_(target) {}

  void run(const ir::Function& kernel) {
    const size_t values = kernel.launch->operands[0]->module->values.size();
    plan_.lazy_.resize(values);
    plan_.users_.resize(values);
    origins_.resize(values);
    survey(kernel.body,
           kLaneBits + std::countr_zero(unsigned(kernel.launch->get<ir::LaunchOptions>().warps)));

    std::vector<const Op*> accesses;
    for (const Op* op : operations_) {
      if (op->code == Opcode::Dot)
        place(*op, accumulator_placement(*op, target_, plan_.thread_bits(*op)));
      if (is_access(*op) || op->code == Opcode::CopyAsync) accesses.push_back(op);
    }
    settle();
    std::unordered_map<const Op*, std::tuple<int, bool, int, int>> weights;
    for (const Op* op : accesses) {
      weights[op] = {domain(*op).bits(), !runs(*op).contiguous.empty(), loop_depth(*op),
                     addressing(*op).bytes};
    }
    std::sort(accesses.begin(), accesses.end(), [&](const Op* a, const Op* b) {
      return std::pair(weights[a], b->id) > std::pair(weights[b], a->id);
    });
    for (const Op* op : accesses) {
      if (!plan_.places_.contains(op)) place(*op, coalesced(*op));
      settle();
    }
    for (const Op* op : operations_) place_what_is_left(*op);
    for (const Op* op : operations_) find_early_moves(*op);
  }

 private:
  /// What a lazy value is computed from.
  struct Origin {
    int bits = -1;  ///< of the largest block that is held, or -1 for none
    int depth = 0;
  };

  void survey(const ir::Region& region, int thread_bits) {
    for (const Op* op : region.ops) {
      if (!live_(*op)) continue;
      if (op->code == Opcode::Team) thread_bits = std::countr_zero(op->operands[1]->bits);
      plan_.thread_bits_[op] = thread_bits;
      operations_.push_back(op);
      for (const Value* operand : op->operands) {
        auto& users = plan_.users_[operand->id];
        if (users.empty() || users.back() != op) users.push_back(op);
      }
      if (ir::is_elementwise(op->code) || is_view(*op) || op->code == Opcode::Iota)
        find_origin(*op);
      if (op->code == Opcode::Apply) continue;
      for (const ir::Region& inner : op->regions) survey(inner, thread_bits);
    }
  }

  /// Work on what is smaller than the result is best done after any move, or instead of one.
  void find_origin(const Op& op) {
    const Value* result = op.result();
    if (!result->type.is_block()) return;
    Origin origin;
    for (const Value* operand : op.operands) {
      if (!operand->type.is_block()) continue;
      const int bits = operand->type.shape.bits();
      const Origin own = plan_.lazy_[operand->id] ? origins_[operand->id] : Origin{bits};
      origin.bits = std::max(origin.bits, own.bits + (op.code == Opcode::Join && own.bits >= bits));
      origin.depth = std::max(origin.depth, own.depth + 1);
    }
    origins_[result->id] = origin;
    plan_.lazy_[result->id] =
        !ir::is_elementwise(op.code) ||
        (origin.bits < result->type.shape.bits() && origin.depth < kMaxLazyDepth);
  }

  Runs runs(const Op& access) {
    const auto [pointers, mask, bytes] = addressing(access);
    return patterns_.runs(pointers, mask, domain(access), bytes);
  }

  Placement coalesced(const Op& access) {
    const Runs found = runs(access);
    const int bits = domain(access).bits(), thread_bits = plan_.thread_bits(access);
    const int vector = std::clamp(bits - thread_bits, 0, found.vector);
    // Once a warp reads whole lines, further warps take other rows, which keeps reductions local.
    const size_t leading = std::min<size_t>(found.contiguous.size(), vector + kLaneBits);
    Bits order(found.contiguous.begin(), found.contiguous.begin() + leading);
    for (const int bit : first_bits(bits)) {
      if (index_of(found.contiguous, bit) == kNone) order.push_back(bit);
    }
    order.insert(order.end(), found.contiguous.begin() + leading, found.contiguous.end());

    // A block that keeps to its warps moves without a barrier.
    const auto refused = refused_.find(&access);
    if (refused == refused_.end()) return spread(order, vector, thread_bits);
    const Bits& threads = refused->second.threads;
    // Beyond one line, threads keep what they have, so that a large block can move in small parts.
    const auto in_line = std::countr_zero(unsigned(kLineBytes / addressing(access).bytes));
    auto next = order.begin() + std::min<int>(int(leading), in_line);
    for (auto bit = next; bit != order.end(); ++bit) {
      if (index_of(threads, *bit) != kNone) std::rotate(next++, bit, bit + 1);
    }
    const Bits warps(threads.begin() + kLaneBits, threads.end());
    const bool can_stay = std::all_of(warps.begin(), warps.end(), [&](int bit) {
      const int rank = index_of(found.contiguous, bit);
      return bit != kNone &&
             (rank == kNone || (int64_t{access.operands[2]->type.bytes()} << rank) >= kLineBytes);
    });
    if (!can_stay) return spread(order, vector, thread_bits);
    std::erase_if(order, [&](int bit) { return index_of(warps, bit) != kNone; });
    Placement placement = spread(order, vector, kLaneBits);
    placement.threads.insert(placement.threads.end(), warps.begin(), warps.end());
    return placement;
  }

  /// Whether an access in this placement costs less than a move to a better one.
  bool is_good_enough(const Op& access, const Placement& placement) {
    const bool repeats = std::count(placement.threads.begin(), placement.threads.end(), kNone) > 0;
    if (placement.count() <= 2 || (repeats && access.code == Opcode::BlockLoad)) return true;
    const Runs found = runs(access);
    const int64_t bytes = access.operands[2]->type.bytes();
    int vector = 0;
    while (vector < found.vector &&
           index_of(placement.registers, found.contiguous[vector]) != kNone)
      ++vector;
    size_t run = vector;
    while (run < found.contiguous.size() &&
           unsigned(index_of(placement.threads, found.contiguous[run])) < kLaneBits)
      ++run;
    const bool whole_lines = run == found.contiguous.size() || (bytes << run) >= kLineBytes;
    return whole_lines || ((bytes << run) >= kSectorBytes && (bytes << vector) >= 8) ||
           (bytes << vector) >= 16;
  }

  void place(const Op& op, const Placement& placement) {
    plan_.places_[&op] = placement;
    placed_.push_back(&op);
    if (op.code == Opcode::Histogram) return;
    for (const Value* result : op.results) {
      if (!result->type.is_block()) continue;
      hold(result, reduces(op) ? without_axis(placement, domain(op), op.get<ir::Application>().axis)
                               : placement);
    }
  }

  void hold(const Value* value, const Placement& placement) {
    if (plan_.homes_.emplace(value, placement).second) held_.push_back(value);
  }

  void offer(const Op& op, const Placement& placement) {
    if (plan_.places_.contains(&op) || std::ssize(placement.threads) != plan_.thread_bits(op))
      return;
    if (op.code == Opcode::Dot || op.code == Opcode::CopyAsync) return;
    if (!is_access(op) || is_good_enough(op, placement)) return place(op, placement);
    refused_.emplace(&op, placement);
  }

  /// Calls `visit` on each held block that is needed to give `value` in `placement`.
  template <class Visit>
  void trace_back(const Value* value, const Placement& placement, Visit visit) {
    std::vector<std::pair<const Value*, Placement>> pending{{value, placement.compact()}};
    std::set<std::tuple<const Value*, Bits, Bits>> seen;
    while (!pending.empty()) {
      const auto [next, wanted] = std::move(pending.back());
      pending.pop_back();
      if (!next->type.is_block() || next->is_undefined()) continue;
      if (!plan_.is_lazy(next)) {
        visit(next, wanted);
      } else if (origins_[next->id].bits >= 0 &&
                 seen.emplace(next, wanted.registers, wanted.threads).second) {
        for (const Value* operand : next->op->operands) {
          const Placement source = is_view(*next->op)
                                       ? pull_back(*next->op, wanted)
                                       : project(wanted, operand->type.shape, next->type.shape);
          pending.emplace_back(operand, source.compact());
        }
      }
    }
  }

  void demand(const Value* wanted, const Placement& in) {
    trace_back(wanted, in, [this](const Value* value, Placement placement) {
      // A split leaves out a bit or two, which may as well be in registers.
      const uint32_t missing = (value->type.shape.size() - 1) & ~placement.covered();
      if (plan_.homes_.contains(value) || std::popcount(missing) > 2) return;
      for (uint32_t rest = missing; rest; rest &= rest - 1) {
        placement.registers.insert(placement.registers.begin(), std::countr_zero(rest));
      }
      placement.flip = 0;
      const Op& op = *value->op;
      const bool is_merged =
          (ir::is_construct(op.code) && op.code != Opcode::Apply) || op.code == Opcode::DotWait;
      if (is_merged || op.code == Opcode::Histogram) return hold(value, placement);
      if (!reduces(op)) offer(op, placement);
    });
  }

  /// Calls `visit` on each operand of a placed operation, with the placement that it is wanted in.
  template <class Visit>
  void for_each_demand(const Op& op, Visit visit) {
    const Shape shape = domain(op);
    for (const Value* operand : aligned_operands(op))
      visit(operand, project(plan_.of(op), operand->type.shape, shape));
    for (int i = 0; i < 2 && op.code == Opcode::Dot; ++i) {
      if (const auto wanted = operand_placement(op, i, target_, plan_.thread_bits(op)))
        visit(op.operands[i], *wanted);
    }
  }

  void spread_from(const Value* value) {
    const Placement placement = plan_.homes_.at(value);
    for (const Op* user : plan_.users(value)) {
      const ValueSpan to = targets(*user), from = ValueSpan(user->operands).last(to.size());
      for (size_t i = 0; i < to.size(); ++i) {
        if (from[i] == value && live_(to[i])) hold(to[i], placement);
      }
      const ValueSpan aligned = aligned_operands(*user);
      if (is_view(*user) && user->code != Opcode::Broadcast && user->result()->type.is_block()) {
        Placement result =
            placement.renamed(inverse(source_bits(*user), value->type.shape.bits())).compact();
        if (user->code == Opcode::Join) result.registers.insert(result.registers.begin(), 0);
        hold(user->result(), result);
      } else if (std::count(aligned.begin(), aligned.end(), value) &&
                 domain(*user) == value->type.shape && !is_lazy(*user)) {
        offer(*user, placement);
      }
    }
    if (value->op->code == Opcode::DotWait) demand(value->op->operands[value->index], placement);
    for (const Value* source : ir::incoming(value)) demand(source, placement);
  }

  bool is_lazy(const Op& op) const { return op.results.size() == 1 && plan_.is_lazy(op.result()); }

  void settle() {
    while (!held_.empty() || !placed_.empty()) {
      if (!held_.empty()) {
        const Value* value = held_.front();
        held_.pop_front();
        spread_from(value);
      } else {
        const Op* op = placed_.front();
        placed_.pop_front();
        for_each_demand(*op,
                        [this](const Value* operand, const Placement& in) { demand(operand, in); });
      }
    }
  }

  void place_what_is_left(const Op& op) {
    const int thread_bits = plan_.thread_bits(op);
    const bool has_domain = !aligned_operands(op).empty() || op.code == Opcode::SharedLoad;
    if (has_domain && !is_lazy(op) && !plan_.places_.contains(&op)) {
      const int bits = domain(op).bits();
      if (domain(op) != Shape() || !ir::is_elementwise(op.code))
        place(op, spread(first_bits(bits), std::clamp(bits - thread_bits, 0, 2), thread_bits));
      settle();
    }
    for (const Value* value : op.code == Opcode::Histogram ? ValueSpan(op.results) : targets(op)) {
      if (value->type.is_block() && live_(value))
        hold(value, spread(first_bits(value->type.shape.bits()), 0, thread_bits));
      settle();
    }
  }

  void find_early_moves(const Op& op) {
    const Op* loop = op.parent->owner;
    while (loop && !ir::is_loop(*loop)) loop = loop->parent->owner;
    if (!loop || !plan_.places_.contains(&op)) return;
    for_each_demand(op, [&](const Value* operand, const Placement& in) {
      trace_back(operand, in, [&](const Value* value, const Placement& wanted) {
        const bool is_outside = value->op != loop && !ir::is_inside(*value->op, loop->regions[0]);
        auto& early = plan_.early_[value];
        if (is_outside && std::find(early.begin(), early.end(), wanted) == early.end())
          early.push_back(wanted);
      });
    });
  }

  Plan& plan_;
  const ir::Liveness& live_;
  Patterns& patterns_;
  const ir::Target target_;
  std::vector<const Op*> operations_;
  std::vector<Origin> origins_;
  std::deque<const Op*> placed_;
  std::deque<const Value*> held_;
  std::unordered_map<const Op*, Placement> refused_;
};

Plan::Plan(const ir::Function& kernel, const ir::Liveness& live, Patterns& patterns,
           ir::Target target) {
  Planner(*this, live, patterns, target).run(kernel);
}

bool Plan::is_lazy(const Value* value) const { return lazy_[value->id]; }
const Placement& Plan::home(const Value* value) const { return homes_.at(value); }
const Placement& Plan::of(const Op& op) const { return places_.at(&op); }
std::span<const Op* const> Plan::users(const Value* value) const { return users_[value->id]; }
int Plan::thread_bits(const Op& op) const { return thread_bits_.at(&op); }

Placement Plan::cheapest(const Value* value, const Op& user) const {
  const auto found = homes_.find(value);
  return found != homes_.end() ? found->second
                               : spread(first_bits(value->type.shape.bits()), 0, thread_bits(user));
}

std::span<const Placement> Plan::wanted_in_loops(const Value* value) const {
  const auto found = early_.find(value);
  return found == early_.end() ? std::span<const Placement>() : found->second;
}

}  // namespace tegula::block
