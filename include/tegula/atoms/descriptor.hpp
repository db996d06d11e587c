// Finds the descriptor by which wgmma reads a tile of shared memory.
#pragma once

#include "tegula/atoms/mma.hpp"

namespace tegula::atoms {

/// Whether wgmma can read the static `tile` (row, k). If so, it completes `descriptor`, which comes
/// with its swizzle.
template <class C>
TEGULA_CONSTEXPR bool find_descriptor(C& cx, const LayoutOf<C>& tile, bool k_major,
                                      Index element_bits, MatrixDescriptor& descriptor) {
  using L = LayoutOf<C>;
  // Two marks show which of the descriptor's fields each mode ends in.
  const Index unit = 128 / element_bits;
  const L marked = described_layout(cx, {descriptor.swizzle_bits, 1, 0}, k_major, element_bits);
  for (int i = 0; i < 2; ++i) {
    const L wanted = tile.mode(i), group = marked.mode(i, 0);
    const Index count = size(cx, wanted).value(), width = size(cx, group).value();
    L read = L(count, group.leaf().stride);
    if (count > width) {
      const bool is_leading = marked.mode(i, 1).leaf().stride.value.value() != 0;
      const bool is_fixed = is_leading && k_major && descriptor.swizzle_bits > 0;
      const Index field = is_fixed ? 1 : offset(cx, wanted, width).value() / unit;
      if (field < 0 || field >= 1 << 14) return false;
      (is_leading ? descriptor.leading : descriptor.stride) = field;
      read = L::of(group, L(count / width, field * unit));
    }
    if (!(coalesce(cx, read) == coalesce(cx, wanted))) return false;
  }
  return true;
}

}  // namespace tegula::atoms
