// Makes the products of a loop asynchronous, and waits for each only where it is needed.
#include <algorithm>
#include <deque>

#include "block/pipelining/passes.hpp"
#include "block/pipelining/stager.hpp"

namespace tegula::block::pipelining {
namespace {

bool is_acquire(const Op& op) {
  return op.code == Opcode::Instruction && op.get<ir::Instruction>().name == "mbarrier_wait";
}

/// A product that may not have ended, and the slots that are given up once it has.
struct Flight {
  const Op* dot;
  Ops releases;
  bool is_old = false;        ///< it began in the turn before
  bool is_continued = false;  ///< a later product accumulates into its result
};

/// What the body calls a flight's result: in the next turn it is a carried value, if anything.
Value* sums_of(const Op& loop, const Flight& flight) {
  if (flight.is_continued) return nullptr;
  if (!flight.is_old) return flight.dot->result();
  const Values& handed = loop.continues[0]->operands;
  return loop.carried()[std::ranges::find(handed, flight.dot->result()) - handed.begin()];
}

/// An operation of the body, or else a wait for the flights in `landed`.
struct Step {
  const Op* op = nullptr;
  std::vector<Flight> landed;
  size_t remaining = 0;
};

struct Schedule {
  std::vector<Step> steps;
  std::vector<Flight> crossing;  ///< what is still in flight when a turn ends
};

/// No product outlasts the turn after its own, which is what rings and stages allow for.
class Scheduler {
 public:
  Scheduler(const Survey& survey, const Op& loop, const std::vector<Flight>& crossing)
      : survey_(survey), loop_(loop), flights_(crossing.begin(), crossing.end()) {
    for (Flight& flight : flights_) flight.is_old = true;
    for (const Op* op : loop.regions[0].ops) {
      if (survey.live(*op) && !is_terminator(op->code)) waiting_.push_back(op);
    }
  }

  Schedule run() && {
    while (!waiting_.empty()) {
      const Op* op = waiting_.front();
      const size_t needed = needed_by(*op);
      if (needed > 0 && start_next_product()) continue;
      land(needed);
      waiting_.pop_front();
      add(op);
    }
    size_t needed = 0;
    for (size_t i = 0; i < flights_.size(); ++i) {
      const Value* sums = sums_of(loop_, flights_[i]);
      const bool crosses = !sums || survey_.users(sums) == Ops{loop_.continues[0]};
      if (flights_[i].is_old || !crosses) needed = i + 1;
    }
    // The assembler takes factors in registers to be in use until nothing at all is in flight.
    const auto is_in_registers = [](const Flight& flight) {
      return !before_rearranging(flight.dot->operands[0])->defined_by(Opcode::SharedLoad);
    };
    const auto drains = [](const Step& step) { return !step.op && step.remaining == 0; };
    if (std::ranges::any_of(flights_, is_in_registers) &&
        std::ranges::none_of(schedule_.steps, drains)) {
      needed = flights_.size();
    }
    land(needed);
    schedule_.crossing.assign(flights_.begin(), flights_.end());
    return std::move(schedule_);
  }

 private:
  bool accumulates(const Op& op, const Value* sums) const {
    return survey_.is_on_warpgroups(op) && op.parent == loop_.regions.data() &&
           op.operands[2] == sums && std::ranges::count(op.operands, sums) == 1;
  }

  /// How many of the oldest flights must land before an operation.
  size_t needed_by(const Op& op) const {
    const bool stops_all = op.code == Opcode::DotWait || survey_.has(op, Opcode::Dot) ||
                           survey_.has(op, Opcode::SharedLoad) ||
                           (op.code == Opcode::Dot && !survey_.is_on_warpgroups(op));
    for (size_t count = flights_.size(); count > 0; --count) {
      const Value* sums = sums_of(loop_, flights_[count - 1]);
      if (stops_all) return count;
      if (!sums) continue;
      const auto in_body = [&](const Op* user) { return ir::is_inside(*user, loop_.regions[0]); };
      const Ops& users = survey_.users(sums);
      if (accumulates(op, sums) && std::ranges::count_if(users, in_body) == 1) continue;
      if (std::ranges::any_of(users, [&](const Op* user) { return survey_.contains(op, *user); }))
        return count;
    }
    return 0;
  }

  /// Moves the next product to the front, with what it needs, if that is only to fetch its tiles.
  bool start_next_product() {
    if (std::ranges::count(flights_, false, &Flight::is_old) > 1) return false;
    for (const Op* next : waiting_) {
      // The producer may need the slots that a branch gives up, before it gets to later tiles.
      if (is_construct(next->code) && next->code != Opcode::Apply) break;
      Ops moved;
      if (!survey_.is_on_warpgroups(*next) || !collect(*next, moved)) continue;
      std::ranges::sort(moved, {}, [this](const Op* op) { return survey_.start(*op); });
      for (const Op* op : moved) {
        std::erase(waiting_, op);
        add(op);
      }
      return true;
    }
    return false;
  }

  bool collect(const Op& op, Ops& moved) const {
    if (!std::ranges::count(waiting_, &op) || std::ranges::count(moved, &op)) return true;
    const bool is_first = moved.empty();
    const bool is_cheap = is_rearrangement(op.code) || op.code == Opcode::SharedLoad ||
                          is_acquire(op) ||
                          (op.code <= Opcode::SharedAddress && !op.result()->type.is_block());
    if (!(is_first || is_cheap) || needed_by(op) > 0) return false;
    moved.push_back(&op);
    if (op.code == Opcode::SharedLoad) {
      const auto before = std::span(survey_.ops).first(survey_.start(op));
      const auto wait = std::find_if(before.rbegin(), before.rend(),
                                     [](const Op* other) { return is_acquire(*other); });
      if (wait != before.rend() && !collect(**wait, moved)) return false;
    }
    return std::ranges::all_of(op.operands, [&](const Value* operand) {
      return operand->kind != Value::Kind::Result || collect(*operand->op, moved);
    });
  }

  void add(const Op* op) {
    if (is_release(*op) && !flights_.empty() && !flights_.back().is_old) {
      return flights_.back().releases.push_back(op);
    }
    if (op->code != Opcode::DotWait) schedule_.steps.push_back({op});
    if (!survey_.is_on_warpgroups(*op)) return;
    for (Flight& flight : flights_)
      flight.is_continued |= sums_of(loop_, flight) == op->operands[2];
    flights_.push_back({op});
  }

  void land(size_t count) {
    if (count == 0) return;
    const auto end = flights_.begin() + std::ptrdiff_t(count);
    schedule_.steps.push_back({nullptr, {flights_.begin(), end}, flights_.size() - count});
    flights_.erase(flights_.begin(), end);
  }

  const Survey& survey_;
  const Op& loop_;
  std::deque<Flight> flights_;
  std::deque<const Op*> waiting_;
  Schedule schedule_;
};

bool same_flights(const std::vector<Flight>& a, const std::vector<Flight>& b) {
  return std::ranges::equal(a, b, [](const Flight& x, const Flight& y) {
    return x.dot == y.dot && x.releases == y.releases;
  });
}

/// What crosses into a turn must be what that turn leaves in flight.
std::optional<Schedule> schedule(const Survey& survey, const Op& loop) {
  constexpr int kMostTries = 3;
  std::vector<Flight> crossing;
  for (int tries = 0; tries < kMostTries; ++tries) {
    Schedule found = Scheduler(survey, loop, crossing).run();
    if (same_flights(found.crossing, crossing)) return found;
    crossing = found.crossing;
  }
  return std::nullopt;
}

class Overlapper : public Stager {
 public:
  Overlapper(const ir::Module& module, const Survey& survey) : Stager(module), survey_(survey) {}

 private:
  /// `state` has the predicate and the barrier of each release that is left to the next turn.
  void rewrite_construct(const Op& op) override {
    const auto is_large = [this](const Op* inner) { return survey_.is_on_warpgroups(*inner); };
    std::optional<Schedule> found;
    if (builder.in_kernel() && survey_.is_product_loop(op) && survey_.is_plain_loop(op) &&
        survey_.has_registers_to_spare(op) && std::ranges::any_of(op.regions[0].ops, is_large)) {
      found = schedule(survey_, op);
    }
    if (!found) return Stager::rewrite_construct(op);
    loop_ = &op;
    schedule_ = std::move(*found);
    carriers = {&op};
    crossing_.clear();
    state.clear();
    for (const Flight& flight : schedule_.crossing) {
      for (const Op* release : flight.releases) {
        crossing_.push_back(release);
        state.insert(state.end(),
                     {builder.boolean(false), builder.undefined(release->operands[1]->type)});
      }
    }
    Stager::rewrite_construct(op);
    loop_ = nullptr;
  }

  void rewrite_region(const ir::Region& region) override {
    if (!loop_ || region.owner != loop_) return Stager::rewrite_region(region);
    if (&region != loop_->regions.data()) {
      Step last{.landed = schedule_.crossing};
      for (Flight& flight : last.landed) flight.is_old = true;
      if (!last.landed.empty()) wait(last);
      return Stager::rewrite_region(region);
    }
    for (const Step& step : schedule_.steps) step.op ? perform(*step.op) : wait(step);
    state.clear();
    for (const Op* release : crossing_) {
      for (Value* operand : release->operands) state.push_back(map(operand));
    }
    rewrite_operations(std::span(region.ops).last(1));
  }

  void perform(const Op& op) {
    builder.site = op.site;
    if (is_construct(op.code)) return rewrite_construct(op);
    if (!survey_.is_on_warpgroups(op)) return rewrite(op);
    ir::Product product = op.get<ir::Product>();
    product.asynchronous = true;
    set(op.result(), builder.emit(Opcode::Dot, map(op.operands), {op.result()->type}, 0,
                                  ir::attach(product))[0]);
  }

  void wait(const Step& step) {
    Values sums;
    std::vector<Type> types;
    for (const Flight& flight : step.landed) {
      Value* value = sums_of(*loop_, flight);
      if (!value || !live(value)) continue;
      sums.push_back(value);
      types.push_back(value->type);
    }
    const Values ready = builder.emit(Opcode::DotWait, map(sums), types, int64_t(step.remaining));
    for (size_t i = 0; i < sums.size(); ++i) set(sums[i], ready[i]);
    for (const Flight& flight : step.landed) {
      for (const Op* release : flight.releases) {
        const auto at =
            state.begin() + 2 * (std::ranges::find(crossing_, release) - crossing_.begin());
        emit(*release, flight.is_old ? Values(at, at + 2) : map(release->operands));
      }
    }
  }

  const Survey& survey_;
  const Op* loop_ = nullptr;
  Schedule schedule_;
  Ops crossing_;
};

}  // namespace

ir::ModulePointer overlap(const ir::Module& module, const Survey& survey) {
  return Overlapper(module, survey).run();
}

}  // namespace tegula::block::pipelining
