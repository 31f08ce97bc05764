// One call of a model: from a window of states, through the processor, to the next states.
#include "core/model/model.h"

const ac_option ac_input_noise_options[] = {
    {.name = "type",
     .type = AC_OPTION_STRING,
     .help = "add it to the normalised inputs or their latents, or give it as more channels",
     .required = true,
     AC_CHOICES("additive", "concat")},
    {.name = "std", .type = AC_OPTION_NUMBER, .fallback = "1", .help = "its standard deviation", AC_POSITIVE},
    {.name = "channels",
     .type = AC_OPTION_INTEGER,
     .help = "channels of noise in each input frame, for concat; by default 1",
     AC_RANGE(1, 4096)},
    {0},
};

const ac_value *ac_input_noise_check(const ac_value *value, const char *path) {
  if (value->kind == AC_STRING && !(value = ac_value_set(ac_value_table(), "type", value))) return NULL;
  ac_value *checked = ac_options_check(ac_input_noise_options, value, path);
  if (!checked) return NULL;
  bool joins = strcmp(ac_get_string(checked, "type"), "concat") == 0, given = ac_value_get(checked, "channels");
  if (given && !joins) return ac_refuse("%s.channels: additive noise has the state's channels; remove this key", path);
  return joins && !given ? ac_value_set(checked, "channels", ac_value_integer(1)) : checked;
}

static ac_tensor *with_noise(const ac_model *model, ac_tensor *states, const ac_stream *streams) {
  const ac_value *options = ac_value_get(model->architecture, "input_noise");
  if (!options) return states;
  ac_shape shape = states->shape;
  int64_t channels = ac_get_integer(options, "channels");
  if (channels) shape.size[shape.ndim - 1] = channels;
  ac_stream *own = ac_array_new(shape.size[0], sizeof *own);
  if (!own) return NULL;
  for (int64_t row = 0; row < shape.size[0]; row++) own[row] = ac_stream_named(streams[row], "input");
  ac_tensor *noise = ac_multiply_number(ac_normal_rows(own, shape, model->device), ac_get_number(options, "std"));
  return channels ? ac_concat(AC_TENSORS(states, noise), -1) : ac_add(states, noise);
}

static ac_tensor *folded(const ac_model *model, ac_tensor *x) {
  return model->encoder->keeps_time ? ac_fold_time(x, AC_CHANNEL_FASTEST) : x;
}

// Sets the example's input and context, and returns what they came from.
static const ac_encoded_batch *pose(ac_model *model, const ac_batch *window, const ac_stream *streams,
                                    ac_example *example) {
  const ac_processor *processor = model->processor;
  if (!processor) return ac_refuse("this model is an autoencoder, with no processor; give it as encoder.weights");
  if (ac_value_get(model->architecture, "input_noise")) {
    ac_batch noisy = *window;
    if (!(noisy.input_fields = with_noise(model, window->input_fields, streams))) return NULL;
    window = ac_batch_new(noisy);
  }
  const ac_encoded_batch *encoded = ac_encoder_encode(model->encoder, window);
  if (!encoded) return NULL;
  ac_tensor *x = folded(model, encoded->encoded_inputs);
  ac_tensor *forcings = ac_table_tensor(encoded->encoded_info, "forcing_fields");
  if (model->encoder->keeps_time && forcings) x = ac_concat(AC_TENSORS(x, folded(model, forcings)), -1);
  *example =
      (ac_example){.x = x, .context = {.cond = processor->cond ? encoded->global_cond : NULL, .streams = streams}};
  ac_shape noise = AC_SHAPE(encoded->record.shape.size[0], processor->noise);
  if (processor->noise && !(example->context.noise = ac_normal_rows(streams, noise, model->device))) return NULL;
  return x ? encoded : NULL;
}

// What a residual model's output is added to.
ac_tensor *ac_model_last_state(const ac_model *model, const ac_batch *window) {
  ac_tensor *last = ac_slice(window->input_fields, 1, model->layout->inputs - 1, 1);
  int64_t diagnostics = model->autoencoder ? 0 : model->layout->roles[AC_DIAGNOSTICS].count;
  if (!last || !diagnostics) return last;
  ac_shape rest = ac_shape_splice(last->shape, last->shape.ndim - 1, last->shape.ndim, AC_SHAPE(diagnostics));
  return ac_concat(AC_TENSORS(last, ac_zeros(rest, AC_FLOAT32, model->device)), -1);
}

ac_scaling ac_model_output_scaling(const ac_model *model) {
  return model->autoencoder ? model->normalization->latent_output : model->normalization->output;
}

typedef struct {
  ac_model *model;
  const ac_batch *window;
  const ac_stream *streams;
  bool training;
} call;

static ac_tensor *step_rows(const void *context, int64_t first, int64_t count) {
  const call *c = context;
  ac_model *model = c->model;
  const ac_batch *window = count == ac_batch_size(c->window) ? c->window : ac_batch_slice(c->window, first, count);
  ac_example example;
  if (!window || !pose(model, window, c->streams + first, &example)) return NULL;
  example.context.training = c->training;
  ac_tensor *y = ac_processor_map(model->processor, example.x, example.context);
  if (model->encoder->keeps_time)
    y = ac_unfold_time(y, model->processor->out_channels / model->layout->outputs, AC_CHANNEL_FASTEST);
  y = ac_denormalize(ac_encoder_decode(model->encoder, y), ac_model_output_scaling(model));
  return y && model->residual ? ac_add(y, ac_model_last_state(model, window)) : y;
}

int64_t ac_model_points_per_group(const ac_model *model) { return model->device == ac_cpu() ? 1 << 16 : 1 << 22; }

ac_tensor *ac_model_in_groups(const ac_model *model, int64_t rows, int64_t points,
                              ac_tensor *(*run)(const void *context, int64_t first, int64_t count),
                              const void *context) {
  int64_t most = ac_tape_enabled() ? rows : AC_MAX(1, ac_model_points_per_group(model) / points);
  int groups = (int)((rows + most - 1) / most);
  ac_scope scope = ac_scope_enter();
  ac_tensor **parts = ac_array_new(groups, sizeof(ac_tensor *));
  for (int i = 0; parts && i < groups; i++) {
    ac_scope inner = ac_scope_enter();
    int64_t first = i * rows / groups;
    if (!(parts[i] = ac_scope_return(inner, run(context, first, (i + 1) * rows / groups - first)))) break;
  }
  return ac_scope_return(scope, ac_concat(parts, groups, 0));
}

ac_tensor *ac_model_step(ac_model *model, const ac_batch *window, const ac_stream *streams, bool training) {
  if (!model || !window || !streams) return NULL;
  call whole = {.model = model, .window = window, .streams = streams, .training = training};
  return ac_model_in_groups(model, ac_batch_size(window), ac_shape_count(ac_batch_grid(window)), step_rows, &whole);
}

bool ac_model_example(ac_model *model, const ac_batch *window, const ac_stream *streams, ac_tensor *weights,
                      ac_example *example) {
  if (!model || !window || !streams) return false;
  ac_batch posed = *window;
  ac_scaling scaling = ac_model_output_scaling(model);
  if (model->residual) posed.output_fields = ac_subtract(posed.output_fields, ac_model_last_state(model, window));
  if (!(posed.output_fields = ac_divide(ac_subtract(posed.output_fields, scaling.mean), scaling.std))) return false;
  // A missing target is 0, like the state, however that is scaled.
  if (weights && !(posed.output_fields = ac_multiply(posed.output_fields, ac_greater_number(weights, 0)))) return false;
  const ac_batch *batch = ac_batch_new(posed);
  const ac_encoded_batch *encoded = batch ? pose(model, batch, streams, example) : NULL;
  if (!encoded || !(example->y = folded(model, encoded->encoded_output_fields))) return false;
  if (!weights || !model->encoder->only_rearranges) return true;
  posed.output_fields = weights;
  return (encoded = ac_encoder_encode(model->encoder, ac_batch_new(posed))) &&
         (example->weights = folded(model, encoded->encoded_output_fields));
}
