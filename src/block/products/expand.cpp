// Rewrites the Dots that no one instruction computes as several that one does.
#include <algorithm>
#include <bit>
#include <cmath>

#include "block/products.hpp"
#include "block/products/scheme.hpp"

namespace tegula::block {
namespace {

using Precision = ir::Product::Precision;

bool is_fp8(Type type) { return type.is_float() && type.bits() == 8; }

int64_t depth_of(const Value* a) { return a->type.shape.extent(a->type.shape.rank() - 1); }

bool is_split(const Op& dot) {
  const Precision precision = dot.get<ir::Product>().precision;
  return dot.operands[0]->type.scalar == Scalar::F32 && precision != Precision::Ieee &&
         precision != Precision::Tf32;
}

/// Whether the tensor cores take these factors as they are, if they take their shapes.
bool has_usable_factors(const Op& dot, ir::Target target) {
  const Type a = dot.operands[0]->type.element(), b = dot.operands[1]->type.element();
  if (is_fp8(a) && is_fp8(b))
    return target.sm >= tensor::input_of(a.scalar).warp_sm &&
           depth_of(dot.operands[0]) >= full_depth(a);
  return a == b || (a.is_integer() && b.is_integer() && a.bits() == b.bits());
}

/// The type in which the sums are made.
Type working_type(const Op& dot) {
  const Type sum = dot.result()->type.element(), a = dot.operands[0]->type.element();
  if (!sum.is_float()) return sum.bits() < 32 ? Scalar::I32 : sum;
  if (a == Scalar::F64) return a;
  const bool has_half_sums = a == Scalar::F16 && dot.operands[1]->type.scalar == Scalar::F16 &&
                             depth_of(dot.operands[0]) >= 8;
  return sum == Scalar::F64 || (sum == Scalar::F16 && has_half_sums) ? sum : Scalar::F32;
}

bool is_summed_in_parts(const Op& dot) {
  const int limit = dot.get<ir::Product>().imprecise_depth;
  return is_fp8(dot.operands[0]->type) && limit > 0 && limit <= depth_of(dot.operands[0]);
}

bool needs_expansion(const Op& op, ir::Target target) {
  return op.code == Opcode::Dot &&
         (is_split(op) || !has_usable_factors(op, target) || is_summed_in_parts(op) ||
          working_type(op) != op.result()->type.element());
}

class Expander : public ir::Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  void rewrite(const Op& op) override {
    if (!needs_expansion(op, source.target)) return Rewriter::rewrite(op);
    product_ = {.precision = op.get<ir::Product>().precision,
                .asynchronous = op.get<ir::Product>().asynchronous};
    Value *a = map(op.operands[0]), *b = map(op.operands[1]);
    Value* sums = builder.promote(map(op.operands[2]), working_type(op));
    if (!has_usable_factors(op, source.target)) {
      const Type common = is_fp8(a->type) && is_fp8(b->type)
                              ? Scalar::F16
                              : ir::common_type(a->type.scalar, b->type.scalar);
      sums = dot(builder.promote(a, common), builder.promote(b, common), sums);
    } else if (is_split(op)) {
      sums = by_terms(a, b, sums);
    } else if (is_summed_in_parts(op)) {
      sums = by_parts(a, b, sums, op.get<ir::Product>().imprecise_depth);
    } else {
      sums = dot(a, b, sums);
    }
    set(op.result(), builder.promote(sums, op.result()->type));
  }

  Value* dot(Value* a, Value* b, Value* sums) {
    return builder.emit(Opcode::Dot, {a, b, sums}, {sums->type}, 0, ir::attach(product_))[0];
  }

  Value* zeros(Type type) {
    return builder.block(Opcode::Broadcast, {builder.constant(type, 0)}, type);
  }

  Value* slice(Value* block, int axis, int64_t first, int64_t count) {
    std::vector<int64_t> extents = block->type.shape.extents();
    extents[axis] = count;
    return builder.block(Opcode::Slice, {block}, block->type.with(Shape(extents)),
                         first << block->type.shape.first_bit(axis));
  }

  /// The tensor cores' sums of 8-bit floats keep only about 14 bits.
  Value* by_parts(Value* a, Value* b, Value* sums, int limit) {
    const int last = a->type.shape.rank() - 1;
    const int64_t count = std::max<int64_t>(std::bit_floor(unsigned(limit)), full_depth(a->type));
    for (int64_t first = 0; first < depth_of(a); first += count) {
      Value* part =
          dot(slice(a, last, first, count), slice(b, last - 1, first, count), zeros(sums->type));
      sums = builder.binary(Opcode::Add, sums, part);
    }
    return sums;
  }

  Value* is_below(Value* x, double bound) {
    return builder.binary(Opcode::Lt, builder.unary(Opcode::Abs, x),
                          builder.real(bound, Scalar::F32));
  }

  /// Rounds to nearest, except where that could give an infinity or lose a NaN.
  Value* to_tf32(Value* x) {
    Value* bits = builder.bitcast(x, Scalar::U32);
    Value* raised = builder.select(is_below(x, 0x1p127), binary(Opcode::Add, bits, 0x1000), bits);
    return builder.bitcast(binary(Opcode::And, raised, 0xFFFFE000), Scalar::F32);
  }

  /// Narrow numbers whose sum is nearly `x`, the largest first.
  Values terms(Value* x, int count) {
    Values found;
    for (int i = 0; i < count; ++i) {
      if (i > 0) x = builder.binary(Opcode::Sub, x, builder.promote(found.back(), Scalar::F32));
      found.push_back(product_.precision == Precision::Tf32 ? to_tf32(x)
                                                            : builder.convert(x, Scalar::BF16));
    }
    return found;
  }

  Value* by_terms(Value* a, Value* b, Value* sums) {
    const int count = product_.precision == Precision::Bf16x6 ? 3 : 2;
    product_.precision =
        product_.precision == Precision::Tf32x3 ? Precision::Tf32 : Precision::Ieee;
    const Values left = terms(a, count), right = terms(b, count);
    Value* small = zeros(Type(Scalar::F32).with(sums->type.shape));
    for (int order = count - 1; order > 0; --order) {
      for (int i = 0; i <= order; ++i) small = dot(left[i], right[order - i], small);
    }
    // An infinite factor makes NaNs of the small terms, and the large ones alone are right.
    small = builder.select(is_below(small, HUGE_VAL), small, builder.real(0, Scalar::F32));
    return builder.binary(Opcode::Add, sums,
                          builder.promote(dot(left[0], right[0], small), sums->type));
  }

  ir::Product product_;
};

}  // namespace

bool has_compound_products(const ir::Module& module) {
  return any_operation(module, [&](const Op& op) { return needs_expansion(op, module.target); });
}

ir::ModulePointer expand_products(const ir::Module& module) { return Expander(module).run(); }

}  // namespace tegula::block
