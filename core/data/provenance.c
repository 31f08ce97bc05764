#include "core/data/provenance.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/sort.h"
#include "core/data/statistics.h"
#include "core/parallel/team.h"
#include "core/source/joined.h"
#include "core/tensor/ops.h"

enum { MOST_FRAMES = 1 << 16, FEWEST_EDGES = 8 };
static const char DATES[] = "trained_dates", FRAMES[] = "trained_frames", KNOWN[] = "trained_known";

// Every NaN is alike, and so are the two zeros. Masks serve for branches, which rain would have mispredicted.
static uint32_t bits_of(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  uint32_t magnitude = bits & 0x7fffffffU;
  return (bits & -(uint32_t)(magnitude != 0)) | -(uint32_t)(magnitude > 0x7f800000U);
}

// A sum of terms that do not wait for each other, since every frame of the training part goes through this.
double ac_fingerprint(const float *frame, int64_t points, int channels, int stride) {
  const uint64_t odd = 0x9e3779b97f4a7c15U;
  uint64_t sum = 0, place = 0;
  int64_t edges = 0;
  for (int c = 0; c < channels; c++) {
    uint32_t before = bits_of(frame[c]);
    for (int64_t i = 0; i < points; i++) {
      uint32_t bits = bits_of(frame[i * stride + c]);
      edges += (bits != before) & (bits != UINT32_MAX) & (before != UINT32_MAX);
      before = bits;
      place += odd;
      uint64_t term = (place ^ bits) * odd;
      sum += (term ^ (term >> 32)) * odd;
    }
  }
  return edges < FEWEST_EDGES ? 0 : (double)((sum >> 12) + 1);
}

typedef struct {
  double calendar, first, last;
} period;

// A table's tensor as numbers. One that is not as this file wrote it counts as empty.
static const double *numbers_of(const ac_value *table, const char *key, int64_t *count) {
  const ac_tensor *x = ac_value_get(table, key) ? ac_table_tensor(table, key) : NULL;
  *count = x && x->dtype == AC_FLOAT64 && x->device == ac_cpu() ? ac_tensor_count(x) : 0;
  return *count ? x->data : NULL;
}

static int by_beginning(const void *a, const void *b) {
  const period *x = a, *y = b;
  if (x->calendar != y->calendar) return x->calendar < y->calendar ? -1 : 1;
  return (x->first > y->first) - (x->first < y->first);
}

static ac_value *put_dates(ac_value *table, period *periods, int64_t count) {
  if (!count) return table;
  qsort(periods, (size_t)count, sizeof *periods, by_beginning);
  int64_t kept = 1;
  for (int64_t i = 1; i < count; i++) {
    period *last = &periods[kept - 1];
    if (periods[i].calendar == last->calendar && periods[i].first <= last->last)
      last->last = fmax(last->last, periods[i].last);
    else
      periods[kept++] = periods[i];
  }
  return ac_table_put(table, DATES, ac_from_host(periods, AC_SHAPE(kept, 3), AC_FLOAT64, ac_cpu()));
}

// The lowest fingerprints are a fair sample, and the same one wherever those frames turn up.
static ac_value *put_frames(ac_value *table, double *prints, int64_t count) {
  ac_sort_numbers(prints, count);
  int64_t kept = 0;
  for (int64_t i = 0; i < count && kept < MOST_FRAMES; i++)
    if (prints[i] > 0 && (!kept || prints[i] != prints[kept - 1])) prints[kept++] = prints[i];
  return kept ? ac_table_put(table, FRAMES, ac_from_host(prints, AC_SHAPE(kept), AC_FLOAT64, ac_cpu())) : table;
}

static ac_value *put_known(ac_value *table, bool known) {
  return ac_table_put(table, KNOWN, ac_full(AC_SHAPE(1), known, AC_FLOAT64, ac_cpu()));
}

typedef struct {
  const ac_data *data;
  ac_frame_watcher watcher;
  int64_t *before; // training frames, before each trajectory
  double *prints;
  ac_share own;
} recorder;

static ac_tensor *record_frame(const void *context, ac_start at, ac_tensor *frame) {
  const recorder *self = context;
  const ac_data *data = self->data;
  int64_t index = self->before[at.trajectory] + at.frame - data->split->parts[AC_PART_TRAIN][at.trajectory].first;
  if (index < self->own.first) return frame; // it is read only for the change to the next
  const float *values = ac_to_host(frame, AC_FLOAT32);
  if (!values) return NULL;
  self->prints[index] = ac_fingerprint(values, ac_source_points(data->source), data->layout->roles[AC_STATE].count,
                                       (int)frame->shape.size[frame->shape.ndim - 1]);
  if (self->watcher.see) self->watcher.see(self->watcher.context, at, values);
  return frame;
}

// A frame that comes again within its trajectory is a steady state or a cycle, which any other run may reach too.
static void forget_recurring(double *prints, int64_t count) {
  ac_sort_numbers(prints, count);
  for (int64_t first = 0, end = 0; first < count; first = end) {
    while (end < count && prints[end] == prints[first]) end++;
    for (int64_t i = first; end - first > 1 && i < end; i++) prints[i] = 0;
  }
}

static ac_value *describe_training(const recorder *self) {
  const ac_source *source = self->data->source;
  period *periods = ac_array_new(source->trajectories, sizeof *periods);
  if (!periods) return NULL;
  int64_t count = 0;
  for (int64_t i = 0; i < source->trajectories; i++) {
    ac_frame_range range = self->data->split->parts[AC_PART_TRAIN][i];
    forget_recurring(self->prints + self->before[i], range.end - range.first);
    if (range.first == range.end || source->timeline.calendar == AC_CALENDAR_NONE) continue;
    periods[count++] = (period){.calendar = source->timeline.calendar,
                                .first = ac_source_time_at(source, (ac_start){i, range.first}),
                                .last = ac_source_time_at(source, (ac_start){i, range.end - 1})};
  }
  ac_value *table = put_dates(put_known(ac_value_table(), true), periods, count);
  return put_frames(table, self->prints, self->before[source->trajectories]);
}

static bool measure(ac_data *data, ac_frame_watcher watcher) {
  int64_t trajectories = data->source->trajectories;
  recorder self = {.data = data, .watcher = watcher, .before = ac_array_new(trajectories + 1, sizeof(int64_t))};
  if (!self.before) return false;
  const ac_frame_range *ranges = data->split->parts[AC_PART_TRAIN];
  for (int64_t i = 0; i < trajectories; i++) self.before[i + 1] = self.before[i] + ranges[i].end - ranges[i].first;
  int64_t total = self.before[trajectories];
  self.own = ac_team_share(total);
  self.prints = ac_array_new(total, sizeof *self.prints);
  if (!self.prints) return false;
  const ac_value *measured = ac_statistics_of_edited(data, (ac_frame_edit){.apply = record_frame, .context = &self});
  if (!measured || !ac_team_sum(self.prints, total)) return false;
  data->trained_on = ac_hold(data, describe_training(&self));
  if (!data->trained_on) return false;
  data->measured = ac_hold(data, measured);
  return data->measured;
}

bool ac_data_measure(ac_data *data, ac_frame_watcher watcher) {
  ac_scope scope = ac_scope_enter();
  return ac_scope_finish(scope, measure(data, watcher));
}

static double *join(const ac_value *a, const ac_value *b, const char *key, int64_t *count) {
  int64_t own = 0, other = 0;
  const double *first = numbers_of(a, key, &own), *second = numbers_of(b, key, &other);
  *count = own + other;
  double *all = ac_array_new(*count, sizeof *all);
  for (int64_t i = 0; all && i < *count; i++) all[i] = i < own ? first[i] : second[i - own];
  return all;
}

ac_value *ac_provenance_inherit(ac_value *statistics, const ac_value *earlier) {
  if (!statistics) return NULL;
  int64_t dates = 0, frames = 0;
  double *periods = join(statistics, earlier, DATES, &dates), *prints = join(statistics, earlier, FRAMES, &frames);
  if (!periods || !prints) return NULL;
  statistics = put_known(statistics, ac_provenance_is_known(statistics) && ac_provenance_is_known(earlier));
  return put_frames(put_dates(statistics, (period *)periods, dates / 3), prints, frames);
}

bool ac_provenance_is_known(const ac_value *statistics) {
  int64_t count = 0;
  const double *known = numbers_of(statistics, KNOWN, &count);
  return known && *known != 0;
}

static int compare_numbers(const void *a, const void *b) {
  double x = *(const double *)a, y = *(const double *)b;
  return (x > y) - (x < y);
}

bool ac_provenance_has_frame(const ac_value *statistics, double fingerprint) {
  int64_t count = 0;
  const double *prints = numbers_of(statistics, FRAMES, &count);
  return prints && bsearch(&fingerprint, prints, (size_t)count, sizeof *prints, compare_numbers);
}

bool ac_provenance_has_date(const ac_value *statistics, ac_calendar calendar, double time, double found[2]) {
  const double slack = 0.5; // seconds
  int64_t count = 0;
  const period *periods = (const period *)numbers_of(statistics, DATES, &count);
  for (int64_t i = 0; periods && i < count / 3; i++) {
    period own = periods[i];
    if (!(time >= own.first - slack && time <= own.last + slack)) continue;
    if (!(own.calendar > AC_CALENDAR_NONE && own.calendar <= AC_CALENDAR_360_DAY)) continue;
    if (!ac_calendars_agree(calendar, (ac_calendar)own.calendar, time)) continue;
    found[0] = own.first;
    found[1] = own.last;
    return true;
  }
  return false;
}
