// Functions of CuTe that the library lacks. Using one is an error that says so.
#pragma once

#include "tegula/config.hpp"

#define TEGULA_LACKS(name, advice)                                                      \
  template <int..., class... Operands>                                                  \
  TEGULA_HOST_DEVICE auto name(const Operands&...) {                                    \
    static_assert(sizeof...(Operands) > 999, "Tegula has no cute::" #name ": " advice); \
  }

namespace cute {
TEGULA_LACKS(cooperative_copy, "use make_tiled_copy")
TEGULA_LACKS(cooperative_gemm, "partition with a tiled MMA, and call gemm")
TEGULA_LACKS(copy_vec, "use copy, which finds the width")
TEGULA_LACKS(make_im2col_tma_copy, "TMA moves plain tiles only")
TEGULA_LACKS(make_zip_tensor, "index each tensor")
TEGULA_LACKS(make_sparse_ptr, "there are no sparse tensors")
TEGULA_LACKS(make_tmem_copy, "it is for Blackwell")
TEGULA_LACKS(nullspace, "look for the strides that are 0")
TEGULA_LACKS(print_svg, "the command `tegula layout --svg` draws what print prints")
}  // namespace cute

#undef TEGULA_LACKS
