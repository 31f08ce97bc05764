// How stored numbers become physical values. Readers fetch values in their stored type, and decode them apart from
// that.
#ifndef AC_STORE_PACKING_H
#define AC_STORE_PACKING_H

#include "core/base/value.h"

// Name, C type, least and greatest value.
#define AC_STORED_TYPES(X)                                                                                             \
  X(INT8, int8_t, INT8_MIN, INT8_MAX)                                                                                  \
  X(UINT8, uint8_t, 0, UINT8_MAX)                                                                                      \
  X(INT16, int16_t, INT16_MIN, INT16_MAX)                                                                              \
  X(UINT16, uint16_t, 0, UINT16_MAX)                                                                                   \
  X(INT32, int32_t, INT32_MIN, INT32_MAX)                                                                              \
  X(UINT32, uint32_t, 0, UINT32_MAX)                                                                                   \
  X(INT64, int64_t, INT64_MIN, INT64_MAX)                                                                              \
  X(UINT64, uint64_t, 0, UINT64_MAX)                                                                                   \
  X(FLOAT32, float, -FLT_MAX, FLT_MAX)                                                                                 \
  X(FLOAT64, double, -DBL_MAX, DBL_MAX)

#define AC_STORED_ENUMERATOR(name, type, least, greatest) AC_STORED_##name,
typedef enum { AC_STORED_TYPES(AC_STORED_ENUMERATOR) } ac_stored_type;

enum { AC_MAX_MISSING = 16 };

// A stored value is missing if it is NaN, one of `missing`, or outside [low, high]. Otherwise it stands for
// stored * scale + offset, computed in double precision.
typedef struct {
  ac_stored_type type;
  double scale, offset, low, high;
  double missing[AC_MAX_MISSING];
  int missing_count;
} ac_packing;

size_t ac_stored_bytes(ac_stored_type type);
// Whether the type can hold `*value`, which is rounded if the type is float32.
bool ac_stored_represent(ac_stored_type type, double *value);

// The packing that leaves values as they are.
ac_packing ac_packing_plain(ac_stored_type type);
// Adds a value that the type can hold. Refuses more than AC_MAX_MISSING different ones.
bool ac_packing_add_missing(ac_packing *packing, double value);
// Applies `scale` and `missing_value` of a checked `data` table. Refuses a second scale, and a value that cannot occur.
bool ac_packing_configure(ac_packing *packing, const ac_value *data);

// Decodes `count` values in the machine's byte order. Missing ones become NaN, and those too large for float32
// infinite.
void ac_packing_decode(const ac_packing *packing, const void *stored, int64_t count, float *out);

#endif
