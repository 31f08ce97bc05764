#include "core/data/open.h"

#include <string.h>

#include "core/data/cut.h"
#include "core/readers/paths.h"
#include "core/readers/reader.h"
#include "core/simulators/simulator.h"

// Copies are found once the frames are read.
static bool check_parts_apart(ac_source *const *parts, int count) {
  for (int p = 1; p < count; p++) {
    for (int earlier = 0; earlier < p; earlier++) {
      const char *shared[2];
      if (!ac_paths_find_shared(parts[earlier]->files, parts[p]->files, shared)) return false;
      if (shared[0])
        return ac_refuse("data.path: %s and %s are the same file, so the model would be judged on what it has seen; "
                         "give each part its own files, or set data.allow_seen = true",
                         shared[0], shared[1]);
    }
  }
  return true;
}

static ac_source *open_parts(const char *const folders[AC_PARTS], const char *name, const ac_request *request) {
  ac_source *parts[AC_PARTS];
  int64_t sizes[AC_PARTS] = {0};
  ac_value *files = ac_value_list();
  int count = 0;
  for (int p = 0; p < AC_PARTS; p++) {
    if (!folders[p]) continue;
    ac_source *part =
        ac_reader_open(ac_value_append(ac_value_list(), ac_value_string(folders[p])), folders[p], request);
    if (!part) return NULL;
    for (int i = 0; i < part->files->count; i++) files = ac_value_append(files, part->files->items[i]);
    sizes[p] = part->trajectories;
    parts[count++] = part;
  }
  if (!request->allows_seen && !check_parts_apart(parts, count)) return NULL;
  const ac_reader *reader = count ? ac_registry_find("reader", parts[0]->format) : NULL;
  ac_source *source =
      reader && reader->join ? reader->join(parts, count, request) : ac_source_join(parts, count, request);
  if (!source) return NULL;
  memcpy(source->part_sizes, sizes, sizeof sizes);
  source->files = ac_hold(source, files);
  source->name = ac_hold(source, ac_text("%s", name));
  return source->files && source->name ? source : NULL;
}

static ac_source *open_paths(const ac_value *given, const ac_request *request) {
  const ac_value *paths = ac_paths_expand(given, request->order);
  if (!paths) return NULL;
  const char *name = given->count ? given->items[0]->string : "", *folders[AC_PARTS];
  if (given->count > 1) name = ac_phrase("%s and %d more", name, given->count - 1);
  if (paths->count == 1 && ac_folder_find_parts(paths->items[0]->string, folders))
    return open_parts(folders, name, request);
  return ac_reader_open(paths, name, request);
}

static ac_source *open_simulator(const ac_value *simulator, const ac_request *request) {
  return ac_reader_check_keys(NULL, request, "a simulator") ? ac_simulator_open(simulator) : NULL;
}

// The name of a stored variable's channel, if it has just one; otherwise NULL.
static const ac_value *only_channel(const ac_source *source, const char *variable) {
  const ac_value *group = variable ? ac_value_get(source->groups, variable) : NULL;
  return group && group->count == 1 ? group->items[0] : NULL;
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
  const ac_value *weights = only_channel(source, ac_get_string(data, "weights"));
  if (weights) copy = ac_value_set(copy, "weights", weights);
  const ac_value *mask = ac_value_get(data, "mask"), *field = only_channel(source, ac_get_string(mask, "field"));
  if (field)
    copy = ac_value_set(copy, "mask", ac_value_set(ac_value_merge(ac_value_table(), "", mask), "field", field));
  return copy;
}

bool ac_data_is_auxiliary(const ac_value *data, const char *name) {
  const char *weights = ac_get_string(data, "weights"), *mask = ac_get_string(ac_value_get(data, "mask"), "field");
  return (weights && strcmp(weights, name) == 0) || (mask && strcmp(mask, name) == 0);
}

static void *refuse_unknown(const ac_source *source, ac_wanted wanted) {
  ac_names fields = AC_FIELD_NAMES(source->fields), constants = AC_FIELD_NAMES(source->constants);
  const char **known = ac_array_new(fields.count + constants.count + AC_WEIGHTS_KEYWORDS, sizeof *known);
  if (!known) return NULL;
  int count = 0;
  for (int i = 0; i < fields.count; i++) known[count++] = ac_names_at(fields, i);
  for (int i = 0; ac_wanted_is_auxiliary(wanted) && i < constants.count; i++)
    known[count++] = ac_names_at(constants, i);
  for (int i = 0; strcmp(wanted.key, "weights") == 0 && i < AC_WEIGHTS_KEYWORDS; i++)
    known[count++] = ac_weights_keywords[i];
  if (strcmp(wanted.key, "forcings") == 0) {
    known[count++] = "time_of_day";
    known[count++] = "time_of_year";
    known[count++] = "solar";
  }
  return ac_refuse("data.%s: %s has no field \"%s\"; %s", wanted.key, source->name, wanted.name,
                   ac_names_suggest(AC_NAMES(known, count), wanted.name));
}

static bool check_channel(const ac_source *source, ac_wanted wanted) {
  if (ac_names_find(AC_FIELD_NAMES(source->fields), wanted.name) >= 0) return true;
  if (ac_names_find(AC_FIELD_NAMES(source->constants), wanted.name) < 0) return refuse_unknown(source, wanted);
  if (ac_wanted_is_auxiliary(wanted)) return true;
  return ac_refuse("data.%s: \"%s\" does not vary in time in %s; remove it from the list, since constant fields are "
                   "read anyway",
                   wanted.key, wanted.name, source->name);
}

// The name of a stored variable stands for its channels, but weights and a mask are one channel.
static bool check_required(const ac_source *source, ac_wanted wanted) {
  const ac_value *group = ac_value_get(source->groups, wanted.name);
  bool is_field = ac_names_find(AC_FIELD_NAMES(source->fields), wanted.name) >= 0;
  bool is_single = ac_wanted_is_auxiliary(wanted);
  if (is_field || !group || (is_single && group->count > 1)) return check_channel(source, wanted);
  for (int i = 0; i < group->count; i++)
    if (!check_channel(source, (ac_wanted){.name = group->items[i]->string, .key = wanted.key})) return false;
  return true;
}

static ac_source *open_source(const ac_value *data, const ac_request *request) {
  const ac_value *path = ac_value_get(data, "path");
  const ac_value *simulator = ac_value_get(data, "simulator");
  if (path && simulator) return ac_refuse("data.path and data.simulator are both set; remove one");
  if (!path && !simulator)
    return ac_refuse("data.path: missing; set it to a file, folder or glob, or set data.simulator");

  ac_source *source = path ? open_paths(path, request) : open_simulator(simulator, request);
  if (!source) return NULL;
  for (int i = 0; i < request->required.count; i++)
    if (!check_required(source, request->required.items[i])) return NULL;
  return ac_source_cut(source, data, request);
}

ac_source *ac_source_open_request(const ac_value *data, const ac_request *request) {
  ac_scope scope = ac_scope_enter();
  return ac_scope_return(scope, data && request ? open_source(data, request) : NULL);
}

ac_source *ac_source_open(const ac_value *data) {
  ac_scope scope = ac_scope_enter();
  return ac_scope_return(scope, ac_source_open_request(data, ac_request_new(data)));
}
