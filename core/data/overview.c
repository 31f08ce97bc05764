#include "core/data/overview.h"

#include "core/base/hdf5.h"
#include "core/base/log.h"
#include "core/data/split.h"
#include "core/readers/reader.h"
#include "core/source/breaks.h"
#include "core/store/stored_array.h"
#include "core/store/tensor_file.h"

// A source within the first two limits is read whole. Of a larger one, a sample is read that keeps to the first.
enum { MOST_VALUES = 1 << 25, MOST_READS = 20000, MOST_SAMPLED = 256, FEWEST_SAMPLED = 3 };

typedef struct {
  int64_t count, missing;
  double least, most, sum;
} tally;

typedef struct {
  tally *fields, *constants, *scalars, *time_scalars;
  int64_t frames, frames_read, trajectories_read;
} survey;

static int64_t sample_size(int64_t items, int64_t values_each) {
  int64_t affordable = AC_MAX(MOST_VALUES / AC_MAX(values_each, 1), FEWEST_SAMPLED);
  return items <= AC_MIN(affordable, MOST_READS) ? items : AC_MIN(affordable, MOST_SAMPLED);
}

// One from each of `count` equal stretches, at a place that varies, lest all fall on the same frame of a trajectory.
static int64_t sampled_item(int64_t index, int64_t count, int64_t items) {
  int64_t each = items / count, spare = items % count;
  return index * each + AC_MIN(index, spare) + (int64_t)(fmod((double)index * 0.6180339887, 1) * (double)each);
}

static void add_values(tally *tallies, int channels, const float *values, int64_t points) {
  for (int64_t i = 0; i < points; i++) {
    for (tally *t = tallies; t < tallies + channels; t++) {
      double value = *values++;
      bool first = t->count++ == t->missing;
      t->missing += isnan(value) != 0;
      if (isnan(value)) continue;
      t->least = first ? value : AC_MIN(t->least, value);
      t->most = first ? value : AC_MAX(t->most, value);
      t->sum += value;
    }
  }
}

static bool survey_frames(ac_source *source, survey *s) {
  int fields = source->fields.count, *channels = ac_array_new(fields, sizeof *channels);
  int64_t points = ac_source_points(source), count = sample_size(s->frames, points * fields);
  float *values = ac_array_new(points * fields + source->time_scalars.count, sizeof *values);
  if (!channels || !values) return false;
  for (int c = 0; c < fields; c++) channels[c] = c;
  for (int64_t trajectory = 0, passed = 0; s->frames_read < count; s->frames_read++) {
    int64_t item = sampled_item(s->frames_read, count, s->frames);
    while (item >= passed + source->lengths[trajectory]) passed += source->lengths[trajectory++];
    if (!ac_may_continue("inspection") ||
        !ac_source_read(source, trajectory, item - passed, 1, channels, fields, values))
      return false;
    add_values(s->fields, fields, values, points);
    if (!ac_source_read_time_scalars(source, trajectory, item - passed, 1, values)) return false;
    add_values(s->time_scalars, source->time_scalars.count, values, 1);
  }
  return true;
}

static bool survey_trajectories(ac_source *source, survey *s) {
  int64_t points = ac_source_points(source), size = points * source->constants.count + source->scalars.count;
  float *values = ac_array_new(size, sizeof *values);
  if (!values) return false;
  for (int64_t count = sample_size(source->trajectories, size); s->trajectories_read < count; s->trajectories_read++) {
    int64_t trajectory = sampled_item(s->trajectories_read, count, source->trajectories);
    if (!ac_may_continue("inspection") || !ac_source_read_constants(source, trajectory, values)) return false;
    add_values(s->constants, source->constants.count, values, points);
    if (!ac_source_read_scalars(source, trajectory, values)) return false;
    add_values(s->scalars, source->scalars.count, values, 1);
  }
  return true;
}

static ac_value *put_text(ac_value *table, const char *key, const char *text) {
  return ac_value_set(table, key, ac_value_string(text));
}

static ac_value *put_count(ac_value *table, const char *key, int64_t count) {
  return ac_value_set(table, key, ac_value_integer(count));
}

static ac_value *put_number(ac_value *table, const char *key, double number) {
  return ac_value_set(table, key, ac_value_number(number));
}

static ac_value *describe_field(const ac_field *field) {
  ac_value *table = put_text(put_text(ac_value_table(), "name", field->name), "units", field->units);
  return put_text(table, "long_name", field->long_name);
}

static ac_value *describe_fields(ac_fields fields, const tally *tallies) {
  ac_value *list = ac_value_list();
  for (int i = 0; i < fields.count; i++) {
    tally t = tallies[i];
    ac_value *item = put_count(put_count(describe_field(&fields.items[i]), "count", t.count), "missing", t.missing);
    if (t.count > t.missing) {
      item = put_number(put_number(item, "least", t.least), "most", t.most);
      item = put_number(item, "mean", t.sum / (double)(t.count - t.missing));
    }
    list = ac_value_append(list, item);
  }
  return list;
}

static ac_value *describe_axes(const ac_source *source) {
  ac_value *list = ac_value_list();
  for (int i = 0; i < source->grid->rank; i++) {
    const ac_axis *axis = &source->grid->axes[i];
    ac_value *item = put_count(describe_field(&axis->field), "size", axis->size);
    item = ac_value_set(item, "flipped", ac_value_boolean(ac_axis_is_flipped(axis)));
    item = ac_value_set(item, "is_latitude", ac_value_boolean(axis->kind == AC_AXIS_LATITUDE));
    if (axis->coordinates)
      item = put_number(put_number(item, "first", axis->coordinates[0]), "last", axis->coordinates[axis->size - 1]);
    item = ac_set_boolean(item, "wraps", ac_axis_wraps(axis));
    if (source->grid->states_boundary) {
      item = put_text(item, "low", ac_boundary_names[axis->ends[0]]);
      item = put_text(item, "high", ac_boundary_names[axis->ends[1]]);
    }
    list = ac_value_append(list, item);
  }
  return list;
}

static ac_value *describe_layout(const ac_source *source) {
  int64_t shortest = INT64_MAX, longest = 0, last = source->trajectories - 1;
  for (int64_t i = 0; i <= last; i++) {
    shortest = AC_MIN(shortest, source->lengths[i]);
    longest = AC_MAX(longest, source->lengths[i]);
  }
  ac_value *table = ac_value_set(put_text(ac_value_table(), "format", source->format), "files", source->files);
  table = put_count(put_count(put_count(table, "trajectories", last + 1), "shortest", shortest), "longest", longest);
  table = ac_value_set(put_text(table, "step", ac_timeline_describe(source->timeline)), "axes", describe_axes(source));
  if (source->breaks) {
    table = put_count(table, "gaps", source->breaks->count);
    table = put_text(table, "first_gap", ac_break_describe(source, source->breaks->items[0].at));
  }
  ac_calendar calendar = source->timeline.calendar;
  if (calendar != AC_CALENDAR_NONE) {
    double end = ac_source_time_at(source, (ac_start){last, source->lengths[last] - 1});
    table = put_text(table, "calendar", ac_calendar_name(calendar));
    table = put_text(table, "first_date", ac_time_format(calendar, ac_source_time_at(source, (ac_start){0})));
    table = put_text(table, "last_date", ac_time_format(calendar, end));
  }
  if (source->part_sizes[AC_PART_TRAIN]) {
    ac_value *parts = ac_value_table();
    for (int part = 0; part < AC_PARTS; part++) parts = put_count(parts, ac_part_names[part], source->part_sizes[part]);
    table = ac_value_set(table, "parts", parts);
  }
  if (source->vectors) table = ac_value_set(table, "vectors", source->vectors);
  return source->statistics_path ? put_text(table, "statistics_path", source->statistics_path) : table;
}

ac_value *ac_source_overview(ac_source *source) {
  if (!source) return NULL;
  ac_scope scope = ac_scope_enter();
  survey s = {.fields = ac_array_new(source->fields.count, sizeof(tally)),
              .constants = ac_array_new(source->constants.count, sizeof(tally)),
              .scalars = ac_array_new(source->scalars.count, sizeof(tally)),
              .time_scalars = ac_array_new(source->time_scalars.count, sizeof(tally))};
  ac_value *table = describe_layout(source);
  if (!table || !s.fields || !s.constants || !s.scalars || !s.time_scalars) return ac_scope_return(scope, NULL);
  for (int64_t i = 0; i < source->trajectories; i++) s.frames += source->lengths[i];
  if (!survey_trajectories(source, &s) || !survey_frames(source, &s))
    table = ac_error_status() == AC_REFUSED ? put_text(table, "problem", ac_error_message()) : NULL;
  table = put_count(put_count(table, "frames", s.frames), "frames_read", s.frames_read);
  table = put_count(table, "trajectories_read", s.trajectories_read);
  table = ac_value_set(table, "fields", describe_fields(source->fields, s.fields));
  table = ac_value_set(table, "constants", describe_fields(source->constants, s.constants));
  table = ac_value_set(table, "scalars", describe_fields(source->scalars, s.scalars));
  table = ac_value_set(table, "time_scalars", describe_fields(source->time_scalars, s.time_scalars));
  return ac_scope_return(scope, table);
}

static ac_value *describe_variable(ac_store *store, int id) {
  const ac_variable *own = &store->variables[id];
  ac_value *names = ac_value_list(), *shape = ac_value_list();
  for (int i = 0; own->rank <= AC_STORE_MAX_RANK && i < own->rank; i++) {
    names = ac_value_append(names, ac_value_string(ac_store_dimension_name(store, own->dimensions[i])));
    shape = ac_value_append(shape, ac_value_integer(store->dimensions[own->dimensions[i]].size));
  }
  ac_value *table = describe_field(&(ac_field){.name = own->name,
                                               .units = ac_store_text(store, id, "units"),
                                               .long_name = ac_store_text(store, id, "long_name")});
  return ac_value_set(ac_value_set(table, "dimensions", names), "shape", shape);
}

ac_value *ac_store_overview(const char *path) {
  const ac_reader *reader = NULL;
  if (!ac_reader_recognise(path, &reader)) return NULL;
  if (!reader || !reader->open_store) return ac_refuse("%s has no named dimensions", path);
  ac_scope scope = ac_scope_enter();
  ac_store *store = reader->open_store(path, NULL);
  ac_value *variables = store ? ac_value_list() : ac_explain("%s", path);
  for (int id = 0; variables && id < store->variable_count; id++)
    variables = ac_value_append(variables, describe_variable(store, id));
  ac_value *table = put_text(ac_value_table(), "format", reader->component.name);
  return ac_scope_return(scope, ac_value_set(table, "variables", variables));
}

// Links that lead elsewhere, as to other files, are not followed.
static herr_t note_shape(hid_t file, const char *name, const H5L_info_t *link, void *shapes) {
  if (link->type != H5L_TYPE_HARD) return 0;
  ac_scope scope = ac_scope_enter();
  hid_t object = ac_hdf5_own(H5Oopen(file, name, H5P_DEFAULT));
  hsize_t sizes[H5S_MAX_RANK];
  bool is_dataset = object >= 0 && H5Iget_type(object) == H5I_DATASET;
  int rank = is_dataset ? H5Sget_simple_extent_dims(ac_hdf5_own(H5Dget_space(object)), sizes, NULL) : -1;
  ac_value *shape = ac_value_list();
  for (int i = 0; i < rank; i++) shape = ac_value_append(shape, ac_value_integer((int64_t)sizes[i]));
  return ac_scope_finish(scope, rank < 0 || ac_value_set(shapes, name, shape)) ? 0 : -1;
}

static ac_value *list_sizes(int rank, const int64_t *sizes) {
  ac_value *list = ac_value_list();
  for (int axis = 0; axis < rank; axis++) list = ac_value_append(list, ac_value_integer(sizes[axis]));
  return list;
}

// NULL if it cannot list them all, as when some are complex. No values are read.
static ac_value *container_shapes(const char *path) {
  const ac_reader *reader = NULL;
  if (!ac_reader_recognise(path, &reader) || !reader || !reader->open_container) return NULL;
  ac_container *container = reader->open_container(path);
  ac_value *shapes = container ? ac_value_table() : NULL;
  for (int i = 0; shapes && i < container->names->count; i++) {
    const char *name = container->names->items[i]->string;
    const ac_stored_array *array = container->open(container, name);
    shapes = array ? ac_value_set(shapes, name, list_sizes(array->rank, array->shape)) : NULL;
  }
  return shapes;
}

static ac_value *tensor_shapes(const char *path) {
  ac_value *listed = container_shapes(path);
  if (listed) return listed;
  const ac_value *tensors = ac_tensors_read(path, NULL);
  if (tensors && tensors->kind == AC_TENSOR) tensors = ac_value_set(ac_value_table(), "", tensors);
  ac_value *shapes = tensors ? ac_value_table() : NULL;
  for (int i = 0; shapes && i < tensors->count; i++) {
    ac_shape shape = ((const ac_tensor *)tensors->items[i]->object)->shape;
    shapes = ac_value_set(shapes, tensors->keys[i], list_sizes(shape.ndim, shape.size));
  }
  return shapes;
}

ac_value *ac_array_shapes(const char *path) {
  ac_scope scope = ac_scope_enter();
  ac_hdf5_begin();
  hid_t file = ac_hdf5_open(path);
  ac_value *shapes = file < 0 ? NULL : ac_value_table();
  if (shapes && H5Lvisit(file, H5_INDEX_NAME, H5_ITER_NATIVE, note_shape, shapes) < 0)
    shapes = ac_refuse("cannot list %s: %s; if it is damaged, copy or make it again", path, ac_hdf5_reason());
  ac_hdf5_end();
  return ac_scope_return(scope, file < 0 ? tensor_shapes(path) : shapes);
}
