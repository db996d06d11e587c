// Finds the line of the user's code that Python is running.
#pragma once

#include <nanobind/nanobind.h>

#include <array>
#include <unordered_map>
#include <vector>

#include "ir/error.hpp"

namespace tegula::python {

namespace nb = nanobind;

/// Remembers what it has looked up, since a trace asks once for each operation.
class SiteFinder {
 public:
  ir::Site find();

 private:
  /// The first and the last line, the first and the end column. Negative if unknown.
  using Span = std::array<int, 4>;
  struct Code {
    nb::object keeps_key_alive;
    bool is_user_code = false;
    std::string file;
    std::unordered_map<int, ir::Site> sites;  ///< by bytecode offset
    std::vector<Span> spans;  ///< of every unit of bytecode, once many have been asked for

    Span span_at(int offset);
  };
  Code& describe(const nb::object& code);

  std::unordered_map<const PyObject*, Code> codes_;
};

/// `(file, line, column, end_column)`, or None.
nb::object to_python(const ir::Site& site);

/// The Python exception for an error, with the user's line quoted.
nb::object to_exception(const ir::Error& error);

}  // namespace tegula::python
