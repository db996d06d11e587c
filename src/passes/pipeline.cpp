#include "passes/pipeline.hpp"

#include <algorithm>

#include "passes/access.hpp"
#include "passes/names.hpp"
#include "passes/passes.hpp"
#include "passes/register_lifetimes.hpp"
#include "passes/register_tensors.hpp"

namespace tegula::passes {
namespace {

/// How many register tensors are indexed in a way that keeps them in memory.
size_t count_dynamic_tensors(const ir::Module& module) {
  const RegisterTensors tensors(module, Liveness(module));
  return std::count_if(tensors.all().begin(), tensors.all().end(),
                       [](const RegisterTensor& tensor) { return !tensor.is_static(); });
}

/// An index may be read from another register tensor, and so be constant only once that is gone.
ModulePointer unroll_and_promote(const ir::Module& source) {
  ModulePointer module = unroll(source);
  for (size_t left = SIZE_MAX;;) {
    const size_t dynamic = count_dynamic_tensors(*module);
    module = promote_registers(*module);
    if (dynamic == 0 || dynamic >= left) return module;
    left = dynamic;
    module = unroll(*module);
  }
}

void check_immediates(const ir::Module& module) {
  walk(module, [](const Op& op) {
    if (op.code != Opcode::Instruction) return;
    const auto& instruction = op.get<ir::Instruction>();
    for (size_t i = 0; i < instruction.roles.size(); ++i) {
      if (instruction.roles[i] != ir::Role::Immediate || op.operands[i + 1]->is_constant())
        continue;
      throw ir::Error(
          ir::ErrorKind::Compile,
          ir::concat("`", instruction.name, "` needs a compile-time constant as operand ", i,
                     ", and got a run-time ", name(op.operands[i + 1]->type)),
          op.site);
    }
  });
}

}  // namespace

ModulePointer optimize(const ir::Module& source, analysis::WidthLog* log) {
  ModulePointer module;
  const auto current = [&]() -> const ir::Module& { return module ? *module : source; };
  const auto has = [&](auto test) { return any_operation(current(), test); };
  if (has([](const Op& op) { return op.code == Opcode::Allocate; })) {
    module = unroll_and_promote(source);
    check_register_lifetimes(*module);
    if (has_factors_in_registers(*module)) module = keep_factors(*module);
  } else if (has([&](const Op& op) {
               return op.code == Opcode::For && (!source.widened || op.operands[1]->is_constant());
             })) {
    module = unroll(source);
  }
  if (!source.widened) module = widen(current());
  if (has_unroll_factors(current())) module = unroll_by_factor(current());
  if (has(is_copy)) {
    module = vectorize(*simplify(current()), log);
  } else if (has_claims(current())) {
    module = simplify(current());
  }
  if (carries_small_values(current())) module = carry_words(current());
  if (has_claims(current())) module = resolve_claims(current());
  module = narrow(*simplify(current()));
  // Hoisting also drops what narrowing has left dead.
  module = hoist(*module);
  check_immediates(*module);
  ir::verify(*module);
  return module;
}

}  // namespace tegula::passes
