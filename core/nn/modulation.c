#include "core/nn/modulation.h"

// ac_linear, where `gain` scales the weight but not the bias.
static ac_layer damped_linear(ac_builder *builder, const char *name, ac_shape weight_shape, double gain) {
  ac_layer layer = ac_linear(builder, name, weight_shape, false, gain);
  if (builder->table)
    layer.bias = ac_parameter_uniform(builder, ac_text("%s.bias", name), AC_SHAPE(weight_shape.size[0]),
                                      1 / sqrt((double)weight_shape.size[1]));
  return layer;
}

// Two layers with a SiLU between them, for ac_dense(x, layers, 2): NAME.0 and NAME.2. `gain` scales the last weight.
static void build_mlp(ac_builder *builder, const char *name, ac_layer layers[2], const int64_t widths[3], double gain) {
  if (!name) builder->table = NULL;
  if (!builder->table) return;
  layers[0] = ac_linear(builder, ac_text("%s.0", name), AC_SHAPE(widths[1], widths[0]), true, 1);
  layers[0].activation = AC_FORMULA_silu;
  layers[1] = damped_linear(builder, ac_text("%s.2", name), AC_SHAPE(widths[2], widths[1]), gain);
}

ac_value *ac_modulation_suit(ac_value *options, const ac_task *task) {
  return ac_get_integer(task->stated, "noise") ? options : ac_set_integer(options, "embedding", task->cond ? 16 : 4);
}

ac_modulation ac_modulation_build(ac_builder *builder, const ac_processor *processor) {
  int64_t noise = processor->noise, cond = processor->cond;
  ac_modulation modulation = {.width = noise ? noise : ac_get_integer(processor->options, "embedding")};
  const int64_t widths[] = {cond, modulation.width, modulation.width};
  if (cond) build_mlp(builder, "global_cond_embedding", modulation.condition, widths, 1);
  return modulation;
}

ac_tensor *ac_modulation_vector(const ac_modulation *modulation, const ac_tensor *x, ac_context context) {
  if (!x) return NULL;
  if (!context.cond)
    return context.noise ? context.noise : ac_zeros(AC_SHAPE(1, modulation->width), x->dtype, x->device);
  ac_layer layers[] = {modulation->condition[0], modulation->condition[1]};
  layers[1].addend = context.noise;
  return ac_dense(context.cond, layers, 2);
}

ac_ada_zero ac_ada_zero_build(ac_builder *builder, const char *block, const ac_modulation *modulation,
                              int64_t channels) {
  ac_ada_zero ada_zero = {0};
  const int64_t widths[] = {modulation->width, modulation->width, 3 * channels};
  build_mlp(builder, block ? ac_text("%s.ada_zero", block) : NULL, ada_zero.layers, widths, 0.01);
  return ada_zero;
}

bool ac_ada_zero_steer(const ac_ada_zero *ada_zero, ac_tensor *e, ac_steering *steering) {
  ac_tensor *all = ac_dense(e, ada_zero->layers, 2);
  int64_t channels = all ? all->shape.size[1] / 3 : 0;
  *steering = (ac_steering){ac_slice(all, 1, 0, channels), ac_slice(all, 1, channels, channels),
                            ac_slice(all, 1, 2 * channels, channels)};
  return steering->scale && steering->shift && steering->gate;
}

ac_tensor *ac_sine_embedding(ac_tensor *x, int64_t features, double period) {
  if (!x) return NULL;
  if (features < 2 || features % 2)
    return ac_refuse("a sine embedding needs an even number of features, not %lld", (long long)features);
  ac_scope scope = ac_scope_enter();
  int64_t half = features / 2;
  ac_tensor *frequencies = ac_empty(AC_SHAPE(half), AC_FLOAT64, ac_cpu());
  for (int64_t j = 0; frequencies && j < half; j++)
    ((double *)frequencies->data)[j] = pow(period, -(double)j / (double)AC_MAX(half - 1, 1));
  frequencies = ac_to(ac_cast(frequencies, x->dtype == AC_FLOAT64 ? AC_FLOAT64 : AC_FLOAT32), x->device);
  ac_tensor *angles = ac_multiply(ac_reshape(x, ac_shape_join(x->shape, AC_SHAPE(1))), frequencies);
  return ac_scope_return(scope, ac_concat(AC_TENSORS(ac_sin(angles), ac_cos(angles)), -1));
}

bool ac_dropout_start(ac_processor *processor, double rate, int64_t rows, ac_context context, ac_dropout *dropout) {
  *dropout = (ac_dropout){.training = context.training};
  if (rate == 0 || !context.training) return true;
  ac_stream *streams = ac_array_new(rows, sizeof *streams);
  if (!streams) return false;
  ac_stream own = context.streams ? 0 : ac_stream_split(processor->stream, processor->draws++);
  for (int64_t row = 0; row < rows; row++)
    streams[row] = ac_stream_named(context.streams ? context.streams[row] : ac_stream_split(own, row), "dropout");
  dropout->rate = rate;
  dropout->streams = streams;
  return true;
}

// The number that a standard normal draw stays below with this probability, by bisection.
static double normal_quantile(double probability) {
  double low = -10, high = 10;
  while (high - low > 1e-9) {
    double middle = (low + high) / 2;
    *(erfc(-middle * M_SQRT1_2) / 2 < probability ? &low : &high) = middle;
  }
  return low;
}

ac_tensor *ac_dropout_apply(ac_dropout dropout, ac_tensor *x, int64_t layer) {
  if (!x || dropout.rate == 0) return x;
  ac_scope scope = ac_scope_enter();
  ac_stream *streams = ac_array_new(x->shape.size[0], sizeof *streams);
  for (int64_t row = 0; streams && row < x->shape.size[0]; row++)
    streams[row] = ac_stream_split(dropout.streams[row], layer);
  ac_tensor *draws = streams ? ac_normal_rows(streams, x->shape, x->device) : NULL;
  ac_tensor *kept = ac_greater_number(draws, normal_quantile(dropout.rate));
  return ac_scope_return(scope, ac_multiply_number(ac_multiply(x, kept), 1 / (1 - dropout.rate)));
}
