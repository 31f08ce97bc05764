// The Fourier neural operator, in one to three dimensions. With noise = cond = 0 it is neuraloperator 2.0's FNO:
//
//   h = lifting(x, grid coordinates)
//   for each layer:  u = gelu(spectral(h) + bias + skip(h));  h = gelu(mlp(u) + gate * h)
//   y = projection(h)
//
// The last layer leaves out both of those gelus. Noise and cond, joined, give each layer a scale and a shift per
// channel, which act on u before its gelu. An activation, a norm, a stabilizer and padding go where neuraloperator has
// them: see run_general_layer.
#include <string.h>

#include "core/base/log.h"
#include "core/nn/neuralop.h"
#include "core/nn/processor.h"
#include "core/nn/spectral.h"

#define TRANSFORMS "auto", "matrix", "fft" // in the order of ac_transform

static const ac_option options[] = {
    {.name = "modes",
     .type = AC_OPTION_INTEGER,
     .help = "Fourier modes kept along each space axis, both signs together",
     .list = true,
     AC_RANGE(1, 65536)},
    {.name = "width", .type = AC_OPTION_INTEGER, .fallback = "64", .help = "hidden channels", AC_RANGE(2, 16384)},
    {.name = "layers", .type = AC_OPTION_INTEGER, .fallback = "4", .help = "Fourier layers", AC_RANGE(1, 1024)},
    {.name = "transform",
     .affects = AC_AFFECTS_LEARNING,
     .type = AC_OPTION_STRING,
     .fallback = "\"auto\"",
     .help = "how modes are computed; auto takes the cheaper",
     AC_CHOICES(TRANSFORMS)},
    {.name = "frequency_shift",
     .type = AC_OPTION_BOOLEAN,
     .help = "lower the frequencies along odd axes but the last, as neuraloperator 2.0 does"},
    {.name = "activation",
     .type = AC_OPTION_STRING,
     .help = "by default gelu, which is the fastest",
     AC_CHOICES("gelu", "relu", "silu", "tanh")},
    {.name = "norm",
     .type = AC_OPTION_STRING,
     .help = "normalises twice in each layer: each channel over the grid, or all as one group",
     AC_CHOICES("none", "instance", "group")},
    {.name = "stabilizer",
     .type = AC_OPTION_STRING,
     .help = "acts before each spectral convolution",
     AC_CHOICES("none", "tanh")},
    {.name = "domain_padding",
     .type = AC_OPTION_NUMBER,
     .help = "zeros beyond both ends of each axis, as a share of its length",
     .list = true,
     AC_RANGE(0, 4)},
    {.name = "metadata",
     .type = AC_OPTION_BOOLEAN,
     .help = "false ignores what a file of weights says that neuraloperator built it with"},
    AC_PROCESSOR_OPTIONS,
    {0},
};

typedef struct {
  ac_tensor *spectral_weight;
  ac_layer layers[3]; // skip, then the channel MLP's two
  ac_layer scale, shift;
  struct {
    ac_tensor *weight, *bias;
  } norms[2]; // of a group norm
} fno_layer;

typedef struct {
  ac_processor base;
  ac_shape modes;
  ac_transform transform;
  ac_layer lifting[2], projection[2];
  fno_layer *layers;
  int layer_count;
  bool may_need_shift; // its weights came from a file, and nobody has said so yet
  // For the grid that was last seen; the weights fit any.
  ac_spectral_plan *plan;
  ac_tensor *coordinates; // [*grid, axes]
  ac_formula activation;
  int64_t norm_groups; // or 0
  bool stabilizes;
  double padding[AC_MAX_SPACE];
} fno;

static void destroy(void *object) {
  fno *net = object;
  ac_release(net->plan);
  ac_release(net->coordinates);
}

static void make_mlp(ac_builder *builder, const char *name, ac_layer layers[2], int64_t in, int64_t hidden,
                     int64_t out) {
  if (!name) builder->table = NULL;
  if (!builder->table) return;
  layers[0] = ac_linear(builder, ac_text("%s.fcs.0", name), AC_SHAPE(hidden, in, 1), true, 1);
  layers[0].activation = AC_FORMULA_gelu;
  layers[1] = ac_linear(builder, ac_text("%s.fcs.1", name), AC_SHAPE(out, hidden, 1), true, 1);
}

static void make_layer(fno *net, ac_builder *builder, int index, int64_t width) {
  fno_layer *layer = &net->layers[index];
  ac_layer *layers = layer->layers;
  ac_shape ones = {net->modes.ndim, {1, 1, 1}};
  layer->spectral_weight =
      ac_spectral_weight(builder, ac_text("fno_blocks.convs.%d.weight.tensor", index), width, net->modes);
  layers[0] = ac_linear(builder, ac_text("fno_blocks.fno_skips.%d.conv", index), AC_SHAPE(width, width, 1), false, 1);
  layers[0].bias = ac_parameter_normal(builder, ac_text("fno_blocks.convs.%d.bias", index),
                                       ac_shape_join(AC_SHAPE(width), ones), 1 / sqrt((double)width));
  int64_t half = (int64_t)nearbyint((double)width / 2); // ties to even, as Python rounds
  make_mlp(builder, ac_text("fno_blocks.channel_mlp.%d", index), layers + 1, width, half, width);
  layers[2].gate = ac_parameter(builder, ac_text("fno_blocks.channel_mlp_skips.%d.weight", index),
                                ac_full(ac_shape_join(AC_SHAPE(1, width), ones), 1, AC_FLOAT32, ac_cpu()));
  if (index < net->layer_count - 1) layers[0].activation = layers[2].activation = AC_FORMULA_gelu;

  for (int i = 0; net->norm_groups == 1 && i < AC_COUNT(layer->norms); i++) {
    layer->norms[i].weight = ac_parameter(builder, ac_text("fno_blocks.norm.%d.weight", 2 * index + i),
                                          ac_full(AC_SHAPE(width), 1, AC_FLOAT32, ac_cpu()));
    layer->norms[i].bias = ac_parameter(builder, ac_text("fno_blocks.norm.%d.bias", 2 * index + i),
                                        ac_zeros(AC_SHAPE(width), AC_FLOAT32, ac_cpu()));
  }

  // Members start a little apart: enough for a CRPS loss to have a slope, too little to drown the signal.
  const double gain = 0.1;
  ac_shape steering = AC_SHAPE(width, net->base.noise + net->base.cond);
  if (!steering.size[1]) return;
  layer->scale = ac_linear(builder, ac_text("fno_blocks.scales.%d", index), steering, false, gain);
  layer->shift = ac_linear(builder, ac_text("fno_blocks.shifts.%d", index), steering, false, gain);
}

static bool chooses(const ac_value *given, const char *key, const char *choice) {
  return ac_get_string(given, key) && strcmp(ac_get_string(given, key), choice) == 0;
}

static bool take_variant(fno *net, int axes) {
  const ac_value *given = net->base.options, *padding = ac_value_get(given, "domain_padding");
  net->activation = AC_FORMULA_gelu;
  if (chooses(given, "activation", "relu")) net->activation = AC_FORMULA_relu;
  if (chooses(given, "activation", "silu")) net->activation = AC_FORMULA_silu;
  if (chooses(given, "activation", "tanh")) net->activation = AC_FORMULA_tanh;
  if (chooses(given, "norm", "instance")) net->norm_groups = ac_get_integer(given, "width");
  if (chooses(given, "norm", "group")) net->norm_groups = 1;
  net->stabilizes = chooses(given, "stabilizer", "tanh");
  if (padding && padding->count != 1 && padding->count != axes)
    return ac_refuse("processor.domain_padding: expected one number, or one for each of %d axes; got %s", axes,
                     ac_value_describe(padding));
  for (int axis = 0; padding && axis < axes; axis++) net->padding[axis] = padding->items[axis % padding->count]->number;
  return true;
}

// Ties go to even, as Python rounds.
static int64_t margin(const fno *net, ac_shape grid, int axis) {
  return (int64_t)nearbyint(net->padding[axis] * (double)grid.size[axis]);
}

static ac_shape padded_grid(const fno *net, ac_shape grid) {
  ac_shape padded = grid;
  for (int axis = 0; axis < grid.ndim; axis++) padded.size[axis] += 2 * margin(net, grid, axis);
  return padded;
}

static bool build(ac_processor *processor, ac_builder *builder) {
  fno *net = (fno *)processor;
  const ac_value *modes = ac_value_get(processor->options, "modes");
  int rank = processor->grid.ndim;
  if (!modes) return ac_refuse("processor.modes: missing; give one number for each space axis, as in { 16, 16 }");
  if (rank && !ac_modes_check(modes, processor->grid, "processor.modes")) return false;
  if (modes->count < 1 || modes->count > 3)
    return ac_refuse("processor.modes: expected one number for each of 1 to 3 axes, got %s", ac_value_describe(modes));
  if (!take_variant(net, modes->count)) return false;
  for (int i = 0; i < modes->count; i++) net->modes.size[net->modes.ndim++] = modes->items[i]->integer;
  static const char *const transforms[] = {TRANSFORMS};
  net->transform = (ac_transform)ac_names_find(AC_NAMES(transforms, AC_COUNT(transforms)),
                                               ac_get_string(processor->options, "transform"));

  int64_t width = ac_get_integer(processor->options, "width");
  net->layer_count = (int)ac_get_integer(processor->options, "layers");
  if (!(net->layers = ac_hold(net, ac_array_new(net->layer_count, sizeof *net->layers)))) return false;
  make_mlp(builder, "lifting", net->lifting, processor->in_channels + modes->count, 2 * width, width);
  for (int i = 0; i < net->layer_count; i++) {
    if (!ac_may_continue("building the model")) return false;
    make_layer(net, builder, i, width);
  }
  make_mlp(builder, "projection", net->projection, width, 2 * width, processor->out_channels);
  ac_mark_outer(net->lifting[0].weight);
  ac_mark_outer(net->projection[1].weight);
  return builder->table;
}

// Along each axis, n / N: from 0 up to, but not reaching, 1.
static ac_tensor *make_coordinates(ac_shape grid, ac_dtype dtype, ac_device *device) {
  ac_tensor *coordinates = ac_empty(ac_shape_join(grid, AC_SHAPE(grid.ndim)), AC_FLOAT64, ac_cpu());
  for (int64_t point = 0, points = coordinates ? ac_shape_count(grid) : 0; point < points; point++)
    for (int64_t axis = grid.ndim - 1, rest = point; axis >= 0; rest /= grid.size[axis--])
      ((double *)coordinates->data)[point * grid.ndim + axis] =
          (double)(rest % grid.size[axis]) / (double)grid.size[axis];
  return ac_to(ac_cast(coordinates, dtype), device);
}

static void warn_of_shift(fno *net, ac_shape grid) {
  for (int axis = 0; net->may_need_shift && axis < grid.ndim - 1; axis++) {
    if (grid.size[axis] % 2 == 0 || grid.size[axis] == 1) continue;
    ac_log("warning: the grid %s is odd along axis %d, where neuraloperator 2.0 shifts every frequency by one. Set "
           "processor.frequency_shift = true if it trained these weights on such a grid, or else false",
           ac_shape_text(grid), axis + 1);
    net->may_need_shift = false;
  }
}

static void loaded(ac_processor *processor) {
  ((fno *)processor)->may_need_shift = !ac_value_get(processor->options, "frequency_shift");
  warn_of_shift((fno *)processor, processor->grid);
}

static bool prepare_grid(fno *net, ac_shape grid, ac_dtype dtype) {
  if (net->plan && ac_shape_equal(ac_shape_part(net->coordinates->shape, 0, grid.ndim), grid) &&
      net->plan->dtype == dtype)
    return true;
  ac_tensor *coordinates = make_coordinates(grid, dtype, net->base.device);
  ac_spectral_plan *plan =
      ac_spectral_plan_new(padded_grid(net, grid), net->modes, net->transform,
                           ac_get_boolean(net->base.options, "frequency_shift"), dtype, net->base.device);
  return coordinates && plan && ac_assign(&net->coordinates, coordinates) && ac_assign(&net->plan, plan);
}

static bool steer(ac_layer *steered, const fno_layer *layer, ac_tensor *steering) {
  if (!steering) return true;
  steered->scale = ac_dense(steering, &layer->scale, 1);
  steered->shift = ac_dense(steering, &layer->shift, 1);
  return steered->scale && steered->shift;
}

static ac_tensor *apply_norm(const fno *net, const fno_layer *layer, int which, ac_tensor *x) {
  if (!net->norm_groups) return x;
  ac_tensor *weight = layer->norms[which].weight, *scale = weight ? ac_subtract_number(weight, 1) : NULL;
  if (weight && !scale) return NULL;
  return ac_norm_apply(x, AC_GROUP_NORM(net->norm_groups), scale, layer->norms[which].bias);
}

// The layer op by op, for the options that the fused one lacks. The channel MLP keeps its gelu.
//   u = activation(norm(spectral(stabilizer(h)) + bias) + skip(h));  h = activation(norm(mlp(u) + gate * h))
static ac_tensor *run_general_layer(const fno *net, const fno_layer *layer, ac_tensor *h, ac_tensor *steering) {
  if (!h) return NULL;
  bool activates = layer->layers[0].activation != AC_NO_FORMULA;
  ac_tensor *skip_weight = layer->layers[0].weight;
  ac_layer spectral = {.weight = ac_zeros(skip_weight->shape, skip_weight->dtype, h->device),
                       .bias = layer->layers[0].bias};
  if (!spectral.weight) return NULL;
  if (!ac_spectral_convolve(net->plan, net->stabilizes ? ac_tanh(h) : h, layer->spectral_weight, &spectral))
    return NULL;
  ac_layer skip = {.weight = skip_weight, .addend = apply_norm(net, layer, 0, ac_dense(h, &spectral, 1))};
  if (!skip.addend || !steer(&skip, layer, steering)) return NULL;
  ac_tensor *u = ac_dense(h, &skip, 1);
  if (activates) u = ac_pointwise(net->activation, u, NULL);
  ac_layer mlp[] = {layer->layers[1], {.weight = layer->layers[2].weight, .bias = layer->layers[2].bias}};
  ac_tensor *gated = ac_multiply(h, ac_reshape(layer->layers[2].gate, AC_SHAPE(-1)));
  ac_tensor *out = apply_norm(net, layer, 1, ac_add(ac_dense(u, mlp, AC_COUNT(mlp)), gated));
  return activates ? ac_pointwise(net->activation, out, NULL) : out;
}

static ac_tensor *run_mlp(const fno *net, const ac_layer layers[2], ac_tensor *x) {
  if (net->activation == AC_FORMULA_gelu) return ac_dense(x, layers, 2);
  ac_layer first = {.weight = layers[0].weight, .bias = layers[0].bias};
  return ac_dense(ac_pointwise(net->activation, ac_dense(x, &first, 1), NULL), &layers[1], 1);
}

static ac_tensor *pad(const fno *net, ac_tensor *h, ac_shape grid) {
  for (int axis = 0; h && axis < grid.ndim; axis++) {
    if (!margin(net, grid, axis)) continue;
    ac_shape strip = ac_shape_splice(h->shape, axis + 1, axis + 2, AC_SHAPE(margin(net, grid, axis)));
    ac_tensor *zeros = ac_zeros(strip, h->dtype, h->device);
    h = ac_concat(AC_TENSORS(zeros, h, zeros), axis + 1);
  }
  return h;
}

static ac_tensor *unpad(const fno *net, ac_tensor *h, ac_shape grid) {
  for (int axis = 0; axis < grid.ndim; axis++)
    if (margin(net, grid, axis)) h = ac_slice(h, axis + 1, margin(net, grid, axis), grid.size[axis]);
  return h;
}

static ac_tensor *run_layer(const fno *net, const fno_layer *layer, ac_tensor *h, ac_tensor *steering) {
  if (net->activation != AC_FORMULA_gelu || net->norm_groups || net->stabilizes)
    return run_general_layer(net, layer, h, steering);
  ac_layer layers[] = {layer->layers[0], layer->layers[1], layer->layers[2]};
  if (!ac_spectral_convolve(net->plan, h, layer->spectral_weight, &layers[0])) return NULL;
  if (!steer(&layers[0], layer, steering)) return NULL;
  return ac_dense(h, layers, AC_COUNT(layers));
}

static ac_tensor *map(ac_processor *processor, ac_tensor *x, ac_context context) {
  fno *net = (fno *)processor;
  ac_shape grid = ac_shape_part(x->shape, 1, x->shape.ndim - 1);
  if (grid.ndim != net->modes.ndim)
    return ac_refuse("map: this FNO has %d space axes, but its input is %s", net->modes.ndim, ac_shape_text(x->shape));
  warn_of_shift(net, grid);
  if (!prepare_grid(net, grid, ac_dtype_real(x->dtype))) return NULL;
  ac_tensor *steering = context.noise ? context.noise : context.cond;
  if (context.noise && context.cond && !(steering = ac_concat(AC_TENSORS(context.noise, context.cond), 1))) return NULL;

  ac_scope scope = ac_scope_enter();
  ac_tensor *coordinates =
      ac_broadcast_to(net->coordinates, ac_shape_join(AC_SHAPE(x->shape.size[0]), net->coordinates->shape));
  ac_tensor *h = pad(net, run_mlp(net, net->lifting, ac_concat(AC_TENSORS(x, coordinates), -1)), grid);
  // Leaving the scope after each layer frees its input and its temporaries, unless the tape needs them.
  for (int i = 0; i < net->layer_count; i++) h = ac_scope_return(scope, run_layer(net, &net->layers[i], h, steering));
  return run_mlp(net, net->projection, unpad(net, h, grid));
}

// The weights grow with the product of the modes, so more axes get fewer each.
static ac_value *suit(const ac_task *task) {
  int64_t most = task->grid.ndim == 1 ? 32 : task->grid.ndim == 2 ? 16 : 8;
  ac_value *modes = ac_value_list();
  for (int axis = 0; axis < task->grid.ndim; axis++)
    modes = ac_value_append(modes, ac_value_integer(AC_MIN(task->grid.size[axis], most)));
  return ac_set_integer(ac_value_set(ac_value_table(), "modes", modes), "width", ac_task_width(task, 32));
}

static const ac_processor_type fno_type = {.component = {.name = "fno",
                                                         .kind = "processor",
                                                         .help = "Fourier neural operator, in 1, 2 or 3 dimensions",
                                                         .options = options},
                                           .bytes = sizeof(fno),
                                           .any_resolution = true,
                                           .destroy = destroy,
                                           .build = build,
                                           .map = map,
                                           .loaded = loaded,
                                           .suit = suit,
                                           .implied = ac_neuralop_options};
AC_REGISTER(fno_type)
