// Branches, calls and the ways a thread ends.
#include <algorithm>

#include "sim/instructions/families.hpp"
#include "sim/machine/cluster.hpp"

namespace tegula::sim {
namespace {

using enum Type;

constexpr uint32_t kLargestStack = 512 * 1024, kDeepestCall = 4096;

void branch(Warp& warp, const Instruction& instruction, Mask lanes) {
  warp.branch(lanes, instruction.target);
}

void decode_branch(Decoder& decoder) {
  decoder.ignore({"uni"});
  uint32_t label = decoder.label(decoder.next());
  Draft& draft = decoder.emit(branch, {}, {});
  draft.is_branch = true;
  draft.instruction.target = label;
}

void branch_if_index(Warp& warp, const Instruction& instruction, Mask lanes) {
  Mask taken = 0;
  for (uint32_t lane : each(lanes))
    if (warp[instruction.slots[0]][lane] == instruction.options<uint32_t>())
      taken |= lane_bit(lane);
  if (taken) warp.branch(taken, instruction.target);
}

void refuse_index(Warp& warp, const Instruction& instruction, Mask lanes) {
  warp.fail(FaultKind::bad_operand, lanes, {"an indexed branch has no such target"},
            {"index ", warp[instruction.slots[0]][first_lane(lanes)], " of ",
             instruction.options<uint32_t>()});
}

void decode_indexed_branch(Decoder& decoder) {
  decoder.ignore({"idx", "uni"});
  Slot index = decoder.input(u32);
  uint32_t count = 0;
  for (const Operand& target : decoder.branch_targets(decoder.next())) {
    Draft& draft = decoder.emit(branch_if_index, {}, {index}).with(count++);
    draft.is_branch = true;
    draft.instruction.target = decoder.label(target);
  }
  decoder.emit(refuse_index, {}, {index}).with(count);
}

void copy_parts(Warp& warp, uint32_t lane, uint32_t to, const std::vector<FramePart>& to_parts,
                uint32_t from, const std::vector<FramePart>& from_parts) {
  for (size_t i = 0; i < std::min(to_parts.size(), from_parts.size()); ++i)
    for (std::byte* memory : {warp.local(lane), warp.local(lane) + warp.local_to_doubt()})
      std::copy_n(memory + from + from_parts[i].offset,
                  std::min(to_parts[i].bytes, from_parts[i].bytes),
                  memory + to + to_parts[i].offset);
}

void enter(Warp& warp, uint32_t lane, const Call& call, const Function& callee,
           uint32_t allocated) {
  const Kernel& kernel = warp.grid.kernel;
  std::vector<Warp::Frame>& stack = warp.stacks[lane];
  uint32_t& frame = warp[kernel.frame_slot][lane];
  uint32_t outer = frame, inner = outer + kernel.functions.at(call.caller).frame_bytes + allocated;
  if (inner + callee.frame_bytes > kLargestStack || stack.size() >= kDeepestCall)
    warp.fail(FaultKind::out_of_bounds, lane_bit(lane), {"stack overflow in `", callee.name, "`"},
              {stack.size() + 1, " calls take ", inner + callee.frame_bytes,
               " bytes; the limits are ", kDeepestCall, " and ", kLargestStack});
  warp.grow_local(inner + callee.frame_bytes);
  // What an earlier call left in this frame is no value.
  std::fill_n(warp.local(lane) + warp.local_to_doubt() + inner, callee.frame_bytes, kUnwritten);
  copy_parts(warp, lane, inner, callee.parameters, outer, call.arguments);
  frame = inner;

  // A function's registers have one place, so only recursion has to save them.
  bool recursive = std::any_of(stack.rbegin(), stack.rend(),
                               [&](const auto& entry) { return entry.callee == &callee; });
  stack.push_back({&call, &callee, warp.next_pc(), outer});
  if (recursive)
    for (Slot slot = callee.first_slot; slot < callee.end_slot; ++slot)
      stack.back().saved.push_back(warp[slot][lane]);
}

void call(Warp& warp, const Instruction& instruction, Mask lanes) {
  const Kernel& kernel = warp.grid.kernel;
  const Call& site = kernel.calls[instruction.options<uint32_t>()];
  while (lanes) {
    uint64_t address = warp.wide(instruction.slots[0], first_lane(lanes)),
             number = address - kFunctionWindow;
    Mask same = 0;
    for (uint32_t lane : each(lanes))
      if (warp.wide(instruction.slots[0], lane) == address) same |= lane_bit(lane);
    auto callee = number > UINT32_MAX || number == kernel.number ? kernel.functions.end()
                                                                 : kernel.functions.find(number);
    if (callee == kernel.functions.end())
      warp.fail(FaultKind::bad_operand, same, {"call through a pointer to no function"},
                {"address ", Hex{address}});
    for (uint32_t lane : each(same))
      enter(warp, lane, site, callee->second, warp[instruction.slots[1]][lane]);
    warp.jump(same, callee->second.entry);
    lanes &= ~same;
  }
}

void leave(Warp& warp, const Instruction&, Mask lanes) {
  const Kernel& kernel = warp.grid.kernel;
  while (lanes) {
    uint32_t target = warp.stacks[first_lane(lanes)].back().return_pc;
    Mask same = 0;
    for (uint32_t lane : each(lanes)) {
      const Warp::Frame& top = warp.stacks[lane].back();
      if (top.return_pc != target) continue;
      same |= lane_bit(lane);
      uint32_t& frame = warp[kernel.frame_slot][lane];
      uint32_t inner = std::exchange(frame, top.outer);
      copy_parts(warp, lane, frame, top.call->results, inner, top.callee->results);
      for (size_t i = 0; i < top.saved.size(); ++i) {
        warp[top.callee->first_slot + i][lane] = top.saved[i];
        warp.doubts.clear(top.callee->first_slot + i, lane_bit(lane));
      }
      warp.stacks[lane].pop_back();
    }
    warp.jump(same, target);
    lanes &= ~same;
  }
}

std::vector<FramePart> take_frame_parts(Decoder& decoder) {
  std::vector<FramePart> parts;
  if (decoder.more() && decoder.peek().kind == Operand::list)
    for (const Operand& operand : decoder.next().items)
      parts.push_back(decoder.frame_part(operand));
  return parts;
}

void decode_call(Decoder& decoder) {
  decoder.ignore({"uni"});
  Call site{decoder.function_number(), take_frame_parts(decoder)};
  const Operand& callee = decoder.next();
  site.arguments = take_frame_parts(decoder);
  const syntax::Module& module = decoder.draft().module;
  auto callable = [&](uint32_t number) {
    return module.functions[number].defined && !module.functions[number].is_kernel;
  };
  if (decoder.register_type(callee)) {
    decoder.next();  // The prototype.
    decoder.need_every_function();
  } else if (auto found = module.function_numbers.find(callee.text);
             found != module.function_numbers.end() && callable(found->second)) {
    decoder.draft().need_function(found->second);
  } else if (decode_system_call(decoder, callee.text, site)) {
    return;
  } else {
    decoder.refuse({"needs `", callee.text.substr(0, 200), "`, which the module does not define"});
  }
  decoder.emit(call, {}, {decoder.input(callee, b64), decoder.allocated()})
      .touching(Instruction::Touch::calls)
      .with(static_cast<uint32_t>(decoder.kernel().calls.size()));
  decoder.kernel().calls.push_back(std::move(site));
}

struct Allocation {
  uint32_t function, alignment;
};

/// Outputs: the local address, and how far the frame has grown. Inputs: that again, and a size.
void allocate(Warp& warp, const Instruction& instruction, Mask lanes) {
  auto [function, alignment] = instruction.options<Allocation>();
  const Kernel& kernel = warp.grid.kernel;
  const Slots& slots = instruction.slots;
  for (uint32_t lane : each(lanes)) {
    uint32_t end = warp[kernel.frame_slot][lane] + kernel.functions.at(function).frame_bytes;
    uint64_t start = round_up(end + warp[slots[2]][lane], alignment),
             size = warp.wide(slots[3], lane);
    if (size > kLargestStack || start + size > kLargestStack)
      warp.fail(FaultKind::out_of_bounds, lane_bit(lane), {"stack overflow in an `alloca`"},
                {size, " bytes after ", start, "; the limit is ", kLargestStack});
    size = round_up(size, 16);
    warp.grow_local(start + size);
    std::fill_n(warp.local(lane) + warp.local_to_doubt() + start, size, kUnwritten);
    warp[slots[0]][lane] = start;
    warp[slots[1]][lane] = start + size - end;
  }
}

void decode_allocation(Decoder& decoder) {
  Type type = decoder.take_type({u64});
  Slot result = decoder.output(type), size = decoder.input(type), address = decoder.temporary();
  uint64_t alignment = decoder.more() ? decoder.literal() : 8;
  decoder.require(std::has_single_bit(alignment) && alignment <= kLargestStack);
  decoder.emit(allocate, {address, decoder.allocated()}, {decoder.allocated(), size})
      .with(Allocation{decoder.function_number(), std::max<uint32_t>(alignment, 16)});
  decoder.emit(copy_words, {result, result + 1}, {address, decoder.constant(0)});
}

/// What is saved is how far the frame has grown, since programs may only hand it back.
void decode_save_stack(Decoder& decoder) {
  Slot result = decoder.output(decoder.take_type({u64}));
  decoder.emit(copy_words, {result, result + 1}, {decoder.allocated(), decoder.constant(0)});
}

void restore_stack(Warp& warp, const Instruction& instruction, Mask lanes) {
  for (uint32_t lane : each(lanes)) {
    uint64_t saved = warp.wide(instruction.slots[1], lane);
    if (saved > kLargestStack || saved % 16 != 0)
      warp.fail(FaultKind::bad_operand, lane_bit(lane),
                {"`stackrestore` of a value that no `stacksave` gave"}, {Hex{saved}});
    warp[instruction.slots[0]][lane] = saved;
  }
}

void decode_restore_stack(Decoder& decoder) {
  decoder.emit(restore_stack, {decoder.allocated()}, {decoder.input(decoder.take_type({u64}))});
}

void end_threads(Warp& warp, const Instruction&, Mask lanes) { warp.exit(lanes); }

void decode_end(Decoder& decoder) {
  decoder.ignore({"uni"});
  decoder.emit(decoder.in_kernel() || decoder.opcode() == "exit" ? end_threads : leave, {}, {});
}

void trap(Warp& warp, const Instruction&, Mask lanes) {
  warp.fail(FaultKind::trap, lanes, {"the kernel trapped"});
}

void decode_trap(Decoder& decoder) { decoder.emit(trap, {}, {}); }

/// Instructions that matter only to speed, or to other grids, which never overlap here.
void decode_hint(Decoder& decoder) {
  decoder.ignore({"launch_dependents", "wait", "u32", "mask"});
  if (decoder.opcode() != "griddepcontrol") decoder.input(u32);
}

constexpr Family kFamilies[] = {
    {"bra", decode_branch},
    {"brx", decode_indexed_branch},
    {"call", decode_call},
    {"ret", decode_end},
    {"exit", decode_end},
    {"trap", decode_trap},
    {"brkpt", decode_trap},
    {"nanosleep", decode_hint},
    {"griddepcontrol", decode_hint},
    {"pmevent", decode_hint},
    {"alloca", decode_allocation},
    {"stacksave", decode_save_stack},
    {"stackrestore", decode_restore_stack},
};

}  // namespace

Families control_families() { return kFamilies; }

}  // namespace tegula::sim
