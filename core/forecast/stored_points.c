// Finding the data's points among those of a stored forecast.
#include "core/base/log.h"
#include "core/forecast/stored_parts.h"
#include "core/grid/globe.h"
#include "core/grid/match.h"
#include "core/grid/units.h"

// Points of one grid that are all those of another, in the other's order. The searches below only propose a cut, by
// nearness; ac_grid_compare then says whether it has the same points.
typedef struct {
  const ac_grid *whole, *part;
  bool found;
  ac_selection selection;
} search;

static bool try_cut(search *self, const ac_selection *cut) {
  const ac_grid *grid = ac_grid_select(self->whole, cut);
  ac_grid_match match;
  if (!grid || !ac_grid_compare(grid, self->part, &match)) return false;
  if (match.likeness != AC_SAME_POINTS) return true;
  for (int axis = 0; axis < grid->rank; axis++) {
    int from = match.order.from[axis];
    int64_t size = self->part->axes[axis].size;
    int64_t *indices = ac_array_new(size, sizeof *indices);
    if (!indices) return false;
    for (int64_t i = 0; i < size; i++)
      indices[i] = ac_selection_index(cut, from, ac_selection_index(&match.order, axis, i));
    self->selection.from[axis] = cut->from[from];
    self->selection.size[axis] = size;
    self->selection.indices[axis] = indices;
  }
  self->found = true;
  return true;
}

static double gap_between(const ac_axis *whole, int64_t index, const ac_axis *part, int64_t other) {
  double factor = ac_unit_factor(whole->field.units, part->field.units);
  double gap = whole->coordinates[index] * factor - part->coordinates[other];
  return fabs(ac_axis_is_longitude(whole) || ac_axis_is_longitude(part) ? remainder(gap, 360) : gap);
}

static int64_t nearest_index(const ac_axis *whole, const ac_axis *part, int64_t other) {
  int64_t nearest = 0;
  for (int64_t i = 1; i < whole->size; i++)
    if (gap_between(whole, i, part, other) < gap_between(whole, nearest, part, other)) nearest = i;
  return nearest;
}

// Only neighbours are taken. Every n-th point of a finer grid is no forecast of the coarser one's cells.
static bool search_axes(search *self) {
  ac_selection cut = ac_selection_all(self->whole);
  for (int axis = 0; axis < self->whole->rank; axis++) {
    const ac_axis *whole = &self->whole->axes[axis], *part = &self->part->axes[axis];
    if (whole->size < part->size) return true;
    if (whole->size == part->size) continue;
    if (!whole->coordinates || !part->coordinates) return true;
    int64_t first = nearest_index(whole, part, 0);
    bool ascends = part->size == 1 || nearest_index(whole, part, 1) == (first + 1) % whole->size;
    if (!ac_selection_set_run(&cut, axis, first, part->size, ascends ? 1 : -1, whole->size)) return false;
  }
  return try_cut(self, &cut);
}

static int64_t nearest_point(const ac_grid *grid, ac_location place) {
  int64_t nearest = -1;
  double least = INFINITY;
  for (int64_t point = 0; point < ac_grid_points(grid); point++) {
    double distance = ac_location_distance(ac_grid_place(grid, point), place);
    if (!(distance < least)) continue;
    least = distance;
    nearest = point;
  }
  return nearest;
}

// Lays the part over the mesh, in each direction along each axis, so that a point from its middle is in its place.
static bool search_mesh(search *self) {
  const ac_grid *whole = self->whole, *part = self->part;
  int64_t anchor = part->axes[0].size / 2 * part->axes[1].size + part->axes[1].size / 2;
  while (anchor > 0 && isnan(ac_grid_place(part, anchor).latitude)) anchor--;
  int64_t partner = nearest_point(whole, ac_grid_place(part, anchor));
  for (int way = 0; partner >= 0 && way < 8 && !self->found; way++) {
    int exchanged = way / 4;
    ac_selection cut = {.from = {exchanged, 1 - exchanged}};
    if (whole->axes[cut.from[0]].size < part->axes[0].size || whole->axes[cut.from[1]].size < part->axes[1].size)
      continue;
    for (int axis = 0; axis < 2; axis++) {
      int64_t length = whole->axes[cut.from[axis]].size;
      int step = way >> axis & 1 ? -1 : 1;
      int64_t first = ac_grid_index(whole, partner, cut.from[axis]) - step * ac_grid_index(part, anchor, axis);
      if (!ac_selection_set_run(&cut, axis, (first + length) % length, part->axes[axis].size, step, length))
        return false;
    }
    if (!try_cut(self, &cut)) return false;
  }
  return true;
}

// The distance along a slanted line through the globe. It differs between two places by no more than they lie apart.
static double sorting_key(ac_location place) {
  ac_direction at = ac_location_direction(place);
  return isnan(at.x) ? 2 : (2 * at.x + 3 * at.y + 6 * at.z) / 7;
}

static int64_t *sort_points(const ac_grid *grid, double **keys) {
  int64_t count = ac_grid_points(grid);
  *keys = ac_array_new(count, sizeof **keys);
  if (!*keys) return NULL;
  for (int64_t point = 0; point < count; point++) (*keys)[point] = sorting_key(ac_grid_place(grid, point));
  return ac_ascending_order(*keys, count);
}

// Walks along two lists of points in the order of their keys.
static bool search_list(search *self) {
  const double reach = 1e-5; // in radii of the earth, as far as single precision moves a place
  double *keys = NULL, *part_keys = NULL;
  const int64_t *order = sort_points(self->whole, &keys);
  const int64_t *part_order = sort_points(self->part, &part_keys);
  int64_t count = ac_grid_points(self->whole), wanted = ac_grid_points(self->part), lowest = 0;
  int64_t *indices = ac_array_new(wanted, sizeof *indices);
  if (!order || !part_order || !indices) return false;
  for (int64_t rank = 0; rank < wanted; rank++) {
    int64_t point = part_order[rank];
    ac_location place = ac_grid_place(self->part, point);
    while (lowest < count && keys[order[lowest]] < part_keys[point] - reach) lowest++;
    indices[point] = -1;
    for (int64_t i = lowest; indices[point] < 0 && i < count && keys[order[i]] <= part_keys[point] + reach; i++)
      if (ac_location_distance(ac_grid_place(self->whole, order[i]), place) <= reach) indices[point] = order[i];
    if (indices[point] < 0) return true;
  }
  return try_cut(self, &(ac_selection){.size = {wanted}, .indices = {indices}});
}

static bool search_part(search *self) {
  if (!search_axes(self)) return false;
  bool has_auxiliaries = self->whole->latitude.values || self->part->latitude.values;
  if (self->found || !has_auxiliaries || !ac_grid_has_places(self->whole) || !ac_grid_has_places(self->part))
    return true;
  if (self->whole->rank == 1) return search_list(self);
  return self->whole->rank != 2 || search_mesh(self);
}

// A phrase: the data.region that keeps just these points of the data. NULL if they have no coordinates.
static const char *region_of(const ac_grid *grid, const ac_selection *kept) {
  const char *ranges = "";
  for (int i = 0; i < grid->rank; i++) {
    const ac_axis *axis = &grid->axes[kept->from[i]];
    if (kept->size[i] == axis->size) continue;
    if (!axis->coordinates || grid->rank == 1) return NULL;
    double first = axis->coordinates[ac_selection_index(kept, i, 0)];
    double second = axis->coordinates[ac_selection_index(kept, i, AC_MIN(1, kept->size[i] - 1))];
    double last = axis->coordinates[ac_selection_index(kept, i, kept->size[i] - 1)];
    bool ascends = ac_axis_difference(axis, first, second) >= 0;
    ranges = ac_phrase("%s%s%s={%.9g,%.9g}", ranges, *ranges ? "," : "", axis->field.name, ascends ? first : last,
                       ascends ? last : first);
  }
  return ac_phrase("'data.region={%s}'", ranges);
}

// A phrase: the data.coarsen that gives the data the forecast's points. NULL if there is none.
static const char *blocks_of(const ac_grid *own, const ac_data *data) {
  if (ac_value_get(data->options, "coarsen")) return NULL;
  int64_t block[AC_MAX_SPACE];
  const char *sizes = "";
  for (int axis = 0; axis < own->rank; axis++) {
    if (data->grid->axes[axis].size % own->axes[axis].size) return NULL;
    block[axis] = data->grid->axes[axis].size / own->axes[axis].size;
    sizes = ac_phrase("%s%s%lld", sizes, axis ? "," : "", (long long)block[axis]);
  }
  const ac_grid *coarse = ac_grid_coarsen(data->grid, block);
  ac_grid_match match;
  bool fits = coarse && ac_grid_compare(own, coarse, &match) && match.likeness == AC_SAME_POINTS;
  return fits ? ac_phrase("'data.coarsen={%s}'", sizes) : NULL;
}

static bool refuse_other_points(const ac_grid *own, const ac_data *data, const ac_grid_match *match) {
  search inside = {.whole = data->grid, .part = own};
  if (!search_part(&inside)) return false;
  const char *name = data->source->name;
  if (inside.found) {
    const char *region = region_of(data->grid, &inside.selection);
    return ac_refuse("it covers only a part of %s: %s; cut the data to that with %s", name, match->difference,
                     region ? region : "data.region or data.crop");
  }
  const char *blocks = blocks_of(own, data);
  const char *remedy = "if they share points, keep just those with data.region; otherwise interpolate the forecast to "
                       "the data's points";
  if (match->likeness == AC_OTHER_RESOLUTION) remedy = "interpolate the forecast to the data's points";
  if (blocks) remedy = ac_phrase("average the data over blocks with %s", blocks);
  return ac_refuse("it is not on the grid of %s: %s; %s", name, match->difference, remedy);
}

// The forecast's grid, whose axes are named as `rename` has them.
static const ac_grid *read_grid(const ac_stored_file *file, const ac_stored_axes *model) {
  ac_cf_variable variable = ac_stored_as_cf(file, model);
  const ac_grid *stored = ac_cf_grid(file->store, &variable, AC_WITH_PLACES);
  if (!stored) return NULL;
  ac_grid draft = *stored;
  for (int axis = 0; axis < draft.rank; axis++)
    draft.axes[axis].field.name = ac_stored_dimension_name(file, model->space[axis]);
  return ac_grid_new(&draft);
}

// Along an axis that nothing places, the forecast is taken to be stored as the data's file is.
static bool keep_axis(ac_stored_forecast *self, const ac_grid *own, const ac_selection *selection, int axis) {
  const ac_axis *wanted = &self->data->grid->axes[axis];
  int64_t *indices = ac_hold(self, ac_array_new(wanted->size, sizeof *indices));
  if (!indices) return false;
  const ac_axis *stored = &own->axes[selection->from[axis]];
  bool is_placed = stored->coordinates || stored->labels || own->latitude.values;
  const double *positions = is_placed ? NULL : wanted->stored.positions;
  const int64_t *in_file_order = positions ? ac_ascending_order(positions, wanted->size) : NULL;
  if (positions && !in_file_order) return false;
  for (int64_t i = 0; i < wanted->size; i++)
    indices[in_file_order ? in_file_order[i] : i] = ac_selection_index(selection, axis, i);
  int64_t first = INT64_MAX, last = 0;
  for (int64_t i = 0; i < wanted->size; i++) {
    first = AC_MIN(first, indices[i]);
    last = AC_MAX(last, indices[i]);
  }
  for (int64_t i = 0; i < wanted->size; i++) indices[i] -= first;
  self->indices[axis] = indices;
  self->box.first[axis] = first;
  self->box.size[axis] = last - first + 1;
  return true;
}

bool ac_stored_match_points(ac_stored_forecast *forecast, const ac_stored_file *file, ac_stored_axes *model) {
  const ac_grid *own = read_grid(file, model), *wanted = forecast->data->grid;
  ac_grid_match match;
  if (!own || !ac_grid_compare(own, wanted, &match)) return false;
  search points = {.whole = own, .part = wanted, .found = match.likeness == AC_SAME_POINTS, .selection = match.order};
  if (!points.found) {
    if (!search_part(&points)) return false;
    if (!points.found) return refuse_other_points(own, forecast->data, &match);
    ac_log("score: the forecast's %s points are cut to the data's %s", ac_grid_describe_shape(own),
           ac_grid_describe_shape(wanted));
  }
  ac_stored_axes before = *model;
  for (int axis = 0; axis < wanted->rank; axis++) {
    if (!keep_axis(forecast, own, &points.selection, axis)) return false;
    model->space[axis] = before.space[points.selection.from[axis]];
  }
  return true;
}
