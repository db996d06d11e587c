// Brings the factors of a kernel's Dots to where their instructions read them.
#pragma once

#include <deque>
#include <map>

#include "block/products/flights.hpp"

namespace tegula::block {

bool is_zero(const Value* value);

/// A factor that needs a tile of its own is stored once, where it is defined. Tiles whose lives do
/// not overlap share memory.
class Operands {
 public:
  Operands(Lowering& lowering, const ir::Function& kernel, const Schemes& schemes,
           const Flights& flights);

  /// Fills and completes the tiles that are due before this operation.
  void before(const Op& op);
  /// Whether a BlockLoad goes straight to a tile, which `copy` then starts.
  bool is_copied(const Op& load) const;
  void copy(const Op& load);
  /// Whether a block is needed in registers, and not only by Dots that read it from memory.
  bool is_wanted_in_registers(const Value* block) const;

  /// Where a factor lies, unless it is in registers.
  std::optional<Tile> tile(const Op& dot, Operand operand) const;
  /// A factor's elements in the scheme's placement.
  Values fragment(const Op& dot, Operand operand);
  /// Announces that a Dot reads its tiles from now on.
  void begin_reading(const Op& dot);
  /// Announces that the Dots in flight before this operation have read their tiles until now.
  void end_reading(const Op& op);

 private:
  /// Operations are numbered in the order in which they are written.
  struct Extent {
    int first, last;
  };
  struct OwnTile {
    Value* root;
    TileLayout layout;
    const Op* filled_at;
    const Op* ready_at;  ///< the first operation before which it must be complete
    int last_read = 0;
    bool is_copied = false;    ///< by cp.async
    bool needs_fence = false;  ///< between its stores and a wgmma
    bool lingers = false;      ///< a wgmma may go on reading it in a loop's next turn
    Buffer buffer;
  };
  struct Use {
    OwnTile* own = nullptr;
    Values held;  ///< its elements, if they were read before the Dot's loop
    const Op* held_at = nullptr;
  };
  struct Slot {
    Buffer buffer;
    int64_t bytes;
    Team team;
    int busy_until;
  };

  void number(const ir::Region& region);
  void plan_use(const Op& dot, Operand operand);
  TileLayout choose_layout(const Scheme& scheme, Operand operand, const Origin& origin) const;
  bool prefers_last_axis(const Op& dot, const Origin& origin, Shape shape) const;
  void plan_copy(OwnTile& own);
  size_t count_readers(const Value* block, const OwnTile* own, bool& has_others) const;
  bool is_worth_holding(const Op& dot, const Op& loop) const;
  bool is_being_read(const Buffer& buffer, const Op& op) const;
  void claim_memory(OwnTile& own);
  void fill(OwnTile& own);
  void touch(const OwnTile& own, bool writes);

  Lowering& lowering_;
  const Schemes& schemes_;
  const Flights& flights_;
  std::unordered_map<const Op*, Extent> extents_;
  std::deque<OwnTile> tiles_;
  std::vector<const Op*> dots_;
  std::map<std::pair<const Op*, Operand>, Use> uses_;
  std::vector<Slot> slots_;
};

}  // namespace tegula::block
