// The shadow of global memory during one launch: a few open pages, and the rest packed.
#pragma once

#include <atomic>
#include <deque>

#include "sim/machine/order.hpp"
#include "sim/machine/packed_pages.hpp"

namespace tegula::sim {

/// Thrown when clusters that run on different host threads turn out to affect each other.
struct Contention {};

class GlobalShadow {
 public:
  /// The pages behind one lock.
  class alignas(64) Shard {
   public:
    explicit Shard(const Numbering& numbering) : numbering_(numbering), packed_(numbering) {}

    void lock();
    void unlock() { busy_.store(false, std::memory_order_release); }
    /// Valid until the next call.
    ShadowPage& page(uint64_t number) {
      return last_ && number == last_number_ ? last_->page : turn_to(number);
    }
    /// A page may be visited twice; the later visit is the more recent.
    void for_each(const std::function<void(uint64_t number, ShadowPage& page)>& visit);

   private:
    struct Open {
      ShadowPage page;
      size_t bytes = 0;             ///< As last counted.
      uint32_t touched_before = 0;  ///< When it was unpacked.
      bool used_again = false;
    };
    using OpenPages = std::unordered_map<uint64_t, Open>;

    ShadowPage& turn_to(uint64_t number);
    OpenPages::node_type close_one();

    std::atomic<bool> busy_ = false;
    const Numbering& numbering_;
    Open* last_ = nullptr;
    uint64_t last_number_ = 0;
    OpenPages open_;
    std::vector<uint64_t> closing_, opened_;  ///< A queue: the first from its end, then the second.
    size_t open_bytes_ = 0, extra_room_ = 0, touched_bytes_ = 0;
    PackedPages packed_;
  };

  /// Where the page of an address is kept. Runs of pages are spread over the shards, evenly for
  /// any stride.
  struct Position {
    uint32_t shard;
    uint64_t page;
  };
  static Position position(uint64_t address) {
    uint64_t page = address / ShadowPage::kBytes, run = page / kRunPages, row = run / kShards;
    return {static_cast<uint32_t>((run ^ scatter(row)) % kShards),
            row * kRunPages + page % kRunPages};
  }

  GlobalShadow(const Numbering& numbering, bool shared_by_threads);

  Shard& shard(uint32_t number) { return shards_[number]; }
  /// If so, shards are locked while in use, and writes can be undone.
  bool shared_by_threads() const { return shared_by_threads_; }
  void undo_writes();

  FarSignals signals;
  Far released_maps;  ///< The writes that a tensor map's release fence has covered.

 private:
  static constexpr uint64_t kShards = 32, kRunPages = 64;
  static uint64_t scatter(uint64_t row) { return row * 0x9E3779B97F4A7C15 >> 32; }

  bool shared_by_threads_;
  std::deque<Shard> shards_;
};

}  // namespace tegula::sim
