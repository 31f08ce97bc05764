// Files with the same variables, which in the order of their dates form one series.
#include "core/readers/cf.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "core/readers/paths.h"

enum { MOST_AWAKE = 16 };                    // stores of a series that may hold open files and caches
static const double CACHE_ALLOWANCE = 256e6; // which chunk caches share freely

typedef struct {
  ac_source source;
  ac_cf_file **files;
  int count, total;
  int64_t *firsts;                       // the place of each file's first frame in the series
  int *field_indices, *constant_indices; // [file, channel]: where each file keeps the channels that all have
  pthread_mutex_t lock;                  // a store serves one thread at a time
  ac_cf_file *awake[MOST_AWAKE];         // the most recently read first
} series;

static void wake(series *self, ac_cf_file *file) {
  int at = 0;
  while (at < MOST_AWAKE - 1 && self->awake[at] && self->awake[at] != file) at++;
  if (self->awake[at] && self->awake[at] != file) ac_cf_file_rest(self->awake[at]);
  for (; at > 0; at--) self->awake[at] = self->awake[at - 1];
  self->awake[0] = file;
}

static int locate(const series *self, int64_t frame) { return (int)ac_part_holding(self->firsts, self->count, frame); }

static bool read_frames(ac_source *source, int64_t trajectory, int64_t first, int64_t count, const int *channels,
                        int channel_count, float *out) {
  series *self = (series *)source;
  double allowance = CACHE_ALLOWANCE / AC_MIN(self->total, MOST_AWAKE) / channel_count;
  bool ok = true;
  pthread_mutex_lock(&self->lock);
  for (int f = locate(self, first); ok && count; f++) {
    ac_cf_file *file = self->files[f];
    int64_t own = AC_MIN(count, self->firsts[f] + file->frames - first);
    wake(self, file);
    for (int c = 0; ok && c < channel_count; c++) {
      ac_cf_channel *channel =
          &file->fields.items[self->field_indices[(int64_t)f * source->fields.count + channels[c]]];
      ac_cf_size_cache(file, channel, allowance, source->cursors);
      ok = ac_cf_read(file, channel, trajectory, first - self->firsts[f], own, out + c, channel_count);
    }
    if (!ok) ac_error_add_context("%s", file->path);
    out += own * ac_source_points(source) * channel_count;
    first += own;
    count -= own;
  }
  pthread_mutex_unlock(&self->lock);
  return ok;
}

static bool read_constants(ac_source *source, int64_t trajectory, float *out) {
  series *self = (series *)source;
  ac_cf_file *file = self->files[0];
  pthread_mutex_lock(&self->lock);
  wake(self, file);
  bool ok = true;
  for (int c = 0; ok && c < source->constants.count; c++)
    ok = ac_cf_read(file, &file->constants.items[self->constant_indices[c]], trajectory, 0, 1, out + c,
                    source->constants.count);
  pthread_mutex_unlock(&self->lock);
  return ok || ac_explain("%s", file->path);
}

static const ac_packing *packing_at(const ac_source *source, int64_t trajectory, int64_t frame, int channel) {
  (void)trajectory;
  const series *self = (const series *)source;
  int f = locate(self, frame), own = self->field_indices[(int64_t)f * source->fields.count + channel];
  return &self->files[f]->fields.items[own].packing;
}

static void crop(ac_source *source, const ac_grid_box *box) {
  const series *self = (series *)source;
  for (int f = 0; f < self->count; f++) ac_cf_file_crop(self->files[f], box);
}

static const ac_source_methods methods = {
    .read = read_frames, .read_constants = read_constants, .packing_at = packing_at, .crop = crop};

void *ac_cf_differ(const ac_cf_file *a, const ac_cf_file *b) {
  if (ac_error_status() != AC_REFUSED) return NULL;
  return ac_refuse("%s and %s are not one data set: %s; set data.path to files that belong together", a->path, b->path,
                   ac_error_message());
}

static bool share_channels(series *self, const ac_request *request, bool constant, ac_fields *shared, int **indices) {
  ac_names *files = ac_array_new(self->count, sizeof *files);
  for (int f = 0; files && f < self->count; f++)
    files[f] = constant ? AC_FIELD_NAMES(self->files[f]->constants) : AC_FIELD_NAMES(self->files[f]->fields);
  int culprit = -1;
  *indices = ac_fields_share(self, files, self->count, request, shared, &culprit);
  return culprit < 0 ? *indices : ac_cf_differ(self->files[0], self->files[culprit]);
}

static int compare_files(const void *left, const void *right) {
  const ac_cf_file *a = *(ac_cf_file *const *)left, *b = *(ac_cf_file *const *)right;
  return *a->times != *b->times ? (*a->times < *b->times ? -1 : 1) : strcmp(a->path, b->path);
}

static bool check_order(const series *self, const ac_request *request) {
  ac_value *paths = ac_value_list();
  for (int f = 0; f < self->count; f++) paths = ac_value_append(paths, ac_value_string(self->files[f]->path));
  return paths && ac_paths_check_order(paths, request->order);
}

static bool join_times(series *self) {
  ac_source *source = &self->source;
  int64_t frames = 0, culprit = 0;
  if (!(self->firsts = ac_hold(self, ac_array_new(self->count, sizeof *self->firsts)))) return false;
  for (int f = 0; f < self->count; frames += self->files[f++]->frames) self->firsts[f] = frames;
  source->trajectories = self->files[0]->members ? self->files[0]->members->count : 1;
  int64_t *lengths = ac_hold(self, ac_array_new(source->trajectories, sizeof *lengths));
  if (!lengths) return false;
  for (int64_t i = 0; i < source->trajectories; i++) lengths[i] = frames;
  source->lengths = lengths;
  if (!self->files[0]->times) return true;

  double *times = ac_hold(self, ac_array_new(frames, sizeof *times));
  if (!times) return false;
  for (int f = 0; f < self->count; f++)
    memcpy(times + self->firsts[f], self->files[f]->times, (size_t)self->files[f]->frames * sizeof *times);
  source->timeline.calendar = self->files[0]->calendar;
  if (source->timeline.calendar) source->times = times;
  if (ac_timeline_infer(&source->timeline, times, frames, &culprit)) return true;
  const ac_cf_file *before = self->files[locate(self, culprit - 1)], *after = self->files[locate(self, culprit)];
  return before == after ? ac_explain("%s", after->path) : ac_explain("%s and %s", before->path, after->path);
}

// Periods are kept only if they move along with the frames, as those of means do; totals since a fixed date do not.
static void find_periods(series *self) {
  ac_source *source = &self->source;
  if (!source->times) return;
  memcpy(source->first_period, self->files[0]->periods[0], sizeof source->first_period);
  if (!ac_source_has_periods(source)) return;
  const double *stated = self->files[self->count - 1]->periods[1];
  double last[2];
  ac_source_period_at(source, source->times[source->lengths[0] - 1], last);
  if (fabs(last[0] - stated[0]) > 1 || fabs(last[1] - stated[1]) > 1)
    source->first_period[0] = source->first_period[1] = 0;
}

static void destroy(void *object) { pthread_mutex_destroy(&((series *)object)->lock); }

ac_source *ac_cf_series_new(ac_cf_file *const *files, int count, int total, const ac_grid *grid,
                            const ac_request *request) {
  series *self = ac_object_new(sizeof *self, destroy);
  if (!self) return NULL;
  pthread_mutex_init(&self->lock, NULL);
  self->files = ac_hold(self, ac_array_new(count, sizeof *self->files));
  if (!self->files) return NULL;
  self->count = count;
  self->total = total;
  for (int f = 0; f < count; f++)
    if (!(self->files[f] = ac_hold(self, files[f]))) return NULL;
  ac_source *source = &self->source;
  source->methods = &methods;
  source->name = files[0]->path;
  if (self->files[0]->times) qsort(self->files, (size_t)self->count, sizeof *self->files, compare_files);
  if (!self->files[0]->times && !check_order(self, request)) return NULL;
  if (!share_channels(self, request, false, &source->fields, &self->field_indices) ||
      !share_channels(self, request, true, &source->constants, &self->constant_indices) || !join_times(self))
    return NULL;
  find_periods(self);
  source->grid = ac_hold(self, grid);
  return source->grid ? source : NULL;
}
