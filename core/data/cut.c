#include "core/data/cut.h"

#include <string.h>

#include "core/base/log.h"
#include "core/data/open.h"
#include "core/grid/region.h"
#include "core/grid/seam.h"
#include "core/source/breaks.h"
#include "core/source/view.h"

// Lua tells 30.0 from 30, and people write the former for a coordinate.
static bool looks_like_coordinates(const char *axis, const ac_value *range) {
  static const char *const geographic[] = {"lat", "latitude", "lon", "longitude", "rlat", "rlon"};
  int fractions = 0;
  for (int i = 0; i < range->count; i++) fractions += range->items[i]->kind == AC_NUMBER;
  return fractions >= (ac_names_find(AC_NAMES(geographic, AC_COUNT(geographic)), axis) < 0 ? 2 : 1);
}

const ac_value *ac_crop_check(const ac_value *value, const char *path) {
  static const ac_option pair = {.name = "", .type = AC_OPTION_INTEGER, .list = true};
  if (value->kind == AC_LIST && value->count && value->items[0]->kind != AC_LIST) value = AC_LIST_OF(value);
  if (!value) return NULL;
  ac_value *checked = value->keys ? ac_value_table() : ac_value_list();
  bool valid = value->count > 0;
  for (int i = 0; checked && valid && i < value->count; i++) {
    if (value->keys && looks_like_coordinates(value->keys[i], value->items[i]))
      return ac_refuse("%s.%s: these look like coordinates, but crop counts points from 1; for coordinates write "
                       "data.region = { %s = %s }, and for points write whole numbers",
                       path, value->keys[i], value->keys[i], ac_value_describe(value->items[i]));
    const ac_value *range = ac_option_check(&pair, value->items[i], path);
    valid = range && range->count == 2 && range->items[0]->integer && range->items[1]->integer;
    if (valid) checked = value->keys ? ac_value_set(checked, value->keys[i], range) : ac_value_append(checked, range);
  }
  if (valid) return checked;
  return ac_refuse("%s: expected ranges counted from 1, as in { x = { 1, 64 } } or { { 1, 64 }, { 9, -9 } }; got %s. "
                   "For a range of coordinates, use data.region",
                   path, ac_value_describe(value));
}

static const ac_value *check_keep(const ac_value *range, const char *path) {
  if (range->count == 1) return AC_LIST_OF(range->items[0], range->items[0]);
  if (range->count == 2 && range->items[0]->number <= range->items[1]->number) return range;
  return ac_refuse("%s: expected the lowest and the highest value to keep, as in { 0, 0.5 }; got %s", path,
                   ac_value_describe(range));
}

const ac_option ac_mask_options[] = {
    {.name = "field", .type = AC_OPTION_STRING, .help = "a constant field, such as a land-sea mask", .required = true},
    {.name = "keep",
     .type = AC_OPTION_NUMBER,
     .help = "its lowest and highest value in the cells that are kept",
     .required = true,
     .list = true,
     .check = check_keep},
    {0},
};

static bool select_range(const ac_grid *grid, int axis, const ac_value *range, ac_selection *selection) {
  int64_t size = grid->axes[axis].size, ends[2];
  for (int end = 0; end < 2; end++) {
    int64_t given = range->items[end]->integer;
    ends[end] = given < 0 ? size + 1 + given : given;
  }
  if (ends[0] < 1 || ends[0] > ends[1] || ends[1] > size)
    return ac_refuse("data.crop: %s does not lie within the %lld points of %s; give the first and last point to keep%s",
                     ac_value_describe(range), (long long)size, grid->axes[axis].field.name,
                     grid->axes[axis].coordinates ? ", or give coordinates as data.region" : "");
  return ac_selection_set_run(selection, axis, ends[0] - 1, ends[1] - ends[0] + 1, 1, size);
}

static bool is_box(const ac_selection *selection, int rank, ac_grid_box *box) {
  for (int axis = 0; axis < rank; axis++) {
    box->first[axis] = ac_selection_index(selection, axis, 0);
    box->size[axis] = selection->size[axis];
    for (int64_t i = 0; i < box->size[axis]; i++)
      if (ac_selection_index(selection, axis, i) != box->first[axis] + i) return false;
  }
  return true;
}

// Describes the same points, in the same order, with another grid.
static ac_source *relabel(ac_source *source, const ac_grid *grid) {
  if (!ac_hold(source, grid)) return NULL;
  source->grid = grid;
  return source;
}

static ac_source *settle_seam(ac_source *source, const ac_value *wrap, const ac_request *request) {
  if (wrap && !wrap->boolean) return relabel(source, ac_grid_ignore_seam(source->grid));
  if (!wrap && request->keeps_pieces) return source;
  ac_selection order;
  const ac_grid *grid = ac_grid_join_at_seam(source->grid, &order);
  return grid ? ac_source_select(source, &order, grid) : NULL;
}

// A box is left to the reader if it can pass over the rest of the grid, which it does only once.
static ac_source *keep_points(ac_source *source, const ac_selection *selection, const ac_grid *grid, bool *cropped) {
  if (!grid) return NULL;
  if (ac_selection_is_all(selection, source->grid)) return relabel(source, grid);
  ac_grid_box box = {0};
  if (*cropped || !source->methods->crop || !is_box(selection, grid->rank, &box))
    return ac_source_select(source, selection, grid);
  if (!ac_hold(source, grid)) return NULL;
  ac_source_crop(source, &box, grid);
  *cropped = true;
  return source;
}

static ac_source *crop(ac_source *source, const ac_value *ranges, bool *cropped) {
  const ac_grid *grid = source->grid;
  if (!ranges->keys && ranges->count != grid->rank)
    return ac_refuse("data.crop: %s has the axes %s; give a range for each, or name the axes", source->name,
                     ac_names_join(AC_NAMES(grid->axes, grid->rank)));
  ac_selection selection = ac_selection_all(grid);
  for (int i = 0; i < ranges->count; i++) {
    int axis = ranges->keys ? ac_grid_axis_named(grid, ranges->keys[i], "data.crop") : i;
    if (axis < 0 || !select_range(grid, axis, ranges->items[i], &selection)) return NULL;
  }
  return keep_points(source, &selection, ac_grid_select(grid, &selection), cropped);
}

// Forcings are given everywhere, and so are the fields that weights and the mask are read from.
static const bool *find_spared(const ac_source *source, const ac_value *data) {
  const ac_value *forcings = ac_value_get(data, "forcings");
  bool *spared = ac_array_new(source->fields.count, sizeof *spared);
  for (int i = 0; spared && i < source->fields.count; i++) {
    const char *name = source->fields.items[i].name;
    spared[i] = ac_data_is_auxiliary(data, name);
    for (int j = 0; forcings && j < forcings->count; j++)
      if (strcmp(forcings->items[j]->string, name) == 0) spared[i] = true;
  }
  return spared;
}

// On a mesh, the box round a range of latitudes and longitudes has cells outside them. Those become missing.
static ac_source *keep_region(ac_source *source, const ac_value *data, bool *cropped) {
  const ac_grid *whole = source->grid;
  const bool *inside = ac_region_find(whole, ac_value_get(data, "region"), "data.region");
  ac_selection box;
  if (!inside || !ac_region_enclose(whole, inside, &box)) return NULL;
  source = keep_points(source, &box, ac_region_grid(whole, &box), cropped);
  if (!source) return NULL;
  int64_t count = ac_source_points(source);
  const int64_t *points = ac_selection_points(&box, whole);
  bool *kept = ac_array_new(count, sizeof *kept);
  if (!points || !kept) return NULL;
  ac_points_gather(points, count, sizeof *kept, inside, kept);
  if (!memchr(kept, false, (size_t)count)) return source;
  return ac_source_mask(source, (ac_mask){.inside = kept, .spared = find_spared(source, data)});
}

static bool repeats_a_column(const ac_grid *grid) {
  for (int axis = 0; axis < grid->rank; axis++)
    if (ac_axis_repeats_first(&grid->axes[axis])) return true;
  return false;
}

// A last column that is the first again would count twice, and put a false step at the seam.
static ac_source *drop_repeated_column(ac_source *source, const ac_request *request, bool *cropped) {
  const ac_grid *grid = source->grid;
  if (grid->seam == AC_SEAM_IGNORED || grid->states_boundary || request->keeps_pieces) return source;
  if (!repeats_a_column(grid) || (request->target && repeats_a_column(request->target))) return source;
  ac_selection selection = ac_selection_all(grid);
  for (int axis = 0; axis < grid->rank; axis++) {
    const ac_axis *own = &grid->axes[axis];
    if (!ac_axis_repeats_first(own)) continue;
    ac_log("the last column of %s repeats the first, and is left out", own->field.name);
    if (!ac_selection_set_run(&selection, axis, 0, own->size - 1, 1, own->size)) return NULL;
  }
  return keep_points(source, &selection, ac_grid_select(grid, &selection), cropped);
}

static ac_source *mask(ac_source *source, const ac_value *data) {
  const ac_value *options = ac_value_get(data, "mask"), *keep = ac_value_get(options, "keep");
  return ac_source_mask(source, (ac_mask){.field = ac_get_string(options, "field"),
                                          .low = keep->items[0]->number,
                                          .high = keep->items[1]->number,
                                          .spared = find_spared(source, data)});
}

static ac_source *coarsen(ac_source *source, const ac_value *given, const ac_grid *target) {
  const ac_grid *grid = source->grid;
  if (given->count != 1 && given->count != grid->rank)
    return ac_refuse("data.coarsen: %s has the axes %s; give one number, or one for each", source->name,
                     ac_names_join(AC_NAMES(grid->axes, grid->rank)));
  int64_t block[AC_MAX_SPACE], points = 1;
  for (int axis = 0; axis < grid->rank; axis++) {
    block[axis] = given->items[axis % given->count]->integer;
    points *= block[axis];
    if (grid->axes[axis].size % block[axis])
      return ac_refuse("data.coarsen: %lld does not divide the %lld points of %s%s; choose a number that does, or cut "
                       "the axis with data.crop",
                       (long long)block[axis], (long long)grid->axes[axis].size, grid->axes[axis].field.name,
                       ac_axis_repeats_first(&grid->axes[axis]) ? ", whose last repeats its first" : "");
  }
  if (points == 1) return source;
  ac_selection order = ac_selection_all(grid);
  if (target && !ac_grid_align_blocks(grid, block, target, &order)) return NULL;
  source = ac_source_select(source, &order, NULL);
  return source ? ac_source_coarsen(source, block) : NULL;
}

static ac_source *thin(ac_source *whole, const ac_value *data, const ac_source *stored) {
  int64_t stride = AC_MAX(1, ac_get_integer(data, "time_stride"));
  ac_source *source = whole ? ac_source_thin(whole, stride) : NULL;
  if (!source) return NULL;
  source->stored = stored;
  source->stored_stride = stride;
  return source;
}

ac_source *ac_source_cut(ac_source *source, const ac_value *data, const ac_request *request) {
  data = ac_source_expand_names(source, data);
  if (!data || !ac_source_settle_time(source, request->step)) return NULL;
  bool cropped = false;
  const ac_source *stored = source;
  source = settle_seam(source, ac_value_get(data, "wrap_longitude"), request);
  if (source && ac_value_get(data, "crop")) source = crop(source, ac_value_get(data, "crop"), &cropped);
  if (source && ac_value_get(data, "region")) source = keep_region(source, data, &cropped);
  if (source) source = drop_repeated_column(source, request, &cropped);
  if (source && ac_value_get(data, "mask")) source = mask(source, data);
  ac_source *fine = source;
  if (source && ac_value_get(data, "coarsen")) source = coarsen(source, ac_value_get(data, "coarsen"), request->target);
  bool is_coarse = source != fine;
  source = thin(source, data, stored);
  if (!ac_hold(source, request)) return NULL;
  source->request = request;
  if (!is_coarse) return source;
  source->fine = ac_hold(source, thin(fine, data, stored));
  return source->fine ? source : NULL;
}
