// The keys of a `data` table that may be given field by field: missing_value, offset and true_range.
#ifndef AC_DATA_FIELD_KEYS_H
#define AC_DATA_FIELD_KEYS_H

#include "core/source/source.h"

// Their checks as options.
const ac_value *ac_missing_value_check(const ac_value *value, const char *path);
const ac_value *ac_offset_check(const ac_value *value, const char *path);
const ac_value *ac_true_range_check(const ac_value *value, const char *path);

// Refuses a name in them that is no field, constant field or scalar of the source.
bool ac_field_keys_check_names(const ac_source *source, const ac_value *data);

#endif
