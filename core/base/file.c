#include "core/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/log.h"

static void destroy_draft(void *object) {
  ac_draft *draft = object;
  if (draft->stream) fclose(draft->stream);
  if (draft->temporary && !draft->committed) unlink(draft->temporary);
}

ac_draft *ac_draft_new(const char *path) {
  if (!path) return NULL;
  ac_draft *draft = ac_object_new(sizeof *draft, destroy_draft);
  if (!draft) return NULL;
  draft->path = ac_hold(draft, ac_text("%s", path));
  draft->temporary = ac_hold(draft, ac_text("%s.partial", path));
  return draft->path && draft->temporary ? draft : NULL;
}

static void *cannot_write(const char *path) {
  return ac_fail("cannot write %s: %s; check that the folder exists, is writable and has room", path, strerror(errno));
}

ac_draft *ac_draft_open(const char *path) {
  ac_draft *draft = ac_draft_new(path);
  if (!draft) return NULL;
  draft->stream = fopen(draft->temporary, "wbe");
  return draft->stream ? draft : cannot_write(path);
}

static bool flush_to_disk(const char *path) {
  int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return false;
  bool flushed = fsync(descriptor) == 0 || errno == EINVAL; // some file systems have nothing to flush
  int cause = errno;
  close(descriptor);
  errno = cause;
  return flushed;
}

bool ac_draft_commit(ac_draft *draft) {
  if (!draft) return false;
  if (draft->stream) {
    bool written = !ferror(draft->stream);
    written = fclose(draft->stream) == 0 && written;
    draft->stream = NULL;
    if (!written) return cannot_write(draft->path);
  }
  if (!ac_check_inputs(draft->path)) return false;
  if (!flush_to_disk(draft->temporary) || rename(draft->temporary, draft->path) != 0) return cannot_write(draft->path);
  draft->committed = true;
  char *copy = ac_text("%s", draft->path);
  if (copy) flush_to_disk(dirname(copy)); // only makes the new name durable sooner
  return true;
}

static void destroy_input(void *object) {
  ac_input *input = object;
  if (input->stream) fclose(input->stream);
}

bool ac_path_check_local(const char *path) {
  return !strstr(path, "://") || ac_refuse("%s is a URL, and only local files are read; download it first", path);
}

const char *ac_path_expand_home(const char *path) {
  if (!path || *path != '~' || ac_path_exists(path)) return path;
  int length = (int)strcspn(path + 1, "/");
  struct passwd entry, *user = NULL;
  char buffer[4096];
  if (length) getpwnam_r(ac_phrase("%.*s", length, path + 1), &entry, buffer, sizeof buffer, &user);
  const char *home = length ? (user ? user->pw_dir : NULL) : getenv("HOME");
  if (!home || !*home) return ac_refuse("the home folder in %s is not known; give the full path", path);
  return ac_text("%s%s", home, path + 1 + length);
}

const char *ac_path_advice(const char *path) {
  if (strpbrk(path, "\\\a\b\f\n\r\t\v")) return "it has a backslash or a control character; write folders with /";
  if (*path == ' ' || ac_path_ends_with(path, " ")) return "it has a space at one end";
  if (strstr(path, "\u201c") || strstr(path, "\u2018")) return "it has curly quotes in it";
  if (strchr(path, '$')) return "only a shell fills in $NAME; in Lua, write os.getenv \"NAME\" .. \"/file\"";
  return "check the path";
}

ac_input *ac_input_open(const char *path) {
  if (!ac_path_check_local(path)) return NULL;
  struct stat status;
  if (stat(path, &status) != 0) return ac_refuse("cannot read %s: %s; %s", path, strerror(errno), ac_path_advice(path));
  if (!S_ISREG(status.st_mode))
    return ac_refuse("cannot read %s: it is %s; give the path of a file", path,
                     S_ISDIR(status.st_mode) ? "a folder" : "not a regular file");
  ac_note_input(path);
  ac_input *input = ac_object_new(sizeof *input, destroy_input);
  if (!input) return NULL;
  input->bytes = status.st_size;
  input->stream = fopen(path, "rbe");
  return input->stream ? input : ac_refuse("cannot read %s: %s; check its permissions", path, strerror(errno));
}

bool ac_path_exists(const char *path) { return access(path, F_OK) == 0; }

bool ac_path_ends_with(const char *path, const char *ending) {
  size_t length = strlen(path), tail = strlen(ending);
  return length >= tail && strcmp(path + length - tail, ending) == 0;
}

bool ac_folder_make(const char *path) {
  char *partial = ac_text("%s/", path);
  if (!partial) return false;
  for (char *slash = strchr(partial + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = '\0';
    struct stat status;
    int cause = mkdir(partial, 0777) == 0 ? 0 : errno;
    if (cause && (stat(partial, &status) != 0 || !S_ISDIR(status.st_mode)))
      return ac_refuse("cannot make the folder %s: %s; choose another place", partial, strerror(cause));
    *slash = '/';
  }
  return true;
}

bool ac_read_at(int descriptor, void *to, int64_t bytes, int64_t offset) {
  for (int64_t done = 0; done < bytes;) {
    ssize_t count = pread(descriptor, (char *)to + done, (size_t)(bytes - done), offset + done);
    if (!count) errno = 0;
    if (count <= 0 && errno != EINTR) return false;
    done += AC_MAX(count, 0);
  }
  return true;
}

bool ac_write_at(int descriptor, const void *from, int64_t bytes, int64_t offset) {
  for (int64_t done = 0; done < bytes;) {
    ssize_t count = pwrite(descriptor, (const char *)from + done, (size_t)(bytes - done), offset + done);
    if (!count) errno = ENOSPC;
    if (count <= 0 && errno != EINTR) return false;
    done += AC_MAX(count, 0);
  }
  return true;
}
