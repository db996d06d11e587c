// The functions that nvcc and Triton expect of the GPU's runtime: vprintf and __assertfail.
#include <algorithm>
#include <cstdio>

#include "sim/instructions/families.hpp"
#include "sim/machine/transfer.hpp"

namespace tegula::sim {
namespace {

constexpr size_t kMostPrinted = 1 << 20;  ///< Bytes for each cluster; a GPU's buffer is this size.
constexpr int64_t kWidestField = 4096;

/// One lane's view of a call.
class Caller {
 public:
  Caller(Warp& warp, const Instruction& instruction, uint32_t lane)
      : warp_(warp),
        lane_(lane),
        call_(warp.grid.kernel.calls[instruction.options<uint32_t>()]),
        frame_(warp.local(lane) + warp[warp.grid.kernel.frame_slot][lane]) {}

  uint64_t argument(size_t number) const {
    uint64_t value = 0;
    std::memcpy(&value, frame_ + call_.arguments[number].offset,
                std::min(call_.arguments[number].bytes, 8u));
    return value;
  }

  void give(uint32_t value) const {
    for (FramePart part : call_.results) {
      std::memcpy(frame_ + part.offset, &value, std::min(part.bytes, 4u));
      std::memset(frame_ + warp_.local_to_doubt() + part.offset, 0, part.bytes);
    }
  }

  uint64_t read(uint64_t address, uint32_t bytes) const {
    uint64_t value = 0;
    std::byte doubt[sizeof value];
    Place place = locate(warp_, lane_, {address}, {Space::generic, Use::read, bytes});
    Transfer reader(warp_, Actor::thread(warp_));
    bool undefined =
        reader.read(lane_, place, place.host, bytes, reinterpret_cast<std::byte*>(&value), doubt);
    reader.finish();
    if (undefined && warp_.judge(FaultKind::undefined_value) != Verdict::ignore)
      warp_.report(warp_.doubts.describe(warp_, lane_bit(lane_), "is printed"));
    return value;
  }

  std::string text(uint64_t address, size_t most = SIZE_MAX) const {
    if (address == 0) return "(null)";
    std::string result;
    while (uint64_t letter = result.size() < most ? read(address++, 1) : 0)
      result += static_cast<char>(letter);
    return result;
  }

 private:
  Warp& warp_;
  uint32_t lane_;
  const Call& call_;
  std::byte* frame_;
};

/// Formats as C does, rebuilding each conversion so that the host's printf sees only known ones.
class Formatter {
 public:
  explicit Formatter(const Caller& caller)
      : caller_(caller), format_(caller.text(caller.argument(0))), values_(caller.argument(1)) {}

  std::string run() {
    while (at_ < format_.size()) {
      if (format_[at_++] == '%')
        conversion();
      else
        result_ += format_[at_ - 1];
    }
    caller_.give(taken_);
    return std::move(result_);
  }

 private:
  bool at_one_of(std::string_view letters) const {
    return at_ < format_.size() && letters.find(format_[at_]) != std::string_view::npos;
  }

  uint64_t value(uint32_t bytes) {
    ++taken_;
    values_ = round_up(values_, bytes) + bytes;
    return caller_.read(values_ - bytes, bytes);
  }

  int number() {
    int64_t result = 0;
    if (at_one_of("*")) {
      ++at_;
      result = static_cast<int32_t>(value(4));
    }
    while (at_one_of("0123456789"))
      result = std::clamp(result * 10 + (format_[at_++] - '0'), -kWidestField, kWidestField);
    return static_cast<int>(std::clamp(result, -kWidestField, kWidestField));
  }

  void conversion() {
    size_t start = at_ - 1;
    std::string pattern = "%";
    while (at_one_of("-+ #0")) pattern += format_[at_++];
    int width = number(), precision = -1;
    if (at_one_of(".")) {
      ++at_;
      precision = number();
    }
    uint32_t bits = 32;
    while (at_one_of("hlzjt")) bits = format_[at_++] == 'h' ? std::max(bits / 2, 8u) : 64;
    auto append = [&](std::string_view ending, auto argument) {
      pattern.append("*.*").append(ending);
      std::string text(std::snprintf(nullptr, 0, pattern.c_str(), width, precision, argument),
                       '\0');
      std::snprintf(text.data(), text.size() + 1, pattern.c_str(), width, precision, argument);
      result_ += text;
    };
    std::string letter = format_.substr(at_, 1);
    auto integer = [&] { return value(bits == 64 ? 8 : 4) << (64 - bits); };
    if (at_one_of("di"))
      append("lld", static_cast<long long>(integer()) >> (64 - bits));
    else if (at_one_of("ouxX"))
      append("ll" + letter, static_cast<unsigned long long>(integer() >> (64 - bits)));
    else if (at_one_of("eEfFgGaA"))
      append(letter, std::bit_cast<double>(value(8)));
    else if (at_one_of("c"))
      append("c", static_cast<int>(value(4)));
    else if (at_one_of("s"))
      append("s", caller_.text(value(8), precision < 0 ? SIZE_MAX : precision).c_str());
    else if (at_one_of("p"))
      append("s", join({Hex{value(8)}}).c_str());
    else
      result_ += letter == "%" ? letter : format_.substr(start, at_ + 1 - start);
    ++at_;
  }

  const Caller& caller_;
  std::string format_, result_;
  uint64_t values_;
  size_t at_ = 0;
  uint32_t taken_ = 0;
};

void print(Warp& warp, const Instruction& instruction, Mask lanes) {
  std::string& printed = warp.cluster.printed;
  for (uint32_t lane : each(lanes)) {
    Caller caller(warp, instruction, lane);
    std::string text = Formatter(caller).run();
    if (printed.size() >= kMostPrinted) continue;
    printed += text;
    if (printed.size() >= kMostPrinted)
      printed += "\n[the rest of this block's output was dropped]\n";
  }
}

void fail_assertion(Warp& warp, const Instruction& instruction, Mask lanes) {
  Caller caller(warp, instruction, first_lane(lanes));
  Fault fault =
      warp.describe(FaultKind::trap, lanes, "assertion failed: " + caller.text(caller.argument(0)));
  fault.source = {caller.text(caller.argument(1)), static_cast<uint32_t>(caller.argument(2)), 0,
                  fault.source.ptx_line};
  throw std::move(fault);
}

struct SystemCall {
  std::string_view name;
  size_t arguments;
  Handler handler;
};

constexpr SystemCall kSystemCalls[] = {{"vprintf", 2, print}, {"__assertfail", 5, fail_assertion}};

}  // namespace

bool decode_system_call(Decoder& decoder, std::string_view name, const Call& call) {
  for (const SystemCall& entry : kSystemCalls) {
    if (entry.name != name || entry.arguments != call.arguments.size()) continue;
    decoder.emit(entry.handler, {}, {}).with(static_cast<uint32_t>(decoder.kernel().calls.size()));
    decoder.kernel().calls.push_back(call);
    return true;
  }
  return false;
}

}  // namespace tegula::sim
