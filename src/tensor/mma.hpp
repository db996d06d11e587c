// Matrix products of fragments, by FMA, mma.sync and wgmma.
#pragma once

#include "tegula/atoms/mma.hpp"
#include "tensor/view.hpp"

namespace tegula::tensor {

struct MmaOperation {
  atoms::MmaAtom atom;
  ir::Scalar a = ir::Scalar::F32;  ///< on the tensor cores, F32 stands for tf32
  ir::Scalar b = ir::Scalar::F32;
  ir::Scalar accumulator = ir::Scalar::F32;
  bool a_is_k_major = true;
  bool b_is_k_major = true;
};

/// Fails unless the hardware has this operation.
void validate(const MmaOperation& operation);

/// Fails unless the tensor cores multiply this type.
const atoms::MmaInput& input_of(ir::Scalar type);

/// a b + sum, in the type of the sum.
ir::Value* multiply_add(ir::Builder& builder, ir::Value* a, ir::Value* b, ir::Value* sum);

/// One mma.sync on a thread's elements, which updates `sums`.
void mma_sync(ir::Builder& builder, const MmaOperation& operation, std::span<ir::Value*> sums,
              std::span<ir::Value*> a, std::span<ir::Value*> b);

/// One wgmma, with this text for each of its operands, and no roles yet.
ir::Instruction wgmma_instruction(const MmaOperation& operation, std::string_view sums,
                                  std::string_view a, std::string_view b,
                                  std::string_view accumulate);

/// The descriptor by which wgmma reads `tile`, (row, k) -> element, if any does.
std::optional<atoms::MatrixDescriptor> find_descriptor(Context& cx, const Layout& tile,
                                                       int swizzle_bits, bool k_major, Index bits);

/// What a descriptor's low word holds of a pointer to shared memory.
ir::Value* descriptor_address(ir::Builder& builder, ir::Value* start);

/// wgmma's descriptors of the tiles of a partitioned tensor (tile, rest...) in shared memory.
struct Descriptors {
  ir::Value* low = nullptr;  ///< the first descriptor's low word, a U32
  uint32_t high = 0;
  Layout layout;  ///< (1, rest...) -> what to add to the low word
};

/// Fails unless wgmma can read the tiles as they lie.
Descriptors describe(Context& cx, const MmaOperation& operation, atoms::Operand operand,
                     const View& tiles);

using Factor = std::variant<View, Descriptors>;

/// d(V, M, N) = a(V, M, K) * b(V, N, K) + c(V, M, N), where trailing modes of size 1 may be left
/// out. wgmma adds `c` only if `accumulate` holds, and leaves the result in flight.
void gemm(Context& cx, const MmaOperation& operation, const View& d, const Factor& a,
          const Factor& b, const View& c, ir::Value* accumulate);

}  // namespace tegula::tensor
