#include "sim/machine/clock.hpp"

#include <algorithm>
#include <utility>

namespace tegula::sim {

struct FarNode {
  static constexpr uint32_t kBits = 2, kChildren = 1 << kBits;

  std::array<FarTree, kChildren> children;
  std::vector<Known> agents;  ///< Of a leaf, which stands for one cluster.
  /// Nodes that were last found to hold nothing more than this one. After a barrier of the grid
  /// every block joins the same two trees, and only the first has to look at their leaves.
  mutable std::array<std::weak_ptr<const FarNode>, 2> includes;

  bool is_known_to_include(const FarTree& other) const {
    return std::any_of(includes.begin(), includes.end(), [&](const auto& included) {
      return !included.owner_before(other) && !other.owner_before(included);
    });
  }
};

namespace {

constexpr uint32_t kLaneBitCount = 5, kMostAgentBits = 30;

/// Returns one of the two, rather than a copy, wherever it can.
FarTree joined(const FarTree& a, const FarTree& b) {
  if (!a || !b || a == b) return a ? a : b;
  if (a->is_known_to_include(b)) return a;
  if (b->is_known_to_include(a)) return b;
  FarNode both{{}, a->agents};
  for (uint32_t i = 0; i < FarNode::kChildren; ++i)
    both.children[i] = joined(a->children[i], b->children[i]);
  both.agents.resize(std::max(a->agents.size(), b->agents.size()));
  for (size_t i = 0; i < b->agents.size(); ++i) both.agents[i].join(b->agents[i]);
  // Of two equal trees all callers should choose the same.
  auto [low, high] = std::minmax(a, b);
  for (auto [one, other] : {std::pair{&low, &high}, {&high, &low}}) {
    if (both.children != (*one)->children || both.agents != (*one)->agents) continue;
    auto& includes = (*one)->includes;
    includes[1] = std::exchange(includes[0], *other);
    return *one;
  }
  return std::make_shared<const FarNode>(std::move(both));
}

uint32_t height_of_trees(const Numbering& numbering) {
  return (numbering.cluster_bits() + FarNode::kBits - 1) / FarNode::kBits;
}

Known known_of(const FarTree& tree, const Numbering& numbering, Stamp stamp) {
  uint64_t agent = numbering.agent_of(stamp), cluster = numbering.cluster_of(agent);
  const FarNode* node = tree.get();
  for (uint32_t level = height_of_trees(numbering); node && level-- > 0;)
    node = node->children[(cluster >> level * FarNode::kBits) % FarNode::kChildren].get();
  uint32_t near = numbering.near_agent(agent);
  return node && near < node->agents.size() ? node->agents[near] : Known{};
}

}  // namespace

void Known::join(const Known& other) {
  all = std::max(all, other.all);
  // There is room for one set of lanes. Two that make up the warp still fit.
  if (std::min(some, other.some) > all && (lanes | other.lanes) == kAllLanes)
    all = std::min(some, other.some);
  lanes = (some > all ? lanes : 0) | (other.some > all ? other.lanes : 0);
  some = std::max(some, other.some);
  proxied_shared = std::max(proxied_shared, other.proxied_shared);
  proxied_global = std::max(proxied_global, other.proxied_global);
}

Far joined(const Far& a, const Far& b) {
  return {joined(a.known, b.known), joined(a.proxied, b.proxied)};
}

bool Far::covers(const Numbering& numbering, Stamp stamp) const {
  return known && known_of(known, numbering, stamp).covers(stamp % kLanes, numbering.time(stamp));
}

bool Far::covers_through_proxy(const Numbering& numbering, Stamp stamp) const {
  uint32_t time = numbering.time(stamp);
  return known_of(known, numbering, stamp).proxied_global >= time ||
         known_of(proxied, numbering, stamp).covers(stamp % kLanes, time);
}

void Clock::learn(uint32_t agent, const Known& known) {
  if (known == Known{}) return;
  if (agent >= near.size()) near.resize(agent + 1);
  near[agent].join(known);
}

void Clock::join(const Clock& other) {
  if (other.near.size() > near.size()) near.resize(other.near.size());
  for (size_t agent = 0; agent < other.near.size(); ++agent) near[agent].join(other.near[agent]);
  if (other.far && other.far != far) far = joined(far, other.far);
}

bool Clock::covers(const Numbering& numbering, uint64_t first_agent, Stamp stamp) const {
  uint64_t agent = numbering.agent_of(stamp) - first_agent;
  return (agent < near.size() && near[agent].covers(stamp % kLanes, numbering.time(stamp))) ||
         far.covers(numbering, stamp);
}

Far Clock::exported(const Numbering& numbering, uint64_t first_agent) const {
  FarTree own = std::make_shared<const FarNode>(FarNode{{}, near});
  uint64_t cluster = numbering.cluster_of(first_agent);
  for (uint32_t level = height_of_trees(numbering); level-- > 0; cluster >>= FarNode::kBits) {
    FarNode parent;
    parent.children[cluster % FarNode::kChildren] = std::move(own);
    own = std::make_shared<const FarNode>(std::move(parent));
  }
  return {joined(far.known, own), far.proxied};
}

Numbering::Numbering(const Kernel& kernel, uint64_t warps, uint64_t blocks, uint64_t clusters)
    : blocks_(blocks) {
  const uint64_t counts[] = {warps, warps, warps, warps, warps, (warps + 3) / 4, kMbarrierAgents};
  for (size_t i = 0; i < std::size(counts); ++i)
    firsts_[i + 1] = firsts_[i] + (i == 0 || kernel.has_async ? counts[i] : 0);
  agent_bits_ = std::bit_width(firsts_.back() * blocks_);
  // Cluster numbers would wrap after a billion warps, which no run lives to see.
  uint32_t bits = std::min<uint32_t>(agent_bits_ + std::bit_width(clusters), kMostAgentBits);
  agents_mask_ = (uint64_t{1} << bits) - 1;
  pc_shift_ = bits + kLaneBitCount;
  thread_mask_ = (uint64_t{1} << pc_shift_) - 1;
  time_shift_ = pc_shift_ + std::bit_width(kernel.code.size());
  latest_ = (uint64_t{1} << std::min(kStrengthShift - time_shift_, 32u)) - 1;
}

Numbering::Agent Numbering::describe(uint32_t agent) const {
  uint32_t number = agent / blocks_, stream = 0;
  while (firsts_[stream + 1] <= number) ++stream;
  return {agent % blocks_, number - firsts_[stream], static_cast<Stream>(stream)};
}

}  // namespace tegula::sim
