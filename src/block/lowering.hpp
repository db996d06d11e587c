// The state of one module's lowering, and the services that each kind of block operation uses.
#pragma once

#include "analysis/widths.hpp"
#include "block/global_memory.hpp"
#include "block/plan.hpp"

namespace tegula::block {

class Products;

/// The threads that hold blocks together.
struct Team {
  int first = 0;
  int threads = 0;
  int barrier = 0;
};

/// Memory of the compiler's own, and the `Touch::object` that stands for it.
struct Buffer {
  Value* start = nullptr;
  int64_t object = -1;
};

/// Arguments that are blocks belong to the source module. What is returned belongs to the new one.
class Lowering : public ir::Rewriter {
 public:
  explicit Lowering(const ir::Module& module);
  ~Lowering() override;

  using Rewriter::builder;
  using Rewriter::call;
  using Rewriter::live;
  using Rewriter::map;
  const Plan& plan() const { return *plan_; }

  /// This thread's elements of a block or scalar, one for each register of `placement`. It computes
  /// them, or moves them between threads, as need be.
  Values fetch(Value* value, const Placement& placement);
  /// The same for an operand that is broadcast to `shape`.
  Values fetch(Value* value, Shape shape, const Placement& placement);
  /// Gives a result its registers: in `plan().home(value)`, or in `placement`. A scalar has one.
  void define(const Value* value, Values registers);
  void define(const Value* value, const Placement& placement, Values registers);
  /// Moves several blocks at once from one placement to another.
  std::vector<Values> move(std::vector<Values> blocks, const Placement& from, const Placement& to);

  /// Gives the threads that hold copies what the owners have.
  Values share(Values registers, const Placement& placement);

  const Team& team() const { return team_; }
  /// The I32 index of this thread in its team.
  Value* thread();
  /// Whether a bit of that index is set.
  Value* thread_has(int bit);
  /// The I32 in which each bit of that index has gone where `bits` says.
  Value* deposit_thread(const Bits& bits);
  /// Holds in one of each set of threads that have the same elements.
  Value* is_owner(const Placement& placement);
  Value* number(int64_t n) { return builder.integer(n, Scalar::I32); }

  /// Shared memory for the rest of the kernel. `what` names it in reports, as in "a dot's operand".
  Buffer allocate(int64_t bytes, int64_t alignment, std::string_view what);
  /// Shared memory that is free again once the current operation is done.
  Buffer scratch(int64_t bytes, std::string_view what = "a block that changes threads");
  /// Announces an access, after a barrier if an earlier one calls for that.
  void touch(const Touch& touch);
  void barrier();

  /// One access of neighbouring elements, up to 16 aligned bytes. Null is a true predicate.
  Values load(Value* pointer, Value* predicate, const Values& fallbacks,
              const ir::Access& access = {});
  void store(Value* pointer, Value* predicate, ValueSpan values, const ir::Access& access = {});
  Values to_words(ValueSpan values);

  Patterns patterns;
  std::unique_ptr<GlobalMemory> memory;
  analysis::WidthLog* width_log = nullptr;

 private:
  struct Fragment {
    Placement placement;
    Values registers;
    const ir::Region* region;  ///< in which they were made
    int team;                  ///< its first thread
  };

  void rewrite_kernel(const ir::Function& kernel, ir::LaunchShape& shape,
                      ir::LaunchOptions& options) override;
  void rewrite(const Op& op) override;
  void rewrite_construct(const Op& op) override;
  void begin_region(const Op& construct, int region) override;
  void before_jump(const Op& jump) override;
  Values send(const Op& construct, Edge edge, ValueSpan targets, ValueSpan sources) override;
  void receive(const Op& construct, Edge edge, ValueSpan targets, ValueSpan received) override;

  Values compute(const Op& op, const Placement& placement);
  Values join(const Op& op, const Placement& placement);
  void finish(const Op& op);
  void pack_shared_memory();

  std::unique_ptr<Plan> plan_;
  std::unique_ptr<Products> products_;
  std::vector<std::vector<Fragment>> fragments_;  ///< by value; the first is where it was defined
  Team team_;
  int64_t block_threads_ = 0;
  Hazards hazards_;
  struct Entry {
    Team team;
    Hazards::State hazards;
  };
  std::unordered_map<const Op*, Entry> entries_;  ///< how things stood before each construct
  std::vector<int64_t> scratch_;
};

// Each kind of operation.
void lower_apply(Lowering& lowering, const Op& op);
void lower_take(Lowering& lowering, const Op& op);
void lower_histogram(Lowering& lowering, const Op& op);
void lower_message(Lowering& lowering, const Op& op);

}  // namespace tegula::block
