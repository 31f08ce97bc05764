// The inside of the checking device. Whoever calls one of these functions holds the state's lock.
#ifndef AC_TESTS_CHECKING_STATE_H
#define AC_TESTS_CHECKING_STATE_H

#include "tests/support/checking/checking.h"

// The core is given `address`, where nothing may be read or written. The bytes are at `backing`.
typedef struct {
  char *address, *backing;
  size_t bytes, claimed; // the latter were asked for by its latest user
} ac_checking_block;

#define AC_CHECKING_CALL(name, call_type) call_type name;

// Pointers in a job are those of the backing memory.
typedef struct ac_checking_job {
  bool (*run)(const struct ac_checking_job *job);
  void *owned; // freed once it has run
  union {
    struct {
      void *to;
      size_t bytes;
    } range;
    AC_KERNELS(AC_CHECKING_CALL)
  };
  bool is_kernel;
} ac_checking_job;

// A device's context.
typedef struct {
  ac_checking_controls controls;
  pthread_mutex_t lock;
  ac_checking_block *blocks; // ordered by address
  size_t block_count, block_capacity;
  ac_checking_job jobs[AC_CHECKING_MOST_JOBS];
  size_t staged; // bytes of the queued uploads
} ac_checking_state;

// Memory (memory.c). Adding a block gives its address, or NULL without an error. Removing one gives its backing
// memory, which the caller frees when no job needs it.
void *ac_checking_add_block(ac_checking_state *state, size_t bytes);
void *ac_checking_remove_block(ac_checking_state *state, void *address);
// The block that `address` lies in, or NULL.
ac_checking_block *ac_checking_find_block(const ac_checking_state *state, const void *address);
// The backing memory of a range. Fails, naming `what`, unless all of it lies in the claimed part of one block.
void *ac_checking_translate(const ac_device *device, const char *what, const void *address, size_t bytes);

// The queue (queue.c). If adding fails, `job->owned` is still the caller's. A job that fails stays first in line.
bool ac_checking_enqueue(ac_checking_state *state, const ac_checking_job *job);
bool ac_checking_drain(ac_checking_state *state);

// Each checks the pointers of a kernel's call, and replaces them by those of the backing memory (calls.c).
#define AC_CHECKING_DECLARE(name, call_type)                                                                           \
  bool ac_checking_translate_##name(const ac_device *device, call_type *call);
AC_KERNELS(AC_CHECKING_DECLARE)

#endif
