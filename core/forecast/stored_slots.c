// Finding each frame of a stored forecast in the data, as a start and a lead.
#include <stdlib.h>

#include "core/base/log.h"
#include "core/forecast/stored_parts.h"
#include "core/source/breaks.h"

enum { DAY = 86400 };

// What becomes of a frame of the file.
typedef enum { NO_START, INITIAL, EARLY, BETWEEN, BEYOND, ABSENT, INCOMPLETE, SCORED, OUTCOMES } outcome;

// The frames that have one start.
typedef struct {
  ac_start start; // whose frame is -1 if the data lack it
  bool is_scored;
  int64_t index; // among the forecast's starts, if it is scored
} run;

typedef struct {
  const ac_data *data;
  const ac_stored_times *times;
  int64_t *firsts; // for each slot, the first that has the same start
  run *runs;       // at those first slots
  int64_t *leads;  // for each slot, counted from 1; 0 if it is not scored
  int64_t run_count, outcomes[OUTCOMES];
  bool centred;    // every lead is an odd number of half steps
  bool moved_back; // and so a start has been taken to be the frame half a step before
} matching;

typedef struct {
  double trajectory, start;
  int64_t slot;
} label;

static int compare_starts(const label *a, const label *b) {
  if (a->trajectory != b->trajectory) return a->trajectory < b->trajectory ? -1 : 1;
  return (a->start > b->start) - (a->start < b->start);
}

static int compare_labels(const void *first, const void *second) {
  const label *a = first, *b = second;
  int order = compare_starts(a, b);
  return order ? order : (a->slot > b->slot) - (a->slot < b->slot);
}

// A start that was worked out from a valid time and a lead is rounded differently for each lead.
static double round_start(const matching *self, double start) {
  const ac_timeline timeline = self->data->timeline;
  if (!self->times->dated) return start;
  double grain = ac_stored_seconds(timeline) >= 3600 ? 60 : timeline.step >= 60 ? 1 : 1e-4;
  return round(start / grain);
}

static bool group_by_start(matching *self) {
  const ac_stored_times *times = self->times;
  label *labels = ac_array_new(times->count, sizeof *labels);
  if (!labels) return false;
  for (int64_t slot = 0; slot < times->count; slot++)
    labels[slot] = (label){.trajectory = times->trajectories ? times->trajectories[slot] : 0,
                           .start = round_start(self, times->starts[slot]),
                           .slot = slot};
  qsort(labels, (size_t)times->count, sizeof *labels, compare_labels);
  for (int64_t i = 0; i < times->count; i++) {
    bool is_first = i == 0 || compare_starts(&labels[i - 1], &labels[i]);
    self->firsts[labels[i].slot] = is_first ? labels[i].slot : self->firsts[labels[i - 1].slot];
    self->run_count += is_first;
  }
  return true;
}

static double time_of(const ac_data *data, int64_t trajectory, int64_t frame) {
  return ac_data_time(data, (ac_start){.trajectory = trajectory, .frame = frame});
}

// The frame within `slack` of a time, or -1.
static int64_t frame_at(const ac_data *data, int64_t trajectory, double time, double slack) {
  int64_t low = 0, high = data->source->lengths[trajectory] - 1;
  while (low < high) {
    int64_t middle = (low + high) / 2;
    if (time_of(data, trajectory, middle) < time - slack)
      low = middle + 1;
    else
      high = middle;
  }
  return fabs(time_of(data, trajectory, low) - time) <= slack ? low : -1;
}

// Daily and monthly means may be dated at their middles, and then lie 0.5, 1.5 and so on steps after their start.
static bool has_centred_leads(const matching *self) {
  double step = ac_stored_seconds(self->data->timeline), unit = ac_stored_seconds(self->times->unit);
  if (!self->times->dated || !unit || step < DAY) return false;
  for (int64_t slot = 0; slot < self->times->count; slot++)
    if (fabs(remainder(self->times->leads[slot] * unit - step / 2, step)) > ac_stored_slack(self->data)) return false;
  return true;
}

static int64_t start_frame(matching *self, int64_t trajectory, double start) {
  const ac_data *data = self->data;
  if (!self->times->dated) return start <= (double)data->source->lengths[trajectory] ? (int64_t)start - 1 : -1;
  double slack = data->timeline.months ? 3 * DAY : ac_stored_slack(data);
  int64_t frame = frame_at(data, trajectory, start, slack);
  if (frame >= 0 || !self->centred) return frame;
  frame = frame_at(data, trajectory, start - ac_stored_seconds(data->timeline) / 2, slack);
  if (frame >= 0) self->moved_back = true;
  return frame;
}

static const char *describe_start(const matching *self, double start) {
  return self->times->dated ? ac_time_format(self->data->timeline.calendar, start) : ac_phrase("frame %.9g", start);
}

static bool locate_start(matching *self, int64_t slot) {
  const ac_source *source = self->data->source;
  const double *trajectories = self->times->trajectories;
  ac_start *start = &self->runs[slot].start;
  start->frame = -1;
  int64_t first = 0, end = source->trajectories;
  if (trajectories) {
    if (!(trajectories[slot] >= 1 && trajectories[slot] == floor(trajectories[slot])))
      return ac_refuse("it has a trajectory %g; number them from 1", trajectories[slot]);
    if (trajectories[slot] > (double)end) return true;
    end = (int64_t)trajectories[slot];
    first = end - 1;
  }
  for (int64_t trajectory = first; trajectory < end; trajectory++) {
    int64_t frame = start_frame(self, trajectory, self->times->starts[slot]);
    if (frame < 0) continue;
    if (start->frame >= 0)
      return ac_refuse("the start at %s fits several trajectories of %s; give the file a variable \"trajectory\"",
                       describe_start(self, self->times->starts[slot]), source->name);
    *start = (ac_start){.trajectory = trajectory, .frame = frame};
  }
  return true;
}

static outcome count_lead(const matching *self, int64_t slot, ac_start start, int64_t *lead) {
  double frames = self->times->leads[slot];
  if (frames <= 0) return frames == 0 ? INITIAL : EARLY;
  if (frames != floor(frames)) return BETWEEN;
  if (frames >= (double)(ac_unbroken_end(self->data->source, start) - start.frame)) return BEYOND;
  *lead = (int64_t)frames;
  return SCORED;
}

static outcome date_lead(const matching *self, int64_t slot, ac_start start, int64_t *lead) {
  const ac_data *data = self->data;
  const ac_stored_times *times = self->times;
  double origin = times->dated ? times->starts[slot] : ac_data_time(data, start);
  double valid = ac_stored_advance(data, times->unit, origin, times->leads[slot]);
  double slack = ac_stored_slack(data);
  if (valid <= origin) return valid == origin ? INITIAL : EARLY;
  if (!(valid <= time_of(data, start.trajectory, ac_unbroken_end(data->source, start) - 1) + slack)) return BEYOND;
  int64_t frame = frame_at(data, start.trajectory, valid, slack);
  if (frame <= start.frame) return BETWEEN;
  *lead = frame - start.frame;
  return SCORED;
}

// What was never in the file would be read as NaN, and so pass for a forecast that has blown up.
static outcome heed_padding(const ac_stored_forecast *forecast, int64_t slot, outcome found) {
  if (found == NO_START || found == INITIAL) return found;
  ac_stored_presence presence = ac_stored_slot_presence(forecast, slot);
  if (presence == AC_STORED_ABSENT) return ABSENT;
  return presence == AC_STORED_IN_PART && found == SCORED ? INCOMPLETE : found;
}

static bool locate_slots(matching *self, const ac_stored_forecast *forecast) {
  bool counts_frames = !ac_timeline_has_step(self->times->unit);
  for (int64_t slot = 0; slot < self->times->count; slot++) {
    if (self->firsts[slot] == slot && !locate_start(self, slot)) return false;
    run *own = &self->runs[self->firsts[slot]];
    outcome found = NO_START;
    if (own->start.frame >= 0 && counts_frames) found = count_lead(self, slot, own->start, &self->leads[slot]);
    if (own->start.frame >= 0 && !counts_frames) found = date_lead(self, slot, own->start, &self->leads[slot]);
    found = heed_padding(forecast, slot, found);
    if (found != SCORED) self->leads[slot] = 0;
    self->outcomes[found]++;
    if (found == SCORED) own->is_scored = true;
  }
  return true;
}

static const char *describe_data(const matching *self) {
  const ac_data *data = self->data;
  int64_t frames = data->source->lengths[0];
  if (!self->times->dated) return ac_phrase("%lld frames", (long long)frames);
  return ac_phrase("%s to %s in steps of %s%s", describe_start(self, time_of(data, 0, 0)),
                   describe_start(self, time_of(data, 0, frames - 1)), ac_timeline_describe(data->timeline),
                   data->source->breaks ? ", with gaps that no lead may cross" : "");
}

static bool check_some_scored(const matching *self) {
  const ac_data *data = self->data;
  const char *name = data->source->name, *step = ac_timeline_describe(data->timeline);
  const char *or_stride = ac_get_integer(data->options, "time_stride") > 1 ? ", or lower data.time_stride" : "";
  // The one day in thirty that falls on a month's date is no forecast of that month.
  if (self->outcomes[BETWEEN] && data->timeline.months == 1)
    return ac_refuse("its leads are not whole months, but the step of %s is %s; average the forecast over months, and "
                     "count those from the last month that was known",
                     name, step);
  if (self->outcomes[SCORED]) return true;
  if (self->outcomes[INCOMPLETE])
    return ac_refuse("none of its leads has all of its fields and members; score fields apart with data.fields, or "
                     "keep the members that all have");
  if (self->outcomes[NO_START] == self->times->count)
    return ac_refuse("none of its starts, of which the first is %s, is in %s, which has %s; give data that have the "
                     "starts as well as the leads%s",
                     describe_start(self, self->times->starts[0]), name, describe_data(self), or_stride);
  if (self->outcomes[BETWEEN])
    return ac_refuse("its leads fall between the frames of %s, whose step is %s; give data at the forecast's valid "
                     "times%s",
                     name, step, or_stride);
  if (self->outcomes[BEYOND])
    return ac_refuse("its leads lie beyond the end of %s, which has %s; give data that cover the forecast", name,
                     describe_data(self));
  return ac_refuse("it has no lead after the start; give a file with later leads");
}

// Starts keep the order of the file.
static bool list_starts(matching *self, ac_stored_forecast *forecast) {
  size_t bytes = sizeof(ac_starts) + (size_t)self->run_count * sizeof(ac_start);
  forecast->starts = ac_hold(forecast, ac_object_new(bytes, NULL));
  if (!forecast->starts) return false;
  for (int64_t slot = 0; slot < self->times->count; slot++) {
    forecast->leads = AC_MAX(forecast->leads, self->leads[slot]);
    if (!self->runs[slot].is_scored) continue;
    self->runs[slot].index = forecast->starts->count;
    forecast->starts->items[forecast->starts->count++] = self->runs[slot].start;
  }
  return true;
}

static bool list_slots(const matching *self, ac_stored_forecast *forecast) {
  int64_t *slots = ac_hold(forecast, ac_array_new(forecast->starts->count, (size_t)forecast->leads * sizeof *slots));
  if (!slots) return false;
  for (int64_t i = 0; i < forecast->starts->count * forecast->leads; i++) slots[i] = -1;
  for (int64_t slot = 0; slot < self->times->count; slot++) {
    if (!self->leads[slot]) continue;
    const run *own = &self->runs[self->firsts[slot]];
    int64_t *place = &slots[own->index * forecast->leads + self->leads[slot] - 1];
    if (*place >= 0)
      return ac_refuse("it has lead %lld twice for the start at %s; remove one, or if they are members, put them "
                       "along a dimension \"member\"",
                       (long long)self->leads[slot], describe_start(self, self->times->starts[slot]));
    *place = slot;
  }
  forecast->slots = slots;
  forecast->slot_count = self->times->count;
  return true;
}

static void log_left_out(const matching *self, const ac_stored_forecast *forecast) {
  const char *name = self->data->source->name;
  const int64_t *outcomes = self->outcomes;
  long long frames = self->times->count - outcomes[NO_START] - outcomes[INITIAL] - outcomes[ABSENT];
  if (forecast->starts->count < self->run_count)
    ac_finding("score: %lld of %lld starts are left out, since %s lacks them or all their leads",
               (long long)(self->run_count - forecast->starts->count), (long long)self->run_count, name);
  if (outcomes[EARLY])
    ac_finding("score: %lld of %lld frames are left out, since they lie before their start", (long long)outcomes[EARLY],
               frames);
  if (outcomes[INCOMPLETE])
    ac_finding("score: %lld of %lld frames are left out, since the file lacks some of their fields or members",
               (long long)outcomes[INCOMPLETE], frames);
  if (outcomes[ABSENT]) ac_log("score: its runs do not all have the same leads, and each counts at those that it has");
  if (outcomes[BETWEEN])
    ac_log("warning: %lld of %lld frames are left out, since they fall between those of %s, whose step is %s",
           (long long)outcomes[BETWEEN], frames, name, ac_timeline_describe(self->data->timeline));
  if (outcomes[BEYOND])
    ac_log("warning: %lld of %lld frames are left out, since they lie beyond the end of %s%s",
           (long long)outcomes[BEYOND], frames, name, self->data->source->breaks ? " or a gap in it" : "");
}

static int64_t common_divisor(int64_t a, int64_t b) { return b ? common_divisor(b, a % b) : a; }

static void log_numbering(const matching *self, const ac_stored_forecast *forecast) {
  const ac_data *data = self->data;
  if (self->moved_back)
    ac_log("score: its leads are the middles of periods, so lead 1 is the first of those after the start");
  // Some systems date a monthly mean at its end, which nothing in the file shows.
  if (data->timeline.months) {
    ac_start first = forecast->starts->items[0];
    ac_log("score: lead 1 of the first start is the data's frame at %s",
           ac_time_format(data->timeline.calendar, time_of(data, first.trajectory, first.frame + 1)));
  }
  int64_t spacing = 0;
  for (int64_t slot = 0; slot < self->times->count; slot++) spacing = common_divisor(self->leads[slot], spacing);
  if (spacing < 2 || spacing == forecast->leads) return;
  // A stride keeps the first frame, and so may not keep the starts.
  bool keeps_starts = true;
  for (int64_t i = 0; i < forecast->starts->count; i++)
    if (forecast->starts->items[i].frame % spacing) keeps_starts = false;
  long long stride = spacing * AC_MAX(1, ac_get_integer(data->options, "time_stride"));
  ac_log("score: leads count the frames of %s, and the forecast has one in %lld of those%s", data->source->name,
         (long long)spacing, keeps_starts ? ac_phrase("; data.time_stride=%lld counts its own", stride) : "");
}

bool ac_stored_match_slots(ac_stored_forecast *forecast, const ac_stored_times *times) {
  matching self = {.data = forecast->data,
                   .times = times,
                   .firsts = ac_array_new(times->count, sizeof *self.firsts),
                   .runs = ac_array_new(times->count, sizeof *self.runs),
                   .leads = ac_array_new(times->count, sizeof *self.leads)};
  if (!self.firsts || !self.runs || !self.leads) return false;
  self.centred = has_centred_leads(&self);
  if (!group_by_start(&self)) return false;
  if (!locate_slots(&self, forecast)) return false;
  if (!check_some_scored(&self)) return false;
  if (!list_starts(&self, forecast)) return false;
  if (!list_slots(&self, forecast)) return false;
  log_left_out(&self, forecast);
  log_numbering(&self, forecast);
  return true;
}
