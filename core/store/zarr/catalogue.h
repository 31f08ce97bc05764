// All the arrays of a Zarr store, and the two ways of presenting them.
#ifndef AC_STORE_ZARR_CATALOGUE_H
#define AC_STORE_ZARR_CATALOGUE_H

#include "core/store/zarr/array.h"

// An object.
typedef struct {
  ac_zarr_files *files;
  const char *path;
  json_object *attributes; // of the root
  ac_zarr_array **arrays;  // by name
  int count;
} ac_zarr_catalogue;

// From the consolidated metadata if there is any, as xarray does, and else from each array's own.
ac_zarr_catalogue *ac_zarr_catalogue_read(ac_zarr_files *files, const char *path);
// NULL, without an error, if there is none of that name.
ac_zarr_array *ac_zarr_catalogue_find(const ac_zarr_catalogue *catalogue, const char *name);
// As the method of a store.
void ac_zarr_catalogue_rest(const ac_zarr_catalogue *catalogue);

// As ac_zarr_open.
ac_store *ac_zarr_store_new(ac_zarr_files *files, const char *path);

bool ac_zarr_is_anemoi(const ac_zarr_catalogue *catalogue);
ac_store *ac_zarr_anemoi_store_new(ac_zarr_catalogue *catalogue);

#endif
