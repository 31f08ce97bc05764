// NumPy's .npy, versions 1 to 3, whether a file or a member of an .npz. Errors do not name the file.
#ifndef AC_STORE_TENSOR_FILES_NPY_H
#define AC_STORE_TENSOR_FILES_NPY_H

#include "core/store/tensor_files/elements.h"

typedef struct {
  ac_dtype dtype;
  bool big_endian;
  ac_shape shape;
  bool fortran_order;  // the first index runs fastest
  int64_t data_offset; // from the start of the .npy
} ac_npy_header;

// Reads the header of a .npy of `total_bytes`, and leaves `source` at the first element. Refuses pickled and
// non-numeric arrays, and any whose elements do not fill the rest exactly.
bool ac_npy_header_read(ac_byte_source source, int64_t total_bytes, ac_npy_header *header);
// The bytes that precede the elements of `x`, as an object. Refuses a dtype that NumPy lacks.
const char *ac_npy_header_make(const ac_tensor *x, int64_t *bytes);

// The whole array, dense and row-major.
ac_tensor *ac_npy_tensor_read(ac_byte_source source, int64_t total_bytes);

#endif
