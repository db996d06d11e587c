// One launch as its blocks see it: its shape, its parameters and the regions of memory it may
// reach.
#pragma once

#include "sim/machine/clock.hpp"

namespace tegula::sim {

/// The bytes of a storage that a view covers.
class Footprint {
 public:
  Footprint(const View& view, uint32_t element_bytes);

  bool covers(uint64_t address, uint64_t bytes) const;
  uint64_t low() const { return low_; }
  const View& view() const { return *view_; }

 private:
  struct Step {
    uint64_t stride, count;
  };
  const View* view_;
  uint64_t low_ = 0;
  uint64_t run_ = 0;         ///< The length of each stretch without gaps.
  std::vector<Step> steps_;  ///< Between stretches, longest first.
};

/// What a pointer may not leave: a storage, a shared array or a variable.
struct Region {
  std::string name;
  Space space = Space::global;  ///< Constant memory counts as global.
  uint64_t begin = 0, bytes = 0;
  bool read_only = false;
  uint32_t element_bytes = 1;
  std::string element_type = "byte";
  std::optional<Footprint> footprint;
  WrittenBytes* written = nullptr;
  bool freed = false;
  bool may_change = true;  ///< If the kernel has no way to write it, reads need no shadow.

  bool contains(uint64_t address, uint64_t length) const {
    return address - begin <= bytes && length <= bytes - (address - begin);
  }
};

inline uint64_t volume(Dim3 extent) { return uint64_t{extent.x} * extent.y * extent.z; }

inline Dim3 coordinate(uint64_t index, Dim3 extent) {
  return {static_cast<uint32_t>(index % extent.x),
          static_cast<uint32_t>(index / extent.x % extent.y),
          static_cast<uint32_t>(index / extent.x / extent.y)};
}

class Meter;

/// Why a driver would refuse a launch; empty if it would not.
std::string refusal(const Program& program, const Kernel& kernel, const Launch& launch);

/// The name of a region, and an address in it in words: "element 3 of 8 (float32)".
std::pair<std::string, std::string> name_place(const Region& region, uint64_t address);

class Grid {
 public:
  /// For a launch with no refusal. Throws Error if its tables contradict each other.
  Grid(const Program& program, const Kernel& kernel, const Launch& launch);

  Dim3 clusters() const;
  Dim3 block_position(uint64_t cluster_number, uint32_t rank) const;
  uint32_t parameter_tag(uint64_t offset) const;
  uint32_t array_tag(uint64_t array) const;
  /// The tag of the shared array or variable that holds an offset, or 0.
  uint32_t shared_tag_at(uint64_t offset) const;
  const Region* tagged(uint32_t tag) const {
    return tag - kTagUnit < regions_.size() ? &regions_[tag - kTagUnit] : nullptr;
  }
  /// The global region that suits an access best; failing any, the nearest within a page, or null.
  const Region* global_at(uint64_t address, uint64_t bytes) const;
  SourceLine source(const Instruction& instruction) const;
  bool matches(const Suppression& suppression, const Instruction& instruction) const;

  const Program& program;
  const Kernel& kernel;
  const Launch& launch;
  const Dim3 cluster;
  const Numbering numbering;
  const Region all_shared, all_parameters;
  const Region reserved_shared{"", Space::shared, 0, kSharedStart};
  Meter* meter = nullptr;  ///< Set if the launch is to be measured.

 private:
  uint32_t preset_tag(Slot slot) const;
  void find_unchanging_regions();

  /// The kernel's variables, the shared arrays, the storages, then the module's variables.
  std::vector<Region> regions_;
};

/// Runs every cluster, on as many host threads as leave the result the same.
Outcome run_grid(const Grid& grid);

}  // namespace tegula::sim
