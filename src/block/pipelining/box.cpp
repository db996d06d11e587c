#include "block/pipelining/box.hpp"

#include <algorithm>

namespace tegula::block::pipelining {
namespace {

/// Follows the elements beyond a fold forwards, as a block and the axis along which they lie.
class Tracker {
 public:
  Tracker(const Survey& survey, AffineForms& forms, const Fold& fold)
      : survey_(survey), forms_(forms), fold_(fold) {}

  bool ends_in_masks(const Value* start) {
    reach(start, fold_.axis);
    for (size_t next = 0; next < reached_.size(); ++next) {
      const auto [value, axis] = reached_[next];
      for (const Op* user : survey_.users(value)) {
        for (size_t i = 0; i < user->operands.size(); ++i) {
          if (user->operands[i] == value && !follow(*user, i, axis)) return false;
        }
      }
    }
    return true;
  }

 private:
  bool reach(const Value* value, int axis) {
    const std::pair place(value, axis);
    if (std::ranges::find(reached_, place) == reached_.end()) reached_.push_back(place);
    return true;
  }

  bool changes_in(const Op& loop) const {
    return std::ranges::any_of(std::array{fold_.index, fold_.limit}, [&](Value* value) {
      const Op* source = core_of(value)->op;
      return source && survey_.contains(loop, *source);
    });
  }

  bool is_masked(const Op& access, int axis) const {
    return std::ranges::any_of(conjuncts(access.operands[1]), [&](const Conjunct& part) {
      const Op* test = part.value->defined_by(Opcode::Lt);
      return test && forms_.are_equal(test->operands[0], fold_.index) &&
             forms_.are_equal(test->operands[1], fold_.limit) &&
             runs_along(test->operands[0], part.axes, axis);
    });
  }

  /// Whether the vector at the core of a block lies along `axis`.
  static bool runs_along(Value* value, Axes axes, int axis) {
    axes = compose(own_axes(value->type.shape), axes);
    for (const Value* core = core_of(value); value != core; value = value->op->operands[0]) {
      axes = compose(result_axes(*value->op, value->op->operands[0]).value_or(Axes()), axes);
    }
    std::erase(axes, kNone);
    return axes == Axes{axis};
  }

  bool follow(const Op& user, size_t operand, int axis) {
    if (const Value* next = destination(user, operand)) {
      const bool is_carried = next->kind == Value::Kind::Argument;
      return !(is_carried && changes_in(*next->op)) && reach(next, axis);
    }
    if (user.code == Opcode::BlockStore || user.code == Opcode::BlockAtomic) {
      return operand == 2 && is_masked(user, axis);
    }
    if (user.code == Opcode::Dot) {
      const int rank = user.result()->type.shape.rank();
      const int summed = operand == 0 ? rank - 1 : operand == 1 ? rank - 2 : kNone;
      return axis != summed && reach(user.result(), axis);
    }
    if (user.results.size() != 1 || user.code == Opcode::Claim) return false;
    const std::optional<Axes> axes = result_axes(user, user.operands[operand]);
    return axes && reach(user.result(), (*axes)[axis]);
  }

  const Survey& survey_;
  AffineForms& forms_;
  const Fold& fold_;
  std::vector<std::pair<const Value*, int>> reached_;
};

class BoxFinder {
 public:
  BoxFinder(Survey& survey, AffineForms& forms, const Op& access, bool for_tma)
      : survey_(survey),
        forms_(forms),
        for_tma_(for_tma),
        bytes_(access.operands[2]->type.bytes()),
        box_{.access = &access, .argument = ir::origin(access.operands[0])} {}

  std::optional<Box> find() && {
    const bool is_argument = box_.argument && box_.argument->kind == Value::Kind::Parameter;
    if ((for_tma_ && !is_argument) || !read_address()) return std::nullopt;
    for (const Conjunct& part : conjuncts(box_.access->operands[1])) {
      if (!read_conjunct(part)) return std::nullopt;
    }
    if (!settle(0) || !settle(1)) return std::nullopt;
    return std::move(box_);
  }

 private:
  bool stores() const { return box_.access->code == Opcode::BlockStore; }
  analysis::Range range(const Value* value) { return survey_.range(value); }

  /// Whether the host can compute a scalar before the launch, and cannot fail to.
  bool is_on_host(const Value* scalar, int& budget) {
    if (scalar->is_constant() || scalar->kind == Value::Kind::Parameter) return true;
    if (scalar->kind != Value::Kind::Result || --budget < 0) return false;
    const Op& op = *scalar->op;
    if (op.code > Opcode::Promote && op.code != Opcode::Claim) return false;
    if (is_division(op.code) && range(op.operands[1]).contains(0)) return false;
    return std::ranges::all_of(op.operands, [&](Value* v) { return is_on_host(v, budget); });
  }
  bool is_on_host(const Value* scalar) {
    int budget = 64;
    return is_on_host(scalar, budget);
  }

  bool suits_tma(const Stride& stride) {
    const auto suits = [this](const Value* v) { return is_on_host(v) && range(v).min >= 0; };
    return std::ranges::all_of(stride, [&](const Monomial& term) {
      return term.factor > 0 && std::ranges::all_of(term.scalars, suits);
    });
  }

  /// For cp.async the user's hint will do, since a false one shows as a misaligned access.
  bool has_aligned_rows(const Affine& form, Shape shape) {
    if (std::min(form.divisor, forms_.divisor(box_.sides[1].stride)) >= kGranule) return true;
    const Values& operands = box_.access->operands;
    const Runs runs = survey_.patterns.runs(operands[0], operands[1], shape, int(bytes_));
    return !for_tma_ && bytes_ << runs.vector == kGranule &&
           shape.axis_of(runs.contiguous[0]) == box_.sides[0].axis;
  }

  Side& side_of(int axis) { return box_.sides[box_.sides[0].axis == axis ? 0 : 1]; }

  bool read_address() {
    const Shape shape = shape_of(*box_.access);
    Value* pointers = box_.access->operands[0];
    const std::optional<Affine>& form = forms_.of(pointers);
    if (!form || !pointers->type.is_block()) return false;
    for (int axis = shape.rank(); axis-- > 0;) {
      if (shape.bits(axis) == 0) continue;
      const Stride& stride = form->strides[axis];
      const bool contiguous = box_.sides[0].axis == kNone && constant_of(stride) == bytes_;
      Side& side = box_.sides[contiguous ? 0 : 1];
      if (side.axis != kNone || (for_tma_ && !suits_tma(stride))) return false;
      side = {axis, shape.extent(axis), stride};
    }
    if (box_.sides[0].axis == kNone || !has_aligned_rows(*form, shape)) return false;
    box_.guards = form->guards;
    const auto is_ignored = [this](const Fold& fold) {
      return !stores() && Tracker(survey_, forms_, fold).ends_in_masks(box_.access->result());
    };
    if (std::ranges::all_of(form->folds, is_ignored)) {
      box_.folds = form->folds;
      for (const Fold& fold : form->folds)
        side_of(fold.axis).limits.push_back({fold.index, fold.limit});
      return true;
    }
    box_.wraps = true;
    return !for_tma_ && std::ranges::all_of(form->folds, [this](const Fold& fold) {
      const bool keeps_granules =
          fold.op->code != Opcode::Select && is_aligned(fold.index) && is_aligned(fold.limit);
      return fold.axis == box_.sides[0].axis ? keeps_granules : fold.scale >= kGranule;
    });
  }

  bool read_conjunct(const Conjunct& part) {
    if (const auto& whole = forms_.of(part.value); whole && whole->is_uniform()) {
      if (!part.value->is(1)) box_.conditions.push_back(part.value);
      return true;
    }
    const Op* test = part.value->defined_by(Opcode::Lt);
    if (!test) test = part.value->defined_by(Opcode::Le);
    const std::optional<Affine> gap = test ? forms_.difference(*test) : std::nullopt;
    if (!gap || !gap->folds.empty()) return false;
    box_.guards.insert(box_.guards.end(), gap->guards.begin(), gap->guards.end());
    Value *a = test->operands[0], *b = test->operands[1];
    if (const int axis = gap->axis_of_step(1); axis != kNone) {
      side_of(part.axes[axis]).limits.push_back({a, b, test->code == Opcode::Le});
      return true;
    }
    const int axis = gap->axis_of_step(-1);
    const Value* least = scalar_of(a);
    if (axis == kNone || test->code != Opcode::Le || !least || !least->is(0)) return false;
    Value*& index = side_of(part.axes[axis]).index;
    return !std::exchange(index, b);
  }

  bool is_aligned(Value* elements) {
    const std::optional<Affine>& form = forms_.of(elements);
    return form && form->divisor * bytes_ >= kGranule;
  }

  /// Makes a window of `0 <= index` and `index < extent`, if that is all there is.
  bool make_window(Side& side, bool contiguous) {
    if (side.limits.size() != 1 || side.limits[0].inclusive) return false;
    Value* extent = scalar_of(side.limits[0].b);
    if (core_of(side.limits[0].a) != core_of(side.index) || !extent || !is_on_host(extent)) {
      return false;
    }
    // A store writes whole granules, and cannot start before the tensor.
    if (contiguous && (!is_aligned(side.index) || (stores() && !is_aligned(extent)))) return false;
    if (stores() && range(side.index).min < 0) {
      box_.guards.push_back({side.index, 0, INT64_MAX});
    }
    if (range(extent).max > INT32_MAX) box_.guards.push_back({extent, INT64_MIN, INT32_MAX});
    side.extent = extent;
    side.limits.clear();
    return true;
  }

  bool settle(int number) {
    Side& side = box_.sides[number];
    if (side.index && for_tma_ && make_window(side, number == 0)) return true;
    if (side.index && range(side.index).min < 0) return false;
    side.index = nullptr;
    return number > 0 || std::ranges::all_of(side.limits, [this](const Limit& limit) {
             return !limit.inclusive && is_aligned(limit.a) && is_aligned(limit.b);
           });
  }

  Survey& survey_;
  AffineForms& forms_;
  const bool for_tma_;
  const int64_t bytes_;
  Box box_;
};

}  // namespace

std::optional<Box> find_box(Survey& survey, AffineForms& forms, const Op& access, bool for_tma) {
  return BoxFinder(survey, forms, access, for_tma).find();
}

}  // namespace tegula::block::pipelining
