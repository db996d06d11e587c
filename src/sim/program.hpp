// Decoded PTX: what the machine runs.
#pragma once

#include <array>
#include <bit>
#include <cstring>
#include <map>
#include <memory>
#include <type_traits>
#include <vector>

#include "sim/simulator.hpp"
#include "sim/types.hpp"

namespace tegula::sim {

constexpr uint32_t kLanes = 32;

/// A set of a warp's lanes, one bit each.
using Mask = uint32_t;
constexpr Mask kAllLanes = ~Mask{0};

/// One 32-bit word of every lane. A 64-bit value takes two consecutive slots, low word first.
/// Constants and special registers have slots too, so every operand is a slot.
using Slot = uint32_t;
constexpr Slot kNoSlot = ~Slot{0};

/// An address operand is four slots, in this order.
enum AddressPart : uint32_t {
  kAddressLow,
  kAddressHigh,
  kAddressOffset,
  kAddressTag,
  kAddressSlots
};

/// A tag says which region a pointer came from. Tags are added and subtracted along with their
/// values, so that p + (q - p) belongs to q. The high half counts pointers: only 1 names a region.
constexpr uint32_t kTagUnit = 1 << 20;
constexpr uint32_t tag_of_region(size_t region) { return kTagUnit + static_cast<uint32_t>(region); }
constexpr uint32_t kMostRegions = kTagUnit / 4;

/// Shared addresses are as on Hopper: the block's rank in its cluster, then an offset from here.
constexpr uint32_t kSharedStart = 1024;
constexpr uint32_t kRankShift = 24;

/// The generic address of offset 0 in a space. No host address is this high.
constexpr uint64_t window_of(Space space) {
  switch (space) {
    case Space::shared:
    case Space::cluster: return uint64_t{0x71} << 56;
    case Space::local: return uint64_t{0x72} << 56;
    case Space::param: return uint64_t{0x73} << 56;
    default: return 0;
  }
}
/// A function's address is this plus its number in the module.
constexpr uint64_t kFunctionWindow = uint64_t{0x74} << 56;

/// The threads that an operation is meant for.
enum class Scope : uint8_t { block, cluster, grid };

/// What an operation's memory-ordering and scope modifiers say.
struct Ordering {
  bool strong = false, acquires = false, releases = false;
  Scope scope = Scope::block;
  bool is_volatile = false;
};

class Warp;
struct Instruction;

/// Runs an instruction for `lanes`, which is never empty, and leaves other lanes' registers alone.
using Handler = void (*)(Warp& warp, const Instruction& instruction, Mask lanes);

/// One step of a warp. A PTX statement decodes to one or a few.
struct Instruction {
  Handler run = nullptr;
  std::vector<Slot> slots;  ///< Outputs, then inputs.
  Slot guard = kNoSlot;
  bool guard_negated = false;
  /// How the checks on registers treat it.
  enum class Role : uint8_t {
    computes,  ///< Its outputs are a function of its inputs, and it does nothing else.
    copy,
    decides,  ///< Computes by comparing the low `decided_bits` of its inputs.
    acts,     ///< Its first `checked_inputs` must be defined.
    wgmma,
  } role = Role::computes;
  /// What it does that other threads could notice. An access goes to its first address.
  enum class Touch : uint8_t {
    nothing,
    loads,
    stores,
    stores_by_map,
    swaps,  ///< A compare-and-swap.
    meets,  ///< A barrier.
    calls,
    branches,
  } touch = Touch::nothing;
  bool may_be_global : 1 = false;
  bool strong : 1 = false;       ///< Volatile, relaxed or stronger.
  bool noncoherent : 1 = false;  ///< A load through the cache that stores do not update.
  bool polls : 1 = false;        ///< A strong load that is all that a loop does.
  bool seeds_swap : 1 = false;   ///< A load whose value may be a compare-and-swap's first guess.
  bool follows_barrier : 1 = false;  ///< It comes after one in the kernel's text.
  uint8_t decided_bits = 0, checked_inputs = 0;
  uint8_t addresses = 0;  ///< How many come first among the inputs.
  bool gives_predicate = false;
  uint16_t outputs = 0;
  uint32_t target = 0;  ///< Of a branch.
  uint32_t site = 0;
  uint32_t wide = 0;  ///< Which of the first 32 slots also stand for the one after them.
  std::array<std::byte, 16> option_bytes{};

  const Slot* inputs() const { return slots.data() + outputs; }
  std::span<const Slot> written() const { return {slots.data(), outputs}; }
  std::span<const Slot> read() const { return std::span(slots).subspan(outputs); }

  /// Visits every word of the operands from `first` to before `end`.
  template <class Visit>
  void for_each_word(size_t first, size_t end, Visit visit) const {
    for (size_t i = first; i < end; ++i) {
      visit(slots[i]);
      if (i < 32 && (wide >> i & 1)) visit(slots[i] + 1);
    }
  }

  /// Whatever small struct the instruction's family keeps its modifiers in.
  template <class Options>
  Options options() const {
    Options result;
    std::memcpy(static_cast<void*>(&result), option_bytes.data(), sizeof result);
    return result;
  }
  template <class Options>
  void set_options(const Options& options) {
    static_assert(sizeof options <= sizeof option_bytes && std::is_trivially_copyable_v<Options>);
    std::memcpy(option_bytes.data(), &options, sizeof options);
  }
};

/// Where a statement stands in the PTX and in the user's source.
struct Site {
  uint32_t file = 0, line = 0, column = 0, ptx_line = 0;
};

/// A slot that is filled before a warp starts and that no instruction writes.
struct Preset {
  enum class Kind : uint8_t {
    constant,
    parameter,       ///< `type` at byte `value` of the parameters.
    parameter_tag,   ///< The tag of the pointer at byte `value`, if there is one.
    array_tag,       ///< The tag of the launch's shared array `value`, if there is one.
    static_shared,   ///< The address of offset `value` in this block's shared memory.
    dynamic_shared,  ///< The same, from the start of dynamic shared memory.
    special,         ///< Special register number `value`.
  };
  Kind kind = Kind::constant;
  Type type = Type::b32;
  uint64_t value = 0;
  Slot slot = 0;
};

/// A variable that a kernel can name. Its number in the kernel is its region's number.
struct Variable {
  std::string name;
  Space space = Space::global;
  uint64_t address = 0, bytes = 0;
  Type type = Type::b8;
  bool dynamic = false;  ///< An `.extern .shared` array, which the launch sizes.
};

/// Bytes of a stack frame, in local memory.
struct FramePart {
  uint32_t offset = 0, bytes = 0;
};

struct Function {
  std::string name;
  uint32_t entry = 0;
  uint32_t frame_bytes = 0;
  Slot first_slot = 0, end_slot = 0;
  std::vector<FramePart> results, parameters;
};

struct Call {
  uint32_t caller = 0;  ///< A key of Kernel::functions.
  std::vector<FramePart> results, arguments;
};

struct Kernel {
  std::string name;
  uint32_t number = 0;  ///< Its own key in `functions`.
  std::vector<Parameter> parameters;
  uint32_t parameter_bytes = 0;
  std::optional<Dim3> max_threads, required_threads, required_cluster;
  bool explicit_cluster = false;

  std::vector<Instruction> code;
  std::vector<Site> sites;
  std::map<uint32_t, Function> functions;  ///< By number in the module.
  std::vector<Call> calls;
  std::vector<Variable> variables;
  uint32_t static_shared_bytes = 0;
  uint32_t dynamic_shared_start = kSharedStart;

  /// Presets take the slots below `frame_slot`, which holds each lane's frame address.
  std::vector<Preset> presets;
  Slot frame_slot = 0, slots = 0;

  bool blocks_communicate = false;    ///< They may, through atomics or polling.
  bool uses_reserved_shared = false;  ///< Below kSharedStart, as cooperative groups do.
  bool has_async = false;             ///< Copies or wgmmas, which need agents of their own.
};

struct Program {
  std::string text;
  uint32_t architecture = 0;
  std::map<uint32_t, std::string> files;
  std::vector<Variable> globals;  ///< The `.global` and `.const` variables, at host addresses.
  std::vector<std::shared_ptr<void>> global_memory;
  std::vector<Kernel> kernels;
};

/// Iterates over the lanes of a mask: `for (uint32_t lane : each(mask))`.
struct LaneRange {
  Mask rest;
  LaneRange begin() const { return *this; }
  LaneRange end() const { return {0}; }
  uint32_t operator*() const { return std::countr_zero(rest); }
  void operator++() { rest &= rest - 1; }
  bool operator==(const LaneRange&) const = default;
};
inline LaneRange each(Mask lanes) { return {lanes}; }
inline uint32_t first_lane(Mask lanes) { return std::countr_zero(lanes); }
inline Mask lane_bit(uint32_t lane) { return Mask{1} << lane; }

}  // namespace tegula::sim
