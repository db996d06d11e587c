// The one compile error of a misuse: a sentence that says what is wrong and shows the layouts.
#pragma once

#include "tegula/lift/call.hpp"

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

template <int length>
TEGULA_CONSTEXPR Text<length> trimmed(const Sentence<>& sentence) {
  Text<length> result;
  for (int i = 0; i < length; ++i) result.text[i] = sentence.text[i];
  return result;
}

template <auto reason>
struct Refused {
  static_assert(sizeof(reason) == 0, "Tegula refuses this operation: see the `reason` beside this");
};

template <class Plan>
struct Refusal {
  static constexpr Sentence<> sentence =
      explain<typename Plan::Operation>(Plan::operands, Plan::count);
  static constexpr auto reason = trimmed<sentence.length>(sentence);
};

}  // namespace detail
}  // namespace tegula::inline cute
