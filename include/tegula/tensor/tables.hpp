// Layouts and tensors as tables, in CuTe's formats: text, or a LaTeX picture.
#pragma once

#include "tegula/tensor/print.hpp"

namespace tegula::inline cute {

/// An element as a cell of a table. However wide it is, a space precedes it.
template <class T>
TEGULA_HOST_DEVICE void pretty_print(const T& element) {
  if constexpr (!detail::Scalar<T>) {
    printf("  ");
    print(element);
  } else {
    const auto wide = detail::printable(element);
    if constexpr (is_same_v<decltype(wide), const double>) {
      printf(is_same_v<T, float> ? " %9.2e" : detail::Arithmetic<T> ? " %10.3e" : " %7.2f", wide);
    } else if constexpr (is_same_v<decltype(wide), const long long>) {
      printf(sizeof(T) < 4 ? "  %lld" : " %4lld", wide);
    } else {
      printf(" %4llu", wide);
    }
  }
}

namespace detail {

TEGULA_HOST_DEVICE void print_repeated(const char* text, Index count) {
  for (Index i = 0; i < count; ++i) print(text);
}

/// Walks a tensor row by row, then through its matrices. Modes beyond the fourth count as one.
template <class T, class Cell, class Text>
TEGULA_HOST_DEVICE void tabulate(const T& tensor, Cell cell, Text text) {
  Index extents[] = {1, 1, 1, 1};
  int mode = 0;
  for_each(tensor.shape(),
           [&](const auto& extent) { extents[mode < 3 ? mode++ : 3] *= size(extent); });
  const Index rows = extents[0], columns = extents[1];
  for (Index matrix = 0; matrix < extents[2] * extents[3]; ++matrix) {
    for (Index i = 0; matrix > 0 && i < columns; ++i)
      text(matrix % extents[2] == 0 ? "=====" : "-----");
    if (matrix > 0) text("\n");
    for (Index row = 0; row < rows; ++row) {
      for (Index column = 0; column < columns; ++column)
        cell(tensor(row + rows * (column + columns * matrix)));
      text("\n");
    }
  }
}

/// A layout of rank 1 or 2, with its values as offsets.
template <class L>
TEGULA_HOST_DEVICE constexpr auto as_matrix(const L& layout) {
  static_assert(L::rank <= 2,
                "a table shows a layout of rank 1 or 2: group its modes, or slice it");
  return append<(L::rank < 2 ? 2 : L::rank)>(as_position_independent_swizzle_layout(layout));
}

}  // namespace detail

template <class Engine, class L>
TEGULA_HOST_DEVICE void print_tensor(const Tensor<Engine, L>& tensor, bool with_heading = true) {
  if (with_heading) {
    print(tensor);
    print(":\n");
  }
  detail::tabulate(
      tensor, [](const auto& element) { pretty_print(element); },
      [](const char* text) { print(text); });
}

#ifndef __CUDACC_RTC__
template <detail::Stream Out, class Engine, class L>
Out& operator<<(Out& out, const Tensor<Engine, L>& tensor) {
  out << tensor.layout() << "\n";
  detail::tabulate(
      tensor,
      [&](const auto& element) {
        out << " ";
        out.width(8);
        if constexpr (detail::Scalar<remove_cvref_t<decltype(element)>>) {
          out << detail::printable(element);
        } else {
          out.width(0);
          out << element;
        }
      },
      [&](const char* text) { out << text; });
  return out;
}
#endif

template <detail::AnyLayout L>
TEGULA_HOST_DEVICE void print_layout(const L& given) {
  using detail::Index;
  const auto layout = detail::as_matrix(given);
  const Index rows = size<0>(layout), columns = size<1>(layout);
  auto digits = [](Index number) {
    int count = number < 0 ? 2 : 1;
    for (; number / 10 != 0; number /= 10) ++count;
    return count;
  };
  int width = digits(cosize(layout));
  for (Index i = 0; i < rows * columns; ++i) width = max(width, digits(layout(i)));
  // The device's printf takes no `*`, so cells are padded by hand.
  auto cell = [&](const char* before, Index number) {
    print(before);
    detail::print_repeated(" ", width - digits(number));
    printf("%lld ", number);
  };
  auto rule = [&] {
    print("    ");
    for (Index column = 0; column < columns; ++column) {
      print("+");
      detail::print_repeated("-", width + 2);
    }
    print("+\n");
  };
  print(layout);
  print("\n    ");
  for (Index column = 0; column < columns; ++column) cell("  ", column);
  print("\n");
  for (Index row = 0; row < rows; ++row) {
    rule();
    printf("%2lld  ", row);
    for (Index column = 0; column < columns; ++column) cell("| ", layout(row, column));
    print("|\n");
  }
  rule();
}

namespace detail {

/// A TikZ picture of a grid, whose cells `node(row, column)` prints.
template <class Node>
TEGULA_HOST_DEVICE void print_picture(Index rows, Index columns, Node node) {
  print(
      "\\documentclass[convert]{standalone}\n\\usepackage{tikz}\n\n\\begin{document}\n"
      "\\begin{tikzpicture}[x={(0cm,-1cm)},y={(1cm,0cm)},"
      "every node/.style={minimum size=1cm, outer sep=0pt}]\n\n");
  for (Index i = 0; i < rows * columns; ++i) node(i / columns, i % columns);
  printf("\\draw[color=black,thick,shift={(-0.5,-0.5)}] (0,0) grid (%lld,%lld);\n\n", rows,
         columns);
  for (Index i = 0; i < rows; ++i) printf("\\node at (%lld,-1) {\\Large{\\texttt{%lld}}};\n", i, i);
  for (Index i = 0; i < columns; ++i)
    printf("\\node at (-1,%lld) {\\Large{\\texttt{%lld}}};\n", i, i);
  print("\\end{tikzpicture}\n\\end{document}\n");
}

}  // namespace detail

template <detail::AnyLayout L>
TEGULA_HOST_DEVICE void print_latex(const L& given) {
  using detail::Index;
  const auto layout = detail::as_matrix(given);
  print("% Layout: ");
  print(layout);
  print("\n");
  detail::print_picture(size<0>(layout), size<1>(layout), [&](Index row, Index column) {
    const Index value = layout(row, column);
    // Reversing the low bits gives neighbouring values distant shades.
    const Index shade = (value & 1) << 2 | (value & 2) | (value & 4) >> 2;
    printf("\\node[fill=black!%lld0] at (%lld,%lld) {%lld};\n", shade, row, column, value);
  });
}

}  // namespace tegula::inline cute
