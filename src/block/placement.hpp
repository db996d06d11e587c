// Which thread holds which element of a block, in which register.
#pragma once

#include <optional>

#include "block/names.hpp"

namespace tegula::block {

/// For each bit of some index, the bit of an element's position that it sets, or kNone.
using Bits = std::vector<int>;
inline constexpr int kNone = -1;

/// The position that `index` stands for.
uint32_t deposit(const Bits& bits, uint32_t index);
/// The index that stands for those of `position`'s bits that are named.
uint32_t collect(const Bits& bits, uint32_t position);
/// All the bits that are named.
uint32_t mask_of(const Bits& bits);
/// Where `bit` is named, or kNone.
int index_of(const Bits& bits, int bit);

/// A thread-value layout in which every mode has size 2, and a power of two or 0 as its stride.
/// Threads whose indices differ only in bits that are kNone hold the same elements. No bit is
/// named twice. It need not cover the block: leaving out a register bit asks for half of it.
struct Placement {
  Bits registers;
  Bits threads;       ///< the lane's five bits, then the warp's
  uint32_t flip = 0;  ///< is xor-ed into every position

  size_t count() const { return size_t{1} << registers.size(); }
  /// The part of a position that does not depend on the thread.
  uint32_t position(size_t index) const { return deposit(registers, index) ^ flip; }
  uint32_t covered() const { return mask_of(registers) | mask_of(threads); }
  /// The same without register bits that are kNone.
  Placement compact() const;
  /// The same with each bit b renamed `names[b]`.
  Placement renamed(const Bits& names) const;
  friend bool operator==(const Placement&, const Placement&) = default;
};

/// Hands out the bits in `order`: the first `vector` to registers, then to threads, and the rest to
/// registers again.
Placement spread(const Bits& order, int vector, int thread_bits);
/// 0, 1, ... `count` - 1.
Bits first_bits(int count);

/// For each bit of a position in `to`, that of the element of `from` that is broadcast to it.
Bits broadcast_bits(Shape from, Shape to);
/// The elements of a block of shape `from` that broadcast to those that `placement` names in `to`.
Placement project(const Placement& placement, Shape from, Shape to);

/// For each bit of the result's position, that of the operand's, for an operation that
/// `is_rearrangement`, and for a Join.
Bits source_bits(const Op& op);
/// The elements of such an operation's operand that become those that `placement` names.
Placement pull_back(const Op& op, const Placement& placement);

/// The placement of what is left when `axis` has been reduced: threads along it hold copies.
Placement without_axis(const Placement& placement, Shape shape, int axis);

/// Values held as `held`, in the order of `wanted`, whose register bits and flip stay within
/// `held`'s.
Values pick_registers(const Values& values, const Placement& held, const Placement& wanted);

}  // namespace tegula::block
