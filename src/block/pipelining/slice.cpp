#include "block/pipelining/slice.hpp"

#include <algorithm>

namespace tegula::block::pipelining {

bool Slice::add(const Op& op, ValueSpan values) {
  Slice grown = *this;
  grown.need_path(op);
  for (const Value* value : values) grown.need(value);
  for (const Op* other : survey_->ops) {
    const bool may_come_first = survey_->start(*other) < survey_->start(op);
    if (other->code == Opcode::Return && !loop_ && may_come_first) grown.need_path(*other);
    // An assertion may be all that keeps a load within its tensor.
    if (other->code == Opcode::Check &&
        (loop_ ? survey_->contains(*loop_, *other) : survey_->may_precede(*other, op))) {
      grown.need(*other);
    }
  }
  while (!grown.pending_.empty() && !grown.failed_) {
    const Value* value = grown.pending_.back();
    grown.pending_.pop_back();
    if (value->op != loop_) grown.need(*value->op);
    const Values sources = ir::incoming(value);
    for (const Value* source : sources) grown.need(source);
    grown.carries_blocks_ |= !sources.empty() && value->type.is_block();
  }
  if (grown.failed_) return false;
  *this = std::move(grown);
  return true;
}

void Slice::need(const Value* value) {
  if (!value->op || (loop_ && !survey_->contains(*loop_, *value->op))) return;
  if (values_.insert(value).second) pending_.push_back(value);
}

void Slice::need_path(const Op& op) {
  if (const Op* owner = op.parent->owner; owner && owner != loop_) need(*owner);
}

bool Slice::can_repeat(const Op& op) const {
  if (op.code == Opcode::BlockLoad) return !ir::effects(op).writes;
  if (op.code == Opcode::Check) return true;
  if (op.code == Opcode::Apply) return op.get<ir::Application>().kind == ir::Application::Kind::Map;
  return ir::effects(op).none() && op.code != Opcode::Take && op.code != Opcode::Histogram;
}

void Slice::need(const Op& op) {
  if (!ops_.insert(&op).second) return;
  failed_ |= !can_repeat(op);
  if (op.code == Opcode::BlockLoad) loads_.push_back(&op);
  need_path(op);
  const size_t handed_on = is_construct(op.code) ? op.carried().size() : 0;
  for (size_t i = 0; i + handed_on < op.operands.size(); ++i) need(op.operands[i]);
  if (op.code == Opcode::Apply) {
    for (const Value* given : op.exits[0]->operands) need(given);
  }
  // Every way out of a construct, or back to its start, has a say in what runs next.
  for (const Op* inner : survey_->contents(op)) {
    const bool leaves = inner->target && survey_->contains(*inner->target, op);
    if (leaves || inner->code == Opcode::Return) need_path(*inner);
  }
}

}  // namespace tegula::block::pipelining
