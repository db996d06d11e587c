#include "block/products/operands.hpp"

#include <algorithm>
#include <climits>

#include "ir/intrinsics.hpp"

namespace tegula::block {
namespace {

using Source = Scheme::Source;

/// The most registers in which a thread keeps a factor that a loop does not change.
constexpr int64_t kMaxHeldWords = 32;
/// What a loop is taken to need beside the registers of its products.
constexpr int64_t kOtherRegisters = 40;

int64_t words_of(const Scheme& scheme, Operand operand) {
  return int64_t(scheme.placement(operand).count()) * scheme.value(operand)->type.bytes() / 4;
}

template <class Test>
bool contains(const Op& op, Test test) {
  bool found = test(op);
  for (const ir::Region& region : op.regions)
    ir::walk(region, [&](const Op& inner) { found = found || test(inner); });
  return found;
}

/// The outermost operation around `dot` before which `root` exists, and the team is the same.
const Op& anchor(const Op& dot, const Value* root) {
  const Op* at = &dot;
  for (; at->parent->owner; at = at->parent->owner) {
    const ir::Region& region = *at->parent;
    const bool defines = root->kind == Value::Kind::Argument
                             ? region.owner == root->op
                             : root->op && root->op->parent == &region;
    if (defines ||
        std::ranges::any_of(region.ops, [](const Op* op) { return op->code == Opcode::Team; }))
      break;
  }
  return *at;
}

bool is_in_loop(const Op& op, const Op* outermost = nullptr) {
  for (const Op* at = &op; at != outermost && at->parent->owner; at = at->parent->owner) {
    if (is_loop(*at->parent->owner)) return true;
  }
  return false;
}

/// The first live operation of `anchor`'s region at which `root` and the team are both known.
const Op* first_chance(const Op& anchor, const Value* root, const ir::Liveness& live) {
  const Op* first = nullptr;
  for (const Op* op : anchor.parent->ops) {
    if (!first && live(*op)) first = op;
    if (op == &anchor) break;
    if (op == root->op || op->code == Opcode::Team) first = nullptr;
  }
  return first;
}

}  // namespace

bool is_zero(const Value* value) {
  while (value->defined_by(Opcode::Broadcast)) value = value->op->operands[0];
  return value->is_constant() && value->bits == 0;
}

Operands::Operands(Lowering& lowering, const ir::Function& kernel, const Schemes& schemes,
                   const Flights& flights)
    : lowering_(lowering), schemes_(schemes), flights_(flights) {
  number(kernel.body);
  for (const Op* dot : dots_) {
    plan_use(*dot, Operand::A);
    plan_use(*dot, Operand::B);
  }
  for (OwnTile& own : tiles_) plan_copy(own);
}

void Operands::number(const ir::Region& region) {
  for (const Op* op : region.ops) {
    extents_[op].first = int(extents_.size());
    if (schemes_.contains(op)) dots_.push_back(op);
    for (const ir::Region& inner : op->regions) number(inner);
    extents_[op].last = int(extents_.size());
  }
}

void Operands::plan_use(const Op& dot, Operand operand) {
  const Scheme& scheme = schemes_.at(&dot);
  Use& use = uses_[{&dot, operand}];
  const Source source = scheme.source(operand);
  if (source == Source::Registers) return;
  const Origin origin = trace(scheme.value(operand), source == Source::InPlace);
  const Op& outermost = anchor(dot, origin.root);
  if (operand == Operand::A && is_in_loop(dot, &outermost) && is_worth_holding(dot, outermost))
    use.held_at = &outermost;
  if (source == Source::InPlace) return;

  const Op* filled_at = first_chance(outermost, origin.root, lowering_.live);
  const auto serves = [&](const OwnTile& own) {
    if (own.root != origin.root || own.filled_at != filled_at) return false;
    const TileLayout seen = own.layout.view(origin);
    if (scheme.kind() == MmaKind::Warpgroup) return scheme.describe(operand, seen).has_value();
    return scheme.reads_either_way() || own.layout == choose_layout(scheme, operand, origin);
  };
  const auto found = std::ranges::find_if(tiles_, serves);
  use.own = found != tiles_.end()
                ? &*found
                : &tiles_.emplace_back(OwnTile{origin.root, choose_layout(scheme, operand, origin),
                                               filled_at, &outermost});

  OwnTile& own = *use.own;
  own.needs_fence |= scheme.kind() == MmaKind::Warpgroup;
  own.lingers |= flights_.crosses_turns(dot);
  const Extent extent = extents_.at(&outermost);
  own.last_read =
      own.lingers ? INT_MAX : std::max(own.last_read, use.held_at ? extent.first : extent.last);
}

/// Whether to read a Dot's A into registers before `loop`, and not from memory in each turn.
bool Operands::is_worth_holding(const Op& dot, const Op& loop) const {
  const Scheme& scheme = schemes_.at(&dot);
  // The assembler may reuse the registers of a wgmma's A, although the next turn needs them.
  if (scheme.kind() != MmaKind::Warp || words_of(scheme, Operand::A) > kMaxHeldWords) return false;
  int64_t needed = kOtherRegisters;

  for (const Op* other : dots_) {
    if (!contains(loop, [&](const Op& op) { return &op == other; })) continue;
    const Scheme& its = schemes_.at(other);
    const auto use = uses_.find({other, Operand::A});
    const bool holds = other == &dot || its.source(Operand::A) == Source::Registers ||
                       (use != uses_.end() && use->second.held_at);
    needed += words_of(its, Operand::C) + (holds ? words_of(its, Operand::A) : 0);
  }
  const Op& launch = *dot.result()->function->launch;
  return needed <= std::min<int64_t>(kBlockRegisters / launch.operands[ir::kBlock]->integer(), 255);
}

/// Whether a product that reads this memory may be in flight before `op`.
bool Operands::is_being_read(const Buffer& buffer, const Op& op) const {
  return std::ranges::any_of(uses_, [&](const auto& entry) {
    const OwnTile* own = entry.second.own;
    return own && own->buffer.object == buffer.object &&
           flights_.issued_since(*entry.first.first, op);
  });
}

/// Whether the elements that lie together, in memory or in a thread, are along an operand's last
/// axis.
bool Operands::prefers_last_axis(const Op& dot, const Origin& origin, Shape shape) const {
  Value* root = origin.root;
  Bits order;
  if (const Op* load = root->defined_by(Opcode::BlockLoad)) {
    order = lowering_.patterns
                .runs(load->operands[0], load->operands[1], root->type.shape, root->type.bytes())
                .contiguous;
  } else if (const std::optional<TileLayout> layout = layout_in_place(root)) {
    order = {layout->position_bit(layout->element_bits())};
  } else {
    const Placement home = lowering_.plan().cheapest(root, dot);
    order = home.registers.empty() ? home.threads : home.registers;
  }
  const int bit =
      order.empty() || order[0] == kNone ? kNone : index_of(origin.elements.registers, order[0]);
  return bit == kNone || shape.axis_of(bit) != shape.rank() - 2;
}

TileLayout Operands::choose_layout(const Scheme& scheme, Operand operand,
                                   const Origin& origin) const {
  const Type type = scheme.value(operand)->type;
  const bool last_is_contiguous = scheme.reads_either_way()
                                      ? prefers_last_axis(scheme.dot(), origin, type.shape)
                                      : scheme.ends_in_depth(operand);
  const TileLayout seen(type, widest_format(type, last_is_contiguous));
  TileLayout layout = seen;
  for (size_t bit = 0; bit < seen.offset.size(); ++bit)
    layout.offset[origin.elements.registers[bit]] = seen.offset[bit];
  return layout;
}

/// How many factors are views of a block. `has_others` is set if it has any other use than by
/// those that are read in place, or from `own`.
size_t Operands::count_readers(const Value* block, const OwnTile* own, bool& has_others) const {
  size_t count = 0;
  for (const Op* user : lowering_.plan().users(block)) {
    if (keeps_layout(*user) && (!own || user->code != Opcode::Slice)) {
      count += count_readers(user->result(), own, has_others);
      continue;
    }
    has_others |= user->code != Opcode::Dot || user->operands[2] == block;
    for (const Operand operand : {Operand::A, Operand::B}) {
      if (user->code != Opcode::Dot || schemes_.at(user).value(operand) != block) continue;
      has_others |= own && uses_.at({user, operand}).own != own;
      ++count;
    }
  }
  return count;
}

bool Operands::is_wanted_in_registers(const Value* block) const {
  bool has_others = false;
  count_readers(block, nullptr, has_others);
  return has_others;
}

void Operands::plan_copy(OwnTile& own) {
  const Op* load = own.root->defined_by(Opcode::BlockLoad);
  if (!load || load->parent != own.filled_at->parent || !load->get<ir::Access>().ordering.empty())
    return;
  bool has_others = false;
  count_readers(own.root, &own, has_others);
  const Value* fallback = load->operands[2];
  if (has_others || !(is_zero(fallback) || fallback->is_undefined() || load->operands[1]->is(1)))
    return;
  own.is_copied = true;
  own.filled_at = load;
  // Nothing may change the source, or leave, while the copy is under way.
  const auto interferes = [](const Op& op) {
    return op.code == Opcode::BlockStore || op.code == Opcode::BlockAtomic ||
           op.code == Opcode::Barrier || op.code == Opcode::Team;
  };
  for (auto op = std::ranges::find(load->parent->ops, load) + 1; *op != own.ready_at; ++op) {
    if (!lowering_.live(**op) || !(contains(**op, interferes) || may_jump_out(**op))) continue;
    own.ready_at = *op;
    break;
  }
}

bool Operands::is_copied(const Op& load) const {
  return std::ranges::any_of(
      tiles_, [&](const OwnTile& own) { return own.is_copied && own.filled_at == &load; });
}

void Operands::touch(const OwnTile& own, bool writes) {
  lowering_.touch({.object = own.buffer.object, .writes = writes});
}

void Operands::claim_memory(OwnTile& own) {
  const int64_t bytes = own.layout.bytes();
  const Team& team = lowering_.team();
  Slot* best = nullptr;
  for (Slot& slot : slots_) {
    const bool is_free = slot.busy_until < extents_.at(own.filled_at).first &&
                         slot.team.first == team.first && slot.team.threads == team.threads &&
                         !is_being_read(slot.buffer, *own.filled_at);
    if (is_free && slot.bytes >= bytes && (!best || slot.bytes < best->bytes)) best = &slot;
  }
  // In a loop, the earlier tiles of a slot come after this one too.
  if (!best || own.lingers) {
    const int64_t alignment = std::clamp<int64_t>(bytes, 16, 1024);
    best = &slots_.emplace_back(
        Slot{lowering_.allocate(bytes, alignment, "a dot's operand"), bytes, team, 0});
  }
  // The slot may have been made in an earlier loop or branch.
  if (!lowering_.builder.in_scope(best->buffer.start)) {
    best->buffer.start = lowering_.builder.emit(
        Opcode::SharedAddress, {}, {Type::pointer(ir::Space::Shared)}, best->buffer.object)[0];
  }
  best->busy_until = own.last_read;
  own.buffer = best->buffer;
  if (is_being_read(own.buffer, *own.filled_at)) wait_for_products(lowering_, 0);
  if (own.lingers && is_in_loop(*own.filled_at)) lowering_.barrier();
  touch(own, true);
}

void Operands::copy(const Op& load) {
  OwnTile& own = *std::ranges::find_if(
      tiles_, [&](const OwnTile& tile) { return tile.is_copied && tile.filled_at == &load; });
  claim_memory(own);
  own.needs_fence &= !copy_to_tile(lowering_, load, {own.buffer.start, own.layout});
}

void Operands::fill(OwnTile& own) {
  Value* root = own.root;
  const Plan& plan = lowering_.plan();
  const std::optional<TileLayout> source = layout_in_place(root);
  const Placement placement = source ? passage(*source, own.layout, plan.thread_bits(*own.ready_at))
                                     : plan.cheapest(root, *own.ready_at);
  const Values values =
      source
          ? load_tile(lowering_, {lowering_.map(trace(root, true).root->op->operands[0]), *source},
                      placement)
          : lowering_.fetch(root, placement);
  claim_memory(own);
  store_tile(lowering_, {own.buffer.start, own.layout}, placement, values);
}

void Operands::before(const Op& op) {
  ir::Builder& builder = lowering_.builder;
  std::vector<const OwnTile*> due;
  for (OwnTile& own : tiles_) {
    if (own.filled_at == &op && !own.is_copied) fill(own);
    if (own.ready_at == &op) due.push_back(&own);
  }
  const auto any = [&](bool OwnTile::* flag) {
    return std::ranges::any_of(due, [&](const OwnTile* own) { return own->*flag; });
  };
  if (any(&OwnTile::is_copied)) ir::intrinsic(builder, "cp_async_wait_all");
  // What cp.async wrote needs no fence, once it has been waited for.
  if (any(&OwnTile::needs_fence)) {
    ir::intrinsic(builder, "fence_proxy_async", {}, std::array{std::string("shared::cta")});
  }
  // Any barrier since the stores came before they were complete.
  if (!due.empty()) lowering_.barrier();
  for (const Op* dot : dots_) {
    Use& use = uses_.at({dot, Operand::A});
    if (use.held_at != &op) continue;
    if (use.own) touch(*use.own, false);
    use.held =
        load_tile(lowering_, *tile(*dot, Operand::A), schemes_.at(dot).placement(Operand::A));
  }
}

std::optional<Tile> Operands::tile(const Op& dot, Operand operand) const {
  const Scheme& scheme = schemes_.at(&dot);
  const Use& use = uses_.at({&dot, operand});
  Value* value = scheme.value(operand);
  if (scheme.source(operand) == Source::Registers || !use.held.empty()) return std::nullopt;
  if (use.own) return Tile{use.own->buffer.start, use.own->layout.view(trace(value, false))};
  return Tile{lowering_.map(trace(value, true).root->op->operands[0]), *layout_in_place(value)};
}

Values Operands::fragment(const Op& dot, Operand operand) {
  const Scheme& scheme = schemes_.at(&dot);
  const Placement placement = scheme.placement(operand);
  if (const std::optional<Tile> memory = tile(dot, operand))
    return load_tile(lowering_, *memory, placement);
  const Values& held = uses_.at({&dot, operand}).held;
  return held.empty() ? lowering_.fetch(scheme.value(operand), placement) : held;
}

void Operands::begin_reading(const Op& dot) {
  for (const Operand operand : {Operand::A, Operand::B}) {
    const Use& use = uses_.at({&dot, operand});
    if (use.own && use.own->buffer.start && !use.held_at) touch(*use.own, false);
  }
}

void Operands::end_reading(const Op& op) {
  for (const Op* dot : dots_) {
    if (flights_.issued_since(*dot, op)) begin_reading(*dot);
  }
}

}  // namespace tegula::block
