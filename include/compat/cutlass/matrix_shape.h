// The static shape of a matrix.
#pragma once

#include "cutlass/layout/pitch_linear.h"
