#include "core/store/packing.h"

#include <float.h>
#include <math.h>

#define DESCRIBE(name, type, least, greatest) {sizeof(type), (double)(least), (double)(greatest)},
static const struct {
  size_t bytes;
  double least, greatest;
} types[] = {AC_STORED_TYPES(DESCRIBE)};

size_t ac_stored_bytes(ac_stored_type type) { return types[type].bytes; }

bool ac_stored_represent(ac_stored_type type, double *value) {
  if (type == AC_STORED_FLOAT64) return true;
  if (type != AC_STORED_FLOAT32)
    return *value == floor(*value) && *value >= types[type].least && *value <= types[type].greatest;
  if (isinf((float)*value) && !isinf(*value)) return false;
  *value = (float)*value;
  return true;
}

ac_packing ac_packing_plain(ac_stored_type type) {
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

bool ac_packing_configure(ac_packing *packing, const ac_value *data) {
  const ac_value *scale = ac_value_get(data, "scale"), *missing = ac_value_get(data, "missing_value");
  if (scale && (packing->scale != 1 || packing->offset != 0))
    return ac_refuse("data.scale is set, but the file gives its own scale and offset; remove data.scale");
  if (scale) packing->scale = scale->number;
  if (!missing) return true;
  double value = missing->number;
  if (!ac_stored_represent(packing->type, &value))
    return ac_refuse("data.missing_value is %.9g, which the stored type cannot hold; give the value as it is stored, "
                     "before any scaling",
                     value);
  return ac_packing_add_missing(packing, value);
}

// One pass per missing value keeps every loop free of branches, so that the compiler vectorises it.
#define DECODE(name, type, least, greatest)                                                                            \
  case AC_STORED_##name: {                                                                                             \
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
  switch (packing->type) { AC_STORED_TYPES(DECODE) }
}
