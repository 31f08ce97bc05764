// Writing a description as a Zarr store of version 2, which old and new readers alike open, in the way that xarray
// does.
#ifndef AC_FORECAST_ZARR_OUTPUT_H
#define AC_FORECAST_ZARR_OUTPUT_H

#include "core/forecast/netcdf_output.h"

// Writes the metadata and all variables but the fields. Those are to have a chunk for each frame, which is all of their
// last `space_rank` dimensions, in a folder of the field's name. Fails with the bare reason.
bool ac_zarr_output_write(const char *folder, const ac_contents *contents, int space_rank, bool compressed);
// The path of the chunk with these indices, in the folder of its variable.
const char *ac_zarr_output_chunk_path(const char *folder, const int64_t *indices, int rank);
// What Blosc makes of a frame, with its shuffle and zstd. It is the scope's.
bool ac_zarr_output_compress(const float *values, int64_t count, ac_stored_chunk *chunk);

#endif
