// How stored numbers become physical values. Readers fetch values in their stored type, and decode them apart from
// that.
#ifndef AC_STORE_PACKING_H
#define AC_STORE_PACKING_H

#include "core/backend/dtype.h"
#include "core/base/value.h"

enum { AC_MAX_MISSING = 16 };

// A stored value is missing if it is NaN, one of `missing`, or outside [low, high]. Otherwise it stands for
// stored * scale + offset, computed in double precision.
typedef struct {
  ac_dtype type; // an integer type other than bool, float32 or float64
  double scale, offset, low, high;
  double missing[AC_MAX_MISSING];
  int missing_count;
  bool rounds_missing;  // so is one that gives the same float32 as one of `missing`
  bool misses_infinite; // and one that gives an infinity
  const char *file;     // that holds the values, for messages; or NULL
} ac_packing;

// Whether the type can hold `*value`, which is rounded if the type is float32.
bool ac_stored_represent(ac_dtype type, double *value);
// One of an array of stored numbers.
double ac_stored_widen(ac_dtype type, const void *stored, int64_t at);

// The packing that leaves values as they are.
ac_packing ac_packing_plain(ac_dtype type);
// Adds a value that the type can hold. Refuses more than AC_MAX_MISSING different ones.
bool ac_packing_add_missing(ac_packing *packing, double value);

// What data.scale, data.offset and data.missing_value say of stored numbers.
typedef struct {
  double scale; // 0 if it is not given
  bool has_missing_value;
  double missing_value;
  double offset;
  const ac_value *missing_values, *offsets; // NULL, or where those keys are tables by channel
} ac_stated_packing;

// Of a checked `data` table, which must outlive the result.
ac_stated_packing ac_packing_stated_in(const ac_value *data);
// Applies what is stated for every time-varying field. Refuses a second scale, and a missing value that cannot occur.
bool ac_packing_configure(ac_packing *packing, ac_stated_packing stated);
// Whether something is stated for one channel of any kind by its name, and the applying of that.
bool ac_packing_names(ac_stated_packing stated, const char *channel);
bool ac_packing_configure_named(ac_packing *packing, ac_stated_packing stated, const char *channel);
// Whether decoding would leave every value as it is.
bool ac_packing_is_float32(const ac_packing *packing);

// Decodes `count` values in the machine's byte order. Missing ones become NaN, and those too large for float32
// infinite.
void ac_packing_decode(const ac_packing *packing, const void *stored, int64_t count, float *out);

#endif
