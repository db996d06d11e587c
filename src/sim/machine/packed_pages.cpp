#include "sim/machine/packed_pages.hpp"

#include <algorithm>
#include <utility>

namespace tegula::sim {
namespace {

using Bytes = std::vector<uint8_t>;
using Cursor = const uint8_t*;

constexpr size_t kBundleBytes = 2048, kBundlePages = 128, kGrowth = 32;

/// Seven bits a byte, low ones first.
void put_number(Bytes& bytes, uint64_t number) {
  for (; number >= 128; number >>= 7) bytes.push_back(number | 128);
  bytes.push_back(number);
}

uint64_t take_number(Cursor& at) {
  uint64_t number = 0;
  for (uint32_t shift = 0;; shift += 7) {
    number |= uint64_t{*at & 127u} << shift;
    if (*at++ < 128) return number;
  }
}

/// Small numbers of either sign become small unsigned ones.
uint64_t folded(int64_t number) { return static_cast<uint64_t>(number) << 1 ^ (number >> 63); }
uint64_t unfolded(uint64_t number) { return number >> 1 ^ -(number & 1); }

/// The flags of a run, below the number of untouched cells before each of its members.
enum RunFlag : uint32_t { kMore = 1, kUnusual = 2, kRunFlagBits = 2 };
/// Of an unusual run, below the step in everything but the thread.
enum UnusualFlag : uint32_t { kRepeats = 1, kSeveralLanes = 2, kUnusualFlagBits = 2 };
/// A page's first byte, above its shift.
enum PageFlag : uint32_t { kShift = 7, kWrites = 8, kReads = 16, kCrowd = 32, kOriginal = 64 };

/// Packs the touched cells of one plane, which come in order. There must be at least one.
class PlaneWriter {
 public:
  PlaneWriter(Bytes& bytes, Stamp base, uint32_t thread_bits)
      : bytes_(bytes), last_(base), thread_bits_(thread_bits) {}

  /// Bit 0 of `lanes` is the stamp's own lane.
  void add(uint32_t cell, Stamp stamp, Mask lanes) {
    uint32_t gap = cell - std::exchange(next_cell_, cell + 1);
    uint64_t step = stamp - std::exchange(last_, stamp);
    if (count_ && (gap != gap_ || step != step_ || lanes != lanes_)) flush(true);
    gap_ = gap, step_ = step, lanes_ = lanes;
    ++count_;
  }

  void flush(bool more) {
    int64_t threads = static_cast<int64_t>(step_ << (64 - thread_bits_)) >> (64 - thread_bits_),
            rest = static_cast<int64_t>(step_ - threads) >> thread_bits_;
    uint64_t unusual =
        folded(rest) << kUnusualFlagBits | (count_ > 1) * kRepeats | (lanes_ != 1) * kSeveralLanes;
    put_number(bytes_, gap_ << kRunFlagBits | more * kMore | (unusual != 0) * kUnusual);
    put_number(bytes_, folded(threads));
    if (unusual) put_number(bytes_, unusual);
    if (count_ > 1) put_number(bytes_, count_);
    if (lanes_ != 1) put_number(bytes_, lanes_);
    count_ = 0;
  }

 private:
  Bytes& bytes_;
  Stamp last_;
  uint64_t step_ = 0;
  uint32_t thread_bits_, next_cell_ = 0, gap_ = 0, count_ = 0;
  Mask lanes_ = 0;
};

/// Returns the number of runs.
template <class Visit>
uint32_t read_plane(Cursor& at, Stamp stamp, uint32_t thread_bits, Visit visit) {
  uint32_t runs = 0;
  for (uint32_t cell = 0, head = kMore; head & kMore; ++runs) {
    head = take_number(at);
    uint64_t step = unfolded(take_number(at)), unusual = head & kUnusual ? take_number(at) : 0;
    step += unfolded(unusual >> kUnusualFlagBits) << thread_bits;
    uint32_t count = unusual & kRepeats ? take_number(at) : 1;
    Mask lanes = unusual & kSeveralLanes ? take_number(at) : 1;
    for (; count > 0; --count, ++cell) visit(cell += head >> kRunFlagBits, stamp += step, lanes);
  }
  return runs;
}

/// Calls `visit(offset, bytes)` for each stretch of written cells.
template <class Visit>
void for_each_written(const ShadowPage& page, Visit visit) {
  for (uint32_t cell = 0, cells = page.cells(); cell < cells; ++cell) {
    uint32_t first = cell;
    while (cell < cells && page.writes[cell]) ++cell;
    if (cell > first) visit(first << page.shift, (cell - first) << page.shift);
  }
}

bool is_touched(Stamp stamp) { return stamp != 0; }

void pack(ShadowPage& page, Stamp base, uint32_t thread_bits, Bytes& bytes) {
  bytes.assign(1, page.shift);
  for (auto [plane, flag] : {std::pair{&page.writes, kWrites}, {&page.reads, kReads}}) {
    if (std::none_of(plane->begin(), plane->end(), is_touched)) continue;
    bytes[0] |= flag;
    PlaneWriter writer(bytes, base, thread_bits);
    const Stamp* stamps = plane->data();
    for (uint32_t cell = 0, cells = page.cells(); cell < cells; ++cell)
      if (stamps[cell]) writer.add(cell, stamps[cell], 1);
    writer.flush(false);
  }
  constexpr std::byte kZeros[ShadowPage::kBytes] = {};
  if (!page.original.empty() && std::memcmp(page.original.data(), kZeros, sizeof kZeros) != 0) {
    bytes[0] |= kOriginal;
    const auto* original = reinterpret_cast<Cursor>(page.original.data());
    for_each_written(page, [&](uint32_t offset, uint32_t length) {
      bytes.insert(bytes.end(), original + offset, original + offset + length);
    });
  }
  if (page.crowd.empty()) return;
  // Each cell's newest readers make a plane, its second newest the next, and so on.
  bytes[0] |= kCrowd;
  std::array<const Crowd::Readers*, ShadowPage::kBytes> layer{};
  for (uint32_t cell = 0; cell < page.cells(); ++cell) layer[cell] = page.crowd.newest(cell);
  for (bool deeper = true; std::exchange(deeper, false);) {
    PlaneWriter writer(bytes, base, thread_bits);
    for (uint32_t cell = 0; cell < page.cells(); ++cell) {
      if (!layer[cell]) continue;
      uint32_t lane = first_lane(layer[cell]->lanes);
      writer.add(cell, layer[cell]->stamp + lane, layer[cell]->lanes >> lane);
      layer[cell] = page.crowd.after(*layer[cell]);
      deeper |= layer[cell] != nullptr;
    }
    writer.flush(false);
  }
}

uint32_t unpack(Cursor at, Cursor end, Stamp base, uint32_t thread_bits, ShadowPage& page) {
  uint32_t flags = *at++, runs = 0;
  page.shift = flags & kShift;
  for (auto [plane, flag] : {std::pair{&page.writes, kWrites}, {&page.reads, kReads}}) {
    if (!(flags & flag)) continue;
    plane->resize(page.cells());
    runs += read_plane(
        at, base, thread_bits,
        [stamps = plane->data()](uint32_t cell, Stamp stamp, Mask) { stamps[cell] = stamp; });
  }
  if (flags & kOriginal) {
    page.prepare(true, true);
    for_each_written(page, [&](uint32_t offset, uint32_t length) {
      std::memcpy(&page.original[offset], std::exchange(at, at + length), length);
    });
  }
  if (!(flags & kCrowd)) return runs;
  page.prepare(false, false);
  while (at < end)
    runs += read_plane(at, base, thread_bits, [&](uint32_t cell, Stamp stamp, Mask lanes) {
      page.crowd.add(cell, page.cells(), stamp - stamp % kLanes, lanes << stamp % kLanes);
    });
  page.crowd.reverse();
  return runs;
}

/// A page in a bundle follows one number: its distance from the page before and, in the low bits,
/// its length. A length that does not fit there is a number of its own.
constexpr uint32_t kLengthBits = 3, kLong = (1 << kLengthBits) - 1;

void put_heading(Bytes& bytes, uint64_t distance, size_t length) {
  put_number(bytes, distance << kLengthBits | std::min<size_t>(length - 1, kLong));
  if (length > kLong) put_number(bytes, length);
}

/// Walks through the pages of a bundle.
struct Walk {
  Walk(uint64_t key, const Bytes& bytes)
      : number(key), end(bytes.data()), limit(bytes.data() + bytes.size()) {}

  bool next() {
    previous = number;
    heading = begin = end;
    if (end == limit) return false;
    uint64_t head = take_number(begin);
    uint64_t length = (head & kLong) == kLong ? take_number(begin) : (head & kLong) + 1;
    number += head >> kLengthBits;
    end = begin + length;
    return true;
  }
  /// Stops at the first page that is not before `wanted`; says whether there is one.
  bool seek(uint64_t wanted) {
    while (next())
      if (number >= wanted) return true;
    return false;
  }

  uint64_t number, previous = 0;
  Cursor heading = nullptr, begin = nullptr, end, limit;
};

}  // namespace

PackedPages::Bundles::iterator PackedPages::bundle_for(uint64_t number, const ShadowPage& page) {
  auto after = bundles_.upper_bound(number);
  if (after != bundles_.begin()) {
    auto found = std::prev(after);
    const Bundle& bundle = found->second;
    if (number <= bundle.last ||
        (bundle.bytes.size() < kBundleBytes && bundle.count < kBundlePages))
      return found;
  }
  Stamp base = 0;
  for (const std::vector<Stamp>* plane : {&page.reads, &page.writes})
    if (auto found = std::find_if(plane->begin(), plane->end(), is_touched); found != plane->end())
      base = *found;
  // Keys leave room below them, so that pages which come in falling order share bundles too.
  uint64_t key = after == bundles_.begin() ? 0 : std::prev(after)->second.last + 1;
  return bundles_.emplace_hint(after, key, Bundle{{}, key, base});
}

void PackedPages::put(uint64_t number, ShadowPage& page) {
  auto found = bundle_for(number, page);
  Bundle& bundle = found->second;
  Bytes& bytes = bundle.bytes;
  pack(page, bundle.base, numbering_.thread_bits(), packed_);

  // The bytes from `first` to `end` give way to the page, and to a new heading for the next one.
  size_t first = bytes.size(), end = first;
  Walk walk(found->first, bytes);
  bool inside = number <= bundle.last && walk.seek(number),
       replaces = inside && walk.number == number;
  spliced_.clear();
  put_heading(spliced_, number - (inside ? walk.previous : bundle.last), packed_.size());
  spliced_.insert(spliced_.end(), packed_.begin(), packed_.end());
  if (inside) {
    first = walk.heading - bytes.data();
    end = (replaces ? walk.end : walk.begin) - bytes.data();
    if (!replaces) put_heading(spliced_, walk.number - number, walk.end - walk.begin);
  }
  // A vector's own doubling would waste up to half, which only full pages can afford.
  size_t size = bytes.size() - (end - first) + spliced_.size();
  if (size > bytes.capacity())
    bytes.reserve(spliced_.size() > ShadowPage::kBytes
                      ? std::max(size, kBundleBytes + spliced_.size())
                      : size + kGrowth);
  bytes.insert(bytes.erase(bytes.begin() + first, bytes.begin() + end), spliced_.begin(),
               spliced_.end());
  bundle.count += !replaces;
  bundle.last = std::max(bundle.last, number);
  if (inside && bundle.count > 1 &&
      (bytes.size() > 2 * kBundleBytes || bundle.count > kBundlePages))
    split(found);
}

void PackedPages::split(Bundles::iterator found) {
  Bundle& bundle = found->second;
  Walk walk(found->first, bundle.bytes);
  uint32_t kept = bundle.count / 2;
  for (uint32_t i = 0; i <= kept; ++i) walk.next();
  spliced_.clear();
  put_heading(spliced_, 0, walk.end - walk.begin);
  spliced_.insert(spliced_.end(), walk.begin, walk.limit);
  bundles_.emplace(walk.number, Bundle{spliced_, bundle.last, bundle.base, bundle.count - kept});
  bundle = {Bytes(std::as_const(bundle.bytes).data(), walk.heading), walk.previous, bundle.base,
            kept};
}

uint32_t PackedPages::get(uint64_t number, ShadowPage& page) const {
  auto after = bundles_.upper_bound(number);
  if (after == bundles_.begin()) return 0;
  const auto& [key, bundle] = *std::prev(after);
  Walk walk(key, bundle.bytes);
  if (number > bundle.last || !walk.seek(number) || walk.number != number) return 0;
  return unpack(walk.begin, walk.end, bundle.base, numbering_.thread_bits(), page);
}

void PackedPages::for_each(const std::function<void(uint64_t, ShadowPage&)>& visit) const {
  ShadowPage page;
  for (const auto& [key, bundle] : bundles_) {
    for (Walk walk(key, bundle.bytes); walk.next(); page.clear()) {
      unpack(walk.begin, walk.end, bundle.base, numbering_.thread_bits(), page);
      visit(walk.number, page);
    }
  }
}

}  // namespace tegula::sim
