// Runs every family of cases on a device, and notes which of its kernels they reach.
#include "core/check/cases.h"

// A quick check takes one case in so many, and so does the check of float64. Families repeat with even periods.
enum { QUICK_STEP = 7, DOUBLE_STEP = 3 };

// A back end that passes each kernel on to the device's own.
#define KERNEL_FLAG(name, call_type) bool name;
typedef struct {
  ac_backend table;
  const ac_backend *own;
  struct {
    AC_KERNELS(KERNEL_FLAG)
  } reached;
} watcher;

#define WATCH_KERNEL(name, call_type)                                                                                  \
  static bool watch_##name(ac_device *device, const call_type *call) {                                                 \
    watcher *w = (watcher *)device->backend;                                                                           \
    w->reached.name = true;                                                                                            \
    return w->own->name(device, call);                                                                                 \
  }
AC_KERNELS(WATCH_KERNEL)

static bool check_kernels_reached(const watcher *w) {
#define REQUIRE_REACHED(name, call_type)                                                                               \
  if (!w->reached.name) return ac_fail("no case reaches the kernel " #name);
  AC_KERNELS(REQUIRE_REACHED)
  return true;
}

typedef struct {
  ac_device *device;
  bool quick;
  const ac_function *report;
  ac_value *ops, *failures;
} survey;

typedef struct {
  int cases, skipped;
  double worst;
  ac_value *failures;
} tally;

static bool note_failure(const survey *s, tally *t) {
  const ac_value *message = ac_value_string(ac_error_message());
  return ac_value_append(t->failures, message) && ac_value_append(s->failures, message);
}

static bool report_family(const survey *s, const char *name, const tally *t) {
  if (!s->report) return true;
  ac_value *row = ac_value_set(ac_value_table(), "name", ac_value_string(name));
  row = ac_value_set(ac_value_set(row, "cases", ac_value_integer(t->cases)), "skipped", ac_value_integer(t->skipped));
  row = ac_value_set(ac_value_set(row, "worst", ac_value_number(t->worst)), "failures", t->failures);
  const ac_value *arguments = row ? AC_LIST_OF(row) : NULL;
  return arguments && s->report->call(s->report, arguments);
}

// Adds a family's cases to a tally. False only if the check itself cannot go on.
static bool run_family(const survey *s, const ac_case_family *family, bool in_double, tally *t) {
  ac_case_table *table = ac_object_new(sizeof *table, NULL);
  if (!table || !family || !t->failures) return false;
  family->add(table);
  if (table->incomplete) return false;
  int step = (s->quick ? QUICK_STEP : 1) * (in_double ? DOUBLE_STEP : 1);
  for (int i = 0; i < table->count; i += step) {
    ac_case item = *table->cases[i];
    if ((item.large && s->quick) || (item.compute && in_double)) continue;
    if (s->device == ac_cpu() && (item.compute || in_double)) {
      t->skipped++;
      continue;
    }
    item.in_double = in_double;
    item.unstepped = in_double || s->quick || strcmp(family->component.kind, "cases") != 0;
    t->cases++;
    if (!ac_case_measure(&item, s->device, s->ops, &t->worst) && !note_failure(s, t)) return false;
  }
  return true;
}

static bool run_families(const survey *s, const watcher *w) {
  static const char *const kinds[] = {"cases", "device cases"};
  tally doubles = {.failures = ac_value_list()}, coverage = {.failures = ac_value_list()};
  for (int k = 0; k < AC_COUNT(kinds); k++) {
    ac_names names = ac_registry_names(kinds[k]);
    if (!names.first) return false;
    for (int i = 0; i < names.count; i++) {
      const ac_case_family *family = ac_registry_find(kinds[k], ac_names_at(names, i));
      tally t = {.failures = ac_value_list()};
      if (!run_family(s, family, false, &t) || !report_family(s, family->component.name, &t) ||
          !run_family(s, family, true, &doubles))
        return false;
    }
  }
  bool ops = !s->quick, kernels = s->device != ac_cpu();
  coverage.cases = ops + kernels;
  coverage.skipped = 2 - coverage.cases;
  if (ops && !ac_case_check_coverage(s->ops) && !note_failure(s, &coverage)) return false;
  if (kernels && !check_kernels_reached(w) && !note_failure(s, &coverage)) return false;
  return report_family(s, "float64", &doubles) && report_family(s, "coverage", &coverage);
}

bool ac_device_check(ac_device *device, bool quick, const ac_function *report) {
  if (!device) return false;
  ac_scope scope = ac_scope_enter();
  survey s = {.device = device, .quick = quick, .report = report, .ops = ac_value_table(), .failures = ac_value_list()};
  watcher w = {.table = *device->backend, .own = device->backend};
#define INSTALL_WATCH(name, call_type) w.table.name = watch_##name;
  AC_KERNELS(INSTALL_WATCH)
  ac_precision precision = device->precision;
  device->precision = AC_PRECISION_FLOAT32;
  device->backend = &w.table;
  bool ok = s.ops && s.failures && run_families(&s, &w);
  device->backend = w.own;
  device->precision = precision;
  if (ok && s.failures->count)
    ok = ac_fail("%d of the checks failed on %s; the first: %s", s.failures->count, device->name,
                 s.failures->items[0]->string);
  return ac_scope_finish(scope, ok);
}
