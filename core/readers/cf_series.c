// Files with the same variables, which in the order of their dates form one series.
#include "core/readers/cf.h"

#include <stdlib.h>
#include <string.h>

#include "core/readers/paths.h"
#include "core/source/breaks.h"
#include "core/source/repeats.h"

static const double CACHE_ALLOWANCE = 256e6; // which chunk caches share freely

typedef struct {
  ac_source source;
  ac_cf_file **files;
  int count, total;
  int64_t *firsts;                       // the place of each file's first frame among all that are stored
  int *field_indices, *constant_indices; // [file, channel]: where each file keeps the channels that all have
  int64_t *kept; // the place of each of its frames among those; NULL while it has them all as they come
  int64_t *lengths;
  double *times;
} series;

static int locate(const series *self, int64_t frame) { return (int)ac_part_holding(self->firsts, self->count, frame); }

static int64_t stored_frame(const series *self, int64_t frame) { return self->kept ? self->kept[frame] : frame; }

static bool read_frames(ac_source *source, int64_t trajectory, int64_t first, int64_t count, const int *channels,
                        int channel_count, float *out) {
  series *self = (series *)source;
  double allowance = CACHE_ALLOWANCE / AC_MIN(self->total, AC_CF_MOST_AWAKE) / channel_count;
  bool ok = true;
  pthread_mutex_lock(&self->files[0]->pool->lock);
  while (ok && count) {
    int64_t stored = stored_frame(self, first), own = 1;
    int f = locate(self, stored);
    ac_cf_file *file = self->files[f];
    int64_t most = AC_MIN(count, self->firsts[f] + file->frames - stored);
    while (own < most && stored_frame(self, first + own) == stored + own) own++;
    ac_cf_file_wake(file);
    for (int c = 0; ok && c < channel_count; c++) {
      ac_cf_channel *channel =
          &file->fields.items[self->field_indices[(int64_t)f * source->fields.count + channels[c]]];
      ac_cf_size_cache(file, channel, allowance, source->cursors);
      ok = ac_cf_read(file, channel, trajectory, stored - self->firsts[f], own, out + c, channel_count);
    }
    if (!ok) ac_error_add_context("%s", file->path);
    out += own * ac_source_points(source) * channel_count;
    first += own;
    count -= own;
  }
  pthread_mutex_unlock(&self->files[0]->pool->lock);
  return ok;
}

static bool read_constants(ac_source *source, int64_t trajectory, float *out) {
  series *self = (series *)source;
  ac_cf_file *file = self->files[0];
  pthread_mutex_lock(&self->files[0]->pool->lock);
  ac_cf_file_wake(file);
  bool ok = true;
  for (int c = 0; ok && c < source->constants.count; c++)
    ok = ac_cf_read(file, &file->constants.items[self->constant_indices[c]], trajectory, 0, 1, out + c,
                    source->constants.count);
  pthread_mutex_unlock(&self->files[0]->pool->lock);
  return ok || ac_explain("%s", file->path);
}

static const ac_packing *packing_at(const ac_source *source, int64_t trajectory, int64_t frame, int channel) {
  (void)trajectory;
  const series *self = (const series *)source;
  int f = locate(self, stored_frame(self, frame)),
      own = self->field_indices[(int64_t)f * source->fields.count + channel];
  const ac_cf_channel *stored = &self->files[f]->fields.items[own];
  return stored->variable->is_moved ? &self->files[f]->of_means : &stored->packing;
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

static void set_length(series *self, int64_t frames) {
  for (int64_t i = 0; i < self->source.trajectories; i++) self->lengths[i] = frames;
}

static bool order_frames(series *self, const ac_request *request) {
  ac_source *source = &self->source;
  int64_t frames = source->lengths[0], culprit = 0;
  double *stored = ac_array_new(frames, sizeof *stored);
  if (!stored) return false;
  for (int f = 0; f < self->count; f++)
    memcpy(stored + self->firsts[f], self->files[f]->times, (size_t)self->files[f]->frames * sizeof *stored);
  const ac_cf_file *first = self->files[0];
  const ac_cf_variable *model = first->model;
  ac_stacked_frames stack = {
      .source = source,
      .times = stored,
      .firsts = self->firsts,
      .files = self->count,
      .request = request,
      .remedy = "remove the overlap, or if the files are separate runs, set data.files = \"trajectory\""};
  if (model->step >= 0)
    stack.remedy = ac_text("keep one step of these forecasts with data.select = { %s = ... }",
                           ac_store_dimension_name(first->store, model->dimensions[model->step]));
  if (!stack.remedy) return false;
  source->timeline.calendar = first->calendar;
  self->kept = ac_hold(self, ac_frames_in_order(&stack, &frames));
  self->times = ac_hold(self, ac_array_new(frames, sizeof *self->times));
  if (!self->kept || !self->times) return false;
  set_length(self, frames);
  for (int64_t i = 0; i < frames; i++) self->times[i] = stored[self->kept[i]];
  if (!ac_timeline_infer(&source->timeline, self->times, frames, &culprit)) return ac_explain("%s", source->name);
  if (!first->calendar) return ac_source_settle_undated(source, self->times, request->step);
  source->times = self->times;
  return ac_source_state_step(source, request->step);
}

static bool join_times(series *self, const ac_request *request) {
  ac_source *source = &self->source;
  int64_t frames = 0;
  source->trajectories = self->files[0]->members ? self->files[0]->members->count : 1;
  self->firsts = ac_hold(self, ac_array_new(self->count, sizeof *self->firsts));
  self->lengths = ac_hold(self, ac_array_new(source->trajectories, sizeof *self->lengths));
  if (!self->firsts || !self->lengths) return false;
  for (int f = 0; f < self->count; frames += self->files[f++]->frames) self->firsts[f] = frames;
  source->lengths = self->lengths;
  set_length(self, frames);
  return !self->files[0]->times || order_frames(self, request);
}

static void keep_dates_of(series *self, const series *other) {
  int64_t count = 0, at = 0, before = self->lengths[0];
  for (int64_t i = 0; i < before; i++) {
    while (at + 1 < other->lengths[0] && other->times[at] < self->times[i]) at++;
    if (other->times[at] != self->times[i]) continue;
    self->kept[count] = self->kept[i];
    self->times[count++] = self->times[i];
  }
  set_length(self, count);
}

static bool spans_alike(const ac_source *a, const ac_source *b) {
  return a->times && b->times && a->times[0] == b->times[0] &&
         a->times[a->lengths[0] - 1] == b->times[b->lengths[0] - 1] && ac_timeline_same_step(a->timeline, b->timeline);
}

void ac_cf_series_share_dates(ac_source *const *parts, int count) {
  series *model = NULL;
  for (int pass = 0; pass < 2; pass++) {
    for (int p = 0; p < count; p++) {
      if (!parts[p]->fields.count) continue;
      if (!model) model = (series *)parts[p];
      if (!spans_alike(&model->source, parts[p])) continue;
      if (pass == 0)
        keep_dates_of(model, (series *)parts[p]);
      else
        keep_dates_of((series *)parts[p], model);
    }
  }
}

// Periods are kept only if they move along with the frames, as those of means do; totals since a fixed date do not.
static void find_periods(series *self) {
  ac_source *source = &self->source;
  if (!source->times) return;
  memcpy(source->first_period, self->files[0]->periods[0], sizeof source->first_period);
  if (!ac_source_has_periods(source)) return;
  const double *stated = self->files[locate(self, stored_frame(self, source->lengths[0] - 1))]->periods[1];
  double last[2];
  ac_source_period_at(source, source->times[source->lengths[0] - 1], last);
  if (fabs(last[0] - stated[0]) > 1 || fabs(last[1] - stated[1]) > 1)
    source->first_period[0] = source->first_period[1] = 0;
}

ac_source *ac_cf_series_new(ac_cf_file *const *files, int count, int total, const ac_grid *grid,
                            const ac_request *request) {
  series *self = ac_object_new(sizeof *self, NULL);
  if (!self) return NULL;
  self->files = ac_hold(self, ac_array_new(count, sizeof *self->files));
  if (!self->files) return NULL;
  self->count = count;
  self->total = total;
  for (int f = 0; f < count; f++)
    if (!(self->files[f] = ac_hold(self, files[f]))) return NULL;
  ac_source *source = &self->source;
  source->methods = &methods;
  source->name = files[0]->path;
  source->grid = ac_hold(self, grid);
  if (!source->grid) return NULL;
  if (self->files[0]->times) qsort(self->files, (size_t)self->count, sizeof *self->files, compare_files);
  if (!self->files[0]->times && !check_order(self, request)) return NULL;
  if (!ac_cf_settle_constants(self->files, self->count, request)) return NULL;
  if (!share_channels(self, request, false, &source->fields, &self->field_indices) ||
      !share_channels(self, request, true, &source->constants, &self->constant_indices) || !join_times(self, request))
    return NULL;
  find_periods(self);
  return source;
}
