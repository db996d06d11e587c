#include "sim/harness.hpp"

#include <algorithm>
#include <sstream>

namespace tegula::sim::test {

void Snippet::parameter(const std::string& declaration, const void* value, size_t bytes,
                        size_t alignment) {
  size_t offset = (parameters_.size() + alignment - 1) / alignment * alignment;
  parameters_.resize(offset + bytes);
  std::memcpy(&parameters_[offset], value, bytes);
  signature_ += (signature_.empty() ? "" : ", ") + declaration;
  launch.pointers.push_back(
      {static_cast<uint32_t>(offset), static_cast<uint32_t>(launch.storages.size() - 1)});
}

void Snippet::pointer(const std::string& name, const Storage& storage, int64_t moved_by) {
  launch.storages.push_back(storage);
  uint64_t address = storage.base + moved_by;
  parameter(".param .u64 " + name, &address, 8, 8);
  prologue_ += ".reg .b64 %" + name + "; ld.param.u64 %" + name + ", [" + name + "];\n";
}

void Snippet::tensor_map(const std::string& name, const TensorMapArguments& arguments) {
  parameter(".param .align 64 .b8 " + name + "[128]", encode_tensor_map(arguments).data(), 128, 64);
  prologue_ += ".reg .b64 %" + name + "; cvta.param.u64 %" + name + ", " + name + ";\n";
}

Outcome Snippet::run(const std::string& body) {
  std::string text =
      ".version 8.5\n.target sm_90a\n.address_size 64\n.file 1 \"kernel.py\"\n"
      ".extern .shared .align 1024 .b8 smem[];\n" +
      globals + "\n.visible .entry kernel(" + signature_ + ") " + directives +
      " {\n.reg .pred %p<32>; .reg .b16 %h<32>; .reg .b32 %r<32>, %t, %b, %s; .reg .f32 %f<32>;\n"
      ".reg .b64 %rd<32>; .reg .f64 %fd<32>;\n"
      "mov.u32 %t, %tid.x; mov.u32 %b, %ctaid.x; mov.u32 %s, smem;\n" +
      prologue_;
  std::istringstream lines(body);
  int number = 0;
  for (std::string line; std::getline(lines, line); ++number)
    text += ".loc 1 " + std::to_string(number) + " 0\n" + line + "\n";
  launch.parameters = parameters_;
  return Module(text + "}\n").launch("kernel", launch);
}

std::string Snippet::fault(const std::string& body) {
  std::optional<Fault> fault = run(body).fault;
  if (!fault) return "";
  std::ostringstream text;
  text << fault->message << " | line " << fault->source.line << " | block " << fault->block.x
       << ", thread " << fault->thread << "+" << fault->more_threads << " | " << fault->detail;
  for (const Note& note : fault->notes) text << " | line " << note.source.line << ": " << note.text;
  return text.str();
}

void expect_needed(Snippet& snippet, const std::string& body, const std::string& from,
                   const std::string& to, const std::string& report, std::span<uint32_t> memory) {
  for (uint64_t seed : {0, 1, 2, 3}) {
    snippet.launch.options.seed = seed;
    std::fill(memory.begin(), memory.end(), 0);
    EXPECT_EQ(snippet.fault(body), "") << "seed " << seed;
    std::fill(memory.begin(), memory.end(), 0);
    EXPECT_MENTIONS(snippet.fault(replaced(body, from, to)), report)
        << "seed " << seed << ", without " << from;
  }
}

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  EXPECT_MENTIONS(text, from);
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
  return text;
}

}  // namespace tegula::sim::test
