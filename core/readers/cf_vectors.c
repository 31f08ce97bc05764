// Pairs eastward fields with northward ones, by their usual names or their standard names.
#include <string.h>

#include "core/readers/cf.h"

// ERA5's, CMIP's and NCEP's. A height or a level may follow.
static const char *const usual_names[][2] = {
    {"u", "v"},
    {"U", "V"},
    {"u10n", "v10n"},
    {"10u", "10v"},
    {"100u", "100v"},
    {"ua", "va"},
    {"uas", "vas"},
    {"uo", "vo"},
    {"uwnd", "vwnd"},
    {"ust", "vst"},
    {"ewss", "nsss"},
    {"iews", "inss"},
    {"viwve", "viwvn"},
    {"tauu", "tauv"},
    {"u_component_of_wind", "v_component_of_wind"},
    {"10m_u_component_of_wind", "10m_v_component_of_wind"},
};
static const char *const directions[][2] = {{"eastward", "northward"}, {"x_wind", "y_wind"}, {"_x_", "_y_"}};

// Whether `north` is `east` with one word of the pair, at `at`, replaced by the other.
static bool is_counterpart(const char *east, const char *north, size_t at, const char *const pair[2]) {
  size_t east_end = at + strlen(pair[0]), north_end = at + strlen(pair[1]);
  return strncmp(east, north, at) == 0 && strncmp(east + at, pair[0], east_end - at) == 0 &&
         strncmp(north + at, pair[1], north_end - at) == 0 && strcmp(east + east_end, north + north_end) == 0;
}

static const char *level_of(const char *name) { return name + strcspn(name, "0123456789"); }

static bool are_pair(const ac_field *east, const ac_field *north) {
  if (strcmp(east->units, north->units) != 0) return false;
  for (int i = 0; i < AC_COUNT(usual_names); i++) {
    if (!is_counterpart(east->name, north->name, 0, usual_names[i])) continue;
    const char *rest = east->name + strlen(usual_names[i][0]);
    if (!rest[strspn(rest, "0123456789_.")]) return true;
  }
  for (int i = 0; i < AC_COUNT(directions); i++) {
    const char *word = strstr(east->standard_name, directions[i][0]);
    if (word && strcmp(level_of(east->name), level_of(north->name)) == 0 &&
        is_counterpart(east->standard_name, north->standard_name, (size_t)(word - east->standard_name), directions[i]))
      return true;
  }
  return false;
}

static ac_value *append_pairs(ac_value *vectors, ac_fields fields) {
  bool *taken = ac_array_new(fields.count, sizeof *taken);
  if (!taken) return NULL;
  for (int east = 0; east < fields.count; east++) {
    for (int north = 0; !taken[east] && north < fields.count; north++) {
      if (taken[north] || !are_pair(&fields.items[east], &fields.items[north])) continue;
      taken[east] = taken[north] = true;
      vectors = ac_value_append(
          vectors, AC_LIST_OF(ac_value_string(fields.items[north].name), ac_value_string(fields.items[east].name)));
    }
  }
  return vectors;
}

bool ac_cf_find_vectors(ac_source *source) {
  const ac_axis *first = &source->grid->axes[0];
  // On other grids it is not known which way the axes point.
  if (source->grid->rank != 2 || !(first->kind == AC_AXIS_LATITUDE || strcmp(first->field.name, "y") == 0)) return true;
  const ac_value *vectors = append_pairs(append_pairs(ac_value_list(), source->fields), source->constants);
  return vectors && (!vectors->count || (source->vectors = ac_hold(source, vectors)));
}
