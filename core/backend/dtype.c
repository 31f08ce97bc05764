#include "core/backend/dtype.h"

#include "core/backend/elements.h"

static const struct {
  const char *name;
  char kind;
  size_t bytes;
} types[AC_DTYPES] = {
    [AC_BOOL] = {"bool", 'b', 1},           [AC_UINT8] = {"uint8", 'u', 1},
    [AC_INT16] = {"int16", 'i', 2},         [AC_UINT16] = {"uint16", 'u', 2},
    [AC_INT32] = {"int32", 'i', 4},         [AC_INT64] = {"int64", 'i', 8},
    [AC_FLOAT16] = {"float16", 'f', 2},     [AC_BFLOAT16] = {"bfloat16", 'B', 2},
    [AC_FLOAT32] = {"float32", 'f', 4},     [AC_FLOAT64] = {"float64", 'f', 8},
    [AC_COMPLEX64] = {"complex64", 'c', 8}, [AC_COMPLEX128] = {"complex128", 'c', 16},
    [AC_INT8] = {"int8", 'i', 1},           [AC_UINT32] = {"uint32", 'u', 4},
    [AC_UINT64] = {"uint64", 'u', 8},
};

const char *ac_dtype_name(ac_dtype dtype) { return types[dtype].name; }

size_t ac_dtype_bytes(ac_dtype dtype) { return types[dtype].bytes; }

char ac_dtype_kind(ac_dtype dtype) { return types[dtype].kind; }

bool ac_dtype_find(char kind, size_t bytes, ac_dtype *dtype) {
  for (ac_dtype candidate = 0; candidate < AC_DTYPES; candidate++) {
    if (types[candidate].kind != kind || types[candidate].bytes != bytes) continue;
    *dtype = candidate;
    return true;
  }
  return false;
}

ac_dtype ac_dtype_in_tensor(ac_dtype dtype) {
  if (dtype == AC_INT8) return AC_INT16;
  return dtype == AC_UINT32 || dtype == AC_UINT64 ? AC_INT64 : dtype;
}

bool ac_dtype_parse(const char *name, ac_dtype *dtype) {
  int index = ac_names_find(AC_NAMES(types, AC_TENSOR_DTYPES), name);
  if (index < 0)
    return ac_refuse("unknown dtype \"%s\"; %s", name, ac_names_suggest(AC_NAMES(types, AC_TENSOR_DTYPES), name));
  *dtype = (ac_dtype)index;
  return true;
}

ac_dtype ac_dtype_promote(ac_dtype a, ac_dtype b) {
  ac_dtype low = AC_MIN(a, b), high = AC_MAX(a, b);
  if (low == AC_INT16 && high == AC_UINT16) return AC_INT32;
  if (low == AC_FLOAT64 && high == AC_COMPLEX64) return AC_COMPLEX128;
  return high == AC_FLOAT16 || high == AC_BFLOAT16 ? AC_FLOAT32 : high;
}

// A case for each real type, in which that type is a constant, so that its loop can be vectorized.
#define EACH(type, statement)                                                                                          \
  case type:                                                                                                           \
    for (int64_t i = 0; i < count; i++) statement(type);                                                               \
    break;
// clang-format off
#define EACH_TYPE(statement)                                                                                           \
  EACH(AC_BOOL, statement)    EACH(AC_UINT8, statement)   EACH(AC_INT16, statement)   EACH(AC_UINT16, statement)       \
  EACH(AC_INT32, statement)   EACH(AC_INT64, statement)   EACH(AC_FLOAT16, statement) EACH(AC_BFLOAT16, statement)     \
  EACH(AC_FLOAT32, statement) default: EACH(AC_FLOAT64, statement)
#define WIDEN(type) to[i] = ac_element_read(from, type, i * step)
#define NARROW(type) ac_element_write(to, type, i * step, from[i])
// clang-format on

static void widen(double *to, const void *from, ac_dtype dtype, int64_t step, int64_t count) {
  switch (dtype) { EACH_TYPE(WIDEN) }
}

static void narrow(void *to, ac_dtype dtype, int64_t step, const double *from, int64_t count) {
  switch (dtype) { EACH_TYPE(NARROW) }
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
  } else if (to_step == 1 && from_step == 0 && to_bytes == 4) {
    char value[4]; // a copy cannot be what is written, so the loop is vectorized
    move(to, 1, memcpy(value, from, sizeof value), 0, count, sizeof value);
  } else if (to_bytes == 4) { // a constant size turns each copy into one move
    move(to, to_step, from, from_step, count, 4);
  } else if (to_bytes == 8) {
    move(to, to_step, from, from_step, count, 8);
  } else {
    move(to, to_step, from, from_step, count, to_bytes);
  }
}
