#include "core/data/dataset.h"

#include "core/base/log.h"

bool ac_data_has_part(const ac_data *data, ac_part part) {
  for (int64_t i = 0; i < data->source->trajectories; i++)
    if (data->split->parts[part][i].end > data->split->parts[part][i].first) return true;
  return false;
}

ac_start ac_dataset_start(const ac_dataset *set, int64_t index) {
  if (set->windows != set->sequence.length)
    index = (int64_t)(((double)index + 0.5) * (double)set->windows / (double)set->sequence.length);
  int64_t own = ac_part_holding(set->windows_before, set->data->source->trajectories, index);
  return (ac_start){own, set->ranges[own].first + set->data->layout->inputs - 1 + index - set->windows_before[own]};
}

static const ac_value *read_item(const ac_sequence *sequence, int64_t index) {
  const ac_dataset *set = (const ac_dataset *)sequence;
  return ac_value_object(AC_RECORD, ac_data_sample(set->data, ac_dataset_start(set, index), set->leads, true));
}

void ac_dataset_thin(ac_dataset *set, int64_t most) { set->sequence.length = AC_MIN(set->windows, most); }

ac_dataset *ac_dataset_new(ac_data *data, ac_part part, int64_t leads, const char *remedy) {
  ac_dataset *set = data ? ac_object_new(sizeof *set, NULL) : NULL;
  if (!ac_hold(set, data)) return NULL;
  const ac_source *source = data->source;
  ac_frame_range *ranges = ac_hold(set, ac_array_new(source->trajectories, sizeof *ranges));
  int64_t *before = ac_hold(set, ac_array_new(source->trajectories + 1, sizeof *before));
  if (!ranges || !before) return NULL;
  int64_t span = data->layout->inputs + leads, longest = 0, too_short = 0;
  for (int64_t i = 0; i < source->trajectories; i++) {
    ranges[i] = part == AC_PARTS ? (ac_frame_range){0, source->lengths[i]} : data->split->parts[part][i];
    int64_t frames = ranges[i].end - ranges[i].first;
    before[i + 1] = before[i] + AC_MAX(frames - span + 1, 0);
    longest = AC_MAX(longest, frames);
    too_short += frames > 0 && frames < span;
  }
  int64_t windows = before[source->trajectories];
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
  *set = (ac_dataset){.sequence = {windows, read_item},
                      .data = data,
                      .ranges = ranges,
                      .leads = leads,
                      .windows_before = before,
                      .windows = windows};
  return set;
}
