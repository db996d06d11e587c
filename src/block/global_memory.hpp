// Loads, stores and atomics of blocks, in program order.
#pragma once

#include <map>
#include <set>

#include "analysis/linear.hpp"
#include "block/hazards.hpp"
#include "block/patterns.hpp"

namespace tegula::block {

class Lowering;

class GlobalMemory {
 public:
  GlobalMemory(Lowering& lowering, const ir::Function& kernel);

  void load(const Op& op);
  void store(const Op& op);
  void update(const Op& op);

  /// A thread's accesses, each of `width` neighbouring elements.
  struct Accesses {
    Placement placement;  ///< whose registers follow them
    size_t width = 1;
    Values pointers, masks;
  };
  /// Announces the reads of a BlockLoad or a CopyAsync, and leaves it to the caller to make them.
  Accesses begin_copy(const Op& op);

 private:
  Accesses split(const Op& op, int max_bytes, bool by_owners);
  void verify_hints(const Op& op, const Accesses& accesses);
  Touch describe(const Op& op, bool by_owners);
  void add_without_result(const Op& op, const Accesses& accesses, const Values& values);

  Lowering& lowering_;
  ir::Builder& builder_;
  analysis::LinearForms forms_;
  std::set<int64_t> written_;  ///< alias classes, with -1 if anything may change under the kernel
  std::map<std::vector<int64_t>, int64_t> owners_;
};

/// The alias class of the argument that a pointer came from, or -1.
int64_t alias_class(Value* pointer);

}  // namespace tegula::block
