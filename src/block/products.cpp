#include "block/products.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "block/products/multiply.hpp"
#include "block/products/operands.hpp"
#include "ir/intrinsics.hpp"

namespace tegula::block {
namespace {

Schemes choose_schemes(const Lowering& lowering, const ir::Function& kernel) {
  Schemes schemes;
  ir::walk(kernel.body, [&](const Op& op) {
    if (op.code != Opcode::Dot || !lowering.live(op)) return;
    schemes.try_emplace(&op, op, lowering.builder.target(), lowering.plan().thread_bits(op));
  });
  return schemes;
}

class KernelProducts : public Products {
 public:
  KernelProducts(Lowering& lowering, const ir::Function& kernel)
      : lowering_(lowering),
        builder_(lowering.builder),
        schemes_(choose_schemes(lowering, kernel)),
        residence_(kernel, lowering.plan(), lowering.live, schemes_),
        flights_(kernel, lowering.live, schemes_, residence_),
        operands_(lowering, kernel, schemes_, flights_) {
    ir::walk(kernel.body, [this](const Op& op) {
      if (is_wgmma(schemes_, op)) fix_registers(op);
    });
  }

 private:
  void fix_registers(const Op& dot) {
    const Scheme& scheme = schemes_.at(&dot);
    const auto fix = [&](Operand operand) {
      return FixedRegisters(builder_, scheme.value(operand)->type.element(),
                            scheme.placement(operand));
    };
    if (&residence_.owner(dot.result()) == &dot) sums_.emplace(&dot, fix(Operand::C));
    Value* a = scheme.value(Operand::A);
    if (!carried_factors_.contains(a) && is_carried_factor(a, scheme.placement(Operand::A))) {
      carried_factors_.emplace(a, fix(Operand::A));
    }
  }

  /// Whether a loop carries a block only for wgmmas to read it from registers during that turn.
  bool is_carried_factor(const Value* value, const Placement& placement) const {
    const auto takes_it = [&](const Op* user) {
      if (!is_wgmma(schemes_, *user) || flights_.crosses_turns(*user)) return false;
      const Scheme& scheme = schemes_.at(user);
      return std::ranges::count(user->operands, value) == 1 && scheme.value(Operand::A) == value &&
             scheme.source(Operand::A) == Scheme::Source::Registers &&
             scheme.placement(Operand::A) == placement;
    };
    const auto is_resident = [&](const Value* block) { return residence_.is_resident(block); };
    const auto must_wait = [&](const Op* jump) { return flights_.forced_wait(*jump).has_value(); };
    return value->kind == Value::Kind::Argument &&
           std::ranges::none_of(value->op->continues, must_wait) &&
           std::ranges::none_of(ir::incoming(value), is_resident) && !is_resident(value) &&
           std::ranges::all_of(lowering_.plan().users(value), takes_it);
  }

  void before(const Op& op) override {
    if (is_new_team_ && !sums_.empty()) find_warpgroup();
    is_new_team_ = op.code == Opcode::Team;
    if (const std::optional<int> left = flights_.forced_wait(op)) complete(op, *left);
    operands_.before(op);
    // Such a result is computed when it is used, by when the registers may hold something else.
    if (op.results.size() != 1 || !lowering_.plan().is_lazy(op.result())) return;
    for (Value* operand : op.operands) {
      if (residence_.is_resident(operand)) lowering_.fetch(operand, registers(operand).placement());
    }
  }

  /// From a shuffle, the assembler knows that a value is the same in all lanes.
  void find_warpgroup() {
    Value* index = builder_.binary(Opcode::Shr, lowering_.thread(), lowering_.number(7));
    const ir::Instruction shuffle{.name = "shuffle",
                                  .text = "shfl.sync.idx.b32 $=0, $0, 0, 31, -1;",
                                  .roles = {ir::Role::Value},
                                  .effects = {},
                                  .forwards = 0};
    warpgroups_.push_back(
        builder_.instruction(shuffle, {builder_.bitcast(index, Scalar::U32)}, {Scalar::U32})[0]);
  }

  bool takes(const Op& load) const override { return operands_.is_copied(load); }

  void lower(const Op& op) override {
    switch (op.code) {
      case Opcode::BlockLoad: return operands_.copy(op);
      case Opcode::Dot:
        return schemes_.at(&op).kind() == MmaKind::Warpgroup ? issue_dot(op) : compute_dot(op);
      case Opcode::DotWait: return wait(op);
      case Opcode::SharedLoad:
        if (!operands_.is_wanted_in_registers(op.result())) return;
        return lowering_.define(op.result(), load_tile(lowering_, tile(op, op.result()->type),
                                                       lowering_.plan().of(op)));
      case Opcode::SharedStore: {
        const Placement& placement = lowering_.plan().of(op);
        return store_tile(lowering_, tile(op, op.operands[1]->type), placement,
                          lowering_.fetch(op.operands[1], placement));
      }
      default: {
        const Type element = ir::integer_type(8 * addressing(op).bytes, false);
        copy_to_tile(lowering_, op, tile(op, element.with(domain(op))));
      }
    }
  }

  Tile tile(const Op& op, Type block) {
    return {lowering_.map(op.operands[0]), {block, op.get<ir::SharedTile>()}};
  }

  void compute_dot(const Op& dot) {
    const Scheme& scheme = schemes_.at(&dot);
    const auto factor = [&](Operand operand) -> Factor {
      if (std::optional<Tile> memory = operands_.tile(dot, operand)) return {memory};
      return {{}, operands_.fragment(dot, operand)};
    };
    const Placement placement = scheme.placement(Operand::C);
    const Factor a = factor(Operand::A), b = factor(Operand::B);
    Values sums = lowering_.fetch(dot.operands[2], placement);
    operands_.begin_reading(dot);
    sums = multiply(lowering_, scheme, a, b, std::move(sums));
    lowering_.define(dot.result(), pick_registers(sums, placement, placement.compact()));
    // A later DotWait counts this as one of the products in flight.
    if (dot.get<ir::Product>().asynchronous) complete(dot, 0);
  }

  void issue_dot(const Op& dot) {
    const Scheme& scheme = schemes_.at(&dot);
    Value* start = dot.operands[2];
    std::erase_if(warpgroups_, [this](const Value* index) { return !builder_.in_scope(index); });
    Wgmma product{.a = {operands_.tile(dot, Operand::A)},
                  .b = operands_.tile(dot, Operand::B).value(),
                  .sums = &registers(dot.result()),
                  .accumulates = !is_zero(start),
                  .warpgroup = warpgroups_.back()};
    if (const auto carried = carried_factors_.find(scheme.value(Operand::A));
        carried != carried_factors_.end()) {
      product.fixed_a = &carried->second;
    } else if (scheme.has_a_in_registers()) {
      product.a = {{}, operands_.fragment(dot, Operand::A)};
    }
    if (product.accumulates && !residence_.is_resident(start)) {
      product.sums->write(builder_, lowering_.fetch(start, product.sums->placement()));
    }
    operands_.begin_reading(dot);
    issue(lowering_, scheme, product);
    if (!flights_.is_issued(dot)) complete(dot, 0);
    if (!residence_.is_resident(dot.result())) define_from(dot.result(), *product.sums);
  }

  void complete(const Op& op, int left) {
    if (is_wgmma(schemes_, op) || flights_.any(op)) wait_for_products(lowering_, left);
    operands_.end_reading(op);
  }

  void wait(const Op& op) {
    complete(op, flights_.allowed(op));
    for (const Value* result : op.results) {
      Value* operand = op.operands[result->index];
      if (!lowering_.live(result)) continue;
      if (residence_.is_resident(result)) {
        hand_over(result, operand);
      } else if (residence_.is_resident(operand)) {
        define_from(result, registers(operand));
      } else {
        lowering_.define(result, lowering_.fetch(operand, lowering_.plan().home(result)));
      }
    }
  }

  void define_from(const Value* value, const FixedRegisters& from) {
    lowering_.define(value, from.placement(), from.read(builder_));
  }

  const FixedRegisters& registers(const Value* value) const {
    const auto carried = carried_factors_.find(value);
    return carried != carried_factors_.end() ? carried->second : sums_.at(&residence_.owner(value));
  }

  bool is_pinned(const Value* value) const override {
    return residence_.is_resident(value) || carried_factors_.contains(value);
  }

  void hand_over(const Value* target, Value* source) override {
    const bool is_there = residence_.is_resident(target) && residence_.is_resident(source);
    // What a loop starts with is offered more than once.
    if (is_there || source->is_undefined() ||
        !handed_over_.emplace(target, &builder_.region()).second)
      return;
    registers(target).write(builder_, lowering_.fetch(source, registers(target).placement()));
  }

  void read(const Value* value) override { define_from(value, registers(value)); }

  Lowering& lowering_;
  ir::Builder& builder_;
  const Schemes schemes_;
  const Residence residence_;
  const Flights flights_;
  Operands operands_;
  std::unordered_map<const Op*, FixedRegisters> sums_;
  std::unordered_map<const Value*, FixedRegisters> carried_factors_;
  std::set<std::pair<const Value*, const ir::Region*>> handed_over_;
  Values warpgroups_;  ///< this one's index in each team so far
  bool is_new_team_ = true;
};

}  // namespace

std::unique_ptr<Products> Products::make(Lowering& lowering, const ir::Function& kernel) {
  return std::make_unique<KernelProducts>(lowering, kernel);
}

}  // namespace tegula::block
