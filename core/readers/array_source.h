// The source that is built on files of plain arrays.
#ifndef AC_READERS_ARRAY_SOURCE_H
#define AC_READERS_ARRAY_SOURCE_H

#include "core/source/request.h"
#include "core/source/source.h"
#include "core/store/stored_array.h"

// A reader's `open` for files of plain arrays. With data.axes it reads the arrays that data.fields names, or the only
// one; without, `data`, `constant_fields` and `constant_scalars`, named by the stats.yml and resolved_config.yaml one
// folder up. `open_container` is called in a scope of its own, and names the file in its own failures.
ac_source *ac_array_source_open(const ac_value *files, const ac_request *request,
                                ac_container *(*open_container)(const char *path));
// The `keys` of such a reader.
extern const char *const ac_array_source_keys[];

// array_scales.c: gives an axis the coordinates of its dimension scale, if it has one.
bool ac_array_place_axis(ac_container *container, const ac_stored_array *array, int stored_axis, ac_axis *axis);
// Gives a source the dates of the time axis's scale; or if `stored_axis` is -1, the file's date. There may be none.
bool ac_array_date_frames(ac_container *container, const ac_stored_array *array, int stored_axis, ac_source *source);

#endif
