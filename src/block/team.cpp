// The lowering's threads, barriers and shared memory.
#include <algorithm>
#include <numeric>

#include "block/lowering.hpp"
#include "ir/intrinsics.hpp"

namespace tegula::block {
namespace {

/// Up to this size a few scratch buffers take turns, which saves the barrier before each write.
constexpr int64_t kSmallScratchBytes = 2048;
constexpr size_t kSmallScratchBuffers = 3;

std::string with_line(std::string_view what, const ir::Site& site) {
  return site ? concat(what, " on line ", site->line) : std::string(what);
}

}  // namespace

Value* Lowering::thread() {
  Value* index = builder.special(ir::SpecialRegister::ThreadX);
  if (team_.threads == block_threads_) return index;
  return builder.binary(Opcode::And, builder.binary(Opcode::Sub, index, number(team_.first)),
                        number(team_.threads - 1));
}

Value* Lowering::thread_has(int bit) {
  return builder.binary(Opcode::Ne, builder.binary(Opcode::And, thread(), number(1 << bit)),
                        number(0));
}

Value* Lowering::deposit_thread(const Bits& bits) {
  Value* sum = number(0);
  for (int first = 0, count = 1; first < std::ssize(bits); first += count) {
    count = 1;
    if (bits[first] == kNone) continue;
    while (first + count < std::ssize(bits) && bits[first + count] == bits[first] + count) ++count;
    Value* field = builder.binary(Opcode::Shr, thread(), number(first));
    if (1 << (first + count) < team_.threads)
      field = builder.binary(Opcode::And, field, number((1 << count) - 1));
    sum = builder.binary(Opcode::Add, sum,
                         builder.binary(Opcode::Mul, field, number(1 << bits[first])));
  }
  return sum;
}

Value* Lowering::is_owner(const Placement& placement) {
  int copies = 0;
  for (size_t bit = 0; bit < placement.threads.size(); ++bit)
    copies |= (placement.threads[bit] == kNone) << bit;
  if (copies == 0) return builder.boolean(true);
  return builder.binary(Opcode::Eq, builder.binary(Opcode::And, thread(), number(copies)),
                        number(0));
}

Buffer Lowering::allocate(int64_t bytes, int64_t alignment, std::string_view what) {
  Value* start =
      builder.allocate_shared({with_line(what, builder.site), Scalar::U8, bytes, alignment});
  return {start, start->op->immediate};
}

Buffer Lowering::scratch(int64_t bytes, std::string_view what) {
  std::vector<ir::Allocation>& all = builder.function().shared;
  const bool small = bytes <= kSmallScratchBytes;
  std::vector<int64_t> fitting;
  std::copy_if(scratch_.begin(), scratch_.end(), std::back_inserter(fitting),
               [&](int64_t object) { return (all[object].bytes <= kSmallScratchBytes) == small; });
  auto found = std::find_if(fitting.begin(), fitting.end(), [this](int64_t object) {
    return !hazards_.conflicts({.object = object, .writes = true});
  });
  if (found == fitting.end() && fitting.size() >= (small ? kSmallScratchBuffers : 1))
    found = fitting.begin();
  if (found == fitting.end()) {
    const Buffer buffer = allocate(bytes, 128, what);
    scratch_.push_back(buffer.object);
    return buffer;
  }
  if (bytes > all[*found].bytes) {
    all[*found].bytes = bytes;
    all[*found].name = with_line(what, builder.site);
  }
  return {builder.emit(Opcode::SharedAddress, {}, {Type::pointer(ir::Space::Shared)}, *found)[0],
          *found};
}

/// Scratch buffers grow, so nothing has its place until the end.
void Lowering::pack_shared_memory() {
  ir::Function& kernel = builder.function();
  std::vector<ir::Allocation*> order;
  order.reserve(kernel.shared.size());
  for (ir::Allocation& allocation : kernel.shared) order.push_back(&allocation);
  std::sort(order.begin(), order.end(), [](const auto* a, const auto* b) {
    return std::pair(-a->alignment, a) < std::pair(-b->alignment, b);
  });
  kernel.shared_bytes = 0;
  for (ir::Allocation* allocation : order) {
    allocation->offset = (kernel.shared_bytes + allocation->alignment - 1) / allocation->alignment *
                         allocation->alignment;
    kernel.shared_bytes = allocation->offset + allocation->bytes;
  }
}

void Lowering::touch(const Touch& touch) {
  if (hazards_.conflicts(touch)) barrier();
  hazards_.record(touch);
}

void Lowering::barrier() {
  if (team_.threads == 32) {
    ir::intrinsic(builder, "sync_warp", {number(-1)});
  } else if (team_.threads == block_threads_) {
    ir::intrinsic(builder, "barrier", {number(team_.barrier)});
  } else {
    ir::intrinsic(builder, "barrier", {number(team_.barrier), number(team_.threads)});
  }
  hazards_.barrier();
}

Values Lowering::load(Value* pointer, Value* predicate, const Values& fallbacks,
                      const ir::Access& access) {
  const Type type = fallbacks[0]->type;
  const size_t per_word = std::min<size_t>(std::max(4 / type.bytes(), 1), fallbacks.size());
  Values operands{pointer, predicate ? predicate : builder.boolean(true)};
  const Values words = to_words(fallbacks);
  operands.insert(operands.end(), words.begin(), words.end());
  Values loaded = builder.emit(Opcode::Load, std::move(operands),
                               std::vector(words.size(), words[0]->type), 0, ir::attach(access));
  if (per_word == 1) return loaded;
  Values values(fallbacks.size());
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = builder.promote(builder.extract(loaded[i / per_word], int(i % per_word),
                                                type.is_bool() ? Scalar::U8 : type),
                                type);
  }
  return values;
}

void Lowering::store(Value* pointer, Value* predicate, ValueSpan values, const ir::Access& access) {
  Values operands{pointer, predicate ? predicate : builder.boolean(true)};
  const Values words = to_words(values);
  operands.insert(operands.end(), words.begin(), words.end());
  builder.emit(Opcode::Store, std::move(operands), {}, 0, ir::attach(access));
}

/// Elements that are smaller than a word travel packed.
Values Lowering::to_words(ValueSpan values) {
  const size_t per_word = std::min<size_t>(std::max(4 / values[0]->type.bytes(), 1), values.size());
  if (per_word == 1) return {values.begin(), values.end()};
  Values words;
  for (; !values.empty(); values = values.subspan(per_word)) {
    Values pieces(values.begin(), values.begin() + per_word);
    for (Value*& piece : pieces) {
      if (piece->type.is_bool())
        piece = piece->is_undefined() ? builder.undefined(Scalar::U8)
                                      : builder.promote(piece, Scalar::U8);
    }
    words.push_back(builder.pack(pieces));
  }
  return words;
}

}  // namespace tegula::block
