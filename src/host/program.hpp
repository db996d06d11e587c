// Runs a module's host function, flattened once into a list of steps.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "ir/ir.hpp"

namespace tegula::host {

/// Everything that a host function does to the world. Values are in the form of ir/semantics.hpp.
class Machine {
 public:
  virtual ~Machine() = default;
  virtual void launch(const ir::Op& op, std::span<const uint64_t> operands) = 0;
  /// Gives the number that stands for the map among a launch's operands.
  virtual uint64_t encode_tensor_map(const ir::Op& op, std::span<const uint64_t> operands) = 0;
  virtual void print(std::string text) = 0;
  /// Throws unless the access may be made now. `origin` is ir::origin of its pointer.
  virtual void check_access(const ir::Op& op, const ir::Value* origin, uint64_t address, int bytes,
                            bool writes) = 0;
  /// Called now and then by a loop that runs long. It may throw.
  virtual void check_interrupt() = 0;
};

class Program {
 public:
  /// The function must outlive the program. Throws for an operation that only a kernel can do.
  explicit Program(const ir::Function& function);

  /// The values of a fresh run. The caller fills in the first ones, which are the parameters.
  std::vector<uint64_t> new_frame() const { return frame_; }
  const std::vector<ir::Type>& result_types() const { return result_types_; }

  /// Gives the function's results. A failed Check or a division by zero throws an ir::Error.
  std::vector<uint64_t> run(std::span<uint64_t> frame, Machine& machine) const;

  class CPrinter;  ///< see c_printer.hpp

 private:
  enum class Action : uint8_t {
    Compute,     ///< `code` by ir::evaluate
    Perform,     ///< any other `op` without regions
    Move,        ///< operand 0 into `result`
    Load,        ///< (pointer, predicate, fallback), `immediate` bytes past the pointer
    Store,       ///< (pointer, predicate, value), likewise
    Jump,        ///< to step `immediate`
    JumpUnless,  ///< likewise, if operand 0 is false
    Count,       ///< the length of the range (start, stop, step) into `result`
    CountDown,   ///< jumps if `result` is zero, and otherwise takes one from it
    Return,
  };
  struct Step {
    Action action;
    ir::Opcode code = ir::Opcode::Unreachable;
    ir::Type operand_type, type;
    uint32_t result = 0;            ///< an index in the frame
    uint32_t first = 0, count = 0;  ///< a range of `operands_`
    int64_t immediate = 0;
    const ir::Op* op = nullptr;
    const ir::Value* origin = nullptr;  ///< Load, Store
  };
  class Flattener;
  class Run;

  std::vector<Step> steps_;
  std::vector<uint32_t> operands_;  ///< indices in the frame
  std::vector<uint64_t> frame_;
  std::vector<ir::Type> result_types_;
  size_t most_operands_ = 0;
  int64_t local_bytes_ = 0;  ///< for all Allocates, each of which starts on a kLocalAlignment
  static constexpr int64_t kLocalAlignment = 1024;
};

}  // namespace tegula::host
