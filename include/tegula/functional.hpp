// Function objects for the algorithms, which work on the device and keep static integers static.
#pragma once

#include "tegula/integer.hpp"

namespace tegula::inline cute {

struct identity {
  template <class T>
  TEGULA_HOST_DEVICE constexpr T operator()(T&& value) const {
    return static_cast<T&&>(value);
  }
};

struct negate {
  template <class T>
  TEGULA_HOST_DEVICE constexpr auto operator()(const T& value) const {
    return -value;
  }
};

#define TEGULA_FUNCTION(Name, expression)                                        \
  struct Name {                                                                  \
    template <class A, class B>                                                  \
    TEGULA_HOST_DEVICE constexpr auto operator()(const A& a, const B& b) const { \
      return expression;                                                         \
    }                                                                            \
  };
// clang-format off
TEGULA_FUNCTION(plus, a + b)
TEGULA_FUNCTION(minus, a - b)
TEGULA_FUNCTION(multiplies, a * b)
TEGULA_FUNCTION(divides, a / b)
TEGULA_FUNCTION(modulus, a % b)
TEGULA_FUNCTION(equal_to, a == b)
TEGULA_FUNCTION(less, a < b)
TEGULA_FUNCTION(min_fn, conditional_return(b < a, b, a))
TEGULA_FUNCTION(max_fn, conditional_return(a < b, b, a))
// clang-format on
#undef TEGULA_FUNCTION

}  // namespace tegula::inline cute
