#include "core/data/starts.h"

static const ac_value *check_item(const ac_value *item, const char *path) {
  static const ac_option whole = {.name = "", .type = AC_OPTION_INTEGER},
                         pair = {.name = "", .type = AC_OPTION_INTEGER, .list = true};
  if (item->kind == AC_STRING) return item;
  const ac_value *checked = ac_option_check(item->count == 2 ? &pair : &whole, item, path);
  if (checked && (checked->count ? checked->items[0]->integer && checked->items[1]->integer : checked->integer))
    return checked;
  return ac_refuse("%s: expected a frame counted from 1, { trajectory, frame } or a date, got %s", path,
                   ac_value_describe(item));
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

static bool find_date(const ac_data *data, int64_t trajectory, const char *date, int64_t *frame) {
  ac_calendar calendar = data->timeline.calendar;
  double time = 0;
  if (calendar == AC_CALENDAR_NONE) return ac_refuse("%s has no dates; give a frame's number", data->source->name);
  if (!ac_time_parse(calendar, date, &time)) return false;
  int64_t length = data->source->lengths[trajectory];
  for (*frame = 0; *frame < length; ++*frame)
    if (fabs(ac_data_time(data, (ac_start){trajectory, *frame}) - time) < 0.5) return true;
  return ac_refuse("%s has no frame at %s; it runs from %s to %s in steps of %s", data->source->name, date,
                   ac_time_format(calendar, ac_data_time(data, (ac_start){trajectory, 0})),
                   ac_time_format(calendar, ac_data_time(data, (ac_start){trajectory, length - 1})),
                   ac_timeline_describe(data->timeline));
}

static bool add_start(ac_starts *starts, const ac_data *data, int64_t trajectory, const ac_value *when,
                      const ac_frame_range *ranges, int64_t leads) {
  int64_t length = data->source->lengths[trajectory], inputs = data->layout->inputs;
  int64_t frame = when->integer < 0 ? length + when->integer : when->integer - 1;
  if (when->kind == AC_STRING && !find_date(data, trajectory, when->string, &frame)) return false;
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
  starts->items[starts->count++] = (ac_start){trajectory, frame};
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
  int64_t capacity = 0;
  for (int i = 0; i < list->count; i++) capacity += list->items[i]->count ? 1 : data->source->trajectories;
  ac_starts *starts = starts_new(capacity);
  for (int i = 0; starts && i < list->count; i++)
    if (!add_item(starts, data, list->items[i], ranges, leads)) return ac_explain("%s[%d]", path, i + 1);
  return starts;
}

ac_starts *ac_starts_of_windows(const ac_dataset *set, int64_t every) {
  if (!set) return NULL;
  int64_t trajectories = set->data->source->trajectories;
  ac_starts *starts = starts_new(set->windows / every + trajectories);
  for (int64_t i = 0; starts && i < trajectories; i++)
    for (int64_t index = set->windows_before[i]; index < set->windows_before[i + 1]; index += every)
      starts->items[starts->count++] = ac_dataset_start(set, index);
  return starts;
}

const char *ac_start_describe(const ac_data *data, ac_start start) {
  ac_calendar calendar = data->timeline.calendar;
  const char *when = calendar ? ac_time_format(calendar, ac_data_time(data, start))
                              : ac_phrase("frame %lld", (long long)start.frame + 1);
  return data->source->trajectories > 1 ? ac_phrase("%s of trajectory %lld", when, (long long)start.trajectory + 1)
                                        : when;
}
