// Ensembles started from data: what the evaluate and forecast stages share.
#ifndef AC_FORECAST_ENSEMBLE_H
#define AC_FORECAST_ENSEMBLE_H

#include "core/batch/batch_sizes.h"
#include "core/data/starts.h"
#include "core/forecast/rollout.h"

// clang-format off
#define AC_ENSEMBLE_OPTIONS                                                                                            \
  {"members", AC_OPTION_INTEGER, "1", "ensemble members", AC_RANGE(1, 1e6)},                                           \
  {"stride", AC_OPTION_INTEGER, NULL, "frames kept of each model call; by default all", AC_AT_LEAST(1)},               \
  {"batch_size", AC_OPTION_INTEGER, NULL, "starts that are rolled out together; by default chosen from the grid",      \
   AC_RANGE(1, 1e6)}
// clang-format on

// An object.
typedef struct {
  ac_model *model;
  ac_data *data;
  const ac_starts *starts;
  int64_t leads, members, stride, batch_size;
  ac_stream stream;
  // How many starts reach each lead; they are then sorted longest first. NULL if all reach the last.
  const ac_batch_sizes *sizes;
} ac_ensemble;

// Takes the checked options of the stage called `stage`, and refuses starts whose forcings do not cover every lead.
// A start and member get the same noise in every stage.
ac_ensemble *ac_ensemble_new(ac_model *model, ac_data *data, const ac_starts *starts, int64_t leads,
                             const ac_value *options, const char *stage, int64_t seed);
// The same, but each start runs to the end of its trajectory's range, and `leads` is the longest run. One whose last
// call would need forcings from beyond the data ends with the call before, and that is logged.
ac_ensemble *ac_ensemble_to_ends(ac_model *model, ac_data *data, const ac_starts *starts, const ac_frame_range *ranges,
                                 const ac_value *options, const char *stage, int64_t seed);

// One lead of some consecutive starts. From one lead to the next, `count` may fall.
typedef struct {
  int64_t first, count;
  int64_t lead;        // from 0
  ac_tensor *forecast; // [count, member, *space, predicted]
  ac_tensor *mask;     // [count, *space, predicted]
} ac_ensemble_frame;

// Rolls every start out, pushing each frame to `sink` in a scope of its own. Reports progress, and honours a stop.
bool ac_ensemble_run(const ac_ensemble *ensemble, const char *task,
                     bool (*sink)(void *context, ac_ensemble_frame frame), void *context);

// How long that would take, from timing a few model calls.
bool ac_ensemble_estimate(const ac_ensemble *ensemble, double *seconds);

// The forecast stage.
extern const ac_option ac_forecast_options[];
ac_ensemble *ac_forecast_plan(ac_model *model, ac_data *data, const ac_value *options, int64_t seed);
bool ac_forecast_write(const ac_ensemble *ensemble, const char *path);

#endif
