#include "sim/machine/packed_pages.hpp"

#include <gtest/gtest.h>

#include <random>

namespace tegula::sim {
namespace {

/// Everything that a page says.
std::vector<uint64_t> contents(ShadowPage& page) {
  page.prepare(true, true);
  page.prepare(false, false);
  std::vector<uint64_t> all{page.shift};
  for (uint32_t cell = 0; cell < page.cells(); ++cell) {
    all.insert(all.end(), {page.writes[cell], page.reads[cell]});
    for (auto* readers = page.crowd.newest(cell); readers; readers = page.crowd.after(*readers))
      all.insert(all.end(), {readers->stamp, readers->lanes});
  }
  for (std::byte byte : page.original) all.push_back(static_cast<uint64_t>(byte));
  return all;
}

/// Runs of evenly spaced cells and stamps, of any length down to one.
ShadowPage random_page(std::mt19937_64& random) {
  ShadowPage page;
  page.shift = random() % 5;
  page.prepare(true, true);
  page.prepare(false, false);
  for (uint64_t runs = random() % 4 ? 1 : 6; runs-- > 0;) {
    uint64_t kind = random() % 4, gap = 1 + random() % (random() % 2 ? 3 : 256);
    Stamp stamp = (random() >> random() % 64) | 1 << 20, step = random() % 2 ? 1 : random();
    for (uint64_t cell = random() % page.cells(); cell < page.cells(); cell += gap, stamp += step) {
      (kind < 2 ? page.writes : page.reads)[cell] = stamp;
      if (kind == 0) page.original[cell << page.shift] = static_cast<std::byte>(random());
      for (uint64_t depth = kind == 3 ? random() % 4 : 0; depth-- > 0;)
        page.crowd.add(cell, page.cells(), (stamp + depth) * kLanes,
                       (random() | 1) << random() % 32);
    }
  }
  return page;
}

TEST(PackedPages, GiveBackWhatWasLastPutInAnyOrder) {
  Kernel kernel;
  Numbering numbering(kernel, 8, 2, 1000);
  std::mt19937_64 random(1);
  PackedPages pages(numbering);
  std::map<uint64_t, std::vector<uint64_t>> expected;
  for (uint64_t i = 0; i < 3000; ++i) {
    const uint64_t numbers[] = {10000 + i, 9999 - i, random() % 500, random() >> 20};
    ShadowPage page = random_page(random);
    pages.put(numbers[i % 4], page);
    expected[numbers[i % 4]] = contents(page);
  }
  for (const auto& [number, all] : expected) {
    ShadowPage page, next;
    ASSERT_TRUE(pages.get(number, page));
    ASSERT_EQ(contents(page), all) << number;
    ASSERT_EQ(pages.get(number + 1, next) != 0, expected.contains(number + 1));
  }
  size_t visited = 0;
  pages.for_each(
      [&](uint64_t number, ShadowPage& page) { visited += contents(page) == expected.at(number); });
  EXPECT_EQ(visited, expected.size());
}

}  // namespace
}  // namespace tegula::sim
