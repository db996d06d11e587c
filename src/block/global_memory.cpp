#include "block/global_memory.hpp"

#include <algorithm>
#include <bit>

#include "block/lowering.hpp"
#include "block/obstacles.hpp"
#include "ir/intrinsics.hpp"
#include "tensor/view.hpp"

namespace tegula::block {
namespace {

/// Values of Touch::owners.
constexpr int64_t kFirstThread = 1, kCommuting = 2, kFirstOther = 3;
/// The simulator reads a claim with this factor as one that a flag is clear.
constexpr int64_t kZero = int64_t{1} << 62;

bool releases(const ir::Atomic& atomic) {
  return atomic.semantics == "release" || atomic.semantics == "acq_rel";
}
bool acquires(const ir::Atomic& atomic) {
  return atomic.semantics == "acquire" || atomic.semantics == "acq_rel";
}

/// The innermost construct in which a value is made anew.
const Op* maker(const Value* value) {
  if (!value->op) return nullptr;
  return value->kind == Value::Kind::Argument ? value->op : value->op->parent->owner;
}

int depth(const Op* op) { return op ? 1 + depth(op->parent->owner) : 0; }

}  // namespace

int64_t alias_class(Value* pointer) {
  const Value* root = ir::origin(pointer);
  return root && root->kind == Value::Kind::Parameter
             ? root->function->facts[root->index].alias_class
             : -1;
}

GlobalMemory::GlobalMemory(Lowering& lowering, const ir::Function& kernel)
    : lowering_(lowering), builder_(lowering.builder), forms_(lowering.patterns.facts) {
  ir::walk(kernel.body, [this](const Op& op) {
    if (op.code == Opcode::BlockStore) written_.insert(alias_class(op.operands[0]));
    const bool orders = op.code == Opcode::BlockAtomic || op.code == Opcode::BlockLoad ||
                        op.code == Opcode::Instruction;
    if (orders && ir::effects(op).writes) written_.insert(-1);
  });
}

GlobalMemory::Accesses GlobalMemory::split(const Op& op, int max_bytes, bool by_owners) {
  const Shape shape = domain(op);
  const auto [pointers, masks, bytes] = addressing(op);
  const Runs runs = lowering_.patterns.runs(pointers, masks, shape, bytes);
  Placement heads = lowering_.plan().of(op);
  Bits vector;
  for (const int bit : std::span(runs.contiguous).first(runs.vector)) {
    if ((bytes << vector.size()) >= max_bytes || std::erase(heads.registers, bit) == 0) break;
    vector.push_back(bit);
  }
  Accesses accesses{heads, size_t{1} << vector.size(), lowering_.fetch(pointers, shape, heads),
                    lowering_.fetch(masks, shape, heads)};
  accesses.placement.registers.insert(accesses.placement.registers.begin(), vector.begin(),
                                      vector.end());
  if (analysis::WidthLog* log = lowering_.width_log) {
    log->push_back(
        explain_width(lowering_.patterns, op, accesses.placement, accesses.width, max_bytes));
  }
  if (runs.hinted && !vector.empty()) verify_hints(op, accesses);
  for (Value*& mask : accesses.masks) {
    if (by_owners) mask = builder_.binary(Opcode::And, mask, lowering_.is_owner(heads));
  }
  return accesses;
}

/// Lets the simulator check that the end of each access is where, and as, its start implies.
void GlobalMemory::verify_hints(const Op& op, const Accesses& accesses) {
  Placement ends = accesses.placement;
  ends.flip = ends.position(accesses.width - 1);
  ends.registers.erase(ends.registers.begin(),
                       ends.registers.begin() + std::countr_zero(accesses.width));
  const Addressing all = addressing(op);
  const Values pointers = lowering_.fetch(all.pointers, domain(op), ends);
  const Values masks = lowering_.fetch(all.mask, domain(op), ends);
  Value* span = builder_.integer(int64_t(accesses.width - 1) * all.bytes);
  for (size_t i = 0; i < pointers.size(); ++i) {
    Value* distance = builder_.binary(Opcode::Sub, builder_.bitcast(pointers[i], Scalar::I64),
                                      builder_.bitcast(accesses.pointers[i], Scalar::I64));
    Value* misplaced =
        builder_.binary(Opcode::And, masks[i], builder_.binary(Opcode::Ne, distance, span));
    Value* wrong = builder_.binary(Opcode::Or, misplaced,
                                   builder_.binary(Opcode::Xor, masks[i], accesses.masks[i]));
    builder_.claim(builder_.promote(wrong, Scalar::I64), kZero,
                   "a hint that these elements are contiguous, under one mask");
  }
}

/// If a block is dense, which thread has an address is the same for all blocks a whole number of
/// periods away. So a loop that walks along an array needs no barrier.
Touch GlobalMemory::describe(const Op& op, bool by_owners) {
  Touch touch{ir::Space::Global, alias_class(op.operands[0]), op.code != Opcode::BlockLoad};
  const Shape shape = domain(op);
  const Placement& placement = lowering_.plan().of(op);
  if (!by_owners && !lowering_.is_owner(placement)->is(1)) return touch;
  if (shape.size() == 1) touch.owners = kFirstThread;
  const int bytes = op.operands[2]->type.bytes();
  const Runs runs = lowering_.patterns.runs(op.operands[0], op.operands[1], shape, bytes);
  if (shape.size() == 1 || runs.hinted || std::ssize(runs.contiguous) != shape.bits()) return touch;

  std::vector<int64_t> key{bytes};
  int64_t period = bytes;
  for (const int bit : placement.threads) {
    key.push_back(index_of(runs.contiguous, bit));
    period = std::max(period, int64_t{bytes} << (key.back() + 1));
  }
  const analysis::Linear& form = forms_.of(op.operands[0]);
  const auto rests_on = [&](const Value* value, int64_t factor) {
    key.insert(key.end(), {value->id, factor});
    const bool is_fixed = value->defined_by(Opcode::Iota);
    if (!is_fixed && depth(maker(value)) > depth(touch.owners_hold_in))
      touch.owners_hold_in = maker(value);
  };
  rests_on(form.root, form.constant & (period - 1));
  for (const auto [value, factor] : form.terms) {
    const uint64_t step = uint64_t(factor) * uint64_t(lowering_.patterns.facts.divisor(value));
    if (step % period != 0) rests_on(value, factor);
  }
  touch.owners = owners_.emplace(std::move(key), kFirstOther + std::ssize(owners_)).first->second;
  return touch;
}

void GlobalMemory::load(const Op& op) {
  ir::Access access = op.get<ir::Access>();
  // Copies of a value that others may be changing must agree.
  const bool by_owners = !access.ordering.empty();
  const Accesses accesses = split(op, access.max_bytes, by_owners);
  const Values fallbacks = lowering_.fetch(op.operands[2], domain(op), accesses.placement);
  const Touch touch = describe(op, by_owners);
  lowering_.touch(touch);
  const bool is_constant =
      !written_.contains(-1) && touch.object >= 0 && !written_.contains(touch.object);
  if (is_constant && (access.hints.empty() || access.hints.starts_with(".L")))
    access.hints.insert(0, ".nc");

  Values values;
  for (size_t i = 0; i < accesses.pointers.size(); ++i) {
    const auto first = fallbacks.begin() + i * accesses.width;
    const Values part = lowering_.load(accesses.pointers[i], accesses.masks[i],
                                       {first, first + accesses.width}, access);
    values.insert(values.end(), part.begin(), part.end());
  }
  if (by_owners) values = lowering_.share(std::move(values), accesses.placement);
  lowering_.define(op.result(),
                   pick_registers(values, accesses.placement, lowering_.plan().of(op)));
}

GlobalMemory::Accesses GlobalMemory::begin_copy(const Op& op) {
  Accesses accesses = split(op, ir::Access().max_bytes, false);
  lowering_.touch({ir::Space::Global, alias_class(addressing(op).pointers)});
  return accesses;
}

void GlobalMemory::store(const Op& op) {
  const auto& access = op.get<ir::Access>();
  const Accesses accesses = split(op, access.max_bytes, true);
  const Values values = lowering_.fetch(op.operands[2], domain(op), accesses.placement);
  lowering_.touch(describe(op, true));
  for (size_t i = 0; i < accesses.pointers.size(); ++i) {
    lowering_.store(accesses.pointers[i], accesses.masks[i],
                    std::span(values).subspan(i * accesses.width, accesses.width), access);
  }
}

/// Floats are added several at a time, and nobody waits for what was there.
void GlobalMemory::add_without_result(const Op& op, const Accesses& accesses,
                                      const Values& values) {
  const auto& atomic = op.get<ir::Atomic>();
  const Type type = op.result()->type.element();
  for (size_t i = 0; i < accesses.pointers.size(); ++i) {
    Values operands =
        lowering_.to_words(std::span(values).subspan(i * accesses.width, accesses.width));
    const size_t words = operands.size();
    const std::string kind = type == Scalar::F32 ? ".f32"
                                                 : concat(type == Scalar::F16 ? ".f16" : ".bf16",
                                                          accesses.width > 1 ? "x2" : "");
    std::vector roles(words, ir::Role::Value);
    operands.push_back(accesses.pointers[i]);
    roles.push_back(ir::Role::Address);
    builder_.instruction(
        {.name = atomic.name,
         .text = concat("red.relaxed.", atomic.scope, ".global.add",
                        type == Scalar::F32 ? "" : ".noftz", words > 1 ? concat(".v", words) : "",
                        kind, " [$", words, "], ",
                        words > 1 ? tensor::operand_list("$", 0, words) : "$0", ";"),
         .roles = std::move(roles),
         .effects = {true, true},
         .sm = words > 1 || type == Scalar::BF16 ? 90 : 80,
         .ptx_version = words > 1              ? 81
                        : type == Scalar::BF16 ? 78
                                               : 70},
        operands, {}, accesses.masks[i]);
  }
}

/// A block's atomics are relaxed, between one fence before them and one after.
void GlobalMemory::update(const Op& op) {
  const auto& atomic = op.get<ir::Atomic>();
  const Shape shape = domain(op);
  const bool single = shape.size() == 1, is_used = lowering_.live(op.result());
  const bool commutes = !single && !is_used && atomic.name == "atomic_add";
  const bool hopper = builder_.target().sm >= 90;
  const Type type = op.result()->type;
  const bool in_vectors =
      commutes && (type == Scalar::F32 || type == Scalar::F16 || (type == Scalar::BF16 && hopper));
  const Accesses accesses = split(op, !in_vectors ? 1 : hopper ? 16 : 4, true);
  std::vector<Values> columns;
  for (Value* operand : std::span(op.operands).subspan(2)) {
    columns.push_back(lowering_.fetch(operand, shape, accesses.placement));
  }

  // Only now, since a barrier for the operands would pass for one after the access.
  Touch touch = describe(op, true);
  if (commutes) {
    touch.owners = kCommuting;
    touch.owners_hold_in = nullptr;
  }
  Touch everything = touch;
  everything.object = -1;
  lowering_.touch(releases(atomic) ? everything : touch);
  const std::string fence[] = {"acq_rel", atomic.scope};
  if (!single && releases(atomic)) ir::intrinsic(builder_, "fence", {}, fence);
  if (in_vectors) return add_without_result(op, accesses, columns[0]);

  const std::string modifiers[] = {single ? atomic.semantics : "relaxed", atomic.scope};
  Value* zero = builder_.constant(op.result()->type, 0);
  Values before(accesses.pointers.size());
  for (size_t i = 0; i < before.size(); ++i) {
    Values operands{accesses.pointers[i]};
    for (const Values& column : columns) operands.push_back(column[i]);
    before[i] = builder_.select(
        accesses.masks[i],
        ir::intrinsic(builder_, atomic.name, operands, modifiers, accesses.masks[i])[0], zero);
  }
  if (acquires(atomic) && (single || is_used)) {
    if (!single) ir::intrinsic(builder_, "fence", {}, fence);
    lowering_.touch(everything);
  }
  if (is_used)
    lowering_.define(op.result(), lowering_.share(std::move(before), accesses.placement));
}

}  // namespace tegula::block
