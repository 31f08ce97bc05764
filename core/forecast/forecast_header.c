#include "core/forecast/forecast_header.h"

#include <string.h>

#include "core/base/version.h"
#include "core/readers/netcdf.h"

enum { FORMAT_VERSION = 1, BLOCK = 4096, LONGEST_NAME = 200 };
enum { START, MEMBER, LEAD, VALID_TIME, TRAJECTORY, FRAME, AXES, FIELDS = AXES + AC_MAX_SPACE };

typedef struct {
  const ac_forecast_layout *layout;
  int file, status;   // after the first failure, `status` stays as it is and nothing more is done
  const char **names; // these two are indexed by the constants above
  int *variables;
  int count;        // of the products' variables, which start at FIELDS. The levels' comes after them
  ac_field *fields; // of those variables
  ac_product *products;
  int dimensions[LEAD + 1 + AC_MAX_SPACE];
} writer;

#define CALL(self, call) ((self)->status = (self)->status ? (self)->status : (call))

static size_t text_bytes(const ac_field *field) {
  return strlen(field->name) + strlen(field->units) + strlen(field->long_name) + strlen(field->standard_name);
}

double ac_forecast_header_bytes(const ac_forecast_layout *layout) {
  double bytes =
      32768 + 8 * (((double)layout->start_count + 1) * ((double)layout->leads + 3) + (double)layout->members);
  for (int i = 0; i < layout->source->rank; i++)
    bytes += 8 * (double)layout->source->axes[i].size + 2 * (double)text_bytes(&layout->source->axes[i].field);
  for (ac_product product = 0; product < AC_PRODUCTS; product++)
    for (int i = 0; ac_forecast_rows(layout, product) && i < layout->fields.count; i++)
      bytes += 4096 + (product == AC_MEMBERS ? 2 : 4) * (double)text_bytes(&layout->fields.items[i]);
  return bytes + (layout->levels ? 4096 + 8 * (double)layout->levels->count : 0);
}

static bool list_variables(writer *self) {
  static const char *const endings[AC_PRODUCTS] = {"", "mean", "spread", "lower", "upper"};
  static const char *const meanings[AC_PRODUCTS] = {"", "ensemble mean", "standard deviation of the members",
                                                    "calibrated lower bound", "calibrated upper bound"};
  for (ac_product product = 0; product < AC_PRODUCTS; product++) {
    for (int i = 0; ac_forecast_rows(self->layout, product) && i < self->layout->fields.count; i++) {
      ac_field field = self->layout->fields.items[i];
      if (product != AC_MEMBERS) {
        field.long_name = ac_text("%s of %s", meanings[product], *field.long_name ? field.long_name : field.name);
        field.name = ac_text("%s_%s", field.name, endings[product]);
        if (product != AC_MEAN) field.standard_name = "";
        if (!field.name || !field.long_name) return false;
      }
      self->products[self->count] = product;
      self->fields[self->count++] = field;
    }
  }
  self->fields[self->count] = (ac_field){
      .name = "level", .units = "", .long_name = "share of points that the bounds are to cover", .standard_name = ""};
  return true;
}

// The rules for Unicode are intricate, so the library is asked, by way of an attribute of that name.
static bool is_legal(int file, const char *name) {
  if (!*name || strlen(name) > LONGEST_NAME || strncmp(name, "_nc", 3) == 0) return false;
  if (nc_put_att_int(file, NC_GLOBAL, name, NC_INT, 1, &(int){0}) != NC_NOERR) return false;
  return nc_del_att(file, NC_GLOBAL, name) == NC_NOERR;
}

static const char *make_legal(const char *name) {
  static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
  char *legal = ac_text("%s%.*s", strspn(name, plain) ? "" : "field_", LONGEST_NAME, name);
  for (char *at = legal; at && *(at += strspn(at, plain)); at++) *at = '_';
  return legal;
}

static const ac_field *field_at(const writer *self, int index) {
  if (index >= FIELDS) return &self->fields[index - FIELDS];
  return index - AXES < self->layout->source->rank ? &self->layout->source->axes[index - AXES].field : NULL;
}

// Names that can stay are settled first, so that a changed one never displaces them.
static bool choose_names(writer *self) {
  static const char *const own[AXES] = {"start", "member", "lead", "valid_time", "trajectory", "frame"};
  int count = FIELDS + self->count + (self->layout->levels != NULL);
  ac_names taken = AC_NAMES(self->names, count);
  for (int i = 0; i < count; i++) self->names[i] = i < AXES ? own[i] : "";
  for (int i = AXES; i < count; i++) {
    const ac_field *field = field_at(self, i);
    if (field && is_legal(self->file, field->name) && ac_names_find(taken, field->name) < 0)
      self->names[i] = field->name;
  }
  for (int i = AXES; i < count; i++) {
    if (!field_at(self, i) || *self->names[i]) continue;
    const char *stem = make_legal(field_at(self, i)->name), *name = stem;
    for (int number = 2; name && ac_names_find(taken, name) >= 0; number++) name = ac_text("%s_%d", stem, number);
    if (!name) return false;
    self->names[i] = name;
  }
  return true;
}

static void put_text(writer *self, int variable, const char *attribute, const char *text) {
  if (*text) CALL(self, nc_put_att_text(self->file, variable, attribute, strlen(text), text));
}

static int define(writer *self, int index, nc_type type, int rank, const int *dimensions, const ac_field *field) {
  int *variable = &self->variables[index];
  CALL(self, nc_def_var(self->file, self->names[index], type, rank, dimensions, variable));
  CALL(self, nc_def_var_chunking(self->file, *variable, NC_CONTIGUOUS, NULL));
  put_text(self, *variable, "units", field->units);
  put_text(self, *variable, "long_name", field->long_name);
  put_text(self, *variable, "standard_name", field->standard_name);
  if (strcmp(field->name, self->names[index]) != 0) put_text(self, *variable, "autocast_name", field->name);
  return *variable;
}

static void define_time(writer *self, int index, int rank, const int *dimensions, const char *what,
                        const char *standard) {
  ac_calendar calendar = self->layout->source->timeline.calendar;
  if (!calendar) {
    define(self, index, NC_INT64, rank, dimensions,
           &(ac_field){.name = "", .units = "", .long_name = ac_phrase("number of the %s", what), .standard_name = ""});
    return;
  }
  ac_field field = {.name = "",
                    .units = "seconds since 1970-01-01 00:00:00",
                    .long_name = ac_phrase("time of the %s", what),
                    .standard_name = standard};
  put_text(self, define(self, index, NC_DOUBLE, rank, dimensions, &field), "calendar", ac_calendar_name(calendar));
}

static void define_products(writer *self) {
  const ac_forecast_layout *layout = self->layout;
  int level = 0, last = FIELDS + self->count, rank = LEAD + 1 + layout->source->rank;
  if (layout->levels) {
    CALL(self, nc_def_dim(self->file, self->names[last], (size_t)layout->levels->count, &level));
    define(self, last, NC_DOUBLE, 1, &level, &self->fields[self->count]);
  }
  for (int i = 0; i < self->count; i++) {
    int dimensions[AC_COUNT(self->dimensions)];
    memcpy(dimensions, self->dimensions, sizeof dimensions);
    bool rowless = self->products[i] == AC_MEAN || self->products[i] == AC_SPREAD;
    if (self->products[i] != AC_MEMBERS) dimensions[MEMBER] = rowless ? dimensions[START] : level;
    int variable = define(self, FIELDS + i, NC_FLOAT, rank - rowless, dimensions + rowless, &self->fields[i]);
    CALL(self, nc_put_att_float(self->file, variable, "_FillValue", NC_FLOAT, 1, &(float){NAN}));
    put_text(self, variable, "coordinates", "valid_time trajectory frame");
  }
}

static void define_all(writer *self) {
  const ac_forecast_layout *layout = self->layout;
  const ac_source *source = layout->source;
  int *dimensions = self->dimensions, *space = dimensions + LEAD + 1;
  CALL(self, nc_set_fill(self->file, NC_NOFILL, &(int){0}));
  CALL(self, nc_def_dim(self->file, self->names[START], (size_t)layout->start_count, &dimensions[START]));
  CALL(self, nc_def_dim(self->file, self->names[MEMBER], (size_t)layout->members, &dimensions[MEMBER]));
  CALL(self, nc_def_dim(self->file, self->names[LEAD], (size_t)layout->leads, &dimensions[LEAD]));
  for (int i = 0; i < source->rank; i++)
    CALL(self, nc_def_dim(self->file, self->names[AXES + i], (size_t)source->axes[i].size, &space[i]));

  define_time(self, START, 1, &dimensions[START], "last input frame", "forecast_reference_time");
  define(self, MEMBER, NC_INT64, 1, &dimensions[MEMBER],
         &(ac_field){.name = "", .units = "", .long_name = "ensemble member", .standard_name = "realization"});
  int lead = define(self, LEAD, NC_INT64, 1, &dimensions[LEAD],
                    &(ac_field){.name = "", .units = "", .long_name = "frames after the start", .standard_name = ""});
  if (layout->timeline.step || layout->timeline.months)
    put_text(self, lead, "step", ac_timeline_describe(layout->timeline));
  define_time(self, VALID_TIME, 2, (int[]){dimensions[START], dimensions[LEAD]}, "predicted frame", "time");
  define(self, TRAJECTORY, NC_INT64, 1, &dimensions[START],
         &(ac_field){.name = "", .units = "", .long_name = "number of the trajectory", .standard_name = ""});
  define(self, FRAME, NC_INT64, 1, &dimensions[START],
         &(ac_field){.name = "", .units = "", .long_name = "number of the last input frame", .standard_name = ""});
  for (int i = 0; i < source->rank; i++) {
    ac_field field = source->axes[i].field;
    if (source->axes[i].is_latitude && !*field.units) field.units = "degrees_north";
    if (source->axes[i].coordinates) define(self, AXES + i, NC_DOUBLE, 1, &space[i], &field);
  }
  define_products(self);
  put_text(self, NC_GLOBAL, "Conventions", "CF-1.9");
  put_text(self, NC_GLOBAL, "source", "autocast " AC_VERSION);
  CALL(self, nc_put_att_int(self->file, NC_GLOBAL, "autocast_format_version", NC_INT, 1, &(int){FORMAT_VERSION}));
  CALL(self, nc_enddef(self->file));
}

// Where the data's step is the forecast's, their own dates serve: months need not be stamped regularly.
static double time_at(const ac_forecast_layout *layout, ac_start start, int64_t lead) {
  const ac_source *source = layout->source;
  if (!source->timeline.calendar) return (double)(start.frame + 1 + lead);
  ac_timeline timeline = {source->timeline.calendar, layout->timeline.step, layout->timeline.months};
  if (!lead || ac_timeline_same_step(source->timeline, timeline))
    return ac_source_time_at(source, (ac_start){start.trajectory, start.frame + lead});
  return ac_timeline_advance(timeline, ac_source_time_at(source, start), lead);
}

static double coordinate_at(const ac_forecast_layout *layout, int index, int64_t row, int64_t i) {
  switch (index) {
  case START: return time_at(layout, layout->starts[i], 0);
  case MEMBER:
  case LEAD: return (double)i + 1;
  case VALID_TIME: return time_at(layout, layout->starts[row], i + 1);
  case TRAJECTORY: return (double)layout->starts[i].trajectory + 1;
  case FRAME: return (double)layout->starts[i].frame + 1;
  default: break;
  }
  const ac_axis *axis = &layout->source->axes[index - AXES];
  return axis->coordinates[axis->flipped ? axis->size - 1 - i : i];
}

static void write_row(writer *self, int index, int64_t row, int64_t length) {
  double values[BLOCK];
  for (int64_t first = 0; first < length && !self->status; first += BLOCK) {
    size_t start[] = {(size_t)row, (size_t)first}, count[] = {1, (size_t)AC_MIN(BLOCK, length - first)};
    for (size_t i = 0; i < count[1]; i++) values[i] = coordinate_at(self->layout, index, row, first + (int64_t)i);
    int skip = index != VALID_TIME;
    CALL(self, nc_put_vara_double(self->file, self->variables[index], start + skip, count + skip, values));
  }
}

static void write_all(writer *self) {
  const ac_forecast_layout *layout = self->layout;
  write_row(self, START, 0, layout->start_count);
  write_row(self, MEMBER, 0, layout->members);
  write_row(self, LEAD, 0, layout->leads);
  write_row(self, TRAJECTORY, 0, layout->start_count);
  write_row(self, FRAME, 0, layout->start_count);
  for (int64_t row = 0; row < layout->start_count; row++) write_row(self, VALID_TIME, row, layout->leads);
  for (int i = 0; i < layout->source->rank; i++)
    if (layout->source->axes[i].coordinates) write_row(self, AXES + i, 0, layout->source->axes[i].size);
  for (size_t i = 0; layout->levels && i < (size_t)layout->levels->count; i++)
    CALL(self,
         nc_put_var1_double(self->file, self->variables[FIELDS + self->count], &i, &layout->levels->items[i]->number));
  // The first write to a field gives it its place in the file. The library may also have normalised its name.
  for (int i = FIELDS; i < FIELDS + self->count; i++) {
    char name[NC_MAX_NAME + 1] = "";
    CALL(self,
         nc_put_var1_float(self->file, self->variables[i], (size_t[AC_COUNT(self->dimensions)]){0}, &(float){NAN}));
    CALL(self, nc_inq_varname(self->file, self->variables[i], name));
    self->names[i] = ac_phrase("%s", name);
  }
}

static bool find_offsets(const char *path, const writer *self, int64_t *offsets) {
  hid_t file = ac_hdf5_open(path);
  if (file < 0) return ac_fail("%s", ac_error_message());
  for (int i = 0; i < self->count; i++) {
    haddr_t offset = H5Dget_offset(ac_hdf5_own(H5Dopen2(file, self->names[FIELDS + i], H5P_DEFAULT)));
    if (offset == HADDR_UNDEF) return ac_fail("netCDF gave %s no place in the file", self->names[FIELDS + i]);
    offsets[i] = (int64_t)offset;
  }
  return true;
}

static bool write_file(const char *path, writer *self, int64_t *offsets) {
  if (!self->names || !self->variables || !self->fields || !self->products || !list_variables(self)) return false;
  int status = nc_create(path, NC_NETCDF4 | NC_CLOBBER, &self->file);
  if (status != NC_NOERR) return ac_fail("%s", nc_strerror(status));
  if (!choose_names(self)) self->status = NC_ENOMEM;
  define_all(self);
  write_all(self);
  status = nc_close(self->file);
  CALL(self, status);
  if (self->status) return ac_fail("%s", nc_strerror(self->status));
  return find_offsets(path, self, offsets);
}

bool ac_forecast_header_write(const char *path, const ac_forecast_layout *layout, int64_t *offsets) {
  ac_scope scope = ac_scope_enter();
  int most = AC_PRODUCTS * layout->fields.count + 1;
  writer self = {.layout = layout,
                 .names = ac_array_new(FIELDS + most, sizeof *self.names),
                 .variables = ac_array_new(FIELDS + most, sizeof *self.variables),
                 .fields = ac_array_new(most, sizeof *self.fields),
                 .products = ac_array_new(most, sizeof *self.products)};
  ac_netcdf_begin();
  bool written = ac_scope_finish(scope, write_file(path, &self, offsets));
  ac_netcdf_end();
  return written;
}
