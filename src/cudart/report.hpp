// Tells the user of faults, warnings and progress, on standard error.
#pragma once

#include <set>

#include "sim/report.hpp"
#include "sim/simulator.hpp"

namespace tegula::cudart {

/// The lines of a finding: its message, the source line with carets, the thread and the notes.
std::string describe(const sim::Fault& fault);

/// Ends a program that the stand-in cannot run, with status 1.
[[noreturn]] void stop(std::string_view reason);

class Reporter {
 public:
  /// Ends the program with status 86.
  [[noreturn]] void fault(std::string_view text);
  /// Prints a fault and lets the program go on.
  void print_fault(std::string_view text);
  /// Silent if a warning had the same key before. The default key is the text.
  void warn(const std::string& text, const std::string& key = {});

  void add_costs(const sim::Report& launch);
  /// Prints the tuning report, if any launch was measured.
  void print_costs();

  /// Called each second. A log gets every tenth.
  void show_progress(std::string_view kernel, uint64_t finished_blocks, uint64_t blocks);
  void clear_progress();

  static constexpr int kFaultStatus = 86;

 private:
  std::set<std::string> warned_;
  std::optional<sim::Report> costs_;
  bool shows_progress_ = false;
  unsigned seconds_ = 0;  ///< Of the running launch.
};

}  // namespace tegula::cudart
