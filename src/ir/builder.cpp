// The builder's values and straight-line operations.
#include "ir/builder.hpp"

#include <algorithm>
#include <utility>

#include "ir/fold.hpp"
#include "ir/semantics.hpp"
#include "ir/typing.hpp"

namespace tegula::ir {
namespace {

/// Bounds the time and memory that a runaway trace-time loop can take.
constexpr size_t kMaxOperations = 2'000'000;

/// Appends `values` or, if there are none, `count` copies of `otherwise`.
void extend(Values& operands, const Values& values, size_t count, Value* otherwise) {
  operands.insert(operands.end(), values.begin(), values.end());
  if (values.empty()) operands.insert(operands.end(), count, otherwise);
}

uint32_t hash_of(Opcode code, Type type, uint64_t number, std::span<Value* const> operands = {}) {
  uint64_t hash = uint64_t(code) | uint64_t(type.scalar) << 8 | uint64_t(type.shape.code()) << 16;
  auto mix = [&hash](uint64_t word) {
    hash = (hash ^ word) * 0x9E3779B97F4A7C15;
    hash ^= hash >> 32;
  };
  mix(0);
  mix(number);
  for (const Value* operand : operands) mix(operand->id);
  return uint32_t(hash);
}

}  // namespace

template <class Test>
Value*& Builder::Known::find(uint32_t hash, Test test) {
  const auto probe = [this](uint32_t start, auto matches) -> Slot& {
    for (size_t at = start;; ++at) {
      Slot& slot = slots_[at & (slots_.size() - 1)];
      if (!slot.value || (slot.hash == start && matches(*slot.value))) return slot;
    }
  };
  if (2 * taken_ > slots_.size()) {
    for (const Slot& old : std::exchange(slots_, std::vector<Slot>(4 * slots_.size()))) {
      if (old.value) probe(old.hash, [](const Value&) { return false; }) = old;
    }
  }
  Slot& slot = probe(hash, test);
  taken_ += !slot.value;
  slot.hash = hash;
  return slot.value;
}

Builder::Builder(Target target, std::string name, bool widened)
    : module_(std::make_shared<Module>(target)),
      function_(&module_->functions.emplace_back()),
      region_(&function_->body) {
  module_->widened = widened;
  module_->builder = this;
  function_->name = std::move(name);
  region_->open = true;
}

Builder::~Builder() { abandon(); }

void Builder::fail(std::string message, ErrorKind kind) const {
  throw Error(kind, std::move(message), here());
}

Value* Builder::new_value(Type type, Value::Kind kind) {
  Value& value = module_->values.emplace_back();
  value.type = type;
  value.kind = kind;
  value.id = module_->values.size() - 1;
  value.module = module_.get();
  if (!value.is_constant() && !value.is_undefined()) value.function = function_;
  return &value;
}

Value* Builder::add_result(Op* op, Type type) {
  Value* value = new_value(type, Value::Kind::Result);
  value->op = op;
  value->index = op->results.size();
  return op->results.emplace_back(value);
}

Value* Builder::parameter(Type type, ParameterFacts facts) {
  if (in_kernel()) fail("a kernel's parameters are the host values that it uses");
  Value* value = new_value(type, Value::Kind::Parameter);
  value->index = function_->parameters.size();
  function_->facts.push_back(std::move(facts));
  return function_->parameters.emplace_back(value);
}

Value* Builder::constant(Type type, uint64_t bits) {
  type = type.element();
  bits = wrap(type, bits);
  Value*& value = known_.find(hash_of(Opcode::Return, type, bits), [&](const Value& other) {
    return other.is_constant() && other.type == type && other.bits == bits;
  });
  if (!value) {
    value = new_value(type, Value::Kind::Constant);
    value->bits = bits;
  }
  return value;
}

Value* Builder::integer(int64_t number, Type type) {
  return constant(type, ir::convert(Scalar::I64, type, number));
}

Value* Builder::real(double number, Type type) {
  return constant(type, ir::convert(Scalar::F64, type, from_double(Scalar::F64, number)));
}

Value* Builder::undefined(Type type) {
  Value*& value = known_.find(hash_of(Opcode::Unreachable, type, 0), [&](const Value& other) {
    return other.is_undefined() && other.type == type;
  });
  if (!value) value = new_value(type, Value::Kind::Undefined);
  return value;
}

bool Builder::in_scope(const Value* value) const {
  if (value->module != module_.get()) return false;
  const Op* op = value->op;
  switch (value->kind) {
    case Value::Kind::Result: return op->parent && op->parent->open;
    case Value::Kind::Argument: {
      const bool outlives_body = op->code == Opcode::For && value->index > 0;
      return op->parent && (op->regions[0].open || (outlives_body && op->regions[1].open));
    }
    case Value::Kind::Parameter: return value->function && value->function->body.open;
    default: return true;
  }
}

Value* Builder::use(Value* value) {
  if (value->module != module_.get()) {
    if (value->is_constant()) return constant(value->type, value->bits);
    fail("this run-time value belongs to another compilation");
  }
  if (!in_scope(value)) {
    const Site made = value->op ? value->op->site : nullptr;
    fail(concat("a run-time value is used outside the branch, loop or kernel that made it",
                made ? concat("\nit was made on line ", made->line) : ""));
  }
  if (!value->function || value->function == function_) return value;
  if (value->type == Type::pointer(Space::Register)) {
    fail("a register tensor of the host function cannot be used in a kernel");
  }
  Value*& parameter = captured_[{function_, value}];
  if (!parameter) {
    parameter = new_value(value->type, Value::Kind::Parameter);
    parameter->index = function_->parameters.size();
    function_->parameters.push_back(parameter);
    function_->captures.push_back(value);
  }
  return parameter;
}

Op& Builder::new_op() {
  Op& op = module_->ops.emplace_back();
  op.id = module_->ops.size() - 1;
  return op;
}

Op* Builder::append(Opcode code, Values operands) {
  if (!module_->builder) fail("this compilation has ended");
  if (!reachable()) fail("this code can never run");
  if (module_->ops.size() >= kMaxOperations) {
    fail(concat("the unrolled program has more than ", kMaxOperations, " operations"));
  }
  Op& op = new_op();
  op.code = code;
  op.operands = std::move(operands);
  op.site = here();
  op.parent = region_;
  return region_->ops.emplace_back(&op);
}

Values Builder::emit(Opcode code, Values operands, const std::vector<Type>& results,
                     int64_t immediate, std::shared_ptr<const Attribute> attribute) {
  if (is_pure(code) && results.size() == 1)
    return {pure(code, operands, results[0], immediate, attribute)};
  for (Value*& operand : operands) operand = use(operand);
  if (auto error = type_error(code, operands, results, immediate, attribute.get());
      !error.empty()) {
    fail(std::move(error));
  }
  if (code == Opcode::Check && operands[0]->is(1)) return {};
  Op* op = append(code, std::move(operands));
  op->immediate = immediate;
  op->attribute = std::move(attribute);
  op->results.reserve(results.size());
  for (Type type : results) add_result(op, type);
  return op->results;
}

Value* Builder::pure(Opcode code, std::span<Value*> operands, Type type, int64_t immediate,
                     const std::shared_ptr<const Attribute>& attribute) {
  bool has_blocks = is_block_operation(code);
  for (Value*& operand : operands) {
    operand = use(operand);
    has_blocks |= operand->type.is_block();
  }
  if (is_elementwise(code))
    type.shape = has_blocks ? common_shape(operands).value_or(Shape()) : Shape();
  if (auto error = type_error(code, operands, {&type, 1}, immediate, attribute.get());
      !error.empty()) {
    fail(std::move(error));
  }
  auto rank = [](const Value* v) { return std::pair(v->is_constant(), v->id); };
  if (info(code).commutative && rank(operands[0]) > rank(operands[1]))
    std::swap(operands[0], operands[1]);
  if (Value* simpler = has_blocks ? nullptr : fold(*this, code, operands, type, immediate))
    return simpler;

  Value*& known = known_.find(hash_of(code, type, immediate, operands), [&](const Value& other) {
    const Op* op = other.defined_by(code);
    return op && other.type == type && op->immediate == immediate &&
           std::equal(operands.begin(), operands.end(), op->operands.begin(), op->operands.end()) &&
           (code != Opcode::Math || op->get<MathFunction>() == std::get<MathFunction>(*attribute));
  });
  if (known && in_scope(known) && known->function == function_) return known;
  Op* op = append(code, {operands.begin(), operands.end()});
  op->immediate = immediate;
  op->attribute = attribute;
  return known = add_result(op, type);
}

Value* Builder::one(Opcode code, std::initializer_list<Value*> operands, Type type,
                    int64_t immediate) {
  std::array<Value*, 3> copy{};
  std::copy(operands.begin(), operands.end(), copy.begin());
  return pure(code, std::span(copy).first(operands.size()), type, immediate);
}

Value* Builder::block(Opcode code, Values operands, Type result, int64_t immediate) {
  if (!in_kernel()) fail("blocks exist only in a kernel");
  const bool keeps_order =
      code == Opcode::Broadcast || code == Opcode::Reshape || code == Opcode::Slice;
  if (keeps_order && operands.size() == 1 && operands[0]->type == result) return use(operands[0]);
  return emit(code, std::move(operands), {result}, immediate)[0];
}

Value* Builder::unary(Opcode code, Value* a) { return one(code, {a}, a->type); }

Value* Builder::binary(Opcode code, Value* a, Value* b) {
  return one(code, {a, b}, is_comparison(code) ? Scalar::Bool : a->type);
}

Value* Builder::fma(Value* a, Value* b, Value* c) { return one(Opcode::Fma, {a, b, c}, a->type); }

Value* Builder::select(Value* condition, Value* if_true, Value* if_false) {
  return one(Opcode::Select, {condition, if_true, if_false}, if_true->type);
}

Value* Builder::convert(Value* value, Type type) { return one(Opcode::Convert, {value}, type); }

Value* Builder::promote(Value* value, Type type) {
  return value->type.element() == type.element() ? use(value) : one(Opcode::Promote, {value}, type);
}

Value* Builder::saturate(Value* value) {
  return one(Opcode::Saturate, {promote(value, Scalar::I64)}, Scalar::I32);
}

Value* Builder::bitcast(Value* value, Type type) { return one(Opcode::Bitcast, {value}, type); }

Value* Builder::pack(const Values& pieces) {
  if (pieces.empty()) fail("there is nothing to pack");
  return emit(Opcode::Pack, pieces,
              {integer_type(int(pieces.size()) * pieces[0]->type.bits(), false)})[0];
}

Value* Builder::extract(Value* value, int index, Type type) {
  return one(Opcode::Extract, {value}, type, index);
}

Value* Builder::math(MathFunction function, const Values& operands) {
  if (operands.empty() || !math_arity(function.name)) {
    fail(concat("there is no math function `", function.name, "` of ", operands.size(),
                " operands"));
  }
  return emit(Opcode::Math, operands, {operands[0]->type}, 0, attach(std::move(function)))[0];
}

Value* Builder::swizzle(Value* value, SwizzleBits swizzle) {
  return one(Opcode::Swizzle, {value}, value->type, swizzle.pack());
}

Value* Builder::claim(Value* value, int64_t divisor, std::string reason) {
  if (divisor < 1) fail(concat("nothing can be claimed to be a multiple of ", divisor));
  auto message = attach(Message{std::move(reason), ErrorKind::Argument});
  return emit(Opcode::Claim, {value}, {value->type}, divisor, std::move(message))[0];
}

Value* Builder::special(SpecialRegister which) {
  if (!in_kernel()) fail("thread and block indices exist only in a kernel");
  return one(Opcode::Special, {}, Scalar::I32, static_cast<int64_t>(which));
}

Value* Builder::pointer_add(Value* pointer, Value* bytes) {
  if (!bytes->type.is_integer()) fail(concat("a pointer cannot move by a ", name(bytes->type)));
  const bool narrowed = module_->widened && bytes->type == Scalar::I32;
  return one(Opcode::PointerAdd, {pointer, narrowed ? bytes : promote(bytes, Scalar::I64)},
             pointer->type);
}

Value* Builder::space_cast(Value* pointer, Space space) {
  return one(Opcode::SpaceCast, {pointer}, Type::pointer(space));
}

Value* Builder::allocate(Allocation allocation) {
  return emit(Opcode::Allocate, {}, {Type::pointer(Space::Register)}, 0,
              attach(std::move(allocation)))[0];
}

Value* Builder::allocate_shared(Allocation allocation) {
  if (!in_kernel()) fail("shared memory exists only in a kernel");
  const int64_t alignment = allocation.alignment;
  if (alignment < 1 || alignment > 1024 || (alignment & (alignment - 1))) {
    fail(concat("shared memory cannot be aligned to ", alignment,
                " bytes: choose a power of two up to 1024"));
  }
  if (allocation.bytes < 0 || allocation.bytes > INT32_MAX) {
    fail(concat("shared memory cannot hold ", allocation.bytes, " bytes"));
  }
  allocation.offset = (function_->shared_bytes + alignment - 1) / alignment * alignment;
  function_->shared_bytes = allocation.offset + allocation.bytes;
  function_->shared.push_back(std::move(allocation));
  return one(Opcode::SharedAddress, {}, Type::pointer(Space::Shared),
             int64_t(function_->shared.size()) - 1);
}

Values Builder::gather(Type element, const Values& pointers, const Values& predicates,
                       const Values& fallbacks, Access access) {
  if (pointers.empty()) return {};
  Values operands = pointers;
  extend(operands, predicates, pointers.size(), boolean(true));
  extend(operands, fallbacks, pointers.size(), undefined(element));
  return emit(Opcode::Gather, std::move(operands), std::vector(pointers.size(), element), 0,
              attach(std::move(access)));
}

void Builder::scatter(const Values& pointers, const Values& values, const Values& predicates,
                      Access access) {
  if (values.size() != pointers.size()) {
    fail(concat(values.size(), " values cannot be stored to ", pointers.size(), " elements"));
  }
  if (pointers.empty()) return;
  Values operands = pointers;
  extend(operands, predicates, pointers.size(), boolean(true));
  operands.insert(operands.end(), values.begin(), values.end());
  emit(Opcode::Scatter, std::move(operands), {}, 0, attach(std::move(access)));
}

Values Builder::instruction(Instruction instruction, const Values& operands,
                            const std::vector<Type>& results, Value* predicate) {
  if (!in_kernel()) fail(concat("`", instruction.name, "` can be used only in a kernel"));
  if (target().sm < instruction.sm || (instruction.hopper_only && !target().hopper())) {
    const Target needed{instruction.hopper_only ? 90 : instruction.sm};
    fail(concat("`", instruction.name, "` needs ", needed.name(), ", and the target is ",
                target().name()));
  }
  Values all{predicate ? predicate : boolean(true)};
  all.insert(all.end(), operands.begin(), operands.end());
  return emit(Opcode::Instruction, std::move(all), results, 0, attach(std::move(instruction)));
}

void Builder::print(std::string format, const Values& values) {
  emit(Opcode::Print, values, {}, 0, attach(Message{std::move(format)}));
}

void Builder::check(Value* condition, Message message, const Values& values) {
  Values operands{condition};
  operands.insert(operands.end(), values.begin(), values.end());
  emit(Opcode::Check, std::move(operands), {}, 0, attach(std::move(message)));
}

Value* Builder::encode_tensor_map(TensorMapShape shape, Value* base, const Values& extents,
                                  const Values& byte_strides) {
  if (in_kernel()) fail("a TMA atom must be made in a @jit function, and passed to the kernel");
  Values operands{base};
  for (Value* extent : extents) operands.push_back(promote(extent, Scalar::I64));
  for (Value* stride : byte_strides) operands.push_back(promote(stride, Scalar::I64));
  return emit(Opcode::EncodeTensorMap, std::move(operands), {Scalar::TensorMap}, 0,
              attach(std::move(shape)))[0];
}

}  // namespace tegula::ir
