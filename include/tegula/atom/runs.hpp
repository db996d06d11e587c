// Runs of neighbouring elements, which an instruction reads or writes as one.
#pragma once

#include "tegula/numbers.hpp"
#include "tegula/tensor/tensor.hpp"

namespace tegula::inline cute {
namespace detail {

/// Why `layout` does not come in aligned runs of `length`, or null. Run-time strides are trusted:
/// the hardware stops at an access that is not aligned.
template <class Context>
TEGULA_CONSTEXPR const char* break_in_runs(const typename Context::Layout& layout, Index length,
                                           Traced& found) {
  Index run = 1;
  for (const auto& node : layout.nodes()) {
    const Traced extent = node.leaf.extent, stride = node.leaf.stride.value;
    if (!node.is_leaf() || extent == Traced(1)) continue;
    if (run % length != 0) {
      if (stride != Traced(run) || !extent.is_known()) break;
      run *= extent.value();
    } else if (stride.is_known() && stride.value() % length != 0) {
      found = stride;
      return "it moves {x} elements at a time, which the stride {y} would leave unaligned";
    }
  }
  found = run;
  return run % length == 0
             ? nullptr
             : "it moves {x} elements at a time, but only {y} are known to be neighbours";
}

template <bool kRefuses>
struct FindRuns {
  static constexpr const char* name = "an atom's access";
  using StandIn = _1;
  template <class Context>
  static TEGULA_CONSTEXPR void run(Context& cx) {
    Traced found;
    const char* problem = break_in_runs<Context>(cx.layout_at(0), cx.constant_at(1), found);
    if (problem && kRefuses) cx.refuse(problem, cx.constant_at(1), found);
    cx.result(Index{problem == nullptr});
  }
};

/// The longest run that a tensor's swizzle, or other outer function, is sure to keep whole.
template <class T>
TEGULA_HOST_DEVICE constexpr int longest_unbroken() {
  using L = typename T::layout_type;
  using OfAddresses = typename AddressSwizzle<typename T::iterator>::type;
  if constexpr (is_composed<L>) {
    using Outer = decltype(declval<L>().layout_a());
    if constexpr (is_swizzle<Outer> && is_plain_layout<decltype(declval<L>().layout_b())>) {
      return Outer::num_bits == 0 ? 1 << 30 : 1 << Outer::num_base;
    } else {
      return 1;
    }
  } else if constexpr (!is_same_v<OfAddresses, void>) {
    return (1 << OfAddresses::num_base) / sizeof(typename T::value_type);
  } else {
    return 1 << 30;
  }
}

/// Whether elements [i * length, (i + 1) * length) of a T are neighbours, for every i.
template <class T, int length, bool kRefuses = false>
TEGULA_HOST_DEVICE constexpr bool has_runs() {
  if constexpr (length == 1) {
    return true;
  } else {
    static_assert(!kRefuses || length <= longest_unbroken<T>(),
                  "the tensor's swizzle splits what this atom moves at a time");
    using Found =
        decltype(lift<FindRuns<kRefuses>>(declval<typename T::domain_type>(), Int<length>{}));
    return Found::value && length <= longest_unbroken<T>();
  }
}

/// Elements of any type, as one access sees them.
template <int Bytes>
struct __attribute__((may_alias, aligned(Bytes < 16 ? Bytes : 16))) Chunk {
  static constexpr int kWordBytes = Bytes < 4 ? Bytes : 4;
  uint_byte_t<kWordBytes> words[Bytes / kWordBytes];
};

template <int Bytes, class T>
TEGULA_HOST_DEVICE auto& chunk_at(T& element) {
  return reinterpret_cast<conditional_t<is_const_v<T>, const Chunk<Bytes>, Chunk<Bytes>>&>(element);
}

/// The library's type for the same bits.
template <class T>
using Canonical = conditional_t<is_same_v<T, __half>, half_t,
                                conditional_t<is_same_v<T, __nv_bfloat16>, bfloat16_t,
                                              conditional_t<is_same_v<T, float>, tfloat32_t, T>>>;

/// Whether an instruction for one type may take the bits of the other.
template <class A, class B>
inline constexpr bool have_same_bits = is_same_v<Canonical<A>, Canonical<B>>;

}  // namespace detail
}  // namespace tegula::inline cute
