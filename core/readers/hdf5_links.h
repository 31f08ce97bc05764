// The other files that an HDF5 or NetCDF-4 file takes values from.
#ifndef AC_READERS_HDF5_LINKS_H
#define AC_READERS_HDF5_LINKS_H

#include "core/base/value.h"

// A list of those behind its external links, virtual datasets and external storage, and behind theirs in turn. Where
// HDF5 might find a name in several places, all that exist are listed. Empty for a file of any other kind.
ac_value *ac_hdf5_files_behind(const char *path);

#endif
