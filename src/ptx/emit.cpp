#include "ptx/emit.hpp"

#include <algorithm>

#include "ptx/control.hpp"
#include "ptx/instructions.hpp"
#include "ptx/math.hpp"
#include "ptx/memory.hpp"
#include "ptx/messages.hpp"
#include "ptx/scalars.hpp"

namespace tegula::ptx {
namespace {

using ir::Opcode;
using ir::Scalar;

constexpr int kMostThreads = 1024;
constexpr uint32_t kMostParameterBytes = 32764;

Text entry_name(std::string_view name) {
  auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  Text entry(name.substr(0, 200));
  for (char& c : entry) {
    if (!is_letter(c) && (c < '0' || c > '9')) c = '_';
  }
  constexpr std::string_view kReserved[] = {"WARP_SZ", "function_name", "inlined_at", "generic"};
  const bool usable = is_letter(entry[0]) && !std::ranges::count(kReserved, entry);
  return usable ? entry : "kernel_" + entry;
}

/// The directives that tell the assembler how many registers a thread may have.
Text launch_bounds(const ir::Function& kernel, bool moves_registers) {
  const auto& options = kernel.launch->get<ir::LaunchOptions>();
  const auto block = std::span(kernel.launch->operands).subspan(ir::kBlock, 3);
  int64_t threads = 1;  // 0 if unknown, or so wrong that the launch will be refused
  for (const ir::Value* size : block) {
    threads *= size->is_constant() && size->bits <= kMostThreads ? size->integer() : 0;
  }
  Text text;
  if (threads > 0 && threads <= kMostThreads && block[2]->bits <= 64) {
    text = concat(".reqntid ", block[0]->bits, ", ", block[1]->bits, ", ", block[2]->bits, '\n');
  } else if (options.max_threads > 0) {
    text = concat(".maxntid ", std::min(options.max_threads, kMostThreads), ", 1, 1\n");
  } else if (moves_registers) {
    throw ir::Error(ir::ErrorKind::Compile,
                    "a kernel that changes its register count needs a block size, or a "
                    "max_number_threads, that is known when compiling",
                    kernel.launch->site);
  }
  if (options.max_registers > 0 && !moves_registers) {
    text += concat(".maxnreg ", options.max_registers, '\n');
  }
  const int blocks = std::max(options.min_blocks_per_sm, int(moves_registers));
  return text.empty() || blocks == 0 ? text : concat(text, ".minnctapersm ", blocks, '\n');
}

class Emitter {
 public:
  Emitter(const ir::Function& function, ir::Target target, const CompileCuda& compile_cuda)
      : function_(function),
        out_(function, target),
        memory_(out_, function),
        mathematics_(out_, compile_cuda) {}

  Kernel run() && {
    for (ir::Value* const& parameter : function_.parameters) {
      out_.begin(function_.site, {&parameter, 1});
      out_.define(parameter, read_parameter(parameter->type));
    }
    Control(out_, [this](const ir::Op& op) { operation(op); }).region(function_.body);

    out_.begin(function_.site);
    if (!kernel_.messages.empty()) {
      declare_parameter(kSourceParameter, 4);
      declare_parameter(kRecordsParameter, 8);
    }
    if (kernel_.parameter_bytes > kMostParameterBytes) {
      out_.fail(concat("this kernel's arguments take ", kernel_.parameter_bytes,
                       " bytes; the most is ", kMostParameterBytes));
    }
    if (kernel_.parameter_bytes > 4096) out_.require("a long list of arguments", 80, 81);
    kernel_.entry = entry_name(function_.name);
    out_.finish(concat(".visible .entry ", kernel_.entry, '(', parameters_, "\n)\n",
                       launch_bounds(function_, moves_registers_)),
                kernel_);
    return std::move(kernel_);
  }

 private:
  void declare_parameter(std::string_view name, uint32_t bytes) {
    const uint32_t alignment = std::min(bytes, 64u);
    const uint32_t offset = (kernel_.parameter_bytes + alignment - 1) / alignment * alignment;
    kernel_.parameters.push_back({offset, bytes});
    kernel_.parameter_bytes = offset + bytes;
    parameters_ += parameters_.empty() ? "\n\t" : ",\n\t";
    parameters_ += bytes > 8 ? concat(".param .align ", alignment, " .b8 ", name, '[', bytes, ']')
                             : concat(".param .u", 8 * bytes, ' ', name);
  }

  Text read_parameter(ir::Type type) {
    const Text name = concat("tegula$param_", kernel_.parameters.size());
    if (type == Scalar::TensorMap) {
      declare_parameter(name, 128);
      out_.require("a tensor map", 90, 80);
      return out_.compute(64, "cvta.param.u64", {out_.compute(64, "mov.u64", {name})});
    }
    declare_parameter(name, type.bytes());
    const Text value = out_.compute(
        8 * type.bytes(), concat(type.is_signed() ? "ld.param.s" : "ld.param.u", 8 * type.bytes()),
        {concat('[', name, ']')});
    return type.is_bool() ? convert(out_, Scalar::U8, type, value) : value;
  }

  void operation(const ir::Op& op) {
    const bool droppable = op.code == Opcode::Load
                               ? memory_.is_pinned(op.operands[0])
                               : ir::effects(op).none() && op.code != Opcode::Claim;
    out_.begin(op.site, droppable ? std::span(op.results) : std::span<ir::Value* const>());
    switch (op.code) {
      case Opcode::Pinned: return memory_.pin(op);
      case Opcode::Load: return memory_.load(op);
      case Opcode::Store: return memory_.store(op);
      case Opcode::Print:
      case Opcode::Check: return print_or_check(out_, op, kernel_.messages);
      case Opcode::Instruction:
        moves_registers_ |= op.get<ir::Instruction>().text.find("setmaxnreg") != Text::npos;
        return instruction(out_, memory_, op);
      default: {
        Text result = value_of(op);
        out_.define(op.result(), std::move(result));
      }
    }
  }

  Text value_of(const ir::Op& op) {
    if (op.results.size() != 1) refuse(op);
    const ir::Type type = op.result()->type;
    if (ir::is_arithmetic(op.code)) {
      return type.is_float() ? float_arithmetic(out_, op) : integer_arithmetic(out_, op);
    }
    if (ir::is_comparison(op.code)) return compare(out_, op);
    const ir::Value* first = op.operands.empty() ? nullptr : op.operands[0];
    switch (op.code) {
      case Opcode::Select: return select(out_, op);
      case Opcode::Convert:
      case Opcode::Promote: return convert(out_, first, type);
      case Opcode::Saturate: return out_.compute(32, "cvt.sat.s32.s64", {out_.reg(first)});
      case Opcode::Bitcast: return normalize(out_, type, out_.reg(first));
      case Opcode::Pack: return pack(out_, {op.operands.data(), op.operands.size()});
      case Opcode::Extract:
        return normalize(
            out_, type,
            extract(out_, out_.reg(first), first->type.bits(), int(op.immediate), type.bits()));
      case Opcode::Math: return mathematics_.apply(op);
      case Opcode::Swizzle: return swizzle(out_, op);
      case Opcode::Claim: {
        Text value = out_.reg(first);
        out_.verbatim(concat("//@claim ", value, ", ", op.immediate));
        return value;
      }
      case Opcode::Special: return special_register(out_, ir::SpecialRegister(op.immediate));
      case Opcode::PointerAdd:
        if (memory_.is_pinned(op.result())) return {};
        return add_offset(out_, type.bits(), out_.reg(first), op.operands[1]);
      case Opcode::SpaceCast: return memory_.space_cast(op);
      case Opcode::SharedAddress: return memory_.shared_address(op);
      case Opcode::Allocate: return memory_.allocate(op);
      default: refuse(op);
    }
  }

  [[noreturn]] void refuse(const ir::Op& op) const {
    out_.fail(concat("internal error: an optimised kernel has a ", ir::info(op.code).name));
  }

  const ir::Function& function_;
  Writer out_;
  Memory memory_;
  Mathematics mathematics_;
  Kernel kernel_;
  Text parameters_;
  bool moves_registers_ = false;
};

}  // namespace

Kernel emit(const ir::Function& kernel, ir::Target target, const CompileCuda& compile_cuda) {
  return Emitter(kernel, target, compile_cuda).run();
}

}  // namespace tegula::ptx
