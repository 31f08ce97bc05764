// The source for files of plain arrays: axes as data.axes declares them, or the layout that the key `data` implies.
#include <string.h>

#include "core/base/file.h"
#include "core/base/yaml.h"
#include "core/readers/mapped.h"
#include "core/readers/paths.h"
#include "core/readers/reader.h"

enum { MOST_SHOWN = 12 };

const char *const ac_array_source_keys[] = {"axes", "channels", "files", "scale", "offset", "missing_value", NULL};

typedef struct {
  ac_container *(*open_container)(const char *path);
  bool maybe_frames; // there are several files, and data.files does not call them trajectories
  const char *statistics_path;
  const ac_value *field_names, *constant_names, *scalar_names; // from the files one folder up, or NULL
} settings;

typedef struct {
  int count, rank, meanings[AC_MAX_STORED_RANK];
  const char *space_names[AC_MAX_SPACE];
} declaration;

static const ac_value *list_names(ac_container *container) {
  if (!container->names && container->list) container->names = ac_hold(container, container->list(container));
  return container->names;
}

static bool has(ac_container *container, const char *name) {
  if (container->has) return container->has(container, name);
  for (int i = 0; i < container->names->count; i++)
    if (strcmp(container->names->items[i]->string, name) == 0) return true;
  return false;
}

static const char *last_part(const char *name) { return strrchr(name, '/') ? strrchr(name, '/') + 1 : name; }

static const char *label(const ac_stored_array *array) { return *array->name ? array->name : "the array"; }

static int axis_meaning(const declaration *d, int meaning) {
  for (int i = 0; i < d->count; i++)
    if (d->meanings[i] == meaning) return i;
  return -1;
}

static bool declare(const ac_value *axes, declaration *d) {
  static const char *const words[] = {"trajectory", "time", "channel"};
  static const int meanings[] = {AC_ON_TRAJECTORY, AC_ON_TIME, AC_ON_CHANNEL};
  *d = (declaration){0};
  for (int i = 0; i < axes->count && d->rank <= AC_MAX_SPACE; i++) {
    const char *name = axes->items[i]->string;
    int word = ac_names_find(AC_NAMES(words, AC_COUNT(words)), name);
    if (word < 0 && d->rank < AC_MAX_SPACE) d->space_names[d->rank] = name;
    d->meanings[d->count++] = word < 0 ? AC_ON_SPACE + d->rank++ : meanings[word];
  }
  return (d->rank >= 1 && d->rank <= AC_MAX_SPACE) ||
         ac_refuse("data.axes: expected 1 to %d space axes, such as \"y\" and \"x\", beside any of \"trajectory\", "
                   "\"time\" and \"channel\"; got %s",
                   AC_MAX_SPACE, ac_value_describe(axes));
}

static declaration without(declaration d, int meaning) {
  int at = axis_meaning(&d, meaning);
  if (at >= 0) memmove(d.meanings + at, d.meanings + at + 1, (size_t)(--d.count - at) * sizeof *d.meanings);
  return d;
}

static bool map(ac_container *container, ac_stored_array *array, const declaration *d, ac_mapping *mapping) {
  *mapping = (ac_mapping){.array = array};
  memcpy(mapping->meanings, d->meanings, sizeof d->meanings);
  if (!container->attributes) return true;
  mapping->attributes = container->attributes(container, array->name);
  return mapping->attributes != NULL;
}

static bool fits(const ac_source *source, const ac_stored_array *array, const declaration *d) {
  bool same = array->rank == d->count;
  for (int i = 0; same && i < d->count; i++) {
    int meaning = d->meanings[i];
    same = meaning == AC_ON_CHANNEL ||
           array->shape[i] == (meaning == AC_ON_TRAJECTORY ? source->trajectories
                               : meaning == AC_ON_TIME     ? source->lengths[0]
                                                           : source->grid->axes[meaning - AC_ON_SPACE].size);
  }
  return same;
}

// PyTorch's habit, [trajectory, time, channel, *space], shows as a third axis that is shorter than all after it.
static bool has_channels_first(const ac_stored_array *array) {
  bool shortest = array->rank == 5 || array->rank == 6;
  for (int i = 3; shortest && i < array->rank; i++) shortest = array->shape[2] < array->shape[i];
  return shortest;
}

static const char *example_axes(const ac_stored_array *array, const settings *s) {
  int rank = array->rank;
  if (has_channels_first(array))
    return ac_phrase("axes = { \"trajectory\", \"time\", \"channel\", %s\"y\", \"x\" }", rank == 6 ? "\"z\", " : "");
  if (rank == 2 && s->maybe_frames) return "axes = { \"y\", \"x\" }, files = \"time\"";
  static const char *const examples[] = {"\"x\"",
                                         "\"time\", \"x\"",
                                         "\"trajectory\", \"time\", \"x\"",
                                         "\"trajectory\", \"time\", \"y\", \"x\"",
                                         "\"trajectory\", \"time\", \"y\", \"x\", \"channel\"",
                                         "\"trajectory\", \"time\", \"z\", \"y\", \"x\", \"channel\""};
  return ac_phrase("axes = { %s }", examples[AC_MAX(1, AC_MIN(rank, AC_COUNT(examples))) - 1]);
}

static void *refuse_undeclared(const ac_stored_array *array, const settings *s) {
  return ac_refuse("%s has the shape %s, but the file does not say what its axes are; add a line such as %s "
                   "to data, with the names in the stored order",
                   label(array), ac_stored_array_describe(array), example_axes(array, s));
}

// Shows the arrays, and the lines that would read the largest.
static void *refuse_unchosen(ac_container *container, const ac_request *request, const settings *s,
                             const char *unknown) {
  const ac_value *names = list_names(container);
  const ac_stored_array *largest = NULL;
  const char *text = "";
  double most = -1;
  for (int i = 0, shown = 0; names && i < AC_MIN(names->count, 256); i++) {
    const ac_stored_array *array = container->open(container, names->items[i]->string);
    if (!array && ac_error_status() == AC_FAILED) return NULL;
    if (!array) continue;
    double size = 1;
    for (int j = 0; j < array->rank; j++) size *= (double)array->shape[j];
    if (size > most) most = size, largest = array;
    if (++shown <= MOST_SHOWN)
      text = ac_phrase("%s%s%s %s", text, shown > 1 ? ", " : "", array->name, ac_stored_array_describe(array));
    if (shown == MOST_SHOWN + 1) text = ac_phrase("%s and more", text);
  }
  if (!names || (!largest && names->count)) return NULL; // with the last array's reason
  if (!largest) return ac_refuse("it holds no arrays; set data.path to a file that does");
  const char *axes = request->axes ? "" : ac_phrase(", %s", example_axes(largest, s));
  return ac_refuse("%s; it holds %s. Add a line such as fields = { \"%s\" }%s to data%s",
                   unknown ? ac_phrase("it has no array \"%s\"", unknown) : "it does not say which array to read", text,
                   largest->name, axes, *axes ? ", with the axes in the stored order" : "");
}

// The array that a field's name stands for: by its whole name, its last part, or that with a channel's number.
static const char *find_array(ac_container *container, const char *name, bool search) {
  const char *mark = strrchr(name, '_');
  bool numbered = mark && mark[1] && !mark[1 + strspn(mark + 1, "0123456789")];
  const char *stem = numbered ? ac_phrase("%.*s", (int)(mark - name), name) : name;
  if (has(container, name)) return name;
  if (numbered && *stem && has(container, stem)) return stem;
  const ac_value *names = search ? list_names(container) : NULL;
  const char *found = NULL;
  for (int i = 0; names && i < names->count; i++) {
    const char *whole = names->items[i]->string;
    if (!*whole || (strcmp(last_part(whole), name) != 0 && strcmp(last_part(whole), stem) != 0)) continue;
    if (found) return NULL;
    found = whole;
  }
  return found;
}

static bool lists(const ac_value *list, const char *name, bool by_last_part) {
  for (int i = 0; i < list->count; i++)
    if (strcmp(by_last_part ? last_part(list->items[i]->string) : list->items[i]->string, name) == 0) return true;
  return false;
}

// The names of the arrays to read: those that the request names, after the obvious one if there is one.
static const ac_value *choose_arrays(ac_container *container, const ac_request *request, const settings *s) {
  ac_value *chosen = ac_value_list();
  const ac_wanted_fields *wanted[] = {&request->optional, &request->required};
  const char *unknown = NULL;
  bool state_found = false, conventional = has(container, "data");
  for (int list = 0; list < AC_COUNT(wanted); list++) {
    for (int i = 0; chosen && i < wanted[list]->count; i++) {
      ac_wanted field = wanted[list]->items[i];
      if (lists(chosen, field.name, true)) continue;
      const char *name = find_array(container, field.name, !conventional);
      if (!name && wanted[list] == &request->required && !unknown) unknown = field.name;
      state_found = state_found || (name && strcmp(field.key, "fields") == 0);
      if (name && !lists(chosen, name, false)) chosen = ac_value_append(chosen, ac_value_string(name));
    }
  }
  if (!chosen || state_found) return chosen;
  const ac_value *names = conventional ? NULL : list_names(container);
  if (!conventional && (!names || names->count != 1))
    return names ? refuse_unchosen(container, request, s, unknown) : NULL;
  const char *obvious = conventional ? "data" : names->items[0]->string;
  ac_value *all = AC_LIST_OF(ac_value_string(obvious));
  for (int i = 0; i < chosen->count; i++)
    if (strcmp(chosen->items[i]->string, obvious) != 0) all = ac_value_append(all, chosen->items[i]);
  return all;
}

static const ac_value *name_channels(const ac_mapping *mapping, const ac_value *given, const char *prefix) {
  int count = ac_mapping_channels(mapping);
  if (!given || !given->count) return ac_names_numbered(prefix, count);
  if (given->count == count) return given;
  return ac_refuse("%s has %d channels, but the YAML file one folder up names %d: %s; correct or remove that file",
                   mapping->array->name, count, given->count, ac_value_describe(given));
}

static bool add_extra(ac_source *source, ac_container *container, const ac_stored_array *frames, ac_mapped_kind kind,
                      const declaration *d, const ac_value *given) {
  bool scalars = kind == AC_AS_SCALARS;
  const char *name = scalars ? "constant_scalars" : "constant_fields";
  if (!has(container, name)) return true;
  ac_stored_array *array = container->open(container, name);
  if (!array) return false;
  if (!fits(source, array, d))
    return ac_refuse("%s has the shape %s, but data has %s; store it as %s", name, ac_stored_array_describe(array),
                     ac_stored_array_describe(frames),
                     scalars ? "[trajectory, scalar]" : "[trajectory, *space, field]");
  ac_mapping mapping;
  if (!map(container, array, d, &mapping)) return false;
  // Simulators may store other numbers than the parameters that were drawn, and these then stay unnamed.
  if (given && given->count != ac_mapping_channels(&mapping)) given = NULL;
  const ac_value *names = name_channels(&mapping, given, scalars ? "scalar" : "constant");
  return ac_mapped_add(source, kind, &mapping, names, NULL, NULL);
}

// The names of the fields, forcings and diagnostics that are asked for. A config's go before a model's.
static const ac_value *list_roles(const ac_request *request) {
  static const char *const keys[] = {"fields", "forcings", "diagnostics"};
  const ac_wanted_fields wanted[] = {request->optional, request->required};
  ac_value *names = ac_value_list();
  for (int k = 0; k < AC_COUNT(keys); k++) {
    for (int list = 0; list < AC_COUNT(wanted); list++) {
      for (int i = 0; names && i < wanted[list].count; i++) {
        ac_wanted field = wanted[list].items[i];
        if (strcmp(field.key, keys[k]) == 0 && !lists(names, field.name, false))
          names = ac_value_append(names, ac_value_string(field.name));
      }
    }
  }
  return names;
}

// A bare array has no names of its own, so it takes those that are asked for, if there is one for each channel.
static const ac_value *name_bare_channels(int count, const ac_request *request) {
  const ac_value *names = list_roles(request);
  if (!names) return NULL;
  bool are_new = !request->every_field;
  for (int i = 0; i < names->count; i++) are_new = are_new && strncmp(names->items[i]->string, "field_", 6) != 0;
  if (!are_new) return ac_names_numbered("field", count);
  if (names->count == count) return names;
  return ac_refuse("the array has %d channels, and no names to choose %s by; name them all, in the stored order, in "
                   "data.channels",
                   count, ac_value_describe(names));
}

static const ac_value *name_array(const ac_source *source, const ac_mapping *mapping, const ac_request *request,
                                  const settings *s) {
  const ac_stored_array *array = mapping->array;
  int count = ac_mapping_channels(mapping);
  if (request->channels && !source->fields.count) {
    if (request->channels->count == count) return request->channels;
    return ac_refuse("data.channels has %d names, but %s has %d channels; name each, in the stored order",
                     request->channels->count, label(array), count);
  }
  if (!*array->name) return name_bare_channels(count, request);
  if (strcmp(array->name, "data") == 0) return name_channels(mapping, s->field_names, "field");
  const char *name = last_part(array->name);
  if (ac_names_find(AC_FIELD_NAMES(source->fields), name) >= 0) name = array->name;
  return count == 1 ? AC_LIST_OF(ac_value_string(name)) : ac_names_numbered(name, count);
}

static bool add_array(ac_source *source, ac_container *container, ac_stored_array *array, const declaration *d,
                      const ac_request *request, const settings *s) {
  declaration fixed = without(*d, AC_ON_TIME), space = without(without(fixed, AC_ON_TRAJECTORY), AC_ON_CHANNEL);
  const declaration *own = fits(source, array, d)        ? d
                           : fits(source, array, &fixed) ? &fixed
                           : fits(source, array, &space) ? &space
                                                         : NULL;
  if (!own)
    return ac_refuse("%s has the shape %s, which does not fit that of the first field; leave it out of data",
                     label(array), ac_stored_array_describe(array));
  ac_mapping mapping;
  if (!map(container, array, own, &mapping)) return false;
  int count = ac_mapping_channels(&mapping);
  if (!count)
    return ac_refuse("%s has the shape %s and so is empty; finish writing the file", label(array),
                     ac_stored_array_describe(array));
  bool conventional = strcmp(array->name, "data") == 0;
  const ac_value *names = name_array(source, &mapping, request, s);
  if (!ac_mapped_add(source, own == d ? AC_AS_FIELDS : AC_AS_CONSTANTS, &mapping, names,
                     *array->name ? array->name : NULL, own == d ? request : NULL))
    return false;
  if (!conventional) return true;
  declaration scalars = fixed;
  for (int i = 0; i < d->rank; i++) scalars = without(scalars, AC_ON_SPACE + i);
  if (axis_meaning(d, AC_ON_CHANNEL) < 0)
    fixed.meanings[fixed.count++] = scalars.meanings[scalars.count++] = AC_ON_CHANNEL;
  return add_extra(source, container, array, AC_AS_CONSTANTS, &fixed, s->constant_names) &&
         add_extra(source, container, array, AC_AS_SCALARS, &scalars, s->scalar_names);
}

static bool find_axes(ac_container *container, const ac_stored_array *array, const ac_request *request,
                      const settings *s, declaration *d) {
  const ac_value *axes = request->axes;
  if (axes && axes->count != array->rank)
    return ac_refuse("data.axes names %d axes, but %s has the shape %s; name each axis, in the stored order",
                     axes->count, label(array), ac_stored_array_describe(array));
  if (axes) return declare(axes, d);
  // A file that has one date is one picture.
  const char *date = array->rank == 2 && container->date ? container->date(container) : "";
  if (!date) return false;
  *d = (declaration){.count = 2, .rank = 2, .meanings = {AC_ON_SPACE, AC_ON_SPACE + 1}, .space_names = {"y", "x"}};
  if (*date) return true;
  if (strcmp(array->name, "data") != 0 || array->rank < 4 || array->rank > 3 + AC_MAX_SPACE)
    return refuse_undeclared(array, s);
  *d = (declaration){.count = array->rank,
                     .rank = array->rank - 3,
                     .meanings = {AC_ON_TRAJECTORY, AC_ON_TIME},
                     .space_names = {"x", "y", "z"}};
  for (int i = 0; i < d->rank; i++) d->meanings[2 + i] = AC_ON_SPACE + i;
  d->meanings[d->count - 1] = AC_ON_CHANNEL;
  return true;
}

static ac_source *open_file(const char *path, const ac_request *request, const void *context) {
  const settings *s = context;
  ac_container *container = s->open_container(path);
  if (container && request->ignores_attributes) {
    container->attributes = NULL;
    container->scale = NULL;
    container->date = NULL;
  }
  const ac_value *names = container ? choose_arrays(container, request, s) : NULL;
  ac_stored_array *first = names ? container->open(container, names->items[0]->string) : NULL;
  declaration d = {0};
  if (!first || !find_axes(container, first, request, s, &d)) return NULL;
  int64_t sizes[AC_ON_CHANNEL + 1] = {1, 1};
  ac_axis axes[AC_MAX_SPACE];
  for (int i = 0; i < d.count; i++) sizes[d.meanings[i]] = first->shape[i];
  for (int i = 0; i < d.rank; i++) {
    axes[i] = (ac_axis){.field = {.name = d.space_names[i]}, .size = sizes[AC_ON_SPACE + i]};
    if (!ac_array_place_axis(container, first, axis_meaning(&d, AC_ON_SPACE + i), &axes[i])) return NULL;
  }
  ac_source *source = ac_mapped_new(path, sizes[AC_ON_TRAJECTORY], sizes[AC_ON_TIME], d.rank, axes);
  if (source && !request->undated && !ac_array_date_frames(container, first, axis_meaning(&d, AC_ON_TIME), source))
    return NULL;
  for (int i = 0; source && i < names->count; i++) {
    ac_stored_array *array = i ? container->open(container, names->items[i]->string) : first;
    if (!array || !add_array(source, container, array, &d, request, s)) return NULL;
  }
  source = ac_mapped_declare(source, request);
  if (!source || !s->statistics_path) return source;
  return (source->statistics_path = ac_hold(source, s->statistics_path)) ? source : NULL;
}

static bool check_names(const ac_value *names, const char *path, const char *key) {
  if (!names || (names->kind == AC_STRING && (!*names->string || strcmp(names->string, "null") == 0))) return true;
  ac_value *seen = ac_value_table();
  bool valid = names->kind == AC_LIST;
  for (int i = 0; valid && i < names->count; i++) {
    const ac_value *name = names->items[i];
    valid = name->kind == AC_STRING && *name->string && !ac_value_get(seen, name->string);
    if (valid && !ac_value_set(seen, name->string, name)) return false;
  }
  return valid || ac_refuse("%s: %s is not a list of different names; correct it", path, key);
}

// autosim describes a data set in two files beside the folders of its parts.
static bool read_descriptions(const char *file, settings *s) {
  const char *folder = ac_path_folder_above(file, 1);
  const char *statistics = folder ? ac_text("%s/stats.yml", folder) : NULL;
  const char *config = folder ? ac_text("%s/resolved_config.yaml", folder) : NULL;
  if (!statistics || !config) return false;
  if (ac_path_exists(statistics)) {
    const ac_value *all = ac_yaml_read(s->statistics_path = statistics);
    s->field_names = ac_value_get(all, "core_field_names");
    s->constant_names = ac_value_get(all, "constant_field_names");
    if (!all || !check_names(s->field_names, statistics, "core_field_names") ||
        !check_names(s->constant_names, statistics, "constant_field_names"))
      return false;
  }
  if (!ac_path_exists(config)) return true;
  const ac_value *all = ac_yaml_read(config);
  s->scalar_names = ac_yaml_keys(ac_value_get(ac_value_get(all, "simulator"), "parameters_range"));
  return all;
}

ac_source *ac_array_source_open(const ac_value *files, const ac_request *request,
                                ac_container *(*open_container)(const char *path)) {
  const ac_value *axes = request->axes;
  const char *order = request->files, *first = files->items[0]->string;
  bool in_time = order && strcmp(order, "time") == 0;
  settings s = {.open_container = open_container, .maybe_frames = files->count > 1 && (!order || in_time)};
  declaration d;
  if ((axes && !declare(axes, &d)) || !read_descriptions(first, &s)) return NULL;
  ac_source **sources = ac_sources_open_each(files, request, &s, open_file);
  if (!sources) return NULL;
  // Dated pictures can only follow each other.
  if (!order && sources[0]->times && sources[0]->lengths[0] == 1) in_time = true;
  if (axes && axis_meaning(&d, AC_ON_TIME) < 0 && !in_time)
    return ac_refuse("%s: data.axes has no \"time\"; name that axis, or add files = \"time\" if each file is one frame",
                     first);
  if (axes && axis_meaning(&d, AC_ON_TRAJECTORY) < 0 && files->count > 1 && !order && !in_time)
    return ac_refuse("%s is one of %d files, which do not say how they belong together; add files = \"trajectory\" to "
                     "data if each is a trajectory, or files = \"time\" if each continues the one before",
                     first, files->count);
  if (in_time && !sources[0]->times && !ac_paths_check_order(files, request->order)) return NULL;
  return files->count == 1 ? sources[0] : (in_time ? ac_source_chain : ac_source_join)(sources, files->count, request);
}
