// The table of atoms and its partitioning, which the compiler shares, for use beside typed layouts.
#pragma once

#include "tegula/layout/algebra.hpp"

// Without these, the table's calls would find the typed functions of the same names in `tegula`.
namespace tegula::atoms {
using layout::ceil_div, layout::max, layout::product_each, layout::size;
using layout::coalesce, layout::complement, layout::composition, layout::filter;
using layout::left_inverse, layout::make_layout, layout::right_inverse;
using layout::logical_divide, layout::logical_product, layout::tiled_product, layout::zipped_divide;
}  // namespace tegula::atoms

#include "tegula/atoms/descriptor.hpp"
#include "tegula/atoms/tiled_copy.hpp"
#include "tegula/atoms/tiled_mma.hpp"
#include "tegula/atoms/tma.hpp"
