// Row-major and column-major layouts.
#pragma once

#include "cutlass/layout/pitch_linear.h"
