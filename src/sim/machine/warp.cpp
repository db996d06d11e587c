// A warp always runs the path that is furthest behind, so lanes of structured code meet again where
// their branches join. Instructions that need their lanes together wait for them.
#include "sim/machine/warp.hpp"

#include <algorithm>

#include "sim/machine/cluster.hpp"
#include "sim/machine/special.hpp"

namespace tegula::sim {
namespace {

constexpr int64_t kInstructionsPerTurn = 1 << 14;
/// After this many whole turns in a row, a loop lets the warp's other paths overtake it.
constexpr uint32_t kTurnsBeforeOvertaking = 16;

uint64_t read_parameter(const Launch& launch, uint64_t offset, Type type) {
  uint64_t value = 0;
  std::memcpy(&value, launch.parameters.data() + offset, bytes_of(type));
  uint32_t unused = 64 - bits_of(type);
  return is_signed(type) ? static_cast<int64_t>(value << unused) >> unused : value;
}

}  // namespace

Warp::Warp(Block& block, uint32_t index)
    : grid(block.cluster.grid),
      cluster(block.cluster),
      block(block),
      index(index),
      order(*this),
      doubts(grid.kernel.slots),
      copies(*this, Numbering::Stream::copies),
      bulk_reads(*this, Numbering::Stream::bulk_reads),
      bulk_writes(*this, Numbering::Stream::bulk_writes),
      map_reads(*this, Numbering::Stream::map_reads),
      registers_(grid.kernel.slots) {
  for (const Preset& preset : grid.kernel.presets) fill_preset(preset);
}

void Warp::fill_preset(const Preset& preset) {
  uint64_t value = preset.value;
  switch (preset.kind) {
    case Preset::Kind::constant: break;
    case Preset::Kind::parameter: value = read_parameter(grid.launch, value, preset.type); break;
    case Preset::Kind::parameter_tag: value = grid.parameter_tag(value); break;
    case Preset::Kind::array_tag: value = grid.array_tag(value); break;
    case Preset::Kind::dynamic_shared: value += grid.kernel.dynamic_shared_start; [[fallthrough]];
    case Preset::Kind::static_shared: value += block.rank << kRankShift; break;
    case Preset::Kind::special: return fill_special(*this, preset.value, preset.slot);
  }
  fill(preset.slot, static_cast<uint32_t>(value));
  if (words_of(preset.type) == 2) fill(preset.slot + 1, static_cast<uint32_t>(value >> 32));
}

void Warp::start() {
  const Kernel& kernel = grid.kernel;
  for (const Preset& preset : kernel.presets)
    if (preset.kind == Preset::Kind::special && differs_between_blocks(preset.value))
      fill_preset(preset);
  // What an earlier block left behind must not show: which block that was depends on timing.
  std::fill(registers_.begin() + kernel.frame_slot, registers_.end(), Lanes{});
  const Function& entry = kernel.functions.at(kernel.number);
  local_.clear();
  all_local.bytes = 0;
  grow_local(entry.frame_bytes);
  if (kernel.functions.size() > 1) stacks = {};

  uint64_t threads = volume(grid.launch.block) - thread(0);
  live_ = threads >= kLanes ? kAllLanes : lane_bit(threads) - 1;
  paths_.assign(1, {entry.entry, live_});
  at_barrier = {};
  cluster_arrived = cluster_may_wait = 0;
  clock = overruns_ = 0;
  passed = {};
  order.start();
  doubts.clear();
  for (GroupQueue* queue : {&copies, &bulk_reads, &bulk_writes, &map_reads}) queue->start();
  if (wgmmas.fences) wgmmas = {};
}

void Warp::grow_local(uint64_t bytes) {
  uint64_t old = all_local.bytes;
  if (bytes <= old) return;
  bytes = std::max(bytes, old * 2);
  std::vector<std::byte> grown(2 * kLanes * bytes, kUnwritten);
  for (uint32_t row = 0; row < 2 * kLanes; ++row) std::copy_n(local(row), old, &grown[row * bytes]);
  local_ = std::move(grown);
  all_local.bytes = bytes;
}

void Warp::fill(Slot slot, uint32_t value, Mask lanes) {
  Lanes values;
  for (uint32_t& word : values.words) word = value;
  write(slot, values, lanes);
}

void Warp::blend(Slot slot, const Lanes& values, Mask lanes) {
  Lanes result = registers_[slot];
  for (uint32_t lane = 0; lane < kLanes; ++lane)
    result[lane] ^= (result[lane] ^ values[lane]) & -uint32_t{(lanes & kLaneBits[lane]) != 0};
  registers_[slot] = result;
}

bool Warp::run() {
  for (Path& path : paths_)
    if (path.wait == Wait::turn || path.wait == Wait::mbarrier || path.wait == Wait::memory)
      path.wait = Wait::none;
  bool overtaking = overruns_ % kTurnsBeforeOvertaking == kTurnsBeforeOvertaking - 1;
  bool overran = false;
  budget_ = kInstructionsPerTurn;
  while (select_path()) {
    execute_path();
    bool spent = budget_ < 0;
    if (active_) paths_.push_back({pc_, active_, spent ? Wait::turn : Wait::none});
    if (!spent) continue;
    overran = true;
    if (!overtaking) break;
    budget_ = kInstructionsPerTurn;
  }
  overruns_ = overran ? overruns_ + 1 : 0;
  return overran;
}

bool Warp::select_path() {
  pc_ = stop_pc_ = UINT32_MAX;
  for (const Path& path : paths_)
    if (path.wait == Wait::none) pc_ = std::min(pc_, path.pc);
  active_ = 0;
  poll_.wait = Wait::none;
  std::erase_if(paths_, [&](const Path& path) {
    if (path.wait != Wait::none) return false;
    if (path.pc == pc_)
      active_ |= path.lanes;
    else
      stop_pc_ = std::min(stop_pc_, path.pc);
    return path.pc == pc_;
  });
  return active_ != 0;
}

void Warp::execute_path() {
  const Instruction* code = grid.kernel.code.data();
  do {
    const Instruction& step = *(instruction_ = &code[pc_++]);
    Mask lanes = active_;
    if (step.guard != kNoSlot)
      lanes &= mask_of(registers_[step.guard]) ^ (step.guard_negated ? kAllLanes : 0);
    if (wgmmas.fences && lanes) {
      if (wgmmas.issued != wgmmas.retired) check_wgmma_registers(*this, step, lanes);
      note_touches(wgmmas, step, grid.kernel.frame_slot);
    }
    if (doubts.any())
      doubts.execute(*this, step, active_, lanes);
    else if (lanes)
      step.run(*this, step, lanes);
  } while (pc_ < stop_pc_);
}

void Warp::leave(Path path) {
  paths_.push_back(path);
  active_ &= ~path.lanes;
  if (!active_) stop_pc_ = 0;
}

void Warp::jump(Mask lanes, uint32_t target) {
  if (lanes == active_) {
    pc_ = target;
  } else {
    leave({target, lanes});
    stop_pc_ = std::min(stop_pc_, target);
  }
}

void Warp::branch(Mask lanes, uint32_t target) {
  if (target >= pc_) return jump(lanes, target);
  if (poll_.wait != Wait::none) {
    leave({target, lanes, poll_.wait, poll_.object, poll_.cause});
    poll_.wait = Wait::none;
    return;
  }
  budget_ -= pc_ - target;
  if (budget_ < 0) {
    leave({target, lanes, Wait::turn});
    stop_pc_ = 0;
  } else {
    jump(lanes, target);
  }
}

void Warp::park(Mask lanes, Wait wait, uint32_t object) {
  leave({pc_, lanes, wait, object, instruction_});
}

void Warp::park_to_retry(Mask lanes, Wait wait, uint32_t object) {
  leave({pc_ - 1, lanes, wait, object, instruction_});
}

bool Warp::wake(Wait wait, std::optional<uint32_t> object) {
  bool woke = false;
  for (Path& path : paths_) {
    if (path.wait != wait || path.object != object.value_or(path.object)) continue;
    path.wait = Wait::none;
    woke = true;
  }
  if (woke) {
    stop_pc_ = 0;
    cluster.note_progress();
  }
  return woke;
}

void Warp::exit(Mask lanes) {
  block.prepare_exit(*this, lanes);
  live_ &= ~lanes;
  active_ &= ~lanes;
  if (!active_) stop_pc_ = 0;
  wake(Wait::lanes);
  block.note_exit(*this, lanes);
}

Mask Warp::gather_divergent(Mask lanes, Slot members, bool anywhere) {
  if (replaying) return gathered;
  auto waits_here = [&](const Path& path) {
    return path.wait == Wait::lanes &&
           (path.cause == instruction_ || (anywhere && path.cause->run == instruction_->run));
  };
  Mask present = lanes;
  for (const Path& path : paths_)
    if (waits_here(path)) present |= path.lanes;

  Mask ready = 0, called = 0, missing = 0;
  for (uint32_t lane : each(lanes)) {
    Mask needed = members == kNoSlot ? live_ : registers_[members][lane] & live_;
    missing |= needed & ~present;
    if (needed & ~present) continue;
    ready |= lane_bit(lane);
    called |= needed;
  }
  for (size_t i = paths_.size(); i-- > 0;) {
    Mask joining = waits_here(paths_[i]) ? paths_[i].lanes & called : 0;
    if (!joining) continue;
    paths_[i].lanes &= ~joining;
    if (paths_[i].cause == instruction_) {
      ready |= joining;
      active_ |= joining;
    } else {
      paths_.push_back({paths_[i].pc + 1, joining});
      stop_pc_ = 0;
    }
  }
  std::erase_if(paths_, [](const Path& path) { return !path.lanes; });
  if (lanes & ~ready) park_to_retry(lanes & ~ready, Wait::lanes, missing);
  return gathered = ready;
}

Fault Warp::describe(FaultKind kind, Mask lanes, std::string message, std::string detail) const {
  return {.kind = kind,
          .message = std::move(message),
          .detail = std::move(detail),
          .source = grid.source(*instruction_),
          .block = block.position,
          .thread = thread(first_lane(lanes)),
          .more_threads = static_cast<uint32_t>(std::popcount(lanes) - 1)};
}

void Warp::fail(FaultKind kind, Mask lanes, Phrases message, Phrases detail) const {
  throw describe(kind, lanes, join(message), join(detail));
}

Verdict Warp::judge(FaultKind kind, const Instruction* other) const {
  const Options& options = grid.launch.options;
  if (cluster.warnings.contains({instruction_->site, kind})) return Verdict::ignore;
  for (const Suppression& suppression : options.suppressions)
    if (suppression.kind == kind &&
        (grid.matches(suppression, *instruction_) || (other && grid.matches(suppression, *other))))
      return Verdict::ignore;
  return options.warn_only || kind == FaultKind::outside_view ? Verdict::warn : Verdict::fault;
}

void Warp::report(Fault fault) const {
  if (!grid.launch.options.warn_only && fault.kind != FaultKind::outside_view)
    throw std::move(fault);
  cluster.warnings.try_emplace({instruction_->site, fault.kind}, std::move(fault));
}

uint64_t Warp::fingerprint() const {
  auto hash = [](const auto* data, size_t count) {
    return std::hash<std::string_view>{}(
        {reinterpret_cast<const char*>(data), count * sizeof *data});
  };
  Slot first = grid.kernel.frame_slot;
  uint64_t result =
      hash(&registers_[first], registers_.size() - first) ^ hash(local_.data(), local_.size());
  for (const Path& path : paths_) result += (path.pc + 1) * 0x9E3779B97F4A7C15 * path.lanes;
  return result;
}

}  // namespace tegula::sim
