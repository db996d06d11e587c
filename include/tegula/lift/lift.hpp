// Runs a function of the value algebra on typed operands, and gives its result a type.
//
// The function runs once for each combination of operand types, in constant evaluation. What it
// does with run-time leaves is recorded, and replayed as straight-line code.
#pragma once

#include "tegula/check.hpp"
#include "tegula/lift/refusal.hpp"

/// Defines an operation for `lift`. The remaining arguments are its results, in terms of `cx`.
#define TEGULA_OPERATION(Name, spelling, ...)       \
  struct Name {                                     \
    static constexpr const char* name = spelling;   \
    template <class Context>                        \
    static TEGULA_CONSTEXPR void run(Context& cx) { \
      cx.result(__VA_ARGS__);                       \
    }                                               \
  }

namespace tegula::inline cute {
namespace detail {

/// The result's nodes, then three words for each step, then the slots of the result's leaves.
template <int capacity>
struct Program {
  int size = 0;  ///< Negative after a refusal. If it exceeds the capacity, the words are missing.
  int first_step = 0, steps = 0, outputs = 0, inputs = 0;
  Index words[capacity] = {};
};

template <class Operation, int capacity>
TEGULA_CONSTEXPR Program<capacity> compile(const Operand* operands, int count) {
  Call<> call(operands, count);
  Operation::run(call);
  if (call.error != core::Error::None) return {-1};
  const int steps = call.slots.size() - call.inputs, outputs = call.outputs.size();
  Program<capacity> program{call.nodes.size() + 3 * steps + outputs, call.nodes.size(), steps,
                            outputs, call.inputs};
  if (program.size > capacity) return program;
  Index* at = program.words;
  for (const Index word : call.nodes) *at++ = word;
  for (int i = call.inputs; i < call.slots.size(); ++i) {
    *at++ = call.slots[i].code;
    *at++ = call.slots[i].x.value();
    *at++ = call.slots[i].y.value();
  }
  for (const Index slot : call.outputs) *at++ = slot;
  return program;
}

/// Most programs fit the first capacity. The rest are compiled again, with room enough.
template <int capacity, class Op, class... Operands>
struct Attempt {
  using Operation = Op;
  static constexpr int count = sizeof...(Operands);
  static constexpr Operand operands[] = {{Flat<Operands>::type::tokens, Flat<Operands>::leaves}...};
  static constexpr Program<capacity> program = compile<Op, capacity>(operands, count);
  using Plan =
      conditional_t<(program.size > capacity), Attempt<program.size, Op, Operands...>, Attempt>;
};

template <class Op, class... Operands>
using PlanOf = typename Attempt<128, Op, Operands...>::Plan;

template <class Scale, Index basis, int... path>
struct WithBasis : WithBasis<Scale, (basis >> 8), path..., static_cast<int>(basis & 255) - 1> {};
template <class Scale, int... path>
struct WithBasis<Scale, 0, path...> {
  using type = conditional_t<sizeof...(path) == 0, Scale, ScaledBasis<Scale, path...>>;
};

/// The type of a result's node. This runs for every node, so the usual ones are spelled out, and
/// through a macro: an alias template would cost nvcc as much as the class does.
template <class Plan, Index head, Index value>
struct Node;

#define TEGULA_TYPE_AT(place) \
  typename Node<Plan, Plan::program.words[2 * (place)], Plan::program.words[2 * (place) + 1]>::type

template <class Plan, Index first, class Indices>
struct Modes;
template <class Plan, Index first, int... I>
struct Modes<Plan, first, seq<I...>> {
  using type = tuple<TEGULA_TYPE_AT(first + I)...>;
};

template <Index basis, Index value, bool is_dynamic>
struct Scaled : WithBasis<Fitted<value>, basis> {};
template <Index basis, Index number>
struct Scaled<basis, number, true> : WithBasis<IntegerType<number>, basis> {};

template <class Plan, Index head, Index value>
struct Node : conditional_t<
                  (head & 255) == head_of(Kind::Tuple),
                  Modes<Plan, value,
                        make_seq<(head & 255) == head_of(Kind::Tuple) ? (head >> head_shift) : 0>>,
                  Scaled<(head >> head_shift), value, (head & 255) == head_of(Kind::Dynamic)>> {};

template <class Plan, Index value>
struct Node<Plan, head_of(Kind::Static), value> {
  using type = typename Fit<value>::type;
};
template <class Plan, Index number>
struct Node<Plan, head_of(Kind::Dynamic), number> {
  using type = typename Scaled<0, number, true>::type;
};
template <class Plan>
struct Node<Plan, head_of(Kind::Whole), 0> {
  using type = Underscore;
};
template <class Plan, Index first>
struct Node<Plan, head_of(Kind::Layout, 2), first> {
  using type = Layout<TEGULA_TYPE_AT(first), TEGULA_TYPE_AT(first + 1)>;
};
template <class Plan, Index first>
struct Node<Plan, head_of(Kind::Tuple, 2), first> {
  using type = tuple<TEGULA_TYPE_AT(first), TEGULA_TYPE_AT(first + 1)>;
};
template <class Plan, Index first>
struct Node<Plan, head_of(Kind::Tuple, 3), first> {
  using type = tuple<TEGULA_TYPE_AT(first), TEGULA_TYPE_AT(first + 1), TEGULA_TYPE_AT(first + 2)>;
};

/// An error's wording as a format for printf.
struct Format {
  char text[112] = "tegula: ";
  bool y_first = false;

  TEGULA_CONSTEXPR explicit Format(core::Error error) {
    int length = 8, numbers = 0;
    for (const char* at = core::wording(error); *at != 0; at += *at == '{' ? 3 : 1) {
      if (*at != '{') {
        text[length++] = *at;
        continue;
      }
      if (numbers++ == 0) y_first = at[1] == 'y';
      for (const char* letter = "%lld"; *letter != 0; ++letter) text[length++] = *letter;
    }
    text[length] = '\n';
  }
};

template <core::Error error>
TEGULA_CONSTANT Format format_of{error};

template <Index code>
TEGULA_HOST_DEVICE constexpr void check([[maybe_unused]] Index x, [[maybe_unused]] Index y) {
#ifndef NDEBUG
  constexpr bool divides = (code & StepCode::action) == StepCode::divides;
  if (divides ? y == 0 || (x != 0 && y % x == 0) : x <= y) return;
  constexpr auto error = static_cast<core::Error>(code >> StepCode::error_shift);
  constexpr bool y_first = format_of<error>.y_first;
  violated(format_of<error>.text, y_first ? y : x, y_first ? x : y);
#endif
}

/// Within a layout's domain no dividend is negative, or else the division is exact or rounds up.
/// So it does not matter that a power of two floors, and other divisors truncate.
template <Index code, Index first, Index second>
TEGULA_HOST_DEVICE constexpr Index step(const Index* slots) {
  using core::Operator;
  constexpr auto op = static_cast<Operator>(code & StepCode::action);
  constexpr bool divides = op == Operator::Div || op == Operator::Mod || op == Operator::CeilDiv;
  constexpr bool wide =
      (code & StepCode::wide) != 0 || (code & StepCode::action) >= StepCode::divides;
  constexpr bool y_known = (code & StepCode::y_known) != 0;
  constexpr bool by_shift = divides && y_known && has_single_bit(second);
  using T = conditional_t<divides && (code & StepCode::non_negative) != 0,
                          conditional_t<wide, uint64_t, unsigned>, conditional_t<wide, Index, int>>;
  T x = static_cast<T>(first), y = static_cast<T>(second);
  if constexpr ((code & StepCode::x_known) == 0) x = static_cast<T>(slots[first]);
  if constexpr (!y_known) y = static_cast<T>(slots[second]);

  if constexpr (op == Operator::Add) {
    return x + y;
  } else if constexpr (op == Operator::Mul) {
    return x * y;
  } else if constexpr (by_shift) {
    constexpr int shift = log_2(second);
    if constexpr (op == Operator::Mod) return x & (y - 1);
    return (x >> shift) + (op == Operator::CeilDiv && (x & (y - 1)) != 0);
  } else if constexpr (divides) {
    return op == Operator::Mod ? x % y : x / y + (op == Operator::CeilDiv && x % y > 0);
  } else if constexpr (op == Operator::Min || op == Operator::Max) {
    return (x < y) == (op == Operator::Min) ? x : y;
  } else if constexpr (op == Operator::And || op == Operator::Xor) {
    return op == Operator::And ? x & y : x ^ y;
  } else {
    check<code>(x, y);
    return 0;
  }
}

template <class Plan, class Result, int... steps, int... outputs, class... Operands>
TEGULA_HOST_DEVICE constexpr Result replay(seq<steps...>, seq<outputs...>,
                                           const Operands&... operands) {
  constexpr int inputs = Plan::program.inputs;
  [[maybe_unused]] constexpr int first = Plan::program.first_step,
                                 last = first + 3 * sizeof...(steps);
  Index slots[inputs + sizeof...(steps)] = {};
  Index* to = slots;
  (store(to, operands), ...);
  ((slots[inputs + steps] =
        step<Plan::program.words[first + 3 * steps], Plan::program.words[first + 3 * steps + 1],
             Plan::program.words[first + 3 * steps + 2]>(slots)),
   ...);
  const Index leaves[] = {slots[C<Plan::program.words[last + outputs]>::value]..., 0};
  const Index* from = leaves;
  return load<Result>(from);
}

/// What stands in for the result of a refused operation, so that few errors follow the first.
template <class Op>
struct StandIn {
  using type = Layout<_1, _0>;
};
template <class Op>
  requires requires { typename Op::StandIn; }
struct StandIn<Op> {
  using type = typename Op::StandIn;
};

/// The result of `Operation::run(cx)`, which reads the operands with `cx.layout_at(i)` and its kin.
template <class Operation, class... Operands>
TEGULA_HOST_DEVICE constexpr auto lift([[maybe_unused]] const Operands&... operands) {
  using Plan = PlanOf<Operation, Operands...>;
  constexpr int steps = Plan::program.steps, outputs = Plan::program.outputs;
  if constexpr (Plan::program.size < 0) {
    static_cast<void>(sizeof(typename Refusal<Plan>::type));
    return typename StandIn<Operation>::type{};
  } else if constexpr (steps + outputs == 0) {
    return TEGULA_TYPE_AT(0){};
  } else {
    return replay<Plan, TEGULA_TYPE_AT(0)>(make_seq<steps>{}, make_seq<outputs>{}, operands...);
  }
}

#undef TEGULA_TYPE_AT

}  // namespace detail
}  // namespace tegula::inline cute
