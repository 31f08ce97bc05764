// GRIB 1 and 2 as a store of CF variables, named as cfgrib names them.
#ifndef AC_STORE_GRIB_GRIB_H
#define AC_STORE_GRIB_GRIB_H

#include "core/store/store.h"

// Whether a message begins at the start of the file, or after the few bytes of a bulletin's heading.
bool ac_grib_recognise(const char *path);

// Messages have no dimensions of their own, so these are made to suit the names that a config uses: the keys of
// `select`, and `time`. Both may be NULL. The caller adds the path to a failure.
ac_store *ac_grib_open(const char *path, const ac_value *select, const char *time);

#endif
