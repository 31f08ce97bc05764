// Recursive locks around libraries that are not thread-safe.
#ifndef AC_BASE_LOCK_H
#define AC_BASE_LOCK_H

typedef enum {
  AC_LOCK_FILES, // every HDF5 and netCDF call
  AC_LOCK_FFTW,  // making and destroying plans
} ac_library;

void ac_library_lock(ac_library library);
void ac_library_unlock(ac_library library);

#endif
