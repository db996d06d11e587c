// The one compile error of a misuse: a sentence that says what is wrong and shows the layouts.
#pragma once

#include "tegula/lift/call.hpp"

#if defined(__NVCC__) && !defined(__CUDACC_RTC__)
// nvcc's front end knows this function, and prints its argument during constant evaluation.
namespace std {
constexpr void __report_constexpr_value(const char* /*text*/) {}
}  // namespace std
#endif

namespace tegula::inline cute {
namespace detail {

/// A string as a template argument, which compilers show in their messages.
template <int length>
struct Text {
  char text[length + 1] = {};
};

/// Builds the sentence in constant evaluation.
template <class = void>
struct Sentence {
  static constexpr int capacity = 600;
  char text[capacity + 1] = {};
  int length = 0;

  TEGULA_CONSTEXPR void add(char letter) {
    if (length < capacity) text[length++] = letter;
  }

  TEGULA_CONSTEXPR void add(const char* words, Traced x = 0, Traced y = 0) {
    for (; *words != 0; ++words) {
      if (*words != '{') {
        add(*words);
        continue;
      }
      const Traced number = words[1] == 'x' ? x : y;
      number.is_known() ? add_number(number.value()) : add('?');
      words += 2;
    }
  }

  TEGULA_CONSTEXPR void add_number(Index number) {
    if (number < 0) add('-');
    if (number < 0) number = -number;
    if (number >= 10) add_number(number / 10);
    add(static_cast<char>('0' + number % 10));
  }

  /// Spells an operand, with `?` for a run-time leaf, and returns the token after it.
  TEGULA_CONSTEXPR const Token* add_operand(const Token* at) {
    const Token& token = *at++;
    const Kind kind = token.leaf.kind;
    if (kind == Kind::Tuple) add('(');
    for (int i = 0; i < token.arity; ++i) {
      if (i > 0) add(kind == Kind::Tuple ? ',' : ':');
      at = add_operand(at);
    }
    if (kind == Kind::Static) add_number(token.leaf.value);
    if (kind != Kind::Static && kind != Kind::Layout) {
      add(kind == Kind::Tuple ? ')' : kind == Kind::Whole ? '_' : '?');
    }
    for (int shift = 56; shift >= 0; shift -= 8) {
      const auto index = static_cast<Index>(token.leaf.basis >> shift & 255);
      if (index == 0) continue;
      add('@');
      add_number(index - 1);
    }
    return at;
  }
};

/// Runs the operation again, for its reasons.
template <class Operation>
TEGULA_CONSTEXPR Sentence<> explain(const Operand* operands, int count) {
  Call<> call(operands, count);
  Operation::run(call);
  Sentence<> sentence;
  sentence.add(Operation::name);
  for (int i = 0; i < count; ++i) {
    sentence.add(i == 0 ? " of " : i + 1 == count ? " and " : ", ");
    sentence.add_operand(operands[i].tokens);
  }
  sentence.add(": ");
  sentence.add(call.complaint ? call.complaint : core::wording(call.error), call.error_x,
               call.error_y);
  return sentence;
}

template <int first, int length>
TEGULA_CONSTEXPR Text<length> excerpt(const Sentence<>& sentence) {
  Text<length> result;
  // Clang shows letters only if the one zero is the last element, and has been written.
  for (int i = 0; i < length; ++i)
    result.text[i] = first + i < sentence.length ? sentence.text[first + i] : ' ';
  result.text[length] = 0;
  return result;
}

template <class Plan, auto... reason>
struct Refused {
  static_assert(sizeof...(reason) > 99,
                "Tegula refuses this operation, for the reason shown with this error");
};

/// Each compiler needs its own way to show the sentence: GCC prints a string argument whole, Clang
/// only its first letters, and nvcc as a list of characters.
template <class Plan>
struct Refusal {
  static constexpr Sentence<> sentence =
      explain<typename Plan::Operation>(Plan::operands, Plan::count);
#if defined(__NVCC__) && !defined(__CUDACC_RTC__)
  static constexpr int piece = 1, pieces = (std::__report_constexpr_value(sentence.text), 0);
#elif defined(__clang__)
  static constexpr int piece = 32, pieces = ceil_div(sentence.length, piece);
#else
  static constexpr int piece = sentence.length, pieces = 1;
#endif

  template <int... I>
  static TEGULA_HOST_DEVICE Refused<Plan, excerpt<I * piece, piece>(sentence)...> spell(seq<I...>);
  using type = decltype(spell(make_seq<pieces>{}));
};

}  // namespace detail
}  // namespace tegula::inline cute
