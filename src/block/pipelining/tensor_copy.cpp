#include "block/pipelining/tensor_copy.hpp"

#include <algorithm>

#include "block/pipelining/box_reader.hpp"

namespace tegula::block::pipelining {
namespace {

constexpr int64_t kLongestSide = 256;
constexpr int kGranuleBits = 4, kDigitBits = 30;
constexpr int64_t kDigit = int64_t{1} << kDigitBits;
/// No two rows of one tensor are this far apart.
constexpr int64_t kLargestPitch = (int64_t{1} << 40) - kGranule;

ir::Instruction bulk_copy(bool stores) {
  using ir::Role;
  std::vector roles(stores ? 6 : 7, Role::Value);
  roles[0] = Role::Address;
  if (!stores) roles[6] = Role::Address;
  return {.name = "TMA",
          .text = stores ? "cp.async.bulk.tensor.4d.global.shared::cta.tile.bulk_group "
                           "[$1, {$2, $3, $4, $5}], [$0];"
                         : "cp.async.bulk.tensor.4d.shared::cluster.global.tile.mbarrier::"
                           "complete_tx::bytes [$0], [$1, {$2, $3, $4, $5}], [$6];",
          .roles = std::move(roles),
          .effects = {true, true},
          .sm = 90,
          .ptx_version = 80};
}

}  // namespace

TensorCopy::TensorCopy(Stager& stager, const Tile& tile)
    : stager_(stager), builder_(stager.builder), tile_(tile), box_(tile.box.value()) {
  builder_.site = tile.access->site;
  const auto& [inner, outer] = box_.sides;
  const bool is_swizzled = tile.layout.row_bytes > kGranule;
  piece_ = {outer.length == 1 ? std::min(inner.length, kLongestSide)
                              : tile.layout.row_bytes / tile.type.bytes(),
            std::min(outer.length, kLongestSide)};

  // Alignment may rest on the kernel's claims, which must not fail here if it never gets to them.
  base_ = stager.map(box_.argument);
  if (box_.argument->function->facts[box_.argument->index].divisor % kGranule) {
    Value* address = builder_.bitcast(base_, Scalar::I64);
    Value* excess = builder_.binary(Opcode::And, address, wide(kGranule - 1));
    base_ = builder_.pointer_add(base_, builder_.unary(Opcode::Neg, excess));
  }
  pitch_ = BoxReader(stager, box_).pitch([this](Value* scalar) { return on_host(scalar); });
  pitch_ = builder_.binary(Opcode::And, stager.clamp(pitch_, 0, kLargestPitch), wide(-kGranule));

  Values extents{wide(inner.length), wide(outer.length), wide(kDigit), wide(kDigit)};
  for (size_t i = 0; i < 2; ++i) {
    if (!box_.sides[i].extent) continue;
    Value* extent = builder_.promote(on_host(box_.sides[i].extent), Scalar::I64);
    is_empty_[i] = builder_.binary(Opcode::Le, extent, wide(0));
    extents[i] = builder_.select(is_empty_[i], wide(kGranule), stager.clamp(extent, 1, kDigit * 2));
  }
  map_ =
      builder_.encode_tensor_map({ir::integer_type(tile.type.bits(), false),
                                  {int(piece_[0]), int(piece_[1]), 1, 1},
                                  is_swizzled ? tile.layout.row_bytes : 0,
                                  tile.access->code == Opcode::BlockStore},
                                 base_, extents, {pitch_, wide(kGranule), wide(kGranule * kDigit)});
}

Value* TensorCopy::on_host(Value* scalar) {
  if (scalar->is_constant()) return stager_.map(scalar);
  if (scalar->kind == Value::Kind::Parameter) {
    return stager_.map(scalar->function->captures[scalar->index]);
  }
  const Op& op = *scalar->op;
  if (op.code == Opcode::Claim) return on_host(op.operands[0]);
  Values operands;
  for (Value* operand : op.operands) operands.push_back(on_host(operand));
  return builder_.emit(op.code, std::move(operands), {scalar->type})[0];
}

void TensorCopy::aim() {
  BoxReader reader(stager_, box_);
  is_box_ = reader.guards_hold();
  Value* is_wanted = reader.conditions_hold();
  Value* address = builder_.bitcast(reader.element(box_.access->operands[0]), Scalar::I64);
  Value* offset = builder_.binary(Opcode::Sub, address, builder_.bitcast(base_, Scalar::I64));
  corner_.clear();
  for (size_t i = 0; i < 2; ++i) {
    const Side& side = box_.sides[i];
    Value* coordinate = side.index ? reader.first(side.index) : reader.cut(side);
    if (side.index) {
      is_wanted =
          builder_.binary(Opcode::And, is_wanted, builder_.unary(Opcode::Not, is_empty_[i]));
    }
    Value* step = i == 0 ? wide(tile_.type.bytes()) : pitch_;
    offset = builder_.binary(Opcode::Sub, offset, builder_.binary(Opcode::Mul, coordinate, step));
    corner_.push_back(coordinate);
  }
  // Addresses wrap at 64 bits, so an offset that is negative has digits too.
  const auto digit = [&](int shift) {
    Value* shifted = builder_.binary(Opcode::Shr, offset, wide(shift));
    return builder_.binary(Opcode::And, shifted, wide(kDigit - 1));
  };
  corner_.push_back(digit(kGranuleBits));
  corner_.push_back(builder_.select(is_wanted, digit(kGranuleBits + kDigitBits), wide(kDigit)));
}

void TensorCopy::issue(Value* start, Value* barrier, int64_t first_panel, int64_t panels) {
  const int64_t rows = box_.sides[1].length, row_bytes = piece_[0] * tile_.type.bytes();
  // One instruction takes many panels of a vector.
  const int64_t pieces = panels * tile_.layout.row_bytes / row_bytes;
  const auto coordinate = [&](int dimension, int64_t further) {
    return builder_.saturate(builder_.binary(Opcode::Add, corner_[dimension], wide(further)));
  };
  stager_.branch(stager_.intrinsic("elect")[0], [&] {
    if (barrier) {
      stager_.intrinsic("mbarrier_expect_tx", {barrier, stager_.word(tile_.bytes())});
    }
    for (int64_t panel = 0; panel < pieces; ++panel) {
      for (int64_t row = 0; row < rows; row += piece_[1]) {
        Values operands{stager_.advance(start, (panel * rows + row) * row_bytes),
                        map_,
                        coordinate(0, (first_panel + panel) * piece_[0]),
                        coordinate(1, row),
                        coordinate(2, 0),
                        coordinate(3, 0)};
        if (barrier) operands.push_back(barrier);
        builder_.instruction(bulk_copy(!barrier), operands);
      }
    }
  });
}

void TensorCopy::move(Value* start, Value* barrier, int64_t first_panel, int64_t panels) {
  const auto fast = [&] { issue(start, barrier, first_panel, panels); };
  if (is_box_->is(1)) return fast();
  stager_.branch(is_box_, fast, [&] {
    copy_by_hand(stager_, tile_, start, first_panel, panels, 32);
    stager_.intrinsic("sync_warp", {stager_.word(UINT32_MAX)});
  });
}

}  // namespace tegula::block::pipelining
