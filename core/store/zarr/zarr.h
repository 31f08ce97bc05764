// Zarr 2 and 3 as a store, from a folder or a zip. One that anemoi-datasets made is presented as CF variables.
#ifndef AC_STORE_ZARR_ZARR_H
#define AC_STORE_ZARR_ZARR_H

#include "core/store/store.h"

// Whether the path is a folder with a group's or an array's metadata in it.
bool ac_zarr_is_folder(const char *path);
// Whether the file is a zip of such a folder, or of its contents.
bool ac_zarr_is_zip(const char *path);

// Reads all the metadata, and no chunk of a field. Errors do not name the store.
ac_store *ac_zarr_open(const char *path);

#endif
