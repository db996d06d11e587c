// Lets Python's other threads run while C++ works or waits.
#pragma once

#include <cxxabi.h>
#include <nanobind/nanobind.h>
#include <unistd.h>

namespace tegula::python {

/// Once Python is ending, it unwinds any daemon thread that asks for the GIL. That would abort the
/// process in a destructor, so the thread sleeps here instead, as it does from Python 3.14 on.
/// The exception has no object, which UBSan would take for a null reference.
template <class Work>
__attribute__((no_sanitize("undefined"))) auto sleeping_at_exit(const Work& work) {
  try {
    return work();
  } catch (const abi::__forced_unwind&) {
    for (;;) pause();
  }
}

/// `work` may not touch Python's objects, nor read the environment, except through `with_gil`.
template <class Work>
auto without_gil(const Work& work) {
  const struct Released {
    PyThreadState* state = PyEval_SaveThread();
    ~Released() {
      sleeping_at_exit([this] { PyEval_RestoreThread(state); });
    }
  } released;
  return work();
}

/// For a thread that may or may not hold the GIL.
template <class Work>
auto with_gil(const Work& work) {
  const struct Held {
    PyGILState_STATE state = sleeping_at_exit(PyGILState_Ensure);
    ~Held() { PyGILState_Release(state); }
  } held;
  return sleeping_at_exit(work);
}

}  // namespace tegula::python
