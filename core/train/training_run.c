// A whole training run: its loop, its checkpoints, and resuming from them.
#include "core/base/file.h"
#include "core/base/log.h"
#include "core/model/checkpoint.h"
#include "core/parallel/world.h"
#include "core/store/tensor_file.h"
#include "core/train/events.h"
#include "core/train/trainer.h"

// Groups under /resume. The slab that /weights holds is not stored twice.
static const char *const slab_names[] = {[AC_SLAB_PARAMETERS] = "parameters",
                                         [AC_SLAB_FIRST] = "first_moment",
                                         [AC_SLAB_SECOND] = "second_moment",
                                         [AC_SLAB_AVERAGE] = "average"};

static ac_slab forecasting_slab(const ac_trainer *trainer) {
  return trainer->optimizer->slabs[AC_SLAB_AVERAGE] ? AC_SLAB_AVERAGE : AC_SLAB_PARAMETERS;
}

const char *ac_trainer_file(const ac_trainer *trainer, const char *folder, ac_training_file file) {
  static const char *const names[2][3] = {
      {"checkpoints/last.h5", "checkpoints/best.h5", "history.csv"},
      {"checkpoints/autoencoder_last.h5", "checkpoints/autoencoder.h5", "autoencoder_history.csv"}};
  return ac_text("%s/%s", folder, names[!trainer->model->processor][file]);
}

static bool save(const ac_trainer *trainer, const char *folder, ac_training_file file, const ac_value *resume) {
  ac_value *weights = ac_value_merge(ac_value_table(), "", trainer->model->parameters);
  weights = ac_value_merge(weights, "", ac_optimizer_views(trainer->optimizer, forecasting_slab(trainer)));
  return ac_checkpoint_save(ac_trainer_file(trainer, folder, file), trainer->model, weights, trainer->step, resume);
}

static bool write_history(const ac_trainer *trainer, const char *folder) {
  const char *events = trainer->model->processor ? "tensorboard" : "tensorboard/autoencoder";
  return ac_history_write(trainer->history, ac_trainer_file(trainer, folder, AC_FILE_HISTORY)) &&
         ac_events_write(trainer->history, ac_text("%s/%s", folder, events));
}

static bool save_best(const ac_trainer *trainer, const char *folder) {
  return ac_team_agree(!ac_team_leads() || save(trainer, folder, AC_FILE_BEST, NULL));
}

static bool write_last(const ac_trainer *trainer, const char *folder) {
  ac_scope scope = ac_scope_enter();
  double progress[] = {(double)trainer->step, (double)trainer->best_step, trainer->best_loss, trainer->first_loss};
  ac_value *resume = ac_table_put(ac_value_table(), "history", ac_history_tensor(trainer->history));
  resume = ac_table_put(resume, "progress", ac_from_host(progress, AC_SHAPE(AC_COUNT(progress)), AC_FLOAT64, ac_cpu()));
  for (ac_slab slab = 0; slab <= AC_SLAB_AVERAGE; slab++)
    if (trainer->optimizer->slabs[slab] && slab != forecasting_slab(trainer))
      resume = ac_value_merge(resume, ac_text("%s/", slab_names[slab]), ac_optimizer_views(trainer->optimizer, slab));
  return ac_scope_finish(scope,
                         resume && save(trainer, folder, AC_FILE_LAST, resume) && write_history(trainer, folder));
}

static bool save_last(const ac_trainer *trainer, const char *folder) {
  return ac_team_agree(!ac_team_leads() || write_last(trainer, folder));
}

static bool restore(ac_trainer *trainer, const char *path) {
  if (!ac_checkpoint_restore(path, trainer->model)) return false;
  ac_tensor *const *slabs = trainer->optimizer->slabs;
  if (slabs[AC_SLAB_AVERAGE] && !ac_copy_into(slabs[AC_SLAB_AVERAGE], slabs[AC_SLAB_PARAMETERS])) return false;
  for (ac_slab slab = 0; slab <= AC_SLAB_AVERAGE; slab++) {
    if (!slabs[slab] || slab == forecasting_slab(trainer)) continue;
    ac_scope scope = ac_scope_enter();
    const char *group = ac_text("resume/%s", slab_names[slab]);
    if (!ac_scope_finish(scope, group && ac_parameters_assign(ac_optimizer_views(trainer->optimizer, slab),
                                                              ac_tensors_read(path, group))))
      return false;
  }
  const ac_value *rows = ac_tensors_read(path, "resume/history"), *stored = ac_tensors_read(path, "resume/progress");
  if (!rows || !stored || !ac_history_restore(trainer->history, rows->object)) return false;
  const double *progress = ac_to_host(ac_reshape(stored->object, AC_SHAPE(4)), AC_FLOAT64);
  if (!progress || !(progress[0] >= 0 && progress[0] <= (double)trainer->steps))
    return ac_refuse("it is not from a run of %lld steps", (long long)trainer->steps);
  trainer->optimizer->call.step = trainer->step = (int64_t)progress[0];
  trainer->best_step = (int64_t)progress[1];
  trainer->best_loss = progress[2];
  trainer->first_loss = progress[3];
  return true;
}

bool ac_trainer_resume(ac_trainer *trainer, const char *folder) {
  ac_scope scope = ac_scope_enter();
  const char *path = trainer ? ac_trainer_file(trainer, folder, AC_FILE_LAST) : NULL;
  bool ok = path && (restore(trainer, path) || ac_explain("cannot resume from %s (--fresh starts over)", path));
  return ac_scope_finish(scope, ok);
}

// Takes a step, and validates if it is time. best.h5 is saved before last.h5 can say that it was.
static bool advance(ac_trainer *trainer, const char *folder, ac_history_row *row) {
  if (!ac_trainer_step(trainer, &row->train_loss, &row->rate)) return false;
  row->step = (double)trainer->step;
  row->epoch = ceil(row->step / (double)trainer->training->batches);
  row->valid_loss = NAN;
  bool last = trainer->step == trainer->steps;
  if (!trainer->validation) return !last || save_best(trainer, folder);
  if (!last && trainer->step % trainer->validate_every != 0) return true;
  if (!ac_trainer_validate(trainer, &row->valid_loss)) return false;
  trainer->diverged = !isfinite(row->valid_loss);
  if (trainer->diverged)
    return ac_fail("training diverged at step %lld: the validation loss is not finite", (long long)trainer->step);
  double score = NAN, distance = row->valid_loss;
  if (trainer->selection && !ac_trainer_score(trainer, &score, &distance)) return false;
  if (trainer->selection) ac_log("train: step %lld scores %.4g on the valid part", (long long)trainer->step, score);
  // Rollouts that blow up score NaN, which is the worst; but there must be a best.h5.
  if (trainer->best_step && !(distance < trainer->best_loss)) return true;
  trainer->best_loss = isnan(distance) ? INFINITY : distance;
  trainer->best_step = trainer->step;
  return save_best(trainer, folder);
}

static bool is_finished(const ac_trainer *trainer) {
  int64_t patience = ac_get_integer(trainer->options, "patience");
  int64_t waited = trainer->step - AC_MAX(trainer->best_step, trainer->extension.from);
  return trainer->step == trainer->steps ||
         (patience && trainer->best_step && waited / trainer->validate_every >= patience);
}

static void report(const ac_trainer *trainer, double smoothed, double valid) {
  const char *detail = ac_phrase(isnan(valid) ? "loss %.4g" : "loss %.4g  valid %.4g", smoothed, valid);
  ac_progress(trainer->stage, trainer->step, trainer->steps, detail);
}

// Rank 0 calls it, and meanwhile works alone, so that what the function opens or scores waits for no other rank.
static bool call_on_step(const ac_trainer *trainer, const ac_history_row *row) {
  const ac_value *given = ac_value_get(trainer->options, "on_step");
  if (!given) return true;
  if (!ac_team_leads()) return ac_team_agree(true);
  ac_value *state = ac_set_integer(ac_value_table(), "step", trainer->step);
  state = ac_set_number(state, "loss", row->train_loss);
  state = ac_set_number(state, "lr", row->rate);
  state = ac_set_number(state, "gradient_norm", trainer->gradient_norm);
  if (!isnan(row->valid_loss)) state = ac_set_number(state, "valid_loss", row->valid_loss);
  const ac_value *arguments = AC_LIST_OF(state);
  const ac_function *function = given->object;
  bool is_shared = ac_team().size > 1;
  if (is_shared) ac_world_share(false);
  bool ok = arguments && function->call(function, arguments);
  if (is_shared) ac_world_share(true);
  return ac_team_agree(ok);
}

// The step itself was sound, so it is kept for when the function has been mended.
static bool fail_in_on_step(const ac_trainer *trainer, const char *folder) {
  ac_status status = ac_error_status();
  const char *message = ac_phrase("%s", ac_error_message());
  if (!save_last(trainer, folder)) return false;
  ac_error_set(status == AC_STOPPED ? AC_STOPPED : AC_FAILED,
               "%s.on_step: %s. Step %lld is saved, and the run goes on from there when it is started again",
               trainer->stage, message, (long long)trainer->step);
  return false;
}

static bool stop(const ac_trainer *trainer, bool signalled) {
  ac_error_set(AC_STOPPED, "training %s at step %lld of %lld, and is saved",
               signalled ? "was stopped" : "reached its time limit", (long long)trainer->step,
               (long long)trainer->steps);
  return false;
}

static void summarise(const ac_trainer *trainer, double seconds) {
  const char *stage = trainer->stage;
  ac_data_prefetch(trainer->data, NULL, 0, 0); // ends the reading for a step that an early stop leaves out
  ac_log("%s: waited for data %.1f%% of the time", stage, 100 * trainer->reading_seconds / seconds);
  if (trainer->step < trainer->steps) ac_log("%s: stopped early, at step %lld", stage, (long long)trainer->step);
  if (trainer->selection)
    ac_log("%s: the best score was at step %lld, %.4g from the ideal", stage, (long long)trainer->best_step,
           trainer->best_loss);
  if (trainer->validation && !trainer->selection)
    ac_log("%s: the best validation loss was %.4g, at step %lld", stage, trainer->best_loss,
           (long long)trainer->best_step);
}

// The model may have been given weights since the optimizer was made.
static bool start_average(const ac_trainer *trainer) {
  ac_tensor *const *slabs = trainer->optimizer->slabs;
  return !slabs[AC_SLAB_AVERAGE] || ac_copy_into(slabs[AC_SLAB_AVERAGE], slabs[AC_SLAB_PARAMETERS]);
}

static bool train(ac_trainer *trainer, const char *folder, double deadline, const char *data_key) {
  if (!trainer->step && !start_average(trainer)) return false;
  const char *stage = trainer->stage;
  const char *checkpoints = ac_text("%s/checkpoints", folder);
  if (!checkpoints ||
      !ac_team_agree(!ac_team_leads() ||
                     (ac_folder_make(checkpoints) && (trainer->step ? write_history : write_last)(trainer, folder))))
    return false;
  if (ac_get_boolean(trainer->options, "cache_latents") && !is_finished(trainer) &&
      !(trainer->latents = ac_hold(
            trainer, ac_latent_cache_open(trainer->model, trainer->data, ac_text("%s/latents.bin", folder), data_key))))
    return false;
  const ac_history *history = trainer->history;
  double origin = ac_seconds() - (history->count ? history->rows[history->count - 1].seconds : 0);
  double smoothed = NAN, valid = NAN, began = ac_seconds();
  int64_t saved = trainer->step, every = ac_get_integer(trainer->options, "checkpoint_every");
  ac_progress(trainer->stage, trainer->step, trainer->steps, NULL);
  while (!is_finished(trainer)) {
    ac_scope scope = ac_scope_enter();
    ac_history_row row = {0};
    if (!advance(trainer, folder, &row)) {
      if (trainer->diverged)
        ac_error_set(AC_FAILED,
                     "%s. %s holds step %lld. Lower %s.optimizer.lr, or set %s.clip or %s.warmup, and run with --fresh",
                     ac_error_message(), ac_trainer_file(trainer, folder, AC_FILE_LAST), (long long)saved, stage, stage,
                     stage);
      return false;
    }
    row.seconds = ac_seconds() - origin;
    if (!ac_history_add(trainer->history, row)) return false;
    smoothed = isnan(smoothed) ? row.train_loss : 0.9 * smoothed + 0.1 * row.train_loss;
    if (!isnan(row.valid_loss)) valid = row.valid_loss;
    report(trainer, smoothed, valid);
    if (!call_on_step(trainer, &row)) return fail_in_on_step(trainer, folder);
    double reasons[] = {ac_stop_requested(), ac_seconds() > deadline};
    if (!ac_team_sum(reasons, AC_COUNT(reasons))) return false;
    bool finished = is_finished(trainer), stopping = !finished && reasons[0] + reasons[1] > 0;
    if (finished || stopping || trainer->step % every == 0) {
      if (!save_last(trainer, folder)) return false;
      saved = trainer->step;
    }
    if (stopping) return stop(trainer, reasons[0] > 0);
    ac_scope_leave(scope);
  }
  summarise(trainer, ac_seconds() - began);
  return true;
}

bool ac_trainer_run(ac_trainer *trainer, const char *folder, double started, const char *data_key) {
  if (!trainer) return false;
  const ac_value *limit = ac_value_get(trainer->options, "time_limit");
  ac_scope scope = ac_scope_enter();
  return ac_scope_finish(scope,
                         train(trainer, folder, limit ? started + ac_duration_seconds(limit) : INFINITY, data_key));
}
