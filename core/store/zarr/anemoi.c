// A store of anemoi-datasets as CF variables, each over (time, member, level, *space) as far as it has those.
#include "core/store/zarr/anemoi.h"

#include <math.h>
#include <string.h>

enum { TIME, MEMBER, LEVEL, ROW, COLUMN, ROLES };
enum { MOST_COORDINATES = 3 }; // beside the levels

typedef struct {
  ac_value *attributes;
  const ac_anemoi_field *field; // or else it is a coordinate
  int axes[ROLES];              // of a field: where each of these is among its dimensions, or -1
  const double *values;         // of a coordinate
  int64_t step;                 // between those
  double allowance;
} content;

typedef struct {
  ac_store store;
  ac_zarr_catalogue *catalogue;
  ac_zarr_array *data;
  const ac_anemoi_places *places;
  ac_dimension *dimensions;
  ac_variable *variables;
  content *contents;
  int shared[ROLES]; // the dimensions that fields share, or -1
} anemoi;

static const ac_value *attributes(ac_store *store, int variable) {
  const anemoi *self = (anemoi *)store;
  return variable == AC_WHOLE_STORE ? ac_zarr_json_attributes(self->catalogue->attributes)
                                    : self->contents[variable].attributes;
}

static void read_coordinate(const anemoi *self, int variable, const int64_t *start, const int64_t *count, double *out) {
  const content *own = &self->contents[variable];
  int last = self->variables[variable].rank - 1;
  for (int64_t row = 0; row < (last ? count[0] : 1); row++) {
    int64_t first = (last ? (start[0] + row) * self->places->columns : 0) + start[last];
    for (int64_t i = 0; i < count[last]; i++) *out++ = own->values[(first + i) * own->step];
  }
}

// Reads one level of one member. The array has whole rows for dates that follow each other, so `rows` takes those,
// unless it is NULL because they are just what `out` is to have.
static bool read_plane(const anemoi *self, int index, const int64_t *start, const int64_t *count, char *rows, char *out,
                       int64_t frame_bytes) {
  const int64_t *dates = self->places->dates + start[TIME];
  int64_t item = self->data->delivered.bytes, columns = self->places->columns;
  int64_t first = start[ROW] * columns + start[COLUMN], points = (count[ROW] - 1) * columns + count[COLUMN];
  for (int64_t done = 0, run = 0; done < count[TIME]; done += run) {
    for (run = 1; done + run < count[TIME] && dates[done + run] == dates[done] + run;) run++;
    const int64_t corner[] = {dates[done], index, start[MEMBER], first}, size[] = {run, 1, 1, points};
    if (!ac_zarr_array_read(self->data, corner, size, rows ? rows : out + done * frame_bytes)) return false;
    for (int64_t frame = 0; rows && frame < run; frame++)
      for (int64_t row = 0; row < count[ROW]; row++)
        memcpy(out + (done + frame) * frame_bytes + row * count[COLUMN] * item,
               rows + (frame * points + row * columns) * item, (size_t)(count[COLUMN] * item));
  }
  return true;
}

static bool read_field(const anemoi *self, const content *own, const int64_t *given_start, const int64_t *given_count,
                       char *out) {
  int64_t start[ROLES], count[ROLES], item = self->data->delivered.bytes, columns = self->places->columns;
  for (int role = 0; role < ROLES; role++) {
    start[role] = own->axes[role] < 0 ? 0 : given_start[own->axes[role]];
    count[role] = own->axes[role] < 0 ? 1 : given_count[own->axes[role]];
  }
  int64_t planes = count[MEMBER] * count[LEVEL], plane_bytes = count[ROW] * count[COLUMN] * item;
  char *rows = NULL;
  if (planes > 1 || (count[ROW] > 1 && count[COLUMN] < columns)) {
    rows = ac_array_new(count[TIME] * count[ROW] * columns, (size_t)item);
    if (!rows) return false;
  }
  for (int64_t member = 0; member < count[MEMBER]; member++, start[MEMBER]++) {
    for (int64_t level = 0; level < count[LEVEL]; level++, out += plane_bytes) {
      int index = own->field->indices[start[LEVEL] + level];
      if (!read_plane(self, index, start, count, rows, out, planes * plane_bytes)) return false;
    }
  }
  return true;
}

static bool read_box(ac_store *store, int variable, const int64_t *start, const int64_t *count, void *out) {
  const anemoi *self = (anemoi *)store;
  if (!self->contents[variable].field) {
    read_coordinate(self, variable, start, count, out);
    return true;
  }
  ac_scope scope = ac_scope_enter();
  return ac_scope_finish(scope, read_field(self, &self->contents[variable], start, count, out));
}

static const ac_value *read_strings(ac_store *store, int variable) {
  return ac_refuse("%s holds no texts", store->variables[variable].name);
}

static bool chunks(ac_store *store, int variable, ac_chunks *found) {
  const anemoi *self = (anemoi *)store;
  const content *own = &self->contents[variable];
  if (!own->field) return false;
  const int64_t *chunk = self->data->chunk, columns = self->places->columns;
  const int64_t sizes[ROLES] = {[TIME] = chunk[AC_ANEMOI_DATE],
                                [MEMBER] = chunk[AC_ANEMOI_MEMBER],
                                [LEVEL] = AC_MIN(chunk[AC_ANEMOI_VARIABLE], own->field->count),
                                [ROW] = (chunk[AC_ANEMOI_POINT] + columns - 1) / columns,
                                [COLUMN] = AC_MIN(chunk[AC_ANEMOI_POINT], columns)};
  *found = (ac_chunks){.is_read_whole = self->data->step_count > 0};
  for (int role = 0; role < ROLES; role++)
    if (own->axes[role] >= 0) found->size[own->axes[role]] = sizes[role];
  return true;
}

// Fields share their chunks, so the caller cannot know that those under a window must stay until its last field.
static void set_cache(ac_store *store, int variable, double bytes) {
  enum { FRAMES_IN_WINDOW = 8 };
  const anemoi *self = (anemoi *)store;
  const ac_zarr_array *data = self->data;
  self->contents[variable].allowance = bytes;
  double sum = 0;
  for (int i = 0; i < store->variable_count; i++) sum += self->contents[i].allowance;
  double across = ceil((double)data->shape[AC_ANEMOI_POINT] / (double)data->chunk[AC_ANEMOI_POINT]);
  double along = 1 + ceil(FRAMES_IN_WINDOW / (double)data->chunk[AC_ANEMOI_DATE]);
  ac_zarr_array_set_cache(self->data, fmax(sum, along * across * (double)data->chunk_bytes));
}

static void rest(ac_store *store) { ac_zarr_catalogue_rest(((anemoi *)store)->catalogue); }

static const ac_store_methods methods = {.attributes = attributes,
                                         .read = read_box,
                                         .read_strings = read_strings,
                                         .chunks = chunks,
                                         .set_cache = set_cache,
                                         .rest = rest};

static int add_dimension(anemoi *self, const char *name, int64_t size) {
  self->dimensions[self->store.dimension_count] = (ac_dimension){.name = name, .size = size};
  return self->store.dimension_count++;
}

static bool add_variable(anemoi *self, ac_variable variable, content own) {
  int index = self->store.variable_count;
  if (ac_store_find_variable(&self->store, variable.name) >= 0)
    return ac_refuse("its variable %s has the name of a coordinate; rename it", variable.name);
  variable.default_fill = NAN;
  variable.type = own.field ? self->data->variable.type : AC_FLOAT64;
  self->variables[index] = variable;
  self->contents[index] = own;
  self->store.variable_count++;
  return ac_hold(self, own.attributes);
}

static ac_value *described(const char *standard_name, const char *units) {
  return ac_set_string(ac_set_string(ac_value_table(), "standard_name", standard_name), "units", units);
}

static bool add_axis(anemoi *self, int dimension, const double *values, int64_t step, ac_value *table) {
  ac_variable variable = {.name = self->dimensions[dimension].name, .rank = 1, .dimensions = {dimension}};
  return add_variable(self, variable, (content){.attributes = table, .values = values, .step = step});
}

static bool add_space(anemoi *self) {
  const ac_anemoi_places *places = self->places;
  ac_value *north = described("latitude", "degrees_north"), *east = described("longitude", "degrees_east");
  if (places->is_regular) {
    self->shared[ROW] = add_dimension(self, "latitude", places->rows);
    self->shared[COLUMN] = add_dimension(self, "longitude", places->columns);
    return add_axis(self, self->shared[ROW], places->latitudes, places->columns, north) &&
           add_axis(self, self->shared[COLUMN], places->longitudes, 1, east);
  }
  ac_variable variable = {.name = "latitude"};
  self->shared[ROW] = places->rows > 1 ? add_dimension(self, "y", places->rows) : -1;
  self->shared[COLUMN] = add_dimension(self, places->rows > 1 ? "x" : "cell", places->columns);
  for (int role = ROW; role <= COLUMN; role++)
    if (self->shared[role] >= 0) variable.dimensions[variable.rank++] = self->shared[role];
  if (!add_variable(self, variable, (content){.attributes = north, .values = places->latitudes, .step = 1}))
    return false;
  variable.name = "longitude";
  return add_variable(self, variable, (content){.attributes = east, .values = places->longitudes, .step = 1});
}

static bool is_on_pressure(const ac_anemoi_field *field) {
  return ac_zarr_json_is(ac_zarr_json_get(ac_zarr_json_get(field->metadata, "mars"), "levtype"), "pl");
}

// Fields on the same levels share a dimension: level, level_2 and so on. Gives it, or -1.
static int find_levels(anemoi *self, const ac_anemoi_field *field) {
  for (int i = 0; i < self->store.variable_count; i++) {
    const ac_anemoi_field *other = self->contents[i].field;
    bool is_same = other && other->levels && other->count == field->count;
    for (int level = 0; is_same && level < field->count; level++)
      is_same = other->levels[level] == field->levels[level];
    if (is_same && is_on_pressure(other) == is_on_pressure(field))
      return self->variables[i].dimensions[self->contents[i].axes[LEVEL]];
  }
  int number = self->store.dimension_count - self->shared[COLUMN];
  const char *name = ac_hold(self, number > 1 ? ac_text("level_%d", number) : ac_text("level"));
  if (!name) return -1;
  int dimension = add_dimension(self, name, field->count);
  ac_value *table = is_on_pressure(field) ? described("air_pressure", "hPa") : ac_value_table();
  return add_axis(self, dimension, field->levels, 1, ac_set_string(table, "axis", "Z")) ? dimension : -1;
}

static bool add_field(anemoi *self, const ac_anemoi_field *field) {
  int dimensions[ROLES];
  memcpy(dimensions, self->shared, sizeof dimensions);
  dimensions[LEVEL] = field->levels ? find_levels(self, field) : -1;
  if (field->levels && dimensions[LEVEL] < 0) return false;
  if (field->is_constant) {
    dimensions[TIME] = -1;
    dimensions[MEMBER] = -1;
  }
  ac_variable variable = {.name = field->name};
  content own = {.attributes = ac_value_table(), .field = field};
  for (int role = 0; role < ROLES; role++) {
    own.axes[role] = dimensions[role] < 0 ? -1 : variable.rank;
    if (dimensions[role] >= 0) variable.dimensions[variable.rank++] = dimensions[role];
  }
  const char *units = ac_zarr_json_text(ac_zarr_json_get(field->metadata, "units"));
  own.attributes = ac_set_string(own.attributes, "units", strcmp(units, "dimensionless") == 0 ? "1" : units);
  if (!self->places->is_regular) own.attributes = ac_set_string(own.attributes, "coordinates", "latitude longitude");
  return add_variable(self, variable, own);
}

static bool check_data(const ac_zarr_array *data) {
  if (data->variable.rank != AC_ANEMOI_RANK || data->variable.holds != AC_HOLDS_NUMBERS)
    return ac_refuse("its data are not numbers by date, variable, member and point; of anemoi-datasets' layouts, only "
                     "the gridded one is read");
  for (int axis = 0; axis < AC_ANEMOI_RANK; axis++)
    if (!data->shape[axis]) return ac_refuse("its data are empty; " AC_ZARR_IF_DAMAGED);
  return true;
}

ac_store *ac_zarr_anemoi_store_new(ac_zarr_catalogue *catalogue) {
  ac_zarr_array *data = ac_zarr_catalogue_find(catalogue, "data");
  anemoi *self = check_data(data) ? ac_object_new(sizeof *self, NULL) : NULL;
  if (!self || !ac_hold(self, catalogue)) return NULL;
  int count = 0;
  const ac_anemoi_field *fields = ac_hold(self, ac_anemoi_fields_read(catalogue, data, &count));
  if (!fields) return NULL;
  self->catalogue = catalogue;
  self->data = data;
  self->places = ac_hold(self, ac_anemoi_places_read(catalogue, data));
  if (!self->places) return NULL;
  self->dimensions = ac_hold(self, ac_array_new(ROLES + count, sizeof *self->dimensions));
  self->variables = ac_hold(self, ac_array_new(MOST_COORDINATES + 2 * count, sizeof *self->variables));
  self->contents = ac_hold(self, ac_array_new(MOST_COORDINATES + 2 * count, sizeof *self->contents));
  if (!self->dimensions || !self->variables || !self->contents) return NULL;
  self->store = (ac_store){
      .methods = &methods, .path = catalogue->path, .dimensions = self->dimensions, .variables = self->variables};
  int64_t members = data->shape[AC_ANEMOI_MEMBER];
  self->shared[TIME] = add_dimension(self, "time", self->places->date_count);
  self->shared[MEMBER] = members > 1 ? add_dimension(self, "member", members) : -1;
  ac_value *dates = ac_set_string(described("time", "seconds since 1970-01-01"), "calendar", "proleptic_gregorian");
  if (!add_axis(self, self->shared[TIME], self->places->times, 1, dates) || !add_space(self)) return NULL;
  for (int i = 0; i < count; i++)
    if (!add_field(self, &fields[i])) return NULL;
  return &self->store;
}
