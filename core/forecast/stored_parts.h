// The steps of opening a stored forecast. Only the last two, which read values, name the file in their messages.
#ifndef AC_FORECAST_STORED_PARTS_H
#define AC_FORECAST_STORED_PARTS_H

#include "core/forecast/stored_forecast.h"
#include "core/readers/cf.h"

// What a coordinate tells of a frame.
typedef enum {
  AC_STORED_NOTHING,
  AC_STORED_START,
  AC_STORED_LEAD,
  AC_STORED_VALID_TIME,
  AC_STORED_TIME,  // the start or the valid time, depending on what else the file has
  AC_STORED_FRAME, // the start, as the number of a frame
  AC_STORED_TRAJECTORY,
  AC_STORED_MEANINGS,
} ac_stored_meaning;

typedef struct {
  const char *name;     // after `rename`
  const char *own_name; // before it
  bool renamed;
  int id, rank, dimensions[AC_CF_MAX_RANK];
  ac_stored_meaning meaning;
  bool supporting; // a coordinate, bounds or the like, and so no field
} ac_stored_variable;

typedef struct {
  ac_store *store;
  const ac_value *rename; // checked, or NULL
  const ac_data *data;
  ac_stored_variable *variables; // by id
  int count;
} ac_stored_file;

// What a field's dimensions are for. Members hold the file's ids of dimensions, or -1. Those of length 1 are left out,
// unless they are space.
typedef struct {
  const ac_stored_variable *variable;
  int time_rank, time[AC_CF_MAX_RANK]; // a slot is a position along these, with the last fastest
  int space_rank, space[AC_MAX_SPACE]; // in the order of the data's axes
  int member, level, unknown;
  unsigned vertical; // a bit for each of the variable's dimensions that is a level, of any length
} ac_stored_axes;

// stored_names.c: lists the variables of a file whose other members are set.
bool ac_stored_list_variables(ac_stored_file *file);
const ac_value *ac_stored_check_rename(const ac_value *rename);
// A dimension's name after `rename`.
const char *ac_stored_dimension_name(const ac_stored_file *file, int dimension);
ac_stored_axes ac_stored_find_axes(const ac_stored_file *file, const ac_stored_variable *variable);
// A dimension's position among a variable's, or -1.
int ac_stored_position(const ac_stored_variable *variable, int dimension);
// A field as the reader of data would describe it.
ac_cf_variable ac_stored_as_cf(const ac_stored_file *file, const ac_stored_axes *axes);
bool ac_stored_is_dated(const ac_stored_file *file, const ac_stored_variable *variable);
// The length of time that a variable's units are. All 0 if they are none.
ac_timeline ac_stored_duration(const ac_stored_file *file, const ac_stored_variable *variable);

// One level of one variable.
typedef struct {
  ac_field field; // named as the reader of data would name it, after `rename`
  ac_stored_axes axes;
  size_t level;
  bool renamed;
} ac_stored_channel;

// stored_fields.c: gives the channel for each predicted field of `*data`, which it opens again, from `options`, with
// fewer fields if the file lacks some.
ac_stored_channel *ac_stored_match_fields(const ac_stored_file *file, const ac_value *options, ac_data **data);

// stored_points.c: fills in the box and the indices, and may exchange the dimensions in `model->space`.
bool ac_stored_match_points(ac_stored_forecast *forecast, const ac_stored_file *file, ac_stored_axes *model);

// What the file states of each slot.
typedef struct {
  int64_t count;
  const double *trajectories; // counted from 1; or NULL
  const double *starts;       // times if `dated`, and otherwise frames counted from 1
  const double *leads;        // in multiples of `unit`
  bool dated;
  ac_timeline unit; // with no step if leads count frames
} ac_stored_times;

// stored_times.c: refuses channels that do not share the times of the first.
bool ac_stored_read_times(const ac_stored_file *file, const ac_stored_channel *channels, int count,
                          ac_stored_times *times);
// The time `lead` units later, or frames of the data if the unit has no step. It may be a fraction, or negative.
double ac_stored_advance(const ac_data *data, ac_timeline unit, double time, double lead);
// A step in seconds, with months of their mean length.
double ac_stored_seconds(ac_timeline timeline);
// How far a lead's time may lie from that of the frame that it stands for.
double ac_stored_slack(const ac_data *data);

// stored_slots.c: fills in the starts, the leads and the slots.
bool ac_stored_match_slots(ac_stored_forecast *forecast, const ac_stored_times *times);

// stored_values.c: fills in the members and the fields, once the points are matched. Refuses channels whose dimensions
// are not those of the first.
bool ac_stored_plan_reading(ac_stored_forecast *forecast, const ac_stored_file *file,
                            const ac_stored_channel *channels);
// How much of a frame the file really has, as where GRIB's runs differ in length.
typedef enum { AC_STORED_WHOLE, AC_STORED_IN_PART, AC_STORED_ABSENT } ac_stored_presence;
ac_stored_presence ac_stored_slot_presence(const ac_stored_forecast *forecast, int64_t slot);
// As ac_stored_forecast_read, for any frame of the file.
ac_tensor *ac_stored_read_slot(const ac_stored_forecast *forecast, int64_t slot);

// stored_missing.c: refuses a forecast that never has a value where the data have one.
bool ac_stored_check_missing(const ac_stored_forecast *forecast);

#endif
