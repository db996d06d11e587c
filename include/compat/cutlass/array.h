// Fixed arrays.
#pragma once

#include "cutlass/cutlass.h"
#include "tegula/iterators/array.hpp"

namespace cutlass {
using tegula::iterators::AlignedArray, tegula::iterators::Array;
}
