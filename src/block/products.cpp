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
        flights_(kernel, lowering.plan(), lowering.live, schemes_),
        operands_(lowering, kernel, schemes_, flights_) {
    ir::walk(kernel.body, [this](const Op& op) {
      if (schemes_.contains(&op) && schemes_.at(&op).kind() == MmaKind::Warpgroup)
        fix_registers(op);
    });
  }

 private:
  void fix_registers(const Op& dot) {
    const Scheme& scheme = schemes_.at(&dot);
    const auto fix = [&](Operand operand) {
      return FixedRegisters(builder_, scheme.value(operand)->type.element(),
                            scheme.placement(operand).count());
    };
    if (&flights_.owner(dot.result()) == &dot) sums_.emplace(&dot, fix(Operand::C));
    if (!flights_.completion(dot, false)) factors_.emplace(&dot, fix(Operand::A));
  }

  void before(const Op& op) override {
    if (is_new_team_ && !sums_.empty()) find_warpgroup();
    is_new_team_ = op.code == Opcode::Team;
    operands_.before(op);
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
        return copy_to_tile(lowering_, op, tile(op, element.with(domain(op))));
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
    if (dot.get<ir::Product>().asynchronous && has_flights()) wait_for_groups(0);
  }

  void issue_dot(const Op& dot) {
    const Scheme& scheme = schemes_.at(&dot);
    const Placement placement = scheme.placement(Operand::C);
    Value* start = dot.operands[2];
    std::erase_if(warpgroups_, [this](const Value* index) { return !builder_.in_scope(index); });
    Wgmma product{.a = {operands_.tile(dot, Operand::A)},
                  .b = operands_.tile(dot, Operand::B).value(),
                  .sums = &registers(dot.result()),
                  .accumulates = !is_zero(start),
                  .warpgroup = warpgroups_.back()};
    if (product.accumulates && !flights_.is_resident(start))
      product.sums->write(builder_, lowering_.fetch(start, placement));
    if (!product.a.tile || !scheme.describe(Operand::A, product.a.tile->layout)) {
      product.a = {{}, operands_.fragment(dot, Operand::A)};
      if (factors_.contains(&dot) && !operands_.is_held(dot)) {
        if (!flights_.completion(dot, true) && is_in_loop(dot)) wait_for_groups(0);
        product.fixed_a = &factors_.at(&dot);
        product.fixed_a->write(builder_, std::exchange(product.a.elements, {}));
      }
    }
    operands_.begin_reading(dot);
    issue(lowering_, scheme, product);
    if (flights_.is_resident(dot.result())) return;
    wait_for_groups(0);
    operands_.end_reading(dot);
    lowering_.define(dot.result(), product.sums->read(builder_));
  }

  void wait(const Op& op) {
    if (has_flights()) wait_for_groups(flights_.allowed(op));
    operands_.end_reading(op);
    for (const Value* result : op.results) {
      Value* operand = op.operands[result->index];
      if (!lowering_.live(result) || flights_.is_resident(result)) continue;
      if (flights_.is_resident(operand)) {
        lowering_.define(result, placement_of(operand), registers(operand).read(builder_));
      } else {
        lowering_.define(result, lowering_.fetch(operand, lowering_.plan().home(result)));
      }
    }
  }

  bool has_flights() const { return flights_.any() && lowering_.team().threads >= 128; }
  void wait_for_groups(int left) {
    ir::intrinsic(builder_, "wgmma_wait_group", {lowering_.number(left)});
  }

  const FixedRegisters& registers(const Value* value) const {
    return sums_.at(&flights_.owner(value));
  }
  Placement placement_of(const Value* value) const {
    return schemes_.at(&flights_.owner(value)).placement(Operand::C);
  }

  bool is_pinned(const Value* target) const override { return flights_.is_resident(target); }

  void hand_over(const Value* target, Value* source) override {
    if (flights_.is_resident(source) || source->is_undefined()) return;
    // What a loop starts with is offered twice.
    if (!handed_over_.emplace(target, &builder_.region()).second) return;
    registers(target).write(builder_, lowering_.fetch(source, placement_of(target)));
  }

  Lowering& lowering_;
  ir::Builder& builder_;
  const Schemes schemes_;
  const Flights flights_;
  Operands operands_;
  std::unordered_map<const Op*, FixedRegisters> sums_;
  /// For the A of a wgmma that may be in flight when its next A is computed.
  std::unordered_map<const Op*, FixedRegisters> factors_;
  std::set<std::pair<const Value*, const ir::Region*>> handed_over_;
  Values warpgroups_;  ///< this one's index in each team so far
  bool is_new_team_ = true;
};

}  // namespace

std::unique_ptr<Products> Products::make(Lowering& lowering, const ir::Function& kernel) {
  return std::make_unique<KernelProducts>(lowering, kernel);
}

}  // namespace tegula::block
