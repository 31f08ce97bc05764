// Where a variable's points are: its axes, their bounds, the places of a mesh, and its grid mapping.
#include <string.h>
#include <strings.h>

#include "core/readers/cf.h"

enum { MOST_CORNERS = 16 };

int ac_cf_bounds(ac_store *store, int coordinate, size_t *count) {
  int bounds = ac_store_find_variable(store, ac_store_text(store, coordinate, "bounds"));
  if (!ac_cf_holds_numbers(store, coordinate) || !ac_cf_holds_numbers(store, bounds)) return -1;
  const ac_variable *own = &store->variables[coordinate], *edges = &store->variables[bounds];
  if (edges->rank != own->rank + 1 || memcmp(own->dimensions, edges->dimensions, (size_t)own->rank * sizeof(int)) != 0)
    return -1;
  *count = ac_cf_length(store, edges->dimensions[own->rank]);
  return bounds;
}

// Bounds that do not lie round their points are left out: tools often shift the one and forget the other.
static bool read_bounds(ac_store *store, int coordinate, ac_axis *axis) {
  size_t ends = 0, size = (size_t)axis->size;
  int variable = ac_cf_bounds(store, coordinate, &ends);
  if (variable < 0 || ends != 2) return true;
  const double *bounds = ac_cf_numbers(store, variable, (size_t[]){0, 0}, (size_t[]){size, 2}, 2 * size);
  if (!bounds) return false;
  for (size_t i = 0; i < size; i++) {
    double before = ac_axis_difference(axis, axis->coordinates[i], bounds[2 * i]);
    double after = ac_axis_difference(axis, axis->coordinates[i], bounds[2 * i + 1]);
    if (!(before * after <= 0) || before == after) return true;
  }
  axis->bounds = bounds;
  return true;
}

static bool read_axis(ac_store *store, int dimension, size_t size, ac_axis *axis) {
  *axis = (ac_axis){.field = {.name = ac_store_dimension_name(store, dimension)}, .size = (int64_t)size};
  int coordinate = ac_cf_coordinate(store, dimension);
  if (!ac_cf_holds_numbers(store, coordinate)) return true;
  axis->field = ac_cf_field(store, coordinate);
  axis->kind = ac_cf_axis_kind(store, dimension);
  axis->coordinates = ac_cf_coordinates(store, coordinate, &(size_t){0}, &size, size);
  return axis->coordinates && read_bounds(store, coordinate, axis);
}

static int position_in(const ac_cf_variable *variable, int dimension) {
  for (int i = 0; i < variable->rank; i++)
    if (variable->dimensions[i] == dimension) return i;
  return -1;
}

// The space axis that a position among the variable's dimensions is, or -1.
static int axis_at(const ac_cf_variable *variable, int position) {
  for (int axis = 0; axis < variable->space_rank; axis++)
    if (variable->space[axis] == position) return axis;
  return -1;
}

// Whether another variable lies over this one's dimensions, and changes in space.
static bool spans_grid(ac_store *store, const ac_cf_variable *variable, int other) {
  if (!ac_cf_holds_numbers(store, other)) return false;
  const ac_variable *own = &store->variables[other];
  bool in_space = false;
  for (int i = 0; i < own->rank; i++) {
    int position = position_in(variable, own->dimensions[i]);
    if (position < 0) return false;
    in_space = in_space || axis_at(variable, position) >= 0;
  }
  return in_space;
}

// Finds the latitude and the longitude among the auxiliary coordinates, unless the axes are those.
static bool find_places(ac_store *store, const ac_cf_variable *variable, int found[2]) {
  found[0] = found[1] = -1;
  for (int axis = 0; axis < variable->space_rank; axis++)
    if (variable->space_rank > 1 &&
        ac_cf_axis_kind(store, variable->dimensions[variable->space[axis]]) == AC_AXIS_LATITUDE)
      return false;
  for (const int *other = ac_cf_auxiliaries(store, variable->id); other && *other >= 0; other++) {
    if (!spans_grid(store, variable, *other)) continue;
    const char *name = ac_store_variable_name(store, *other);
    bool bare = !*ac_store_text(store, *other, "standard_name"); // then the name tells, as it does for an axis
    if (ac_cf_marks_latitude(store, *other) || (bare && ac_cf_lists("lat latitude nav_lat", name))) found[0] = *other;
    if (ac_cf_marks_longitude(store, *other) || (bare && ac_cf_lists("lon longitude nav_lon", name))) found[1] = *other;
  }
  return found[0] >= 0 && found[1] >= 0;
}

bool ac_cf_has_places(ac_store *store, const ac_cf_variable *variable) {
  return find_places(store, variable, (int[2]){0});
}

// Reads `other`, which spans the grid and may end in a dimension of `width` corners, as [*grid, width]. Along any other
// dimension, such as time, it takes one index.
static double *read_over_grid(ac_store *store, const ac_cf_variable *variable, const ac_grid *grid, int other,
                              size_t width, double factor) {
  const ac_variable *own = &store->variables[other];
  size_t start[AC_STORE_MAX_RANK] = {0}, count[AC_STORE_MAX_RANK] = {0}, total = 1;
  int64_t steps[AC_MAX_SPACE] = {0};
  for (int i = own->rank - 1; i >= 0; i--) {
    int position = position_in(variable, own->dimensions[i]), axis = axis_at(variable, position);
    count[i] = position < 0 ? width : 1;
    if (position >= 0 && axis < 0) start[i] = variable->start[position];
    if (axis >= 0) {
      count[i] = variable->sizes[position];
      steps[axis] = (int64_t)total;
    }
    total *= count[i];
  }
  const double *stored = ac_cf_numbers(store, other, start, count, total);
  double *values = stored ? ac_array_new(ac_grid_points(grid), width * sizeof *values) : NULL;
  for (int64_t point = 0; values && point < ac_grid_points(grid); point++) {
    int64_t at = 0;
    for (int axis = 0; axis < grid->rank; axis++) at += ac_grid_index(grid, point, axis) * steps[axis];
    for (int64_t k = 0; k < (int64_t)width; k++) values[point * (int64_t)width + k] = factor * stored[at + k];
  }
  return values;
}

static bool read_places(ac_store *store, const ac_cf_variable *variable, ac_cf_detail detail, ac_grid *draft) {
  int found[2], corners[2];
  size_t counts[2] = {0};
  if (!find_places(store, variable, found)) return true;
  for (int i = 0; i < 2; i++) corners[i] = ac_cf_bounds(store, found[i], &counts[i]);
  bool has_corners = detail == AC_WITH_CORNERS && counts[0] == counts[1] && counts[0] >= 3 && counts[0] <= MOST_CORNERS;
  draft->corner_count = has_corners ? (int)counts[0] : 0;
  for (int i = 0; i < 2; i++) {
    ac_auxiliary *own = i ? &draft->longitude : &draft->latitude;
    own->field = ac_cf_field(store, found[i]);
    double factor = strncasecmp(own->field.units, "rad", 3) == 0 ? 180 / M_PI : 1;
    own->field.units = i ? "degrees_east" : "degrees_north";
    own->field.standard_name = i ? "longitude" : "latitude";
    own->values = read_over_grid(store, variable, draft, found[i], 1, factor);
    if (!own->values) return false;
    if (!has_corners) continue;
    own->corners = read_over_grid(store, variable, draft, corners[i], counts[i], factor);
    if (!own->corners) return false;
  }
  return true;
}

// Adds an attribute that is text or finite numbers, and not the format's own.
static ac_value *add_attribute(ac_value *table, const char *name, const ac_value *item) {
  if (*name == '_' || strcmp(name, "coordinates") == 0) return table;
  if (!ac_attribute_has_numbers(item)) {
    const char *text = ac_attribute_text(item);
    return *text ? ac_set_string(table, name, text) : table;
  }
  ac_value *numbers = ac_value_list();
  for (int i = 0; i < item->count; i++) {
    if (!isfinite(item->items[i]->number)) return table;
    numbers = ac_value_append(numbers, ac_value_number(item->items[i]->number));
  }
  return ac_value_set(table, name, numbers);
}

// Of the extended form, "crs: x y wgs84: lat lon", it takes the first. xarray may leave the attribute in place and the
// variable out.
static bool read_mapping(ac_store *store, int id, ac_grid *draft) {
  const char *given = ac_store_text(store, id, "grid_mapping"),
             *name = ac_phrase("%.*s", (int)strcspn(given, ": "), given);
  int variable = ac_store_find_variable(store, name);
  if (variable < 0) return true;
  const ac_value *stored = store->methods->attributes(store, variable);
  ac_value *attributes = stored ? ac_value_table() : NULL;
  for (int i = 0; attributes && i < stored->count; i++)
    attributes = add_attribute(attributes, stored->keys[i], stored->items[i]);
  draft->mapping = ac_value_set(ac_set_string(ac_value_table(), "name", name), "attributes", attributes);
  return draft->mapping;
}

ac_grid *ac_cf_grid(ac_store *store, const ac_cf_variable *variable, ac_cf_detail detail) {
  ac_grid draft = {.rank = variable->space_rank, .shape = {.ndim = variable->space_rank}};
  double points = 1;
  for (int axis = 0; axis < draft.rank; axis++) {
    size_t size = variable->sizes[variable->space[axis]];
    points *= (double)size;
    if (points > 0x1p40) return ac_refuse("its grid is too large to hold one frame; cut it down");
    int dimension = variable->dimensions[variable->space[axis]];
    if (!read_axis(store, dimension, size, &draft.axes[axis])) return NULL;
    if (!ac_cf_name_points(store, variable->id, dimension, &draft.axes[axis])) return NULL;
    draft.shape.size[axis] = (int64_t)size;
  }
  if (detail != AC_WITH_AXES && !read_places(store, variable, detail, &draft)) return NULL;
  return read_mapping(store, variable->id, &draft) ? ac_grid_new(&draft) : NULL;
}
