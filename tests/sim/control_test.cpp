#include "sim/harness.hpp"

namespace tegula::sim::test {
namespace {

/// Checks each thread's %r0 at the end of `body`, with threads numbered across blocks.
void expect_results(Snippet snippet, const std::string& body,
                    const std::function<uint32_t(uint32_t)>& expected) {
  auto out = snippet.array<uint32_t>("out", snippet.launch.grid.x * snippet.launch.block.x);
  ASSERT_EQ(snippet.fault(body + "\nmad.lo.u32 %r31, %b, %ntid.x, %t; mad.wide.u32 %rd31, %r31, 4, "
                                 "%out; st.u32 [%rd31], %r0;"),
            "");
  for (uint32_t thread = 0; thread < out.size(); ++thread)
    ASSERT_EQ(out[thread], expected(thread)) << "thread " << thread << body;
}

TEST(Control, DivergentLoopsMeetAgain) {
  auto steps = [](uint32_t t) {
    uint32_t count = 0;
    for (uint32_t n = t + 1; n != 1; ++count) n = n % 2 ? 3 * n + 1 : n / 2;
    return count + (t < 32 ? 32000 : 8000);
  };
  expect_results(Snippet(40), R"(
    add.u32 %r1, %t, 1; mov.u32 %r0, 0;
    again: setp.eq.u32 %p0, %r1, 1; @%p0 bra done;
    add.u32 %r0, %r0, 1; and.b32 %r2, %r1, 1; setp.eq.u32 %p1, %r2, 0; @%p1 bra even;
    { .reg .b32 %r2; mul.lo.u32 %r2, %r1, 3; add.u32 %r1, %r2, 1; bra again; }
    even: shr.u32 %r1, %r1, 1; bra again;
    done: activemask.b32 %r3; popc.b32 %r3, %r3; mad.lo.u32 %r0, %r3, 1000, %r0;)",
                 steps);
}

TEST(Control, AShuffleWaitsForLanesInCodeThatComesLater) {
  expect_results(Snippet(), R"(
    mov.u32 %r1, %t; setp.lt.u32 %p0, %t, 16; @%p0 bra cold;
    join: shfl.sync.bfly.b32 %r0, %r1, 16, 31, -1; bra done;
    cold: add.u32 %r1, %r1, 100; bra join;
    done:)",
                 [](uint32_t t) { return t < 16 ? t + 16 : t + 84; });
}

TEST(Control, CollectivesFollowTheManual) {
  auto expect = [](const char* body, uint32_t (*expected)(uint32_t)) {
    expect_results(Snippet(), body, expected);
  };
  expect("shfl.sync.up.b32 %r0, %t, 2, 0x1800, -1;",
         [](uint32_t t) { return t % 8 < 2 ? t : t - 2; });
  expect("shfl.sync.down.b32 %r1|%p0, %t, 3, 31, -1; selp.u32 %r0, %r1, 99, %p0;",
         [](uint32_t t) { return t < 29 ? t + 3 : 99; });
  expect("shfl.sync.idx.b32 %r0, %t, 5, 0x101F, -1;", [](uint32_t t) { return t / 16 * 16 + 5; });
  expect("setp.lt.u32 %p0, %t, 4; vote.sync.ballot.b32 %r0, !%p0, -1;",
         [](uint32_t) { return ~15u; });
  expect("and.b32 %r1, %t, 1; match.any.sync.b32 %r0, %r1, -1;",
         [](uint32_t t) { return 0x55555555u << t % 2; });
  expect("and.b32 %r1, %t, 16; shl.b32 %r1, 0xFFFF, %r1; redux.sync.add.u32 %r0, %t, %r1;",
         [](uint32_t t) { return t < 16 ? 120u : 376u; });
  expect("elect.sync _|%p0, -1; selp.u32 %r0, 1, 0, %p0;",
         [](uint32_t t) { return uint32_t{t == 0}; });
  expect(
      "and.b32 %r1, %t, 1; list: .branchtargets a, b; brx.idx %r1, list;"
      "a: mov.u32 %r0, 7; bar.warp.sync -1; bra c; b: mov.u32 %r0, 9; bar.warp.sync -1; c:",
      [](uint32_t t) { return 7 + t % 2 * 2; });
}

TEST(Control, BarriersOrderWarpsAndIgnoreThreadsThatExited) {
  expect_results(Snippet(128, 2), R"(
    setp.ge.u32 %p0, %t, 70; @%p0 exit;
    mad.lo.u32 %r1, %t, 4, %s; st.shared.u32 [%r1], %t;
    setp.lt.u32 %p1, %t, 50; bar.red.popc.u32 %r2, 0, %p1;
    mad.lo.u32 %r1, %t, -4, %s; ld.shared.u32 %r0, [%r1 + 276]; add.u32 %r0, %r0, %r2;)",
                 [](uint32_t t) { return t % 128 < 70 ? 119 - t % 128 : 0; });
  expect_results(Snippet(96), R"(
    mov.u32 %r0, 0; setp.lt.u32 %p0, %t, 32; setp.ge.u32 %p1, %t, 64;
    @%p1 st.shared.u32 [%s], 5; @%p1 bar.arrive 3, 64;
    @%p0 bar.sync 3, 64; @%p0 ld.shared.u32 %r0, [%s];)",
                 [](uint32_t t) { return t < 32 ? 5 : 0; });
}

TEST(Control, BlocksOfAClusterReadEachOthersMemory) {
  Snippet snippet(32, 8);
  snippet.launch.cluster = Dim3{4};
  const std::string body = R"(
    st.shared.u32 [%s], %b; barrier.cluster.arrive; barrier.cluster.wait;
    xor.b32 %r1, %cluster_ctarank, 3; mapa.shared::cluster.u32 %r1, %s, %r1;
    ld.shared::cluster.u32 %r0, [%r1];)";
  expect_results(snippet, body + "barrier.cluster.arrive; barrier.cluster.wait;",
                 [](uint32_t t) { return t / 32 ^ 3; });
  EXPECT_MENTIONS(snippet.fault(body), "a block that may have exited | line 3");
}

TEST(Control, ABlockMustKnowThatItsVisitorsAreDoneBeforeItExits) {
  Snippet snippet(1, 2);
  snippet.launch.cluster = Dim3{2};
  // In the simulator's order block 1 arrives in time; on a GPU it might not.
  const std::string body =
      R"(mbarrier.init.shared.b64 [%s], 1; barrier.cluster.arrive; barrier.cluster.wait;
    setp.eq.u32 %p0, %b, 1; mapa.shared::cluster.u32 %r0, %s, 0; @%p0 mbarrier.arrive.shared::cluster.b64 _, [%r0];
    @%p0 exit;)";
  EXPECT_MENTIONS(snippet.fault(body), "may still reach into its shared memory");
  EXPECT_EQ(
      snippet.fault(body + "w: mbarrier.try_wait.parity.shared.b64 %p1, [%s], 0; @!%p1 bra w;"),
      "");
}

TEST(Control, CallsHaveTheirOwnFramesAndRegisters) {
  Snippet snippet;
  snippet.globals = R"(
    .func (.param .b32 result) triangle(.param .b32 n) {
      .reg .b32 n0, sum; .reg .pred zero; .local .b32 kept;
      ld.param.b32 n0, [n]; st.local.b32 [kept], n0; st.param.b32 [result], 0;
      setp.eq.u32 zero, n0, 0; @zero ret;
      { .param .b32 in, back; sub.u32 sum, n0, 1; st.param.b32 [in], sum;
        call (back), triangle, (in); ld.param.b32 sum, [back]; }
      add.u32 sum, sum, n0; ld.local.b32 n0, [kept]; add.u32 sum, sum, n0;
      st.param.b32 [result], sum;
    })";
  const std::string body = R"(.param .b32 in, back; st.param.b32 [in], %t; mov.u64 %rd0, triangle;
    type: .callprototype (.param .b32 _) _ (.param .b32 _);
    call (back), %rd0, (in), type; ld.param.b32 %r0, [back];)";
  expect_results(snippet, body, [](uint32_t t) { return t * (t + 1); });
  snippet.launch.block = {1};
  EXPECT_MENTIONS(snippet.fault(replaced(body, "%t", "-1")), "stack overflow in `triangle`");
}

TEST(Control, PrintingAndAssertionsWorkAsNvccCallsThem) {
  Snippet snippet(1, 2);
  snippet.globals = R"(
    .extern .func (.param .b32 n) vprintf(.param .b64 format, .param .b64 values);
    .extern .func __assertfail(.param .b64 a, .param .b64 b, .param .b32 c, .param .b64 d, .param .b64 e);
    .global .b8 format[] = {37, 51, 100, 32, 37, 46, 49, 102, 37, 110, 10, 0};  // "%3d %.1f%n\n"
    .global .b8 text[] = {120, 0};)";
  EXPECT_EQ(snippet
                .run(R"(.local .align 8 .b8 values[16]; .param .b64 a, c; .param .b32 n;
    st.local.u32 [values], %b; st.local.f64 [values + 8], 2.5; cvta.local.u64 %rd0, values;
    st.param.b64 [a], format; st.param.b64 [c], %rd0; call (n), vprintf, (a, c);)")
                .printed,
            "  0 2.5%n\n  1 2.5%n\n");
  EXPECT_MENTIONS(
      snippet.fault(R"(.param .b64 a; .param .b32 n; st.param.b64 [a], text; st.param.b32 [n], 77;
    call __assertfail, (a, a, n, a, a);)"),
      "assertion failed: x | line 77");
}

TEST(Progress, SpinLocksAndGridBarriersFinish) {
  Snippet snippet(64, 6);
  snippet.array<uint32_t>("state", 4);
  expect_results(snippet, R"(
    lock: atom.acquire.cas.b32 %r1, [%state], 0, 1; setp.ne.u32 %p0, %r1, 0; @%p0 bra lock;
    ld.u32 %r2, [%state + 4]; add.u32 %r2, %r2, 1; st.u32 [%state + 4], %r2;
    atom.release.exch.b32 %r1, [%state], 0; red.release.add.u32 [%state + 8], 1;
    wait: ld.acquire.gpu.u32 %r1, [%state + 8]; setp.lt.u32 %p0, %r1, 384; @%p0 bra wait;
    ld.u32 %r0, [%state + 4];)",
                 [](uint32_t) { return 384; });
}

TEST(Progress, ADeadlockSaysWhoWaitsForWhat) {
  EXPECT_EQ(Snippet(96).fault(R"(setp.lt.u32 %p0, %t, 64;
    @%p0 bar.sync 1;
    bar.sync 2;)"),
            "deadlock | line 1 | block 0, thread 0+63 | waits at barrier 1, which 64 of 96 threads "
            "have reached | "
            "line 2: block (0, 0, 0), thread 64: waits at barrier 2, which 32 of 96 threads have "
            "reached, and 31 more threads");
  EXPECT_MENTIONS(Snippet().fault("setp.lt.u32 %p0, %t, 8; @%p0 bar.warp.sync -1; bar.sync 0;"),
                  "waits for lanes 0xffffff00");
  EXPECT_MENTIONS(Snippet(64).fault("setp.lt.u32 %p0, %t, 32; @%p0 bar.sync 0; "
                                    "barrier.cluster.arrive; barrier.cluster.wait;"),
                  "cluster barrier, which 32 threads have not reached");
  Snippet polling(32, 3);
  polling.array<uint32_t>("flag", 1);
  EXPECT_MENTIONS(
      polling.fault("a: ld.volatile.u32 %r0, [%flag]; setp.eq.u32 %p0, %r0, 0; @%p0 bra a;"),
      "polls memory");
}

TEST(Progress, WaitingForAnMbarrierIsADeadlockUnlessItCanTimeOut) {
  const std::string body =
      R"(mbarrier.init.shared.b64 [%s], 2; mbarrier.arrive.expect_tx.shared.b64 _, [%s], 16;
    again: mbarrier.try_wait.parity.shared.b64 %p0, [%s], 0;
    COUNT @!%p0 bra again;)";
  EXPECT_MENTIONS(Snippet(1).fault(replaced(body, "COUNT", "")),
                  "line 1 | block 0, thread 0+0 | waits for the mbarrier at byte 0 of `smem`, "
                  "whose phase 0 lacks 1 of 2 arrivals and 16 of 16 transaction bytes");
  EXPECT_EQ(Snippet(1).fault(replaced(body, "COUNT",
                                      "add.u32 %r0, %r0, 1; setp.gt.or.u32 %p0, %r0, 5000, %p0;")),
            "");
}

TEST(Progress, PollingByTheClockIsADeadlockUnlessItTimesOut) {
  Snippet snippet(1);
  snippet.array<uint32_t>("flag", 1);
  expect_needed(snippet, R"(again: ld.volatile.u32 %r0, [%flag]; mov.u64 %rd0, %globaltimer;
    setp.gt.u64 %p0, %rd0, 600000000000; @%p0 exit; bra again;)",
                "@%p0 exit;", "", "deadlock");
}

TEST(Progress, ALongRunSaysHowFarItHasCome) {
  Snippet snippet(32, 5);
  std::pair<uint64_t, uint64_t> told;
  snippet.launch.host_threads = 1;
  snippet.launch.progress = [&](uint64_t finished, uint64_t blocks) { told = {finished, blocks}; };
  snippet.launch.interrupted = [&] { return told.second != 0; };
  snippet.run("setp.eq.u32 %p0, %b, 3; again: @%p0 bra again;");
  EXPECT_EQ(told, (std::pair<uint64_t, uint64_t>(3, 5)));
}

TEST(Progress, AnEndlessLoopCanBeInterrupted) {
  Snippet snippet(64, 4);
  snippet.launch.host_threads = 2;
  int polls = 0;
  snippet.launch.interrupted = [&] { return ++polls == 3; };
  EXPECT_TRUE(snippet.run("again: bra again;").interrupted);
}

}  // namespace
}  // namespace tegula::sim::test
