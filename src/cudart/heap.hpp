// The program's allocations, live and freed.
#pragma once

#include <deque>
#include <map>

#include "cudart/abi.hpp"

namespace tegula::cudart {

inline uint64_t address_of(const void* pointer) { return reinterpret_cast<uint64_t>(pointer); }
inline std::byte* pointer_to(uint64_t address) { return reinterpret_cast<std::byte*>(address); }

struct Allocation {
  enum class Kind { device, managed, pinned, registered, variable, managed_variable };

  Kind kind = Kind::device;
  uint64_t base = 0, bytes = 0;
  std::string name;
  std::string origin;  ///< The call that made it.
  unsigned flags = 0;
  bool freed = false;
  std::shared_ptr<sim::WrittenBytes> written;  ///< Only where the host cannot write unseen.
  std::shared_ptr<void> mapping;
  bool left_open = false;
  uint64_t last_launch = 0;  ///< The last one that it was an argument of, or that came before it.

  /// Whether the host would crash on touching it.
  bool is_guarded() const { return kind == Kind::device && !freed && !left_open; }
  bool is_variable() const { return kind == Kind::variable || kind == Kind::managed_variable; }
  /// "allocation 3 (1936 bytes from cudaMalloc)"
  std::string describe() const;
};

/// Allocations lie far apart, and a freed one keeps its addresses for a long while, so a stray
/// pointer does not find another. The host cannot touch device memory unless an `Access` exists.
class Heap {
 public:
  /// Lets the host reach a range of device memory for as long as it lives.
  class Access {
   public:
    Access(const Allocation* allocation, uint64_t address, uint64_t bytes);
    Access(const Access&) = delete;
    ~Access();

   private:
    uint64_t begin_ = 0, bytes_ = 0;
  };

  explicit Heap(uint64_t capacity) : capacity_(capacity) {}

  /// Null for no bytes.
  void* allocate(Allocation::Kind kind, uint64_t bytes, const char* origin, unsigned flags = 0);
  /// Takes note of memory that is not the heap's own.
  void adopt(Allocation allocation);
  void forget(uint64_t base) { allocations_.erase(base); }
  void release(uint64_t address, std::initializer_list<Allocation::Kind> kinds);
  void release_all();
  /// Every launch has to open all guarded memory, so among many allocations those that have not
  /// been arguments for a while are left open. `arguments` may hold nulls.
  void note_launch(std::span<const Allocation* const> arguments);

  /// The allocation that holds an address, freed or not.
  const Allocation* at(uint64_t address) const;
  /// The same, or the one whose surrounding gap holds it.
  const Allocation* near(uint64_t address) const;
  bool overlaps(uint64_t address, uint64_t bytes) const;
  const std::map<uint64_t, Allocation>& allocations() const { return allocations_; }
  uint64_t available() const { return capacity_ - used_; }

 private:
  void retire(Allocation& allocation);

  std::map<uint64_t, Allocation> allocations_;
  std::deque<uint64_t> freed_;
  uint64_t capacity_, used_ = 0, count_ = 0, launches_ = 0;
};

}  // namespace tegula::cudart
