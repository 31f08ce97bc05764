// NetCDF files that a test writes on the spot.
#ifndef AC_TESTS_MADE_NETCDF_H
#define AC_TESTS_MADE_NETCDF_H

#include <netcdf.h>

#include "tests/support/readings.h"

#define NC(call) ck_assert_int_eq((call), NC_NOERR)
#define DAYS "'units': 'days since 2000-01-01'"

// The group of "group/name", which is made if need be. `*name` loses that part.
static inline int group_of(int file, const char **name) {
  const char *slash = strchr(*name, '/');
  if (!slash) return file;
  const char *own = ac_text("%.*s", (int)(slash - *name), *name);
  *name = slash + 1;
  int group = -1;
  if (nc_inq_grp_ncid(file, own, &group) != NC_NOERR) NC(nc_def_grp(file, own, &group));
  return group;
}

// `json` is [dimensions, variables]: {name: length}, and {name: [dimensions, attributes]}. The attributes `first` and
// `step` (by default 0 and 1) give the values instead, and `type` a netCDF type other than double. With `row`, values
// rise by `step` along the last dimension, and by that from one row to the next.
static inline void make_file(const char *path, int mode, const char *json) {
  const ac_value *all = test_json("%s", json), *dimensions = all->items[0], *variables = all->items[1];
  int root, ids[8], id;
  NC(nc_create(path, mode, &root));
  for (int i = 0; i < dimensions->count; i++) {
    const char *name = dimensions->keys[i];
    int group = group_of(root, &name);
    NC(nc_def_dim(group, name, (size_t)dimensions->items[i]->integer, &id));
  }
  for (int v = 0; v < variables->count; v++) {
    const char *name = variables->keys[v];
    int file = group_of(root, &name);
    size_t width = 1;
    const ac_value *names = variables->items[v]->items[0], *attributes = variables->items[v]->items[1];
    nc_type type = ac_value_get(attributes, "type") ? (nc_type)ac_get_integer(attributes, "type") : NC_DOUBLE;
    int64_t total = 1;
    for (int i = 0; i < names->count; i++) {
      NC(nc_inq_dimid(file, names->items[i]->string, &ids[i]));
      NC(nc_inq_dimlen(file, ids[i], &width));
      total *= (int64_t)width;
    }
    nc_redef(file);
    NC(nc_def_var(file, name, type, names->count, ids, &id));
    for (int i = 0; i < attributes->count; i++) {
      const ac_value *value = attributes->items[i];
      NC(value->kind == AC_STRING ? nc_put_att_text(file, id, attributes->keys[i], strlen(value->string), value->string)
                                  : nc_put_att_double(file, id, attributes->keys[i], NC_DOUBLE, 1, &value->number));
    }
    NC(nc_enddef(file));
    double *values = ac_array_new(total, sizeof *values);
    double step = ac_value_get(attributes, "step") ? ac_get_number(attributes, "step") : 1;
    for (int64_t i = 0; i < total; i++) {
      int64_t row = ac_value_get(attributes, "row") ? i / (int64_t)width : 0;
      values[i] = ac_get_number(attributes, "first") + step * (double)(i - row * (int64_t)width) +
                  ac_get_number(attributes, "row") * (double)row;
    }
    if (type != NC_CHAR) NC(nc_put_var_double(file, id, values));
  }
  NC(nc_close(root));
}

static inline void make(const char *json) { make_file("a.nc", NC_CLOBBER, json); }

static inline ac_source *open_with(const char *keys) { return test_source_open(test_json("{'path': '.' %s}", keys)); }

// "fields; constants; axes; frames"
static inline const char *summary(const char *keys) {
  const ac_source *source = open_with(keys);
  OK(source);
  return ac_text("%s; %s; %s; %lld", ac_names_join(AC_FIELD_NAMES(source->fields)),
                 ac_names_join(AC_FIELD_NAMES(source->constants)),
                 ac_names_join(AC_NAMES(source->grid->axes, source->grid->rank)), (long long)source->lengths[0]);
}

#endif
