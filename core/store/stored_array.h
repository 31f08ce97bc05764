// Stored arrays: N-d arrays in files, read a box at a time. A format of plain arrays (HDF5, npy, npz, pt) only
// lists its arrays and reads boxes.
#ifndef AC_STORE_STORED_ARRAY_H
#define AC_STORE_STORED_ARRAY_H

#include <math.h>

#include "core/base/value.h"
#include "core/store/packing.h"

enum { AC_MAX_STORED_RANK = 8, AC_MAX_CHANNELS = 1 << 16 };

// An object; a format's own structure starts with this one. A data set may have thousands, so an array keeps no file
// open, or only through a cache that is bounded for the whole process.
typedef struct ac_stored_array {
  const char *name; // within the file; empty for a file that is one bare array
  int rank;
  int64_t shape[AC_MAX_STORED_RANK];
  ac_dtype type; // of what `read` delivers: booleans come as uint8, and 16-bit floats as float32
  // Reads a box that is not empty and lies inside the shape, in C order and the machine's byte order. It runs in a
  // scope of its own, and the caller adds the file's name to a failure.
  bool (*read)(struct ac_stored_array *array, const int64_t *start, const int64_t *extent, void *out);
  int64_t cursors; // as in ac_source; set before each read
} ac_stored_array;

// Reads a box as float32, decoded by `packing` (scale and missing values), which may be NULL.
bool ac_stored_array_read(ac_stored_array *array, const ac_packing *packing, const int64_t *start,
                          const int64_t *extent, float *out);
// A phrase: "[2, 5, 4]".
const char *ac_stored_array_describe(const ac_stored_array *array);

// An object: one file's arrays. It is released once the file is described, so an array holds what it needs.
typedef struct ac_container {
  const ac_value *names; // a list of those that can be asked for; one empty name for a bare array
  // Opens one of `names`, or refuses it, as when it holds text. The caller adds the file's name to a failure.
  ac_stored_array *(*open)(struct ac_container *container, const char *name);
  // For a format in which listing takes long, in place of `names`: these look one name up, and list them all.
  bool (*has)(struct ac_container *container, const char *name);
  const ac_value *(*list)(struct ac_container *container);
  // For a format that describes its arrays; all three or none. They give an array's attributes, as a store does; the
  // name of the array that has the coordinates of one of its axes, or ""; and the date of a lone frame, or "".
  const ac_value *(*attributes)(struct ac_container *container, const char *name);
  const char *(*scale)(struct ac_container *container, const char *name, int axis);
  const char *(*date)(struct ac_container *container);
} ac_container;

#endif
