// Shadow pages that are not in use, packed without loss.
//
// Neighbouring cells mostly belong to neighbouring threads, so a plane is kept as the differences
// between its stamps, and equal differences as a count. Cells that nothing touched take no room.
#pragma once

#include <functional>

#include "sim/machine/shadow_page.hpp"

namespace tegula::sim {

class PackedPages {
 public:
  explicit PackedPages(const Numbering& numbering) : numbering_(numbering) {}

  /// Replaces whatever was kept under the number.
  void put(uint64_t number, ShadowPage& page);
  /// Fills a clear page, if anything is kept under the number. Returns how many runs of equal
  /// differences it had, which is a measure of the work.
  uint32_t get(uint64_t number, ShadowPage& page) const;
  void for_each(const std::function<void(uint64_t number, ShadowPage& page)>& visit) const;

 private:
  using Bytes = std::vector<uint8_t>;

  /// Pages in order, which share the cost of being found.
  struct Bundle {
    Bytes bytes;
    uint64_t last = 0;  ///< The last page's number; the first's is the bundle's key.
    Stamp base = 0;     ///< What the first stamp of each plane differs from.
    uint32_t count = 0;
  };
  using Bundles = std::map<uint64_t, Bundle>;

  Bundles::iterator bundle_for(uint64_t number, const ShadowPage& page);
  void split(Bundles::iterator bundle);

  const Numbering& numbering_;
  Bundles bundles_;
  Bytes packed_, spliced_;
};

}  // namespace tegula::sim
