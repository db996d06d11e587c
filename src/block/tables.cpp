// Operations that index a block with run-time values, through shared memory.
#include "block/lowering.hpp"
#include "ir/intrinsics.hpp"

namespace tegula::block {
namespace {

/// An array in shared memory, with an element for each position of a block.
class Table {
 public:
  Table(Lowering& lowering, Type type, std::string_view what)
      : lowering_(lowering),
        builder_(lowering.builder),
        type_(type.element()),
        buffer_(lowering.scratch(type.shape.size() * type.bytes(), what)) {}

  Value* address(Value* position) {
    return builder_.pointer_add(
        buffer_.start, builder_.binary(Opcode::Mul, position, lowering_.number(type_.bytes())));
  }
  Value* position(const Placement& placement, size_t index) {
    return builder_.binary(Opcode::Add, lowering_.deposit_thread(placement.threads),
                           lowering_.number(placement.position(index)));
  }
  void touch(bool writes) { lowering_.touch({.object = buffer_.object, .writes = writes}); }

  void write(const Placement& placement, const Values& values) {
    touch(true);
    for (size_t i = 0; i < values.size(); ++i) {
      lowering_.store(address(position(placement, i)), lowering_.is_owner(placement),
                      std::span(values).subspan(i, 1));
    }
  }
  Values read(Values positions) {
    touch(false);
    for (Value*& value : positions)
      value = lowering_.load(address(value), nullptr, {builder_.undefined(type_)})[0];
    return positions;
  }

 private:
  Lowering& lowering_;
  ir::Builder& builder_;
  const Type type_;
  const Buffer buffer_;
};

Value* is_below(ir::Builder& builder, Value* index, int64_t count) {
  return builder.binary(Opcode::Lt, builder.bitcast(index, Scalar::U32),
                        builder.integer(count, Scalar::U32));
}

}  // namespace

void lower_take(Lowering& lowering, const Op& op) {
  ir::Builder& builder = lowering.builder;
  const Shape from = op.operands[0]->type.shape, to = op.result()->type.shape;
  const int axis = int(op.immediate);
  const Placement held = lowering.plan().cheapest(op.operands[0], op),
                  &placement = lowering.plan().of(op);
  const Values source = lowering.fetch(op.operands[0], held);
  Values positions = lowering.fetch(op.operands[1], placement);

  Bits others(to.bits());
  for (int bit = 0; bit < to.bits(); ++bit) {
    const int along = to.axis_of(bit);
    others[bit] = along == axis ? kNone : bit - to.first_bit(along) + from.first_bit(along);
  }
  const Placement rows = placement.renamed(others);
  Table table(lowering, op.operands[0]->type, "the source of a gather");
  table.write(held, source);
  for (size_t i = 0; i < positions.size(); ++i) {
    // The front end has checked the indices, other than the padding's.
    Value* index =
        builder.binary(Opcode::And, positions[i], lowering.number(from.extent(axis) - 1));
    Value* offset =
        builder.binary(Opcode::Mul, index, lowering.number(int64_t{1} << from.first_bit(axis)));
    positions[i] = builder.binary(Opcode::Add, offset, table.position(rows, i));
  }
  lowering.define(op.result(), table.read(std::move(positions)));
}

void lower_histogram(Lowering& lowering, const Op& op) {
  ir::Builder& builder = lowering.builder;
  const Placement &placement = lowering.plan().of(op), &home = lowering.plan().home(op.result());
  const Values values = lowering.fetch(op.operands[0], domain(op), placement);
  const Values masks = lowering.fetch(op.operands[1], domain(op), placement);
  Table table(lowering, op.result()->type, "a histogram");
  table.write(home, Values(home.count(), lowering.number(0)));
  table.touch(true);
  const std::string modifiers[] = {"relaxed", "cta"};
  for (size_t i = 0; i < values.size(); ++i) {
    Value* counts = builder.binary(Opcode::And, masks[i],
                                   is_below(builder, values[i], op.result()->type.shape.size()));
    ir::intrinsic(builder, "atomic_add", {table.address(values[i]), lowering.number(1)}, modifiers,
                  builder.binary(Opcode::And, counts, lowering.is_owner(placement)));
  }
  Values bins(home.count());
  for (size_t i = 0; i < bins.size(); ++i) bins[i] = table.position(home, i);
  lowering.define(op.result(), table.read(std::move(bins)));
}

}  // namespace tegula::block
