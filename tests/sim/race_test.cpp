#include <unistd.h>

#include <algorithm>

#include "sim/harness.hpp"

namespace tegula::sim::test {
namespace {

const std::string kExchange = R"(mad.lo.u32 %r0, %t, 4, %s; xor.b32 %r1, %r0, PARTNER;
  st.shared.u32 [%r0], %t; FIRST
  ld.shared.u32 %r2, [%r1]; SECOND
  st.shared.u32 [%r0], 1000;)";

std::string exchange(const char* partner, const char* first, const char* second) {
  return replaced(replaced(replaced(kExchange, "PARTNER", partner), "FIRST", first), "SECOND",
                  second);
}

TEST(Races, AReportNamesBothAccessesAndWhatIsMissing) {
  EXPECT_EQ(Snippet(64).fault(exchange("128", "bar.sync 0;", "")),
            "race: read of shared memory that another thread writes | line 2 | block 0, thread "
            "0+31 | byte 128 of `smem` | "
            "line 3: block (0, 0, 0), thread 32 wrote it here; no barrier orders the two");
}

TEST(Races, WarpsNeedBlockBarriersAndLanesNeedWarpBarriers) {
  Snippet snippet(64);
  std::string warps = exchange("128", "bar.sync 0;", "bar.sync 1;");
  expect_needed(snippet, warps, "bar.sync 0;", "", "race");
  expect_needed(snippet, warps, "bar.sync 1;", "bar.warp.sync -1;", "race");
  std::string lanes = exchange("4", "bar.warp.sync -1;", "bar.warp.sync 0xFFFFFFFF;");
  expect_needed(snippet, lanes, "bar.warp.sync -1;", "", "no warp or block barrier");
  expect_needed(snippet, lanes, "bar.warp.sync 0xFFFFFFFF;", "",
                "write to shared memory that another thread reads");
  expect_needed(snippet, replaced(warps, ".shared.u32", ".volatile.shared.u32"), "bar.sync 0;", "",
                "race");
  const char* halves = "and.b32 %r3, %t, 16; shl.b32 %r3, 0xFFFF, %r3; bar.warp.sync %r3;";
  expect_needed(snippet, exchange("32", halves, halves), "%r0, 32", "%r0, 64", "race");
}

TEST(Races, NeighbouringBytesAndEqualValuesDoNotConflict) {
  Snippet snippet(64, 4);
  auto out = snippet.array<uint32_t>("out", 64);
  expect_needed(snippet,
                "mad.lo.u32 %r0, %b, 64, %t; cvt.u64.u32 %rd0, %r0; add.u64 %rd0, %rd0, %out; "
                "st.u8 [%rd0], %t;",
                "%b, 64", "%b, 63", "write to `out` that another thread writes", out);
  expect_needed(snippet, "st.u32 [%out], 5; st.shared.u32 [%s], 5; ld.shared.u32 %r0, [%s];",
                "[%out], 5", "[%out], %b", "GPU scope", out);
  expect_needed(
      snippet,
      "st.shared.v2.u32 [%s], {1, 2}; bar.sync 0; add.u32 %r0, %s, %t; st.shared.u8 [%r0], %t;",
      "bar.sync 0;", "", "race");
}

TEST(Races, TheReportIsTheSameOnAnyNumberOfHostThreads) {
  std::vector<std::string> reports;
  for (unsigned host_threads : {1, 2, 8}) {
    Snippet snippet(32, 200);
    snippet.launch.host_threads = host_threads;
    auto out = snippet.array<uint32_t>("out", 150 * 32);
    reports.push_back(snippet.fault(
        R"(rem.u32 %r0, %b, 150; mad.lo.u32 %r0, %r0, 32, %t; mad.wide.u32 %rd0, %r0, 4, %out;
      ld.u32 %r1, [%rd0]; add.u32 %r1, %r1, 1; st.u32 [%rd0], %r1;)"));
    EXPECT_EQ(std::count(out.begin(), out.end(), 1), 150 * 32);
    EXPECT_EQ(reports.back(), reports.front());
  }
  EXPECT_MENTIONS(reports[0],
                  "block 150, thread 0+31 | element 0 of 4800 (int32) | line 1: block (0, 0, 0), "
                  "thread 0 wrote");
}

TEST(Races, AMessageBetweenBlocksNeedsAReleaseAndAnAcquire) {
  Snippet snippet(64, 2);
  auto out = snippet.array<uint32_t>("out", 65);
  const std::string body =
      R"(mad.wide.u32 %rd0, %t, 4, %out; setp.eq.u32 %p0, %t, 0; setp.eq.u32 %p1, %b, 0; @%p1 bra receive;
    st.u32 [%rd0], 7; barrier.sync 0; @!%p0 exit; SEND exit;
    receive: @!%p0 bra wait; poll: RECEIVE setp.eq.u32 %p2, %r0, 0; @%p2 bra poll;
    wait: barrier.sync 1; ld.u32 %r1, [%rd0];)";
  std::string direct = replaced(replaced(body, "SEND", "st.release.gpu.u32 [%out + 256], 1;"),
                                "RECEIVE", "ld.acquire.gpu.u32 %r0, [%out + 256];");
  for (auto [from, to] : {std::pair{"release.gpu", "relaxed.gpu"},
                          {"acquire.gpu", "relaxed.gpu"},
                          {"release.gpu", "release.cta"},
                          {"barrier.sync 1;", ""}})
    expect_needed(snippet, direct, from, to, "race", out);
  std::string fenced = replaced(replaced(body, "SEND", "membar.gl; red.add.u32 [%out + 256], 1;"),
                                "RECEIVE", "ld.volatile.u32 %r0, [%out + 256]; fence.acq_rel.gpu;");
  for (auto [from, to] :
       {std::pair{"membar.gl;", ""}, {"membar.gl", "membar.cta"}, {"fence.acq_rel.gpu;", ""}})
    expect_needed(snippet, fenced, from, to, "race", out);
}

TEST(Races, AtomicsConflictOnlyWithWeakAccessesOrAcrossTheirScope) {
  Snippet snippet(64, 2);
  auto out = snippet.array<uint32_t>("out", 1);
  const std::string body = R"(setp.eq.u32 %p0, %t, 0; @%p0 st.shared.u32 [%s], 0; bar.sync 0;
    red.shared.add.u32 [%s], 1; bar.sync 1; @%p0 ld.shared.u32 %r0, [%s]; @%p0 red.gpu.add.u32 [%out], %r0;)";
  expect_needed(snippet, body, "bar.sync 0;", "", "race", out);
  expect_needed(snippet, body, "bar.sync 1;", "", "race", out);
  expect_needed(snippet, body, "red.gpu", "red.cta", "race", out);
}

TEST(Races, MbarriersAndClusterBarriersOrderWhatTheirArrivalsKnew) {
  Snippet snippet(32, 2);
  snippet.launch.cluster = Dim3{2};
  const std::string body = R"(setp.eq.u32 %p0, %t, 0; @%p0 mbarrier.init.shared.b64 [%s + 128], 1;
    barrier.cluster.arrive.relaxed; barrier.cluster.wait;
    xor.b32 %r0, %b, 1; mapa.shared::cluster.u32 %r0, %s, %r0; mad.lo.u32 %r1, %t, 4, %r0; st.shared::cluster.u32 [%r1], %t;
    bar.warp.sync -1; @%p0 mbarrier.arrive.shared::cluster.b64 _, [%r0 + 128];
    w: mbarrier.try_wait.parity.shared.b64 %p1, [%s + 128], 0; @!%p1 bra w;
    ld.shared.u32 %r2, [%s + 20]; barrier.cluster.arrive.release; barrier.cluster.wait;
    st.shared::cluster.u32 [%r1], 99; barrier.cluster.arrive; barrier.cluster.wait;)";
  expect_needed(snippet, body, "bar.warp.sync -1;", "", "no cluster barrier or mbarrier");
  expect_needed(snippet, body, "mbarrier.arrive.", "mbarrier.arrive.relaxed.cluster.", "race");
  expect_needed(snippet, body, "arrive.release", "arrive.relaxed", "race");
  expect_needed(snippet, body, "barrier.cluster.arrive.relaxed; barrier.cluster.wait;", "",
                "may not have been initialised");
}

TEST(Barriers, ThreadsMayReturnEarlyButNotSkipOrSplitABarrier) {
  Snippet snippet(64);
  const std::string store = "mad.lo.u32 %r0, %t, 4, %s; st.shared.u32 [%r0], 0;";
  for (const char* some : {"setp.lt.u32 %p0, %t, 16;", "setp.ge.u32 %p0, %t, 32;"})
    expect_needed(snippet, some + ("@!%p0 exit;\nbar.sync 0;\nafter:" + store), "exit", "bra after",
                  "only some threads of the block reach a barrier | line 1");
  expect_needed(snippet, "setp.lt.u32 %p0, %t, 16; @%p0 barrier.sync 0;\n@!%p0 barrier.sync 0;",
                "barrier.sync", "bar.sync",
                "different barrier instructions | line 1 | block 0, thread 16+15");
}

TEST(Barriers, ASkippedBarrierShowsWhereverTheThreadsMeetAgain) {
  Snippet snippet(64);
  for (const char* some :
       {"setp.lt.u32 %p0, %t, 32;", "and.b32 %r1, %t, 1; setp.eq.u32 %p0, %r1, 0;"})
    expect_needed(snippet, some + std::string(R"(mad.lo.u32 %r0, %t, 4, %s; @!%p0 exit;
      bar.sync 0;
      after: st.shared.u32 [%r0], 0; @%p0 st.shared.u32 [%r0], 1; @!%p0 st.shared.u32 [%r0], 2;)"),
                  "exit", "bra after", "only some threads of the block reach a barrier | line 1");
  expect_needed(snippet, R"(setp.lt.u32 %p0, %t, 32; @!%p0 exit;
    bar.sync 0;
    after: bar.sync 0; bar.sync 0;)",
                "exit", "bra after", "reach a barrier | line 1");
}

TEST(Barriers, ThreadsMayLeaveALoopOrTakeTurns) {
  Snippet snippet(64);
  const std::string start =
      "mad.lo.u32 %r0, %t, 4, %s; shr.u32 %r1, %t, 5; setp.eq.u32 %p0, %r1, 0;";
  EXPECT_EQ(
      snippet.fault(start + R"(mov.pred %p1, 0; again: @%p1 bar.sync 0; st.shared.u32 [%r0], 0;
    @%p0 exit; not.pred %p1, %p1; @%p1 bra again;)"),
      "");
  EXPECT_EQ(snippet.fault(start + "@%p0 bar.sync 0; st.shared.u32 [%r0], 0; @!%p0 bar.sync 0;"),
            "");
}

TEST(Races, AReadThatComesTooSoonIsARaceRatherThanAnUndefinedValue) {
  Snippet snippet(64);
  auto out = snippet.array<uint32_t>("out", 64);
  expect_needed(
      snippet,
      exchange("128", "bar.sync 0;", "mad.wide.u32 %rd0, %t, 4, %out; st.u32 [%rd0], %r2; exit;"),
      "bar.sync 0;", "", "race: write to shared memory that another thread reads", out);
}

TEST(Races, ANonCoherentLoadMayNotFollowAWrite) {
  Snippet snippet(1);
  auto out = snippet.array<uint32_t>("out", 1);
  expect_needed(snippet,
                "ld.global.nc.u32 %r0, [%out]; st.u32 [%out], 1; ld.global.ca.u32 %r0, [%out];",
                ".ca", ".nc", "non-coherent read of `out`", out);
}

TEST(Options, FindingsCanBeWarningsOrBeSuppressed) {
  Snippet snippet(128, 3);
  const std::string body = exchange("128", "bar.sync 0;", "");
  snippet.launch.options.warn_only = true;
  Outcome outcome = snippet.run(body);
  EXPECT_FALSE(outcome.fault);
  ASSERT_EQ(outcome.warnings.size(), 2u);
  EXPECT_EQ(std::tuple(outcome.warnings[0].kind, outcome.warnings[0].source.line,
                       outcome.warnings[1].source.line),
            std::tuple(FaultKind::race, 2u, 3u));
  EXPECT_MENTIONS(snippet.fault("st.shared.u32 [%s + 4096], 0;"), "past the end");

  auto fault_with = [&](const Suppression& suppression) {
    snippet.launch.options = {.suppressions = {suppression}};
    return snippet.fault(body);
  };
  EXPECT_EQ(fault_with({FaultKind::race, "kernel.py", 3}), "");
  EXPECT_EQ(fault_with({FaultKind::race, "kernel.py"}), "");
  EXPECT_NE(fault_with({FaultKind::race, "kernel.py", 1}), "");
  EXPECT_NE(fault_with({FaultKind::race, "nel.py", 3}), "");
  EXPECT_NE(fault_with({FaultKind::async_hazard, "kernel.py", 3}), "");
}

TEST(Options, ComeFromTheEnvironment) {
  std::string path = testing::TempDir() + "suppressions-" + std::to_string(getpid());
  auto read = [&](const char* text) {
    FILE* file = std::fopen(path.c_str(), "w");
    std::fputs(text, file);
    std::fclose(file);
    return Options::from_environment();
  };
  setenv("TEGULA_SUPPRESS", path.c_str(), 1);
  setenv("TEGULA_SEED", "12", 1);
  Options options = read("# known\n\n race  my dir/scan.cu:41 \n");
  ASSERT_EQ(options.suppressions.size(), 1u);
  EXPECT_EQ(std::tuple(options.seed, options.suppressions[0].file, options.suppressions[0].line),
            std::tuple(12u, "my dir/scan.cu", 41u));
  EXPECT_MENTIONS(error_of([&] { read("\ndeadlock a.cu:1"); }), ":2: `deadlock a.cu:1` is not");
  std::remove(path.c_str());
  EXPECT_MENTIONS(error_of(Options::from_environment), "cannot be read");
  setenv("TEGULA_SEED", "soon", 1);
  EXPECT_MENTIONS(error_of(Options::from_environment), "`soon`");
  unsetenv("TEGULA_SEED");
  unsetenv("TEGULA_SUPPRESS");
}

TEST(Options, ASeedPicksAnotherRepeatableOrder) {
  auto order = [](uint64_t seed) {
    Snippet snippet(64, 5);
    snippet.launch.options.seed = seed;
    auto out = snippet.array<uint32_t>("out", 321);
    snippet.run(
        "atom.add.u32 %r0, [%out], 1; mad.lo.u32 %r1, %b, 64, %t; mad.wide.u32 %rd0, %r1, 4, %out; "
        "st.u32 [%rd0 + 4], %r0;");
    return std::vector(out.begin() + 1, out.end());
  };
  std::vector<uint32_t> plain = order(0), seeded = order(5);
  EXPECT_TRUE(std::is_sorted(plain.begin(), plain.end()));
  EXPECT_NE(seeded, plain);
  EXPECT_EQ(seeded, order(5));
  EXPECT_TRUE(std::is_permutation(plain.begin(), plain.end(), seeded.begin()));
}

}  // namespace
}  // namespace tegula::sim::test
