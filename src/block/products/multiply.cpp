#include "block/products/multiply.hpp"

#include <bit>

#include "ir/intrinsics.hpp"

namespace tegula::block {
namespace {

using ir::Role;
using enum Scheme::Axis;

/// Beyond this many FMAs in a thread, a Dot loops along K.
constexpr size_t kMaxUnrolled = 1024;

/// The elements of one repeat along K, by batch and then by row.
Values load_step(Lowering& lowering, const Scheme& scheme, Operand operand, const Factor& factor,
                 int step) {
  if (factor.tile) return load_tile(lowering, *factor.tile, scheme.placement(operand, step));
  const size_t rows = size_t(scheme.repeats(operand == Operand::A ? M : N)) * scheme.repeats(Batch);
  const size_t count = factor.elements.size() / rows / scheme.repeats(K);
  Values values;
  for (size_t row = 0; row < rows; ++row) {
    const auto first = factor.elements.begin() + int((row * scheme.repeats(K) + step) * count);
    values.insert(values.end(), first, first + int(count));
  }
  return values;
}

std::span<Value*> piece(Values& values, int pieces, int index) {
  const size_t count = values.size() / pieces;
  return std::span(values).subspan(index * count, count);
}

void multiply_step(Lowering& lowering, const Scheme& scheme, Values a, Values b, Values& sums) {
  ir::Builder& builder = lowering.builder;
  const int rows = scheme.repeats(M), columns = scheme.repeats(N), batches = scheme.repeats(Batch);
  const tensor::MmaOperation operation = scheme.operation();
  for (int row = 0; row < rows * batches; ++row) {
    const std::span left = piece(a, rows * batches, row);
    for (int turn = 0; turn < columns; ++turn) {
      // Turning round at the end of each row lets the hardware reuse an operand.
      const int column = row % 2 ? columns - 1 - turn : turn;
      const std::span right = piece(b, columns * batches, row / rows * columns + column);
      const std::span part = piece(sums, rows * batches * columns, row * columns + column);
      if (scheme.kind() == MmaKind::Warp) {
        tensor::mma_sync(builder, operation, part, left, right);
        continue;
      }
      for (size_t k = 0; k < left.size(); ++k)
        part[0] = tensor::multiply_add(builder, left[k], right[k], part[0]);
    }
  }
}

/// Moves a tile along K by `turn` times `steps` repeats.
void shift(Lowering& lowering, const Scheme& scheme, Operand operand, Tile& tile, Value* turn,
           int steps) {
  ir::Builder& builder = lowering.builder;
  tile.shift = lowering.number(0);
  for (int bit = 1; bit * steps < scheme.repeats(K); bit *= 2) {
    const int64_t bytes = deposit(tile.layout.offset, scheme.start(operand, 0, 0, bit * steps));
    Value* is_set = builder.binary(
        Opcode::And,
        builder.binary(Opcode::Shr, turn, lowering.number(std::countr_zero(unsigned(bit)))),
        lowering.number(1));
    tile.shift = builder.binary(Opcode::Add, tile.shift,
                                builder.binary(Opcode::Mul, is_set, lowering.number(bytes)));
  }
}

Values multiply_steps(Lowering& lowering, const Scheme& scheme, const Factor& a, const Factor& b,
                      Values sums, int steps) {
  for (int step = 0; step < steps; ++step) {
    Values left = load_step(lowering, scheme, Operand::A, a, step);
    multiply_step(lowering, scheme, std::move(left),
                  load_step(lowering, scheme, Operand::B, b, step), sums);
  }
  return sums;
}

/// `{$operand#first, ...}`
std::string fixed_list(int operand, size_t first, size_t count) {
  std::string text;
  for (size_t i = 0; i < count; ++i) text += concat(i ? ", $" : "{$", operand, '#', first + i);
  return text + '}';
}

/// The descriptors of a tile's parts, for this warpgroup.
class Descriptors {
 public:
  Descriptors(Lowering& lowering, const Scheme& scheme, Operand operand, const Tile& tile,
              Value* warpgroup)
      : builder_(lowering.builder),
        scheme_(scheme),
        operand_(operand),
        layout_(tile.layout),
        description_(scheme.describe(operand, tile.layout).value()) {
    low_ = tensor::descriptor_address(builder_, tile.start);
    const Bits bits = scheme.warpgroup_bits(operand);
    for (size_t bit = 0; bit < bits.size(); ++bit) {
      if (bits[bit] == kNone) continue;
      Value* is_set =
          builder_.binary(Opcode::And, builder_.binary(Opcode::Shr, warpgroup, word(bit)), word(1));
      low_ = builder_.binary(
          Opcode::Add, low_,
          builder_.binary(Opcode::Shl, is_set, word(layout_.offset[bits[bit]] - 4)));
    }
  }

  bool is_k_major() const { return description_.is_k_major; }

  Value* at(int batch, int row, int step) const {
    const uint32_t offset =
        deposit(layout_.offset, scheme_.start(operand_, batch, row, step)) ^ layout_.first;
    const atoms::MatrixDescriptor& descriptor = description_.descriptor;
    return builder_.pack({builder_.binary(Opcode::Add, low_, word(descriptor.low() + offset / 16)),
                          word(descriptor.high())});
  }

 private:
  Value* word(uint64_t bits) const { return builder_.constant(Scalar::U32, bits); }

  ir::Builder& builder_;
  const Scheme& scheme_;
  Operand operand_;
  TileLayout layout_;
  Scheme::Description description_;
  Value* low_;
};

}  // namespace

Values multiply(Lowering& lowering, const Scheme& scheme, const Factor& a, const Factor& b,
                Values sums) {
  ir::Builder& builder = lowering.builder;
  const int all = scheme.repeats(K);
  const int steps = scheme.kind() == MmaKind::Fma
                        ? int(std::max<size_t>(kMaxUnrolled / sums.size() / scheme.atom().k, 1))
                        : all;
  if (steps >= all) return multiply_steps(lowering, scheme, a, b, std::move(sums), all);

  Op* loop = builder.open_for(lowering.number(0), lowering.number(all / steps), lowering.number(1));
  for (Value*& sum : sums) sum = builder.carry(loop, sum);
  builder.enter(loop, 0);
  Factor left = a, right = b;
  shift(lowering, scheme, Operand::A, left.tile.value(), loop->arguments[0], steps);
  shift(lowering, scheme, Operand::B, right.tile.value(), loop->arguments[0], steps);
  const Values next = multiply_steps(lowering, scheme, left, right, sums, steps);
  builder.leave();
  for (size_t i = 0; i < sums.size(); ++i) builder.feed(sums[i], {next[i]});
  builder.enter(loop, 1);
  builder.leave();
  for (Value*& sum : sums) sum = builder.merge(loop, sum->type, {sum});
  return sums;
}

FixedRegisters::FixedRegisters(ir::Builder& builder, Type element, Placement placement)
    : element_(element),
      placement_(std::move(placement)),
      words_(placement_.count() * element.bytes() / 4),
      pointer_(builder.emit(
          Opcode::Pinned, {}, {Type::pointer(ir::Space::Register)}, 0,
          ir::attach(ir::Allocation{"a dot's registers", Scalar::U32, int64_t(4 * words_)}))[0]) {}

// One operation moves them all, since the time of the passes goes by the number of operations.
void FixedRegisters::write(ir::Builder& builder, Values elements) const {
  Values operands = tensor::to_words(builder, elements);
  ir::Instruction moves{.name = "wgmma", .effects = {true, true}};
  for (size_t i = 0; i < words_; ++i) {
    moves.text += concat(i ? " " : "", "mov.b32 $", words_, '#', i, ", $", i, ';');
    moves.roles.push_back(operands[i]->is_constant() ? Role::Immediate : Role::Value);
  }
  operands.push_back(pointer_);
  moves.roles.push_back(Role::AsyncUpdate);
  builder.instruction(std::move(moves), operands);
}

Values FixedRegisters::read(ir::Builder& builder) const {
  ir::Instruction moves{.name = "wgmma", .roles = {Role::AsyncRead}, .effects = {.reads = true}};
  for (size_t i = 0; i < words_; ++i)
    moves.text += concat(i ? " " : "", "mov.b32 $=", i, ", $0#", i, ';');
  const std::vector<Type> words(words_, element_.bytes() == 4 ? element_ : Scalar::U32);
  return tensor::from_words(builder, builder.instruction(std::move(moves), {pointer_}, words),
                            element_);
}

void issue(Lowering& lowering, const Scheme& scheme, Wgmma product) {
  ir::Builder& builder = lowering.builder;
  tensor::MmaOperation operation = scheme.operation();
  const Descriptors right(lowering, scheme, Operand::B, product.b, product.warpgroup);
  std::optional<Descriptors> left;
  if (product.a.tile)
    left.emplace(lowering, scheme, Operand::A, *product.a.tile, product.warpgroup);
  const Values words = tensor::to_words(builder, product.a.elements);
  operation.atom.a_in_registers = !left;
  operation.a_is_k_major = !left || left->is_k_major();
  operation.b_is_k_major = right.is_k_major();
  const size_t count = operation.atom.n * Type(operation.accumulator).bytes() / 8;
  const int rows = scheme.repeats(M), columns = scheme.repeats(N), steps = scheme.repeats(K);

  ir::intrinsic(builder, "wgmma_fence");
  for (int step = 0; step < steps; ++step) {
    for (int part = 0; part < scheme.repeats(Batch) * rows * columns; ++part) {
      const int row = part / columns, batch = row / rows;
      Values operands{product.sums->pointer(), right.at(batch, part % columns, step)};
      const int first_word = 4 * (row * steps + step);
      std::string a = "$2";
      if (left) {
        operands.push_back(left->at(batch, row % rows, step));
      } else if (product.fixed_a) {
        operands.push_back(product.fixed_a->pointer());
        a = fixed_list(2, first_word, 4);
      } else {
        operands.insert(operands.end(), words.begin() + first_word, words.begin() + first_word + 4);
        a = tensor::operand_list("$", 2, 4);
      }
      ir::Instruction instruction =
          tensor::wgmma_instruction(operation, fixed_list(0, part * count, count), a, "$1",
                                    step || product.accumulates ? "1" : "0");
      instruction.roles.resize(operands.size(), Role::Value);
      instruction.roles[0] = Role::AsyncUpdate;
      if (product.fixed_a) instruction.roles[2] = Role::AsyncRead;
      builder.instruction(std::move(instruction), operands);
    }
  }
  ir::intrinsic(builder, "wgmma_commit_group");
}

}  // namespace tegula::block
