// Stops a daemon thread where it calls into a Python that is ending.
//
// Python code may lose the GIL at any step, and a daemon thread that asks for it back is then
// unwound. Our callers' destructors would release objects without the GIL. The linker sends every
// call of these functions here, nanobind's too, so that the thread sleeps before any of them runs.
#include "python/gil.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the linker's names
#define TEGULA_WRAP(name, parameters, ...)                                               \
  extern "C" PyObject* __real_##name parameters;                                         \
  extern "C" PyObject* __wrap_##name parameters {                                        \
    return tegula::python::sleeping_at_exit([&] { return __real_##name(__VA_ARGS__); }); \
  }

TEGULA_WRAP(PyObject_Call, (PyObject * callee, PyObject* positional, PyObject* keywords), callee,
            positional, keywords)
TEGULA_WRAP(PyObject_GetAttr, (PyObject * object, PyObject* name), object, name)
TEGULA_WRAP(PyObject_Vectorcall,
            (PyObject * callee, PyObject* const* arguments, size_t count, PyObject* names), callee,
            arguments, count, names)
TEGULA_WRAP(PyObject_VectorcallMethod,
            (PyObject * method, PyObject* const* arguments, size_t count, PyObject* names), method,
            arguments, count, names)
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
