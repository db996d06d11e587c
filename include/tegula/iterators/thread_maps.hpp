// Ways to share a pitch-linear tile out among threads.
//
// Access (c, s) of a thread, for (c, s) < Iterations, is the kElementsPerAccess contiguous elements
// at initial_offset(thread) + (c, s) * Delta.
#pragma once

#include "tegula/iterators/pitch_linear.hpp"

namespace tegula::iterators {

/// Consecutive threads take consecutive accesses, line after line.
template <class Shape_, int Threads, int ElementsPerAccess = 1>
struct PitchLinearStripminedThreadMap {
  using Shape = Shape_;
  using TensorCoord = PitchLinearCoord;
  using ThreadAccessShape = PitchLinearShape<ElementsPerAccess, 1>;
  static constexpr int kThreads = Threads;
  static constexpr int kElementsPerAccess = ElementsPerAccess;

 private:
  static constexpr int kPerLine = Shape::kContiguous / ElementsPerAccess;
  static_assert(kPerLine > 0 && Shape::kContiguous % ElementsPerAccess == 0,
                "a line of the tile must be a whole number of accesses");
  static_assert(Threads % kPerLine == 0 || kPerLine % Threads == 0,
                "the threads must cover whole lines, or a line must take whole rounds of threads");
  static constexpr bool kWholeLines = Threads >= kPerLine;
  static constexpr int kLines = kWholeLines ? Threads / kPerLine : 1;

 public:
  using Iterations = PitchLinearShape<kWholeLines ? 1 : kPerLine / Threads,
                                      (Shape::kStrided + kLines - 1) / kLines>;
  using Delta = PitchLinearShape<kWholeLines ? 1 : Threads * ElementsPerAccess, kLines>;

  static TEGULA_HOST_DEVICE constexpr TensorCoord initial_offset(int thread) {
    return {thread % kPerLine * ElementsPerAccess, thread / kPerLine};
  }
};

/// Each warp has a block of the tile to itself, and rakes it with lanes placed as `Lanes` says.
/// Warps are stacked along the strided axis as far as it goes.
template <class Shape_, int Threads, class Lanes, int ElementsPerAccess = 1>
struct PitchLinearWarpRakedThreadMap {
  using Shape = Shape_;
  using TensorCoord = PitchLinearCoord;
  using ThreadAccessShape = PitchLinearShape<ElementsPerAccess, 1>;
  using Delta = PitchLinearShape<Lanes::kContiguous * ElementsPerAccess, Lanes::kStrided>;
  static constexpr int kThreads = Threads;
  static constexpr int kElementsPerAccess = ElementsPerAccess;

 private:
  static constexpr int kWarps = Threads / Lanes::kCount;
  static constexpr int kStrokesDown = Shape::kStrided / Delta::kStrided;
  static constexpr int kWarpsDown = kStrokesDown < kWarps ? kStrokesDown : kWarps;
  static constexpr int kWarpsAcross = kWarps / kWarpsDown;

 public:
  using Iterations = PitchLinearShape<Shape::kContiguous / Delta::kContiguous / kWarpsAcross,
                                      kStrokesDown / kWarpsDown>;
  static_assert(Threads % Lanes::kCount == 0 &&
                    Iterations::kCount * Threads * ElementsPerAccess == Shape::kCount,
                "the warps must share the tile evenly");

  static TEGULA_HOST_DEVICE constexpr TensorCoord initial_offset(int thread) {
    const int warp = thread / Lanes::kCount, lane = thread % Lanes::kCount;
    return {
        warp % kWarpsAcross * Iterations::kContiguous * Delta::kContiguous +
            lane % Lanes::kContiguous * ElementsPerAccess,
        warp / kWarpsAcross * Iterations::kStrided * Delta::kStrided + lane / Lanes::kContiguous};
  }
};

}  // namespace tegula::iterators
