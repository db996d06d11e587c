#include "sim/machine/grid.hpp"

#include <algorithm>
#include <cstdlib>

#include "sim/tensor_map.hpp"
#include "sim/text.hpp"

namespace tegula::sim {
namespace {

constexpr uint64_t kMostThreads = 1024, kMostClusterBlocks = 16, kPage = 4096;

uint64_t most_shared_bytes(uint32_t architecture) {
  return (architecture >= 90 ? 227 : 163) * 1024;
}

bool within(Dim3 extent, Dim3 limit) {
  return extent.x - 1 < limit.x && extent.y - 1 < limit.y && extent.z - 1 < limit.z;
}

Dim3 cluster_of(const Kernel& kernel, const Launch& launch) {
  return launch.cluster.value_or(kernel.required_cluster.value_or(Dim3{}));
}

uint64_t shared_bytes(const Kernel& kernel, const Launch& launch) {
  return uint64_t{kernel.dynamic_shared_start} - kSharedStart + launch.dynamic_shared_bytes;
}

Region region_of(const Variable& variable) {
  bool constant = variable.space == Space::constant;
  return {variable.name,
          constant ? Space::global : variable.space,
          variable.address,
          variable.bytes,
          constant || variable.space == Space::param,
          bytes_of(variable.type),
          bytes_of(variable.type) == 1 ? "byte" : std::string(info(variable.type).name)};
}

Region region_of(const Storage& storage) {
  if (storage.element_bytes == 0 ||
      (storage.view && storage.view->shape.size() != storage.view->strides.size()))
    throw Error(
        join({"storage `", storage.name, "` needs an element size, and a stride for each extent"}));
  Region region{storage.name,      Space::global,         storage.base,        storage.bytes,
                storage.read_only, storage.element_bytes, storage.element_type};
  region.written = storage.written.get();
  region.freed = storage.freed;
  if (storage.view) region.footprint.emplace(*storage.view, storage.element_bytes);
  return region;
}

}  // namespace

Footprint::Footprint(const View& view, uint32_t element_bytes)
    : view_(&view), low_(view.origin), run_(element_bytes) {
  std::vector<Step> steps;
  for (size_t i = 0; i < view.shape.size(); ++i) {
    if (view.shape[i] <= 0) {
      run_ = 0;
      return;
    }
    Step step{uint64_t(std::abs(view.strides[i])) * element_bytes, uint64_t(view.shape[i])};
    if (view.strides[i] < 0) low_ -= step.stride * (step.count - 1);
    if (step.count > 1) steps.push_back(step);
  }
  std::sort(steps.begin(), steps.end(), [](Step a, Step b) { return a.stride < b.stride; });
  uint64_t span = run_;
  for (Step step : steps) {
    // Dimensions that interleave have no simple test, so their gaps count as covered.
    bool separate = step.stride > span || (step.stride == span && !steps_.empty());
    span += step.stride * (step.count - 1);
    if (separate) {
      steps_.insert(steps_.begin(), step);
    } else {
      steps_.clear();
      run_ = span;
    }
  }
}

bool Footprint::covers(uint64_t address, uint64_t bytes) const {
  uint64_t offset = address - low_;
  for (Step step : steps_) {
    if (offset / step.stride >= step.count) return false;
    offset %= step.stride;
  }
  return offset <= run_ && bytes <= run_ - offset;
}

Grid::Grid(const Program& program, const Kernel& kernel, const Launch& launch)
    : program(program),
      kernel(kernel),
      launch(launch),
      cluster(cluster_of(kernel, launch)),
      numbering(kernel, round_up(volume(launch.block), kLanes) / kLanes, volume(cluster),
                volume(clusters())),
      all_shared{"", Space::shared, kSharedStart, shared_bytes(kernel, launch)},
      all_parameters{"", Space::param, 0, kernel.parameter_bytes, true} {
  if (launch.parameters.size() < kernel.parameter_bytes)
    throw Error(join({"kernel `", kernel.name, "` takes ", kernel.parameter_bytes,
                      " bytes of parameters, not ", launch.parameters.size()}));
  for (const Variable& variable : kernel.variables) {
    Region& region = regions_.emplace_back(region_of(variable));
    if (!variable.dynamic) continue;
    region.begin = kernel.dynamic_shared_start;
    region.bytes = launch.dynamic_shared_bytes;
  }
  for (const SharedArray& array : launch.shared_arrays)
    regions_.push_back({array.name, Space::shared,
                        uint64_t{kernel.dynamic_shared_start} + array.offset, array.bytes, false,
                        std::max(array.element_bytes, 1u), array.element_type});
  for (const Storage& storage : launch.storages) regions_.push_back(region_of(storage));
  for (const Variable& variable : program.globals) regions_.push_back(region_of(variable));
  if (regions_.size() > kMostRegions)
    throw Error(join({"a launch has at most ", kMostRegions, " storages and variables"}));
  for (PointerParameter pointer : launch.pointers)
    if (pointer.storage >= launch.storages.size())
      throw Error(
          join({"a pointer names storage ", pointer.storage, " of ", launch.storages.size()}));
  find_unchanging_regions();
}

/// The tag in a slot, if it is known before the kernel runs; else 0.
uint32_t Grid::preset_tag(Slot slot) const {
  auto preset = std::lower_bound(kernel.presets.begin(), kernel.presets.end(), slot,
                                 [](const Preset& one, Slot wanted) { return one.slot < wanted; });
  if (preset == kernel.presets.end() || preset->slot != slot) return 0;
  switch (preset->kind) {
    case Preset::Kind::constant: return preset->value;
    case Preset::Kind::parameter_tag: return parameter_tag(preset->value);
    case Preset::Kind::array_tag: return array_tag(preset->value);
    default: return 0;
  }
}

void Grid::find_unchanging_regions() {
  using Touch = Instruction::Touch;
  std::vector<const Region*> targets;
  for (const Instruction& step : kernel.code) {
    if (!step.may_be_global || step.touch == Touch::loads || step.touch == Touch::nothing) continue;
    const Region* target = tagged(preset_tag(step.inputs()[kAddressTag]));
    if (target && step.touch == Touch::stores_by_map)
      target = target->space == Space::param && target->bytes == sizeof(TensorMap)
                   ? tagged(parameter_tag(target->begin))
                   : nullptr;
    if (!target) return;
    if (target->space == Space::global &&
        std::find(targets.begin(), targets.end(), target) == targets.end())
      targets.push_back(target);
  }
  for (Region& region : regions_)
    region.may_change = region.space != Space::global ||
                        std::any_of(targets.begin(), targets.end(), [&](const Region* target) {
                          return region.begin < target->begin + target->bytes &&
                                 target->begin < region.begin + region.bytes;
                        });
}

std::string refusal(const Program& program, const Kernel& kernel, const Launch& launch) {
  constexpr Dim3 kLargestGrid{0x7FFFFFFF, 65535, 65535}, kLargestBlock{1024, 1024, 64};
  Dim3 grid = launch.grid, block = launch.block, cluster = cluster_of(kernel, launch);
  if (!within(grid, kLargestGrid))
    return join({"the grid is ", grid, "; each extent must be from 1 up to ", kLargestGrid});
  if (!within(block, kLargestBlock) || volume(block) > kMostThreads)
    return join({"the block is ", block, "; it must have 1 to ", kMostThreads, " threads, within ",
                 kLargestBlock});
  if (kernel.required_threads && block != *kernel.required_threads)
    return join(
        {"the block is ", block, ", but `", kernel.name, "` requires ", *kernel.required_threads});
  if (kernel.max_threads && volume(block) > volume(*kernel.max_threads))
    return join({"the block has ", volume(block), " threads, but `", kernel.name, "` allows ",
                 volume(*kernel.max_threads)});
  if (kernel.required_cluster && cluster != *kernel.required_cluster)
    return join({"the cluster is ", cluster, ", but `", kernel.name, "` requires ",
                 *kernel.required_cluster});
  if (kernel.explicit_cluster && !launch.cluster && !kernel.required_cluster)
    return join({"`", kernel.name, "` must be launched with a cluster shape"});
  if (!within(cluster, {16, 16, 16}) || volume(cluster) > kMostClusterBlocks)
    return join(
        {"the cluster is ", cluster, "; it must have 1 to ", kMostClusterBlocks, " blocks"});
  if (grid.x % cluster.x || grid.y % cluster.y || grid.z % cluster.z)
    return join({"the grid, ", grid, ", is not a multiple of the cluster, ", cluster});
  if (shared_bytes(kernel, launch) > most_shared_bytes(program.architecture))
    return join({"a block needs ", shared_bytes(kernel, launch), " bytes of shared memory; sm_",
                 program.architecture, " has ", most_shared_bytes(program.architecture)});
  return {};
}

Dim3 Grid::clusters() const {
  return {launch.grid.x / cluster.x, launch.grid.y / cluster.y, launch.grid.z / cluster.z};
}

Dim3 Grid::block_position(uint64_t cluster_number, uint32_t rank) const {
  Dim3 outer = coordinate(cluster_number, clusters()), inner = coordinate(rank, cluster);
  return {outer.x * cluster.x + inner.x, outer.y * cluster.y + inner.y,
          outer.z * cluster.z + inner.z};
}

std::pair<std::string, std::string> name_place(const Region& region, uint64_t address) {
  auto from_start = static_cast<int64_t>(address - region.begin);
  if (region.element_type == "byte")
    return {region.name, join({"byte ", from_start, " of ", region.bytes})};
  int64_t size = region.element_bytes, element = from_start / size - (from_start % size < 0);
  return {region.name,
          join({"element ", element, " of ", region.bytes / size, " (", region.element_type, ")"})};
}

uint32_t Grid::parameter_tag(uint64_t offset) const {
  for (PointerParameter pointer : launch.pointers)
    if (pointer.offset == offset)
      return tag_of_region(kernel.variables.size() + launch.shared_arrays.size() + pointer.storage);
  return 0;
}

uint32_t Grid::array_tag(uint64_t array) const {
  return array < launch.shared_arrays.size() ? tag_of_region(kernel.variables.size() + array) : 0;
}

uint32_t Grid::shared_tag_at(uint64_t offset) const {
  // The launch's arrays come last, and say more than the variable that holds them all.
  for (size_t i = kernel.variables.size() + launch.shared_arrays.size(); i-- > 0;)
    if (regions_[i].space == Space::shared && regions_[i].contains(offset, 1))
      return tag_of_region(i);
  return 0;
}

const Region* Grid::global_at(uint64_t address, uint64_t bytes) const {
  const Region* best = nullptr;
  uint64_t least = kPage;
  for (const Region& region : regions_) {
    if (region.space != Space::global) continue;
    uint64_t end = region.begin + region.bytes;
    uint64_t distance = region.contains(address, bytes) ? region.read_only + 2 * region.freed
                        : address < region.begin ? 4 + std::min(region.begin - address, kPage)
                        : address < end          ? 4
                                                 : 4 + std::min(address - end, kPage);
    if (distance == 0) return &region;
    if (distance < least) best = &region, least = distance;
  }
  return best;
}

bool Grid::matches(const Suppression& suppression, const Instruction& instruction) const {
  const Site& site = kernel.sites[instruction.site];
  if (suppression.file == "PTX") return suppression.line == 0 || suppression.line == site.ptx_line;
  auto file = program.files.find(site.file);
  if (file == program.files.end() || (suppression.line != 0 && suppression.line != site.line))
    return false;
  std::string_view path = file->second;
  if (!path.ends_with(suppression.file)) return false;
  path.remove_suffix(suppression.file.size());
  return path.empty() || path.ends_with('/');
}

SourceLine Grid::source(const Instruction& instruction) const {
  const Site& site = kernel.sites[instruction.site];
  auto file = program.files.find(site.file);
  if (file == program.files.end() || site.line == 0) return {.ptx_line = site.ptx_line};
  return {file->second, site.line, site.column, site.ptx_line};
}

}  // namespace tegula::sim
