#include "sim/machine/shadow_page.hpp"

#include <algorithm>
#include <utility>

namespace tegula::sim {
namespace {

/// Of a cell's readers outside the cluster that read it last. Without a limit, a table that every
/// block reads would cost as much as the launch is long.
constexpr uint32_t kMostFarReaders = 32;

}  // namespace

void Crowd::start(uint32_t cells) {
  newest_.assign(cells, 0);
  entries_.clear();
  limit_ = 16 * cells;
}

void Crowd::tidy(const Numbering& numbering, uint32_t split) {
  if (empty()) return;
  Crowd tidied;
  std::vector<Readers> kept;
  for (uint32_t cell = 0; cell < newest_.size(); ++cell) {
    kept.clear();
    uint32_t far = 0;
    for (const Readers* next = newest(cell); next; next = after(*next)) {
      Readers readers = *next;
      uint64_t agent = numbering.agent_of(readers.stamp);
      for (const Readers& newer : kept)
        if (numbering.agent_of(newer.stamp) == agent &&
            Numbering::strength(newer.stamp) <= Numbering::strength(readers.stamp))
          readers.lanes &= ~newer.lanes;
      if (readers.lanes &&
          (numbering.same_cluster(readers.stamp, newest(cell)->stamp) || ++far <= kMostFarReaders))
        kept.push_back(readers);
    }
    for (uint32_t part = cell << split; part < (cell + 1) << split; ++part)
      for (size_t i = kept.size(); i-- > 0;)
        tidied.add(part, newest_.size() << split, kept[i].stamp, kept[i].lanes);
  }
  tidied.limit_ = std::max<uint32_t>(tidied.limit_, 2 * tidied.entries_.size());
  *this = std::move(tidied);
}

void Crowd::reverse() {
  for (size_t cell = 0; !empty() && cell < newest_.size(); ++cell)
    for (uint32_t number = std::exchange(newest_[cell], 0); number;)
      number = std::exchange(at(number)->older, std::exchange(newest_[cell], number));
}

void ShadowPage::refine(uint32_t finer_shift, const Numbering& numbering) {
  uint32_t split = shift - finer_shift;
  shift = finer_shift;
  for (std::vector<Stamp>* plane : {&writes, &reads}) {
    if (plane->empty()) continue;
    plane->resize(cells());
    for (uint32_t cell = cells(); cell-- > 0;) (*plane)[cell] = (*plane)[cell >> split];
  }
  crowd.tidy(numbering, split);
}

void ShadowPage::clear() {
  writes.clear();
  reads.clear();
  crowd.clear();
  original.clear();
  shift = kWidestShift;
}

size_t ShadowPage::bytes() const {
  return sizeof *this + (writes.capacity() + reads.capacity()) * sizeof(Stamp) + crowd.bytes() +
         original.capacity();
}

uint32_t ShadowPage::touched_bytes() const {
  const std::vector<Stamp>&one = writes.empty() ? reads : writes,
        &other = reads.empty() ? writes : reads;
  uint32_t count = 0;
  for (size_t cell = 0; cell < one.size(); ++cell) count += (one[cell] | other[cell]) != 0;
  return count << shift;
}

}  // namespace tegula::sim
