// Attention multiplies, takes a softmax, and multiplies again, each waiting for the one before.
// With the second product put off to the next turn, it runs during that turn's softmax.
#include <algorithm>

#include "block/pipelining/passes.hpp"
#include "block/pipelining/stager.hpp"

namespace tegula::block::pipelining {
namespace {

struct Postponement {
  const Op *first = nullptr, *second = nullptr;
  Value* sums = nullptr;  ///< the carried value that the second product becomes
  Ops views;              ///< a SharedLoad, and what makes the second product's B of it
  Ops late;               ///< what has to wait for the second product of the turn before
  Ops releases;           ///< of the slots that it reads
};

/// Adds the users of a value to `late`. They must all be elementwise steps to the second product.
bool find_late(const Survey& survey, const Value* value, Postponement& plan) {
  const ir::Region& body = *plan.second->parent;
  return std::ranges::all_of(survey.users(value), [&](const Op* user) {
    if (user == plan.second)
      return std::ranges::count(user->operands, value) == 1 && user->operands[2] == value;
    if (!ir::is_inside(*user, body) || std::ranges::count(plan.late, user)) return true;
    plan.late.push_back(user);
    return is_elementwise(user->code) && user->parent == &body &&
           find_late(survey, user->result(), plan);
  });
}

std::optional<Postponement> plan_loop(const Survey& survey, const Op& loop) {
  if (!survey.is_product_loop(loop) || !survey.is_plain_loop(loop) ||
      survey.has(loop, Opcode::DotWait) || !survey.has_registers_to_spare(loop)) {
    return std::nullopt;
  }

  Ops dots;
  for (const Op* op : survey.contents(loop)) {
    if (op->code != Opcode::Dot) continue;
    if (op->parent != loop.regions.data() || !survey.is_on_warpgroups(*op)) return std::nullopt;
    dots.push_back(op);
  }
  const Op* turn = loop.continues[0];
  if (dots.size() != 2 || survey.users(dots[1]->result()) != Ops{turn} ||
      std::ranges::count(turn->operands, dots[1]->result()) != 1) {
    return std::nullopt;
  }
  Postponement plan{dots[0], dots[1]};
  plan.sums =
      loop.carried()[std::ranges::find(turn->operands, dots[1]->result()) - turn->operands.begin()];
  // Sums that nothing else touches may simply stay in flight.
  if (!find_late(survey, plan.sums, plan) || plan.late.empty()) return std::nullopt;

  const Value* a = plan.second->operands[0];
  if (a->kind != Value::Kind::Result || !is_elementwise(a->op->code)) return std::nullopt;
  if (a->op->parent == turn->parent && survey.users(a) == Ops{plan.second})
    plan.late.push_back(a->op);
  std::ranges::sort(plan.late, {}, [&](const Op* op) { return survey.start(*op); });

  const Value* b = plan.second->operands[1];
  if (!before_rearranging(plan.second->operands[1])->defined_by(Opcode::SharedLoad))
    return std::nullopt;
  for (; plan.views.empty() || plan.views[0]->code != Opcode::SharedLoad; b = b->op->operands[0]) {
    plan.views.insert(plan.views.begin(), b->op);
  }
  for (const Op* op : turn->parent->ops) {
    if (survey.start(*plan.second) < (survey.live(*op) ? survey.start(*op) : 0) &&
        is_release(*op)) {
      plan.releases.push_back(op);
    }
  }
  return plan;
}

class Postponer : public Stager {
 public:
  Postponer(const ir::Module& module, std::unordered_map<const Op*, Postponement> plans)
      : Stager(module), plans_(std::move(plans)) {}

 private:
  /// The places in `state`, which describes the product that is owed. The carried sums are its C.
  enum Variable : size_t { kIsOwed, kFactor, kTile, kReleases };

  void rewrite_construct(const Op& op) override {
    const auto found = plans_.find(&op);
    if (found == plans_.end()) return Stager::rewrite_construct(op);
    plan_ = &found->second;
    carriers = {&op};
    state = {builder.boolean(false), builder.undefined(plan_->second->operands[0]->type),
             builder.undefined(Type::pointer(ir::Space::Shared))};
    for (const Op* release : plan_->releases) {
      state.insert(state.end(),
                   {builder.boolean(false), builder.undefined(release->operands[1]->type)});
    }
    Stager::rewrite_construct(op);
    plan_ = nullptr;
  }

  Value* start_product(const Op& dot, Values operands) {
    ir::Product product = dot.get<ir::Product>();
    product.asynchronous = true;
    builder.site = dot.site;
    return builder.emit(Opcode::Dot, std::move(operands), {dot.result()->type}, 0,
                        ir::attach(product))[0];
  }
  Value* wait(Value* sums, int remaining) {
    return builder.emit(Opcode::DotWait, {sums}, {sums->type}, remaining)[0];
  }

  Value* start_owed() {
    Value* b = state[kTile];
    for (const Op* view : plan_->views) b = emit(*view, {b})[0];
    return start_product(*plan_->second, {state[kFactor], b, map(plan_->sums)});
  }

  void finish_owed() {
    set(plan_->sums, wait(map(plan_->sums), 0));
    for (size_t i = 0; i < plan_->releases.size(); ++i) {
      emit(*plan_->releases[i], {state[kReleases + 2 * i], state[kReleases + 2 * i + 1]});
    }
  }

  /// Runs `body` with whether a product is owed, and gives what it gives.
  Values choose(const std::function<Values(bool)>& body) {
    Op* choice = builder.open_if(state[kIsOwed]);
    std::array<Values, 2> given;
    for (const int region : {0, 1}) {
      builder.enter(choice, region);
      given[region] = body(region == 0);
      builder.leave();
    }
    for (size_t i = 0; i < given[0].size(); ++i) {
      given[0][i] = builder.merge(choice, given[0][i]->type, {given[0][i], given[1][i]});
    }
    return given[0];
  }

  void begin_region(const Op& construct, int region) override {
    if (region != 1 || !carriers.contains(&construct)) return;
    set(plan_->sums, choose([this](bool is_owed) {
          return Values{is_owed ? start_owed() : map(plan_->sums)};
        })[0]);
    finish_owed();
  }

  void rewrite(const Op& op) override {
    if (!plan_) return Stager::rewrite(op);
    if (&op == plan_->first) {
      const Values results = choose([&](bool is_owed) {
        Value* scores = start_product(op, map(op.operands));
        Value* sums = is_owed ? start_owed() : map(plan_->sums);
        return Values{wait(scores, is_owed), sums};
      });
      set(op.result(), results[0]);
      set(plan_->sums, results[1]);
    } else if (&op == plan_->second) {
      finish_owed();
      for (const Op* late : plan_->late) {
        builder.site = late->site;
        Stager::rewrite(*late);
      }
      set(op.result(), map(op.operands[2]));
      state = {builder.boolean(true), map(op.operands[0]), map(plan_->views[0]->operands[0])};
    } else if (std::ranges::count(plan_->releases, &op)) {
      for (Value* operand : op.operands) state.push_back(map(operand));
    } else if (!std::ranges::count(plan_->late, &op)) {
      Stager::rewrite(op);
    }
  }

  const std::unordered_map<const Op*, Postponement> plans_;
  const Postponement* plan_ = nullptr;  ///< of the loop that is being copied
};

}  // namespace

ir::ModulePointer postpone(const ir::Module& module, const Survey& survey) {
  std::unordered_map<const Op*, Postponement> plans;
  for (const Op* op : survey.ops) {
    if (std::optional<Postponement> plan = plan_loop(survey, *op))
      plans.emplace(op, std::move(*plan));
  }
  // It takes three copies of a product to assemble. Of loops that differ in their masks, the one
  // that does least is the one with many turns.
  size_t least = SIZE_MAX;
  for (const auto& entry : plans) least = std::min(least, survey.contents(*entry.first).size());
  std::erase_if(plans,
                [&](const auto& entry) { return survey.contents(*entry.first).size() > least; });
  return plans.empty() ? nullptr : Postponer(module, std::move(plans)).run();
}

}  // namespace tegula::block::pipelining
