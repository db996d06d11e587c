// Builds a program: places the module's variables, and joins each kernel with the functions it
// calls.
#include <algorithm>
#include <cstdlib>

#include "sim/decode/decoder.hpp"
#include "sim/numbers.hpp"
#include "sim/parse/limits.hpp"

namespace tegula::sim {
namespace {

constexpr uint32_t kMostParameterBytes = 32764;
constexpr uint32_t kMostStaticShared = 227 * 1024;

const Variable* find_global(const Program& program, std::string_view name) {
  auto found = std::lower_bound(program.globals.begin(), program.globals.end(), name,
                                [](const Variable& a, std::string_view b) { return a.name < b; });
  return found != program.globals.end() && found->name == name ? &*found : nullptr;
}

uint64_t initial_bits(const syntax::Module& module, const Program& program,
                      const syntax::Declaration& variable, const Operand& value) {
  uint64_t bits = value.bits;
  if (value.kind == Operand::name) {
    auto function = module.function_numbers.find(value.text);
    if (const Variable* other = find_global(program, value.text))
      bits += other->address;
    else if (function != module.function_numbers.end())
      bits += kFunctionWindow + function->second;
    else
      refuse_line(variable.line, {"`", value.text, "` is not a global variable or a function"});
  } else if (variable.type == Type::f32 && value.kind == Operand::f64) {
    bits = encode_float(Type::f32, decode_float(Type::f64, bits));
  } else if (variable.type == Type::f64 && value.kind == Operand::f32) {
    bits = encode_float(Type::f64, decode_float(Type::f32, bits));
  }
  return value.byte < 0 ? bits : bits >> (8 * value.byte) & 0xFF;
}

void place_globals(const syntax::Module& module, Program& program) {
  uint64_t total = 0;
  for (const auto& [name, variable] : module.variables) {
    if (variable.external || (variable.space != Space::global && variable.space != Space::constant))
      continue;
    uint64_t alignment = std::max(variable.alignment, 256u);
    total += round_up(variable.bytes(), alignment);
    if (total > kMostVariableBytes)
      refuse_line(variable.line, {"`", name, "` takes the module's variables past ",
                                  kMostVariableBytes >> 30, " GiB"});
    // Large blocks from calloc cost nothing until they are touched.
    void* memory = std::calloc(variable.bytes() + alignment, 1);
    if (!memory) refuse_line(variable.line, {"there is no memory for `", name, "`"});
    program.global_memory.emplace_back(memory, [](void* block) { std::free(block); });
    program.globals.push_back({std::string(name), variable.space,
                               round_up(reinterpret_cast<uint64_t>(memory), alignment),
                               variable.bytes(), variable.type});
  }
  for (const Variable& global : program.globals) {
    const syntax::Declaration& variable = module.variables.at(global.name);
    auto* at = reinterpret_cast<std::byte*>(global.address);
    for (const Operand& value : variable.initializer) {
      uint64_t bits = initial_bits(module, program, variable, value);
      std::memcpy(at, &bits, std::min(bytes_of(variable.type), 8u));
      at += bytes_of(variable.type);
    }
  }
}

void place_parameters(const syntax::Function& function, Kernel& kernel) {
  for (std::string_view name : function.parameters) {
    const syntax::Declaration& parameter = function.scopes[0].names.at(name);
    uint64_t offset = round_up(kernel.parameter_bytes, parameter.alignment);
    if (offset + parameter.bytes() > kMostParameterBytes)
      refuse_line(parameter.line,
                  {"the parameters take more than ", kMostParameterBytes, " bytes"});
    kernel.parameters.push_back({std::string(name), static_cast<uint32_t>(offset),
                                 static_cast<uint32_t>(parameter.bytes())});
    kernel.parameter_bytes = offset + parameter.bytes();
  }
}

void append_code(KernelDraft& draft, std::vector<Draft>& code, const std::vector<Slot>& places,
                 uint32_t labels) {
  std::vector<uint32_t> targets(labels);
  auto position = static_cast<uint32_t>(draft.kernel.code.size());
  for (const Draft& step : code) {
    if (step.is_label)
      targets[step.instruction.target] = position;
    else
      ++position;
  }
  auto place = [&](Slot& slot) {
    Slot owner = draft.slots[slot].owner;
    slot = places[owner] + (slot - owner);
  };
  for (Draft& step : code) {
    if (step.is_label) continue;
    Instruction& instruction = step.instruction;
    bool lists_words = instruction.role == Instruction::Role::copy;
    for (size_t i = 0; i < std::min<size_t>(instruction.slots.size(), 32) && !lists_words; ++i) {
      Slot slot = instruction.slots[i];
      if (draft.slots[slot].owner == slot && draft.slots[slot].words == 2)
        instruction.wide |= 1u << i;
    }
    for (Slot& slot : instruction.slots) place(slot);
    if (instruction.guard != kNoSlot) place(instruction.guard);
    if (step.is_branch) {
      instruction.target = targets[instruction.target];
      instruction.touch = Instruction::Touch::branches;
    }
    draft.kernel.code.push_back(std::move(instruction));
  }
}

Kernel link(const syntax::Module& module, const Program& program, uint32_t number, Budget& budget) {
  const syntax::Function& entry = module.functions[number];
  Kernel kernel{.name = std::string(entry.name),
                .number = number,
                .max_threads = entry.max_threads,
                .required_threads = entry.required_threads,
                .required_cluster = entry.required_cluster,
                .explicit_cluster = entry.explicit_cluster};
  place_parameters(entry, kernel);

  KernelDraft draft(module, program, kernel, budget);
  draft.need_function(number);
  std::vector<std::vector<Draft>> bodies;
  while (bodies.size() < draft.needed_functions.size()) {
    bodies.push_back(Decoder(draft, draft.needed_functions[bodies.size()]).run());
    assign_tags(draft, bodies.back());
  }
  kernel.static_shared_bytes = draft.static_shared_end - kSharedStart;
  kernel.dynamic_shared_start = round_up(draft.static_shared_end, draft.dynamic_shared_alignment);

  std::vector<Slot> places(draft.slots.size(), kNoSlot);
  for (Preset& preset : kernel.presets) {
    preset.slot = places[preset.slot] = kernel.slots;
    kernel.slots += words_of(preset.type);
  }
  kernel.frame_slot = places[draft.frame] = kernel.slots;
  kernel.slots += 2;

  // Callees come first: a warp runs its lowest path, so lanes meet again after a call.
  for (size_t i = bodies.size(); i-- > 0;) {
    uint32_t key = draft.needed_functions[i];
    Function& function = kernel.functions[key];
    function.entry = kernel.code.size();
    function.first_slot = kernel.slots;
    function.end_slot = kernel.slots = place_registers(draft, bodies[i], kernel.slots, places);
    append_code(draft, bodies[i], places, module.functions[key].labels);
  }
  mark_idioms(kernel);
  if (kernel.slots > kMostSlots)
    refuse_line(entry.line, {"`", entry.name, "` holds ", kernel.slots,
                             " words of registers and constants; the limit is ", kMostSlots});
  return kernel;
}

}  // namespace

void Budget::read(uint64_t bytes, uint32_t line) {
  bytes_ += bytes;
  if (bytes_ > kMostDecodedBytes)
    refuse_line(line, {"the kernels, each with the functions that it calls, are longer than ",
                       kMostDecodedBytes >> 20, " MiB"});
}

void Budget::step(uint32_t line) {
  if (++steps_ > kMostSteps)
    refuse_line(line, {"the kernels, each with the functions that it calls, decode to more than ",
                       kMostSteps, " steps"});
}

KernelDraft::KernelDraft(const syntax::Module& module, const Program& program, Kernel& kernel,
                         Budget& budget)
    : module(module), program(program), kernel(kernel), budget(budget) {
  frame = new_register(2, VirtualSlot::Kind::frame);
}

Slot KernelDraft::new_register(uint32_t words, VirtualSlot::Kind kind) {
  auto first = static_cast<Slot>(slots.size());
  slots.insert(slots.end(), words, {kind, static_cast<uint8_t>(words), first});
  return first;
}

Slot KernelDraft::preset(Preset::Kind kind, Type type, uint64_t value, Slot tag) {
  auto [place, fresh] = presets_.try_emplace({kind, type, value, tag});
  if (fresh) {
    place->second = new_register(words_of(type), VirtualSlot::Kind::preset);
    slots[place->second].tag = tag;
    kernel.presets.push_back({kind, type, value, place->second});
  }
  return place->second;
}

uint32_t KernelDraft::variable(const syntax::Declaration& declaration, uint64_t address) {
  auto [place, fresh] = variables_.try_emplace(&declaration, kernel.variables.size());
  if (!fresh) return place->second;
  Variable result{std::string(declaration.name), declaration.space, address, declaration.bytes(),
                  declaration.type};
  if (declaration.space == Space::shared && declaration.external) {
    result.dynamic = true;
    dynamic_shared_alignment = std::max(dynamic_shared_alignment, declaration.alignment);
  } else if (declaration.space == Space::shared) {
    result.address = round_up(static_shared_end, declaration.alignment);
    if (result.address + result.bytes > kSharedStart + kMostStaticShared)
      refuse_line(declaration.line,
                  {"shared variables take more than ", kMostStaticShared, " bytes"});
    static_shared_end = result.address + result.bytes;
  } else if (declaration.space == Space::global || declaration.space == Space::constant) {
    const Variable* global = find_global(program, declaration.name);
    if (!global)
      refuse_line(declaration.line, {"`", declaration.name, "` is not defined in the module"});
    result = *global;
  }
  kernel.variables.push_back(std::move(result));
  return place->second;
}

void KernelDraft::pin(Slot slot) {
  if (slots[slot].kind == VirtualSlot::Kind::named) slots[slot].kind = VirtualSlot::Kind::pinned;
}

void KernelDraft::need_function(uint32_t number) {
  if (kernel.functions.try_emplace(number).second) needed_functions.push_back(number);
}

Program decode(const syntax::Module& module) {
  Program program{.architecture = module.architecture, .files = module.files};
  place_globals(module, program);
  Budget budget;
  for (uint32_t number = 0; number < module.functions.size(); ++number) {
    const syntax::Function& function = module.functions[number];
    if (function.is_kernel && function.defined)
      program.kernels.push_back(link(module, program, number, budget));
  }
  return program;
}

}  // namespace tegula::sim
