#include "core/train/field_weights.h"

#include "core/base/log.h"
#include "core/train/loss.h"

enum { MEASURED_WINDOWS = 128 };

static const ac_option keyword = {.name = "", .type = AC_OPTION_STRING, AC_CHOICES("tendency")};

const ac_value *ac_field_weights_check(const ac_value *value, const char *path) {
  static const ac_option weight = {.name = "", .type = AC_OPTION_NUMBER, AC_AT_LEAST(0)};
  if (value->kind == AC_STRING) return ac_option_check(&keyword, value, path);
  if (value->kind != AC_TABLE && (value->kind != AC_LIST || value->count))
    return ac_refuse("%s: expected numbers by field, such as { t2m = 2 }, or \"tendency\"; got %s", path,
                     ac_value_describe(value));
  for (int i = 0; i < value->count; i++)
    if (!ac_option_check(&weight, value->items[i], ac_phrase("%s.%s", path, value->keys[i]))) return NULL;
  return value;
}

static bool is_generative(const ac_model *model) { return model->processor && model->processor->type->loss; }

static bool check_names(const ac_trainer *trainer, const ac_value *given) {
  ac_names fields = AC_FIELD_NAMES(trainer->model->layout->predicted);
  int zeros = 0;
  for (int i = 0; i < given->count; i++) {
    if (ac_names_find(fields, given->keys[i]) < 0)
      return ac_refuse("%s.field_weights.%s: the model predicts no such field; %s", trainer->stage, given->keys[i],
                       ac_names_suggest(fields, given->keys[i]));
    zeros += given->items[i]->number == 0;
  }
  return zeros < fields.count ||
         ac_refuse("%s.field_weights: all are 0, which leaves nothing to learn; raise one", trainer->stage);
}

// The loss of a forecast [batch, time, *space, channel] that every member makes.
static bool loss_of(const ac_trainer *trainer, ac_tensor *forecast, ac_tensor *truth, ac_tensor *weights,
                    double *value) {
  if (!truth) return false;
  const ac_value *loss = is_generative(trainer->model) ? ac_value_from_json("{\"type\": \"mse\"}")
                                                       : ac_value_get(trainer->options, "loss");
  ac_shape shape = ac_shape_splice(truth->shape, 1, 1, AC_SHAPE(ac_get_integer(trainer->options, "members")));
  ac_tensor *members = ac_broadcast_to(ac_reshape_axes(forecast, 1, 1, AC_SHAPE(1)), shape);
  ac_tensor *result = loss ? ac_loss_weighted(loss, members, truth, weights) : NULL;
  return result && ac_item(result, value);
}

// Tries a loss in Lua on errors that differ by field, with equal weights and with unequal ones.
static bool check_script(const ac_trainer *trainer) {
  const ac_model *model = trainer->model;
  int count = model->layout->predicted.count;
  if (count == 1 || !ac_loss_is_scripted(ac_value_get(trainer->options, "loss"))) return true;
  float *numbers = ac_array_new(count, sizeof *numbers);
  if (!numbers) return false;
  for (int i = 0; i < count; i++) numbers[i] = (float)(i + 1);
  ac_tensor *ramp = ac_from_host(numbers, AC_SHAPE(count), AC_FLOAT32, model->device);
  int64_t leads = ((const ac_dataset *)trainer->training->sequence)->leads;
  ac_shape shape = ac_shape_join(ac_shape_join(AC_SHAPE(1, leads), model->layout->grid->shape), AC_SHAPE(count));
  ac_tensor *truth = ac_normal(trainer->stream, shape, model->device);
  ac_tensor *forecast = ac_add(truth, ramp);
  double equal = 0, unequal = 0;
  if (!loss_of(trainer, forecast, truth, ac_full(shape, 1, AC_FLOAT32, model->device), &equal)) return false;
  if (!loss_of(trainer, forecast, truth, ac_broadcast_to(ramp, shape), &unequal)) return false;
  return equal != unequal ||
         ac_refuse("%s.field_weights: the loss ignores its third argument, which brings these weights; multiply its "
                   "errors by that",
                   trainer->stage);
}

bool ac_field_weights_suit(const ac_trainer *trainer) {
  const ac_model *model = trainer->model;
  const ac_value *given = ac_value_get(trainer->options, "field_weights");
  if (!given) return true;
  if (model->frozen)
    return ac_refuse("train.field_weights: with a frozen encoder the loss is on latents, which are no fields; give "
                     "autoencoder.field_weights instead, or remove this key");
  if (is_generative(model) && !model->encoder->only_rearranges)
    return ac_refuse("train.field_weights: the loss of %s is on what the encoder makes, where the fields cannot be "
                     "told apart; choose the encoder permute_concat, or remove this key",
                     model->processor->type->component.name);
  return check_names(trainer, given) && check_script(trainer);
}

// The last input frame, normalised. A diagnostic has none, so its mean stands in.
static ac_tensor *persistence(const ac_model *model, const ac_batch *batch) {
  const double *starts = NULL;
  if (!ac_model_start_times(model, batch, &starts)) return NULL;
  const ac_batch *normalized = ac_model_normalize(model, batch, starts);
  if (!normalized) return NULL;
  ac_tensor *last = ac_slice(normalized->input_fields, 1, model->layout->inputs - 1, 1);
  if (!last) return NULL;
  int axes = last->shape.ndim;
  ac_shape rest = ac_shape_splice(last->shape, axes - 1, axes, AC_SHAPE(model->layout->roles[AC_DIAGNOSTICS].count));
  return ac_concat(AC_TENSORS(last, ac_zeros(rest, AC_FLOAT32, model->device)), -1);
}

// A script may count on every channel, so it gets them all, with the others masked.
static bool cost_in_field(const ac_trainer *trainer, ac_tensor *forecast, ac_tensor *truth, ac_tensor *weights,
                          int field, double *cost) {
  if (!ac_loss_is_scripted(ac_value_get(trainer->options, "loss")))
    return loss_of(trainer, ac_slice(forecast, -1, field, 1), ac_slice(truth, -1, field, 1),
                   ac_slice(weights, -1, field, 1), cost);
  ac_tensor *chosen = ac_zeros(AC_SHAPE(trainer->model->layout->predicted.count), AC_FLOAT32, weights->device);
  if (!ac_fill(ac_slice(chosen, 0, field, 1), 1)) return false;
  return loss_of(trainer, forecast, truth, ac_multiply(weights, chosen), cost);
}

static bool add_costs(const ac_trainer *trainer, const ac_batch_share *share, double *costs) {
  if (!share) return false;
  ac_tensor *truth = ac_objective_truth(&trainer->objective, share);
  ac_tensor *weights = ac_loss_weights(truth, trainer->objective.area, share->whole, trainer->objective.sums);
  if (!weights || !share->count) return weights;
  ac_tensor *forecast = persistence(trainer->model, share->batch);
  for (int field = 0; field < trainer->model->layout->predicted.count; field++) {
    ac_scope scope = ac_scope_enter();
    double cost = 0;
    if (!ac_scope_finish(scope, cost_in_field(trainer, forecast, truth, weights, field, &cost))) return false;
    costs[field] += cost * (double)share->count;
  }
  return true;
}

// What persistence costs in each field under the stage's own loss, over one call.
static bool measure_costs(const ac_trainer *trainer, double *costs) {
  const ac_model *model = trainer->model;
  ac_loader *loader = trainer->training;
  int64_t batches = AC_MIN(loader->batches, (MEASURED_WINDOWS - 1) / loader->options.batch_size + 1);
  int64_t leads = model->processor ? model->layout->outputs : 1;
  for (int64_t i = 0; i < batches; i++) {
    ac_scope scope = ac_scope_enter();
    const ac_batch_share *share = ac_batch_share_read((ac_windows){.loader = loader}, i, leads);
    if (!ac_scope_finish(scope, add_costs(trainer, share, costs))) return false;
  }
  if (!ac_team_sum(costs, model->layout->predicted.count)) return false;
  if (!is_generative(model)) return true;
  // Such a loss is on the network's own output, which has a scale of its own.
  const double *scales = ac_to_host(model->normalization->output.std, AC_FLOAT64);
  for (int i = 0; scales && i < model->layout->predicted.count; i++) costs[i] /= scales[i] * scales[i];
  return scales;
}

// No weight can make a field that never changes cost anything, so it counts like the one that changes most.
static bool weigh_by_tendency(const ac_trainer *trainer, double *weights) {
  int count = trainer->model->layout->predicted.count;
  double *costs = ac_array_new(count, sizeof *costs), most = 0;
  if (!costs || !measure_costs(trainer, costs)) return false;
  for (int i = 0; i < count; i++) most = fmax(most, costs[i]);
  for (int i = 0; i < count; i++) weights[i] = costs[i] > 1e-10 * most ? most / costs[i] : 1;
  return true;
}

static bool settle(ac_trainer *trainer, const ac_value *given) {
  ac_fields fields = trainer->model->layout->predicted;
  if (!trainer->model->normalization) return ac_fail("the model has no statistics yet");
  double *weights = ac_array_new(fields.count, sizeof *weights), total = 0;
  if (!weights) return false;
  for (int i = 0; i < fields.count; i++) {
    const ac_value *own = ac_value_get(given, fields.items[i].name);
    weights[i] = own ? own->number : 1;
  }
  if (given->kind == AC_STRING && !weigh_by_tendency(trainer, weights)) return false;
  for (int i = 0; i < fields.count; i++) total += weights[i];
  const char *text = "";
  for (int i = 0; i < fields.count; i++) {
    weights[i] *= fields.count / total;
    text = ac_phrase("%s%s%s %.4g", text, i ? ", " : "", fields.items[i].name, weights[i]);
  }
  ac_tensor *host = ac_cast(ac_from_host(weights, AC_SHAPE(fields.count), AC_FLOAT64, ac_cpu()), AC_FLOAT32);
  trainer->objective.field_weights = ac_hold(trainer, ac_to(host, trainer->model->device));
  if (trainer->objective.field_weights) ac_log("%s: the fields weigh %s", trainer->stage, text);
  return trainer->objective.field_weights;
}

bool ac_field_weights_settle(ac_trainer *trainer) {
  const ac_value *given = ac_value_get(trainer->options, "field_weights");
  if (!given || trainer->objective.field_weights) return true;
  ac_scope scope = ac_scope_enter();
  bool enabled = ac_tape_enable(false);
  bool ok = settle(trainer, given);
  ac_tape_enable(enabled);
  return ac_scope_finish(scope, ok);
}
