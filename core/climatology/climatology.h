// What is usual at a time of year and of day: a mean field, and an ensemble of training frames.
#ifndef AC_CLIMATOLOGY_CLIMATOLOGY_H
#define AC_CLIMATOLOGY_CLIMATOLOGY_H

#include "core/climatology/phases.h"
#include "core/data/screen.h"

// An object. It is planned first, which reads no frame, and measured later.
typedef struct {
  ac_data *data;
  const char *choice;        // what "auto" became: a keyword of the option, or the path as given
  const ac_series *training; // which may be empty
  ac_phases phases;          // by which its frames are chosen as members
  int64_t members;           // 0 without a training part
  bool varies;               // the mean depends on the time
  bool has_mean;
  const ac_series *series; // that the mean is made from; NULL if it is looked up
  ac_phases mean_phases;
  struct ac_climate_table *table; // or NULL
  ac_tensor *constant;            // the mean, unless it varies
  struct ac_bin_means *bins;
  struct ac_smoother *smoother;
  struct ac_climate_draws *draws;
} ac_climatology;

// `choice` is "auto", "mean", "time_of_year", "time_of_day", "time_of_year_and_day" or a path, and `key` names it in
// messages. A model that knows its training part's all-time mean on these points can have that used.
ac_climatology *ac_climatology_plan(ac_data *data, const char *choice, const char *key, bool mean_is_known);
// A phrase: "by time of day".
const char *ac_climatology_describe(const ac_climatology *climatology);
// A list of the files that it reads, other than the data's.
const ac_value *ac_climatology_files(const ac_climatology *climatology);
// Has the frames screened that it will read. `mean_is_known` is as in the plan.
bool ac_climatology_screen(const ac_climatology *climatology, ac_screen *screen, bool mean_is_known);
// Every rank calls this. `known_mean` is [*grid, predicted], or NULL unless the plan was promised it.
bool ac_climatology_measure(ac_climatology *climatology, ac_tensor *known_mean);

// float32 [*grid, predicted], on the host.
ac_tensor *ac_climatology_mean(const ac_climatology *climatology, double time);
// float32 [members, *grid, predicted].
ac_tensor *ac_climatology_members(ac_climatology *climatology, double time, ac_device *device);

// draws.c: chooses which training frames are the members at each phase, and sets their number.
struct ac_climate_draws *ac_climate_draws_new(ac_climatology *climatology);
// Those of a climatology that has no cycle: [members], counted as by ac_series_frame.
const int64_t *ac_climate_draws_of_all_time(const ac_climatology *climatology);

// climate_file.c: a file is either a table of means, or a series to be averaged as the training part would be. Sets
// `table`, or `series` and `mean_phases`.
bool ac_climate_file_open(ac_climatology *climatology, const char *path);
ac_tensor *ac_climate_table_at(const struct ac_climate_table *table, double time);
bool ac_climate_table_screen(const struct ac_climate_table *table, ac_screen *screen);
const ac_value *ac_climate_table_files(const struct ac_climate_table *table);

#endif
