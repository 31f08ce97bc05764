// Planes that each lie in a file of their own. No file has two writers, so this is safe on any file system, and a kill
// can spoil only those that no saved progress vouches for. The unfinished forecast is a folder, which holds `chunks`,
// with a folder for each variable, and at the end the NetCDF file or files, as `whole`. For Zarr, `chunks` is the
// store.
#ifndef AC_FORECAST_CHUNK_PLANES_H
#define AC_FORECAST_CHUNK_PLANES_H

#include "core/forecast/netcdf_output.h"
#include "core/forecast/planes.h"

enum { AC_LEDGER_BYTES = AC_LEDGER_OWN }; // of the chunks

typedef struct {
  ac_planes base;
  const char *chunks, *whole;
  const ac_value *folders; // a list, by variable
} ac_chunk_planes;

const char *ac_chunk_path(const ac_chunk_planes *planes, ac_plane plane);
// The bytes of that file, which are the scope's. False, with the reason in errno, if it cannot be read.
bool ac_chunk_read(const char *path, ac_stored_chunk *chunk);

// chunk_assembly.c: copies the chunks into `whole`. If the disk has room for both they stay, so that this can be
// stopped and done again. Otherwise each is removed as it is copied.
bool ac_chunks_assemble(ac_chunk_planes *planes);

#endif
