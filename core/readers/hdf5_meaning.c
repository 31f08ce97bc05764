// What an HDF5 file that is no NetCDF says of its arrays: CF's attributes, dimension scales, and ODIM's `what` groups.
#include <string.h>

#include "core/readers/hdf5_file.h"
#include "core/store/store.h"

// An attribute that is neither text nor numbers is left out.
static ac_value *copy_attribute(ac_value *table, const char *key, hid_t file, const char *object, const char *name) {
  if (!table || ac_value_get(table, key)) return table;
  const ac_value *list = ac_hdf5_attribute(file, object, name);
  if (!list) return ac_error_status() == AC_REFUSED ? table : NULL;
  return list->count ? ac_value_set(table, key, list) : table;
}

static bool is_odim(hid_t file) {
  if (!ac_hdf5_has(file, "what", H5I_GROUP)) return false;
  return strncmp(ac_attribute_text(ac_hdf5_attribute(file, "/", "Conventions")), "ODIM", 4) == 0 ||
         ac_hdf5_has(file, "dataset1", H5I_GROUP);
}

// The `what` beside an array goes before those of the groups above it.
static ac_value *add_odim(ac_value *table, hid_t file, const char *name) {
  static const char *const keys[][2] = {
      {"scale_factor", "gain"}, {"add_offset", "offset"}, {"missing_value", "nodata"}, {"long_name", "quantity"}};
  for (int length = (int)strlen(name); table && length >= 0; length--) {
    if (length && name[length - 1] != '/') continue;
    const char *group = ac_text("%.*swhat", length, name);
    if (!group) return NULL;
    if (!ac_hdf5_has(file, group, H5I_GROUP)) continue;
    for (int i = 0; i < AC_COUNT(keys); i++) table = copy_attribute(table, keys[i][0], file, group, keys[i][1]);
  }
  return table;
}

const ac_value *ac_hdf5_array_attributes(hid_t file, const char *name) {
  static const char *const names[] = {"_FillValue",    "missing_value", "valid_range", "valid_min", "valid_max",
                                      "scale_factor",  "add_offset",    "_Unsigned",   "units",     "long_name",
                                      "standard_name", "calendar",      "NAME"};
  ac_scope scope = ac_scope_enter();
  ac_value *table = ac_value_table();
  for (int i = 0; i < AC_COUNT(names); i++) table = copy_attribute(table, names[i], file, name, names[i]);
  table = copy_attribute(table, "units", file, name, "Units");
  table = copy_attribute(table, "_FillValue", file, name, "FillValue");
  table = copy_attribute(table, "_FillValue", file, name, "fill_value");
  if (table && is_odim(file)) table = add_odim(table, file, name);
  return ac_scope_return(scope, table);
}

const char *ac_hdf5_scale(hid_t file, const char *name, int axis) {
  if (H5Aexists_by_name(file, name, "DIMENSION_LIST", H5P_DEFAULT) <= 0) return "";
  ac_scope scope = ac_scope_enter();
  hid_t list = ac_hdf5_own(H5Aopen_by_name(file, name, "DIMENSION_LIST", H5P_DEFAULT, H5P_DEFAULT));
  hid_t space = ac_hdf5_own(H5Aget_space(list)), type = ac_hdf5_own(H5Tvlen_create(H5T_STD_REF_OBJ));
  hssize_t rank = H5Sget_simple_extent_npoints(space);
  hvl_t scales[H5S_MAX_RANK] = {0};
  char path[1024] = "";
  if (axis < rank && rank <= H5S_MAX_RANK && H5Aread(list, type, scales) >= 0) {
    hid_t scale = scales[axis].len ? ac_hdf5_own(H5Rdereference2(file, H5P_DEFAULT, H5R_OBJECT, scales[axis].p)) : -1;
    if (scale >= 0 && H5Iget_name(scale, path, sizeof path) >= (ssize_t)sizeof path) *path = '\0';
    for (int i = 0; i < rank; i++) H5free_memory(scales[i].p);
  }
  ac_scope_leave(scope);
  return ac_text("%s", path);
}

const char *ac_hdf5_date(hid_t file) {
  if (!is_odim(file)) return "";
  const char *day = ac_attribute_text(ac_hdf5_attribute(file, "what", "date"));
  const char *time = ac_attribute_text(ac_hdf5_attribute(file, "what", "time"));
  if (strlen(day) != 8 || strlen(time) != 6) return "";
  return ac_text("%.4s-%.2s-%.2sT%.2s:%.2s:%.2s", day, day + 4, day + 6, time, time + 2, time + 4);
}
