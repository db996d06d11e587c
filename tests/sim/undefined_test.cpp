#include "sim/harness.hpp"

namespace tegula::sim::test {
namespace {

/// Runs `use` after line 0 has loaded %r0 and %h0 from shared memory, which is written or not.
std::string after_load(const std::string& use, bool written = false) {
  Snippet snippet(1);
  snippet.array<uint32_t>("out", 4);
  return snippet.fault(std::string(written ? "st.shared.u32 [%s], 0;" : "") +
                       "ld.shared.u32 %r0, [%s]; ld.shared.u16 %h0, [%s];\n" + use);
}

TEST(UndefinedValues, AReportNamesTheUseAndTheSource) {
  EXPECT_EQ(after_load("add.f32 %f0, %r0, 1.0; st.f32 [%out + 8], %f0;"),
            "an undefined value is stored to `out` | line 1 | block 0, thread 0+0 | element 2 of 4 "
            "(int32) | "
            "line 0: it comes from this read of memory that holds no value");
}

TEST(UndefinedValues, DecidingOrEscapingIsAFault) {
  const std::pair<const char*, const char*> kUses[] = {
      {"setp.gt.s32 %p0, %r0, 5; @%p0 bra on; on:", "decides a branch"},
      {"setp.ne.u16 %p0, %h0, 7; @%p0 st.u32 [%out], 1;", "decides a branch"},
      {"and.b32 %r1, %r0, 4; add.u32 %r1, %r1, %s; st.shared.u32 [%r1], 0;", "decides an address"},
      {"mov.b64 %rd0, {0, %r0}; add.u64 %rd1, %rd0, 1; st.u64 [%out], %rd1;", "element 1 of"},
      {"min.f32 %f0, %r0, -1.0; st.f32 [%out], %f0;", "is stored"},
      {"cvt.rzi.s32.f32 %r1, %r0; red.add.u32 [%out], %r1;", "is stored"},
      {"setp.eq.u32 %p0, %r0, 3; mov.u32 %r1, 0; @%p0 mov.u32 %r1, 1; st.u32 [%out], %r1;",
       "is stored"},
      {".local .b32 kept; st.local.u32 [kept], %r0; ld.local.u32 %r1, [kept]; st.u32 [%out], %r1;",
       "is stored"},
      {"red.shared.add.u32 [%s], 1; ld.shared.u32 %r1, [%s]; st.u32 [%out], %r1;", "is stored"}};
  for (auto [use, report] : kUses) {
    EXPECT_MENTIONS(after_load(use), report) << use;
    EXPECT_EQ(after_load(use, true), "") << use;
  }
}

TEST(UndefinedValues, CopyingMaskingAndOverwritingAreFine) {
  for (const char* use :
       {"st.shared.u32 [%s + 4], %r0; mul.f32 %f0, %r0, %r0;",
        "ex2.approx.f32 %f0, %r0; selp.f32 %f0, %f0, 0.0, 0; st.f32 [%out], %f0;",
        "shl.b32 %r1, %r0, 8; or.b32 %r1, %r1, 5; st.u8 [%out], %r1;",
        "mov.b32 %r1, {%h0, 1}; mov.b32 {%h1, %h2}, %r1; setp.eq.u16 %p0, %h2, 1; @%p0 st.u16 "
        "[%out], %h2;",
        "st.shared.u8 [%s + 1], 3; ld.shared.u32 %r0, [%s]; bfe.u32 %r0, %r0, 8, 8; st.u32 [%out], "
        "%r0;",
        "mov.b64 %rd0, {%r0, %r0}; and.b64 %rd0, %rd0, 0; st.u64 [%out], %rd0;",
        "atom.shared.exch.b32 %r1, [%s], 2; ld.shared.u32 %r0, [%s]; st.u32 [%out], %r0;"})
    EXPECT_EQ(after_load(use), "") << use;
}

TEST(UndefinedValues, FollowLanesThroughShufflesAndRowsThroughProducts) {
  Snippet snippet;
  snippet.array<uint32_t>("out", 32);
  // Lanes 16 and up, which hold rows 4 to 7, load what nothing wrote.
  const std::string start =
      R"(mad.lo.u32 %r0, %t, 4, %s; mad.wide.u32 %rd0, %t, 4, %out; setp.lt.u32 %p0, %t, 16;
    @%p0 st.shared.u32 [%r0], 0; ld.shared.u32 %r1, [%r0];)";
  const std::string shuffle = "shfl.sync.idx.b32 %r2, %r1, 15, 31, -1; st.u32 [%rd0], %r2;";
  EXPECT_EQ(snippet.fault(start + shuffle), "");
  EXPECT_MENTIONS(snippet.fault(start + replaced(shuffle, "15", "16")), "thread 0+31");
  const std::string product =
      "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%f0, %f1, %f2, %f3}, {%r1, 0}, {0}, {0.0, "
      "0.0, 0.0, 0.0};";
  EXPECT_EQ(snippet.fault(start + product + "@%p0 st.f32 [%rd0], %f0; st.f32 [%rd0], %f2;"), "");
  EXPECT_MENTIONS(snippet.fault(start + product + "st.f32 [%rd0], %f0;"), "thread 16+15");
}

TEST(UndefinedValues, ComeFromLocalMemoryAndDivisionByZeroToo) {
  Snippet snippet;
  snippet.array<uint32_t>("out", 32);
  const std::string store = "mad.wide.u32 %rd0, %t, 4, %out; st.u32 [%rd0], %r0;";
  EXPECT_MENTIONS(
      snippet.fault(".local .b32 a[2]; st.local.u32 [a], 1; ld.local.u32 %r0, [a + 4];" + store),
      "is stored");
  EXPECT_MENTIONS(
      snippet.fault("div.u32 %r0, 9, %t;" + store),
      "thread 0+0 | element 0 of 32 (int32) | line 0: it comes from this division by zero");
  EXPECT_EQ(snippet.fault("div.u32 %r0, 9, %t; setp.eq.u32 %p0, %t, 0; selp.u32 %r0, 0, %r0, %p0;" +
                          store),
            "");
}

TEST(Allocations, RememberWhatWasWrittenAndWhetherTheyWereFreed) {
  Snippet snippet(1);
  snippet.array<uint32_t>("fresh", 50);
  snippet.array<uint32_t>("out", 1);
  auto written = snippet.launch.storages[0].written = std::make_shared<WrittenBytes>(200);
  const std::string copy = "ld.u32 %r0, [%fresh + 128]; st.u32 [%out], %r0;";
  EXPECT_MENTIONS(snippet.fault(copy), "an undefined value is stored to `out`");
  EXPECT_EQ(snippet.fault("st.u32 [%fresh + 128], 1;"), "");
  EXPECT_EQ(snippet.fault(copy), "");

  written->mark(60, 68);
  written->copy(2, *written, 58, 100);
  EXPECT_EQ(written->first_unwritten(2, 100), 2u);
  EXPECT_EQ(written->first_unwritten(4, 100), 76u);
  EXPECT_EQ(written->first_unwritten(102, 30), std::nullopt);
  EXPECT_MENTIONS(error_of([&] { written->mark(199, 2); }), "allocation of 200");

  snippet.launch.storages[0].freed = true;
  EXPECT_MENTIONS(snippet.fault(copy), "read in `fresh`, which has been freed");
}

TEST(Undefined, AShuffleFromAnAbsentLaneHasNoValue) {
  Snippet snippet;
  auto out = snippet.array<uint32_t>("out", 1);
  const std::string body = R"(setp.ge.u32 %p0, %t, 20; @%p0 exit; setp.eq.u32 %p1, %t, 0;
    shfl.sync.down.b32 %r0, %t, 4, 31, -1; shfl.sync.down.b32 %r1, %r0, 15, 31, -1; @%p1 st.u32 [%out], %r1;)";
  expect_needed(snippet, body, "%r0, 15", "%r0, 16", "line 1: it comes from this shuffle", out);
  expect_needed(snippet, body, "%r0, 15", "%r0, 20", "line 1: it comes from this shuffle", out);
}

TEST(Undefined, AStructureMayBeStoredWithItsPadding) {
  Snippet snippet(1);
  snippet.array<uint8_t>("out", 8);
  Storage& storage = snippet.launch.storages[0];
  storage.written = std::make_shared<WrittenBytes>(8);
  const std::string body =
      "st.shared.u8 [%s], 1; st.shared.u32 [%s + 4], 2; ld.shared.u64 %rd0, [%s]; st.u64 [%out], "
      "%rd0;";
  EXPECT_MENTIONS(snippet.fault(body), "is stored to `out`");
  storage.element_type = "byte";
  expect_needed(snippet, body, "st.shared.u8 [%s], 1;", "", "is stored to `out`");
  EXPECT_EQ(storage.written->first_unwritten(0, 8), 1u);
  EXPECT_EQ(storage.written->first_unwritten(4, 4), std::nullopt);
}

}  // namespace
}  // namespace tegula::sim::test
