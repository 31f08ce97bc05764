// Passes frames on unchanged, time axis included. Constant fields are dropped.
#include "core/nn/encoder.h"

static bool build(ac_encoder *encoder, ac_builder *builder) {
  (void)builder;
  ac_frame_shapes shapes = encoder->shapes;
  encoder->keeps_time = encoder->only_rearranges = true;
  encoder->in_channels = shapes.state * shapes.inputs + shapes.forcings * (shapes.inputs + shapes.outputs);
  encoder->out_channels = shapes.predicted * shapes.outputs;
  return true;
}

static bool encode(ac_encoder *encoder, const ac_batch *batch, ac_encoded_batch *encoded) {
  (void)encoder;
  encoded->encoded_inputs = batch->input_fields;
  encoded->encoded_output_fields = batch->output_fields;
  if (!batch->forcing_fields) return true;
  encoded->encoded_info = ac_table_put(ac_value_table(), "forcing_fields", batch->forcing_fields);
  return encoded->encoded_info;
}

static ac_tensor *decode(ac_encoder *encoder, ac_tensor *latent) {
  (void)encoder;
  return latent;
}

static const ac_encoder_type identity = {
    .component = {.name = "identity", .kind = "encoder", .help = "passes frames on unchanged; drops constant fields"},
    .bytes = sizeof(ac_encoder),
    .any_resolution = true,
    .build = build,
    .encode = encode,
    .decode = decode};
AC_REGISTER(identity)
