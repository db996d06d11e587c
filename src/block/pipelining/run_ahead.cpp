// Pipelining with no producer: each turn of a loop starts the loads of a later one.
#include <algorithm>

#include "block/pipelining/box_reader.hpp"
#include "block/pipelining/passes.hpp"

namespace tegula::block::pipelining {
namespace {

constexpr int kMostDepth = 8;
/// From this depth on, one stage is spared for products that outlast their turn.
constexpr int kDepthForOverlap = 4;

struct Pipeline {
  Slice slice;
  std::vector<Tile> tiles;
  std::vector<int64_t> offsets;  ///< of the tiles in a stage, and then its size
  int depth = 0;
  int distance = 0;  ///< in turns
};
using Pipelines = std::unordered_map<const Op*, Pipeline>;

std::optional<Pipeline> plan_loop(Survey& survey, AffineForms& forms, const Op& loop) {
  const auto is_a_loop = [](const Op* op) { return is_loop(*op); };
  if (!survey.is_plain_loop(loop) || loop.arguments[0]->type == Scalar::U64 ||
      std::ranges::any_of(survey.contents(loop), is_a_loop)) {
    return std::nullopt;
  }
  const auto is_disturbed = [&](const Op* load) {
    return survey.synchronises(*load) ||
           std::ranges::any_of(survey.disturbers(*load),
                               [&](const Op* other) { return survey.contains(loop, *other); });
  };
  const int asked = stages_of(loop);
  Pipeline pipeline{.slice = Slice(survey, &loop),
                    .depth = std::min(asked ? asked : survey.options.stages, kMostDepth)};
  for (const Op* op : loop.regions[0].ops) {
    if (op->code != Opcode::BlockLoad || !survey.live(*op) || is_disturbed(op)) continue;
    if (!asked && !feeds_product(survey, *op)) continue;
    std::optional<Tile> tile = find_tile(survey, forms, *op, false);
    Slice grown = pipeline.slice;
    if (!tile || !grown.add(*op, std::span(op->operands).first(2)) ||
        std::ranges::any_of(grown.loads(), is_disturbed)) {
      continue;
    }
    pipeline.slice = std::move(grown);
    pipeline.tiles.push_back(std::move(*tile));
  }
  std::erase_if(pipeline.tiles,
                [&](const Tile& tile) { return pipeline.slice.contains(*tile.access); });
  if (pipeline.tiles.empty() || pipeline.depth < 2) return std::nullopt;
  pipeline.offsets = lay_out(pipeline.tiles);
  return pipeline;
}

/// Loops that are pipelined do not nest, so they all use the same memory.
Pipelines plan_loops(Survey& survey, int64_t reserved) {
  AffineForms forms(survey);
  Pipelines pipelines;
  Ops staged;
  for (const Op* op : survey.ops) {
    std::optional<Pipeline> pipeline = plan_loop(survey, forms, *op);
    if (!pipeline) continue;
    for (const Tile& tile : pipeline->tiles) staged.push_back(tile.access);
    pipelines.emplace(op, std::move(*pipeline));
  }
  const int64_t other = std::max(reserved, bytes_for_lowering(survey, staged));
  const int64_t room = shared_budget(survey.target, 1) - other;
  for (auto& [loop, pipeline] : pipelines) {
    const int64_t stage = pipeline.offsets.back();
    int& depth = pipeline.depth;
    depth = int(std::min<int64_t>(depth, room / stage));
    const bool overlaps = std::ranges::any_of(
        survey.contents(*loop), [&](const Op* op) { return survey.is_on_warpgroups(*op); });
    const auto blocks = [&](int stages) {
      return survey.target.shared_capacity() / (other + stages * stage);
    };
    if (overlaps && depth == kDepthForOverlap - 1 &&
        blocks(depth + 1) >= std::min<int64_t>(blocks(depth), 2))
      ++depth;
    pipeline.distance = depth - (overlaps && depth >= kDepthForOverlap ? 2 : 1);
  }
  std::erase_if(pipelines, [](const auto& entry) { return entry.second.distance < 1; });
  return pipelines;
}

class Runner : public Stager {
 public:
  Runner(const ir::Module& module, const Survey& survey, Pipelines pipelines)
      : Stager(module), survey_(survey), pipelines_(std::move(pipelines)) {
    for (const auto& entry : pipelines_) carriers.insert(entry.first);
  }

 private:
  /// The places in `state`. The carried values of the slice follow, as they are in the turn ahead.
  enum Variable : size_t { kReadSlot, kWriteSlot, kIndex, kCarried };

  void rewrite_kernel(const ir::Function& kernel, ir::LaunchShape& shape,
                      ir::LaunchOptions& options) override {
    ir::Allocation largest{.alignment = 1024};
    for (const Op* op : survey_.ops) {
      const auto found = pipelines_.find(op);
      if (found == pipelines_.end()) continue;
      const Pipeline& pipeline = found->second;
      const int64_t bytes = pipeline.offsets.back() * pipeline.depth;
      if (bytes <= largest.bytes) continue;
      largest.bytes = bytes;
      largest.name = concat(pipeline.depth, " stages of the loads in the loop", line_of(*op));
    }
    stages_ = builder.allocate_shared(std::move(largest));
    shape.shared_bytes = nullptr;
    Stager::rewrite_kernel(kernel, shape, options);
  }

  Value* start_of(size_t tile, Value* slot) {
    return advance(element(stages_, slot, pipeline_->offsets.back()), pipeline_->offsets[tile]);
  }

  Values sliced(ValueSpan values) const {
    Values picked;
    for (size_t i = 0; i < values.size(); ++i) {
      if (pipeline_->slice.contains(loop_->carried()[i])) picked.push_back(values[i]);
    }
    return picked;
  }

  /// Starts the loads of the turn that `state` describes, if there is one, and goes on to the next.
  void load_ahead() {
    const auto wide = [&](Value* value) { return builder.promote(map(value), Scalar::I64); };
    Value *index = state[kIndex], *stop = wide(loop_->operands[1]),
          *step = wide(loop_->operands[2]);
    Value* exists =
        builder.select(binary(Opcode::Lt, step, 0), builder.binary(Opcode::Lt, stop, index),
                       builder.binary(Opcode::Lt, index, stop));
    const Values carried = sliced(loop_->carried());
    const auto body = std::span(loop_->regions[0].ops);

    Op* choice = builder.open_if(exists);
    builder.enter(choice, 0);
    set(loop_->arguments[0], builder.promote(index, loop_->arguments[0]->type));
    for (size_t i = 0; i < carried.size(); ++i) set(carried[i], state[kCarried + i]);
    only = &pipeline_->slice;
    rewrite_operations(body.first(body.size() - 1));
    only = nullptr;
    const Values next = map(sliced(body.back()->operands));
    builder.leave();
    builder.enter(choice, 1);
    builder.leave();

    for (size_t i = 0; i < next.size(); ++i) {
      state[kCarried + i] = builder.merge(choice, next[i]->type, {next[i], state[kCarried + i]});
    }
    intrinsic("cp_async_commit_group");
    state[kWriteSlot] = next_slot(state[kWriteSlot], pipeline_->depth);
    state[kIndex] = builder.binary(Opcode::Add, index, step);
  }

  void fill() {
    // The team may still be reading the stages, or writing what is to be loaded.
    builder.emit(Opcode::Barrier, {}, {});
    state = {word(0), word(0), builder.promote(map(loop_->operands[0]), Scalar::I64)};
    for (Value* initial : sliced(loop_->initial())) state.push_back(map(initial));
    // A loop, since the assembler's time goes with the length of the text.
    Op* turns = builder.open_for(word(0), word(pipeline_->distance), word(1), 1);
    for (Value*& variable : state) variable = builder.carry(turns, variable);
    const Values carried = state;
    builder.enter(turns, 0);
    load_ahead();
    builder.leave();
    for (size_t i = 0; i < carried.size(); ++i) builder.feed(carried[i], {state[i]});
    builder.enter(turns, 1);
    builder.leave();
    for (size_t i = 0; i < carried.size(); ++i) {
      state[i] = builder.merge(turns, carried[i]->type, {carried[i]});
    }
  }

  void rewrite_construct(const Op& op) override {
    const auto found = pipelines_.find(&op);
    if (found == pipelines_.end()) return Stager::rewrite_construct(op);
    loop_ = &op;
    pipeline_ = &found->second;
    fill();
    builder.site = op.site;
    Stager::rewrite_construct(op);
    loop_ = nullptr;
  }

  void begin_region(const Op& construct, int region) override {
    if (&construct != loop_ || region != 0) return;
    intrinsic("cp_async_wait_group", {word(pipeline_->distance - 1)});
    builder.emit(Opcode::Barrier, {}, {});
    Values own = sliced(loop_->carried());
    own.push_back(loop_->arguments[0]);
    const Values now = map(own);
    load_ahead();
    for (size_t i = 0; i < own.size(); ++i) set(own[i], now[i]);
    reading_ = std::exchange(state[kReadSlot], next_slot(state[kReadSlot], pipeline_->depth));
  }

  void before_jump(const Op& jump) override {
    const bool ends_turn = jump.code == Opcode::Continue && jump.target == loop_;
    if (ends_turn && pipeline_->distance == pipeline_->depth - 1 && survey_.target.hopper()) {
      builder.emit(Opcode::DotWait, {}, {});
    }
  }

  void rewrite(const Op& op) override {
    for (size_t i = 0; loop_ && i < pipeline_->tiles.size(); ++i) {
      const Tile& tile = pipeline_->tiles[i];
      if (tile.access != &op) continue;
      return only ? copy_async(*this, tile, start_of(i, state[kWriteSlot]),
                               32 * survey_.options.warps)
                  : read(tile, start_of(i, reading_));
    }
    if (!skips(op)) Stager::rewrite(op);
  }

  const Survey& survey_;
  const Pipelines pipelines_;
  const Op* loop_ = nullptr;  ///< the one that is being copied
  const Pipeline* pipeline_ = nullptr;
  Value *stages_ = nullptr, *reading_ = nullptr;
};

}  // namespace

ir::ModulePointer run_ahead(const ir::Module& module, Survey& survey, int64_t reserved) {
  Pipelines pipelines = plan_loops(survey, reserved);
  return pipelines.empty() ? nullptr : Runner(module, survey, std::move(pipelines)).run();
}

}  // namespace tegula::block::pipelining
