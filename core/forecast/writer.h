// Writing a NetCDF-4 file's dimensions, attributes and small variables. After the first failure nothing more is done,
// and `status` keeps it. Call these between ac_netcdf_begin and ac_netcdf_end.
#ifndef AC_FORECAST_WRITER_H
#define AC_FORECAST_WRITER_H

#include "core/grid/selection.h"
#include "core/readers/reader.h"
#include "core/store/netcdf.h"

typedef struct {
  int file, status;
  ac_value *taken; // a table of the names of dimensions and variables
} ac_writer;

#define AC_WRITE(writer, call) ((writer)->status = (writer)->status ? (writer)->status : (call))

// Whether `pointer` is there. If not, memory ran out, and the writer has failed.
static inline bool ac_writer_has(ac_writer *writer, const void *pointer) {
  if (!pointer) AC_WRITE(writer, NC_ENOMEM);
  return pointer != NULL;
}

// Takes a name if NetCDF allows it and it is free.
bool ac_writer_reserve(ac_writer *writer, const char *name);
// Takes that name or one like it, and returns it as a phrase.
const char *ac_writer_claim(ac_writer *writer, const char *name);

int ac_writer_dimension(ac_writer *writer, const char *name, int64_t size);
// A contiguous variable with a field's attributes. If the field has another name, `autocast_name` keeps that.
int ac_writer_variable(ac_writer *writer, const char *name, nc_type type, int rank, const int *dimensions,
                       ac_field field);
// Does nothing if the text is NULL or empty.
void ac_writer_text(ac_writer *writer, int variable, const char *attribute, const char *text);
// The dimension of the two ends of a cell or a period. `*dimension` is -1 until it is first asked for.
int ac_writer_ends(ac_writer *writer, int *dimension);

// written_grid.c: what places a forecast's points.
typedef struct {
  const ac_grid *grid; // in the order that it is written
  const char *names[AC_MAX_SPACE];
  // Set by ac_writer_grid.
  int dimensions[AC_MAX_SPACE];
  const char *coordinates, *mapping; // for a field's attributes; a space follows each of the coordinates
  int ends;                          // as for ac_writer_ends
} ac_written_grid;

void ac_writer_grid(ac_writer *writer, ac_written_grid *written);
// An upper bound on the bytes that it takes.
double ac_written_grid_bytes(const ac_grid *grid);

#endif
