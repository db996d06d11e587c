/* ---- The state of one call, and its messages ---- */

#include <dlfcn.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Each export has all the helpers, and uses some. */
#define TG_HELPER __attribute__((unused)) static inline
#define TG_FORMAT(at) __attribute__((format(printf, at, at + 1)))

typedef struct tg_call {
  tegula_error* error;
  size_t length; /* of its message */
  tegula_status status;
  struct CUstream_st* stream;
  const struct tg_context* context;
  bool is_rehearsal; /* launches are checked, but not made */
  /* The latest address, extents and pitches of each tensor map. */
  uint64_t requests[TG_TENSOR_MAPS + 1][10];
} tg_call;

TG_HELPER void tg_begin(tg_call* call, struct CUstream_st* stream, tegula_error* error) {
  memset(call, 0, sizeof *call);
  call->stream = stream;
  call->error = error;
  if (error) {
    error->driver_result = 0;
    error->message[0] = '\0';
  }
}

__attribute__((format(printf, 2, 0)))
TG_HELPER void tg_append(tg_call* call, const char* format, va_list values) {
  if (!call->error) return;
  const size_t room = sizeof call->error->message - call->length;
  const int wanted = vsnprintf(call->error->message + call->length, room, format, values);
  if (wanted > 0) call->length += (size_t)wanted < room ? (size_t)wanted : room - 1;
}

/* Adds to the message. Gives false, which is what a helper that fails returns. */
TG_FORMAT(2) TG_HELPER bool tg_say(tg_call* call, const char* format, ...) {
  va_list values;
  va_start(values, format);
  tg_append(call, format, values);
  va_end(values);
  return false;
}

TG_FORMAT(3)
TG_HELPER tegula_status tg_fail(tg_call* call, tegula_status status, const char* format, ...) {
  va_list values;
  va_start(values, format);
  tg_append(call, format, values);
  va_end(values);
  return call->status = status;
}

TG_HELPER void tg_say_tuple(tg_call* call, const int64_t* numbers, int count) {
  tg_say(call, "(");
  for (int i = 0; i < count; ++i) tg_say(call, "%s%lld", i ? ", " : "", (long long)numbers[i]);
  tg_say(call, "%s", count == 1 ? ",)" : ")");
}
