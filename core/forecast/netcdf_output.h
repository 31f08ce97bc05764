// Writing a description as NetCDF-4, over a file that exists. These fail with the bare reason. HDF5 cannot close a file
// once a write to it has failed, and then crashes when the program exits, so callers first make sure that there is
// room.
#ifndef AC_FORECAST_NETCDF_OUTPUT_H
#define AC_FORECAST_NETCDF_OUTPUT_H

#include "core/forecast/contents.h"

// Leaves each field as one contiguous block of native floats, whose place in the file goes to `offsets` by its number.
bool ac_netcdf_output_lay_out(const char *path, const ac_contents *contents, int64_t *offsets);

typedef struct {
  const void *data;
  size_t bytes;
} ac_stored_chunk;

// Where the fields' chunks come from. Each is one frame: all of a field's last `space_rank` dimensions.
typedef struct {
  int space_rank;
  bool compressed; // by ac_netcdf_output_compress; otherwise they are native floats
  // Called once for each, in a scope of its own. `corner` is its place along each of the field's dimensions.
  bool (*fetch)(void *context, const ac_written_variable *field, const int64_t *corner, ac_stored_chunk *chunk);
  void *context;
} ac_chunk_supply;

bool ac_netcdf_output_write(const char *path, const ac_contents *contents, const ac_chunk_supply *supply);
// What HDF5's filters shuffle and deflate make of a frame, which every reader of NetCDF-4 can undo. It is the scope's.
bool ac_netcdf_output_compress(const float *values, int64_t count, ac_stored_chunk *chunk);

#endif
