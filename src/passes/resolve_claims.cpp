// Settles the user's claims at compile time, or else before the launch, wherever that can be done.
#include <algorithm>
#include <numeric>

#include "passes/access.hpp"
#include "passes/names.hpp"
#include "passes/passes.hpp"
#include "passes/requirements.hpp"

namespace tegula::passes {
namespace {

/// That `value` is a multiple of `divisor`, wherever `predicate` holds.
struct Claim {
  Value* value;
  int64_t divisor;
  std::string reason;
  Value* predicate = nullptr;

  std::string text() const {
    return ir::concat(value->type.is_pointer() ? "this address" : "this value",
                      " must be a multiple of ", divisor, " because of ", reason);
  }
};

std::optional<Claim> claim_of(const Op& op) {
  if (op.code == Opcode::Claim) {
    return Claim{op.operands[0], op.immediate, op.get<ir::Message>().format};
  }
  if ((op.code != Opcode::Load && op.code != Opcode::Store) ||
      !op.get<ir::Access>().claimed_bytes) {
    return std::nullopt;
  }
  const int64_t words = std::ssize(op.operands) - 2;
  const int64_t width = words * op.operands.back()->type.bytes();
  return Claim{op.operands[0], width, ir::concat("a ", 8 * width, "-bit copy"), op.operands[1]};
}

class ClaimResolver : public Rewriter {
 public:
  explicit ClaimResolver(const ir::Module& module)
      : Rewriter(module), dependence_(module), forms_(facts_) {}

 private:
  void rewrite(const Op& op) override {
    const std::optional<Claim> claim = claim_of(op);
    if (claim) refuse_if_false(*claim, op);
    const bool is_settled =
        on_host_.contains(&op) || (claim && facts_.divides(claim->divisor, claim->value));
    if (op.code == Opcode::Claim) {
      // What is left is a statement for the simulator, which addresses need not wait for.
      set(op.result(), map(claim->value));
      if (is_settled) return;
      if (!builder.in_kernel() && check_argument(*claim)) return;
      emit(op, {map(claim->value)});
    } else if (op.code != Opcode::Check || !is_settled) {
      Rewriter::rewrite(op);
    }
  }

  void refuse_if_false(const Claim& claim, const Op& op) {
    const analysis::Congruence known = facts_.congruence(claim.value);
    if (!known.no_multiple_of(claim.divisor)) return;
    const int64_t modulus = std::gcd(known.modulus, claim.divisor);
    throw ir::Error(ir::ErrorKind::Compile,
                    known.modulus == 0
                        ? ir::concat(claim.text(), ", but it is ", known.remainder)
                        : ir::concat(claim.text(), ", but it is always ", known.remainder % modulus,
                                     " more than a multiple of ", modulus),
                    op.site);
  }

  /// A claim of the host function becomes a check, if that can name an argument.
  bool check_argument(const Claim& claim) {
    const std::vector<const Value*> arguments = arguments_of({claim.value});
    if (arguments.empty()) return false;
    Value* holds = is_multiple(as_number(map(claim.value)), claim.divisor);
    complain_unless(either(holds, has_idle_stride(arguments)), claim, arguments);
    return true;
  }

  void rewrite_launch(const Op& launch) override {
    launch_ = &launch;
    host_values_.clear();
    checked_.clear();
    GovernorFinder finder(*launch.kernel, dependence_);
    std::unordered_map<const Value*, Value*> predicates;
    ir::walk(launch.kernel->body, [&](const Op& op) {
      if (op.code != Opcode::Instruction) return;
      for (Value* operand : op.operands)
        predicates.try_emplace(Displaced(operand).base, op.operands[0]);
    });
    ir::walk(launch.kernel->body, [&](const Op& op) {
      if (!live(op)) return;
      builder.site = op.site;
      // A fault with an immediate is a precondition, which need not wait for its turn.
      if (op.code == Opcode::Check &&
          (op.immediate || op.get<ir::Message>().kind != ir::ErrorKind::Fault)) {
        hoist_check(op, finder.of(op, nullptr));
      } else if (std::optional<Claim> claim = claim_of(op)) {
        refuse_if_false(*claim, op);
        if (op.code == Opcode::Claim) claim->predicate = predicates[op.result()];
        guard(op, *claim, finder.of(op, claim->predicate));
      }
    });
    builder.site = launch.site;
    Rewriter::rewrite_launch(launch);
  }

  void hoist_check(const Op& check, const Governors& governors) {
    const auto is_decided = [this](const Value* v) { return dependence_.on_arguments_alone(v); };
    if (governors.is_incomplete || !governors.is_certain ||
        !std::all_of(check.operands.begin(), check.operands.end(), is_decided)) {
      return;
    }
    Values operands = check.operands;
    for (Value*& operand : operands) operand = on_host(operand);
    operands[0] = either(operands[0], never_runs(governors));
    if (checked_.insert(operands[0]).second) emit(check, std::move(operands));
    on_host_.insert(&check);
  }

  void guard(const Op& op, const Claim& claim, const Governors& governors) {
    const auto wanted =
        requirements(claim.value, claim.divisor, governors, dependence_, facts_, forms_);
    if (!wanted) return;
    bool is_complete = true;
    for (const Requirement& requirement : *wanted) {
      Value* total = builder.integer(0);
      std::vector<const Value*> involved;
      for (const Product& product : requirement) {
        Value* term = builder.integer(product.factor);
        for (Value* value : product.values) {
          term = builder.binary(Opcode::Mul, term, as_number(on_host(value)));
          involved.push_back(value);
        }
        total = builder.binary(Opcode::Add, total, term);
      }
      Value* holds = either(is_multiple(total, claim.divisor), never_runs(governors));
      const std::vector<const Value*> arguments = arguments_of(involved);
      Value* exempt = has_idle_stride(arguments);
      holds = either(either(holds, exempt), stays_zero(requirement[0].index));
      is_complete &= exempt->is(0) || arguments.size() == 1;
      if (checked_.insert(holds).second) complain_unless(holds, claim, arguments);
    }
    if (is_complete) on_host_.insert(&op);
  }

  /// Whether one of the arguments is the stride of a dimension that takes no step.
  Value* has_idle_stride(std::span<const Value* const> arguments) {
    Value* found = builder.boolean(false);
    for (const Value* argument : arguments) {
      const int extent = source.host().facts[argument->index].extent;
      if (extent < 0) continue;
      found = either(found, binary(Opcode::Le, map(source.host().parameters[extent]), 1));
    }
    return found;
  }

  /// Whether the arguments say that an index, which may be null, has no value but 0.
  Value* stays_zero(const Value* index) {
    while (index && index->defined_by(Opcode::Promote)) index = index->op->operands[0];
    const Op* op = index ? index->op : nullptr;
    if (op && op->code == Opcode::Special) {
      using enum ir::SpecialRegister;
      const int axis = int(op->immediate % 3);
      const auto kind = ir::SpecialRegister(op->immediate - axis);
      if (kind == ThreadX || kind == BlockX) {
        const int sizes = kind == ThreadX ? ir::kBlock : ir::kGrid;
        return binary(Opcode::Le, map(launch_->operands[sizes + axis]), 1);
      }
    } else if (op && op->code == Opcode::For && index == op->arguments[0]) {
      Value *stop = op->operands[1], *step = op->operands[2];
      if (op->operands[0]->is(0) && step->is(1) && dependence_.on_arguments_alone(stop)) {
        return binary(Opcode::Le, on_host(stop), 1);
      }
    }
    return builder.boolean(false);
  }

  void complain_unless(Value* holds, const Claim& claim, std::span<const Value* const> arguments) {
    std::string format = ir::escape_format(claim.text());
    Values values;
    for (const Value* argument : arguments) {
      const std::string& name = source.host().facts[argument->index].name;
      format += ir::concat(values.empty() ? ", but `" : " and `", ir::escape_format(name),
                           argument->type.is_pointer() ? "` starts at {}" : "` is {}");
      values.push_back(map(source.host().parameters[argument->index]));
    }
    builder.check(holds, {std::move(format), ir::ErrorKind::Argument}, values);
  }

  std::vector<const Value*> arguments_of(std::vector<const Value*> values) const {
    std::vector<const Value*> sources = sources_of(std::move(values));
    std::erase_if(sources, [](const Value* value) {
      return value->kind != Value::Kind::Parameter || value->function->is_kernel;
    });
    return sources;
  }

  Value* either(Value* a, Value* b) { return builder.binary(Opcode::Or, a, b); }

  Value* as_number(Value* value) {
    if (value->type.is_pointer()) {
      value = builder.bitcast(value, ir::integer_type(value->type.bits(), false));
    }
    return builder.promote(value, Scalar::I64);
  }

  Value* is_multiple(Value* number, int64_t divisor) {
    return binary(Opcode::Eq, binary(Opcode::FloorMod, number, divisor), 0);
  }

  /// Whether the arguments say that no thread gets to an operation.
  Value* never_runs(const Governors& governors) {
    Value* skipped = builder.boolean(false);
    for (int axis = 0; axis < 3; ++axis) {
      skipped = either(skipped, binary(Opcode::Le, map(launch_->operands[ir::kGrid + axis]), 0));
    }
    for (const analysis::Condition* condition : governors.conditions) {
      Value* value = on_host(condition->value);
      skipped = either(skipped, condition->truth ? builder.unary(Opcode::Not, value) : value);
    }
    for (const Op* loop : governors.loops) {
      Value *start = on_host(loop->operands[0]), *stop = on_host(loop->operands[1]);
      skipped = either(skipped, builder.select(binary(Opcode::Lt, on_host(loop->operands[2]), 0),
                                               builder.binary(Opcode::Le, start, stop),
                                               builder.binary(Opcode::Le, stop, start)));
    }
    return skipped;
  }

  /// Computes in the host function a value of the kernel that the arguments decide.
  Value* on_host(Value* value) {
    for (Values pending{value}; !pending.empty();) {
      Value* next = pending.back();
      const size_t count = pending.size();
      if (!host_values_.contains(next) && next->op) {
        for (Value* operand : next->op->operands) {
          if (!host_values_.contains(operand)) pending.push_back(operand);
        }
      }
      if (pending.size() > count) continue;
      if (!host_values_.contains(next)) host_values_[next] = compute_on_host(next);
      pending.pop_back();
    }
    return host_values_.at(value);
  }

  Value* compute_on_host(Value* value) {
    if (value->kind == Value::Kind::Parameter) return map(value->function->captures[value->index]);
    if (!value->op) return map(value);
    const Op& op = *value->op;
    if (op.code == Opcode::Special) {
      return cast(map(launch_->operands[analysis::launch_operand(op)]), Scalar::I32);
    }
    Values operands = op.operands;
    for (Value*& operand : operands) operand = host_values_.at(operand);
    if (op.code == Opcode::Claim) return operands[0];
    // The kernel may have been careful not to divide by zero, and the host has skipped that test.
    if (ir::is_division(op.code)) {
      operands[1] = builder.select(binary(Opcode::Eq, operands[1], 0),
                                   builder.integer(1, operands[1]->type), operands[1]);
    }
    return emit(op, std::move(operands))[0];
  }

  const analysis::Dependence dependence_;
  analysis::Facts facts_;
  analysis::LinearForms forms_;
  std::unordered_set<const Op*> on_host_;  ///< claims and checks that the host has taken over

  // For the launch at hand.
  const Op* launch_ = nullptr;
  std::unordered_map<const Value*, Value*> host_values_;
  std::unordered_set<const Value*> checked_;
};

}  // namespace

bool has_claims(const ir::Module& module) {
  return any_operation(module,
                       [](const Op& op) { return op.code == Opcode::Check || claim_of(op); });
}

ModulePointer resolve_claims(const ir::Module& module) { return ClaimResolver(module).run(); }

}  // namespace tegula::passes
