// A 64-bit checksum, kept in an attribute.
#include <string.h>

#include "core/store/tensor_files/hdf5_parts.h"

// Each step is one to one in both arguments, so a change within one word always shows.
static uint64_t mix(uint64_t sum, uint64_t word) {
  sum = (sum ^ word) * 0x9e3779b97f4a7c15u;
  return sum ^ sum >> 32;
}

uint64_t ac_checksum_add(uint64_t sum, const void *data, size_t bytes) {
  const char *at = data;
  uint64_t word = 0, last = 0;
  for (sum = mix(sum, bytes); bytes >= sizeof word; at += sizeof word, bytes -= sizeof word) {
    memcpy(&word, at, sizeof word);
    sum = mix(sum, word);
  }
  if (bytes) memcpy(&last, at, bytes);
  return mix(sum, last);
}

bool ac_checksum_write(hid_t object, uint64_t sum) {
  hid_t space = ac_hdf5_own(H5Screate(H5S_SCALAR));
  hid_t attribute =
      ac_hdf5_own(H5Acreate2(object, AC_CHECKSUM_ATTRIBUTE, H5T_STD_U64LE, space, H5P_DEFAULT, H5P_DEFAULT));
  return (attribute >= 0 && H5Awrite(attribute, H5T_NATIVE_UINT64, &sum) >= 0) || ac_hdf5_fail();
}

bool ac_checksum_verify(hid_t object, const void *data, size_t bytes) {
  htri_t present = H5Aexists(object, AC_CHECKSUM_ATTRIBUTE);
  if (!present) return true;
  hid_t attribute = present < 0 ? -1 : ac_hdf5_own(H5Aopen(object, AC_CHECKSUM_ATTRIBUTE, H5P_DEFAULT));
  if (attribute < 0) return ac_hdf5_refuse();
  uint64_t sum = 0;
  bool readable = H5Sget_simple_extent_npoints(ac_hdf5_own(H5Aget_space(attribute))) == 1 &&
                  H5Aread(attribute, H5T_NATIVE_UINT64, &sum) >= 0;
  return (readable && sum == ac_checksum_add(0, data, bytes)) ||
         ac_refuse("its checksum does not match; " AC_IF_DAMAGED
                   ", and if it was edited on purpose, delete its attribute " AC_CHECKSUM_ATTRIBUTE);
}
