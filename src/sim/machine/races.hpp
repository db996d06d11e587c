// Finds accesses that conflict with an earlier one that nothing orders before them.
#pragma once

#include "sim/machine/memory.hpp"

namespace tegula::sim {

/// Whose access it is. An asynchronous one is stamped with the time at which its stream will have
/// finished it, which threads learn only by waiting.
struct Actor {
  uint32_t agent = 0, time = 0;
  Strength strength = Strength::weak;
  bool async_proxy = false;
  bool by_whole_warp = false;  ///< The stamp's lane field then holds the warp's number.

  static Actor thread(const Warp& warp, Strength strength = Strength::weak) {
    return {warp.order.agent(), warp.order.now(), strength};
  }
};

/// Checks and records one instruction's accesses.
class RaceCheck {
 public:
  RaceCheck(Warp& warp, const Actor& actor);
  RaceCheck(const RaceCheck&) = delete;
  ~RaceCheck() { leave_shard(); }

  void read(uint32_t lane, const Place& place, const std::byte* host, uint32_t bytes);
  /// `data` is what will be written, if that is known. Returns whether the write may go ahead.
  bool write(uint32_t lane, const Place& place, const std::byte* host, uint32_t bytes,
             const std::byte* data);
  /// The usual case for a whole warp: each lane has one cell, whose earlier accesses all lanes
  /// follow. Returns the lanes that it dealt with; the others need `read` or `write`.
  template <bool kWrites>
  Mask settle_plain(Mask lanes, const Located& located, uint32_t bytes);
  /// The different last writes of a range.
  std::vector<Stamp> last_writes(const Place& place, uint32_t bytes);
  /// Reports the first conflict, with the number of lanes that had one.
  void finish() {
    leave_shard();
    if (racing_) report();
  }

 private:
  enum class Lack : uint8_t { order, proxy_fence, coherence };
  struct Conflict {
    Stamp other;
    bool writes, other_writes;
    Lack lack;
    Place place;
  };

  template <class Visit>
  void for_each_run(const Place& place, const std::byte* host, uint32_t bytes, Visit visit);
  ShadowPage& global_page(uint64_t address);
  void leave_shard();
  bool all_follow(Stamp other) const;
  bool follows(uint32_t lane, Stamp other) const;
  bool excused(Stamp other) const;
  bool replaces(Stamp mine, Stamp other) const;
  void note_read(Stamp mine, ShadowPage& page, uint32_t cell);
  void join_crowd(Stamp mine, ShadowPage& page, uint32_t cell);
  void check_readers(uint32_t lane, const Place& place, const std::byte* host, ShadowPage& page,
                     uint32_t cell);
  void note_conflict(uint32_t lane, Conflict conflict, const std::byte* host);
  void report();

  Warp& warp_;
  const Numbering& numbering_;
  Actor actor_;
  Stamp stamp_;
  uint64_t first_thread_, own_thread_;
  GlobalShadow::Shard* shard_ = nullptr;
  uint32_t shard_number_ = 0;
  bool isolated_;  ///< Whether nothing can order the accesses of two clusters.
  Mask racing_ = 0;
  bool fatal_ = false;
  Conflict conflict_;
};

/// "block (1, 0, 0), thread 7", and the instruction, of a stamp.
Note describe_stamp(const Warp& warp, Stamp stamp);

}  // namespace tegula::sim
