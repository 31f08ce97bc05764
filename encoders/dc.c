// The deep-compression autoencoder, in one to three dimensions. It codes each frame on its own, through levels that
// each halve the grid:
//
//   encoder: stem(patch(x));  for each level: down, unless it is the first; blocks;  saturate(head(h))
//   decoder: stem(z);  for each level, coarsest first: blocks; up, unless it is the last;  unpatch(head(h))
//   block:   h + conv(silu(conv(norm(h))))
//
// A variational one turns the encoder's output into a mean, which is the latent, and a log variance for training.
#include "core/base/log.h"
#include "core/nn/convolution.h"
#include "core/nn/encoder.h"
#include "core/nn/patches.h"
#include "core/nn/periodic.h"

enum { MOST_LEVELS = 8, MOST_GROUPS = 16 };
typedef enum { UNSATURATED, SOFTCLIP2, SOFTCLIP, TANH, ARCSINH, RMSNORM } saturation;
static const char *const saturations[] = {"none", "softclip2", "softclip", "tanh", "arcsinh", "rmsnorm", NULL};

static const ac_option options[] = {
    {.name = "latent",
     .type = AC_OPTION_INTEGER,
     .help = "channels of the latent",
     .required = true,
     AC_RANGE(1, 16384)},
    {.name = "widths",
     .type = AC_OPTION_INTEGER,
     .fallback = "[64, 128, 256]",
     .help = "channels of each level, finest first; each halves the grid",
     .list = true,
     AC_RANGE(2, 16384)},
    {.name = "decoder_widths",
     .type = AC_OPTION_INTEGER,
     .help = "the decoder's, finest first, if they differ",
     .list = true,
     AC_RANGE(2, 16384)},
    {.name = "blocks",
     .type = AC_OPTION_INTEGER,
     .fallback = "[3]",
     .help = "residual blocks of each level; one number serves all",
     .list = true,
     AC_RANGE(0, 256)},
    AC_PERIODIC_OPTION("the axes to wrap round; the others are padded with zeros"),
    {.name = "pixel_shuffle",
     .type = AC_OPTION_BOOLEAN,
     .fallback = "true",
     .help = "change level by trading points for channels, rather than by a stride"},
    {.name = "patch_size",
     .type = AC_OPTION_INTEGER,
     .fallback = "1",
     .help = "points along each axis that become one before the first level",
     AC_RANGE(1, 64)},
    {.name = "ffn_factor",
     .type = AC_OPTION_INTEGER,
     .fallback = "1",
     .help = "a block's hidden channels, as a multiple of its width",
     AC_RANGE(1, 64)},
    {.name = "ffn_out_scale",
     .type = AC_OPTION_NUMBER,
     .fallback = "1",
     .help = "scales the initial weight of each block's last layer",
     AC_POSITIVE},
    {.name = "norm",
     .type = AC_OPTION_STRING,
     .fallback = "\"layer\"",
     .help = "normalise each point, or groups of channels over the grid",
     AC_CHOICES("layer", "group")},
    {.name = "saturation",
     .type = AC_OPTION_STRING,
     .fallback = "\"none\"",
     .help = "limits the size of the latent",
     .choices = saturations},
    {.name = "variational",
     .type = AC_OPTION_BOOLEAN,
     .fallback = "false",
     .help = "train with drawn latents, and a penalty that keeps them near normal"},
    {.name = "beta",
     .affects = AC_AFFECTS_LEARNING,
     .type = AC_OPTION_NUMBER,
     .help = "the weight of that penalty, which is summed over a latent frame; by default 1",
     AC_AT_LEAST(0)},
    AC_AUTOENCODER_OPTIONS,
    AC_LEARNED_AUTOENCODER_OPTIONS,
    {0},
};

// What a layer does around its convolution.
typedef enum { PLAIN, BLOCK, PATCH_FIRST, UPSAMPLE_FIRST, UNPATCH_AFTER } layer_kind;

typedef struct {
  layer_kind kind;
  ac_convolution first, second; // only a block has the second, and a norm
  ac_norm norm;
  ac_tensor *norm_weight, *norm_bias;
} layer;

typedef struct {
  layer *layers;
  int count;
} chain;

typedef struct {
  ac_encoder base;
  chain descent, ascent;
  ac_layer mean, log_variance; // empty unless it is variational
  int levels;
  int64_t patch, coarsening;
  unsigned periodic;
  bool shuffles;
  saturation saturation;
} dc;

// A chain while it is built. Its layers are named by level, and by place within that.
typedef struct {
  dc *net;
  ac_builder *builder;
  chain *chain;
  const char *name;
  int level, place;
  int64_t channels; // of the latest layer's output
} draft;

static int64_t of_level(const ac_value *list, int level) { return list->items[list->count == 1 ? 0 : level]->integer; }

static int64_t volume(const dc *net, int64_t side) {
  return ac_shape_count((ac_shape){net->base.shapes.grid.ndim, {side, side, side}});
}

// Takes the outputs, and any stride, activation and initialisation, from `wanted`.
static ac_convolution make_convolution(draft *d, const char *suffix, ac_convolution_options wanted) {
  wanted.axes = d->net->base.shapes.grid.ndim;
  wanted.periodic = d->net->periodic;
  wanted.inputs = d->channels;
  d->channels = wanted.outputs;
  return ac_convolution_layer(d->builder, ac_text("%s.%d.%d%s", d->name, d->level, d->place, suffix), wanted);
}

static void append(draft *d, layer made) {
  d->chain->layers[d->chain->count++] = made;
  d->place++;
}

static void add_plain(draft *d, int64_t outputs) {
  append(d, (layer){.kind = PLAIN, .first = make_convolution(d, "", (ac_convolution_options){.outputs = outputs})});
}

// A layer that starts by passing on as many channels as it can.
static void add_identity(draft *d, layer_kind kind, const char *suffix, int64_t outputs, int stride) {
  ac_convolution_options wanted = {.outputs = outputs, .stride = stride, .identity = true};
  append(d, (layer){.kind = kind, .first = make_convolution(d, suffix, wanted)});
}

static ac_tensor *make_norm_parameter(const draft *d, const char *part, double value) {
  const char *name = ac_text("%s.%d.%d.norm.%s", d->name, d->level, d->place, part);
  return ac_parameter(d->builder, name, name ? ac_full(AC_SHAPE(d->channels), value, AC_FLOAT32, ac_cpu()) : NULL);
}

static void add_blocks(draft *d, int level) {
  const ac_value *given = d->net->base.options;
  int64_t width = d->channels;
  for (int64_t i = 0; d->builder->table && i < of_level(ac_value_get(given, "blocks"), level); i++) {
    if (!ac_may_continue("building the model")) d->builder->table = NULL;
    layer block = {.kind = BLOCK, .norm = AC_LAYER_NORM(1)};
    if (strcmp(ac_get_string(given, "norm"), "group") == 0) {
      block.norm = AC_GROUP_NORM(AC_MIN(MOST_GROUPS, width));
      block.norm_weight = make_norm_parameter(d, "weight", 1);
      block.norm_bias = make_norm_parameter(d, "bias", 0);
    }
    int64_t hidden = width * ac_get_integer(given, "ffn_factor");
    ac_convolution_options last = {.outputs = width, .silu = true, .gain = ac_get_number(given, "ffn_out_scale")};
    block.first = make_convolution(d, ".ffn.0", (ac_convolution_options){.outputs = hidden});
    block.second = make_convolution(d, ".ffn.3", last);
    append(d, block);
  }
}

static void make_descent(dc *net, ac_builder *builder, const ac_value *widths) {
  draft d = {.net = net,
             .builder = builder,
             .chain = &net->descent,
             .name = "descent",
             .channels = net->base.shapes.state * volume(net, net->patch)};
  add_plain(&d, of_level(widths, 0));
  add_blocks(&d, 0);
  for (int level = 1; level < net->levels; level++) {
    d.level = level, d.place = 0;
    if (net->shuffles) {
      d.channels *= volume(net, 2);
      add_identity(&d, PATCH_FIRST, ".1", of_level(widths, level), 1);
    } else {
      add_identity(&d, PLAIN, "", of_level(widths, level), 2);
    }
    add_blocks(&d, level);
  }
  add_identity(&d, PLAIN, "", net->base.latent, 1);
}

static void make_ascent(dc *net, ac_builder *builder, const ac_value *widths) {
  draft d = {.net = net, .builder = builder, .chain = &net->ascent, .name = "ascent", .channels = net->base.latent};
  add_identity(&d, PLAIN, "", of_level(widths, net->levels - 1), 1);
  for (int level = net->levels - 1; level > 0; level--) {
    add_blocks(&d, level);
    int64_t width = of_level(widths, level - 1);
    if (net->shuffles)
      add_identity(&d, UNPATCH_AFTER, ".0", width * volume(net, 2), 1);
    else
      add_identity(&d, UPSAMPLE_FIRST, ".1", width, 1);
    d.level++, d.place = 0, d.channels = width;
  }
  add_blocks(&d, 0);
  add_plain(&d, net->base.shapes.predicted * volume(net, net->patch));
}

static bool check_groups(const ac_value *given, const char *key) {
  const ac_value *widths = ac_value_get(given, key);
  for (int i = 0; widths && strcmp(ac_get_string(given, "norm"), "group") == 0 && i < widths->count; i++)
    if (of_level(widths, i) > MOST_GROUPS && of_level(widths, i) % MOST_GROUPS)
      return ac_refuse("encoder.%s: with norm = \"group\", a width above %d must be a multiple of that; got %s", key,
                       MOST_GROUPS, ac_value_describe(widths));
  return true;
}

static bool check_options(const ac_value *given) {
  const ac_value *widths = ac_value_get(given, "widths"), *blocks = ac_value_get(given, "blocks");
  const ac_value *decoder = ac_value_get(given, "decoder_widths");
  if (widths->count < 1 || widths->count > MOST_LEVELS)
    return ac_refuse("encoder.widths: expected 1 to %d levels, got %s", MOST_LEVELS, ac_value_describe(widths));
  if (blocks->count != 1 && blocks->count != widths->count)
    return ac_refuse("encoder.blocks: expected one number, or one for each of the %d widths, got %s", widths->count,
                     ac_value_describe(blocks));
  if (decoder && decoder->count != widths->count)
    return ac_refuse("encoder.decoder_widths: expected one for each of the %d widths, got %s", widths->count,
                     ac_value_describe(decoder));
  if (ac_value_get(given, "beta") && !ac_get_boolean(given, "variational"))
    return ac_refuse(
        "encoder.beta: only a variational encoder has a penalty; set variational = true, or remove this key");
  return check_groups(given, "widths") && check_groups(given, "decoder_widths");
}

static bool build(ac_encoder *encoder, ac_builder *builder) {
  dc *net = (dc *)encoder;
  const ac_value *given = encoder->options, *widths = ac_value_get(given, "widths");
  if (!check_options(given)) return false;
  encoder->latent = ac_get_integer(given, "latent");
  net->levels = widths->count;
  net->patch = ac_get_integer(given, "patch_size");
  net->coarsening = net->patch << (net->levels - 1);
  const ac_value *periodic = ac_value_get(given, "periodic");
  ac_frame_shapes shapes = encoder->shapes;
  if (!ac_periodic_axes(periodic, shapes.geometry, shapes.grid.ndim, "encoder.periodic", &net->periodic)) return false;
  net->shuffles = ac_get_boolean(given, "pixel_shuffle");
  net->saturation = (saturation)ac_names_find(AC_NAMES(saturations, RMSNORM + 1), ac_get_string(given, "saturation"));

  int64_t layers = net->levels + 1;
  for (int level = 0; level < net->levels; level++) layers += of_level(ac_value_get(given, "blocks"), level);
  if (!(net->descent.layers = ac_hold(net, ac_array_new(2 * layers, sizeof(layer))))) return false;
  net->ascent.layers = net->descent.layers + layers;
  make_descent(net, builder, widths);
  make_ascent(net, builder, ac_value_get(given, "decoder_widths") ? ac_value_get(given, "decoder_widths") : widths);
  ac_mark_outer(net->descent.layers[0].first.weight);
  ac_mark_outer(net->ascent.layers[net->ascent.count - 1].first.weight);
  if (ac_get_boolean(given, "variational")) {
    ac_shape pointwise = {2 + encoder->shapes.grid.ndim, {encoder->latent, encoder->latent, 1, 1, 1}};
    net->mean = ac_linear(builder, "fc_mean", pointwise, true, 1);
    net->log_variance = ac_linear(builder, "fc_log_var", pointwise, true, 1);
  }
  return builder->table;
}

static ac_tensor *run_block(const layer *block, ac_tensor *h) {
  ac_tensor *scale = block->norm_weight ? ac_subtract_number(block->norm_weight, 1) : NULL;
  if (block->norm_weight && !scale) return NULL;
  ac_tensor *hidden = ac_convolve(ac_norm_apply(h, block->norm, scale, block->norm_bias), &block->first);
  return ac_add(h, ac_convolve(hidden, &block->second));
}

static ac_tensor *run_layer(const layer *l, ac_tensor *h) {
  switch (l->kind) {
  case BLOCK: return run_block(l, h);
  case PATCH_FIRST: return ac_convolve(ac_patch(h, 2), &l->first);
  case UPSAMPLE_FIRST: return ac_convolve(ac_upsample(h, 2), &l->first);
  case UNPATCH_AFTER: return ac_unpatch(ac_convolve(h, &l->first), 2);
  case PLAIN: break;
  }
  return ac_convolve(h, &l->first);
}

static ac_tensor *run_chain(chain c, ac_tensor *h) {
  ac_scope scope = ac_scope_enter();
  for (int i = 0; i < c.count; i++) h = ac_scope_return(scope, run_layer(&c.layers[i], h));
  return h;
}

static ac_tensor *hypotenuse(ac_tensor *z) { return ac_sqrt(ac_add_number(ac_multiply(z, z), 1)); }

// On the magnitude, where nothing cancels. The sign of 0 is 1, which keeps the slope there.
static ac_tensor *arcsinh(ac_tensor *z) {
  ac_tensor *sign = z ? ac_add_number(ac_multiply_number(ac_cast(ac_less_number(z, 0), z->dtype), -2), 1) : NULL;
  return ac_multiply(sign, ac_logarithm(ac_add(ac_multiply(sign, z), hypotenuse(z))));
}

static ac_tensor *saturate(saturation kind, ac_tensor *z) {
  const double bound = 5;
  switch (kind) {
  case SOFTCLIP2: return ac_divide(z, hypotenuse(ac_divide_number(z, bound)));
  case SOFTCLIP: return ac_divide(z, ac_add_number(ac_divide_number(ac_abs(z), bound), 1));
  case TANH: return ac_multiply_number(ac_tanh(ac_divide_number(z, bound)), bound);
  case ARCSINH: return arcsinh(z);
  case RMSNORM: return ac_norm_apply(z, AC_RMS_NORM, NULL, NULL);
  case UNSATURATED: break;
  }
  return z;
}

// Sets the penalty: the divergence of a frame's latents from the standard normal.
static ac_tensor *draw(const dc *net, ac_tensor *h, ac_tensor *mean, ac_sampling *sampling) {
  const ac_value *beta = ac_value_get(net->base.options, "beta");
  ac_tensor *log_variance = ac_dense(h, &net->log_variance, 1);
  ac_tensor *spread = ac_subtract(ac_subtract_number(ac_exp(log_variance), 1), log_variance);
  ac_tensor *total = ac_sum(ac_add(ac_multiply(mean, mean), spread), AC_ALL_AXES, false);
  sampling->penalty = ac_multiply_number(total, (beta ? beta->number : 1) / 2 / (double)mean->shape.size[0]);
  if (!sampling->penalty) return NULL;
  if (!sampling->training) return mean;
  ac_tensor *noise = ac_normal_rows(sampling->streams, mean->shape, mean->device);
  return ac_add(mean, ac_multiply(ac_exp(ac_multiply_number(log_variance, 0.5)), noise));
}

static ac_tensor *compress(const ac_encoder *encoder, ac_tensor *frames, ac_sampling *sampling) {
  const dc *net = (const dc *)encoder;
  ac_scope scope = ac_scope_enter();
  ac_tensor *h = ac_patch(ac_pad_grid(frames, net->coarsening, net->periodic), net->patch);
  h = ac_scope_return(scope, saturate(net->saturation, run_chain(net->descent, h)));
  if (!net->mean.weight) return h;
  ac_tensor *mean = ac_dense(h, &net->mean, 1);
  return mean && sampling ? draw(net, h, mean, sampling) : mean;
}

static ac_tensor *expand(const ac_encoder *encoder, ac_tensor *latents, ac_shape grid) {
  const dc *net = (const dc *)encoder;
  return ac_crop_grid(ac_unpatch(run_chain(net->ascent, latents), net->patch), grid);
}

static ac_shape latent_grid(const ac_encoder *encoder, ac_shape grid) {
  int64_t side = ((const dc *)encoder)->coarsening;
  for (int axis = 0; axis < grid.ndim; axis++) grid.size[axis] = (grid.size[axis] + side - 1) / side;
  return grid;
}

// Along one axis. A last block that is cut short gives the mean of the points that it has.
static ac_tensor *block_means(ac_tensor *x, int axis, int64_t side) {
  if (!x) return NULL;
  int64_t whole = x->shape.size[axis] / side, rest = x->shape.size[axis] % side;
  ac_tensor *parts[2];
  int count = 0;
  if (whole) {
    ac_tensor *blocks = ac_reshape_axes(ac_slice(x, axis, 0, whole * side), axis, axis + 1, AC_SHAPE(whole, side));
    parts[count++] = ac_mean(blocks, 1u << (axis + 1), false);
  }
  if (rest) parts[count++] = ac_mean(ac_slice(x, axis, whole * side, rest), 1u << axis, true);
  return ac_concat(parts, count, axis);
}

static ac_tensor *coarsen(const ac_encoder *encoder, ac_tensor *fields) {
  ac_scope scope = ac_scope_enter();
  for (int axis = 1; axis <= encoder->shapes.grid.ndim; axis++)
    fields = block_means(fields, axis, ((const dc *)encoder)->coarsening);
  return ac_scope_return(scope, fields);
}

static const ac_encoder_type dc_type = {
    .component = {.name = "dc",
                  .kind = "encoder",
                  .help = "a learned, convolutional autoencoder of each frame, plain or variational",
                  .options = options},
    .bytes = sizeof(dc),
    .build = build,
    .latent_grid = latent_grid,
    .compress = compress,
    .expand = expand,
    .coarsen = coarsen};
AC_REGISTER(dc_type)
