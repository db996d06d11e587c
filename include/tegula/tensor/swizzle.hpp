// Swizzles as types, and layouts that end in one or in any other function.
#pragma once

#include "tegula/layout/swizzle.hpp"
#include "tegula/tensor/algebra.hpp"

namespace tegula::inline cute {

/// XORs one field of `bits` bits into another. The lower field starts at bit `base`, and the field
/// that is read lies `shift` bits above the one that changes.
template <int bits, int base, int shift = bits>
struct Swizzle {
  static constexpr int num_bits = bits, num_base = base, num_shft = shift;
  static_assert(bits >= 0 && base >= 0 && bits <= (shift < 0 ? -shift : shift) &&
                    base + bits + (shift < 0 ? -shift : shift) < 63,
                "a swizzle needs 0 <= bits <= |shift|, base >= 0 and fields below bit 63");

  /// swizzle(x + k * period) == swizzle(x) + k * period.
  using period = detail::Fitted<core::Swizzle{bits, base, shift}.period()>;
  using source_mask = detail::Fitted<core::Swizzle{bits, base, shift}.source_mask()>;

  template <class T>
  TEGULA_HOST_DEVICE static constexpr auto apply(const T& offset) {
    if constexpr (shift >= 0) {
      return offset ^ (offset & source_mask{}) >> Int<shift>{};
    } else {
      return offset ^ (offset & source_mask{}) << Int<-shift>{};
    }
  }

  template <class T>
  TEGULA_HOST_DEVICE constexpr auto operator()(const T& offset) const {
    return apply(offset);
  }
};

/// As the offset of a composed layout: the swizzle applies to the byte address of shared memory,
/// whose elements have `bits` bits. `make_tensor` moves such a swizzle into the pointer.
template <int bits>
struct smem_ptr_flag_bits : Int<0> {};
using smem_ptr_flag = smem_ptr_flag_bits<1>;

template <class Outer, class Offset, class Inner>
struct ComposedLayout;

namespace detail {

// clang-format off
template <class T> inline constexpr bool is_swizzle = false;
template <int b, int m, int s> inline constexpr bool is_swizzle<Swizzle<b, m, s>> = true;
template <class T> inline constexpr int flagged_bits = 0;
template <int bits> inline constexpr int flagged_bits<smem_ptr_flag_bits<bits>> = bits;
template <class T> inline constexpr bool is_flagged = false;
template <class A, int bits, class B> inline constexpr bool is_flagged<ComposedLayout<A, smem_ptr_flag_bits<bits>, B>> = true;
template <class T> inline constexpr bool is_composed = false;
template <class A, class O, class B> inline constexpr bool is_composed<ComposedLayout<A, O, B>> = true;
template <class A, class O, class B> inline constexpr bool is_any_layout<ComposedLayout<A, O, B>> = true;
// clang-format on

template <class Outer, class Offset, class Inner>
TEGULA_HOST_DEVICE constexpr auto composed(const Outer& outer, const Offset& offset,
                                           const Inner& inner) {
  return ComposedLayout<Outer, Offset, Inner>(outer, offset, inner);
}

/// The part of `offset` that a swizzle can see. The rest passes through it unchanged.
///
/// Keeping the two apart lets an unrolled loop share swizzled addresses, and add only constants.
template <class Sw, class T>
TEGULA_HOST_DEVICE constexpr auto within_period(const T& offset) {
  const auto part = offset & (typename Sw::period{} - _1{});
  if constexpr (is_static_v<decltype(part)> || Sw::period::value > 1 << 20) {
    return part;
  } else {
    return static_cast<int>(part);
  }
}

}  // namespace detail

template <class T>
using is_composed_layout = C<detail::is_composed<remove_cvref_t<T>>>;

/// A run-time offset may be of any size, so it gets 64 bits.
template <class Outer, class Offset, class Inner>
TEGULA_HOST_DEVICE constexpr auto make_composed_layout(const Outer& outer, const Offset& offset,
                                                       const Inner& inner) {
  if constexpr (detail::is_builtin_integer<Offset>) {
    return detail::composed(outer, detail::widen(offset), inner);
  } else {
    return detail::composed(outer, offset, inner);
  }
}

/// The function c -> outer(offset + inner(c)).
template <class Outer, class Offset, class Inner>
struct ComposedLayout : private tuple<Outer, Offset, Inner> {
  using domain_type = typename Inner::domain_type;
  static constexpr int rank = Inner::rank;

  ComposedLayout() = default;
  TEGULA_HOST_DEVICE constexpr ComposedLayout(const Outer& outer, const Offset& offset = {},
                                              const Inner& inner = {})
      : tuple<Outer, Offset, Inner>(outer, offset, inner) {}

  TEGULA_HOST_DEVICE constexpr Outer layout_a() const { return get<0>(parts()); }
  TEGULA_HOST_DEVICE constexpr Offset offset() const { return get<1>(parts()); }
  TEGULA_HOST_DEVICE constexpr Inner layout_b() const { return get<2>(parts()); }
  TEGULA_HOST_DEVICE constexpr const ComposedLayout& layout() const { return *this; }
  TEGULA_HOST_DEVICE constexpr auto shape() const { return layout_b().shape(); }
  TEGULA_HOST_DEVICE constexpr domain_type domain() const { return layout_b().domain(); }

  template <int... I>
  TEGULA_HOST_DEVICE constexpr auto stride() const {
    static_assert(dependent_false<Outer>, "a composed layout has no strides: ask its layout_b()");
    return domain().template stride<I...>();
  }

  /// The elements that `count` offsets need: a swizzle may send the last ones further, though not
  /// out of their block.
  template <class Count>
  TEGULA_HOST_DEVICE static constexpr auto storage_for(const Count& count) {
    if constexpr (detail::is_swizzle<Outer>) {
      constexpr int bits = detail::flagged_bits<Offset> == 0 ? 8 : detail::flagged_bits<Offset>;
      constexpr int64_t field = int64_t{8} << Outer::num_base, shift = Outer::num_shft;
      using Untouched = detail::Fitted<(field << max(shift, 0)) / bits>;
      using Block = detail::Fitted<max((field << (Outer::num_bits + max(-shift, 0))) / bits, 1)>;
      return conditional_return(C<(Outer::num_bits == 0)>{} || count <= Untouched{}, count,
                                round_up(count, Block{}));
    } else {
      return count;
    }
  }

  /// The same outer function, over another plain layout.
  template <class L>
  TEGULA_HOST_DEVICE constexpr auto over(const L& plain) const {
    return moved(plain, _0{});
  }

  /// As `over`, with `distance` added to the values of the plain layout.
  template <class L, class Distance>
  TEGULA_HOST_DEVICE constexpr auto moved(const L& plain, const Distance& distance) const {
    if constexpr (detail::is_composed<Inner>) {
      return detail::composed(layout_a(), offset(), layout_b().moved(plain, distance));
    } else if constexpr (is_constant_v<0, Distance>) {
      return detail::composed(layout_a(), offset(), plain);
    } else {
      static_assert(
          detail::flagged_bits<Offset> == 0,
          "a swizzle of addresses has no values of its own: make a tensor, and slice that");
      return detail::composed(layout_a(), offset() + distance, plain);
    }
  }

  /// (layout, rest), such that rest + layout(c) == moved(plain, distance)(c).
  template <class L, class Distance>
  TEGULA_HOST_DEVICE constexpr auto moved_apart(const L& plain, const Distance& distance) const {
    if constexpr (detail::is_swizzle<Outer> && !detail::is_composed<Inner>) {
      const auto near = detail::within_period<Outer>(distance);
      return cute::make_tuple(moved(plain, near), distance - near);
    } else {
      return cute::make_tuple(moved(plain, distance), _0{});
    }
  }

  /// The value at a coordinate or, if the coordinate has `_`, the slice.
  template <class... T>
  TEGULA_HOST_DEVICE constexpr auto operator()(const T&... at) const {
    if constexpr ((detail::has_whole<T> || ...)) {
      const auto cut = detail::lift<detail::Slice>(domain(), detail::coordinate(at...));
      // A swizzle of addresses applies wherever the slice starts, so its offset goes as a plain
      // one's.
      return moved(get<0>(cut),
                   conditional_return(C<(detail::flagged_bits<Offset> == 0)>{}, get<1>(cut), _0{}));
    } else if constexpr (detail::is_swizzle<Outer>) {
      const auto value = layout_b()(at...);
      const auto near = detail::within_period<Outer>(value);
      return Outer::apply(offset() + near) + (value - near);
    } else {
      return layout_a()(offset() + layout_b()(at...));
    }
  }

  TEGULA_DOMAIN_MEMBERS(const)

 private:
  TEGULA_HOST_DEVICE constexpr const tuple<Outer, Offset, Inner>& parts() const { return *this; }
};

template <class Outer, class Offset, class Inner>
TEGULA_HOST_DEVICE constexpr auto composition(const Outer& outer, const Offset& offset,
                                              const Inner& inner) {
  if constexpr (is_constant_v<0, Offset> && detail::is_swizzle<Outer>) {
    return composition(outer, inner);
  } else {
    return make_composed_layout(outer, offset, inner);
  }
}

/// A swizzle of no bits leaves the layout plain.
template <int bits, int base, int shift, detail::AnyLayout L>
TEGULA_HOST_DEVICE constexpr auto composition(Swizzle<bits, base, shift> swizzle, const L& layout) {
  return conditional_return(C<(bits == 0)>{}, layout, make_composed_layout(swizzle, _0{}, layout));
}

template <class S, class D, class A, class O, class B>
TEGULA_HOST_DEVICE constexpr auto composition(Layout<S, D> outer,
                                              const ComposedLayout<A, O, B>& inner) {
  return make_composed_layout(outer, _0{}, inner);
}

template <int index, int... deeper, class A, class O, class B>
TEGULA_HOST_DEVICE constexpr auto get(const ComposedLayout<A, O, B>& layout) {
  return layout.over(get<index, deeper...>(layout.domain()));
}

template <class At, class A, class O, class B>
TEGULA_HOST_DEVICE constexpr auto slice_and_offset(const At& at,
                                                   const ComposedLayout<A, O, B>& layout) {
  const auto cut = detail::lift<detail::Slice>(layout.domain(), at);
  return layout.moved_apart(get<0>(cut), get<1>(cut));
}

template <class At, class A, class O, class B>
TEGULA_HOST_DEVICE constexpr auto domain_offset(const At& at,
                                                const ComposedLayout<A, O, B>& layout) {
  return layout.moved_apart(layout.domain(), layout.domain()(at));
}

template <int b, int m, int s, class O, class B>
TEGULA_HOST_DEVICE constexpr Swizzle<b, m, s> get_swizzle_portion(
    const ComposedLayout<Swizzle<b, m, s>, O, B>&) {
  return {};
}

template <class S, class D>
TEGULA_HOST_DEVICE constexpr Swizzle<0, 4, 3> get_swizzle_portion(const Layout<S, D>&) {
  return {};
}

template <detail::AnyLayout L>
TEGULA_HOST_DEVICE constexpr auto get_nonswizzle_portion(const L& layout) {
  return layout.domain();
}

namespace detail {

/// The result is the new base of the swizzle, the offset and the layout.
struct RecastSwizzled {
  static constexpr const char* name = "recast (swizzle, offset, layout, old bits, new bits)";
  using StandIn = tuple<_0, _0, Layout<_1, _0>>;
  template <class Context>
  static TEGULA_CONSTEXPR void run(Context& cx) {
    const auto fields = cx.tuple_at(0).leaves();
    const core::SwizzledLayoutOf<Context> whole{
        core::make_swizzle(cx, fields[0].value.value(), fields[1].value.value(),
                           fields[2].value.value()),
        core::integer(cx, cx.tuple_at(1)), cx.layout_at(2)};
    const auto recast = core::recast(cx, whole, cx.constant_at(3), cx.constant_at(4));
    cx.result(Index{recast.swizzle.base}, recast.offset, recast.layout);
  }
};

}  // namespace detail

template <int from, int to, int bits, int base, int shift>
TEGULA_HOST_DEVICE constexpr auto recast_bits(Swizzle<bits, base, shift> /*swizzle*/) {
  using Whole = Layout<Int<to>, _1>;
  using Parts = decltype(detail::lift<detail::RecastSwizzled>(seq<bits, base, shift>{}, _0{},
                                                              Whole{}, Int<from>{}, Int<to>{}));
  return Swizzle<bits, tuple_element_t<0, Parts>::value, shift>{};
}

template <int from, int to, int bits, int base, int shift, class Offset, class Inner>
TEGULA_HOST_DEVICE constexpr auto recast_bits(
    const ComposedLayout<Swizzle<bits, base, shift>, Offset, Inner>& layout) {
  if constexpr (detail::flagged_bits<Offset> != 0) {
    return make_composed_layout(layout.layout_a(),
                                smem_ptr_flag_bits<detail::flagged_bits<Offset> * to / from>{},
                                recast_bits<from, to>(layout.layout_b()));
  } else {
    const auto parts = detail::lift<detail::RecastSwizzled>(
        seq<bits, base, shift>{}, layout.offset(), layout.layout_b(), Int<from>{}, Int<to>{});
    return detail::composed(Swizzle<bits, tuple_element_t<0, decltype(parts)>::value, shift>{},
                            get<1>(parts), get<2>(parts));
  }
}

/// The layout or swizzle of elements `factor` times as wide.
template <int factor, class L>
TEGULA_HOST_DEVICE constexpr auto upcast(const L& layout) {
  return recast_bits<1, factor>(layout);
}

/// The layout or swizzle of elements `factor` times as narrow.
template <int factor, class L>
TEGULA_HOST_DEVICE constexpr auto downcast(const L& layout) {
  return recast_bits<factor, 1>(layout);
}

template <class Old, class New, class L>
TEGULA_HOST_DEVICE constexpr auto recast_layout(const L& layout) {
  return recast_bits<sizeof_bits_v<Old>, sizeof_bits_v<New>>(layout);
}

/// A swizzle of addresses as one of offsets. The two agree if the buffer is aligned to its period.
template <detail::AnyLayout L>
TEGULA_HOST_DEVICE constexpr auto as_position_independent_swizzle_layout(const L& layout) {
  if constexpr (detail::is_flagged<L>) {
    constexpr int bits = detail::flagged_bits<decltype(layout.offset())>;
    return composition(recast_bits<8, bits>(layout.layout_a()), layout.layout_b());
  } else {
    return layout;
  }
}

/// Under a swizzle, only the runs that it keeps whole count, and only if the offset keeps them so.
template <detail::AnyLayout A, detail::AnyLayout B>
  requires(detail::is_composed<A> || detail::is_composed<B>)
TEGULA_HOST_DEVICE constexpr auto max_common_layout(const A& a, const B& b) {
  auto run = []<class L>(const L& layout) {
    if constexpr (!detail::is_composed<L>) {
      return _0{};
    } else if constexpr (detail::is_swizzle<decltype(layout.layout_a())> &&
                         is_static_v<decltype(layout.offset())> &&
                         detail::is_plain_layout<decltype(layout.layout_b())>) {
      return Int<gcd(1 << decltype(layout.layout_a())::num_base,
                     decltype(layout.offset())::value)>{};
    } else {
      return _1{};
    }
  };
  const auto common = max_common_layout(a.domain(), b.domain());
  return composition(common, gcd(size(common), run(a), run(b)));
}

}  // namespace tegula::inline cute
