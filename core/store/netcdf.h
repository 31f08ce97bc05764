// NetCDF files as stores, and what everything that calls the netCDF library shares. Messages leave the file's name to
// the caller.
#ifndef AC_STORE_NETCDF_H
#define AC_STORE_NETCDF_H

#include <netcdf.h>

#include "core/store/store.h"

// netcdf_store.c: the process keeps only so many files open, and opens the others again as they are needed. A file that
// has changed by then is refused.
ac_store *ac_netcdf_store_open(const char *path);

// netcdf_classic.c: refuses a classic, 64-bit offset or CDF-5 file that is shorter than its header says, which the
// library would pad with zeros. Passes files of other kinds.
bool ac_netcdf_check_length(const char *path);

// netcdf_open.c: every call of the library goes between these two, which nest.
void ac_netcdf_begin(void);
void ac_netcdf_end(void);
// nc_open to read, and nc_create of NetCDF-4 over a file that exists, for any path. They return the library's status,
// which is EBUSY if another program is writing the file.
int ac_netcdf_open(const char *path, int *id);
int ac_netcdf_overwrite(const char *path, int *id);
// Whether `status` is NC_NOERR; otherwise refuses with the library's reason.
bool ac_netcdf_check(int status);

#endif
