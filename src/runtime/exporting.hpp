// What an export to C needs to know of an executable's kernels.
#pragma once

#include "runtime/executable.hpp"

namespace tegula::runtime {

/// Throws an Error of kind Compile, at the user's line, if a kernel needs the Python runtime, or
/// if the code holds an address or a stream of this process.
void check_exportable(const Executable& executable);

/// Whether some launch may leave the choice of its stream to the caller.
bool takes_current_stream(const Executable& executable);

}  // namespace tegula::runtime
