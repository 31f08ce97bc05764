#include "core/base/file_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "core/base/file_system.h"
#include "core/base/log.h"

enum { PATIENCE = 20, BEATS_IN_PATIENCE = 10, NOTE_BYTES = 128, HOST_BYTES = 64 };

struct ac_file_lock {
  int descriptor;
  bool leased;
  double interval; // between beats
  pthread_t thread;
  atomic_bool ending;
  char note[NOTE_BYTES]; // as last written
};

static void nap(double seconds) { nanosleep(&(struct timespec){.tv_nsec = (long)(seconds * 1e9)}, NULL); }

// Every note has the same length, so each covers the last.
static int compose_note(char note[NOTE_BYTES]) {
  char host[HOST_BYTES + 1] = "";
  gethostname(host, HOST_BYTES);
  return snprintf(note, NOTE_BYTES, "%-*s %10d %20.6f\n", HOST_BYTES, host, (int)getpid(), ac_seconds());
}

static bool is_from_this_host(const char *note) {
  char own[NOTE_BYTES];
  compose_note(own);
  return strncmp(note, own, HOST_BYTES) == 0;
}

static bool write_note(ac_file_lock *lock) {
  int length = compose_note(lock->note);
  bool written = pwrite(lock->descriptor, lock->note, (size_t)length, 0) == length;
  fdatasync(lock->descriptor);
  return written;
}

// Opens the file anew, which makes NFS ask the server.
static void read_note(const char *path, char note[NOTE_BYTES]) {
  int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  ssize_t length = descriptor < 0 ? 0 : read(descriptor, note, NOTE_BYTES - 1);
  note[AC_MAX(length, 0)] = '\0';
  if (descriptor >= 0) close(descriptor);
}

static void *beat(void *context) {
  ac_file_lock *lock = context;
  for (double last = ac_seconds(); !lock->ending; nap(0.05))
    if (ac_seconds() - last >= lock->interval) write_note(lock), last = ac_seconds();
  return NULL;
}

static void unlock(void *object) {
  ac_file_lock *lock = object;
  if (lock->leased) {
    lock->ending = true;
    pthread_join(lock->thread, NULL);
    if (ftruncate(lock->descriptor, 0) == 0) fdatasync(lock->descriptor);
  }
  if (lock->descriptor >= 0) close(lock->descriptor);
}

static void *cannot_write(const char *path) {
  return ac_refuse("cannot write %s: %s; choose another output folder", path, strerror(errno));
}

static ac_file_lock *open_lock(const char *path) {
  ac_file_lock *lock = ac_object_new(sizeof *lock, unlock);
  if (!lock) return NULL;
  lock->descriptor = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  return lock->descriptor >= 0 ? lock : cannot_write(path);
}

// Whether someone else writes a note within that many seconds.
static bool is_renewed(const char *path, const char *before, double seconds) {
  char now[NOTE_BYTES];
  for (double since = ac_seconds(); ac_seconds() - since < seconds;) {
    nap(0.05);
    read_note(path, now);
    if (strcmp(now, before) != 0) return *now != '\0';
  }
  return false;
}

// With `has_flock`, a note from this host can only be a dead run's.
static ac_file_lock *lease(ac_file_lock *lock, const char *path, double patience, bool has_flock, bool *busy) {
  char found[NOTE_BYTES];
  read_note(path, found);
  if (*found && !(has_flock && is_from_this_host(found))) {
    ac_log("this file system's locks may not reach other runs: watching %s for up to %g s for a live one", path,
           patience);
    *busy = is_renewed(path, found, patience);
    if (*busy) return NULL;
  }
  if (!write_note(lock)) return cannot_write(path);
  lock->interval = patience / BEATS_IN_PATIENCE;
  if ((*busy = is_renewed(path, lock->note, lock->interval / 4)))
    return NULL; // of two that start at once, the later wins
  lock->leased = pthread_create(&lock->thread, NULL, beat, lock) == 0;
  return lock->leased ? lock : ac_fail("cannot start the thread that holds %s; raise the limit on processes", path);
}

ac_file_lock *ac_file_lock_lease(const char *path, double patience, bool *busy) {
  *busy = false;
  ac_file_lock *lock = open_lock(path);
  return lock ? lease(lock, path, patience, false, busy) : NULL;
}

ac_file_lock *ac_file_lock_take(const char *path, bool *busy) {
  *busy = false;
  ac_file_lock *lock = open_lock(path);
  if (!lock) return NULL;
  bool has_flock = flock(lock->descriptor, LOCK_EX | LOCK_NB) == 0;
  *busy = !has_flock && errno == EWOULDBLOCK;
  if (*busy) return NULL;
  return has_flock && !ac_file_system_is_shared(lock->descriptor) ? lock : lease(lock, path, PATIENCE, has_flock, busy);
}

void ac_file_lock_disable_in_hdf5(void) { setenv("HDF5_USE_FILE_LOCKING", "FALSE", 1); }
