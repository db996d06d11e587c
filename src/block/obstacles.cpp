#include "block/obstacles.hpp"

#include <algorithm>
#include <bit>
#include <set>

namespace tegula::block {
namespace {

using analysis::Culprit;
using analysis::kWidestAccess;
using analysis::Obstacle;
using Kind = Obstacle::Kind;
using Step = std::optional<int64_t>;

/// Puts the questions of Patterns::runs and GlobalMemory::split to the widest access that there
/// could have been, and keeps every answer that is no.
class Inquiry {
 public:
  Inquiry(Patterns& patterns, const Op& access)
      : patterns_(patterns),
        shape_(domain(access)),
        all_(addressing(access)),
        addresses_(patterns.of(all_.pointers, shape_)),
        vector_(patterns.runs(all_.pointers, all_.mask, shape_, all_.bytes).contiguous),
        wanted_(std::countr_zero(unsigned(kWidestAccess / all_.bytes))) {
    if (vector_.size() > wanted_) vector_.resize(wanted_);
  }

  std::vector<Obstacle> obstacles(const Placement& placement, size_t width) {
    if (shape_.size() == 1) return {{Kind::Elements, 1}};
    if (width < size_t{1} << vector_.size()) {
      check_alignment();
      check_mask();
    }
    if (vector_.size() < wanted_ && std::ssize(vector_) < shape_.bits()) check_strides();
    if (placement.count() < size_t{1} << wanted_) {
      found_.push_back({Kind::Elements, int64_t(placement.count())});
    }
    // Placements follow what the addresses allow, so they are to blame only when nothing else is.
    const bool could_widen = width < std::min(size_t{1} << vector_.size(), placement.count());
    const bool is_explained = !found_.empty() && found_[0].kind <= Kind::Mask;
    if (could_widen && !is_explained) found_.insert(found_.begin(), {Kind::Placement});
    return std::move(found_);
  }

 private:
  /// Of the start of each vector: steps that are smaller than one, and count by twos, are its own.
  analysis::Divisor divisor() {
    return [this](const Value* value) {
      const Pattern& pattern = patterns_.of(value);
      int64_t known = pattern.divisor;
      for (const Step step : pattern.steps) {
        if (step.value_or(0) == 0 || std::has_single_bit(uint64_t(*step))) continue;
        known = std::min(known, int64_t{1} << std::countr_zero(uint64_t(*step)));
      }
      return known;
    };
  }

  void check_alignment() {
    const int64_t needed = int64_t{all_.bytes} << vector_.size();
    const int64_t known = alignment(addresses_, mask_of(vector_));
    if (known >= needed) return;
    found_.push_back({Kind::Alignment, std::max<int64_t>(known, all_.bytes)});
    analysis::blame_divisor(all_.pointers, needed, divisor(), found_.back().culprits);
  }

  void check_mask() {
    const Pattern mask = patterns_.of(all_.mask, shape_);
    const auto varies = [](Step step) { return step != 0; };
    const auto bit = std::ranges::find_if(vector_, [&](int b) { return varies(mask.steps[b]); });
    if (bit == vector_.end()) return;
    Obstacle obstacle{Kind::Mask, int64_t{1} << vector_.size()};
    for (const auto& [value, own_bit] : origins(all_.mask, *bit, varies)) {
      const Op* op = value->op;
      if (!op || !ir::is_comparison(op->code) || !op->operands[0]->type.is_integer()) {
        analysis::blame_sources(value, obstacle.culprits);
        continue;
      }
      for (const Value* side : op->operands) {
        analysis::blame_divisor(side, obstacle.number, divisor(), obstacle.culprits);
      }
    }
    found_.push_back(std::move(obstacle));
  }

  /// Looks at the bit that would come next in a run or, if there is no run, at each axis's first.
  void check_strides() {
    Bits candidates;
    if (vector_.empty()) {
      for (int axis = shape_.rank(); axis-- > 0;) {
        if (shape_.bits(axis) > 0) candidates.push_back(shape_.first_bit(axis));
      }
    } else if (const int last = vector_.back(); shape_.mask(shape_.axis_of(last)) >> last > 1) {
      candidates.push_back(last + 1);
    }
    Obstacle obstacle{Kind::Stride};
    if (!vector_.empty()) obstacle = {Kind::Runs, int64_t{1} << vector_.size()};
    for (const int bit : candidates) {
      const Step step = addresses_.steps[bit];
      if (!step) blame_step(bit, obstacle.culprits);
      const int64_t gap = step.value_or(0) / all_.bytes;
      if (vector_.empty() && gap != 0 && (obstacle.number == 0 || gap < obstacle.number)) {
        obstacle.number = gap;
      }
    }
    found_.push_back(std::move(obstacle));
  }

  void blame_step(int bit, std::vector<Culprit>& culprits) {
    for (const auto& [value, own_bit] : origins(all_.pointers, bit, [](Step s) { return !s; })) {
      const Op* op = value->op;
      const size_t before = culprits.size();
      if (op && op->code == Opcode::Mul) {
        for (const Value* factor : op->operands) {
          if (patterns_.of(factor, value->type.shape).steps[own_bit] != 0) continue;
          analysis::blame_sources(factor, culprits);
        }
      } else if (op && ir::is_division(op->code)) {
        for (const Value* side : op->operands) {
          analysis::blame_divisor(side, int64_t{1} << wanted_, divisor(), culprits);
        }
      }
      if (culprits.size() > before || !op) continue;
      const bool is_loaded = op->code == Opcode::BlockLoad || op->code == Opcode::SharedLoad;
      culprits.push_back(
          {.kind = is_loaded ? Culprit::Kind::Loaded : Culprit::Kind::Computed, .site = op->site});
    }
  }

  /// The values in which a bit's step first goes wrong on the way to `whole`, each with its own
  /// number for the bit. A mask's are comparisons or loads.
  template <class Wrong>
  std::vector<std::pair<const Value*, int>> origins(const Value* whole, int bit, Wrong wrong) {
    std::vector<std::pair<const Value*, int>> pending, found;
    std::set<std::pair<const Value*, int>> seen;
    const auto follow = [&](const Value* value, int own) {
      if (own == kNone || !value->type.is_block() || !wrong(patterns_.of(value).steps[own])) {
        return false;
      }
      if (seen.emplace(value, own).second) pending.emplace_back(value, own);
      return true;
    };
    follow(whole, broadcast_bits(whole->type.shape, shape_)[bit]);
    while (!pending.empty()) {
      const auto [value, own] = pending.back();
      pending.pop_back();
      const Op* op = value->op;
      Values sources = ir::incoming(value);
      if (op && ir::is_elementwise(op->code) && !ir::is_comparison(op->code))
        sources = op->operands;
      bool inherited =
          op && ir::is_rearrangement(op->code) && follow(op->operands[0], source_bits(*op)[own]);
      for (const Value* source : sources) {
        inherited |= follow(source, broadcast_bits(source->type.shape, value->type.shape)[own]);
      }
      if (!inherited) found.emplace_back(value, own);
    }
    return found;
  }

  Patterns& patterns_;
  const Shape shape_;
  const Addressing all_;
  const Pattern addresses_;
  Bits vector_;  ///< the bits that count through up to 16 bytes of neighbours
  const size_t wanted_;
  std::vector<Obstacle> found_;
};

}  // namespace

analysis::Narrowing explain_width(Patterns& patterns, const Op& access, const Placement& placement,
                                  size_t width, int max_bytes) {
  const bool is_atomic = access.code == Opcode::BlockAtomic;
  const char* verb = is_atomic ? "atomic" : access.code == Opcode::BlockStore ? "store" : "load";
  const Addressing all = addressing(access);
  analysis::Narrowing entry{analysis::place_of(access, verb, all.pointers), int(width) * all.bytes};
  if (entry.bytes >= kWidestAccess) return entry;
  entry.obstacles = entry.bytes < max_bytes
                        ? Inquiry(patterns, access).obstacles(placement, width)
                        : std::vector<Obstacle>{{is_atomic ? Kind::Atomic : Kind::Ordering}};
  return entry;
}

}  // namespace tegula::block
