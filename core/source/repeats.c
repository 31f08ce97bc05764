#include "core/source/repeats.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  double time;
  int64_t frame;
} stamp;

static int by_time(const void *left, const void *right) {
  const stamp *a = left, *b = right;
  if (a->time != b->time) return a->time < b->time ? -1 : 1;
  return (a->frame > b->frame) - (a->frame < b->frame);
}

static const char *describe_time(const ac_stacked_frames *stack, int64_t frame) {
  ac_calendar calendar = stack->source->timeline.calendar;
  return calendar ? ac_time_format(calendar, stack->times[frame]) : ac_phrase("%.9g", stack->times[frame]);
}

static int64_t file_of(const ac_stacked_frames *stack, int64_t frame) {
  return ac_part_holding(stack->firsts, stack->files, frame);
}

static const ac_packing *packing_of(const ac_stacked_frames *stack, int64_t frame, int channel) {
  return stack->source->methods->packing_at(stack->source, 0, frame, channel);
}

static const char *name_files(const ac_stacked_frames *stack, int64_t a, int64_t b) {
  if (!stack->source->fields.count) return stack->source->name;
  const char *first = packing_of(stack, a, 0)->file;
  return file_of(stack, a) == file_of(stack, b) ? first : ac_phrase("%s and %s", first, packing_of(stack, b, 0)->file);
}

// Files that are packed differently round the same value differently.
static double tolerance(const ac_packing *a, const ac_packing *b) {
  if (a->type == b->type && a->scale == b->scale && a->offset == b->offset) return 0;
  double first = ac_dtype_is_integer(a->type) ? fabs(a->scale) : 0;
  double second = ac_dtype_is_integer(b->type) ? fabs(b->scale) : 0;
  return 0.5 * (first + second);
}

static bool compare_channel(const ac_stacked_frames *stack, int64_t trajectory, const int64_t frames[2], int channel) {
  ac_source *source = stack->source;
  int64_t points = ac_source_points(source);
  float *values = ac_array_new(2 * points, sizeof *values);
  if (!values) return false;
  for (int i = 0; i < 2; i++)
    if (!source->methods->read(source, trajectory, frames[i], 1, &channel, 1, values + i * points)) return false;
  double slack = tolerance(packing_of(stack, frames[0], channel), packing_of(stack, frames[1], channel));
  for (int64_t i = 0; i < points; i++) {
    double a = values[i], b = values[points + i];
    if (a == b || (isnan(a) && isnan(b)) || (slack > 0 && fabs(a - b) <= slack + 2e-7 * fabs(a))) continue;
    return ac_refuse("%s: the time %s is repeated, and %s differs there (%.9g and %.9g); %s",
                     name_files(stack, frames[0], frames[1]), describe_time(stack, frames[0]),
                     source->fields.items[channel].name, a, b, stack->remedy);
  }
  return true;
}

// A level's channel is asked for by its variable's name too, which its own begins with.
static bool is_asked_for(const ac_request *request, const char *name) {
  const ac_wanted_fields lists[] = {request->required, request->optional};
  for (int k = 0; k < AC_COUNT(lists); k++) {
    for (int i = 0; i < lists[k].count; i++) {
      const char *wanted = lists[k].items[i].name, *slash = strrchr(wanted, '/');
      if (strcmp(wanted, name) == 0) return true;
      if (slash) wanted = slash + 1;
      size_t length = strlen(wanted);
      if (strncmp(wanted, name, length) == 0 && (!name[length] || name[length] == '_')) return true;
    }
  }
  return request->every_field;
}

static bool compare_frames(const ac_stacked_frames *stack, int64_t kept, int64_t repeat) {
  const ac_source *source = stack->source;
  for (int channel = 0; channel < source->fields.count; channel++) {
    if (!is_asked_for(stack->request, source->fields.items[channel].name)) continue;
    for (int64_t trajectory = 0; trajectory < source->trajectories; trajectory++) {
      ac_scope scope = ac_scope_enter();
      if (!ac_scope_finish(scope, compare_channel(stack, trajectory, (int64_t[]){kept, repeat}, channel))) return false;
    }
  }
  return true;
}

static bool check_forwards(const ac_stacked_frames *stack, const bool *is_repeat) {
  int64_t last = 0;
  for (int64_t i = 1; i < stack->source->lengths[0]; i++) {
    if (is_repeat[i]) continue;
    bool may_go_back = stack->source->timeline.calendar && file_of(stack, i) != file_of(stack, last);
    if (!may_go_back && stack->times[i] < stack->times[last])
      return ac_refuse("%s: time goes back from %s to %s; sort the frames, or %s", name_files(stack, last, i),
                       describe_time(stack, last), describe_time(stack, i), stack->remedy);
    last = i;
  }
  return true;
}

int64_t *ac_frames_in_order(const ac_stacked_frames *stack, int64_t *count) {
  int64_t total = stack->source->lengths[0];
  int64_t *kept = ac_array_new(total, sizeof *kept);
  stamp *stamps = ac_array_new(total, sizeof *stamps);
  bool *is_repeat = ac_array_new(total, sizeof *is_repeat);
  if (!kept || !stamps || !is_repeat) return NULL;
  for (int64_t i = 0; i < total; i++) stamps[i] = (stamp){.time = stack->times[i], .frame = i};
  qsort(stamps, (size_t)total, sizeof *stamps, by_time);
  for (int64_t i = 1; i < total; i++) is_repeat[stamps[i].frame] = stamps[i].time == stamps[i - 1].time;
  if (!check_forwards(stack, is_repeat)) return NULL;
  *count = 0;
  for (int64_t i = 0; i < total; i++) {
    if (!is_repeat[stamps[i].frame])
      kept[(*count)++] = stamps[i].frame;
    else if (!compare_frames(stack, kept[*count - 1], stamps[i].frame))
      return NULL;
  }
  return kept;
}
