#include "passes/requirements.hpp"

#include <algorithm>
#include <bit>

#include "analysis/fact.hpp"
#include "passes/names.hpp"

namespace tegula::passes {
namespace {

/// Bounds the work on products of sums of products.
constexpr int kMaxSteps = 256;

struct Splitter {
  const int64_t divisor;
  const Governors& governors;
  const analysis::Dependence& dependence;
  analysis::Facts& facts;
  analysis::LinearForms& forms;

  Requirement start;
  std::vector<Requirement> strides;
  int steps = 0;

  Product times(Product product, int64_t factor) const {
    product.factor = int64_t(uint64_t(product.factor) * factor & (divisor - 1));
    return product;
  }

  /// Whether arithmetic in the value's type keeps remainders by the divisor.
  bool wraps_harmlessly(const Value* value) const {
    return analysis::is_power_of_two(divisor) &&
           std::countr_zero(uint64_t(divisor)) <= value->type.bits();
  }

  bool is_multiple(const Product& product) {
    Product known{product.factor};
    for (const Value* value : product.values) known = times(known, facts.divisor(value));
    return known.factor == 0;
  }

  void add_to_start(const Product& product) {
    if (!is_multiple(product)) start.push_back(product);
  }

  bool is_sieved(const Value* value) const {
    if (governors.sieved.empty()) return false;
    const auto sources = sources_of({value});
    return std::any_of(sources.begin(), sources.end(),
                       [this](const Value* source) { return governors.sieved.contains(source); });
  }

  /// Whether the value's steps are as small as the facts say, whatever the arguments are.
  bool is_plain_index(const Value* value) {
    if (dependence.is_opaque(value) || value->type.is_pointer() || ++steps > kMaxSteps)
      return false;
    if (!dependence.on_arguments(value)) return true;
    const Op* op = value->op;
    if (!op || dependence.on_arguments_alone(value)) return false;
    if (op->code == Opcode::FloorDiv || op->code == Opcode::TruncDiv) return true;
    const Value* first = nullptr;
    if (op->code == Opcode::FloorMod || op->code == Opcode::TruncRem) first = op->operands[0];
    if (value->kind == Value::Kind::Argument) {
      const Values sources = ir::incoming(value);
      first = sources.empty() ? op->operands[0] : sources[0];
    }
    while (first && first->defined_by(Opcode::Promote)) first = first->op->operands[0];
    return first && facts.congruence(first).modulus == 1 && is_plain_index(first);
  }

  /// Whether a carried value only ever moves by multiples of the divisor.
  bool keeps_remainder(Value* carried, const Values& sources, const Product& scale) {
    return std::all_of(sources.begin() + 1, sources.end(), [&](Value* next) {
      analysis::Linear step = forms.of(next);
      if (step.root ? step.root != carried : !std::erase(step.terms, analysis::Term{carried, 1}))
        return false;
      return is_multiple(times(scale, step.constant)) &&
             is_multiple(times(scale, forms.divisor(step)));
    });
  }

  bool add_sum(Value* value, const Product& scale) {
    const analysis::Linear& form = forms.of(value);
    add_to_start(times(scale, form.constant));
    return (!form.root || add_term(form.root, scale)) &&
           std::all_of(form.terms.begin(), form.terms.end(), [&](analysis::Term term) {
             return add_term(term.value, times(scale, term.factor));
           });
  }

  bool add_term(Value* value, Product scale) {
    if (++steps > kMaxSteps) return false;
    const analysis::Congruence known = facts.congruence(value);
    if (is_multiple(times(scale, known.modulus))) {
      add_to_start(times(scale, known.remainder));
      return true;
    }
    if (dependence.on_arguments_alone(value)) {
      scale.values.push_back(value);
      add_to_start(scale);
      return !is_sieved(value);
    }
    if (const Op* product = value->defined_by(Opcode::Mul); product && wraps_harmlessly(value)) {
      for (const int side : {0, 1}) {
        if (!dependence.on_arguments_alone(product->operands[side])) continue;
        scale.values.push_back(product->operands[side]);
        return !is_sieved(scale.values.back()) && add_sum(product->operands[1 - side], scale);
      }
    }
    if (const Values sources = ir::incoming(value);
        value->kind == Value::Kind::Argument && wraps_harmlessly(value)) {
      if (sources.empty()) {
        const int64_t step = facts.divisor(value->op->operands[2]);
        if (is_multiple(times(scale, step))) return add_sum(value->op->operands[0], scale);
      } else if (keeps_remainder(value, sources, scale)) {
        return add_sum(sources[0], scale);
      }
    }
    if (scale.values.empty() || !is_plain_index(value) || is_sieved(value)) return false;
    add_to_start(times(scale, known.remainder));
    scale.index = value;
    strides.push_back({times(scale, known.modulus)});
    return true;
  }
};

}  // namespace

std::optional<std::vector<Requirement>> requirements(Value* value, int64_t divisor,
                                                     const Governors& governors,
                                                     const analysis::Dependence& dependence,
                                                     analysis::Facts& facts,
                                                     analysis::LinearForms& forms) {
  if (governors.is_incomplete) return std::nullopt;
  Splitter splitter{divisor, governors, dependence, facts, forms};
  if (!splitter.wraps_harmlessly(value)) {
    if (!dependence.on_arguments_alone(value) || splitter.is_sieved(value)) return std::nullopt;
    return {{{Product{1, {value}}}}};
  }
  if (!splitter.add_sum(value, {})) return std::nullopt;
  if (!splitter.start.empty()) splitter.strides.insert(splitter.strides.begin(), splitter.start);
  return splitter.strides;
}

}  // namespace tegula::passes
