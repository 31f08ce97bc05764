// Reads boxes of a GRIB file's variables, decoding each message when it is needed.
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/log.h"
#include "core/store/grib/grib.h"
#include "core/store/grib/layout.h"

typedef struct {
  ac_store store;
  const char *absolute; // stays right if the working directory changes
  const ac_grib_decoder *decoder;
  const ac_grib_layout *layout;
  const ac_value *attributes;
  ac_input *input; // NULL at rest
} grib_store;

// The rows and columns that are read of a plane.
typedef struct {
  int64_t row, rows, column, columns;
} window;

static void rest(ac_store *store) { ac_assign(&((grib_store *)store)->input, NULL); }

static void destroy(void *store) { rest(store); }

static const ac_value *attributes(ac_store *store, int variable) {
  const grib_store *self = (grib_store *)store;
  return variable == AC_WHOLE_STORE ? self->attributes : self->layout->contents[variable].attributes;
}

static bool decode(grib_store *self, const ac_grib_field *field, const char *key, double *out) {
  if (!self->input) ac_assign(&self->input, ac_input_open(self->absolute));
  const ac_grib_grid *grid = &self->layout->index->grids[field->grid];
  return self->input && ac_grib_field_read(self->input, self->decoder, field, key, out, grid->rows * grid->columns);
}

static const ac_grib_field *field_at(const ac_grib_variable *content, int64_t place) {
  int64_t low = 0, high = content->slot_count;
  while (low < high) {
    int64_t middle = (low + high) / 2;
    if (content->slots[middle].place < place)
      low = middle + 1;
    else
      high = middle;
  }
  return low < content->slot_count && content->slots[low].place == place ? content->slots[low].field : NULL;
}

// The place in C order of a box's item, over a variable's first `rank` dimensions.
static int64_t place_of(const ac_store *store, int variable, int rank, const int64_t *start, const int64_t *count,
                        int64_t item) {
  int64_t place = 0, stride = 1;
  for (int i = rank - 1; i >= 0; i--) {
    place += (start[i] + item % count[i]) * stride;
    item /= count[i];
    stride *= store->dimensions[store->variables[variable].dimensions[i]].size;
  }
  return place;
}

static int64_t product(const int64_t *count, int rank) {
  int64_t total = 1;
  for (int i = 0; i < rank; i++) total *= count[i];
  return total;
}

static void cut_values(const ac_grib_plane *plane, const ac_grib_grid *grid, const double *stored, window part,
                       float *out) {
  for (int64_t shown = part.row; shown < part.row + part.rows; shown++) {
    int64_t row = plane->is_north_first ? grid->rows - 1 - shown : shown;
    if (grid->scanning & ~AC_GRIB_NORTHWARD) {
      for (int64_t i = 0; i < part.columns; i++) out[i] = (float)stored[ac_grib_stored_at(grid, row, part.column + i)];
    } else {
      const double *line = stored + ac_grib_stored_at(grid, row, part.column);
      for (int64_t i = 0; i < part.columns; i++) out[i] = (float)line[i];
    }
    out += part.columns;
  }
}

static bool read_values(grib_store *self, int variable, const int64_t *start, const int64_t *count, window part,
                        float *out) {
  const ac_grib_variable *content = &self->layout->contents[variable];
  if (content->conflict) return ac_refuse("%s", content->conflict);
  const ac_grib_plane *plane = content->plane;
  int outer = self->store.variables[variable].rank - plane->rank;
  int64_t points = part.rows * part.columns, fields = product(count, outer);
  double *stored = ac_array_new(plane->grid->rows * plane->grid->columns, sizeof *stored);
  if (!stored) return false;
  for (int64_t item = 0; item < fields; item++, out += points) {
    const ac_grib_field *field = field_at(content, place_of(&self->store, variable, outer, start, count, item));
    if (!field) {
      for (int64_t i = 0; i < points; i++) out[i] = NAN;
      continue;
    }
    if (!decode(self, field, "values", stored)) return false;
    cut_values(plane, &self->layout->index->grids[field->grid], stored, part, out);
  }
  return true;
}

static bool find_areas(grib_store *self, const ac_grib_plane *plane, double *areas) {
  int64_t points = plane->grid->rows * plane->grid->columns;
  double *latitudes = ac_array_new(points, sizeof *latitudes), *longitudes = ac_array_new(points, sizeof *longitudes);
  if (!latitudes || !longitudes) return false;
  if (!decode(self, plane->sample, "latitudes", latitudes)) return false;
  if (!decode(self, plane->sample, "longitudes", longitudes)) return false;
  ac_grib_areas(latitudes, longitudes, points, areas);
  return true;
}

static bool read_places(grib_store *self, const ac_grib_variable *content, window part, double *out) {
  const ac_grib_plane *plane = content->plane;
  const ac_grib_grid *grid = plane->grid;
  bool longitudes = content->content == AC_GRIB_LONGITUDES;
  double *all = ac_array_new(grid->rows * grid->columns, sizeof *all);
  if (!all) return false;
  bool found = true;
  if (content->content == AC_GRIB_AREAS)
    found = find_areas(self, plane, all);
  else if (plane->axes)
    ac_grib_places(grid, plane->axes, longitudes, all);
  else
    found = decode(self, plane->sample, longitudes ? "longitudes" : "latitudes", all);
  for (int64_t shown = part.row; found && shown < part.row + part.rows; shown++) {
    int64_t row = plane->is_north_first ? grid->rows - 1 - shown : shown;
    for (int64_t column = part.column; column < part.column + part.columns; column++)
      *out++ = all[plane->axes ? row * grid->columns + column : ac_grib_stored_at(grid, row, column)];
  }
  return found;
}

static bool read_box(ac_store *store, int variable, const int64_t *start, const int64_t *count, void *out) {
  grib_store *self = (grib_store *)store;
  const ac_grib_variable *content = &self->layout->contents[variable];
  int rank = store->variables[variable].rank;
  if (content->content == AC_GRIB_NUMBERS) {
    for (int64_t item = 0, total = product(count, rank); item < total; item++)
      ((double *)out)[item] = content->numbers[place_of(store, variable, rank, start, count, item)];
    return true;
  }
  if (!content->plane->rank) return ac_refuse("%s", content->conflict);
  window part = {.rows = 1, .column = start[rank - 1], .columns = count[rank - 1]};
  if (content->plane->rank == 2) {
    part.row = start[rank - 2];
    part.rows = count[rank - 2];
  }
  ac_scope scope = ac_scope_enter();
  if (content->content != AC_GRIB_VALUES) return ac_scope_finish(scope, read_places(self, content, part, out));
  return ac_scope_finish(scope, read_values(self, variable, start, count, part, out));
}

static const ac_value *read_strings(ac_store *store, int variable) {
  return ac_refuse("%s holds no strings", store->variables[variable].name);
}

static bool chunks(ac_store *store, int variable, ac_chunks *out) {
  const ac_grib_variable *content = &((grib_store *)store)->layout->contents[variable];
  const ac_variable *own = &store->variables[variable];
  if (content->content != AC_GRIB_VALUES) return false;
  out->is_read_whole = true;
  for (int i = 0; i < own->rank; i++)
    out->size[i] = i < own->rank - content->plane->rank ? 1 : store->dimensions[own->dimensions[i]].size;
  return true;
}

static int64_t count_padding(ac_store *store, int variable, const int64_t *start, const int64_t *count) {
  const ac_grib_variable *content = &((grib_store *)store)->layout->contents[variable];
  if (content->content != AC_GRIB_VALUES) return 0;
  int outer = store->variables[variable].rank - content->plane->rank;
  int64_t absent = 0;
  for (int64_t item = 0, fields = product(count, outer); item < fields; item++)
    absent += !field_at(content, place_of(store, variable, outer, start, count, item));
  return absent * product(count + outer, content->plane->rank);
}

static const ac_store_methods methods = {.attributes = attributes,
                                         .read = read_box,
                                         .read_strings = read_strings,
                                         .chunks = chunks,
                                         .rest = rest,
                                         .count_padding = count_padding};

static const char *resolve(const char *path) {
  char *resolved = realpath(path, NULL);
  const char *absolute = resolved ? ac_text("%s", resolved) : ac_refuse("%s; check the path", strerror(errno));
  free(resolved);
  return absolute;
}

static ac_store *open_store(const char *path, const ac_value *select, const char *time) {
  grib_store *self = ac_object_new(sizeof *self, destroy);
  const ac_input *input = self ? ac_input_open(path) : NULL;
  if (!input) return NULL;
  self->decoder = ac_grib_decoder_load();
  if (!self->decoder) return NULL;
  self->absolute = ac_hold(self, resolve(path));
  self->attributes = ac_hold(self, ac_value_table());
  const char *own_path = ac_hold(self, ac_text("%s", path));
  if (!self->absolute || !self->attributes || !own_path) return NULL;
  const ac_grib_index *index = ac_grib_index_of(self->absolute, input, self->decoder);
  if (!index) return NULL;
  if (index->stray_bytes)
    ac_finding(
        "%s ends in %lld bytes that are no GRIB message, and are passed over; copy it again if fields are missing",
        path, (long long)index->stray_bytes);
  self->layout = ac_hold(self, ac_grib_layout_new(index, select, time));
  if (!self->layout) return NULL;
  self->store = (ac_store){.methods = &methods,
                           .path = own_path,
                           .dimensions = self->layout->dimensions,
                           .dimension_count = self->layout->dimension_count,
                           .variables = self->layout->variables,
                           .variable_count = self->layout->variable_count};
  return &self->store;
}

ac_store *ac_grib_open(const char *path, const ac_value *select, const char *time) {
  ac_scope scope = ac_scope_enter();
  return ac_scope_return(scope, open_store(path, select, time));
}
