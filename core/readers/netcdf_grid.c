// Where a NetCDF variable's points are: its axes, their bounds, the places of a mesh, and its grid mapping.
#include <string.h>
#include <strings.h>

#include "core/readers/netcdf.h"

enum { MOST_CORNERS = 16 };

typedef struct {
  int rank, dimensions[AC_NETCDF_MAX_RANK + 1];
} dimension_list;

static bool holds_numbers(int file, int variable, dimension_list *list) {
  nc_type type = NC_CHAR;
  if (variable < 0 || nc_inq_vartype(file, variable, &type) != NC_NOERR || type == NC_CHAR || type >= NC_STRING)
    return false;
  if (nc_inq_varndims(file, variable, &list->rank) != NC_NOERR || list->rank > AC_COUNT(list->dimensions)) return false;
  return nc_inq_vardimid(file, variable, list->dimensions) == NC_NOERR;
}

int ac_netcdf_bounds(int file, int coordinate, size_t *count) {
  int bounds = -1;
  dimension_list own, edges;
  if (nc_inq_varid(file, ac_netcdf_text(file, coordinate, "bounds"), &bounds) != NC_NOERR) return -1;
  if (!holds_numbers(file, coordinate, &own) || !holds_numbers(file, bounds, &edges)) return -1;
  if (edges.rank != own.rank + 1 || memcmp(own.dimensions, edges.dimensions, (size_t)own.rank * sizeof(int)) != 0)
    return -1;
  *count = ac_netcdf_length(file, edges.dimensions[own.rank]);
  return bounds;
}

// Bounds that do not lie round their points are left out: tools often shift the one and forget the other.
static bool read_bounds(int file, int coordinate, ac_axis *axis) {
  size_t ends = 0, size = (size_t)axis->size;
  int variable = ac_netcdf_bounds(file, coordinate, &ends);
  if (variable < 0 || ends != 2) return true;
  const double *bounds = ac_netcdf_numbers(file, variable, (size_t[]){0, 0}, (size_t[]){size, 2}, 2 * size);
  if (!bounds) return false;
  for (size_t i = 0; i < size; i++) {
    double before = ac_axis_difference(axis, axis->coordinates[i], bounds[2 * i]);
    double after = ac_axis_difference(axis, axis->coordinates[i], bounds[2 * i + 1]);
    if (!(before * after <= 0) || before == after) return true;
  }
  axis->bounds = bounds;
  return true;
}

static bool read_axis(int file, int dimension, size_t size, ac_axis *axis) {
  *axis = (ac_axis){.field = {.name = ac_netcdf_dimension_name(file, dimension)}, .size = (int64_t)size};
  int coordinate = ac_netcdf_coordinate(file, dimension);
  if (!holds_numbers(file, coordinate, &(dimension_list){0})) return true;
  axis->field = ac_netcdf_field(file, coordinate);
  axis->kind = ac_netcdf_axis_kind(file, dimension);
  axis->coordinates = ac_netcdf_coordinates(file, coordinate, &(size_t){0}, &size, size);
  return axis->coordinates && read_bounds(file, coordinate, axis);
}

static int position_in(const ac_netcdf_variable *variable, int dimension) {
  for (int i = 0; i < variable->rank; i++)
    if (variable->dimensions[i] == dimension) return i;
  return -1;
}

// The space axis that a position among the variable's dimensions is, or -1.
static int axis_at(const ac_netcdf_variable *variable, int position) {
  for (int axis = 0; axis < variable->space_rank; axis++)
    if (variable->space[axis] == position) return axis;
  return -1;
}

// Whether another variable lies over this one's dimensions, and changes in space.
static bool spans_grid(int file, const ac_netcdf_variable *variable, int other) {
  dimension_list list;
  if (!holds_numbers(file, other, &list)) return false;
  bool in_space = false;
  for (int i = 0; i < list.rank; i++) {
    int position = position_in(variable, list.dimensions[i]);
    if (position < 0) return false;
    in_space = in_space || axis_at(variable, position) >= 0;
  }
  return in_space;
}

// Finds the latitude and the longitude among the auxiliary coordinates, unless the axes are those.
static bool find_places(int file, const ac_netcdf_variable *variable, int found[2]) {
  found[0] = found[1] = -1;
  for (int axis = 0; axis < variable->space_rank; axis++)
    if (variable->space_rank > 1 &&
        ac_netcdf_axis_kind(file, variable->dimensions[variable->space[axis]]) == AC_AXIS_LATITUDE)
      return false;
  for (const int *other = ac_netcdf_auxiliaries(file, variable->id); other && *other >= 0; other++) {
    if (!spans_grid(file, variable, *other)) continue;
    const char *name = ac_netcdf_variable_name(file, *other);
    bool bare = !*ac_netcdf_text(file, *other, "standard_name"); // then the name tells, as it does for an axis
    if (ac_netcdf_marks_latitude(file, *other) || (bare && ac_netcdf_lists("lat latitude nav_lat", name)))
      found[0] = *other;
    if (ac_netcdf_marks_longitude(file, *other) || (bare && ac_netcdf_lists("lon longitude nav_lon", name)))
      found[1] = *other;
  }
  return found[0] >= 0 && found[1] >= 0;
}

bool ac_netcdf_has_places(int file, const ac_netcdf_variable *variable) {
  return find_places(file, variable, (int[2]){0});
}

// Reads `other`, which spans the grid and may end in a dimension of `width` corners, as [*grid, width]. Along any other
// dimension, such as time, it takes one index.
static double *read_over_grid(int file, const ac_netcdf_variable *variable, const ac_grid *grid, int other,
                              size_t width, double factor) {
  dimension_list list;
  if (!holds_numbers(file, other, &list)) return ac_fail("%s cannot be read", ac_netcdf_variable_name(file, other));
  size_t start[AC_COUNT(list.dimensions)] = {0}, count[AC_COUNT(list.dimensions)] = {0}, total = 1;
  int64_t steps[AC_MAX_SPACE] = {0};
  for (int i = list.rank - 1; i >= 0; i--) {
    int position = position_in(variable, list.dimensions[i]), axis = axis_at(variable, position);
    count[i] = position < 0 ? width : 1;
    if (position >= 0 && axis < 0) start[i] = variable->start[position];
    if (axis >= 0) {
      count[i] = variable->sizes[position];
      steps[axis] = (int64_t)total;
    }
    total *= count[i];
  }
  const double *stored = ac_netcdf_numbers(file, other, start, count, total);
  double *values = stored ? ac_array_new(ac_grid_points(grid), width * sizeof *values) : NULL;
  for (int64_t point = 0; values && point < ac_grid_points(grid); point++) {
    int64_t at = 0;
    for (int axis = 0; axis < grid->rank; axis++) at += ac_grid_index(grid, point, axis) * steps[axis];
    for (int64_t k = 0; k < (int64_t)width; k++) values[point * (int64_t)width + k] = factor * stored[at + k];
  }
  return values;
}

static bool read_places(int file, const ac_netcdf_variable *variable, ac_netcdf_detail detail, ac_grid *draft) {
  int found[2], corners[2];
  size_t counts[2] = {0};
  if (!find_places(file, variable, found)) return true;
  for (int i = 0; i < 2; i++) corners[i] = ac_netcdf_bounds(file, found[i], &counts[i]);
  bool has_corners = detail == AC_WITH_CORNERS && counts[0] == counts[1] && counts[0] >= 3 && counts[0] <= MOST_CORNERS;
  draft->corner_count = has_corners ? (int)counts[0] : 0;
  for (int i = 0; i < 2; i++) {
    ac_auxiliary *own = i ? &draft->longitude : &draft->latitude;
    own->field = ac_netcdf_field(file, found[i]);
    double factor = strncasecmp(own->field.units, "rad", 3) == 0 ? 180 / M_PI : 1;
    own->field.units = i ? "degrees_east" : "degrees_north";
    own->field.standard_name = i ? "longitude" : "latitude";
    own->values = read_over_grid(file, variable, draft, found[i], 1, factor);
    if (!own->values) return false;
    if (!has_corners) continue;
    own->corners = read_over_grid(file, variable, draft, corners[i], counts[i], factor);
    if (!own->corners) return false;
  }
  return true;
}

// Adds an attribute that is text or finite numbers, and not netCDF's own.
static ac_value *add_attribute(ac_value *table, int file, int variable, int index) {
  char name[NC_MAX_NAME + 1] = "";
  nc_type type = NC_NAT;
  size_t length = 0;
  if (!ac_netcdf_check(nc_inq_attname(file, variable, index, name))) return NULL;
  if (!ac_netcdf_check(nc_inq_att(file, variable, name, &type, &length))) return NULL;
  if (*name == '_' || strcmp(name, "coordinates") == 0 || type > NC_STRING || !length) return table;
  if (type == NC_CHAR || type == NC_STRING) return ac_set_string(table, name, ac_netcdf_text(file, variable, name));
  double *values = ac_array_new((int64_t)length, sizeof *values);
  if (!values || !ac_netcdf_check(nc_get_att_double(file, variable, name, values))) return NULL;
  ac_value *numbers = ac_value_list();
  for (size_t i = 0; i < length; i++) {
    if (!isfinite(values[i])) return table;
    numbers = ac_value_append(numbers, ac_value_number(values[i]));
  }
  return ac_value_set(table, name, numbers);
}

// Of the extended form, "crs: x y wgs84: lat lon", it takes the first. xarray may leave the attribute in place and the
// variable out.
static bool read_mapping(int file, int id, ac_grid *draft) {
  const char *given = ac_netcdf_text(file, id, "grid_mapping"),
             *name = ac_phrase("%.*s", (int)strcspn(given, ": "), given);
  int variable = -1, count = 0;
  if (nc_inq_varid(file, name, &variable) != NC_NOERR) return true;
  if (!ac_netcdf_check(nc_inq_varnatts(file, variable, &count))) return false;
  ac_value *attributes = ac_value_table();
  for (int i = 0; attributes && i < count; i++) attributes = add_attribute(attributes, file, variable, i);
  draft->mapping = ac_value_set(ac_set_string(ac_value_table(), "name", name), "attributes", attributes);
  return draft->mapping;
}

ac_grid *ac_netcdf_grid(int file, const ac_netcdf_variable *variable, ac_netcdf_detail detail) {
  ac_grid draft = {.rank = variable->space_rank, .shape = {.ndim = variable->space_rank}};
  double points = 1;
  for (int axis = 0; axis < draft.rank; axis++) {
    size_t size = variable->sizes[variable->space[axis]];
    points *= (double)size;
    if (points > 0x1p40) return ac_refuse("its grid is too large to hold one frame; cut it down");
    int dimension = variable->dimensions[variable->space[axis]];
    if (!read_axis(file, dimension, size, &draft.axes[axis])) return NULL;
    if (!ac_netcdf_name_points(file, variable->id, dimension, &draft.axes[axis])) return NULL;
    draft.shape.size[axis] = (int64_t)size;
  }
  if (detail != AC_WITH_AXES && !read_places(file, variable, detail, &draft)) return NULL;
  return read_mapping(file, variable->id, &draft) ? ac_grid_new(&draft) : NULL;
}
