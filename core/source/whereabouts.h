// Where a value of a source lies, as phrases for messages.
#ifndef AC_SOURCE_WHEREABOUTS_H
#define AC_SOURCE_WHEREABOUTS_H

#include "core/source/source.h"

// How a time-varying field is stored at that frame, or NULL if that is not known.
const ac_packing *ac_source_stored_packing(const ac_source *source, ac_start at, int channel);
// The file that holds it. With a negative channel, or where that is not known, the source's name.
const char *ac_source_file_at(const ac_source *source, ac_start at, int channel);
// "frame 7 (2019-03-01T06:00:00) of trajectory 2"; with a negative frame, "trajectory 2".
const char *ac_source_describe_frame(const ac_source *source, ac_start at);
// "latitude = 52, longitude = 1.5", or without coordinates "point 3 of y, point 4 of x".
const char *ac_source_describe_point(const ac_source *source, int64_t point);
// A field's name as the key of a Lua table.
const char *ac_name_as_key(const char *name);

#endif
