#include "core/source/breaks.h"

#include "core/base/log.h"

enum { DAY = 86400 };

static ac_breaks *breaks_new(ac_source *holder, int64_t capacity) {
  return ac_hold(holder, ac_object_new(sizeof(ac_breaks) + (size_t)capacity * sizeof(ac_break), NULL));
}

bool ac_source_state_step(ac_source *source, ac_timeline stated) {
  ac_timeline *own = &source->timeline;
  if (!ac_timeline_has_step(stated)) return true;
  if (own->calendar && !stated.calendar)
    return ac_refuse("data.step: %s has dates, so give the step a unit, as in \"6h\"", source->name);
  if (!own->calendar && stated.calendar && own->step && own->step != ac_typical_step(stated))
    return ac_refuse("data.step: %s has no dates; give a number, in the unit of its own times", source->name);
  if (!own->calendar) stated = (ac_timeline){.step = ac_typical_step(stated)};
  stated.calendar = own->calendar;
  if (ac_is_gap(*own, ac_typical_step(stated)))
    return ac_refuse("data.step: most frames of %s are %s apart, and not %s; to leave some out, use data.time_stride",
                     source->name, ac_timeline_describe(*own), ac_timeline_describe(stated));
  *own = stated;
  return true;
}

typedef struct {
  ac_source *source;
  const double *times; // of every trajectory, if they are not dates
  ac_breaks *found;    // NULL while they are only counted
  int64_t breaks;
  int64_t short_steps;
  ac_start first_short;
} survey;

static double time_of(const survey *s, ac_start at) {
  return s->times ? s->times[at.frame] : ac_source_time_at(s->source, at);
}

static void survey_trajectory(survey *s, int64_t trajectory) {
  // The last 8-day composite of a year has five eighths of a step.
  const double shortest_share = 0.55, most_steps = 1e12;
  ac_source *source = s->source;
  double typical = ac_typical_step(source->timeline);
  int64_t step = 0;
  for (ac_start at = {trajectory, 1}; at.frame < source->lengths[trajectory]; at.frame++) {
    double elapsed = time_of(s, at) - time_of(s, (ac_start){trajectory, at.frame - 1});
    if (ac_is_gap(source->timeline, elapsed)) {
      step += AC_MAX(2, llround(fmin(elapsed / typical, most_steps)));
      if (s->found) s->found->items[s->found->count++] = (ac_break){.at = at, .step = step};
      s->breaks++;
      continue;
    }
    step++;
    if (!source->timeline.months) source->jitter = fmax(source->jitter, fabs(elapsed - typical));
    if (elapsed >= shortest_share * typical) continue;
    if (!s->short_steps) s->first_short = at;
    s->short_steps++;
  }
}

static bool find_breaks(ac_source *source, const double *times) {
  source->breaks = NULL;
  if (!ac_timeline_has_step(source->timeline)) return true;
  survey s = {.source = source, .times = times};
  for (int64_t i = 0; i < source->trajectories; i++) survey_trajectory(&s, i);
  if (s.short_steps)
    ac_finding("%lld steps of %s, first that to frame %lld, are much shorter than the typical %s, but count as whole "
               "steps; if the time step is the shorter one, give it as data.step",
               (long long)s.short_steps, source->name, (long long)s.first_short.frame + 1,
               ac_timeline_describe(source->timeline));
  if (!s.breaks) return true;
  s.found = breaks_new(source, s.breaks);
  if (!s.found) return false;
  for (int64_t i = 0; i < source->trajectories; i++) survey_trajectory(&s, i);
  source->breaks = s.found;
  return true;
}

static double year_start(ac_calendar calendar, int64_t year) {
  return ac_date_to_time(calendar, (ac_date){.year = year, .month = 1, .day = 1});
}

static int64_t composites_in_year(const ac_source *source) {
  double days = source->timeline.calendar == AC_CALENDAR_360_DAY ? 360 : 365;
  return source->has_dekads ? 36 : (int64_t)ceil(days * DAY / source->composite);
}

// They are numbered from the year 0.
static int64_t composite_holding(const ac_source *source, double time) {
  ac_calendar calendar = source->timeline.calendar;
  ac_date date = ac_time_to_date(calendar, time);
  int64_t count = composites_in_year(source);
  int64_t own = source->has_dekads ? 3 * (date.month - 1) + AC_MIN((date.day - 1) / 10, 2)
                                   : (int64_t)((time - year_start(calendar, date.year)) / source->composite);
  return date.year * count + AC_MIN(own, count - 1);
}

static double composite_start(const ac_source *source, int64_t number) {
  ac_calendar calendar = source->timeline.calendar;
  int64_t count = composites_in_year(source), year = number / count - (number % count < 0);
  int own = (int)(number - year * count);
  if (!source->has_dekads) return year_start(calendar, year) + own * source->composite;
  return ac_date_to_time(calendar, (ac_date){.year = year, .month = own / 3 + 1, .day = own % 3 * 10 + 1});
}

static double time_into_composite(const ac_source *source, double time) {
  return time - composite_start(source, composite_holding(source, time));
}

double ac_composites_advance(const ac_source *source, ac_timeline timeline, double time, int64_t frames) {
  if (!(fabs(time + (double)frames * timeline.step) < AC_TIME_LIMIT)) return NAN;
  int64_t number = composite_holding(source, time) + frames * llround(timeline.step / source->composite);
  return composite_start(source, number) + time_into_composite(source, time);
}

static bool fits_composites(const ac_source *source) {
  double offset = time_into_composite(source, ac_source_time_at(source, (ac_start){0}));
  for (ac_start at = {0}; at.trajectory < source->trajectories; at.trajectory++)
    for (at.frame = 0; at.frame < source->lengths[at.trajectory]; at.frame++)
      if (time_into_composite(source, ac_source_time_at(source, at)) != offset) return false;
  return true;
}

// Only steps that are uneven show that the periods begin afresh.
static void find_composites(ac_source *source) {
  double step = source->timeline.step;
  if (source->jitter < DAY || step < 2 * DAY || step > 100 * DAY || fmod(step, DAY) != 0) return;
  source->composite = step;
  source->has_dekads = step == 10 * DAY;
  if (fits_composites(source)) return;
  source->has_dekads = false;
  if (!fits_composites(source)) source->composite = 0;
}

bool ac_source_settle_time(ac_source *source, ac_timeline stated) {
  if (!ac_source_state_step(source, stated)) return false;
  if (!source->timeline.calendar) return true;
  if (!find_breaks(source, NULL)) return false;
  find_composites(source);
  return true;
}

bool ac_source_settle_undated(ac_source *source, const double *times, ac_timeline stated) {
  return ac_source_state_step(source, stated) && find_breaks(source, times);
}

bool ac_source_join_breaks(ac_source *whole, ac_source *const *parts, int count) {
  int64_t total = 0, trajectories = 0;
  for (int p = 0; p < count; p++) total += parts[p]->breaks ? parts[p]->breaks->count : 0;
  if (!total) return true;
  ac_breaks *all = breaks_new(whole, total);
  if (!all) return false;
  for (int p = 0; p < count; p++) {
    for (int64_t i = 0; parts[p]->breaks && i < parts[p]->breaks->count; i++) {
      ac_break own = parts[p]->breaks->items[i];
      own.at.trajectory += trajectories;
      all->items[all->count++] = own;
    }
    trajectories += parts[p]->trajectories;
  }
  whole->breaks = all;
  return true;
}

bool ac_source_thin_steps(ac_source *thinned, const ac_source *whole, int64_t stride) {
  int64_t *lengths = ac_hold(thinned, ac_array_new(whole->trajectories, sizeof *lengths));
  ac_breaks *breaks = breaks_new(thinned, whole->breaks ? whole->breaks->count : 0);
  if (!lengths || !breaks) return false;
  for (ac_start at = {0}; at.trajectory < whole->trajectories; at.trajectory++) {
    int64_t expected = 0, *length = &lengths[at.trajectory];
    for (at.frame = 0; at.frame < whole->lengths[at.trajectory]; at.frame = ac_unbroken_end(whole, at)) {
      int64_t step = ac_source_step_of(whole, at), first = (step + stride - 1) / stride;
      int64_t end = (step + ac_unbroken_end(whole, at) - at.frame + stride - 1) / stride;
      if (first == end) continue;
      if (first != expected) breaks->items[breaks->count++] = (ac_break){.at = {at.trajectory, *length}, .step = first};
      *length += end - first;
      expected = end;
    }
  }
  thinned->lengths = lengths;
  thinned->breaks = breaks->count ? breaks : NULL;
  return true;
}

// How many breaks lie at or before a frame or a step of a trajectory, with all those of earlier trajectories.
static int64_t count_breaks(const ac_source *source, int64_t trajectory, int64_t place, bool is_step) {
  int64_t low = 0, high = source->breaks ? source->breaks->count : 0;
  while (low < high) {
    int64_t middle = (low + high) / 2;
    ac_break own = source->breaks->items[middle];
    bool is_passed = (is_step ? own.step : own.at.frame) <= place;
    if (own.at.trajectory < trajectory || (own.at.trajectory == trajectory && is_passed))
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

// NULL unless it is that trajectory's.
static const ac_break *break_at(const ac_source *source, int64_t trajectory, int64_t index) {
  if (!source->breaks || index < 0 || index >= source->breaks->count) return NULL;
  return source->breaks->items[index].at.trajectory == trajectory ? &source->breaks->items[index] : NULL;
}

static const ac_break *break_before(const ac_source *source, ac_start at) {
  return break_at(source, at.trajectory, count_breaks(source, at.trajectory, at.frame, false) - 1);
}

int64_t ac_unbroken_first(const ac_source *source, ac_start at) {
  const ac_break *last = break_before(source, at);
  return last ? last->at.frame : 0;
}

int64_t ac_unbroken_end(const ac_source *source, ac_start at) {
  const ac_break *next = break_at(source, at.trajectory, count_breaks(source, at.trajectory, at.frame, false));
  return next ? next->at.frame : source->lengths[at.trajectory];
}

int64_t ac_source_step_of(const ac_source *source, ac_start at) {
  const ac_break *last = break_before(source, at);
  return last ? last->step + at.frame - last->at.frame : at.frame;
}

int64_t ac_source_frame_of_step(const ac_source *source, int64_t trajectory, int64_t step) {
  int64_t passed = count_breaks(source, trajectory, step, true);
  const ac_break *last = break_at(source, trajectory, passed - 1), *next = break_at(source, trajectory, passed);
  int64_t frame = last ? last->at.frame + step - last->step : step;
  return next && frame >= next->at.frame ? -1 : frame;
}

int64_t ac_source_frame_after(const ac_source *source, ac_start at, int64_t steps) {
  int64_t frame = ac_source_frame_of_step(source, at.trajectory, ac_source_step_of(source, at) + steps);
  return frame >= 0 && frame < source->lengths[at.trajectory] ? frame : -1;
}

double ac_source_time_after(const ac_source *source, ac_start at, int64_t steps) {
  ac_start wanted = {at.trajectory, at.frame + steps};
  if (!source->breaks) return ac_source_time_at(source, wanted);
  ac_start last = {at.trajectory, ac_unbroken_end(source, at) - 1};
  if (wanted.frame <= last.frame) return ac_source_time_at(source, wanted);
  return ac_source_advance(source, source->timeline, ac_source_time_at(source, last), wanted.frame - last.frame);
}

const char *ac_break_describe(const ac_source *source, ac_start after) {
  ac_calendar calendar = source->timeline.calendar;
  if (!calendar) return ac_phrase("the gap after frame %lld", (long long)after.frame);
  return ac_phrase("the gap from %s to %s",
                   ac_time_format(calendar, ac_source_time_at(source, (ac_start){after.trajectory, after.frame - 1})),
                   ac_time_format(calendar, ac_source_time_at(source, after)));
}
