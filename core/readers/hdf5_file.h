// What the readers of HDF5 layouts share. Call these between ac_hdf5_begin and ac_hdf5_end.
#ifndef AC_READERS_HDF5_FILE_H
#define AC_READERS_HDF5_FILE_H

#include "core/base/hdf5.h"
#include "core/readers/mapped.h"

// A dataset of an open file, by its path in it. The array needs no open file: at most 32 datasets are kept open for
// all arrays together. Refuses elements that are not real numbers, and filters that are not available.
ac_stored_array *ac_hdf5_array(hid_t file, const char *name);
// Opens a file as ac_hdf5_open does, but by a path that outlasts a change of the working folder.
hid_t ac_hdf5_open_for_arrays(const char *path);

// Whether a path leads to an object of this kind (H5I_DATASET or H5I_GROUP).
bool ac_hdf5_has(hid_t file, const char *name, H5I_type_t kind);
// The names in a group, in byte order.
ac_value *ac_hdf5_members(hid_t file, const char *group);
// An attribute of the named object as a list of strings or of numbers, which is empty if there is no such attribute.
ac_value *ac_hdf5_attribute(hid_t file, const char *object, const char *name);
// The values along an array's last axis, at the start of the others.
double *ac_hdf5_coordinates(ac_stored_array *array);
// The step between `count` times, to 5 digits; 0 if they are not evenly spaced.
double ac_even_step(const double *times, int64_t count);

// hdf5_meaning.c: the methods of ac_container that describe an array.
const ac_value *ac_hdf5_array_attributes(hid_t file, const char *name);
const char *ac_hdf5_scale(hid_t file, const char *name, int axis);
const char *ac_hdf5_date(hid_t file);

// undated.c: joins simulations, which keep a time step only if all have the same, and an axis's coordinates only if
// their domains are of one size.
ac_source *ac_join_undated(ac_source *const *sources, int count, const ac_request *request);

#endif
