// All of CuTe. Its other headers here are names for this one.
#pragma once

#include "cute/missing.hpp"
#include "cutlass/cutlass.h"
#include "tegula/tensor.hpp"

namespace cute {
using tegula::spellings::layout;
}
