#include "core/train/objective.h"

#include "core/base/log.h"
#include "core/train/loss.h"
#include "core/train/unroll.h"

static bool is_generative(const ac_model *model) { return model->processor && model->processor->type->loss; }

// The first of the options for rolling out that is not at its default, or NULL.
static const char *rollout_option(const ac_value *options) {
  static const char *const switches[] = {"pushforward", "recompute"};
  if (ac_get_integer(options, "members") > 1) return "members";
  if (ac_unroll_most(ac_value_get(options, "unroll")) > 1) return "unroll";
  for (int i = 0; i < AC_COUNT(switches); i++)
    if (ac_get_boolean(options, switches[i])) return switches[i];
  return ac_get_number(options, "teacher_forcing") > 0 ? "teacher_forcing" : NULL;
}

static bool check_generative(const ac_model *model, const ac_value *options, const char *stage) {
  const char *name = model->processor->type->component.name, *key = rollout_option(options);
  const char *loss = ac_get_string(ac_value_get(options, "loss"), "type");
  if (!key && (!loss || strcmp(loss, "mse") != 0)) key = "loss";
  if (key)
    return ac_refuse("%s.%s: %s brings its own loss and noise, for one call at a time; remove this key", stage, key,
                     name);
  return model->trained->count == model->processor->parameters->count ||
         ac_refuse(
             "encoder: %s cannot train an encoder along with itself, since its loss would only shrink the latents; "
             "train the encoder first, in an autoencoder stage, and leave it frozen",
             name);
}

bool ac_objective_check(const ac_model *model, const ac_value *options, const char *stage) {
  int64_t members = ac_get_integer(options, "members");
  if (!model->processor && rollout_option(options))
    return ac_refuse("%s.%s: an autoencoder is not rolled out; remove this key", stage, rollout_option(options));
  if (is_generative(model) && !check_generative(model, options, stage)) return false;
  if (!ac_loss_check_members(ac_value_get(options, "loss"), members)) return ac_explain("%s.members", stage);
  if (members > 1 && !ac_model_is_random(model))
    ac_finding("train.members is above 1, but the processor has noise = 0, so the members will be identical");
  if (!ac_get_boolean(options, "cache_latents")) return true;
  if (!model->frozen)
    return ac_refuse("%s.cache_latents: only a frozen encoder's latents stay the same; remove this key", stage);
  return !ac_value_get(options, "augment") ||
         ac_refuse("%s.cache_latents: augmented windows need new latents at every step; remove this key or augment",
                   stage);
}

// Normalised, and NaN wherever it or the forecast is missing.
static ac_tensor *truth_of(const ac_model *model, const ac_batch_share *share, int64_t first_lead) {
  int64_t leads = share->leads - first_lead;
  if (!share->batch) {
    ac_shape frames = ac_shape_join(AC_SHAPE(0, leads), model->layout->grid->shape);
    return ac_empty(ac_shape_join(frames, AC_SHAPE(model->layout->predicted.count)), AC_FLOAT32, model->device);
  }
  ac_tensor *truth = ac_model_scale(model, ac_slice(share->batch->output_fields, 1, first_lead, leads),
                                    (ac_frame_times){.starts = share->times, .first_lead = first_lead + 1});
  if (!model->processor) return truth;
  return ac_missing_like(truth, ac_reshape_axes(ac_rollout_mask_of(model, share->batch, false), 1, 1, AC_SHAPE(1)));
}

// Some samples of a share.
typedef struct {
  const ac_objective *objective;
  const ac_batch *batch;
  ac_rollout_options rolling;
  int64_t calls, first_call;  // the calls before the first are not scored, and get no gradient
  ac_tensor *truth, *weights; // of the scored leads; NULL if latents are scored
  bool training;              // and not validation
} piece;

static ac_tensor *reconstruction_loss(const piece *p) {
  const ac_model *model = p->objective->model;
  int64_t count = ac_batch_size(p->batch);
  ac_stream *streams = ac_array_new(count, sizeof *streams);
  if (!streams) return NULL;
  for (int64_t i = 0; i < count; i++)
    streams[i] = ac_stream_split(ac_stream_split(p->rolling.stream, p->rolling.starts[i].trajectory),
                                 p->rolling.starts[i].frame);
  ac_sampling sampling = {.streams = streams, .training = p->training};
  ac_tensor *latents = ac_model_compress(model, ac_fill_missing_number(p->truth, 0), &sampling);
  ac_tensor *again = ac_reshape_axes(ac_model_expand(model, latents, ac_batch_grid(p->batch)), 1, 1, AC_SHAPE(1));
  ac_tensor *loss = ac_loss_weighted(ac_value_get(p->objective->options, "loss"), again, p->truth, p->weights);
  return sampling.penalty ? ac_add(loss, sampling.penalty) : loss;
}

static ac_tensor *generative_loss(const piece *p) {
  ac_model *model = p->objective->model;
  ac_example example;
  ac_rollout *rollout = ac_rollout_new(model, p->batch, p->rolling);
  if (!ac_rollout_example(rollout, p->weights, &example)) return NULL;
  example.context.training = p->training;
  return ac_processor_loss(model->processor, &example);
}

static ac_tensor *rollout_loss(const piece *p) {
  ac_model *model = p->objective->model;
  bool enabled = ac_tape_enable(ac_tape_enabled() && !p->first_call);
  ac_rollout *rollout = ac_rollout_new(model, p->batch, p->rolling);
  ac_tensor **calls = rollout ? ac_array_new(p->calls, sizeof(ac_tensor *)) : NULL;
  for (int64_t i = 0; calls && i < p->calls; i++) {
    ac_tape_enable(enabled && i >= p->first_call);
    ac_scope scope = ac_scope_enter();
    calls[i] = ac_rollout_advance(rollout, p->training && i >= p->first_call);
    if (!calls[i]) calls = NULL;
    if (i < p->first_call) ac_scope_leave(scope);
  }
  ac_tape_enable(enabled);
  if (!calls) return NULL;
  const ac_value *loss = ac_value_get(p->objective->options, "loss");
  ac_tensor *forecast = ac_concat(calls + p->first_call, (int)(p->calls - p->first_call), 2);
  if (p->truth) return ac_loss_weighted(loss, forecast, p->truth, p->weights);
  int64_t outputs = model->layout->outputs;
  return ac_loss_of(
      loss, forecast,
      ac_slice(ac_rollout_truth(rollout), 1, p->first_call * outputs, (p->calls - p->first_call) * outputs), NULL);
}

// The mean loss of some of the samples of `whole`.
static ac_tensor *loss_of_part(const piece *whole, int64_t samples, ac_share part) {
  piece p = *whole;
  const ac_model *model = p.objective->model;
  p.rolling.starts += part.first;
  p.rolling.times += part.first;
  if (part.count < samples && !(p.batch = ac_batch_slice(p.batch, part.first, part.count))) return NULL;
  ac_tensor **cut[] = {&p.truth, &p.weights, &p.rolling.latents};
  for (int i = 0; i < AC_COUNT(cut); i++)
    if (*cut[i] && !(*cut[i] = ac_slice(*cut[i], 0, part.first, part.count))) return NULL;
  return !model->processor ? reconstruction_loss(&p) : is_generative(model) ? generative_loss(&p) : rollout_loss(&p);
}

// Validation leaves out the aids to training, so that it scores the rollout that a forecast makes.
static bool plan(piece *whole, const ac_objective *objective, const ac_batch_share *share, ac_stream stream,
                 bool trains) {
  const ac_model *model = objective->model;
  const ac_value *options = objective->options;
  if (!model->normalization) return ac_fail("the model has no statistics yet");
  int64_t calls = share->leads / model->layout->outputs;
  *whole = (piece){.objective = objective,
                   .batch = share->batch,
                   .rolling = {.members = ac_get_integer(options, "members"),
                               .teacher_forcing = trains ? ac_get_number(options, "teacher_forcing") : 0,
                               .stream = stream,
                               .starts = share->starts,
                               .keeps_truth = model->frozen || is_generative(model),
                               .gives_states = model->frozen,
                               .recomputes = ac_get_boolean(options, "recompute"),
                               .latents = share->latents,
                               .times = share->times},
                   .calls = calls,
                   .training = trains,
                   .first_call = trains && ac_get_boolean(options, "pushforward") ? calls - 1 : 0};
  if (model->frozen) return true;
  ac_scope scope = ac_scope_enter();
  whole->truth = ac_scope_return(scope, truth_of(model, share, whole->first_call * model->layout->outputs));
  scope = ac_scope_enter();
  return (whole->weights =
              ac_scope_return(scope, ac_loss_weights(whole->truth, objective->area, share->whole, objective->sums)));
}

bool ac_objective_run(const ac_objective *objective, const ac_batch_share *share, ac_stream stream, ac_tensor *loss,
                      ac_buckets *buckets) {
  if (!share) return false;
  ac_scope scope = ac_scope_enter();
  piece whole;
  bool ok = plan(&whole, objective, share, stream, buckets) && ac_fill(loss, 0);
  int64_t pieces = AC_MIN(ac_get_integer(objective->options, "accumulate"), share->count);
  for (int64_t i = 0; ok && i < pieces; i++) {
    ac_scope inner = ac_scope_enter();
    ac_share part = ac_share_of(share->count, i, pieces);
    // Only what the tape needs is kept through the backward pass.
    ac_tensor *own = ac_scope_return(
        inner, ac_multiply_number(loss_of_part(&whole, share->count, part), (double)part.count / (double)share->whole));
    bool watched = buckets && i == pieces - 1 && !whole.rolling.recomputes;
    ok = own && ac_add_into(loss, own) &&
         (!buckets || ac_backward_watched(own, NULL, watched ? ac_buckets_watcher(buckets) : NULL));
    ac_scope_leave(inner);
  }
  return ac_scope_finish(scope, ok);
}
