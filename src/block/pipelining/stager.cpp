#include "block/pipelining/stager.hpp"

#include "ir/intrinsics.hpp"

namespace tegula::block::pipelining {

Values Stager::intrinsic(std::string_view name, const Values& operands, Value* predicate,
                         const std::string& modifier) {
  return ir::intrinsic(builder, name, operands, {&modifier, modifier.empty() ? 0U : 1U}, predicate);
}

void Stager::branch(Value* condition, const std::function<void()>& then,
                    const std::function<void()>& otherwise) {
  Op* choice = builder.open_if(condition);
  for (const int region : {0, 1}) {
    builder.enter(choice, region);
    if (const auto& body = region == 0 ? then : otherwise) body();
    builder.leave();
  }
}

Value* Stager::next_slot(Value* slot, int depth) {
  Value* next = binary(Opcode::Add, slot, 1);
  return builder.select(binary(Opcode::Lt, next, depth), next, word(0));
}

Value* Stager::as_tile(const Tile& tile, Value* block) {
  const Shape shape = shape_of(*tile.access);
  block = builder.block(Opcode::Broadcast, {block}, block->type.with(shape));
  return builder.block(Opcode::Reshape, {block}, block->type.with(tile.type.shape));
}

void Stager::read(const Tile& tile, Value* start) {
  const Op& load = *tile.access;
  Value* block =
      builder.emit(Opcode::SharedLoad, {start}, {tile.type}, 0, ir::attach(tile.layout))[0];
  block = builder.block(Opcode::Reshape, {block}, load.result()->type);
  const Value* fallback = before_rearranging(load.operands[2]);
  const bool is_zero = fallback->is_undefined() || (fallback->is_constant() && fallback->bits == 0);
  if (!is_zero && !load.operands[1]->is(1)) {
    block = builder.select(map(load.operands[1]), block, map(load.operands[2]));
  }
  set(load.result(), block);
}

void Stager::rewrite_construct(const Op& op) {
  if (skips(op)) return;
  if (carriers.contains(&op)) entry_states_[&op] = state;
  Rewriter::rewrite_construct(op);
}

void Stager::begin_region(const Op& construct, int) {
  if (construct.code == Opcode::If && carriers.contains(&construct)) {
    state = entry_states_.at(&construct);
  }
}

Values Stager::send(const Op& construct, Edge, ValueSpan targets, ValueSpan sources) {
  Values sent;
  for (size_t i = 0; i < targets.size(); ++i) {
    if (!only || only->contains(targets[i])) sent.push_back(map(sources[i]));
  }
  if (carriers.contains(&construct)) sent.insert(sent.end(), state.begin(), state.end());
  return sent;
}

void Stager::receive(const Op& construct, Edge, ValueSpan targets, ValueSpan received) {
  auto next = received.begin();
  for (const Value* target : targets) {
    if (!only || only->contains(target)) set(target, *next++);
  }
  if (carriers.contains(&construct)) state.assign(next, received.end());
}

}  // namespace tegula::block::pipelining
