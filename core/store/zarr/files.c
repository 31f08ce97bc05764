// Open files, and the stores that are folders.
#include "core/store/zarr/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/file.h"
#include "core/base/log.h"
#include "core/store/zarr/zarr.h"

static const char *const MARKS[] = {"zarr.json", ".zgroup", ".zarray", ".zmetadata"};

bool ac_zarr_marks_node(const char *name) { return ac_names_find(AC_NAMES(MARKS, AC_COUNT(MARKS)), name) >= 0; }

bool ac_zarr_is_folder(const char *path) {
  for (int i = 0; i < AC_COUNT(MARKS); i++) {
    char mark[PATH_MAX];
    if (snprintf(mark, sizeof mark, "%s/%s", path, MARKS[i]) < (int)sizeof mark && ac_path_exists(mark)) return true;
  }
  return false;
}

bool ac_zarr_file_read(const ac_zarr_file *file, int64_t at, int64_t bytes, void *to) {
  if (at < 0 || bytes < 0 || bytes > file->bytes - at) return ac_refuse("it is cut short; " AC_ZARR_IF_DAMAGED);
  if (file->memory) {
    memcpy(to, file->memory + at, (size_t)bytes);
    return true;
  }
  return ac_read_at(file->descriptor, to, bytes, file->offset + at) ||
         ac_refuse("%s; " AC_ZARR_IF_DAMAGED, errno ? strerror(errno) : "it is cut short");
}

void ac_zarr_file_close(ac_zarr_file *file) {
  if (file->owns_descriptor) close(file->descriptor);
  ac_zarr_entry_release(file->entry);
  *file = (ac_zarr_file){0};
}

typedef struct {
  ac_zarr_files files;
  const char *root; // absolute, since the program may change its folder
} folder;

// An absent chunk stands for the fill value, so one that is only out of reach must not pass for absent.
static bool check_absent(const folder *self, char *path) {
  size_t root = strlen(self->root);
  for (char *end = path + strlen(path); end && (size_t)(end - path) > root; end = strrchr(path, '/')) {
    *end = '\0';
    struct stat status;
    if (lstat(path, &status) != 0) continue;
    return ac_path_exists(path) || ac_refuse("%s is a link that leads nowhere; fetch what it stands for", path);
  }
  return ac_path_exists(self->root) || ac_fail("the store was removed while it was in use; run the command again");
}

// Not through ac_input_open: a run is told of the store as a whole, and not of each of a million chunks.
static bool open_in_folder(ac_zarr_files *files, const char *key, ac_zarr_file *file) {
  const folder *self = (folder *)files;
  *file = (ac_zarr_file){0};
  char path[PATH_MAX];
  if (snprintf(path, sizeof path, "%s/%s", self->root, key) >= (int)sizeof path)
    return ac_refuse("its path is too long; move the store");
  int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  if (descriptor < 0 && errno == ENOENT) return check_absent(self, path);
  if (descriptor < 0) return ac_refuse("%s; check its permissions, and that the store is whole", strerror(errno));
  struct stat status;
  if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode)) {
    close(descriptor);
    return ac_refuse("it is not a regular file; " AC_ZARR_IF_DAMAGED);
  }
  *file =
      (ac_zarr_file){.is_present = true, .bytes = status.st_size, .descriptor = descriptor, .owns_descriptor = true};
  return true;
}

static ac_value *list_folder(ac_zarr_files *files, const char *group) {
  const char *path = ac_text("%s/%s", ((folder *)files)->root, group);
  if (!path) return NULL;
  DIR *stream = opendir(path);
  if (!stream) return ac_refuse("cannot list %s: %s; check its permissions", path, strerror(errno));
  ac_value *names = ac_value_list();
  for (const struct dirent *entry = readdir(stream); names && entry; entry = readdir(stream)) {
    struct stat status;
    if (*entry->d_name != '.' && fstatat(dirfd(stream), entry->d_name, &status, 0) == 0 && S_ISDIR(status.st_mode))
      names = ac_value_append(names, ac_value_string(entry->d_name));
  }
  closedir(stream);
  return names;
}

ac_zarr_files *ac_zarr_folder_open(const char *path) {
  char root[PATH_MAX];
  if (!realpath(path, root)) return ac_refuse("%s; %s", strerror(errno), ac_path_advice(path));
  ac_note_input(path);
  folder *self = ac_object_new(sizeof *self, NULL);
  if (!self) return NULL;
  self->files = (ac_zarr_files){.open = open_in_folder, .list = list_folder};
  self->root = ac_hold(self, ac_text("%s", root));
  return self->root ? &self->files : NULL;
}
