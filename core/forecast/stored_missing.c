// Telling a forecast that leaves points out from one that blows up. Both would score NaN, but only the first is a
// mismatch with the data. It shows as values that are missing in every frame of the file.
#include "core/base/log.h"
#include "core/forecast/stored_parts.h"

typedef struct {
  const ac_stored_forecast *forecast;
  int64_t points, channels;
  bool *scored;      // [point, channel]: the first frame is scored there
  bool *absent;      // [member, point, channel]: those of them that no frame has had so far
  int64_t remaining; // how many those are
} survey;

static bool begin(survey *self) {
  const ac_stored_forecast *forecast = self->forecast;
  int64_t lead = 0;
  while (!ac_stored_forecast_has(forecast, 0, lead)) lead++;
  ac_start start = forecast->starts->items[0];
  ac_start valid = {.trajectory = start.trajectory, .frame = start.frame + 1 + lead};
  const ac_tensor *initial = ac_data_frames(forecast->data, start, 1, false);
  const ac_tensor *truth = initial ? ac_data_frames(forecast->data, valid, 1, false) : NULL;
  int64_t size = self->points * self->channels;
  self->scored = ac_array_new(size, sizeof *self->scored);
  self->absent = ac_array_new(forecast->members, (size_t)size * sizeof *self->absent);
  if (!truth || !self->scored || !self->absent) return false;
  for (int64_t i = 0; i < size; i++)
    self->scored[i] = !isnan(((const float *)initial->data)[i]) && !isnan(((const float *)truth->data)[i]);
  for (int64_t i = 0; i < forecast->members * size; i++) {
    self->absent[i] = self->scored[i % size];
    self->remaining += self->absent[i];
  }
  return true;
}

static bool visit(survey *self, int64_t slot) {
  if (!ac_may_continue("score")) return false;
  const ac_tensor *frame = ac_stored_read_slot(self->forecast, slot);
  if (!frame) return false;
  for (int64_t i = 0; i < ac_shape_count(frame->shape); i++) {
    if (!self->absent[i] || isnan(((const float *)frame->data)[i])) continue;
    self->absent[i] = false;
    self->remaining--;
  }
  return true;
}

static bool is_absent(const survey *self, int64_t member, int64_t point, int channel) {
  return self->absent[(member * self->points + point) * self->channels + channel];
}

static bool check_channel(const survey *self, int channel) {
  const ac_stored_forecast *forecast = self->forecast;
  long long scored = 0, lacking = 0;
  int64_t culprit = -1;
  for (int64_t point = 0; point < self->points; point++) {
    int64_t members = 0;
    for (int64_t member = forecast->members - 1; member >= 0; member--) {
      if (!is_absent(self, member, point, channel)) continue;
      members++;
      culprit = member;
    }
    scored += self->scored[point * self->channels + channel];
    lacking += members == forecast->members;
  }
  const char *name = forecast->data->layout->predicted.items[channel].name;
  if (lacking && lacking == scored)
    return ac_refuse("%s: %s is missing in every frame, wherever %s has it; finish writing the file, or leave the "
                     "field out with data.fields",
                     forecast->path, name, forecast->data->source->name);
  if (lacking)
    return ac_refuse("%s: %s is missing in every frame at %lld of the %lld points where %s has it; leave those out of "
                     "the data with data.mask or data.region",
                     forecast->path, name, lacking, scored, forecast->data->source->name);
  // One member may well blow up at once.
  if (culprit >= 0)
    ac_finding("score: member %lld of %lld lacks values of %s in every frame, so scores are nan; if it only pads the "
               "ensemble, remove it",
               (long long)culprit + 1, (long long)forecast->members, name);
  return true;
}

static bool check_missing(const ac_stored_forecast *forecast) {
  survey self = {.forecast = forecast,
                 .points = ac_grid_points(forecast->data->grid),
                 .channels = forecast->data->layout->predicted.count};
  if (!begin(&self)) return false;
  // For a sound forecast this ends with the first frame. Frames that are not scored count too, since it may have blown
  // up just after those.
  for (int64_t slot = 0; self.remaining && slot < forecast->slot_count; slot++) {
    ac_scope scope = ac_scope_enter();
    if (!ac_scope_finish(scope, visit(&self, slot))) return false;
  }
  for (int channel = 0; self.remaining && channel < self.channels; channel++)
    if (!check_channel(&self, channel)) return false;
  return true;
}

bool ac_stored_check_missing(const ac_stored_forecast *forecast) {
  ac_scope scope = ac_scope_enter();
  return ac_scope_finish(scope, check_missing(forecast));
}
