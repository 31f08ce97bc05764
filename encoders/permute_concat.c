// Folds the input frames into channels. Constants join the state's channels first, and so appear once per frame, as in
// upstream autocast; forcings, of the input and output frames, come last.
#include "core/nn/encoder.h"

static const ac_option options[] = {
    {.name = "with_constants",
     .type = AC_OPTION_BOOLEAN,
     .fallback = "true",
     .help = "give constant fields and scalars as channels"},
    {.name = "order",
     .type = AC_OPTION_STRING,
     .fallback = "\"c t\"",
     .help = "order of the folded channels; the second letter varies fastest",
     AC_CHOICES("c t", "t c")},
    {0},
};

static ac_fold_order order_of(const ac_encoder *encoder) {
  return strcmp(ac_get_string(encoder->options, "order"), "c t") == 0 ? AC_TIME_FASTEST : AC_CHANNEL_FASTEST;
}

static bool build(ac_encoder *encoder, ac_builder *builder) {
  (void)builder;
  ac_frame_shapes shapes = encoder->shapes;
  encoder->only_rearranges = true;
  encoder->uses_constants = ac_get_boolean(encoder->options, "with_constants");
  int64_t per_frame = shapes.state + (encoder->uses_constants ? shapes.constants + shapes.scalars : 0);
  encoder->in_channels = per_frame * shapes.inputs + shapes.forcings * (shapes.inputs + shapes.outputs);
  encoder->out_channels = shapes.predicted * shapes.outputs;
  return true;
}

// Spreads [batch, ..., channel] over the axes that `frames` has and it lacks.
static ac_tensor *spread_like(ac_tensor *constants, const ac_tensor *frames) {
  ac_shape ones = {frames->shape.ndim - constants->shape.ndim, {1, 1, 1, 1}}, shape = frames->shape;
  shape.size[shape.ndim - 1] = constants->shape.size[constants->shape.ndim - 1];
  return ac_broadcast_to(ac_reshape_axes(constants, 1, 1, ones), shape);
}

static bool encode(ac_encoder *encoder, const ac_batch *batch, ac_encoded_batch *encoded) {
  ac_tensor *parts[3] = {batch->input_fields};
  int count = 1;
  if (encoder->uses_constants && batch->constant_fields) parts[count++] = spread_like(batch->constant_fields, parts[0]);
  if (encoder->uses_constants && batch->constant_scalars)
    parts[count++] = spread_like(batch->constant_scalars, parts[0]);
  ac_fold_order order = order_of(encoder);
  ac_tensor *inputs = ac_fold_time(ac_concat(parts, count, -1), order);
  if (batch->forcing_fields) inputs = ac_concat(AC_TENSORS(inputs, ac_fold_time(batch->forcing_fields, order)), -1);
  encoded->encoded_inputs = inputs;
  encoded->encoded_output_fields = ac_fold_time(batch->output_fields, order);
  return true;
}

static ac_tensor *decode(ac_encoder *encoder, ac_tensor *latent) {
  return ac_unfold_time(latent, encoder->shapes.predicted, order_of(encoder));
}

static const ac_encoder_type permute_concat = {
    .component = {.name = "permute_concat",
                  .kind = "encoder",
                  .help = "folds frames, constants and forcings into channels",
                  .options = options},
    .bytes = sizeof(ac_encoder),
    .any_resolution = true,
    .build = build,
    .encode = encode,
    .decode = decode};
AC_REGISTER(permute_concat)
