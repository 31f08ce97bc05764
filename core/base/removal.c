#include "core/base/removal.h"

#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

enum { OPEN_FOLDERS = 8 };

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *place) {
  (void)status;
  (void)kind;
  (void)place;
  return remove(path) == 0 || errno == ENOENT ? 0 : -1;
}

void ac_tree_discard(const char *path) { nftw(path, remove_one, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS); }

bool ac_tree_remove(const char *path) {
  ac_tree_discard(path);
  int cause = errno;
  struct stat status;
  return lstat(path, &status) != 0 || ac_fail("cannot remove %s: %s; remove it yourself", path, strerror(cause));
}
