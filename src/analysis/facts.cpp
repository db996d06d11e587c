// Solves the rules on demand: each strongly connected set of values is iterated to a fixed point.
#include "analysis/facts.hpp"

#include <algorithm>

#include "analysis/rules.hpp"

namespace tegula::analysis {
namespace {

using ir::Value;

/// A carried value's range grows exactly this often, then jumps to limits, then gives up.
constexpr int kExactSteps = 2;
constexpr int kLimitSteps = 16;
/// How often the rules are applied again to win back what those jumps gave away.
constexpr int kRecoveryRounds = 2;

/// `next`, with each end that has moved since `last` pushed out to one of the sorted `limits`.
Fact stretch(const Fact& last, Fact next, std::span<const int64_t> limits, Range all) {
  if (next.range == last.range) return next;
  if (next.range.max > last.range.max) {
    const auto limit = std::lower_bound(limits.begin(), limits.end(), next.range.max);
    next.range.max = limit == limits.end() ? all.max : std::min(*limit, all.max);
  }
  if (next.range.min < last.range.min) {
    const auto limit = std::upper_bound(limits.begin(), limits.end(), next.range.min);
    next.range.min = limit == limits.begin() ? all.min : std::max(limit[-1], all.min);
  }
  next.bits = {};
  return next;
}

}  // namespace

class Facts::Solver {
 public:
  Rules rules{[this](const Value* value) { return look_up(value); }};

  Fact of(const Value* value) { return usable(look_up(value), value); }

  /// Code that never runs has no facts, and its callers get the weakest ones.
  static Fact usable(const Fact& fact, const Value* value) {
    return fact.reached ? fact : Fact::any(value->type);
  }

  void set(const Value* value, const Fact& fact) { entry(value) = {fact, State::Solved}; }

 private:
  enum class State : uint8_t { Unseen, Open, Iterating, Solved };
  struct Entry {
    Fact fact;
    State state = State::Unseen;
    uint32_t position = 0;  ///< in the stack of open values
  };
  struct Visit {
    const Value* value;
    std::vector<const Value*> needs;
    uint32_t lowest;  ///< the first open value that this one depends on
    bool cyclic = false;
  };

  Entry& entry(const Value* value) {
    if (value->id >= entries_.size()) entries_.resize(value->module->values.size() * 5 / 4 + 64);
    return entries_[value->id];
  }

  Fact look_up(const Value* value) {
    if (value->is_constant()) return rules.derive(value);
    if (entry(value).state < State::Iterating) {
      if (solving_) {
        missing_.push_back(value);
        return {};
      }
      solving_ = true;
      solve(value);
      solving_ = false;
    }
    return entry(value).fact;
  }

  /// Tarjan's algorithm, with its own stack, since chains of values can be very long.
  void solve(const Value* root) {
    std::vector<Visit> visits;
    std::vector<const Value*> open;
    const auto begin = [&](const Value* value) {
      missing_.clear();
      const Fact fact = rules.derive(value);
      if (missing_.empty()) return set(value, fact);
      entry(value) = {{}, State::Open, uint32_t(open.size())};
      visits.push_back({value, missing_, uint32_t(open.size())});
      open.push_back(value);
    };
    for (begin(root); !visits.empty();) {
      Visit& visit = visits.back();
      if (!visit.needs.empty()) {
        const Value* next = visit.needs.back();
        const Entry& seen = entry(next);
        visit.needs.pop_back();
        if (seen.state == State::Open) {
          visit.lowest = std::min(visit.lowest, seen.position);
          visit.cyclic = true;
        } else if (seen.state == State::Unseen) {
          begin(next);
        }
        continue;
      }
      const Visit done = std::move(visit);
      visits.pop_back();
      if (done.lowest < entry(done.value).position) {
        visits.back().lowest = std::min(visits.back().lowest, done.lowest);
        visits.back().cyclic = true;
        continue;
      }
      if (done.cyclic) {
        iterate(std::span(open).subspan(done.lowest));
      } else {
        set(done.value, rules.derive(done.value));
      }
      open.resize(done.lowest);
    }
  }

  void iterate(std::span<const Value*> cycle) {
    std::sort(cycle.begin(), cycle.end(), [](auto* a, auto* b) { return a->id < b->id; });
    for (const Value* value : cycle) entry(value) = {Fact::unreached(), State::Iterating};
    std::vector<int64_t> limits{INT32_MIN, -1, 0, INT32_MAX, UINT32_MAX};
    std::vector<int> steps(cycle.size());
    rules.limits = &limits;
    for (bool changed = true; changed;) {
      changed = false;
      for (size_t i = 0; i < cycle.size(); ++i) {
        const Value* value = cycle[i];
        const Fact last = entry(value).fact;
        Fact next = rules.derive(value);
        // Every cycle passes through a loop's argument, and these only ever grow.
        if (value->kind == Value::Kind::Argument) {
          next = join(last, next);
          if (next.range != last.range && ++steps[i] > kExactSteps && last.reached) {
            std::sort(limits.begin(), limits.end());
            limits.erase(std::unique(limits.begin(), limits.end()), limits.end());
            next = stretch(
                last, next, std::span(limits).first(steps[i] > kLimitSteps ? 0 : limits.size()),
                next.ambiguous && value->type.is_signed() ? Range{} : Range::of(value->type));
          }
        }
        changed |= next != last;
        entry(value).fact = next;
      }
    }
    rules.limits = nullptr;
    for (int round = 0; round < kRecoveryRounds; ++round) {
      for (const Value* value : cycle) {
        const Fact fact = rules.derive(value);
        entry(value).fact = fact;
      }
    }
    for (const Value* value : cycle) entry(value).state = State::Solved;
  }

  std::vector<Entry> entries_;
  std::vector<const Value*> missing_;  ///< what the last rule looked up in vain
  bool solving_ = false;
};

Facts::Facts() : solver_(std::make_unique<Solver>()) {}
Facts::~Facts() = default;
Facts::Facts(Facts&&) noexcept = default;
Facts& Facts::operator=(Facts&&) noexcept = default;

Range Facts::range(const Value* value) { return solver_->of(value).range; }

Range Facts::range(const Value* value, const ir::Op& op) {
  const Fact fact = solver_->rules.at(value, op);
  return fact.reached ? fact.range : range(value);
}

Range Facts::range(const Value* value, const ir::Region& region) {
  const Fact fact = solver_->rules.at_end(value, region);
  return fact.reached ? fact.range : range(value);
}

Congruence Facts::congruence(const Value* value) { return solver_->of(value).congruence; }

int64_t Facts::divisor(const Value* value) {
  const int64_t divisor = common_divisor(congruence(value));
  return divisor ? divisor : int64_t{1} << 62;
}

KnownBits Facts::bits(const Value* value) { return solver_->of(value).bits; }

bool Facts::ambiguous(const Value* value) { return solver_->of(value).ambiguous; }

void Facts::inherit(const Value* value, Facts& source, const Value* original) {
  solver_->set(value, source.solver_->of(original));
}

}  // namespace tegula::analysis
