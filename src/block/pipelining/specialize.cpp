// Emits a kernel twice under one If: all of it for the consumers, and a slice for the producer.
#include <algorithm>

#include "block/pipelining/box_reader.hpp"
#include "block/pipelining/passes.hpp"
#include "block/pipelining/tensor_copy.hpp"

namespace tegula::block::pipelining {
namespace {

constexpr int64_t kBarrierBytes = 8, kTileAlignment = 1024;
enum BarrierNumber : int { kEveryone, kConsumers, kProducers, kGate };

class Specializer : public Stager {
 public:
  Specializer(const ir::Module& module, const Survey& survey, const Channels& plan)
      : Stager(module),
        survey_(survey),
        plan_(plan),
        consumers_(32 * survey.options.warps),
        producers_(plan.uses_cp_async() ? kWarpgroup : 32),
        slots_(plan.channels.size()) {
    for (size_t number = 0; number < plan.channels.size(); ++number) {
      const std::vector<Tile>& tiles = plan.channels[number].tiles;
      for (size_t i = 0; i < tiles.size(); ++i) members_[tiles[i].access] = {number, i};
      for (const Op* op = tiles[0].access->parent->owner; op; op = op->parent->owner) {
        carriers.insert(op);
      }
    }
  }

 private:
  struct Memory {
    Value *tiles, *full, *empty;
  };

  Value* number(int64_t n) { return builder.integer(n, Scalar::I32); }
  Value* elect() { return intrinsic("elect")[0]; }
  void in_first_warp(const std::function<void()>& body) {
    if (only && producers_ == 32) return body();
    branch(binary(Opcode::Eq, warp_, only ? consumers_ / 32 : 0), body);
  }

  void rewrite_launch(const Op& op) override {
    for (const Channel& channel : plan_.channels) {
      for (const Tile& tile : channel.tiles) {
        if (tile.by_tma) copies_.try_emplace(tile.access, *this, tile);
      }
    }
    for (const Tile& tile : plan_.stores) copies_.try_emplace(tile.access, *this, tile);
    Stager::rewrite_launch(op);
  }

  void rewrite_kernel(const ir::Function& kernel, ir::LaunchShape& shape,
                      ir::LaunchOptions& options) override {
    shape.block[0] = builder.integer(consumers_ + kWarpgroup);
    shape.shared_bytes = nullptr;
    options.min_blocks_per_sm = plan_.blocks;
    options.max_registers = 0;
    allocate();
    builder.site = kernel.site;
    // The shuffle tells the assembler that a warp's lanes agree.
    Value* thread = builder.special(ir::SpecialRegister::ThreadX);
    warp_ = intrinsic("shuffle",
                      {binary(Opcode::Shr, thread, 5), number(0), number(31), number(-1)})[0];
    branch(binary(Opcode::Eq, thread, 0), [this] { initialize(); });
    intrinsic("barrier", {number(kEveryone)});

    const auto play = [&](const Slice* slice, int first, int threads, int barrier) {
      only = slice;
      // The producer starts by waiting for the phase before the first, which counts as over.
      state.clear();
      for (size_t i = 0; i < plan_.rings.size(); ++i) {
        state.insert(state.end(), {word(0), word(slice ? 1 : 0)});
      }
      builder.emit(Opcode::Team, {number(first), number(threads), number(barrier)}, {});
      rewrite_region(kernel.body);
    };
    const auto [consumer, producer] = plan_.registers;
    branch(
        binary(Opcode::Lt, warp_, consumers_ / 32),
        [&] {
          if (consumer) intrinsic("setmaxnreg", {number(consumer)}, nullptr, "inc");
          play(nullptr, 0, consumers_, kConsumers);
        },
        [&] {
          builder.site = kernel.site;
          if (producer) intrinsic("setmaxnreg", {number(producer)}, nullptr, "dec");
          const auto produce = [&] { play(&plan_.slice, consumers_, producers_, kProducers); };
          if (producers_ == kWarpgroup) return produce();
          branch(binary(Opcode::Eq, warp_, consumers_ / 32), produce);
        });
    only = nullptr;
  }

  void allocate() {
    const auto bytes = [&](std::string name, int64_t size, int64_t alignment) {
      return builder.allocate_shared({std::move(name), Scalar::U8, size, alignment});
    };
    for (size_t i = 0; i < plan_.rings.size(); ++i) {
      const Ring& ring = plan_.rings[i];
      const Op& load = *std::ranges::find(plan_.channels, i, &Channel::ring)->tiles[0].access;
      const std::string what = concat("the load", line_of(load));
      const int64_t alignment = std::min(ring.bytes & -ring.bytes, kTileAlignment);
      Value* tiles =
          bytes(concat(ring.depth, " stage(s) of ", what), ring.bytes * ring.depth, alignment);
      Value* full = bytes("the barriers of " + what, 2 * kBarrierBytes * ring.depth, kBarrierBytes);
      memory_.push_back({tiles, full, advance(full, kBarrierBytes * ring.depth)});
    }
    if (plan_.stores.empty()) return;
    store_buffer_ = bytes(concat("the values of the store", line_of(*plan_.stores[0].access)),
                          plan_.store_bytes, kTileAlignment);
  }

  void initialize() {
    for (size_t i = 0; i < plan_.rings.size(); ++i) {
      const Ring& ring = plan_.rings[i];
      const int arrivals = ring.has_leader + (ring.uses_cp_async ? kWarpgroup : 0);
      for (int slot = 0; slot < ring.depth; ++slot) {
        intrinsic("mbarrier_init",
                  {advance(memory_[i].full, slot * kBarrierBytes), number(arrivals)});
        if (!ring.is_refilled) continue;
        intrinsic("mbarrier_init",
                  {advance(memory_[i].empty, slot * kBarrierBytes), number(consumers_ / 32)});
      }
    }
    intrinsic("mbarrier_init_fence");
    for (const Op* op : survey_.ops) {
      const auto copy = copies_.find(op);
      if (copy != copies_.end()) intrinsic("prefetch_tensormap", {builder.use(copy->second.map())});
    }
  }

  void rewrite(const Op& op) override {
    around(op, [&] {
      if (const auto member = members_.find(&op); member != members_.end()) {
        return load(member->second.first, member->second.second);
      }
      if (skips(op)) return;
      const auto tile = std::ranges::find(plan_.stores, &op, &Tile::access);
      tile == plan_.stores.end() ? Stager::rewrite(op) : store(*tile);
    });
  }

  void rewrite_construct(const Op& op) override {
    around(op, [&] { Stager::rewrite_construct(op); });
  }

  void around(const Op& op, const std::function<void()>& body) {
    const bool is_gate = std::ranges::count(plan_.gates, &op);
    const auto meet = [&] {
      intrinsic("barrier", {number(kGate), number(consumers_ + producers_)});
    };
    if (is_gate && !plan_.slice.loads().empty()) meet();
    body();
    if (!builder.reachable()) return;
    if (is_gate && !only && !copies_.empty()) intrinsic("fence_proxy_async");
    if (is_gate) meet();
    for (size_t i = 0; i < plan_.channels.size(); ++i) {
      if (plan_.channels[i].last_reader == &op) release(i);
    }
  }

  void before_jump(const Op& jump) override {
    for (size_t i = 0; i < plan_.channels.size(); ++i) {
      const Op& load = *plan_.channels[i].tiles[0].access;
      const bool is_held = survey_.start(load) < survey_.start(jump) &&
                           survey_.start(jump) <= survey_.end(*plan_.channels[i].last_reader);
      if (is_held && survey_.contains(*jump.target, load)) release(i);
    }
  }

  /// Copies need the block's shared memory, and so a thread that keeps the block alive.
  void rewrite_return(const Op& op) override {
    if (builder.in_kernel() && only && producers_ == kWarpgroup) intrinsic("cp_async_wait_all");
    if (builder.in_kernel() && !only && store_buffer_) {
      intrinsic("cp_async_bulk_wait_group", {number(0)}, nullptr, "read");
    }
    Stager::rewrite_return(op);
  }

  void load(size_t number, size_t member) {
    const Channel& channel = plan_.channels[number];
    const Ring& ring = plan_.rings[channel.ring];
    const Memory& memory = memory_[channel.ring];
    const Tile& tile = channel.tiles[member];
    Value *&slot = state[2 * channel.ring], *&phase = state[2 * channel.ring + 1];
    Value* full = element(memory.full, slot, kBarrierBytes);
    Value* start = advance(element(memory.tiles, slot, ring.bytes), lay_out(channel.tiles)[member]);
    const bool is_last = member + 1 == channel.tiles.size();
    slots_[number] = slot;

    if (!only) {
      if (member == 0) intrinsic("mbarrier_wait", {full, phase});
      read(tile, start);
    } else {
      if (member == 0 && ring.is_refilled) {
        const auto wait = [&] {
          intrinsic("mbarrier_wait", {element(memory.empty, slot, kBarrierBytes), phase});
        };
        // A warp that has no part in filling a slot could miss one of its phases.
        ring.uses_cp_async ? wait() : in_first_warp(wait);
      }
      if (tile.by_tma)
        in_first_warp([&] {
          copies_.at(tile.access).aim();
          copies_.at(tile.access).load(start, full);
        });
      if (!tile.by_tma) copy_async(*this, tile, start, producers_);
      if (is_last && ring.uses_cp_async)
        intrinsic("cp_async_mbarrier_arrive", {full}, nullptr, "noinc");
      if (is_last && ring.has_leader)
        in_first_warp([&] { intrinsic("mbarrier_arrive", {full}, elect()); });
    }
    if (!is_last) return;
    slot = ring.depth == 1 ? slot : next_slot(slot, ring.depth);
    phase = builder.select(binary(Opcode::Eq, slot, 0), binary(Opcode::Xor, phase, 1), phase);
  }

  void release(size_t channel) {
    const size_t ring = plan_.channels[channel].ring;
    if (only || !plan_.rings[ring].is_refilled) return;
    // An arrival does not wait for the loads before it, and TMA has been seen to overtake them.
    const auto is_finished = [this](const Tile& tile) {
      return feeds_only_warpgroups(survey_, tile.access->result());
    };
    if (plan_.rings[ring].has_leader &&
        !std::ranges::all_of(plan_.channels[channel].tiles, is_finished)) {
      intrinsic("fence_proxy_async", {}, nullptr, "shared::cta");
    }
    intrinsic("sync_warp", {number(-1)});
    intrinsic("mbarrier_arrive", {element(memory_[ring].empty, slots_[channel], kBarrierBytes)},
              binary(Opcode::Eq, builder.special(ir::SpecialRegister::Lane), 0));
  }

  /// Whether an earlier bulk store that is still on its way may write what this one does.
  bool may_overtake(const Tile& tile) const {
    const Op& first = *plan_.stores[0].access;
    if (tile.access == &first) return true;
    return std::ranges::any_of(plan_.stores, [&](const Tile& other) {
      return other.access->parent != first.parent ||
             (&other != &tile && survey_.may_alias(*other.access, *tile.access));
    });
  }

  /// The whole tile at once if there is room, else panel by panel through buffers that take turns.
  void store(const Tile& tile) {
    TensorCopy& copy = copies_.at(tile.access);
    const int64_t pieces = tile.bytes() <= plan_.store_bytes ? 1 : tile.panels();
    const int64_t buffers = std::min(pieces, plan_.store_bytes / tile.panel_bytes());
    const int axis = tile.layout.last_is_contiguous;
    std::vector<int64_t> extents = tile.type.shape.extents();
    extents[axis] /= pieces;
    Value* values = as_tile(tile, map(tile.access->operands[2]));
    const bool is_first = &tile == plan_.stores.data() && !loop_around(*tile.access);

    copy.aim();
    for (int64_t piece = 0; piece < pieces; ++piece) {
      if (piece == 0 ? !is_first : piece >= buffers) {
        intrinsic("cp_async_bulk_wait_group", {number(piece == 0 ? 0 : buffers - 1)}, nullptr,
                  piece == 0 && may_overtake(tile) ? "" : "read");
        builder.emit(Opcode::Barrier, {}, {});
      }
      Value* start = advance(store_buffer_, piece % buffers * tile.panel_bytes());
      Value* part = builder.block(Opcode::Slice, {values}, tile.type.with(Shape(extents)),
                                  piece * extents[axis] << tile.type.shape.first_bit(axis));
      builder.emit(Opcode::SharedStore, {start, part}, {}, 0, ir::attach(tile.layout));
      intrinsic("fence_proxy_async", {}, nullptr, "shared::cta");
      builder.emit(Opcode::Barrier, {}, {});
      in_first_warp([&] {
        copy.store(start, piece, tile.panels() / pieces);
        intrinsic("cp_async_bulk_commit_group");
      });
    }
  }

  const Survey& survey_;
  const Channels& plan_;
  const int consumers_, producers_;
  /// For a staged load, its channel and its place there.
  std::unordered_map<const Op*, std::pair<size_t, size_t>> members_;
  std::unordered_map<const Op*, TensorCopy> copies_;
  std::vector<Memory> memory_;  ///< by ring; `state` has the slot and the phase of each
  Values slots_;                ///< by channel, the one that it last took
  Value *warp_ = nullptr, *store_buffer_ = nullptr;
};

}  // namespace

bool is_release(const Op& op) {
  return op.code == Opcode::Instruction && op.get<ir::Instruction>().name == "mbarrier_arrive";
}

ir::ModulePointer specialize(const ir::Module& module, const Survey& survey, const Channels& plan) {
  return Specializer(module, survey, plan).run();
}

}  // namespace tegula::block::pipelining
