// The warpgroup matrix product. Each warp computes its own 16 rows.
#include <algorithm>

#include "sim/instructions/families.hpp"
#include "sim/instructions/fragments.hpp"
#include "sim/machine/races.hpp"
#include "sim/tensor_map.hpp"

namespace tegula::sim {
namespace {

using enum Type;

constexpr uint32_t kGroupWarps = 4, kWidestTile = 256;
/// One step multiplies 32 bytes of each line, in chunks of 16.
constexpr uint32_t kLineBytes = 32, kChunk = 16;

struct Options {
  Type a, b;
  Accumulation accumulation;
  uint16_t columns;
  bool a_in_registers, negated, a_transposed, b_transposed;
};

/// A matrix in shared memory, as its descriptor lays it out.
class SharedMatrix {
 public:
  SharedMatrix(uint64_t descriptor, bool transposed)
      : start_(field(descriptor, 0)),
        leading_(field(descriptor, 16)),
        stride_(field(descriptor, 32)),
        first_row_((descriptor >> 49 & 7) * 128),
        span_(kSpans[descriptor >> 62]),
        transposed_(transposed) {}

  /// Finds and checks `lines` lines from `first`.
  void select(Warp& warp, const Actor& actor, uint32_t first, uint32_t lines) {
    chunks_ = lines * kLineBytes / kChunk;
    uint32_t low = UINT32_MAX, high = 0;
    for (uint32_t i = 0; i < chunks_; ++i) {
      uint32_t offset =
          transposed_ ? across(first / 8 + i / 16, i % 16) : along(first + i / 2, i % 2);
      offsets_[i] = swizzled(offset - first_row_, span_) + first_row_;
      low = std::min(low, offsets_[i]);
      high = std::max(high, offsets_[i]);
    }
    // A descriptor carries no origin, so the matrix is held to the array that it starts in.
    Pointer start{shared_address(warp.block.rank, low), warp.grid.shared_tag_at(start_)};
    Place place = locate(warp, 0, start, {Space::shared, Use::read, high - low + kChunk});
    shared_ = warp.block.shared.data();
    doubt_ = shared_ + place.to_doubt;
    RaceCheck races(warp, actor);
    for (uint32_t i = 0; i < chunks_; ++i) {
      races.read(0, place, shared_ + offsets_[i], kChunk);
      doubtful_ |= any_set(doubt_ + offsets_[i], kChunk);
    }
    races.finish();
  }

  bool doubtful() const { return doubtful_; }

  /// Line after line; with `other_version`, with every undefined bit flipped.
  void read(Type type, bool other_version, float* values) const {
    alignas(16) std::byte packed[kWidestTile * kLineBytes], chunk[kChunk];
    for (uint32_t i = 0; i < chunks_; ++i) {
      std::memcpy(chunk, shared_ + offsets_[i], kChunk);
      for (uint32_t at = 0; other_version && at < kChunk; ++at)
        chunk[at] ^= doubt_[offsets_[i] + at];
      if (!transposed_) {
        std::memcpy(packed + i * kChunk, chunk, kChunk);
        continue;
      }
      for (uint32_t line = 0; line < 8; ++line)
        std::memcpy(packed + (i / 16 * 8 + line) * kLineBytes + i % 16 * 2, chunk + 2 * line, 2);
    }
    widen(type, packed, chunks_ * kChunk / bytes_of(type), values);
  }

 private:
  static constexpr uint32_t kSpans[] = {16, 128, 64, 32};
  static uint32_t field(uint64_t descriptor, int position) {
    return (descriptor >> position & 0x3FFF) * kChunk;
  }

  /// K-major: a chunk holds part of one line.
  uint32_t along(uint32_t line, uint32_t chunk) const {
    return start_ + line / 8 * stride_ + line % 8 * span_ +
           chunk * (span_ == kChunk ? leading_ : kChunk);
  }

  /// MN-major: a chunk holds one k of a group of eight lines.
  uint32_t across(uint32_t group, uint32_t k) const {
    if (span_ == kChunk) return start_ + group * stride_ + k % 8 * kChunk + k / 8 * leading_;
    uint32_t bytes = group * kChunk;
    return start_ + (bytes & (span_ - 1)) + (bytes >> std::countr_zero(span_)) * leading_ +
           k % 8 * span_ + k / 8 * stride_;
  }

  uint32_t start_, leading_, stride_, first_row_, span_;
  bool transposed_, doubtful_ = false;
  const std::byte *shared_ = nullptr, *doubt_ = nullptr;
  uint32_t chunks_ = 0;
  std::array<uint32_t, kWidestTile * kLineBytes / kChunk> offsets_;
};

uint64_t uniform_descriptor(Warp& warp, const Slot* words) {
  uint64_t descriptor = warp.wide(words[0], 0);
  for (uint32_t lane = 1; lane < kLanes; ++lane)
    if (warp.wide(words[0], lane) != descriptor)
      warp.fail(FaultKind::bad_operand, lane_bit(lane),
                {"the threads of a wgmma have different descriptors"},
                {Hex{warp.wide(words[0], lane)}, " here, ", Hex{descriptor}, " in lane 0"});
  return descriptor;
}

template <class Visit>
void for_each_in_group(Warp& warp, Visit visit) {
  uint32_t first = warp.index / kGroupWarps * kGroupWarps;
  if (first + kGroupWarps > warp.block.warps.size())
    warp.fail(FaultKind::bad_operand, warp.live(),
              {"a wgmma needs a whole warpgroup of 128 threads"},
              {"the block has ", volume(warp.grid.launch.block)});
  for (uint32_t i = 0; i < kGroupWarps; ++i) visit(warp.block.warps[first + i]);
}

uint32_t group_agent(const Warp& warp) {
  return warp.grid.numbering.agent(warp.block.rank, Numbering::Stream::wgmmas,
                                   warp.index / kGroupWarps);
}

/// Inputs: the accumulators again, whether to add to them, B's descriptor, then A.
void multiply_add(Warp& warp, const Instruction& instruction, Mask lanes) {
  if (!gather_whole_warp(warp, lanes)) return;
  WgmmaQueue& queue = warp.wgmmas;
  auto options = instruction.options<Options>();
  std::span<const Slot> sums(instruction.slots.data(), instruction.outputs);
  const Slot *adds = instruction.inputs() + sums.size(), *b = adds + 1, *a = b + 1;
  check_wgmma_fence(warp, sums, {a, options.a_in_registers ? 4u : 0u});
  uint32_t depth = kLineBytes / bytes_of(options.a);
  warp.order.synchronize(kAllLanes);
  Actor actor{group_agent(warp), queue.issued + 1, Strength::weak, true, true};
  SharedMatrix shared_a(options.a_in_registers ? 0 : uniform_descriptor(warp, a),
                        options.a_transposed);
  SharedMatrix shared_b(uniform_descriptor(warp, b), options.b_transposed);
  if (options.a_in_registers)
    for (Slot slot : std::span(a, 4)) queue.uses[slot] = {0, actor.time, &instruction};
  else
    shared_a.select(warp, actor, warp.index % kGroupWarps * kTileRows, kTileRows);
  shared_b.select(warp, actor, 0, options.columns);

  auto compute = [&](bool other_version) {
    float left[kTileRows * kLineBytes], right[kWidestTile * kLineBytes],
        product[kWidestTile * kTileRows];
    if (options.a_in_registers)
      read_fragment(warp, {a, 4}, options.a, kTileRows, left);
    else
      shared_a.read(options.a, other_version, left);
    for (uint32_t i = 0; options.negated && i < kTileRows * depth; ++i) left[i] = -left[i];
    shared_b.read(options.b, other_version, right);
    multiply(left, right, options.columns, depth, product);
    accumulate(warp, sums, warp[*adds][0], options.accumulation, kTileRows, product);
  };
  if (shared_a.doubtful() || shared_b.doubtful() || warp.doubts.origin(instruction))
    warp.doubts.compute_twice(warp, instruction, kAllLanes, compute);
  else
    compute(false);

  ++queue.issued;
  for (Slot slot : sums) queue.uses[slot] = {queue.issued, 0, &instruction};

  for_each_in_group(warp, [](Warp& other) { other.wake(Wait::warpgroup); });
}

void fence(Warp& warp, const Instruction&, Mask lanes) {
  if (gather_whole_warp(warp, lanes)) warp.wgmmas.fence(warp.grid.kernel.slots);
}

void commit(Warp& warp, const Instruction&, Mask lanes) {
  if (!gather_whole_warp(warp, lanes) || warp.wgmmas.fences == 0) return;
  warp.wgmmas.groups.push_back(warp.wgmmas.issued);
  warp.wgmmas.committed = true;
}

/// The last wgmma that a wait covers.
uint32_t covered(const WgmmaQueue& queue, uint32_t left_pending) {
  return queue.groups.size() > left_pending ? queue.groups[queue.groups.size() - left_pending - 1]
                                            : queue.retired;
}

/// The four warps read shared memory together, so one warp's wait frees it for all: pipelines
/// release a stage from one thread of the group.
void wait(Warp& warp, const Instruction& instruction, Mask lanes) {
  if (!gather_whole_warp(warp, lanes)) return;
  WgmmaQueue& queue = warp.wgmmas;
  auto left_pending = instruction.options<uint32_t>();
  uint32_t last = covered(queue, left_pending);
  if (last > queue.retired) {
    bool ahead = false;
    for_each_in_group(warp, [&](Warp& other) { ahead |= other.wgmmas.issued < last; });
    if (ahead) return warp.park_to_retry(kAllLanes, Wait::warpgroup);
    warp.order.learn(kAllLanes, group_agent(warp), {last});
  }
  queue.retired = last;
  if (queue.groups.size() > left_pending)
    queue.groups.erase(queue.groups.begin(), queue.groups.end() - left_pending);
}

bool goes_together(Type a, Type b, Type sum) {
  if (!is_float(a)) return !is_float(b) && sum == s32;
  return is_float(b) && (a == b || (bits_of(a) == 8 && bits_of(b) == 8)) &&
         (sum == f32 || (sum == f16 && a != bf16 && a != tf32));
}

void decode_multiply_add(Decoder& decoder) {
  decoder.require(!decoder.has("sp"));
  auto [rows, columns, depth] = decoder.take_shape();
  auto take_factor = [&] { return decoder.take_type({f16, bf16, tf32, e4m3, e5m2, s8, u8}); };
  Type sum = decoder.take_type({f16, f32, s32});
  Options options{take_factor(),
                  take_factor(),
                  {sum, decoder.take("satfinite")},
                  static_cast<uint16_t>(columns)};
  decoder.require(rows == 64 && columns % 8 == 0 && columns - 1 < kWidestTile &&
                  depth == kLineBytes / bytes_of(options.a) &&
                  goes_together(options.a, options.b, sum));

  Slots sums = decoder.outputs(decoder.next(), b32, columns * bytes_of(sum) / 8);
  options.a_in_registers = decoder.peek().kind == Operand::vector;
  Slots a =
      options.a_in_registers ? decoder.inputs(decoder.next(), b32, 4) : Slots{decoder.input(b64)};
  Slot b = decoder.input(b64);
  Slots inputs = sums;
  inputs.insert(inputs.end(), {decoder.input(pred), b});
  inputs.insert(inputs.end(), a.begin(), a.end());
  if (is_float(options.a)) options.negated = (decoder.literal() != 1) != (decoder.literal() != 1);
  if (bits_of(options.a) == 16) {
    options.a_transposed = !options.a_in_registers && decoder.literal();
    options.b_transposed = decoder.literal();
  }
  for (Slot slot : sums) decoder.draft().pin(slot);
  if (options.a_in_registers)
    for (Slot slot : a) decoder.draft().pin(slot);
  decoder.emit(multiply_add, sums, inputs).with(options).instruction.role =
      Instruction::Role::wgmma;
}

void decode_wgmma(Decoder& decoder) {
  decoder.require_architecture(90);
  decoder.kernel().has_async = true;
  decoder.ignore({"sync", "aligned"});
  if (decoder.take("mma_async")) return decode_multiply_add(decoder);
  if (!decoder.take("wait_group")) {
    decoder.emit(decoder.need_one_of({"fence", "commit_group"}) == 0 ? fence : commit, {}, {});
    return;
  }
  auto left_pending = static_cast<uint32_t>(decoder.literal());

  decoder.emit(wait, {}, {}).with(left_pending);
}

constexpr Family kFamilies[] = {{"wgmma", decode_wgmma}};

}  // namespace

Families wgmma_families() { return kFamilies; }

}  // namespace tegula::sim
