#include "core/backend/profile.h"

#include "core/backend/convolution.h"
#include "core/base/log.h"

enum { MOST_ROWS = 64, MOST_UNCLAIMED = 64 };

typedef struct {
  const char *name;
  int64_t calls;
  double seconds, multiply_adds;
  size_t live, at_peak;
} row;

static _Thread_local bool profiling;
// Any thread may free a storage, so this guards `number`, the bytes and the unclaimed.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
  int number, count; // of this profile, or 0 if there is none; and of its rows
  row rows[MOST_ROWS], *open;
  double started, opened;
  size_t live, peak;
  int unclaimed_count;
  ac_storage *unclaimed[MOST_UNCLAIMED];
} profile;

bool ac_profile_start(void) {
  static int profiles;
  pthread_mutex_lock(&lock);
  bool idle = !profile.number;
  if (idle) {
    memset(&profile, 0, sizeof profile);
    profile.number = ++profiles;
    profile.started = ac_seconds();
    profiling = true;
  }
  pthread_mutex_unlock(&lock);
  return idle || ac_refuse("a profile is being kept already; finish that first");
}

ac_value *ac_profile_stop(void) {
  if (!profiling) return ac_refuse("this thread keeps no profile");
  pthread_mutex_lock(&lock);
  row rows[MOST_ROWS];
  memcpy(rows, profile.rows, sizeof rows);
  double seconds = ac_seconds() - profile.started, peak = (double)profile.peak;
  profile.number = 0;
  profiling = false;
  pthread_mutex_unlock(&lock);
  ac_value *list = ac_value_list();
  for (const row *r = rows; r < rows + MOST_ROWS && r->name; r++) {
    ac_value *item = ac_value_set(ac_value_table(), "name", ac_value_string(r->name));
    item = ac_value_set(item, "calls", ac_value_integer(r->calls));
    item = ac_value_set(item, "seconds", ac_value_number(r->seconds));
    item = ac_value_set(item, "multiply_adds", ac_value_number(r->multiply_adds));
    list = ac_value_append(list, ac_value_set(item, "bytes", ac_value_integer((int64_t)r->at_peak)));
  }
  ac_value *result = ac_value_set(ac_value_table(), "seconds", ac_value_number(seconds));
  return ac_value_set(ac_value_set(result, "peak", ac_value_number(peak)), "rows", list);
}

// The caller holds the lock.
static void charge(ac_storage *storage, row *r) {
  storage->profile_row = (int)(r - profile.rows);
  r->live += storage->bytes;
  if ((profile.live += storage->bytes) <= profile.peak) return;
  profile.peak = profile.live;
  for (int i = 0; i < profile.count; i++) profile.rows[i].at_peak = profile.rows[i].live;
}

void ac_profile_note_storage(ac_storage *storage) {
  if (!profiling) return;
  pthread_mutex_lock(&lock);
  if (profile.open || profile.unclaimed_count < MOST_UNCLAIMED) storage->profile = profile.number;
  storage->profile_row = -1;
  if (profile.open)
    charge(storage, profile.open);
  else if (storage->profile)
    profile.unclaimed[profile.unclaimed_count++] = storage;
  pthread_mutex_unlock(&lock);
}

void ac_profile_forget_storage(ac_storage *storage) {
  if (!storage->profile) return;
  pthread_mutex_lock(&lock);
  if (storage->profile == profile.number && storage->profile_row >= 0) {
    profile.rows[storage->profile_row].live -= storage->bytes;
    profile.live -= storage->bytes;
  }
  for (int i = 0; i < profile.unclaimed_count; i++)
    if (profile.unclaimed[i] == storage) profile.unclaimed[i] = profile.unclaimed[--profile.unclaimed_count];
  pthread_mutex_unlock(&lock);
}

bool ac_profile_enter(const char *name) {
  if (!profiling || profile.open) return false;
  int i = 0;
  while (i < profile.count && strcmp(profile.rows[i].name, name) != 0) i++;
  if (i == MOST_ROWS) return false;
  profile.count = AC_MAX(profile.count, i + 1);
  profile.open = &profile.rows[i];
  profile.open->name = name;
  profile.open->calls++;
  profile.opened = ac_seconds();
  return true;
}

void ac_profile_leave(const bool *entered) {
  if (!*entered || !profiling) return;
  profile.open->seconds += ac_seconds() - profile.opened;
  profile.open = NULL;
}

static double nothing_counted(const void *call) { return (void)call, 0; }

static double matmul_count(const ac_matmul_call *c) { return (double)(c->batch * c->m * c->n) * (double)c->k; }

// Of a number of points. The symmetries leave half of a real line's product, and a quarter of a complex one's.
static double transform_count(const ac_dft_form *form, int64_t points) { return (double)points * (double)form->kept; }

static double dft_count(const ac_dft_call *c) {
  return transform_count(&c->form, c->lines * c->inner * c->form.points);
}

// A backward pass has two products for each of the forward pass. What it works out again is not counted.
static double dense_count(const ac_dense_call *c) {
  int64_t weights = 0;
  for (int s = 0; s < c->layer_count; s++) weights += c->layers[s].inputs * c->layers[s].outputs;
  return (c->y_gradient ? 2.0 : 1.0) * (double)weights * (double)(c->groups * c->rows) +
         transform_count(&c->synthesis, c->groups * c->rows * c->layers->outputs);
}

static double mix_count(const ac_mix_call *c) {
  return (c->y_gradient ? 8.0 : 4.0) * (double)(c->batch * c->modes) * (double)(c->inputs * c->outputs);
}

static double convolve_count(const ac_convolve_call *c) {
  return (c->y_gradient ? 2.0 : 1.0) * (double)ac_convolution_y_count(&c->form) / (double)c->form.outputs *
         (double)ac_convolution_weight_count(&c->form);
}

static double attention_count(const ac_attention_call *c) {
  return (c->y_gradient ? 4.0 : 2.0) * (double)(c->batch * c->heads * c->width) * (double)(c->tokens * c->tokens);
}

// clang-format off
#define MULTIPLY_ADDS(call)                                                                                            \
  _Generic(call, const ac_matmul_call *: matmul_count, const ac_dense_call *: dense_count,                             \
           const ac_mix_call *: mix_count, const ac_convolve_call *: convolve_count,                                   \
           const ac_attention_call *: attention_count, const ac_dft_call *: dft_count,                                 \
           default: nothing_counted)(call)
// clang-format on

static void claim(double multiply_adds) {
  profile.open->multiply_adds += multiply_adds;
  pthread_mutex_lock(&lock);
  while (profile.unclaimed_count) charge(profile.unclaimed[--profile.unclaimed_count], profile.open);
  pthread_mutex_unlock(&lock);
}

#define DEFINE_RUN(name, call_type)                                                                                    \
  bool ac_run_##name(ac_device *device, const call_type *call) {                                                       \
    if (!profiling) return device->backend->name(device, call);                                                        \
    AC_PROFILE_AS(#name);                                                                                              \
    if (!profiled) return device->backend->name(device, call);                                                         \
    claim(MULTIPLY_ADDS(call));                                                                                        \
    return device->backend->name(device, call) && device->backend->wait(device);                                       \
  }
AC_KERNELS(DEFINE_RUN)
