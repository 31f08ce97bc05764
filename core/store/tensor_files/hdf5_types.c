// HDF5 types to and from dtypes.
#include "core/store/tensor_files/hdf5_parts.h"

enum { FLOAT16_FRACTION = 10, BFLOAT16_FRACTION = 7 };

static hid_t integer_type(bool is_signed, size_t bytes) {
  hid_t type = ac_hdf5_own(H5Tcopy(is_signed ? H5T_STD_I64LE : H5T_STD_U64LE));
  return type >= 0 && H5Tset_size(type, bytes) >= 0 ? type : -1;
}

static hid_t narrow_float_type(size_t fraction_bits) {
  size_t exponent_bits = 15 - fraction_bits;
  hid_t type = ac_hdf5_own(H5Tcopy(H5T_IEEE_F32LE));
  bool made = type >= 0 && H5Tset_fields(type, 15, fraction_bits, exponent_bits, 0, fraction_bits) >= 0 &&
              H5Tset_size(type, 2) >= 0 && H5Tset_ebias(type, ((size_t)1 << (exponent_bits - 1)) - 1) >= 0;
  return made ? type : -1;
}

static hid_t bool_type(void) {
  hid_t type = ac_hdf5_own(H5Tenum_create(H5T_STD_I8LE));
  bool made =
      type >= 0 && H5Tenum_insert(type, "FALSE", &(int8_t){0}) >= 0 && H5Tenum_insert(type, "TRUE", &(int8_t){1}) >= 0;
  return made ? type : -1;
}

static hid_t complex_type(size_t bytes) {
  hid_t part = bytes == 8 ? H5T_IEEE_F32LE : H5T_IEEE_F64LE, type = ac_hdf5_own(H5Tcreate(H5T_COMPOUND, bytes));
  return type >= 0 && H5Tinsert(type, "r", 0, part) >= 0 && H5Tinsert(type, "i", bytes / 2, part) >= 0 ? type : -1;
}

hid_t ac_hdf5_type_of(ac_dtype dtype) {
  switch (dtype) {
  case AC_BOOL: return bool_type();
  case AC_FLOAT16: return narrow_float_type(FLOAT16_FRACTION);
  case AC_BFLOAT16: return narrow_float_type(BFLOAT16_FRACTION);
  case AC_FLOAT32: return H5T_IEEE_F32LE;
  case AC_FLOAT64: return H5T_IEEE_F64LE;
  case AC_COMPLEX64:
  case AC_COMPLEX128: return complex_type(ac_dtype_bytes(dtype));
  default: return integer_type(ac_dtype_kind(dtype) == 'i', ac_dtype_bytes(dtype));
  }
}

static bool is_complex(hid_t type) {
  if (H5Tget_class(type) != H5T_COMPOUND || H5Tget_nmembers(type) != 2) return false;
  if (H5Tget_member_index(type, "r") < 0 || H5Tget_member_index(type, "i") < 0) return false;
  return H5Tget_member_class(type, 0) == H5T_FLOAT && H5Tget_member_class(type, 1) == H5T_FLOAT;
}

bool ac_hdf5_is_numeric(hid_t type) {
  H5T_class_t kind = H5Tget_class(type);
  return kind == H5T_INTEGER || kind == H5T_FLOAT || kind == H5T_ENUM || is_complex(type);
}

// Files in HDF5's oldest format have no checksums, and its conversions trust a type's fields. So a type has a dtype
// only if they are sound.
static bool find_integer(hid_t type, ac_dtype *dtype) {
  size_t bytes = H5Tget_size(type), bits = H5Tget_precision(type);
  int offset = H5Tget_offset(type);
  bool sound = bytes <= 8 && bits && offset >= 0 && (size_t)offset + bits <= 8 * bytes;
  return sound && ac_dtype_find(H5Tget_sign(type) == H5T_SGN_NONE ? 'u' : 'i', bytes, dtype);
}

static bool find_float(hid_t type, ac_dtype *dtype) {
  static const ac_dtype known[] = {AC_FLOAT32, AC_FLOAT64, AC_FLOAT16, AC_BFLOAT16};
  hid_t little = ac_hdf5_own(H5Tcopy(type));
  if (little < 0 || H5Tset_order(little, H5T_ORDER_LE) < 0) return false;
  for (int i = 0; i < AC_COUNT(known); i++) {
    if (H5Tequal(little, ac_hdf5_type_of(known[i])) <= 0) continue;
    *dtype = known[i];
    return true;
  }
  return false;
}

static bool find_enum(hid_t type, ac_dtype *dtype) {
  if (!find_integer(ac_hdf5_own(H5Tget_super(type)), dtype)) return false;
  int8_t no = 1;
  bool is_bool = ac_dtype_bytes(*dtype) == 1 && H5Tget_nmembers(type) == 2 && H5Tget_member_index(type, "TRUE") >= 0 &&
                 H5Tenum_valueof(type, "FALSE", &no) >= 0 && no == 0;
  if (is_bool) *dtype = AC_BOOL;
  return true;
}

static bool find_complex(hid_t type, ac_dtype *dtype) {
  if (!is_complex(type) || H5Tget_size(type) > 64) return false;
  *dtype = AC_COMPLEX64;
  for (unsigned i = 0; i < 2; i++) {
    ac_dtype part;
    if (!find_float(ac_hdf5_own(H5Tget_member_type(type, i)), &part)) return false;
    if (H5Tget_member_offset(type, i) + ac_dtype_bytes(part) > H5Tget_size(type)) return false;
    if (part == AC_FLOAT64) *dtype = AC_COMPLEX128;
  }
  return true;
}

bool ac_hdf5_dtype_of(hid_t type, ac_dtype *dtype) {
  switch (H5Tget_class(type)) {
  case H5T_INTEGER: return find_integer(type, dtype);
  case H5T_FLOAT: return find_float(type, dtype);
  case H5T_ENUM: return find_enum(type, dtype);
  case H5T_COMPOUND: return find_complex(type, dtype);
  default: return false;
  }
}
