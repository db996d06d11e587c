// Programmatic dependent launch.
#pragma once

#include "cutlass/cutlass.h"

namespace cutlass::arch {
using tegula::launch_dependent_grids, tegula::wait_on_dependent_grids;
}
