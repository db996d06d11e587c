// Lowers Gathers and Scatters to Loads and Stores.
#include <algorithm>
#include <map>

#include "passes/access.hpp"
#include "passes/names.hpp"
#include "passes/passes.hpp"
#include "passes/register_tensors.hpp"
#include "passes/run_obstacles.hpp"

namespace tegula::passes {
namespace {

[[noreturn]] void refuse_to_pin(const Op& user, const Op& obstacle, std::string_view problem) {
  throw ir::Error(ir::ErrorKind::Compile,
                  ir::concat("`", user.get<ir::Instruction>().name,
                             "` needs its tensor in fixed registers, but ", problem),
                  obstacle.site);
}

class Vectorizer : public Rewriter {
 public:
  Vectorizer(const ir::Module& module, analysis::WidthLog* log)
      : Rewriter(module), tensors_(module, live), log_(log) {}

 private:
  void rewrite(const Op& op) override {
    if (is_copy(op)) return lower(op);
    if (op.code == Opcode::Instruction) check_asynchronous_operands(op);
    if (op.code != Opcode::Allocate || !is_pinned(op.result())) return Rewriter::rewrite(op);

    const RegisterTensor& tensor = *tensors_[op.result()].tensor;
    if (tensor.dynamic_access) {
      refuse_to_pin(*tensor.asynchronous_use, *tensor.dynamic_access,
                    "it is indexed here with a run-time value\nunroll the loop, or index a copy");
    }
    if (tensor.escape) {
      refuse_to_pin(*tensor.asynchronous_use, *tensor.escape, "its address is taken here");
    }
    set(op.result(), builder.emit(Opcode::Pinned, {}, {op.result()->type}, 0, op.attribute)[0]);
  }

  bool is_pinned(const Value* pointer) const {
    const RegisterTensor* tensor = tensors_[pointer].tensor;
    return tensor ? tensor->asynchronous_use != nullptr
                  : pointer->defined_by(Opcode::Pinned) != nullptr;
  }

  void check_asynchronous_operands(const Op& op) const {
    const auto& roles = op.get<ir::Instruction>().roles;
    for (size_t i = 0; i < roles.size(); ++i) {
      if (roles[i] >= ir::Role::AsyncRead && !is_pinned(op.operands[i + 1])) {
        refuse_to_pin(op, op, "which tensor that is depends on a run-time value");
      }
    }
  }

  void lower(const Op& op) {
    const Elements elements(op);
    for (size_t i = 0; i < op.results.size(); ++i) set(op.results[i], nullptr);
    std::shared_ptr<const ir::Attribute> plain = op.attribute;
    if (ir::Access access = op.get<ir::Access>(); access.claimed_bytes) {
      access.claimed_bytes = 0;
      plain = std::make_shared<const ir::Attribute>(std::move(access));
    }
    const std::vector<Run> runs = find_runs(op, facts_, is_pinned(op.operands[0]));
    if (log_) log_narrow_runs(op, runs, facts_, *log_);
    for (const Run& run : runs) {
      lower(op, run.elements, run.needs_claim ? op.attribute : plain);
    }

    std::map<std::array<const Value*, 3>, Value*> loaded;
    for (size_t i = op.results.size(); i-- > 0;) {
      Value*& value = loaded[{elements.pointers[i], elements.predicates[i], elements.data[i]}];
      if (map(op.results[i])) value = map(op.results[i]);
      set(op.results[i], elements.predicates[i]->is(0) ? map(elements.data[i]) : value);
    }
  }

  /// Elements that are smaller than a word travel packed.
  void lower(const Op& op, std::span<const size_t> run,
             std::shared_ptr<const ir::Attribute> access) {
    const Elements elements(op);
    const size_t per_word = std::min<size_t>(std::max(4 / elements.type.bytes(), 1), run.size());
    const Type piece = elements.type.is_bool() && per_word > 1 ? Scalar::U8 : elements.type;
    const auto as = [this](Value* value, Type type) {
      return value->is_undefined() ? builder.undefined(type) : builder.promote(value, type);
    };
    Values operands{map(elements.pointers[run[0]]), map(elements.predicates[run[0]])};
    for (size_t first = 0; first < run.size(); first += per_word) {
      Values pieces;
      for (const size_t i : run.subspan(first, per_word)) {
        pieces.push_back(as(map(elements.data[i]), piece));
      }
      operands.push_back(per_word == 1 ? pieces[0] : builder.pack(pieces));
    }
    if (op.code == Opcode::Scatter) {
      builder.emit(Opcode::Store, std::move(operands), {}, 0, std::move(access));
      return;
    }
    const std::vector<Type> types(run.size() / per_word, operands.back()->type);
    const Values words =
        builder.emit(Opcode::Load, std::move(operands), types, 0, std::move(access));
    for (size_t i = 0; i < run.size(); ++i) {
      Value* word = words[i / per_word];
      set(op.results[run[i]],
          per_word == 1 ? word
                        : as(builder.extract(word, int(i % per_word), piece), elements.type));
    }
  }

  const RegisterTensors tensors_;
  analysis::Facts facts_;
  analysis::WidthLog* log_;
};

}  // namespace

ModulePointer vectorize(const ir::Module& module, analysis::WidthLog* log) {
  return Vectorizer(module, log).run();
}

}  // namespace tegula::passes
