#include "core/data/open.h"

#include <string.h>

#include "core/readers/paths.h"
#include "core/readers/reader.h"
#include "core/simulators/simulator.h"
#include "core/source/view.h"

static ac_source *open_parts(const char *const folders[AC_PARTS], const char *name, const ac_value *data) {
  ac_source *parts[AC_PARTS];
  int64_t sizes[AC_PARTS] = {0};
  ac_value *files = ac_value_list();
  int count = 0;
  for (int p = 0; p < AC_PARTS; p++) {
    if (!folders[p]) continue;
    ac_source *part = ac_reader_open(ac_value_append(ac_value_list(), ac_value_string(folders[p])), folders[p], data);
    if (!part) return NULL;
    for (int i = 0; i < part->files->count; i++) files = ac_value_append(files, part->files->items[i]);
    sizes[p] = part->trajectories;
    parts[count++] = part;
  }
  ac_source *source = ac_source_join(parts, count, data);
  if (!source) return NULL;
  memcpy(source->part_sizes, sizes, sizeof sizes);
  source->files = ac_hold(source, files);
  source->name = ac_hold(source, ac_text("%s", name));
  return source->files && source->name ? source : NULL;
}

static ac_source *open_paths(const ac_value *given, const ac_value *data) {
  const ac_value *paths = ac_paths_expand(given);
  if (!paths) return NULL;
  const char *name = given->count ? given->items[0]->string : "", *folders[AC_PARTS];
  if (given->count > 1) name = ac_phrase("%s and %d more", name, given->count - 1);
  if (paths->count == 1 && ac_folder_find_parts(paths->items[0]->string, folders))
    return open_parts(folders, name, data);
  return ac_reader_open(paths, name, data);
}

static ac_source *open_simulator(const ac_value *simulator, const ac_value *data) {
  return ac_reader_check_keys(NULL, data, "a simulator") ? ac_simulator_open(simulator) : NULL;
}

const ac_value *ac_source_expand_names(const ac_source *source, const ac_value *data) {
  static const char *const keys[] = {"fields", "forcings", "diagnostics"};
  if (!source->groups) return data;
  ac_value *copy = ac_value_merge(ac_value_table(), "", data);
  for (int k = 0; k < AC_COUNT(keys); k++) {
    const ac_value *given = ac_value_get(data, keys[k]);
    if (!given) continue;
    ac_value *names = ac_value_list(), *seen = ac_value_table();
    for (int i = 0; i < given->count; i++) {
      const char *name = given->items[i]->string;
      bool is_field = ac_names_find(AC_FIELD_NAMES(source->fields), name) >= 0;
      const ac_value *group = is_field ? NULL : ac_value_get(source->groups, name);
      for (int j = 0; j < (group ? group->count : 1); j++) {
        const ac_value *item = group ? group->items[j] : given->items[i];
        if (!ac_value_get(seen, item->string)) names = ac_value_append(names, item);
        if (!ac_value_set(seen, item->string, item)) return NULL;
      }
    }
    copy = ac_value_set(copy, keys[k], names);
  }
  const char *weights = ac_get_string(data, "weights");
  const ac_value *group = weights ? ac_value_get(source->groups, weights) : NULL;
  return group && group->count == 1 ? ac_value_set(copy, "weights", group->items[0]) : copy;
}

static bool check_requests(const ac_source *source, const ac_value *data) {
  if (!(data = ac_source_expand_names(source, data))) return false;
  int count = 0;
  const ac_request *requests = ac_data_requests(data, &count);
  ac_names fields = AC_FIELD_NAMES(source->fields), constants = AC_FIELD_NAMES(source->constants);
  for (int i = 0; i < count; i++) {
    const char *name = requests[i].name, *key = requests[i].key;
    bool weights = strcmp(key, "weights") == 0, constant = ac_names_find(constants, name) >= 0;
    if (ac_names_find(fields, name) >= 0 || (weights && constant)) continue;
    if (constant)
      return ac_refuse(
          "data.%s: \"%s\" does not vary in time in %s; remove it from the list, since constant fields are "
          "read anyway",
          key, name, source->name);
    const char **known = ac_array_new(fields.count + constants.count + 2, sizeof *known);
    if (!known) return false;
    int total = 0;
    for (int j = 0; j < fields.count; j++) known[total++] = ac_names_at(fields, j);
    for (int j = 0; weights && j < constants.count; j++) known[total++] = ac_names_at(constants, j);
    if (weights || strcmp(key, "forcings") == 0) {
      known[total++] = weights ? "none" : "time_of_day";
      known[total++] = weights ? "latitude" : "time_of_year";
    }
    return ac_refuse("data.%s: %s has no field \"%s\"; %s", key, source->name, name,
                     ac_names_suggest(AC_NAMES(known, total), name));
  }
  return requests != NULL;
}

ac_source *ac_source_open(const ac_value *data) {
  if (!data) return NULL;
  const ac_value *path = ac_value_get(data, "path"), *simulator = ac_value_get(data, "simulator");
  if (path && simulator) return ac_refuse("data.path and data.simulator are both set; remove one");
  if (!path && !simulator)
    return ac_refuse("data.path: missing; set it to a file, folder or glob, or set data.simulator");
  ac_scope scope = ac_scope_enter();
  ac_source *source = path ? open_paths(path, data) : open_simulator(simulator, data);
  return ac_scope_return(scope, source && check_requests(source, data) ? ac_source_view(source, data) : NULL);
}
