#include "core/train/fit.h"

#include "core/base/log.h"
#include "core/batch/record.h"

bool ac_fit_check(const ac_model *model, const ac_value *options) {
  static const char *const used[] = {"batch_size", "augment", "valid_samples", "time_limit"};
  const char *name = model->processor->type->component.name;
  const ac_value *defaults = ac_options_check(ac_train_options, NULL, "train");
  if (!defaults) return false;
  for (int i = 0; i < options->count; i++) {
    const ac_value *usual = ac_value_get(defaults, options->keys[i]);
    bool fine = ac_names_find(AC_NAMES(used, AC_COUNT(used)), options->keys[i]) >= 0;
    if (!fine && usual && !ac_values_equal(options->items[i], usual, &fine)) return false;
    if (!fine)
      return ac_refuse("train.%s: %s is fitted by least squares, in one pass; remove this key, or write train = {}",
                       options->keys[i], name);
  }
  if (ac_value_get(model->processor->options, "weights"))
    return ac_refuse("processor.weights: fitting %s would replace them; remove this key, or train", name);
  return model->trained->count == model->processor->parameters->count ||
         ac_refuse("encoder: %s is fitted in closed form, so it cannot train an encoder along with itself; train the "
                   "encoder first, in an autoencoder stage, and leave it frozen",
                   name);
}

static bool gather_share(const ac_trainer *trainer, const ac_batch_share *share, ac_tensor *sums) {
  if (!share || !share->count) return share;
  ac_model *model = trainer->model;
  ac_tensor *truth = share->batch->output_fields;
  ac_tensor *present = model->autoencoder ? NULL : ac_cast(ac_equal(truth, truth), AC_FLOAT32);
  ac_rollout_options rolling = {
      .members = 1, .stream = trainer->stream, .starts = share->starts, .keeps_truth = true, .times = share->times};
  ac_example example;
  return (model->autoencoder || present) &&
         ac_rollout_example(ac_rollout_new(model, share->batch, rolling), present, &example) &&
         model->processor->type->closed_form->gather(model->processor, &example, sums);
}

static bool gather_all(ac_trainer *trainer, ac_tensor *sums) {
  ac_windows windows = {.loader = trainer->training, .augmentation = trainer->augmentation};
  int64_t batches = trainer->training->batches, leads = trainer->model->layout->outputs;
  ac_progress("fit", 0, batches, NULL);
  for (int64_t i = 0; i < batches; i++) {
    ac_scope scope = ac_scope_enter();
    double started = ac_seconds();
    const ac_batch_share *share = ac_batch_share_read(windows, i, leads);
    if (share && i + 1 < batches) ac_batch_share_prefetch(windows, i + 1, leads);
    trainer->reading_seconds += ac_seconds() - started;
    if (!ac_scope_finish(scope, gather_share(trainer, share, sums)) || !ac_team_agree(ac_may_continue("the fit")))
      return false;
    ac_progress("fit", i + 1, batches, NULL);
  }
  return ac_team_sum(sums->data, ac_tensor_count(sums));
}

// On evenly spread batches, and in the units of the validation loss.
static bool training_loss(const ac_trainer *trainer, double *loss) {
  int64_t batches = trainer->training->batches, size = trainer->training->options.batch_size, windows = 0;
  int64_t taken = AC_MIN(batches, (ac_get_integer(trainer->options, "valid_samples") - 1) / size + 1);
  *loss = 0;
  for (int64_t i = 0; i < taken; i++) {
    ac_scope scope = ac_scope_enter();
    const ac_batch_share *share = ac_batch_share_read((ac_windows){.loader = trainer->training}, i * batches / taken,
                                                      trainer->model->layout->outputs);
    double value = 0;
    if (!share || !ac_objective_run(&trainer->objective, share, trainer->stream, trainer->outcome.loss, NULL) ||
        !ac_item(trainer->outcome.loss, &value))
      return false;
    *loss += value * (double)share->whole;
    windows += share->whole;
    ac_scope_leave(scope);
  }
  *loss /= (double)windows;
  return ac_team_sum(loss, 1);
}

bool ac_fit(ac_trainer *trainer, double *loss) {
  ac_processor *processor = trainer->model->processor;
  const ac_closed_form *form = processor->type->closed_form;
  ac_scope scope = ac_scope_enter();
  bool enabled = ac_tape_enable(false);
  ac_tensor *sums = form->begin(processor);
  bool ok = sums && gather_all(trainer, sums) && form->solve(processor, sums) && training_loss(trainer, loss);
  ac_tape_enable(enabled);
  return ac_scope_finish(scope, ok);
}
