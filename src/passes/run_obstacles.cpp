#include "passes/run_obstacles.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <set>

#include "analysis/linear.hpp"
#include "passes/access.hpp"

namespace tegula::passes {
namespace {

using analysis::kWidestAccess;
using analysis::Obstacle;
using Kind = Obstacle::Kind;

/// Puts find_runs's three questions (neighbours, one predicate, aligned) to the widest run that
/// there could have been, and keeps every answer that is no.
class Inquiry {
 public:
  Inquiry(const ir::Op& copy, analysis::Facts& facts)
      : access_(copy.get<ir::Access>()),
        elements_(copy),
        facts_(facts),
        bytes_(elements_.type.bytes()),
        divisor_([&facts](const ir::Value* value) {
          return int64_t{1} << std::countr_zero(uint64_t(facts.divisor(value)));
        }) {
    for (size_t i = 0; i < elements_.count; ++i) {
      const Displaced place(elements_.pointers[i]);
      if (!elements_.predicates[i]->is(0))
        by_place_.emplace(std::pair(place.base->id, place.bytes), i);
    }
  }

  std::vector<Obstacle> obstacles(const Run& run) const {
    const int64_t width = std::ssize(run.elements) * bytes_;
    if (!access_.ordering.empty()) return {{Kind::Ordering}};
    if (width >= access_.max_bytes || width == access_.claimed_bytes) return {{Kind::Atom, width}};

    std::vector<Obstacle> found;
    const std::vector<size_t> stretch = stretch_around(run.elements[0]);
    const size_t widest = std::min<size_t>(std::bit_floor(stretch.size()), kWidestAccess / bytes_);
    if (widest > run.elements.size()) {
      const auto window = std::span(stretch).first(widest);
      check_alignment(window, found);
      check_mask(window, found);
      if (found.empty()) {
        const bool is_last = run.elements[0] >= stretch[stretch.size() / widest * widest - 1];
        found.push_back({is_last ? Kind::Leftover : Kind::Overlap, std::ssize(stretch)});
      }
    }
    if (int64_t(widest) * bytes_ < kWidestAccess) found.push_back(shortage(stretch));
    return found;
  }

 private:
  /// All the neighbours of an element, by rising address.
  std::vector<size_t> stretch_around(size_t element) const {
    const Displaced place(elements_.pointers[element]);
    const auto at = [&](int64_t distance) {
      return by_place_.find({place.base->id, int64_t(uint64_t(place.bytes) + distance * bytes_)});
    };
    int64_t distance = 0;
    while (at(distance - 1) != by_place_.end()) --distance;
    std::vector<size_t> stretch;
    for (; at(distance) != by_place_.end(); ++distance) stretch.push_back(at(distance)->second);
    return stretch;
  }

  void check_alignment(std::span<const size_t> window, std::vector<Obstacle>& found) const {
    const ir::Value* start = elements_.pointers[window[0]];
    const int64_t needed = std::ssize(window) * bytes_;
    if (facts_.divides(needed, start)) return;
    Obstacle& obstacle =
        found.emplace_back(Obstacle{Kind::Alignment, std::max(divisor_(start), bytes_)});
    analysis::blame_divisor(start, needed, divisor_, obstacle.culprits);
  }

  void check_mask(std::span<const size_t> window, std::vector<Obstacle>& found) const {
    const auto predicate = [this](size_t i) { return elements_.predicates[i]; };
    if (std::ranges::count(window, predicate(window[0]), predicate) == std::ssize(window)) return;
    Obstacle& obstacle = found.emplace_back(Obstacle{Kind::Mask, std::ssize(window)});
    std::set<const ir::Value*> shared;
    for (const ir::Value* term : terms_of(predicate(window.back()))) shared.insert(term);
    for (const ir::Value* term : terms_of(predicate(window[0]))) {
      if (shared.contains(term) || term->kind != ir::Value::Kind::Result) continue;
      if (!ir::is_comparison(term->op->code) || !term->op->operands[0]->type.is_integer()) {
        analysis::blame_sources(term, obstacle.culprits);
        continue;
      }
      for (const ir::Value* side : term->op->operands) {
        analysis::blame_divisor(side, obstacle.number, divisor_, obstacle.culprits);
      }
    }
  }

  /// What a predicate joins by logical operators.
  static std::vector<const ir::Value*> terms_of(const ir::Value* predicate) {
    std::vector<const ir::Value*> all{predicate}, terms;
    for (size_t i = 0; i < all.size(); ++i) {
      const ir::Value* value = all[i];
      if (value->kind != ir::Value::Kind::Result || !ir::is_arithmetic(value->op->code)) {
        terms.push_back(value);
        continue;
      }
      for (const ir::Value* operand : value->op->operands) {
        if (std::ranges::count(all, operand) == 0) all.push_back(operand);
      }
    }
    return terms;
  }

  /// Why there are no more neighbours than these.
  Obstacle shortage(const std::vector<size_t>& stretch) const {
    if (stretch.size() == by_place_.size()) return {Kind::Elements, std::ssize(stretch)};
    if (stretch.size() > 1) return {Kind::Runs, std::ssize(stretch)};
    Obstacle obstacle{Kind::Stride};
    analysis::LinearForms forms(facts_);
    ir::Value* own = elements_.pointers[stretch[0]];
    for (const auto& [place, other] : by_place_) {
      analysis::Linear difference = forms.of(elements_.pointers[other]);
      difference.add(forms.of(own), -1);
      for (const analysis::Term& term : difference.terms) {
        analysis::blame_sources(term.value, obstacle.culprits);
      }
      const int64_t gap = std::abs(difference.constant / bytes_);
      if (difference.terms.empty() && gap > 1 && (obstacle.number == 0 || gap < obstacle.number)) {
        obstacle.number = gap;
      }
    }
    return obstacle;
  }

  const ir::Access& access_;
  const Elements elements_;
  analysis::Facts& facts_;
  const int64_t bytes_;
  const analysis::Divisor divisor_;
  std::map<std::pair<uint32_t, int64_t>, size_t> by_place_;  ///< by base and displacement
};

}  // namespace

void log_narrow_runs(const ir::Op& copy, std::span<const Run> runs, analysis::Facts& facts,
                     analysis::WidthLog& log) {
  ir::Value* pointer = copy.operands[0];
  if (pointer->type.space == ir::Space::Register) return;
  const Inquiry inquiry(copy, facts);
  const auto place = analysis::place_of(copy, copy.results.empty() ? "store" : "load", pointer);
  std::set<int> widths{kWidestAccess};
  for (const Run& run : runs) {
    const int bytes = int(run.elements.size()) * Elements(copy).type.bytes();
    if (widths.insert(bytes).second) log.push_back({place, bytes, inquiry.obstacles(run)});
  }
}

}  // namespace tegula::passes
