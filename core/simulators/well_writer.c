#include "core/simulators/well_writer.h"

#include <string.h>

#include "core/base/log.h"
#include "core/store/tensor_files/hdf5_parts.h"

static hid_t space_of(int rank, const hsize_t *sizes) {
  return ac_hdf5_own(rank ? H5Screate_simple(rank, sizes, NULL) : H5Screate(H5S_SCALAR));
}

// A list of `count` values, or with ONE, a single value. Types are those that h5py writes.
enum { ONE = -1 };
static bool put(hid_t object, const char *name, hid_t type, int count, const void *values) {
  hid_t space = space_of(count != ONE, &(hsize_t){(hsize_t)count});
  hid_t attribute =
      ac_hdf5_own(H5Acreate2(object, name, count ? type : H5T_IEEE_F64LE, space, H5P_DEFAULT, H5P_DEFAULT));
  return (attribute >= 0 && (!count || H5Awrite(attribute, type, values) >= 0)) || ac_hdf5_fail();
}

static bool put_strings(hid_t object, const char *name, int count, const char *const *strings) {
  hid_t type = ac_hdf5_own(H5Tcopy(H5T_C_S1));
  if (H5Tset_size(type, H5T_VARIABLE) < 0 || H5Tset_cset(type, H5T_CSET_UTF8) < 0) return ac_hdf5_fail();
  return put(object, name, type, count, strings);
}

static bool put_string(hid_t object, const char *name, const char *text) {
  return put_strings(object, name, ONE, &text);
}

static bool put_names(hid_t object, const char *name, ac_names names) {
  const char **strings = ac_array_new(names.count, sizeof *strings);
  for (int i = 0; strings && i < names.count; i++) strings[i] = ac_names_at(names, i);
  return strings && put_strings(object, name, names.count, strings);
}

static hid_t boolean_type(void) { return ac_hdf5_type_of(AC_BOOL); }

static bool put_flags(hid_t object, bool by_sample, bool by_time) {
  return put(object, "sample_varying", boolean_type(), ONE, &by_sample) &&
         put(object, "time_varying", boolean_type(), ONE, &by_time);
}

// Without timestamps, equal data give equal bytes.
static hid_t timeless_list(hid_t list_class) {
  hid_t list = ac_hdf5_own(H5Pcreate(list_class));
  return H5Pset_obj_track_times(list, false) >= 0 ? list : -1;
}

static hid_t checked(hid_t id) {
  if (id < 0) ac_error_set(AC_FAILED, "HDF5 failed: %s", ac_hdf5_reason());
  return ac_hdf5_own(id);
}

static hid_t add_group(hid_t parent, const char *name) {
  return checked(H5Gcreate2(parent, name, H5P_DEFAULT, timeless_list(H5P_GROUP_CREATE), H5P_DEFAULT));
}

// Contiguous, so that a window is one read.
static hid_t add_dataset(hid_t group, const char *name, hid_t type, int rank, const hsize_t *sizes) {
  return checked(H5Dcreate2(group, name, type, space_of(rank, sizes), H5P_DEFAULT, timeless_list(H5P_DATASET_CREATE),
                            H5P_DEFAULT));
}

static hid_t add_list(hid_t group, const char *name, hid_t type, int64_t count, const void *values) {
  hid_t dataset = add_dataset(group, name, type, 1, &(hsize_t){(hsize_t)count});
  if (dataset < 0 || H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0) return dataset;
  return checked(-1);
}

static bool write_coordinate(hid_t group, const char *name, int64_t count, const double *values, bool by_time) {
  hid_t dataset = add_list(group, name, H5T_NATIVE_DOUBLE, count, values);
  return dataset >= 0 && put_flags(dataset, false, by_time);
}

static bool write_dimensions(hid_t file, const ac_source *source, int64_t frames) {
  hid_t group = add_group(file, "dimensions");
  double *times = ac_array_new(frames, sizeof *times);
  for (int64_t i = 0; times && i < frames; i++) times[i] = ac_source_time_at(source, (ac_start){0, i});
  bool ok = group >= 0 && times && put_names(group, "spatial_dims", AC_NAMES(source->grid->axes, source->grid->rank)) &&
            write_coordinate(group, "time", frames, times, true);
  for (const ac_axis *axis = source->grid->axes; ok && axis < source->grid->axes + source->grid->rank; axis++)
    ok = write_coordinate(group, axis->field.name, axis->size, axis->coordinates, false);
  return ok;
}

static bool write_boundary(hid_t parent, const ac_axis *axis, ac_boundary type) {
  static const char *const types[] = {"WALL", "OPEN", "PERIODIC"};
  const ac_boundary *ends = axis->ends;
  if (ends[0] != type && ends[1] != type) return true;
  bool *mask = ac_array_new(axis->size, sizeof *mask);
  const char *name = ac_text("%s_%s", axis->field.name, ac_boundary_names[type]);
  if (!mask || !name) return false;
  mask[0] = ends[0] == type;
  mask[axis->size - 1] = ends[1] == type;
  hid_t group = add_group(parent, name);
  return group >= 0 && put_strings(group, "associated_dims", 1, &axis->field.name) &&
         put_strings(group, "associated_fields", 0, NULL) &&
         put_string(group, "bc_type", types[ac_boundary_code(type)]) && put_flags(group, false, false) &&
         add_list(group, "mask", boolean_type(), axis->size, mask) >= 0;
}

static bool write_boundaries(hid_t file, const ac_source *source) {
  hid_t group = add_group(file, "boundary_conditions");
  bool ok = group >= 0;
  for (int axis = 0; axis < source->grid->rank; axis++)
    for (ac_boundary type = AC_BOUNDARY_WALL; ok && type <= AC_BOUNDARY_PERIODIC; type++)
      ok = write_boundary(group, &source->grid->axes[axis], type);
  return ok;
}

static hid_t add_field_group(hid_t file, const char *name, ac_fields fields) {
  hid_t group = add_group(file, name);
  return group >= 0 && put_names(group, "field_names", AC_FIELD_NAMES(fields)) ? group : -1;
}

static bool write_scalars(hid_t file, ac_source *source, int64_t first, int64_t count) {
  ac_fields scalars = source->scalars;
  hid_t group = add_field_group(file, "scalars", scalars);
  float *all = ac_array_new(count * scalars.count, sizeof *all), *one = ac_array_new(count, sizeof *one);
  bool ok = group >= 0 && all && one;
  for (int64_t i = 0; ok && i < count; i++) ok = ac_source_read_scalars(source, first + i, all + i * scalars.count);
  for (int s = 0; ok && s < scalars.count; s++) {
    for (int64_t i = 0; i < count; i++) one[i] = all[i * scalars.count + s];
    hid_t dataset = add_list(group, scalars.items[s].name, H5T_NATIVE_FLOAT, count, one);
    ok = dataset >= 0 && put_flags(dataset, true, false);
  }
  return ok;
}

static int *all_channels(const ac_source *source) {
  int *channels = ac_array_new(source->fields.count, sizeof *channels);
  for (int c = 0; channels && c < source->fields.count; c++) channels[c] = c;
  return channels;
}

// `sizes` are the datasets': [trajectory, time, *space].
static bool write_frame(ac_source *source, ac_start from, int64_t row, const hid_t *datasets, const hsize_t *sizes) {
  int fields = source->fields.count, rank = source->grid->rank + 2, *channels = all_channels(source);
  int64_t points = ac_source_points(source);
  float *frame = ac_array_new(points * fields, sizeof *frame), *plane = ac_array_new(points, sizeof *plane);
  if (!channels || !frame || !plane || !ac_source_read(source, from.trajectory, from.frame, 1, channels, fields, frame))
    return false;
  hsize_t start[2 + AC_MAX_SPACE] = {(hsize_t)row, (hsize_t)from.frame};
  hsize_t extent[2 + AC_MAX_SPACE] = {1, 1, sizes[2], sizes[3], sizes[4]};
  hid_t stored = space_of(rank, sizes), held = space_of(rank, extent);
  if (H5Sselect_hyperslab(stored, H5S_SELECT_SET, start, NULL, extent, NULL) < 0) return ac_hdf5_fail();
  for (int c = 0; c < fields; c++) {
    for (int64_t i = 0; i < points; i++) plane[i] = frame[i * fields + c];
    if (H5Dwrite(datasets[c], H5T_NATIVE_FLOAT, held, stored, H5P_DEFAULT, plane) < 0) return ac_hdf5_fail();
  }
  return true;
}

static bool write_fields(hid_t file, const ac_hdf5_sink *sink, ac_source *source, int64_t first, int64_t count) {
  int64_t frames = source->lengths[first];
  hsize_t sizes[2 + AC_MAX_SPACE] = {(hsize_t)count, (hsize_t)frames};
  for (int axis = 0; axis < source->grid->rank; axis++) sizes[2 + axis] = (hsize_t)source->grid->axes[axis].size;
  hid_t group = add_field_group(file, "t0_fields", source->fields);
  hid_t *datasets = ac_array_new(source->fields.count, sizeof *datasets);
  bool ok = group >= 0 && datasets && add_field_group(file, "t1_fields", (ac_fields){0}) >= 0 &&
            add_field_group(file, "t2_fields", (ac_fields){0}) >= 0;
  for (int c = 0; ok && c < source->fields.count; c++) {
    const ac_field *field = &source->fields.items[c];
    datasets[c] = add_dataset(group, field->name, H5T_NATIVE_FLOAT, source->grid->rank + 2, sizes);
    ok = datasets[c] >= 0 && put_flags(datasets[c], true, true) &&
         put(datasets[c], "dim_varying", boolean_type(), source->grid->rank, (bool[]){true, true, true}) &&
         (!*field->units || put_string(datasets[c], "units", field->units));
  }
  for (int64_t i = 0; ok && !sink->failure && i < count * frames; i++) {
    ac_scope scope = ac_scope_enter();
    ac_start from = {first + i / frames, i % frames};
    ok = ac_scope_finish(scope, ac_may_continue("writing") && write_frame(source, from, i / frames, datasets, sizes));
  }
  return ok;
}

static bool write_header(hid_t file, const ac_source *source, int64_t count, const ac_value *attributes) {
  const char *vectors = source->vectors ? ac_value_to_json(source->vectors) : "[]";
  bool ok = vectors && put_string(file, "autocast_vectors", vectors) && put_string(file, "grid_type", "cartesian") &&
            put(file, "n_spatial_dims", H5T_NATIVE_INT64, ONE, &(int64_t){source->grid->rank}) &&
            put(file, "n_trajectories", H5T_NATIVE_INT64, ONE, &count) &&
            put_strings(file, "simulation_parameters", 0, NULL); // those are fixed for a file; ours are scalars
  if (ok && source->asymmetry) {
    const char *asymmetry = ac_value_to_json(source->asymmetry);
    ok = asymmetry && put_string(file, "autocast_asymmetry", asymmetry);
  }
  for (int i = 0; ok && i < attributes->count; i++)
    ok = put_string(file, attributes->keys[i], attributes->items[i]->string);
  return ok;
}

static bool write_file(const char *path, ac_hdf5_sink *sink, ac_source *source, int64_t first, int64_t count,
                       const ac_value *attributes) {
  hid_t access = ac_hdf5_own(H5Pcreate(H5P_FILE_ACCESS));
  if (!ac_hdf5_sink_use(access, sink)) return false;
  hid_t file = H5Fcreate(path, H5F_ACC_TRUNC, timeless_list(H5P_FILE_CREATE), access);
  if (file < 0) return ac_hdf5_fail();
  ac_scope scope = ac_scope_enter();
  bool written = write_header(file, source, count, attributes) &&
                 write_dimensions(file, source, source->lengths[first]) && write_boundaries(file, source) &&
                 write_scalars(file, source, first, count) && write_fields(file, sink, source, first, count);
  ac_scope_leave(scope);
  return H5Fclose(file) >= 0 ? written : written && ac_hdf5_fail();
}

bool ac_well_write(ac_source *source, int64_t first, int64_t count, const char *path, const ac_value *attributes) {
  ac_scope scope = ac_scope_enter();
  ac_draft *draft = ac_draft_open(path);
  if (!draft) return ac_scope_finish(scope, false);
  ac_hdf5_sink sink = {.descriptor = fileno(draft->stream)};
  ac_scope ids = ac_scope_enter();
  ac_hdf5_begin();
  bool written = ac_scope_finish(ids, write_file(draft->temporary, &sink, source, first, count, attributes));
  ac_hdf5_end();
  if (sink.failure) written = ac_fail("%s; " AC_NEEDS_ROOM, strerror(sink.failure));
  if (!written && ac_error_status() != AC_STOPPED) ac_error_add_context("cannot write %s", path);
  return ac_scope_finish(scope, written && ac_draft_commit(draft));
}

// Sums are about the first value, so that a large mean does not swamp the deviation.
typedef struct {
  double count, origin, sum, squares;
} tally;

static void add_value(tally *t, double value) {
  if (t->count == 0) t->origin = value;
  value -= t->origin;
  *t =
      (tally){.count = t->count + 1, .origin = t->origin, .sum = t->sum + value, .squares = t->squares + value * value};
}

static ac_value *add_figures(ac_value *table, const char *suffix, const tally *tallies, int fields) {
  ac_value *means = ac_value_list(), *deviations = ac_value_list(), *roots = ac_value_list();
  for (const tally *t = tallies; t < tallies + fields; t++) {
    double count = fmax(t->count, 1), shift = t->sum / count;
    double deviation = sqrt(fmax(t->squares / count - shift * shift, 0));
    means = ac_value_append(means, ac_value_number(t->origin + shift));
    deviations = ac_value_append(deviations, ac_value_number(deviation));
    roots = ac_value_append(roots, ac_value_number(hypot(t->origin + shift, deviation)));
  }
  table = ac_value_set(table, ac_phrase("mean%s", suffix), means);
  return ac_value_set(ac_value_set(table, ac_phrase("std%s", suffix), deviations), ac_phrase("rms%s", suffix), roots);
}

ac_value *ac_well_statistics(ac_source *source, int64_t first, int64_t count) {
  ac_scope scope = ac_scope_enter();
  int fields = source->fields.count, *channels = all_channels(source);
  int64_t size = ac_source_points(source) * fields;
  float *frames = ac_array_new(2 * size, sizeof *frames);
  tally *values = ac_array_new(fields, sizeof *values), *changes = ac_array_new(fields, sizeof *changes);
  if (!channels || !frames || !values || !changes) return ac_scope_return(scope, NULL);
  for (int64_t trajectory = 0; trajectory < count; trajectory++) {
    ac_progress("statistics", trajectory, count, NULL);
    for (int64_t frame = 0; frame < source->lengths[first + trajectory]; frame++) {
      float *now = frames + frame % 2 * size, *before = frames + (frame + 1) % 2 * size;
      if (!ac_may_continue("writing") || !ac_source_read(source, first + trajectory, frame, 1, channels, fields, now))
        return ac_scope_return(scope, NULL);
      for (int c = 0; c < fields; c++) {
        for (int64_t i = c; i < size; i += fields) {
          add_value(&values[c], now[i]);
          if (frame) add_value(&changes[c], (double)now[i] - before[i]);
        }
      }
    }
  }
  ac_progress("statistics", count, count, NULL);
  return ac_scope_return(scope,
                         add_figures(add_figures(ac_value_table(), "", values, fields), "_delta", changes, fields));
}
