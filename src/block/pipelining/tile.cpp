#include "block/pipelining/tile.hpp"

#include <algorithm>
#include <unordered_set>

namespace tegula::block::pipelining {
namespace {

constexpr int64_t kWidestRow = 128, kSwizzledRows = 8, kSmallestCopy = 4;
constexpr int64_t kSmallestAlignment = 128;
/// The driver keeps this much shared memory for each block.
constexpr int64_t kSystemBytes = 1024;
constexpr int64_t kReductionBytes = 1024, kConversionBytes = 16384;

int64_t round_up(int64_t bytes, int64_t unit) { return (bytes + unit - 1) / unit * unit; }

}  // namespace

std::optional<Tile> find_tile(Survey& survey, AffineForms& forms, const Op& access, bool allowed) {
  const Shape shape = shape_of(access);
  const Type element = access.operands[2]->type.element();
  Axes axes = own_axes(shape);
  std::erase(axes, kNone);
  if (axes.empty() || axes.size() > 2 || element.is_bool() || element.is_pointer()) {
    return std::nullopt;
  }
  const bool is_vector = axes.size() == 1;
  Tile tile{&access,
            element.with({is_vector ? 1 : shape.extent(axes[0]), shape.extent(axes.back())})};

  int contiguous = axes.back();
  if (allowed) tile.box = find_box(survey, forms, access, true);
  tile.by_tma = tile.box.has_value();
  if (!tile.box && !is_vector) tile.box = find_box(survey, forms, access, false);
  if (tile.box) {
    contiguous = tile.box->sides[0].axis;
  } else {
    const Runs runs =
        survey.patterns.runs(access.operands[0], access.operands[1], shape, element.bytes());
    if (element.bytes() << runs.vector < kSmallestCopy) return std::nullopt;
    if (!runs.contiguous.empty()) contiguous = shape.axis_of(runs.contiguous[0]);
  }
  const int64_t row = shape.extent(contiguous) * element.bytes();
  if (row < kGranule || (!is_vector && shape.size() / shape.extent(contiguous) < kSwizzledRows)) {
    return std::nullopt;
  }
  tile.layout = {contiguous == axes.back(), int(is_vector ? kGranule : std::min(row, kWidestRow))};
  return tile;
}

bool feeds_product(const Survey& survey, const Op& load) {
  std::vector<const Value*> pending{load.result()};
  std::unordered_set<const Op*> seen;
  while (!pending.empty()) {
    const Value* value = pending.back();
    pending.pop_back();
    for (const Op* user : survey.users(value)) {
      if (user->code == Opcode::Dot && (user->operands[0] == value || user->operands[1] == value)) {
        return true;
      }
      const bool passes =
          is_elementwise(user->code) || is_rearrangement(user->code) || user->code == Opcode::Join;
      if (passes && seen.insert(user).second) pending.push_back(user->result());
    }
  }
  return false;
}

const Op* last_reader(const Survey& survey, const Op& load) {
  const Op* last = &load;
  for (std::vector<const Value*> pending{load.result()}; !pending.empty();) {
    const Value* value = pending.back();
    pending.pop_back();
    for (const Op* user : survey.users(value)) {
      if (is_rearrangement(user->code)) pending.push_back(user->result());
      // All else takes the block from registers, where it has been since it arrived.
      if (user->code != Opcode::Dot) continue;
      const Op* reader = within(*load.parent, *user);
      if (survey.start(*reader) > survey.start(*last)) last = reader;
    }
  }
  return last;
}

bool feeds_only_warpgroups(const Survey& survey, const Value* loaded) {
  for (std::vector<const Value*> pending{loaded}; !pending.empty();) {
    const Value* value = pending.back();
    pending.pop_back();
    for (const Op* user : survey.users(value)) {
      if (is_rearrangement(user->code)) {
        pending.push_back(user->result());
      } else if (!survey.is_on_warpgroups(*user) || user->operands[2] == value) {
        return false;
      }
    }
  }
  return true;
}

int64_t bytes_for_lowering(const Survey& survey, const Ops& staged) {
  int64_t scratch = 0, factors = 0;
  std::unordered_set<const Value*> counted;
  for (const Op* op : survey.ops) {
    if (op->code == Opcode::Apply) scratch = std::max(scratch, kReductionBytes);
    if (is_global_access(*op) && !std::ranges::count(staged, op)) {
      const int64_t bytes = shape_of(*op).size() * op->operands[2]->type.bytes();
      if (shape_of(*op).rank() > 1) scratch = std::max(scratch, std::min(bytes, kConversionBytes));
    }
    for (int side = 0; op->code == Opcode::Dot && side < 2; ++side) {
      const Value* factor = before_rearranging(op->operands[side]);
      const bool is_loaded = factor->defined_by(Opcode::BlockLoad);
      if ((side == 1 || is_loaded) && !std::ranges::count(staged, factor->op) &&
          counted.insert(factor).second) {
        factors += op->operands[side]->type.shape.size() * factor->type.bytes();
      }
    }
  }
  return scratch + factors;
}

std::vector<int64_t> lay_out(const std::vector<Tile>& tiles) {
  std::vector<int64_t> offsets;
  int64_t end = 0, widest = kSmallestAlignment;
  for (const Tile& tile : tiles) {
    offsets.push_back(round_up(end, tile.alignment()));
    end = offsets.back() + tile.bytes();
    widest = std::max(widest, tile.alignment());
  }
  offsets.push_back(round_up(end, widest));
  return offsets;
}

int64_t shared_budget(ir::Target target, int blocks) {
  return (target.shared_capacity() + kSystemBytes) / blocks - kSystemBytes;
}

}  // namespace tegula::block::pipelining
