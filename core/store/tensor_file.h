// Named tensors in files: HDF5, safetensors, .npy and .npz, and PyTorch's for reading. Reading recognises the format by
// content, executes nothing and gives tensors on the CPU. Writing goes by the path's ending, takes tensors of any
// layout on any device, and is atomic. Names are flat: "a/b" is dataset b of HDF5 group a, or item b of dictionary a.
#ifndef AC_STORE_TENSOR_FILE_H
#define AC_STORE_TENSOR_FILE_H

#include "core/tensor/tensor.h"

// With no name: a table of every tensor, or the one tensor of a file without names. With a tensor's name: that tensor.
// With a group's name ("a", where there is an "a/b"): a table of what lies under it, without that prefix.
ac_value *ac_tensors_read(const char *path, const char *name);
// The `_metadata` of a PyTorch file's state dictionary (see tensor_files/pickle.h). Any other file has an empty table.
const ac_value *ac_tensors_read_metadata(const char *path);
// `tensors` is a flat table. A .npy file takes exactly one.
bool ac_tensors_write(const char *path, const ac_value *tensors);

// HDF5 whatever the ending, with checksums on data and metadata. `attributes` (strings, integers and numbers, or NULL)
// go on the root group. Equal arguments give equal bytes.
bool ac_tensors_write_hdf5(const char *path, const ac_value *tensors, const ac_value *attributes);
// A table of the root group's scalar string and number attributes.
ac_value *ac_tensors_read_hdf5_attributes(const char *path);

#endif
