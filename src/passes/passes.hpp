// The passes, in the order in which they first run. Each makes a new module. A test beside a
// pass says whether it could find anything to do.
#pragma once

#include <memory>

#include "analysis/widths.hpp"

namespace tegula::passes {

/// Replaces a For with constant bounds by its turns, if the user asked for that, if it is tiny, or
/// if it counts through registers or an instruction's immediate operand.
std::shared_ptr<ir::Module> unroll(const ir::Module& module);

/// Turns register tensors that are only accessed at constant offsets into SSA values.
std::shared_ptr<ir::Module> promote_registers(const ir::Module& module);

/// Uses, in a way that the assembler sees, the registers of a wgmma's factor that a loop keeps.
std::shared_ptr<ir::Module> keep_factors(const ir::Module& module);
bool has_factors_in_registers(const ir::Module& module);

/// Computes in 64 bits the signed arithmetic that decides where, and whether, memory is accessed.
std::shared_ptr<ir::Module> widen(const ir::Module& module);

/// Repeats the body of each For of a kernel that has an unroll factor and a constant step.
std::shared_ptr<ir::Module> unroll_by_factor(const ir::Module& module);
bool has_unroll_factors(const ir::Module& module);

/// Rewrites integer arithmetic and addresses into cheaper and canonical forms, using the facts.
std::shared_ptr<ir::Module> simplify(const ir::Module& module);

/// Splits Gathers and Scatters into the widest Loads and Stores that are proved or claimed to be
/// right, and pins the registers that instructions use asynchronously.
std::shared_ptr<ir::Module> vectorize(const ir::Module& module, analysis::WidthLog* log = nullptr);

/// Hands a word from a vector load through loops and branches whole, and not piece by piece.
std::shared_ptr<ir::Module> carry_words(const ir::Module& module);
bool carries_small_values(const ir::Module& module);

/// Drops proved claims, refuses false ones, and moves to the host the claims and checks that a
/// launch's arguments decide.
std::shared_ptr<ir::Module> resolve_claims(const ir::Module& module);
bool has_claims(const ir::Module& module);

/// Computes in 32 bits what provably fits, and divides unsigned what is not negative.
std::shared_ptr<ir::Module> narrow(const ir::Module& module);

/// Moves invariant arithmetic out of a kernel's loops.
std::shared_ptr<ir::Module> hoist(const ir::Module& module);

}  // namespace tegula::passes
