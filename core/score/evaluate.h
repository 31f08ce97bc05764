// The evaluate stage: an ensemble from starts in the test part, streamed into scores, beside persistence (the last
// input frame) and climatology (the training part's mean at each point). All are scored on the same points,
// as is an autoencoder's reconstruction of the truth: the floor under the model's error.
#ifndef AC_SCORE_EVALUATE_H
#define AC_SCORE_EVALUATE_H

#include "core/ensemble/ensemble.h"
#include "core/forecast/stored_forecast.h"
#include "core/score/score.h"

extern const ac_option ac_evaluate_options[];

// An object.
typedef struct {
  ac_ensemble *ensemble;
  const ac_value *options, *scores;
  int64_t seed;
} ac_evaluation;

// Refuses whatever is wrong with the checked `options`, without running the model.
ac_evaluation *ac_evaluation_plan(ac_model *model, ac_data *data, const ac_value *options, int64_t seed);
// Writes the scores to `path`, and the scorecard's other files beside it.
// Ranks and the optional `progress` are as in ac_ensemble_run.
bool ac_evaluation_run(const ac_evaluation *evaluation, const char *path, const ac_progress_file *progress);

// score_file.c: the same for a forecast in a file, beside persistence, on one rank. Of the checked `options`, those
// that describe a rollout are not used.
bool ac_stored_forecast_score(const ac_stored_forecast *forecast, const ac_value *options, int64_t seed,
                              const char *path);

#endif
