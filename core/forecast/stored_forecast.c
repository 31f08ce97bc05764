// Matching a stored forecast's fields and grid with the data's, and reading its values.
#include "core/forecast/stored_forecast.h"

#include <stdlib.h>

#include "core/base/file.h"
#include "core/base/log.h"
#include "core/grid/match.h"
#include "core/readers/netcdf.h"

enum { MOST = AC_STORED_SPACE + AC_MAX_SPACE };

// The usual names of the first three dimensions, and their coordinates' standard names.
static const struct {
  const char *names, *standard;
} kinds[AC_STORED_SPACE] = {
    {"start init_time forecast_reference_time time", "forecast_reference_time"},
    {"member number realization ensemble", "realization"},
    {"lead step lead_time prediction_timedelta forecast_period", "forecast_period"},
};

static int kind_of(int file, int dimension) {
  const char *standard = ac_netcdf_text(file, ac_netcdf_coordinate(file, dimension), "standard_name");
  int kind = 0;
  while (kind < AC_STORED_SPACE && strcmp(standard, kinds[kind].standard) != 0 &&
         !ac_netcdf_lists(kinds[kind].names, ac_netcdf_dimension_name(file, dimension)))
    kind++;
  return kind;
}

// A name that NetCDF does not allow is kept in an attribute.
static const char *name_of(int file, int variable) {
  const char *original = ac_netcdf_text(file, variable, "autocast_name");
  return *original ? original : ac_netcdf_variable_name(file, variable);
}

typedef struct {
  const char *name;
  int id, rank, dimensions[MOST];
  bool has_members;
} candidate;

static bool is_bounds(int file, int variables, int id) {
  for (int other = 0; other < variables; other++)
    if (strcmp(ac_netcdf_text(file, other, "bounds"), ac_netcdf_variable_name(file, id)) == 0) return true;
  return false;
}

// The variables that have starts, leads and space.
static candidate *list_candidates(int file, int *count) {
  int variables = 0;
  candidate *list = ac_netcdf_check(nc_inq_nvars(file, &variables)) ? ac_array_new(variables, sizeof *list) : NULL;
  for (int id = 0; list && id < variables; id++) {
    candidate next = {.name = name_of(file, id), .id = id};
    if (nc_inq_varndims(file, id, &next.rank) != NC_NOERR || next.rank > MOST ||
        nc_inq_vardimid(file, id, next.dimensions) != NC_NOERR)
      continue;
    int seen[AC_STORED_SPACE + 1] = {0};
    for (int i = 0; i < next.rank; i++) seen[kind_of(file, next.dimensions[i])]++;
    next.has_members = seen[AC_STORED_MEMBER];
    if (seen[AC_STORED_START] == 1 && seen[AC_STORED_LEAD] == 1 && seen[AC_STORED_MEMBER] < 2 &&
        seen[AC_STORED_SPACE] && !is_bounds(file, variables, id))
      list[(*count)++] = next;
  }
  return !list || *count ? list
                         : ac_refuse("it has no variable over (start, member, lead, *space); name the dimensions so");
}

// Opens the data with just the fields that the file has too.
static ac_data *open_matching(const ac_value *options, ac_data *data, const candidate *list, int count) {
  ac_fields fields = data->layout->predicted;
  ac_names offered = AC_NAMES(list, count);
  ac_value *shared = ac_value_list();
  for (int i = 0; shared && i < fields.count; i++) {
    const char *name = fields.items[i].name;
    if (ac_names_find(offered, name) >= 0)
      shared = ac_value_append(shared, ac_value_string(name));
    else if (ac_value_get(options, "fields"))
      return ac_refuse("it lacks \"%s\", which data.fields names; %s", name, ac_names_suggest(offered, name));
  }
  if (!shared) return NULL;
  if (!shared->count)
    return ac_refuse("its fields are %s, but those of %s are %s; rename them to match", ac_names_join(offered),
                     data->source->name, ac_names_join(AC_FIELD_NAMES(fields)));
  bool has_members = false; // then the variables without any are summaries of the others
  for (int i = 0; i < count; i++) has_members = has_members || list[i].has_members;
  for (int i = 0; i < count && !ac_value_get(options, "fields"); i++)
    if (list[i].has_members == has_members && ac_names_find(AC_FIELD_NAMES(fields), list[i].name) < 0)
      ac_log("warning: \"%s\" is left out, since %s has no such field", list[i].name, data->source->name);
  if (shared->count == fields.count) return data;
  ac_value *fewer = ac_value_set(ac_value_merge(ac_value_table(), "", options), "fields", shared);
  return ac_data_open(ac_value_set(fewer, "diagnostics", ac_value_list()), NULL);
}

static bool is_axis(int file, int dimension, const ac_axis *axis, int pass) {
  int coordinate = ac_netcdf_coordinate(file, dimension);
  const char *name = coordinate < 0 ? ac_netcdf_dimension_name(file, dimension) : name_of(file, coordinate);
  if (pass == 0) return strcmp(name, axis->field.name) == 0;
  return pass == 2 || (axis->kind != AC_AXIS_PLAIN && axis->kind == ac_netcdf_axis_kind(file, dimension));
}

// The file's dimensions in the order [start, member, lead, *space], with -1 for absent members. Space axes are paired
// by name, then by kind, and then in order.
static bool order_dimensions(const ac_stored_forecast *self, const candidate *model, int order[MOST]) {
  const ac_source *source = self->data->source;
  int space[MOST], rank = 0;
  for (int i = 0; i < MOST; i++) order[i] = -1;
  for (int i = 0; i < model->rank; i++) {
    int kind = kind_of(self->file, model->dimensions[i]);
    *(kind < AC_STORED_SPACE ? &order[kind] : &space[rank++]) = model->dimensions[i];
  }
  if (rank != source->grid->rank)
    return ac_refuse("%s has %d space axes, but %s has %d; drop the others, or give other data", model->name, rank,
                     source->name, source->grid->rank);
  for (int pass = 0; pass < 3; pass++)
    for (int axis = 0; axis < rank; axis++)
      for (int i = 0; i < rank && order[AC_STORED_SPACE + axis] < 0; i++)
        if (space[i] >= 0 && is_axis(self->file, space[i], &source->grid->axes[axis], pass))
          order[AC_STORED_SPACE + axis] = space[i], space[i] = -1;
  return true;
}

// The variable as the reader of data would describe it, with these dimensions as its space axes.
static ac_netcdf_variable as_variable(const ac_stored_forecast *self, const candidate *found, const int *space) {
  ac_netcdf_variable variable = {.id = found->id,
                                 .rank = found->rank,
                                 .time = -1,
                                 .member = -1,
                                 .level = -1,
                                 .expver = -1,
                                 .dates = -1,
                                 .space_rank = self->data->grid->rank};
  for (int i = 0; i < found->rank; i++) {
    variable.dimensions[i] = found->dimensions[i];
    variable.sizes[i] = ac_netcdf_length(self->file, found->dimensions[i]);
    for (int axis = 0; axis < variable.space_rank; axis++)
      if (space[axis] == found->dimensions[i]) variable.space[axis] = i;
  }
  return variable;
}

// Sets the order of the points, and may exchange the dimensions in `space`. Along an axis that nothing places, the
// forecast is taken to be stored as the data's file is.
static bool match_grid(ac_stored_forecast *self, const candidate *model, int *space) {
  const ac_grid *wanted = self->data->grid;
  ac_netcdf_variable variable = as_variable(self, model, space);
  const ac_grid *own = ac_netcdf_grid(self->file, &variable, AC_WITH_PLACES);
  ac_grid_match match;
  if (!own || !ac_grid_compare(own, wanted, &match)) return false;
  if (match.likeness != AC_SAME_POINTS)
    return ac_refuse("it is not on the grid of %s: %s; regrid one", self->data->source->name, match.difference);
  for (int axis = 0; axis < wanted->rank; axis++) {
    int from = match.order.from[axis];
    int64_t size = wanted->axes[axis].size, *indices = ac_hold(self, ac_array_new(size, sizeof *indices));
    if (!indices) return false;
    bool as_stored = !own->axes[from].coordinates && !own->axes[from].labels && !own->latitude.values;
    const double *positions = as_stored ? wanted->axes[axis].stored.positions : NULL;
    const int64_t *stored = positions ? ac_ascending_order(positions, size) : NULL;
    if (positions && !stored) return false;
    for (int64_t i = 0; i < size; i++) indices[ac_selection_index(&match.order, axis, i)] = stored ? stored[i] : i;
    self->indices[axis] = indices;
    space[axis] = variable.dimensions[variable.space[from]];
  }
  return true;
}

static bool match_level(const ac_stored_forecast *self, const candidate *found, const int *space,
                        const ac_field *wanted) {
  ac_netcdf_variable variable = as_variable(self, found, space);
  ac_field own;
  if (!ac_netcdf_describe_field(self->file, &variable, 0, &own)) return false;
  return ac_levels_agree(&own, wanted) ||
         ac_refuse("it has %s at %s, but %s has it at %s; choose that level with data.select", wanted->name,
                   ac_levels_describe(&own), self->data->source->name, ac_levels_describe(wanted));
}

static bool match_field(const ac_stored_forecast *self, const candidate *found, const candidate *model,
                        const int *order, const ac_field *wanted, ac_stored_field *field) {
  const char *units = ac_netcdf_text(self->file, found->id, "units");
  if (*units && *wanted->units && strcmp(units, wanted->units) != 0)
    return ac_refuse("it has %s in \"%s\", but %s has it in \"%s\"; convert one", wanted->name, units,
                     self->data->source->name, wanted->units);
  *field = (ac_stored_field){.id = found->id, .rank = found->rank};
  unsigned used = 0;
  int matched = 0;
  for (int i = 0; i < found->rank; i++)
    for (int j = 0; j < MOST; j++)
      if (order[j] == found->dimensions[i] && !(used >> j & 1)) field->dimensions[i] = j, used |= 1u << j, matched++;
  if (found->rank != model->rank || matched != model->rank)
    return ac_refuse("%s and %s have different dimensions; score them apart, with data.fields", model->name,
                     found->name);
  if (!match_level(self, found, order + AC_STORED_SPACE, wanted)) return false;
  return ac_netcdf_packing(self->file, found->id, &field->packing) || ac_explain("%s", found->name);
}

static bool describe(ac_stored_forecast *self, const ac_value *options, ac_data *data) {
  char *absolute = realpath(self->path, NULL); // which the library never takes for a URL
  int file = -1, status = absolute ? nc_open(absolute, NC_NOWRITE, &file) : NC_ENOMEM, count = 0, order[MOST];
  free(absolute);
  if (!ac_netcdf_check(status)) return false;
  self->file = file;
  const candidate *list = list_candidates(file, &count);
  if (!list || !(self->data = ac_hold(self, open_matching(options, data, list, count)))) return false;
  ac_fields fields = self->data->layout->predicted;
  ac_names offered = AC_NAMES(list, count);
  const candidate *model = &list[ac_names_find(offered, fields.items[0].name)];
  if (!(self->fields = ac_hold(self, ac_array_new(fields.count, sizeof *self->fields))) ||
      !order_dimensions(self, model, order) || !match_grid(self, model, order + AC_STORED_SPACE))
    return false;
  for (int i = 0; i < fields.count; i++)
    if (!match_field(self, &list[ac_names_find(offered, fields.items[i].name)], model, order, &fields.items[i],
                     &self->fields[i]))
      return false;
  self->members = model->has_members ? (int64_t)ac_netcdf_length(file, order[AC_STORED_MEMBER]) : 1;
  if (!self->members) return ac_refuse("it has no members; finish writing it");
  return ac_stored_forecast_match_times(self, order[AC_STORED_START], order[AC_STORED_LEAD]);
}

static void close_file(void *object) {
  const ac_stored_forecast *self = object;
  if (self->file < 0) return;
  ac_netcdf_begin();
  nc_close(self->file);
  ac_netcdf_end();
}

ac_stored_forecast *ac_stored_forecast_open(const char *path, const ac_value *data) {
  ac_scope scope = ac_scope_enter();
  ac_data *opened = ac_input_open(path) ? ac_data_open(data, NULL) : NULL;
  ac_stored_forecast *self = opened ? ac_object_new(sizeof *self, close_file) : NULL;
  if (!self) return ac_scope_return(scope, NULL);
  self->file = -1;
  ac_netcdf_begin();
  bool ok =
      (self->path = ac_hold(self, ac_text("%s", path))) && ac_netcdf_check_length(path) && describe(self, data, opened);
  ac_netcdf_end();
  return ac_scope_return(scope, ok ? self : ac_explain("%s", path));
}

// Puts one field of a frame, in the stored order, into its channel of `frame`.
static void place(const ac_stored_forecast *self, const ac_stored_field *field, const size_t *count,
                  const float *stored, const ac_tensor *frame, int channel) {
  int64_t index[MOST] = {0};
  for (int carried = 0; carried >= 0;) {
    int64_t at = channel;
    for (int i = 0; i < field->rank; i++) {
      int axis = field->dimensions[i] - AC_STORED_SPACE;
      // Starts and leads have one entry, so all but space can take the members' stride.
      at += axis < 0 ? index[i] * frame->strides[1] : self->indices[axis][index[i]] * frame->strides[2 + axis];
    }
    ((float *)frame->data)[at] = *stored++;
    for (carried = field->rank - 1; carried >= 0 && ++index[carried] == (int64_t)count[carried]; carried--)
      index[carried] = 0;
  }
}

ac_tensor *ac_stored_forecast_read(const ac_stored_forecast *forecast, int64_t start, int64_t lead) {
  ac_shape grid = forecast->data->grid->shape, block = ac_shape_join(AC_SHAPE(1, forecast->members, 1), grid);
  int channels = forecast->data->layout->predicted.count;
  int64_t values = ac_shape_count(block), origin[MOST] = {forecast->rows[start], 0, forecast->columns[lead]};
  ac_shape shape = ac_shape_join(ac_shape_join(AC_SHAPE(1, forecast->members), grid), AC_SHAPE(channels));
  ac_scope scope = ac_scope_enter();
  ac_tensor *frame = ac_empty(shape, AC_FLOAT32, ac_cpu());
  void *stored = frame ? ac_array_new(values, sizeof(double)) : NULL;
  float *decoded = stored ? ac_array_new(values, sizeof *decoded) : NULL;
  for (int channel = 0; decoded && channel < channels; channel++) {
    const ac_stored_field *field = &forecast->fields[channel];
    size_t first[MOST] = {0}, count[MOST] = {0};
    for (int i = 0; i < field->rank; i++)
      first[i] = (size_t)origin[field->dimensions[i]], count[i] = (size_t)block.size[field->dimensions[i]];
    ac_netcdf_begin();
    int status = nc_get_vara(forecast->file, field->id, first, count, stored);
    ac_netcdf_end();
    if (!ac_netcdf_check(status)) return ac_scope_return(scope, ac_explain("%s", forecast->path));
    ac_packing_decode(&field->packing, stored, values, decoded);
    place(forecast, field, count, decoded, frame, channel);
  }
  return ac_scope_return(scope, decoded ? frame : NULL);
}
