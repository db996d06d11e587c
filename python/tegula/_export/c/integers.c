/* ---- Integers. Each is held in a uint64_t, sign-extended if it is signed, and wraps ---- */

TG_HELPER int64_t tg_signed(uint64_t bits) {
  return bits >> 63 ? -(int64_t)~bits - 1 : (int64_t)bits;
}

TG_HELPER uint64_t tg_extend(uint64_t bits, int width) {
  const uint64_t sign = UINT64_C(1) << (width - 1);
  return ((bits & (2 * sign - 1)) ^ sign) - sign;
}

/* As functions, these draw no warning where an operand is constant. */
TG_HELPER bool tg_equal(uint64_t a, uint64_t b) { return a == b; }
TG_HELPER bool tg_below(uint64_t a, uint64_t b) { return a < b; }
TG_HELPER bool tg_less(uint64_t a, uint64_t b) { return tg_signed(a) < tg_signed(b); }

TG_HELPER uint64_t tg_magnitude(uint64_t a) { return a >> 63 ? 0 - a : a; }
TG_HELPER uint64_t tg_shift_left(uint64_t a, uint64_t count) { return count < 64 ? a << count : 0; }
TG_HELPER uint64_t tg_shift_right(uint64_t a, uint64_t count) { return count < 64 ? a >> count : 0; }

TG_HELPER uint64_t tg_shift_signed(uint64_t a, uint64_t count) {
  return a >> 63 ? ~tg_shift_right(~a, count) : tg_shift_right(a, count);
}

TG_HELPER uint64_t tg_quotient(uint64_t a, uint64_t b, bool floors) {
  const uint64_t whole = tg_magnitude(a) / tg_magnitude(b);
  if (!((a ^ b) >> 63)) return whole;
  return 0 - whole - (floors && whole * tg_magnitude(b) != tg_magnitude(a));
}

TG_HELPER uint64_t tg_saturate(uint64_t a) {
  const int64_t number = tg_signed(a);
  return (uint64_t)(number < INT32_MIN ? INT32_MIN : number > INT32_MAX ? INT32_MAX : number);
}

TG_HELPER uint64_t tg_range_length(uint64_t start, uint64_t stop, uint64_t step, bool is_signed) {
  const bool falls = is_signed && step >> 63;
  const uint64_t low = falls ? stop : start, high = falls ? start : stop;
  if (!(is_signed ? tg_less(low, high) : low < high)) return 0;
  return (high - low - 1) / (falls ? 0 - step : step) + 1;
}

TG_HELPER uint64_t tg_load(const unsigned char* from, size_t bytes) {
  uint64_t bits = 0;
  memcpy(&bits, from, bytes);
  return bits;
}

TG_HELPER void tg_store(unsigned char* to, size_t bytes, uint64_t bits) { memcpy(to, &bits, bytes); }
