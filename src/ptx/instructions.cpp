#include "ptx/instructions.hpp"

#include <algorithm>
#include <charconv>

#include "ptx/scalars.hpp"

namespace tegula::ptx {
namespace {

using ir::Role;

/// Whether a guard in front of `text` governs all of it.
bool takes_guard(std::string_view text) {
  return !text.empty() && text[0] >= 'a' && text[0] <= 'z' && text.find(';') == text.size() - 1 &&
         text.find(": ") == Text::npos && text.find('\n') == Text::npos;
}

/// Takes a leading `#n` off `rest`, and gives n, or else 0.
int take_register_number(std::string_view& rest) {
  int number = 0;
  if (!rest.starts_with('#')) return number;
  rest.remove_prefix(std::from_chars(rest.data() + 1, rest.data() + rest.size(), number).ptr -
                     rest.data());
  return number;
}

/// `rest` is the text that follows the operand.
Text operand_text(Writer& out, Memory& memory, const ir::Op& op, size_t index,
                  std::string_view& rest) {
  const auto& description = op.get<ir::Instruction>();
  const ir::Value* value = op.operands[1 + index];
  switch (index < description.roles.size() ? description.roles[index] : Role::Value) {
    case Role::Address: return rest.starts_with(']') ? memory.address(value) : out.reg(value);
    case Role::AsyncRead:
    case Role::AsyncUpdate:
      return memory.pinned_register(value, int64_t{4} * take_register_number(rest));
    case Role::Immediate:
      if (!value->is_constant()) {
        out.fail(concat("operand ", index, " of ", description.name,
                        " must be known when compiling, but it is a run-time value"));
      }
      return value->type.is_bool() ? concat(value->bits) : out.operand(value);
    case Role::Value: break;
  }
  return out.reg(value);
}

Text fill_in(Writer& out, Memory& memory, const ir::Op& op, const std::vector<Text>& results) {
  const auto& description = op.get<ir::Instruction>();
  Text text;
  std::string_view rest = description.text;
  for (size_t dollar = rest.find('$'); dollar != Text::npos; dollar = rest.find('$')) {
    text += rest.substr(0, dollar);
    rest.remove_prefix(dollar + 1);
    const bool is_result = rest.starts_with('=');
    if (rest.find_first_of("$so") == 0) {
      const int64_t offset = memory.dynamic_shared_offset();
      text += rest[0] == '$' ? "$" : rest[0] == 's' ? memory.shared_symbol(offset) : concat(offset);
      rest.remove_prefix(1);
      continue;
    }
    size_t index = 0;
    const auto [end, error] =
        std::from_chars(rest.data() + is_result, rest.data() + rest.size(), index);
    if (error != std::errc() || index >= (is_result ? results.size() : op.operands.size() - 1)) {
      out.fail(concat("the text of ", description.name, " names an operand that it does not have"));
    }
    rest.remove_prefix(end - rest.data());
    text += is_result ? results[index] : operand_text(out, memory, op, index, rest);
  }
  return text += rest;
}

}  // namespace

void instruction(Writer& out, Memory& memory, const ir::Op& op) {
  const auto& description = op.get<ir::Instruction>();
  out.require(description.name, description.sm, description.ptx_version, description.hopper_only);
  std::vector<Text> results(op.results.size());
  for (size_t i = 0; i < results.size(); ++i) {
    const int bits = register_bits(op.results[i]->type);
    results[i] = out.fresh(bits);
    if (description.ties.empty() || description.ties[i] < 0) continue;
    const ir::Value* initial = op.operands[1 + description.ties[i]];
    if (!initial->is_undefined()) out.move(bits, results[i], out.raw(initial));
  }

  const Text text = fill_in(out, memory, op, results);
  if (op.operands[0]->is(true)) {
    out.verbatim(text);
  } else if (takes_guard(text)) {
    out.verbatim(concat(out.guard(op.operands[0]), ' ', text));
  } else {
    const Label skip = out.label();
    out.jump(skip, out.guard(op.operands[0], false));
    out.verbatim(text);
    out.place(skip);
  }
  for (size_t i = 0; i < results.size(); ++i) {
    out.define(op.results[i], normalize(out, op.results[i]->type, results[i]));
  }
}

Text special_register(Writer& out, ir::SpecialRegister which) {
  struct Family {
    std::string_view name;
    std::string_view without_clusters;  ///< where every block is a cluster of its own
  };
  constexpr Family kFamilies[] = {{"%tid."},
                                  {"%ntid."},
                                  {"%ctaid."},
                                  {"%nctaid."},
                                  {"%cluster_ctaid.", "0"},
                                  {"%cluster_nctaid.", "1"},
                                  {"%clusterid.", "%ctaid."},
                                  {"%nclusterid.", "%nctaid."},
                                  {"%cluster_ctarank", "0"}};
  if (which == ir::SpecialRegister::Lane) return out.compute(32, "mov.u32", {"%laneid"});
  const Family& family = kFamilies[int(which) / 3];
  const bool replaced = out.target().sm < 90 && !family.without_clusters.empty();
  Text name(replaced ? family.without_clusters : family.name);
  if (name.ends_with('.')) name += "xyz"[int(which) % 3];
  return out.compute(32, "mov.u32", {name});
}

}  // namespace tegula::ptx
