// The coordinates of a forecast's starts, members and leads.
#include "core/forecast/description.h"
#include "core/source/breaks.h"

// Each counts from 0. `end` is that of a period.
typedef struct {
  int64_t start, member, lead, end;
} place;

typedef double formula(const ac_forecast_layout *layout, place at);

// What a coordinate varies along, in the order of its dimensions.
enum { BY_START = 1, BY_MEMBER = 2, BY_LEAD = 4, BY_END = 8 };

typedef struct {
  const ac_forecast_layout *layout;
  formula *value;
  unsigned varies;
  place origin;
} coordinate;

typedef struct {
  ac_contents *contents;
  const ac_forecast_layout *layout;
  ac_forecast_part part;
  ac_written_times times;
} describing;

// Where the data's step is the forecast's, their own dates serve: months need not be stamped regularly.
static double time_at(const ac_forecast_layout *layout, ac_start start, int64_t lead) {
  const ac_source *source = layout->source;
  if (!source->timeline.calendar) return (double)(start.frame + 1 + lead);
  ac_timeline timeline = {source->timeline.calendar, layout->timeline.step, layout->timeline.months};
  if (!lead || ac_timeline_same_step(source->timeline, timeline)) return ac_source_time_after(source, start, lead);
  return ac_source_advance(source, timeline, ac_source_time_at(source, start), lead);
}

static bool has_means(const ac_forecast_layout *layout) { return layout->keeping.mean_over > 1; }

static double member_number(const ac_forecast_layout *layout, place at) {
  (void)layout;
  return (double)at.member + 1;
}

static double lead_number(const ac_forecast_layout *layout, place at) {
  return (double)ac_kept_lead(layout->keeping, at.lead);
}

static double trajectory_number(const ac_forecast_layout *layout, place at) {
  return (double)layout->starts[at.start].trajectory + 1;
}

static double frame_number(const ac_forecast_layout *layout, place at) {
  return (double)layout->starts[at.start].frame + 1;
}

static double start_time(const ac_forecast_layout *layout, place at) {
  return time_at(layout, layout->starts[at.start], 0);
}

// The time of the first or the last frame of a mean; or that end of the frame's own period, if it has one.
static double bound(const ac_forecast_layout *layout, place at) {
  int64_t lead = ac_kept_lead(layout->keeping, at.lead);
  if (has_means(layout) && at.end == 0) lead -= layout->keeping.mean_over - 1;
  double time = time_at(layout, layout->starts[at.start], lead);
  if (!ac_source_has_periods(layout->source)) return time;
  double period[2];
  ac_source_period_at(layout->source, time, period);
  return period[at.end];
}

// A mean is dated at its middle, so that tools which group by date put it in the right day and month.
static double valid_time(const ac_forecast_layout *layout, place at) {
  if (!has_means(layout)) return time_at(layout, layout->starts[at.start], ac_kept_lead(layout->keeping, at.lead));
  if (!ac_source_has_periods(layout->source)) {
    // Months differ in length, so halfway from 1 March to 1 May is not yet April.
    int64_t end = ac_kept_lead(layout->keeping, at.lead), count = layout->keeping.mean_over;
    ac_start start = layout->starts[at.start];
    return (time_at(layout, start, end - count / 2) + time_at(layout, start, end - (count - 1) / 2)) / 2;
  }
  place last = {.start = at.start, .lead = at.lead, .end = 1};
  return (bound(layout, at) + bound(layout, last)) / 2;
}

static double forecast_period(const ac_forecast_layout *layout, place at) {
  return valid_time(layout, at) - start_time(layout, at);
}

// Takes the fastest of the indices that `*index` is made of.
static int64_t peel(int64_t *index, int64_t size) {
  int64_t own = *index % size;
  *index /= size;
  return own;
}

static double coordinate_at(const void *context, int64_t index) {
  const coordinate *self = context;
  place at = self->origin;
  if (self->varies & BY_END) at.end = peel(&index, 2);
  if (self->varies & BY_LEAD) at.lead = peel(&index, self->layout->leads);
  if (self->varies & BY_MEMBER) at.member = peel(&index, self->layout->members);
  if (self->varies & BY_START) at.start = index;
  return self->value(self->layout, at);
}

static ac_written_variable *add(describing *self, const char *name, ac_written_type type, formula *value,
                                unsigned varies, ac_field field) {
  if (self->layout->format == AC_AS_SERIES) varies &= BY_LEAD | BY_END;
  int dimensions[AC_CONTENTS_MAX_RANK] = {0}, rank = 0;
  if (varies & BY_START) dimensions[rank++] = self->times.start;
  if (varies & BY_MEMBER) dimensions[rank++] = self->times.member;
  if (varies & BY_LEAD) dimensions[rank++] = self->times.lead;
  if (varies & BY_END) dimensions[rank++] = ac_contents_ends(self->contents);
  ac_written_variable *variable = ac_contents_variable(self->contents, name, type, rank, dimensions, field);
  coordinate *own = ac_object_new(sizeof *own, NULL);
  if (!ac_contents_has(self->contents, own)) return variable;
  *own = (coordinate){.layout = self->layout,
                      .value = value,
                      .varies = varies,
                      .origin = {.start = self->part.start, .member = self->part.member}};
  variable->number_at = coordinate_at;
  variable->context = own;
  return variable;
}

static ac_written_variable *add_count(describing *self, const char *name, formula *value, unsigned varies,
                                      ac_field field) {
  field.units = "1";
  return add(self, name, AC_WRITTEN_INT64, value, varies, field);
}

// The field's long name says what it is the time of.
static ac_written_variable *add_time(describing *self, const char *name, formula *value, unsigned varies,
                                     ac_field field) {
  ac_calendar calendar = self->layout->source->timeline.calendar;
  if (!calendar) {
    bool is_whole = !(varies & BY_LEAD) || !has_means(self->layout);
    ac_field counted = {.long_name = ac_phrase("number of the %s", field.long_name)};
    return add(self, name, is_whole ? AC_WRITTEN_INT64 : AC_WRITTEN_DOUBLE, value, varies, counted);
  }
  field.units = "seconds since 1970-01-01 00:00:00";
  field.long_name = ac_phrase("time of the %s", field.long_name);
  ac_written_variable *variable = add(self, name, AC_WRITTEN_DOUBLE, value, varies, field);
  ac_contents_text(self->contents, variable, "calendar", ac_calendar_name(calendar));
  return variable;
}

static void add_leads(describing *self) {
  const ac_forecast_layout *layout = self->layout;
  ac_field field = {.long_name =
                        has_means(layout) ? "frames from the start to the last in the mean" : "frames after the start"};
  ac_written_variable *lead = add_count(self, "lead", lead_number, BY_LEAD, field);
  if (ac_timeline_has_step(layout->timeline))
    ac_contents_text(self->contents, lead, "step", ac_timeline_describe(layout->timeline));
}

static void add_valid_times(describing *self, const char *name) {
  const ac_forecast_layout *layout = self->layout;
  ac_field field = {.long_name = has_means(layout) ? "middle of the mean" : "predicted frame", .standard_name = "time"};
  ac_written_variable *times = add_time(self, name, valid_time, BY_START | BY_LEAD, field);
  if (layout->format == AC_AS_SERIES) ac_contents_text(self->contents, times, "axis", "T");
  if (!ac_source_has_periods(layout->source) && !has_means(layout)) return;
  const char *bounds = ac_contents_claim(self->contents, ac_phrase("%s_bnds", name));
  ac_contents_text(self->contents, times, "bounds", bounds);
  add(self, bounds, AC_WRITTEN_DOUBLE, bound, BY_START | BY_LEAD | BY_END, (ac_field){0});
}

// Months differ in length, so then each start has periods of its own.
static void add_forecast_period(describing *self) {
  const char *name = ac_contents_claim(self->contents, "forecast_period");
  ac_field field = {.units = "seconds", .long_name = "time since the start", .standard_name = "forecast_period"};
  add(self, name, AC_WRITTEN_DOUBLE, forecast_period, (self->layout->timeline.months ? BY_START : 0) | BY_LEAD, field);
  self->times.coordinates = ac_phrase("%s %s", self->times.coordinates, name);
}

void ac_contents_reserve_times(ac_contents *contents, const ac_forecast_layout *layout) {
  static const char *const names[] = {"start", "member", "lead", "valid_time", "trajectory", "frame"};
  for (int i = 0; i < AC_COUNT(names); i++) ac_contents_reserve(contents, names[i]);
  if (layout->format == AC_AS_SERIES) ac_contents_reserve(contents, "time");
}

ac_written_times ac_contents_times(ac_contents *contents, const ac_forecast_layout *layout, ac_forecast_part part) {
  describing self = {.contents = contents, .layout = layout, .part = part};
  bool is_series = layout->format == AC_AS_SERIES, has_member = !is_series || part.member != AC_SUMMARIES;
  self.times.start = is_series ? -1 : ac_contents_dimension(contents, "start", layout->start_count);
  self.times.member = is_series ? -1 : ac_contents_dimension(contents, "member", layout->members);
  self.times.lead = ac_contents_dimension(contents, is_series ? "time" : "lead", layout->leads);
  self.times.coordinates = "valid_time trajectory frame";
  if (is_series) {
    contents->time = self.times.lead;
    self.times.coordinates = has_member ? "start member trajectory frame" : "start trajectory frame";
  }

  ac_field start = {.long_name = "last input frame", .standard_name = "forecast_reference_time"};
  ac_field member = {.long_name = "ensemble member", .standard_name = "realization"};
  add_time(&self, "start", start_time, BY_START, start);
  if (has_member) add_count(&self, "member", member_number, BY_MEMBER, member);
  // CDO takes a series' `lead` for a field, so where there are dates, forecast_period has to do.
  if (!is_series || !layout->source->timeline.calendar) add_leads(&self);
  add_count(&self, "trajectory", trajectory_number, BY_START, (ac_field){.long_name = "number of the trajectory"});
  add_count(&self, "frame", frame_number, BY_START, (ac_field){.long_name = "number of the last input frame"});
  add_valid_times(&self, is_series ? "time" : "valid_time");
  if (layout->source->timeline.calendar) add_forecast_period(&self);
  if (!is_series) return self.times;
  // CDO warns of each of these that a field lists, and xarray also looks for them here.
  const char *lead = layout->source->timeline.calendar ? "" : " lead";
  ac_contents_text(contents, NULL, "coordinates", ac_phrase("%s%s", self.times.coordinates, lead));
  self.times.coordinates = "";
  return self.times;
}
