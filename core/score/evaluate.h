// The evaluate stage: an ensemble from starts in the test part, streamed into a verification. An autoencoder's
// reconstruction of the truth is scored too: the floor under the model's error.
#ifndef AC_SCORE_EVALUATE_H
#define AC_SCORE_EVALUATE_H

#include "core/ensemble/ensemble.h"
#include "core/forecast/stored_forecast.h"
#include "core/score/verification.h"

extern const ac_option ac_evaluate_options[];

// An object.
typedef struct {
  ac_ensemble *ensemble;
  ac_verification *verification;
} ac_evaluation;

// Refuses whatever is wrong with the checked `options`, without running the model.
ac_evaluation *ac_evaluation_plan(ac_model *model, ac_data *data, const ac_value *options, int64_t seed);
// Writes the scores to `path`, and the scorecard's other files beside it.
// Ranks and the optional `progress` are as in ac_ensemble_run.
bool ac_evaluation_run(const ac_evaluation *evaluation, const char *path, const ac_progress_file *progress);

// score_file.c: the same for a forecast in a file, on one rank. Of the checked `options`, those
// that describe a rollout are not used.
bool ac_stored_forecast_score(const ac_stored_forecast *forecast, const ac_value *options, int64_t seed,
                              const char *path);

#endif
