// Training steps and validation.
#include "core/train/trainer.h"

#include "core/base/log.h"
#include "core/train/field_weights.h"
#include "core/train/fit.h"
#include "core/train/segments.h"
#include "core/train/selection.h"
#include "core/train/unroll.h"

static int64_t leads_of(const ac_trainer *trainer, int64_t calls) {
  return trainer->model->processor ? calls * trainer->model->layout->outputs : 1;
}

static ac_loader *make_loader(ac_trainer *trainer, ac_part part, int64_t leads, const char *remedy) {
  ac_dataset *set = ac_dataset_new(trainer->data, part, leads, remedy);
  if (!set) return NULL;
  if (part == AC_PART_VALID && !ac_dataset_thin(set, ac_get_integer(trainer->options, "valid_samples"))) return NULL;
  ac_loader_options loading = {.batch_size = ac_get_integer(trainer->options, "batch_size"),
                               .shuffle = part == AC_PART_TRAIN && !ac_model_is_fitted(trainer->model),
                               .seed = trainer->stream,
                               .device = trainer->model->device};
  return ac_hold(trainer, ac_loader_new((ac_sequence *)set, loading));
}

// The windows suit the longest unroll throughout, so that they and the validation loss keep their meaning.
static bool make_loaders(ac_trainer *trainer) {
  const ac_value *options = trainer->options, *best_by = ac_value_get(options, "best_by");
  int64_t leads = leads_of(trainer, ac_unroll_most(ac_value_get(options, "unroll")));
  const char *remedy = "data.outputs or train.unroll";
  trainer->training = make_loader(trainer, AC_PART_TRAIN, leads, remedy);
  if (!trainer->training) return false;
  if (!ac_data_has_part(trainer->data, AC_PART_VALID)) {
    if (best_by || ac_value_get(options, "patience"))
      return ac_refuse("%s.%s: the data have no valid part; give data.split one, or remove this key", trainer->stage,
                       best_by ? "best_by" : "patience");
    return true;
  }
  if (best_by && !trainer->model->processor)
    return ac_refuse("autoencoder.best_by: an autoencoder makes no forecast to score; remove this key");
  trainer->validation = make_loader(trainer, AC_PART_VALID, leads, remedy);
  if (!trainer->validation) return false;
  if (!best_by) return true;
  trainer->selection = make_loader(trainer, AC_PART_VALID, ac_get_integer(best_by, "leads"), "train.best_by.leads");
  return trainer->selection;
}

static void destroy_trainer(void *object) { ac_release(((ac_trainer *)object)->ahead); }

static bool make_outcome(ac_trainer *trainer) {
  ac_tensor *both = ac_hold(trainer, ac_empty(AC_SHAPE(2), AC_FLOAT64, trainer->model->device));
  trainer->outcome.both = both;
  trainer->outcome.loss = ac_hold(trainer, ac_select(both, 0, 0));
  trainer->outcome.norm = ac_hold(trainer, ac_select(both, 0, 1));
  return trainer->outcome.loss && trainer->outcome.norm;
}

static bool make_augmentation(ac_trainer *trainer) {
  const ac_value *augment = ac_value_get(trainer->options, "augment");
  if (!augment) return true;
  const char *path = ac_phrase("%s.augment", trainer->stage);
  trainer->augmentation = ac_hold(trainer, ac_augmentation_new(trainer->data, augment, path));
  return trainer->augmentation;
}

static bool make_objective(ac_trainer *trainer) {
  ac_device *device = trainer->model->device;
  ac_objective *objective = &trainer->objective;
  *objective = (ac_objective){.model = trainer->model, .options = trainer->options};
  objective->sums = ac_hold(trainer, ac_tensor_sums_new(device));
  if (!objective->sums) return false;
  if (!trainer->data->weights) return true;
  objective->area = ac_hold(trainer, ac_to(trainer->data->weights, device));
  return objective->area;
}

// The rate would stay far below lr throughout, and the model would learn next to nothing.
static int64_t settle_warmup(const ac_trainer *trainer) {
  int64_t given = ac_get_integer(trainer->options, "warmup"), shorter = trainer->steps / 10;
  if (given <= trainer->steps || !ac_get_boolean(trainer->options, "shorten_warmup")) return given;
  ac_log("warning: %s.warmup is %lld, but there are only %lld steps, so the rate rises over %lld", trainer->stage,
         (long long)given, (long long)trainer->steps, (long long)shorter);
  return shorter;
}

bool ac_trainer_replan(ac_trainer *trainer) {
  if (!make_loaders(trainer)) return false;
  int64_t epochs = ac_get_integer(trainer->options, "epochs");
  if (!epochs || ac_model_is_fitted(trainer->model)) return true;
  trainer->steps = epochs * trainer->training->batches;
  trainer->warmup = settle_warmup(trainer);
  trainer->history = ac_hold(trainer, ac_history_new(trainer->steps));
  return trainer->history;
}

static ac_trainer *make(ac_model *model, ac_data *data, const ac_value *options, int64_t seed) {
  int64_t steps = ac_get_integer(options, "steps"), epochs = ac_get_integer(options, "epochs");
  const char *stage = model->processor ? "train" : "autoencoder";
  if (ac_model_is_fitted(model)) {
    if (!ac_fit_check(model, options)) return NULL;
    steps = 1;
    epochs = 0;
  }
  if (steps && epochs)
    return ac_refuse("%s: both steps and epochs are given; remove one, as with %s.steps=false", stage, stage);
  if (!steps && !epochs) return ac_refuse("%s.steps: missing; say how long to train, in steps or in epochs", stage);
  if (!ac_objective_check(model, options, stage)) return NULL;
  ac_trainer *trainer = ac_object_new(sizeof *trainer, destroy_trainer);
  if (!ac_hold(trainer, model) || !ac_hold(trainer, options) || !ac_hold(trainer, data)) return NULL;
  *trainer = (ac_trainer){.model = model,
                          .options = options,
                          .stream = ac_stream_named((ac_stream)seed, stage),
                          .stage = stage,
                          .data = data,
                          .best_loss = INFINITY};
  if (!make_loaders(trainer)) return NULL;
  if (!trainer->validation) ac_finding("the data have no valid part, so best.h5 will hold the last weights");
  if (!make_outcome(trainer)) return NULL;
  if (!make_augmentation(trainer)) return NULL;
  if (!make_objective(trainer)) return NULL;
  if (!ac_field_weights_suit(trainer)) return NULL;
  if (ac_get_integer(options, "batch_size") < ac_team().size)
    ac_log("warning: %s.batch_size is %lld over all ranks together, so some of the %d ranks have no work", stage,
           (long long)ac_get_integer(options, "batch_size"), ac_team().size);
  trainer->steps = steps ? steps : epochs * trainer->training->batches;
  trainer->validate_every = ac_get_integer(options, "validate_every");
  if (!trainer->validate_every) trainer->validate_every = AC_MIN(1000, (trainer->steps + 9) / 10);
  trainer->warmup = settle_warmup(trainer);
  trainer->history = ac_hold(trainer, ac_history_new(trainer->steps));
  trainer->freezing = ac_hold(trainer, ac_freezing_new(model, ac_value_get(options, "freeze"), stage));
  if (!trainer->freezing) return NULL;
  if (!ac_groups_check_prefixes(trainer->freezing->trained, ac_value_get(options, "optimizer"),
                                ac_phrase("%s.optimizer", stage)))
    return NULL;
  trainer->optimizer = ac_hold(trainer, ac_optimizer_new(trainer->freezing->trained, ac_value_get(options, "optimizer"),
                                                         ac_get_number(options, "ema_decay")));
  if (!trainer->history || !trainer->optimizer) return NULL;
  trainer->optimizer->warms_average = ac_get_boolean(options, "ema_warmup");
  ac_tensor *gradients = trainer->optimizer->slabs[AC_SLAB_GRADIENTS];
  trainer->buckets = ac_hold(trainer, ac_buckets_new(gradients, trainer->objective.sums));
  return trainer->buckets ? trainer : NULL;
}

ac_trainer *ac_trainer_new(ac_model *model, ac_data *data, const ac_value *options, int64_t seed) {
  ac_scope scope = ac_scope_enter();
  return ac_scope_return(scope, model && data && options ? make(model, data, options, seed) : NULL);
}

// Assembles a step's batch, and has the next one's files read meanwhile.
static const ac_batch_share *read_batch(ac_trainer *trainer, int64_t step) {
  double started = ac_seconds();
  const ac_value *unroll = ac_value_get(trainer->options, "unroll");
  ac_windows windows = {trainer->training, trainer->augmentation, trainer->latents};
  const ac_batch_share *batch =
      ac_batch_share_read(windows, step, leads_of(trainer, ac_unroll_at(unroll, step, trainer->steps)));
  if (batch && step + 1 < trainer->steps)
    ac_batch_share_prefetch(windows, step + 1, leads_of(trainer, ac_unroll_at(unroll, step + 1, trainer->steps)));
  trainer->reading_seconds += ac_seconds() - started;
  return batch;
}

static const ac_batch_share *take_batch(ac_trainer *trainer) {
  bool ready = trainer->ahead && trainer->ahead_step == trainer->step;
  const ac_batch_share *batch = ready ? ac_scope_add(trainer->ahead) : read_batch(trainer, trainer->step);
  ac_assign(&trainer->ahead, NULL);
  return batch;
}

// Sends the next step's batch while the device works on this one.
static bool read_ahead(ac_trainer *trainer) {
  int64_t next = trainer->ahead_step = trainer->step + 1;
  return trainer->model->device == ac_cpu() || next >= trainer->steps ||
         ac_assign(&trainer->ahead, read_batch(trainer, next));
}

static bool download_outcome(const ac_trainer *trainer, double *loss, double *norm) {
  ac_device *device = trainer->model->device;
  double both[2];
  if (!ac_copy_into(trainer->outcome.norm, trainer->optimizer->norm) ||
      !device->backend->download(device, both, trainer->outcome.both->data, sizeof both))
    return false;
  *loss = both[0];
  *norm = both[1];
  return true;
}

static bool take_step(ac_trainer *trainer, double *loss, double *rate) {
  int64_t step = trainer->step;
  ac_stream noise = ac_stream_split(trainer->stream, step);
  ac_tensor_sums *sums = trainer->objective.sums;

  // Forward and backward, on this rank's share of the batch.
  if (!ac_optimizer_zero_grad(trainer->optimizer)) return false;
  const ac_batch_share *batch = take_batch(trainer);
  if (!ac_objective_run(&trainer->objective, batch, noise, trainer->outcome.loss, trainer->buckets)) return false;

  // Sum the gradients and the loss over the ranks, and read the next batch meanwhile.
  if (!ac_buckets_start_rest(trainer->buckets)) return false;
  if (!ac_tensor_sums_start(sums, trainer->outcome.loss)) return false;
  if (!read_ahead(trainer)) return false;
  if (!ac_tensor_sums_finish(sums)) return false;

  // Update. Nothing after this allocates, so no shortage can leave the weights ahead of the step's number.
  double factor = ac_extended_factor(trainer->extension, ac_value_get(trainer->options, "schedule"), trainer->warmup,
                                     step, trainer->steps);
  if (!ac_optimizer_step_by(trainer->optimizer, factor, ac_get_number(trainer->options, "clip"))) return false;
  *rate = trainer->optimizer->call.rate;

  double norm = 0;
  if (!download_outcome(trainer, loss, &norm)) return false;
  trainer->gradient_norm = norm;
  if (step == 0) trainer->first_loss = *loss;
  // Adam's steps are bounded, so a hopeless run can stay finite for a long time.
  trainer->diverged = !isfinite(*loss) || !isfinite(norm) || fabs(*loss) > 1e8 * fmax(fabs(trainer->first_loss), 1);
  if (trainer->diverged)
    return ac_fail("training diverged at step %lld: the loss is %g and the gradient's norm %g", (long long)step + 1,
                   isnan(*loss) ? NAN : *loss, fabs(norm));
  trainer->step++;
  return true;
}

static bool take_only_step(ac_trainer *trainer, double *loss, double *rate) {
  if (!ac_fit(trainer, loss)) return false;
  *rate = 0;
  trainer->step = 1;
  return true;
}

bool ac_trainer_step(ac_trainer *trainer, double *loss, double *rate) {
  if (!trainer || !ac_field_weights_settle(trainer)) return false;
  ac_scope scope = ac_scope_enter();
  bool enabled = ac_tape_enable(true);
  ac_freezing_apply(trainer->freezing, true);
  bool ok = ac_model_is_fitted(trainer->model) ? take_only_step(trainer, loss, rate) : take_step(trainer, loss, rate);
  ac_freezing_apply(trainer->freezing, false);
  ac_tape_enable(enabled);
  return ac_scope_finish(scope, ok);
}

bool ac_trainer_validate(ac_trainer *trainer, double *loss) {
  if (!ac_field_weights_settle(trainer) || !ac_optimizer_swap_average(trainer->optimizer)) return false;
  bool enabled = ac_tape_enable(false), ok = true;
  ac_windows windows = {trainer->validation, NULL, trainer->latents};
  int64_t leads = ((const ac_dataset *)trainer->validation->sequence)->leads;
  *loss = 0;
  for (int64_t i = 0; ok && i < trainer->validation->batches; i++) {
    ac_scope scope = ac_scope_enter();
    const ac_batch_share *share = ac_batch_share_read(windows, i, leads);
    if (share && i + 1 < trainer->validation->batches) ac_batch_share_prefetch(windows, i + 1, leads);
    double value = 0;
    ok = share &&
         ac_objective_run(&trainer->objective, share, ac_stream_named(trainer->stream, "valid"), trainer->outcome.loss,
                          NULL) &&
         ac_item(trainer->outcome.loss, &value);
    if (ok) *loss += value * (double)share->whole / (double)trainer->validation->sequence->length;
    ac_scope_leave(scope);
  }
  ac_tape_enable(enabled);
  return ac_optimizer_swap_average(trainer->optimizer) && ok && ac_team_sum(loss, 1);
}

bool ac_trainer_score(ac_trainer *trainer, double *score, double *distance) {
  if (!ac_optimizer_swap_average(trainer->optimizer)) return false;
  bool enabled = ac_tape_enable(false);
  bool ok = ac_selection_score(&trainer->objective, trainer->selection, ac_stream_named(trainer->stream, "valid"),
                               score, distance);
  ac_tape_enable(enabled);
  return ac_optimizer_swap_average(trainer->optimizer) && ok;
}
