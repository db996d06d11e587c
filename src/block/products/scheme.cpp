#include "block/products/scheme.hpp"

#include <algorithm>
#include <bit>
#include <unordered_set>

#include "block/products.hpp"
#include "tensor/partition.hpp"

namespace tegula::block {
namespace {

constexpr int kWarpgroupBits = 7;

int log2(int64_t power) { return std::countr_zero(uint64_t(power)); }

/// Whether a block is made, element by element, from a result of this kind of operation. Only with
/// `rearranged` may the elements have changed places. With `body`, that operation is inside it.
bool comes_from(Value* block, Opcode code, bool rearranged, const ir::Region* body = nullptr) {
  std::unordered_set<const Value*> seen;
  for (Values pending{block}; !pending.empty();) {
    const Value* value = pending.back();
    pending.pop_back();
    if (value->type.shape.rank() < 2 || !value->op || !seen.insert(value).second) continue;
    if (!rearranged && value->type.shape != block->type.shape) continue;
    const Op& op = *value->op;
    if (op.code == code && (!body || is_inside(op, *body))) return true;
    const bool rearranges = ir::is_rearrangement(op.code) || op.code == Opcode::Join;
    Values sources = ir::incoming(value);
    if (ir::is_elementwise(op.code) || is_map(op) || (rearranged && rearranges))
      sources = op.operands;
    if (op.code == Opcode::DotWait) sources = {op.operands[value->index]};
    pending.insert(pending.end(), sources.begin(), sources.end());
  }
  return false;
}

/// Whether any product of the kernel goes on to be a first factor, or is reduced along its rows.
bool needs_whole_rows(const ir::Function& kernel) {
  bool found = false;
  ir::walk(kernel.body, [&](const Op& op) {
    const bool reduces = op.code == Opcode::Apply && !is_map(op) &&
                         op.get<ir::Application>().axis == op.operands[0]->type.shape.rank() - 1;
    if (reduces || op.code == Opcode::Dot)
      found = found || comes_from(op.operands[0], Opcode::Dot, false);
  });
  return found;
}

bool has_tensor_cores(const Op& dot) {
  const Type type = dot.operands[0]->type.element();
  const Type sum = dot.result()->type.element();
  if (sum.bits() == 64 || sum.is_unsigned() || sum.is_float() != type.is_float()) return false;
  if (type == Scalar::F32) return dot.get<ir::Product>().precision != ir::Product::Precision::Ieee;
  return type.is_float() ? type.bits() <= 16 : type.bits() == 8 && !type.is_bool();
}

}  // namespace

bool is_map(const Op& op) {
  return op.code == Opcode::Apply && op.get<ir::Application>().kind == ir::Application::Kind::Map;
}

const ir::Region* loop_body_around(const Op& op) {
  const ir::Region* region = op.parent;
  while (region->owner && !(is_loop(*region->owner) && region == region->owner->regions.data()))
    region = region->owner->parent;
  return region->owner ? region : nullptr;
}

std::optional<TileLayout> layout_in_place(Value* block) {
  const Origin origin = trace(block, true);
  const Op* load = origin.root->defined_by(Opcode::SharedLoad);
  if (!load) return std::nullopt;
  return TileLayout(origin.root->type, load->get<ir::SharedTile>()).view(origin);
}

Scheme::Scheme(const Op& dot, ir::Target target, int thread_bits) : dot_(&dot) {
  const Shape sums = dot.result()->type.shape;
  const int last = sums.rank() - 1;
  bits_ = {sums.bits(last - 1), sums.bits(last), dot.operands[0]->type.shape.bits(last),
           last > 1 ? sums.bits(0) : 0};
  choose_instruction(target, thread_bits);
  share_out(thread_bits);
  for (const Operand operand : {Operand::A, Operand::B})
    sources_[operand == Operand::B] = choose_source(operand);
}

void Scheme::choose_instruction(ir::Target target, int thread_bits) {
  const Type type = dot_->operands[0]->type.element();
  const int depth = 1 << bits_[K];
  atom_ = {.k = std::min(depth, 4), .input_bits = type.bits()};
  if (!has_tensor_cores(*dot_)) return;
  const atoms::MmaInput& input = tensor::input_of(type.scalar);
  const atoms::MmaAtom warp{MmaKind::Warp, 16, 8, std::min(depth, full_depth(type)), type.bits()};
  if (!has_shape(warp, input) || target.sm < input.warp_sm) return;
  atom_ = warp;
  if (!target.hopper() || thread_bits < kWarpgroupBits) return;

  const bool swaps = is_better_swapped(thread_bits);
  const int rows = 1 << bits_[swaps ? N : M], columns = 1 << bits_[swaps ? M : N];
  const atoms::MmaAtom group{MmaKind::Warpgroup, std::min(rows, 64), std::min(columns, 256), warp.k,
                             type.bits()};
  if (!has_shape(group, input)) return;
  atom_ = group;
  swapped_ = swaps;
  if (swaps) std::swap(bits_[M], bits_[N]);
}

/// wgmma reads only 16-bit types across K, but its A may come from registers, which can be filled
/// from any tile.
bool Scheme::is_better_swapped(int thread_bits) const {
  const auto is_k_major = [&](Operand operand) -> std::optional<bool> {
    const std::optional<TileLayout> layout = layout_in_place(value(operand));
    if (!layout) return std::nullopt;
    return layout->offset[names(operand)[coordinate_bit(K, 0)]] == layout->element_bits();
  };
  return atom_.input_bits != 16 && bits_[N] >= thread_bits - 1 && bits_[M] >= 3 &&
         is_k_major(Operand::A) == true && is_k_major(Operand::B) == false &&
         !needs_whole_rows(*dot_->result()->function);
}

void Scheme::share_out(int thread_bits) {
  std::array<Bits, 4> left;
  for (const Axis axis : {M, N, K, Batch}) {
    // An instruction is as wide as its share of N, which is known only afterwards.
    const int64_t covered = axis == Batch                               ? 1
                            : axis == N && kind() == MmaKind::Warpgroup ? 8
                                                                        : atom_.extent(axis);
    for (int bit = log2(covered); bit < bits_[axis]; ++bit)
      left[axis].push_back(coordinate_bit(axis, bit));
  }
  const auto take = [&](Axis axis, size_t at) {
    threads_.push_back(left[axis][at]);
    left[axis].erase(left[axis].begin() + int(at));
  };
  const bool by_rows = kind() == MmaKind::Warpgroup ||
                       (kind() == MmaKind::Warp && needs_whole_rows(*dot_->result()->function));
  // With FMA a thread keeps up to four neighbouring columns, and otherwise as square a part as it
  // can.
  const size_t kept = std::clamp(bits_[M] + bits_[N] + bits_[Batch] - thread_bits, 0, 2);
  for (int bit = log2(atom_.threads()); bit < thread_bits; ++bit) {
    const size_t rows = left[M].size(), columns = left[N].size();
    const bool is_lane = bit < kLaneBits;
    if (!left[Batch].empty() && (!is_lane || rows + columns == 0)) {
      take(Batch, 0);
    } else if (kind() == MmaKind::Fma && columns > kept && (bit < 3 || columns > rows)) {
      take(N, kept);
    } else if (rows > 0 && (by_rows || kind() == MmaKind::Fma || rows + 1 >= columns)) {
      take(M, 0);
    } else if (columns > 0) {
      take(N, columns - 1);
    } else {
      threads_.push_back(kNone);
    }
  }
  if (kind() == MmaKind::Warpgroup) {
    // The assembler refuses an instruction that needs all of a thread's share of the registers.
    const int widest = std::min(kBlockRegisters >> thread_bits, 256);
    for (atom_.n = 8; atom_.n < widest && !left[N].empty(); atom_.n *= 2)
      left[N].erase(left[N].begin());
  }
  repeats_ = left;
}

Scheme::Source Scheme::choose_source(Operand operand) const {
  const bool can_be_held = kind() != MmaKind::Warpgroup || operand == Operand::A;
  if (const std::optional<TileLayout> layout = layout_in_place(value(operand))) {
    return can_be_held || describe(operand, *layout) ? Source::InPlace : Source::OwnTile;
  }
  if (!can_be_held || kind() == MmaKind::Fma) return Source::OwnTile;
  // The assembler may reuse the registers of a wgmma's A, so each turn of a loop must make its own.
  const ir::Region* body = kind() == MmaKind::Warpgroup ? loop_body_around(*dot_) : nullptr;
  if (!comes_from(value(operand), Opcode::Dot, true, body)) {
    return comes_from(value(operand), Opcode::SharedLoad, true, body) ? Source::Registers
                                                                      : Source::OwnTile;
  }
  const bool shares_rows = std::ranges::any_of(
      threads_, [](int bit) { return bit != kNone && bit / Shape::kCapacity == N; });
  const bool is_at_hand = operand == Operand::A && !shares_rows && atom_.input_bits == 16 &&
                          comes_from(value(operand), Opcode::Dot, false, body);
  return is_at_hand ? Source::Registers : Source::OwnTile;
}

bool Scheme::has_a_in_registers() const {
  if (kind() != MmaKind::Warpgroup || source(Operand::A) == Source::Registers) return true;
  return source(Operand::A) == Source::InPlace &&
         !describe(Operand::A, *layout_in_place(value(Operand::A)));
}

tensor::MmaOperation Scheme::operation() const {
  return {atom_, value(Operand::A)->type.scalar, value(Operand::B)->type.scalar,
          dot_->result()->type.scalar};
}

bool Scheme::reads_either_way() const { return kind() == MmaKind::Fma || atom_.input_bits == 16; }

Bits Scheme::names(Operand operand) const {
  const Axis rows = swapped_ ? N : M, columns = swapped_ ? M : N;
  const std::array<Axis, 3> kOrders[] = {
      {K, rows, Batch}, {columns, K, Batch}, {columns, rows, Batch}};
  Bits names(coordinate_bit(Batch + 1, 0), kNone);
  int next = 0;
  for (const Axis axis : kOrders[index(operand)]) {
    for (int bit = 0; bit < bits_[axis]; ++bit) names[coordinate_bit(axis, bit)] = next++;
  }
  return names;
}

Bits Scheme::positions(Operand operand, const Bits& coordinates) const {
  const Bits all = names(operand);
  Bits result;
  for (const int bit : coordinates) result.push_back(bit == kNone ? kNone : all[bit]);
  return result;
}

Placement Scheme::of_atom(Operand operand) const {
  Placement placement;
  if (kind() == MmaKind::Fma) {
    for (int bit = 0; operand != Operand::C && bit < log2(atom_.k); ++bit)
      placement.registers.push_back(coordinate_bit(K, bit));
    return placement;
  }
  tensor::Context cx;
  const tensor::Layout layout = tensor::thread_values(cx, atom_, operand);
  const int row_bits = log2(atom_.extent(row_axis(operand)));
  for (const int mode : {0, 1}) {
    const tensor::Layout part = layout.mode(mode);
    for (int64_t index = 1; index < size(cx, part).value(); index *= 2) {
      int bit = log2(offset(cx, part, index).value());
      // A transposing ldmatrix gives a thread the bytes of two neighbouring rows, not of two 8
      // apart.
      if (swapped_ && atom_.input_bits == 8 && operand != Operand::B && bit < 4)
        bit = (bit + 1) % 4;
      (mode ? placement.registers : placement.threads)
          .push_back(bit < row_bits ? coordinate_bit(row_axis(operand), bit)
                                    : coordinate_bit(column_axis(operand), bit - row_bits));
    }
  }
  return placement;
}

Placement Scheme::placement(Operand operand, std::optional<int> step) const {
  Placement all = of_atom(operand);
  all.threads.insert(all.threads.end(), threads_.begin(), threads_.end());
  for (const int axis : {column_axis(operand), row_axis(operand), int(Batch)}) {
    if (axis != K || !step)
      all.registers.insert(all.registers.end(), repeats_[axis].begin(), repeats_[axis].end());
  }
  return {positions(operand, all.registers), positions(operand, all.threads),
          start(operand, 0, 0, step.value_or(0))};
}

uint32_t Scheme::start(Operand operand, int batch, int row, int step) const {
  return deposit(positions(operand, repeats_[Batch]), batch) |
         deposit(positions(operand, repeats_[row_axis(operand)]), row) |
         deposit(positions(operand, repeats_[K]), step);
}

Bits Scheme::warpgroup_bits(Operand operand) const { return positions(operand, threads_); }

std::optional<Scheme::Description> Scheme::describe(Operand operand,
                                                    const TileLayout& layout) const {
  const Bits all = names(operand);
  const auto mode = [&](int axis) {
    tensor::Layout result;
    for (int bit = 0; bit < log2(atom_.extent(axis)); ++bit) {
      const int offset_bit = layout.offset[all[coordinate_bit(axis, bit)]];
      result.push_back(tensor::Layout(2, int64_t{1} << (offset_bit - layout.element_bits())));
    }
    return result;
  };
  const bool is_k_major = layout.position_bit(layout.element_bits()) == all[coordinate_bit(K, 0)];
  if (!is_k_major && !reads_either_way()) return std::nullopt;
  tensor::Context cx;
  const auto tile =
      tensor::Layout::of(coalesce(cx, mode(row_axis(operand))), coalesce(cx, mode(K)));
  const auto descriptor =
      tensor::find_descriptor(cx, tile, layout.swizzle_bits, is_k_major, atom_.input_bits);
  if (!descriptor) return std::nullopt;
  return Description{*descriptor, is_k_major};
}

Placement accumulator_placement(const Op& dot, ir::Target target, int thread_bits) {
  return Scheme(dot, target, thread_bits).placement(Operand::C).compact();
}

std::optional<Placement> operand_placement(const Op& dot, int operand, ir::Target target,
                                           int thread_bits) {
  const Scheme scheme(dot, target, thread_bits);
  const Operand role = scheme.index(Operand::A) == operand ? Operand::A : Operand::B;
  if (scheme.source(role) != Scheme::Source::Registers) return std::nullopt;
  return scheme.placement(role).compact();
}

bool runs_on_warpgroups(const Op& dot, ir::Target target, int thread_bits) {
  return Scheme(dot, target, thread_bits).kind() == MmaKind::Warpgroup;
}

}  // namespace tegula::block
