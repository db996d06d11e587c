// Defines CUTLASS_ARCH_MMA_SM90_SUPPORTED.
#pragma once

#include "cutlass/cutlass.h"
