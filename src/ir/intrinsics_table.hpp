// The table behind intrinsics.hpp: each named instruction's PTX, types, effects and requirements.
#pragma once

#include <cstdint>
#include <string_view>

#include "ir/attributes.hpp"

namespace tegula::ir::intrinsics {

template <class... Scalars>
constexpr uint32_t set_of(Scalars... members) {
  return ((uint32_t{1} << int(members)) | ...);
}

/// One form of an instruction. Its text is an Instruction's, and also has
///   `<a|b>`  a slot for the modifier `.a` or `.b`, and `<|a>` one that may stay empty;
///   `#t`, `#b`  the type T, as in `.s32` and `.b32`;  `#s`  the first operand's state space.
/// A form with no text does nothing.
struct Form {
  std::string_view name;
  std::string_view operands;  ///< a letter for each: of kIntegers or kPointers, p (Bool), or T
  std::string_view results;   ///< likewise, or l (I64); T is the type of the first operand T
  std::string_view text;
  Effects effects;
  int sm = 80;
  int ptx_version = 70;
  uint32_t types = 0;  ///< what T may be
  int forwards = -1;
};

/// A 32-bit integer operand. A constant is checked, and written as a literal.
struct IntegerKind {
  char letter;
  std::string_view meaning;
  int64_t min, max, multiple = 1;
  bool constant_only = false;
};
inline constexpr IntegerKind kIntegers[] = {
    {'i', "integer", INT32_MIN, UINT32_MAX},
    {'b', "barrier number", 0, 15},
    {'t', "number of threads", 32, 1024, 32},
    {'c', "arrival count", 1, (1 << 20) - 1},
    {'x', "byte count", 0, (1 << 20) - 1},
    {'h', "phase", 0, 1},
    {'k', "block rank", 0, 15},
    {'g', "number of pending groups", 0, INT32_MAX, 1, true},
    {'r', "register count", 24, 256, 8, true},
};

/// A pointer operand. A generic pointer is cast to the first space where it is not allowed itself.
struct PointerKind {
  char letter;
  uint32_t spaces;
  Role role;
  Space first;
};
inline constexpr PointerKind kPointers[] = {
    {'S', set_of(Space::Shared), Role::Address, Space::Shared},
    {'C', set_of(Space::Cluster), Role::Address, Space::Cluster},
    {'G', set_of(Space::Global), Role::Address, Space::Global},
    {'A', set_of(Space::Generic, Space::Global, Space::Shared, Space::Cluster), Role::Address,
     Space::Global},
    {'s', set_of(Space::Shared, Space::Cluster), Role::Value, Space::Shared},
};

using enum Scalar;
inline constexpr uint32_t kInt32 = set_of(I32, U32), kInt64 = set_of(I64, U64);
inline constexpr uint32_t kInts = kInt32 | kInt64;
inline constexpr uint32_t kBits16 = set_of(I8, U8, E4M3, E5M2, I16, U16, F16, BF16);
inline constexpr uint32_t kBits32 = kInt32 | set_of(F32), kBits64 = kInt64 | set_of(F64);
inline constexpr uint32_t kFloats = set_of(F32, F64);

inline constexpr Effects kPure{}, kReads{true, false, false}, kMemory{true, true, false};
inline constexpr Effects kWarp{false, false, true}, kOrders{true, true, true};

#define TEGULA_SHUFFLE "shfl.sync<idx|up|down|bfly>.b32 "
#define TEGULA_ATOM "atom<relaxed|acquire|release|acq_rel><gpu|cta|cluster|sys>#s"
#define TEGULA_WAIT_LOOP(test) \
  "{ .reg .pred done; again: " test " done, [$0], $1; @!done bra again; }"
// Floats are ordered like signed integers if they are positive, and against unsigned ones if not.
#define TEGULA_FLOAT_EXTREME(bits, positive, negative)                                      \
  "{ .reg .pred plus; setp.ge.s" bits " plus, $1, 0; @plus " TEGULA_ATOM positive ".s" bits \
  " $=0, [$0], $1; @!plus " TEGULA_ATOM negative ".u" bits " $=0, [$0], $1; }"
#define TEGULA_HALF_EXTREME(name)                                                         \
  "{ .reg .b16 guess, best; .reg .pred lost; mov.b16 $=0, 0; again: mov.b16 guess, $=0; " \
  "mov.b16 best, $1; " name "#t best, best, guess; " TEGULA_ATOM                          \
  ".cas.b16 $=0, [$0], guess, best; setp.ne.b16 lost, $=0, guess; @lost bra again; }"

// clang-format off
inline constexpr Form kForms[] = {
    // Warps. A shuffle takes (value, lane or offset, clamp, member mask).
    {"shuffle", "Tiii", "T", TEGULA_SHUFFLE "$=0, $0, $1, $2, $3;", kWarp, 80, 70, kBits32, 0},
    {"shuffle", "Tiii", "T",
     "{ .reg .b32 low, high; mov.b64 {low, high}, $0; " TEGULA_SHUFFLE "low, low, $1, $2, $3; "
     TEGULA_SHUFFLE "high, high, $1, $2, $3; mov.b64 $=0, {low, high}; }", kWarp, 80, 70, kBits64, 0},
    {"shuffle", "Tiii", "T",
     "{ .reg .b32 word; cvt.u32.u16 word, $0; " TEGULA_SHUFFLE "word, word, $1, $2, $3; "
     "cvt.u16.u32 $=0, word; }", kWarp, 80, 70, kBits16, 0},
    {"shuffle", "Tiii", "T",
     "{ .reg .b32 word; selp.b32 word, 1, 0, $0; " TEGULA_SHUFFLE "word, word, $1, $2, $3; "
     "setp.ne.b32 $=0, word, 0; }", kWarp, 80, 70, set_of(Bool), 0},
    {"vote", "pi", "p", "vote.sync<all|any|uni>.pred $=0, $0, $1;", kWarp},
    {"ballot", "pi", "i", "vote.sync.ballot.b32 $=0, $0, $1;", kWarp},
    {"match_any", "Ti", "i", "match.any.sync#b $=0, $0, $1;", kWarp, 80, 70, kBits32 | kBits64},
    {"redux", "Ti", "T", "redux.sync<add|min|max>#t $=0, $0, $1;", kWarp, 80, 70, kInt32},
    {"redux_bits", "Ti", "T", "redux.sync<and|or|xor>.b32 $=0, $0, $1;", kWarp, 80, 70, kInt32},
    {"active_mask", "", "i", "activemask.b32 $=0;", {true, false, true}},
    {"elect", "", "p", "elect.sync _|$=0, -1;", kWarp, 90, 80},
    {"elect", "", "p", "{ .reg .b32 lane; mov.u32 lane, %laneid; setp.eq.u32 $=0, lane, 0; }", kPure},
    {"sync_warp", "i", "", "bar.warp.sync $0;", kOrders},

    // Blocks, clusters and grids.
    {"barrier", "b", "", "bar.sync $0;", kOrders},
    {"barrier", "bt", "", "bar.sync $0, $1;", kOrders},
    {"barrier_arrive", "bt", "", "bar.arrive $0, $1;", kOrders},
    {"barrier_unaligned", "bt", "", "barrier<sync|arrive> $0, $1;", kOrders},
    {"cluster_arrive", "", "", "barrier.cluster.arrive<|relaxed><|aligned>;", kOrders, 90, 80},
    {"cluster_wait", "", "", "barrier.cluster.wait<|aligned>;", kOrders, 90, 78},
    // It reads, so that it is not moved to where the rank has not been tested.
    {"mapa", "sk", "C", "mapa.shared::cluster.u32 $=0, $0, $1;", kReads, 90, 78},
    {"setmaxnreg", "r", "", "setmaxnreg<inc|dec>.sync.aligned.u32 $0;", kOrders, 90, 80},
    {"griddepcontrol", "", "", "griddepcontrol<wait|launch_dependents>;", kMemory, 90, 78},
    {"griddepcontrol", "", "", "", kPure},  // older GPUs never overlap the kernels of a stream

    // Barriers in shared memory.
    {"mbarrier_init", "Sc", "", "mbarrier.init.shared.b64 [$0], $1;", kMemory},
    {"mbarrier_inval", "S", "", "mbarrier.inval.shared.b64 [$0];", kMemory},
    {"mbarrier_init_fence", "", "", "fence.mbarrier_init.release.cluster;", kMemory, 90, 80},
    {"mbarrier_init_fence", "", "", "", kPure},  // only clusters and TMA need it
    {"mbarrier_arrive", "S", "", "mbarrier.arrive.shared.b64 _, [$0];", kMemory, 80, 71},
    {"mbarrier_arrive", "C", "", "mbarrier.arrive#s.b64 _, [$0];", kMemory, 90, 80},
    {"mbarrier_arrive", "Sc", "", "mbarrier.arrive.shared.b64 _, [$0], $1;", kMemory, 90, 78},
    {"mbarrier_arrive", "Cc", "", "mbarrier.arrive#s.b64 _, [$0], $1;", kMemory, 90, 80},
    {"mbarrier_arrive_and_expect_tx", "Sx", "", "mbarrier.arrive.expect_tx#s.b64 _, [$0], $1;", kMemory, 90, 80},
    {"mbarrier_arrive_and_expect_tx", "Cx", "", "mbarrier.arrive.expect_tx#s.b64 _, [$0], $1;", kMemory, 90, 80},
    {"mbarrier_expect_tx", "Sx", "", "mbarrier.expect_tx#s.b64 [$0], $1;", kMemory, 90, 80},
    {"mbarrier_expect_tx", "Cx", "", "mbarrier.expect_tx#s.b64 [$0], $1;", kMemory, 90, 80},
    {"mbarrier_test_wait", "Sh", "p", "mbarrier.test_wait.parity.shared.b64 $=0, [$0], $1;", kMemory, 80, 71},
    {"mbarrier_try_wait", "Sh", "p", "mbarrier.try_wait.parity.shared.b64 $=0, [$0], $1;", kMemory, 90, 78},
    {"mbarrier_try_wait", "Sh", "p", "mbarrier.test_wait.parity.shared.b64 $=0, [$0], $1;", kMemory, 80, 71},
    {"mbarrier_wait", "Sh", "", TEGULA_WAIT_LOOP("mbarrier.try_wait.parity.shared.b64"), kMemory, 90, 78},
    {"mbarrier_wait", "Sh", "", TEGULA_WAIT_LOOP("mbarrier.test_wait.parity.shared.b64"), kMemory, 80, 71},

    // Asynchronous copies and products.
    {"cp_async_commit_group", "", "", "cp.async.commit_group;", kMemory},
    {"cp_async_wait_group", "g", "", "cp.async.wait_group $0;", kMemory},
    {"cp_async_wait_all", "", "", "cp.async.wait_all;", kMemory},
    {"cp_async_mbarrier_arrive", "S", "", "cp.async.mbarrier.arrive<|noinc>.shared.b64 [$0];", kMemory},
    {"cp_async_bulk_commit_group", "", "", "cp.async.bulk.commit_group;", kMemory, 90, 80},
    {"cp_async_bulk_wait_group", "g", "", "cp.async.bulk.wait_group<|read> $0;", kMemory, 90, 80},
    {"wgmma_fence", "", "", "wgmma.fence.sync.aligned;", kOrders, 90, 80},
    {"wgmma_commit_group", "", "", "wgmma.commit_group.sync.aligned;", kOrders, 90, 80},
    {"wgmma_wait_group", "g", "", "wgmma.wait_group.sync.aligned $0;", kOrders, 90, 80},
    {"prefetch_tensormap", "T", "", "prefetch.tensormap [$0];", kMemory, 90, 80, set_of(TensorMap, Pointer)},
    {"prefetch", "G", "", "prefetch.global<L2|L1> [$0];", kMemory},

    // Ordering.
    {"fence", "", "", "fence<acq_rel|sc><gpu|cta|cluster|sys>;", kMemory},
    {"fence_proxy_alias", "", "", "fence.proxy.alias;", kMemory, 80, 75},
    {"fence_proxy_async", "", "", "fence.proxy.async<|global|shared::cta|shared::cluster>;", kMemory, 90, 80},

    // Atomics give the value that was there.
    {"atomic_add", "AT", "T", TEGULA_ATOM ".add#t $=0, [$0], $1;", kMemory, 80, 70, kInt32 | kFloats},
    {"atomic_add", "AT", "T", TEGULA_ATOM ".add.u64 $=0, [$0], $1;", kMemory, 80, 70, kInt64},
    {"atomic_add", "AT", "T", TEGULA_ATOM ".add.noftz.f16 $=0, [$0], $1;", kMemory, 80, 70, set_of(F16)},
    {"atomic_add", "AT", "T", TEGULA_ATOM ".add.noftz.bf16 $=0, [$0], $1;", kMemory, 90, 78, set_of(BF16)},
    {"atomic_add", "AT", "T",
     "{ .reg .b16 one, guess, sum; .reg .pred lost; mov.b16 one, 0x3F80; mov.b16 $=0, 0; "
     "again: mov.b16 guess, $=0; fma.rn.bf16 sum, $1, one, guess; "
     TEGULA_ATOM ".cas.b16 $=0, [$0], guess, sum; setp.ne.b16 lost, $=0, guess; @lost bra again; }",
     kMemory, 80, 70, set_of(BF16)},
    {"atomic_max", "AT", "T", TEGULA_ATOM ".max#t $=0, [$0], $1;", kMemory, 80, 70, kInts},
    {"atomic_max", "AT", "T", TEGULA_FLOAT_EXTREME("32", ".max", ".min"), kMemory, 80, 70, set_of(F32)},
    {"atomic_max", "AT", "T", TEGULA_FLOAT_EXTREME("64", ".max", ".min"), kMemory, 80, 70, set_of(F64)},
    {"atomic_min", "AT", "T", TEGULA_ATOM ".min#t $=0, [$0], $1;", kMemory, 80, 70, kInts},
    {"atomic_min", "AT", "T", TEGULA_FLOAT_EXTREME("32", ".min", ".max"), kMemory, 80, 70, set_of(F32)},
    {"atomic_min", "AT", "T", TEGULA_FLOAT_EXTREME("64", ".min", ".max"), kMemory, 80, 70, set_of(F64)},
    {"atomic_max", "AT", "T", TEGULA_HALF_EXTREME("max"), kMemory, 80, 70, set_of(F16, BF16)},
    {"atomic_min", "AT", "T", TEGULA_HALF_EXTREME("min"), kMemory, 80, 70, set_of(F16, BF16)},
    {"atomic_and", "AT", "T", TEGULA_ATOM ".and#b $=0, [$0], $1;", kMemory, 80, 70, kInts},
    {"atomic_or", "AT", "T", TEGULA_ATOM ".or#b $=0, [$0], $1;", kMemory, 80, 70, kInts},
    {"atomic_xor", "AT", "T", TEGULA_ATOM ".xor#b $=0, [$0], $1;", kMemory, 80, 70, kInts},
    {"atomic_inc", "AT", "T", TEGULA_ATOM ".inc.u32 $=0, [$0], $1;", kMemory, 80, 70, kInt32},
    {"atomic_dec", "AT", "T", TEGULA_ATOM ".dec.u32 $=0, [$0], $1;", kMemory, 80, 70, kInt32},
    {"atomic_exch", "AT", "T", TEGULA_ATOM ".exch#b $=0, [$0], $1;", kMemory, 80, 70, kBits32 | kBits64},
    {"atomic_cas", "ATT", "T", TEGULA_ATOM ".cas#b $=0, [$0], $1, $2;", kMemory, 80, 70,
     kBits32 | kBits64 | set_of(I16, U16, F16, BF16)},

    // Bits and numbers.
    {"popc", "T", "i", "popc#b $=0, $0;", kPure, 80, 70, kInts},
    {"clz", "T", "i", "clz#b $=0, $0;", kPure, 80, 70, kInts},
    {"bfind", "T", "i", "bfind#t $=0, $0;", kPure, 80, 70, kInts},
    {"brev", "T", "T", "brev#b $=0, $0;", kPure, 80, 70, kInts},
    {"mul_hi", "TT", "T", "mul.hi#t $=0, $0, $1;", kPure, 80, 70, kInts},
    {"prmt", "iii", "i", "prmt.b32 $=0, $0, $1, $2;", kPure},
    {"max_nan", "TT", "T", "max.NaN#t $=0, $0, $1;", kPure, 80, 70, set_of(F32, F16, BF16)},
    {"min_nan", "TT", "T", "min.NaN#t $=0, $0, $1;", kPure, 80, 70, set_of(F32, F16, BF16)},

    // The machine.
    {"dynamic_shared", "", "S", "mov.u32 $=0, $s;", kPure},
    {"dynamic_shared_bytes", "", "i", "mov.u32 $=0, %dynamic_smem_size; sub.s32 $=0, $=0, $o;", kPure},
    {"multiprocessor", "", "i", "mov.u32 $=0, %smid;", kReads},
    {"clock", "", "i", "mov.u32 $=0, %clock;", kMemory},
    {"clock64", "", "l", "mov.u64 $=0, %clock64;", kMemory},
    {"globaltimer", "", "l", "mov.u64 $=0, %globaltimer;", kMemory},
    {"nanosleep", "i", "", "nanosleep.u32 $0;", kMemory},
};
// clang-format on

#undef TEGULA_SHUFFLE
#undef TEGULA_ATOM
#undef TEGULA_WAIT_LOOP
#undef TEGULA_FLOAT_EXTREME
#undef TEGULA_HALF_EXTREME

}  // namespace tegula::ir::intrinsics
