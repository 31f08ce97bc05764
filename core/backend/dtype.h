// Element types, of tensors and of arrays in files. Byte order is a property of a file, and no part of the type.
#ifndef AC_BACKEND_DTYPE_H
#define AC_BACKEND_DTYPE_H

#include "core/base/text.h"

typedef enum {
  // Those of tensors, in the order of promotion within each family.
  AC_BOOL,
  AC_UINT8,
  AC_INT16,
  AC_UINT16,
  AC_INT32,
  AC_INT64,
  AC_FLOAT16,
  AC_BFLOAT16,
  AC_FLOAT32,
  AC_FLOAT64,
  AC_COMPLEX64,
  AC_COMPLEX128,
  AC_TENSOR_DTYPES,
  // Those that only files have. They are widened as they are read, so no op or kernel meets them.
  AC_INT8 = AC_TENSOR_DTYPES,
  AC_UINT32,
  AC_UINT64,
  AC_DTYPES,
} ac_dtype;

const char *ac_dtype_name(ac_dtype dtype);
size_t ac_dtype_bytes(ac_dtype dtype);
// NumPy's letter for the family: b, i, u, f or c; and B for bfloat16.
char ac_dtype_kind(ac_dtype dtype);
// The type of that family and size. False, without an error, if there is none.
bool ac_dtype_find(char kind, size_t bytes, ac_dtype *dtype);
// The type of a tensor that holds such elements: int16 for int8, int64 for uint32 and uint64, and otherwise their own.
ac_dtype ac_dtype_in_tensor(ac_dtype dtype);
// Takes the name of a tensor's type.
bool ac_dtype_parse(const char *name, ac_dtype *dtype);
// The type of a result. A floating type wins over an integer one without widening, as in PyTorch.
ac_dtype ac_dtype_promote(ac_dtype a, ac_dtype b);

static inline bool ac_dtype_is_integer(ac_dtype dtype) { return dtype <= AC_INT64 || dtype >= AC_INT8; } // bool too
static inline bool ac_dtype_is_complex(ac_dtype dtype) { return dtype == AC_COMPLEX64 || dtype == AC_COMPLEX128; }
// The type of a complex number's parts; any other type is its own.
static inline ac_dtype ac_dtype_part(ac_dtype dtype) {
  return dtype == AC_COMPLEX64 ? AC_FLOAT32 : dtype == AC_COMPLEX128 ? AC_FLOAT64 : dtype;
}
// The real type that arithmetic on this type is done in.
static inline ac_dtype ac_dtype_real(ac_dtype dtype) {
  return ac_dtype_part(dtype) == AC_FLOAT64 ? AC_FLOAT64 : AC_FLOAT32;
}
static inline ac_dtype ac_dtype_complex(ac_dtype dtype) {
  return ac_dtype_real(dtype) == AC_FLOAT64 ? AC_COMPLEX128 : AC_COMPLEX64;
}

// Converts `count` real elements of tensors' types in host memory; steps are in elements. elements.h gives the rules.
void ac_convert(void *to, ac_dtype to_type, int64_t to_step, const void *from, ac_dtype from_type, int64_t from_step,
                int64_t count);

#endif
