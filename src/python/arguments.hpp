// Walks a call's arguments: to find its compilation, to start one, or to call one.
#pragma once

#include "python/frameworks.hpp"
#include "runtime/signature.hpp"

namespace tegula::python {

struct Parameter {
  /// As `inspect.Parameter` numbers them.
  enum Kind : uint8_t { PositionalOnly, Ordinary, Rest, KeywordOnly, Keywords };
  nb::object name;
  Kind kind = Ordinary;
  Annotation annotation;
  nb::object fallback;  ///< null if there is no default
};

struct Parameters {
  Parameters() = default;
  /// From `(name, kind, meaning)` or `(name, kind, meaning, default)` for each.
  Parameters(std::string function, nb::handle descriptions);

  /// One value for each parameter: a tuple for `*args`, a dict for `**kwargs`.
  /// `keywords` is a dict, or null.
  nb::tuple arrange(const nb::tuple& positional, nb::handle keywords) const;

  std::string function;
  std::vector<Parameter> list;
  bool all_positional = true;
  bool omits_constants = false;  ///< as a compiled function's do
};

/// Equal for two sets of arguments only if one compilation serves both.
struct Key {
  std::vector<uint64_t> words;
  std::vector<nb::object> compared;  ///< by ==
  std::vector<nb::object> watched;   ///< what a trace may read attributes of

  uint64_t hash() const;
  bool matches(const Key& other) const;
};

/// Adds a value that is fixed by the compilation. `depth` is how deep in an argument it lies.
void add_constant(Key& key, nb::handle value, const Path& path, int depth);

/// The run-time values of a call, in the order of its Signature.
struct Values {
  explicit Values(size_t expected) {
    arguments.reserve(expected);
    owners.reserve(expected);
  }
  std::vector<runtime::Argument> arguments;
  std::vector<Owner> owners;

  /// That of the first tensor, or kNowhere.
  runtime::Device device() const;
};

/// What a compiled function expects of one argument, or of a part of one.
struct Pattern {
  enum class Kind : uint8_t { Constant, Leaf, Container };
  Kind kind = Kind::Leaf;
  Key constant;
  nb::object shown;  ///< the constant, or the container's type, or a dict's keys
  std::vector<Pattern> parts;
};

/// Reads a call of a jit function. With `for_compiling`, a tensor need have no memory.
void read_arguments(const Parameters& parameters, const nb::tuple& values, bool for_compiling,
                    Key& key, Values& read);

/// Gives the active builder's host function its parameters.
class Declarations {
 public:
  /// `make` has the dialect's `stream`, `pointer`, `tensor` and `container` functions.
  Declarations(const Parameters& parameters, const nb::tuple& values, nb::handle make);

  nb::list traced;  ///< each value as the traced function sees it
  runtime::Signature signature;
  Parameters parameters;          ///< without the constants
  std::vector<Pattern> patterns;  ///< one for each of those

 private:
  nb::object declare(nb::handle value, Annotation annotation, const Path& path, Pattern& pattern,
                     int depth);
  nb::object declare_memory(nb::handle value, const TypeInfo& info, const Path& path);

  nb::handle make_;
};

/// Reads a call of a compiled function.
void match_arguments(const Parameters& parameters, std::span<const Pattern> patterns,
                     const runtime::Signature& signature, const nb::tuple& values, Values& read);

}  // namespace tegula::python
