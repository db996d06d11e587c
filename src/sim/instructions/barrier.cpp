// Block and cluster barriers, and fences.
#include "sim/instructions/families.hpp"
#include "sim/machine/map_fences.hpp"
#include "sim/tensor_map.hpp"

namespace tegula::sim {
namespace {

using enum Type;

void arrive(Warp& warp, const Instruction& instruction, Mask lanes) {
  auto arrival = instruction.options<Block::Arrival>();
  if (!arrival.waits) lanes = warp.gather(lanes);
  const Slots& slots = instruction.slots;
  while (lanes) {
    uint32_t leader = first_lane(lanes), number = warp[slots[0]][leader];
    Mask same = same_as(warp[slots[0]], leader);
    warp.block.arrive(warp, lanes & same, number, warp[slots[1]][leader], mask_of(warp[slots[2]]),
                      arrival);
    lanes &= ~same;
  }
}

void read_reduction(Warp& warp, const Instruction& instruction, Mask lanes) {
  uint32_t results[] = {warp.barrier_yes, warp.barrier_yes == warp.barrier_votes,
                        warp.barrier_yes != 0};
  warp.fill(instruction.slots[0], results[instruction.options<int>()], lanes);
}

void decode_reduction(Decoder& decoder, bool aligned) {
  int operation = decoder.need_one_of({"popc", "and", "or"});
  Slot result = decoder.output(decoder.take_type({operation == 0 ? u32 : pred})),
       number = decoder.input(u32);
  const Operand& second = decoder.next();
  bool counted = decoder.more();
  Slot threads = counted ? decoder.input(second, u32) : decoder.constant(0);
  decoder
      .emit(arrive, {}, {number, threads, decoder.input(counted ? decoder.next() : second, pred)})
      .touching(Instruction::Touch::meets)
      .with(Block::Arrival{true, aligned});
  decoder.emit(read_reduction, {result}, {}).with(operation);
}

void arrive_in_cluster(Warp& warp, const Instruction& instruction, Mask lanes) {
  warp.cluster.arrive(warp, lanes, instruction.options<Ordering>());
}
void wait_in_cluster(Warp& warp, const Instruction&, Mask lanes) { warp.cluster.wait(warp, lanes); }

void pass_cluster_barrier(Warp& warp, const Instruction&, Mask lanes) {
  warp.order.acquire(lanes, warp.cluster.barrier_clock());
  warp.order.acquire(lanes, warp.block.fenced_arrivals);
}

void decode_barrier(Decoder& decoder) {
  if (decoder.take("warp")) return decode_warp_barrier(decoder);
  bool aligned = decoder.take("aligned") || decoder.opcode() == "bar";
  decoder.ignore({"cta"});
  if (decoder.take("cluster")) {
    decoder.require_architecture(90);
    Ordering ordering = decoder.take_ordering({.releases = true});
    bool waits = decoder.need_one_of({"arrive", "wait"});
    if (waits) decoder.emit(wait_in_cluster, {}, {});
    decoder.emit(waits ? pass_cluster_barrier : arrive_in_cluster, {}, {}).with(ordering);
    return;
  }
  if (decoder.take("red")) return decode_reduction(decoder, aligned);
  bool waits = decoder.need_one_of({"arrive", "sync"});
  Slot number = decoder.input(u32);
  Slot threads = decoder.more() || !waits ? decoder.input(u32) : decoder.constant(0);
  decoder.emit(arrive, {}, {number, threads, decoder.constant(0)})
      .touching(Instruction::Touch::meets)
      .with(Block::Arrival{waits, aligned});
}

void fence(Warp& warp, const Instruction& instruction, Mask lanes) {
  warp.order.fence(lanes, instruction.options<Ordering>());
}

void fence_async_proxy(Warp& warp, const Instruction& instruction, Mask lanes) {
  warp.order.proxy_fence(lanes, instruction.options<Space>());
}

void fence_written_maps(Warp& warp, const Instruction&, Mask lanes) { release_maps(warp, lanes); }

void fence_map_for_use(Warp& warp, const Instruction& instruction, Mask lanes) {
  const Slot* address = instruction.inputs();
  while (lanes) {
    uint32_t leader = first_lane(lanes);
    Mask same = lanes & same_as(warp[address[kAddressLow]], leader);
    acquire_map(warp, same,
                locate(warp, leader, pointer(warp, address, leader),
                       {Space::generic, Use::read, sizeof(TensorMap)}));
    lanes &= ~same;
  }
}

void decode_fence(Decoder& decoder) {
  Ordering ordering = decoder.take_ordering({true, true, true, Scope::grid});
  decoder.ignore({"gl", "sync_restrict::shared::cta", "sync_restrict::shared::cluster"});
  if (decoder.take("mbarrier_init")) return;  // The cluster barrier that must follow does its work.
  if (!decoder.take("proxy")) {
    decoder.emit(fence, {}, {}).with(ordering);
    return;
  }
  if (decoder.take("alias")) return;
  if (decoder.take("tensormap::generic")) {
    if (decoder.more()) {
      Address map = decoder.address(Space::generic);
      decoder.require(decoder.literal() == sizeof(TensorMap));
      decoder.emit_access(fence_map_for_use, {}, {map}).touching(Instruction::Touch::nothing);
    } else {
      decoder.emit(fence_written_maps, {}, {});
    }
    return;
  }
  decoder.need_one_of({"async", "async::generic"});
  Space space = decoder.take_space();
  decoder.emit(fence_async_proxy, {}, {}).with(space);
}

void converge(Warp& warp, const Instruction&, Mask lanes) { warp.gather(lanes); }

void decode_register_limit(Decoder& decoder) {
  decoder.require_architecture(90);
  decoder.need_one_of({"inc", "dec"});
  decoder.ignore({"sync", "aligned", "u32"});
  uint64_t count = decoder.literal();
  if (count < 24 || count > 256 || count % 8 != 0)
    decoder.refuse({"needs a multiple of 8 from 24 to 256, not ", count});
  decoder.emit(converge, {}, {});
}

constexpr Family kFamilies[] = {{"bar", decode_barrier},
                                {"barrier", decode_barrier},
                                {"fence", decode_fence},
                                {"membar", decode_fence},
                                {"setmaxnreg", decode_register_limit}};

}  // namespace

Families barrier_families() { return kFamilies; }

}  // namespace tegula::sim
