// The CF reader. Files that share a variable form a series, and series over the same times are merged.
#include "core/readers/cf.h"

#include <string.h>

#include "core/base/log.h"
#include "core/grid/match.h"

const char *const ac_cf_keys[] = {"select", "time", "scale", "offset", "missing_value", NULL};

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

static ac_source *combine(ac_cf_file **files, int count, const ac_grid *grid, const ac_request *request) {
  ac_source **parts = ac_array_new(count, sizeof *parts), *model = NULL;
  int part_count = 0;
  double model_start = 0;
  for (int f = 0, taken = 0; parts && f < count; f += taken) {
    taken = take_series(files + f, count - f);
    ac_source *part = parts[part_count++] = ac_cf_series_new(files + f, taken, count, grid, request);
    if (!part) return NULL;
    if (!part->fields.count) continue;
    double start = files[f]->times ? INFINITY : 0;
    for (int i = f; files[f]->times && i < f + taken; i++) start = fmin(start, files[i]->times[0]);
    if (model && !check_times(model, part, model_start, start)) return NULL;
    if (!model) model = part, model_start = start;
  }
  if (!parts) return NULL;
  return part_count == 1 || !model ? parts[0] : merge(model, parts, part_count);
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

static bool follow_grid(ac_cf_file *file, const ac_grid *grid) {
  ac_scope scope = ac_scope_enter();
  const ac_grid *own = ac_cf_file_grid(file, AC_WITH_PLACES);
  ac_selection order;
  return ac_scope_finish(scope, own && ac_grid_order_like(own, grid, &order) && ac_cf_file_order(file, &order));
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
  ac_store *store = open_store(path);
  return ac_scope_return(scope, store ? ac_cf_file_describe(store, request, alone) : ac_explain("%s", path));
}

ac_source *ac_cf_open(const ac_value *paths, const ac_request *request, ac_store_opener open_store) {
  ac_cf_file **files = ac_array_new(paths->count, sizeof *files), *model = NULL;
  if (!files) return NULL;
  for (int f = 0; f < paths->count; f++)
    if (!(files[f] = describe(paths->items[f]->string, request, open_store, paths->count == 1))) return NULL;
  if (!check_selected(files, paths->count, request)) return NULL;
  find_invariants(files, paths->count);
  int count = 0, skipped = 0;
  const char *first_skipped = NULL;
  for (int f = 0; !model && f < paths->count; f++)
    if (files[f]->fields.count && is_needed(files[f], request)) model = files[f];
  // With no field to read, the first file alone gives the reason.
  if (!model && !(model = describe(paths->items[0]->string, request, open_store, true))) return NULL;
  const ac_grid *grid = choose_grid(model, request);
  if (!grid) return NULL;
  for (int f = 0; f < paths->count; f++) {
    // A file that shares other fields with the model stays, so that its lack of the needed ones is refused.
    if (!is_needed(files[f], request) && !share_a_field(files[f], model)) {
      if (!skipped++) first_skipped = files[f]->path;
      continue;
    }
    if (files[f] != model && !follow_grid(files[f], grid)) return ac_cf_differ(model, files[f]);
    if (!check_same(model, files[f])) return ac_cf_differ(model, files[f]);
    files[count++] = files[f];
  }
  if (skipped) ac_log("files with none of the chosen fields are left out: %d, such as %s", skipped, first_skipped);
  ac_source *source = combine(count ? files : &model, AC_MAX(count, 1), grid, request);
  if (!source) return NULL;
  source->area_name = find_area(source, model);
  if (!source->area_name && *model->area_name) {
    source->absent_area_name = ac_hold(source, model->area_name);
    if (!source->absent_area_name) return NULL;
  }
  return ac_cf_find_vectors(source) ? source : NULL;
}
