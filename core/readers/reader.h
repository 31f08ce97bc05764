// Readers: components of kind "reader", one for each file format. A file in core/readers registers its own.
#ifndef AC_READERS_READER_H
#define AC_READERS_READER_H

#include "core/base/hdf5.h"
#include "core/readers/array_source.h"
#include "core/source/joined.h"
#include "core/store/store.h"

// What a reader is shown of a file or a folder.
typedef struct {
  const char *path;
  unsigned char head[16]; // the first bytes, padded with zeros
  hid_t hdf5;             // the open file if it is HDF5, or negative
  bool is_folder;         // its head is then all zeros
  bool has_axes;          // data.axes says that it holds plain arrays
} ac_probe;

// `request` is NULL for a file that is opened alone, such as a forecast. Its messages leave the path to the caller.
typedef ac_store *(*ac_store_opener)(const char *path, const ac_request *request);

// Where several readers match a file, the closest match reads it.
typedef enum { AC_MATCH_NONE, AC_MATCH_CONTAINER, AC_MATCH_LAYOUT, AC_MATCH_EXACT } ac_match;

typedef struct {
  ac_component component; // its help names the format in the list of those that are read
  // Those of select, time, scale, offset, missing_value, axes, channels and files that it obeys; ends with NULL.
  const char *const *keys;
  // Judges by content. Runs between ac_hdf5_begin and ac_hdf5_end, in a scope of its own.
  ac_match (*recognise)(const ac_probe *probe);
  // Opens a list of at least one path as a source. The caller fills in `name`, `format` and `files`. Without it,
  // ac_cf_open reads what `open_store` gives.
  ac_source *(*open)(const ac_value *files, const ac_request *request);
  // For a format of plain arrays: lists a file's, as for ac_array_source_open. Optional.
  struct ac_container *(*open_container)(const char *path);
  // For a format of variables with named dimensions. Optional.
  ac_store_opener open_store;
  // Joins the parts of a data set, in place of ac_source_join. Optional.
  ac_source *(*join)(ac_source *const *sources, int count, const ac_request *request);
} ac_reader;

// cf.c: reads stores by the CF conventions, and the keys that this obeys.
ac_source *ac_cf_open(const ac_value *paths, const ac_request *request, ac_store_opener open_store);
extern const char *const ac_cf_keys[];

// Finds the reader of a file or a folder, or NULL if it has none. False if the file cannot be read at all.
bool ac_reader_recognise(const char *path, const ac_reader **found);

// Opens one file or folder as a store, whatever its format. Its messages may leave the path to the caller.
ac_store *ac_reader_open_store(const char *path);

// Opens a list of files and folders, all of one format, as a source called `name`.
ac_source *ac_reader_open(const ac_value *paths, const char *name, const ac_request *request);
// Refuses keys of `data` that say how to read a file and are not among `keys` (which may be NULL). `what` is for
// messages.
bool ac_reader_check_keys(const char *const *keys, const ac_request *request, const char *what);

#endif
