// The type of an array's elements, its fill value, and the attributes that tell CF of them.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/store/zarr/array.h"

enum { LONGEST_FIXED_TEXT = 1 << 16 };

static bool is_number_size(long bytes) { return bytes == 1 || bytes == 2 || bytes == 4 || bytes == 8; }

static ac_zarr_type sized_type(char kind, long bytes, bool is_swapped) {
  bool is_read = false;
  switch (kind) {
  case 'b': is_read = bytes == 1; break;
  case 'i':
  case 'u': is_read = is_number_size(bytes); break;
  case 'f': is_read = is_number_size(bytes) && bytes > 1; break;
  case 'M':
  case 'm': is_read = bytes == 8; break;
  case 'S': is_read = bytes > 0 && bytes <= LONGEST_FIXED_TEXT; break;
  case 'U': is_read = bytes > 0 && bytes <= LONGEST_FIXED_TEXT && bytes % 4 == 0; break;
  default: break;
  }
  if (!is_read) return (ac_zarr_type){0};
  return (ac_zarr_type){.kind = kind, .bytes = (int)bytes, .is_swapped = is_swapped && bytes > 1 && kind != 'S'};
}

ac_zarr_type ac_zarr_type_of(const char *text) {
  if (strcmp(text, "bool") == 0) return sized_type('b', 1, false);
  if (strcmp(text, "string") == 0 || strcmp(text, "|O") == 0)
    return (ac_zarr_type){.kind = 'O', .bytes = AC_ZARR_TEXT_BYTES};
  static const char *const families[] = {"int", "uint", "float"};
  char *end = NULL;
  for (int i = 0; i < AC_COUNT(families); i++) {
    if (strncmp(text, families[i], strlen(families[i])) != 0) continue;
    long bits = strtol(text + strlen(families[i]), &end, 10);
    return sized_type(*text, *end || bits % 8 ? 0 : bits / 8, false);
  }
  bool is_swapped = *text == (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? '<' : '>');
  if (*text && strchr("<>|=", *text)) text++;
  if (!*text) return (ac_zarr_type){0};
  long size = strtol(text + 1, &end, 10);
  if ((*end && *end != '[') || size < 0 || size > LONGEST_FIXED_TEXT) return (ac_zarr_type){0};
  return sized_type(*text, *text == 'U' ? 4 * size : size, is_swapped);
}

// The types that Zarr 3 has only as extensions.
static ac_zarr_type extension_type(json_object *type) {
  const char *name = ac_zarr_json_name(type);
  long length = json_object_get_int(ac_zarr_json_setting(type, "length_bytes"));
  if (strcmp(name, "numpy.datetime64") == 0) return sized_type('M', 8, false);
  if (strcmp(name, "numpy.timedelta64") == 0) return sized_type('m', 8, false);
  if (strcmp(name, "fixed_length_utf32") == 0) return sized_type('U', length, false);
  if (strcmp(name, "null_terminated_bytes") == 0) return sized_type('S', length, false);
  return ac_zarr_type_of(name);
}

static bool parse_time_unit(ac_zarr_array *array, json_object *type) {
  static const struct {
    const char *numpy, *cf;
    int64_t scale;
  } units[] = {
      {.numpy = "Y", .cf = "months", .scale = 12},       {.numpy = "M", .cf = "months", .scale = 1},
      {.numpy = "W", .cf = "days", .scale = 7},          {.numpy = "D", .cf = "days", .scale = 1},
      {.numpy = "h", .cf = "hours", .scale = 1},         {.numpy = "m", .cf = "minutes", .scale = 1},
      {.numpy = "s", .cf = "seconds", .scale = 1},       {.numpy = "ms", .cf = "milliseconds", .scale = 1},
      {.numpy = "us", .cf = "microseconds", .scale = 1}, {.numpy = "ns", .cf = "nanoseconds", .scale = 1},
  };
  const char *unit = ac_zarr_json_text(ac_zarr_json_setting(type, "unit"));
  long scale = json_object_get_int(ac_zarr_json_setting(type, "scale_factor"));
  const char *bracket = strchr(ac_zarr_json_text(type), '[');
  if (bracket) {
    char *rest = NULL;
    scale = strtol(bracket + 1, &rest, 10);
    unit = ac_phrase("%.*s", (int)strcspn(rest, "]"), rest);
  }
  for (int i = 0; i < AC_COUNT(units) && scale >= 0 && scale <= INT32_MAX; i++) {
    if (strcmp(unit, units[i].numpy) != 0) continue;
    array->time_unit = units[i].cf;
    array->time_scale = units[i].scale * AC_MAX(scale, 1);
    return true;
  }
  return false;
}

bool ac_zarr_parse_type(ac_zarr_array *array, json_object *type) {
  if (!type) return ac_refuse("it gives no data type; " AC_ZARR_IF_DAMAGED);
  ac_zarr_type stored = extension_type(type);
  bool is_time = stored.kind == 'M' || stored.kind == 'm';
  ac_variable *variable = &array->variable;
  if (!stored.kind || (is_time && !parse_time_unit(array, type))) {
    const char *name = *ac_zarr_json_name(type) ? ac_zarr_json_name(type) : ac_zarr_json_describe(type);
    variable->holds = AC_HOLDS_OTHER;
    variable->unfit = ac_hold(array, ac_text("its type is %.80s", name));
    return variable->unfit != NULL;
  }
  array->is_date = stored.kind == 'M';
  array->is_boolean = stored.kind == 'b';
  if (is_time) stored.kind = 'i';
  if (stored.kind == 'b') stored.kind = 'u';
  array->stored = stored;
  array->delivered = (ac_zarr_type){.kind = stored.kind, .bytes = stored.bytes};
  if (strchr("SUO", stored.kind)) {
    variable->holds = stored.bytes == 1 && variable->rank > 1 ? AC_HOLDS_CHARACTERS : AC_HOLDS_STRINGS;
    variable->type = AC_UINT8;
    return true;
  }
  if (stored.kind == 'f') array->delivered.bytes = AC_MAX(stored.bytes, 4);
  return ac_dtype_find(stored.kind, (size_t)array->delivered.bytes, &variable->type);
}

// Gives the number of bytes, or -1 if the text is not base64 or holds more than `room`.
static int decode_base64(const char *text, char *to, int room) {
  static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  uint32_t pending = 0;
  int bits = 0, count = 0;
  for (; *text && *text != '='; text++) {
    const char *digit = strchr(digits, *text);
    if (!digit) return -1;
    pending = pending << 6 | (uint32_t)(digit - digits);
    bits += 6;
    if (bits < 8) continue;
    if (count == room) return -1;
    bits -= 8;
    to[count++] = (char)(pending >> bits);
  }
  return count;
}

static bool parse_real(json_object *node, ac_zarr_type type, double *value) {
  const char *text = ac_zarr_json_text(node);
  if (ac_zarr_json_is_number(node)) {
    *value = json_object_get_double(node);
  } else if (strcmp(text, "NaN") == 0) {
    *value = NAN;
  } else if (strcmp(text + (*text == '-' || *text == '+'), "Infinity") == 0) {
    *value = *text == '-' ? -INFINITY : INFINITY;
  } else {
    if (strncmp(text, "0x", 2) != 0) return false;
    char *end = NULL, bits[8];
    ac_zarr_put_bits(type, strtoull(text, &end, 16), bits);
    *value = ac_zarr_get_real(type, bits);
    return !*end;
  }
  return true;
}

static bool parse_number_fill(ac_zarr_array *array, json_object *fill) {
  ac_zarr_type type = array->delivered;
  if (type.kind == 'f') {
    double value = 0;
    char rounded[8];
    if (!parse_real(fill, array->stored, &value)) return false;
    ac_zarr_put_real(array->stored, value, rounded);
    ac_zarr_put_real(type, ac_zarr_get_real(array->stored, rounded), array->fill);
    return true;
  }
  if (array->time_unit && ac_zarr_json_is(fill, "NaT")) {
    ac_zarr_put_bits(type, (uint64_t)INT64_MIN, array->fill);
    return true;
  }
  if (!ac_zarr_json_is_number(fill) && !json_object_is_type(fill, json_type_boolean)) return false;
  double value = json_object_get_double(fill);
  if (!(fabs(value) <= 0x1p64)) return false;
  if (json_object_is_type(fill, json_type_double))
    ac_zarr_put_real(type, value, array->fill);
  else
    ac_zarr_put_bits(type, value < 0 ? (uint64_t)json_object_get_int64(fill) : json_object_get_uint64(fill),
                     array->fill);
  return ac_zarr_get_real(type, array->fill) == value;
}

// With no fill value, absent chunks are zeros, since zarr-python then leaves out the chunks that are.
bool ac_zarr_parse_fill(ac_zarr_array *array, json_object *fill) {
  int bytes = array->delivered.bytes;
  array->fill = ac_hold(array, ac_array_new(bytes + 1, 1));
  if (!array->fill) return false;
  if (!fill) return true;
  if (array->variable.holds != AC_HOLDS_NUMBERS) {
    if (array->stored.kind != 'S' || decode_base64(ac_zarr_json_text(fill), array->fill, bytes) < 0)
      strncpy(array->fill, ac_zarr_json_text(fill), (size_t)bytes);
    return true;
  }
  array->has_fill = true;
  return parse_number_fill(array, fill) ||
         ac_refuse("its fill_value, %s, is not of its type; correct it", ac_zarr_json_describe(fill));
}

static ac_value *fill_as_attribute(const ac_zarr_array *array) {
  ac_zarr_type type = array->delivered;
  bool is_integer = type.kind == 'i' || (type.kind == 'u' && type.bytes < 8);
  return AC_LIST_OF(is_integer ? ac_value_integer((int64_t)ac_zarr_get_bits(type, array->fill))
                               : ac_value_number(ac_zarr_get_real(type, array->fill)));
}

// Zarr's own default is a fill value of 0, which in a coordinate is the equator or the first date, and not a hole.
static bool fill_means_missing(const ac_zarr_array *array) {
  if (array->format != 2 || !array->has_fill || array->is_boolean) return false;
  const char *slash = strrchr(array->variable.name, '/'), *name = slash ? slash + 1 : array->variable.name;
  bool is_coordinate = array->variable.rank == 1 && ac_zarr_json_is(ac_zarr_json_at(array->dimension_names, 0), name);
  return !is_coordinate || ac_zarr_get_real(array->delivered, array->fill) != 0;
}

// xarray writes a real _FillValue in Zarr 3 as the base64 of a double, since JSON has no NaN.
static ac_value *decode_fill_attribute(const ac_zarr_array *array, ac_value *table) {
  json_object *stated = ac_zarr_json_get(array->attributes, "_FillValue");
  ac_zarr_type type = ac_zarr_type_of("<f8");
  char bytes[8];
  double value = 0;
  if (!json_object_is_type(stated, json_type_string)) return table;
  if (!parse_real(stated, type, &value)) {
    if (decode_base64(ac_zarr_json_text(stated), bytes, 8) != 8) return table;
    value = ac_zarr_get_real(type, bytes);
  }
  return ac_value_set(table, "_FillValue", AC_LIST_OF(ac_value_number(value)));
}

static ac_value *describe_times(const ac_zarr_array *array, ac_value *table) {
  table = ac_set_string(table, "units", ac_text("%s%s", array->time_unit, array->is_date ? " since 1970-01-01" : ""));
  if (array->is_date) table = ac_set_string(table, "calendar", "proleptic_gregorian");
  if (array->time_scale != 1)
    table = ac_value_set(table, "scale_factor", AC_LIST_OF(ac_value_integer(array->time_scale)));
  return ac_value_set(table, "_FillValue", AC_LIST_OF(ac_value_integer(INT64_MIN)));
}

ac_value *ac_zarr_array_attributes(const ac_zarr_array *array) {
  ac_value *table = ac_zarr_json_attributes(array->attributes);
  if (array->variable.holds != AC_HOLDS_NUMBERS) return table;
  if (array->time_unit) return describe_times(array, table);
  if (fill_means_missing(array)) return ac_value_set(table, "_FillValue", fill_as_attribute(array));
  return decode_fill_attribute(array, table);
}
