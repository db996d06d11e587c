// Walks a kernel, and keeps track of where its blocks are.
#include "block/lowering.hpp"

#include <algorithm>
#include <utility>

#include "block/products.hpp"

namespace tegula::block {
namespace {

/// Whether each thread already has, in `held`, what it wants.
bool serves(const Placement& held, const Placement& wanted) {
  const uint32_t needed = mask_of(wanted.registers) | (held.flip ^ wanted.flip);
  return held.threads == wanted.threads && (needed & ~mask_of(held.registers)) == 0;
}

bool is_in_function(const Op& op) {
  const Op* around = op.parent->owner;
  while (around && around->code != Opcode::Apply) around = around->parent->owner;
  return around != nullptr;
}

}  // namespace

Lowering::Lowering(const ir::Module& module) : Rewriter(module), fragments_(module.values.size()) {}

Lowering::~Lowering() = default;

void Lowering::rewrite_kernel(const ir::Function& kernel, ir::LaunchShape& shape,
                              ir::LaunchOptions& options) {
  if (options.warps == 0) return Rewriter::rewrite_kernel(kernel, shape, options);
  plan_ = std::make_unique<Plan>(kernel, live, patterns, source.target);

  memory = std::make_unique<GlobalMemory>(*this, kernel);
  team_ = {.threads = 32 * options.warps};
  block_threads_ = shape.block[0]->integer();
  hazards_ = {};
  scratch_.clear();
  products_ = Products::make(*this, kernel);
  rewrite_region(kernel.body);
  pack_shared_memory();
  shape.shared_bytes = nullptr;
  options.warps = 0;
  plan_.reset();
}

void Lowering::rewrite(const Op& op) {
  if (!plan_ || is_in_function(op)) return Rewriter::rewrite(op);
  products_->before(op);
  const bool of_blocks = domain(op) != Shape();
  if (op.results.size() == 1 && plan_->is_lazy(op.result())) {
    fragments_[op.result()->id].clear();
  } else if (ir::is_elementwise(op.code) && of_blocks) {
    define(op.result(), compute(op, plan_->of(op)));
  } else if (ir::is_rearrangement(op.code)) {
    define(op.result(), compute(op, spread({}, 0, plan_->thread_bits(op))));
  } else {
    switch (op.code) {
      case Opcode::BlockLoad: products_->takes(op) ? products_->lower(op) : memory->load(op); break;
      case Opcode::BlockStore: memory->store(op); break;
      case Opcode::BlockAtomic: memory->update(op); break;
      case Opcode::Take: lower_take(*this, op); break;
      case Opcode::Histogram: lower_histogram(*this, op); break;
      case Opcode::Barrier: barrier(); break;
      case Opcode::Print: lower_message(*this, op); break;
      case Opcode::Check: of_blocks ? lower_message(*this, op) : Rewriter::rewrite(op); break;
      case Opcode::Team:
        team_ = {int(op.operands[0]->bits), int(op.operands[1]->bits), int(op.operands[2]->bits)};
        scratch_.clear();
        break;
      default: ir::is_block_operation(op.code) ? products_->lower(op) : Rewriter::rewrite(op);
    }
  }
  finish(op);
}

void Lowering::finish(const Op& op) {
  if (op.results.empty() || !builder.reachable()) return;

  for (Value* result : op.results) {
    for (const Placement& placement : plan_->wanted_in_loops(result)) fetch(result, placement);
  }
}

void Lowering::rewrite_construct(const Op& op) {
  if (!plan_ || is_in_function(op)) return Rewriter::rewrite_construct(op);
  products_->before(op);
  if (op.code == Opcode::Apply) {
    lower_apply(*this, op);
    return finish(op);
  }
  // A move for what a loop starts with has to come before the state is noted.
  for (size_t i = 0; i < op.carried().size(); ++i) {
    const Value* carried = op.carried()[i];
    if (carried->type.is_block() && live(carried) && !products_->is_pinned(carried))
      fetch(op.initial()[i], plan_->home(carried));
  }
  for (size_t i = 0; i < op.carried().size(); ++i) {
    if (products_->is_pinned(op.carried()[i]))
      products_->hand_over(op.carried()[i], op.initial()[i]);
  }
  entries_[&op] = {team_, hazards_.state};
  Rewriter::rewrite_construct(op);
  team_ = entries_[&op].team;
  hazards_.state = {};
  for (const bool from_turns : {false, true}) hazards_.land(op, from_turns);
  finish(op);
}

void Lowering::begin_region(const Op& construct, int region) {
  const auto entry = entries_.find(&construct);
  if (entry == entries_.end()) return;
  // Moving what a loop starts with may have touched memory since.
  if (ir::is_loop(construct) && region == 0) entry->second.hazards = hazards_.state;
  team_ = entry->second.team;
  hazards_.state = entry->second.hazards;
  if (ir::is_loop(construct))
    region == 0 ? hazards_.begin_turn(construct) : hazards_.land(construct, true);
}

void Lowering::before_jump(const Op& jump) {
  if (!entries_.contains(jump.target)) return;
  products_->before(jump);
  const bool continues = jump.code == Opcode::Continue;
  if (continues && hazards_.conflicts_with_turn(*jump.target)) barrier();
  hazards_.jump(*jump.target, continues);
}

Values Lowering::send(const Op&, Edge, ValueSpan targets, ValueSpan sources) {
  Values sent;
  for (size_t i = 0; i < targets.size(); ++i) {
    if (!targets[i]->type.is_block()) {
      sent.push_back(map(sources[i]));
    } else if (!products_->is_pinned(targets[i])) {
      const Values registers = fetch(sources[i], plan_->home(targets[i]));
      sent.insert(sent.end(), registers.begin(), registers.end());
    }
  }
  for (size_t i = 0; i < targets.size(); ++i) {
    if (targets[i]->type.is_block() && products_->is_pinned(targets[i]))
      products_->hand_over(targets[i], sources[i]);
  }
  return sent;
}

void Lowering::receive(const Op&, Edge, ValueSpan targets, ValueSpan received) {
  for (const Value* target : targets) {
    if (target->type.is_block() && products_->is_pinned(target)) {
      fragments_[target->id].clear();
      continue;
    }
    const size_t count = target->type.is_block() ? plan_->home(target).count() : 1;
    define(target, {received.begin(), received.begin() + count});
    received = received.subspan(count);
  }
}

void Lowering::define(const Value* value, Values registers) {
  if (!value->type.is_block()) return set(value, registers[0]);
  define(value, plan_->home(value), std::move(registers));
}

void Lowering::define(const Value* value, const Placement& placement, Values registers) {
  fragments_[value->id] = {{placement, std::move(registers), &builder.region(), team_.first}};
}

Values Lowering::fetch(Value* value, Shape shape, const Placement& placement) {
  if (!value->type.is_block()) return Values(placement.count(), map(value));
  return fetch(value, project(placement, value->type.shape, shape));
}

Values Lowering::fetch(Value* value, const Placement& placement) {
  if (!value->type.is_block()) return Values(placement.count(), map(value));
  if (value->is_undefined())
    return Values(placement.count(), builder.undefined(value->type.element()));
  std::vector<Fragment>& fragments = fragments_[value->id];
  std::erase_if(fragments, [](const Fragment& fragment) { return !fragment.region->open; });
  if (fragments.empty() && products_->is_pinned(value)) products_->read(value);
  for (const Fragment& fragment : fragments) {
    if (fragment.team == team_.first && serves(fragment.placement, placement)) {
      return pick_registers(fragment.registers, fragment.placement, placement);
    }
  }
  const Placement compact = placement.compact();
  Values registers;
  if (plan_->is_lazy(value)) {
    const ir::Site site = std::exchange(builder.site, value->op->site);
    registers = compute(*value->op, compact);
    builder.site = site;
  } else {
    if (fragments.empty())
      builder.fail("internal error, please report it: a block is held nowhere");
    registers = move({fragments[0].registers}, fragments[0].placement, compact)[0];
  }
  fragments.push_back({compact, std::move(registers), &builder.region(), team_.first});
  return pick_registers(fragments.back().registers, compact, placement);
}

Values Lowering::compute(const Op& op, const Placement& placement) {
  if (op.code == Opcode::Join) return join(op, placement);
  if (ir::is_rearrangement(op.code)) return fetch(op.operands[0], pull_back(op, placement));
  Values results(placement.count());
  if (op.code == Opcode::Iota) {
    const uint32_t of_threads = placement.flip & mask_of(placement.threads);
    Value* start =
        builder.binary(Opcode::Xor, deposit_thread(placement.threads), number(of_threads));
    for (size_t i = 0; i < results.size(); ++i) {
      results[i] = builder.binary(Opcode::Add, start, number(placement.position(i) ^ of_threads));
    }
    return results;
  }
  std::vector<Values> columns;
  columns.reserve(op.operands.size());
  for (Value* operand : op.operands)
    columns.push_back(fetch(operand, op.result()->type.shape, placement));
  Values operands(columns.size());
  for (size_t i = 0; i < results.size(); ++i) {
    for (size_t j = 0; j < columns.size(); ++j) operands[j] = columns[j][i];
    results[i] = builder.pure(op.code, operands, op.result()->type, op.immediate, op.attribute);
  }
  return results;
}

Values Lowering::join(const Op& op, const Placement& placement) {
  const Placement source = pull_back(op, placement);
  const Values halves[] = {fetch(op.operands[0], source), fetch(op.operands[1], source)};
  const int chooser = index_of(placement.threads, 0);
  Values results(placement.count());
  for (size_t i = 0; i < results.size(); ++i) {
    const uint32_t side = placement.position(i) & 1;
    results[i] = chooser == kNone
                     ? halves[side][i]
                     : builder.select(thread_has(chooser), halves[1 - side][i], halves[side][i]);
  }
  return results;
}

}  // namespace tegula::block
