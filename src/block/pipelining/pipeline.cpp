#include "block/pipelining/pipeline.hpp"

#include "block/pipelining/passes.hpp"

namespace tegula::block {
namespace {

using namespace pipelining;

/// A module with its one kernel surveyed.
struct Surveyed {
  explicit Surveyed(const ir::Module& module)
      : live(module), survey(module.functions.back(), live, module.target) {}
  const ir::Liveness live;
  Survey survey;
};

ir::ModulePointer stage(const ir::Module& module, const Resources& resources) {
  Surveyed original(module);
  const std::optional<Channels> plan = plan_channels(original.survey, resources.reserved_bytes);
  if (!plan) return run_ahead(module, original.survey, resources.reserved_bytes);
  if (plan->gates.empty() && can_persist(original.survey)) {
    const ir::ModulePointer looping =
        persist(module, int64_t{plan->blocks} * resources.multiprocessors());
    Surveyed persistent(*looping);
    const std::optional<Channels> again =
        plan_channels(persistent.survey, resources.reserved_bytes);
    if (again && again->gates.empty() && again->blocks == plan->blocks &&
        again->channels.size() == plan->channels.size()) {
      return specialize(*looping, persistent.survey, *again);
    }
  }
  return specialize(module, original.survey, *plan);
}

}  // namespace

ir::ModulePointer pipeline(const ir::Module& module, const Resources& resources) {
  const auto repeats = [](const Op& op) { return is_loop(op); };
  if (module.functions.size() != 2 || !ir::any_operation(module, repeats)) return nullptr;
  ir::ModulePointer staged = stage(module, resources);
  if (!staged || !module.target.hopper()) return staged;
  if (ir::ModulePointer later = postpone(*staged, Surveyed(*staged).survey)) staged = later;
  return overlap(*staged, Surveyed(*staged).survey);
}

}  // namespace tegula::block
