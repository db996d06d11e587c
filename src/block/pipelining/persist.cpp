// Lets a block run many programs, so that one's loads overlap the end of the one before.
#include <algorithm>

#include "block/pipelining/passes.hpp"

namespace tegula::block::pipelining {
namespace {

using ir::SpecialRegister;

/// The axis of a program's index or of the grid's size, counted from `x`; kNone for anything else.
int axis_from(const Op& op, SpecialRegister x) {
  const int64_t axis = op.immediate - int(x);
  return op.code == Opcode::Special && axis >= 0 && axis < 3 ? int(axis) : kNone;
}

class Persister : public ir::Rewriter {
 public:
  Persister(const ir::Module& module, int64_t blocks) : Rewriter(module), blocks_(blocks) {}

 private:
  /// The axes are merged into x if their product fits there. Else only x is shared out, and a grid
  /// that cannot be launched is refused in the usual words.
  void rewrite_launch(const Op& op) override {
    constexpr std::array<int64_t, 3> kLargest{INT32_MAX, 65535, 65535};
    Value *is_valid = builder.boolean(true), *all = builder.integer(1);
    for (int axis = 0; axis < 3; ++axis) {
      grid_[axis] = map(op.operands[ir::kGrid + axis]);
      Value* size = binary(Opcode::Max, binary(Opcode::Min, grid_[axis], kLargest[axis]), 1);
      is_valid =
          builder.binary(Opcode::And, is_valid, builder.binary(Opcode::Eq, size, grid_[axis]));
      all = builder.binary(Opcode::Mul, all, size);
      sizes_[axis] = builder.promote(size, Scalar::I32);
    }
    Value* merges = builder.binary(Opcode::And, is_valid, binary(Opcode::Le, all, INT32_MAX));
    count_ = builder.select(merges, builder.saturate(all), sizes_[0]);
    Value* blocks = builder.promote(binary(Opcode::Min, count_, blocks_), Scalar::I64);
    grid_[0] = builder.select(is_valid, blocks, grid_[0]);
    for (const int axis : {1, 2})
      grid_[axis] = builder.select(merges, builder.integer(1), grid_[axis]);
    Rewriter::rewrite_launch(op);
  }

  void rewrite_kernel(const ir::Function& kernel, ir::LaunchShape& shape,
                      ir::LaunchOptions&) override {
    shape.grid = grid_;
    loop_ = builder.open_for(builder.special(SpecialRegister::BlockX), builder.use(count_),
                             builder.special(SpecialRegister::GridDimX), 1);
    builder.enter(loop_, 0);
    Value* rest = loop_->arguments[0];
    for (int axis = 0; axis < 3; ++axis) {
      Value* index = axis < 2 ? builder.binary(Opcode::FloorMod, rest, sizes_[axis]) : rest;
      // One of the two is 0.
      Value* unmerged = builder.special(SpecialRegister(int(SpecialRegister::BlockX) + axis));
      indices_[axis] = axis == 0 ? index : builder.binary(Opcode::Max, index, unmerged);
      rest = builder.binary(Opcode::FloorDiv, rest, sizes_[axis]);
    }
    rewrite_region(kernel.body);
    builder.leave();
    builder.enter(loop_, 1);
    builder.leave();
  }

  void rewrite(const Op& op) override {
    if (const int axis = axis_from(op, SpecialRegister::BlockX); axis != kNone) {
      return set(op.result(), indices_[axis]);
    }
    if (const int axis = axis_from(op, SpecialRegister::GridDimX); axis != kNone) {
      return set(op.result(), builder.use(sizes_[axis]));
    }
    Rewriter::rewrite(op);
  }

  void rewrite_return(const Op& op) override {
    if (!builder.in_kernel()) return Rewriter::rewrite_return(op);
    builder.next_turn(loop_);
  }

  const int64_t blocks_;
  std::array<Value*, 3> sizes_{}, grid_{}, indices_{};
  Value* count_ = nullptr;
  Op* loop_ = nullptr;
};

}  // namespace

bool can_persist(const Survey& survey) {
  if (survey.options.cooperative) return false;
  Slice control(survey);
  for (const Op* op : survey.ops) {
    const bool talks = survey.synchronises(*op) || op->code == Opcode::Print ||
                       (op->code == Opcode::BlockAtomic && survey.live(op->result()));
    if (talks) return false;
    if (!survey.is_product_loop(*op)) continue;
    const size_t bounds = op->operands.size() - op->carried().size();
    if (loop_around(*op) || !survey.is_plain_loop(*op) ||
        !control.add(*op, std::span(op->operands).first(bounds))) {
      return false;
    }
  }
  // The hardware deals out uneven work better than a fixed share does.
  return std::ranges::none_of(survey.ops, [&](const Op* op) {
    return axis_from(*op, SpecialRegister::BlockX) != kNone && control.contains(*op);
  });
}

ir::ModulePointer persist(const ir::Module& module, int64_t blocks) {
  return Persister(module, blocks).run();
}

}  // namespace tegula::block::pipelining
