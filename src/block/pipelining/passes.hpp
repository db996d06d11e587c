// The steps of pipelining. Each takes a module with one kernel, of which it is given the survey.
#pragma once

#include "block/pipelining/channels.hpp"

namespace tegula::block::pipelining {

/// Whether the programs take equally long and never talk, so that a block may run several.
bool can_persist(const Survey& survey);
/// Launches at most `blocks` blocks, each of which loops over its share of the programs.
ir::ModulePointer persist(const ir::Module& module, int64_t blocks);

/// Adds a producer to the block, which loads tiles while the user's warps multiply them.
ir::ModulePointer specialize(const ir::Module& module, const Survey& survey, const Channels& plan);

/// Whether a consumer gives up a slot with this. Its operands are a predicate and a barrier.
bool is_release(const Op& op);

/// Makes loops start their loads some turns ahead, by cp.async. Null if there is no such loop.
ir::ModulePointer run_ahead(const ir::Module& module, Survey& survey, int64_t reserved);

/// Puts the second of a turn's two products off to the next turn. Null if there is no such loop.
ir::ModulePointer postpone(const ir::Module& module, const Survey& survey);

/// Leaves the products of loops in flight while other work goes on.
ir::ModulePointer overlap(const ir::Module& module, const Survey& survey);

}  // namespace tegula::block::pipelining
