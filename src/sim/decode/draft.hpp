// A kernel between decoding and linking: instructions on virtual slots, with labels still in place.
#pragma once

#include <tuple>
#include <unordered_map>

#include "sim/parse/syntax.hpp"
#include "sim/program.hpp"

namespace tegula::sim {

/// How the tag of an instruction's first output follows from those of its inputs.
enum class Flow : uint8_t {
  none,
  first,
  second,
  third,
  sum,
  difference,
  select,   ///< The first or second, by the third input.
  shuffle,  ///< The first, of another lane.
  origin,   ///< The first input is the tag itself.
};

struct Draft {
  Instruction instruction;  ///< Without a handler for a label or an origin.
  Flow flow = Flow::none;
  bool is_label = false, is_branch = false;  ///< Either way `instruction.target` is a label.
  /// Which of the slots stand for an address's tag. They name its register until tags are assigned.
  std::vector<uint32_t> tags;

  Draft& flowing(Flow value) {
    flow = value;
    return *this;
  }
  Draft& deciding(Type compared, bool gives_predicate = false) {
    instruction.role = Instruction::Role::decides;
    instruction.decided_bits = bits_of(compared);
    instruction.gives_predicate = gives_predicate;
    return *this;
  }
  /// The inputs after the addresses are data, which may be undefined.
  Draft& carrying_data() {
    instruction.checked_inputs = instruction.addresses * kAddressSlots;
    return *this;
  }
  Draft& touching(Instruction::Touch touch) {
    // Local memory is no other thread's business.
    if (instruction.addresses == 0 || instruction.touch != Instruction::Touch::nothing)
      instruction.touch = touch;
    return *this;
  }
  Draft& ordered(Ordering ordering) {
    instruction.strong = ordering.strong;
    return *this;
  }
  template <class Options>
  Draft& with(const Options& options) {
    instruction.set_options(options);
    return *this;
  }
};

struct VirtualSlot {
  enum class Kind : uint8_t {
    named,
    temporary,  ///< Lives within one statement.
    pinned,     ///< Used asynchronously, so it shares its place with nothing.
    preset,
    frame,
  };
  Kind kind = Kind::named;
  uint8_t words = 1;
  Slot owner = 0;      ///< The register's first slot.
  Slot tag = kNoSlot;  ///< Of a preset that is an address.
};

/// What decoding a module has cost so far. It refuses a line that takes it past a limit.
class Budget {
 public:
  void read(uint64_t bytes, uint32_t line);
  void step(uint32_t line);

 private:
  uint64_t bytes_ = 0, steps_ = 0;
};

/// What the functions of one kernel share while they are decoded.
class KernelDraft {
 public:
  KernelDraft(const syntax::Module& module, const Program& program, Kernel& kernel, Budget& budget);

  Slot new_register(uint32_t words, VirtualSlot::Kind kind);
  Slot preset(Preset::Kind kind, Type type, uint64_t value, Slot tag = kNoSlot);
  Slot constant(uint32_t value) { return preset(Preset::Kind::constant, Type::b32, value); }

  /// The number of a variable with a fixed address. Shared ones get their place on first use.
  uint32_t variable(const syntax::Declaration& declaration, uint64_t address = 0);
  void pin(Slot slot);
  void need_function(uint32_t number);

  const syntax::Module& module;
  const Program& program;
  Kernel& kernel;
  Budget& budget;
  bool calls_indirectly = false;
  std::vector<VirtualSlot> slots;
  Slot frame = 0;
  std::vector<uint32_t> needed_functions;
  uint32_t static_shared_end = kSharedStart, dynamic_shared_alignment = 16;

 private:
  std::map<std::tuple<Preset::Kind, Type, uint64_t, Slot>, Slot> presets_;
  std::unordered_map<const syntax::Declaration*, uint32_t> variables_;
};

/// Gives every address its tag: a preset where the origin is certain, otherwise a register that
/// added instructions keep up to date. Removes the origins.
void assign_tags(KernelDraft& kernel, std::vector<Draft>& code);

/// Places the registers of one function from slot `first`, sharing places between those whose
/// lives do not overlap, so that a warp's registers stay in the host's cache. Returns the end.
Slot place_registers(const KernelDraft& kernel, const std::vector<Draft>& code, Slot first,
                     std::vector<Slot>& places);

/// Sets what each instruction of a linked kernel has to know of its surroundings.
void mark_idioms(Kernel& kernel);

/// Throws Error.
Program decode(const syntax::Module& module);

}  // namespace tegula::sim
