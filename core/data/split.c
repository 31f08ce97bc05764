#include "core/data/split.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/log.h"
#include "core/base/sort.h"
#include "core/data/dates.h"

const char *const ac_part_names[AC_PARTS] = {"train", "valid", "test"};

static bool has_date(const ac_value *range) {
  return range && range->kind == AC_LIST && range->count == 2 &&
         (range->items[0]->kind == AC_STRING || range->items[1]->kind == AC_STRING);
}

static const ac_value *check_dated_end(const ac_value *end, const char *path) {
  return end->kind == AC_INTEGER && end->integer ? end : ac_date_check(end, path);
}

static const ac_value *check_part(const ac_value *value, const char *path) {
  static const ac_option bound = {.name = "", .type = AC_OPTION_INTEGER, .list = true};
  if ((value->kind == AC_NUMBER || value->kind == AC_INTEGER) && value->number >= 0 && value->number <= 1) return value;
  if (value->kind == AC_STRING) return ac_date_check(value, path) ? AC_LIST_OF(value, value) : NULL;
  if (has_date(value))
    return check_dated_end(value->items[0], path) && check_dated_end(value->items[1], path) ? value : NULL;
  const ac_value *range = value->kind == AC_LIST && value->count == 2 ? ac_option_check(&bound, value, path) : NULL;
  if (range && range->items[0]->integer && range->items[1]->integer) return range;
  return ac_refuse("%s: expected a fraction from 0 to 1, or a range { first, last } counted from 1 or of dates; got %s",
                   path, ac_value_describe(value));
}

#define PART .takes = "a fraction, or { first, last } as numbers or dates", .check = check_part
const ac_option ac_split_options[] = {
    {.name = "train", .type = AC_OPTION_CUSTOM, .help = "gives the statistics and trains the weights", PART},
    {.name = "valid", .type = AC_OPTION_CUSTOM, .help = "chooses the best weights, and calibrates", PART},
    {.name = "test", .type = AC_OPTION_CUSTOM, .help = "is scored", PART},
    {.name = "by",
     .type = AC_OPTION_STRING,
     .help = "what is divided; by default trajectories, unless there is one or they share dates",
     AC_CHOICES("time", "trajectory")},
    {0},
};

const ac_value *ac_split_check(const ac_value *value, const char *path) {
  if (value->kind == AC_LIST && value->count == AC_PARTS) {
    ac_value *named = ac_value_table();
    for (int part = 0; part < AC_PARTS; part++) named = ac_value_set(named, ac_part_names[part], value->items[part]);
    if (!(value = named)) return NULL;
  }
  const ac_value *split = ac_options_check(ac_split_options, value, path);
  int ranges = 0, fractions = 0;
  double total = 0;
  for (int part = 0; part < AC_PARTS; part++) {
    const ac_value *item = ac_value_get(split, ac_part_names[part]);
    ranges += item && item->kind == AC_LIST;
    fractions += item && item->number > 0;
    total += item ? item->number : 0;
  }
  if (ranges && fractions) return ac_refuse("%s: ranges and fractions are mixed; use one kind for every part", path);
  if (total > 1 + 1e-9) return ac_refuse("%s: the fractions add up to %g; they may add up to 1 at most", path, total);
  return split;
}

static void divide_by_fractions(const double fractions[AC_PARTS], int64_t count, ac_frame_range ranges[AC_PARTS]) {
  int64_t sizes[AC_PARTS], used = 0;
  double total = 0;
  for (int part = 0; part < AC_PARTS; part++) {
    total += fractions[part];
    sizes[part] = AC_MIN(llround(total * (double)count), count) - used;
    used += sizes[part];
  }
  for (int part = AC_PART_TEST; part > AC_PART_TRAIN; part--) // a small part is not rounded away
    if (fractions[part] > 0 && sizes[part] == 0 && sizes[AC_PART_TRAIN] > 1) sizes[part]++, sizes[AC_PART_TRAIN]--;
  for (int64_t part = 0, first = 0; part < AC_PARTS; first += sizes[part++])
    ranges[part] = (ac_frame_range){first, first + sizes[part]};
}

// Shares out `count` frames or trajectories.
static bool divide(const ac_value *options, int64_t count, const char *unit, ac_frame_range ranges[AC_PARTS]) {
  double fractions[AC_PARTS] = {0};
  bool given = false;
  for (int part = 0; part < AC_PARTS; part++) {
    given = given || ac_value_get(options, ac_part_names[part]);
    fractions[part] = ac_get_number(options, ac_part_names[part]);
  }
  divide_by_fractions(given ? fractions : (const double[]){0.8, 0.1, 0.1}, count, ranges);
  for (int part = 0; part < AC_PARTS; part++) {
    const ac_value *range = ac_value_get(options, ac_part_names[part]);
    if (!range || range->kind != AC_LIST) continue;
    int64_t first = range->items[0]->integer, last = range->items[1]->integer;
    ranges[part] = (ac_frame_range){first < 0 ? count + first : first - 1, last < 0 ? count + last + 1 : last};
    if (ranges[part].first < 0 || ranges[part].end > count || ranges[part].first >= ranges[part].end)
      return ac_refuse("data.split.%s: %s is not a range within the data's %lld %s; change the range, or data.split.by",
                       ac_part_names[part], ac_value_describe(range), (long long)count, unit);
    for (int other = 0; other < part; other++)
      if (ranges[other].first < ranges[part].end && ranges[part].first < ranges[other].end)
        return ac_refuse("data.split: %s and %s overlap; give each its own %s", ac_part_names[other],
                         ac_part_names[part], unit);
  }
  return true;
}

typedef struct {
  double first, last;
  int64_t trajectory;
} period;

static int by_beginning(const void *a, const void *b) {
  const period *x = a, *y = b;
  return (x->first > y->first) - (x->first < y->first);
}

// Each trajectory's dates, the earliest first.
static period *list_periods(const ac_source *source) {
  period *periods = ac_array_new(source->trajectories, sizeof *periods);
  if (!periods) return NULL;
  for (int64_t i = 0; i < source->trajectories; i++)
    periods[i] = (period){ac_source_time_at(source, (ac_start){i, 0}),
                          ac_source_time_at(source, (ac_start){i, source->lengths[i] - 1}), i};
  qsort(periods, (size_t)source->trajectories, sizeof *periods, by_beginning);
  return periods;
}

static bool overlap(const period *periods, int64_t count) {
  double reached = -INFINITY;
  for (int64_t i = 0; i < count; i++) {
    if (periods[i].first <= reached) return true;
    reached = fmax(reached, periods[i].last);
  }
  return false;
}

static ac_frame_range frames_between(const ac_source *source, int64_t trajectory, double first, double end) {
  ac_frame_range range = {ac_frames_before(source, trajectory, first), ac_frames_before(source, trajectory, end)};
  return range.first < range.end ? range : (ac_frame_range){0};
}

// With gaps, trajectories may each lack other dates. Ranges then count the dates that any of them has.
static bool divide_broken_dates(ac_split *split, const ac_source *source, const ac_value *options) {
  int64_t total = 0, count = 0, distinct = 0;
  for (int64_t i = 0; i < source->trajectories; i++) total += source->lengths[i];
  double *times = ac_array_new(total + 1, sizeof *times);
  if (!times) return false;
  for (ac_start at = {0}; at.trajectory < source->trajectories; at.trajectory++)
    for (at.frame = 0; at.frame < source->lengths[at.trajectory]; at.frame++)
      times[count++] = ac_source_time_at(source, at);
  ac_sort_numbers(times, total);
  for (int64_t i = 0; i < total; i++)
    if (!distinct || times[i] != times[distinct - 1]) times[distinct++] = times[i];
  times[distinct] = INFINITY;
  ac_frame_range ranges[AC_PARTS];
  if (!divide(options, distinct, "frames", ranges)) return false;
  for (int64_t i = 0; i < source->trajectories; i++)
    for (int part = 0; part < AC_PARTS; part++)
      split->parts[part][i] = frames_between(source, i, times[ranges[part].first], times[ranges[part].end]);
  return true;
}

// One end of a range, as the number of frames before it. A last date takes in all of its day, month or year.
static bool find_end(const ac_source *source, int64_t trajectory, const ac_value *range, int end, int64_t *frames) {
  const ac_value *given = range->items[end];
  double stated[2] = {0};
  if (given->kind == AC_STRING) {
    if (!ac_source_parse_period(source, given->string, stated)) return false;
    *frames = ac_frames_before(source, trajectory, stated[end]);
    return true;
  }
  int64_t length = source->lengths[trajectory], own = given->integer < 0 ? length + given->integer : given->integer - 1;
  *frames = own + end;
  return (own >= 0 && own < length) ||
         ac_refuse("%s has no frame %lld; write a year in quotes", source->name, (long long)given->integer);
}

static bool take_dated_part(ac_split *split, const ac_source *source, ac_part part, const ac_value *given) {
  bool has_frames = false;
  for (int64_t i = 0; i < source->trajectories; i++) {
    ac_frame_range range;
    if (!find_end(source, i, given, 0, &range.first) || !find_end(source, i, given, 1, &range.end)) return false;
    if (range.first >= range.end) continue;
    for (ac_part other = 0; other < part; other++)
      if (split->parts[other][i].first < range.end && range.first < split->parts[other][i].end)
        return ac_refuse("it overlaps %s, since a last date takes in all of its day, month or year; give each part its "
                         "own dates",
                         ac_part_names[other]);
    split->parts[part][i] = range;
    has_frames = true;
  }
  return has_frames || ac_refuse("%s holds no frame of %s, which %s; change the range", ac_value_describe(given),
                                 source->name, ac_source_describe_dates(source, 0));
}

static bool names_dates(const ac_value *options) {
  for (int part = 0; part < AC_PARTS; part++)
    if (has_date(ac_value_get(options, ac_part_names[part]))) return true;
  return false;
}

static bool divide_as_dated(ac_split *split, const ac_source *source, const ac_value *options) {
  if (!split->by_time) return ac_refuse("data.split: dates divide time, and not trajectories; remove data.split.by");
  for (ac_part part = 0; part < AC_PARTS; part++) {
    const ac_value *given = ac_value_get(options, ac_part_names[part]);
    if (given && given->kind == AC_LIST && !take_dated_part(split, source, part, given))
      return ac_explain("data.split.%s", ac_part_names[part]);
  }
  return true;
}

// Trajectories that share dates are cut at the same dates. Ranges count the steps from the earliest.
static bool divide_dates(ac_split *split, const ac_source *source, const period *periods, const ac_value *options) {
  if (source->breaks) return divide_broken_dates(split, source, options);
  double step = ac_typical_step(source->timeline);
  int64_t *offsets = ac_array_new(source->trajectories, sizeof *offsets), steps = 0;
  if (!offsets) return false;
  for (int64_t i = 0; i < source->trajectories; i++) {
    int64_t own = periods[i].trajectory;
    offsets[own] = step > 0 ? llround((periods[i].first - periods[0].first) / step) : 0;
    steps = AC_MAX(steps, offsets[own] + source->lengths[own]);
  }
  ac_frame_range ranges[AC_PARTS];
  if (!divide(options, steps, "frames", ranges)) return false;
  for (int64_t i = 0; i < source->trajectories; i++) {
    for (int part = 0; part < AC_PARTS; part++) {
      int64_t first = AC_MAX(ranges[part].first - offsets[i], 0),
              end = AC_MIN(ranges[part].end - offsets[i], source->lengths[i]);
      if (first < end) split->parts[part][i] = (ac_frame_range){first, end};
    }
  }
  return true;
}

static bool divide_frames(ac_split *split, const ac_source *source, const ac_value *options) {
  for (int64_t i = 0; i < source->trajectories; i++) {
    ac_frame_range ranges[AC_PARTS];
    if (!divide(options, source->lengths[i], "frames", ranges)) return false;
    for (int part = 0; part < AC_PARTS; part++) split->parts[part][i] = ranges[part];
  }
  return true;
}

static bool divide_trajectories(ac_split *split, const ac_source *source, const ac_value *options) {
  ac_frame_range ranges[AC_PARTS];
  for (int64_t part = 0, first = 0; part < AC_PARTS; first += source->part_sizes[part++])
    ranges[part] = (ac_frame_range){first, first + source->part_sizes[part]};
  if (!source->part_sizes[AC_PART_TRAIN] && !divide(options, source->trajectories, "trajectories", ranges))
    return false;
  for (int part = 0; part < AC_PARTS; part++)
    for (int64_t i = ranges[part].first; i < ranges[part].end; i++) split->parts[part][i].end = source->lengths[i];
  return true;
}

// Whether a trajectory of the test part runs through a date of the training part.
static bool tests_on_training_dates(const ac_split *split, const period *periods, int64_t count) {
  double trained = -INFINITY, tested = -INFINITY; // up to these dates
  for (int64_t i = 0; i < count; i++) {
    bool trains = split->parts[AC_PART_TRAIN][periods[i].trajectory].end,
         tests = split->parts[AC_PART_TEST][periods[i].trajectory].end;
    if ((trains && periods[i].first <= tested) || (tests && periods[i].first <= trained)) return true;
    if (trains) trained = fmax(trained, periods[i].last);
    if (tests) tested = fmax(tested, periods[i].last);
  }
  return false;
}

static bool training_overlaps(const ac_split *split, const period *periods, int64_t count) {
  double reached = -INFINITY;
  for (int64_t i = 0; i < count; i++) {
    if (!split->parts[AC_PART_TRAIN][periods[i].trajectory].end) continue;
    if (periods[i].first <= reached) return true;
    reached = fmax(reached, periods[i].last);
  }
  return false;
}

ac_split *ac_split_new(const ac_source *source, const ac_value *options) {
  ac_split *split = ac_object_new(sizeof *split, NULL);
  if (!split) return NULL;
  for (int part = 0; part < AC_PARTS; part++) {
    split->parts[part] = ac_hold(split, ac_array_new(source->trajectories, sizeof(ac_frame_range)));
    if (!split->parts[part]) return NULL;
  }
  bool has_folders = source->part_sizes[AC_PART_TRAIN];
  if (has_folders && options)
    return ac_refuse("data.split: %s has its own train, valid and test folders; remove the split, or give one of the "
                     "folders as the path",
                     source->name);
  const period *periods = NULL;
  if (source->timeline.calendar != AC_CALENDAR_NONE) {
    periods = list_periods(source);
    if (!periods) return NULL;
    split->shares_dates = overlap(periods, source->trajectories);
  }
  const char *by = ac_get_string(options, "by");
  bool suits_time = source->trajectories == 1 || split->shares_dates || names_dates(options);
  split->by_time = by ? strcmp(by, "time") == 0 : !has_folders && suits_time;
  if (names_dates(options)) return divide_as_dated(split, source, options) ? split : NULL;
  if (split->by_time && periods && split->shares_dates)
    return divide_dates(split, source, periods, options) ? split : NULL;
  if (split->by_time) return divide_frames(split, source, options) ? split : NULL;
  if (!divide_trajectories(split, source, options)) return NULL;
  if (periods && split->shares_dates)
    split->reuses_dates = !has_folders || training_overlaps(split, periods, source->trajectories);
  if (periods && tests_on_training_dates(split, periods, source->trajectories))
    ac_finding("data.split: the test part of %s has dates of the training part, so a model may score well by "
               "remembering them; divide it by time",
               source->name);
  return split;
}
