// Which readers are remembered, how far scopes reach, and the idioms that are let pass.
#include <algorithm>

#include "sim/harness.hpp"

namespace tegula::sim::test {
namespace {

TEST(Readers, AWriterMustFollowEveryWarpAndLane) {
  Snippet snippet(160);
  // Thread 0 writes once all but one of the readers have arrived.
  const std::string body = R"(setp.eq.u32 %p0, %t, 0; @%p0 mbarrier.init.shared.b64 [%s + 8], 160;
    @%p0 st.shared.u32 [%s], 1; bar.sync 0; setp.eq.u32 %p1, %t, LATE; mov.u32 %r1, 0;
    @%p1 mbarrier.arrive.shared.b64 _, [%s + 8];
    again: ld.shared.u32 %r0, [%s]; ld.shared.u8 %r0, [%s + 1]; add.u32 %r1, %r1, 1; setp.lt.u32 %p2, %r1, 300; @%p2 bra again;
    @!%p1 mbarrier.arrive.shared.b64 _, [%s + 8]; @!%p0 exit;
    w: mbarrier.try_wait.parity.shared.b64 %p2, [%s + 8], 0; @!%p2 bra w; st.shared.u8 [%s + 3], 2;)";
  for (std::string late : {"32", "64", "96", "128"})
    expect_needed(snippet, replaced(body, "LATE", "999"), "999", late,
                  "thread " + late + " read it here");
  snippet.launch.block = {32};
  expect_needed(snippet, R"(st.shared.u32 [%s], 1; bar.warp.sync -1; ld.shared.u32 %r0, [%s];
    setp.ne.u32 %p1, %t, 99; @%p1 bar.warp.sync -1; setp.eq.u32 %p0, %t, 0; @%p0 st.shared.u32 [%s], 2;)",
                "99; @%p1 bar.warp.sync -1", "13; @%p1 bar.warp.sync 0xFFFFDFFF",
                "thread 13 read it here");
}

/// Each block reads a word and counts itself; the last one waits for the count and overwrites it.
TEST(Readers, AWriterMustFollowEveryBlock) {
  Snippet snippet(1, 20);
  auto out = snippet.array<uint32_t>("out", 2);
  const std::string body = R"(setp.eq.u32 %p1, %b, 999; @%p1 red.add.u32 [%out + 4], 1;
    ld.u32 %r0, [%out]; @!%p1 red.release.gpu.add.u32 [%out + 4], 1; setp.ne.u32 %p0, %b, 19; @%p0 exit;
    w: ld.acquire.gpu.u32 %r0, [%out + 4]; setp.lt.u32 %p0, %r0, 20; @%p0 bra w; st.u32 [%out], 1;)";
  for (std::string late : {"3", "9", "17"})
    expect_needed(snippet, body, "999", late, "block (" + late + ", 0, 0), thread 0 read", out);
}

TEST(Scopes, ABlocksScopeDoesNotSpanItsCluster) {
  Snippet snippet(1, 2);
  snippet.launch.cluster = Dim3{2};
  auto out = snippet.array<uint32_t>("out", 2);
  expect_needed(snippet, "red.cluster.add.u32 [%out], 1;", "cluster", "cta", "race", out);
  const std::string body = R"(setp.eq.u32 %p0, %b, 0; @%p0 bra receive;
    st.u32 [%out], 1; fence.release.cluster; st.relaxed.cluster.u32 [%out + 4], 1; exit;
    receive: ld.relaxed.cluster.u32 %r0, [%out + 4]; setp.eq.u32 %p0, %r0, 0; @%p0 bra receive;
    fence.acquire.cluster; ld.u32 %r0, [%out];)";
  for (std::string step : {"fence.release", "st.relaxed", "ld.relaxed", "fence.acquire"})
    expect_needed(snippet, body, step + ".cluster", step + ".cta", "race", out);
  const std::string barrier =
      R"(setp.eq.u32 %p0, WHO, 0; @%p0 st.u32 [%out], 1; fence.acq_rel.cluster;
    barrier.cluster.arrive.relaxed; barrier.cluster.wait; ld.u32 %r0, [%out];)";
  expect_needed(snippet, replaced(barrier, "WHO", "%b"), "rel.cluster", "rel.cta", "race", out);

  // Within one block, that scope is enough.
  snippet.launch.block = {2};
  auto in_one_block = [](const std::string& text) {
    return "setp.ne.u32 %p5, %b, 0; @%p5 exit;" + text;
  };
  EXPECT_EQ(snippet.fault(
                in_one_block(replaced(replaced(barrier, "WHO", "%t"), "rel.cluster", "rel.cta"))),
            "");
  out[1] = 0;
  EXPECT_EQ(snippet.fault(in_one_block(replaced(replaced(body, "%b", "%t"), ".cluster", ".cta"))),
            "");
}

const std::string kLastBlock = R"(mad.wide.u32 %rd0, %b, 4, %out; st.u32 [%rd0 + 16], 1; membar.gl;
    atom.add.u32 %r0, [%out], 1; sub.u32 %r1, %nctaid.x, 1; setp.lt.u32 %p0, %r0, %r1; @%p0 exit;
    mov.u64 %rd0, %out; sum: ld.u32 %r2, [%rd0 + 16]; add.u64 %rd0, %rd0, 4;
    setp.ne.u32 %p0, %r1, 0; sub.u32 %r1, %r1, 1; @%p0 bra sum;)";

TEST(Idioms, OnlyATicketDrawnAfterAFenceAcquires) {
  Snippet snippet(1, 4);
  auto out = snippet.array<uint32_t>("out", 8);
  expect_needed(snippet, replaced(kLastBlock, "add.u32 %r0, [%out], 1", "inc.u32 %r0, [%out], 3"),
                "membar.gl;", "", "race", out);
  const std::pair<const char*, const char*> kNearMisses[] = {
      {"membar.gl", "membar.cta"},
      {"atom.add", "atom.release.gpu.add"},
      {"[%out], 1;", "[%out], 2; shr.u32 %r0, %r0, 1;"},
      {"atom.add.u32 %r0, [%out], 1;",
       "red.add.u32 [%out], 1; atom.add.u32 %r0, [%out], 0; sub.u32 %r0, %r0, 1;"},
      {"membar.gl;", "ld.volatile.u32 %r3, [%out]; setp.lt.u32 %p1, %r3, 3; @%p1 membar.gl;"}};
  for (auto [from, to] : kNearMisses) expect_needed(snippet, kLastBlock, from, to, "race", out);
}

TEST(Idioms, ALongChainOfReleasesForgetsNoBlock) {
  Snippet snippet(1, 1500);
  auto out = snippet.array<uint32_t>("out", 1504);
  expect_needed(snippet,
                replaced(kLastBlock, "membar.gl;", "setp.ne.u32 %p1, %b, 9999; @%p1 membar.gl;"),
                "9999", "2", "block (2, 0, 0), thread 0 wrote", out);
}

TEST(Idioms, APlainLoadMaySeedACompareAndSwap) {
  Snippet snippet(64, 3);
  auto out = snippet.array<uint32_t>("out", 2);
  const std::string body = R"(ld.u32 %r0, [%out];
    again: add.u32 %r1, %r0, 1; atom.cas.b32 %r2, [%out], %r0, %r1; setp.ne.u32 %p0, %r2, %r0; mov.u32 %r0, %r2; @%p0 bra again;
    exit;)";
  EXPECT_EQ(snippet.fault(body), "");
  EXPECT_EQ(out[0], 192u);
  expect_needed(snippet, body, "exit;", "ld.u32 %r0, [%out]; red.max.u32 [%out + 4], %r0;", "race",
                out);
}

TEST(Idioms, AVolatileSharedFlagMayBePolled) {
  Snippet snippet(64);
  const std::string body =
      R"(st.shared.u32 [%s], 0; bar.sync 0; setp.eq.u32 %p0, %t, 0; @%p0 bra poll;
    setp.ne.u32 %p0, %t, 32; @%p0 exit; st.shared.u32 [%s + 4], 4; membar.cta; st.volatile.shared.u32 [%s], 1; exit;
    poll: ld.volatile.shared.u32 %r0, [%s]; setp.eq.u32 %p0, %r0, 0; @%p0 bra poll;
    fence.acq_rel.cta; ld.shared.u32 %r0, [%s + 4];)";
  for (const char* step : {"membar.cta;", "fence.acq_rel.cta;"})
    expect_needed(snippet, body, step, "", "race");
  expect_needed(snippet, body, "st.volatile", "st", "race");
}

/// Enough scattered bytes that nearly all of the shadow is packed before the last block comes back
/// to one of them. On several host threads, that also undoes and repeats the launch.
TEST(Shadow, PackedPagesLoseNeitherAccessesNorOriginals) {
  constexpr uint32_t kBlocks = 256, kStride = 211, kCount = kBlocks * 32;
  const std::string body = R"(mad.lo.u32 %r0, %b, 32, %t; setp.eq.u32 %p0, %b, 256; @%p0 bra last;
    mad.wide.u32 %rd0, %r0, 211, %out; ld.u8 %r1, [%rd0]; add.u32 %r1, %r1, 1; st.u8 [%rd0], %r1;
    xor.b32 %r1, %r0, 5; mad.wide.u32 %rd1, %r1, 211, %out; ld.u8 %r1, [%rd0 + 1]; ld.u8 %r1, [%rd1 + 1]; exit;
    last: st.u8 [%out + AT], 77;)";
  const std::pair<uint32_t, std::string> kCases[] = {
      {100 * kStride + 2, ""},
      {100 * kStride, "line 1: block (3, 0, 0), thread 4 wrote"},
      {4099 * kStride + 1, "line 2: block (128, 0, 0), thread 3 read"}};
  for (unsigned host_threads : {1, 4}) {
    for (const auto& [at, report] : kCases) {
      Snippet snippet(32, kBlocks + 1);
      snippet.launch.host_threads = host_threads;
      auto out = snippet.iota<uint8_t>("out", size_t{kCount} * kStride);
      std::string fault = snippet.fault(replaced(body, "AT", std::to_string(at)));
      EXPECT_EQ(fault.empty(), report.empty()) << fault;
      EXPECT_MENTIONS(fault, report);
      for (size_t i = 0; i < out.size(); i += kStride) ASSERT_EQ(out[i], uint8_t(i + 1)) << i;
    }
  }
}

TEST(Shadow, ReadsAreWatchedWhereverAnotherArgumentCouldWrite) {
  Snippet snippet(1, 2);
  auto in = snippet.array<uint32_t>("in", 4);
  snippet.pointer("out", {"out", reinterpret_cast<uint64_t>(&in[2]), 8});
  expect_needed(snippet,
                "setp.eq.u32 %p0, %b, 0; @%p0 ld.u32 %r0, [%in + 4]; @!%p0 st.u32 [%out], 1;",
                "+ 4", "+ 8", "race", in);
}

}  // namespace
}  // namespace tegula::sim::test
