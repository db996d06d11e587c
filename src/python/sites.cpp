#include "python/sites.hpp"

#include <algorithm>
#include <array>

#include "python/values.hpp"

namespace tegula::python {
namespace {

// File names and messages may hold bytes that are not UTF-8.
nb::object decode(const std::string& text) {
  return nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogateescape"));
}

std::string encode(nb::handle text) {
  const nb::bytes bytes(text.attr("encode")("utf-8", "surrogateescape"));
  return {bytes.c_str(), bytes.size()};
}

template <class T>
nb::object own(T* object) {
  return nb::steal(reinterpret_cast<PyObject*>(object));
}

}  // namespace

SiteFinder::Code& SiteFinder::describe(const nb::object& code) {
  if (const auto found = codes_.find(code.ptr()); found != codes_.end()) return found->second;
  const nb::object file = code.attr("co_filename");
  const bool is_user =
      nb::cast<bool>(nb::module_::import_("tegula._source").attr("is_user_file")(file));
  return codes_[code.ptr()] = {code, is_user, encode(file)};
}

SiteFinder::Span SiteFinder::Code::span_at(int offset) {
  constexpr size_t kMostSearches = 200;  // each of which reads Python's table from its start
  constexpr int kUnitBytes = 2;
  if (sites.size() > kMostSearches && spans.empty()) {
    for (nb::handle position : keeps_key_alive.attr("co_positions")()) {
      Span& span = spans.emplace_back();
      for (size_t i = 0; i < span.size(); ++i) {
        PyObject* number = PyTuple_GET_ITEM(position.ptr(), i);
        span[i] = number == Py_None ? -1 : static_cast<int>(PyLong_AsLong(number));
      }
    }
  }
  if (offset >= 0 && offset / kUnitBytes < std::ssize(spans)) return spans[offset / kUnitBytes];
  Span span{};
  auto& [line, end_line, column, end_column] = span;
  PyCode_Addr2Location(reinterpret_cast<PyCodeObject*>(keeps_key_alive.ptr()), offset, &line,
                       &column, &end_line, &end_column);
  return span;
}

ir::Site SiteFinder::find() {
  for (nb::object current = own(PyThreadState_GetFrame(PyThreadState_Get())); current.is_valid();) {
    auto* frame = reinterpret_cast<PyFrameObject*>(current.ptr());
    const nb::object object = own(PyFrame_GetCode(frame));
    if (Code& code = describe(object); code.is_user_code) {
      const int offset = PyFrame_GetLasti(frame);
      ir::Site& site = code.sites[offset];
      if (!site) {
        const auto [line, end_line, column, end_column] = code.span_at(offset);
        site = std::make_shared<const ir::Location>(
            ir::Location{code.file, std::max(line, 0), std::max(column, 0),
                         end_line == line ? std::max(end_column, 0) : 0});
      }
      return site;
    }
    current = own(PyFrame_GetBack(frame));
  }
  return nullptr;
}

ir::Site user_site() { return SiteFinder().find(); }

nb::object to_python(const ir::Site& site) {
  if (!site) return nb::none();
  return nb::make_tuple(decode(site->file), site->line, site->column, site->end_column);
}

nb::object to_exception(const ir::Error& error) {
  constexpr std::array kClasses{"LayoutError", "CompileError", "ArgumentError", "KernelFault",
                                "DeviceError"};
  const nb::module_ errors = nb::module_::import_("tegula._errors");
  return errors.attr("located")(errors.attr(kClasses[static_cast<size_t>(error.kind)]),
                                decode(error.message),
                                to_python(error.site ? error.site : user_site()));
}

void bind_sites(nb::module_& module) {
  module.def(
      "user_site", [] { return to_python(user_site()); },
      nb::sig("def user_site() -> tuple[str, int, int, int] | None"));
  nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    try {
      std::rethrow_exception(thrown);
    } catch (const ir::Error& error) {
      const nb::object exception = to_exception(error);
      PyErr_SetObject(exception.type().ptr(), exception.ptr());
    }
  });
}

}  // namespace tegula::python
