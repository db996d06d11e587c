// How a Dot is shared out: by which instruction, and which warp and register has which part.
#pragma once

#include <array>

#include "block/products/tile.hpp"
#include "tensor/mma.hpp"

namespace tegula::block {

using atoms::MmaKind;
using atoms::Operand;

inline constexpr int kBlockRegisters = 65536;

/// The sums are C(batch, m, n) += A(batch, m, k) * B(batch, n, k). A bit of one of those
/// coordinates is named by `coordinate_bit`, and each operand renames those to its own positions.
class Scheme {
 public:
  enum Axis { M, N, K, Batch };
  /// Where an operand is read from.
  enum class Source : uint8_t {
    InPlace,    ///< the memory of a SharedLoad
    Registers,  ///< wherever the block is held
    OwnTile,    ///< a tile that it is first stored to
  };

  Scheme(const Op& dot, ir::Target target, int thread_bits);

  const Op& dot() const { return *dot_; }
  MmaKind kind() const { return atom_.kind; }
  const atoms::MmaAtom& atom() const { return atom_; }
  /// Which of the Dot's operands this is. A is its second where the transpose is computed.
  int index(Operand operand) const {
    return operand == Operand::C ? 2 : (operand == Operand::B) != swapped_;
  }
  Value* value(Operand operand) const { return dot_->operands[index(operand)]; }
  Source source(Operand operand) const { return sources_[operand == Operand::B]; }
  bool has_a_in_registers() const;
  /// The instruction, with both operands taken to be K-major.
  tensor::MmaOperation operation() const;

  /// How many instructions a warp has side by side along an axis.
  int repeats(Axis axis) const { return 1 << repeats_[axis].size(); }
  /// A thread's elements: those of one instruction, then its repeats along N or K, along the other
  /// axis, and through the batch. With `step`, only those of that repeat along K.
  Placement placement(Operand operand, std::optional<int> step = {}) const;

  /// Whether the operand's own last axis is K.
  bool ends_in_depth(Operand operand) const { return index(operand) == 0; }
  /// Whether the instruction can be fed cheaply from a tile that is contiguous along M or N.
  bool reads_either_way() const;

  struct Description {
    atoms::MatrixDescriptor descriptor;
    bool is_k_major;
  };
  /// How wgmma reads an operand that lies so, if it can.
  std::optional<Description> describe(Operand operand, const TileLayout& layout) const;
  /// The position in an operand at which an instruction's part starts, in the first warpgroup.
  uint32_t start(Operand operand, int batch, int row, int step) const;
  /// What the bits of a warpgroup's index add to that.
  Bits warpgroup_bits(Operand operand) const;

 private:
  static int coordinate_bit(int axis, int bit) { return axis * Shape::kCapacity + bit; }
  Bits names(Operand operand) const;
  Bits positions(Operand operand, const Bits& coordinates) const;
  Placement of_atom(Operand operand) const;

  void choose_instruction(ir::Target target, int thread_bits);
  bool is_better_swapped(int thread_bits) const;
  void share_out(int thread_bits);
  Source choose_source(Operand operand) const;

  const Op* dot_;
  atoms::MmaAtom atom_;
  bool swapped_ = false;
  std::array<int, 4> bits_{};  ///< of each axis
  Bits threads_;               ///< the bits of a thread's index, beyond the atom's
  std::array<Bits, 4> repeats_;
  std::array<Source, 2> sources_{};
};

bool is_map(const Op& op);
/// The body of the innermost loop that repeats an operation, or null.
const ir::Region* loop_body_around(const Op& op);

/// The layout of a block that is a view of a SharedLoad.
std::optional<TileLayout> layout_in_place(Value* block);

/// How much of K one instruction of the tensor cores sums.
inline int full_depth(Type element) { return 256 / element.bits(); }

}  // namespace tegula::block
