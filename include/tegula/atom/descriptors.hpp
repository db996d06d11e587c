// The layouts of shared memory that wgmma reads, and tensors of the descriptors that name them.
#pragma once

#include "tegula/atom/runs.hpp"
#include "tegula/atom/wgmma_operations.hpp"

namespace tegula::inline cute {

struct GmmaDescriptor {
  uint64_t desc_;
  TEGULA_HOST_DEVICE constexpr operator uint64_t() const { return desc_; }
};

namespace detail {

/// Eight rows of 16 << swizzle bytes, which run along K or along M or N.
template <class T, int swizzle, bool k_major, class Row = Int<(128 << swizzle) / sizeof_bits_v<T>>>
using SwizzleAtom = ComposedLayout<Swizzle<swizzle, 4, 3>, smem_ptr_flag_bits<sizeof_bits_v<T>>,
                                   conditional_t<k_major, Layout<tuple<_8, Row>, tuple<Row, _1>>,
                                                 Layout<tuple<Row, _8>, tuple<_1, Row>>>>;

/// How many bits of the address TMA and wgmma swizzle, to find the elements of a T.
template <class T>
TEGULA_HOST_DEVICE constexpr int hardware_swizzle() {
  using Found = typename AddressSwizzle<typename T::iterator>::type;
  using Sw = conditional_t<is_same_v<Found, void>, Swizzle<0, 4, 3>, Found>;
  static_assert(is_smem_v<T>, "TMA and wgmma need a tensor made with make_smem_ptr");
  static_assert(
      !is_composed<typename T::layout_type> && Sw::num_bits <= 3 && Sw::num_base == 4 &&
          Sw::num_shft == 3,
      "TMA and wgmma cannot follow this swizzle: build the layout from a GMMA::Layout_*_Atom");
  return Sw::num_bits;
}

/// Steps are in units of 16 bytes. They stay within the address field, so they need only 32 bits.
template <uint32_t kHigh>
struct DescriptorIterator {
  uint32_t low;

  TEGULA_HOST_DEVICE constexpr DescriptorIterator operator+(int64_t step) const {
    return {low + static_cast<uint32_t>(step)};
  }
  TEGULA_HOST_DEVICE constexpr GmmaDescriptor operator*() const {
    return {uint64_t{kHigh} << 32 | low};
  }
  TEGULA_HOST_DEVICE constexpr GmmaDescriptor operator[](int64_t step) const {
    return *(*this + step);
  }
};

/// The result is the descriptor's two words without the address, and the steps between tiles.
template <int kBits, int kSwizzle, bool kKMajor>
struct Describe {
  static constexpr const char* name = "a wgmma operand (partition, tile)";
  using StandIn = tuple<_0, _0, Layout<tuple<_1, _1, _1>, tuple<_0, _0, _0>>>;
  template <class Context>
  static TEGULA_CONSTEXPR void run(Context& cx) {
    using L = typename Context::Layout;
    const L tiles = cx.layout_at(0), tile = tiles.mode(0);
    if (!tile.is_static() || !(core::product_each(cx, tile.shape()) == cx.tuple_at(1))) {
      return cx.refuse("mode 0 must be one instruction's tile, so partition the tensor first");
    }
    atoms::MatrixDescriptor descriptor{kSwizzle};
    if (!atoms::find_descriptor(cx, tile, kKMajor, kBits, descriptor)) {
      return cx.refuse(
          kKMajor
              ? "it is not K-major with rows of {x} bytes: build it from a GMMA::Layout_K_*_Atom"
              : "it is not MN-major with rows of {x} bytes: build it from a GMMA::Layout_MN_*_Atom",
          16 << kSwizzle);
    }
    const L steps = L::like(tiles.replace(0, L::unit()), [&](const core::Mode<Traced>& mode) {
      const Traced step = mode.extent == Traced(1) ? Traced(0) : mode.stride.value;
      core::require_divides(cx, core::Error::Indivisible, 128 / kBits, step);
      return core::Mode<Traced>{mode.extent, core::div(cx, step, 128 / kBits)};
    });
    cx.result(Index{descriptor.low()}, Index{descriptor.high()}, steps);
  }
};

/// A partition ((row, k), ...) of shared memory as a tensor (1, ...) of descriptors.
template <bool kKMajor, class Tile, class T>
TEGULA_HOST_DEVICE auto describe(const T& tiles) {
  using Operation = Describe<sizeof_bits_v<typename T::value_type>, hardware_swizzle<T>(), kKMajor>;
  const auto parts = lift<Operation>(tiles.domain(), Tile{});
  using Parts = remove_cv_t<decltype(parts)>;
  uint32_t low = tuple_element_t<0, Parts>::value;
#ifdef __CUDA_ARCH__
  // The bits above the 18th say which block of the cluster this is.
  low += (cast_smem_ptr_to_uint(raw_pointer_cast(tiles.data())) & 0x3ffff) >> 4;
#endif
  return view(DescriptorIterator<static_cast<uint32_t>(tuple_element_t<1, Parts>::value)>{low},
              get<2>(parts));
}

}  // namespace detail

namespace GMMA {

#define TEGULA_SWIZZLE_ATOMS(name, swizzle)                               \
  template <class T>                                                      \
  using Layout_K_##name##_Atom = detail::SwizzleAtom<T, swizzle, true>;   \
  template <class T>                                                      \
  using Layout_MN_##name##_Atom = detail::SwizzleAtom<T, swizzle, false>; \
  template <class T, Major kMajor>                                        \
  using Layout_##name##_Atom = detail::SwizzleAtom<T, swizzle, kMajor == Major::K>;
TEGULA_SWIZZLE_ATOMS(INTER, 0)
TEGULA_SWIZZLE_ATOMS(SW32, 1)
TEGULA_SWIZZLE_ATOMS(SW64, 2)
TEGULA_SWIZZLE_ATOMS(SW128, 3)
#undef TEGULA_SWIZZLE_ATOMS

/// The widest instruction that divides a tile (M, N, K), with A in shared memory or in registers.
template <class A, class B, class Sum, class Tile, Major MajorA = Major::K, Major MajorB = Major::K,
          bool kAInRegisters = false>
TEGULA_HOST_DEVICE constexpr auto ss_op_selector() {
  constexpr int kWidth = [] {
    constexpr int n = decltype(size<1>(Tile{}))::value;
    int width = 256;
    while (width > 8 &&
           (n % width != 0 || (is_same_v<Sum, int32_t> && width > 32 && width % 16 != 0)))
      width -= 8;
    return width;
  }();
  static_assert(size<0>(Tile{}) % 64 == 0 && size<1>(Tile{}) % 8 == 0,
                "wgmma needs a tile of a multiple of 64 by 8");
  return detail::WarpgroupMma<kWidth, Sum, A, B, kAInRegisters, MajorA, MajorB>{};
}
template <class A, class B, class Sum, class Tile, Major MajorA = Major::K, Major MajorB = Major::K>
TEGULA_HOST_DEVICE constexpr auto rs_op_selector() {
  return ss_op_selector<A, B, Sum, Tile, MajorA, MajorB, true>();
}

}  // namespace GMMA
}  // namespace tegula::inline cute
