// Measures how far a result lies from its reference.
#pragma once

#include <cassert>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <iostream>

/// The error's Euclidean norm over that of the reference. Gives EXIT_SUCCESS if that is at most
/// `margin`, and else EXIT_FAILURE.
template <class Values, class Reference>
int print_relative_error(std::size_t count, const Values& values, const Reference& reference,
                         bool prints_each = false, bool prints_error = true, double margin = 1e-5) {
  double error = 0, norm = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const auto value = static_cast<double>(values[i]), right = static_cast<double>(reference[i]);
    if (prints_each) std::printf("%zu:\t%g\t%g\n", i, value, right);
    error += (value - right) * (value - right);
    norm += right * right;
  }
  const double relative = error == 0 ? 0 : std::sqrt(error / norm);
  if (prints_error) std::printf("Vector relative error: [%.5e]\n", relative);
  return relative <= margin ? EXIT_SUCCESS : EXIT_FAILURE;
}
