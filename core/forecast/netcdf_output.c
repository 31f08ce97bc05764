#include "core/forecast/netcdf_output.h"

#include <string.h>
#include <zlib.h>

#include "core/base/hdf5.h"
#include "core/store/netcdf.h"

enum { BLOCK = 4096, DEFLATE_LEVEL = 1 }; // the low bytes of floats are noise, so higher levels gain little

// After the first failure nothing more is done, and `status` keeps it.
typedef struct {
  int file, status;
  const ac_contents *contents;
  const ac_chunk_supply *supply; // NULL for contiguous fields
  int dimensions[AC_CONTENTS_MAX_DIMENSIONS];
  ac_value *field_names; // as the library has normalised them, in the order described
} writer;

#define WRITE(self, call) ((self)->status = (self)->status ? (self)->status : (call))

static bool has(writer *self, const void *pointer) {
  if (!pointer) WRITE(self, NC_ENOMEM);
  return pointer != NULL;
}

static void write_attribute(writer *self, int id, const char *name, const ac_value *value) {
  if (value->kind == AC_STRING) {
    WRITE(self, nc_put_att_text(self->file, id, name, strlen(value->string), value->string));
  } else if (value->kind == AC_INTEGER) {
    WRITE(self, nc_put_att_int(self->file, id, name, NC_INT, 1, &(int){(int)value->integer}));
  } else {
    double *numbers = ac_array_new(value->count, sizeof *numbers);
    if (!has(self, numbers)) return;
    for (int i = 0; i < value->count; i++) numbers[i] = value->items[i]->number;
    WRITE(self, nc_put_att_double(self->file, id, name, NC_DOUBLE, (size_t)value->count, numbers));
  }
}

static void write_attributes(writer *self, int id, const ac_value *attributes) {
  for (int i = 0; i < attributes->count; i++) write_attribute(self, id, attributes->keys[i], attributes->items[i]);
}

// The place along each axis of an index over the first `rank` of them.
static void unravel(const ac_contents *contents, const ac_written_variable *variable, int rank, int64_t index,
                    int64_t *corner) {
  for (int axis = rank - 1; axis >= 0; axis--) {
    corner[axis] = index % ac_contents_size(contents, variable, axis);
    index /= ac_contents_size(contents, variable, axis);
  }
}

// A block at a time, along the first axis whose steps fit in one.
static void write_computed(writer *self, int id, const ac_written_variable *variable) {
  const ac_contents *contents = self->contents;
  int along = 0;
  while (ac_contents_count(contents, variable, along + 1) > BLOCK) along++;
  int64_t step = ac_contents_count(contents, variable, along + 1), total = ac_contents_count(contents, variable, 0);
  double values[BLOCK];
  for (int64_t done = 0; done < total && !self->status;) {
    int64_t corner[AC_CONTENTS_MAX_RANK] = {0}, count = 1;
    size_t first[AC_CONTENTS_MAX_RANK] = {0}, extent[AC_CONTENTS_MAX_RANK] = {0};
    unravel(contents, variable, variable->rank, done, corner);
    for (int axis = 0; axis < variable->rank; axis++) {
      int64_t left = ac_contents_size(contents, variable, axis) - corner[axis];
      first[axis] = (size_t)corner[axis];
      extent[axis] = (size_t)(axis < along ? 1 : axis == along ? AC_MIN(left, BLOCK / step) : left);
      count *= (int64_t)extent[axis];
    }
    for (int64_t i = 0; i < count; i++) values[i] = ac_contents_number(variable, done + i);
    WRITE(self, nc_put_vara_double(self->file, id, first, extent, values));
    done += count;
  }
}

static void write_strings(writer *self, int id, const ac_value *list) {
  const char **strings = ac_array_new(list->count, sizeof *strings);
  if (!has(self, strings)) return;
  for (int i = 0; i < list->count; i++) strings[i] = list->items[i]->string;
  WRITE(self, nc_put_var_string(self->file, id, strings));
}

static void finish_field(writer *self, int id) {
  // The first write to a contiguous variable gives it its place in the file.
  if (!self->supply) WRITE(self, nc_put_var1_float(self->file, id, (size_t[AC_CONTENTS_MAX_RANK]){0}, &(float){NAN}));
  char name[NC_MAX_NAME + 1] = "";
  WRITE(self, nc_inq_varname(self->file, id, name));
  has(self, ac_value_append(self->field_names, ac_value_string(name)));
}

static void write_values(writer *self, int id, const ac_written_variable *variable) {
  if (variable->type == AC_WRITTEN_FRAMES)
    finish_field(self, id);
  else if (variable->strings)
    write_strings(self, id, variable->strings);
  else if (variable->numbers)
    WRITE(self, nc_put_var_double(self->file, id, variable->numbers));
  else
    write_computed(self, id, variable);
}

static void define_storage(writer *self, int id, const ac_written_variable *variable) {
  const ac_contents *contents = self->contents;
  bool is_framed = variable->type == AC_WRITTEN_FRAMES && self->supply;
  if (!is_framed && (!variable->rank || variable->dimensions[0] != contents->time)) {
    WRITE(self, nc_def_var_chunking(self->file, id, NC_CONTIGUOUS, NULL));
    return;
  }
  size_t chunk[AC_CONTENTS_MAX_RANK];
  for (int axis = 0; axis < variable->rank; axis++) {
    size_t size = (size_t)ac_contents_size(contents, variable, axis);
    if (is_framed)
      chunk[axis] = axis < variable->rank - self->supply->space_rank ? 1 : size;
    else
      chunk[axis] = AC_MIN(size, 512);
  }
  WRITE(self, nc_def_var_chunking(self->file, id, NC_CHUNKED, chunk));
  if (is_framed && self->supply->compressed) WRITE(self, nc_def_var_deflate(self->file, id, true, true, DEFLATE_LEVEL));
}

static void define_variable(writer *self, const ac_written_variable *variable) {
  static const nc_type types[] = {[AC_WRITTEN_FRAMES] = NC_FLOAT,
                                  [AC_WRITTEN_DOUBLE] = NC_DOUBLE,
                                  [AC_WRITTEN_INT] = NC_INT,
                                  [AC_WRITTEN_INT64] = NC_INT64,
                                  [AC_WRITTEN_STRING] = NC_STRING};
  int id = 0, dimensions[AC_CONTENTS_MAX_RANK] = {0};
  for (int axis = 0; axis < variable->rank; axis++) dimensions[axis] = self->dimensions[variable->dimensions[axis]];
  nc_type type = types[variable->type];
  WRITE(self, nc_def_var(self->file, variable->name, type, variable->rank, dimensions, &id));
  define_storage(self, id, variable);
  if (variable->has_missing) WRITE(self, nc_put_att_double(self->file, id, "_FillValue", type, 1, &(double){NAN}));
  write_attributes(self, id, variable->attributes);
}

static void write_all(writer *self) {
  const ac_contents *contents = self->contents;
  WRITE(self, nc_set_fill(self->file, NC_NOFILL, &(int){0}));
  write_attributes(self, NC_GLOBAL, contents->attributes);
  // A series' time is unlimited, since NCO joins files along no other dimension.
  for (int i = 0; i < contents->dimension_count; i++) {
    size_t size = i == contents->time ? NC_UNLIMITED : (size_t)contents->dimensions[i].size;
    WRITE(self, nc_def_dim(self->file, contents->dimensions[i].name, size, &self->dimensions[i]));
  }
  for (const ac_written_variable *variable = contents->first; variable; variable = variable->next)
    define_variable(self, variable);
  int id = 0; // the library numbers them in the order that they were defined in
  for (const ac_written_variable *variable = contents->first; variable; variable = variable->next)
    write_values(self, id++, variable);
}

// All but the fields' values. Returns the list of their names in the file.
static const ac_value *write_header(const char *path, const ac_contents *contents, const ac_chunk_supply *supply) {
  writer self = {.contents = contents, .supply = supply, .field_names = ac_value_list()};
  if (!self.field_names) return NULL;
  int status = ac_netcdf_overwrite(path, &self.file);
  if (status != NC_NOERR) return ac_fail("%s", nc_strerror(status));
  write_all(&self);
  status = nc_close(self.file);
  WRITE(&self, status);
  return self.status ? ac_fail("%s", nc_strerror(self.status)) : self.field_names;
}

static bool find_offsets(const char *path, const ac_contents *contents, const ac_value *names, int64_t *offsets) {
  hid_t file = ac_hdf5_open(path);
  if (file < 0) return ac_fail("%s", ac_error_message());
  int index = 0;
  for (const ac_written_variable *field = contents->first; field; field = field->next) {
    if (field->type != AC_WRITTEN_FRAMES) continue;
    haddr_t offset = H5Dget_offset(ac_hdf5_own(H5Dopen2(file, names->items[index++]->string, H5P_DEFAULT)));
    if (offset == HADDR_UNDEF) return ac_fail("netCDF gave %s no place in the file", field->name);
    offsets[field->number] = (int64_t)offset;
  }
  return true;
}

bool ac_netcdf_output_lay_out(const char *path, const ac_contents *contents, int64_t *offsets) {
  ac_scope scope = ac_scope_enter();
  ac_netcdf_begin();
  const ac_value *names = write_header(path, contents, NULL);
  bool written = ac_scope_finish(scope, names && find_offsets(path, contents, names, offsets));
  ac_netcdf_end();
  return written;
}

static bool copy_chunk(hid_t id, const ac_written_variable *field, const int64_t *corner,
                       const ac_chunk_supply *supply) {
  ac_stored_chunk chunk = {0};
  if (!supply->fetch(supply->context, field, corner, &chunk)) return false;
  hsize_t offset[AC_CONTENTS_MAX_RANK] = {0};
  for (int axis = 0; axis < field->rank; axis++) offset[axis] = (hsize_t)corner[axis];
  return H5Dwrite_chunk(id, H5P_DEFAULT, 0, offset, chunk.bytes, chunk.data) >= 0 || ac_fail("%s", ac_hdf5_reason());
}

static bool copy_field(hid_t id, const ac_contents *contents, const ac_written_variable *field,
                       const ac_chunk_supply *supply) {
  hsize_t sizes[AC_CONTENTS_MAX_RANK] = {0};
  for (int axis = 0; axis < field->rank; axis++) sizes[axis] = (hsize_t)ac_contents_size(contents, field, axis);
  if (id < 0 || H5Dset_extent(id, sizes) < 0) return ac_fail("%s", ac_hdf5_reason());
  int leading = field->rank - supply->space_rank;
  int64_t chunks = ac_contents_count(contents, field, 0) / ac_contents_count(contents, field, leading);
  for (int64_t i = 0; i < chunks; i++) {
    int64_t corner[AC_CONTENTS_MAX_RANK] = {0};
    unravel(contents, field, leading, i, corner);
    ac_scope scope = ac_scope_enter();
    if (!ac_scope_finish(scope, copy_chunk(id, field, corner, supply))) return false;
  }
  return true;
}

// netCDF has no call that takes a chunk as it is stored.
static bool copy_fields(const char *path, const ac_contents *contents, const ac_value *names,
                        const ac_chunk_supply *supply) {
  hid_t file = ac_hdf5_own(H5Fopen(path, H5F_ACC_RDWR, H5P_DEFAULT));
  if (file < 0) return ac_fail("%s", ac_hdf5_reason());
  int index = 0;
  for (const ac_written_variable *field = contents->first; field; field = field->next) {
    if (field->type != AC_WRITTEN_FRAMES) continue;
    ac_scope scope = ac_scope_enter();
    hid_t id = ac_hdf5_own(H5Dopen2(file, names->items[index++]->string, H5P_DEFAULT));
    if (!ac_scope_finish(scope, copy_field(id, contents, field, supply))) return false;
  }
  return H5Fflush(file, H5F_SCOPE_LOCAL) >= 0 || ac_fail("%s", ac_hdf5_reason());
}

bool ac_netcdf_output_write(const char *path, const ac_contents *contents, const ac_chunk_supply *supply) {
  ac_scope scope = ac_scope_enter();
  ac_netcdf_begin();
  const ac_value *names = write_header(path, contents, supply);
  bool written = ac_scope_finish(scope, names && copy_fields(path, contents, names, supply));
  ac_netcdf_end();
  return written;
}

bool ac_netcdf_output_compress(const float *values, int64_t count, ac_stored_chunk *chunk) {
  uLong plain_bytes = (uLong)count * sizeof *values, bytes = compressBound(plain_bytes);
  unsigned char *shuffled = ac_array_new(count, sizeof *values), *packed = ac_array_new((int64_t)bytes, 1);
  if (!shuffled || !packed) return false;
  const unsigned char *plain = (const unsigned char *)values;
  for (size_t byte = 0; byte < sizeof *values; byte++)
    for (size_t i = 0; i < (size_t)count; i++) shuffled[byte * (size_t)count + i] = plain[i * sizeof *values + byte];
  if (compress2(packed, &bytes, shuffled, plain_bytes, DEFLATE_LEVEL) != Z_OK) return ac_fail("out of memory");
  *chunk = (ac_stored_chunk){.data = packed, .bytes = bytes};
  return true;
}
