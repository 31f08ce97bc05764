// Reading the start and the lead of each frame of a stored forecast. A file may state any two of the start, the lead
// and the valid time, each as a scalar or along any of its time dimensions.
#include <string.h>

#include "core/forecast/stored_parts.h"
#include "core/source/breaks.h"
#include "core/source/joined.h"

enum { DAY = 86400 };

double ac_stored_seconds(ac_timeline timeline) {
  return timeline.months ? timeline.months * 365.25 / 12 * DAY : timeline.step;
}

// Months are not always stamped on the same day, and leads in days may count 30 to each.
double ac_stored_slack(const ac_data *data) {
  double step = data->timeline.step, jitter = ac_source_slack(data->source);
  return data->timeline.months ? 6 * DAY : fmax(fmax(1e-3 * step, jitter), 1e-3);
}

double ac_stored_advance(const ac_data *data, ac_timeline unit, double time, double lead) {
  if (!ac_timeline_has_step(unit)) unit = data->timeline;
  if (!unit.months) return time + lead * unit.step;
  double months = lead * unit.months, whole = floor(months);
  if (!(fabs(months) < 1e9)) return NAN;
  ac_timeline monthly = {.calendar = data->timeline.calendar, .months = 1};
  return ac_timeline_advance(monthly, time, (int64_t)whole) + (months - whole) * ac_stored_seconds(monthly);
}

typedef struct {
  const ac_stored_file *file;
  const ac_stored_axes *model;
  const ac_stored_variable *of[AC_STORED_MEANINGS]; // the coordinate with each meaning, or NULL
  int64_t count;                                    // of slots
} coordinates;

static bool varies_along(const ac_stored_file *file, const ac_stored_variable *variable, int position) {
  return ac_cf_length(file->store, variable->dimensions[position]) != 1;
}

// Whether `inner` varies along no dimension that `outer` lacks.
static bool lies_within(const ac_stored_file *file, const ac_stored_variable *inner, const ac_stored_variable *outer) {
  for (int i = 0; i < inner->rank; i++)
    if (varies_along(file, inner, i) && ac_stored_position(outer, inner->dimensions[i]) < 0) return false;
  return true;
}

static bool is_single(const ac_stored_file *file, const ac_stored_variable *variable) {
  return lies_within(file, variable, &(ac_stored_variable){0});
}

// Of several with one meaning: one that the user named; then one of the data's kind, with units of time or without;
// then a dimension's; and then one that the field lists.
static int preference(const coordinates *self, const ac_stored_variable *variable) {
  const ac_stored_file *file = self->file;
  const ac_stored_variable *field = self->model->variable;
  bool has_time = ac_stored_is_dated(file, variable) || ac_timeline_has_step(ac_stored_duration(file, variable));
  bool suits = has_time == (file->data->timeline.calendar != AC_CALENDAR_NONE);
  bool is_dimension = variable->rank == 1 && ac_stored_position(field, variable->dimensions[0]) >= 0 &&
                      ac_cf_coordinate(file->store, variable->dimensions[0]) == variable->id;
  bool is_listed = ac_cf_lists(ac_store_text(file->store, field->id, "coordinates"), variable->own_name);
  return 8 * variable->renamed + 4 * suits + 2 * is_dimension + is_listed;
}

static bool choose(coordinates *self, ac_stored_meaning meaning) {
  const ac_stored_variable *rival = NULL;
  int best = -1;
  for (int id = 0; id < self->file->count; id++) {
    const ac_stored_variable *variable = &self->file->variables[id];
    if (variable->meaning != meaning || !lies_within(self->file, variable, self->model->variable)) continue;
    int own = preference(self, variable);
    if (own < best) continue;
    rival = own == best ? self->of[meaning] : NULL;
    best = own;
    self->of[meaning] = variable;
  }
  if (!rival) return true;
  const char *other = self->of[meaning]->own_name;
  return ac_refuse("%s and %s could be the same coordinate of %s; say what each is, as with rename.%s=start, lead or "
                   "valid_time",
                   rival->own_name, other, self->model->variable->own_name, other);
}

static bool find_coordinates(coordinates *self) {
  for (ac_stored_meaning meaning = AC_STORED_START; meaning < AC_STORED_MEANINGS; meaning++)
    if (!choose(self, meaning)) return false;
  return true;
}

// A plain `time` is whichever of the start and the valid time the file lacks. If it lacks both, a time that changes
// with the lead is the valid time, and any other is the start, unless it has CF's standard name for a valid time.
static bool settle_time(coordinates *self) {
  const ac_stored_file *file = self->file;
  const ac_stored_variable *time = self->of[AC_STORED_TIME], *lead = self->of[AC_STORED_LEAD];
  if (!time) return true;
  bool is_valid = self->of[AC_STORED_START];
  if (!self->of[AC_STORED_START] && !self->of[AC_STORED_VALID_TIME] && lead) {
    bool is_marked = strcmp(ac_store_text(file->store, time->id, "standard_name"), "time") == 0;
    is_valid = !is_single(file, lead) && lies_within(file, lead, time);
    if (is_marked && !is_valid)
      return ac_refuse("%s could be the start or the valid time; say which, with rename.%s=start or "
                       "rename.%s=valid_time",
                       time->own_name, time->own_name, time->own_name);
  }
  ac_stored_meaning meaning = is_valid ? AC_STORED_VALID_TIME : AC_STORED_START;
  if (!self->of[meaning]) self->of[meaning] = time;
  return true;
}

// A slot's index along one of the time dimensions; 0 for any other dimension.
static int64_t index_along(const coordinates *self, int64_t slot, int dimension) {
  for (int i = self->model->time_rank - 1; i >= 0; i--) {
    int64_t length = (int64_t)ac_cf_length(self->file->store, self->model->time[i]);
    if (self->model->time[i] == dimension) return slot % length;
    slot /= length;
  }
  return 0;
}

// A coordinate's value at each slot.
static double *read_slots(const coordinates *self, const ac_stored_variable *variable) {
  size_t first[AC_CF_MAX_RANK] = {0}, sizes[AC_CF_MAX_RANK] = {0}, total = 1;
  for (int i = 0; i < variable->rank; i++) {
    sizes[i] = ac_cf_length(self->file->store, variable->dimensions[i]);
    total *= sizes[i];
  }
  const double *stored = ac_cf_coordinates(self->file->store, variable->id, first, sizes, total);
  double *values = stored ? ac_array_new(self->count, sizeof *values) : NULL;
  for (int64_t slot = 0; values && slot < self->count; slot++) {
    int64_t at = 0;
    for (int i = 0; i < variable->rank; i++)
      at = at * (int64_t)sizes[i] + index_along(self, slot, variable->dimensions[i]);
    values[slot] = stored[at];
  }
  return values;
}

static double *read_dates(const coordinates *self, const ac_stored_variable *variable) {
  const ac_data *data = self->file->data;
  ac_calendar calendar = AC_CALENDAR_NONE;
  double *times = read_slots(self, variable);
  if (!times) return NULL;
  if (!ac_cf_decode_dates(self->file->store, variable->id, times, self->count, &calendar))
    return ac_explain("%s", variable->own_name);
  for (int64_t i = 0; i < self->count; i++)
    if (!ac_calendars_agree(calendar, data->timeline.calendar, times[i]))
      return ac_refuse("its calendar is %s, but that of %s is %s; convert one", ac_calendar_name(calendar),
                       data->source->name, ac_calendar_name(data->timeline.calendar));
  return times;
}

// The data.time_stride that would give the data the step that is so described, or 0.
static int64_t stride_for(const ac_data *data, const char *step) {
  int64_t present = AC_MAX(1, ac_get_integer(data->options, "time_stride"));
  for (int stride = 1; stride <= 1000; stride++) {
    ac_timeline tried = data->timeline;
    tried.step = tried.step / (double)present * stride;
    tried.months = (int)(tried.months / present) * stride;
    if (strcmp(ac_timeline_describe(tried), step) == 0) return stride;
  }
  return 0;
}

// Our own files say how long the frames are that they count.
static bool check_counted_step(const coordinates *self) {
  const ac_data *data = self->file->data;
  const ac_stored_variable *lead = self->of[AC_STORED_LEAD];
  const char *step = lead ? ac_store_text(self->file->store, lead->id, "step") : "";
  const char *found = ac_timeline_describe(data->timeline);
  if (!*step || !ac_timeline_has_step(data->timeline) || strcmp(step, found) == 0) return true;
  int64_t stride = stride_for(data, step);
  return ac_refuse("its time step is %s, but that of %s is %s; %s", step, data->source->name, found,
                   stride ? ac_phrase("set data.time_stride=%lld", (long long)stride)
                          : "give data with the forecast's step");
}

static const char *describe_numbers(const coordinates *self, const ac_stored_variable *variable) {
  const double *values = read_slots(self, variable);
  if (!values) return "?";
  double least = INFINITY, greatest = -INFINITY;
  for (int64_t i = 0; i < self->count; i++) {
    least = fmin(least, values[i]);
    greatest = fmax(greatest, values[i]);
  }
  return least == greatest ? ac_phrase("%.9g", least) : ac_phrase("%.9g to %.9g", least, greatest);
}

static bool are_counts(const double *values, int64_t count, double least) {
  for (int64_t i = 0; i < count; i++)
    if (values[i] < least || values[i] != floor(values[i])) return false;
  return true;
}

// Without units, 1, 2, 3 may be days, and the 0 of 0, 1, 2 may be the start or the frame after it.
static bool check_leads_are_frames(const coordinates *self, const double *leads) {
  const ac_stored_variable *lead = self->of[AC_STORED_LEAD];
  const ac_timeline timeline = self->file->data->timeline;
  const char *name = lead->own_name;
  if (!timeline.calendar)
    return are_counts(leads, self->count, 1) ||
           ac_refuse("%s (%s) has no units, and does not count frames from 1; number the first frame after the start "
                     "1, or give it the units \"1\" if 0 is the start itself",
                     name, describe_numbers(self, lead));
  return ac_refuse("%s (%s) has no units, so it could count hours, days or frames; give it units such as \"hours\", "
                   "or \"1\" for frames after the start, as with `ncatted -a units,%s,o,c,hours FILE`",
                   name, describe_numbers(self, lead), name);
}

// Leads without a coordinate are frames only where the data have no dates to state them in.
static bool number_leads(const coordinates *self, ac_stored_times *times) {
  int dimension = -1;
  for (int i = 0; i < self->model->variable->rank; i++) {
    int own = self->model->variable->dimensions[i];
    if (ac_cf_lists("lead step lead_time", ac_stored_dimension_name(self->file, own))) dimension = own;
  }
  if (dimension < 0 && self->of[AC_STORED_TIME] && self->of[AC_STORED_TIME] == self->of[AC_STORED_START])
    return ac_refuse("%s is its only time coordinate, which does not say both when a forecast starts and how far it "
                     "reaches; add a scalar forecast_reference_time or step, or name the one that it has, as with "
                     "rename.NAME=start or lead",
                     self->of[AC_STORED_TIME]->own_name);
  if (dimension < 0)
    return ac_refuse("it has no leads; add a coordinate lead or valid_time, or name the one that it has, as with "
                     "rename.NAME=lead");
  if (self->file->data->timeline.calendar)
    return ac_refuse("%s has no coordinate, so its leads are not known; add one with units such as \"hours\", or \"1\" "
                     "for frames after the start",
                     ac_store_dimension_name(self->file->store, dimension));
  double *leads = ac_array_new(self->count, sizeof *leads);
  for (int64_t slot = 0; leads && slot < self->count; slot++)
    leads[slot] = (double)index_along(self, slot, dimension) + 1;
  times->leads = leads;
  return leads;
}

static bool read_leads(const coordinates *self, ac_stored_times *times) {
  const ac_stored_variable *lead = self->of[AC_STORED_LEAD];
  if (!lead) return number_leads(self, times);
  const ac_data *data = self->file->data;
  const char *units = ac_store_text(self->file->store, lead->id, "units");
  times->unit = ac_stored_duration(self->file, lead);
  times->leads = read_slots(self, lead);
  if (!times->leads) return false;
  if (!*units) return check_leads_are_frames(self, times->leads);
  if (strcmp(units, "1") == 0) return check_counted_step(self);
  if (!data->timeline.calendar)
    return ac_refuse("its leads are in \"%s\", but %s has no dates; number them from 1, with the units \"1\"", units,
                     data->source->name);
  if (!ac_timeline_has_step(times->unit))
    return ac_refuse("its leads are in \"%s\", which is no length of time; give %s units such as \"hours\", or \"1\" "
                     "for frames after the start",
                     units, lead->own_name);
  if (times->unit.months && !data->timeline.months)
    return ac_refuse("its leads are in %s, but the step of %s is %s; give monthly data", units, data->source->name,
                     ac_timeline_describe(data->timeline));
  return true;
}

// The dates decide, but leads that have units of time must agree with them.
static bool derive_leads(const coordinates *self, const double *valid, ac_stored_times *times) {
  const ac_data *data = self->file->data;
  const ac_stored_variable *lead = self->of[AC_STORED_LEAD];
  bool is_stated = ac_timeline_has_step(ac_stored_duration(self->file, lead));
  if (is_stated && !read_leads(self, times)) return false;
  double *leads = ac_array_new(self->count, sizeof *leads);
  if (!leads) return false;
  for (int64_t i = 0; i < self->count; i++) {
    leads[i] = valid[i] - times->starts[i];
    if (!is_stated) continue;
    double expected = ac_stored_advance(data, times->unit, times->starts[i], times->leads[i]);
    if (fabs(expected - valid[i]) <= ac_stored_slack(data)) continue;
    ac_calendar calendar = data->timeline.calendar;
    return ac_refuse("the start %s and a lead of %.9g %s do not add up to %s, which %s has; correct one of them",
                     ac_time_format(calendar, times->starts[i]), times->leads[i],
                     ac_store_text(self->file->store, lead->id, "units"), ac_time_format(calendar, valid[i]),
                     self->of[AC_STORED_VALID_TIME]->own_name);
  }
  times->leads = leads;
  times->unit = (ac_timeline){.step = 1};
  return true;
}

static bool derive_starts(const coordinates *self, const double *valid, ac_stored_times *times) {
  if (!read_leads(self, times)) return false;
  double *starts = ac_array_new(self->count, sizeof *starts);
  if (!starts) return false;
  for (int64_t i = 0; i < self->count; i++) {
    starts[i] = ac_stored_advance(self->file->data, times->unit, valid[i], -times->leads[i]);
    if (!(fabs(starts[i]) < AC_TIME_LIMIT))
      return ac_refuse("the lead %g leads back to no date; correct it", times->leads[i]);
  }
  times->starts = starts;
  return true;
}

static bool read_start_frames(const coordinates *self, ac_stored_times *times) {
  const ac_stored_variable *start = self->of[AC_STORED_START], *frame = self->of[AC_STORED_FRAME];
  bool has_dates = self->file->data->timeline.calendar;
  if (!frame && !start)
    return ac_refuse("it does not say when its forecasts start; add a coordinate %s, which may be a scalar, or name "
                     "the one that it has, as with rename.NAME=start",
                     has_dates ? "forecast_reference_time" : "\"frame\" that numbers the last input frame");
  if (!frame && has_dates)
    return ac_refuse("its starts in %s are not dates; give them units such as \"hours since 2020-01-01\", or if they "
                     "number the last input frames from 1, add rename.%s=frame",
                     start->own_name, start->own_name);
  if (!frame && ac_stored_is_dated(self->file, start))
    return ac_refuse("its starts are dates, but the data have none; give it a variable \"frame\" that numbers each "
                     "start's last input frame");
  if (!frame) frame = start;
  times->starts = read_slots(self, frame);
  if (!times->starts) return false;
  return are_counts(times->starts, self->count, 1) ||
         ac_refuse("%s (%s) does not count frames from 1; number each start's last input frame so", frame->own_name,
                   describe_numbers(self, frame));
}

// A mean or a sum over one length of time is no forecast of that over another.
static bool check_period(const coordinates *self, const ac_stored_variable *variable) {
  size_t ends = 0, first[AC_CF_MAX_RANK] = {0}, count[] = {1, 1, 1};
  int bounds = ac_cf_bounds(self->file->store, variable->id, &ends);
  if (bounds < 0 || ends != 2) return true;
  count[variable->rank] = 2;
  double *edges = ac_cf_numbers(self->file->store, bounds, first, count, 2), unit = 1;
  if (!edges) return false;
  if (!ac_stored_is_dated(self->file, variable)) {
    unit = ac_stored_seconds(ac_stored_duration(self->file, variable));
  } else if (!ac_cf_decode_dates(self->file->store, variable->id, edges, 2, &(ac_calendar){0})) {
    ac_error_clear(); // bounds that are no dates say nothing
    return true;
  }
  const ac_data *data = self->file->data;
  const double *period = data->source->first_period;
  bool has_periods = ac_source_has_periods(data->source);
  double own = fabs(edges[1] - edges[0]) * unit;
  double wanted = has_periods ? period[1] - period[0] : ac_stored_seconds(data->timeline);
  if (!(own > 0 && wanted > 0) || fabs(own - wanted) <= 0.15 * wanted) return true;
  ac_calendar calendar = data->timeline.calendar;
  const char *length = ac_timeline_describe((ac_timeline){.calendar = calendar, .step = round(own)});
  int64_t stride = has_periods ? 0 : stride_for(data, length);
  return ac_refuse(
      "each of its frames stands for %s, but each of %s for %s; give data over the same periods%s", length,
      data->source->name, ac_timeline_describe((ac_timeline){.calendar = calendar, .step = wanted}),
      stride ? ac_phrase(", or if the fields are instantaneous, set data.time_stride=%lld", (long long)stride) : "");
}

static bool check_periods(const coordinates *self) {
  const ac_stored_variable *valid = self->of[AC_STORED_VALID_TIME], *lead = self->of[AC_STORED_LEAD];
  if (lead && !check_period(self, lead)) return false;
  return !ac_stored_is_dated(self->file, valid) || check_period(self, valid);
}

static bool read_starts_and_leads(const coordinates *self, ac_stored_times *times) {
  const ac_stored_variable *start = self->of[AC_STORED_START], *valid = self->of[AC_STORED_VALID_TIME];
  bool has_dates = self->file->data->timeline.calendar;
  bool has_start = has_dates && ac_stored_is_dated(self->file, start);
  bool has_valid = has_dates && ac_stored_is_dated(self->file, valid);
  times->dated = has_start || (has_valid && self->of[AC_STORED_LEAD]);
  if (!times->dated) return read_start_frames(self, times) && read_leads(self, times);
  if (has_start) {
    times->starts = read_dates(self, start);
    if (!times->starts) return false;
  }
  if (!has_valid) return read_leads(self, times);
  const double *valid_times = read_dates(self, valid);
  if (!valid_times) return false;
  return has_start ? derive_leads(self, valid_times, times) : derive_starts(self, valid_times, times);
}

// Fields that have the same dimensions may yet list scalar coordinates of their own.
static bool check_shared(const coordinates *self, const ac_stored_axes *axes) {
  coordinates other = {.file = self->file, .model = axes};
  if (!find_coordinates(&other)) return false;
  for (ac_stored_meaning meaning = AC_STORED_START; meaning < AC_STORED_MEANINGS; meaning++)
    if (other.of[meaning] != self->of[meaning])
      return ac_refuse("%s and %s have different time coordinates; score them apart, with data.fields",
                       self->model->variable->own_name, axes->variable->own_name);
  return true;
}

bool ac_stored_read_times(const ac_stored_file *file, const ac_stored_channel *channels, int count,
                          ac_stored_times *times) {
  coordinates self = {.file = file, .model = &channels[0].axes, .count = 1};
  for (int i = 0; i < self.model->time_rank; i++) {
    double length = (double)ac_cf_length(file->store, self.model->time[i]);
    if (length * (double)self.count > 0x1p31) return ac_refuse("it has too many frames to list; split it by start");
    self.count *= (int64_t)length;
  }
  if (!find_coordinates(&self)) return false;
  for (int i = 1; i < count; i++)
    if (!check_shared(&self, &channels[i].axes)) return false;
  if (!settle_time(&self)) return false;

  *times = (ac_stored_times){.count = self.count};
  if (self.of[AC_STORED_TRAJECTORY]) {
    times->trajectories = read_slots(&self, self.of[AC_STORED_TRAJECTORY]);
    if (!times->trajectories) return false;
  }
  if (!read_starts_and_leads(&self, times)) return false;
  return !file->data->timeline.calendar || check_periods(&self);
}
