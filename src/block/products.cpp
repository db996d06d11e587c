#include "block/products.hpp"

namespace tegula::block {

Placement accumulator_placement(const Op& dot, ir::Target, int thread_bits) {
  return spread(first_bits(dot.result()->type.shape.bits()), 0, thread_bits);
}

std::optional<Placement> operand_placement(const Op&, int, ir::Target, int) { return std::nullopt; }

void Products::lower(const Op& op) {
  lowering_.builder.fail(concat('`', info(op.code).name, "` cannot be compiled yet"));
}

void Products::after(const Op&) {}
bool Products::is_pinned(const Value*) const { return false; }
void Products::hand_over(const Value*, Value*) {}
void Products::take_over(const Value*) {}

}  // namespace tegula::block
