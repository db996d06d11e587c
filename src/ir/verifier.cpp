// Checks that a module keeps the IR's rules.
#include <algorithm>

#include "ir/ir.hpp"
#include "ir/typing.hpp"

namespace tegula::ir {
namespace {

bool same_types(std::span<Value* const> a, std::span<Value* const> b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [](const Value* x, const Value* y) { return x->type == y->type; });
}

void require(bool holds, const Op& op, std::string_view rule) {
  if (holds) return;
  throw Error(ErrorKind::Compile,
              concat("internal error, please report it: at `", info(op.code).name, "`, ", rule),
              op.site);
}

class Verifier {
 public:
  explicit Verifier(const Module& module) : module_(module), defined_(module.values.size()) {}

  void check(const Function& function) {
    define(function.parameters, true);
    check(function.body);
    define(function.parameters, false);
  }

 private:
  void define(std::span<Value* const> values, bool defined) {
    for (const Value* value : values) defined_[value->id] = defined;
  }

  void check(const Region& region) {
    require(region.terminated(), region.owner ? *region.owner : Op(), "a region has no end");
    for (const Op* op : region.ops) {
      require(op->parent == &region, *op, "the parent is another region");
      require(!is_terminator(op->code) || op == region.ops.back(), *op, "code follows a jump");
      check(*op);
      define(op->results, true);
    }
    for (const Op* op : region.ops) define(op->results, false);
  }

  void check(const Op& op) {
    for (const Value* operand : op.operands) {
      const bool literal = operand->is_constant() || operand->is_undefined();
      require(operand->module == &module_ && (literal || defined_[operand->id]), op,
              "an operand is not defined before its use");
    }
    if (is_construct(op.code)) return check_construct(op);
    if (op.target) return check_jump(op);
    if (is_terminator(op.code)) return;
    std::vector<Type> results;
    results.reserve(op.results.size());
    for (const Value* result : op.results) results.push_back(result->type);
    const auto error = type_error(op.code, op.operands, results, op.immediate, op.attribute.get());
    require(error.empty(), op, error);
    if (op.kernel) {
      require(same_types(std::span(op.operands).subspan(kKernelArguments), op.kernel->parameters),
              op, "the arguments do not match the kernel");
    }
  }

  void check_construct(const Op& op) {
    require(same_types(op.initial(), op.carried()), op, "initial and carried values differ");
    around_.push_back(&op);
    for (const Region& region : op.regions) {
      define(&region == op.regions.data() ? std::span(op.arguments) : op.carried(), true);
      check(region);
      define(op.arguments, false);
    }
    around_.pop_back();
  }

  void check_jump(const Op& op) {
    const bool exits = op.code == Opcode::Exit;
    const auto& edges = exits ? op.target->exits : op.target->continues;
    require(std::count(around_.begin(), around_.end(), op.target), op, "the target is not around");
    require(std::count(edges.begin(), edges.end(), &op), op, "the target does not know of it");
    if (op.target->code == Opcode::Apply) return;
    require(same_types(op.operands, exits ? std::span(op.target->results) : op.target->carried()),
            op, "the values do not match the target");
  }

  const Module& module_;
  std::vector<bool> defined_;
  std::vector<const Op*> around_;
};

}  // namespace

void verify(const Module& module) {
  Verifier verifier(module);
  for (const Function& function : module.functions) verifier.check(function);
}

}  // namespace tegula::ir
