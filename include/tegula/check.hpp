// Conditions that only run-time values decide. They are checked unless NDEBUG is defined.
#pragma once

#include "tegula/traits.hpp"

namespace tegula::inline cute {
namespace detail {

/// Prints the message, and stops the program or the kernel.
template <class = void>
TEGULA_OUT_OF_LINE void violated(const char* format, long long first, long long second) {
#ifdef __CUDA_ARCH__
  printf(format, first, second);
  __trap();
#else
  fflush(stdout);
  fprintf(stderr, format, first, second);
  abort();
#endif
}

}  // namespace detail
}  // namespace tegula::inline cute

/// `wording` is a string literal with up to two `%lld`, for `x` and `y`.
#ifdef NDEBUG
#define TEGULA_REQUIRE(condition, wording, x, y) \
  static_cast<void>(sizeof((condition) ? (x) + (y) + 0 : 0))
#else
#define TEGULA_REQUIRE(condition, wording, x, y) \
  ((condition) ? void() : ::tegula::cute::detail::violated("tegula: " wording "\n", x, y))
#endif
