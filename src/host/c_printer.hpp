// Prints a flattened host function as C, for programs that run without Python.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "host/program.hpp"

namespace tegula::host {

struct CFunction {
  /// Defines `tg_host(call, in, out)`, whose arrays are the parameters and the results in the form
  /// of ir/semantics.hpp. What it calls is in python/tegula/_export/*.c.
  std::string text;
  std::vector<const ir::Op*> tensor_maps;  ///< the EncodeTensorMaps, as the text numbers them
  bool uses_floats = false;
  /// Whether a check may still fail after a launch, so that a rehearsal must come first.
  bool needs_rehearsal = false;
};

/// The text numbers launches in the order of ir::walk. Throws an Error of kind Compile for what
/// only the Python runtime can do.
CFunction print_c(const ir::Function& function, const Program& program);

/// A literal of C and C++ that holds exactly these bytes, in plain ASCII.
std::string c_string(std::string_view text);

}  // namespace tegula::host
