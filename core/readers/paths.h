// From what `data.path` says to the files that it means.
#ifndef AC_READERS_PATHS_H
#define AC_READERS_PATHS_H

#include "core/base/natural_order.h"
#include "core/source/source.h"

// Expands `~` and globs in a list of paths, and returns the list of files and folders that they name; a glob's matches
// are put in `order`. Refuses URLs, and paths that name nothing.
ac_value *ac_paths_expand(const ac_value *paths, ac_name_order order);
// The paths of a folder's files and subfolders in that order, less hidden ones and unfinished drafts.
ac_value *ac_folder_list(const char *folder, ac_name_order order);
bool ac_path_is_folder(const char *path);
// The absolute path of the folder that is `levels` above the one in which a file is named.
char *ac_path_folder_above(const char *file, int levels);
// Whether `folder`, or `data` inside it, has a subfolder named train. If so, gives each part's folder or NULL.
bool ac_folder_find_parts(const char *folder, const char *parts[AC_PARTS]);
// Sets a path of each list that lead to the same file, or else NULLs.
bool ac_paths_find_shared(const ac_value *files, const ac_value *others, const char *shared[2]);
// For files that follow each other in time, and have no times: refuses a list that is in byte order against the
// numbers in its names, unless that order is asked for.
bool ac_paths_check_order(const ac_value *files, ac_name_order order);
// Refuses a list in which two paths lead to the same file.
bool ac_paths_check_distinct(const ac_value *files);

#endif
