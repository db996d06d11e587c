// Turns PTX into a module of the current context, through the disk cache.
#pragma once

#include "ptx/emit.hpp"
#include "runtime/disk_cache.hpp"
#include "runtime/driver.hpp"

namespace tegula::runtime {

/// `key` names the machine code. Empty if the assembler refuses the PTX, or is not exposed.
std::string machine_code_of(const ptx::Kernel& code, const DiskCache& cache, const std::string& key,
                            int sm, bool line_info);

/// Falls back on the PTX. If that is refused, throws an Error with the assembler's log, at the line
/// that the log names or else at `site`.
Driver::Handle load_module(const ptx::Kernel& code, const std::string& machine_code, bool line_info,
                           const ir::Site& site);

}  // namespace tegula::runtime
