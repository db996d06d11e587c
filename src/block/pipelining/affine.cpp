#include "block/pipelining/affine.hpp"

#include <algorithm>

namespace tegula::block::pipelining {
namespace {

/// These bound recursion, and keep factors and divisors far from overflow.
constexpr int kMostHeight = 200;
constexpr size_t kMostTerms = 16;
constexpr int64_t kLargestFactor = int64_t{1} << 40;
constexpr int64_t kLargestDivisor = int64_t{1} << 20;

int64_t times(int64_t a, int64_t b) { return std::min(a * b, kLargestDivisor); }

void add(Stride& stride, const Monomial& term) {
  const auto same = std::ranges::find(stride, term.scalars, &Monomial::scalars);
  if (same == stride.end()) {
    stride.push_back(term);
  } else {
    same->factor += term.factor;
  }
  std::erase_if(stride, [](const Monomial& each) { return each.factor == 0; });
}

bool is_small(const Affine& form) {
  return form.height <= kMostHeight && form.guards.size() + form.folds.size() <= kMostTerms &&
         std::ranges::all_of(form.strides, [](const Stride& stride) {
           return stride.size() <= kMostTerms && std::ranges::all_of(stride, [](const Monomial& m) {
                    return std::abs(m.factor) <= kLargestFactor && m.scalars.size() <= kMostTerms;
                  });
         });
}

void add_conjuncts(Value* value, const Axes& axes, int depth, std::vector<Conjunct>& found) {
  const Op* op = value->kind == Value::Kind::Result ? value->op : nullptr;
  const bool splits =
      op && value->type.is_block() && depth < kMostHeight && found.size() < kMostHeight &&
      (op->code == Opcode::And || is_rearrangement(op->code)) && result_axes(*op, op->operands[0]);
  if (!splits) return found.push_back({value, axes});
  for (Value* operand : op->operands) {
    add_conjuncts(operand, compose(result_axes(*op, operand).value_or(Axes()), axes), depth + 1,
                  found);
  }
}

/// Whether two values are the same one, or the same constant, once they are wide.
bool are_plainly_equal(Value* a, Value* b) {
  a = core_of(a);
  b = core_of(b);
  return a == b || (a->is_constant() && b->is_constant() && a->type.is_signed() &&
                    b->type.is_signed() && a->bits == b->bits);
}

/// A loop may count its turns a second time, starting one step early. For that count after its
/// step, this gives the loop's index. Any other value stays as it is.
Value* as_index(Value* value) {
  const Op* sum = value->defined_by(Opcode::Add);
  for (size_t i = 0; sum && value->type == Scalar::I64 && i < 2; ++i) {
    const Value* counter = sum->operands[i];
    const Op* loop = counter->kind == Value::Kind::Argument ? counter->op : nullptr;
    const Values sources = ir::incoming(counter);
    if (!loop || loop->code != Opcode::For || sources.size() != 2 || sources[1] != value) continue;
    const Op* early = core_of(sources[0])->defined_by(Opcode::Sub);
    Value* step = loop->operands[2];
    if (early && are_plainly_equal(early->operands[0], loop->operands[0]) &&
        are_plainly_equal(early->operands[1], step) &&
        are_plainly_equal(sum->operands[1 - i], step)) {
      return loop->arguments[0];
    }
  }
  return value;
}

}  // namespace

std::optional<int64_t> constant_of(const Stride& stride) {
  if (stride.empty()) return 0;
  if (stride.size() > 1 || !stride[0].scalars.empty()) return std::nullopt;
  return stride[0].factor;
}

bool Affine::is_uniform() const {
  return folds.empty() && std::ranges::all_of(strides, &Stride::empty);
}

int Affine::axis_of_step(int64_t step) const {
  int found = kNone;
  for (int axis = 0; axis < std::ssize(strides); ++axis) {
    if (strides[axis].empty()) continue;
    if (found != kNone || constant_of(strides[axis]) != step) return kNone;
    found = axis;
  }
  return found;
}

Axes own_axes(Shape shape) {
  Axes axes(shape.rank());
  for (int axis = 0; axis < shape.rank(); ++axis) axes[axis] = shape.bits(axis) ? axis : kNone;
  return axes;
}

Axes compose(Axes inner, const Axes& outer) {
  for (int& axis : inner) axis = axis == kNone ? kNone : outer[axis];
  return inner;
}

std::optional<Axes> result_axes(const Op& op, const Value* operand) {
  const Shape from = operand->type.shape, to = op.result()->type.shape;
  Axes axes = own_axes(from);
  if (is_elementwise(op.code) || op.code == Opcode::Broadcast || op.code == Opcode::Hint) {
    return axes;
  }
  if (op.code == Opcode::Permute) {
    for (int axis = 0; axis < to.rank(); ++axis) {
      if (to.bits(axis)) axes[op.immediate >> 4 * axis & 15] = axis;
    }
    return axes;
  }
  if (op.code != Opcode::Reshape) return std::nullopt;
  for (int& axis : axes) {
    if (axis == kNone) continue;
    const int target = to.axis_of(from.first_bit(axis));
    if (to.mask(target) != from.mask(axis)) return std::nullopt;
    axis = target;
  }
  return axes;
}

std::vector<Conjunct> conjuncts(Value* mask) {
  std::vector<Conjunct> found;
  add_conjuncts(mask, own_axes(mask->type.shape), 0, found);
  return found;
}

Value* core_of(Value* value) {
  while (value->kind == Value::Kind::Result) {
    const Op& op = *value->op;
    const bool widens = (op.code == Opcode::Promote || op.code == Opcode::Convert) &&
                        op.operands[0]->type.is_signed() && value->type.is_signed() &&
                        op.operands[0]->type.bits() <= value->type.bits();
    if (!widens && !(is_rearrangement(op.code) && result_axes(op, op.operands[0]))) break;
    value = op.operands[0];
  }
  return value;
}

Value* scalar_of(Value* value) {
  value = core_of(value);
  return value->type.is_block() ? nullptr : value;
}

int64_t AffineForms::divisor(const Value* scalar) {
  if (!scalar->type.is_integer() && !scalar->type.is_pointer()) return 1;
  const int64_t known = survey_.patterns.facts.divisor(scalar);
  return std::min(known & -known, kLargestDivisor);
}

int64_t AffineForms::divisor(const Stride& stride) {
  int64_t least = kLargestDivisor;
  for (const Monomial& term : stride) {
    int64_t known = std::min(term.factor & -term.factor, kLargestDivisor);
    for (const Value* scalar : term.scalars) known = times(known, divisor(scalar));
    least = std::min(least, known);
  }
  return least;
}

bool AffineForms::are_equal(Value* a, Value* b) {
  a = as_index(core_of(a));
  b = as_index(core_of(b));
  if (are_plainly_equal(a, b)) return true;
  if (const auto found = equal_.find({a, b}); found != equal_.end()) return found->second;
  // The same arithmetic may have been widened in one and not in the other.
  const auto is_exact = [this](const Value* value) {
    if (value->kind != Value::Kind::Result || !value->type.is_signed()) return false;
    const Opcode code = value->op->code;
    return code <= Opcode::Mul ? !may_wrap(*value->op) : code <= Opcode::Max;
  };
  const auto is_vector = [](const Value* value) { return value->type.shape.rank() <= 1; };
  if (!is_exact(a) || !is_exact(b) || a->op->code != b->op->code ||
      a->type.shape != b->type.shape || !is_vector(a) || depth_ >= kMostHeight) {
    return false;
  }
  const Values &x = a->op->operands, &y = b->op->operands;
  ++depth_;
  const bool equal =
      (are_equal(x[0], y[0]) && are_equal(x[1], y[1])) ||
      (ir::info(a->op->code).commutative && are_equal(x[0], y[1]) && are_equal(x[1], y[0]));
  --depth_;
  return equal_[{a, b}] = equal;
}

const std::optional<Affine>& AffineForms::of(Value* value) {
  if (const auto found = known_.find(value); found != known_.end()) return found->second;
  std::optional<Affine> form;
  if (!value->type.is_block()) {
    form = Affine{.divisor = divisor(value)};
  } else if (value->kind == Value::Kind::Result && depth_ < kMostHeight) {
    ++depth_;
    form = derive(*value->op);
    --depth_;
  }
  if (form && !is_small(*form)) form.reset();
  return known_[value] = std::move(form);
}

std::optional<Affine> AffineForms::operand(const Op& op, size_t index) {
  const std::optional<Axes> axes = result_axes(op, op.operands[index]);
  if (!axes) return std::nullopt;
  std::optional<Affine> form = of(op.operands[index]);
  if (!form) return form;
  std::vector<Stride> strides(op.result()->type.shape.rank());
  for (size_t axis = 0; axis < axes->size(); ++axis) {
    if ((*axes)[axis] != kNone) strides[(*axes)[axis]] = std::move(form->strides[axis]);
  }
  form->strides = std::move(strides);
  for (Fold& fold : form->folds) fold.axis = (*axes)[fold.axis];
  ++form->height;
  return form;
}

std::optional<Affine> AffineForms::sum(const Op& op, int64_t sign) {
  std::optional<Affine> a = operand(op, 0), b = operand(op, 1);
  if (!a || !b) return std::nullopt;
  for (size_t axis = 0; axis < a->strides.size(); ++axis) {
    for (const Monomial& term : b->strides[axis]) {
      add(a->strides[axis], {sign * term.factor, term.scalars});
    }
  }
  a->divisor = std::min(a->divisor, b->divisor);
  a->guards.insert(a->guards.end(), b->guards.begin(), b->guards.end());
  a->folds.insert(a->folds.end(), b->folds.begin(), b->folds.end());
  a->height = std::max(a->height, b->height);
  return a;
}

std::optional<Affine> AffineForms::difference(const Op& comparison) {
  return comparison.operands[0]->type.is_signed() ? sum(comparison, -1) : std::nullopt;
}

std::optional<Affine> AffineForms::product(const Op& op) {
  const size_t scaled = scalar_of(op.operands[1]) ? 0 : 1;
  Value* scale = scalar_of(op.operands[1 - scaled]);
  std::optional<Affine> form = operand(op, scaled);
  if (!scale || !form || !of(op.operands[1 - scaled])) return std::nullopt;
  for (Stride& stride : form->strides) {
    if (scale->is(0)) stride.clear();
    for (Monomial& term : stride) {
      if (!scale->is_constant()) {
        term.scalars.push_back(scale);
        std::ranges::sort(term.scalars, {}, &Value::id);
      } else if (__builtin_mul_overflow(term.factor, scale->integer(), &term.factor) ||
                 term.factor == INT64_MIN) {
        return std::nullopt;
      }
    }
  }
  form->divisor = times(form->divisor, divisor(scale));
  for (Fold& fold : form->folds) fold.scale = times(fold.scale, divisor(scale));
  return form;
}

bool AffineForms::may_wrap(const Op& op) {
  const Type type = op.result()->type;
  if (type.bits() == 64) return false;
  const analysis::Range a = survey_.range(op.operands[0]), b = survey_.range(op.operands.back());
  if (op.operands.size() == 1) return !a.fits(type);
  const auto fits = [&](int64_t x, int64_t y) {
    const int64_t exact = op.code == Opcode::Add ? x + y : op.code == Opcode::Sub ? x - y : x * y;
    return analysis::Range::of(type).contains(exact);
  };
  return !(fits(a.min, b.min) && fits(a.min, b.max) && fits(a.max, b.min) && fits(a.max, b.max));
}

/// Narrow arithmetic keeps its strides if no wrap falls inside the block.
std::optional<Affine> AffineForms::unwrapped(const Op& op, std::optional<Affine> form) {
  if (!form || !may_wrap(op)) return form;
  const Type type = op.result()->type;
  if (type.bits() < 32) return std::nullopt;
  int64_t span = 0;
  for (int axis = 0; axis < type.shape.rank(); ++axis) {
    const std::optional<int64_t> step = constant_of(form->strides[axis]);
    if (!step || *step < 0 || *step > INT32_MAX) return std::nullopt;
    span += *step * (type.shape.extent(axis) - 1);
  }
  if (span >= form->divisor) form->guards.push_back({op.result(), INT64_MIN, INT32_MAX - span});
  return form;
}

std::optional<Affine> AffineForms::folded(const Op& op, size_t index, Value* limit) {
  std::optional<Affine> form = operand(op, index);
  if (!form || !form->folds.empty() || !scalar_of(limit) || !of(limit)) return std::nullopt;
  const int axis = form->axis_of_step(1);
  if (axis == kNone) return std::nullopt;
  form->folds.push_back({&op, op.operands[index], limit, axis});
  if (op.code != Opcode::Select && survey_.range(op.operands[index]).min < 0) {
    form->guards.push_back({op.operands[index], 0, INT64_MAX});
  }
  return form;
}

std::optional<Affine> AffineForms::derive(const Op& op) {
  if (op.code == Opcode::Iota) {
    return Affine{{op.result()->type.shape.bits() ? Stride{{}} : Stride{}}, kLargestDivisor};
  }
  if (is_rearrangement(op.code)) return operand(op, 0);
  if (!is_elementwise(op.code)) return std::nullopt;

  const Type type = op.result()->type;
  std::optional<Affine> form;
  if (type.is_signed() || type.is_pointer()) {
    switch (op.code) {
      case Opcode::Add:
      case Opcode::PointerAdd: form = unwrapped(op, sum(op, 1)); break;
      case Opcode::Sub: form = unwrapped(op, sum(op, -1)); break;
      case Opcode::Mul: form = unwrapped(op, product(op)); break;
      case Opcode::Convert:
      case Opcode::Promote:
        if (op.operands[0]->type.is_signed()) form = unwrapped(op, operand(op, 0));
        break;
      case Opcode::TruncRem:
      case Opcode::FloorMod: form = folded(op, 0, op.operands[1]); break;
      case Opcode::Select:
        if (const Op* test = op.operands[0]->defined_by(Opcode::Lt);
            test && test->operands[0] == op.operands[1] && scalar_of(op.operands[2])) {
          form = folded(op, 1, test->operands[1]);
        }
        break;
      default: break;
    }
  }
  if (form) return form;

  // Any function of blocks that do not vary does not vary.
  form = Affine{std::vector<Stride>(type.shape.rank())};
  for (size_t i = 0; i < op.operands.size(); ++i) {
    const std::optional<Affine> part = operand(op, i);
    if (!part || !part->is_uniform() || !part->guards.empty()) return std::nullopt;
    form->height = std::max(form->height, part->height);
  }
  return form;
}

}  // namespace tegula::block::pipelining
