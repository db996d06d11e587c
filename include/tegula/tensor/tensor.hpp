// Tensors: a layout over an iterator, or over an array of their own.
#pragma once

#include "tegula/array.hpp"
#include "tegula/tensor/pointer.hpp"

namespace tegula::inline cute {

/// Owns its elements. It is aligned as far as its size allows without padding, up to 16 bytes.
template <class T, size_t count>
struct ArrayEngine {
  using engine_type = ArrayEngine;
  using iterator = T*;
  using element_type = T;
  using value_type = T;
  using reference = T&;
  static constexpr size_t alignment = gcd(count * sizeof(T), size_t{16});

  alignas(alignment > alignof(T) ? alignment : alignof(T)) T elements[count > 0 ? count : 1];

  TEGULA_HOST_DEVICE constexpr T* begin() { return elements; }
  TEGULA_HOST_DEVICE constexpr const T* begin() const { return elements; }
};

template <class T, size_t count>
  requires detail::is_subbyte<T>
struct ArrayEngine<T, count> : iterator_traits<subbyte_iterator<T>> {
  using engine_type = ArrayEngine;
  using iterator = subbyte_iterator<T>;

  ArrayEngine<uint8_t, bits_to_bytes(count* sizeof_bits_v<T>)> bytes;

  TEGULA_HOST_DEVICE constexpr iterator begin() { return iterator(bytes.begin()); }
  TEGULA_HOST_DEVICE constexpr auto begin() const {
    return subbyte_iterator<const T>(bytes.begin());
  }
};

template <class Iterator>
struct ViewEngine : iterator_traits<Iterator> {
  using engine_type = ViewEngine;
  using iterator = Iterator;

  Iterator start;

  TEGULA_HOST_DEVICE constexpr Iterator& begin() { return start; }
  TEGULA_HOST_DEVICE constexpr const Iterator& begin() const { return start; }
};

template <class Engine, class L>
struct Tensor;

namespace detail {

// clang-format off
template <class T> inline constexpr bool is_any_tensor = false;
template <class E, class L> inline constexpr bool is_any_tensor<Tensor<E, L>> = true;
// clang-format on

template <class T>
concept AnyTensor = is_any_tensor<remove_cvref_t<T>>;

template <class Iterator, class L>
TEGULA_HOST_DEVICE constexpr Tensor<ViewEngine<Iterator>, L> view(const Iterator& start,
                                                                  const L& layout) {
  return {{{}, start}, layout};
}

/// Global memory has room for a coordinate far outside a static shape. Other memory has none.
template <class Operation, class Memory>
using Within = conditional_t<is_gmem_v<Memory>, Unbounded<Operation>, Operation>;

template <class Engine, class L, class... T>
TEGULA_HOST_DEVICE constexpr auto offset_in(const L& layout, const T&... at) {
  if constexpr (is_gmem_v<Engine> && is_plain_layout<L> && is_static_v<L>) {
    return lift<Unbounded<Evaluate>>(layout, coordinate(at...));
  } else {
    return layout(at...);
  }
}

/// The view of `tensor` that has the plain layout and the offset in `cut`.
template <class T, class Cut>
TEGULA_HOST_DEVICE constexpr auto view_of_cut(T& tensor, const Cut& cut) {
  if constexpr (is_composed<typename T::layout_type>) {
    const auto moved = tensor.layout().moved_apart(get<0>(cut), get<1>(cut));
    return view(tensor.data() + get<1>(moved), get<0>(moved));
  } else {
    return view(tensor.data() + get<1>(cut), get<0>(cut));
  }
}

}  // namespace detail

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is `const`, or nothing.
// Constness reaches the elements of an owning tensor, and not those of a view.
#define TEGULA_TENSOR_MEMBERS(qualifier)                                                     \
  TEGULA_HOST_DEVICE constexpr qualifier Engine& engine() qualifier { return engine_; }      \
  TEGULA_HOST_DEVICE constexpr decltype(auto) data() qualifier { return engine_.begin(); }   \
  template <class T>                                                                         \
  TEGULA_HOST_DEVICE constexpr decltype(auto) operator[](const T& at) qualifier {            \
    return engine_.begin()[detail::offset_in<Engine>(layout_, at)];                          \
  }                                                                                          \
  template <class... T>                                                                      \
  TEGULA_HOST_DEVICE constexpr decltype(auto) operator()(const T&... at) qualifier {         \
    if constexpr ((detail::has_whole<T> || ...)) {                                           \
      return detail::view_of_cut(*this, detail::lift<detail::Within<detail::Slice, Engine>>( \
                                            layout_.domain(), detail::coordinate(at...)));   \
    } else {                                                                                 \
      return engine_.begin()[detail::offset_in<Engine>(layout_, at...)];                     \
    }                                                                                        \
  }                                                                                          \
  template <class Plain>                                                                     \
  TEGULA_HOST_DEVICE constexpr auto over(const Plain& plain) qualifier {                     \
    if constexpr (detail::is_composed<L>) {                                                  \
      return detail::view(data(), layout_.over(plain));                                      \
    } else {                                                                                 \
      return detail::view(data(), plain);                                                    \
    }                                                                                        \
  }                                                                                          \
  TEGULA_DOMAIN_MEMBERS(qualifier)

// NOLINTEND(bugprone-macro-parentheses)

/// tensor(c) is data()[layout()(c)] or, if c has `_`, the view of a slice.
template <class Engine, class L>
struct Tensor {
  using engine_type = Engine;
  using layout_type = L;
  using domain_type = typename L::domain_type;
  using iterator = typename Engine::iterator;
  using element_type = typename Engine::element_type;
  using value_type = typename Engine::value_type;
  using reference = typename Engine::reference;
  static constexpr int rank = L::rank;

  Tensor() = default;
  TEGULA_HOST_DEVICE constexpr Tensor(const Engine& engine, const L& layout)
      : engine_(engine), layout_(layout) {}

  TEGULA_HOST_DEVICE constexpr const L& layout() const { return layout_; }
  TEGULA_HOST_DEVICE constexpr domain_type domain() const { return layout_.domain(); }
  TEGULA_HOST_DEVICE constexpr auto shape() const { return layout_.shape(); }
  TEGULA_HOST_DEVICE constexpr auto stride() const { return layout_.stride(); }
  TEGULA_HOST_DEVICE constexpr auto size() const { return cute::size(layout_); }
  TEGULA_HOST_DEVICE constexpr const Tensor& tensor() const { return *this; }

  TEGULA_TENSOR_MEMBERS()
  TEGULA_TENSOR_MEMBERS(const)

 private:
  Engine engine_;
  [[no_unique_address]] L layout_;
};

#undef TEGULA_TENSOR_MEMBERS

/// Outranks `std::size`, which a tensor of the standard library's iterators or elements also finds.
template <class Engine, class L>
TEGULA_HOST_DEVICE constexpr auto size([[maybe_unused]] const Tensor<Engine, L>& tensor) {
  if constexpr (is_static_v<typename L::domain_type::shape_type>) {
    return decltype(tensor.size()){};
  } else {
    return tensor.size();
  }
}

template <class T>
using is_tensor = C<detail::AnyTensor<T>>;
template <class T>
inline constexpr bool is_tensor_v = detail::AnyTensor<T>;

namespace detail {

template <class First, class... More>
TEGULA_HOST_DEVICE constexpr auto as_layout(const First& first, const More&... more) {
  if constexpr (AnyLayout<First> && sizeof...(More) == 0) {
    return first;
  } else {
    return make_layout(first, more...);
  }
}

struct Owned {
  static constexpr const char* name = "an owning tensor";
  using StandIn = _1;
  template <class Context>
  static TEGULA_CONSTEXPR void run(Context& cx) {
    const auto layout = cx.layout_at(0);
    if (!layout.is_static()) cx.refuse("the layout must be static");
    for (const auto& node : layout.nodes()) {
      const auto& stride = node.leaf.stride;
      if (stride.value.value() < 0 || !stride.basis.empty())
        cx.refuse("a stride is negative, or has a basis");
    }
    cx.result(core::cosize(cx, layout));
  }
};

}  // namespace detail

/// A view. After the iterator comes a layout, or what `make_layout` takes.
template <class Iterator, class... Arguments>
  requires requires(Iterator start) { *start; }
TEGULA_HOST_DEVICE constexpr auto make_tensor(Iterator start, const Arguments&... arguments) {
  const auto layout = detail::as_layout(arguments...);
  if constexpr (detail::is_flagged<remove_cv_t<decltype(layout)>>) {
    static_assert(is_smem_v<Iterator>,
                  "make_tensor: this layout swizzles shared memory, so it needs make_smem_ptr");
    static_assert(
        detail::flagged_bits<decltype(layout.offset())> == sizeof_bits_v<iter_value_t<Iterator>>,
        "make_tensor: the layout was made for elements of another width");
    return detail::view(make_smem_ptr(start, layout.layout_a()), layout.layout_b());
  } else {
    return detail::view(start, layout);
  }
}

/// A tensor that owns its elements, which start as zeros.
template <class T, class First, class... More>
  requires(detail::AnyLayout<First> || detail::IntTuple<First>)
TEGULA_HOST_DEVICE constexpr auto make_tensor(const First& first, const More&... more) {
  using L = decltype(detail::as_layout(first, more...));
  constexpr size_t count =
      decltype(detail::lift<detail::Owned>(declval<typename L::domain_type>()))::value;
  if constexpr (detail::is_composed<L>) {
    // A swizzle may send the last offsets beyond the plain layout's, but changes no higher bits.
    using Sw = decltype(get_swizzle_portion(first));
    constexpr size_t block = size_t{1} << (Sw::num_base + Sw::num_bits + max(-Sw::num_shft, 0));
    return Tensor<ArrayEngine<T, round_up(count + decltype(first.offset())::value, block)>, L>();
  } else {
    return Tensor<ArrayEngine<T, count>, L>();
  }
}

/// An owning tensor of the same shape, whose strides are in the same order.
template <class T = void, detail::HasDomain Like>
TEGULA_HOST_DEVICE constexpr auto make_tensor_like(const Like& like) {
  if constexpr (is_same_v<T, void>) {
    return make_tensor_like<typename Like::value_type>(like);
  } else {
    return make_tensor<T>(make_layout_like(like.domain()));
  }
}

/// As make_tensor_like, but mode 0 is column-major and fastest, as atoms need it.
template <class T, class Like>
  requires(!is_same_v<T, Like> && (detail::HasDomain<Like> || detail::IntTuple<Like>))
TEGULA_HOST_DEVICE constexpr auto make_fragment_like(const Like& like) {
  if constexpr (detail::AnyTensor<Like>) {
    return make_tensor<T>(make_fragment_like(like.domain()));
  } else {
    return make_tensor<T>(make_fragment_like(like));
  }
}

template <class Engine, class L>
TEGULA_HOST_DEVICE constexpr auto make_fragment_like(const Tensor<Engine, L>& like) {
  return make_fragment_like<typename Engine::value_type>(like);
}

/// The tensor whose elements are the values of `layout`.
template <detail::AnyLayout L>
TEGULA_HOST_DEVICE constexpr auto make_coord_tensor(const L& layout) {
  return detail::view(make_inttuple_iter(layout.domain()(_0{})), layout);
}

/// The tensor whose elements are their own coordinates.
template <class Extents>
TEGULA_HOST_DEVICE constexpr auto make_identity_tensor(const Extents& extents) {
  return detail::view(make_inttuple_iter(repeat_like(extents, _0{})),
                      make_identity_layout(extents));
}

/// The view of mode `I...`.
template <int... I, detail::AnyTensor T>
TEGULA_HOST_DEVICE constexpr auto tensor(T&& whole) {
  return whole.over(layout_of<I...>(whole.domain()));
}

/// The view whose origin is the element at `at`.
template <class At, detail::AnyTensor T>
TEGULA_HOST_DEVICE constexpr auto domain_offset(const At& at, T&& whole) {
  // The origin is anywhere, so nothing proves that the coordinates of later tiles fit 32 bits.
  const auto offset = detail::offset_in<T>(whole.domain(), at);
  return detail::view_of_cut(whole, cute::make_tuple(whole.domain(), detail::widen(offset)));
}

/// The view of the same bits as elements of type New.
template <class New, detail::AnyTensor T>
TEGULA_HOST_DEVICE constexpr auto recast(T&& whole) {
  using Old = typename remove_cvref_t<T>::value_type;
  static_assert(
      !detail::is_subbyte<Old> || !detail::is_addressed<typename remove_cvref_t<T>::iterator>,
      "recast: a plain pointer gives each narrow element a whole byte; use recast_ptr");
  return detail::view(recast_ptr<New>(whole.data()), recast_layout<Old, New>(whole.layout()));
}

template <class EA, class LA, class EB, class LB>
TEGULA_HOST_DEVICE constexpr auto max_common_layout(const Tensor<EA, LA>& a,
                                                    const Tensor<EB, LB>& b) {
  if constexpr (is_same_v<typename EA::value_type, typename EB::value_type>) {
    return max_common_layout(as_position_independent_swizzle_tensor(a).layout(),
                             as_position_independent_swizzle_tensor(b).layout());
  } else {
    return Layout<_1, _0>{};
  }
}

/// The same elements, with a swizzle of addresses turned into one of offsets, which costs less.
/// The tensor must start at a multiple of the swizzle's period.
template <detail::AnyTensor T>
TEGULA_HOST_DEVICE constexpr auto as_position_independent_swizzle_tensor(T&& whole) {
  using Whole = remove_cvref_t<T>;
  using Sw = typename detail::AddressSwizzle<typename Whole::iterator>::type;
  if constexpr (is_same_v<Sw, void>) {
    return detail::view(whole.data(), whole.layout());
  } else {
    const auto pointer = raw_pointer_cast(whole.data());
    TEGULA_REQUIRE(detail::within_period<Sw>(reinterpret_cast<uintptr_t>(pointer)) == 0,
                   "a position-independent swizzle needs an alignment of %lld bytes, but the "
                   "tensor starts %lld bytes after one",
                   Sw::period::value,
                   detail::within_period<Sw>(reinterpret_cast<uintptr_t>(pointer)));
    return detail::view(make_smem_ptr(pointer),
                        composition(recast_bits<8, sizeof_bits_v<typename Whole::value_type>>(Sw{}),
                                    whole.layout()));
  }
}

namespace lazy {

/// The view whose elements are `function` of those of `source`, computed when they are read.
template <detail::AnyTensor T, class F>
TEGULA_HOST_DEVICE constexpr auto transform(T&& source, const F& function) {
  using Iterator = remove_cvref_t<decltype(source.data())>;
  return detail::view(transform_iter<F, Iterator>{source.data(), function}, source.layout());
}

}  // namespace lazy
}  // namespace tegula::inline cute
