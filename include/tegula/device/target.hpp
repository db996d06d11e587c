// Lets one source build for GPUs that lack an instruction: a kernel that reaches it there stops.
#pragma once

#include "tegula/check.hpp"
#include "tegula/numbers.hpp"

#define TEGULA_FAIL(message) ::tegula::cute::detail::violated("tegula: " message "\n", 0, 0)

#ifdef __CUDA_ARCH__
#define TEGULA_SM (__CUDA_ARCH__ / 10)
#else
#define TEGULA_SM 0
#endif

#if TEGULA_SM >= 80
#define TEGULA_SM80_ASM(...) asm volatile(__VA_ARGS__)
#else
#define TEGULA_SM80_ASM(...) TEGULA_FAIL("this instruction needs device code for sm_80 or later")
#endif

#if TEGULA_SM >= 90
#define TEGULA_SM90_ASM(...) asm volatile(__VA_ARGS__)
#else
#define TEGULA_SM90_ASM(...) TEGULA_FAIL("this instruction needs device code for sm_90 or later")
#endif

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#define TEGULA_SM90A_ASM(...) asm volatile(__VA_ARGS__)
#else
#define TEGULA_SM90A_ASM(...) TEGULA_FAIL("this instruction needs device code for sm_90a")
#endif

namespace tegula::inline cute {

#ifdef __CUDACC__
/// The address by which instructions name a place in shared memory.
TEGULA_DEVICE uint32_t cast_smem_ptr_to_uint(const void* pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}
#endif

namespace detail {

/// Part of an instruction, put together at compile time.
struct Assembly {
  char characters[112] = {};
  int length = 0;

  TEGULA_HOST_DEVICE constexpr Assembly(const char* first = "") { append(first); }
  TEGULA_HOST_DEVICE constexpr Assembly operator+(const char* more) const {
    return Assembly(*this).append(more);
  }
  TEGULA_HOST_DEVICE constexpr Assembly operator+(long long number) const {
    const char digit[] = {static_cast<char>('0' + number % 10), 0};
    return (number < 10 ? *this : *this + number / 10) + digit;
  }

 private:
  TEGULA_HOST_DEVICE constexpr Assembly& append(const char* more) {
    while (*more) characters[length++] = *more++;
    return *this;
  }
};

/// `Source::text()` as the array, without padding, that `asm` takes under the constraint "C".
template <class Source, class Positions = make_int_sequence<Source::text().length>>
struct Spelled;
template <class Source, int... Position>
struct Spelled<Source, int_sequence<Position...>> {
  static constexpr Assembly text = Source::text();
  static constexpr char value[] = {text.characters[Position]..., 0};
};

}  // namespace detail
}  // namespace tegula::inline cute
