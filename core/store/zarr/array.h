// One array of a Zarr store: what its metadata says, and the reading of its values.
#ifndef AC_STORE_ZARR_ARRAY_H
#define AC_STORE_ZARR_ARRAY_H

#include "core/store/store.h"
#include "core/store/zarr/codecs.h"
#include "core/store/zarr/json.h"

enum { AC_ZARR_MOST_STEPS = 12, AC_ZARR_LARGEST_CHUNK = 2000000000 };

// Chunks that share a file, which has an index of where each lies.
typedef struct {
  int64_t count;                     // of chunks in one; 0 if the array has no shards
  int64_t chunks[AC_STORE_MAX_RANK]; // along each axis
  int order[AC_STORE_MAX_RANK];      // the axes of the index, the slowest first
  bool is_index_first, has_checksum, is_swapped;
} ac_zarr_shards;

// An object. Its JSON and its files belong to the catalogue.
typedef struct {
  ac_zarr_files *files;
  const char *folder; // the start of its keys
  int format;
  json_object *attributes, *dimension_names;
  ac_variable variable; // all but the dimensions
  int64_t shape[AC_STORE_MAX_RANK], chunk[AC_STORE_MAX_RANK];
  int order[AC_STORE_MAX_RANK]; // the axes of a decoded chunk, the slowest first
  ac_zarr_shards shards;
  char separator;
  bool has_prefix; // keys of chunks begin with "c"

  ac_zarr_type stored, delivered;
  bool is_boolean, is_date;
  const char *time_unit; // as CF spells it, for dates and durations
  int64_t time_scale;
  char *fill; // one delivered element
  bool has_fill;

  int64_t chunk_bytes, most_encoded_bytes;
  ac_zarr_step steps[AC_ZARR_MOST_STEPS]; // in the order of writing
  int step_count;
  // Why its chunks cannot be decoded, or NULL. That is refused when they are read, so the other arrays stay usable.
  const char *undecodable;
  ac_zarr_owner cached;
} ac_zarr_array;

// From a .zarray and its .zattrs, or from a zarr.json and its attributes.
ac_zarr_array *ac_zarr_array_new(ac_zarr_files *files, const char *name, const char *folder, json_object *metadata,
                                 json_object *attributes);
// The parts of that, in order.
bool ac_zarr_parse_type(ac_zarr_array *array, json_object *type);
bool ac_zarr_parse_fill(ac_zarr_array *array, json_object *fill);
bool ac_zarr_parse_codecs(ac_zarr_array *array, json_object *metadata);
// A list of `rank` sizes that are at least `least`. `what` is for messages.
bool ac_zarr_parse_sizes(json_object *list, int rank, int64_t least, const char *what, int64_t *sizes);
// A type as NumPy writes or names it: "<f4" or "float32". Its kind is 0 if it is not one that is read.
ac_zarr_type ac_zarr_type_of(const char *text);

// With what CF needs to see the fill value and the dates as xarray does.
ac_value *ac_zarr_array_attributes(const ac_zarr_array *array);

// As the methods of a store. Texts come padded with zeros, if they are read as a box.
bool ac_zarr_array_read(ac_zarr_array *array, const int64_t *start, const int64_t *count, void *out);
ac_value *ac_zarr_array_strings(ac_zarr_array *array);
void ac_zarr_array_set_cache(ac_zarr_array *array, double bytes);

// Refuses a long coordinate whose end is absent, before gigabytes are filled only to find that out.
bool ac_zarr_check_coordinate(ac_zarr_array *array);

// Whether a part of a chunk can be had without decoding the rest.
static inline bool ac_zarr_reads_in_part(const ac_zarr_array *array) {
  return !array->step_count || (array->step_count == 1 && array->steps[0].codec == AC_ZARR_BLOSC);
}

#endif
