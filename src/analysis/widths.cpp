#include "analysis/widths.hpp"

#include <algorithm>
#include <bit>
#include <set>

namespace tegula::analysis {
namespace {

using ir::Op;
using ir::Opcode;
using ir::Value;
using Kind = Culprit::Kind;

constexpr int kMaxDepth = 200;

bool is_argument(const Value* value) {
  return value->kind == Value::Kind::Parameter && !value->function->is_kernel;
}

bool is_loop_index(const Value* value) {
  return value->kind == Value::Kind::Argument && value->op->code == Opcode::For &&
         value->index == 0;
}

bool is_loaded(const Value* value) {
  return value->kind == Value::Kind::Result && !ir::is_construct(value->op->code) &&
         ir::effects(*value->op).reads;
}

void add(std::vector<Culprit>& culprits, Culprit culprit) {
  const auto same = std::ranges::find_if(culprits, [&](const Culprit& other) {
    return other.kind == culprit.kind && other.name == culprit.name;
  });
  if (same == culprits.end()) return culprits.push_back(std::move(culprit));
  same->needed = std::max(same->needed, culprit.needed);
}

/// The arguments, loads and indices from which a value is computed.
std::vector<const Value*> leaves_of(const Value* value) {
  std::vector<const Value*> pending{value}, leaves;
  std::set<const Value*> seen;
  while (!pending.empty()) {
    const Value* next = pending.back();
    pending.pop_back();
    if (!next->function || !seen.insert(next).second) continue;
    ir::Values sources = ir::incoming(next);
    if (sources.empty() && next->kind == Value::Kind::Result && !is_loaded(next)) {
      sources = next->op->operands;
    }
    if (sources.empty()) leaves.push_back(next);
    pending.insert(pending.end(), sources.rbegin(), sources.rend());
  }
  return leaves;
}

class Blame {
 public:
  Blame(const Divisor& divisor, std::vector<Culprit>& culprits)
      : divisor_(divisor), culprits_(culprits) {}

  /// One of `value` is `scale` of the whole. Gives whether it is at fault.
  bool visit(const Value* value, int64_t needed, int64_t scale, int depth) {
    const int64_t known = divisor_(value);
    if (known >= needed) return false;
    if (depth > kMaxDepth || !seen_.emplace(value, needed).second) return true;
    const ir::Site site = value->op ? value->op->site : nullptr;
    if (is_argument(value)) {
      add(culprits_, {value->type.is_pointer() ? Kind::Pointer : Kind::Integer,
                      value->function->facts[value->index].name, known, needed});
    } else if (value->is_constant()) {
      add(culprits_, {Kind::Constant, "", times(value->integer(), scale)});
    } else if (const Op* array = value->defined_by(Opcode::SharedAddress)) {
      add(culprits_, {Kind::Shared, value->function->shared[array->immediate].name, known, needed});
    } else if (is_loaded(value)) {
      add(culprits_, {Kind::Loaded, "", known, needed, site});
    } else if (value->defined_by(Opcode::Special) || value->defined_by(Opcode::Iota) ||
               (is_loop_index(value) && value->op->operands[2]->is_constant() &&
                divisor_(value->op->operands[2]) < needed)) {
      const int64_t step = is_loop_index(value) ? value->op->operands[2]->integer() : 1;
      add(culprits_, {Kind::Index, "", times(step, scale)});
    } else if (!visit_operands(value, needed, scale, depth + 1)) {
      add(culprits_, {Kind::Computed, "", known, needed, site});
    }
    return true;
  }

 private:
  static int64_t times(int64_t a, int64_t b) { return int64_t(uint64_t(a) * uint64_t(b)); }

  bool visit_operands(const Value* value, int64_t needed, int64_t scale, int depth) {
    ir::Values sources = ir::incoming(value);
    const Op* op = value->op;
    if (is_loop_index(value)) sources = {op->operands[0], op->operands[2]};
    if (sources.empty() && value->kind == Value::Kind::Result) {
      if (op->code == Opcode::Mul || op->code == Opcode::Shl) {
        return visit_product(*op, needed, scale, depth);
      }
      if (op->code == Opcode::Select) sources = {op->operands[1], op->operands[2]};
      if (keeps_divisors(op->code)) sources = op->operands;
    }
    bool found = false;
    for (const Value* source : sources) found |= visit(source, needed, scale, depth);
    return found;
  }

  /// Of an index and a pitch, it is the pitch that can be made a multiple.
  bool visit_product(const Op& op, int64_t needed, int64_t scale, int depth) {
    const Value *a = op.operands[0], *b = op.operands[1];
    if (op.code == Opcode::Shl && (!b->is_constant() || b->bits > 30)) return false;
    if (op.code == Opcode::Mul && a->is_constant()) std::swap(a, b);
    if (b->is_constant()) {
      const int64_t factor = op.code == Opcode::Shl ? int64_t{1} << b->bits : b->integer();
      const int64_t rest = needed >> std::countr_zero(uint64_t(factor | needed));
      if (visit(a, rest, times(scale, factor), depth)) return true;
      add(culprits_, {Kind::Index, "", times(scale, factor)});
      return true;
    }
    const auto is_fixed = [](const Value* v) {
      return std::ranges::all_of(leaves_of(v), is_argument);
    };
    if (is_fixed(a) && !is_fixed(b)) std::swap(a, b);
    // A block's own steps may have been left out of its divisor.
    const int64_t other = a->type.is_block() ? 1 : divisor_(a);
    return visit(b, std::max<int64_t>(needed / other, 2), scale, depth);
  }

  static bool keeps_divisors(Opcode code) {
    constexpr Opcode kCodes[] = {
        Opcode::Add,        Opcode::Sub,       Opcode::Neg,     Opcode::Min,     Opcode::Max,
        Opcode::FloorMod,   Opcode::TruncRem,  Opcode::Convert, Opcode::Promote, Opcode::Bitcast,
        Opcode::PointerAdd, Opcode::SpaceCast, Opcode::Claim,   Opcode::Swizzle, Opcode::Saturate};
    return ir::is_rearrangement(code) || std::ranges::count(kCodes, code) > 0;
  }

  const Divisor& divisor_;
  std::vector<Culprit>& culprits_;
  std::set<std::pair<const Value*, int64_t>> seen_;
};

}  // namespace

bool AccessPlace::operator==(const AccessPlace& other) const {
  const bool same_site =
      site == other.site ||
      (site && other.site && site->line == other.site->line && site->column == other.site->column &&
       site->end_column == other.site->end_column && site->file == other.site->file);
  return same_site && verb == other.verb && space == other.space && tensor == other.tensor &&
         kernel == other.kernel;
}

AccessPlace place_of(const Op& op, std::string_view verb, Value* pointer) {
  AccessPlace place{op.site, pointer->function ? pointer->function->name : "", verb,
                    pointer->type.is_pointer() ? pointer->type.space : ir::Space::Global};
  const Value* origin = ir::origin(pointer);
  if (origin && is_argument(origin)) place.tensor = origin->function->facts[origin->index].name;
  if (const Op* array = origin ? origin->defined_by(Opcode::SharedAddress) : nullptr) {
    place.tensor = origin->function->shared[array->immediate].name;
  }
  return place;
}

void blame_divisor(const Value* value, int64_t needed, const Divisor& divisor,
                   std::vector<Culprit>& culprits) {
  Blame(divisor, culprits).visit(value, needed, 1, 0);
}

void blame_sources(const Value* value, std::vector<Culprit>& culprits) {
  for (const Value* leaf : leaves_of(value)) {
    if (is_loaded(leaf)) add(culprits, {.kind = Kind::Loaded, .site = leaf->op->site});
    if (is_argument(leaf) && !leaf->type.is_pointer()) {
      add(culprits, {Kind::Integer, leaf->function->facts[leaf->index].name});
    }
  }
}

}  // namespace tegula::analysis
