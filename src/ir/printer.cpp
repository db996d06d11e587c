// Prints a module as text.
#include <cstdio>
#include <functional>
#include <unordered_map>

#include "ir/ir.hpp"
#include "ir/semantics.hpp"

namespace tegula::ir {
namespace {

std::string quoted(std::string_view text) {
  std::string out = "\"";
  for (char c : text) {
    if (c == '"' || c == '\\' || c == '\n') out += '\\';
    out += c == '\n' ? 'n' : c;
  }
  return out + '"';
}

template <class Range, class Show>
std::string joined(const Range& items, Show show) {
  std::string text;
  for (const auto& item : items) text += concat(text.empty() ? "" : ", ", show(item));
  return text;
}

std::string show_constant(const Value& value) {
  if (value.type.is_bool()) return value.bits ? "true" : "false";
  std::string number = value.type.is_signed() ? concat(value.integer()) : concat(value.bits);
  if (value.type.is_float()) {
    const double real = to_double(value.type, value.bits);
    char digits[32];
    std::snprintf(digits, sizeof digits, "%.17g", real);
    number = real == real ? digits : concat("nan#", value.bits);
  }
  return concat(number, ":", name(value.type));
}

struct ShowAttribute {
  std::string operator()(const Allocation& a) const {
    return concat(quoted(a.name), " ", info(a.element).name, " bytes=", a.bytes,
                  " alignment=", a.alignment, " offset=", a.offset);
  }
  std::string operator()(const Access& a) const {
    return concat("max=", a.max_bytes, a.claimed_bytes ? concat(" claimed=", a.claimed_bytes) : "",
                  a.ordering, a.hints);
  }
  std::string operator()(const Instruction& i) const {
    std::string roles;
    for (Role role : i.roles) roles += "vairu"[static_cast<int>(role)];
    return concat(quoted(i.text), " roles=", roles, " ties=", joined(i.ties, std::identity()),
                  i.effects.reads ? " reads" : "", i.effects.writes ? " writes" : "",
                  i.effects.convergent ? " convergent" : "", " ptx=", i.ptx_version,
                  i.forwards >= 0 ? concat(" forwards=", i.forwards) : "");
  }
  std::string operator()(const Message& m) const {
    return concat(quoted(m.format), " kind=", static_cast<int>(m.kind));
  }
  std::string operator()(const MathFunction& f) const { return f.name + (f.fast ? " fast" : ""); }
  std::string operator()(const TensorMapShape& s) const {
    return concat(info(s.element).name, " box=", joined(s.box, std::identity()),
                  " swizzle=", s.swizzle_bytes, s.stored_to ? " stored_to" : "");
  }
  std::string operator()(const LaunchOptions& o) const {
    return concat("min_blocks=", o.min_blocks_per_sm, " max_threads=", o.max_threads,
                  o.has_cluster ? " cluster" : "", o.cooperative ? " cooperative" : "",
                  o.programmatic ? " programmatic" : "",
                  o.max_registers ? concat(" max_registers=", o.max_registers) : "",
                  o.warps ? concat(" warps=", o.warps, " stages=", o.stages) : "",
                  o.fuses_floats ? "" : " unfused");
  }
  std::string operator()(const LoopOptions& o) const { return concat("stages=", o.stages); }
  std::string operator()(const Application& a) const {
    if (a.kind == Application::Kind::Map) return concat("map pack=", a.pack);
    return concat(a.kind == Application::Kind::Scan ? "scan" : "reduce", " axis=", a.axis);
  }
  std::string operator()(const Product& p) const {
    return concat("precision=", static_cast<int>(p.precision), " imprecise=", p.imprecise_depth,
                  p.asynchronous ? " asynchronous" : "");
  }
  std::string operator()(const Atomic& a) const {
    return concat(a.name, ".", a.semantics, ".", a.scope);
  }
  std::string operator()(const SharedTile& t) const {
    return concat(t.last_is_contiguous ? "row" : "column", "-major row_bytes=", t.row_bytes);
  }
};

class Printer {
 public:
  explicit Printer(bool sites) : sites_(sites) {}

  std::string print(const Module& module) {
    text_ = concat("target ", module.target.name(), "\n");
    for (const Function& function : module.functions) print(function);
    return std::move(text_);
  }

 private:
  /// Numbers things in order of appearance, so that the text does not depend on dropped work.
  size_t number(const void* thing) {
    return numbers_.try_emplace(thing, numbers_.size()).first->second;
  }

  std::string use(const Value* value) {
    if (value->is_undefined()) return concat("undefined:", name(value->type));
    return value->is_constant() ? show_constant(*value) : concat("%", number(value));
  }

  std::string definition(const Value* value) { return concat(use(value), ": ", name(value->type)); }

  void print(const Function& function) {
    text_ += concat("\n", function.is_kernel ? "kernel @" : "host @", number(&function), " ",
                    quoted(function.name), "\n");
    for (const Value* parameter : function.parameters) {
      text_ += concat("  parameter ", definition(parameter));
      if (!function.is_kernel) {
        const ParameterFacts& facts = function.facts[parameter->index];
        text_ += concat(" ", quoted(facts.name), " divisor=", facts.divisor);
        if (facts.min != INT64_MIN) text_ += concat(" min=", facts.min);
        if (facts.max != INT64_MAX) text_ += concat(" max=", facts.max);
        if (facts.extent >= 0) text_ += concat(" extent=", facts.extent);
        if (facts.alias_class >= 0) text_ += concat(" alias_class=", facts.alias_class);
      }
      text_ += '\n';
    }
    for (const Allocation& shared : function.shared) {
      text_ += concat("  shared ", ShowAttribute()(shared), "\n");
    }
    for (const Op* op : function.body.ops) print(*op, "  ");
  }

  void print(const Op& op, const std::string& indent) {
    auto define = [this](const Value* value) { return definition(value); };
    text_ += indent;
    if (!op.results.empty()) text_ += joined(op.results, define) + " = ";
    text_ += info(op.code).name;
    if (is_construct(op.code)) text_ += concat(" ^", number(&op));
    if (op.target) text_ += concat(" ^", number(op.target));
    if (op.kernel) text_ += concat(" @", number(op.kernel));
    if (op.immediate) text_ += concat(" <", op.immediate, ">");
    if (!op.operands.empty()) {
      text_ += " " + joined(op.operands, [this](const Value* value) { return use(value); });
    }
    if (!op.arguments.empty()) text_ += concat(" as (", joined(op.arguments, define), ")");
    if (op.attribute) text_ += concat(" [", std::visit(ShowAttribute(), *op.attribute), "]");
    if (sites_ && op.site) {
      text_ += concat(" at ", quoted(op.site->file), ":", op.site->line, ":", op.site->column, "-",
                      op.site->end_column);
    }
    for (const Region& region : op.regions) {
      text_ += &region == op.regions.data() ? " {\n" : " else {\n";
      for (const Op* inner : region.ops) print(*inner, indent + "  ");
      text_ += indent + "}";
    }
    text_ += '\n';
  }

  bool sites_;
  std::string text_;
  std::unordered_map<const void*, size_t> numbers_;
};

}  // namespace

std::string print(const Module& module, bool sites) { return Printer(sites).print(module); }

}  // namespace tegula::ir
