// Gives address arithmetic a 64-bit twin. Other uses keep the original, which wraps.
#include <algorithm>

#include "analysis/facts.hpp"
#include "passes/access.hpp"
#include "passes/address_slice.hpp"
#include "passes/names.hpp"
#include "passes/passes.hpp"

namespace tegula::passes {
namespace {

Type exact_type(Type type) { return type.is_signed() ? Type(Scalar::I64).with(type.shape) : type; }

class Widener : public Rewriter {
 public:
  explicit Widener(const ir::Module& module)
      : Rewriter(module, true),
        tensors_(module, live),
        slice_(module, live, tensors_),
        twins_(module.values.size()) {}

 private:
  /// Arithmetic that provably does not wrap is its own exact meaning.
  bool has_twin(const Value* value) {
    const bool is_number = value->type.is_integer() || value->type.is_bool();
    return is_number && slice_.contains(value) && facts_.ambiguous(value);
  }

  Value* exact(Value* value) {
    if (Value* twin = twins_[value->id]) return twin;
    if (value->kind == Value::Kind::Parameter && value->function->is_kernel && has_twin(value)) {
      return builder.use(exact(value->function->captures[value->index]));
    }
    return value->type.is_signed() ? cast(map(value), Scalar::I64) : map(value);
  }

  Values exact(ValueSpan values) {
    Values twins;
    for (Value* value : values) twins.push_back(exact(value));
    return twins;
  }

  void rewrite(const Op& op) override {
    if (op.code == Opcode::Claim && has_twin(op.result())) {
      set(op.result(), map(op.operands[0]));
    } else {
      Values operands = op.operands;
      for (size_t i = 0; i < operands.size(); ++i) {
        operands[i] = AddressSlice::is_sink(op, i) ? exact(operands[i]) : map(operands[i]);
      }
      copy(op, std::move(operands));
    }
    if (is_copy(op) && slice_.contains(tensors_[op.operands[0]].tensor)) return twin_copy(op);
    if (op.results.size() != 1) return;
    const Value* result = op.result();
    if (const RegisterTensor* tensor = tensors_[result].tensor; slice_.contains(tensor)) {
      twins_[result->id] = twin_pointer(op, *tensor);
    } else if (slice_.sees_through(op) && has_twin(result)) {
      Values operands = op.code == Opcode::Take ? Values{exact(op.operands[0]), map(op.operands[1])}
                                                : exact(op.operands);
      twins_[result->id] = builder.emit(op.code, std::move(operands), {exact_type(result->type)},
                                        op.immediate, op.attribute)[0];
    }
  }

  Value* twin_pointer(const Op& op, const RegisterTensor& tensor) {
    const Type element = exact_type(tensor.types[0]);
    const int scale = element.bytes() / tensor.types[0].bytes();
    if (op.code == Opcode::Allocate) {
      return builder.allocate({tensor.allocation().name, element.scalar,
                               tensor.allocation().bytes * scale, element.bytes()});
    }
    Value* base = exact(op.operands[0]);
    if (op.code == Opcode::Claim) return base;
    return builder.pointer_add(base, binary(Opcode::Mul, exact(op.operands[1]), scale));
  }

  void twin_copy(const Op& op) {
    const std::vector<Type> types(op.results.size(), exact_type(Elements(op).type));
    const Values results = builder.emit(op.code, exact(op.operands), types, 0,
                                        std::make_shared<const ir::Attribute>(ir::Access{}));
    for (size_t i = 0; i < results.size(); ++i) twins_[op.results[i]->id] = results[i];
  }

  Value* control(const Op& op, Value* operand) override {
    if (op.code != Opcode::Launch && !slice_.contains(op)) return map(operand);
    const bool can_stay_narrow =
        op.code == Opcode::For &&
        std::none_of(op.operands.begin(), op.operands.begin() + 3,
                     [this](const Value* bound) { return has_twin(bound); });
    return can_stay_narrow ? map(operand) : exact(operand);
  }

  void receive_index(const Op& loop, Value* index) override {
    const Value* old = loop.arguments[0];
    twins_[old->id] = index->type == old->type ? nullptr : index;
    set(old, cast(index, old->type));
  }

  Values send(const Op&, Edge, ValueSpan targets, ValueSpan sources) override {
    Values sent = map(sources);
    for (size_t i = 0; i < targets.size(); ++i) {
      if (has_twin(targets[i])) sent.push_back(exact(sources[i]));
    }
    return sent;
  }

  void receive(const Op& construct, Edge edge, ValueSpan targets, ValueSpan received) override {
    Rewriter::receive(construct, edge, targets, received);
    size_t next = targets.size();
    for (const Value* target : targets) {
      if (has_twin(target)) twins_[target->id] = received[next++];
    }
  }

  const RegisterTensors tensors_;
  const AddressSlice slice_;
  analysis::Facts facts_;
  Values twins_;
};

}  // namespace

ModulePointer widen(const ir::Module& module) { return Widener(module).run(); }

}  // namespace tegula::passes
