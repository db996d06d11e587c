// Statements, modifiers and emission.
#include "sim/decode/decoder.hpp"

#include <algorithm>
#include <charconv>

#include "sim/instructions/lanewise.hpp"

namespace tegula::sim {

Decoder::Decoder(KernelDraft& kernel, uint32_t function)
    : draft_(kernel), number_(function), function_(kernel.module.functions[function]) {}

std::vector<Draft> Decoder::run() {
  syntax::Statement closing{.opcode = "ret", .line = function_.line};
  statement_ = &closing;
  draft_.budget.read(function_.text_bytes, function_.line);
  Function result{.name = std::string(function_.name)};
  if (!in_kernel()) {
    const auto& names = function_.scopes[0].names;
    for (auto name : function_.results) result.results.push_back(place_in_frame(names.at(name)));
    for (auto name : function_.parameters)
      result.parameters.push_back(place_in_frame(names.at(name)));
  }
  auto moves_stack = [](const syntax::Statement& statement) {
    return statement.opcode == "alloca" || statement.opcode == "stackrestore";
  };
  if (std::any_of(function_.body.begin(), function_.body.end(), moves_stack)) {
    kernel().sites.push_back({.ptx_line = function_.line});
    allocated_ = draft_.new_register(1, VirtualSlot::Kind::named);
    copy(allocated_, constant(0), Type::b32);
  }
  for (const syntax::Statement& statement : function_.body) {
    size_t before = code_.size();
    if (!statement.opcode.empty()) decode(statement);
    if (code_.size() == before) draft_.budget.step(statement.line);
    if (statement.opcode.empty())
      code_.push_back({.instruction = {.target = statement.label}, .is_label = true});
  }
  decode(closing);
  statement_ = nullptr;
  result.frame_bytes = round_up(frame_bytes_, 16);
  kernel().functions[number_] = std::move(result);
  return std::move(code_);
}

void Decoder::decode(const syntax::Statement& statement) {
  statement_ = &statement;
  modifiers_ = statement.modifiers;
  next_ = 0;
  end_ = statement.operands.size();
  extensions_.clear();
  const syntax::Position& position = statement.position;
  kernel().sites.push_back({position.file, position.line, position.column, statement.line});

  size_t first = code_.size();
  const Family* family = find_family(statement);
  require(family != nullptr);
  family->decode(*this);
  if (!modifiers_.empty()) refuse({"is not modelled with `.", modifiers_[0], "`"});
  if (more()) refuse({"has too many operands"});
  for (Extension extension : extensions_) {
    if (extension.is_signed)
      emit(vectorized<int32_t>([](int32_t low) { return low >> 31; }), {extension.slot + 1},
           {extension.slot});
    else
      copy(extension.slot + 1, constant(0), Type::b32);
  }
  if (statement.guard) apply_guard(first);
}

void Decoder::apply_guard(size_t first) {
  Operand predicate = *statement_->guard;
  bool negated = std::exchange(predicate.negated, false);
  Slot guard = input(predicate, Type::pred);
  auto writes_guard = [&](const Draft& draft) {
    const Instruction& step = draft.instruction;
    return std::find(step.slots.data(), step.inputs(), guard) != step.inputs();
  };
  if (code_.size() > first + 1 &&
      std::any_of(code_.begin() + first, code_.end() - 1, writes_guard)) {
    Slot kept = temporary();
    copy(kept, std::exchange(guard, kept), Type::pred);
    std::rotate(code_.begin() + first++, code_.end() - 1, code_.end());
  }
  for (size_t i = first; i < code_.size(); ++i) {
    code_[i].instruction.guard = guard;
    code_[i].instruction.guard_negated = negated;
  }
}

void Decoder::refuse(Phrases why) const {
  std::string name(statement_->opcode);
  for (std::string_view modifier : statement_->modifiers) name.append(".").append(modifier);
  refuse_line(statement_->line, {"`", name.substr(0, 200), "` ", join(why)});
}

void Decoder::require(bool condition) const {
  if (!condition) refuse({"is not modelled"});
}

void Decoder::require_architecture(uint32_t least) const {
  if (draft_.module.architecture < least)
    refuse({"needs sm_", least, ", but the target is sm_", draft_.module.architecture});
}

bool Decoder::has(std::string_view modifier) const {
  return std::find(modifiers_.begin(), modifiers_.end(), modifier) != modifiers_.end();
}

bool Decoder::take(std::string_view modifier) { return take_one_of({modifier}) == 0; }

int Decoder::take_one_of(Words modifiers) {
  auto found =
      std::find_first_of(modifiers_.begin(), modifiers_.end(), modifiers.begin(), modifiers.end());
  if (found == modifiers_.end()) return -1;
  auto index = std::find(modifiers.begin(), modifiers.end(), *found) - modifiers.begin();
  modifiers_.erase(found);
  return static_cast<int>(index);
}

int Decoder::need_one_of(Words modifiers) {
  int index = take_one_of(modifiers);
  require(index >= 0);
  return index;
}

void Decoder::ignore(Words modifiers) {
  while (take_one_of(modifiers) >= 0) {
  }
}

std::array<uint32_t, 3> Decoder::take_shape() {
  for (std::string_view modifier : modifiers_) {
    std::array<uint32_t, 3> shape{};
    const char *at = modifier.data(), *end = at + modifier.size();
    for (size_t i = 0; i < 3 && at != end && *at == "mnk"[i]; ++i)
      at = std::from_chars(at + 1, end, shape[i]).ptr;
    if (at == end && shape[2] != 0 && take(modifier)) return shape;
  }
  refuse({"has no shape"});
}

Type Decoder::take_type() {
  for (std::string_view modifier : modifiers_)
    if (auto type = find_type(modifier); type && take(modifier)) return *type;
  refuse({"lacks a type that is modelled"});
}

Type Decoder::take_type(std::initializer_list<Type> allowed) {
  Type type = take_type();
  require(std::find(allowed.begin(), allowed.end(), type) != allowed.end());
  return type;
}

Space Decoder::take_space() {
  for (std::string_view modifier : modifiers_) {
    if (auto space = find_space(modifier); space && space != Space::reg && take(modifier)) {
      if (space == Space::cluster) require_architecture(90);
      return *space;
    }
  }
  return Space::generic;
}

uint32_t Decoder::take_vector() { return 1u << (take_one_of({"v2", "v4", "v8"}) + 1); }

Ordering Decoder::take_ordering(Ordering implied) {
  constexpr Scope kGrid = Scope::grid;
  constexpr Ordering kOrderings[] = {{},
                                     {true, false, false, kGrid, true},
                                     {true, false, false, kGrid},
                                     {true, true, false, kGrid},
                                     {true, false, true, kGrid},
                                     {true, true, true, kGrid},
                                     {true, true, true, kGrid}};
  ignore({"mmio"});
  int kind = take_one_of({"weak", "volatile", "relaxed", "acquire", "release", "acq_rel", "sc"});
  Ordering result = kind < 0 ? implied : kOrderings[kind];
  if (int scope = take_one_of({"cta", "cluster", "gpu", "sys"}); scope >= 0)
    result.scope = std::min(static_cast<Scope>(scope), kGrid);
  return result;
}

void Decoder::take_cache_hints() {
  if (take("L2::cache_hint") && more()) input(statement_->operands[--end_], Type::b64);
  ignore({"ca", "cg", "cs", "lu", "cv", "wb", "wt", "nc", "L1::evict_normal", "L1::evict_unchanged",
          "L1::evict_first", "L1::evict_last", "L1::no_allocate", "L2::evict_normal",
          "L2::evict_first", "L2::evict_last", "L2::64B", "L2::128B", "L2::256B"});
}

void Decoder::need_every_function() {
  if (std::exchange(draft_.calls_indirectly, true)) return;
  const auto& functions = draft_.module.functions;
  draft_.budget.read(functions.size(), statement_->line);
  for (uint32_t number = 0; number < functions.size(); ++number)
    if (functions[number].defined && !functions[number].is_kernel) draft_.need_function(number);
}

const Operand& Decoder::peek() const {
  if (!more()) refuse({"has too few operands"});
  return statement_->operands[next_];
}

const Operand& Decoder::next() {
  const Operand& operand = peek();
  ++next_;
  return operand;
}

uint64_t Decoder::literal() {
  if (peek().kind != Operand::integer) refuse({"needs a constant as operand ", next_ + 1});
  return next().bits;
}

Slot Decoder::constant(Type type, uint64_t value) {
  if (words_of(type) == 1) return constant(static_cast<uint32_t>(value));
  require(words_of(type) == 2);
  return draft_.preset(Preset::Kind::constant, Type::b64, value);
}

Slot Decoder::temporary(Type type) {
  return draft_.new_register(words_of(type), VirtualSlot::Kind::temporary);
}

Slot Decoder::carry() {
  if (carry_ == kNoSlot) carry_ = draft_.new_register(1, VirtualSlot::Kind::named);
  return carry_;
}

Draft& Decoder::emit(Handler handler, const Slots& outputs, const Slots& inputs) {
  draft_.budget.step(statement_->line);
  Instruction& instruction = code_.emplace_back().instruction;
  instruction.run = handler;
  instruction.slots.reserve(outputs.size() + inputs.size());
  instruction.slots = outputs;
  instruction.slots.insert(instruction.slots.end(), inputs.begin(), inputs.end());
  instruction.outputs = outputs.size();
  if (outputs.empty()) instruction.role = Instruction::Role::acts;
  instruction.checked_inputs = std::min<size_t>(inputs.size(), UINT8_MAX);
  instruction.site = kernel().sites.size() - 1;
  return code_.back();
}

Draft& Decoder::emit_access(Handler handler, const Slots& outputs,
                            std::initializer_list<Address> addresses, const Slots& inputs) {
  Slots all;
  for (const Address& address : addresses)
    all.insert(all.end(), address.slots.begin(), address.slots.end());
  all.insert(all.end(), inputs.begin(), inputs.end());
  Draft& draft = emit(handler, outputs, all);
  draft.instruction.role = Instruction::Role::acts;
  draft.instruction.addresses = addresses.size();
  Space space = addresses.begin()->space;
  if (space != Space::local && space != Space::param)
    draft.instruction.touch = Instruction::Touch::stores;
  draft.instruction.may_be_global = window_of(space) == 0;
  for (size_t i = 0; i < addresses.size(); ++i)
    draft.tags.push_back(outputs.size() + i * kAddressSlots + kAddressTag);
  return draft;
}

Slot Decoder::compute(Handler handler, Type type, const Slots& inputs) {
  Slot result = temporary(type);
  emit(handler, {result}, inputs);
  return result;
}

void Decoder::copy(Slot to, Slot from, Type type) {
  Slots outputs, inputs;
  for (uint32_t word = 0; word < words_of(type); ++word) {
    outputs.push_back(to + word);
    inputs.push_back(from + word);
  }
  emit(copy_words, outputs, inputs).flowing(Flow::first).instruction.role = Instruction::Role::copy;
}

}  // namespace tegula::sim
