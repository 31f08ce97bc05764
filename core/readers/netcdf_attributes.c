// Names, attributes and coordinates of a NetCDF file, and the packing that its attributes describe.
#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <strings.h>

#include "core/base/lock.h"
#include "core/readers/netcdf.h"

void ac_netcdf_begin(void) {
  // netCDF turns HDF5's error printing off when it starts and counts on that, so ac_hdf5_end must not undo it.
  ac_library_lock(AC_LOCK_FILES);
  nc_initialize();
  ac_hdf5_begin();
  ac_library_unlock(AC_LOCK_FILES);
}

void ac_netcdf_end(void) { ac_hdf5_end(); }

bool ac_netcdf_check(int status) {
  if (status == NC_ENOMEM) return ac_fail("out of memory");
  if (status == EBUSY) return ac_refuse("another program has it open for writing; wait for that, or close it there");
  return status == NC_NOERR ||
         ac_refuse("%s; if the file is damaged or still being written, copy or make it again", nc_strerror(status));
}

const char *ac_netcdf_text(int file, int variable, const char *attribute) {
  nc_type type;
  size_t length;
  if (variable < 0 || nc_inq_att(file, variable, attribute, &type, &length) != NC_NOERR) return "";
  char *text = NULL;
  if (type == NC_CHAR) {
    text = ac_array_new((int64_t)length + 1, 1);
    if (text && nc_get_att_text(file, variable, attribute, text) != NC_NOERR) return "";
  } else if (type == NC_STRING && length) {
    char **strings = ac_array_new((int64_t)length, sizeof *strings);
    if (!strings || nc_get_att_string(file, variable, attribute, strings) != NC_NOERR) return "";
    for (size_t i = 0; i < length; i++) text = ac_text("%s %s", text ? text : "", strings[i] ? strings[i] : "");
    nc_free_string(length, strings);
  }
  if (!text) return "";
  for (size_t end = strlen(text); end && isspace((unsigned char)text[end - 1]); end--) text[end - 1] = '\0';
  return text + strspn(text, " ");
}

const char *ac_netcdf_variable_name(int file, int variable) {
  char name[NC_MAX_NAME + 1] = "";
  nc_inq_varname(file, variable, name);
  return ac_phrase("%s", name);
}

const char *ac_netcdf_dimension_name(int file, int dimension) {
  char name[NC_MAX_NAME + 1] = "";
  nc_inq_dimname(file, dimension, name);
  return ac_phrase("%s", name);
}

size_t ac_netcdf_length(int file, int dimension) {
  size_t length = 0;
  nc_inq_dimlen(file, dimension, &length);
  return length;
}

// The extended form of grid_mapping puts a colon after each name.
bool ac_netcdf_lists(const char *list, const char *word) {
  static const char separators[] = " \t\n,:";
  for (size_t length; *(list += strspn(list, separators)); list += length) {
    length = strcspn(list, separators);
    if (length == strlen(word) && strncmp(list, word, length) == 0) return true;
  }
  return false;
}

ac_field ac_netcdf_field(int file, int variable) {
  return (ac_field){.name = ac_netcdf_variable_name(file, variable),
                    .units = ac_netcdf_text(file, variable, "units"),
                    .long_name = ac_netcdf_text(file, variable, "long_name"),
                    .standard_name = ac_netcdf_text(file, variable, "standard_name")};
}

int ac_netcdf_coordinate(int file, int dimension) {
  int variable, rank, own;
  bool found = nc_inq_varid(file, ac_netcdf_dimension_name(file, dimension), &variable) == NC_NOERR &&
               nc_inq_varndims(file, variable, &rank) == NC_NOERR && rank == 1 &&
               nc_inq_vardimid(file, variable, &own) == NC_NOERR && own == dimension;
  return found ? variable : -1;
}

typedef struct {
  double *values; // NULL if the attribute is absent
  size_t count;
  nc_type type;
} numbers;

static bool read_numbers(int file, int variable, const char *attribute, numbers *out) {
  *out = (numbers){0};
  if (nc_inq_att(file, variable, attribute, &out->type, &out->count) != NC_NOERR || !out->count) return true;
  if (out->type == NC_CHAR || out->type >= NC_STRING) {
    out->count = 0;
    return true;
  }
  out->values = ac_array_new((int64_t)out->count, sizeof *out->values);
  return out->values && ac_netcdf_check(nc_get_att_double(file, variable, attribute, out->values));
}

// An attribute in the variable's stored type. One that the type cannot hold counts as absent.
static bool read_stored(int file, int variable, const char *attribute, ac_dtype type, bool reinterpreted,
                        numbers *out) {
  if (!read_numbers(file, variable, attribute, out)) return false;
  double span = ldexp(1, 8 * (int)ac_dtype_bytes(type));
  for (size_t i = 0; i < out->count; i++) {
    if (reinterpreted && out->values[i] < 0 && out->values[i] >= -span / 2) out->values[i] += span;
    if (!ac_stored_represent(type, &out->values[i])) *out = (numbers){0};
  }
  return true;
}

static bool read_factor(int file, int variable, const char *attribute, double *factor) {
  numbers found;
  if (nc_inq_attid(file, variable, attribute, &(int){0}) != NC_NOERR) return true;
  if (!read_numbers(file, variable, attribute, &found)) return false;
  if (found.count != 1 || !isfinite(found.values[0]))
    return ac_refuse("its %s is not one finite number; correct the attribute", attribute);
  *factor = found.values[0];
  return true;
}

// Older NCEP files give a packed field's bounds in physical units, as floats. Those would mask real values.
static bool is_physical(const numbers *bounds, const ac_packing *packing) {
  bool physical = (bounds->type == NC_FLOAT || bounds->type == NC_DOUBLE) && ac_dtype_bytes(packing->type) <= 2 &&
                  packing->scale != 1;
  for (size_t i = 0; physical && i < bounds->count; i++) {
    double stored = round((bounds->values[i] - packing->offset) / packing->scale);
    physical = ac_stored_represent(packing->type, &stored);
  }
  return physical;
}

bool ac_netcdf_packing(int file, int variable, ac_packing *packing) {
  static const struct {
    nc_type type;
    ac_dtype stored, as_unsigned;
    double fill; // bytes have none
  } types[] = {
      {.type = NC_BYTE, .stored = AC_INT8, .as_unsigned = AC_UINT8, .fill = NAN},
      {.type = NC_UBYTE, .stored = AC_UINT8, .as_unsigned = AC_UINT8, .fill = NAN},
      {.type = NC_SHORT, .stored = AC_INT16, .as_unsigned = AC_UINT16, .fill = NC_FILL_SHORT},
      {.type = NC_USHORT, .stored = AC_UINT16, .as_unsigned = AC_UINT16, .fill = NC_FILL_USHORT},
      {.type = NC_INT, .stored = AC_INT32, .as_unsigned = AC_UINT32, .fill = NC_FILL_INT},
      {.type = NC_UINT, .stored = AC_UINT32, .as_unsigned = AC_UINT32, .fill = NC_FILL_UINT},
      {.type = NC_INT64, .stored = AC_INT64, .as_unsigned = AC_UINT64, .fill = (double)NC_FILL_INT64},
      {.type = NC_UINT64, .stored = AC_UINT64, .as_unsigned = AC_UINT64, .fill = (double)NC_FILL_UINT64},
      {.type = NC_FLOAT, .stored = AC_FLOAT32, .as_unsigned = AC_FLOAT32, .fill = NC_FILL_FLOAT},
      {.type = NC_DOUBLE, .stored = AC_FLOAT64, .as_unsigned = AC_FLOAT64, .fill = NC_FILL_DOUBLE},
  };
  nc_type type;
  if (!ac_netcdf_check(nc_inq_vartype(file, variable, &type))) return false;
  int t = 0;
  while (t < AC_COUNT(types) && types[t].type != type) t++;
  if (t == AC_COUNT(types)) {
    char name[NC_MAX_NAME + 1] = "";
    nc_inq_type(file, type, name, NULL);
    return ac_refuse("its type is %s, which is not a real number; leave it out by listing data.fields", name);
  }
  bool is_unsigned = strcasecmp(ac_netcdf_text(file, variable, "_Unsigned"), "true") == 0;
  ac_dtype stored = is_unsigned ? types[t].as_unsigned : types[t].stored;
  bool reinterpreted = stored != types[t].stored;
  *packing = ac_packing_plain(stored);

  numbers fill, missing, range, least, greatest;
  if (!read_stored(file, variable, "_FillValue", stored, reinterpreted, &fill) ||
      !read_stored(file, variable, "missing_value", stored, reinterpreted, &missing) ||
      !read_stored(file, variable, "valid_range", stored, reinterpreted, &range) ||
      !read_stored(file, variable, "valid_min", stored, reinterpreted, &least) ||
      !read_stored(file, variable, "valid_max", stored, reinterpreted, &greatest))
    return false;
  // Read as unsigned, the signed default fill would lie in the middle of the range, among real values.
  ac_packing_add_missing(packing, fill.count ? fill.values[0] : reinterpreted ? NAN : types[t].fill);
  for (size_t i = 0; i < missing.count; i++)
    if (!ac_packing_add_missing(packing, missing.values[i])) return false;
  if (!read_factor(file, variable, "scale_factor", &packing->scale) ||
      !read_factor(file, variable, "add_offset", &packing->offset))
    return false;
  numbers *bounds[] = {&range, &least, &greatest};
  for (int i = 0; i < AC_COUNT(bounds); i++)
    if (is_physical(bounds[i], packing)) bounds[i]->count = 0;
  if (range.count == 2 || least.count) packing->low = range.count == 2 ? range.values[0] : least.values[0];
  if (range.count == 2 || greatest.count) packing->high = range.count == 2 ? range.values[1] : greatest.values[0];
  return true;
}

double *ac_netcdf_numbers(int file, int variable, const size_t *start, const size_t *count, size_t total) {
  const char *name = ac_netcdf_variable_name(file, variable);
  ac_packing packing;
  double *values = ac_array_new((int64_t)total, sizeof *values);
  if (!values || !ac_netcdf_packing(file, variable, &packing) ||
      !ac_netcdf_check(nc_get_vara_double(file, variable, start, count, values)))
    return ac_explain("the coordinate %s", name);
  bool is_unsigned = ac_dtype_kind(packing.type) == 'u';
  for (size_t i = 0; i < total; i++) {
    if (is_unsigned && values[i] < 0) values[i] += ldexp(1, 8 * (int)ac_dtype_bytes(packing.type));
    bool missing = !isfinite(values[i]);
    for (int m = 0; m < packing.missing_count; m++) missing = missing || values[i] == packing.missing[m];
    values[i] = missing ? NAN : values[i] * packing.scale + packing.offset;
  }
  return values;
}

double *ac_netcdf_coordinates(int file, int variable, const size_t *start, const size_t *count, size_t total) {
  double *values = ac_netcdf_numbers(file, variable, start, count, total);
  for (size_t i = 0; values && i < total; i++)
    if (isnan(values[i]))
      return ac_refuse("value %zu of the coordinate %s is missing; fill it in, or finish writing the file", i + 1,
                       ac_netcdf_variable_name(file, variable));
  return values;
}

ac_value *ac_netcdf_labels(int file, int dimension) {
  enum { MOST = 1 << 20 };
  size_t length = ac_netcdf_length(file, dimension);
  if (length > MOST)
    return ac_refuse("the dimension %s is longer than %d; split the file", ac_netcdf_dimension_name(file, dimension),
                     MOST);
  int variable = ac_netcdf_coordinate(file, dimension);
  nc_type type = NC_NAT;
  if (variable >= 0) nc_inq_vartype(file, variable, &type);
  ac_value *labels = ac_value_list();
  if (type == NC_STRING) {
    char **strings = ac_array_new((int64_t)length, sizeof *strings);
    if (!strings || !ac_netcdf_check(nc_get_var_string(file, variable, strings))) return NULL;
    for (size_t i = 0; i < length; i++) labels = ac_value_append(labels, ac_value_string(strings[i] ? strings[i] : ""));
    nc_free_string(length, strings);
    return labels;
  }
  const double *values = NULL;
  if (variable >= 0 && type != NC_CHAR &&
      !(values = ac_netcdf_coordinates(file, variable, &(size_t){0}, &length, length)))
    return NULL;
  for (size_t i = 0; i < length; i++)
    labels = ac_value_append(labels, ac_value_number(values ? values[i] : (double)i + 1));
  return labels;
}
