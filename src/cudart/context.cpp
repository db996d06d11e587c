#include "cudart/context.hpp"

#include <csignal>
#include <cstdlib>

namespace tegula::cudart {
namespace {

Context& context();

void check_exit(int status, void*) {
  std::lock_guard lock(context().mutex);
  context().reporter.print_costs();
  if (status != 0 || context().unread_mistake.empty() || context().options.warn_only) return;
  context().reporter.fault("the program ended without asking for this error\n  " +
                           context().unread_mistake);
}

/// Explains a crash in the heap, and hands any other to whatever handled crashes before.
struct CrashHandler {
  CrashHandler() {
    struct sigaction action{};
    action.sa_sigaction = handle;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    sigaction(SIGSEGV, &action, &previous);
  }

  static const CrashHandler& install() {
    static const CrashHandler handler;
    return handler;
  }

  static void handle(int signal, siginfo_t* details, void* state) {
    uint64_t address = address_of(details->si_addr);
    bool is_access = details->si_code > 0;
    std::unique_lock lock(context().mutex, std::try_to_lock);
    if (const Allocation* near = is_access && lock ? context().heap.near(address) : nullptr) {
      const char* what = near->freed                           ? "freed memory"
                         : address - near->base >= near->bytes ? "memory outside an allocation"
                                                               : "device memory";
      context().reporter.fault(
          sim::join({"host code touched ", what, "\n  byte ",
                     static_cast<int64_t>(address - near->base), " of ", near->describe()}));
    }
    const struct sigaction& previous = install().previous;
    if (previous.sa_flags & SA_SIGINFO) return previous.sa_sigaction(signal, details, state);
    sigaction(signal, &previous, nullptr);
    if (!is_access) raise(signal);
  }

  struct sigaction previous{};
};

/// Never destroyed: the program's own destructors may call the runtime at any time.
Context& context() {
  static Context* const instance = [] {
    auto* fresh = new Context;
    on_exit(check_exit, nullptr);
    CrashHandler::install();
    return fresh;
  }();
  return *instance;
}

}  // namespace

Stream Context::stream(Handle handle) const {
  if (handle <= kPerThreadStream) return {};
  if (!streams.contains(handle))
    refuse(Status::invalid_resource_handle, {"the stream was destroyed, or never created"});
  return streams.at(handle);
}

Event& Context::event(Handle handle) {
  if (!events.contains(handle))
    refuse(Status::invalid_resource_handle, {"the event was destroyed, or never created"});
  return events.at(handle);
}

Status answer_as_driver(const Body& body, const char* name) {
  try {
    Context& state = context();
    std::lock_guard lock(state.mutex);
    try {
      state.call = name;
      body(state);
      return Status::success;
    } catch (const Refusal& refusal) {
      if (refusal.mistake.empty()) return refusal.status;
      state.unread_mistake =
          sim::join({name, " fails with ", name_of(refusal.status), "\n  ", refusal.mistake});
      state.reporter.warn(state.unread_mistake);
      return refusal.status;
    }
  } catch (const std::exception& error) {
    stop(error.what());
  }
}

Status answer(const Body& body, const char* name) {
  Status status = answer_as_driver(body, name);
  if (status != Status::success) last_error() = status;
  return status;
}

Status perform(const Body& body, const char* name) {
  return answer(
      [&](Context& state) {
        require(state.failure == Status::success, state.failure);
        body(state);
      },
      name);
}

Status enqueue(Handle stream, const Work& work, const char* name) {
  bool captured = false;
  Status status = perform(
      [&](Context& state) {
        state.stream(stream);
        captured = state.captures.add(stream, work);
      },
      name);
  return status != Status::success || captured ? status : work();
}

Status enqueue(Handle stream, const Body& body, const char* name) {
  return enqueue(stream, [body, name] { return perform(body, name); }, name);
}

Status& last_error() {
  thread_local Status status = Status::success;
  return status;
}

void stop_at_missing(std::string_view name) {
  stop(sim::join({"the program calls `", name, "`, which the stand-in runtime does not have"}));
}

}  // namespace tegula::cudart
