#include "ptx/control.hpp"

#include <unordered_set>

#include "ir/semantics.hpp"

namespace tegula::ptx {
namespace {

using ir::Opcode;
using ir::Value;

/// The region's one operation, if all that it does is to jump.
const ir::Op* bare_edge(const ir::Region& region) {
  const ir::Op* first = region.ops.front();
  const bool jumps = first->code == Opcode::Exit || first->code == Opcode::Continue;
  return jumps && first->operands.empty() ? first : nullptr;
}

/// The tests of a For. None of them looks at an index past the last, which could have wrapped.
class Counter {
 public:
  /// Sets the index, and leaves for `exhausted` if the range is empty.
  Counter(Writer& out, const ir::Op& loop, Label exhausted)
      : out_(out),
        type_(loop.arguments[0]->type),
        bits_(register_bits(type_)),
        step_(loop.operands[2]),
        index_(out.define(loop.arguments[0])) {
    out.move(bits_, index_, out.raw(loop.operands[0]));
    const Text stop = out.raw(loop.operands[1]);
    out.jump(exhausted, "@!" + (is_fixed() ? begin_fixed(stop) : begin_any(stop)));
  }

  /// Steps the index, and says whether it is still in the range.
  Text advance() {
    Text more;
    if (!is_fixed()) {
      more = out_.compute(1, concat("setp.gt.u", bits_), {distance_, stride_});
      out_.statement(concat("sub.s", bits_), {distance_, distance_, stride_});
    } else if (!is_unit()) {
      more = is_before(limit_);
    }
    out_.statement(concat("add.s", bits_), {index_, index_, out_.raw(step_)});
    return more.empty() ? is_before(limit_) : more;
  }

 private:
  bool is_fixed() const { return step_->is_constant() && step_->bits != 0; }
  bool descends() const { return type_.is_signed() && step_->integer() < 0; }
  bool is_unit() const { return step_->integer() == (descends() ? -1 : 1); }

  Text test(std::string_view relation, const Text& a, const Text& b) {
    return out_.compute(1, concat("setp.", relation, suffix(type_)), {a, b});
  }
  Text is_before(const Text& bound) { return test(descends() ? "gt" : "lt", index_, bound); }

  /// index + step is before `stop` where index is before stop - step, which is clamped to the type.
  Text begin_fixed(const Text& stop) {
    limit_ = stop;
    if (!is_unit()) {
      const uint64_t lowest = type_.is_signed() ? uint64_t{1} << (type_.bits() - 1) : 0;
      const uint64_t edge = ir::wrap(type_, lowest - descends() + step_->bits);
      const Text bound = edge >> 63 && edge << 1 ? concat(int64_t(edge)) : hex(edge);
      limit_ = out_.compute(bits_, (descends() ? "min" : "max") + suffix(type_), {stop, bound});
      limit_ = out_.compute(bits_, concat("sub.s", bits_), {limit_, out_.raw(step_)});
    }
    return is_before(stop);
  }

  /// Counts down the unsigned distance to `stop`. A step of zero makes the range empty.
  Text begin_any(const Text& stop) {
    const Text step = out_.reg(step_), subtract = concat("sub.s", bits_);
    const Text up = test("gt", step, "0");
    Text runs = out_.compute(1, "and.pred", {up, test("lt", index_, stop)});
    distance_ = out_.compute(bits_, subtract, {stop, index_});
    stride_ = step;
    if (!type_.is_signed()) return runs;
    out_.statement(subtract, {distance_, index_, stop}, "@!" + up);
    stride_ = out_.compute(bits_, concat("abs.s", bits_), {step});
    const Text down =
        out_.compute(1, "and.pred", {test("lt", step, "0"), test("gt", index_, stop)});
    return out_.compute(1, "or.pred", {runs, down});
  }

  Writer& out_;
  ir::Type type_;
  int bits_;
  const Value* step_;
  Text index_, limit_, distance_, stride_;
};

}  // namespace

void Control::region(const ir::Region& region) {
  for (const ir::Op* op : region.ops) {
    if (ir::is_construct(op->code)) {
      construct(*op);
    } else if (ir::is_terminator(op->code)) {
      terminator(*op);
    } else {
      straight_(*op);
    }
  }
}

void Control::construct(const ir::Op& op) {
  out_.begin(op.site);
  const Labels labels = labels_[&op] = {out_.label(), out_.label()};
  for (const Value* result : op.results) out_.define(result);
  if (op.code == Opcode::Loop || op.code == Opcode::For) {
    for (const Value* carried : op.carried()) out_.define(carried);
    copy(op.carried(), op.initial());
  }
  if (op.code == Opcode::If) {
    branch(op);
  } else if (op.code == Opcode::For) {
    count(op);
  } else {
    out_.place(labels.next_turn);
    region(op.regions[0]);
  }
  out_.begin(op.site);
  out_.place(labels.end);
}

void Control::branch(const ir::Op& op) {
  for (int side : {1, 0}) {
    if (const ir::Op* edge = bare_edge(op.regions[side])) {
      // `if c: break` is one branch, and so is an `if` with no `else`.
      if (side == 1 && edge->target == &op && bare_edge(op.regions[0])) continue;
      out_.jump(destination(*edge), out_.guard(op.operands[0], side == 0));
      return region(op.regions[1 - side]);
    }
  }
  const Label otherwise = out_.label();
  out_.jump(otherwise, out_.guard(op.operands[0], false));
  region(op.regions[0]);
  out_.place(otherwise);
  region(op.regions[1]);
}

void Control::count(const ir::Op& op) {
  const Label body = out_.label(), exhausted = out_.label();
  Counter counter(out_, op, exhausted);
  out_.place(body);
  if (op.immediate == 1) out_.statement(".pragma \"nounroll\"");
  region(op.regions[0]);
  out_.begin(op.site);
  out_.place(labels_.at(&op).next_turn);
  out_.jump(body, "@" + counter.advance());
  // Where the ways with and without turns meet, the assembler may copy an accumulator. It
  // serialises every wgmma unless that has been waited for by then, so the wait comes twice.
  const ir::Op& next = *op.regions[1].ops.front();
  if (next.code == Opcode::Instruction && next.get<ir::Instruction>().name == "wgmma_wait_group") {
    straight_(next);
  }
  out_.place(exhausted);
  region(op.regions[1]);
}

Label Control::destination(const ir::Op& edge) const {
  const Labels& labels = labels_.at(edge.target);
  return edge.code == Opcode::Exit ? labels.end : labels.next_turn;
}

void Control::terminator(const ir::Op& op) {
  out_.begin(op.site);
  if (op.code == Opcode::Return || op.code == Opcode::Unreachable) return out_.statement("ret");
  copy(op.code == Opcode::Exit ? op.target->results : op.target->carried(), op.operands);
  out_.jump(destination(op));
}

void Control::copy(std::span<Value* const> targets, std::span<Value* const> sources) {
  struct Move {
    int bits;
    Text to, from;
  };
  std::vector<Move> moves;
  std::unordered_set<Text> overwritten;
  for (size_t i = 0; i < targets.size(); ++i) {
    if (sources[i]->is_undefined()) continue;
    Move move{register_bits(targets[i]->type), out_.reg(targets[i]), out_.raw(sources[i])};
    if (move.to == move.from) continue;
    if (overwritten.contains(move.from)) {
      move.from = out_.compute(move.bits, "mov" + bit_suffix(move.bits), {move.from});
    }
    overwritten.insert(move.to);
    moves.push_back(std::move(move));
  }
  for (const Move& move : moves) out_.move(move.bits, move.to, move.from);
}

}  // namespace tegula::ptx
