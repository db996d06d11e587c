#include "block/pipelining/box_reader.hpp"

#include <algorithm>

#include "tensor/copy.hpp"

namespace tegula::block::pipelining {
namespace {

Value* thread_of(Stager& stager, int threads) {
  return stager.binary(Opcode::And, stager.builder.special(ir::SpecialRegister::ThreadX),
                       threads - 1);
}

/// A thread takes the same 16 bytes of every so many rows, which costs an addition and a comparison
/// each. The general way computes each address and mask afresh, and holds a producer back.
void copy_box(Stager& stager, const Tile& tile, const Box& box, Value* start, int threads) {
  ir::Builder& builder = stager.builder;
  const auto narrow = [&](Value* number) { return builder.promote(number, Scalar::I32); };
  const auto& [inner, outer] = box.sides;
  const int64_t row_bytes = tile.layout.row_bytes, bytes = tile.type.bytes();
  const int64_t across = row_bytes / kGranule, down = threads / across;
  Value* thread = thread_of(stager, threads);
  Value* row = stager.binary(Opcode::FloorDiv, thread, across);
  Value* byte =
      stager.binary(Opcode::Mul, stager.binary(Opcode::FloorMod, thread, across), kGranule);

  BoxReader reader(stager, box);
  Value* pitch = reader.pitch([&](Value* scalar) { return stager.map(scalar); });
  Value* from = builder.pointer_add(reader.element(box.access->operands[0]), byte);
  from = builder.pointer_add(from,
                             builder.binary(Opcode::Mul, builder.promote(row, Scalar::I64), pitch));
  // The swizzle repeats every 8 rows, of which a single warp may cover only 4.
  const auto target = [&](int64_t first) {
    Value* own = stager.binary(Opcode::Add, stager.binary(Opcode::Mul, thread, kGranule),
                               first % 8 * row_bytes);
    return stager.advance(builder.pointer_add(start, builder.swizzle(own, tile.swizzle())),
                          first / 8 * 8 * row_bytes);
  };
  Value* exists = down > outer.length ? stager.binary(Opcode::Lt, row, outer.length) : nullptr;
  // The places that this thread's first piece would have if the box ended where the mask does.
  Value* late_row = builder.binary(Opcode::Add, row, narrow(reader.cut(outer)));
  Value* late_byte = builder.binary(Opcode::Add, byte,
                                    stager.binary(Opcode::Mul, narrow(reader.cut(inner)), bytes));
  const bool is_masked = !box.conditions.empty() || !inner.limits.empty() || !outer.limits.empty();

  for (int64_t panel = 0; panel < inner.length * bytes / row_bytes; ++panel) {
    Value* is_kept = builder.binary(
        Opcode::And, reader.conditions_hold(),
        stager.binary(Opcode::Lt, late_byte, inner.length * bytes - panel * row_bytes));
    Value* place = builder.select(is_kept, late_row, builder.integer(outer.length, Scalar::I32));
    for (int64_t first = 0; first < outer.length; first += down) {
      Value* source = builder.pointer_add(from, stager.binary(Opcode::Mul, pitch, first));
      source = stager.advance(source, panel * row_bytes);
      if (box.wraps) {
        Values coordinates(shape_of(*box.access).rank());
        coordinates[inner.axis] = stager.binary(
            Opcode::Add, stager.binary(Opcode::FloorDiv, byte, bytes), panel * row_bytes / bytes);
        coordinates[outer.axis] = stager.binary(Opcode::Add, row, first);
        source = reader.element(box.access->operands[0], coordinates);
      }
      Value* is_cut =
          builder.binary(Opcode::Le, builder.integer(outer.length - first, Scalar::I32), place);
      tensor::copy_async(builder,
                         {.to = stager.advance(target(first), panel * tile.panel_bytes()),
                          .from = builder.space_cast(source, ir::Space::Global),
                          .bytes = kGranule,
                          .limit = is_masked ? is_cut : nullptr,
                          .predicate = exists},
                         ".cg");
    }
  }
}

}  // namespace

Value* BoxReader::element(Value* block, const Values& coordinates) {
  if (!block->type.is_block()) return stager_.map(block);
  Value*& known = known_[{block, coordinates}];
  if (known) return known;
  const Op& op = *block->op;
  if (op.code == Opcode::Iota) {
    const bool is_first = coordinates.empty() || !coordinates[0];
    return known = is_first ? builder_.integer(0, Scalar::I32) : coordinates[0];
  }
  const auto fold = std::ranges::find(box_.folds, &op, &Fold::op);
  if (fold != box_.folds.end() && coordinates.empty()) return known = element(fold->index, {});
  Values operands;
  for (Value* operand : op.operands) {
    Values inner;
    for (const int axis : coordinates.empty() ? Axes() : result_axes(op, operand).value()) {
      inner.push_back(axis == kNone ? nullptr : coordinates[axis]);
    }
    operands.push_back(element(operand, inner));
  }
  if (is_rearrangement(op.code)) return known = operands[0];
  return known = builder_.emit(op.code, std::move(operands), {block->type.element()}, op.immediate,
                               op.attribute)[0];
}

Value* BoxReader::cut(const Side& side) {
  Value* most = wide(0);
  for (const Limit& limit : side.limits) {
    Value* gap = builder_.binary(Opcode::Sub, first(limit.a), first(limit.b));
    Value* excess = builder_.binary(Opcode::Add, gap, wide(side.length - limit.inclusive));
    most = builder_.binary(Opcode::Max, most, stager_.clamp(excess, 0, side.length));
  }
  return most;
}

Value* BoxReader::pitch(const std::function<Value*(Value*)>& scalar) {
  Value* sum = wide(0);
  for (const Monomial& term : box_.sides[1].stride) {
    Value* product = wide(term.factor);
    for (Value* factor : term.scalars) {
      product =
          builder_.binary(Opcode::Mul, product, builder_.promote(scalar(factor), Scalar::I64));
    }
    sum = builder_.binary(Opcode::Add, sum, product);
  }
  return sum;
}

Value* BoxReader::conditions_hold() {
  Value* all = builder_.boolean(true);
  for (Value* condition : box_.conditions)
    all = builder_.binary(Opcode::And, all, element(condition));
  return all;
}

Value* BoxReader::guards_hold() {
  Value* all = builder_.boolean(true);
  const auto require = [&](Value* a, Value* b) {
    all = builder_.binary(Opcode::And, all, builder_.binary(Opcode::Le, a, b));
  };
  for (const Guard& guard : box_.guards) {
    if (guard.min > INT64_MIN) require(wide(guard.min), first(guard.value));
    if (guard.max < INT64_MAX) require(first(guard.value), wide(guard.max));
  }
  return all;
}

void copy_by_hand(Stager& stager, const Tile& tile, Value* start, int64_t first_panel,
                  int64_t panels, int threads) {
  ir::Builder& builder = stager.builder;
  const Op& access = *tile.access;
  const auto& [inner, outer] = tile.box.value().sides;
  const int64_t width = tile.layout.row_bytes / tile.type.bytes();
  Op* loop = builder.open_for(thread_of(stager, threads),
                              builder.integer(panels * width * outer.length, Scalar::I32),
                              builder.integer(threads, Scalar::I32), 1);
  builder.enter(loop, 0);
  Value* index = loop->arguments[0];
  Value* line = stager.binary(Opcode::FloorDiv, index, width);
  Value* panel =
      stager.binary(Opcode::Add, stager.binary(Opcode::FloorDiv, line, outer.length), first_panel);
  Values coordinates(shape_of(access).rank());
  coordinates[inner.axis] = builder.binary(Opcode::Add, stager.binary(Opcode::Mul, panel, width),
                                           stager.binary(Opcode::FloorMod, index, width));
  if (outer.axis != kNone)
    coordinates[outer.axis] = stager.binary(Opcode::FloorMod, line, outer.length);

  BoxReader reader(stager, *tile.box);
  Value* offset =
      builder.swizzle(stager.binary(Opcode::Mul, index, tile.type.bytes()), tile.swizzle());
  Value* shared = builder.pointer_add(start, offset);
  Value* global = reader.element(access.operands[0], coordinates);
  Value* mask = reader.element(access.operands[1], coordinates);
  const Type type = tile.type.element();
  const auto load = [&](Value* pointer, Value* predicate) {
    return builder.emit(Opcode::Load, {pointer, predicate, builder.constant(type, 0)}, {type}, 0,
                        ir::attach(ir::Access()))[0];
  };
  Value* always = builder.boolean(true);
  builder.emit(Opcode::Store,
               access.code == Opcode::BlockStore ? Values{global, mask, load(shared, always)}
                                                 : Values{shared, always, load(global, mask)},
               {}, 0, ir::attach(ir::Access()));
  builder.leave();
  builder.enter(loop, 1);
  builder.leave();
  if (builder.target().hopper()) stager.intrinsic("fence_proxy_async");
}

void copy_async(Stager& stager, const Tile& tile, Value* start, int threads) {
  if (tile.box) {
    const auto fast = [&] { copy_box(stager, tile, *tile.box, start, threads); };
    if (tile.box->guards.empty()) return fast();
    return stager.branch(BoxReader(stager, *tile.box).guards_hold(), fast, [&] {
      copy_by_hand(stager, tile, start, 0, tile.panels(), threads);
      // Now any one thread can announce all these stores.
      stager.builder.emit(Opcode::Barrier, {}, {});
    });
  }
  Value *pointers = stager.map(tile.access->operands[0]),
        *mask = stager.map(tile.access->operands[1]);
  stager.builder.emit(Opcode::CopyAsync,
                      {start, stager.as_tile(tile, pointers),
                       mask->type.is_block() ? stager.as_tile(tile, mask) : mask},
                      {}, tile.type.bytes(), ir::attach(tile.layout));
}

}  // namespace tegula::block::pipelining
