#include "core/store/packing.h"

#include <math.h>
#include <stdlib.h>

// The types that can be decoded, with their C types.
#define PACKED_TYPES(X)                                                                                                \
  X(AC_INT8, int8_t)                                                                                                   \
  X(AC_UINT8, uint8_t)                                                                                                 \
  X(AC_INT16, int16_t)                                                                                                 \
  X(AC_UINT16, uint16_t)                                                                                               \
  X(AC_INT32, int32_t)                                                                                                 \
  X(AC_UINT32, uint32_t)                                                                                               \
  X(AC_INT64, int64_t)                                                                                                 \
  X(AC_UINT64, uint64_t)                                                                                               \
  X(AC_FLOAT32, float)                                                                                                 \
  X(AC_FLOAT64, double)

static bool integer_holds(ac_dtype type, double value) {
  double span = ldexp(1, 8 * (int)ac_dtype_bytes(type));
  double least = ac_dtype_kind(type) == 'i' ? -span / 2 : 0;
  double greatest = least + span - 1;
  return value == floor(value) && value >= least && value <= greatest;
}

bool ac_stored_represent(ac_dtype type, double *value) {
  if (type == AC_FLOAT64) return true;
  if (type != AC_FLOAT32) return integer_holds(type, *value);
  if (isinf((float)*value) && !isinf(*value)) return false;
  *value = (float)*value;
  return true;
}

double ac_stored_widen(ac_dtype type, const void *stored, int64_t at) {
  switch (type) {
  case AC_INT8: return ((const int8_t *)stored)[at];
  case AC_UINT8: return ((const uint8_t *)stored)[at];
  case AC_INT16: return ((const int16_t *)stored)[at];
  case AC_UINT16: return ((const uint16_t *)stored)[at];
  case AC_INT32: return ((const int32_t *)stored)[at];
  case AC_UINT32: return ((const uint32_t *)stored)[at];
  case AC_INT64: return (double)((const int64_t *)stored)[at];
  case AC_UINT64: return (double)((const uint64_t *)stored)[at];
  case AC_FLOAT32: return ((const float *)stored)[at];
  default: return ((const double *)stored)[at];
  }
}

ac_packing ac_packing_plain(ac_dtype type) {
  return (ac_packing){.type = type, .scale = 1, .low = -INFINITY, .high = INFINITY};
}

bool ac_packing_add_missing(ac_packing *packing, double value) {
  if (isnan(value)) return true;
  for (int i = 0; i < packing->missing_count; i++)
    if (packing->missing[i] == value) return true;
  if (packing->missing_count == AC_MAX_MISSING)
    return ac_refuse("more than %d values mean missing; store them as one", AC_MAX_MISSING);
  packing->missing[packing->missing_count++] = value;
  return true;
}

ac_stated_packing ac_packing_stated_in(const ac_value *data) {
  const ac_value *missing = ac_value_get(data, "missing_value"), *offset = ac_value_get(data, "offset");
  bool by_channel = missing && missing->kind == AC_TABLE;
  return (ac_stated_packing){.scale = ac_get_number(data, "scale"),
                             .has_missing_value = missing && !by_channel,
                             .missing_value = ac_get_number(data, "missing_value"),
                             .offset = ac_get_number(data, "offset"),
                             .missing_values = by_channel ? missing : NULL,
                             .offsets = offset && offset->kind == AC_TABLE ? offset : NULL};
}

bool ac_packing_configure(ac_packing *packing, ac_stated_packing stated) {
  if (stated.scale && (packing->scale != 1 || packing->offset != 0))
    return ac_refuse("data.scale is set, but the file gives its own scale and offset; remove data.scale");
  if (stated.scale) packing->scale = stated.scale;
  packing->offset += stated.offset;
  if (!stated.has_missing_value) return true;
  double value = stated.missing_value;
  if (!ac_stored_represent(packing->type, &value))
    return ac_refuse("data.missing_value is %.9g, which the stored type cannot hold; give the value as it is stored, "
                     "before any scaling",
                     value);
  return ac_packing_add_missing(packing, value);
}

bool ac_packing_names(ac_stated_packing stated, const char *channel) {
  return ac_value_get(stated.missing_values, channel) || ac_value_get(stated.offsets, channel);
}

// Messages show a value as float32 has it, and that figure must serve for a wider type too. The files of one field may
// differ in type, so a value that this one cannot hold is no mistake.
static bool add_named_missing(ac_packing *packing, const ac_value *given) {
  if (given->kind == AC_STRING) {
    packing->misses_infinite = true;
    return true;
  }
  double value = given->number;
  if (ac_dtype_bytes(packing->type) > 2 && packing->type != AC_FLOAT32)
    packing->rounds_missing = true;
  else if (!ac_stored_represent(packing->type, &value))
    return true;
  return ac_packing_add_missing(packing, value);
}

bool ac_packing_configure_named(ac_packing *packing, ac_stated_packing stated, const char *channel) {
  packing->offset += ac_get_number(stated.offsets, channel);
  const ac_value *missing = ac_value_get(stated.missing_values, channel);
  if (!missing) return true;
  if (missing->kind != AC_LIST) return add_named_missing(packing, missing);
  for (int i = 0; i < missing->count; i++)
    if (!add_named_missing(packing, missing->items[i])) return false;
  return true;
}

bool ac_packing_is_float32(const ac_packing *packing) {
  return packing->type == AC_FLOAT32 && packing->scale == 1 && packing->offset == 0 && !packing->missing_count &&
         packing->low == -INFINITY && packing->high == INFINITY && !packing->misses_infinite;
}

// One pass per missing value keeps every loop free of branches, so that the compiler vectorises it.
#define DECODE(dtype, type)                                                                                            \
  case dtype: {                                                                                                        \
    const type *values = stored;                                                                                       \
    for (int64_t i = 0; i < count; i++) out[i] = (float)((double)values[i] * scale + offset);                          \
    if (bounded)                                                                                                       \
      for (int64_t i = 0; i < count; i++) out[i] = (double)values[i] < low || (double)values[i] > high ? NAN : out[i]; \
    for (int m = 0; m < packing->missing_count; m++) {                                                                 \
      double missing = packing->missing[m];                                                                            \
      for (int64_t i = 0; i < count; i++) out[i] = (double)values[i] == missing ? NAN : out[i];                        \
    }                                                                                                                  \
  } break;

void ac_packing_decode(const ac_packing *packing, const void *stored, int64_t count, float *out) {
  double scale = packing->scale, offset = packing->offset, low = packing->low, high = packing->high;
  bool bounded = low > -INFINITY || high < INFINITY;
  switch (packing->type) {
    PACKED_TYPES(DECODE)
  default: abort(); // no reader delivers another type
  }
  for (int m = 0; packing->rounds_missing && m < packing->missing_count; m++) {
    float missing = (float)(packing->missing[m] * scale + offset);
    for (int64_t i = 0; i < count; i++) out[i] = out[i] == missing ? NAN : out[i];
  }
  for (int64_t i = 0; packing->misses_infinite && i < count; i++) out[i] = isinf(out[i]) ? NAN : out[i];
}
