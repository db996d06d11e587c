// Copies between tensors, in accesses as wide as can be proved safe.
//
// The layouts' types decide which elements lie side by side. Whether those runs are aligned depends
// on the pointer and on run-time strides, so the copy tests them, and falls back to single
// elements.
#pragma once

#include "tegula/tensor/tensor.hpp"

namespace tegula::inline cute {
namespace detail {

struct SameSize {
  static constexpr const char* name = "an elementwise operation";
  template <class Context>
  static TEGULA_CONSTEXPR void run(Context& cx) {
    cx.refuse("the sizes {x} and {y} differ", core::size(cx, cx.layout_at(0)),
              core::size(cx, cx.layout_at(1)));
  }
};

/// The size that two tensors must share. It is static if either's is.
template <class A, class B>
TEGULA_HOST_DEVICE constexpr auto common_size(const A& a, const B& b) {
  const auto x = size(a);
  const auto y = size(b);
  if constexpr (!is_static_v<decltype(x == y)>) {
    TEGULA_REQUIRE(static_cast<Index>(x) == static_cast<Index>(y),
                   "the tensors' sizes %lld and %lld differ", x, y);
  } else if constexpr (!decltype(x == y)::value) {
    lift<SameSize>(a.domain(), b.domain());
  }
  return conditional_return(is_static<decltype(x)>{}, x, y);
}

/// A type that can count up to a size of this type.
template <class Size>
using Counter = decltype(declval<Size>() + 0);

/// Finds the widest runs, up to a limit, into which the elements of a layout fall. The result is
/// their width, the step in the domain from an element to its neighbour, and the run-time strides,
/// which must be multiples of the width.
struct Runs {
  static constexpr const char* name = "copy";
  template <class Context>
  static TEGULA_CONSTEXPR void run(Context& cx) {
    const auto modes =
        core::detail::merge(cx, cx.layout_at(0).leaves(), core::detail::Keep::StaticExtents);
    Index width = cx.constant_at(1), step = 0;
    typename Context::Tuple unknown;
    Traced position = 1;
    for (const auto& mode : modes) {
      const Traced stride = mode.stride.value;
      if (step == 0 && stride == Traced(1) && mode.extent.is_known() && position.is_known()) {
        step = position.value();
        width = gcd(width, mode.extent.value());
      } else if (stride.is_known()) {
        width = gcd(width, abs(stride.value()));
      } else {
        unknown.push_back(stride);
      }
      position = core::mul(cx, position, mode.extent);
    }
    cx.result(step == 0 ? Index{1} : width, step == 0 ? Index{1} : step, unknown);
  }
};

/// The most elements of a tensor that one access of up to `bits` bits may move, whatever its
/// layout.
template <class T, int bits, bool claimed>
TEGULA_CONSTEXPR int widest_access() {
  using Value = typename T::value_type;
  using Iterator = typename T::iterator;
  using L = typename T::layout_type;
  using Sw = typename AddressSwizzle<Iterator>::type;
  // Testing the address of what may be registers would force them into memory.
  if constexpr (!is_addressed<Iterator> || (is_rmem_v<Iterator> && !claimed) ||
                !__is_trivially_copyable(Value) || !has_single_bit(sizeof(Value))) {
    return 1;
  } else {
    int bytes = bits / 8;
    if constexpr (!is_same_v<Sw, void>) bytes = min(bytes, 1 << Sw::num_base);
    const int count = max(bytes / static_cast<int>(sizeof(Value)), 1);
    if constexpr (!is_composed<L>) {
      return count;
    } else if constexpr (is_swizzle<decltype(L().layout_a())> &&
                         is_plain_layout<decltype(L().layout_b())>) {
      return min(count, 1 << decltype(L().layout_a())::num_base);
    } else {
      return 1;
    }
  }
}

template <int limit, class T>
TEGULA_HOST_DEVICE constexpr auto runs_of([[maybe_unused]] const T& tensor) {
  if constexpr (limit == 1) {
    return tuple<_1, _1, tuple<>>{};
  } else {
    return lift<Runs>(tensor.domain(), Int<limit>{});
  }
}

/// Zero if all runs of `width` elements are aligned.
template <int width, class T, class... Strides>
TEGULA_HOST_DEVICE unsigned misalignment([[maybe_unused]] const T& tensor,
                                         [[maybe_unused]] const tuple<Strides...>& strides) {
  if constexpr (width == 1) {
    return 0;
  } else {
    auto elements =
        cute::apply(strides, [](auto... each) { return (0U | ... | static_cast<unsigned>(each)); });
    if constexpr (is_composed<typename T::layout_type>)
      elements |= static_cast<unsigned>(tensor.layout().offset());
    unsigned address = 0;
    if constexpr (!is_rmem_v<T>)
      address = static_cast<unsigned>(reinterpret_cast<uintptr_t>(raw_pointer_cast(tensor.data())));
    return elements % width |
           address % static_cast<unsigned>(width * sizeof(typename T::value_type));
  }
}

/// What one access moves, in the widest words, so that it takes the fewest registers.
template <size_t bytes>
struct __attribute__((may_alias, aligned(bytes))) Access {
  conditional_t<bytes == 2, uint16_t, uint32_t> words[(bytes + 3) / 4];
};

/// Writes words to the memory of a T. Left to itself, nvcc may split such a store under a branch.
template <class T, class Words>
TEGULA_HOST_DEVICE void store_at_once(Words& place, const Words& value) {
#ifdef __CUDA_ARCH__
#define TEGULA_STORE(space, address)                                                           \
  if constexpr (sizeof(Words) == 8) {                                                          \
    asm volatile("st." space ".v2.b32 [%0], {%1, %2};" ::address, "r"(value.words[0]),         \
                 "r"(value.words[1])                                                           \
                 : "memory");                                                                  \
  } else {                                                                                     \
    asm volatile("st." space ".v4.b32 [%0], {%1, %2, %3, %4};" ::address, "r"(value.words[0]), \
                 "r"(value.words[1]), "r"(value.words[2]), "r"(value.words[3])                 \
                 : "memory");                                                                  \
  }
  constexpr bool is_vector = sizeof(Words) == 8 || sizeof(Words) == 16;
  if constexpr (is_vector && is_gmem_v<T>) {
    TEGULA_STORE("global", "l"(__cvta_generic_to_global(&place)))
  } else if constexpr (is_vector && is_smem_v<T>) {
    TEGULA_STORE("shared", "r"(static_cast<unsigned>(__cvta_generic_to_shared(&place))))
  } else {
    place = value;
  }
#undef TEGULA_STORE
#else
  place = value;
#endif
}

template <class T, int count>
struct alignas(count * sizeof(T) < 16 ? count * sizeof(T) : 16) Run {
  T values[count];
};

/// Copies runs whose elements are `step` apart in the domain, with accesses of the two widths.
template <int read, int write, int step, class Count, class Source, class Destination>
TEGULA_HOST_DEVICE void copy_runs(Count count, const Source& source, Destination& destination) {
  using From = typename Source::value_type;
  using To = typename Destination::value_type;
  using Read = conditional_t<read == 1, From, Access<read * sizeof(From)>>;
  using Write = conditional_t<write == 1, To, Access<write * sizeof(To)>>;
  constexpr int width = max(read, write);
  TEGULA_UNROLL
  for (Counter<Count> run = 0; run < count / width; ++run) {
    const auto first = run / step * (step * width) + run % step;
    Run<From, width> in;
    Run<To, width> out;
    TEGULA_UNROLL
    for (int i = 0; i < width; i += read) {
      if constexpr (read == 1) {
        in.values[i] = source(first + i * step);
      } else {
        reinterpret_cast<Read&>(in.values[i]) =
            reinterpret_cast<const Read&>(source(first + i * step));
      }
    }
    TEGULA_UNROLL
    for (int i = 0; i < width; ++i) out.values[i] = static_cast<To>(in.values[i]);
    TEGULA_UNROLL
    for (int i = 0; i < width; i += write) {
      if constexpr (write == 1) {
        destination(first + i * step) = out.values[i];
      } else {
        store_at_once<Destination>(reinterpret_cast<Write&>(destination(first + i * step)),
                                   reinterpret_cast<const Write&>(out.values[i]));
      }
    }
  }
}

/// Copies with accesses of up to `bits` bits. If the caller has `claimed` that pointers and
/// run-time strides are aligned for those, that is asserted rather than tested.
template <int bits, bool claimed, class Source, class Destination>
TEGULA_HOST_DEVICE constexpr void copy_elements(const Source& source, Destination& destination) {
  using To = typename Destination::value_type;
  const auto count = common_size(source, destination);
#ifdef __CUDA_ARCH__
  if constexpr (has_single_bit(sizeof(typename Source::value_type)) && has_single_bit(sizeof(To))) {
    const auto in = runs_of<widest_access<Source, bits, claimed>()>(source);
    const auto out = runs_of<widest_access<remove_cv_t<Destination>, bits, claimed>()>(destination);
    constexpr int in_width = tuple_element_t<0, decltype(in)>::value,
                  in_step = tuple_element_t<1, decltype(in)>::value;
    constexpr int out_width = tuple_element_t<0, decltype(out)>::value,
                  out_step = tuple_element_t<1, decltype(out)>::value;
    // If the two sides' runs lie along different modes, the wider decides, and memory before
    // registers.
    constexpr bool source_leads =
        in_width > out_width || (in_width == out_width && !is_rmem_v<Source>);
    constexpr int read = source_leads || in_step == out_step ? in_width : 1;
    constexpr int write = !source_leads || in_step == out_step ? out_width : 1;
    if constexpr (read > 1 || write > 1) {
      const unsigned stray =
          misalignment<read>(source, get<2>(in)) | misalignment<write>(destination, get<2>(out));
      TEGULA_REQUIRE(!claimed || stray == 0,
                     "copy: a pointer or a stride is not aligned for accesses of %lld bits", bits,
                     0);
      if (claimed || stray == 0) {
        return copy_runs<read, write, source_leads ? in_step : out_step>(count, source,
                                                                         destination);
      }
    }
  }
#endif
  TEGULA_UNROLL
  for (Counter<decltype(count)> i = 0; i < count; ++i) {
    destination(i) = static_cast<To>(value_of(source(i)));
  }
}

/// Has nvcc work out an element's address here. Under a predicate it would start afresh for each
/// element, in a block too long to do without a branch.
template <class T, class Position>
TEGULA_HOST_DEVICE constexpr void locate([[maybe_unused]] T& tensor, [[maybe_unused]] Position i) {
#ifdef __CUDA_ARCH__
  if (__builtin_is_constant_evaluated()) return;
  if constexpr (is_addressed<typename T::iterator> && is_smem_v<T>) {
    asm volatile("" ::"r"(static_cast<unsigned>(__cvta_generic_to_shared(&tensor(i)))));
  } else if constexpr (is_addressed<typename T::iterator> && is_gmem_v<T>) {
    asm volatile("" ::"l"(__cvta_generic_to_global(&tensor(i))));
  }
#endif
}

}  // namespace detail

/// destination(i) = source(i) for all i. The sizes must agree.
template <class Engine, class L, detail::AnyTensor Destination>
TEGULA_HOST_DEVICE constexpr void copy(const Tensor<Engine, L>& source, Destination&& destination) {
  detail::copy_elements<128, false>(source, destination);
}

/// As copy, with the caller's word that pointers and run-time strides are multiples of 16 bytes.
template <class Engine, class L, detail::AnyTensor Destination>
TEGULA_HOST_DEVICE constexpr void copy_aligned(const Tensor<Engine, L>& source,
                                               Destination&& destination) {
  detail::copy_elements<128, true>(source, destination);
}

/// Copies where `predicate(i)` holds, and touches nothing elsewhere.
TEGULA_CALLS_BACK
template <class Predicate, class Engine, class L, detail::AnyTensor Destination>
TEGULA_HOST_DEVICE constexpr void copy_if(const Predicate& predicate,
                                          const Tensor<Engine, L>& source,
                                          Destination&& destination) {
  using To = typename remove_cvref_t<Destination>::value_type;
  if constexpr (detail::AnyTensor<Predicate>) detail::common_size(predicate, source);
  const auto count = detail::common_size(source, destination);
  TEGULA_UNROLL
  for (detail::Counter<decltype(count)> i = 0; i < count; ++i) {
    detail::locate(source, i);
    detail::locate(destination, i);
    if (predicate(i)) destination(i) = static_cast<To>(detail::value_of(source(i)));
  }
}

}  // namespace tegula::inline cute
