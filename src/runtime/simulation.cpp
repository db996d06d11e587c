#include "runtime/simulation.hpp"

#include <algorithm>
#include <cstdlib>

#include "runtime/messages.hpp"

namespace tegula::runtime {
namespace {

using ir::concat;

std::string_view setting_of(const char* variable) {
  const char* value = std::getenv(variable);
  return value ? value : "";
}

ir::Site site_of(const Launch& launch, const sim::SourceLine& source) {
  if (launch.kernel->launch) {
    const ir::Site site = site_of_line(*launch.kernel->code, source.ptx_line);
    return site ? site : launch.kernel->site;
  }
  const bool has_source = !source.file.empty() && source.line > 0;
  return std::make_shared<const ir::Location>(
      has_source ? ir::Location{source.file, static_cast<int>(source.line),
                                std::max(static_cast<int>(source.column) - 1, 0)}
                 : ir::Location{"<ptx>", static_cast<int>(source.ptx_line)});
}

/// A line of `text` without its indentation, with single spaces, and cut short if it is long.
std::string line_of(std::string_view text, uint32_t number) {
  constexpr size_t kLongest = 100;
  for (; number > 1 && !text.empty(); --number) {
    text.remove_prefix(std::min(text.find('\n'), text.size() - 1) + 1);
  }
  std::string line;
  for (char c : text.substr(0, text.find('\n'))) {
    if (line.size() == kLongest) return line + "...";
    if (c != ' ' && c != '\t') {
      line += c;
    } else if (!line.empty() && line.back() != ' ') {
      line += ' ';
    }
  }
  return line;
}

Fault translate(const Launch& launch, const sim::Fault& found) {
  Fault fault(found.message, site_of(launch, found.source));
  fault.block = {found.block.x, found.block.y, found.block.z};
  fault.kind = sim::name_of(found.kind);
  fault.thread = found.thread;
  fault.tensor = found.tensor;
  if (const uint32_t line = found.source.ptx_line; line && !launch.kernel->launch) {
    fault.message += concat("\nPTX line ", line, ": ", line_of(launch.kernel->code->text, line));
  }
  fault.message += '\n' + thread_name(fault);
  if (!found.detail.empty()) fault.message += ": " + found.detail;
  if (found.more_threads) {
    fault.message +=
        concat(", and ", found.more_threads, " more thread", found.more_threads > 1 ? "s" : "");
  }
  for (const sim::Note& note : found.notes) {
    const ir::Site site = note.source.ptx_line ? site_of(launch, note.source) : nullptr;
    const std::string place =
        site ? concat(site->file.substr(site->file.rfind('/') + 1), ':', site->line, ": ") : "";
    fault.message += concat('\n', place, note.text);
  }
  return fault;
}

sim::Dim3 to_dim3(const std::array<uint32_t, 3>& sizes) { return {sizes[0], sizes[1], sizes[2]}; }

sim::Launch describe(const Launch& launch, const std::vector<sim::Storage>& storages) {
  const Kernel& kernel = *launch.kernel;
  sim::Launch result{.grid = to_dim3(launch.grid),
                     .block = to_dim3(launch.block),
                     .dynamic_shared_bytes = launch.shared_bytes,
                     .parameters = launch.parameters,
                     .storages = storages};
  try {
    result.options = sim::Options::from_environment();
  } catch (const sim::Error& error) {
    throw ir::Error(ir::ErrorKind::Argument, error.what());
  }
  if (launch.cluster_size() > 1) result.cluster = to_dim3(launch.cluster);
  for (size_t i = 0; i < kernel.origins.size(); ++i) {
    if (!kernel.origins[i]) continue;
    result.pointers.push_back(
        {kernel.code->parameters[i].offset, static_cast<uint32_t>(*kernel.origins[i])});
  }
  for (const ir::Allocation& array : kernel.shared) {
    const ir::ScalarInfo& element = ir::info(array.element);
    // An array that is reused for a larger tensor still ends where the block's memory does.
    const int64_t room = int64_t{result.dynamic_shared_bytes} - array.offset;
    result.shared_arrays.push_back({array.name, static_cast<uint32_t>(array.offset),
                                    static_cast<uint32_t>(std::min(array.bytes, room)),
                                    static_cast<uint32_t>(element.bytes), concat(element.name)});
  }
  // Blocks then print in one order on every run.
  for (const ptx::Message& message : kernel.code->messages) {
    if (!message.is_check) result.host_threads = 1;
  }
  return result;
}

sim::Outcome run(const Launch& launch, sim::Launch& request, Caller& caller) {
  const Kernel& kernel = *launch.kernel;
  std::exception_ptr interruption;
  // No exception may pass through the simulator.
  auto guarded = [&](const auto& action) {
    try {
      if (!interruption) action();
    } catch (...) {
      interruption = std::current_exception();
    }
    return interruption != nullptr;
  };
  request.interrupted = [&] { return guarded([&] { caller.check_interrupt(); }); };
  uint64_t shown_blocks = 0;
  request.progress = [&](uint64_t finished, uint64_t blocks) {
    shown_blocks = blocks;
    guarded([&] { caller.show_progress(kernel.name, std::min(finished, blocks - 1), blocks); });
  };
  sim::Outcome outcome;
  try {
    caller.wait_for([&] {
      const sim::Module* module = kernel.forms->simulated();
      if (!module) module = &kernel.forms->keep(sim::Module(kernel.code->text));
      outcome = module->launch(kernel.code->entry, request);
    });
  } catch (const sim::Error& error) {
    throw ir::Error(ir::ErrorKind::Compile,
                    concat("the simulator cannot run `", kernel.name, "`\n", error.what()),
                    launch.kernel->site);
  }
  if (shown_blocks) caller.show_progress(kernel.name, shown_blocks, shown_blocks);
  if (interruption) std::rethrow_exception(interruption);
  return outcome;
}

/// A GPU may hold fewer blocks still, since the assembler decides how many registers each takes.
void check_residence(const Launch& launch) {
  constexpr int64_t kMostBlocks = 32, kMostWarps = 64, kShared = 228 << 10, kReserved = 1 << 10;
  const int64_t warps = (launch.threads() + 31) / 32;
  const int64_t room =
      kSimulatedMultiprocessors *
      std::min({kMostBlocks, kMostWarps / warps, kShared / (launch.shared_bytes + kReserved)});
  const int64_t blocks = int64_t{launch.grid[0]} * launch.grid[1] * launch.grid[2];
  if (blocks > room) {
    launch.refuse(concat("the cooperative grid has ", blocks, " blocks, but only ", room,
                         " fit on the GPU at once"));
  }
}

}  // namespace

std::optional<ir::Target> chosen_target() {
  const std::string_view name = setting_of("TEGULA_TARGET");
  if (name.empty()) return std::nullopt;
  return ir::Target::parse(name);
}

bool checking() {
  const std::string_view setting = setting_of("TEGULA_CHECK");
  return !setting.empty() && setting != "0";
}

void simulate(Launch& launch, const std::vector<sim::Storage>& storages, Caller& caller) {
  if (launch.kernel->options.cooperative) check_residence(launch);
  sim::Launch request = describe(launch, storages);
  // Untouched pages of a calloc cost nothing.
  std::unique_ptr<uint64_t, void (*)(void*)> records(nullptr, std::free);
  if (!launch.kernel->code->messages.empty()) {
    records.reset(static_cast<uint64_t*>(std::calloc(kRecordWords, sizeof(uint64_t))));
    if (!records) throw std::bad_alloc();
    open_records({records.get(), kRecordWords});
    const auto address = reinterpret_cast<uint64_t>(records.get());
    launch.attach_records(0, address);
    request.storages.push_back({"the print buffer", address, kRecordWords * sizeof(uint64_t)});
  }

  const sim::Outcome outcome = run(launch, request, caller);

  if (outcome.report) caller.report(*outcome.report);
  caller.write(outcome.printed);
  Messages messages;
  if (records) {
    const MessageSource source{launch.kernel->code, launch.block};
    messages = drain_records({records.get(), kRecordWords}, {&source, 1});
    caller.write(messages.printed);
  }
  if (outcome.fault) {
    if (outcome.fault->kind == sim::FaultKind::bad_launch) launch.refuse(outcome.fault->message);
    if (outcome.fault->kind != sim::FaultKind::trap || !messages.failure) {
      throw translate(launch, *outcome.fault);
    }
  }
  if (messages.failure) throw Fault(*messages.failure);
  for (const sim::Fault& warning : outcome.warnings) caller.warn(translate(launch, warning));
}

}  // namespace tegula::runtime
