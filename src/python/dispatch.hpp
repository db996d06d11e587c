// What both dialects' callables share: the memory cache of compilations, and the call slot.
#pragma once

#include <algorithm>
#include <memory>
#include <unordered_map>

#include "python/arguments.hpp"
#include "python/gil.hpp"
#include "python/sites.hpp"

namespace tegula::python {

/// A ptx::CompileCuda that any thread may call.
std::string compile_cuda(const std::string& source);

/// Gives `work` the `T` in `self`, for a function that Python calls without nanobind's help.
template <class T, class Work>
PyObject* call_natively(PyObject* self, const Work& work) noexcept {
  try {
    try {
      if (!nb::inst_ready(self)) throw std::logic_error("this function was never initialised");
      return sleeping_at_exit([&] { return work(*nb::inst_ptr<T>(self)).release().ptr(); });
    } catch (const ir::Error& error) {
      const nb::object exception = to_exception(error);
      PyErr_SetObject(exception.type().ptr(), exception.ptr());
    }
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  return nullptr;
}

/// A type's `tp_call`. A bound `__call__` would pack the arguments again, twice.
template <class T>
PyObject* call_slot(PyObject* self, PyObject* positional, PyObject* keywords) noexcept {
  return call_natively<T>(self, [&](T& callable) {
    return callable(self, nb::borrow<nb::tuple>(positional), keywords);
  });
}

inline int traverse_key(const Key& key, visitproc visit, void* arg) {
  for (const nb::object& object : key.watched) Py_VISIT(object.ptr());
  for (const nb::object& object : key.compared) Py_VISIT(object.ptr());
  return 0;
}

/// The compilations of one function that were used last.
template <class Function>
class Compilations {
 public:
  struct Entry {
    Key key;
    nb::object compiled, guards;
    Function* function;  ///< what `compiled` keeps alive
    uint64_t last_used = 0;
  };

  explicit Compilations(size_t capacity) : capacity_(capacity) {}

  /// Null unless there is one for `key` whose guards hold. They are Python code, so another thread
  /// may change the table meanwhile.
  std::shared_ptr<Entry> find(const Key& key) {
    static const nb::handle hold = PyUnicode_InternFromString("hold");
    const auto found = entries_.find(key.hash());
    std::shared_ptr<Entry> entry = found == entries_.end() ? nullptr : found->second;
    if (!entry || !entry->key.matches(key) || !nb::cast<bool>(entry->guards.attr(hold)())) {
      return nullptr;
    }
    entry->last_used = ++uses_;
    return entry;
  }

  /// Entries are released only once the table is whole again, since that may run any Python code.
  std::shared_ptr<Entry> add(Entry made) {
    auto entry = std::make_shared<Entry>(std::move(made));
    entry->last_used = ++uses_;
    std::shared_ptr<Entry> evicted;
    if (entries_.size() >= capacity_) {
      const auto oldest = std::min_element(entries_.begin(), entries_.end(), [](auto& a, auto& b) {
        return a.second->last_used < b.second->last_used;
      });
      evicted = oldest->second;
      entries_.erase(oldest);
    }
    const auto replaced = std::exchange(entries_[entry->key.hash()], entry);
    return entry;
  }

  /// A cache refers to its function's globals, and they to it.
  int traverse(visitproc visit, void* arg) const {
    for (const auto& [hash, entry] : entries_) {
      if (const int stop = traverse_key(entry->key, visit, arg)) return stop;
      Py_VISIT(entry->guards.ptr());
      Py_VISIT(entry->compiled.ptr());
    }
    return 0;
  }
  void clear() { std::exchange(entries_, {}); }

 private:
  std::unordered_map<uint64_t, std::shared_ptr<Entry>> entries_;
  size_t capacity_;
  uint64_t uses_ = 0;
};

/// `own`, and the garbage collector's slots for a `T` that has `traverse` and `clear`.
template <class T>
nb::type_slots caching_slots(PyType_Slot own) {
  const traverseproc traverse = [](PyObject* self, visitproc visit, void* arg) {
    Py_VISIT(Py_TYPE(self));
    return nb::inst_ready(self) ? nb::inst_ptr<T>(self)->traverse(visit, arg) : 0;
  };
  const inquiry clear = [](PyObject* self) {
    if (nb::inst_ready(self)) nb::inst_ptr<T>(self)->clear();
    return 0;
  };
  static const PyType_Slot kSlots[] = {own,
                                       {Py_tp_traverse, reinterpret_cast<void*>(traverse)},
                                       {Py_tp_clear, reinterpret_cast<void*>(clear)},
                                       {0, nullptr}};
  return kSlots;
}

}  // namespace tegula::python
