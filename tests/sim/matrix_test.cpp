#include "sim/harness.hpp"
#include "sim/numbers.hpp"
#include "sim/text.hpp"

namespace tegula::sim::test {
namespace {

using std::to_string;

// Small integers, which every type holds exactly.
int a_at(uint32_t row, uint32_t k) { return static_cast<int>((row * 7 + k * 3 + row * k) % 5) - 2; }
int b_at(uint32_t column, uint32_t k) {
  return static_cast<int>((column * 5 + k + column / 3 * k) % 7) - 3;
}
int product_at(uint32_t row, uint32_t column, uint32_t depth) {
  int sum = 0;
  for (uint32_t k = 0; k < depth; ++k) sum += a_at(row, k) * b_at(column, k);
  return sum;
}

void put(std::span<uint8_t> bytes, uint32_t offset, Type type, int value) {
  uint64_t bits = is_float(type) ? encode_float(type, value) : value;
  std::memcpy(&bytes[offset], &bits, bytes_of(type));
}

double get(std::span<uint8_t> bytes, uint32_t offset, Type type) {
  uint64_t bits = 0;
  std::memcpy(&bits, &bytes[offset], bytes_of(type));
  return is_float(type) ? decode_float(type, bits) : static_cast<int32_t>(bits);
}

/// "{%r8, %r9}"
std::string registers(const std::string& prefix, uint32_t first, uint32_t count) {
  std::string text = "{";
  for (uint32_t i = 0; i < count; ++i) text += (i ? ", " : "") + prefix + to_string(first + i);
  return text + "}";
}

/// Moves registers from or to a thread's 128 bytes at `address`.
std::string transfer(bool loads, const std::string& prefix, uint32_t first, uint32_t count,
                     const std::string& address) {
  uint32_t bytes = prefix == "%r" ? 4 : 8;
  std::string text = "mad.wide.u32 %rd31, %t, 128, " + address + ";";
  for (uint32_t i = 0; i < count; ++i) {
    std::string place = "[%rd31 + " + to_string(i * bytes) + "]",
                value = prefix + to_string(first + i);
    text += (loads ? "ld.b" : "st.b") + to_string(8 * bytes) + " ";
    text.append(loads ? value : place).append(", ").append(loads ? place : value).append(";");
  }
  return text;
}

/// Lays out A as the manual's figures do: lane 4g + t holds rows g and g + 8.
void put_a_fragments(std::span<uint8_t> bytes, Type type, uint32_t rows, uint32_t depth) {
  uint32_t packed = std::max(1u, 4 / bytes_of(type));
  for (uint32_t row = 0; row < rows; ++row) {
    for (uint32_t k = 0; k < depth; ++k) {
      uint32_t thread = row / 16 * 32 + row % 8 * 4 + k / packed % 4,
               index = k / packed / 4 * 2 + row / 8 % 2;
      put(bytes, thread * 128 + (index * packed + k % packed) * bytes_of(type), type, a_at(row, k));
    }
  }
}

void expect_product(std::span<uint8_t> bytes, Type sum, uint32_t rows, uint32_t columns,
                    uint32_t depth, int times) {
  for (uint32_t row = 0; row < rows; ++row) {
    for (uint32_t column = 0; column < columns; ++column) {
      uint32_t thread = row / 16 * 32 + row % 8 * 4 + column / 2 % 4,
               index = column / 8 * 4 + row / 8 % 2 * 2 + column % 2;
      ASSERT_EQ(get(bytes, thread * 128 + index * bytes_of(sum), sum),
                times * product_at(row, column, depth))
          << row << ", " << column;
    }
  }
}

std::string types_of(Type sum, Type type) {
  return "." + std::string(info(sum).name) + "." + std::string(info(type).name) + "." +
         std::string(info(type).name);
}

TEST(Mma, EveryTypeMultipliesAndAccumulates) {
  using enum Type;
  const std::tuple<Type, Type, uint32_t> kCases[] = {
      {f16, f32, 8},   {f16, f16, 16},  {bf16, f32, 16}, {tf32, f32, 4}, {tf32, f32, 8},
      {e4m3, f32, 32}, {e5m2, f32, 32}, {s8, s32, 32},   {f64, f64, 8}};
  for (auto [type, sum, depth] : kCases) {
    Snippet snippet;
    auto a = snippet.array<uint8_t>("a", 4096), b = snippet.array<uint8_t>("x", 4096),
         out = snippet.array<uint8_t>("out", 4096);
    uint32_t packed = std::max(1u, 4 / bytes_of(type)), b_count = depth / packed / 4,
             d_count = sum == f16 ? 2 : 4;
    put_a_fragments(a, type, 16, depth);
    for (uint32_t column = 0; column < 8; ++column)
      for (uint32_t k = 0; k < depth; ++k)
        put(b,
            (column * 4 + k / packed % 4) * 128 +
                (k / packed / 4 * packed + k % packed) * bytes_of(type),
            type, b_at(column, k));
    std::string r = type == f64 ? "%rd" : "%r", d = registers(r, 8, d_count);
    std::string mma = "mma.sync.aligned.m16n8k" + to_string(depth) + ".row.col" +
                      types_of(sum, type) + "." + std::string(info(sum).name);
    for (const std::string& operand : {d, registers(r, 0, 2 * b_count), registers(r, 4, b_count)})
      mma.append(operand).append(", ");
    mma.append(d).append(";");
    SCOPED_TRACE(mma);
    std::string body = transfer(true, r, 0, 4, "%a") + transfer(true, r, 4, 2, "%x") +
                       transfer(true, r, 8, 4, "%out");
    ASSERT_EQ(snippet.fault(body.append(mma).append(mma) + transfer(false, r, 8, d_count, "%out")),
              "");
    expect_product(out, sum, 16, 8, depth, 2);
  }
}

TEST(Mma, MatrixLoadsAndStoresTranspose) {
  Snippet snippet;
  auto data = snippet.iota<uint16_t>("data", 256);
  auto out = snippet.array<uint16_t>("out", 32 * 64);
  ASSERT_EQ(snippet.fault(R"(mad.wide.u32 %rd0, %t, 16, %data; mad.lo.u32 %r8, %t, 16, %s;
    cp.async.cg.shared.global [%r8], [%rd0], 16; cp.async.wait_all;
    ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%r0, %r1, %r2, %r3}, [%r8];
    movmatrix.sync.aligned.m8n8.trans.b16 %r4, %r1;
    stmatrix.sync.aligned.m8n8.x2.shared.b16 [%r8], {%r3, %r4};
    ld.shared.v2.b64 {%rd1, %rd2}, [%r8]; st.v2.b64 [%rd0], {%rd1, %rd2};)" +
                          transfer(false, "%r", 0, 4, "%out")),
            "");
  for (uint32_t i = 0; i < 256; ++i) {
    uint32_t matrix = i / 64, row = i / 8 % 8, column = i % 8;
    ASSERT_EQ(out[(column * 4 + row / 2) * 64 + matrix * 2 + row % 2], i);
    ASSERT_EQ(data[i], matrix == 0 ? 192 + column * 8 + row : i);
  }
}

/// A 64 x 32 product, with A at shared byte 0 and B at 16384.
struct Wgmma {
  Type type, sum;
  uint32_t swizzle;  ///< As in a descriptor: 1 is 128 bytes, 3 is 32.
  bool transposed, a_in_registers;

  static constexpr uint32_t kLeading = 4096, kStride = 1024, kB = 16384;

  /// The manual's canonical layouts, in which T elements make 16 bytes.
  uint32_t offset(uint32_t line, uint32_t k) const {
    uint32_t size = bytes_of(type), t = 16 / size, width = swizzle ? 16 >> swizzle : 1, at = 0;
    if (!transposed)
      at = line % 8 * width * 16 + line / 8 * kStride + k % t * size +
           k / t * (swizzle ? 16 : 2 * kLeading);
    else if (swizzle)
      at = line % (t * width) * size + line / (t * width) * kLeading + k % 8 * width * 16 +
           k / 8 * kStride;
    else
      at = line % t * size + line / t * kStride + k % 8 * 16 + k / 8 * 2 * kLeading;
    return at ^ (at / 128 % width * 16);
  }

  std::string body(Snippet& snippet, std::span<uint8_t>& out) const {
    snippet.launch.dynamic_shared_bytes = 2 * kB;
    auto image = snippet.array<uint8_t>("image", 2 * kB),
         a = snippet.array<uint8_t>("a", 128 * 128);
    out = snippet.array<uint8_t>("out", 128 * 128);
    uint32_t depth = 32 / bytes_of(type), count = 4 * bytes_of(sum);
    put_a_fragments(a, type, 64, depth);
    for (uint32_t k = 0; k < depth; ++k) {
      for (uint32_t row = 0; row < 64; ++row) put(image, offset(row, k), type, a_at(row, k));
      for (uint32_t column = 0; column < 32; ++column)
        put(image, kB + offset(column, k), type, b_at(column, k));
    }
    uint64_t descriptor = 1024 / 16 | uint64_t{(swizzle ? 1 : 2) * kLeading / 16} << 16 |
                          uint64_t{kStride / 16} << 32 | uint64_t{swizzle} << 62;
    std::string flag = transposed ? ", 1" : ", 0";
    std::string wgmma = "wgmma.mma_async.sync.aligned.m64n32k" + to_string(depth) +
                        types_of(sum, type) + registers("%r", 8, count) + ", " +
                        (a_in_registers ? registers("%r", 0, 4) : to_string(descriptor)) + ", " +
                        to_string(descriptor + kB / 16) + ", ADDS" +
                        (is_float(type) ? ", 1, 1" : "") +
                        (bits_of(type) != 16 ? ""
                         : a_in_registers    ? flag
                                             : flag + flag) +
                        ";";
    return "mad.wide.u32 %rd0, %t, 4, %image; mad.lo.u32 %r5, %t, 4, %s; mov.u32 %r6, 0;"
           "fill: ld.u32 %r7, [%rd0]; st.shared.u32 [%r5], %r7; add.u64 %rd0, %rd0, 512; add.u32 "
           "%r5, %r5, 512;"
           "add.u32 %r6, %r6, 1; setp.lt.u32 %p0, %r6, 64; @%p0 bra fill; fence.proxy.async; "
           "bar.sync 0;" +
           transfer(true, "%r", 0, 4, "%a") + "mov.u32 %r8, 77; wgmma.fence.sync.aligned;\n" +
           replaced(wgmma, "ADDS", "0") + replaced(wgmma, "ADDS", "1") +
           "wgmma.commit_group.sync.aligned;\nwgmma.wait_group.sync.aligned 0;\n" +
           transfer(false, "%r", 8, count, "%out");
  }
};

TEST(Wgmma, EveryTypeAndLayoutMultiplies) {
  using enum Type;
  std::vector<Wgmma> cases = {{tf32, f32, 1, false, true},
                              {e4m3, f32, 2, false, false},
                              {e5m2, f16, 0, false, true},
                              {s8, s32, 3, false, false},
                              {f16, f16, 1, true, true}};
  for (uint32_t swizzle = 0; swizzle < 4; ++swizzle)
    for (bool transposed : {false, true}) cases.push_back({bf16, f32, swizzle, transposed, false});
  for (const Wgmma& wgmma : cases) {
    Snippet snippet(128);
    std::span<uint8_t> out;
    std::string body = wgmma.body(snippet, out);
    SCOPED_TRACE(body);
    ASSERT_EQ(snippet.fault(body), "");
    expect_product(out, wgmma.sum, 64, 32, 32 / bytes_of(wgmma.type), 2);
  }
}

TEST(Wgmma, ItsRegistersAndSharedMemoryAreOutOfBoundsUntilTheWait) {
  Snippet snippet(128);
  std::span<uint8_t> out;
  std::string body = Wgmma{Type::f16, Type::f32, 1, false, true}.body(snippet, out);
  const std::string wait = "wgmma.wait_group.sync.aligned 0;",
                    overwrite = "st.shared.u32 [%s + 16384], 0;";
  const std::array<std::string, 3> kPlanted[] = {
      {wait, "", "read of an accumulator that a wgmma may still be writing | line 3"},
      {wait, "mov.b32 %r30, %r9; add.f32 %r30, %r30, 1.0;" + wait, "read of an accumulator"},
      {wait, "mov.b32 %r1, 0;" + wait,
       "write to a register that a wgmma may still be reading | line 2"},
      {wait, overwrite + wait, "write to shared memory that a wgmma may still be reading"},
      {"wgmma.commit_group.sync.aligned;", "", "read of an accumulator"},
      {"wgmma.fence.sync.aligned;", "", "no wgmma.fence"},
      {"fence.proxy.async;", "", "no fence.proxy.async"}};
  for (const auto& [from, to, expected] : kPlanted)
    EXPECT_MENTIONS(snippet.fault(replaced(body, from, to)), expected);
  EXPECT_EQ(snippet.fault(replaced(body, wait,
                                   "mov.b32 %r30, %r9;" + wait + "mov.b32 %r9, %r30;" + overwrite)),
            "");
  expect_product(out, Type::f32, 64, 32, 16, 2);
  snippet.launch.shared_arrays = {{"tile", Wgmma::kB, 2048}};
  EXPECT_MENTIONS(snippet.fault(body), "read past the end of `tile`");
}

TEST(Wgmma, EveryBatchNeedsAFenceAfterItsRegistersAreTouched) {
  Snippet snippet(128);
  const std::string fence = "wgmma.fence.sync.aligned;",
                    product =
                        "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%f0, %f1, %f2, %f3}, "
                        "{%r0, %r1, %r2, %r3}, %rd0, 1, 1, 1, 0;",
                    finish = "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;\n";
  const std::string first = "shr.u32 %r4, %s, 4; cvt.u64.u32 %rd0, %r4;" + fence + product + finish;
  for (auto [touch, report] : {std::pair{"mul.f32 %f1, %f1, %f4;", "was written here"},
                               {"mov.b32 %f2, 0;", "was written here"},
                               {"add.u32 %r5, %t, 1; mov.b32 %r2, %r5;", "was written here"},
                               {"add.f32 %f4, %f4, %f3;", "was read here"}})
    expect_needed(snippet, sim::join({first, touch, fence, product, finish}), touch + fence, touch,
                  std::string("line 1: it ") + report);
  const std::string load = "ld.shared.u32 %r1, [%s];";
  expect_needed(snippet, first + load + fence + product + finish, load + fence, fence + load,
                "no wgmma.fence since its register was written");
  // Untouched registers need no fence, and compilers move arithmetic below one.
  EXPECT_EQ(snippet.fault(first + product + finish + fence + "add.u32 %r0, %t, 1;" + product +
                          finish + product + finish),
            "");
}

}  // namespace
}  // namespace tegula::sim::test
