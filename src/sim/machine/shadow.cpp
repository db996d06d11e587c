#include "sim/machine/shadow.hpp"

#include <algorithm>
#include <thread>

namespace tegula::sim {
namespace {

/// For a shard's open pages. A kernel that keeps coming back to packed pages earns more, up to a
/// multiple of the memory that it has touched.
constexpr size_t kRoom = 24 * 1024, kRoomPerTouchedByte = 3;
/// Pages of more runs than this take too long to pack over and over, so they earn room past that.
constexpr uint32_t kManyRuns = 24;

}  // namespace

void GlobalShadow::Shard::lock() {
  constexpr uint32_t kSpins = 1000;
  for (uint32_t tries = 0;
       busy_.load(std::memory_order_relaxed) || busy_.exchange(true, std::memory_order_acquire);)
    if (++tries > kSpins) std::this_thread::yield();
}

/// The page that has been open longest, unless it was used again since it was last passed over.
GlobalShadow::Shard::OpenPages::node_type GlobalShadow::Shard::close_one() {
  for (;;) {
    if (closing_.empty()) {
      closing_.swap(opened_);
      std::reverse(closing_.begin(), closing_.end());
    }
    auto found = open_.find(closing_.back());
    closing_.pop_back();
    auto& [number, open] = *found;
    if (std::exchange(open.used_again, false)) {
      opened_.push_back(number);
      continue;
    }
    if (open.page.crowd.entries() > open.page.cells()) open.page.crowd.tidy(numbering_);
    touched_bytes_ += open.page.touched_bytes() - open.touched_before;
    open_bytes_ -= open.bytes;
    packed_.put(number, open.page);
    return open_.extract(found);
  }
}

ShadowPage& GlobalShadow::Shard::turn_to(uint64_t number) {
  if (last_) {
    size_t bytes = last_->page.bytes();
    open_bytes_ += bytes - std::exchange(last_->bytes, bytes);
  }
  last_ = nullptr;
  last_number_ = number;
  if (auto found = open_.find(number); found != open_.end()) {
    last_ = &found->second;
    last_->used_again = true;
    return last_->page;
  }

  OpenPages::node_type closed;
  while (open_bytes_ > kRoom + extra_room_) closed = close_one();
  if (closed) {
    closed.key() = number;
    closed.mapped().page.clear();
    last_ = &open_.insert(std::move(closed)).position->second;
  } else {
    last_ = &open_[number];
  }
  opened_.push_back(number);
  last_->bytes = last_->touched_before = 0;
  ShadowPage& page = last_->page;
  uint32_t runs = packed_.get(number, page);
  if (runs == 0) return page;
  last_->touched_before = page.touched_bytes();
  if (extra_room_ < kRoomPerTouchedByte * touched_bytes_)
    extra_room_ += page.bytes() / 2;
  else if (runs > kManyRuns)
    extra_room_ += page.bytes() / 4;
  return page;
}

void GlobalShadow::Shard::for_each(const std::function<void(uint64_t, ShadowPage&)>& visit) {
  packed_.for_each(visit);
  for (auto& [number, open] : open_) visit(number, open.page);
}

GlobalShadow::GlobalShadow(const Numbering& numbering, bool shared_by_threads)
    : shared_by_threads_(shared_by_threads) {
  for (uint64_t i = 0; i < kShards; ++i) shards_.emplace_back(numbering);
}

void GlobalShadow::undo_writes() {
  for (uint64_t shard = 0; shard < kShards; ++shard) {
    shards_[shard].for_each([&](uint64_t number, ShadowPage& page) {
      if (page.writes.empty()) return;
      uint64_t row = number / kRunPages, run = row * kShards + (shard ^ scatter(row)) % kShards;
      auto* memory =
          reinterpret_cast<std::byte*>((run * kRunPages + number % kRunPages) * ShadowPage::kBytes);
      page.prepare(true, true);
      for (uint32_t cell = 0; cell < page.cells(); ++cell)
        if (uint32_t at = cell << page.shift; page.writes[cell])
          std::memcpy(memory + at, &page.original[at], 1 << page.shift);
    });
  }
}

}  // namespace tegula::sim
