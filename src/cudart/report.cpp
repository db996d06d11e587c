#include "cudart/report.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <utility>

#include "cudart/names.hpp"
#include "sim/text.hpp"

namespace tegula::cudart {
namespace {

using sim::join;

bool on_terminal() {
  const char* terminal = std::getenv("TERM");
  return isatty(STDERR_FILENO) && !(terminal && std::string_view(terminal) == "dumb");
}

/// The program's own output comes first, and is not lost when the process ends here.
void print(std::string_view label, std::string_view color, std::string_view text) {
  std::cout.flush();
  std::fflush(nullptr);
  bool colored = on_terminal() && !std::getenv("NO_COLOR");
  std::string whole = colored ? join({"\033[1;", color, "m", label, ":\033[0m ", text, "\n"})
                              : join({label, ": ", text, "\n"});
  std::fwrite(whole.data(), 1, whole.size(), stderr);
  std::fflush(stderr);
}

std::string read_line(const sim::SourceLine& source) {
  struct stat status{};
  if (stat(source.file.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(source.file.c_str(), "re"), std::fclose);
  std::string text;
  for (uint32_t line = 1; file && line <= source.line;) {
    int letter = std::getc(file.get());
    if (letter == EOF) break;
    if (letter == '\n')
      ++line;
    else if (line == source.line)
      text += letter < ' ' ? ' ' : static_cast<char>(letter);
  }
  return text.erase(text.find_last_not_of(' ') + 1);
}

size_t width(std::string_view text) {
  return std::count_if(text.begin(), text.end(), [](char byte) { return (byte & 0xC0) != 0x80; });
}

std::string place(const sim::SourceLine& source) {
  if (source.file.empty()) return join({"line ", source.ptx_line, " of the PTX"});
  return join({source.file.substr(source.file.rfind('/') + 1), ":", source.line});
}

/// Line tables give only where a statement starts, so the carets run to its semicolon.
std::string quote(const sim::SourceLine& source) {
  std::string label = "  " + place(source), line = read_line(source);
  if (source.file.empty()) return label + " (-lineinfo would give the source line)";
  if (line.empty()) return label;
  size_t indent = line.find_first_not_of(' ');
  size_t start =
      source.column > indent && source.column <= line.size() ? source.column - 1 : indent;
  size_t length = std::max<size_t>(width(line.substr(start, line.find(';', start) - start)), 1);
  label += "   ";
  return join({label, line.substr(indent), "\n",
               std::string(width(label + line.substr(indent, start - indent)), ' '),
               std::string(length, '^')});
}

}  // namespace

std::string describe(const sim::Fault& fault) {
  std::string text = join({fault.message, "\n", quote(fault.source), "\n  block ", fault.block,
                           ", thread ", fault.thread});
  if (!fault.detail.empty()) text += ": " + fault.detail;
  if (fault.more_threads)
    text += join({", and ", fault.more_threads, " more thread", fault.more_threads > 1 ? "s" : ""});
  for (const sim::Note& note : fault.notes)
    text += join({"\n  ", note.source.ptx_line ? place(note.source) + ": " : "", note.text});
  return demangle_variables(text);
}

// Exit handlers would call the runtime again, from inside a call.
void stop(std::string_view reason) {
  print("DeviceError", "31", reason);
  std::_Exit(1);
}

void Reporter::fault(std::string_view text) {
  print_costs();
  print_fault(text);
  std::_Exit(kFaultStatus);
}

void Reporter::print_fault(std::string_view text) {
  clear_progress();
  print("KernelFault", "31", text);
}

void Reporter::warn(const std::string& text, const std::string& key) {
  if (warned_.insert(key.empty() ? text : key).second) print("KernelWarning", "33", text);
}

void Reporter::add_costs(const sim::Report& launch) {
  (costs_ ? *costs_ : costs_.emplace()).add(launch);
}

void Reporter::print_costs() {
  if (!costs_) return;
  std::fflush(nullptr);
  std::fputs(sim::render(costs_->rows()).c_str(), stderr);
  costs_.reset();
}

void Reporter::show_progress(std::string_view kernel, uint64_t finished_blocks, uint64_t blocks) {
  constexpr size_t kWidestName = 40;
  constexpr unsigned kSecondsInLog = 10;
  shows_progress_ = on_terminal();
  if (!shows_progress_ && ++seconds_ % kSecondsInLog) return;
  std::string_view name = kernel.substr(0, kernel.find_first_of("<(", 1));
  name.remove_prefix(name.size() - std::min(name.size(), kWidestName));
  std::string text = join({"simulating ", name, ": ", finished_blocks, " of ", blocks, " blocks"});
  std::fputs((shows_progress_ ? "\r\033[K" + text : text + "\n").c_str(), stderr);
}

void Reporter::clear_progress() {
  seconds_ = 0;
  if (std::exchange(shows_progress_, false)) std::fputs("\r\033[K", stderr);
}

}  // namespace tegula::cudart
