// The stages that roll out an ensemble: calibrate, evaluate and forecast.
#include "core/forecast/forecast.h"
#include "core/run/stage.h"
#include "core/score/calibrate.h"
#include "core/score/evaluate.h"
#include "core/train/trainer.h"

static ac_value *ensemble_sizes(const ac_stage *stage) {
  ac_value *counts = ac_value_table();
  counts = ac_set_integer(counts, "starts", stage->ensemble->starts->count);
  counts = ac_set_integer(counts, "leads", stage->ensemble->leads);
  return ac_set_integer(counts, "members", stage->ensemble->members);
}

static ac_value *ensemble_footprint(const ac_stage *stage, int64_t ranks, double capacity) {
  (void)capacity;
  ac_value *bytes = ac_value_table();
  bytes = ac_set_number(bytes, "weights", (double)ac_parameters_count(stage->model->parameters) * sizeof(float));
  return ac_set_number(bytes, "rollouts", ac_ensemble_bytes(stage->ensemble, ranks));
}

static bool estimate(ac_stage *stage, double *seconds) { return ac_ensemble_estimate(stage->ensemble, seconds); }

// train.time_limit bounds the whole run.
static bool plan_progress(const ac_stage *stage, ac_stage_output output, ac_progress_file *progress) {
  const ac_value *limit = ac_value_get(ac_value_get(stage->config, "train"), "time_limit");
  *progress = (ac_progress_file){.path = ac_text("%s.progress", output.path),
                                 .key = output.key,
                                 .deadline = limit ? output.started + ac_duration_seconds(limit) : INFINITY,
                                 .save_every = 30};
  return progress->path;
}

static bool plan_calibration(ac_stage *stage) {
  const ac_value *like = ac_value_get(stage->config, "evaluate");
  if (!like) like = ac_value_get(stage->config, "forecast");
  ac_calibrator *calibrator = ac_calibrator_plan(stage->model, stage->data, stage->options, like, stage->seed);
  stage->work = ac_hold(stage, calibrator);
  if (!stage->work) return false;
  stage->ensemble = calibrator->ensemble;
  return ac_value_merge(stage->settled, "", calibrator->options);
}

static ac_value *calibration_sizes(const ac_stage *stage) {
  const ac_calibrator *calibrator = stage->work;
  ac_value *counts = ac_set_integer(ensemble_sizes(stage), "kept", calibrator->kept);
  return ac_set_integer(counts, "bytes", (int64_t)calibrator->bytes);
}

static ac_value *calibration_footprint(const ac_stage *stage, int64_t ranks, double capacity) {
  const ac_calibrator *calibrator = stage->work;
  double margins = stage->model->device == ac_cpu() ? calibrator->bytes : 0; // they are on the host
  return ac_set_number(ensemble_footprint(stage, ranks, capacity), "margins", margins);
}

static bool run_calibration(ac_stage *stage, ac_stage_output output) {
  ac_progress_file progress;
  return plan_progress(stage, output, &progress) && ac_calibrator_run(stage->work, output.path, &progress);
}

const ac_stage_type ac_calibrate_stage = {.name = "calibrate",
                                          .plan = plan_calibration,
                                          .sizes = calibration_sizes,
                                          .footprint = calibration_footprint,
                                          .estimate = estimate,
                                          .run = run_calibration};

static bool plan_evaluation(ac_stage *stage) {
  ac_evaluation *evaluation = ac_evaluation_plan(stage->model, stage->data, stage->options, stage->seed);
  stage->work = ac_hold(stage, evaluation);
  if (!stage->work) return false;
  stage->ensemble = evaluation->ensemble;
  const ac_verification *verification = evaluation->verification;
  stage->files = ac_hold(stage, ac_climatology_files(verification->climatology));
  if (!stage->files || !ac_set_string(stage->settled, "climatology", verification->climatology->choice)) return false;
  return ac_value_set(stage->settled, "scores", verification->plan.scores);
}

static bool run_evaluation(ac_stage *stage, ac_stage_output output) {
  ac_progress_file progress;
  return plan_progress(stage, output, &progress) && ac_evaluation_run(stage->work, output.path, &progress);
}

const ac_stage_type ac_evaluate_stage = {.name = "evaluate",
                                         .plan = plan_evaluation,
                                         .sizes = ensemble_sizes,
                                         .footprint = ensemble_footprint,
                                         .estimate = estimate,
                                         .run = run_evaluation};

// Sets the terms and levels that the forecast will be calibrated with, or NULL.
static bool find_coming_calibration(const ac_stage *stage, const ac_value **terms) {
  *terms = stage->model->calibration;
  if (!stage->calibration) return true;
  const ac_value *levels = ac_value_get(stage->calibration->settled, "levels");
  *terms = ac_value_set(ac_calibration_terms(stage->calibration->ensemble), "levels", levels);
  return *terms;
}

static bool plan_forecast(ac_stage *stage) {
  stage->ensemble = ac_hold(stage, ac_forecast_plan(stage->model, stage->data, stage->options, stage->seed));
  if (!stage->ensemble) return false;
  if (stage->ensemble->data->forcing_source) stage->files = stage->ensemble->data->forcing_source->files;
  const ac_value *terms = NULL;
  return find_coming_calibration(stage, &terms) && ac_forecast_check(stage->ensemble, stage->options, terms);
}

static ac_value *forecast_footprint(const ac_stage *stage, int64_t ranks, double capacity) {
  const ac_value *terms = NULL;
  if (!find_coming_calibration(stage, &terms)) return NULL;
  double file = ac_forecast_bytes(stage->ensemble, stage->options, terms);
  return ac_set_number(ensemble_footprint(stage, ranks, capacity), "file", file);
}

static bool run_forecast(ac_stage *stage, ac_stage_output output) {
  ac_progress_file progress;
  if (!plan_progress(stage, output, &progress)) return false;
  return ac_forecast_write(stage->ensemble, stage->options, output.path, &progress);
}

const ac_stage_type ac_forecast_stage = {.name = "forecast",
                                         .plan = plan_forecast,
                                         .sizes = ensemble_sizes,
                                         .footprint = forecast_footprint,
                                         .estimate = estimate,
                                         .run = run_forecast};
