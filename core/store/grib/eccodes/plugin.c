// The GRIB plug-in: calls into ecCodes, with its complaints and failed assertions turned into refusals.
#include <float.h>
#include <math.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/digest.h"
#include "core/store/grib/eccodes/keys.h"

typedef struct {
  jmp_buf escape;
  char complaint[256]; // the first, which is the cause of the others
} call;

// ecCodes has one pair of handlers for the process, and a host program may use it too.
static _Thread_local call *current;
// Whether ecCodes is safe in threads is an option of its build.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void note(const char *message) {
  if (!*current->complaint)
    snprintf(current->complaint, sizeof current->complaint, "%.*s", (int)strcspn(message, "\n"), message);
}

// ecCodes carries on past a failed assertion if this returns, so the only safe way is out. That leaks the handle.
static void on_assertion(const char *message) {
  if (!current) {
    fprintf(stderr, "%s\n", message);
    abort();
  }
  note(message);
  longjmp(current->escape, 1);
}

static void on_log(const codes_context *context, int level, const char *message) {
  (void)context;
  if (level == CODES_LOG_FATAL) on_assertion(message);
  if (!current) fprintf(stderr, "ecCodes: %s\n", message);
  if (current && level == CODES_LOG_ERROR) note(message);
}

static void install_handlers(void) {
  codes_set_codes_assertion_failed_proc(on_assertion);
  codes_context_set_logging_proc(codes_context_get_default(), on_log);
}

static void *refuse_undecoded(int status) {
  const char *cause = *current->complaint ? current->complaint : codes_get_error_message(status);
  return ac_refuse("ecCodes cannot decode it (%s); copy the file again if it is damaged, or build with a newer ecCodes",
                   cause);
}

// A template that ecCodes lacks leaves a handle with only the sections before it.
static void *refuse_unparsed(void) {
  long version = codes_get_api_version();
  if (!strstr(current->complaint, "template.3.150")) return refuse_undecoded(CODES_DECODING_ERROR);
  return ac_refuse("its grid is HEALPix, which ecCodes %ld.%ld does not know; regrid it, or build with a newer ecCodes",
                   version / 10000, version / 100 % 100);
}

typedef bool work(codes_handle *handle, void *context);

static bool work_on(ac_grib_bytes message, work *task, void *context) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  if (setjmp(current->escape)) return refuse_undecoded(CODES_DECODING_ERROR);
  pthread_once(&once, install_handlers);
  codes_handle *handle = codes_handle_new_from_message(NULL, message.at, (size_t)message.count);
  bool is_parsed = handle && codes_is_defined(handle, "7777");
  bool done = is_parsed ? task(handle, context) : refuse_unparsed() != NULL;
  if (handle) codes_handle_delete(handle);
  return done;
}

static bool guard(ac_grib_bytes message, work *task, void *context) {
  call own = {.complaint = ""};
  pthread_mutex_lock(&lock);
  current = &own;
  bool done = work_on(message, task, context);
  current = NULL;
  pthread_mutex_unlock(&lock);
  return done;
}

typedef struct {
  ac_grib_parameter *parameter;
  ac_grib_grid *grid;
  ac_grib_position *position;
} description;

static bool describe_handle(codes_handle *handle, void *context) {
  const description *out = context;
  ac_eccodes_parameter(handle, out->parameter);
  return ac_eccodes_grid(handle, out->grid) && ac_eccodes_position(handle, out->position);
}

static bool describe(ac_grib_bytes message, ac_grib_parameter *parameter, ac_grib_grid *grid,
                     ac_grib_position *position) {
  return guard(message, describe_handle, &(description){.parameter = parameter, .grid = grid, .position = position});
}

typedef struct {
  const char *key;
  double *out;
  size_t count;
} reading;

static bool read_handle(codes_handle *handle, void *context) {
  const reading *wanted = context;
  size_t count = 0;
  // The default, 9999, is a plausible value.
  int status = codes_set_double(handle, "missingValue", FLT_MAX);
  if (!status) status = codes_get_size(handle, wanted->key, &count);
  if (status == CODES_NOT_FOUND)
    return ac_refuse("ecCodes gives no %s for its kind of grid; regrid it to latitudes and longitudes", wanted->key);
  if (!status && count == wanted->count) status = codes_get_double_array(handle, wanted->key, wanted->out, &count);
  if (status) return refuse_undecoded(status);
  if (count != wanted->count)
    return ac_refuse("it is damaged: it has %zu %s for %zu points; copy the file again", count, wanted->key,
                     wanted->count);
  for (size_t i = 0; i < count; i++)
    if (wanted->out[i] == FLT_MAX) wanted->out[i] = NAN;
  return true;
}

static bool read_key(ac_grib_bytes message, const char *key, double *out, int64_t count) {
  return guard(message, read_handle, &(reading){.key = key, .out = out, .count = (size_t)count});
}

static uint64_t stamp(void) {
  static const char *const variables[] = {"ECCODES_DEFINITION_PATH", "ECCODES_EXTRA_DEFINITION_PATH",
                                          "GRIB_DEFINITION_PATH"};
  uint64_t digest = (uint64_t)codes_get_api_version();
  for (int i = 0; i < AC_COUNT(variables); i++) {
    const char *path = getenv(variables[i]);
    digest = ac_digest(digest, path ? path : "", path ? strlen(path) : 0);
  }
  return digest;
}

__attribute__((visibility("default"))) const ac_grib_decoder autocast_grib_decoder = {
    .version = AC_GRIB_VERSION, .stamp = stamp, .describe = describe, .read = read_key};
