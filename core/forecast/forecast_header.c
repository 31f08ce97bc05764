#include "core/forecast/forecast_header.h"

#include <string.h>

#include "core/base/version.h"
#include "core/forecast/writer.h"
#include "core/source/breaks.h"

enum { FORMAT_VERSION = 1, BLOCK = 4096 };
enum { START, MEMBER, LEAD, LEADING_AXES };
static const char *const own_names[] = {"start", "member", "lead", "valid_time", "trajectory", "frame"};

// One product of one field.
typedef struct {
  ac_field field;
  ac_product product;
  const char *name; // in the file
  int id;
} variable;

typedef struct {
  ac_writer writer;
  const ac_forecast_layout *layout;
  ac_written_grid space;
  int dimensions[LEADING_AXES];
  variable *variables;
  int count;
  const char *coordinates; // the auxiliary ones that every field has
  const char *level_name;  // of the bounds' levels
  ac_value *heights;       // the variables written for vertical coordinates, by their name and value
} header;

static double text_bytes(const ac_field *field) {
  size_t bytes = strlen(field->name) + strlen(field->units) + strlen(field->long_name) + strlen(field->standard_name);
  return (double)(bytes + (field->cell_methods ? strlen(field->cell_methods) : 0));
}

double ac_forecast_header_bytes(const ac_forecast_layout *layout) {
  double times = ((double)layout->start_count + 1) * ((double)layout->leads + 3);
  double bytes = 32768 + 32 * times + 8 * (double)layout->members + ac_written_grid_bytes(layout->source->grid);
  for (int i = 0; i < layout->fields.count; i++) {
    const ac_field *field = &layout->fields.items[i];
    if (field->levels) bytes += 4096 * (double)field->levels->count;
    for (ac_product product = 0; product < AC_PRODUCTS; product++)
      if (ac_forecast_rows(layout, product)) bytes += 4096 + 4 * text_bytes(field);
  }
  if (layout->checkpoint) bytes += 2 * (double)strlen(layout->checkpoint);
  return bytes + (layout->levels ? 4096 + 8 * (double)layout->levels->count : 0);
}

static ac_field product_of(ac_field field, ac_product product) {
  static const struct {
    const char *ending, *meaning, *method;
  } products[AC_PRODUCTS] = {
      [AC_MEAN] = {"mean", "ensemble mean", "realization: mean"},
      [AC_SPREAD] = {"spread", "standard deviation of the members", "realization: standard_deviation"},
      [AC_LOWER] = {"lower", "calibrated lower bound", NULL},
      [AC_UPPER] = {"upper", "calibrated upper bound", NULL}};
  if (!*field.long_name && !*field.standard_name) field.long_name = field.name; // CF wants one of them
  if (product == AC_MEMBERS) return field;
  field.long_name = ac_text("%s of %s", products[product].meaning, *field.long_name ? field.long_name : field.name);
  field.name = ac_text("%s_%s", field.name, products[product].ending);
  if (product != AC_MEAN) field.standard_name = "";
  const char *earlier = field.cell_methods ? field.cell_methods : "";
  if (products[product].method)
    field.cell_methods = ac_phrase("%s%s%s", earlier, *earlier ? " " : "", products[product].method);
  return field;
}

static bool list_variables(header *self) {
  const ac_forecast_layout *layout = self->layout;
  self->variables = ac_array_new((int64_t)AC_PRODUCTS * layout->fields.count, sizeof *self->variables);
  if (!self->variables) return false;
  for (ac_product product = 0; product < AC_PRODUCTS; product++) {
    for (int i = 0; ac_forecast_rows(layout, product) && i < layout->fields.count; i++) {
      ac_field field = product_of(layout->fields.items[i], product);
      if (!field.name || !field.long_name) return false;
      self->variables[self->count++] = (variable){.field = field, .product = product};
    }
  }
  return true;
}

// Names that can stay are settled in a first pass, so that a changed one never displaces them.
static void choose_name(header *self, int pass, const char *wanted, const char **name) {
  if (pass == 0 && ac_writer_reserve(&self->writer, wanted)) *name = wanted;
  if (pass == 1 && !*name) *name = ac_writer_claim(&self->writer, wanted);
}

static void choose_names(header *self) {
  const ac_grid *grid = self->space.grid;
  for (int i = 0; i < AC_COUNT(own_names); i++) ac_writer_reserve(&self->writer, own_names[i]);
  for (int pass = 0; pass < 2; pass++) {
    for (int i = 0; i < grid->rank; i++) choose_name(self, pass, grid->axes[i].field.name, &self->space.names[i]);
    for (int i = 0; i < self->count; i++)
      choose_name(self, pass, self->variables[i].field.name, &self->variables[i].name);
    if (self->layout->levels) choose_name(self, pass, "level", &self->level_name);
  }
}

// Where the data's step is the forecast's, their own dates serve: months need not be stamped regularly.
static double time_at(const ac_forecast_layout *layout, ac_start start, int64_t lead) {
  const ac_source *source = layout->source;
  if (!source->timeline.calendar) return (double)(start.frame + 1 + lead);
  ac_timeline timeline = {source->timeline.calendar, layout->timeline.step, layout->timeline.months};
  if (!lead || ac_timeline_same_step(source->timeline, timeline)) return ac_source_time_after(source, start, lead);
  return ac_source_advance(source, timeline, ac_source_time_at(source, start), lead);
}

// A coordinate's value for a start and a lead, each counted from 0. One over members takes those as leads.
typedef double coordinate(const ac_forecast_layout *layout, int64_t start, int64_t lead);

static double number(const ac_forecast_layout *layout, int64_t start, int64_t lead) {
  (void)layout;
  (void)start;
  return (double)lead + 1;
}

static double start_time(const ac_forecast_layout *layout, int64_t start, int64_t lead) {
  (void)lead;
  return time_at(layout, layout->starts[start], 0);
}

static double trajectory_number(const ac_forecast_layout *layout, int64_t start, int64_t lead) {
  (void)lead;
  return (double)layout->starts[start].trajectory + 1;
}

static double frame_number(const ac_forecast_layout *layout, int64_t start, int64_t lead) {
  (void)lead;
  return (double)layout->starts[start].frame + 1;
}

static double valid_time(const ac_forecast_layout *layout, int64_t start, int64_t lead) {
  return time_at(layout, layout->starts[start], lead + 1);
}

static double period(const ac_forecast_layout *layout, int64_t start, int64_t lead) {
  return valid_time(layout, start, lead) - start_time(layout, start, lead);
}

// Writes a coordinate over `starts` and `leads`, either of which is 0 if it lacks that dimension, a block at a time.
static void write_values(header *self, int id, coordinate *value, int64_t starts, int64_t leads) {
  double values[BLOCK];
  int64_t length = leads ? leads : starts;
  bool has_rows = starts && leads;
  for (int64_t row = 0; row < (has_rows ? starts : 1); row++) {
    for (int64_t first = 0; first < length && !self->writer.status; first += BLOCK) {
      int64_t count = AC_MIN(BLOCK, length - first);
      for (int64_t i = 0; i < count; i++)
        values[i] = leads ? value(self->layout, row, first + i) : value(self->layout, first + i, 0);
      size_t corner[] = {(size_t)row, (size_t)first}, extent[] = {1, (size_t)count};
      AC_WRITE(&self->writer,
               nc_put_vara_double(self->writer.file, id, corner + !has_rows, extent + !has_rows, values));
    }
  }
}

static int define_time(header *self, const char *name, int rank, const int *dimensions, const char *what,
                       const char *standard) {
  ac_calendar calendar = self->layout->source->timeline.calendar;
  if (!calendar)
    return ac_writer_variable(&self->writer, name, NC_INT64, rank, dimensions,
                              (ac_field){.long_name = ac_phrase("number of the %s", what)});
  ac_field field = {.units = "seconds since 1970-01-01 00:00:00",
                    .long_name = ac_phrase("time of the %s", what),
                    .standard_name = standard};
  int id = ac_writer_variable(&self->writer, name, NC_DOUBLE, rank, dimensions, field);
  ac_writer_text(&self->writer, id, "calendar", ac_calendar_name(calendar));
  return id;
}

static void write_time_bounds(header *self, int times) {
  const ac_forecast_layout *layout = self->layout;
  ac_writer *writer = &self->writer;
  const char *name = ac_writer_claim(writer, "valid_time_bnds");
  int dimensions[] = {self->dimensions[START], self->dimensions[LEAD], ac_writer_ends(writer, &self->space.ends)};
  ac_writer_text(writer, times, "bounds", name);
  int id = ac_writer_variable(writer, name, NC_DOUBLE, 3, dimensions, (ac_field){0});
  double bounds[BLOCK][2];
  for (int64_t start = 0; start < layout->start_count; start++) {
    for (int64_t first = 0; first < layout->leads && !writer->status; first += BLOCK) {
      int64_t count = AC_MIN(BLOCK, layout->leads - first);
      for (int64_t i = 0; i < count; i++)
        ac_source_period_at(layout->source, valid_time(layout, start, first + i), bounds[i]);
      size_t corner[] = {(size_t)start, (size_t)first, 0}, extent[] = {1, (size_t)count, 2};
      AC_WRITE(writer, nc_put_vara_double(writer->file, id, corner, extent, bounds[0]));
    }
  }
}

// Months differ in length, so then each start has periods of its own.
static void write_forecast_period(header *self) {
  const ac_forecast_layout *layout = self->layout;
  bool by_start = layout->timeline.months != 0;
  int dimensions[] = {self->dimensions[START], self->dimensions[LEAD]};
  const char *name = ac_writer_claim(&self->writer, "forecast_period");
  ac_field field = {.units = "seconds", .long_name = "time since the start", .standard_name = "forecast_period"};
  int id = ac_writer_variable(&self->writer, name, NC_DOUBLE, 1 + by_start, dimensions + !by_start, field);
  write_values(self, id, period, by_start ? layout->start_count : 0, layout->leads);
  self->coordinates = ac_phrase("%s %s", self->coordinates, name);
}

static int define_count(header *self, const char *name, int axis, ac_field field) {
  field.units = "1";
  return ac_writer_variable(&self->writer, name, NC_INT64, 1, &self->dimensions[axis], field);
}

static void write_leading_axes(header *self) {
  const ac_forecast_layout *layout = self->layout;
  int64_t starts = layout->start_count, sizes[LEADING_AXES] = {starts, layout->members, layout->leads};
  int *dimensions = self->dimensions;
  for (int axis = 0; axis < LEADING_AXES; axis++)
    dimensions[axis] = ac_writer_dimension(&self->writer, own_names[axis], sizes[axis]);

  int id = define_time(self, "start", 1, &dimensions[START], "last input frame", "forecast_reference_time");
  write_values(self, id, start_time, starts, 0);
  id = define_count(self, "member", MEMBER, (ac_field){.long_name = "ensemble member", .standard_name = "realization"});
  write_values(self, id, number, 0, layout->members);
  id = define_count(self, "lead", LEAD, (ac_field){.long_name = "frames after the start"});
  if (ac_timeline_has_step(layout->timeline))
    ac_writer_text(&self->writer, id, "step", ac_timeline_describe(layout->timeline));
  write_values(self, id, number, 0, layout->leads);
  id = define_count(self, "trajectory", START, (ac_field){.long_name = "number of the trajectory"});
  write_values(self, id, trajectory_number, starts, 0);
  id = define_count(self, "frame", START, (ac_field){.long_name = "number of the last input frame"});
  write_values(self, id, frame_number, starts, 0);

  id = define_time(self, "valid_time", 2, (int[]){dimensions[START], dimensions[LEAD]}, "predicted frame", "time");
  write_values(self, id, valid_time, starts, layout->leads);
  self->coordinates = "valid_time trajectory frame";
  if (ac_source_has_periods(layout->source)) write_time_bounds(self, id);
  if (layout->source->timeline.calendar) write_forecast_period(self);
}

// A scalar coordinate, which the fields on one level share. Returns its name.
static const char *write_height(header *self, const ac_value *level) {
  const char *key = ac_phrase("%s %.17g", ac_get_string(level, "name"), ac_get_number(level, "value"));
  if (ac_value_get(self->heights, key)) return ac_get_string(self->heights, key);
  ac_writer *writer = &self->writer;
  ac_field field = ac_field_from_description(level);
  const char *name = ac_writer_claim(writer, field.name);
  int id = ac_writer_variable(writer, name, NC_DOUBLE, 0, NULL, field);
  ac_writer_text(writer, id, "positive", ac_get_string(level, "positive"));
  AC_WRITE(writer, nc_put_var_double(writer->file, id, &ac_value_get(level, "value")->number));
  ac_writer_has(writer, ac_set_string(self->heights, key, name));
  return name;
}

static int write_levels_of_bounds(header *self) {
  const ac_value *levels = self->layout->levels;
  int dimension = ac_writer_dimension(&self->writer, self->level_name, levels->count);
  ac_field field = {.name = "level", .long_name = "share of points that the bounds are to cover"};
  int id = ac_writer_variable(&self->writer, self->level_name, NC_DOUBLE, 1, &dimension, field);
  for (size_t i = 0; i < (size_t)levels->count; i++)
    AC_WRITE(&self->writer, nc_put_var1_double(self->writer.file, id, &i, &levels->items[i]->number));
  return dimension;
}

// `rows` is the dimension of its members or levels, or -1.
static void write_variable(header *self, variable *own, int rows) {
  ac_writer *writer = &self->writer;
  // CDO heeds only the first few, so those that place the points lead.
  const char *coordinates = ac_phrase("%s%s", self->space.coordinates, self->coordinates);
  for (int i = 0; own->field.levels && i < own->field.levels->count; i++)
    coordinates = ac_phrase("%s %s", coordinates, write_height(self, own->field.levels->items[i]));
  int dimensions[LEADING_AXES + AC_MAX_SPACE], rank = 0;
  dimensions[rank++] = self->dimensions[START];
  if (rows >= 0) dimensions[rank++] = rows;
  dimensions[rank++] = self->dimensions[LEAD];
  for (int axis = 0; axis < self->space.grid->rank; axis++) dimensions[rank++] = self->space.dimensions[axis];

  int id = ac_writer_variable(writer, own->name, NC_FLOAT, rank, dimensions, own->field);
  AC_WRITE(writer, nc_put_att_float(writer->file, id, "_FillValue", NC_FLOAT, 1, &(float){NAN}));
  ac_writer_text(writer, id, "coordinates", coordinates);
  ac_writer_text(writer, id, "grid_mapping", self->space.mapping);
  ac_writer_text(writer, id, "cell_methods", own->field.cell_methods);
  own->id = id;
}

// The first write to a field gives it its place in the file. The library may also have normalised its name.
static void place_variable(header *self, variable *own) {
  ac_writer *writer = &self->writer;
  char name[NC_MAX_NAME + 1] = "";
  AC_WRITE(writer, nc_put_var1_float(writer->file, own->id, (size_t[LEADING_AXES + AC_MAX_SPACE]){0}, &(float){NAN}));
  AC_WRITE(writer, nc_inq_varname(writer->file, own->id, name));
  own->name = ac_phrase("%s", name);
}

static void write_all(header *self) {
  ac_writer *writer = &self->writer;
  AC_WRITE(writer, nc_set_fill(writer->file, NC_NOFILL, &(int){0}));
  choose_names(self);
  ac_writer_text(writer, NC_GLOBAL, "Conventions", "CF-1.9");
  ac_writer_text(writer, NC_GLOBAL, "title", "forecast");
  ac_writer_text(writer, NC_GLOBAL, "source", "autocast " AC_VERSION);
  ac_writer_text(writer, NC_GLOBAL, "history", "written by autocast " AC_VERSION); // undated, so that reruns are equal
  ac_writer_text(writer, NC_GLOBAL, "checkpoint", self->layout->checkpoint);
  AC_WRITE(writer,
           nc_put_att_int(writer->file, NC_GLOBAL, "autocast_format_version", NC_INT, 1, &(int){FORMAT_VERSION}));
  write_leading_axes(self);
  ac_writer_grid(writer, &self->space);
  int levels = self->layout->levels ? write_levels_of_bounds(self) : -1;
  const int rows[AC_PRODUCTS] = {[AC_MEMBERS] = self->dimensions[MEMBER],
                                 [AC_MEAN] = -1,
                                 [AC_SPREAD] = -1,
                                 [AC_LOWER] = levels,
                                 [AC_UPPER] = levels};
  for (int i = 0; i < self->count; i++) write_variable(self, &self->variables[i], rows[self->variables[i].product]);
  for (int i = 0; i < self->count; i++) place_variable(self, &self->variables[i]);
}

static bool find_offsets(const char *path, const header *self, int64_t *offsets) {
  hid_t file = ac_hdf5_open(path);
  if (file < 0) return ac_fail("%s", ac_error_message());
  for (int i = 0; i < self->count; i++) {
    haddr_t offset = H5Dget_offset(ac_hdf5_own(H5Dopen2(file, self->variables[i].name, H5P_DEFAULT)));
    if (offset == HADDR_UNDEF) return ac_fail("netCDF gave %s no place in the file", self->variables[i].name);
    offsets[i] = (int64_t)offset;
  }
  return true;
}

static bool write_file(const char *path, const ac_forecast_layout *layout, int64_t *offsets) {
  ac_selection order;
  if (!ac_grid_stored_order(layout->source->grid, &order)) return false;
  header self = {.writer = {.taken = ac_value_table()},
                 .layout = layout,
                 .space = {.grid = ac_grid_select(layout->source->grid, &order), .ends = -1},
                 .heights = ac_value_table()};
  if (!self.writer.taken || !self.space.grid || !self.heights || !list_variables(&self)) return false;
  int status = ac_netcdf_overwrite(path, &self.writer.file);
  if (status != NC_NOERR) return ac_fail("%s", nc_strerror(status));
  write_all(&self);
  status = nc_close(self.writer.file);
  AC_WRITE(&self.writer, status);
  if (self.writer.status) return ac_fail("%s", nc_strerror(self.writer.status));
  return find_offsets(path, &self, offsets);
}

bool ac_forecast_header_write(const char *path, const ac_forecast_layout *layout, int64_t *offsets) {
  ac_scope scope = ac_scope_enter();
  ac_netcdf_begin();
  bool written = ac_scope_finish(scope, write_file(path, layout, offsets));
  ac_netcdf_end();
  return written;
}
