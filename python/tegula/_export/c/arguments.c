/* ---- Tensors and pointers, against what the compilation assumed of them ---- */

typedef struct tg_size {
  int64_t number; /* the size or, if it is a parameter, a divisor of it */
  int parameter;  /* or -1 */
  bool is_narrow, is_natural;
  const char* equals; /* the earlier size that has set the parameter, or NULL */
} tg_size;

typedef struct tg_tensor {
  const char *name, *why_aligned, *layout;
  uint64_t alignment, element_bytes;
  int parameter, rank;
  int alias_class; /* tensors of different classes, other than -1, were taken to be apart */
  bool is_written;
  const tg_size* sizes; /* the extents, and then the strides */
} tg_tensor;

/* What an argument reaches: nothing, if it has no bytes. */
typedef struct tg_memory {
  const tg_tensor* type;
  uint64_t address, lowest, bytes;
} tg_memory;

TG_HELPER bool tg_bind_memory(tg_call* call, const tg_tensor* type, const void* data, uint64_t count,
                              uint64_t* in, tg_memory* memory) {
  const uint64_t address = (uintptr_t)data, excess = address % type->alignment;
  memory->type = type;
  memory->address = memory->lowest = address;
  memory->bytes = count > UINT64_MAX / type->element_bytes ? UINT64_MAX : count * type->element_bytes;
  in[type->parameter] = address - excess;
  if (count == 0 || (address != 0 && excess == 0)) return true;
  if (address == 0) return !tg_fail(call, TEGULA_BAD_ARGUMENT, "`%s` is null, but not empty", type->name);
  return !tg_fail(call, TEGULA_BAD_ARGUMENT,
                  "`%s` is not aligned to %llu bytes, as %s\n"
                  "  its address, 0x%llx, is %llu past a multiple of %llu",
                  type->name, (unsigned long long)type->alignment, type->why_aligned,
                  (unsigned long long)address, (unsigned long long)excess,
                  (unsigned long long)type->alignment);
}

TG_HELPER bool tg_suits(const tg_size* size, int64_t actual, const uint64_t* in) {
  if (size->parameter < 0) return actual == size->number;
  if (size->equals) return (uint64_t)actual == in[size->parameter];
  if (size->is_narrow && (actual < INT32_MIN || actual > INT32_MAX)) return false;
  return (actual >= 0 || !size->is_natural) && actual % size->number == 0;
}

TG_HELPER void tg_say_rule(tg_call* call, const tg_size* size, int64_t actual, const uint64_t* in) {
  if (size->parameter < 0) {
    tg_say(call, "be %lld", (long long)size->number);
  } else if (size->equals) {
    tg_say(call, "equal `%s`, which is %lld", size->equals, (long long)tg_signed(in[size->parameter]));
  } else if (actual < 0 && size->is_natural) {
    tg_say(call, "not be negative");
  } else if (size->is_narrow && (actual < INT32_MIN || actual > INT32_MAX)) {
    tg_say(call, "fit in an Int32");
  } else {
    tg_say(call, "be a multiple of %lld", (long long)size->number);
  }
}

TG_HELPER bool tg_bind_tensor(tg_call* call, const tg_tensor* type, const void* data,
                              const int64_t* shape, const int64_t* strides, uint64_t* in,
                              tg_memory* memory) {
  const int rank = type->rank;
  bool is_empty = false;
  for (int i = 0; i < rank; ++i) is_empty = is_empty || shape[i] == 0;
  if (!tg_bind_memory(call, type, data, !is_empty, in, memory)) return false;
  for (int i = 0; i < 2 * rank; ++i) {
    const tg_size* size = &type->sizes[i];
    const bool is_stride = i >= rank;
    const int dimension = i % rank;
    int64_t actual = is_stride ? strides[dimension] : shape[dimension];
    if (!tg_suits(size, actual, in)) {
      if (!is_stride || (shape[dimension] > 1 && !is_empty)) {
        tg_fail(call, TEGULA_BAD_ARGUMENT, "`%s.%s[%d]` is %lld, but must ", type->name,
                is_stride ? "stride" : "shape", dimension, (long long)actual);
        tg_say_rule(call, size, actual, in);
        tg_say(call, "\n  `%s` has shape ", type->name);
        tg_say_tuple(call, shape, rank);
        tg_say(call, " and strides ");
        tg_say_tuple(call, strides, rank);
        return tg_say(call, "\n  the function was compiled for %s", type->layout);
      }
      actual = size->number; /* No address depends on this stride. */
    }
    if (size->parameter >= 0 && !size->equals) in[size->parameter] = (uint64_t)actual;
    if (is_stride && !is_empty) {
      const uint64_t reach = (uint64_t)(shape[dimension] - 1) * (uint64_t)actual * type->element_bytes;
      if (actual < 0) memory->lowest += reach;
      memory->bytes += actual < 0 ? 0 - reach : reach;
    }
  }
  return true;
}

TG_HELPER bool tg_are_apart(tg_call* call, const tg_memory* memories, int count) {
  for (int i = 1; i < count; ++i) {
    for (int j = 0; j < i; ++j) {
      const tg_memory *a = &memories[j], *b = &memories[i];
      const int first = a->type->alias_class, second = b->type->alias_class;
      if (first < 0 || second < 0 || first == second || !a->bytes || !b->bytes) continue;
      if (!a->type->is_written && !b->type->is_written) continue;
      if (b->lowest - a->lowest >= a->bytes && a->lowest - b->lowest >= b->bytes) continue;
      return !tg_fail(call, TEGULA_BAD_ARGUMENT,
                      "`%s` and `%s` overlap, but were exported as separate\n"
                      "  they have %llu bytes from 0x%llx, and %llu bytes from 0x%llx\n"
                      "  hint: to work in place, export with one example for both",
                      a->type->name, b->type->name, (unsigned long long)a->bytes,
                      (unsigned long long)a->lowest, (unsigned long long)b->bytes,
                      (unsigned long long)b->lowest);
    }
  }
  return true;
}
