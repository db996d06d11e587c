#include "python/layout_conversions.hpp"

#include <string>

#include "python/values.hpp"

namespace tegula::python {
namespace {

using tensor::Index;
using tensor::Integer;
using tensor::Layout;
using tensor::Term;
using tensor::Tiler;
using tensor::Tuple;

/// The algebra recurses over nesting, so its depth is bounded here.
constexpr int kMaxDepth = 32;
/// Some of its operations compare every mode with every other.
constexpr int kMaxParts = 4096;

struct Classes {
  nb::handle basis, layout, swizzle, composed;
};

/// The references are never released, since the interpreter may be gone by then. An import may let
/// go of the GIL, so it must not be a static's initialiser, which other threads would wait for.
const Classes& classes() {
  static Classes found;
  if (found.basis) return found;
  const nb::module_ module = nb::module_::import_("tegula.cute._layout");
  auto get = [&](const char* name) { return nb::getattr(module, name).release(); };
  return found = {get("ScaledBasis"), get("Layout"), get("Swizzle"), get("ComposedLayout")};
}

[[noreturn]] void refuse(const char* expected, nb::handle object) {
  throw ir::Error(ir::ErrorKind::Layout,
                  ir::concat("expected ", expected, ", not ", nb::repr(object).c_str(), " (",
                             nb::str(object.type().attr("__name__")).c_str(), ")"));
}

template <class Tree, class ToLeaf>
Tree to_tree(nb::handle object, ToLeaf to_leaf, int depth, int& parts) {
  if (!PyTuple_Check(object.ptr()) && !PyList_Check(object.ptr())) return to_leaf(object);
  if (depth == kMaxDepth) {
    throw ir::Error(ir::ErrorKind::Layout,
                    ir::concat("a tuple is nested more than ", kMaxDepth, " deep"));
  }
  Tree tree;
  for (nb::handle mode : object) {
    if (++parts > kMaxParts) {
      throw ir::Error(ir::ErrorKind::Layout,
                      ir::concat("a tuple has more than ", kMaxParts, " modes, at all its depths"));
    }
    tree.push_back(to_tree<Tree>(mode, to_leaf, depth + 1, parts));
  }
  return tree;
}

template <class Tree, class ToLeaf>
Tree to_tree(nb::handle object, ToLeaf to_leaf) {
  int parts = 0;
  return to_tree<Tree>(object, to_leaf, 0, parts);
}

template <class Tree, class FromLeaf>
nb::object from_tree(const Tree& tree, FromLeaf from_leaf) {
  if (tree.is_leaf()) return from_leaf(tree.leaf());
  nb::list modes;
  for (const Tree& mode : tree.modes()) modes.append(from_tree(mode, from_leaf));
  return nb::tuple(modes);
}

Term to_term(nb::handle object) {
  if (object.is_none()) return tensor::_;
  if (PyLong_Check(object.ptr()) || !nb::isinstance(object, classes().basis)) {
    return to_integer(object);
  }
  tensor::Context cx;
  layout::Basis basis;
  for (nb::handle index : object.attr("_mode")) basis = descend(cx, basis, to_constant(index));
  return {to_integer(object.attr("_value")), basis};
}

nb::object from_term(const Term& term) {
  if (term.is_underscore) return nb::none();
  if (term.basis.empty()) return to_python(term.value);
  nb::list path;
  for (layout::Basis rest = term.basis; !rest.empty(); rest = rest.rest()) {
    path.append(rest.front());
  }
  return classes().basis(to_python(term.value), path);
}

}  // namespace

tensor::Context layout_context() { return tensor::Context(active_builder()); }

Integer to_integer(nb::handle object) {
  if (!PyLong_Check(object.ptr())) {
    if (nb::isinstance(object, classes().basis)) refuse("an integer", object);
    if (ir::Value* value = find_value(object)) return Integer::of(value);
    if (!PyIndex_Check(object.ptr())) refuse("an integer", object);
  }
  int overflow = 0;
  const Index constant = PyLong_AsLongLongAndOverflow(object.ptr(), &overflow);
  if (constant == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  if (overflow != 0) refuse("an integer that fits in 64 bits", object);
  return constant;
}

Index to_constant(nb::handle object) {
  const Integer integer = to_integer(object);
  if (!integer.is_known()) refuse("an integer that is known at compile time", object);
  return integer.value();
}

Tuple to_tuple(nb::handle object) { return to_tree<Tuple>(object, to_term); }

Layout to_layout(nb::handle object) {
  if (!nb::isinstance(object, classes().layout)) refuse("a layout", object);
  tensor::Context cx;
  return make_layout(cx, to_tuple(object.attr("_shape")), to_tuple(object.attr("_stride")));
}

Tiler to_tiler(nb::handle object) {
  return to_tree<Tiler>(object, [](nb::handle leaf) -> Tiler {
    if (leaf.is_none()) return tensor::_;
    if (nb::isinstance(leaf, classes().layout)) return to_layout(leaf);
    if (nb::isinstance(leaf, classes().composed)) refuse("a plain layout", leaf);
    const Integer extent = to_integer(leaf);
    if (extent.is_known() && extent.value() < 0) refuse("an extent", leaf);
    return extent;
  });
}

tensor::Swizzle to_swizzle(nb::handle object) {
  if (!nb::isinstance(object, classes().swizzle)) refuse("a swizzle", object);
  tensor::Context cx;
  const tensor::Context::Scope scope(cx, [&] { return std::string(nb::repr(object).c_str()); });
  return layout::make_swizzle(cx, to_constant(object.attr("num_bits")),
                              to_constant(object.attr("num_base")),
                              to_constant(object.attr("num_shift")));
}

tensor::SwizzledLayout to_swizzled_layout(nb::handle object) {
  if (!nb::isinstance(object, classes().composed)) return {{}, 0, to_layout(object)};
  return {to_swizzle(object.attr("inner")), to_integer(object.attr("offset")),
          to_layout(object.attr("outer"))};
}

nb::object to_python(Integer integer) {
  if (integer.is_known()) return nb::int_(integer.value());
  return to_scalar(integer.dynamic());
}

nb::object to_python(const Tuple& tuple) { return from_tree(tuple, from_term); }

nb::object to_python(const Layout& layout) {
  return classes().layout(to_python(layout.shape()), to_python(layout.stride()));
}

nb::object to_python(const Tiler& tiler) {
  return from_tree(tiler, [](const layout::Tile<Integer>& tile) {
    const bool is_layout = tile.kind == layout::Tile<Integer>::Kind::Layout;
    return is_layout ? to_python(tile.layout) : to_python(Tiler(tile).shape());
  });
}

nb::object to_python(tensor::Swizzle swizzle) {
  return classes().swizzle(swizzle.bits, swizzle.base, swizzle.shift);
}

nb::object to_python(const tensor::SwizzledLayout& swizzled) {
  return classes().composed(to_python(swizzled.swizzle), to_python(swizzled.offset),
                            to_python(swizzled.layout));
}

}  // namespace tegula::python
