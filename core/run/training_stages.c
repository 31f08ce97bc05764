// The stages that train: an autoencoder on its own, and the model.
#include "core/base/log.h"
#include "core/base/sort.h"
#include "core/run/stage.h"
#include "core/train/fit.h"
#include "core/train/footprint.h"

static bool plan(ac_stage *stage) {
  ac_trainer *trainer = ac_hold(stage, ac_trainer_new(stage->model, stage->data, stage->options, stage->seed));
  stage->work = trainer;
  if (!trainer) return false;
  if (ac_model_is_fitted(stage->model)) return true;
  return ac_set_integer(stage->settled, "validate_every", trainer->validate_every);
}

static bool replan(ac_stage *stage) { return ac_trainer_replan(stage->work); }

static ac_value *sizes(const ac_stage *stage) {
  const ac_trainer *trainer = stage->work;
  ac_value *counts = ac_value_table();
  counts = ac_set_integer(counts, "steps", trainer->steps);
  counts = ac_set_integer(counts, "step", trainer->step);
  counts = ac_set_integer(counts, "batches", trainer->training->batches);
  counts = ac_set_integer(counts, "windows", trainer->training->sequence->length);
  counts = ac_set_integer(counts, "valid_windows", trainer->validation ? trainer->validation->sequence->length : 0);
  return ac_value_set(counts, "fitted", ac_value_boolean(ac_model_is_fitted(stage->model)));
}

static ac_value *footprint(const ac_stage *stage, int64_t ranks, double capacity) {
  ac_training_footprint least;
  if (!ac_trainer_footprint(stage->work, ranks, capacity, &least)) return NULL;
  ac_value *bytes = ac_value_table();
  bytes = ac_set_number(bytes, "weights", least.weights);
  bytes = ac_set_number(bytes, "batch", least.batch);
  bytes = ac_set_number(bytes, "activations", least.activations);
  bytes = ac_set_number(bytes, "latents", least.latents);
  bytes = ac_set_number(bytes, "last", least.last);
  return ac_set_number(bytes, "best", least.best);
}

static bool time_step(ac_trainer *trainer, double *seconds) {
  double started = ac_seconds(), loss = 0, rate = 0;
  bool ok = ac_trainer_step(trainer, &loss, &rate);
  *seconds = ac_seconds() - started;
  return ok;
}

// From the median of a few steps, after one that warms up. A fit's one step is all of its work.
static bool estimate(ac_stage *stage, double *seconds) {
  enum { MOST_STEPS = 5, MOST_SECONDS = 2 };
  ac_trainer *trainer = stage->work;
  if (!time_step(trainer, seconds)) return false;
  if (ac_model_is_fitted(stage->model)) return true;
  double times[MOST_STEPS], started = ac_seconds();
  int count = 0;
  while (count < MOST_STEPS && ac_seconds() - started <= MOST_SECONDS)
    if (!time_step(trainer, &times[count++])) return false;
  ac_sort_numbers(times, count);
  *seconds = times[(count - 1) / 2] * (double)trainer->steps;
  return true;
}

static bool resume(ac_stage *stage, const char *folder) { return ac_trainer_resume(stage->work, folder); }

static void extend(ac_stage *stage, int64_t from, int64_t earlier_steps) {
  ((ac_trainer *)stage->work)->extension = (ac_extension){.from = from, .earlier_steps = earlier_steps};
}

static bool run(ac_stage *stage, ac_stage_output output) {
  return ac_trainer_run(stage->work, output.path, output.started, output.key);
}

const ac_stage_type ac_autoencoder_stage = {.name = "autoencoder",
                                            .plan = plan,
                                            .sizes = sizes,
                                            .footprint = footprint,
                                            .estimate = estimate,
                                            .resume = resume,
                                            .run = run,
                                            .extend = extend,
                                            .replan = replan};
const ac_stage_type ac_train_stage = {.name = "train",
                                      .plan = plan,
                                      .sizes = sizes,
                                      .footprint = footprint,
                                      .estimate = estimate,
                                      .resume = resume,
                                      .run = run,
                                      .extend = extend,
                                      .replan = replan};
