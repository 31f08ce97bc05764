// Scalar attributes of an HDF5 file's root group.
#include <string.h>

#include "core/store/tensor_file.h"
#include "core/store/tensor_files/hdf5_parts.h"

// An object header, whose checksum covers what it holds, takes messages of up to 64 kB: a value, its name and its type.
enum { LONGEST_IN_HEADER = 60000 };

// The names and values of the strings, each with its closing zero, for the checksum.
static const char *join_strings(const ac_value *attributes, size_t *bytes) {
  *bytes = 0;
  for (int i = 0; i < attributes->count; i++)
    if (attributes->items[i]->string) *bytes += strlen(attributes->keys[i]) + strlen(attributes->items[i]->string) + 2;
  char *joined = ac_array_new((int64_t)*bytes, 1), *at = joined;
  for (int i = 0; joined && i < attributes->count; i++)
    if (attributes->items[i]->string)
      at = stpcpy(stpcpy(at, attributes->keys[i]) + 1, attributes->items[i]->string) + 1;
  return joined;
}

// Of fixed length, because HDF5 keeps variable-length strings in a heap that has no checksum.
static hid_t string_type(const char *string) {
  hid_t type = ac_hdf5_own(H5Tcopy(H5T_C_S1));
  return type >= 0 && H5Tset_size(type, strlen(string) + 1) >= 0 && H5Tset_cset(type, H5T_CSET_UTF8) >= 0 ? type : -1;
}

static bool write_attribute(hid_t file, const char *name, const ac_value *value) {
  if (strcmp(name, AC_CHECKSUM_ATTRIBUTE) == 0)
    return ac_refuse("the attribute name \"%s\" is reserved; rename it", name);
  hid_t type = H5T_IEEE_F64LE;
  const void *data = &value->number;
  if (value->kind == AC_INTEGER) type = H5T_STD_I64LE, data = &value->integer;
  if (value->kind == AC_STRING) type = string_type(value->string), data = value->string;
  hid_t space = ac_hdf5_own(H5Screate(H5S_SCALAR)), creation = ac_hdf5_own(H5Pcreate(H5P_ATTRIBUTE_CREATE));
  if (H5Pset_char_encoding(creation, H5T_CSET_UTF8) < 0) return ac_hdf5_fail();
  hid_t attribute = ac_hdf5_own(H5Acreate2(file, name, type, space, creation, H5P_DEFAULT));
  return (attribute >= 0 && H5Awrite(attribute, type, data) >= 0) || ac_hdf5_fail();
}

bool ac_hdf5_attributes_write(hid_t file, const ac_value *attributes) {
  bool overflows = false;
  for (int i = 0; i < attributes->count; i++) {
    const ac_value *value = attributes->items[i];
    ac_scope scope = ac_scope_enter();
    if (!ac_scope_finish(scope, write_attribute(file, attributes->keys[i], value))) return false;
    overflows = overflows || (value->string && strlen(value->string) > LONGEST_IN_HEADER);
  }
  if (!overflows) return true;
  size_t bytes = 0;
  const char *joined = join_strings(attributes, &bytes);
  return joined && ac_checksum_write(file, ac_checksum_add(0, joined, bytes));
}

static ac_value *read_string(hid_t attribute, hid_t type) {
  if (H5Tis_variable_str(type) > 0) {
    char *text = NULL;
    if (H5Aread(attribute, type, &text) < 0) return ac_hdf5_refuse();
    ac_value *value = ac_value_string(text ? text : "");
    H5free_memory(text);
    return value;
  }
  size_t length = H5Tget_size(type);
  char *text = ac_array_new((int64_t)length + 1, 1);
  if (!text) return NULL;
  if (H5Aread(attribute, type, text) < 0) return ac_hdf5_refuse();
  if (H5Tget_strpad(type) == H5T_STR_SPACEPAD)
    while (length && text[length - 1] == ' ') text[--length] = '\0';
  return ac_value_string(text);
}

static ac_value *read_number(hid_t attribute, ac_dtype dtype) {
  if (!ac_dtype_is_integer(dtype)) {
    double number = 0;
    return H5Aread(attribute, H5T_NATIVE_DOUBLE, &number) >= 0 ? ac_value_number(number) : ac_hdf5_refuse();
  }
  int64_t integer = 0;
  bool is_unsigned = ac_dtype_kind(dtype) == 'u';
  if (H5Aread(attribute, is_unsigned ? H5T_NATIVE_UINT64 : H5T_NATIVE_INT64, &integer) < 0) return ac_hdf5_refuse();
  return is_unsigned && integer < 0 ? ac_value_number((double)(uint64_t)integer) : ac_value_integer(integer);
}

static bool read_attribute(hid_t file, const char *name, ac_value *table) {
  hid_t attribute = ac_hdf5_own(H5Aopen(file, name, H5P_DEFAULT));
  hid_t type = attribute < 0 ? -1 : ac_hdf5_own(H5Aget_type(attribute));
  hid_t space = type < 0 ? -1 : ac_hdf5_own(H5Aget_space(attribute));
  if (space < 0) return ac_hdf5_refuse();
  // netCDF stores a scalar as an array of one.
  if (H5Sget_simple_extent_npoints(space) != 1) return true;
  if (H5Tget_class(type) == H5T_STRING) return ac_value_set(table, name, read_string(attribute, type));
  ac_dtype dtype;
  if (!ac_hdf5_dtype_of(type, &dtype) || ac_dtype_is_complex(dtype)) return true;
  return ac_value_set(table, name, read_number(attribute, dtype));
}

static herr_t note_name(hid_t file, const char *name, const H5A_info_t *info, void *names) {
  (void)file, (void)info;
  return strcmp(name, AC_CHECKSUM_ATTRIBUTE) == 0 || ac_value_append(names, ac_value_string(name)) ? 0 : -1;
}

static ac_value *read_attributes(hid_t file) {
  ac_value *names = ac_value_list(), *table = ac_value_table();
  if (!names || !table) return NULL;
  if (H5Aiterate2(file, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, note_name, names) < 0) return ac_hdf5_refuse();
  for (int i = 0; i < names->count; i++) {
    ac_scope scope = ac_scope_enter();
    if (!ac_scope_finish(scope, read_attribute(file, names->items[i]->string, table)))
      return ac_explain("the attribute \"%s\"", names->items[i]->string);
  }
  size_t bytes = 0;
  const char *joined = join_strings(table, &bytes);
  return joined && ac_checksum_verify(file, joined, bytes) ? table : NULL;
}

ac_value *ac_tensors_read_hdf5_attributes(const char *path) {
  ac_scope scope = ac_scope_enter();
  ac_hdf5_begin();
  hid_t file = ac_hdf5_open(path);
  ac_value *table = file < 0 ? NULL : read_attributes(file);
  if (file >= 0 && !table) ac_error_add_context("cannot read %s", path);
  ac_hdf5_end();
  return ac_scope_return(scope, table);
}
