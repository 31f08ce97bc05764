// Every figure is a floor, so that no job that would fit is refused. What is hard to count is left out.
#include "core/train/footprint.h"

#include "core/train/fit.h"
#include "core/train/unroll.h"

// What a row keeps for the backward pass is taken to be under this, for each point and for each parameter.
enum { MOST_PER_POINT = 1 << 16, MOST_PER_PARAMETER = 16 };

static ac_tensor *blank(const ac_model *model, int64_t rows, ac_shape grid, int64_t channels) {
  return ac_zeros(ac_shape_join(ac_shape_join(AC_SHAPE(rows), grid), AC_SHAPE(channels)), AC_FLOAT32, model->device);
}

static ac_tensor *run_processor(const ac_model *model, int64_t rows) {
  ac_processor *processor = model->processor;
  ac_example example = {.x = blank(model, rows, model->encoder->grid, processor->in_channels),
                        .context = {.streams = ac_array_new(rows, sizeof(ac_stream)), .training = true}};
  ac_context *context = &example.context;
  if (!example.x || !context->streams ||
      (processor->cond && !(context->cond = blank(model, rows, AC_SCALAR_SHAPE, processor->cond))) ||
      (processor->noise && !(context->noise = blank(model, rows, AC_SCALAR_SHAPE, processor->noise))))
    return NULL;
  if (!processor->type->loss) return ac_processor_map(processor, example.x, *context);
  example.y = blank(model, rows, model->encoder->grid, processor->out_channels);
  return ac_processor_loss(processor, &example);
}

static ac_tensor *run_autoencoder(const ac_model *model, int64_t rows) {
  const ac_encoder *autoencoder = model->autoencoder;
  ac_tensor *frames = blank(model, rows, model->layout->grid->shape, model->layout->roles[AC_STATE].count);
  ac_tensor *latents = frames ? autoencoder->type->compress(autoencoder, frames, NULL) : NULL;
  return latents ? autoencoder->type->expand(autoencoder, latents, model->layout->grid->shape) : NULL;
}

typedef ac_tensor *network(const ac_model *model, int64_t rows);

// The bytes that the tape holds after a forward pass. If memory runs out before that, it clears `fits` and gives what
// had been asked for by then. Negative after any other failure.
static double kept_by(network *run, const ac_model *model, int64_t rows, bool *fits) {
  ac_pool_usage before = ac_pool_usage_of(model->device);
  ac_scope outer = ac_scope_enter();
  bool enabled = ac_tape_enable(true);
  ac_scope inner = ac_scope_enter();
  *fits = ac_scope_return(inner, run(model, rows));
  ac_tape_enable(enabled);
  ac_pool_usage after = ac_pool_usage_of(model->device);
  ac_scope_leave(outer);
  ac_pool_empty(model->device);
  if (!*fits && after.denials == before.denials) return -1;
  return (double)(*fits ? after.live : after.denied) - (double)before.live;
}

// Adds what `calls` calls on `rows` rows keep.
static bool add_activations(network *run, const ac_model *model, int64_t rows, int64_t calls, double *bytes) {
  bool fits = true;
  double one = kept_by(run, model, 1, &fits);
  double two = fits && rows > 1 ? kept_by(run, model, 2, &fits) : one;
  if (two < 0) return false;
  *bytes += fits ? (double)calls * (one + (double)(rows - 1) * fmax(two - one, 0)) : two;
  return true;
}

static double bytes_of(const ac_value *parameters) { return (double)ac_parameters_count(parameters) * sizeof(float); }

static void count_weights(const ac_trainer *trainer, ac_training_footprint *footprint) {
  double all = bytes_of(trainer->model->parameters), trained = bytes_of(trainer->freezing->trained);
  int slabs = 0;
  for (int i = 0; i < AC_SLABS; i++) slabs += trainer->optimizer->slabs[i] != NULL;
  footprint->weights = all + (slabs - 1) * trained;
  footprint->best = all;
  footprint->last = all + (slabs - 2) * trained; // gradients are not stored
}

bool ac_trainer_footprint(const ac_trainer *trainer, int64_t ranks, double capacity, ac_training_footprint *footprint) {
  const ac_model *model = trainer->model;
  const ac_layout *layout = model->layout;
  const ac_value *options = trainer->options, *unroll = ac_value_get(options, "unroll");
  *footprint = (ac_training_footprint){0};
  count_weights(trainer, footprint);

  int64_t samples = AC_MIN(ac_get_integer(options, "batch_size"), trainer->training->sequence->length) / ranks;
  int64_t calls = ac_unroll_at(unroll, trainer->steps - 1, trainer->steps); // which a resumed run reaches too
  double points = (double)ac_shape_count(layout->grid->shape),
         leads = model->processor ? (double)(calls * layout->outputs) : 1;
  double channels = (double)layout->inputs * layout->roles[AC_STATE].count + leads * layout->predicted.count;
  if (ac_get_boolean(options, "cache_latents"))
    footprint->latents = ac_latent_cache_bytes(model, trainer->data);
  else
    footprint->batch = (double)samples * points * channels * sizeof(float);
  if (!samples || ac_model_is_fitted(model)) return true;

  int64_t pieces = ac_get_integer(options, "accumulate"), piece = (samples + pieces - 1) / pieces;
  int64_t rows = piece * ac_get_integer(options, "members");
  bool recomputes = ac_get_boolean(options, "recompute");
  if (recomputes || ac_get_boolean(options, "pushforward")) calls = 1;
  double most = (double)rows * (double)calls * points * MOST_PER_POINT +
                (double)calls * (double)ac_parameters_count(model->parameters) * MOST_PER_PARAMETER;
  if (footprint->weights + footprint->batch + most <= capacity) return true;
  bool codes = model->autoencoder && !model->frozen && !recomputes && !ac_get_boolean(options, "pushforward");
  return (!model->processor || add_activations(run_processor, model, rows, calls, &footprint->activations)) &&
         (!codes || add_activations(run_autoencoder, model, piece, 1, &footprint->activations));
}
