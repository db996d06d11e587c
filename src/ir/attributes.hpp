// The compile-time data that operations carry beside their operands.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "ir/error.hpp"
#include "ir/opcodes.hpp"
#include "ir/types.hpp"

namespace tegula::ir {

/// A thread's own memory, or one piece of a block's shared memory.
struct Allocation {
  std::string name;  ///< for reports; the user's text
  Scalar element = Scalar::U8;
  int64_t bytes = 0;
  int64_t alignment = 1;
  int64_t offset = 0;  ///< shared memory only
};

/// How a Gather, Scatter, Load or Store reaches memory. Every pointer is taken to be aligned to
/// its element; anything wider needs a proof or a claim.
struct Access {
  int max_bytes = 16;  ///< the widest access to make
  /// When not 0, the user named an atom of this width: each run of that many bytes is claimed to
  /// be contiguous and aligned, and has one predicate.
  int claimed_bytes = 0;
  std::string ordering;  ///< PTX text before the state space, such as ".acquire.gpu"
  std::string hints;     ///< PTX text after it, such as ".nc.L1::no_allocate"; global memory only
};

/// How an Instruction takes one operand.
enum class Role : uint8_t {
  Value,      ///< a register, or a literal where PTX allows one
  Address,    ///< a pointer, written inside brackets: a constant offset may be folded in
  Immediate,  ///< must be a constant once loops are unrolled
  /// A Register-space pointer that stands for the 32-bit register it points at, which the
  /// instruction reads, or reads and writes, until a later wait.
  AsyncRead,
  AsyncUpdate,
};

/// PTX text. `$3` is operand 3 (not counting the predicate), `$=1` is result 1, `$$` a dollar.
/// `$3#2` is the register 2 after the one that an asynchronous operand points at.
/// Where the predicate is false nothing happens, and an untied result is undefined.
struct Instruction {
  std::string name;  ///< for messages
  std::string text;  ///< whole statements; it may be emitted many times, so labels need `{ }`
  std::vector<Role> roles;
  /// Empty, or for each result the operand that its register starts out as, or -1.
  std::vector<int> ties;
  Effects effects{true, true, true};
  int sm = 80;               ///< the oldest GPU that has it
  bool hopper_only = false;  ///< needs sm_90a
  int ptx_version = 70;      ///< 78 is PTX 7.8
  int forwards = -1;         ///< result 0 is this operand's value in some lane, as in a shuffle
};

/// Text with one field, `{}` or `{:printf conversion}`, for each value. `{{` and `}}` are braces.
struct Message {
  std::string format;
  ErrorKind kind = ErrorKind::Fault;  ///< what a failed Check raises on the host
};
/// `text` as a format that prints it unchanged.
std::string escape_format(std::string_view text);

struct MathFunction {
  std::string name;   ///< as in <cmath>, and "rsqrt" and "rcp"
  bool fast = false;  ///< the hardware's approximation will do
  friend bool operator==(const MathFunction&, const MathFunction&) = default;
};

/// The static part of a tiled tensor map, innermost dimension first.
struct TensorMapShape {
  Scalar element = Scalar::U8;
  std::vector<int> box;
  int swizzle_bytes = 0;  ///< 0, 32, 64 or 128
  bool stored_to = false;
};

struct LaunchOptions {
  bool has_cluster = false;
  bool cooperative = false;
  bool programmatic = false;  ///< may start before the previous kernel in the stream has ended
  int min_blocks_per_sm = 0;
  int max_threads = 0;  ///< a bound for a block size that is known only at run time
  int max_registers = 0;

  // Block-level kernels.
  int warps = 0;             ///< that hold a program's blocks; 0 in a thread-level kernel
  int stages = 0;            ///< the depth of pipelines, where a loop does not say
  bool fuses_floats = true;  ///< a product and a sum may become a Fma
};

/// What the user asks of a For in a block-level kernel.
struct LoopOptions {
  int stages = 0;  ///< 0 for no wish
};

struct Application {
  enum class Kind : uint8_t {
    /// Takes `pack` neighbouring elements of each operand in turn, and gives as many of each
    /// result.
    Map,
    /// The function joins two tuples with an element of each operand, the earlier tuple first. The
    /// results lack the axis.
    Reduce,
    Scan,  ///< likewise, giving every inclusive prefix
  };
  Kind kind = Kind::Map;
  int axis = 0;
  int pack = 1;
};

struct Product {
  /// How F32 operands are multiplied: as they are, or cut into one or more narrower terms.
  enum class Precision : uint8_t { Ieee, Tf32, Tf32x3, Bf16x3, Bf16x6 };
  Precision precision = Precision::Tf32;
  /// For 8-bit floats, how much of K the tensor cores may sum before an exact addition; 0 for all.
  int imprecise_depth = 0;
  bool asynchronous = false;  ///< see Opcode::DotWait
};

struct Atomic {
  std::string name;  ///< of the intrinsic, such as "atomic_add"
  std::string semantics = "acq_rel";
  std::string scope = "gpu";
};

/// A block in shared memory, as TMA and wgmma have it. Of the last two axes one is contiguous, and
/// is cut into panels of `row_bytes`. A panel holds its rows one after another, under the
/// hardware's swizzle of that width. Panels follow each other, and then the leading axes.
struct SharedTile {
  bool last_is_contiguous = true;
  int row_bytes = 128;  ///< 16 (no swizzle), 32, 64 or 128
  friend bool operator==(SharedTile, SharedTile) = default;
};

/// A claim about the aligned runs of a block along one axis.
struct BlockHint {
  enum class Kind : uint8_t {
    Multiple,    ///< each run of consecutive numbers starts at a multiple of `number`
    Contiguous,  ///< each run of `number` elements counts up by one, or by `unit` bytes
    Constant,    ///< each run of `number` elements has one value
  };
  Kind kind = Kind::Multiple;
  int axis = 0;
  int unit = 1;
  int64_t number = 1;  ///< below 2^46

  constexpr int64_t pack() const { return int(kind) | axis << 2 | unit << 8 | number << 16; }
  static constexpr BlockHint unpack(int64_t packed) {
    return {Kind(packed & 3), int(packed >> 2 & 63), int(packed >> 8 & 255), packed >> 16};
  }
};

using Attribute =
    std::variant<Allocation, Access, Instruction, Message, MathFunction, TensorMapShape,
                 LaunchOptions, LoopOptions, Application, Product, Atomic, SharedTile>;

/// x ^ ((x & source mask) >> shift), where the mask is `bits` ones that start `shift` above bit
/// `base`. A negative shift swaps the two fields.
struct SwizzleBits {
  int bits = 0;
  int base = 0;
  int shift = 0;

  constexpr int64_t pack() const { return bits | base << 8 | (shift + 128) << 16; }
  static constexpr SwizzleBits unpack(int64_t packed) {
    return {int(packed & 255), int(packed >> 8 & 255), int(packed >> 16 & 255) - 128};
  }
  constexpr uint64_t ones() const { return (uint64_t{1} << bits) - 1; }
  constexpr uint64_t source_mask() const { return ones() << (base + (shift > 0 ? shift : 0)); }
  constexpr uint64_t target_mask() const { return ones() << (base + (shift < 0 ? -shift : 0)); }
  constexpr uint64_t operator()(uint64_t x) const {
    return x ^ (shift > 0 ? (x & source_mask()) >> shift : (x & source_mask()) << -shift);
  }
};

}  // namespace tegula::ir
