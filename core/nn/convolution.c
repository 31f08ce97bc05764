#include "core/nn/convolution.h"

static void approach_identity(float *weight, int64_t inputs, int64_t outputs, int64_t taps) {
  for (int64_t row = 0; row < AC_MIN(inputs, outputs); row++, weight += inputs * taps) {
    for (int64_t i = 0; i < inputs * taps; i++) weight[i] *= 0.01f;
    weight[row * taps + taps / 2] += 1;
  }
}

ac_convolution ac_convolution_layer(ac_builder *builder, const char *name, ac_convolution_options options) {
  ac_convolution layer = {
      .stride = options.stride ? options.stride : 1, .periodic = options.periodic, .silu = options.silu};
  const char *weight_name = name ? ac_text("%s.weight", name) : NULL;
  if (!weight_name) builder->table = NULL;
  if (!builder->table) return layer;
  ac_shape kernel = {options.axes, {3, 3, 3}};
  int64_t taps = ac_shape_count(kernel);
  double bound = 1 / sqrt((double)(options.inputs * taps));

  // Drawn on the host, where it can be adjusted.
  ac_builder host = {ac_value_table(), builder->stream, ac_cpu()};
  ac_tensor *weight =
      ac_parameter_uniform(&host, weight_name, ac_shape_join(AC_SHAPE(options.outputs, options.inputs), kernel),
                           options.gain != 0 ? options.gain * bound : bound);
  if (weight && options.identity) approach_identity(weight->data, options.inputs, options.outputs, taps);
  layer.weight = ac_parameter(builder, weight_name, ac_detach(weight));
  layer.bias = ac_parameter_uniform(builder, ac_text("%s.bias", name), AC_SHAPE(options.outputs), bound);
  return layer;
}
