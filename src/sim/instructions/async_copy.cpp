// cp.async, plain bulk copies, their groups, and asynchronous stores.
#include "sim/instructions/bulk.hpp"
#include "sim/report/meter.hpp"
#include "sim/tensor_map.hpp"

namespace tegula::sim {
namespace {

using enum Type;

struct Copy {
  uint32_t bytes;
  Traffic traffic;
};

void copy(Warp& warp, const Instruction& instruction, Mask lanes) {
  const Slot *to = instruction.inputs(), *from = to + kAddressSlots;
  const Lanes& sizes = warp[from[kAddressSlots]];
  auto [bytes, traffic] = instruction.options<Copy>();
  Mask whole = 0;
  for (uint32_t lane : each(lanes)) {
    if (sizes[lane] > bytes)
      warp.fail(FaultKind::bad_operand, lane_bit(lane),
                {"the source of a cp.async is larger than the copy"},
                {sizes[lane], " bytes of ", bytes});
    if (sizes[lane] == bytes) whole |= lane_bit(lane);
  }
  Located targets = locate(warp, lanes, to, {Space::shared, Use::write, bytes, bytes});
  Actor actor{warp.copies.agent(), warp.copies.issue()};
  Payload payload;
  Located sources =
      whole ? locate(warp, whole, from, {Space::global, Use::read, bytes, bytes}) : Located{};
  read_lanes(warp, whole, sources, bytes, actor, payload);
  for (uint32_t lane : each(lanes & ~whole)) {
    std::memset(payload.data[lane], 0, sizeof payload.data[lane]);
    std::memset(payload.doubt[lane], 0, sizeof payload.doubt[lane]);
    if (sizes[lane] == 0) continue;
    Place source = locate(warp, lane, pointer(warp, from, lane),
                          {Space::global, Use::read, sizes[lane], bytes});
    sources.hosts[lane] = source.host;
    Transfer reader(warp, actor);
    if (reader.read(lane, source, source.host, sizes[lane], payload.data[lane],
                    payload.doubt[lane]))
      payload.doubtful |= lane_bit(lane);
    reader.finish();
  }
  if (Meter* meter = warp.grid.meter)
    meter->count_copy(warp, traffic, lanes, targets.hosts, sources.hosts, bytes, sizes);
  write_lanes(warp, lanes, targets, bytes, actor, payload);
}

void decode_copy(Decoder& decoder) {
  bool only_16 = decoder.has("cg");
  decoder.require(only_16 || decoder.has("ca"));
  decoder.take_cache_hints();
  decoder.require(decoder.take_space() == Space::shared && decoder.take_space() == Space::global);
  Address to = decoder.address(Space::shared), from = decoder.address(Space::global);
  uint64_t bytes = decoder.literal();
  if (bytes != 16 && (only_16 || (bytes != 4 && bytes != 8)))
    decoder.refuse({"cannot copy ", bytes, " bytes"});
  Slot size = decoder.constant(bytes);
  if (decoder.more()) {
    size = decoder.register_type(decoder.peek()) == pred
               ? decoder.compute(select_handler(b32), b32,
                                 {decoder.constant(0), size, decoder.input(pred)})
               : decoder.input(u32);
  }
  decoder.emit_access(copy, {}, {to, from}, {size})
      .with(Copy{static_cast<uint32_t>(bytes),
                 only_16 ? Traffic::copy_l2 : Traffic::copy_all_levels});
}

struct Group {
  bool bulk;
  uint32_t left_pending = 0;
  bool only_reads = false;
};

void commit(Warp& warp, const Instruction& instruction, Mask lanes) {
  if (!instruction.options<Group>().bulk) return warp.copies.commit(lanes);
  warp.map_reads.commit(lanes);
  warp.bulk_reads.commit(lanes);
  warp.bulk_writes.commit(lanes);
}

void wait(Warp& warp, const Instruction& instruction, Mask lanes) {
  auto [bulk, left_pending, only_reads] = instruction.options<Group>();
  (bulk ? warp.bulk_reads : warp.copies).wait(warp, lanes, left_pending);
  if (bulk) warp.map_reads.wait(warp, lanes, left_pending);
  if (bulk && !only_reads) warp.bulk_writes.wait(warp, lanes, left_pending);
}

bool decode_group(Decoder& decoder, bool bulk) {
  int kind = decoder.take_one_of({"commit_group", "wait_group", "wait_all"});
  if (kind < 0) return false;
  Group group{bulk, kind == 1 ? static_cast<uint32_t>(decoder.literal()) : 0,
              bulk && decoder.take("read")};
  if (kind != 1) decoder.emit(commit, {}, {}).with(group);
  if (kind != 0) decoder.emit(wait, {}, {}).with(group);
  return true;
}

void copy_bulk(Warp& warp, const Instruction& instruction, Mask lanes) {
  auto options = instruction.options<BulkOptions>();
  const Slot* inputs = instruction.inputs();
  for (uint32_t lane : each(lanes)) {
    uint32_t bytes = warp[inputs[kBulkRest]][lane];
    if (bytes % 16 != 0)
      warp.fail(FaultKind::misaligned, lane_bit(lane),
                {"the size of a bulk copy is not a multiple of 16"}, {bytes, " bytes"});
    if (options.to != Space::global) {
      Place from = locate(warp, lane, pointer(warp, inputs + kBulkFrom, lane),
                          {options.from, Use::read, bytes, 16});
      copy_to_shared(
          warp, instruction, lane, {bytes, 16}, [&](Transfer& reader, Cargo& cargo, uint32_t) {
            cargo.doubtful = reader.read(lane, from, from.host, bytes, cargo.data, cargo.doubt);
          });
      continue;
    }
    Place to = locate(warp, lane, pointer(warp, inputs + kBulkTo, lane),
                      {Space::global, Use::write, bytes, 16});
    Cargo cargo = fetch_from_shared(warp, instruction, lane, {bytes, 16}).first;
    Transfer writer(warp, bulk_writer(warp, options.apply));
    writer.deliver(lane, to, bytes, cargo.data, cargo.doubtful ? cargo.doubt : nullptr,
                   {options.apply, options.element_bytes});
    writer.finish();
  }
}

void decode_bulk(Decoder& decoder, bool reduces) {
  decoder.require_architecture(90);
  if (decoder.take("prefetch")) {
    decoder.ignore(
        {"tensor", "1d", "2d", "3d", "4d", "5d", "L2", "global", "tile", "L2::cache_hint"});
    while (decoder.more()) decoder.next();
    return;
  }
  if (decoder.take("tensor")) return decode_tensor_copy(decoder, reduces);
  BulkOptions options = take_bulk_options(decoder);
  if (reduces) {
    Combiner combiner = take_combiner(decoder).first;
    options.apply = combiner.apply;
    options.element_bytes = combiner.bytes;
    decoder.kernel().blocks_communicate |= options.to == Space::global;
  }
  Address to = decoder.address(options.to), from = decoder.address(options.from);
  emit_bulk(decoder, copy_bulk, options, to, from, {decoder.input(u32)});
}

void decode_any_copy(Decoder& decoder) {
  bool reduces = decoder.take("reduce");
  decoder.require(decoder.take("async"));
  decoder.kernel().has_async = true;
  bool bulk = decoder.take("bulk");
  if (decode_group(decoder, bulk)) return;
  if (bulk) return decode_bulk(decoder, reduces);
  decoder.require(!reduces);
  if (decoder.take("mbarrier")) return decode_copy_arrival(decoder);
  decode_copy(decoder);
}

void store(Warp& warp, const Instruction& instruction, Mask lanes) {
  std::span<const Slot> words = instruction.read().subspan(kBulkRest);
  auto bytes = static_cast<uint32_t>(4 * words.size());
  for (uint32_t lane : each(lanes)) {
    copy_to_shared(warp, instruction, lane, {bytes, bytes}, [&](Transfer&, Cargo& cargo, uint32_t) {
      for (size_t i = 0; i < words.size(); ++i) {
        uint32_t doubt = warp.doubts.bits(words[i], lane);
        std::memcpy(cargo.data + 4 * i, &warp[words[i]][lane], 4);
        std::memcpy(cargo.doubt + 4 * i, &doubt, 4);
      }
      cargo.doubtful = true;
    });
  }
}

/// Calls `visit(place, offset in the box, bytes)` for each stretch that a copy touches.
template <class Visit>
void for_each_run(const Box& box, const Place& start, Visit visit) {
  if (box.pitch == box.row_bytes) return visit(start, 0, box.bytes);
  Place run = start;
  for (uint32_t at = 0; at < box.bytes; at += 16, run.host += 16, run.offset += 16)
    if (swizzled(run.offset, box.pitch) % box.pitch < box.row_bytes) visit(run, at, 16);
}

constexpr Family kFamilies[] = {{"cp", decode_any_copy}};

}  // namespace

BulkOptions take_bulk_options(Decoder& decoder) {
  decoder.take_cache_hints();
  BulkOptions options{.to = decoder.take_space(),
                      .from = decoder.take_space(),
                      .multicast = decoder.take("multicast::cluster")};
  if (options.to == Space::global)
    decoder.require(options.from == Space::shared && !options.multicast &&
                    decoder.take("bulk_group"));
  else
    decoder.require((options.to == Space::shared || options.to == Space::cluster) &&
                    (options.from == Space::global || options.from == Space::shared) &&
                    decoder.take("mbarrier::complete_tx::bytes"));
  return options;
}

void emit_bulk(Decoder& decoder, Handler handler, const BulkOptions& options, const Address& to,
               const Address& from, Slots rest) {
  Address mbarrier = options.to == Space::global ? from : decoder.address(options.to);
  rest.insert(rest.begin(), options.multicast ? decoder.input(b16) : decoder.constant(0));
  decoder.emit_access(handler, {}, {to, from, mbarrier}, rest).with(options);
}

Cargo::Cargo(Warp& warp, uint32_t bytes) : bytes(bytes) {
  std::vector<std::byte>& scratch = warp.cluster.scratch;
  if (scratch.size() <= 2 * bytes) scratch.resize(2 * bytes + 1);
  data = scratch.data();
  doubt = data + bytes;
  std::memset(doubt, 0, bytes);
}

void copy_to_shared(Warp& warp, const Instruction& instruction, uint32_t lane, const Box& box,
                    const std::function<void(Transfer&, Cargo&, uint32_t)>& fetch) {
  auto [bytes, alignment] = std::pair(box.bytes, box.alignment);
  auto options = instruction.options<BulkOptions>();
  const Slot* inputs = instruction.inputs();
  Place to = locate(warp, lane, pointer(warp, inputs + kBulkTo, lane),
                    {options.to, Use::write, bytes, alignment});
  Place signal =
      locate_mbarrier_place(warp, lane, pointer(warp, inputs + kBulkMbarrier, lane), options.to);
  if (!to.block || (!options.multicast && to.block != signal.block))
    warp.fail(FaultKind::bad_operand, lane_bit(lane),
              {"a copy's mbarrier is not in the shared memory that it writes"});

  Cargo cargo(warp, bytes);
  auto [reading_agent, reading_time] = signal.block->issue_for_mbarrier(signal.offset);
  Transfer reader(warp, {reading_agent, reading_time, Strength::weak, true, true});
  fetch(reader, cargo, to.offset);
  reader.finish();

  uint32_t ranks =
      options.multicast ? warp[inputs[kBulkMask]][lane] & 0xFFFF : 1u << to.block->rank;
  for (uint32_t rank : each(ranks)) {
    Place place =
        locate(warp, lane, {shared_address(rank, to.offset)}, {Space::cluster, Use::write, bytes});
    Mbarrier& mbarrier =
        locate_mbarrier(warp, lane, {shared_address(rank, signal.offset)}, Space::cluster);
    if (place.block != &warp.block) place.block->visits.last_copy = place.block->visits.count;
    auto [agent, time] = place.block->issue_for_mbarrier(signal.offset);
    Transfer writer(warp,
                    {agent, time, options.apply ? Strength::cluster : Strength::weak, true, true});
    uint32_t sent = 0;
    for_each_run(box, place, [&](const Place& run, uint32_t at, uint32_t length) {
      writer.deliver(lane, run, length, cargo.data + at,
                     cargo.doubtful ? cargo.doubt + at : nullptr,
                     {options.apply, options.element_bytes});
      sent += length;
    });
    writer.finish();
    warp.order.release(lane_bit(lane), mbarrier.open.clock);
    mbarrier.open.clock.learn(reading_agent, {reading_time});
    mbarrier.open.clock.learn(agent, {time});
    mbarrier.open.clock.learn(warp.map_reads.agent(), {warp.map_reads.issued()});
    ++mbarrier.open.copies;
    mbarrier.last_copy = &instruction;
    mbarrier.expect_bytes(warp, lane, -int64_t{sent});
  }
}

std::pair<Cargo, uint32_t> fetch_from_shared(Warp& warp, const Instruction& instruction,
                                             uint32_t lane, const Box& box) {
  auto [bytes, alignment] = std::pair(box.bytes, box.alignment);
  Place from = locate(warp, lane, pointer(warp, instruction.inputs() + kBulkFrom, lane),
                      {Space::shared, Use::read, bytes, alignment});
  Cargo cargo(warp, bytes);
  Transfer reader(warp, {warp.bulk_reads.agent(), warp.bulk_reads.issue(), Strength::weak, true});
  for_each_run(box, from, [&](const Place& run, uint32_t at, uint32_t length) {
    cargo.doubtful |= reader.read(lane, run, run.host, length, cargo.data + at, cargo.doubt + at);
  });
  reader.finish();
  return {cargo, from.offset};
}

Actor bulk_writer(Warp& warp, bool reduces) {
  return {warp.bulk_writes.agent(), warp.bulk_writes.issue(),
          reduces ? Strength::grid : Strength::weak, true};
}

void decode_async_store(Decoder& decoder) {
  decoder.require_architecture(90);
  decoder.kernel().has_async = true;
  decoder.take_ordering();
  decoder.require(decoder.take("mbarrier::complete_tx::bytes"));
  BulkOptions options{.to = decoder.take_space()};
  uint32_t count = decoder.take_vector();
  auto [combiner, type] = decoder.opcode() == "red" ? take_combiner(decoder)
                                                    : std::pair{Combiner{}, decoder.take_type()};
  decoder.require(options.to != Space::global && bits_of(type) >= 32 &&
                  count * bytes_of(type) <= 16);
  options.apply = combiner.apply;
  options.element_bytes = combiner.bytes;
  Address to = decoder.address(options.to);
  emit_bulk(decoder, store, options, to, to, decoder.inputs(decoder.next(), type, count));
  decoder.last().carrying_data();
}

Families async_copy_families() { return kFamilies; }

}  // namespace tegula::sim
