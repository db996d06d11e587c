// The base of the passes that send tiles through shared memory, and run a slice on its own.
#pragma once

#include "block/pipelining/slice.hpp"
#include "block/pipelining/tile.hpp"

namespace tegula::block::pipelining {

class Stager : public ir::Rewriter {
 public:
  using Rewriter::binary;
  using Rewriter::builder;
  using Rewriter::map;

  /// Counters and offsets are unsigned, so that they stay narrow.
  Value* word(int64_t number) { return builder.integer(number, Scalar::U32); }
  Value* advance(Value* pointer, int64_t bytes) {
    return builder.pointer_add(pointer, builder.integer(bytes));
  }
  /// The address of element `index` of an array.
  Value* element(Value* start, Value* index, int64_t bytes) {
    return builder.pointer_add(start, builder.binary(Opcode::Mul, index, word(bytes)));
  }
  Value* clamp(Value* number, int64_t min, int64_t max) {
    return binary(Opcode::Max, binary(Opcode::Min, number, max), min);
  }
  /// A block of an access, in the shape of its tile.
  Value* as_tile(const Tile& tile, Value* block);
  Values intrinsic(std::string_view name, const Values& operands = {}, Value* predicate = nullptr,
                   const std::string& modifier = "");
  /// Adds an If. Either function may be empty.
  void branch(Value* condition, const std::function<void()>& then,
              const std::function<void()>& otherwise = {});

 protected:
  using Rewriter::Rewriter;

  /// Whether an operation is left out, because only a slice is being copied.
  bool skips(const Op& op) const { return only && !only->contains(op); }
  /// The slot that comes after `slot` in a ring.
  Value* next_slot(Value* slot, int depth);

  /// Gives a load its result, from a tile that has arrived.
  void read(const Tile& tile, Value* start);

  void rewrite_construct(const Op& op) override;
  void begin_region(const Op& construct, int region) override;
  Values send(const Op& construct, Edge edge, ValueSpan targets, ValueSpan sources) override;
  void receive(const Op& construct, Edge edge, ValueSpan targets, ValueSpan received) override;

  const Slice* only = nullptr;
  /// Variables of the pass's own, which it may change inside `carriers`.
  Values state;
  std::unordered_set<const Op*> carriers;

 private:
  std::unordered_map<const Op*, Values> entry_states_;
};

}  // namespace tegula::block::pipelining
