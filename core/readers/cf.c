// The CF reader. Files that share a variable form a series, and series over the same times are merged.
#include "core/readers/cf.h"

#include <string.h>

#include "core/base/log.h"
#include "core/grid/match.h"

const char *const ac_cf_keys[] = {"select", "time", "scale", "offset", "missing_value", "files", NULL};

typedef struct {
  ac_source *part;
  int index;
} origin;

typedef struct {
  ac_source source;
  origin *fields, *constants;
} merged;

static bool read_frames(ac_source *source, int64_t trajectory, int64_t first, int64_t count, const int *channels,
                        int channel_count, float *out) {
  const origin *fields = ((merged *)source)->fields;
  int64_t cells = count * ac_source_points(source);
  float *values = ac_array_new(cells, sizeof *values);
  for (int c = 0; values && c < channel_count; c++) {
    origin from = fields[channels[c]];
    from.part->cursors = source->cursors;
    if (!from.part->methods->read(from.part, trajectory, first, count, &from.index, 1, values)) return false;
    for (int64_t i = 0; i < cells; i++) out[i * channel_count + c] = values[i];
  }
  return values != NULL;
}

static bool read_constants(ac_source *source, int64_t trajectory, float *out) {
  const origin *constants = ((merged *)source)->constants;
  int64_t points = ac_source_points(source);
  float *values = NULL;
  for (int c = 0; c < source->constants.count; c++) {
    ac_source *part = constants[c].part;
    if (!c || part != constants[c - 1].part) {
      values = ac_array_new(points, (size_t)part->constants.count * sizeof *values);
      if (!values || !part->methods->read_constants(part, trajectory, values)) return false;
    }
    for (int64_t i = 0; i < points; i++)
      out[i * source->constants.count + c] = values[i * part->constants.count + constants[c].index];
  }
  return true;
}

static const ac_packing *packing_at(const ac_source *source, int64_t trajectory, int64_t frame, int channel) {
  origin from = ((const merged *)source)->fields[channel];
  return from.part->methods->packing_at(from.part, trajectory, frame, from.index);
}

static void crop(ac_source *source, const ac_grid_box *box) {
  const merged *self = (merged *)source;
  for (int c = 0; c < source->fields.count; c++) ac_source_crop(self->fields[c].part, box, source->grid);
  for (int c = 0; c < source->constants.count; c++) ac_source_crop(self->constants[c].part, box, source->grid);
}

static const ac_source_methods methods = {
    .read = read_frames, .read_constants = read_constants, .packing_at = packing_at, .crop = crop};

static const char *describe_times(const ac_source *part) {
  const char *frames = ac_phrase("%s has %lld frames", part->fields.items[0].name, (long long)part->lengths[0]);
  if (!part->times) return ac_phrase("%s with the step %s", frames, ac_timeline_describe(part->timeline));
  return ac_phrase("%s from %s to %s", frames, ac_time_format(part->timeline.calendar, part->times[0]),
                   ac_time_format(part->timeline.calendar, part->times[part->lengths[0] - 1]));
}

// The starts are the first values of the time coordinates, which count even if they are not dates.
static bool check_times(const ac_source *a, const ac_source *b, double a_start, double b_start) {
  bool same = a->lengths[0] == b->lengths[0] && a_start == b_start && ac_timeline_same_step(a->timeline, b->timeline);
  for (int64_t i = 0; same && a->times && i < a->lengths[0]; i++) same = a->times[i] == b->times[i];
  return same || ac_refuse("%s and %s are not one data set: they have different variables at different times (%s, "
                           "and %s); give every variable the same times, or choose some with data.fields",
                           a->name, b->name, describe_times(a), describe_times(b));
}

// A constant field that several series have is taken from the first.
static origin *gather_fields(merged *self, ac_source *const *parts, int count, bool constant, ac_fields *fields) {
  int64_t total = 0;
  for (int p = 0; p < count; p++) total += constant ? parts[p]->constants.count : parts[p]->fields.count;
  origin *origins = ac_hold(self, ac_array_new(total, sizeof *origins));
  *fields = (ac_fields){.items = ac_hold(self, ac_array_new(total, sizeof(ac_field)))};
  if (!origins || !fields->items) return NULL;
  for (int p = 0; p < count; p++) {
    ac_fields own = constant ? parts[p]->constants : parts[p]->fields;
    if (!ac_hold(self, parts[p])) return NULL;
    for (int i = 0; i < own.count; i++) {
      if (ac_names_find(AC_FIELD_NAMES(*fields), own.items[i].name) >= 0) continue;
      if (constant && ac_names_find(AC_FIELD_NAMES(self->source.fields), own.items[i].name) >= 0) continue;
      origins[fields->count] = (origin){parts[p], i};
      fields->items[fields->count++] = own.items[i];
    }
  }
  return origins;
}

static ac_source *merge(const ac_source *model, ac_source *const *parts, int count) {
  merged *self = ac_object_new(sizeof *self, NULL);
  if (!self) return NULL;
  self->source = *model;
  self->source.methods = &methods;
  return (self->fields = gather_fields(self, parts, count, false, &self->source.fields)) &&
                 (self->constants = gather_fields(self, parts, count, true, &self->source.constants))
             ? &self->source
             : NULL;
}

static bool check_same(const ac_cf_file *a, const ac_cf_file *b) {
  if (!b->fields.count && !b->members) return true;
  if (!a->times != !b->times) return ac_refuse("only one has a time coordinate");
  if (!ac_calendars_agree(a->calendar, b->calendar, a->times ? fmin(*a->times, *b->times) : 0))
    return ac_refuse("their calendars are %s and %s", ac_calendar_name(a->calendar), ac_calendar_name(b->calendar));
  if (!a->calendar && a->times && strcmp(a->time_units, b->time_units) != 0)
    return ac_refuse("their times are in \"%s\" and \"%s\"", a->time_units, b->time_units);
  bool same = !a->members == !b->members && (!a->members || a->members->count == b->members->count);
  for (int i = 0; same && a->members && i < a->members->count; i++)
    same = ac_cf_selects(a->members->items[i], b->members, i);
  return same || ac_refuse("their ensemble members differ");
}

static bool share_a_field(const ac_cf_file *a, const ac_cf_file *b) {
  for (int i = 0; i < a->fields.count; i++)
    if (ac_names_find(AC_FIELD_NAMES(b->fields), a->fields.items[i].field.name) >= 0) return true;
  return false;
}

static bool has_same_fields(const ac_cf_file *a, const ac_cf_file *b) {
  bool same = a->fields.count == b->fields.count;
  for (int i = 0; same && i < a->fields.count; i++)
    same = strcmp(a->fields.items[i].field.name, b->fields.items[i].field.name) == 0;
  return same;
}

static bool is_needed(const ac_cf_file *file, const ac_request *request) {
  for (int i = 0; i < file->fields.count; i++) {
    const char *name = file->fields.items[i].field.name;
    if (ac_request_needs(request, name) || ac_wanted_has(request->optional, name)) return true;
  }
  return !file->fields.count;
}

// Moves the files that are linked to the first by shared fields to the front, in their order, and counts them.
static int take_series(ac_cf_file **files, int count) {
  int taken = 1;
  for (int linked = 0; linked < taken; linked++) {
    if (linked && has_same_fields(files[linked], files[0])) continue;
    for (int f = taken; f < count; f++) {
      ac_cf_file *file = files[f];
      if (!share_a_field(files[linked], file)) continue;
      memmove(files + taken + 1, files + taken, (size_t)(f - taken) * sizeof *files);
      files[taken++] = file;
    }
  }
  return taken;
}

static bool has_constants(const ac_cf_file *file) {
  for (int i = 0; i < file->constants.count; i++)
    if (!file->constants.items[i].field.is_coordinate) return true;
  return false;
}

// Invariant fields, such as ERA5's land-sea mask, are downloaded as one frame in a file of their own.
static void find_invariants(ac_cf_file **files, int count) {
  for (int f = 0; f < count; f++) {
    ac_cf_file *file = files[f];
    bool lone = file->frames == 1 && file->calendar && !has_constants(file), outlasted = false;
    for (int g = 0; lone && g < count; g++) {
      lone = g == f || !share_a_field(file, files[g]);
      outlasted = outlasted || (files[g]->frames > 1 && files[g]->calendar &&
                                files[g]->times[files[g]->frames - 1] >= file->times[0]);
    }
    if (!lone || !outlasted) continue;
    file->constants = file->fields;
    file->fields.count = 0;
  }
}

// `total` counts the files of all trajectories.
static ac_source *combine(ac_cf_file **files, int count, int total, const ac_grid *grid, const ac_request *request) {
  ac_source **parts = ac_array_new(count, sizeof *parts), *model = NULL;
  ac_cf_file **firsts = ac_array_new(count, sizeof *firsts);
  if (!firsts) return NULL;
  int part_count = 0;
  double model_start = 0, *starts = ac_array_new(count, sizeof *starts);
  if (!starts) return NULL;
  for (int f = 0, taken = 0; parts && f < count; f += taken) {
    taken = take_series(files + f, count - f);
    ac_source *part = parts[part_count++] = ac_cf_series_new(files + f, taken, total, grid, request);
    if (!part) return NULL;
    firsts[part_count - 1] = files[f];
    for (int p = 0; p < part_count - 1; p++)
      if (!ac_cf_compare_constants(firsts[p], files[f], request)) return NULL;
    if (!part->fields.count) continue;
    double start = files[f]->times ? INFINITY : 0;
    for (int i = f; files[f]->times && i < f + taken; i++) start = fmin(start, files[i]->times[0]);
    starts[part_count - 1] = start;
  }
  if (!parts) return NULL;
  ac_cf_series_share_dates(parts, part_count);
  for (int p = 0; p < part_count; p++) {
    if (!parts[p]->fields.count) continue;
    if (model && !check_times(model, parts[p], model_start, starts[p])) return NULL;
    if (!model) model = parts[p], model_start = starts[p];
  }
  return part_count == 1 || !model ? parts[0] : merge(model, parts, part_count);
}

// CMIP's files say which member they are.
static bool check_member(ac_cf_file *a, ac_cf_file *b) {
  const char *labels[2];
  for (int i = 0; i < 2; i++) {
    ac_store *store = (i ? b : a)->store;
    const ac_value *attributes = store->methods->attributes(store, AC_WHOLE_STORE);
    if (!attributes) return false;
    labels[i] = ac_attribute_text(ac_value_get(attributes, "variant_label"));
    ac_store_rest(store);
  }
  if (*labels[0] && *labels[1] && strcmp(labels[0], labels[1]) != 0)
    return ac_refuse("they would be one trajectory, but are the members %s and %s", labels[0], labels[1]);
  return check_same(a, b);
}

// The trajectory at `index`: that file of each set of variables, and all files of constants.
static ac_source *open_trajectory(ac_cf_file **files, int count, const int *sizes, int index, const ac_grid *grid,
                                  const ac_request *request) {
  ac_cf_file **own = ac_array_new(count, sizeof *own), *first = NULL;
  int taken = 0;
  for (int f = 0; own && f < count; f += sizes[f]) {
    ac_cf_file *file = files[files[f]->fields.count ? f + index : f];
    own[taken++] = file;
    if (!file->fields.count) continue;
    if (first && !check_member(first, file)) return ac_cf_differ(first, file);
    if (!first) first = file;
  }
  return own ? combine(own, taken, count, grid, request) : NULL;
}

// Each file is a trajectory. Where variables have files of their own, those are paired in their order.
static ac_source *join_trajectories(ac_cf_file **files, int count, const ac_grid *grid, const ac_request *request) {
  int *sizes = ac_array_new(count, sizeof *sizes), leader = -1;
  if (!sizes) return NULL;
  for (int f = 0; f < count; f += sizes[f]) {
    sizes[f] = take_series(files + f, count - f);
    if (!files[f]->fields.count) continue;
    if (leader < 0) leader = f;
    if (sizes[f] != sizes[leader])
      return ac_refuse("data.files: %s is in %d files and %s in %d, so they do not pair up as trajectories; give each "
                       "variable a file for each, or choose some with data.fields",
                       files[leader]->fields.items[0].field.name, sizes[leader], files[f]->fields.items[0].field.name,
                       sizes[f]);
  }
  int trajectories = leader < 0 ? 1 : sizes[leader];
  ac_source **parts = ac_array_new(trajectories, sizeof *parts);
  if (!parts) return NULL;
  for (int i = 0; i < trajectories; i++) {
    ac_scope scope = ac_scope_enter();
    parts[i] = ac_scope_return(scope, open_trajectory(files, count, sizes, i, grid, request));
    if (!parts[i]) return NULL;
  }
  return trajectories == 1 ? parts[0] : ac_source_join(parts, trajectories, request);
}

static bool check_selected(ac_cf_file *const *files, int count, const ac_request *request) {
  const ac_value *select = request->select;
  for (int i = 0; select && i < select->count; i++) {
    int f = 0;
    while (f < count && !ac_value_get(files[f]->selected, select->keys[i])) f++;
    if (f == count)
      return ac_refuse("data.select: there is no dimension \"%s\" in %s or the other files; check its spelling",
                       select->keys[i], files[0]->path);
  }
  return true;
}

static bool needs_flip(const ac_axis *axis, const ac_request *request) {
  if (axis->kind != AC_AXIS_LATITUDE || axis->size < 2 || request->latitude_order == AC_AS_STORED) return false;
  double wanted = request->latitude_order == AC_NORTH_FIRST ? -1 : 1;
  for (int64_t i = 1; i < axis->size; i++)
    if ((axis->coordinates[i] - axis->coordinates[i - 1]) * wanted >= 0) return false;
  return true;
}

// The data set's grid is that of one file, with latitude in the order that is asked for.
static const ac_grid *choose_grid(ac_cf_file *model, const ac_request *request) {
  const ac_grid *stored = ac_cf_file_grid(model, AC_WITH_CORNERS);
  if (!stored) return NULL;
  ac_selection order = ac_selection_all(stored);
  for (int axis = 0; axis < stored->rank; axis++) {
    int64_t size = stored->axes[axis].size;
    if (needs_flip(&stored->axes[axis], request) && !ac_selection_set_run(&order, axis, size - 1, size, -1, size))
      return NULL;
  }
  if (!ac_cf_file_order(model, &order)) return NULL;
  return ac_selection_is_all(&order, stored) ? stored : ac_grid_select(stored, &order);
}

// `centres` is the file that the grid is from.
static bool follow_grid(ac_cf_file *file, ac_cf_file *centres, const ac_grid *grid) {
  ac_scope scope = ac_scope_enter();
  const ac_grid *own = ac_cf_file_grid(file, AC_WITH_PLACES);
  ac_selection order;
  if (own && ac_grid_order_like(own, grid, &order)) return ac_scope_finish(scope, ac_cf_file_order(file, &order));
  if (!own || ac_error_status() != AC_REFUSED) return ac_scope_finish(scope, false);
  const char *reason = ac_phrase("%s", ac_error_message());
  ac_cf_stagger stagger[AC_MAX_SPACE];
  bool found = false;
  if (!ac_cf_find_faces(file, centres, stagger, &found)) return ac_scope_finish(scope, false);
  if (found) return ac_scope_finish(scope, ac_cf_follow_centres(file, centres, stagger));
  bool lacks_centres = ac_cf_may_hold_faces(file) && ac_cf_may_hold_faces(centres) && !share_a_field(file, centres);
  ac_error_set(AC_REFUSED, "%s%s", reason,
               lacks_centres ? "; if the grid is staggered, a file on the cells' centres must be among them" : "");
  return ac_scope_finish(scope, false);
}

// The file that gives the grid: the model, unless that lies on the faces of another's cells and is not read alone.
static ac_cf_file *find_centres(ac_cf_file *const *files, int count, ac_cf_file *model, const ac_request *request) {
  ac_cf_file *centres = NULL;
  bool is_alone = true, found = false;
  for (int f = 0; f < count; f++) {
    if (!files[f]->fields.count || share_a_field(files[f], model)) continue;
    if (is_needed(files[f], request)) is_alone = false;
    if (!centres && !ac_cf_may_hold_faces(files[f])) centres = files[f];
  }
  if (is_alone || !centres) return model;
  if (!ac_cf_find_faces(model, centres, (ac_cf_stagger[AC_MAX_SPACE]){{0}}, &found)) return NULL;
  return found ? centres : model;
}

// Tells of the variables that are not read as they are stored.
static bool log_variables(ac_cf_file *const *files, int count, const ac_request *request) {
  ac_value *moved = ac_value_table(), *passed = ac_value_table();
  for (int f = 0; f < count; f++) {
    const ac_value *names = files[f]->passed_over;
    for (int i = 0; i < names->count; i++) passed = ac_value_set(passed, names->items[i]->string, names->items[i]);
    for (int i = 0; i < files[f]->fields.count; i++) {
      const ac_cf_channel *channel = &files[f]->fields.items[i];
      if (channel->variable->is_moved && ac_request_needs(request, channel->field.name))
        moved = ac_value_set(moved, ac_store_variable_name(files[f]->store, channel->variable->id), names);
    }
  }
  if (!moved || !passed) return false;
  if (moved->count)
    ac_log("staggered fields are averaged to the cells' centres: %s",
           ac_names_join(AC_NAMES(moved->keys, moved->count)));
  if (passed->count && request->every_field)
    ac_log("ancillary and odd variables are left out, unless data.fields names them: %s",
           ac_names_join(AC_NAMES(passed->keys, passed->count)));
  return true;
}

// The constant field that cell_measures names, or else one whose standard name says that it is the area.
static const char *find_area(const ac_source *source, const ac_cf_file *model) {
  int named = ac_names_find(AC_FIELD_NAMES(source->constants), model->area_name);
  if (named >= 0) return source->constants.items[named].name;
  for (int i = 0; i < source->constants.count; i++)
    if (strcmp(source->constants.items[i].standard_name, "cell_area") == 0) return source->constants.items[i].name;
  return NULL;
}

static ac_cf_file *describe(const char *path, const ac_request *request, ac_store_opener open_store, bool alone) {
  ac_scope scope = ac_scope_enter();
  ac_store *store = open_store(path, request);
  return ac_scope_return(scope, store ? ac_cf_file_describe(store, request, alone) : ac_explain("%s", path));
}

ac_source *ac_cf_open(const ac_value *paths, const ac_request *request, ac_store_opener open_store) {
  ac_cf_file **files = ac_array_new(paths->count, sizeof *files), *model = NULL;
  if (!files) return NULL;
  for (int f = 0; f < paths->count; f++)
    if (!(files[f] = describe(paths->items[f]->string, request, open_store, paths->count == 1))) return NULL;
  if (!check_selected(files, paths->count, request)) return NULL;
  const ac_value *groups = ac_cf_gather_groups(files, paths->count);
  const ac_request *given = request;
  request = groups ? ac_cf_expand_request(given, groups) : NULL;
  if (!request) return NULL;
  bool are_trajectories = request->files && strcmp(request->files, "trajectory") == 0;
  find_invariants(files, paths->count);
  int count = 0, skipped = 0;
  const char *first_skipped = NULL;
  for (int f = 0; !model && f < paths->count; f++)
    if (files[f]->fields.count && is_needed(files[f], request)) model = files[f];
  // With no field to read, the first file alone gives the reason.
  if (!model && !(model = describe(paths->items[0]->string, given, open_store, true))) return NULL;
  ac_cf_file *centres = find_centres(files, paths->count, model, request);
  const ac_grid *grid = centres ? choose_grid(centres, request) : NULL;
  if (!grid) return NULL;
  for (int f = 0; f < paths->count; f++) {
    // A file that shares other fields with the model stays, so that its lack of the needed ones is refused.
    if (!is_needed(files[f], request) && !share_a_field(files[f], model)) {
      if (!skipped++) first_skipped = files[f]->path;
      continue;
    }
    if (files[f] != centres && !follow_grid(files[f], centres, grid)) return ac_cf_differ(centres, files[f]);
    if (!are_trajectories && !check_same(model, files[f])) return ac_cf_differ(model, files[f]);
    files[count++] = files[f];
  }
  if (skipped) ac_log("files with none of the chosen fields are left out: %d, such as %s", skipped, first_skipped);
  if (!count) files[count++] = model;
  if (!ac_cf_pool_files(files, count) || !log_variables(files, count, request)) return NULL;
  ac_source *source =
      are_trajectories ? join_trajectories(files, count, grid, request) : combine(files, count, count, grid, request);
  if (!source || !ac_hold(source, groups)) return NULL;
  source->groups = groups;
  source->area_name = find_area(source, centres);
  if (!source->area_name && *centres->area_name) {
    source->absent_area_name = ac_hold(source, centres->area_name);
    if (!source->absent_area_name) return NULL;
  }
  return ac_cf_find_vectors(source) ? source : NULL;
}
