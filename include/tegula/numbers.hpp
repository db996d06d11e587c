// The number types that C++ lacks: narrow floats, integers of a few bits, and wide words.
#pragma once

#include "tegula/numbers/floats.hpp"
#include "tegula/numbers/integers.hpp"
