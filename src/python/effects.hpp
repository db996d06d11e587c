// Keeps the frameworks informed of a call: what it may not do, what it wrote, and who records it.
#pragma once

#include "python/arguments.hpp"
#include "runtime/executable.hpp"

namespace tegula::python {

/// `_native.Call`: a call that has been compiled and has its arguments, but has not been made.
struct Call {
  nb::object keeper;  ///< of the executable
  const runtime::Executable* executable;
  Values values;
};

/// Whether the thread has an interceptor: a Python function that is shown each `Call`, and says
/// whether to make it.
bool is_intercepted();
/// Asks it. `keeper` keeps the executable alive.
bool interceptor_allows(nb::object keeper, const runtime::Executable& executable,
                        const Values& values);

/// Refuses a tensor whose memory does not hold its values.
void check_readable(nb::handle tensor, const std::string& name);
/// That for each argument, and a write to one that is immutable.
void check_effects(const runtime::Executable& executable, const Values& values);
/// Tells PyTorch's autograd which tensors a call may have changed.
void announce_writes(const runtime::Executable& executable, const Values& values);

/// Whether to make a call now, which is one of the executable of `owner`, a bound object.
template <class Owner>
bool admit(const Owner& owner, const runtime::Executable& executable, const Values& values) {
  if (is_intercepted() && !interceptor_allows(nb::find(owner), executable, values)) return false;
  check_effects(executable, values);
  return true;
}

}  // namespace tegula::python
