// Recognises the loads and stores that are a box of a strided tensor, which TMA can move.
#pragma once

#include <array>

#include "block/pipelining/affine.hpp"

namespace tegula::block::pipelining {

/// The elements along an axis for which `a < b` holds, or `a <= b`, where `a - b` counts up by one.
struct Limit {
  Value* a;
  Value* b;
  bool inclusive = false;
};

/// One axis of a box. Either limits cut its end off, or it is a window on a tensor's axis.
struct Side {
  int axis = kNone;  ///< of the access; kNone for the rows of a vector
  int64_t length = 1;
  Stride stride;  ///< in bytes; for TMA, the host can compute it
  std::vector<Limit> limits;
  Value* index = nullptr;   ///< a window holds the elements with 0 <= index < extent
  Value* extent = nullptr;  ///< a scalar that the host can compute
};

struct Box {
  const Op* access = nullptr;
  Value* argument = nullptr;  ///< the host's pointer that the addresses come from
  std::array<Side, 2> sides;  ///< the contiguous one first
  Values conditions;          ///< the parts of the mask that are the same everywhere
  std::vector<Guard> guards;  ///< where one fails, the access is not this box
  std::vector<Fold> folds;    ///< what lies beyond these is never looked at, so it is masked
  bool wraps = false;         ///< or else it is, and only each 16 bytes are known to lie together
};

/// What TMA needs addresses, strides and the edges of rows to be a multiple of, in bytes.
inline constexpr int64_t kGranule = 16;

/// A box that is not `for_tma` may have any pointer and stride, and may wrap, but has no windows.
std::optional<Box> find_box(Survey& survey, AffineForms& forms, const Op& access, bool for_tma);

}  // namespace tegula::block::pipelining
