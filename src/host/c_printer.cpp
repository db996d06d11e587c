#include "host/c_printer.hpp"

#include <algorithm>
#include <set>

#include "host/c_expressions.hpp"

namespace tegula::host {
namespace {

using ir::concat;
using ir::Op;
using ir::Opcode;

constexpr int64_t kMostLocalBytes = 64 << 10;
/// More than a message can hold, and less than C allows a literal.
constexpr size_t kLongestFormat = 2000;
constexpr std::string_view kBadArgument = "TEGULA_BAD_ARGUMENT";
constexpr std::string_view kFailedAssertion = "TEGULA_FAILED_ASSERTION";

[[noreturn]] void refuse(const Op& op, std::string_view what, std::string_view hint) {
  throw ir::Error(ir::ErrorKind::Compile, concat("cannot export ", what, "\nhint: ", hint),
                  op.site);
}

/// The arguments of a printf.
class Message {
 public:
  Message& text(std::string_view words) {
    for (const char c : words) {
      if (format_.size() >= kLongestFormat) break;
      format_ += c == '%' ? "%%" : c == '\0' ? " " : c == '\n' ? "\n  " : std::string(1, c);
    }
    return *this;
  }

  Message& value(ir::Type type, const std::string& bits, bool in_hexadecimal = false) {
    if (format_.size() >= kLongestFormat) return *this;
    if (type.is_float()) {
      return field(type.bits() == 64 ? "%.17g" : "%.9g", c_decode(type, bits));
    }
    if (type.is_signed() && !in_hexadecimal) {
      return field("%lld", concat("(long long)tg_signed(", bits, ')'));
    }
    const char* conversion = in_hexadecimal ? "%llx" : type.is_pointer() ? "0x%016llx" : "%llu";
    return field(conversion, "(unsigned long long)" + bits);
  }

  /// The user's line goes under the first line of the text.
  std::string arguments(const ir::Site& site) const {
    std::string format = format_;
    if (site) {
      Message place;
      place.text(concat('\n', site->file.substr(site->file.rfind('/') + 1), ':', site->line));
      format.insert(std::min(format.find('\n'), format.size()), place.format_);
    }
    return c_string(format.empty() ? "a check failed" : format) + values_;
  }

 private:
  Message& field(std::string_view conversion, const std::string& value) {
    format_ += conversion;
    values_ += ", " + value;
    return *this;
  }

  std::string format_, values_;
};

/// Fills each field of an ir::Message with the next operand after the condition.
Message message_of(const Op& check, std::span<const std::string> operands) {
  const std::string_view format = check.get<ir::Message>().format;
  Message message;
  for (size_t at = 0, next = 1; at < format.size(); ++at) {
    const char c = format[at];
    const bool doubled = (c == '{' || c == '}') && format.substr(at + 1).starts_with(c);
    const size_t end = c == '{' && !doubled ? format.find('}', at) : std::string_view::npos;
    if (end == std::string_view::npos || next >= operands.size()) {
      message.text({&c, 1});
      at += doubled;
      continue;
    }
    message.value(check.operands[next]->type, operands[next], format[end - 1] == 'x');
    ++next;
    at = end;
  }
  return message;
}

std::string joined(std::span<const std::string> parts) {
  std::string text;
  for (const std::string& part : parts) text += concat(text.empty() ? "" : ", ", part);
  return text;
}

}  // namespace

class Program::CPrinter {
 public:
  CPrinter(const ir::Function& function, const Program& program)
      : program_(program), parameters_(function.parameters.size()) {
    for (const Step& step : program.steps_) {
      const bool has_result =
          step.action == Action::Perform
              ? !step.op->results.empty()
              : step.action != Action::Store && !jumps(step) && step.action != Action::Return;
      if (has_result) variables_.insert(step.result);
      if (jumps(step)) labels_.insert(step.immediate);
    }
    ir::walk(function.body, [this](const Op& op) { survey(op); });
  }

  CFunction print() && {
    std::string& text = result_.text;
    text = "static tegula_status tg_host(tg_call* call, const uint64_t* in, uint64_t* out) {\n";
    line("uint64_t v[", program_.frame_.size() + 1, "] = {0};");
    if (program_.local_bytes_) line("unsigned char local[", program_.local_bytes_, "] = {0};");
    line("memcpy(v, in, ", parameters_, " * sizeof *v);");
    line("(void)call, (void)out;");
    for (size_t i = 0; i <= program_.steps_.size(); ++i) {
      if (labels_.contains(static_cast<int64_t>(i))) text += concat("step", i, ":\n");
      if (i < program_.steps_.size()) print(program_.steps_[i]);
    }
    line("return TEGULA_OK;");
    text += "}\n";
    return std::move(result_);
  }

 private:
  using Operands = std::span<const std::string>;

  static bool jumps(const Step& step) {
    return step.action == Action::Jump || step.action == Action::JumpUnless ||
           step.action == Action::CountDown;
  }

  void survey(const Op& op) {
    for (const ir::Values* values : {&op.operands, &op.results}) {
      for (const ir::Value* value : *values) result_.uses_floats |= value->type.is_float();
    }
    if (op.code == Opcode::Launch) launches_.push_back(&op);
    if (op.code == Opcode::Allocate && program_.local_bytes_ > kMostLocalBytes) {
      refuse(op, concat("host code with ", program_.local_bytes_, " bytes of register tensors"),
             concat("they live on the caller's stack, so they may take ", kMostLocalBytes));
    }
    // Each EncodeTensorMap has room for its latest operands only.
    for (const ir::Value* carried : ir::is_loop(op) ? op.carried() : std::span<ir::Value*>()) {
      if (carried->type != ir::Type(ir::Scalar::TensorMap)) continue;
      refuse(op, "a loop that hands a TMA atom to its next turn", "make the atom in each turn");
    }
  }

  template <class... Parts>
  void line(const Parts&... parts) {
    result_.text += concat("  ", parts..., '\n');
  }

  std::string name(uint32_t slot) const {
    const bool varies = slot < parameters_ || variables_.contains(slot);
    return varies ? concat("v[", slot, ']') : c_constant(program_.frame_[slot]);
  }

  void assign(const Step& step, const std::string& value) {
    if (value != name(step.result)) line(name(step.result), " = ", value, ';');
  }

  void fail_if(const std::string& condition, std::string_view status, const Message& message,
               const Op& op) {
    result_.needs_rehearsal |= has_launched_;
    line("if (", condition, ")\n    return tg_fail(call, ", status, ", ",
         message.arguments(op.site), ");");
  }

  void print(const Step& step) {
    std::vector<std::string> in;
    in.reserve(step.count);
    for (uint32_t i = 0; i < step.count; ++i)
      in.push_back(name(program_.operands_[step.first + i]));
    switch (step.action) {
      case Action::Compute: return compute(step, in);
      case Action::Perform: return perform(step, in);
      case Action::Move: return assign(step, in[0]);
      case Action::Load:
      case Action::Store: return access(step, in);
      case Action::Jump:
        result_.needs_rehearsal |=
            has_launched_ && &program_.steps_.front() + step.immediate <= &step;
        return line("goto step", step.immediate, ';');
      case Action::JumpUnless: return line("if (!", in[0], ") goto step", step.immediate, ';');
      case Action::Count:
        if (!step.op->operands[2]->is_constant() || step.op->operands[2]->is(0)) {
          fail_if(in[2] + " == 0", kBadArgument, Message().text("the step of this range is 0"),
                  *step.op);
        }
        return assign(step, concat("tg_range_length(", joined(in),
                                   step.type.is_signed() ? ", true)" : ", false)"));
      case Action::CountDown:
        return line("if (", name(step.result), "-- == 0) goto step", step.immediate, ';');
      case Action::Return:
        for (size_t i = 0; i < in.size(); ++i) line("out[", i, "] = ", in[i], ';');
        if (&step != &program_.steps_.back()) line("return TEGULA_OK;");
    }
  }

  void compute(const Step& step, Operands in) {
    if (ir::is_division(step.code)) {
      const ir::Value* divisor = step.op->operands[1];
      if (!divisor->is_constant() || divisor->is(0)) {
        fail_if(in[1] + " == 0", kBadArgument,
                Message().text("division of ").value(step.type, in[0]).text(" by zero"), *step.op);
      }
      if (in[1] == c_constant(0)) return;
    }
    assign(step, c_evaluate(step.code, step.operand_type, step.type, in, step.immediate));
  }

  void perform(const Step& step, Operands in) {
    const Op& op = *step.op;
    switch (step.code) {
      case Opcode::Print: refuse(op, "a function that prints", "only Python formats such text");
      case Opcode::Check: {
        const bool asserts = op.get<ir::Message>().kind == ir::ErrorKind::Fault;
        return fail_if('!' + in[0], asserts ? kFailedAssertion : kBadArgument, message_of(op, in),
                       op);
      }
      case Opcode::Claim: {
        const std::string magnitude =
            step.type.is_signed() ? concat("tg_magnitude(", in[0], ')') : in[0];
        const std::string rule = concat(" must be a multiple of ", op.immediate, " because of ",
                                        op.get<ir::Message>().format);
        fail_if(concat(magnitude, " % ", c_constant(op.immediate)), kBadArgument,
                Message().value(step.type, in[0]).text(rule), op);
        return assign(step, in[0]);
      }
      case Opcode::Launch:
        result_.needs_rehearsal |= has_launched_;
        has_launched_ = true;
        return with_array(in, concat("if (!tg_launch(call, ",
                                     std::ranges::find(launches_, &op) - launches_.begin(),
                                     ", operands)) return call->status;"));
      case Opcode::EncodeTensorMap:
        with_array(in, concat("memcpy(call->requests[", result_.tensor_maps.size(),
                              "], operands, sizeof operands);"));
        result_.tensor_maps.push_back(&op);
        return assign(step, c_constant(result_.tensor_maps.size()));
      case Opcode::Allocate: return assign(step, c_constant(step.immediate));
      default: return math(step, in);
    }
  }

  void math(const Step& step, Operands in) {
    try {
      assign(step, c_math(step.op->get<ir::MathFunction>().name, step.type, in));
    } catch (ir::Error& error) {
      error.site = step.op->site;
      throw;
    }
  }

  void with_array(Operands in, const std::string& statement) {
    line("{\n    const uint64_t operands[] = {", joined(in), "};\n    ", statement, "\n  }");
  }

  /// A pointer into a register tensor is an offset in `local`.
  void access(const Step& step, Operands in) {
    const Op* allocate = step.origin ? step.origin->defined_by(Opcode::Allocate) : nullptr;
    if (!allocate) {
      refuse(*step.op, "host code that reads or writes a tensor",
             "an export's tensors are on the GPU, so do this in a kernel");
    }
    const int64_t start = std::ranges::find(program_.steps_, allocate, &Step::op)->immediate;
    const int64_t size = allocate->get<ir::Allocation>().bytes, bytes = step.type.bytes();
    const std::string place = concat('(', in[0], " + ", c_constant(step.immediate), ')');
    const std::string offset = concat('(', place, " - ", c_constant(start), ')');
    fail_if(concat(in[1], " && !tg_below(", offset, ", ",
                   c_constant(std::max<int64_t>(size - bytes + 1, 0)), ')'),
            kFailedAssertion,
            Message()
                .text("access outside a register tensor\nelement ")
                .value(ir::Scalar::I64, concat("tg_quotient(", offset, ", ", bytes, ", false)"))
                .text(concat(" of ", size / bytes, " (", ir::name(step.type), ')')),
            *step.op);
    if (step.action == Action::Store) {
      return line("if (", in[1], ") tg_store(local + ", place, ", ", bytes, ", ", in[2], ");");
    }
    const std::string bits = concat("tg_load(local + ", place, ", ", bytes, ')');
    assign(step,
           concat(in[1], " ? ", step.type.is_bool() ? bits + " != 0" : c_wrap(step.type, bits),
                  " : ", in[2]));
  }

  const Program& program_;
  const size_t parameters_;
  std::set<uint32_t> variables_;  ///< the other slots, but for parameters, are constants
  std::set<int64_t> labels_;
  std::vector<const Op*> launches_;
  bool has_launched_ = false;
  CFunction result_;
};

CFunction print_c(const ir::Function& function, const Program& program) {
  return Program::CPrinter(function, program).print();
}

std::string c_string(std::string_view text) {
  std::string literal = "\"";
  for (const unsigned char c : text) {
    if (c == '\n' || c == '\t') {
      literal += c == '\n' ? "\\n" : "\\t";
    } else if (c < ' ' || c > '~') {
      literal += concat('\\', c >> 6, c >> 3 & 7, c & 7);
    } else {
      // Two question marks in a row may start a trigraph.
      if (c == '"' || c == '\\' || (c == '?' && literal.back() == '?')) literal += '\\';
      literal += static_cast<char>(c);
    }
  }
  return literal + '"';
}

}  // namespace tegula::host
