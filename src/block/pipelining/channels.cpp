#include "block/pipelining/channels.hpp"

#include <algorithm>

namespace tegula::block::pipelining {
namespace {

constexpr int kMostRegisters = 240, kRegisterStep = 8;
/// The assembler wants a thread to start with room for a wgmma's sums, and so many more.
constexpr int kWidestSums = 128, kBesideSums = 32;
constexpr int kMostBlocks = 3, kMostConsumerWarps = 16;
constexpr int kLeastDepth = 2, kGoodDepth = 3, kMostDepth = 8;
constexpr int64_t kBarrierBytes = 16, kSmallestStore = 2048;

int stages_asked(const Survey& survey) {
  int most = 0;
  for (const Op* op : survey.ops) {
    if (!survey.is_product_loop(*op)) continue;
    const int own = stages_of(*op);
    most = std::max(most, own ? own : survey.options.stages);
  }
  return most;
}

class Planner {
 public:
  Planner(Survey& survey, int64_t reserved)
      : survey_(survey), forms_(survey), reserved_(reserved), plan_{Slice(survey)} {}

  std::optional<Channels> plan() && {
    find_tiles();
    if (plan_.slice.carries_blocks() || !find_gates()) return std::nullopt;
    std::erase_if(tiles_, [this](const Tile& tile) { return plan_.slice.contains(*tile.access); });
    for (Tile& tile : tiles_) add_to_channel(std::move(tile));
    for (Channel& channel : plan_.channels) assign_ring(channel);
    if (std::ranges::none_of(plan_.rings, &Ring::runs_ahead)) return std::nullopt;
    find_stores();
    for (plan_.blocks = kMostBlocks; plan_.blocks > 0; --plan_.blocks) {
      if (share_registers() && share_memory()) return std::move(plan_);
    }
    plan_.blocks = 1;
    plan_.stores.clear();
    if (share_registers() && share_memory()) return std::move(plan_);
    return std::nullopt;
  }

 private:
  const Op* product_loop_around(const Op& op) const {
    const Op* loop = loop_around(op);
    while (loop && !survey_.has(*loop, Opcode::Dot)) loop = loop_around(*loop);
    return loop && survey_.is_product_loop(*loop) ? loop : nullptr;
  }

  void find_tiles() {
    for (const Op* op : survey_.ops) {
      if (op->code != Opcode::BlockLoad || survey_.synchronises(*op)) continue;
      const auto is_in_the_way = [&](const Op* other) {
        return survey_.may_precede(*other, *op) &&
               (product_loop_around(*other) || !product_loop_around(*op));
      };
      if (!feeds_product(survey_, *op) ||
          std::ranges::any_of(survey_.disturbers(*op), is_in_the_way)) {
        continue;
      }
      std::optional<Tile> tile = find_tile(survey_, forms_, *op, true);
      // A small tile is not worth three more warps in the producer.
      if (!tile || (!tile->by_tma && tile->type.shape.extent(0) == 1)) continue;
      if (plan_.slice.add(*op, std::span(op->operands).first(2)))
        tiles_.push_back(std::move(*tile));
    }
  }

  bool add_gate(const Op* op) {
    for (const Op* around = op; around; around = around->parent->owner) {
      if (around->code == Opcode::Apply) op = around;
    }
    if (std::ranges::count(plan_.gates, op)) return true;
    plan_.gates.push_back(op);
    return !product_loop_around(*op) && plan_.slice.add(*op, {});
  }

  bool find_gates() {
    for (const Tile& tile : tiles_) {
      for (const Op* other : survey_.disturbers(*tile.access)) {
        if (survey_.may_precede(*other, *tile.access) && !add_gate(other)) return false;
      }
    }
    // What both roles load they must find the same, so later writes have to wait too.
    for (size_t i = 0; i < plan_.slice.loads().size(); ++i) {
      for (const Op* other : survey_.disturbers(*plan_.slice.loads()[i])) {
        if (!add_gate(other)) return false;
      }
    }
    return true;
  }

  bool can_join(const Channel& channel, const Op& load, const Op* reader) const {
    const Op& previous = *channel.tiles.back().access;
    const bool both_read_at_once = channel.last_reader == &previous && reader == &load;
    if (previous.parent != load.parent || (channel.last_reader != reader && !both_read_at_once)) {
      return false;
    }
    return std::none_of(survey_.ops.begin() + survey_.start(previous),
                        survey_.ops.begin() + survey_.start(load), [this](const Op* op) {
                          return op->code == Opcode::Dot || is_construct(op->code) ||
                                 std::ranges::count(plan_.gates, op);
                        });
  }

  void add_to_channel(Tile tile) {
    const Op* reader = last_reader(survey_, *tile.access);
    if (plan_.channels.empty() || !can_join(plan_.channels.back(), *tile.access, reader)) {
      plan_.channels.emplace_back();
    }
    plan_.channels.back().last_reader = reader;
    plan_.channels.back().tiles.push_back(std::move(tile));
  }

  void assign_ring(Channel& channel) {
    const Op& load = *channel.tiles[0].access;

    const auto needs_leader = [](const Tile& tile) {
      return tile.by_tma || (tile.box && !tile.box->guards.empty());
    };
    Ring wanted{.bytes = lay_out(channel.tiles).back(),
                .runs_ahead = product_loop_around(load) != nullptr,
                .is_refilled = loop_around(load) != nullptr,
                .has_leader = std::ranges::any_of(channel.tiles, needs_leader),
                .uses_cp_async = !std::ranges::all_of(channel.tiles, &Tile::by_tma)};
    const auto is_apart = [&](const ir::Region* region) {
      return !ir::is_inside(load, *region) && !ir::is_inside(*region->ops[0], *load.parent);
    };
    const auto found = std::ranges::find_if(plan_.rings, [&](const Ring& ring) {
      const auto [least, most] = std::minmax(ring.bytes, wanted.bytes);
      return ring.runs_ahead && wanted.runs_ahead && ring.has_leader == wanted.has_leader &&
             ring.uses_cp_async == wanted.uses_cp_async && most % least == 0 && most <= 4 * least &&
             std::ranges::all_of(ring.regions, is_apart);
    });
    channel.ring = found - plan_.rings.begin();
    if (found == plan_.rings.end()) plan_.rings.push_back(wanted);
    Ring& ring = plan_.rings[channel.ring];
    ring.bytes = std::max(ring.bytes, wanted.bytes);
    ring.regions.push_back(load.parent);
  }

  /// A bulk store ends at some later time, so nothing else may touch its memory or announce it.
  void find_stores() {
    std::vector<Tile> tiles;
    Ops others;
    for (const Op* op : survey_.ops) {
      if (survey_.synchronises(*op)) return;
      std::optional<Tile> tile;
      if (op->code == Opcode::BlockStore && !product_loop_around(*op)) {
        tile = find_tile(survey_, forms_, *op, true);
      }
      if (tile && tile->by_tma && tile->type.shape.extent(0) > 1 &&
          tile->bytes() >= kSmallestStore) {
        tiles.push_back(std::move(*tile));
      } else if (is_global_access(*op)) {
        others.push_back(op);
      }
    }
    for (Tile& tile : tiles) {
      const auto aliases = [&](const Op* other) { return survey_.may_alias(*other, *tile.access); };
      if (std::ranges::none_of(others, aliases)) plan_.stores.push_back(std::move(tile));
    }
  }

  bool share_registers() {
    const auto round = [](int count) { return count / kRegisterStep * kRegisterStep; };
    const int groups = survey_.options.warps / 4;
    int needed = 0, widest = 0;
    for (const Op* op : survey_.ops) {
      if (survey_.is_product_loop(*op)) needed = std::max(needed, survey_.registers_of_loop(*op));
      if (op->code == Opcode::Dot)
        widest = std::max(widest, std::min(survey_.registers_of(op->result()), kWidestSums));
    }
    const int at_start = round(kRegisterFile / kWarpgroup / (groups + 1) / plan_.blocks);
    plan_.registers = {};
    if (at_start > kMostRegisters) return true;
    if (plan_.blocks > 1 && at_start < widest + kBesideSums) return false;
    const int pool = at_start * (groups + 1);
    const int least = plan_.uses_cp_async() ? 40 : 24, ample = plan_.uses_cp_async() ? 88 : 56;
    int producer = std::min(ample, at_start);
    const auto consumer = [&] {
      return std::min(round((pool - producer) / groups), kMostRegisters);
    };
    while (producer > least && consumer() < needed + 4 * kRegisterStep) producer -= kRegisterStep;
    plan_.registers = {consumer(), producer};
    // Alone on a multiprocessor, a block with 8 warps gives up next to nothing for its producer.
    return consumer() >= needed || (plan_.blocks == 1 && groups <= 2);
  }

  /// First come the stages that the user asked for, then more room for stores, then more stages.
  bool share_memory() {
    Ops staged;
    for (const Channel& channel : plan_.channels) {
      for (const Tile& tile : channel.tiles) staged.push_back(tile.access);
    }
    for (const Tile& tile : plan_.stores) staged.push_back(tile.access);
    int64_t room = shared_budget(survey_.target, plan_.blocks) -
                   std::max(reserved_, bytes_for_lowering(survey_, staged));
    int64_t per_stage = 0;
    for (const Ring& ring : plan_.rings) {
      if (ring.runs_ahead) per_stage += ring.bytes + kBarrierBytes;
      if (!ring.runs_ahead) room -= ring.bytes + kBarrierBytes;
    }
    const auto depth = [&](int64_t panels) {
      return int(std::min<int64_t>((room - store_bytes(panels)) / per_stage, kMostDepth));
    };
    const int asked = stages_asked(survey_);
    // A lone ring has two slots in use while its product is in flight.
    const bool is_lone = std::ranges::count(plan_.rings, true, &Ring::runs_ahead) == 1;
    if (depth(1) < (plan_.blocks > 1 && is_lone ? std::min(asked, kGoodDepth) : kLeastDepth))
      return false;
    int64_t panels = 1;
    for (const int64_t more : {2, INT32_MAX}) {
      if (depth(more) >= std::min(asked, depth(1))) panels = more;
    }
    plan_.store_bytes = store_bytes(panels);
    for (Ring& ring : plan_.rings) {
      if (ring.runs_ahead) ring.depth = depth(panels);
    }
    return true;
  }

  int64_t store_bytes(int64_t panels) const {
    int64_t most = 0;
    for (const Tile& tile : plan_.stores)
      most = std::max(most, std::min(tile.bytes(), panels * tile.panel_bytes()));
    return most;
  }

  Survey& survey_;
  AffineForms forms_;
  const int64_t reserved_;
  Channels plan_;
  std::vector<Tile> tiles_;
};

}  // namespace

bool Channels::uses_cp_async() const { return std::ranges::any_of(rings, &Ring::uses_cp_async); }

std::optional<Channels> plan_channels(Survey& survey, int64_t reserved) {
  const auto is_large = [&](const Op* op) {
    return survey.is_on_warpgroups(*op) && loop_around(*op);
  };
  if (!survey.target.hopper() || survey.options.warps > kMostConsumerWarps ||
      stages_asked(survey) < kLeastDepth || std::ranges::none_of(survey.ops, is_large)) {
    return std::nullopt;
  }
  return Planner(survey, reserved).plan();
}

}  // namespace tegula::block::pipelining
