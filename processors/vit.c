// The vision transformer, in one to three dimensions. In two it is azula 0.7's:
//
//   h = in_proj(patches of x) + pos_embedding(sines of each patch's place)
//   for each layer, a modulated block with F(y) = ffn(y + attention(y))
//   y = out_proj(h), with the patches put back
#include "core/base/log.h"
#include "core/nn/modulation.h"
#include "core/nn/patches.h"
#include "core/nn/periodic.h"

static const ac_option options[] = {
    {.name = "width",
     .type = AC_OPTION_INTEGER,
     .fallback = "768",
     .help = "channels of a token; even, and a multiple of heads",
     AC_RANGE(2, 16384)},
    {.name = "heads", .type = AC_OPTION_INTEGER, .fallback = "12", .help = "attention heads", AC_RANGE(1, 1024)},
    {.name = "layers", .type = AC_OPTION_INTEGER, .fallback = "6", .help = "transformer blocks", AC_RANGE(1, 1024)},
    {.name = "patch",
     .type = AC_OPTION_INTEGER,
     .fallback = "4",
     .help = "points along each side of a token's patch",
     AC_RANGE(1, 256)},
    {.name = "ffn_factor",
     .type = AC_OPTION_INTEGER,
     .fallback = "4",
     .help = "hidden channels of a block, over width",
     AC_RANGE(1, 64)},
    {.name = "qk_norm",
     .type = AC_OPTION_BOOLEAN,
     .fallback = "true",
     .help = "normalise each head's queries and keys"},
    {.name = "rpb",
     .type = AC_OPTION_BOOLEAN,
     .fallback = "true",
     .help = "bias attention by a learned distance between tokens"},
    {.name = "rope", .type = AC_OPTION_BOOLEAN, .fallback = "false", .help = "rotate queries and keys by their place"},
    {.name = "dropout",
     .affects = AC_AFFECTS_LEARNING,
     .type = AC_OPTION_NUMBER,
     .fallback = "0",
     .help = "share of hidden values dropped in training",
     AC_FRACTION},
    AC_PERIODIC_OPTION("the axes to pad by wrapping, not with zeros, if the patch does not divide them"),
    {.name = "n_noise_input_channels",
     .type = AC_OPTION_INTEGER,
     .help = "draw this many numbers, and map them to `noise` by a layer",
     AC_RANGE(1, 65536)},
    AC_EMBEDDING_OPTION,
    AC_PROCESSOR_OPTIONS,
    {0},
};

typedef struct {
  ac_ada_zero ada_zero;
  ac_layer qkv, merge, bias, theta, ffn[2]; // `bias` and `theta` are empty without rpb and rope
} vit_block;

typedef struct {
  ac_processor base;
  int64_t width, heads, patch;
  int axes, block_count;
  bool qk_norm;
  unsigned periodic;
  double dropout;
  ac_modulation modulation;
  ac_layer noise_projection, entry, position, exit;
  vit_block *blocks;
  // For the grid of tokens that was last seen; the weights fit any.
  ac_shape tokens;
  ac_tensor *places, *features; // [tokens, axes] and [tokens, axes * width]
} vit;

static void destroy(void *object) {
  vit *net = object;
  ac_release(net->places);
  ac_release(net->features);
}

static void make_block(vit *net, ac_builder *builder, int index) {
  const ac_value *given = net->base.options;
  int64_t width = net->width, hidden = width * ac_get_integer(given, "ffn_factor"), offsets = net->heads * net->axes;
  vit_block *block = &net->blocks[index];
#define NAME(part) ac_text("vit.blocks.%d" part, index)
  block->ada_zero = ac_ada_zero_build(builder, NAME(""), &net->modulation, width);
  block->qkv = ac_linear(builder, NAME(".msa.qkv_proj"), AC_SHAPE(3 * width, width), true, 1);
  block->merge = ac_linear(builder, NAME(".msa.y_proj"), AC_SHAPE(width, width), false, 1);
  if (ac_get_boolean(given, "rpb")) {
    block->bias = ac_linear(builder, NAME(".msa.bias_proj"), AC_SHAPE(offsets, net->axes), false, 0.1);
    block->bias.bias =
        ac_parameter(builder, NAME(".msa.bias_proj.bias"), ac_zeros(AC_SHAPE(offsets), AC_FLOAT32, ac_cpu()));
  }
  if (ac_get_boolean(given, "rope"))
    block->theta = ac_linear(builder, NAME(".msa.theta_proj"), AC_SHAPE(width / 2, net->axes), false, 0.1);
  block->ffn[0] = ac_linear(builder, NAME(".ffn.0"), AC_SHAPE(hidden, width), true, 1);
  block->ffn[0].activation = AC_FORMULA_silu;
  block->ffn[1] = ac_linear(builder, NAME(".ffn.3"), AC_SHAPE(width, hidden), true, 1);
#undef NAME
}

static bool read_options(vit *net) {
  const ac_value *given = net->base.options;
  net->width = ac_get_integer(given, "width");
  net->heads = ac_get_integer(given, "heads");
  net->patch = ac_get_integer(given, "patch");
  net->block_count = (int)ac_get_integer(given, "layers");
  net->qk_norm = ac_get_boolean(given, "qk_norm");
  net->axes = net->base.grid.ndim ? net->base.grid.ndim : 2;
  const ac_value *periodic = ac_value_get(given, "periodic");
  if (!ac_periodic_axes(periodic, net->base.geometry, net->axes, "processor.periodic", &net->periodic)) return false;
  net->dropout = ac_get_number(given, "dropout");
  if (net->width % 2 || net->width % net->heads)
    return ac_refuse("processor.width: a ViT's width must be even and a multiple of its %lld heads, not %lld",
                     (long long)net->heads, (long long)net->width);
  if (ac_get_boolean(given, "rope") && net->width / net->heads % 2)
    return ac_refuse("processor.rope: it turns pairs of channels, but a head has %lld; change width or heads",
                     (long long)(net->width / net->heads));
  if (ac_get_integer(given, "n_noise_input_channels") && !net->base.noise)
    return ac_refuse("processor.n_noise_input_channels: also set noise, the width that they are mapped to");
  return true;
}

static bool build(ac_processor *processor, ac_builder *builder) {
  vit *net = (vit *)processor;
  if (!read_options(net) || !(net->blocks = ac_hold(net, ac_array_new(net->block_count, sizeof *net->blocks))))
    return false;
  net->modulation = ac_modulation_build(builder, processor);
  int64_t drawn = ac_get_integer(processor->options, "n_noise_input_channels"), points = 1;
  if (drawn && drawn != processor->noise) {
    net->noise_projection = ac_linear(builder, "modulation_proj", AC_SHAPE(processor->noise, drawn), true, 1);
    processor->noise = drawn;
  }
  for (int axis = 0; axis < net->axes; axis++) points *= net->patch;
  net->entry = ac_linear(builder, "vit.in_proj", AC_SHAPE(net->width, processor->in_channels * points), true, 1);
  net->position = ac_linear(builder, "vit.pos_embedding.2", AC_SHAPE(net->width, net->axes * net->width), false, 0.01);
  for (int i = 0; i < net->block_count; i++) {
    if (!ac_may_continue("building the model")) return false;
    make_block(net, builder, i);
  }
  net->exit = ac_linear(builder, "vit.out_proj", AC_SHAPE(processor->out_channels * points, net->width), true, 1);
  ac_mark_outer(net->entry.weight);
  ac_mark_outer(net->position.weight);
  ac_mark_outer(net->exit.weight);
  return builder->table;
}

static bool prepare_tokens(vit *net, ac_shape tokens, ac_dtype dtype) {
  if (net->places && ac_shape_equal(net->tokens, tokens) && net->places->dtype == dtype) return true;
  int64_t count = ac_shape_count(tokens);
  ac_tensor *places = ac_empty(AC_SHAPE(count, tokens.ndim), AC_FLOAT64, ac_cpu());
  for (int64_t token = 0; places && token < count; token++)
    for (int64_t axis = tokens.ndim - 1, rest = token; axis >= 0; rest /= tokens.size[axis--])
      ((double *)places->data)[token * tokens.ndim + axis] = (double)(rest % tokens.size[axis]);
  ac_tensor *features = ac_reshape(ac_sine_embedding(places, net->width, 100), AC_SHAPE(count, -1));
  features = ac_to(ac_cast(features, dtype), net->base.device);
  if (!features || !(places = ac_to(ac_cast(places, dtype), net->base.device))) return false;
  net->tokens = tokens;
  return ac_assign(&net->features, features) && ac_assign(&net->places, places);
}

// The bias is -|A r_i - delta - A r_j|^2: each head moves the places of queries and keys, and measures between them.
static bool place_tokens(const vit *net, const vit_block *block, ac_attention_terms *terms) {
  ac_tensor *moved = ac_dense(net->places, &(ac_layer){.weight = block->bias.weight}, 1);
  terms->key_places = ac_move_axis(ac_reshape(moved, AC_SHAPE(-1, net->heads, net->axes)), 0, 1);
  terms->query_places = ac_subtract(terms->key_places, ac_reshape(block->bias.bias, AC_SHAPE(net->heads, 1, -1)));
  return terms->query_places;
}

// y + attention(y), for y [batch, tokens, width].
static ac_tensor *attend(const vit *net, const vit_block *block, ac_tensor *y) {
  ac_scope scope = ac_scope_enter();
  ac_attention_terms terms = {.normalize = net->qk_norm};
  if (block->bias.weight && !place_tokens(net, block, &terms)) return NULL;
  if (block->theta.weight &&
      !(terms.angles = ac_reshape_axes(ac_dense(net->places, &block->theta, 1), 1, 2, AC_SHAPE(net->heads, -1))))
    return NULL;
  ac_tensor *qkv = ac_reshape_axes(ac_dense(y, &block->qkv, 1), 2, 3, AC_SHAPE(3, net->heads, -1));
  ac_tensor *heads = ac_reshape_axes(ac_attention(qkv, terms), 2, 4, AC_SHAPE(net->width));
  return ac_scope_return(scope, ac_dense(heads, &(ac_layer){.weight = block->merge.weight, .addend = y}, 1));
}

static ac_tensor *feed_forward(const vit_block *block, ac_tensor *y, ac_dropout dropout, int index) {
  if (!dropout.training) return ac_dense(y, block->ffn, 2);
  // A chain makes its hidden values again for the backward pass. At these widths, keeping them is cheaper.
  ac_tensor *hidden = ac_silu(ac_dense(y, &(ac_layer){.weight = block->ffn[0].weight, .bias = block->ffn[0].bias}, 1));
  return ac_dense(ac_dropout_apply(dropout, hidden, index), &block->ffn[1], 1);
}

static ac_tensor *run_block(const vit *net, int index, ac_tensor *h, ac_tensor *e, ac_dropout dropout) {
  const vit_block *block = &net->blocks[index];
  ac_steering steering;
  if (!h || !ac_ada_zero_steer(&block->ada_zero, e, &steering)) return NULL;
  ac_tensor *y = attend(net, block, ac_norm_apply(h, AC_LAYER_NORM(0), steering.scale, steering.shift));
  return ac_gated_residual(h, feed_forward(block, y, dropout, index), steering.gate);
}

static ac_tensor *map(ac_processor *processor, ac_tensor *x, ac_context context) {
  vit *net = (vit *)processor;
  if (x->shape.ndim - 2 != net->axes)
    return ac_refuse("map: this ViT has %d space axes, but its input is %s; build it with that grid", net->axes,
                     ac_shape_text(x->shape));
  if (net->noise_projection.weight && !(context.noise = ac_dense(context.noise, &net->noise_projection, 1)))
    return NULL;
  ac_tensor *e = ac_modulation_vector(&net->modulation, x, context);
  ac_dropout dropout;
  if (!e || !ac_dropout_start(processor, net->dropout, x->shape.size[0], context, &dropout)) return NULL;

  ac_scope scope = ac_scope_enter();
  ac_tensor *h = ac_patch(ac_pad_grid(x, net->patch, net->periodic), net->patch);
  if (!h || !prepare_tokens(net, ac_grid_of(h), x->dtype == AC_FLOAT64 ? AC_FLOAT64 : AC_FLOAT32)) return NULL;
  h = ac_dense(ac_reshape_axes(h, 1, 1 + net->axes, AC_SHAPE(-1)), &net->entry, 1);
  h = ac_add(h, ac_dense(net->features, &net->position, 1));
  for (int i = 0; i < net->block_count; i++) h = ac_scope_return(scope, run_block(net, i, h, e, dropout));
  h = ac_reshape_axes(ac_dense(h, &net->exit, 1), 1, 2, net->tokens);
  return ac_crop_grid(ac_unpatch(h, net->patch), ac_grid_of(x));
}

static int64_t count_tokens(ac_shape grid, int64_t patch) {
  int64_t tokens = 1;
  for (int axis = 0; axis < grid.ndim; axis++) tokens *= (grid.size[axis] + patch - 1) / patch;
  return tokens;
}

// A token is wider than its patch's values, so that it can carry them all.
static ac_value *suit(const ac_task *task) {
  enum { FEW_TOKENS = 64, MOST_TOKENS = 1024, LEAST_WIDTH = 64, MOST_WIDTH = 768, HEAD = 32 };
  int64_t patch = ac_get_integer(task->stated, "patch"), width = ac_get_integer(task->stated, "width"),
          heads = ac_get_integer(task->stated, "heads");
  if (!patch) {
    patch = 2;
    while (count_tokens(task->grid, patch) > (patch < 4 ? FEW_TOKENS : MOST_TOKENS)) patch *= 2;
  }
  if (!width) {
    double values = (double)task->out_channels * pow((double)patch, task->grid.ndim);
    int64_t unit = heads ? 2 * heads : HEAD;
    width = unit * (int64_t)ceil(fmin(fmax(LEAST_WIDTH, 2 * values), MOST_WIDTH) / (double)unit);
  }
  if (!heads) heads = AC_MAX(AC_MIN(4, width / 2), width / HEAD);
  while (heads > 1 && width % (2 * heads)) heads--;
  ac_value *chosen = ac_set_integer(ac_value_table(), "patch", patch);
  chosen = ac_set_integer(chosen, "width", width);
  chosen = ac_set_integer(chosen, "heads", heads);
  chosen = ac_set_integer(chosen, "layers", 4);
  return ac_modulation_suit(chosen, task);
}

static const ac_processor_type vit_type = {.component = {.name = "vit",
                                                         .kind = "processor",
                                                         .help = "vision transformer, in 1, 2 or 3 dimensions",
                                                         .options = options},
                                           .bytes = sizeof(vit),
                                           .destroy = destroy,
                                           .build = build,
                                           .map = map,
                                           .suit = suit};
AC_REGISTER(vit_type)
