// The builder's control flow, kernels and launches.
#include <algorithm>

#include "ir/builder.hpp"
#include "ir/semantics.hpp"
#include "ir/typing.hpp"

namespace tegula::ir {
namespace {

/// Keeps the recursion of every pass within a thread's stack.
constexpr int kMaxNesting = 256;

const Region* outer(const Region* region) {
  return region->owner ? region->owner->parent : nullptr;
}

/// Whether a value of the same function was made in `region` or in one around it.
bool visible(const Value* value, const Region* region) {
  if (!value->op) return true;
  for (; region; region = outer(region)) {
    const bool is_argument = value->kind == Value::Kind::Argument;
    if (is_argument ? region->owner == value->op : region == value->op->parent) return true;
  }
  return false;
}

void require_scalars(const Region& function) {
  walk(function, [](const Op& op) {
    if (!is_block_operation(op.code) && common_shape(op.operands) == Shape()) return;
    throw Error(ErrorKind::Compile,
                "a function that combines or maps elements cannot use blocks, memory or barriers",
                op.site);
  });
}

}  // namespace

bool Builder::reachable() const {
  if (region_->ops.empty()) return true;
  const Op& last = *region_->ops.back();
  return !is_terminator(last.code) && !(is_construct(last.code) && last.exits.empty());
}

Op* Builder::open(Opcode code, Values operands, int regions) {
  int depth = 0;
  for (const Region* region = region_; region; region = outer(region)) ++depth;
  if (depth > kMaxNesting) fail(concat("control flow is nested more than ", kMaxNesting, " deep"));
  Op* op = append(code, std::move(operands));
  op->regions.resize(regions);
  for (Region& region : op->regions) region.owner = op;
  return op;
}

Op* Builder::open_scope() { return open(Opcode::Scope, {}, 1); }

Op* Builder::open_if(Value* condition) {
  if (condition->type.is_block()) fail(concat("a condition cannot be a ", name(condition->type)));
  return open(Opcode::If, {promote(condition, Scalar::Bool)}, 2);
}

Op* Builder::open_loop() { return open(Opcode::Loop, {}, 1); }

Op* Builder::open_for(Value* start, Value* stop, Value* step, int64_t unroll) {
  Values bounds{start, stop, step};
  Scalar type = start->type.scalar;
  for (const Value* bound : bounds) {
    if (!bound->type.is_integer() || bound->type.is_block())
      fail(concat("a range takes integers, not ", name(bound->type)));
    type = common_type(type, bound->type.scalar);
  }
  if (step->is(0)) fail("the step of a range must not be zero");
  for (Value*& bound : bounds) bound = promote(bound, type);
  Op* loop = open(Opcode::For, std::move(bounds), 2);
  loop->immediate = unroll;
  loop->arguments.push_back(new_value(type, Value::Kind::Argument));
  loop->arguments[0]->op = loop;
  return loop;
}

Op* Builder::open_apply(const Application& application, Values operands) {
  for (Value*& operand : operands) operand = use(operand);
  const std::optional<Shape> shape = common_shape(operands);
  const bool maps = application.kind == Application::Kind::Map;
  if (!shape ||
      (maps ? application.pack < 1 : unsigned(application.axis) >= unsigned(shape->rank()))) {
    fail("the blocks do not have one shape with that axis");
  }
  Op* apply = open(Opcode::Apply, std::move(operands), 1);
  apply->attribute = attach(application);
  const size_t blocks = apply->operands.size();
  for (size_t i = 0; i < blocks * (maps ? application.pack : 2); ++i) {
    const Value* source = apply->operands[maps ? i / application.pack : i % blocks];
    Value* argument = new_value(source->type.element(), Value::Kind::Argument);
    argument->op = apply;
    argument->index = i;
    apply->arguments.push_back(argument);
  }
  enter(apply, 0);
  return apply;
}

Values Builder::close_apply(const Values& values) {
  Op* apply = region_->owner;
  if (!apply || apply->code != Opcode::Apply || !apply->exits.empty())
    fail("there is no function to end");
  require_scalars(*region_);
  const auto& application = apply->get<Application>();
  const bool maps = application.kind == Application::Kind::Map;
  const size_t pack = maps ? application.pack : 1;
  if (maps ? values.size() % pack != 0 : values.size() != apply->operands.size()) {
    fail(concat("the function gives ", values.size(), " values for ", apply->operands.size(),
                " blocks"));
  }
  std::vector<int64_t> extents = common_shape(apply->operands).value_or(Shape()).extents();
  if (application.kind == Application::Kind::Reduce)
    extents.erase(extents.begin() + application.axis);
  Op* edge = exit(apply);
  for (size_t i = 0; i < values.size(); ++i) {
    const Type type = (maps ? values[i - i % pack] : apply->operands[i])->type.element();
    if (values[i]->type != type) {
      fail(concat("the function must give a ", name(type), ", not a ", name(values[i]->type)));
    }
    send(edge, values[i], type);
    if (i % pack == 0) add_result(apply, type.with(Shape(extents)));
  }
  leave();
  return apply->results;
}

void Builder::enter(Op* construct, int region) {
  if (construct->parent != region_ || size_t(region) >= construct->regions.size() ||
      !construct->regions[region].ops.empty()) {
    fail("a construct's regions are each entered once, from the region that holds it");
  }
  region_ = &construct->regions[region];
  region_->open = true;
}

Op* Builder::leave() {
  Op* owner = region_->owner;
  if (!owner) fail("there is no region to leave");
  Op* edge = nullptr;
  if (reachable()) {
    edge = is_loop(*owner) && region_ == owner->regions.data() ? next_turn(owner) : exit(owner);
  }
  seal();
  region_ = owner->parent;
  return edge;
}

void Builder::seal() {
  if (!region_->terminated()) {
    Op& end = new_op();
    end.parent = region_;
    region_->ops.push_back(&end);
  }
  region_->open = false;
}

Op* Builder::jump(Opcode code, Op* target) {
  const Region* region = region_;
  while (region && region->owner != target) region = outer(region);
  const bool continues = code == Opcode::Continue;
  if (!region || (continues && (!is_loop(*target) || region != target->regions.data()))) {
    fail("a jump must go to a construct around it");
  }
  Op* edge = append(code, {});
  edge->target = target;
  return (continues ? target->continues : target->exits).emplace_back(edge);
}

Op* Builder::exit(Op* construct) { return jump(Opcode::Exit, construct); }

Op* Builder::next_turn(Op* loop) { return jump(Opcode::Continue, loop); }

void Builder::return_from_function(const Values& results) {
  if (in_kernel() && !results.empty()) fail("a kernel cannot return a value");
  Values operands = results;
  for (Value*& operand : operands) operand = use(operand);
  append(Opcode::Return, std::move(operands));
}

void Builder::send(Op* edge, Value* value, Type type) {
  const bool local = value->module == module_.get() && value->function == function_;
  if (!local || !visible(value, edge->parent)) value = use(value);
  if (value->is_undefined()) value = undefined(type);
  if (value->type != type) {
    if (value->type.is_block() || type.is_block() ||
        info(value->type.scalar).family == Family::Opaque ||
        info(type.scalar).family == Family::Opaque) {
      fail(concat("a ", name(value->type), " cannot become a ", name(type)));
    }
    if (value->is_constant()) {
      value = constant(type, ir::convert(value->type, type, value->bits));
    } else {
      Op& cast = new_op();
      cast.code = Opcode::Promote;
      cast.operands = {value};
      cast.site = edge->site;
      cast.parent = edge->parent;
      edge->parent->ops.insert(edge->parent->ops.end() - 1, &cast);
      value = add_result(&cast, type);
    }
  }
  edge->operands.push_back(value);
}

Value* Builder::merge(Op* construct, Type type, const Values& values) {
  if (values.size() != construct->exits.size()) {
    fail(concat("a merge has ", values.size(), " values for ", construct->exits.size(), " exits"));
  }
  if (values.empty()) return undefined(type);
  const bool same = std::count(values.begin(), values.end(), values[0]) == std::ssize(values);
  if (same && values[0]->type == type && in_scope(values[0])) return use(values[0]);
  for (size_t i = 0; i < values.size(); ++i) send(construct->exits[i], values[i], type);
  return add_result(construct, type);
}

Value* Builder::carry(Op* loop, Value* initial) {
  if (!is_loop(*loop)) fail("only a loop carries values");
  loop->operands.push_back(use(initial));
  Value* carried = new_value(initial->type, Value::Kind::Argument);
  carried->op = loop;
  carried->index = loop->arguments.size();
  return loop->arguments.emplace_back(carried);
}

void Builder::feed(Value* carried, const Values& values) {
  const Op* loop = carried->op;
  if (carried->kind != Value::Kind::Argument || values.size() != loop->continues.size()) {
    fail("a carried value needs one value for each edge that continues its loop");
  }
  const size_t slot = carried->index - (loop->arguments.size() - loop->carried().size());
  for (size_t i = 0; i < values.size(); ++i) {
    if (loop->continues[i]->operands.size() != slot) fail("carried values are fed in their order");
    send(loop->continues[i], values[i], carried->type);
  }
}

Builder::Mark Builder::mark() const {
  return {function_,
          region_,
          region_->ops.size(),
          module_->ops.size(),
          module_->functions.size(),
          function_->shared.size(),
          function_->shared_bytes};
}

void Builder::rewind(const Mark& mark) {
  if (!mark.region->open) fail("cannot go back into a region that has been left");
  // The operations stay allocated, without a parent, so that stale values are recognised.
  for (size_t i = mark.all_ops; i < module_->ops.size(); ++i) {
    Op& op = module_->ops[i];
    if (op.target) {
      std::erase(op.target->exits, &op);
      std::erase(op.target->continues, &op);
    }
    op.parent = nullptr;
    for (Region& region : op.regions) region.open = false;
  }
  while (module_->functions.size() > mark.functions) {
    Function* kernel = &module_->functions.back();
    for (Value* parameter : kernel->parameters) parameter->function = nullptr;
    for (const Value* value : kernel->captures) captured_.erase({kernel, value});
    module_->functions.pop_back();
  }
  function_ = mark.function;
  region_ = mark.region;
  region_->ops.resize(mark.ops);
  function_->shared.resize(mark.shared);
  function_->shared_bytes = mark.shared_bytes;
}

Function* Builder::begin_kernel(std::string name) {
  if (in_kernel()) fail("a kernel cannot launch another kernel");
  host_region_ = region_;
  function_ = &module_->functions.emplace_back();
  function_->name = std::move(name);
  function_->is_kernel = true;
  function_->site = here();
  region_ = &function_->body;
  region_->open = true;
  return function_;
}

Op* Builder::end_kernel(const LaunchShape& shape, LaunchOptions options) {
  if (!in_kernel() || region_ != &function_->body) fail("the kernel is not complete");
  if (reachable()) return_from_function();
  seal();
  Function* kernel = function_;
  function_ = &module_->host();
  region_ = host_region_;

  Values operands;
  auto add = [&](Value* value, int64_t otherwise, Type type) {
    if (value && !value->type.is_integer()) {
      fail(concat("a launch takes integers, not ", name(value->type)));
    }
    operands.push_back(value ? promote(value, type) : integer(otherwise, type));
  };
  for (const auto* dimensions : {&shape.grid, &shape.block, &shape.cluster}) {
    for (Value* size : *dimensions) add(size, 1, Scalar::I64);
  }
  add(shape.shared_bytes, kernel->shared_bytes, Scalar::I64);
  add(shape.stream, static_cast<int64_t>(kCurrentStream), Scalar::U64);
  operands.insert(operands.end(), kernel->captures.begin(), kernel->captures.end());
  kernel->launch = append(Opcode::Launch, std::move(operands));
  kernel->launch->kernel = kernel;
  kernel->launch->attribute = std::make_shared<const Attribute>(options);
  return kernel->launch;
}

std::shared_ptr<Module> Builder::finish(const Values& results) {
  if (region_ != &module_->host().body) fail("a construct or a kernel is not complete");
  if (reachable()) return_from_function(results);
  seal();
  abandon();
  return module_;
}

}  // namespace tegula::ir
