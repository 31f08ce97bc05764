// An array's metadata: its shape, its chunks and their keys.
#include "core/store/zarr/array.h"

#include <math.h>
#include <string.h>

static const double MOST_VALUES = 0x1p50;
enum { LONGEST_AXIS = INT32_MAX, LONGEST_COORDINATE = 1 << 27 };

bool ac_zarr_parse_sizes(json_object *list, int rank, int64_t least, const char *what, int64_t *sizes) {
  bool ok = json_object_is_type(list, json_type_array) && ac_zarr_json_count(list) == rank;
  for (int i = 0; ok && i < rank; i++) {
    json_object *size = ac_zarr_json_at(list, i);
    sizes[i] = json_object_get_int64(size);
    ok = json_object_is_type(size, json_type_int) && sizes[i] >= least;
    if (ok && sizes[i] > LONGEST_AXIS)
      return ac_refuse("its %s is %s, and the limit for an axis is %d; split the store", what,
                       ac_zarr_json_describe(list), LONGEST_AXIS);
  }
  return ok || ac_refuse("its %s is %s, and not a whole number of at least %d for each axis; " AC_ZARR_IF_DAMAGED, what,
                         ac_zarr_json_describe(list), (int)least);
}

// Absent chunks take no room, so a few bytes of metadata could otherwise ask for any amount of memory.
static bool parse_shape(ac_zarr_array *array, json_object *shape) {
  int rank = array->variable.rank;
  if (!ac_zarr_parse_sizes(shape, rank, 0, "shape", array->shape)) return false;
  double values = 1;
  for (int i = 0; i < rank; i++) values *= (double)AC_MAX(array->shape[i], 1);
  if (values <= (rank == 1 ? LONGEST_COORDINATE : MOST_VALUES)) return true;
  return ac_refuse("its shape is %s, and the limit is 2^%d values%s; split the store", ac_zarr_json_describe(shape),
                   rank == 1 ? 27 : 50, rank == 1 ? " with one axis" : "");
}

static bool parse_separator(ac_zarr_array *array, json_object *separator, char usual) {
  array->separator = usual;
  if (!separator) return true;
  array->separator = *ac_zarr_json_text(separator);
  return ac_zarr_json_is(separator, ".") || ac_zarr_json_is(separator, "/") ||
         ac_refuse("the separator in its chunks' keys is %s, and not . or /; " AC_ZARR_IF_DAMAGED,
                   ac_zarr_json_describe(separator));
}

static bool parse_chunks_2(ac_zarr_array *array, json_object *metadata) {
  int rank = array->variable.rank;
  json_object *order = ac_zarr_json_get(metadata, "order");
  if (!ac_zarr_json_is(order, "C") && !ac_zarr_json_is(order, "F"))
    return ac_refuse("its order is %s, and not C or F; " AC_ZARR_IF_DAMAGED, ac_zarr_json_describe(order));
  for (int i = 0; i < rank; i++) array->order[i] = ac_zarr_json_is(order, "F") ? rank - 1 - i : i;
  return ac_zarr_parse_sizes(ac_zarr_json_get(metadata, "chunks"), rank, array->shape[0] ? 1 : 0, "shape of chunks",
                             array->chunk) &&
         parse_separator(array, ac_zarr_json_get(metadata, "dimension_separator"), '.');
}

// A reader must not pass over an extension, unless that says that it may.
static bool check_understood(json_object *metadata) {
  static const char *const known[] = {
      "zarr_format", "node_type",          "shape",      "data_type",       "chunk_grid",          "codecs",
      "fill_value",  "chunk_key_encoding", "attributes", "dimension_names", "storage_transformers"};
  json_object *transformer = ac_zarr_json_at(ac_zarr_json_get(metadata, "storage_transformers"), 0);
  if (transformer)
    return ac_refuse("its storage transformer %s is not known; write it without", ac_zarr_json_name(transformer));
  json_object_iter member;
  json_object_object_foreachC(metadata, member) {
    json_object *needed = ac_zarr_json_get(member.val, "must_understand");
    if (ac_names_find(AC_NAMES(known, AC_COUNT(known)), member.key) < 0 && (!needed || json_object_get_boolean(needed)))
      return ac_refuse("its extension %.80s is not known; write it without", member.key);
  }
  return true;
}

static bool parse_chunks_3(ac_zarr_array *array, json_object *metadata) {
  int rank = array->variable.rank;
  json_object *grid = ac_zarr_json_get(metadata, "chunk_grid"),
              *keys = ac_zarr_json_get(metadata, "chunk_key_encoding");
  if (!check_understood(metadata)) return false;
  if (strcmp(ac_zarr_json_name(grid), "regular") != 0)
    return ac_refuse("its chunk_grid is %s; write it with a regular one", ac_zarr_json_describe(grid));
  array->has_prefix = strcmp(ac_zarr_json_name(keys), "default") == 0;
  if (!array->has_prefix && strcmp(ac_zarr_json_name(keys), "v2") != 0)
    return ac_refuse("its chunk_key_encoding is %s; write it with the default", ac_zarr_json_describe(keys));
  for (int i = 0; i < rank; i++) array->order[i] = i;
  return ac_zarr_parse_sizes(ac_zarr_json_setting(grid, "chunk_shape"), rank, array->shape[0] ? 1 : 0,
                             "shape of chunks", array->chunk) &&
         parse_separator(array, ac_zarr_json_setting(keys, "separator"), array->has_prefix ? '/' : '.');
}

// xarray's place for them, Zarr 3's, or either of those that NCZarr has had.
static json_object *find_dimension_names(json_object *metadata, json_object *attributes) {
  json_object *const places[] = {
      ac_zarr_json_get(metadata, "dimension_names"),
      ac_zarr_json_get(attributes, "_ARRAY_DIMENSIONS"),
      ac_zarr_json_get(ac_zarr_json_get(attributes, "_nczarr_array"), "dimension_references"),
      ac_zarr_json_get(ac_zarr_json_get(metadata, "_nczarr_array"), "dimrefs"),
      ac_zarr_json_get(ac_zarr_json_get(metadata, "_NCZARR_ARRAY"), "dimrefs"),
  };
  for (int i = 0; i < AC_COUNT(places); i++)
    if (places[i]) return places[i];
  return NULL;
}

static bool parse(ac_zarr_array *array, json_object *metadata) {
  json_object *format = ac_zarr_json_get(metadata, "zarr_format"), *shape = ac_zarr_json_get(metadata, "shape");
  array->format = json_object_get_int(format);
  if (array->format != 2 && array->format != 3)
    return ac_refuse("its zarr_format is %s, and only 2 and 3 are read; " AC_ZARR_IF_DAMAGED,
                     ac_zarr_json_describe(format));
  int rank = ac_zarr_json_count(shape);
  array->variable.rank = rank;
  if (rank > AC_STORE_MAX_RANK)
    return ac_refuse("it has %d dimensions, and the limit is %d; drop those of length 1", rank, AC_STORE_MAX_RANK);
  array->dimension_names = find_dimension_names(metadata, array->attributes);
  if (array->dimension_names && rank && ac_zarr_json_count(array->dimension_names) != rank)
    return ac_refuse("its dimensions are called %s, but its shape is %s; " AC_ZARR_IF_DAMAGED,
                     ac_zarr_json_describe(array->dimension_names), ac_zarr_json_describe(shape));
  if (!parse_shape(array, shape)) return false;
  if (!(array->format == 2 ? parse_chunks_2(array, metadata) : parse_chunks_3(array, metadata))) return false;
  for (int i = 0; i < rank; i++) array->chunk[i] = AC_MAX(array->chunk[i], 1); // an empty array's may be empty too
  if (!ac_zarr_parse_type(array, ac_zarr_json_get(metadata, array->format == 2 ? "dtype" : "data_type"))) return false;
  if (array->variable.holds == AC_HOLDS_OTHER) return true;
  return ac_zarr_parse_fill(array, ac_zarr_json_get(metadata, "fill_value")) && ac_zarr_parse_codecs(array, metadata);
}

static void destroy(void *object) { ac_zarr_cache_forget(&((ac_zarr_array *)object)->cached); }

ac_zarr_array *ac_zarr_array_new(ac_zarr_files *files, const char *name, const char *folder, json_object *metadata,
                                 json_object *attributes) {
  ac_zarr_array *array = ac_object_new(sizeof *array, destroy);
  if (!array) return NULL;
  array->files = files;
  array->attributes = attributes;
  array->folder = ac_hold(array, ac_text("%s", folder));
  array->variable = (ac_variable){.name = ac_hold(array, ac_text("%s", name)), .default_fill = NAN};
  if (!array->folder || !array->variable.name) return NULL;
  return parse(array, metadata) ? array : ac_explain("the metadata of %s", name);
}
