#include "core/readers/paths.h"

#include <dirent.h>
#include <errno.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "core/base/file.h"

bool ac_path_is_folder(const char *path) {
  struct stat status;
  return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static const char *inside(const char *folder, const char *name) {
  return ac_phrase("%s%s%s", folder, ac_path_ends_with(folder, "/") ? "" : "/", name);
}

// The order must not follow the locale, since it numbers the trajectories.
static int compare_strings(const void *a, const void *b) {
  return strcmp((*(const ac_value *const *)a)->string, (*(const ac_value *const *)b)->string);
}

static ac_value *sort_from(ac_value *list, int first) {
  if (list && list->count > first)
    qsort(list->items + first, (size_t)(list->count - first), sizeof *list->items, compare_strings);
  return list;
}

static ac_value *append_matches(ac_value *list, const char *pattern) {
  glob_t matches = {0};
  int status = glob(pattern, GLOB_NOSORT | GLOB_BRACE, NULL, &matches), first = list->count;
  for (size_t i = 0; !status && i < matches.gl_pathc; i++)
    if (!ac_path_ends_with(matches.gl_pathv[i], ".partial"))
      list = ac_value_append(list, ac_value_string(matches.gl_pathv[i]));
  globfree(&matches);
  if (list && list->count == first) return ac_refuse("data.path: no file matches %s; check the pattern", pattern);
  return sort_from(list, first);
}

ac_value *ac_paths_expand(const ac_value *paths) {
  ac_value *list = ac_value_list();
  for (int i = 0; list && i < paths->count; i++) {
    const char *path = paths->items[i]->string;
    if (!ac_path_check_local(path)) return ac_explain("data.path");
    if (!(path = ac_path_expand_home(path))) return ac_explain("data.path");
    if (ac_path_exists(path))
      list = ac_value_append(list, ac_value_string(path));
    else if (strpbrk(path, "*?[{"))
      list = append_matches(list, path);
    else
      return ac_refuse("data.path: cannot read %s: %s; %s", path, strerror(errno), ac_path_advice(path));
  }
  return list;
}

ac_value *ac_folder_list(const char *folder) {
  DIR *stream = opendir(folder);
  if (!stream) return ac_refuse("cannot list %s: %s; check its permissions", folder, strerror(errno));
  ac_value *list = ac_value_list();
  for (const struct dirent *entry; list && (entry = readdir(stream));) {
    const char *path = inside(folder, entry->d_name);
    if (*entry->d_name != '.' && !ac_path_ends_with(path, ".partial") && !ac_path_is_folder(path))
      list = ac_value_append(list, ac_value_string(path));
  }
  closedir(stream);
  return sort_from(list, 0);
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

bool ac_paths_check_distinct(const ac_value *files) {
  struct identity {
    dev_t device;
    ino_t node;
  } *seen = ac_array_new(files->count, sizeof *seen);
  for (int i = 0; seen && i < files->count; i++) {
    struct stat status;
    if (stat(files->items[i]->string, &status) != 0 || !status.st_ino) continue;
    seen[i] = (struct identity){status.st_dev, status.st_ino};
    for (int j = 0; j < i; j++)
      if (seen[j].node == seen[i].node && seen[j].device == seen[i].device)
        return ac_refuse("data.path: %s and %s are the same file; name it once", files->items[j]->string,
                         files->items[i]->string);
  }
  return seen != NULL;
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
