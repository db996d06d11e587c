// Copies between tensors, by plain accesses, cp.async, ldmatrix and stmatrix.
#pragma once

#include "tegula/atoms/copy.hpp"
#include "tensor/view.hpp"

namespace tegula::tensor {

struct CopyOptions {
  atoms::CopyAtom atom;
  int max_bytes = 16;      ///< how wide a plain copy may make its accesses, where that is proven
  std::string load_hints;  ///< PTX modifiers for global memory; for cp.async, ".ca" or ".cg"
  std::string store_hints;
};

/// Fails unless the hardware has this atom.
void validate(const CopyOptions& options);

/// ldmatrix or stmatrix. It takes a row's address, and stmatrix then the words.
ir::Instruction matrix_instruction(const atoms::CopyAtom& atom);

struct AsyncCopy {
  ir::Value* to;
  ir::Value* from;
  int bytes;
  /// How many bytes to read, or a Bool that says to read none. The rest become zeros.
  ir::Value* limit = nullptr;
  ir::Value* predicate = nullptr;
};
/// One cp.async. `hints` has at least ".ca" or ".cg".
void copy_async(ir::Builder& builder, const AsyncCopy& copy, std::string_view hints);

/// destination(i) = source(i), wherever the predicate holds: it is empty, or has an entry for each
/// atom or for each element. Where it is false nothing is touched, except that cp.async writes
/// zeros to those elements of the destination at which `zeroable` (empty for all) holds.
void copy(Context& cx, const CopyOptions& options, const View& source, const View& destination,
          const ir::Values& predicate, const ir::Values& zeroable);

}  // namespace tegula::tensor
