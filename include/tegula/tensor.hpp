// The C++ library: tuples, layouts, tensors and their algorithms, under CuTe's names.
#pragma once

#include "tegula/atom/print.hpp"
#include "tegula/atom/tma.hpp"
#include "tegula/device/barriers.hpp"
#include "tegula/tensor/algorithms.hpp"
#include "tegula/tensor/partition.hpp"
#include "tegula/tensor/tables.hpp"
