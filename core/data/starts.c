#include "core/data/starts.h"

#include "core/base/log.h"
#include "core/data/dates.h"
#include "core/data/gaps.h"
#include "core/source/breaks.h"

static const ac_value *check_every(const ac_value *value, const char *path) {
  static const ac_option steps = {.name = "", .type = AC_OPTION_INTEGER, AC_RANGE(1, 1e9)};
  ac_timeline step;
  if (value->kind != AC_STRING) return ac_option_check(&steps, value, path);
  return ac_step_parse(value->string, &step) ? value : ac_explain("%s", path);
}

static const ac_option range_options[] = {
    {.name = "from", .type = AC_OPTION_CUSTOM, .takes = "a date", .check = ac_date_check},
    {.name = "to", .type = AC_OPTION_CUSTOM, .takes = "a date", .check = ac_date_check},
    {.name = "every", .type = AC_OPTION_CUSTOM, .takes = "a length of time, or of steps", .check = check_every},
    {0},
};

static const ac_value *check_item(const ac_value *item, const char *path) {
  static const ac_option whole = {.name = "", .type = AC_OPTION_INTEGER},
                         pair = {.name = "", .type = AC_OPTION_INTEGER, .list = true};
  if (item->kind == AC_STRING) return item;
  if (item->kind == AC_TABLE) return ac_options_check(range_options, item, path);
  const ac_value *checked = ac_option_check(item->count == 2 ? &pair : &whole, item, path);
  if (checked && (checked->count ? checked->items[0]->integer && checked->items[1]->integer : checked->integer))
    return checked;
  return ac_refuse("%s: expected a frame counted from 1, { trajectory, frame }, a date or { from, to, every }, got %s",
                   path, ac_value_describe(item));
}

const ac_value *ac_starts_check(const ac_value *value, const char *path) {
  if (value->kind != AC_LIST) return AC_LIST_OF(check_item(value, path));
  if (!value->count) return ac_refuse("%s: the list is empty; give at least one start", path);
  ac_value *list = ac_value_list();
  for (int i = 0; list && i < value->count; i++)
    list = ac_value_append(list, check_item(value->items[i], ac_phrase("%s[%d]", path, i + 1)));
  return list;
}

static const ac_option keyword = {.name = "", .type = AC_OPTION_STRING, AC_CHOICES("all", "first")};

const ac_value *ac_starts_check_or_keyword(const ac_value *value, const char *path) {
  bool is_word = value->kind == AC_STRING && (*value->string < '0' || *value->string > '9');
  return is_word ? ac_option_check(&keyword, value, path) : ac_starts_check(value, path);
}

static ac_starts *starts_new(int64_t capacity) {
  return ac_object_new(sizeof(ac_starts) + (size_t)capacity * sizeof(ac_start), NULL);
}

static bool add_start(ac_starts *starts, const ac_data *data, int64_t trajectory, const ac_value *when,
                      const ac_frame_range *ranges, int64_t leads) {
  int64_t length = data->source->lengths[trajectory], inputs = data->layout->inputs;
  int64_t frame = when->integer < 0 ? length + when->integer : when->integer - 1;
  if (when->kind == AC_STRING && !ac_source_find_date(data->source, trajectory, when->string, &frame)) return false;
  ac_frame_range range = ranges ? ranges[trajectory] : (ac_frame_range){0, length};
  if (range.first == range.end)
    return ac_refuse("trajectory %lld is not in the test part; choose another, or change data.split",
                     (long long)trajectory + 1);
  if (frame < range.first + inputs - 1 || frame + leads >= range.end)
    return ac_refuse(
        "a start at frame %lld needs frames %lld to %lld, but %s has frames %lld to %lld; choose another%s",
        (long long)frame + 1, (long long)(frame + 2 - inputs), (long long)(frame + 1 + leads),
        ranges ? "the test part" : data->source->name, (long long)range.first + 1, (long long)range.end,
        ranges ? ", or change data.split" : "");
  ac_start after = {trajectory, ac_unbroken_end(data->source, (ac_start){trajectory, frame - inputs + 1})};
  if (after.frame <= frame + leads)
    return ac_refuse("the start at %s needs %lld frames in and %lld ahead, which would cross %s; choose another",
                     ac_start_describe(data, (ac_start){trajectory, frame}), (long long)inputs, (long long)leads,
                     ac_break_describe(data->source, after));
  starts->items[starts->count++] = (ac_start){trajectory, frame};
  return true;
}

// The starts that a range asks for, in one trajectory.
typedef struct {
  ac_frame_range frames;
  int64_t steps;     // from one to the next, unless `every` says
  ac_timeline every; // may have no step
  double origin;     // the first time that it asks for, whether the data have that or not
} start_range;

static bool read_every(const ac_data *data, const ac_value *every, start_range *range) {
  range->steps = every && every->kind == AC_INTEGER ? every->integer : 1;
  if (!every || every->kind != AC_STRING) return true;
  if (!data->timeline.calendar) return ac_refuse("%s has no dates; give `every` in steps", data->source->name);
  if (!ac_step_parse(every->string, &range->every)) return false;
  range->every.calendar = data->timeline.calendar;
  double ratio = ac_typical_step(range->every) / ac_typical_step(data->timeline);
  bool is_multiple = fabs(ratio - round(ratio)) < 1e-6 * ratio;
  if (!is_multiple && isfinite(ratio) && (ratio < 1 || !range->every.months || data->timeline.months))
    return ac_refuse("every = \"%s\" is no multiple of the time step, %s; change it", every->string,
                     ac_timeline_describe(data->timeline));
  // Counting serves better than dates where the steps are uneven.
  if (is_multiple && data->source->composite) {
    range->steps = llround(ratio);
    range->every = (ac_timeline){0};
  }
  return true;
}

static bool read_range(const ac_data *data, const ac_value *item, int64_t trajectory, start_range *range) {
  const ac_source *source = data->source;
  const char *from = ac_get_string(item, "from"), *to = ac_get_string(item, "to");
  double first[2] = {0}, last[2] = {0}, step = ac_typical_step(data->timeline);
  if (from && !ac_source_parse_period(source, from, first)) return false;
  if (to && !ac_source_parse_period(source, to, last)) return false;
  double jitter = source->composite ? 0 : fmin(source->jitter, step / 4);
  *range = (start_range){.frames = {from ? ac_frames_before(source, trajectory, first[0] - jitter) : 0,
                                    to ? ac_frames_before(source, trajectory, last[1]) : source->lengths[trajectory]}};
  // Frames may be stamped some way into each step, as means are, and the first that is asked for may lie in a gap.
  range->origin = ac_data_time(data, (ac_start){trajectory, range->frames.first});
  if (from && step > 0) {
    int64_t back = (int64_t)fmin((range->origin - first[0]) / step + 1, 1e15);
    while (back > 0 && ac_timeline_advance(data->timeline, range->origin, -back) < first[0] - jitter) back--;
    range->origin = ac_timeline_advance(data->timeline, range->origin, -back);
  }
  return read_every(data, ac_value_get(item, "every"), range);
}

static bool range_has(const ac_data *data, const start_range *range, ac_start at) {
  double step = ac_typical_step(data->timeline), time = ac_data_time(data, at);
  if (ac_timeline_has_step(range->every)) {
    int64_t nearest = llround((time - range->origin) / ac_typical_step(range->every));
    return fabs(time - ac_timeline_advance(range->every, range->origin, nearest)) <= 0.499 * step;
  }
  ac_start first = {at.trajectory, range->frames.first};
  int64_t missed = step > 0 ? llround((ac_data_time(data, first) - range->origin) / step) : 0;
  return (missed + ac_source_step_of(data->source, at) - ac_source_step_of(data->source, first)) % range->steps == 0;
}

// A forecast may get its forcings from other files, so without leads to score, only the state counts.
static bool is_whole(const ac_data *data, ac_start start, int64_t leads) {
  ac_start at = {start.trajectory, start.frame - data->layout->inputs + 1};
  if (ac_unbroken_end(data->source, at) <= start.frame + leads) return false;
  for (; at.frame <= start.frame + leads; at.frame++) {
    int slot = ac_data_empty_slot(data, at);
    if (slot >= 0 && (leads || slot < data->layout->predicted.count)) return false;
  }
  return true;
}

static bool add_range(ac_starts *starts, const ac_data *data, const ac_value *item, const ac_frame_range *ranges,
                      int64_t leads, const char *path) {
  int64_t earlier = starts->count, outside = 0, broken = 0;
  for (int64_t i = 0; i < data->source->trajectories; i++) {
    ac_frame_range part = ranges ? ranges[i] : ac_data_range(data, AC_PARTS, i);
    start_range range;
    if (part.first == part.end) continue;
    if (!read_range(data, item, i, &range)) return false;
    for (ac_start at = {i, range.frames.first}; at.frame < range.frames.end; at.frame++) {
      if (!range_has(data, &range, at)) continue;
      if (at.frame < part.first + data->layout->inputs - 1 || at.frame + leads >= part.end)
        outside++;
      else if (!is_whole(data, at, leads))
        broken++;
      else
        starts->items[starts->count++] = at;
    }
  }
  const char *lost = ac_phrase("%lld would need frames outside %s, and gaps cost %lld", (long long)outside,
                               ranges ? "the stage's part of the data" : "the data", (long long)broken);
  if (starts->count == earlier && outside + broken)
    return ac_refuse("no start of this range is left: %s; change it%s", lost, ranges ? ", or data.split" : "");
  if (starts->count == earlier)
    return ac_refuse("this range has no frame of %s, which %s; change it", data->source->name,
                     ac_source_describe_dates(data->source, 0));
  if (outside + broken) ac_log("%s: a range gives %lld starts; %s", path, (long long)(starts->count - earlier), lost);
  return true;
}

static bool add_item(ac_starts *starts, const ac_data *data, const ac_value *item, const ac_frame_range *ranges,
                     int64_t leads) {
  int64_t trajectories = data->source->trajectories;
  if (item->count) {
    int64_t number = item->items[0]->integer, trajectory = number < 0 ? trajectories + number : number - 1;
    if (trajectory < 0 || trajectory >= trajectories)
      return ac_refuse("%s has %lld trajectories, so none is number %lld", data->source->name, (long long)trajectories,
                       (long long)number);
    return add_start(starts, data, trajectory, item->items[1], ranges, leads);
  }
  for (int64_t i = 0; i < trajectories; i++)
    if ((!ranges || ranges[i].first < ranges[i].end) && !add_start(starts, data, i, item, ranges, leads)) return false;
  return true;
}

ac_starts *ac_starts_listed(const ac_data *data, const ac_value *list, const ac_frame_range *ranges, int64_t leads,
                            const char *path) {
  int64_t capacity = 0, trajectories = data->source->trajectories, frames = data->empty_frames->before[trajectories];
  for (int i = 0; i < list->count; i++)
    capacity += list->items[i]->kind == AC_TABLE ? frames : list->items[i]->count ? 1 : trajectories;
  ac_starts *starts = starts_new(capacity);
  for (int i = 0; starts && i < list->count; i++) {
    const ac_value *item = list->items[i];
    bool added = item->kind == AC_TABLE ? add_range(starts, data, item, ranges, leads, path)
                                        : add_item(starts, data, item, ranges, leads);
    if (!added) return ac_explain("%s[%d]", path, i + 1);
  }
  return starts;
}

ac_starts *ac_starts_of_windows(const ac_dataset *set, int64_t every) {
  if (!set) return NULL;
  const ac_source *source = set->data->source;
  ac_starts *starts = starts_new(set->windows / every + set->whole.count);
  for (int64_t run = 0; starts && run < set->whole.count; run++) {
    ac_start first = set->whole.firsts[run], origin = {first.trajectory, set->ranges[first.trajectory].first};
    int64_t passed =
        ac_source_step_of(source, first) - ac_source_step_of(source, origin) - set->data->layout->inputs + 1;
    for (int64_t i = (every - passed % every) % every; i < set->whole.before[run + 1] - set->whole.before[run];
         i += every)
      starts->items[starts->count++] = (ac_start){first.trajectory, first.frame + i};
  }
  return starts;
}

ac_starts *ac_starts_first(const ac_dataset *set) {
  ac_starts *starts = starts_new(set->whole.count);
  const ac_start *firsts = set->whole.firsts;
  for (int64_t run = 0; starts && run < set->whole.count; run++)
    if (run == 0 || firsts[run].trajectory != firsts[run - 1].trajectory) starts->items[starts->count++] = firsts[run];
  return starts;
}

const char *ac_start_describe(const ac_data *data, ac_start start) {
  ac_calendar calendar = data->timeline.calendar;
  const char *when = calendar ? ac_time_format(calendar, ac_data_time(data, start))
                              : ac_phrase("frame %lld", (long long)start.frame + 1);
  return data->source->trajectories > 1 ? ac_phrase("%s of trajectory %lld", when, (long long)start.trajectory + 1)
                                        : when;
}
