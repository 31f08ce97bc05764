#include "core/readers/paths.h"

#include <dirent.h>
#include <errno.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "core/base/file.h"
#include "core/base/log.h"

bool ac_path_is_folder(const char *path) {
  struct stat status;
  return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static const char *inside(const char *folder, const char *name) {
  return ac_phrase("%s%s%s", folder, ac_path_ends_with(folder, "/") ? "" : "/", name);
}

static ac_value *append_matches(ac_value *list, const char *pattern, ac_name_order order) {
  glob_t matches = {0};
  int status = glob(pattern, GLOB_NOSORT | GLOB_BRACE, NULL, &matches), first = list->count;
  for (size_t i = 0; !status && i < matches.gl_pathc; i++)
    if (!ac_path_ends_with(matches.gl_pathv[i], ".partial"))
      list = ac_value_append(list, ac_value_string(matches.gl_pathv[i]));
  globfree(&matches);
  if (list && list->count == first) return ac_refuse("data.path: no file matches %s; check the pattern", pattern);
  return ac_names_sort(list, first, order);
}

ac_value *ac_paths_expand(const ac_value *paths, ac_name_order order) {
  ac_value *list = ac_value_list();
  for (int i = 0; list && i < paths->count; i++) {
    const char *path = paths->items[i]->string;
    if (!ac_path_check_local(path)) return ac_explain("data.path");
    if (!(path = ac_path_expand_home(path))) return ac_explain("data.path");
    if (ac_path_exists(path))
      list = ac_value_append(list, ac_value_string(path));
    else if (strpbrk(path, "*?[{"))
      list = append_matches(list, path, order);
    else
      return ac_refuse("data.path: cannot read %s: %s; %s", path, strerror(errno), ac_path_advice(path));
  }
  return list;
}

ac_value *ac_folder_list(const char *folder, ac_name_order order) {
  DIR *stream = opendir(folder);
  if (!stream) return ac_refuse("cannot list %s: %s; check its permissions", folder, strerror(errno));
  ac_value *list = ac_value_list();
  for (const struct dirent *entry; list && (entry = readdir(stream));) {
    const char *path = inside(folder, entry->d_name);
    if (*entry->d_name != '.' && !ac_path_ends_with(path, ".partial"))
      list = ac_value_append(list, ac_value_string(path));
  }
  closedir(stream);
  return ac_names_sort(list, 0, order);
}

bool ac_folder_find_parts(const char *folder, const char *parts[AC_PARTS]) {
  static const struct {
    const char *name;
    ac_part part;
  } names[] = {{"train", AC_PART_TRAIN},
               {"valid", AC_PART_VALID},
               {"validation", AC_PART_VALID},
               {"val", AC_PART_VALID},
               {"test", AC_PART_TEST}};
  if (!ac_path_is_folder(inside(folder, "train"))) folder = inside(folder, "data");
  for (int part = 0; part < AC_PARTS; part++) parts[part] = NULL;
  for (int i = 0; i < AC_COUNT(names); i++) {
    const char *path = inside(folder, names[i].name);
    if (!parts[names[i].part] && ac_path_is_folder(path)) parts[names[i].part] = path;
  }
  return parts[AC_PART_TRAIN] != NULL;
}

typedef struct {
  dev_t device;
  ino_t node; // 0 if it cannot be told
} identity;

static identity *identify(const ac_value *files) {
  identity *all = ac_array_new(files->count, sizeof *all);
  for (int i = 0; all && i < files->count; i++) {
    struct stat status;
    if (stat(files->items[i]->string, &status) == 0)
      all[i] = (identity){.device = status.st_dev, .node = status.st_ino};
  }
  return all;
}

static int find_identity(const identity *all, int count, identity wanted) {
  for (int i = 0; wanted.node && i < count; i++)
    if (all[i].node == wanted.node && all[i].device == wanted.device) return i;
  return -1;
}

bool ac_paths_check_distinct(const ac_value *files) {
  const identity *all = identify(files);
  for (int i = 0; all && i < files->count; i++) {
    int earlier = find_identity(all, i, all[i]);
    if (earlier >= 0)
      return ac_refuse("data.path: %s and %s are the same file; name it once", files->items[earlier]->string,
                       files->items[i]->string);
  }
  return all != NULL;
}

bool ac_paths_find_shared(const ac_value *files, const ac_value *others, const char *shared[2]) {
  const identity *own = identify(files), *other = identify(others);
  shared[0] = shared[1] = NULL;
  for (int i = 0; own && other && !shared[0] && i < files->count; i++) {
    int found = find_identity(other, others->count, own[i]);
    if (found < 0) continue;
    shared[0] = files->items[i]->string;
    shared[1] = others->items[found]->string;
  }
  return own && other;
}

// A list that a shell or a script has sorted has f10 before f2, and nothing in the files would show it.
bool ac_paths_check_order(const ac_value *files, ac_name_order order) {
  for (int i = 1; i < files->count; i++)
    if (strcmp(files->items[i - 1]->string, files->items[i]->string) > 0) return true;
  ac_value *copy = ac_value_list_of((const ac_value *const *)files->items, files->count);
  const ac_value *counted = ac_names_sort(copy, 0, AC_NATURAL_ORDER);
  if (!counted) return false;
  int at = 0;
  while (at < files->count && counted->items[at] == files->items[at]) at++;
  if (at == files->count) return true;
  const char *early = files->items[at]->string, *late = counted->items[at]->string;
  if (order == AC_NATURAL_ORDER)
    return ac_refuse("data.path: %s is listed before %s, against their numbers; give a folder or a glob, list them "
                     "in the order of time, or if this is that order, set data.order = \"bytes\"",
                     early, late);
  ac_finding("data.order is \"bytes\", so %s comes before %s in time", early, late);
  return true;
}

char *ac_path_folder_above(const char *file, int levels) {
  const char *slash = strrchr(file, '/');
  const char *folder = ac_text("%.*s.", slash ? (int)(slash + 1 - file) : 0, file);
  if (!folder) return NULL;
  char *absolute = realpath(folder, NULL), *above = ac_text("%s", absolute ? absolute : folder);
  free(absolute);
  for (int i = 0; above && i < levels && strrchr(above, '/'); i++) *strrchr(above, '/') = 0;
  return above;
}
