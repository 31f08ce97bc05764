// Which variables date a field's frames, where its time coordinate does not: a forecast's valid times, or its reference
// times and steps, or dates in text.
#include <string.h>

#include "core/readers/cf.h"

static bool is_named(ac_store *store, int variable, const char *names) {
  if (variable < 0) return false;
  const char *name = ac_store_variable_name(store, variable), *slash = strrchr(name, '/');
  return ac_cf_lists(names, slash ? slash + 1 : name);
}

static bool is_standard(ac_store *store, int variable, const char *name) {
  return strcmp(ac_store_text(store, variable, "standard_name"), name) == 0;
}

static bool has_dates(ac_store *store, int variable) {
  return ac_units_give_dates(ac_store_text(store, variable, "units"));
}

static bool is_period(ac_store *store, int variable) {
  ac_timeline unit;
  if (!is_standard(store, variable, "forecast_period") &&
      !is_named(store, variable, "step prediction_timedelta lead_time leadtime forecast_period"))
    return false;
  if (ac_step_parse(ac_store_text(store, variable, "units"), &unit)) return true;
  ac_error_clear();
  return false;
}

typedef struct {
  ac_store *store;
  ac_cf_variable *variable;
  const int *auxiliaries;
  unsigned open, varying;
} search;

// The positions, as bits, along which another variable changes; all of them if it has a dimension of its own.
static unsigned changes_along(const search *s, int other) {
  const ac_variable *own = &s->store->variables[other];
  unsigned bits = 0;
  if (own->rank > AC_CF_MAX_RANK) return ~0U;
  for (int i = 0; i < own->rank; i++) {
    int at = 0;
    while (at < s->variable->rank && s->variable->dimensions[at] != own->dimensions[i]) at++;
    if (at == s->variable->rank) return ~0U;
    bits |= 1U << at;
  }
  return bits & s->varying;
}

static unsigned time_bit(const search *s) { return s->variable->time < 0 ? 0 : (1U << s->variable->time) & s->varying; }

// Makes frames of the one dimension among `bits` that is not time yet. False if there are several.
static bool take_steps(const search *s, unsigned bits) {
  ac_cf_variable *self = s->variable;
  unsigned extra = bits & ~time_bit(s);
  if (extra & ~s->open || extra & (extra - 1)) return false;
  if (!extra) return true;
  int at = __builtin_ctz(extra);
  if (!time_bit(s)) {
    self->time = at;
  } else if (is_period(s->store, ac_cf_coordinate(s->store, self->dimensions[self->time]))) {
    self->step = self->time;
    self->time = at;
  } else {
    self->step = at;
  }
  return true;
}

static bool take_valid_times(const search *s, int other) {
  ac_cf_variable *self = s->variable;
  if (other < 0 || !has_dates(s->store, other)) return false;
  bool is_valid = is_named(s->store, other, "valid_time") ||
                  (is_standard(s->store, other, "time") && !is_standard(s->store, self->dates, "time"));
  unsigned bits = changes_along(s, other);
  if (!is_valid || (time_bit(s) & ~bits) || !take_steps(s, bits)) return false;
  self->dates = other;
  return true;
}

// A coordinate of dates from which one has been selected, or which has but one.
static int find_fixed_dates(const search *s) {
  for (int i = 0; i < s->variable->rank; i++) {
    int own = ac_cf_coordinate(s->store, s->variable->dimensions[i]);
    if (has_dates(s->store, own) && !(s->varying >> i & 1)) return own;
  }
  return -1;
}

// Dates that are not marked either way count as reference times only if the steps are a dimension too.
static void add_periods(const search *s) {
  ac_cf_variable *self = s->variable;
  int dates = self->dates >= 0 ? self->dates : find_fixed_dates(s), period = -1;
  if (dates < 0 || is_standard(s->store, dates, "time") || is_named(s->store, dates, "valid_time")) return;
  for (int i = 0; period < 0 && i < self->rank; i++)
    if (is_period(s->store, ac_cf_coordinate(s->store, self->dimensions[i])))
      period = ac_cf_coordinate(s->store, self->dimensions[i]);
  bool is_reference = is_standard(s->store, dates, "forecast_reference_time");
  for (const int *other = s->auxiliaries; is_reference && period < 0 && *other >= 0; other++)
    if (is_period(s->store, *other)) period = *other;
  if (period < 0 || !take_steps(s, changes_along(s, period))) return;
  self->dates = dates;
  self->period = period;
}

// WRF's and MPAS's are exact, where XTIME is in single precision or has no epoch.
static bool take_texts(const search *s, int other) {
  ac_cf_variable *self = s->variable;
  const ac_variable *own = other < 0 ? NULL : &s->store->variables[other];
  if (!own || (own->holds != AC_HOLDS_CHARACTERS && own->holds != AC_HOLDS_STRINGS)) return false;
  if (own->rank != (own->holds == AC_HOLDS_STRINGS ? 1 : 2) || own->dimensions[0] != self->dimensions[self->time])
    return false;
  self->dates = other;
  return true;
}

static void find_unlisted(const search *s) {
  static const char *const names[] = {"Times", "xtime", "XTIME", "time", "Time"};
  ac_cf_variable *self = s->variable;
  int dimension = self->dimensions[self->time];
  if (has_dates(s->store, ac_cf_coordinate(s->store, dimension))) return;
  if (take_texts(s, ac_store_find_variable(s->store, ac_store_dimension_name(s->store, dimension)))) return;
  for (int i = 0; i < AC_COUNT(names); i++) {
    int other = ac_store_find_variable(s->store, names[i]);
    if (take_texts(s, other)) return;
    if (self->dates >= 0 || !has_dates(s->store, other)) continue;
    const ac_variable *own = &s->store->variables[other];
    if (own->rank == 1 && own->dimensions[0] == dimension) self->dates = other;
  }
}

void ac_cf_find_valid_times(ac_store *store, ac_cf_variable *variable, const int *auxiliaries, unsigned open,
                            unsigned varying) {
  search s = {.store = store, .variable = variable, .auxiliaries = auxiliaries, .open = open, .varying = varying};
  variable->step = -1;
  variable->period = -1;
  for (const int *other = auxiliaries; *other >= 0; other++)
    if (take_valid_times(&s, *other)) return;
  // A constant field gets no date from a variable that it does not name.
  if (variable->time >= 0 && take_valid_times(&s, ac_store_find_variable(store, "valid_time"))) return;
  if (variable->time >= 0) find_unlisted(&s);
  add_periods(&s);
}
