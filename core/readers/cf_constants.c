// Constant fields that several files have, which should then be the same in all.
#include <string.h>

#include "core/base/log.h"
#include "core/readers/cf.h"

static int64_t count_members(const ac_cf_channel *channel) {
  const ac_cf_variable *variable = channel->variable;
  return variable->member < 0 ? 1 : (int64_t)variable->sizes[variable->member];
}

// [members, *grid]
static const float *read_constant(const ac_cf_file *file, const ac_cf_channel *channel) {
  int64_t points = ac_grid_points(file->grid), members = count_members(channel);
  float *values = ac_array_new(members * points, sizeof *values);
  for (int64_t member = 0; values && member < members; member++)
    if (!ac_cf_read(file, channel, member, 0, 1, values + member * points, 1)) return ac_explain("%s", file->path);
  return values;
}

// Each file may be packed in its own way.
static double rounding_of(const ac_cf_channel *channel) {
  const ac_packing *packing = &channel->packing;
  return ac_dtype_is_integer(packing->type) && packing->scale != 1 ? fabs(packing->scale) : 0;
}

static bool compare(const ac_cf_channel *first, const float *values, const ac_cf_file *file,
                    const ac_cf_channel *channel, bool *differs) {
  *differs = count_members(first) != count_members(channel);
  if (*differs) return true;
  ac_scope scope = ac_scope_enter();
  const float *own = read_constant(file, channel);
  int64_t count = own ? ac_grid_points(file->grid) * count_members(channel) : 0;
  double rounding = rounding_of(first) + rounding_of(channel);
  *differs = !ac_values_agree(values, own, count, rounding);
  return ac_scope_finish(scope, own != NULL);
}

static ac_cf_channel *find_constant(const ac_cf_file *file, const char *name) {
  int at = ac_names_find(AC_FIELD_NAMES(file->constants), name);
  return at < 0 ? NULL : &file->constants.items[at];
}

static bool is_used(const ac_request *request, const char *name) {
  return !request->for_model || ac_wanted_has(request->required, name) || ac_wanted_has(request->optional, name);
}

static bool make_field(ac_cf_file *const *files, int count, const char *name) {
  for (int f = 0; f < count; f++) {
    ac_cf_channels *constants = &files[f]->constants;
    ac_cf_channel *channel = find_constant(files[f], name);
    if (!channel) continue;
    if (!ac_cf_append_channel(files[f], &files[f]->fields, *channel)) return false;
    constants->count--;
    memmove(channel, channel + 1, (size_t)(constants->items + constants->count - channel) * sizeof *channel);
  }
  return true;
}

// For each of the first file's constants, a file in which it differs, or 0. Each file is opened just once.
static const int *find_differences(ac_cf_file *const *files, int count, const ac_request *request) {
  ac_cf_channels own = files[0]->constants;
  int *culprits = ac_array_new(own.count, sizeof *culprits);
  const float **values = ac_array_new(own.count, sizeof *values);
  if (!culprits || !values) return NULL;
  for (int f = 1; f < count; f++) {
    for (int c = 0; c < own.count; c++) {
      const char *name = own.items[c].field.name;
      const ac_cf_channel *channel = find_constant(files[f], name);
      if (!channel || culprits[c] || !is_used(request, name)) continue;
      if (request->takes_first_constants && !ac_request_names(request, "forcings", name)) continue;
      if (!values[c]) values[c] = read_constant(files[0], &own.items[c]);
      bool differs = false;
      if (!values[c] || !compare(&own.items[c], values[c], files[f], channel, &differs)) return NULL;
      if (differs) culprits[c] = f;
    }
    ac_store_rest(files[f]->store);
  }
  ac_store_rest(files[0]->store);
  return culprits;
}

static bool settle(ac_cf_file *const *files, int count, const ac_request *request) {
  const int *culprits = find_differences(files, count, request);
  if (!culprits) return false;
  for (int c = files[0]->constants.count - 1; c >= 0; c--) {
    const char *name = files[0]->constants.items[c].field.name;
    if (ac_request_names(request, "forcings", name) && (culprits[c] || request->for_model)) {
      if (!make_field(files, count, name)) return false;
    } else if (culprits[c]) {
      return ac_refuse("%s has no time axis, but differs between %s and %s; name it in data.forcings to follow the "
                       "files, set data.constants = \"first\" to take the earliest, or if these are different runs, "
                       "set data.files = \"trajectory\"",
                       name, files[0]->path, files[culprits[c]]->path);
    }
  }
  return true;
}

bool ac_cf_settle_constants(ac_cf_file *const *files, int count, const ac_request *request) {
  if (!files[0]->fields.count || !files[0]->constants.count) return true;
  ac_scope scope = ac_scope_enter();
  return ac_scope_finish(scope, settle(files, count, request));
}

bool ac_cf_compare_constants(ac_cf_file *first, ac_cf_file *other, const ac_request *request) {
  if (request->takes_first_constants || !first->constants.count || !other->constants.count) return true;
  ac_scope scope = ac_scope_enter();
  const int *culprits = find_differences((ac_cf_file *[]){first, other}, 2, request);
  for (int c = 0; culprits && c < first->constants.count; c++)
    if (culprits[c])
      ac_finding("the constant field %s differs between %s and %s, and only the former's is used",
                 first->constants.items[c].field.name, first->path, other->path);
  return ac_scope_finish(scope, culprits != NULL);
}
