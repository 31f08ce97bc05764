#include "core/data/dataset.h"

#include "core/base/log.h"
#include "core/data/gaps.h"
#include "core/source/breaks.h"

bool ac_data_has_part(const ac_data *data, ac_part part) {
  for (int64_t i = 0; i < data->source->trajectories; i++)
    if (data->split->parts[part][i].end > data->split->parts[part][i].first) return true;
  return false;
}

static ac_start start_among(ac_window_runs runs, int64_t index) {
  int64_t own = ac_part_holding(runs.before, runs.count, index);
  return (ac_start){runs.firsts[own].trajectory, runs.firsts[own].frame + index - runs.before[own]};
}

ac_start ac_dataset_start(const ac_dataset *set, int64_t index) {
  return start_among(set->whole, set->kept ? set->kept[index] : index);
}

static const ac_value *read_item(const ac_sequence *sequence, int64_t index) {
  const ac_dataset *set = (const ac_dataset *)sequence;
  return ac_value_object(AC_RECORD, ac_data_sample(set->data, ac_dataset_start(set, index), set->leads, true));
}

static bool precedes(ac_start a, ac_start b) {
  return a.trajectory != b.trajectory ? a.trajectory < b.trajectory : a.frame < b.frame;
}

// The first whole window that does not precede a start, or else the last.
static int64_t next_whole(const ac_dataset *set, ac_start start) {
  int64_t low = 0, high = set->windows - 1;
  while (low < high) {
    int64_t middle = (low + high) / 2;
    if (precedes(start_among(set->whole, middle), start))
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

bool ac_dataset_thin(ac_dataset *set, int64_t most) {
  int64_t all = set->unbroken.before[set->unbroken.count], count = 0;
  set->kept = NULL;
  set->sequence.length = set->windows;
  if (all <= most) return true;
  int64_t *kept = ac_hold(set, ac_array_new(most, sizeof *kept));
  if (!kept) return false;
  for (int64_t i = 0; i < most; i++) {
    int64_t aim = (int64_t)(((double)i + 0.5) * (double)all / (double)most);
    kept[count] = next_whole(set, start_among(set->unbroken, aim));
    count += count == 0 || kept[count] != kept[count - 1];
  }
  set->kept = kept;
  set->sequence.length = count;
  return true;
}

// Counts the runs, and describes them too if there is room for that.
static int64_t walk_runs(const ac_dataset *set, bool avoids_empty, ac_window_runs *runs) {
  const ac_data *data = set->data;
  int64_t inputs = data->layout->inputs, count = 0;
  for (int64_t i = 0; i < data->source->trajectories; i++) {
    int64_t last = set->ranges[i].end, end = 0;
    for (ac_start at = {i, set->ranges[i].first}; at.frame < last; at.frame = end) {
      end = at.frame + 1;
      if (avoids_empty && ac_data_empty_slot(data, at) >= 0) continue;
      end = avoids_empty ? ac_data_whole_end(data, at, last) : AC_MIN(last, ac_unbroken_end(data->source, at));
      int64_t windows = end - at.frame - inputs - set->leads + 1;
      if (windows <= 0) continue;
      if (runs->firsts) {
        runs->firsts[count] = (ac_start){i, at.frame + inputs - 1};
        runs->before[count + 1] = runs->before[count] + windows;
      }
      count++;
    }
  }
  return count;
}

static bool list_runs(ac_dataset *set, bool avoids_empty, ac_window_runs *runs) {
  runs->count = walk_runs(set, avoids_empty, runs);
  runs->firsts = ac_hold(set, ac_array_new(runs->count, sizeof *runs->firsts));
  runs->before = ac_hold(set, ac_array_new(runs->count + 1, sizeof *runs->before));
  if (!runs->firsts || !runs->before) return false;
  walk_runs(set, avoids_empty, runs);
  return true;
}

static const char *describe_first_gap(const ac_dataset *set) {
  const ac_data *data = set->data;
  for (ac_start at = {0}; at.trajectory < data->source->trajectories; at.trajectory++) {
    ac_frame_range range = set->ranges[at.trajectory];
    for (at.frame = range.first; at.frame < range.end; at.frame++) {
      if (at.frame > range.first && at.frame == ac_unbroken_first(data->source, at))
        return ac_phrase("the first is %s", ac_break_describe(data->source, at));
      if (ac_data_empty_slot(data, at) >= 0) return ac_phrase("the first is that %s", ac_data_describe_empty(data, at));
    }
  }
  return "";
}

// `possible` is the number of windows that its frames would give without gaps.
static bool find_windows(ac_dataset *set, int64_t possible, const char *name, const char *remedy) {
  if (!list_runs(set, false, &set->unbroken) || !list_runs(set, true, &set->whole)) return false;
  set->windows = set->whole.before[set->whole.count];
  set->sequence = (ac_sequence){.length = set->windows, .item = read_item};
  long long inputs = set->data->layout->inputs, leads = set->leads;
  if (!set->windows)
    return ac_refuse("gaps leave %s no window of %lld frames (%lld in, %lld ahead); %s. Lower data.inputs or %s, "
                     "change data.split, or if the time step is not %s, give it as data.step",
                     name, inputs + leads, inputs, leads, describe_first_gap(set), remedy,
                     ac_timeline_describe(set->data->timeline));
  if (set->windows < possible)
    ac_log("gaps cost %lld of the %lld windows of %lld frames in %s; %s", (long long)(possible - set->windows),
           (long long)possible, inputs + leads, name, describe_first_gap(set));
  return true;
}

ac_dataset *ac_dataset_new(ac_data *data, ac_part part, int64_t leads, const char *remedy) {
  ac_dataset *set = data ? ac_object_new(sizeof *set, NULL) : NULL;
  if (!ac_hold(set, data)) return NULL;
  const ac_source *source = data->source;
  ac_frame_range *ranges = ac_hold(set, ac_array_new(source->trajectories, sizeof *ranges));
  if (!ranges) return NULL;
  int64_t span = data->layout->inputs + leads, longest = 0, too_short = 0, windows = 0;
  for (int64_t i = 0; i < source->trajectories; i++) {
    ranges[i] = ac_data_range(data, part, i);
    int64_t frames = ranges[i].end - ranges[i].first;
    windows += AC_MAX(frames - span + 1, 0);
    longest = AC_MAX(longest, frames);
    too_short += frames > 0 && frames < span;
  }
  const char *name =
      part == AC_PARTS ? source->name : ac_phrase("the %s part of %s", ac_part_names[part], source->name);
  if (!longest) return ac_refuse("data.split: %s is empty; give it a range or a fraction, or use more data", name);
  if (!windows)
    return ac_refuse(
        "a window of %lld frames (%lld in, %lld ahead) is longer than %s, which has %s%lld; lower data.inputs "
        "or %s%s",
        (long long)span, (long long)data->layout->inputs, (long long)leads, name,
        source->trajectories > 1 ? "trajectories of at most " : "", (long long)longest, remedy,
        data->split->by_time && part != AC_PARTS ? ", or change data.split" : "");
  if (too_short)
    ac_log("warning: %lld trajectories in %s are shorter than a window of %lld frames, and are left out",
           (long long)too_short, name, (long long)span);
  *set = (ac_dataset){.data = data, .ranges = ranges, .leads = leads};
  return find_windows(set, windows, name, remedy) ? set : NULL;
}
