// The names of the points along a dimension, such as those of stations.
#include <string.h>

#include "core/grid/labels.h"
#include "core/readers/netcdf.h"

enum { MOST_NAMES = 1 << 24, LONGEST_NAME = 4096 };

// Classic files hold strings as rows of characters. Numbers count as names only where CF marks them so.
static bool holds_names(int file, int variable, int dimension) {
  nc_type type = NC_NAT;
  int rank = 0, dimensions[2];
  if (nc_inq_var(file, variable, NULL, &type, &rank, NULL, NULL) != NC_NOERR || type > NC_STRING) return false;
  if (rank != (type == NC_CHAR ? 2 : 1) || nc_inq_vardimid(file, variable, dimensions) != NC_NOERR) return false;
  if (dimensions[0] != dimension) return false;
  if (type == NC_CHAR) return ac_netcdf_length(file, dimensions[1]) <= LONGEST_NAME;
  if (type == NC_STRING) return true;
  return *ac_netcdf_text(file, variable, "cf_role") && variable != ac_netcdf_coordinate(file, dimension);
}

// Fortran pads its strings with spaces.
static ac_value *append_name(ac_value *names, const char *text, size_t most) {
  size_t length = strnlen(text, most);
  while (length && text[length - 1] == ' ') length--;
  const char *name = ac_text("%.*s", (int)length, text);
  return name ? ac_value_append(names, ac_value_string(name)) : NULL;
}

static const ac_value *read_strings(int file, int variable, size_t count) {
  char **strings = ac_array_new((int64_t)count, sizeof *strings);
  if (!strings || !ac_netcdf_check(nc_get_var_string(file, variable, strings))) return NULL;
  ac_value *names = ac_value_list();
  for (size_t i = 0; names && i < count; i++) names = append_name(names, strings[i] ? strings[i] : "", LONGEST_NAME);
  nc_free_string(count, strings);
  return names;
}

static const ac_value *read_rows(int file, int variable, size_t count) {
  int dimensions[2];
  if (!ac_netcdf_check(nc_inq_vardimid(file, variable, dimensions))) return NULL;
  size_t width = ac_netcdf_length(file, dimensions[1]);
  char *rows = ac_array_new((int64_t)(count * width) + 1, 1);
  if (!rows || !ac_netcdf_check(nc_get_var_text(file, variable, rows))) return NULL;
  ac_value *names = ac_value_list();
  for (size_t i = 0; names && i < count; i++) names = append_name(names, rows + i * width, width);
  return names;
}

static const ac_value *read_numbers(int file, int variable, size_t count) {
  const double *numbers = ac_netcdf_numbers(file, variable, &(size_t){0}, &count, count);
  ac_value *names = numbers ? ac_value_list() : NULL;
  for (size_t i = 0; names && i < count; i++) names = append_name(names, ac_phrase("%.17g", numbers[i]), LONGEST_NAME);
  return names;
}

static const ac_value *read_names(int file, int variable, size_t count) {
  nc_type type = NC_NAT;
  if (!ac_netcdf_check(nc_inq_vartype(file, variable, &type))) return NULL;
  if (type == NC_STRING) return read_strings(file, variable, count);
  return type == NC_CHAR ? read_rows(file, variable, count) : read_numbers(file, variable, count);
}

// How surely a variable names the points: as the dimension's own, as CF's identifier, or as one of a field's
// coordinates. 0 for none of those.
static int claim_of(int file, int field, int dimension, int variable) {
  const char *name = ac_netcdf_variable_name(file, variable);
  if (strcmp(name, ac_netcdf_dimension_name(file, dimension)) == 0) return 3;
  if (*ac_netcdf_text(file, variable, "cf_role")) return 2;
  return ac_netcdf_lists(ac_netcdf_text(file, field, "coordinates"), name);
}

// Names that points share, such as those of countries, do not tell them apart.
static bool take_names(int file, int variable, bool may_repeat, ac_axis *axis) {
  const ac_value *names = read_names(file, variable, (size_t)axis->size);
  const int64_t *order = names ? ac_labels_order(names) : NULL;
  if (!order) return ac_explain("the coordinate %s", ac_netcdf_variable_name(file, variable));
  for (int i = 1; i < names->count && !may_repeat; i++)
    if (strcmp(names->items[order[i]]->string, names->items[order[i - 1]]->string) == 0) return true;
  axis->labels = names;
  axis->labels_name = ac_netcdf_variable_name(file, variable);
  return true;
}

bool ac_netcdf_name_points(int file, int variable, int dimension, ac_axis *axis) {
  if (axis->kind != AC_AXIS_PLAIN || axis->size > MOST_NAMES) return true;
  int count = 0;
  if (!ac_netcdf_check(nc_inq_nvars(file, &count))) return false;
  for (int claim = 3; claim > 0; claim--) {
    for (int other = 0; other < count && !axis->labels; other++) {
      if (!holds_names(file, other, dimension) || claim_of(file, variable, dimension, other) != claim) continue;
      if (!take_names(file, other, claim > 1, axis)) return false;
    }
  }
  return true;
}
