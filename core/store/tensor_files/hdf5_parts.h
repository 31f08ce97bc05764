// What the HDF5 reader and writer share. Call these between ac_hdf5_begin and ac_hdf5_end; ids belong to the scope.
#ifndef AC_STORE_TENSOR_FILES_HDF5_PARTS_H
#define AC_STORE_TENSOR_FILES_HDF5_PARTS_H

#include "core/base/hdf5.h"
#include "core/store/tensor_files/formats.h"

// Each records why the last HDF5 call failed, and yields NULL.
#define ac_hdf5_refuse() ac_refuse("%s; " AC_IF_DAMAGED, ac_hdf5_reason())
#define ac_hdf5_fail() ac_fail("HDF5 failed: %s", ac_hdf5_reason())

// Types, with h5py's conventions for bool, complex numbers and float16 (hdf5_types.c). Negative on failure.
hid_t ac_hdf5_type_of(ac_dtype dtype);
bool ac_hdf5_is_numeric(hid_t type);
// The dtype to read a stored type as. False, without an error, if it has none, as a numeric one may.
bool ac_hdf5_dtype_of(hid_t type, ac_dtype *dtype);

// HDF5's own checksums leave two gaps, which an attribute of this name closes (hdf5_checksum.c). The index of a
// dataset's chunks has none, and a wrong address there that leads to zeros passes Fletcher's check. Nor has an
// attribute that is too large for its object's header.
#define AC_CHECKSUM_ATTRIBUTE "autocast_checksum"
// Start with a `sum` of 0.
uint64_t ac_checksum_add(uint64_t sum, const void *data, size_t bytes);
bool ac_checksum_write(hid_t object, uint64_t sum);
// Passes if the object has no such attribute.
bool ac_checksum_verify(hid_t object, const void *data, size_t bytes);

// Attributes of the root group (hdf5_attributes.c).
bool ac_hdf5_attributes_write(hid_t file, const ac_value *attributes);

// A file that HDF5 writes to an open descriptor (hdf5_sink.c). HDF5 cannot close a file once a write has failed, and
// version 1.10 then crashes at exit, so it is never told: the first failure is noted here, and later writes are
// dropped.
typedef struct {
  int descriptor;
  int failure;   // an errno, or 0
  bool remember; // keep what is written in memory too; only that can be read back
} ac_hdf5_sink;
// Sets up a file access list. `sink` must outlive the file.
bool ac_hdf5_sink_use(hid_t access, ac_hdf5_sink *sink);

#endif
