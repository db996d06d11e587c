// The copy instructions that threads and warps issue, under CuTe's names.
#pragma once

#include "tegula/atom/table.hpp"
#include "tegula/device/target.hpp"

namespace tegula::inline cute {
namespace detail {

/// A row of the table of atoms, less the element type. With 0 `Bits`, it moves one element.
template <atoms::CopyKind Kind, int Bits, bool Transposes = false>
struct CopyOperation {
  static constexpr atoms::CopyKind kind = Kind;
  static constexpr int bits = Bits;
  static constexpr bool transposes = Transposes;
  static constexpr bool fills_with_zeros = false;
};

template <class Operation>
struct AsyncCopyIf;

template <int Bytes, bool SkipsL1, bool Fills>
struct AsyncCopy : CopyOperation<atoms::CopyKind::Async, 8 * Bytes> {
  static_assert(Bytes == 16 || (!SkipsL1 && (Bytes == 8 || Bytes == 4)),
                "cp.async moves 4, 8 or 16 bytes, and CACHEGLOBAL only 16");
  static constexpr bool fills_with_zeros = Fills;

  TEGULA_HOST_DEVICE AsyncCopyIf<AsyncCopy> with(bool reads) const {
    static_assert(Fills, "only a _ZFILL atom takes a predicate in `with`: use copy_if");
    return {{}, reads};
  }

#ifdef __CUDACC__
  static TEGULA_HOST_DEVICE constexpr Assembly text() {
    return Assembly(atoms::instruction(atoms::CopyKind::Async).ptx) + (SkipsL1 ? ".cg" : ".ca") +
           ".shared.global.L2::128B";
  }

  static TEGULA_DEVICE void start(const void* global, void* shared, bool reads) {
    if constexpr (Fills) {
      TEGULA_SM80_ASM("%0 [%1], [%2], %3, %4;" ::"C"(Spelled<AsyncCopy>::value),
                      "r"(cast_smem_ptr_to_uint(shared)), "l"(global), "n"(Bytes),
                      "r"(reads ? Bytes : 0) : "memory");
    } else {
      TEGULA_SM80_ASM("%0 [%1], [%2], %3;" ::"C"(Spelled<AsyncCopy>::value),
                      "r"(cast_smem_ptr_to_uint(shared)), "l"(global), "n"(Bytes) : "memory");
    }
  }
#endif
};

template <class Operation>
struct AsyncCopyIf : Operation {
  bool is_wanted;

#ifdef __CUDACC__
  TEGULA_DEVICE void start(const void* global, void* shared, bool reads) const {
    Operation::start(global, shared, reads && is_wanted);
  }
#endif
};

/// A warp moves `Count` matrices of 8 rows of 16 bytes between shared memory and registers.
template <atoms::CopyKind Kind, int Count, bool Transposes>
struct MatrixCopy : CopyOperation<Kind, 32 * Count, Transposes> {
#ifdef __CUDACC__
  static TEGULA_HOST_DEVICE constexpr Assembly text() {
    return Assembly(atoms::instruction(Kind).ptx) + ".x" + Count + (Transposes ? ".trans" : "") +
           ".shared.b16";
  }

  static TEGULA_DEVICE void load(const void* row, uint32_t* words) {
    [[maybe_unused]] const uint32_t address = cast_smem_ptr_to_uint(row);
    if constexpr (Count == 1) {
      TEGULA_SM80_ASM("%1 {%0}, [%2];" : "=r"(words[0]) : "C"(Spelled<MatrixCopy>::value),
                      "r"(address) : "memory");
    } else if constexpr (Count == 2) {
      TEGULA_SM80_ASM("%2 {%0, %1}, [%3];" : "=r"(words[0]),
                      "=r"(words[1]) : "C"(Spelled<MatrixCopy>::value), "r"(address) : "memory");
    } else {
      TEGULA_SM80_ASM("%4 {%0, %1, %2, %3}, [%5];" : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]),
                      "=r"(words[3]) : "C"(Spelled<MatrixCopy>::value), "r"(address) : "memory");
    }
  }

  static TEGULA_DEVICE void store(const uint32_t* words, void* row) {
    [[maybe_unused]] const uint32_t address = cast_smem_ptr_to_uint(row);
    if constexpr (Count == 1) {
      TEGULA_SM90_ASM("%0 [%1], {%2};" ::"C"(Spelled<MatrixCopy>::value), "r"(address),
                      "r"(words[0]) : "memory");
    } else if constexpr (Count == 2) {
      TEGULA_SM90_ASM("%0 [%1], {%2, %3};" ::"C"(Spelled<MatrixCopy>::value), "r"(address),
                      "r"(words[0]), "r"(words[1]) : "memory");
    } else {
      TEGULA_SM90_ASM("%0 [%1], {%2, %3, %4, %5};" ::"C"(Spelled<MatrixCopy>::value), "r"(address),
                      "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3]) : "memory");
    }
  }
#endif
};

}  // namespace detail

/// One ordinary access as wide as `Source`.
template <class Source, class Destination = Source>
struct UniversalCopy : detail::CopyOperation<atoms::CopyKind::Plain, sizeof_bits<Source>::value> {
  static_assert(sizeof(Source) == sizeof(Destination), "a copy moves as much as it reads");
};

/// Accesses as wide as the layouts allow, on the claim that both tensors have this alignment.
template <int Bits>
struct AutoVectorizingCopyWithAssumedAlignment : detail::CopyOperation<atoms::CopyKind::Plain, 0> {
  static constexpr int assumed_alignment = Bits;
};

/// Claims nothing: it tests the alignment, as `copy` without an atom does.
using AutoVectorizingCopy = AutoVectorizingCopyWithAssumedAlignment<0>;
using DefaultCopy = AutoVectorizingCopy;

// Under a false predicate, the plain forms touch nothing, and the _ZFILL forms write zeros.
#define TEGULA_ASYNC_COPY(name, skips_l1, fills)                                              \
  template <class Source, class Destination = Source>                                         \
  struct SM80_CP_ASYNC_##name : detail::AsyncCopy<sizeof(Source), skips_l1, fills> {          \
    static_assert(sizeof(Source) == sizeof(Destination), "a copy moves as much as it reads"); \
  };
TEGULA_ASYNC_COPY(CACHEALWAYS, false, false)
TEGULA_ASYNC_COPY(CACHEGLOBAL, true, false)
TEGULA_ASYNC_COPY(CACHEALWAYS_ZFILL, false, true)
TEGULA_ASYNC_COPY(CACHEGLOBAL_ZFILL, true, true)
#undef TEGULA_ASYNC_COPY

#define TEGULA_MATRIX_COPIES(words, halves)                                \
  struct SM75_U32x##words##_LDSM_N                                         \
      : detail::MatrixCopy<atoms::CopyKind::LoadMatrix, words, false> {};  \
  struct SM75_U16x##halves##_LDSM_T                                        \
      : detail::MatrixCopy<atoms::CopyKind::LoadMatrix, words, true> {};   \
  struct SM90_U32x##words##_STSM_N                                         \
      : detail::MatrixCopy<atoms::CopyKind::StoreMatrix, words, false> {}; \
  struct SM90_U16x##halves##_STSM_T                                        \
      : detail::MatrixCopy<atoms::CopyKind::StoreMatrix, words, true> {};
TEGULA_MATRIX_COPIES(1, 2)
TEGULA_MATRIX_COPIES(2, 4)
TEGULA_MATRIX_COPIES(4, 8)
#undef TEGULA_MATRIX_COPIES

}  // namespace tegula::inline cute
