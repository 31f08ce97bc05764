// Finding a stored forecast's starts and leads in the data.
#include "core/base/log.h"
#include "core/forecast/stored_forecast.h"
#include "core/readers/netcdf.h"

static const double *read_vector(int file, int variable, size_t length) {
  return ac_netcdf_coordinates(file, variable, &(size_t){0}, &length, length);
}

// The variable of that name, if it lies along exactly these dimensions; otherwise -1.
static int variable_along(int file, const char *name, int rank, const int *dimensions) {
  int variable = -1, own_rank = 0, own[2];
  bool found = nc_inq_varid(file, name, &variable) == NC_NOERR &&
               nc_inq_varndims(file, variable, &own_rank) == NC_NOERR && own_rank == rank &&
               nc_inq_vardimid(file, variable, own) == NC_NOERR &&
               memcmp(own, dimensions, (size_t)rank * sizeof *own) == 0;
  return found ? variable : -1;
}

static bool is_dated(int file, int variable) { return strstr(ac_netcdf_text(file, variable, "units"), " since "); }

static double *read_times(const ac_stored_forecast *self, int variable, const size_t *count, size_t total) {
  const char *name = ac_netcdf_text(self->file, variable, "calendar");
  ac_calendar calendar = AC_CALENDAR_STANDARD, wanted = self->data->timeline.calendar;
  double unit = 0, epoch = 0;
  if ((*name && !ac_calendar_parse(name, &calendar)) ||
      !ac_time_units_parse(calendar, ac_netcdf_text(self->file, variable, "units"), &unit, &epoch))
    return NULL;
  double *times = ac_netcdf_coordinates(self->file, variable, (size_t[]){0, 0}, count, total);
  for (size_t i = 0; times && i < total; i++)
    if (!ac_calendars_agree(calendar, wanted, times[i] = epoch + times[i] * unit))
      return ac_refuse("its calendar is %s, but that of %s is %s; convert one", ac_calendar_name(calendar),
                       self->data->source->name, ac_calendar_name(wanted));
  return times;
}

// Months are not always stamped on the same day.
static double slack_of(const ac_data *data) {
  return data->timeline.months ? 3 * 86400 : AC_MAX(1e-3 * data->timeline.step, 1e-3);
}

static int64_t frame_at(const ac_data *data, int64_t trajectory, double time) {
  int64_t low = 0, high = data->source->lengths[trajectory] - 1;
  while (low < high) {
    int64_t middle = (low + high) / 2;
    if (ac_data_time(data, (ac_start){trajectory, middle}) < time - slack_of(data))
      low = middle + 1;
    else
      high = middle;
  }
  return fabs(ac_data_time(data, (ac_start){trajectory, low}) - time) <= slack_of(data) ? low : -1;
}

// A number that counts from 1, as a position; -1 if it is none of the first `count`.
static int64_t position_of(double number, int64_t count) {
  return number >= 1 && number <= (double)count && number == floor(number) ? (int64_t)number - 1 : -1;
}

typedef struct {
  const double *times, *frames, *trajectories; // each may be NULL, but not both of the first two
} labels;

static bool read_labels(const ac_stored_forecast *self, int dimension, size_t count, labels *out) {
  int file = self->file, coordinate = ac_netcdf_coordinate(file, dimension);
  int frame = variable_along(file, "frame", 1, &dimension),
      trajectory = variable_along(file, "trajectory", 1, &dimension);
  bool dated = is_dated(file, coordinate);
  if (trajectory >= 0 && !(out->trajectories = read_vector(file, trajectory, count))) return false;
  if (dated && self->data->timeline.calendar) return (out->times = read_times(self, coordinate, &count, count));
  if (frame < 0 && !dated) frame = coordinate;
  if (frame < 0)
    return ac_refuse("its starts %s; give it a variable \"frame\" that numbers each start's last input frame",
                     dated ? "are dates, but the data have none" : "have no coordinate");
  return (out->frames = read_vector(file, frame, count));
}

// Leaves the frame at -1 if the data lack the start.
static bool locate(const ac_data *data, labels given, size_t row, ac_start *start) {
  const ac_source *source = data->source;
  int64_t first = given.trajectories ? position_of(given.trajectories[row], source->trajectories) : 0;
  *start = (ac_start){0, -1};
  for (int64_t i = first; first >= 0 && i < (given.trajectories ? first + 1 : source->trajectories); i++) {
    int64_t frame =
        given.times ? frame_at(data, i, given.times[row]) : position_of(given.frames[row], source->lengths[i]);
    if (frame >= 0 && start->frame >= 0)
      return ac_refuse("start %zu fits several trajectories of %s; give the file a variable \"trajectory\"", row + 1,
                       source->name);
    if (frame >= 0) *start = (ac_start){i, frame};
  }
  return true;
}

static int64_t frames_after(const ac_data *data, ac_start start) {
  return data->source->lengths[start.trajectory] - 1 - start.frame;
}

static bool match_starts(ac_stored_forecast *self, int dimension) {
  size_t count = ac_netcdf_length(self->file, dimension);
  labels given = {0};
  if (!read_labels(self, dimension, count, &given)) return false;
  ac_starts *starts = self->starts = ac_hold(self, ac_object_new(sizeof *starts + count * sizeof(ac_start), NULL));
  int64_t *rows = ac_hold(self, ac_array_new((int64_t)count, sizeof *rows));
  if (!starts || !(self->rows = rows)) return false;
  for (size_t row = 0; row < count; row++) {
    ac_start start;
    if (!locate(self->data, given, row, &start)) return false;
    if (start.frame < 0 || !frames_after(self->data, start)) continue;
    rows[starts->count] = (int64_t)row;
    starts->items[starts->count++] = start;
  }
  const char *name = self->data->source->name;
  if (!starts->count)
    return ac_refuse("none of its starts is in %s with a frame to follow; give data that cover the forecast", name);
  if (starts->count < (int64_t)count)
    ac_log("warning: %lld of %zu starts are left out, since %s lacks them or ends with them",
           (long long)count - starts->count, count, name);
  return true;
}

// The leads in frames. Their coordinate counts frames, or else has units of time.
static const double *read_leads(const ac_stored_forecast *self, int dimension, size_t count) {
  int file = self->file, variable = ac_netcdf_coordinate(file, dimension);
  double *leads = variable < 0 ? ac_array_new((int64_t)count, sizeof *leads)
                               : ac_netcdf_coordinates(file, variable, &(size_t){0}, &count, count);
  ac_timeline timeline = self->data->timeline;
  const char *units = ac_netcdf_text(file, variable, "units"), *step = ac_netcdf_text(file, variable, "step");
  if (*step && ac_timeline_has_step(timeline) && strcmp(step, ac_timeline_describe(timeline)) != 0)
    return ac_refuse("its time step is %s, but that of %s is %s; resample the data", step, self->data->source->name,
                     ac_timeline_describe(timeline));
  double unit = 1, epoch = 0;
  if (*units && strcmp(units, "1") != 0) {
    if (!timeline.calendar || !timeline.step ||
        !ac_time_units_parse(AC_CALENDAR_STANDARD, ac_phrase("%s since 1970-01-01", units), &unit, &epoch))
      return ac_refuse("its leads are in \"%s\", which cannot be counted in the data's frames; number them from 1, "
                       "without units",
                       units);
    unit /= timeline.step;
  }
  for (size_t i = 0; leads && i < count; i++) leads[i] = variable < 0 ? (double)i + 1 : leads[i] * unit;
  return leads;
}

static bool match_leads(ac_stored_forecast *self, int dimension) {
  size_t count = ac_netcdf_length(self->file, dimension);
  const double *leads = read_leads(self, dimension, count);
  int64_t most = 0, between = 0, beyond = 0;
  for (int64_t i = 0; i < self->starts->count; i++)
    most = AC_MAX(most, frames_after(self->data, self->starts->items[i]));
  int64_t *columns = leads ? ac_hold(self, ac_array_new(most, sizeof *columns)) : NULL;
  if (!(self->columns = columns)) return false;
  for (int64_t i = 0; i < most; i++) columns[i] = -1;
  for (size_t i = 0; i < count; i++) {
    if (leads[i] < 0.5 || fabs(leads[i] - round(leads[i])) > 1e-3) {
      between++;
      continue;
    }
    for (int64_t s = 0; s < self->starts->count; s++)
      beyond += round(leads[i]) > (double)frames_after(self->data, self->starts->items[s]);
    int64_t lead = position_of(round(leads[i]), most);
    if (lead < 0) continue;
    if (columns[lead] >= 0) return ac_refuse("it has lead %lld twice; remove one", (long long)lead + 1);
    columns[lead] = (int64_t)i;
    self->leads = AC_MAX(self->leads, lead + 1);
  }
  const char *name = self->data->source->name;
  if (!self->leads) return ac_refuse("none of its leads is a frame of %s; give data that cover the forecast", name);
  if (between)
    ac_log("warning: %lld of %zu leads are left out, since they are not a whole number of frames after the start",
           (long long)between, count);
  if (beyond)
    ac_log("warning: %lld of %lld frames are left out, since they lie beyond the end of %s", (long long)beyond,
           (long long)self->starts->count * ((long long)count - between), name);
  return true;
}

// Leads that merely count frames would otherwise be scored against data of any time step.
static bool check_valid_times(const ac_stored_forecast *self, const int dimensions[2]) {
  int variable = variable_along(self->file, "valid_time", 2, dimensions);
  if (!self->data->timeline.calendar || !is_dated(self->file, variable)) return true;
  size_t count[] = {ac_netcdf_length(self->file, dimensions[0]), ac_netcdf_length(self->file, dimensions[1])};
  const double *times = read_times(self, variable, count, count[0] * count[1]);
  for (int64_t i = 0; times && i < self->starts->count * self->leads; i++) {
    int64_t index = i / self->leads, lead = i % self->leads;
    if (!ac_stored_forecast_has(self, index, lead)) continue;
    ac_start start = self->starts->items[index];
    ac_calendar calendar = self->data->timeline.calendar;
    double stated = times[self->rows[index] * (int64_t)count[1] + self->columns[lead]],
           found = ac_data_time(self->data, (ac_start){start.trajectory, start.frame + 1 + lead});
    if (fabs(stated - found) > slack_of(self->data))
      return ac_refuse("lead %lld of start %lld is valid at %s, but that frame of %s is at %s; give data with the "
                       "forecast's time step",
                       (long long)lead + 1, (long long)self->rows[index] + 1, ac_time_format(calendar, stated),
                       self->data->source->name, ac_time_format(calendar, found));
  }
  return times;
}

bool ac_stored_forecast_has(const ac_stored_forecast *forecast, int64_t start, int64_t lead) {
  return forecast->columns[lead] >= 0 && lead < frames_after(forecast->data, forecast->starts->items[start]);
}

bool ac_stored_forecast_match_times(ac_stored_forecast *forecast, int start_dimension, int lead_dimension) {
  return match_starts(forecast, start_dimension) && match_leads(forecast, lead_dimension) &&
         check_valid_times(forecast, (int[]){start_dimension, lead_dimension});
}
