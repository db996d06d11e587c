/* ---- Floats. Each is held as its bits; a format is a width and the bits of the exponent ---- */

#include <float.h>
#include <math.h>

#if defined(__FAST_MATH__) || LDBL_MANT_DIG < 64
#error "this file needs exact floating-point arithmetic: compile it without -ffast-math"
#endif

/* The bits of the largest number of a format of 16 bits or fewer. Only E4M3 has no infinity. */
TG_HELPER uint64_t tg_largest(int width, int exponent_bits) {
  const int mantissa = width - 1 - exponent_bits;
  const uint64_t ones = (UINT64_C(1) << (width - 1)) - 1;
  return (exponent_bits == 4 ? ones : ones >> mantissa << mantissa) - 1;
}

TG_HELPER double tg_decode(int width, int exponent_bits, uint64_t bits) {
  double number;
  if (width == 64) {
    memcpy(&number, &bits, sizeof number);
    return number;
  }
  if (width == 32) {
    const uint32_t word = (uint32_t)bits;
    float single;
    memcpy(&single, &word, sizeof single);
    return (double)single;
  }
  const int mantissa = width - 1 - exponent_bits, bias = (1 << (exponent_bits - 1)) - 1;
  const uint64_t sign = UINT64_C(1) << (width - 1), one = UINT64_C(1) << mantissa;
  const uint64_t magnitude = bits & (sign - 1), largest = tg_largest(width, exponent_bits);
  const int exponent = (int)(magnitude >> mantissa);
  const uint64_t digits = (magnitude & (one - 1)) | (exponent ? one : 0);
  number = ldexp((double)digits, (exponent ? exponent : 1) - bias - mantissa);
  if (magnitude > largest) {
    number = (double)(exponent_bits != 4 && magnitude == largest + 1 ? INFINITY : NAN);
  }
  return bits & sign ? -number : number;
}

/* Rounds once, to the nearest. The 8-bit formats saturate. */
TG_HELPER uint64_t tg_encode(int width, int exponent_bits, long double exact) {
  /* So that a compiler cannot fuse one operation with the next. */
  const volatile long double kept = exact;
  const long double number = kept;
  if (width == 64) {
    const double rounded = (double)number;
    return tg_load((const unsigned char*)&rounded, sizeof rounded);
  }
  if (width == 32) {
    const float rounded = (float)number;
    return tg_load((const unsigned char*)&rounded, sizeof rounded);
  }
  const int mantissa = width - 1 - exponent_bits, bias = (1 << (exponent_bits - 1)) - 1;
  const uint64_t sign = UINT64_C(1) << (width - 1), largest = tg_largest(width, exponent_bits);
  if (isnan(number)) return sign - 1;
  uint64_t magnitude = number == 0 ? 0 : sign;
  if (number != 0 && isfinite(number)) {
    const int exponent = ilogbl(number) < 1 - bias ? 1 - bias : ilogbl(number);
    const long double digits = nearbyintl(ldexpl(fabsl(number), mantissa - exponent));
    magnitude = ((uint64_t)(exponent + bias - 1) << mantissa) + (uint64_t)digits;
  }
  if (magnitude > largest) magnitude = width == 8 ? largest : largest + 1;
  return magnitude | (signbit(number) ? sign : 0);
}

/* Saturates, and takes a NaN for 0. */
TG_HELPER uint64_t tg_truncate(double number, int width, bool is_signed) {
  if (isnan(number)) return 0;
  const long double end = ldexpl(1, width - is_signed), least = is_signed ? -end : 0;
  const long double whole = truncl((long double)number);
  const long double clamped = whole < least ? least : whole > end - 1 ? end - 1 : whole;
  return is_signed ? (uint64_t)(int64_t)clamped : (uint64_t)clamped;
}

TG_HELPER bool tg_precedes(double a, double b) { return a < b || (a == b && signbit(a)); }
TG_HELPER bool tg_is_least(double a, double b) { return isnan(b) || tg_precedes(a, b); }
TG_HELPER bool tg_is_greatest(double a, double b) { return !isnan(a) && !tg_precedes(a, b); }

/* a * b + c of narrower floats, rounded to odd: rounding that again is the same as rounding once. */
TG_HELPER double tg_fma_to_odd(double a, double b, double c) {
  const double product = a * b, sum = product + c, part = sum - product;
  const double lost = (product - (sum - part)) + (c - part);
  if (!isfinite(sum) || lost == 0 || tg_encode(64, 11, sum) & 1) return sum;
  return nextafter(sum, (double)(lost > 0 ? INFINITY : -INFINITY));
}

/* Whether a finite number is too large for a format of 16 bits or fewer. */
TG_HELPER bool tg_overflows(int width, int exponent_bits, double number) {
  const uint64_t largest = tg_largest(width, exponent_bits);
  if (!isfinite(number)) return false;
  if (width == 8) return fabs(number) > tg_decode(width, exponent_bits, largest);
  return tg_encode(width, exponent_bits, (long double)fabs(number)) > largest;
}
