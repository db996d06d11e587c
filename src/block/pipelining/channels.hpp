// Plans a kernel with a producer: what it loads, through which rings, and with whose registers.
#pragma once

#include "block/pipelining/slice.hpp"
#include "block/pipelining/tile.hpp"

namespace tegula::block::pipelining {

inline constexpr int kWarpgroup = 128;

/// Buffers that take turns, each with a barrier for being full and one for being empty.
struct Ring {
  int64_t bytes = 0;  ///< of one slot
  int depth = 1;
  bool runs_ahead = false;  ///< it serves loops of products, and has several slots
  bool is_refilled = false;
  bool has_leader = false;  ///< one thread reports each slot as full, for TMA or for plain stores
  bool uses_cp_async = false;  ///< every thread of the producer does, once its copies have arrived
  std::vector<const ir::Region*> regions;  ///< in which its channels are; none holds another
};

/// Tiles that are loaded one after another, arrive together, and are given up together.
struct Channel {
  std::vector<Tile> tiles;
  const Op* last_reader = nullptr;
  size_t ring = 0;
};

/// How many registers a thread of each role has. 0 leaves them as the kernel starts with.
struct Registers {
  int consumer = 0, producer = 0;
};

struct Channels {
  Slice slice;  ///< all that the producer does besides loading tiles
  std::vector<Channel> channels;
  std::vector<Ring> rings;
  /// The producer stands still while the consumers do these, which may change what it reads.
  Ops gates;
  std::vector<Tile> stores;  ///< that go by TMA, all through one buffer
  int64_t store_bytes = 0;
  int blocks = 1;  ///< that share a multiprocessor
  Registers registers;

  bool uses_cp_async() const;
};

/// Nothing if the kernel is better off without a producer, or cannot have one. `reserved` bytes of
/// shared memory are left alone.
std::optional<Channels> plan_channels(Survey& survey, int64_t reserved);

}  // namespace tegula::block::pipelining
