// What an instruction family uses to read a statement and emit its instructions.
#pragma once

#include <span>

#include "sim/decode/draft.hpp"
#include "sim/text.hpp"

namespace tegula::sim {

using syntax::Operand;
using Slots = std::vector<Slot>;
using Words = std::initializer_list<std::string_view>;

/// Loads, stores and conversions may name a register that is wider than their type.
enum class Fit { exact, or_wider };

struct Address {
  Space space = Space::generic;  ///< A function's parameters turn out to be local.
  std::array<Slot, kAddressSlots> slots{};
};

/// Decodes one function. A family must take every modifier and operand, or the statement is
/// refused.
class Decoder {
 public:
  Decoder(KernelDraft& kernel, uint32_t function);
  std::vector<Draft> run();

  KernelDraft& draft() { return draft_; }
  Kernel& kernel() { return draft_.kernel; }
  uint32_t function_number() const { return number_; }
  bool in_kernel() const { return function_.is_kernel; }
  std::string_view opcode() const { return statement_->opcode; }
  [[noreturn]] void refuse(Phrases why) const;
  /// Refuses the statement, as not modelled, unless the condition holds.
  void require(bool condition) const;
  void require_architecture(uint32_t least) const;

  bool has(std::string_view modifier) const;
  bool take(std::string_view modifier);
  /// The index of the one that was there, or -1.
  int take_one_of(Words modifiers);
  int need_one_of(Words modifiers);
  void ignore(Words modifiers);
  /// Takes a modifier such as m16n8k16.
  std::array<uint32_t, 3> take_shape();
  Type take_type();
  Type take_type(std::initializer_list<Type> allowed);
  Space take_space();
  uint32_t take_vector();
  /// Takes the modifiers of ordering and scope; `implied` holds where there are none.
  Ordering take_ordering(Ordering implied = {});
  /// Takes the cache modifiers, and the operand of a cache policy, which comes last.
  void take_cache_hints();

  bool more() const { return next_ < end_; }
  const Operand& peek() const;
  const Operand& next();
  uint64_t literal();

  Slot input(const Operand& operand, Type type, Fit fit = Fit::exact);
  Slot output(const Operand& operand, Type type, Fit fit = Fit::exact);
  Slot input(Type type) { return input(next(), type); }
  Slot output(Type type) { return output(next(), type); }
  /// The elements of a vector operand.
  std::vector<Operand> elements(const Operand& operand, uint32_t count);
  /// Every word of a vector's elements.
  Slots inputs(const Operand& operand, Type type, uint32_t count, Fit fit = Fit::exact);
  Slots outputs(const Operand& operand, Type type, uint32_t count, Fit fit = Fit::exact);
  /// The outputs of `a|b`, where `b` is a predicate and may be missing.
  std::pair<Slot, Slot> output_and_predicate(Type type);
  /// The type that a register was declared with; nothing for any other operand.
  std::optional<Type> register_type(const Operand& operand) const;

  Address address(const Operand& operand, Space space);
  Address address(Space space);
  /// Where in the kernel's parameters `[name + offset]` is, if it is certain to lie inside `name`.
  std::optional<uint32_t> parameter_offset(const Operand& operand, uint32_t bytes) const;
  FramePart frame_part(const Operand& operand);
  /// For a call through a pointer, which may reach any.
  void need_every_function();
  uint32_t label(const Operand& operand) const;
  const std::vector<Operand>& branch_targets(const Operand& operand) const;

  Slot constant(uint32_t value) { return draft_.constant(value); }
  Slot constant(Type type, uint64_t value);
  Slot temporary(Type type = Type::b32);
  /// The register that holds the carry flag.
  Slot carry();
  /// The register that holds how far `alloca` has grown the frame; zero in a function with none.
  Slot allocated() { return allocated_ == kNoSlot ? constant(0) : allocated_; }

  /// The result is valid until the next emission.
  Draft& emit(Handler handler, const Slots& outputs, const Slots& inputs);
  /// The addresses come first among the inputs. It counts as a store unless told otherwise.
  Draft& emit_access(Handler handler, const Slots& outputs,
                     std::initializer_list<Address> addresses, const Slots& inputs = {});
  Draft& last() { return code_.back(); }
  /// Emits into a new temporary.
  Slot compute(Handler handler, Type type, const Slots& inputs);
  void copy(Slot to, Slot from, Type type);

 private:
  struct Named {
    const syntax::Declaration* declaration = nullptr;
    uint32_t index = 0;  ///< In a range of registers.
  };
  struct Extension {
    Slot slot;
    bool is_signed;
  };

  void decode(const syntax::Statement& statement);
  void apply_guard(size_t first);
  Named find(std::string_view name) const;
  Slot register_slot(const Operand& operand, Named named, Type type, Fit fit);
  Slot literal_slot(const Operand& operand, Type type);
  Slot special_slot(const Operand& operand, Type type);
  Slot variable_address(const syntax::Declaration& variable, Type type, uint64_t offset);
  const Parameter* kernel_parameter(const syntax::Declaration& variable) const;
  FramePart place_in_frame(const syntax::Declaration& variable);

  KernelDraft& draft_;
  uint32_t number_;
  const syntax::Function& function_;
  std::vector<Draft> code_;
  std::map<std::pair<const syntax::Declaration*, uint64_t>, Slot> registers_;
  std::unordered_map<const syntax::Declaration*, FramePart> frame_;
  uint32_t frame_bytes_ = 0;
  Slot carry_ = kNoSlot, allocated_ = kNoSlot;

  const syntax::Statement* statement_ = nullptr;
  std::vector<std::string_view> modifiers_;
  size_t next_ = 0, end_ = 0;
  std::vector<Extension> extensions_;
};

struct Family {
  std::string_view opcode;
  void (*decode)(Decoder&);
};

/// Null if the opcode is not modelled.
const Family* find_family(const syntax::Statement& statement);

}  // namespace tegula::sim
