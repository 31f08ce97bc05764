#include "core/base/log.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <time.h>

#include "core/base/c_locale.h"

static _Thread_local ac_observer current;
static atomic_bool stopping, deferred;

ac_observer ac_observer_set(ac_observer observer) {
  ac_observer previous = current;
  current = observer;
  return previous;
}

void ac_log(const char *format, ...) {
  if (!current.log) return;
  char line[4096];
  va_list arguments;
  va_start(arguments, format);
  ac_format_list(line, sizeof line, format, arguments);
  va_end(arguments);
  current.log(current.context, line);
}

void ac_finding(const char *format, ...) {
  char line[4096];
  va_list arguments;
  va_start(arguments, format);
  ac_format_list(line, sizeof line, format, arguments);
  va_end(arguments);
  if (current.finding)
    current.finding(current.context, line);
  else
    ac_log("warning: %s", line);
}

void ac_progress(const char *task, int64_t done, int64_t total, const char *detail) {
  if (current.progress) current.progress(current.context, task, done, total, detail);
}

void ac_note_input(const char *path) {
  if (current.input) current.input(current.context, path);
}

bool ac_check_inputs(const char *written) {
  return !current.check_inputs || current.check_inputs(current.context, written);
}

double ac_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void ac_stop_request(bool stop) { atomic_store(&stopping, stop); }

void ac_stop_defer(bool defer) { atomic_store(&deferred, defer); }

bool ac_stop_requested(void) { return atomic_load(&stopping) && !atomic_load(&deferred); }

bool ac_may_continue(const char *task) {
  if (!ac_stop_requested()) return true;
  ac_error_set(AC_STOPPED, "%s was stopped", task);
  return false;
}
