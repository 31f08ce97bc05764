// Arrays that lie in a region of a file with any strides. Errors do not name the file.
#ifndef AC_STORE_TENSOR_FILES_STRIDED_H
#define AC_STORE_TENSOR_FILES_STRIDED_H

#include "core/store/stored_array.h"
#include "core/store/tensor_files/elements.h"
#include "core/store/tensor_files/region.h"

// Every element lies inside the region.
typedef struct {
  ac_region *region;
  ac_dtype dtype;
  bool big_endian;
  ac_shape shape;
  int64_t offset;               // in bytes
  int64_t strides[AC_MAX_AXES]; // in elements, never negative
} ac_strided;

// strided.c: reads a box that is not empty, as stored, to `out`, whose strides are `steps`. Adds to `*cost` the bytes
// that it read, and a page for each call.
bool ac_strided_read(const ac_strided *array, const int64_t *start, const int64_t *extent, const int64_t *steps,
                     void *out, double *cost);
// Dense strides for axes that are stored in `order`, slowest first; NULL for C order. Returns the count of elements.
int64_t ac_dense_strides(int rank, const int64_t *sizes, const int *order, int64_t *strides);
// The whole array on the CPU, dense and row-major.
ac_tensor *ac_strided_tensor(const ac_strided *array);

// strided_array.c: the array as part of a data set. Refuses complex elements. If the boxes that are asked for keep
// lying scattered over the file, it is copied once, in an order that suits them, to the temporary file.
ac_stored_array *ac_strided_array_new(const char *name, const ac_strided *array);

#endif
