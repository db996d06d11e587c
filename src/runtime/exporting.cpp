#include "runtime/exporting.hpp"

#include <algorithm>

#include "host/format.hpp"
#include "ir/rewriter.hpp"

namespace tegula::runtime {
namespace {

using ir::concat;
using ir::Opcode;

/// Nothing is mapped below this, so such a constant is an offset from null or a special handle.
constexpr uint64_t kLowestAddress = 4096;

[[noreturn]] void refuse(const ir::Site& site, const std::string& what, std::string_view hint) {
  throw ir::Error(ir::ErrorKind::Compile, concat("cannot export ", what, "\nhint: ", hint), site);
}

bool may_be_global(ir::Type type) {
  return type == ir::Scalar::TensorMap || (type.is_pointer() && (type.space == ir::Space::Global ||
                                                                 type.space == ir::Space::Generic));
}

/// The values among which branches and loops choose.
ir::Values choices(ir::Value* value) {
  ir::Values seen{value}, found;
  for (size_t i = 0; i < seen.size(); ++i) {
    ir::Values sources = ir::incoming(seen[i]);
    if (const ir::Op* select = seen[i]->defined_by(Opcode::Select)) {
      sources = {select->operands[1], select->operands[2]};
    }
    if (sources.empty()) found.push_back(seen[i]);
    for (ir::Value* source : sources) {
      if (std::ranges::count(seen, source) == 0) seen.push_back(source);
    }
  }
  return found;
}

}  // namespace

void check_exportable(const Executable& executable) {
  for (const Kernel& kernel : executable.kernels()) {
    if (!kernel.code->messages.empty()) {
      const ptx::Message& message = kernel.code->messages.front();
      refuse(message.site,
             concat('`', kernel.name, "`, which ", message.is_check ? "asserts" : "prints"),
             "only Python reads what a kernel has to say; leave this out under a constant");
    }
    for (const ir::Value* stream : choices(kernel.launch->operands[ir::kStream])) {
      if (!stream->is_constant() || stream->bits < kLowestAddress) continue;
      if (stream->bits == ir::kCurrentStream) continue;
      refuse(kernel.site, "a launch on a stream of this process", "make the stream an argument");
    }
  }
  ir::walk(executable.module(), [](const ir::Op& op) {
    for (const ir::Value* operand : op.operands) {
      if (!operand->is_constant() || !may_be_global(operand->type)) continue;
      if (operand->bits < kLowestAddress) continue;
      refuse(op.site, concat(host::hexadecimal(operand->bits), ", an address in this process"),
             "make the tensor or the pointer an argument");
    }
  });
}

bool takes_current_stream(const Executable& executable) {
  return std::ranges::any_of(executable.kernels(), [](const Kernel& kernel) {
    return std::ranges::any_of(choices(kernel.launch->operands[ir::kStream]),
                               [](const ir::Value* stream) {
                                 return stream->is_constant() && stream->bits == ir::kCurrentStream;
                               });
  });
}

}  // namespace tegula::runtime
