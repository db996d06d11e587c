// A matrix instruction, the fragments that it takes, and products of whole fragments with it.
#pragma once

#include "tegula/atom/descriptors.hpp"
#include "tegula/device/fences.hpp"

namespace tegula::inline cute {
namespace detail {

template <class Operation, atoms::Operand kOperand>
struct AtomThreadValues {
  static constexpr const char* name = "an MMA atom";
  template <class Context>
  static TEGULA_CONSTEXPR void run(Context& cx) {
    constexpr atoms::MmaAtom atom = Operation::atom;
    cx.result(atoms::thread_values(cx, atom, kOperand));
  }
};

template <bool kIsWarpgroup>
struct MmaState {};
template <>
struct MmaState<true> {
  /// With Zero, `gemm` ignores what the sums held before.
  GMMA::ScaleOut accumulate_ = GMMA::ScaleOut::One;
};

}  // namespace detail

/// An operation, with its layouts from (thread, value) to row + rows * column.
template <class Operation>
struct MMA_Traits : Operation {
  using Shape_MNK = tuple<Int<Operation::atom.m>, Int<Operation::atom.n>, Int<Operation::atom.k>>;
  using ALayout =
      decltype(detail::lift<detail::AtomThreadValues<Operation, atoms::Operand::A>>(_0{}));
  using BLayout =
      decltype(detail::lift<detail::AtomThreadValues<Operation, atoms::Operand::B>>(_0{}));
  using CLayout =
      decltype(detail::lift<detail::AtomThreadValues<Operation, atoms::Operand::C>>(_0{}));
};

template <class Operation>
struct MMA_Atom : Operation, detail::MmaState<Operation::atom.kind == atoms::MmaKind::Warpgroup> {
  using MMA_Op = Operation;
  using MmaAtomType = MMA_Atom;
  using Shape_MNK = tuple<Int<Operation::atom.m>, Int<Operation::atom.n>, Int<Operation::atom.k>>;

  /// Registers shaped like a partition, or for wgmma's operands in shared memory, descriptors.
  template <detail::AnyTensor T>
  static TEGULA_HOST_DEVICE constexpr auto make_fragment_A(const T& partition) {
    return make_factor<atoms::Operand::A, typename Operation::ValTypeA>(partition);
  }
  template <detail::AnyTensor T>
  static TEGULA_HOST_DEVICE constexpr auto make_fragment_B(const T& partition) {
    return make_factor<atoms::Operand::B, typename Operation::ValTypeB>(partition);
  }
  template <class T>
  static TEGULA_HOST_DEVICE constexpr auto make_fragment_C(const T& partition) {
    return make_tensor<typename Operation::ValTypeC>(shape(partition));
  }

  template <class... Tensors>
  TEGULA_HOST_DEVICE void call(Tensors&&... tensors) const {
    gemm(*this, tensors...);
  }

 private:
  template <atoms::Operand kOperand, class Element, class T>
  static TEGULA_HOST_DEVICE constexpr auto make_factor(const T& partition) {
    if constexpr (Operation::atom.in_registers(kOperand)) {
      return make_fragment_like<Element>(partition);
    } else {
      static_assert(
          detail::have_same_bits<typename T::value_type, Element>,
          "make_fragment: the shared memory holds another type than this wgmma multiplies");
      using Tile =
          tuple<Int<Operation::atom.extent(atoms::row_axis(kOperand))>, Int<Operation::atom.k>>;
      return detail::describe < kOperand == atoms::Operand::A ? Operation::a_is_k_major
                                                              : Operation::b_is_k_major,
             Tile > (partition);
    }
  }
};

template <class Operation>
struct MMA_Atom<MMA_Traits<Operation>> : MMA_Atom<Operation> {};

namespace detail {

template <class T>
concept AnyMmaAtom = requires { typename T::MmaAtomType; };

/// The result is how many atoms there are along M, N and K.
struct CountProducts {
  static constexpr const char* name =
      "gemm (shapes of A, B, C and D, and an atom's values of A, B and C)";
  using StandIn = tuple<_0, _0, _0>;
  template <class Context>
  static TEGULA_CONSTEXPR void run(Context& cx) {
    Index sizes[4] = {};
    for (int i = 0; i < 4; ++i) {
      const Traced count = core::size(cx, cx.tuple_at(i));
      if (!count.is_known()) return cx.refuse("the shapes must be static");
      sizes[i] = count.value();
    }
    // C is (value), (M, N) or (value, M, N). A and B are then (value, M or N) for each K.
    const auto c = core::product_each(cx, cx.tuple_at(2).wrap()).leaves();
    const int rank = c.size();
    const Index m = rank > 1 ? c[rank - 2].value.value() : 1,
                n = rank > 1 ? c[rank - 1].value.value() : 1;
    const Index k = m > 0 ? sizes[0] / cx.constant_at(4) / m : 0;
    const Index wanted[] = {cx.constant_at(4) * m * k, cx.constant_at(5) * n * k,
                            cx.constant_at(6) * m * n, sizes[2]};
    bool fits = rank <= 3;
    for (int i = 0; i < 4; ++i) fits = fits && sizes[i] == wanted[i];
    for (int i = 0; i < 2 && fits && rank == 3; ++i) {
      const auto factor = core::product_each(cx, cx.tuple_at(i).wrap()).leaves();
      fits = factor.size() > 1 && factor[1].value == Traced(i == 0 ? m : n);
    }
    if (!fits)
      return cx.refuse(
          "they must be (value, M, K), (value, N, K) and (value, M, N), with or without K");
    cx.result(m, n, k);
  }
};

/// Reads `count` elements from `first` on into 32-bit registers of Element.
template <class Element, int count, class Register, class T>
TEGULA_HOST_DEVICE void read_registers(Register* registers, const T& tensor, int first) {
  constexpr int kPerWord = 4 / sizeof(Element);
  TEGULA_UNROLL
  for (int i = 0; i < count / kPerWord; ++i) {
    if constexpr (is_same_v<Register, float>) {
      registers[i] = static_cast<float>(tensor(first + i));
    } else if constexpr (have_same_bits<typename T::value_type, Element> && is_rmem_v<T> &&
                         has_runs<T, kPerWord>()) {
      registers[i] = chunk_at<4>(tensor(first + i * kPerWord)).words[0];
    } else {
      alignas(4) Element values[kPerWord];
      TEGULA_UNROLL
      for (int j = 0; j < kPerWord; ++j)
        values[j] = static_cast<Element>(tensor(first + i * kPerWord + j));
      registers[i] = chunk_at<4>(values[0]).words[0];
    }
  }
}

template <class Element, int count, class Register, class T>
TEGULA_HOST_DEVICE void write_registers(const Register* registers, T& tensor, int first) {
  constexpr int kPerWord = 4 / sizeof(Element);
  static_assert(have_same_bits<typename T::value_type, Element>,
                "gemm: D holds another type than the atom's sums");
  static_assert(has_runs<remove_cv_t<T>, kPerWord, true>());
  TEGULA_UNROLL
  for (int i = 0; i < count / kPerWord; ++i) {
    if constexpr (is_same_v<Register, float>) {
      tensor(first + i) = registers[i];
    } else {
      chunk_at<4>(tensor(first + i * kPerWord)).words[0] = registers[i];
    }
  }
}

/// An atom's values of one operand, for one thread. A descriptor counts as one.
template <class Atom, atoms::Operand kOperand>
inline constexpr int values_of =
    Atom::atom.in_registers(kOperand)
        ? Atom::atom.extent(atoms::row_axis(kOperand)) *
              Atom::atom.extent(atoms::column_axis(kOperand)) / Atom::atom.threads()
        : 1;

/// Turning round at the end of each row lets the hardware reuse an operand.
TEGULA_HOST_DEVICE constexpr int winding(int row, int step, int columns) {
  return row % 2 ? columns - 1 - step : step;
}

template <class Atom, int M, int N, int K, class D, class A, class B, class C>
TEGULA_HOST_DEVICE void multiply_elements(D& d, const A& a, const B& b, const C& c) {
  using Sum = typename Atom::ValTypeD;
  Sum sums[M * N];
  TEGULA_UNROLL
  for (int i = 0; i < M * N; ++i) sums[i] = static_cast<Sum>(c(i));
  TEGULA_UNROLL
  for (int k = 0; k < K; ++k) {
    typename Atom::ValTypeA left[M];
    typename Atom::ValTypeB right[N];
    TEGULA_UNROLL
    for (int m = 0; m < M; ++m) left[m] = static_cast<typename Atom::ValTypeA>(a(m + M * k));
    TEGULA_UNROLL
    for (int n = 0; n < N; ++n) right[n] = static_cast<typename Atom::ValTypeB>(b(n + N * k));
    TEGULA_UNROLL
    for (int i = 0; i < M * N; ++i) {
      const int m = i / N, n = winding(m, i % N, N);
      sums[m + M * n] += static_cast<Sum>(left[m]) * static_cast<Sum>(right[n]);
    }
  }
  TEGULA_UNROLL
  for (int i = 0; i < M * N; ++i) d(i) = static_cast<typename D::value_type>(sums[i]);
}

template <class Atom, int M, int N, int K, class D, class A, class B, class C>
TEGULA_HOST_DEVICE void multiply_matrices([[maybe_unused]] const Atom& atom, D& d, const A& a,
                                          const B& b, const C& c) {
  using Sum = typename Atom::ValTypeD;
  constexpr int kA = values_of<Atom, atoms::Operand::A>, kB = values_of<Atom, atoms::Operand::B>,
                kC = values_of<Atom, atoms::Operand::C>;
  constexpr bool kHoldsA = Atom::atom.in_registers(atoms::Operand::A),
                 kHoldsB = Atom::atom.in_registers(atoms::Operand::B);
  static_assert(kHoldsA != is_same_v<typename A::value_type, GmmaDescriptor> &&
                    kHoldsB != is_same_v<typename B::value_type, GmmaDescriptor>,
                "gemm: pass the results of this atom's make_fragment_A and make_fragment_B");
  static_assert(kHoldsB || (is_rmem_v<D> && is_rmem_v<C>),
                "gemm: wgmma keeps its sums in registers");
  SumRegister<Sum> sums[M * N][kC * sizeof(Sum) / 4];
  TEGULA_UNROLL
  for (int i = 0; i < M * N; ++i) read_registers<Sum, kC>(sums[i], c, i * kC);
  TEGULA_UNROLL
  for (int k = 0; k < K; ++k) {
    [[maybe_unused]] uint32_t left[M][4], right[N][2];
    if constexpr (kHoldsA) {
      TEGULA_UNROLL
      for (int m = 0; m < M; ++m)
        read_registers<typename Atom::ValTypeA, kA>(left[m], a, (m + M * k) * kA);
    }
    if constexpr (kHoldsB) {
      TEGULA_UNROLL
      for (int n = 0; n < N; ++n)
        read_registers<typename Atom::ValTypeB, kB>(right[n], b, (n + N * k) * kB);
    }
    TEGULA_UNROLL
    for (int i = 0; i < M * N; ++i) {
      [[maybe_unused]] const int m = i / N, n = winding(m, i % N, N);
      if constexpr (kHoldsB) {
#ifdef __CUDA_ARCH__
        Atom::multiply(sums[m + M * n], left[m], right[n], sums[m + M * n]);
#else
        TEGULA_FAIL("mma.sync works only in device code");
#endif
      } else {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
        const int adds = k > 0 || atom.accumulate_ == GMMA::ScaleOut::One;
        if constexpr (kHoldsA) {
          wgmma<typename Atom::MMA_Op>(sums[m + M * n], left[m], b(n + N * k).desc_, adds);
        } else {
          wgmma<typename Atom::MMA_Op>(sums[m + M * n], a(m + M * k).desc_, b(n + N * k).desc_,
                                       adds);
        }
#else
        TEGULA_FAIL("wgmma needs device code for sm_90a");
#endif
      }
    }
  }
  TEGULA_UNROLL
  for (int i = 0; i < M * N; ++i) write_registers<Sum, kC>(sums[i], d, i * kC);
}

}  // namespace detail

/// d(v, m, n) = c(v, m, n) + the sum over k of the atom's product of a(_, m, k) and b(_, n, k).
template <detail::AnyMmaAtom Tiled, detail::AnyTensor D, detail::AnyTensor A, detail::AnyTensor B,
          detail::AnyTensor C>
TEGULA_HOST_DEVICE void gemm([[maybe_unused]] const Tiled& mma, D&& d, const A& a, const B& b,
                             const C& c) {
  using Atom = typename Tiled::MmaAtomType;
  using Counts = decltype(detail::lift<detail::CountProducts>(
      a.shape(), b.shape(), c.shape(), d.shape(), Int<detail::values_of<Atom, atoms::Operand::A>>{},
      Int<detail::values_of<Atom, atoms::Operand::B>>{},
      Int<detail::values_of<Atom, atoms::Operand::C>>{}));
  constexpr int M = tuple_element_t<0, Counts>::value, N = tuple_element_t<1, Counts>::value,
                K = tuple_element_t<2, Counts>::value;
  if constexpr (M * N == 0) {
    return;
  } else if constexpr (Atom::atom.kind == atoms::MmaKind::Fma) {
    detail::multiply_elements<Atom, M, N, K>(d, a, b, c);
  } else {
    detail::multiply_matrices<Atom, M, N, K>(mma, d, a, b, c);
  }
}

template <detail::AnyMmaAtom Tiled, detail::AnyTensor A, detail::AnyTensor B, detail::AnyTensor C>
TEGULA_HOST_DEVICE void gemm(const Tiled& mma, const A& a, const B& b, C&& c) {
  gemm(mma, c, a, b, c);
}

#ifdef __CUDACC__
/// Keeps the compiler from moving a use of these registers across this point.
template <class Engine, class L>
TEGULA_DEVICE void warpgroup_fence_operand(Tensor<Engine, L>& fragment) {
  using Element = typename Engine::value_type;
  constexpr int kPerWord = 4 / sizeof(Element);
  static_assert(is_rmem_v<Engine> && detail::has_runs<Tensor<Engine, L>, kPerWord, true>(),
                "warpgroup_fence_operand takes a fragment in registers");
  TEGULA_UNROLL
  for (int i = 0; i < size(fragment); i += kPerWord) {
    if constexpr (is_same_v<Element, float>) {
      warpgroup_fence_operand(fragment(i));
    } else {
      warpgroup_fence_operand(detail::chunk_at<4>(fragment(i)).words[0]);
    }
  }
}
#endif

}  // namespace tegula::inline cute
