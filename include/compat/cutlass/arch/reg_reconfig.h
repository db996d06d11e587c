// Moves registers between warpgroups.
#pragma once

#include "cutlass/cutlass.h"

namespace cutlass::arch {
using tegula::warpgroup_reg_alloc, tegula::warpgroup_reg_dealloc;
}
