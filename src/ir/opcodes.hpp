// Every operation of the IR: its operands, its results and what it may touch.
#pragma once

#include <cstdint>
#include <string_view>

namespace tegula::ir {

enum class Opcode : uint8_t {
  // Arithmetic. Operands and result have one type. semantics.hpp defines each.
  Add,
  Sub,
  Mul,
  Div,  ///< floats only
  FloorDiv,
  FloorMod,
  TruncDiv,  ///< the four integer divisions
  TruncRem,
  Min,  ///< on floats a NaN loses to a number
  Max,
  And,  ///< the bitwise operations take Bool too
  Or,
  Xor,
  Shl,  ///< the count is read as unsigned, and a count past the width shifts everything out
  Shr,  ///< arithmetic on signed types
  Neg,
  Not,
  Abs,
  Fma,

  // Comparisons of integers, floats, Bools or pointers, giving Bool. Only Ne holds for a NaN.
  Eq,
  Ne,
  Lt,
  Le,

  Select,    ///< (condition, if true, if false), of any type
  Convert,   ///< a cast that the user wrote: widening stops here, even if the type is unchanged
  Promote,   ///< the same conversion made implicitly: widening sees through it
  Saturate,  ///< I64 to I32, clamped. It makes a TMA coordinate, so its operand is widened
  Bitcast,   ///< between types of one width, pointers included
  Pack,      ///< operands of one type side by side, the first lowest, as an unsigned integer
  Extract,   ///< piece number `immediate` of the operand, in pieces of the result's width
  Math,      ///< MathFunction applied to float operands of one type
  Swizzle,   ///< an integer or a pointer's address under SwizzleBits::unpack(immediate)
  Claim,     ///< the operand, which the user says is a multiple of `immediate`. Message says why

  Special,        ///< the I32 register SpecialRegister(immediate)
  PointerAdd,     ///< (pointer, signed byte offset). The offset is I64 until it is narrowed
  SpaceCast,      ///< the same address in the result's space, to or from Generic, or into Cluster
  SharedAddress,  ///< the start of Function::shared[immediate]
  Allocate,       ///< fresh Register-space memory, described by Allocation
  /// An Allocate that an Instruction uses asynchronously: fixed 32-bit registers that are never
  /// copied. Only the passes make it; every use is then of it or of a constant PointerAdd of it.
  Pinned,

  // Memory. Access describes each. Where a predicate is false nothing is touched.
  /// (n pointers, n predicates, n fallbacks) -> n values. A copy stays whole as a Gather and a
  /// Scatter until the analyses can prove how wide its accesses may be.
  Gather,
  Scatter,  ///< (n pointers, n predicates, n values), in order
  Load,     ///< (pointer, predicate, n fallbacks) -> n values: one aligned access; n is 1, 2 or 4
  Store,    ///< (pointer, predicate, n values)

  Instruction,  ///< (predicate, operands...) -> results: PTX text, described by Instruction
  Print,        ///< (values...) into the fields of Message
  /// (condition, values...): fails with Message unless the condition holds. With an `immediate` it
  /// is a precondition, which the host may verify before the launch.
  Check,

  // Blocks, until src/block lowers them. In a block-level kernel all that is above applies to
  // blocks too, up to SpaceCast, with operands that broadcast; Print and Check act once for each
  // element; and an Instruction takes scalars, and runs in every thread.
  Iota,       ///< the I32 block of rank 1 that counts from 0
  Broadcast,  ///< the operand, repeated to the result's shape
  Reshape,    ///< the same elements at the same positions; a scalar counts as one element
  Permute,    ///< the result's axis i is the operand's axis `immediate >> 4 * i & 15`
  Slice,      ///< the aligned piece, of the same rank, that starts at position `immediate`
  Exchange,   ///< result[p] = operand[p ^ immediate], for each position p
  Join,       ///< (a, b) of one type, side by side along a new last axis
  Hint,       ///< the operand, of which the user claims BlockHint::unpack(immediate)
  Take,       ///< (source, I32 indices) of one rank: the source's elements along axis `immediate`
  Histogram,  ///< (I32 values, mask) -> I32 counts, of rank 1. Values with no bin are left out
  Dot,        ///< (a, b, c) -> a b + c over the last two axes, by Product
  /// (pointers, mask, fallbacks) -> values, by Access. Here and in the next two, operands broadcast
  /// and may all be scalars, and each element is accessed once, in program order.
  BlockLoad,
  BlockStore,   ///< (pointers, mask, values), by Access
  BlockAtomic,  ///< (pointers, mask, one or two values) -> what was there, by Atomic
  Barrier,      ///< the team's threads meet

  // What pipelining makes of those. It orders the accesses to its own shared memory itself.
  /// (first thread, threads, barrier number), constants: those threads are the team that holds the
  /// blocks from here to the end of the region. At first it is the kernel's warps, and barrier 0.
  Team,
  SharedLoad,   ///< (start) -> the block that is there, by SharedTile. A Dot may read it in place
  SharedStore,  ///< (start, values), by SharedTile
  CopyAsync,    ///< (start, pointers, mask): cp.async into a SharedTile, with zeros where masked
  /// (accumulators...) -> the same, once at most `immediate` asynchronous Dots are in flight. Until
  /// none is, their results may only be handed on, and accumulated into by such a Dot.
  DotWait,

  // Host functions only.
  EncodeTensorMap,  ///< (base, extents..., byte strides of all but the first), by TensorMapShape
  Launch,           ///< operands as LaunchOperand lists them; runs Op::kernel

  // Structured control flow. Every region ends in a terminator, and a construct gets its results
  // only from the Exits that target it.
  Scope,  ///< one region
  /// (blocks...): applies a function of scalars as Application says. Op::arguments are its
  /// parameters, and its one Exit hands over what it gives.
  Apply,
  If,    ///< (condition); two regions
  Loop,  ///< (initial values...); one region; Op::arguments are the carried values
  /// (start, stop, step, initial values...), as Python's range. Op::arguments are the index and
  /// then the carried values. Region 0 is the body. Region 1 runs once the range is exhausted,
  /// and may use the carried values but not the index. `immediate` is kUnrollFull, 0 for no
  /// wish, or the wanted unroll factor.
  For,

  // Terminators.
  Exit,         ///< (results...) of Op::target, any enclosing construct
  Continue,     ///< (carried values...) for the next turn of Op::target, any enclosing loop
  Return,       ///< leaves the function, from any depth; a host function may give values
  Unreachable,  ///< follows a construct that nothing exits
};
inline constexpr int kOpcodeCount = static_cast<int>(Opcode::Unreachable) + 1;
inline constexpr int64_t kUnrollFull = -1;

/// What an operation may do beyond computing its results. None: it may be merged, moved or dropped.
struct Effects {
  bool reads = false;       ///< its results depend on memory, or on time
  bool writes = false;      ///< it changes memory or other state, and is never dropped
  bool convergent = false;  ///< it involves other threads, so it stays where it is
  bool none() const { return !reads && !writes && !convergent; }
  friend bool operator==(Effects, Effects) = default;
};

struct OpcodeInfo {
  std::string_view name;
  Effects effects;  ///< see ir::effects() for one operation's
  bool commutative = false;
};
const OpcodeInfo& info(Opcode code);

constexpr bool is_arithmetic(Opcode code) { return code <= Opcode::Fma; }
constexpr bool is_division(Opcode code) {
  return code >= Opcode::FloorDiv && code <= Opcode::TruncRem;
}
constexpr bool is_comparison(Opcode code) { return code >= Opcode::Eq && code <= Opcode::Le; }
/// How many operands arithmetic or a comparison takes.
constexpr unsigned arity(Opcode code) {
  return code >= Opcode::Neg && code <= Opcode::Abs ? 1 : code == Opcode::Fma ? 3 : 2;
}
constexpr bool is_elementwise(Opcode code) { return code <= Opcode::SpaceCast; }
/// Whether each element of the result is one of the only operand's, at a place known beforehand.
constexpr bool is_rearrangement(Opcode code) {
  return (code >= Opcode::Broadcast && code <= Opcode::Exchange) || code == Opcode::Hint;
}
constexpr bool is_block_operation(Opcode code) {
  return code >= Opcode::Iota && code <= Opcode::DotWait;
}
/// Whether it has one result, which its operands alone decide.
constexpr bool is_pure(Opcode code) {
  return code <= Opcode::SharedAddress || (code >= Opcode::Iota && code <= Opcode::Histogram);
}
constexpr bool is_construct(Opcode code) { return code >= Opcode::Scope && code <= Opcode::For; }
constexpr bool is_terminator(Opcode code) { return code >= Opcode::Exit; }

// clang-format off
enum class SpecialRegister : uint8_t {
  ThreadX, ThreadY, ThreadZ,                          // %tid
  BlockDimX, BlockDimY, BlockDimZ,                    // %ntid
  BlockX, BlockY, BlockZ,                             // %ctaid
  GridDimX, GridDimY, GridDimZ,                       // %nctaid
  BlockInClusterX, BlockInClusterY, BlockInClusterZ,  // %cluster_ctaid
  ClusterSizeX, ClusterSizeY, ClusterSizeZ,           // %cluster_nctaid
  ClusterX, ClusterY, ClusterZ,                       // %clusterid
  ClusterCountX, ClusterCountY, ClusterCountZ,        // %nclusterid
  ClusterRank,                                        // %cluster_ctarank
  Lane,                                               // %laneid
};
// clang-format on

/// Where a Launch keeps what. Dimensions and bytes are I64, the stream is U64.
enum LaunchOperand : int {
  kGrid = 0,
  kBlock = 3,
  kCluster = 6,
  kSharedBytes = 9,
  kStream = 10,
  kKernelArguments = 11,  ///< then one for each of the kernel's parameters
};
/// The stream operand that stands for the framework's current stream.
inline constexpr uint64_t kCurrentStream = ~uint64_t{0};

}  // namespace tegula::ir
