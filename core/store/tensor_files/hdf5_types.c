// HDF5 types to and from elements.
#include "core/store/tensor_files/hdf5_parts.h"

enum { FLOAT16_FRACTION = 10, BFLOAT16_FRACTION = 7 };

static hid_t integer_type(bool is_signed, int bytes) {
  hid_t type = ac_hdf5_own(H5Tcopy(is_signed ? H5T_STD_I64LE : H5T_STD_U64LE));
  return type >= 0 && H5Tset_size(type, (size_t)bytes) >= 0 ? type : -1;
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

hid_t ac_hdf5_type_of(ac_element element) {
  switch (element.kind) {
  case 'b': return bool_type();
  case 'i':
  case 'u': return integer_type(element.kind == 'i', element.bytes);
  case 'c': return complex_type((size_t)element.bytes);
  case 'B': return narrow_float_type(BFLOAT16_FRACTION);
  default:
    if (element.bytes == 2) return narrow_float_type(FLOAT16_FRACTION);
    return element.bytes == 4 ? H5T_IEEE_F32LE : H5T_IEEE_F64LE;
  }
}

// Files in HDF5's oldest format have no checksums, and its conversions trust a type's fields. So a type is used only
// if they are sound; otherwise the size is 0, which no dtype has.
static ac_element integer_element(hid_t type) {
  size_t bytes = H5Tget_size(type), bits = H5Tget_precision(type);
  int offset = H5Tget_offset(type);
  bool sound = bytes <= 8 && bits && offset >= 0 && (size_t)offset + bits <= 8 * bytes;
  return (ac_element){.kind = H5Tget_sign(type) == H5T_SGN_NONE ? 'u' : 'i', .bytes = sound ? (int)bytes : 0};
}

static ac_element float_element(hid_t type) {
  static const ac_element known[] = {
      {.kind = 'f', .bytes = 4}, {.kind = 'f', .bytes = 8}, {.kind = 'f', .bytes = 2}, {.kind = 'B', .bytes = 2}};
  hid_t little = ac_hdf5_own(H5Tcopy(type));
  if (little >= 0 && H5Tset_order(little, H5T_ORDER_LE) >= 0)
    for (int i = 0; i < AC_COUNT(known); i++)
      if (H5Tequal(little, ac_hdf5_type_of(known[i])) > 0) return known[i];
  return (ac_element){.kind = 'f', .bytes = 0};
}

static ac_element enum_element(hid_t type) {
  ac_element element = integer_element(ac_hdf5_own(H5Tget_super(type)));
  int8_t no = 1;
  bool is_bool = element.bytes == 1 && H5Tget_nmembers(type) == 2 && H5Tget_member_index(type, "TRUE") >= 0 &&
                 H5Tenum_valueof(type, "FALSE", &no) >= 0 && no == 0;
  return is_bool ? (ac_element){.kind = 'b', .bytes = 1} : element;
}

static ac_element compound_element(hid_t type) {
  if (H5Tget_nmembers(type) != 2 || H5Tget_member_index(type, "r") < 0 || H5Tget_member_index(type, "i") < 0)
    return (ac_element){0};
  int widest = 4;
  bool sound = H5Tget_size(type) <= 64;
  for (unsigned i = 0; i < 2; i++) {
    if (H5Tget_member_class(type, i) != H5T_FLOAT) return (ac_element){0};
    int bytes = float_element(ac_hdf5_own(H5Tget_member_type(type, i))).bytes;
    sound = sound && bytes && H5Tget_member_offset(type, i) + (size_t)bytes <= H5Tget_size(type);
    widest = AC_MAX(widest, bytes);
  }
  return (ac_element){.kind = 'c', .bytes = sound ? 2 * widest : 0};
}

ac_element ac_hdf5_element_of(hid_t type) {
  switch (H5Tget_class(type)) {
  case H5T_INTEGER: return integer_element(type);
  case H5T_FLOAT: return float_element(type);
  case H5T_ENUM: return enum_element(type);
  case H5T_COMPOUND: return compound_element(type);
  default: return (ac_element){0};
  }
}
