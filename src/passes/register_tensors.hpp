// How each of a module's Register-space allocations is used.
#pragma once

#include <deque>
#include <optional>

#include "passes/names.hpp"

namespace tegula::passes {

struct RegisterTensor {
  const ir::Op* allocate;
  const ir::Op* asynchronous_use = nullptr;
  const ir::Op* dynamic_access = nullptr;  ///< one at an offset that is not a constant
  /// A use of its address that is no access, so that there may be accesses that are not seen.
  const ir::Op* escape = nullptr;
  std::vector<ir::Type> types;  ///< that it is accessed as

  const ir::Allocation& allocation() const { return allocate->get<ir::Allocation>(); }
  bool is_static() const { return !dynamic_access && !escape; }
};

/// Throws for an access at a constant offset outside its tensor.
class RegisterTensors {
 public:
  RegisterTensors(const ir::Module& module, const Liveness& live);

  struct Place {
    RegisterTensor* tensor = nullptr;  ///< null for a value that points into none
    std::optional<int64_t> offset;
  };
  const Place& operator[](const ir::Value* pointer) const { return places_[pointer->id]; }
  const std::deque<RegisterTensor>& all() const { return tensors_; }

 private:
  void read(const ir::Op& op);
  void read_copy(const ir::Op& op);
  void access(const ir::Op& op, const ir::Value* pointer, int bytes);
  void escape(const ir::Op& op, const ir::Value* value);

  std::deque<RegisterTensor> tensors_;
  std::vector<Place> places_;
};

}  // namespace tegula::passes
