#include "sim/harness.hpp"
#include "sim/text.hpp"

namespace tegula::sim::test {
namespace {

/// Thread 0 sets up an mbarrier at %s + 2048, as %r30. These are lines 0 and 1.
std::string with_mbarrier(int count, const std::string& body) {
  return "setp.eq.u32 %p30, %t, 0; add.u32 %r30, %s, 2048;\n@%p30 mbarrier.init.shared.b64 "
         "[%r30], " +
         std::to_string(count) + "; barrier.cluster.arrive; barrier.cluster.wait;" + body;
}
const std::string kWait = "w: mbarrier.try_wait.parity.shared.b64 %p31, [%r30], 0; @!%p31 bra w;";

TEST(AsyncCopy, GroupsCompleteByAgeAndShortSourcesFillWithZeros) {
  Snippet snippet(4);
  snippet.iota<uint32_t>("in", 14);
  auto out = snippet.array<uint32_t>("out", 16);
  const std::string body =
      R"(mad.lo.u32 %r0, %t, 16, %s; mad.wide.u32 %rd0, %t, 16, %in; setp.eq.u32 %p0, %t, 3; selp.u32 %r1, 8, 16, %p0;
    cp.async.cg.shared.global [%r0], [%rd0], 16, %r1; cp.async.commit_group;
    cp.async.ca.shared.global [%r0 + 64], [%rd0 + 4096], 4, 0; cp.async.commit_group;
    cp.async.wait_group 1;
    ld.shared.v4.u32 {%r2, %r3, %r4, %r5}, [%r0]; mad.wide.u32 %rd1, %t, 16, %out; st.v4.u32 [%rd1], {%r2, %r3, %r4, %r5};)";
  EXPECT_EQ(snippet.fault(body), "");
  for (uint32_t i = 0; i < 16; ++i) EXPECT_EQ(out[i], i < 14 ? i : 0);
  EXPECT_EQ(
      snippet.fault(replaced(body, "wait_group 1", "wait_group 2")),
      "read of shared memory that a cp.async may still be writing | line 4 | block 0, thread 0+3 | "
      "byte 0 of `smem` | "
      "line 1: block (0, 0, 0), thread 0 issued the cp.async here; no wait for it is ordered "
      "before this access");
  EXPECT_MENTIONS(snippet.fault(replaced(body, "16, %r1", "16")), "read past the end of `in`");
}

TEST(AsyncCopy, AWaitCoversOnlyItsOwnThreadsCopies) {
  Snippet snippet(64);
  snippet.iota<uint32_t>("in", 64);
  auto out = snippet.array<uint32_t>("out", 1);
  const std::string copy =
      "\nmad.lo.u32 %r0, %t, 4, %s; mad.wide.u32 %rd0, %t, 4, %in; cp.async.ca.shared.global "
      "[%r0], [%rd0], 4;";
  const std::string use = "ld.shared.u32 %r1, [%s + 252]; red.add.u32 [%out], %r1;";
  EXPECT_MENTIONS(snippet.fault(copy + "cp.async.wait_all; ld.shared.u32 %r1, [%s];"),
                  "may still be writing");
  EXPECT_EQ(snippet.fault(copy + "cp.async.wait_all; bar.sync 0;" + use), "");
  EXPECT_EQ(snippet.fault(with_mbarrier(
                64, copy + "cp.async.mbarrier.arrive.noinc.shared.b64 [%r30];" + kWait + use)),
            "");
  EXPECT_EQ(snippet.fault(with_mbarrier(64, copy +
                                                "cp.async.mbarrier.arrive.shared.b64 [%r30];"
                                                "mbarrier.arrive.shared.b64 _, [%r30];" +
                                                kWait + use)),
            "");
  EXPECT_EQ(out[0], 3u * 64 * 63);
}

const std::string kRoundTrip = with_mbarrier(1, R"(
    @%p30 mbarrier.arrive.expect_tx.shared.b64 _, [%r30], 128;
    @%p30 cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%s], [%in], 128, [%r30];
    )" + kWait + R"(
    mad.lo.u32 %r0, %t, 4, %s; ld.shared.u32 %r1, [%r0]; add.u32 %r1, %r1, 100; st.shared.u32 [%r0], %r1;
    fence.proxy.async; bar.sync 0;
    @%p30 cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 [%in], [%s], 128; cp.async.bulk.commit_group;
    cp.async.bulk.wait_group.read 0; bar.sync 0;
    st.shared.u32 [%r0], 0;)");

TEST(BulkCopy, EachMissingPieceOfARoundTripIsReported) {
  Snippet snippet;
  auto in = snippet.iota<uint32_t>("in", 32);
  EXPECT_EQ(snippet.fault(kRoundTrip), "");
  for (uint32_t i = 0; i < 32; ++i) EXPECT_EQ(in[i], 2 * i + 100);
  const std::array<std::string, 3> kPlanted[] = {
      {kWait, "", "read of shared memory that a bulk copy may still be writing | line 5"},
      {"fence.proxy.async;", "", "no fence.proxy.async after it | line 7"},
      {"cp.async.bulk.wait_group.read 0;", "",
       "write to shared memory that a bulk copy may still be reading | line 9"},
      {"[%r30], 128", "[%r30], 64", "phase 0 expects 64 bytes and is sent 128"},
      {"[%r30], 128", "[%r30], 192", "lacks 64 of 192 transaction bytes"},
      {"@%p30 mbarrier.init.shared.b64 [%r30], 1;", "", "may not have been initialised"},
      {"@%p30 mbarrier.arrive", "mbarrier.arrive", "more arrivals than the mbarrier expects"}};
  for (const auto& [from, to, expected] : kPlanted)
    EXPECT_MENTIONS(snippet.fault(replaced(kRoundTrip, from, to)), expected);
}

TEST(BulkCopy, MulticastsAndRemoteStoresSignalTheirDestination) {
  Snippet snippet(1, 2);
  snippet.launch.cluster = Dim3{2};
  snippet.iota<uint32_t>("in", 4);
  auto out = snippet.array<uint32_t>("out", 2);
  const std::string body = with_mbarrier(
      1,
      R"(
    mbarrier.arrive.expect_tx.shared.b64 _, [%r30], 20; setp.eq.u32 %p0, %b, 1;
    @%p0 cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%s], [%in], 16, [%r30], 3;
    xor.b32 %r0, %b, 1; mapa.shared::cluster.u32 %r1, %s, %r0;
    st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.u32 [%r1 + 16], %b, [%r1 + 2048];
    )" + kWait +
          R"(ld.shared.u32 %r2, [%s + 12]; ld.shared.u32 %r3, [%s + 16]; mad.lo.u32 %r2, %r2, 10, %r3;
    mad.wide.u32 %rd0, %b, 4, %out; st.u32 [%rd0], %r2;)");
  EXPECT_EQ(snippet.fault(body), "");
  EXPECT_EQ(std::pair(out[0], out[1]), std::pair(31u, 30u));
  EXPECT_MENTIONS(
      snippet.fault(replaced(body, kWait, "barrier.cluster.arrive; barrier.cluster.wait; exit;")),
      "a block exits while another may still reach into");
}

TEST(BulkCopy, ABlockWaitsForItsOwnLoadsBeforeItExits) {
  Snippet snippet(1);
  snippet.iota<uint32_t>("in", 4);
  const std::string copy = "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes ";
  const std::string body = with_mbarrier(1, "mbarrier.arrive.expect_tx.shared.b64 _, [%r30], 32;" +
                                                copy + "[%s], [%in], 16, [%r30];" + copy +
                                                "[%s + 16], [%in], 16, [%r30];" + kWait);
  expect_needed(snippet, body, kWait, "", "exits while a copy may still be writing");
  expect_needed(snippet, body, "[%r30], 32", "[%r30], 16", "fewer transaction bytes were expected");
}

TEST(BulkCopy, AProxyFenceMayBeInEitherClusterButMustCoverGlobalMemory) {
  Snippet snippet(1, 2);
  auto data = snippet.array<uint32_t>("data", 8);
  const std::string body = with_mbarrier(1, R"(setp.eq.u32 %p0, %b, 0; @%p0 bra receive;
    st.v2.u64 [%data], {1, 2}; SENDER st.release.gpu.u32 [%data + 16], 1; exit;
    receive: ld.acquire.gpu.u32 %r0, [%data + 16]; setp.eq.u32 %p0, %r0, 0; @%p0 bra receive; RECEIVER
    mbarrier.arrive.expect_tx.shared.b64 _, [%r30], 16;
    cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%s], [%data], 16, [%r30];)" +
                                                kWait);
  const std::string fence = "fence.proxy.async.global;";
  for (auto [with, without] : {std::pair{"SENDER", "RECEIVER"}, {"RECEIVER", "SENDER"}})
    for (const char* instead : {"", "fence.proxy.async.shared::cta;"})
      expect_needed(snippet, replaced(replaced(body, with, fence), without, ""), fence, instead,
                    "no fence.proxy.async for global memory", data);
}

const std::string kAcquireMap = "fence.proxy.tensormap::generic.acquire.gpu [%map], 128;";
const std::string kLoadByMap = R"(mbarrier.arrive.expect_tx.shared.b64 _, [%r30], 16;
    cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes [%s], [%map, {0}], [%r30];)";

/// Makes the map at `place` describe four words of %in.
std::string edit_map(const std::string& space, const std::string& place) {
  std::string text;
  for (auto [field, value] : {std::pair{"global_address.b64", "%in"},
                              {"elemtype.b32", "2"},
                              {"global_dim.b32", "0, 4"},
                              {"box_dim.b32", "0, 4"}})
    text += sim::join(
        {"@%p30 tensormap.replace.tile.b1024.", space, ".", field, " ", place, ", ", value, ";"});
  return text;
}

TEST(TensorCopy, AMapThatOneWarpMakesIsPublishedAndAcquiredBeforeAnotherUsesIt) {
  Snippet snippet(64);
  snippet.iota<uint32_t>("in", 4);
  auto map = snippet.array<uint32_t>("map", 32);
  const std::string publish =
      "@%p0 tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned "
      "[%map], [%s + 128], 128;";
  const std::string drain = "cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;";
  const std::string body =
      with_mbarrier(1, R"(setp.lt.u32 %p0, %t, 32; setp.eq.u32 %p1, %t, 32;
    mad.lo.u32 %r0, %t, 4, %s; @!%p0 st.shared.u32 [%r0], 0; bar.sync 0;)" +
                           edit_map("shared::cta", "[%s + 128]") + publish + "@%p0 " + kAcquireMap +
                           "bar.sync 1; @!%p1 bra done;" + kLoadByMap + "FIRST done: bar.sync 2;" +
                           publish + "@!%p1 exit; SECOND");
  const std::string waits = replaced(replaced(body, "FIRST", kWait), "SECOND", "");
  expect_needed(snippet, waits, "bar.sync 0;", "", "race", map);
  expect_needed(snippet, waits, "bar.sync 2;", "", "bulk copy", map);
  expect_needed(snippet, waits, "@%p0 " + kAcquireMap, "", "`map` that was not acquired", map);
  expect_needed(snippet, waits, "@%p0 " + kAcquireMap + "bar.sync 1;",
                "bar.sync 1; @%p0 " + kAcquireMap, "not acquired", map);
  expect_needed(snippet, waits, publish + "@%p0 " + kAcquireMap,
                publish + "@%p0 " + kAcquireMap + publish, "not acquired", map);
  expect_needed(snippet, replaced(replaced(body, "FIRST", drain), "SECOND", kWait), drain, "",
                "may still be reading", map);
  EXPECT_MENTIONS(snippet.fault(replaced(waits, "bar.sync 1;", "")),
                  "race: bulk copy read of `map`");
}

TEST(TensorCopy, AMapThatAnotherBlockEditsInPlaceNeedsBothFences) {
  Snippet snippet(1, 2);
  snippet.iota<uint32_t>("in", 4);
  auto map = snippet.array<uint32_t>("map", 33);
  const std::string release = "fence.proxy.tensormap::generic.release.gpu;";
  const std::string body = with_mbarrier(1, "setp.eq.u32 %p0, %b, 0; @%p0 bra use;" +
                                                edit_map("global", "[%map]") + release +
                                                R"(st.release.gpu.u32 [%map + 128], 1; exit;
    use: ld.acquire.gpu.u32 %r0, [%map + 128]; setp.eq.u32 %p0, %r0, 0; @%p0 bra use;)" +
                                                kAcquireMap + kLoadByMap + kWait);
  expect_needed(snippet, body, release, "", "not released", map);
  expect_needed(snippet, replaced(body, release, release + kAcquireMap), kAcquireMap + kLoadByMap,
                kLoadByMap, "not acquired", map);
  expect_needed(snippet, body, "ld.acquire", "ld.relaxed", "race", map);
}

TEST(TensorCopy, LoadsSwizzleAndFillWhatIsOutside) {
  for (uint32_t swizzle = 0; swizzle < 4; ++swizzle) {
    Snippet snippet(1);
    auto in = snippet.iota<uint16_t>("in", 2 * 5 * 32);
    auto out = snippet.array<uint16_t>("out", 1024);
    uint32_t width = 8 << std::max(swizzle, 1u), box[] = {width, 8, 2};
    uint64_t extents[] = {19, 5, 2}, strides[] = {64, 320};
    snippet.tensor_map(
        "map", {1, reinterpret_cast<uint64_t>(in.data()), extents, strides, box, {}, 0, swizzle});
    snippet.launch.pointers.pop_back();
    ASSERT_EQ(
        snippet.fault(replaced(
            with_mbarrier(
                1, R"(mbarrier.arrive.expect_tx.shared.b64 _, [%r30], BYTES;
      cp.async.bulk.tensor.3d.shared::cluster.global.tile.mbarrier::complete_tx::bytes [%s], [%map, {8, -1, 0}], [%r30];)" +
                       kWait + "cp.async.bulk.global.shared::cta.bulk_group [%out], [%s], BYTES;"),
            "BYTES", std::to_string(32 * width))),
        "");
    for (uint32_t i = 0; i < 16 * width; ++i) {
      uint32_t x = 8 + i % width, y = i / width % 8 - 1, z = i / width / 8;
      uint32_t chunk = (i / 8) ^ (i / 64 % (1 << swizzle));
      ASSERT_EQ(out[chunk * 8 + i % 8], x < 19 && y < 5 ? z * 160 + y * 32 + x : 0)
          << "swizzle " << swizzle << ", " << i;
    }
  }
}

TEST(TensorCopy, AStoreRunsPastARaggedEdgeToTheNextSixteenBytes) {
  Snippet snippet(1);
  auto out = snippet.array<uint8_t>("out", 2 * 64);
  auto address = reinterpret_cast<uint64_t>(out.data());
  uint64_t extents[] = {18, 2}, strides[] = {64};
  uint32_t box[] = {64, 4};
  snippet.tensor_map("map", {0, address, extents, strides, box});
  snippet.launch.storages[0].view = View{address, {2, 18}, {64, 1}};
  const std::string body =
      "st.shared.v2.u64 [%s], {-1, -1}; st.shared.v2.u64 [%s + 16], {-1, -1};"
      "st.shared.v2.u64 [%s + 64], {-1, -1}; st.shared.v2.u64 [%s + 80], {-1, -1}; "
      "fence.proxy.async;"
      "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%map, {0, 0}], [%s];";
  Outcome outcome = snippet.run(body);
  for (uint32_t i = 0; i < out.size(); ++i) ASSERT_EQ(out[i], i % 64 < 32 ? 0xFF : 0) << i;
  ASSERT_EQ(outcome.warnings.size(), 1u);
  EXPECT_MENTIONS(outcome.warnings[0].detail, "offset 18 ");
  snippet.launch.storages[0].bytes = 64 + 18;
  EXPECT_MENTIONS(snippet.fault(body), "write past the end of `out`");
  EXPECT_MENTIONS(snippet.fault(replaced(body, "{0, 0}", "{8, 0}")), "multiple of 16 bytes");
  EXPECT_MENTIONS(snippet.fault(replaced(body, "%map", "%out")), "past the end");
}

TEST(TensorCopy, MapsAreCheckedAsTheDriverChecksThem) {
  auto refusal = [](uint64_t address, uint64_t pitch, uint32_t width, uint32_t swizzle) {
    uint64_t extents[] = {511, 4};
    uint32_t box[] = {width, 4};
    return error_of(
        [&] { encode_tensor_map({6, address, extents, {&pitch, 1}, box, {}, 0, swizzle}); });
  };
  EXPECT_EQ(refusal(256, 1024, 64, 3), "");
  EXPECT_MENTIONS(refusal(264, 1024, 64, 3), "0x108");
  EXPECT_MENTIONS(refusal(256, 1022, 64, 3), "1022 bytes");
  EXPECT_MENTIONS(refusal(256, 1024, 64, 2), "128 bytes, more than the swizzle's 64");
  EXPECT_MENTIONS(refusal(256, 1024, 264, 0), "264");
  EXPECT_MENTIONS(refusal(256, 1024, 4, 0), "8 bytes");
}

}  // namespace
}  // namespace tegula::sim::test
