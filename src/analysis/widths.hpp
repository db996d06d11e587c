// Why an access is narrower than 16 bytes: the obstacles that the passes met, and their culprits.
#pragma once

#include <functional>
#include <vector>

#include "analysis/facts.hpp"

namespace tegula::analysis {

inline constexpr int kWidestAccess = 16;

/// A value that the user could change, or say more of.
struct Culprit {
  enum class Kind : uint8_t {
    Pointer,   ///< an argument's address
    Integer,   ///< an argument, an extent or a stride
    Shared,    ///< a shared array's address
    Loaded,    ///< comes from memory
    Constant,  ///< an offset of `known` bytes
    Index,     ///< a thread's, block's or loop's index, which moves by `known` bytes
    Computed,  ///< by an operation that the analysis cannot see through
  };
  Kind kind;
  std::string name;
  int64_t known = 0, needed = 0;  ///< divisors, where one is lacking
  ir::Site site;
};

struct Obstacle {
  enum class Kind : uint8_t {
    Alignment,  ///< the address is known to be a multiple of only `number` bytes
    Mask,       ///< may change among `number` neighbours
    Stride,     ///< a thread's nearest elements are `number` apart, or 0 if that is not known
    Runs,       ///< only `number` elements are neighbours
    Elements,   ///< a thread has only `number` elements
    Leftover,   ///< of `number` neighbours, after wider accesses
    Overlap,    ///< stores that may hit one address keep their order
    Placement,  ///< neighbours are in different threads, to suit other operations
    Ordering,   ///< it is volatile, or orders memory
    Atom,       ///< the user asked for `number` bytes
    Atomic,
  };
  Kind kind;
  int64_t number = 0;
  std::vector<Culprit> culprits;
};

/// What tells the accesses of one line from the others, in every module of a compilation.
struct AccessPlace {
  ir::Site site;
  std::string kernel;
  std::string_view verb;  ///< "load", "store" or "atomic"
  ir::Space space = ir::Space::Global;
  std::string tensor;  ///< an argument or a shared array, if that is known

  bool operator==(const AccessPlace& other) const;
};
/// `op` is in a kernel. `pointer` may be a tensor map.
AccessPlace place_of(const ir::Op& op, std::string_view verb, ir::Value* pointer);

struct Narrowing {
  AccessPlace place;
  int bytes = 0;
  std::vector<Obstacle> obstacles;
};
/// The passes fill one in only when asked to, which an ordinary compilation does not do.
using WidthLog = std::vector<Narrowing>;

/// The greatest power of two that is known to divide a value.
using Divisor = std::function<int64_t(const ir::Value*)>;

/// Adds what keeps `value` from being a known multiple of `needed`, a power of two.
void blame_divisor(const ir::Value* value, int64_t needed, const Divisor& divisor,
                   std::vector<Culprit>& culprits);

/// Adds the integer arguments and the loads that go into `value`.
void blame_sources(const ir::Value* value, std::vector<Culprit>& culprits);

}  // namespace tegula::analysis
