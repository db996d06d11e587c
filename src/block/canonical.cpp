#include "block/canonical.hpp"

#include <algorithm>

#include "ir/typing.hpp"

namespace tegula::block {
namespace {

/// The scalar that all the elements are, if that is plain to see.
Value* uniform(Value* value) {
  while (value->type.is_block() && value->op && ir::is_rearrangement(value->op->code))
    value = value->op->operands[0];
  return value->type.is_block() ? nullptr : value;
}

/// For an integer or pointer block that is another plus or minus a scalar, which operand that is.
std::optional<size_t> moved_operand(const Value* value) {
  const Op* op = value->kind == Value::Kind::Result ? value->op : nullptr;
  if (!op || value->type.is_float()) return std::nullopt;
  if (op->code != Opcode::Add && op->code != Opcode::Sub && op->code != Opcode::PointerAdd)
    return std::nullopt;
  for (size_t i = 0; i < (op->code == Opcode::Add ? 2 : 1); ++i) {
    if (op->operands[i]->type == value->type && uniform(op->operands[1 - i])) return i;
  }
  return std::nullopt;
}

bool is_made_in(const Value* value, const Op& construct) {
  const Op* op = value->op;
  while (op && op != &construct) op = op->parent->owner;
  return op != nullptr;
}

class Canonicalizer : public ir::Rewriter {
 public:
  explicit Canonicalizer(const ir::Module& module) : Rewriter(module), uses_(module.values.size()) {
    ir::walk(module, [this](const Op& op) {
      for (const Value* operand : op.operands) uses_[operand->id] += live(op);
    });
  }

 private:
  void rewrite_kernel(const ir::Function& kernel, ir::LaunchShape& shape,
                      ir::LaunchOptions& options) override {
    fuses_ = options.warps > 0 && options.fuses_floats;
    for (const Op* op : kernel.body.ops) find_anchors(*op);
    Rewriter::rewrite_kernel(kernel, shape, options);
  }

  void rewrite(const Op& op) override {
    if (op.results.size() != 1 || !builder.in_kernel()) return Rewriter::rewrite(op);
    const Type type = op.result()->type;
    Value* result = nullptr;
    if (ir::is_rearrangement(op.code)) {
      result = uniform(map(op.operands[0]));
    } else if (ir::is_elementwise(op.code)) {
      result = fused(op);
      if (!result) result = emit(op, unbroadcast(op.operands))[0];
    }
    if (!result) return Rewriter::rewrite(op);
    set(op.result(), builder.block(Opcode::Broadcast, {result}, type));
  }

  Values unbroadcast(ValueSpan operands) {
    Values mapped = map(operands);
    for (Value*& value : mapped) {
      while (value->defined_by(Opcode::Broadcast)) value = value->op->operands[0];
    }
    return mapped;
  }

  Value* fused(const Op& op) {
    const Type type = op.result()->type;
    if (op.code != Opcode::Add && op.code != Opcode::Sub) return nullptr;
    for (const size_t i : {0, 1}) {
      const Value* term = op.operands[i];
      if (uses_[term->id] != 1 || term->kind != Value::Kind::Result ||
          term->op->parent != op.parent)
        continue;
      const Op& inner = *term->op;
      if (inner.code == Opcode::Dot && op.code == Opcode::Add &&
          op.operands[1 - i]->type == term->type) {
        const Value* start = uniform(inner.operands[2]);
        if (!start || !start->is_constant() || start->bits != 0) continue;
        // The tensor cores keep few bits of a sum of 8-bit floats, which is why it is added
        // outside.
        const Type factor = inner.operands[0]->type;
        if (factor.is_float() && factor.bits() == 8) continue;
        return emit(inner,
                    {map(inner.operands[0]), map(inner.operands[1]), map(op.operands[1 - i])})[0];
      }
      if (inner.code != Opcode::Mul || !fuses_ || !type.is_float() || type.bits() < 16) continue;
      Values factors = unbroadcast(inner.operands);
      Value* addend = unbroadcast(op.operands)[1 - i];
      if (op.code == Opcode::Sub) {
        const bool second_is_smaller =
            factors[1]->type.shape.size() < factors[0]->type.shape.size();
        Value*& negated = i == 0 ? addend : factors[second_is_smaller];
        negated = builder.unary(Opcode::Neg, negated);
      }
      return builder.fma(factors[0], factors[1], addend);
    }
    return nullptr;
  }

  /// The block that `value` is a scalar away from, one step back.
  Value* previous(const Value* value) const {
    if (value->defined_by(Opcode::Hint)) return value->op->operands[0];
    if (const auto operand = moved_operand(value)) return value->op->operands[*operand];
    const auto found = anchors_.find(value);
    return found == anchors_.end() ? nullptr : found->second;
  }

  bool comes_from(const Value* value, const Value* anchor) const {
    while (value && value != anchor) value = previous(value);
    return value != nullptr;
  }

  /// Inner constructs come first: their anchors may be what an outer loop carries.
  void find_anchors(const Op& op) {
    for (const ir::Region& region : op.regions) {
      for (const Op* inner : region.ops) find_anchors(*inner);
    }
    if (!ir::is_construct(op.code) || op.code == Opcode::Apply) return;
    const auto can_move = [](const Value* value) {
      return value->type.is_block() && (value->type.is_integer() || value->type.is_pointer());
    };
    for (const Value* carried : op.carried()) {
      const Values sources = ir::incoming(carried);
      const auto returns = [&](const Value* source) { return comes_from(source, carried); };
      if (can_move(carried) && std::all_of(sources.begin() + 1, sources.end(), returns))
        anchors_[carried] = sources[0];
    }
    for (const Value* result : op.results) {
      const Values sources = ir::incoming(result);
      for (Value* anchor = can_move(result) && !sources.empty() ? sources[0] : nullptr; anchor;
           anchor = previous(anchor)) {
        const auto reaches = [&](const Value* source) { return comes_from(source, anchor); };
        if (is_made_in(anchor, op) || !std::all_of(sources.begin(), sources.end(), reaches))
          continue;
        anchors_[result] = anchor;
        break;
      }
    }
  }

  Value* distance(const Value* value, const Value* anchor) {
    const Type type = value->type.is_pointer() ? Scalar::I64 : value->type.element();
    Value* sum = builder.integer(0, type);
    for (; value != anchor; value = previous(value)) {
      if (value->defined_by(Opcode::Hint)) continue;
      const auto operand = moved_operand(value);
      Value* step = operand ? map(uniform(value->op->operands[1 - *operand])) : offsets_.at(value);
      const bool subtracts = operand && value->op->code == Opcode::Sub;
      sum = builder.binary(subtracts ? Opcode::Sub : Opcode::Add, sum, builder.promote(step, type));
    }
    return sum;
  }

  Values send(const Op&, Edge, ValueSpan targets, ValueSpan sources) override {
    Values sent;
    for (size_t i = 0; i < targets.size(); ++i) {
      const auto anchor = anchors_.find(targets[i]);
      sent.push_back(anchor == anchors_.end() ? map(sources[i])
                                              : distance(sources[i], anchor->second));
    }
    return sent;
  }

  void receive(const Op&, Edge, ValueSpan targets, ValueSpan received) override {
    for (size_t i = 0; i < targets.size(); ++i) {
      Value* value = received[i];
      if (const auto anchor = anchors_.find(targets[i]); anchor != anchors_.end()) {
        offsets_[targets[i]] = value;
        Value* fixed = map(anchor->second);
        if (value->is(0)) {
          value = fixed;
        } else {
          value = fixed->type.is_pointer() ? builder.pointer_add(fixed, value)
                                           : builder.binary(Opcode::Add, fixed, value);
        }
      }
      set(targets[i], value);
    }
  }

  bool fuses_ = false;
  std::vector<int> uses_;
  /// For a merged block that is always a scalar away from one made earlier: that, and the scalar.
  std::unordered_map<const Value*, Value*> anchors_, offsets_;
};

}  // namespace

ir::ModulePointer canonicalize(const ir::Module& module) { return Canonicalizer(module).run(); }

}  // namespace tegula::block
