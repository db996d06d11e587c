#include "ptx/library.hpp"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <utility>

#include "ir/error.hpp"

namespace tegula::ptx {
namespace {

using ir::concat;
using Text = std::string;
using View = std::string_view;

constexpr View kEntry = "tegula_function";
constexpr int kDeepestCall = 8;

bool in_word(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
         c == '$' || c == '%' || c == '.' || c == '-';
}

/// The names, numbers and opcodes of a statement.
std::vector<Text> words_of(View statement) {
  std::vector<Text> words(1);
  for (char c : statement) {
    if (in_word(c)) {
      words.back() += c;
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  if (words.back().empty()) words.pop_back();
  return words;
}

/// Cuts PTX into statements with their semicolons, labels with their colons, function heads and
/// the braces of blocks, without comments and with single spaces.
std::vector<Text> split_statements(View ptx) {
  std::vector<Text> statements;
  Text current;
  auto finish = [&] { statements.push_back(std::exchange(current, {})); };
  auto is_head = [&] {
    return current.find(".entry ") != Text::npos || current.find(".func ") != Text::npos;
  };
  for (size_t i = 0; i < ptx.size(); ++i) {
    if (ptx.substr(i).starts_with("//")) i = std::min(ptx.find('\n', i), ptx.size() - 1);
    const char c = ptx[i];
    if (c == '\n' && (current.starts_with(".version") || current.starts_with(".target") ||
                      current.starts_with(".address_size"))) {
      current.clear();
    } else if (c <= ' ') {
      if (!current.empty() && current.back() != ' ') current += ' ';
    } else {
      if (c == '{' && is_head()) finish();
      current += c;
      const bool ends_label = c == ':' && current.find_first_of(" .") == Text::npos;
      if (c == ';' || ends_label || current == "{" || current == "}") finish();
    }
  }
  return statements;
}

struct Function {
  std::vector<Text> parameters;  ///< the result, if there is one, comes first
  std::vector<Text> body;        ///< within its braces
};

class Flattener {
 public:
  Flattener(View symbol, View ptx) : symbol_(symbol) {
    const std::vector<Text> statements = split_statements(ptx);
    for (size_t i = 0; i < statements.size(); ++i) {
      if (i + 1 < statements.size() && statements[i + 1] == "{") {
        Function& function = read_head(statements[i]);
        i += 2;
        for (int depth = 1; i < statements.size(); ++i) {
          depth += (statements[i] == "{") - (statements[i] == "}");
          if (depth == 0) break;
          function.body.push_back(statements[i]);
        }
      } else if (statements[i].starts_with(".global") || statements[i].starts_with(".const")) {
        result_.tables.push_back(statements[i]);
      }
    }
  }

  LibraryFunction run() && {
    paste(Text(kEntry), {}, 0);
    Text slots;
    for (const auto& [name, bits] : slots_) slots += concat("\t.reg .b", bits, ' ', name, ";\n");
    result_.body = concat("{\n", slots, result_.body, "\t}");
    return std::move(result_);
  }

 private:
  /// A function being pasted.
  struct Frame {
    int depth;
    std::map<Text, Text> parameters;  ///< from each `.param` to the stem of its registers
  };

  [[noreturn]] void refuse(View what) const {
    throw ir::Error(ir::ErrorKind::Device,
                    concat("cannot use NVRTC's code for ", symbol_, ", because of `", what, '`'));
  }

  Function& read_head(const Text& head) {
    Text name;
    Function function;
    bool in_parameter = false;
    for (Text& word : words_of(head)) {
      if (word == ".param") in_parameter = true;
      if (word[0] == '.' || (word[0] >= '0' && word[0] <= '9')) continue;
      (std::exchange(in_parameter, false) ? function.parameters.emplace_back() : name) =
          std::move(word);
    }
    return functions_[name] = std::move(function);
  }

  /// Sets a function's registers and stack frame apart from those of whatever surrounds it.
  Text rename(View statement, int depth) const {
    Text result;
    for (size_t i = 0; i < statement.size(); ++i) {
      const View rest = statement.substr(i);
      if (rest.starts_with("__local_depot")) result += symbol_;
      result += rest[0];
      if (rest[0] == '%' && !rest.starts_with("%tegula")) result += concat('m', depth, '_');
    }
    return result;
  }

  void add(View statement) { result_.body += concat('\t', statement, '\n'); }

  /// `ld.param.b64 %rd1, [name+8]` or its store, also of a vector, as moves.
  void move_parameter(const Text& statement, const Frame& frame) {
    const size_t open = statement.find('['), close = statement.find(']');
    if (close == Text::npos || open > close) refuse(statement);
    const std::vector<Text> address = words_of(View(statement).substr(open, close - open));
    const std::vector<Text> words = words_of(statement.substr(0, open) + statement.substr(close));
    const Text type = words[0].substr(words[0].rfind('.'));
    const int bits = type.size() > 2 ? int(std::strtol(type.c_str() + 2, nullptr, 10)) : 0;
    if (bits < 16 || address.empty() || !frame.parameters.contains(address[0])) refuse(statement);
    long offset = address.size() > 1 ? std::strtol(address[1].c_str(), nullptr, 0) : 0;
    for (size_t i = 1; i < words.size(); ++i, offset += bits / 8) {
      const Text slot = concat(frame.parameters.at(address[0]), '_', offset);
      if (slots_.try_emplace(slot, bits).first->second != bits) refuse(statement);
      const bool loads = statement.starts_with("ld");
      add(concat("mov", type, ' ', loads ? words[i] : slot, ", ", loads ? slot : words[i], ';'));
    }
  }

  void call(const Text& statement, const Frame& frame) {
    Text callee;
    std::vector<Text> stems;
    for (const Text& word : words_of(statement.substr(statement.find(' ')))) {
      const auto parameter = frame.parameters.find(word);
      parameter == frame.parameters.end() ? void(callee = word)
                                          : stems.push_back(parameter->second);
    }
    paste(callee, stems, frame.depth + 1);
  }

  void paste(const Text& name, const std::vector<Text>& stems, int depth) {
    const auto found = functions_.find(name);
    if (found == functions_.end() || found->second.parameters.size() != stems.size() ||
        depth > kDeepestCall) {
      refuse("call " + name);
    }
    Frame frame{depth};
    for (size_t i = 0; i < stems.size(); ++i)
      frame.parameters[found->second.parameters[i]] = stems[i];
    const Text end = concat("$L_return_", depth);
    add("{");
    for (const Text& original : found->second.body) {
      const Text statement = rename(original, depth);
      if (statement.starts_with(".local")) {
        result_.frames.push_back(statement);
      } else if (statement.starts_with(".param")) {
        frame.parameters[words_of(statement.substr(0, statement.find('['))).back()] =
            concat("%tegula_argument", arguments_++);
      } else if (statement.starts_with("ld.param") || statement.starts_with("st.param")) {
        move_parameter(statement, frame);
      } else if (statement.starts_with("call")) {
        call(statement, frame);
      } else if (statement == "ret;" || statement.ends_with(" ret;")) {
        add(concat(View(statement).substr(0, statement.size() - 4), "bra ", end, ';'));
      } else if (statement.find(".param") != Text::npos || statement.find(" call") != Text::npos) {
        refuse(statement);
      } else if (const size_t at = statement.find("bra.uni "); at != Text::npos) {
        add(Text(statement).erase(at + 3, 4));
      } else {
        add(statement);
      }
    }
    add(end + ": }");
  }

  Text symbol_;
  std::map<Text, Function> functions_;
  std::map<Text, int> slots_;  ///< the registers that replace parameters, with their widths
  int arguments_ = 0;
  LibraryFunction result_;
};

}  // namespace

// The operands arrive and the result leaves by inline PTX, so that the kernel touches no memory.
Text library_source(View symbol, int bits, int arity) {
  const char* type = bits == 32 ? "float" : "double";
  const char* constraint = bits == 32 ? "f" : "d";
  Text source =
      concat("extern \"C\" __global__ void ", kEntry, "() {\n  ", type, " x[", arity, "];\n");
  Text arguments;
  for (int i = 0; i < arity; ++i) {
    source += concat("  asm volatile(\"mov.b", bits, " %0, %", kLibraryOperand, i,
                     ";\" : \"=", constraint, "\"(x[", i, "]));\n");
    arguments += concat(i ? ", x[" : "x[", i, ']');
  }
  return concat(source, "  asm volatile(\"mov.b", bits, " %", kLibraryResult, ", %0;\" : : \"",
                constraint, "\"((", type, ')', symbol, '(', arguments, ")));\n}\n");
}

LibraryFunction flatten_library(View symbol, View ptx) { return Flattener(symbol, ptx).run(); }

}  // namespace tegula::ptx
