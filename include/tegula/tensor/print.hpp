// Values on one line, in CuTe's notation: by `print` on the host or the device, or to a stream.
#pragma once

#include "tegula/numbers/integers.hpp"
#include "tegula/tensor/tensor.hpp"

namespace tegula::inline cute {
namespace detail {

/// Stands where a stream would, and prints.
struct Console {};

template <class T>
concept Stream = requires(T& out) { out.width(); };

/// Widens a number to the type that its printf conversion takes.
template <class T>
TEGULA_HOST_DEVICE constexpr auto printable(const T& number) {
  if constexpr (requires { typename T::Byte; }) {
    return printable(number.get());
  } else if constexpr (is_any_of_v<T, unsigned long, unsigned long long>) {
    return static_cast<unsigned long long>(number);
  } else if constexpr (is_builtin_integer<T> || __is_enum(T) ||
                       requires { number.operator int(); }) {
    return static_cast<long long>(number);
  } else if constexpr (Arithmetic<T>) {
    return static_cast<double>(number);
  } else {
    return static_cast<double>(static_cast<float>(number));
  }
}

template <class T>
concept Scalar = Arithmetic<T> || __is_enum(T) || requires {
  typename T::Byte;
  declval<T>().get().storage;
} || requires(const T& number) {
  number.operator float();
} || (!is_static_v<T> && requires(const T& number) { number.operator int(); });

// clang-format off
/// Whether `spell` knows the type.
template <class T> inline constexpr bool is_spelled =
    Tuple<T> || is_static_integer<T> || is_basis<T> || is_any_layout<T> || is_swizzle<T> || flagged_bits<T> != 0;
template <class T> inline constexpr bool is_spelled<T*> = !is_same_v<remove_cv_t<T>, char>;
template <Memory memory, class T> inline constexpr bool is_spelled<tagged_ptr<memory, T>> = true;
template <class Sw, class T> inline constexpr bool is_spelled<swizzle_ptr<Sw, T>> = true;
template <class T> inline constexpr bool is_spelled<subbyte_iterator<T>> = true;
template <class T> inline constexpr bool is_spelled<counting_iterator<T>> = true;
template <class T> inline constexpr bool is_spelled<ArithmeticTupleIterator<T>> = true;
template <class F, class T> inline constexpr bool is_spelled<transform_iter<F, T>> = true;
// clang-format on

}  // namespace detail

template <detail::Scalar T>
TEGULA_HOST_DEVICE void print(const T& number) {
  const auto wide = detail::printable(number);
  if constexpr (is_same_v<T, char>) {
    printf("%c", number);
  } else if constexpr (is_same_v<decltype(wide), const double>) {
    printf("%f", wide);
  } else if constexpr (is_same_v<decltype(wide), const long long>) {
    printf("%lld", wide);
  } else {
    printf("%llu", wide);
  }
}

/// No conversion of printf's takes 128 bits, so they appear in hexadecimal.
TEGULA_HOST_DEVICE void print(const uint128_t& word) {
  printf("0x%016llx%016llx", detail::printable(word.high), detail::printable(word.low));
}

TEGULA_HOST_DEVICE void print(const char* text) { printf("%s", text); }

template <class First, class... More>
TEGULA_HOST_DEVICE void print(const char* format, const First& first, const More&... more) {
  printf(format, first, more...);
}

#ifdef __CUDACC__
template <class T>
  requires is_any_of_v<T, dim3, uint3>
TEGULA_HOST_DEVICE void print(const T& index) {
  printf("(%u,%u,%u)", index.x, index.y, index.z);
}
#endif

template <class T>
  requires detail::is_spelled<T>
TEGULA_HOST_DEVICE void print(const T& value);

namespace detail {

template <class Out, class T>
TEGULA_HOST_DEVICE void spell(Out& out, const T& value);

template <class Out, class... T>
TEGULA_HOST_DEVICE void spell_all(Out& out, const T&... values) {
  (spell(out, values), ...);
}

// Only the host has streams, and only it instantiates this.
#ifdef __NVCC__
#pragma nv_exec_check_disable
#endif
template <class Out, class T>
TEGULA_HOST_DEVICE void spell_leaf([[maybe_unused]] Out& out, const T& value) {
  if constexpr (is_same_v<Out, Console>) {
    print(value);
  } else if constexpr (is_any_of_v<T, int8_t, uint8_t>) {
    out << +value;
  } else {
    out << value;
  }
}

template <class Out, class T, int... path>
TEGULA_HOST_DEVICE void spell_path(Out& out, const ScaledBasis<T, path...>& /*basis*/) {
  const int indices[] = {path...};
  for (int i = sizeof...(path); i-- > 0;) spell_all(out, "@", indices[i]);
}

template <class Out, class T>
TEGULA_HOST_DEVICE void spell_iterator(Out& out, T* pointer) {
  spell_all(out, "ptr[", +sizeof_bits_v<T>, "b](");
  if constexpr (is_same_v<Out, Console>) {
    printf("%p)", static_cast<const void*>(pointer));
  } else {
    spell_leaf(out, static_cast<const void*>(pointer));
    spell(out, ")");
  }
}
template <class Out, class T>
TEGULA_HOST_DEVICE void spell_iterator(Out& out, const T& iterator) {
  if constexpr (requires { iterator.coord_; }) {
    spell_all(out, "ArithTuple", *iterator);
  } else if constexpr (requires { iterator.position; }) {
    spell_all(out, "counting_iter(", *iterator, ")");
  } else if constexpr (requires { iterator.function; }) {
    spell_all(out, "trans_", iterator.iterator);
  } else if constexpr (requires { typename T::Byte; }) {
    spell_all(out, "subptr[", +sizeof_bits_v<typename T::element_type>, "b]");
  } else if constexpr (!is_same_v<typename AddressSwizzle<T>::type, void>) {
    spell_all(out, typename AddressSwizzle<T>::type{}, is_smem_v<T> ? "_smem_" : "_",
              raw_pointer_cast(iterator));
  } else {
    spell_all(out, is_gmem_v<T> ? "gmem_" : is_smem_v<T> ? "smem_" : "rmem_");
    spell_iterator(out, iterator.get());
  }
}

template <class Out, class T>
TEGULA_HOST_DEVICE void spell(Out& out, const T& value) {
  if constexpr (!is_spelled<T>) {
    spell_leaf(out, value);
  } else if constexpr (Tuple<T>) {
    spell(out, "(");
    [&]<int... I>(seq<I...>) {
      (spell_all(out, I > 0 ? "," : "", get<I>(value)), ...);
    }(IndicesOf<T>{});
    spell(out, ")");
  } else if constexpr (is_same_v<T, Underscore>) {
    spell(out, "_");
  } else if constexpr (is_static_integer<T>) {
    spell_all(out, "_", +T::value);
  } else if constexpr (is_basis<T>) {
    spell(out, value.value());
    spell_path(out, value);
  } else if constexpr (is_plain_layout<T>) {
    spell_all(out, value.shape(), ":", value.stride());
  } else if constexpr (is_composed<T>) {
    spell_all(out, value.layout_a(), " o ", value.offset(), " o ", value.layout_b());
  } else if constexpr (is_swizzle<T>) {
    spell_all(out, "Sw<", +T::num_bits, ",", +T::num_base, ",", +T::num_shft, ">");
  } else if constexpr (flagged_bits<T> != 0) {
    spell_all(out, "smem_ptr[", +flagged_bits<T>, "b](unset)");
  } else {
    spell_iterator(out, value);
  }
}

}  // namespace detail

template <class T>
  requires detail::is_spelled<T>
TEGULA_HOST_DEVICE void print(const T& value) {
  detail::Console console;
  detail::spell(console, value);
}

/// The iterator and the layout. `print_tensor` shows the elements.
template <class Engine, class L>
TEGULA_HOST_DEVICE void print(const Tensor<Engine, L>& tensor) {
  detail::Console console;
  if constexpr (is_pointer_v<typename Engine::iterator>) {
    detail::spell_iterator(console, tensor.data());
  } else {
    print(tensor.data());
  }
  detail::spell_all(console, " o ", tensor.layout());
}

#ifndef __CUDACC_RTC__
template <detail::Stream Out, class T>
  requires detail::is_spelled<T>
Out& operator<<(Out& out, const T& value) {
  detail::spell(out, value);
  return out;
}
#endif

/// Whether this is the given thread of the given block, both counted with x fastest. The host is
/// thread 0 of block 0.
TEGULA_HOST_DEVICE bool block(unsigned number) {
#ifdef __CUDA_ARCH__
  return blockIdx.x + gridDim.x * (blockIdx.y + uint64_t{gridDim.y} * blockIdx.z) == number;
#else
  return number == 0;
#endif
}

TEGULA_HOST_DEVICE bool thread(unsigned number, unsigned block_number = 0) {
#ifdef __CUDA_ARCH__
  return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z) == number &&
         block(block_number);
#else
  return number == 0 && block(block_number);
#endif
}

TEGULA_HOST_DEVICE bool thread0() { return thread(0); }
TEGULA_HOST_DEVICE bool block0() { return block(0); }

}  // namespace tegula::inline cute
