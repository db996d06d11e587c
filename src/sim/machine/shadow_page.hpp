// What is remembered of 256 bytes of memory: the last write of each cell, and the reads since.
#pragma once

#include "sim/machine/clock.hpp"

namespace tegula::sim {

/// For each cell of a page, the readers that came after its first, newest first.
class Crowd {
 public:
  /// Lanes of one instruction.
  struct Readers {
    Stamp stamp;  ///< That of lane 0.
    Mask lanes;
    uint32_t older;
  };

  bool empty() const { return occupied_ == 0; }
  Readers* newest(uint32_t cell) { return empty() ? nullptr : at(newest_[cell]); }
  Readers* after(const Readers& readers) { return at(readers.older); }
  void add(uint32_t cell, uint32_t cells, Stamp stamp, Mask lanes) {
    if (empty()) start(cells);
    occupied_ += newest_[cell] == 0;
    entries_.push_back({stamp, lanes, newest_[cell]});
    newest_[cell] = entries_.size();
  }
  void clear(uint32_t cell) {
    if (empty() || newest_[cell] == 0) return;
    newest_[cell] = 0;
    --occupied_;
  }
  void clear() { occupied_ = 0; }

  /// Entries pile up until there are twice as many as were of use.
  bool is_untidy() const { return entries_.size() >= limit_ && !empty(); }
  /// Keeps each thread's last read, and cuts each cell into `1 << split`.
  void tidy(const Numbering& numbering, uint32_t split = 0);
  void reverse();
  size_t entries() const { return empty() ? 0 : entries_.size(); }
  size_t bytes() const { return entries_.capacity() * sizeof(Readers) + newest_.capacity() * 4; }

 private:
  Readers* at(uint32_t number) { return number ? &entries_[number - 1] : nullptr; }
  void start(uint32_t cells);

  std::vector<uint32_t> newest_;  ///< Entries are numbered from 1.
  std::vector<Readers> entries_;
  uint32_t occupied_ = 0, limit_ = 0;
};

/// A page is cut into cells as wide as its narrowest access so far, and has only the planes it
/// needs.
struct ShadowPage {
  static constexpr uint32_t kBytes = 256, kWidestShift = 4;

  uint32_t cells() const { return kBytes >> shift; }
  void refine(uint32_t finer_shift, const Numbering& numbering);
  /// Makes the planes that an access needs.
  void prepare(bool for_write, bool undoable) {
    if (std::vector<Stamp>& plane = for_write ? writes : reads; plane.empty())
      plane.resize(cells());
    if (undoable && original.empty()) original.resize(kBytes);
  }
  /// Forgets every access, but keeps the room.
  void clear();
  size_t bytes() const;
  uint32_t touched_bytes() const;

  std::vector<Stamp> writes, reads;
  Crowd crowd;
  std::vector<std::byte> original;  ///< What written cells held before the launch.
  uint32_t shift = kWidestShift;
};

}  // namespace tegula::sim
