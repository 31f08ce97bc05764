#include "core/backend/dtype.h"

#include <math.h>
#include <string.h>

static const struct {
  const char *name;
  size_t bytes;
} types[AC_DTYPES] = {
    [AC_BOOL] = {"bool", 1},       [AC_UINT8] = {"uint8", 1},         [AC_INT16] = {"int16", 2},
    [AC_UINT16] = {"uint16", 2},   [AC_INT32] = {"int32", 4},         [AC_INT64] = {"int64", 8},
    [AC_FLOAT16] = {"float16", 2}, [AC_BFLOAT16] = {"bfloat16", 2},   [AC_FLOAT32] = {"float32", 4},
    [AC_FLOAT64] = {"float64", 8}, [AC_COMPLEX64] = {"complex64", 8}, [AC_COMPLEX128] = {"complex128", 16},
};

const char *ac_dtype_name(ac_dtype dtype) { return types[dtype].name; }

size_t ac_dtype_bytes(ac_dtype dtype) { return types[dtype].bytes; }

bool ac_dtype_parse(const char *name, ac_dtype *dtype) {
  int index = ac_names_find(AC_NAMES(types, AC_DTYPES), name);
  if (index < 0) return ac_refuse("unknown dtype \"%s\"; %s", name, ac_names_suggest(AC_NAMES(types, AC_DTYPES), name));
  *dtype = (ac_dtype)index;
  return true;
}

ac_dtype ac_dtype_promote(ac_dtype a, ac_dtype b) {
  ac_dtype low = AC_MIN(a, b), high = AC_MAX(a, b);
  if (low == AC_INT16 && high == AC_UINT16) return AC_INT32;
  if (low == AC_FLOAT64 && high == AC_COMPLEX64) return AC_COMPLEX128;
  return high == AC_FLOAT16 || high == AC_BFLOAT16 ? AC_FLOAT32 : high;
}

// The two 16-bit floats differ only in how many bits the fraction has.
static double from_narrow(uint16_t bits, int fraction_bits) {
  int top = (1 << (15 - fraction_bits)) - 1, exponent = (bits >> fraction_bits) & top;
  int fraction = bits & ((1 << fraction_bits) - 1);
  double size = exponent == top ? (fraction ? NAN : INFINITY)
                                : ldexp(fraction + (exponent ? 1 << fraction_bits : 0),
                                        AC_MAX(exponent, 1) - top / 2 - fraction_bits);
  return bits >> 15 ? -size : size;
}

static uint16_t to_narrow(double value, int fraction_bits) {
  int top = (1 << (15 - fraction_bits)) - 1, infinity = top << fraction_bits, sign = signbit(value) ? 0x8000 : 0;
  if (isnan(value)) return (uint16_t)(infinity | 1 << (fraction_bits - 1));
  if (isinf(value) || value == 0) return (uint16_t)(sign | (value == 0 ? 0 : infinity));
  int exponent = AC_MAX(ilogb(value) + top / 2, 1);
  // A fraction that rounds up to the next power of two carries into the exponent.
  int fraction = (int)nearbyint(ldexp(fabs(value), fraction_bits + top / 2 - exponent));
  return (uint16_t)(sign | AC_MIN(((exponent - 1) << fraction_bits) + fraction, infinity));
}

static int64_t saturate(double value, int64_t low, int64_t high) {
  if (isnan(value)) return 0;
  return value <= (double)low ? low : value >= (double)high ? high : (int64_t)value;
}

#define EACH(statement)                                                                                                \
  for (int64_t i = 0; i < count; i++) statement;                                                                       \
  break
#define FROM(type) ((const type *)from)[i * step]
#define TO(type) ((type *)to)[i * step]

static void widen(double *to, const void *from, ac_dtype dtype, int64_t step, int64_t count) {
  switch (dtype) {
  case AC_BOOL:
  case AC_UINT8: EACH(to[i] = FROM(uint8_t));
  case AC_INT16: EACH(to[i] = FROM(int16_t));
  case AC_UINT16: EACH(to[i] = FROM(uint16_t));
  case AC_INT32: EACH(to[i] = FROM(int32_t));
  case AC_INT64: EACH(to[i] = (double)FROM(int64_t));
  case AC_FLOAT16: EACH(to[i] = from_narrow(FROM(uint16_t), 10));
  case AC_BFLOAT16: EACH(to[i] = from_narrow(FROM(uint16_t), 7));
  case AC_FLOAT32: EACH(to[i] = FROM(float));
  default: EACH(to[i] = FROM(double));
  }
}

static void narrow(void *to, ac_dtype dtype, int64_t step, const double *from, int64_t count) {
  switch (dtype) {
  case AC_BOOL: EACH(TO(uint8_t) = from[i] != 0);
  case AC_UINT8: EACH(TO(uint8_t) = (uint8_t)saturate(from[i], 0, UINT8_MAX));
  case AC_INT16: EACH(TO(int16_t) = (int16_t)saturate(from[i], INT16_MIN, INT16_MAX));
  case AC_UINT16: EACH(TO(uint16_t) = (uint16_t)saturate(from[i], 0, UINT16_MAX));
  case AC_INT32: EACH(TO(int32_t) = (int32_t)saturate(from[i], INT32_MIN, INT32_MAX));
  case AC_INT64: EACH(TO(int64_t) = saturate(from[i], INT64_MIN, INT64_MAX));
  case AC_FLOAT16: EACH(TO(uint16_t) = to_narrow(from[i], 10));
  case AC_BFLOAT16: EACH(TO(uint16_t) = to_narrow(from[i], 7));
  case AC_FLOAT32: EACH(TO(float) = (float)from[i]);
  default: EACH(TO(double) = from[i]);
  }
}

static inline void move(char *to, int64_t to_step, const char *from, int64_t from_step, int64_t count, int64_t bytes) {
  for (int64_t i = 0; i < count; i++) memcpy(to + i * to_step * bytes, from + i * from_step * bytes, (size_t)bytes);
}

void ac_convert(void *to, ac_dtype to_type, int64_t to_step, const void *from, ac_dtype from_type, int64_t from_step,
                int64_t count) {
  int64_t to_bytes = (int64_t)types[to_type].bytes, from_bytes = (int64_t)types[from_type].bytes;
  if (to_type != from_type) {
    double block[256];
    for (int64_t first = 0; first < count; first += AC_COUNT(block)) {
      int64_t length = AC_MIN(count - first, AC_COUNT(block));
      widen(block, (const char *)from + first * from_step * from_bytes, from_type, from_step, length);
      narrow((char *)to + first * to_step * to_bytes, to_type, to_step, block, length);
    }
  } else if (to_step == 1 && from_step == 1) {
    memmove(to, from, (size_t)(count * to_bytes));
  } else if (to_bytes == 4) { // a constant size turns each copy into one move
    move(to, to_step, from, from_step, count, 4);
  } else if (to_bytes == 8) {
    move(to, to_step, from, from_step, count, 8);
  } else {
    move(to, to_step, from, from_step, count, to_bytes);
  }
}
