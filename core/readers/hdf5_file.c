// The structure of an HDF5 file: members, attributes and coordinates.
#include "core/readers/hdf5_file.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_MEMBERS = 1 << 20, MOST_ATTRIBUTE_BYTES = 1 << 24 };

hid_t ac_hdf5_open_for_arrays(const char *path) {
  char *absolute = realpath(path, NULL);
  hid_t file = ac_hdf5_open(absolute ? absolute : path);
  free(absolute);
  return file;
}

bool ac_hdf5_has(hid_t file, const char *name, H5I_type_t kind) {
  if (!*name || H5Lexists(file, name, H5P_DEFAULT) <= 0) return false;
  hid_t object = H5Oopen(file, name, H5P_DEFAULT);
  if (object < 0) return true; // damaged or dangling: opening it will say so, where passing over it would not
  bool same = H5Iget_type(object) == kind;
  H5Oclose(object);
  return same;
}

static void *unreadable(const char *what, const char *name) {
  return ac_refuse("cannot read %s%s: %s; if the file is damaged, copy or make it again", what, name, ac_hdf5_reason());
}

static herr_t add_member(hid_t group, const char *name, const H5L_info_t *link, void *names) {
  (void)group, (void)link;
  if (((ac_value *)names)->count < MOST_MEMBERS) return !ac_value_append(names, ac_value_string(name));
  ac_error_set(AC_REFUSED, "a group has more than %d members; divide it among several files", MOST_MEMBERS);
  return 1;
}

ac_value *ac_hdf5_members(hid_t file, const char *group) {
  ac_value *names = ac_value_list();
  herr_t result =
      names ? H5Literate_by_name(file, group, H5_INDEX_NAME, H5_ITER_INC, NULL, add_member, names, H5P_DEFAULT) : 1;
  return result < 0 ? unreadable("the group ", group) : result ? NULL : names;
}

static ac_value *read_strings(hid_t attribute, hid_t type, int64_t count, const char *name) {
  bool variable = H5Tis_variable_str(type) > 0;
  size_t size = variable ? sizeof(char *) : H5Tget_size(type) + 1;
  hid_t memory = ac_hdf5_own(H5Tcopy(H5T_C_S1));
  void *stored = memory < 0 ? NULL : ac_array_new(count, size);
  if (!stored) return NULL;
  if (H5Tset_size(memory, variable ? H5T_VARIABLE : size) < 0 || H5Tset_cset(memory, H5Tget_cset(type)) < 0 ||
      H5Aread(attribute, memory, stored) < 0)
    return unreadable("the attribute ", name);
  ac_value *list = ac_value_list();
  for (int64_t i = 0; i < count; i++) {
    char *text = variable ? ((char **)stored)[i] : (char *)stored + (size_t)i * size;
    list = ac_value_append(list, ac_value_string(text ? text : ""));
    if (variable) H5free_memory(text);
  }
  return list;
}

static ac_value *read_attribute(hid_t file, const char *object, const char *name) {
  htri_t exists = H5Aexists_by_name(file, object, name, H5P_DEFAULT);
  if (!exists) return ac_value_list();
  hid_t attribute = exists < 0 ? -1 : H5Aopen_by_name(file, object, name, H5P_DEFAULT, H5P_DEFAULT);
  if (attribute < 0) return unreadable("the attributes of ", object);
  if (ac_hdf5_own(attribute) < 0) return NULL;
  hid_t type = ac_hdf5_own(H5Aget_type(attribute)), space = ac_hdf5_own(H5Aget_space(attribute));
  if (type < 0 || space < 0) return NULL;
  int64_t count = H5Sget_simple_extent_npoints(space);
  if (count <= 0) return ac_value_list();
  if (count > AC_MAX_CHANNELS || (double)count * (double)H5Tget_size(type) > MOST_ATTRIBUTE_BYTES)
    return ac_refuse("the attribute %s has more than %d items or 16 MB; shorten it", name, AC_MAX_CHANNELS);
  if (H5Tget_class(type) == H5T_STRING) return read_strings(attribute, type, count, name);
  double *numbers = ac_array_new(count, sizeof *numbers);
  if (!numbers) return NULL;
  if (H5Aread(attribute, H5T_NATIVE_DOUBLE, numbers) < 0) return unreadable("the attribute ", name);
  ac_value *list = ac_value_list();
  for (int64_t i = 0; i < count; i++) {
    bool is_integer = H5Tget_class(type) == H5T_INTEGER && fabs(numbers[i]) < 0x1p63;
    list = ac_value_append(list, is_integer ? ac_value_integer((int64_t)numbers[i]) : ac_value_number(numbers[i]));
  }
  return list;
}

ac_value *ac_hdf5_attribute(hid_t file, const char *object, const char *name) {
  ac_scope scope = ac_scope_enter();
  return ac_scope_return(scope, object ? read_attribute(file, object, name) : NULL);
}

double *ac_hdf5_coordinates(ac_stored_array *array) {
  if (!array) return NULL;
  int64_t start[AC_MAX_STORED_RANK] = {0}, extent[AC_MAX_STORED_RANK];
  int64_t count = array->rank ? array->shape[array->rank - 1] : 0;
  for (int i = 0; i < array->rank; i++) {
    extent[i] = i == array->rank - 1 ? count : 1;
    if (!array->shape[i]) count = 0;
  }
  if (count < 1 || count > AC_MAX_AXIS)
    return ac_refuse("the coordinate %s has the shape %s; store it as a list of 1 to 2^26 numbers", array->name,
                     ac_stored_array_describe(array));
  double *values = ac_array_new(count, sizeof *values);
  if (!values) return NULL;
  if (array->type == AC_FLOAT64) return array->read(array, start, extent, values) ? values : NULL;
  float *narrow = ac_array_new(count, sizeof *narrow);
  if (!narrow || !ac_stored_array_read(array, NULL, start, extent, narrow)) return NULL;
  for (int64_t i = 0; i < count; i++) values[i] = narrow[i];
  return values;
}

double ac_even_step(const double *times, int64_t count) {
  double step = count > 1 ? (times[count - 1] - times[0]) / (double)(count - 1) : 0;
  if (!(step > 0) || isinf(step)) return 0;
  for (int64_t i = 1; i < count; i++)
    if (!(fabs(times[i] - times[i - 1] - step) <= 1e-2 * step)) return 0;
  char digits[32];
  snprintf(digits, sizeof digits, "%.5g", step); // times in single precision blur the rest
  return strtod(digits, NULL);
}
