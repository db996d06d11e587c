// Coordinates.
#pragma once

#include "cutlass/layout/pitch_linear.h"
