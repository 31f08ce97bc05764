// How long work is watched: log lines, progress, the clock and a request to stop. The core prints nothing: lines and
// progress go to the observer that the program installed, if any.
#ifndef AC_BASE_LOG_H
#define AC_BASE_LOG_H

#include <stdint.h>

#include "core/base/error.h"

typedef struct {
  void (*log)(void *context, const char *line);
  void (*progress)(void *context, const char *task, int64_t done, int64_t total, const char *detail);
  void *context;
  void (*finding)(void *context, const char *line); // without it, findings are logged as warnings
  void (*input)(void *context, const char *path);   // hears of each file that is about to be read
  // False, with an error, if one of them has since changed. `written` is the file that is about to get its name.
  bool (*check_inputs)(void *context, const char *written);
} ac_observer;

// Sets the calling thread's observer and returns the previous one. Other threads stay silent.
ac_observer ac_observer_set(ac_observer observer);

void ac_log(const char *format, ...) AC_PRINTF(1);
// A reason to doubt the results of a run, in one line. A run keeps a list of them, and shows it before its scores.
void ac_finding(const char *format, ...) AC_PRINTF(1);
// A task reports before its first unit of work and after each. `detail` may be NULL.
void ac_progress(const char *task, int64_t done, int64_t total, const char *detail);

void ac_note_input(const char *path);
// Asked before a file gets its name, so that no result rests on an input that changed while it was being read.
bool ac_check_inputs(const char *written);

// Seconds on a clock that never goes back.
double ac_seconds(void);

// A request that long loops honour between steps, by failing with AC_STOPPED. Safe to make in a signal handler.
void ac_stop_request(bool stop);
// While it is deferred, a request is kept but not seen.
void ac_stop_defer(bool defer);
bool ac_stop_requested(void);
// False, with an AC_STOPPED error naming `task`, once a stop is requested.
bool ac_may_continue(const char *task);

#endif
