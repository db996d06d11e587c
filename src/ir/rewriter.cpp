#include "ir/rewriter.hpp"

#include <algorithm>

namespace tegula::ir {
namespace {

/// Whether every turn hands a carried value back as it was, perhaps through inner constructs.
bool never_changes(const Value* carried, const Value* initial) {
  constexpr size_t kMaxSearched = 64;
  std::vector<const Value*> seen{carried};
  for (size_t next = 0; next < seen.size(); ++next) {
    if (seen[next]->kind == Value::Kind::Parameter || seen.size() > kMaxSearched) return false;
    const Values sources = incoming(seen[next]);
    if (sources.empty()) return false;
    for (const Value* source : sources) {
      if (source != initial && std::find(seen.begin(), seen.end(), source) == seen.end()) {
        seen.push_back(source);
      }
    }
  }
  return true;
}

Values column(const std::vector<Values>& rows, size_t index) {
  Values values;
  values.reserve(rows.size());
  for (const Values& row : rows) values.push_back(row[index]);
  return values;
}

}  // namespace

bool is_inside(const Op& op, const Region& region) {
  for (const Op* inner = &op; inner; inner = inner->parent->owner) {
    if (inner->parent == &region) return true;
  }
  return false;
}

Rewriter::Rewriter(const Module& source, bool widened)
    : source(source),
      live(source),
      builder(source.target, source.host().name, widened),
      values_(source.values.size()) {}

ModulePointer Rewriter::run() {
  const Function& host = source.host();
  builder.function().site = host.site;
  for (size_t i = 0; i < host.parameters.size(); ++i) {
    set(host.parameters[i], builder.parameter(host.parameters[i]->type, host.facts[i]));
  }
  rewrite_region(host.body);
  return builder.finish();
}

Value* Rewriter::map(Value* value) {
  Value*& mapped = values_[value->id];
  if (!mapped && value->is_constant()) mapped = builder.constant(value->type, value->bits);
  if (!mapped && value->is_undefined()) mapped = builder.undefined(value->type);
  if (!mapped && value->kind == Value::Kind::Parameter) {
    mapped = builder.use(map(value->function->captures[value->index]));
  }
  return mapped;
}

Values Rewriter::map(ValueSpan values) {
  Values mapped;
  mapped.reserve(values.size());
  for (Value* value : values) mapped.push_back(map(value));
  return mapped;
}

void Rewriter::rewrite(const Op& op) {
  std::array<Value*, 4> operands{};
  const size_t count = op.operands.size();
  if (!is_pure(op.code) || count > operands.size()) return copy(op, map(op.operands));
  for (size_t i = 0; i < count; ++i) operands[i] = map(op.operands[i]);
  set(op.result(), builder.pure(op.code, std::span(operands).first(count), op.result()->type,
                                op.immediate, op.attribute));
}

Values Rewriter::emit(const Op& op, Values operands) {
  std::vector<Type> types;
  types.reserve(op.results.size());
  for (const Value* result : op.results) types.push_back(result->type);
  return builder.emit(op.code, std::move(operands), types, op.immediate, op.attribute);
}

void Rewriter::copy(const Op& op, Values operands) {
  const Values results = emit(op, std::move(operands));
  for (size_t i = 0; i < results.size(); ++i) set(op.results[i], results[i]);
}

Value* Rewriter::cast(Value* value, Type type) {
  type = type.with(value->type.shape);
  while (value->type != type &&
         (value->defined_by(Opcode::Promote) || value->defined_by(Opcode::Convert))) {
    Value* inner = value->op->operands[0];
    if (!inner->type.is_integer() || !value->type.is_integer()) break;
    const Type from = inner->type, to = value->type;
    const bool keeps_number = from.is_signed() == to.is_signed()
                                  ? from.bits() < 64 && from.bits() <= to.bits()
                                  : to.is_signed() && from.bits() < to.bits();
    if (!keeps_number && type.bits() > value->type.bits()) break;
    value = inner;
  }
  return value->is_undefined() ? builder.undefined(type) : builder.promote(value, type);
}

void Rewriter::rewrite_operations(std::span<Op* const> ops) {
  for (const Op* op : ops) {
    if (!builder.reachable()) return;
    if (!live(*op)) continue;
    builder.site = op->site;
    if (op->target) {
      jump(*op);
    } else if (op->code == Opcode::Return) {
      rewrite_return(*op);
    } else if (op->code == Opcode::Launch) {
      rewrite_launch(*op);
    } else if (is_construct(op->code)) {
      rewrite_construct(*op);
    } else if (op->code != Opcode::Unreachable) {
      rewrite(*op);
    }
  }
}

void Rewriter::rewrite_launch(const Op& op) {
  LaunchShape shape;
  for (int axis = 0; axis < 3; ++axis) {
    shape.grid[axis] = control(op, op.operands[kGrid + axis]);
    shape.block[axis] = control(op, op.operands[kBlock + axis]);
    shape.cluster[axis] = control(op, op.operands[kCluster + axis]);
  }
  shape.shared_bytes = control(op, op.operands[kSharedBytes]);
  shape.stream = map(op.operands[kStream]);

  const Function& old = *op.kernel;
  Function* kernel = builder.begin_kernel(old.name);
  kernel->site = old.site;
  kernel->shared = old.shared;
  kernel->shared_bytes = old.shared_bytes;
  for (const Value* parameter : old.parameters) set(parameter, nullptr);
  LaunchOptions options = op.get<LaunchOptions>();
  rewrite_kernel(old, shape, options);
  builder.site = op.site;
  builder.end_kernel(shape, options);
}

void Rewriter::rewrite_kernel(const Function& kernel, LaunchShape&, LaunchOptions&) {
  begin_kernel(kernel);
  rewrite_region(kernel.body);
}

Values Rewriter::send(const Op&, Edge, ValueSpan, ValueSpan sources) { return map(sources); }

void Rewriter::receive(const Op&, Edge, ValueSpan targets, ValueSpan received) {
  for (size_t i = 0; i < targets.size(); ++i) set(targets[i], received[i]);
}

Rewriter::Landing Rewriter::landing(const Op& old, Edge edge, Op* construct, Edge as) {
  Landing landing{construct, as};
  const ValueSpan all = edge == Edge::Exit ? ValueSpan(old.results) : old.carried();
  for (size_t slot = 0; slot < all.size(); ++slot) {
    if (!live(all[slot]) || (as == Edge::Turn && never_changes(all[slot], old.initial()[slot]))) {
      continue;
    }
    landing.slots.push_back(slot);
    landing.targets.push_back(all[slot]);
  }
  return landing;
}

Values Rewriter::pick(const Landing& landing, ValueSpan operands) const {
  Values picked;
  picked.reserve(landing.slots.size());
  for (size_t slot : landing.slots) picked.push_back(operands[slot]);
  return picked;
}

void Rewriter::jump(const Op& op) {
  const Edge edge = op.code == Opcode::Exit ? Edge::Exit : Edge::Turn;
  Landing& landing = *landings_[int(edge)].at(op.target);
  landing.sent.push_back(send(*op.target, edge, landing.targets, pick(landing, op.operands)));
  before_jump(op);
  if (!landing.construct) return;
  if (landing.edge == Edge::Turn) {
    builder.next_turn(landing.construct);
  } else {
    builder.exit(landing.construct);
  }
}

bool Rewriter::merge(const Op& old, Edge edge, const Landing& landing) {
  if (landing.sent.empty()) return false;
  builder.site = old.site;
  Values merged = landing.sent[0];
  for (size_t i = 0; landing.construct && i < merged.size(); ++i) {
    merged[i] = builder.merge(landing.construct, merged[i]->type, column(landing.sent, i));
  }
  receive(old, edge, landing.targets, merged);
  return true;
}

bool Rewriter::land(const Op& construct, Edge edge, bool direct,
                    const std::function<void()>& body) {
  Landing here = landing(construct, edge, direct ? nullptr : builder.open_scope(), Edge::Exit);
  landings_[int(edge)][&construct] = &here;
  if (!direct) builder.enter(here.construct, 0);
  body();
  if (!direct) builder.leave();
  return merge(construct, edge, here);
}

void Rewriter::start_carried(const Op& loop) {
  const Landing all = landing(loop, Edge::Turn, nullptr, Edge::Exit);
  receive(loop, Edge::Turn, all.targets,
          send(loop, Edge::Turn, all.targets, pick(all, loop.initial())));
}

void Rewriter::rewrite_construct(const Op& op) {
  if (op.code == Opcode::Apply) return rewrite_apply(op);
  if (op.code == Opcode::If) {
    Value* condition = control(op, op.operands[0]);
    return condition->is_constant() ? rewrite_as_scope(op, condition->bits ? 0 : 1)
                                    : rewrite_if(op, condition);
  }
  if (op.code == Opcode::For || !op.continues.empty()) return rewrite_loop(op);
  if (op.code == Opcode::Loop) start_carried(op);
  rewrite_as_scope(op, 0);
}

Values Rewriter::call(const Op& apply, ValueSpan arguments) {
  const Site site = builder.site;
  for (size_t i = 0; i < arguments.size(); ++i) set(apply.arguments[i], arguments[i]);
  rewrite_operations(std::span(apply.regions[0].ops).first(apply.regions[0].ops.size() - 1));
  builder.site = site;
  return map(apply.exits[0]->operands);
}

void Rewriter::rewrite_apply(const Op& op) {
  const Op* copy = builder.open_apply(op.get<Application>(), map(op.operands));
  const Values results = builder.close_apply(call(op, copy->arguments));
  for (size_t i = 0; i < results.size(); ++i) set(op.results[i], results[i]);
}

void Rewriter::rewrite_as_scope(const Op& op, int region) {
  const Region& body = op.regions[region];
  const bool direct = std::none_of(op.exits.begin(), op.exits.end(), [&](const Op* exit) {
    return exit != body.ops.back() && is_inside(*exit, body);
  });
  land(op, Edge::Exit, direct, [&] { rewrite_region(body); });
}

void Rewriter::rewrite_if(const Op& op, Value* condition) {
  Landing exits = landing(op, Edge::Exit, builder.open_if(condition), Edge::Exit);
  landings_[int(Edge::Exit)][&op] = &exits;
  for (int region : {0, 1}) {
    builder.enter(exits.construct, region);
    begin_region(op, region);
    rewrite_region(op.regions[region]);
    builder.leave();
  }
  merge(op, Edge::Exit, exits);
}

void Rewriter::rewrite_loop(const Op& op) {
  const bool counts = op.code == Opcode::For;
  Values bounds;
  for (int i = 0; counts && i < 3; ++i) bounds.push_back(control(op, op.operands[i]));
  // The step has turned out to be zero here, so the check before the loop lets nothing through.
  if (counts && bounds[2]->is(0)) bounds[2] = builder.integer(1, bounds[2]->type);
  start_carried(op);
  Landing turns = landing(op, Edge::Turn, nullptr, Edge::Turn);
  Values carried = send(op, Edge::Turn, turns.targets, pick(turns, op.initial()));

  Op* loop = counts ? builder.open_for(bounds[0], bounds[1], bounds[2], op.immediate)
                    : builder.open_loop();
  for (Value*& value : carried) value = builder.carry(loop, value);
  loop->attribute = op.attribute;
  turns.construct = loop;
  Landing exits = landing(op, Edge::Exit, loop, Edge::Exit);
  landings_[int(Edge::Turn)][&op] = &turns;
  landings_[int(Edge::Exit)][&op] = &exits;
  for (int region = 0; region < std::ssize(op.regions); ++region) {
    builder.enter(loop, region);
    builder.site = op.site;
    if (counts && region == 0) receive_index(op, loop->arguments[0]);
    receive(op, Edge::Turn, turns.targets, carried);
    begin_region(op, region);
    rewrite_region(op.regions[region]);
    builder.leave();
    for (size_t i = 0; region == 0 && i < carried.size(); ++i) {
      builder.feed(carried[i], column(turns.sent, i));
    }
  }
  merge(op, Edge::Exit, exits);
}

}  // namespace tegula::ir
