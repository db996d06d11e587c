// One of CuTe's headers, all of which bring in the whole library.
#pragma once

#include "cute/tensor.hpp"
