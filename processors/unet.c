// The modulated U-Net, in one to three dimensions. In two it is azula 0.7's. With level 0 the finest:
//
//   on the way down:  h = entry(h), which halves the grid below level 0;  blocks;  skip = h
//   on the way up:    h = merge(skip, upsampled h), except at the coarsest level;  blocks
//   y = exit(h)
//
// The blocks are those of core/nn/modulation.h, with F = convolution, SiLU, dropout, convolution.
#include "core/base/log.h"
#include "core/nn/convolution.h"
#include "core/nn/modulation.h"
#include "core/nn/patches.h"
#include "core/nn/periodic.h"

enum { MOST_LEVELS = 16, MOST_GROUPS = 8 };

static const ac_option options[] = {
    {.name = "widths",
     .type = AC_OPTION_INTEGER,
     .fallback = "[64, 128, 256, 512]",
     .help = "channels at each level, finest first; each halves the grid",
     .list = true,
     AC_RANGE(2, 16384)},
    {.name = "blocks",
     .type = AC_OPTION_INTEGER,
     .fallback = "[2]",
     .help = "blocks each way at each level; one number serves all",
     .list = true,
     AC_RANGE(0, 256)},
    {.name = "ffn_factor",
     .type = AC_OPTION_INTEGER,
     .fallback = "2",
     .help = "a block's hidden channels, as a multiple of its width",
     AC_RANGE(1, 64)},
    {.name = "norm",
     .type = AC_OPTION_STRING,
     .fallback = "\"layer\"",
     .help = "over each point's channels, or over 8 groups of them and the grid",
     AC_CHOICES("layer", "group")},
    AC_PERIODIC_OPTION("the axes to wrap round; the others are padded with zeros"),
    {.name = "dropout",
     .affects = AC_AFFECTS_LEARNING,
     .type = AC_OPTION_NUMBER,
     .fallback = "0",
     .help = "share of a block's hidden values dropped in training",
     AC_RANGE(0, 0.99)},
    AC_EMBEDDING_OPTION,
    AC_PROCESSOR_OPTIONS,
    {0},
};

typedef struct {
  ac_ada_zero ada_zero;
  ac_convolution widen, narrow;
} unet_block;

typedef struct {
  int64_t width, block_count;
  ac_norm norm;
  ac_convolution entry, merge;
  unet_block *blocks; // those on the way down, then those on the way up
} unet_level;

typedef struct {
  ac_processor base;
  int axes, level_count;
  unsigned periodic;
  ac_modulation modulation;
  unet_level levels[MOST_LEVELS];
  ac_convolution exit;
} unet;

static ac_convolution make_convolution(const unet *net, ac_builder *builder, const char *name, int64_t inputs,
                                       int64_t outputs, int stride) {
  return ac_convolution_layer(
      builder, name,
      (ac_convolution_options){
          .axes = net->axes, .inputs = inputs, .outputs = outputs, .stride = stride, .periodic = net->periodic});
}

static unet_block make_block(const unet *net, ac_builder *builder, const char *name, int64_t width) {
  if (!name) builder->table = NULL;
  if (!builder->table) return (unet_block){0};
  int64_t hidden = width * ac_get_integer(net->base.options, "ffn_factor");
  unet_block block = {.ada_zero = ac_ada_zero_build(builder, name, &net->modulation, width)};
  block.widen = make_convolution(net, builder, ac_text("%s.ffn.0", name), width, hidden, 1);
  block.narrow = make_convolution(net, builder, ac_text("%s.ffn.3", name), hidden, width, 1);
  return block;
}

// PyTorch numbers the layers of each level in the order that they run, and the ascent's levels from the coarsest.
static bool make_level(unet *net, ac_builder *builder, int index) {
  unet_level *level = &net->levels[index];
  int rise = net->level_count - 1 - index, down = 0, up = 0;
  if (!(level->blocks = ac_hold(net, ac_array_new(2 * level->block_count, sizeof *level->blocks)))) return false;
  level->entry = make_convolution(net, builder, ac_text("unet.descent.%d.%d", index, down++),
                                  index ? level[-1].width : net->base.in_channels, level->width, index ? 2 : 1);
  if (rise)
    level->merge = make_convolution(net, builder, ac_text("unet.ascent.%d.%d", rise, up++),
                                    level->width + level[1].width, level->width, 1);
  for (int64_t j = 0; j < level->block_count; j++) {
    if (!ac_may_continue("building the model")) return false;
    level->blocks[j] = make_block(net, builder, ac_text("unet.descent.%d.%d", index, down++), level->width);
    level->blocks[level->block_count + j] =
        make_block(net, builder, ac_text("unet.ascent.%d.%d", rise, up++), level->width);
  }
  if (index) return builder->table;
  net->exit =
      make_convolution(net, builder, ac_text("unet.ascent.%d.%d", rise, up), level->width, net->base.out_channels, 1);
  ac_mark_outer(level->entry.weight);
  ac_mark_outer(net->exit.weight);
  return builder->table;
}

static bool read_levels(unet *net) {
  const ac_value *widths = ac_value_get(net->base.options, "widths"),
                 *blocks = ac_value_get(net->base.options, "blocks");
  if (widths->count < 1 || widths->count > MOST_LEVELS)
    return ac_refuse("processor.widths: expected 1 to %d levels, got %s", MOST_LEVELS, ac_value_describe(widths));
  if (blocks->count != 1 && blocks->count != widths->count)
    return ac_refuse("processor.blocks: give one number, or one for each of the %d widths, not %s", widths->count,
                     ac_value_describe(blocks));
  bool grouped = strcmp(ac_get_string(net->base.options, "norm"), "group") == 0;
  net->level_count = widths->count;
  for (int i = 0; i < widths->count; i++) {
    int64_t width = widths->items[i]->integer, groups = AC_MIN(width, MOST_GROUPS);
    if (grouped && width % groups)
      return ac_refuse("processor.widths: the group norm needs widths above %d to be multiples of it, but %lld is not",
                       MOST_GROUPS, (long long)width);
    net->levels[i] = (unet_level){.width = width,
                                  .block_count = blocks->items[blocks->count > 1 ? i : 0]->integer,
                                  .norm = grouped ? AC_GROUP_NORM(groups) : AC_LAYER_NORM(1)};
  }
  return true;
}

static bool build(ac_processor *processor, ac_builder *builder) {
  unet *net = (unet *)processor;
  net->axes = processor->grid.ndim ? processor->grid.ndim : 2;
  if (!read_levels(net)) return false;
  const ac_value *periodic = ac_value_get(processor->options, "periodic");
  if (!ac_periodic_axes(periodic, processor->geometry, net->axes, "processor.periodic", &net->periodic)) return false;
  net->modulation = ac_modulation_build(builder, processor);
  for (int i = 0; i < net->level_count; i++)
    if (!make_level(net, builder, i)) return false;
  return true;
}

typedef struct {
  const unet *net;
  ac_tensor *e;
  ac_dropout dropout;
  int64_t blocks_run;
} pass;

static ac_tensor *run_block(pass *p, const unet_block *block, ac_norm norm, ac_tensor *x) {
  ac_steering steering;
  if (!x || !ac_ada_zero_steer(&block->ada_zero, p->e, &steering)) return NULL;
  ac_scope scope = ac_scope_enter();
  ac_tensor *y =
      ac_scope_return(scope, ac_convolve(ac_norm_apply(x, norm, steering.scale, steering.shift), &block->widen));
  ac_convolution narrow = block->narrow;
  narrow.silu = p->dropout.rate == 0;
  if (!narrow.silu) y = ac_dropout_apply(p->dropout, ac_silu(y), p->blocks_run++);
  return ac_gated_residual(x, ac_scope_return(scope, ac_convolve(y, &narrow)), steering.gate);
}

// From the level's entry to the end of its blocks on the way up. Leaving the scope after each step frees that step's
// input and temporaries, unless the tape needs them.
static ac_tensor *run_level(pass *p, int index, ac_tensor *h) { // NOLINT(misc-no-recursion): MOST_LEVELS deep
  const unet_level *level = &p->net->levels[index];
  ac_scope scope = ac_scope_enter();
  h = ac_convolve(h, &level->entry);
  for (int64_t j = 0; j < level->block_count; j++)
    h = ac_scope_return(scope, run_block(p, &level->blocks[j], level->norm, h));
  if (h && index + 1 < p->net->level_count) {
    ac_tensor *risen = ac_crop_grid(ac_upsample(run_level(p, index + 1, h), 2), ac_grid_of(h));
    h = ac_scope_return(scope, ac_concat(AC_TENSORS(h, risen), -1));
    h = ac_scope_return(scope, ac_convolve(h, &level->merge));
  }
  for (int64_t j = level->block_count; j < 2 * level->block_count; j++)
    h = ac_scope_return(scope, run_block(p, &level->blocks[j], level->norm, h));
  return h;
}

static ac_tensor *map(ac_processor *processor, ac_tensor *x, ac_context context) {
  const unet *net = (const unet *)processor;
  if (x->shape.ndim != net->axes + 2)
    return ac_refuse("map: this U-Net has %d space axes, but its input is %s; the option grid sets them", net->axes,
                     ac_shape_text(x->shape));
  pass p = {.net = net, .e = ac_modulation_vector(&net->modulation, x, context)};
  if (!p.e ||
      !ac_dropout_start(processor, ac_get_number(processor->options, "dropout"), x->shape.size[0], context, &p.dropout))
    return NULL;
  return ac_convolve(run_level(&p, 0, x), &net->exit);
}

// Levels are added until the longest axis is short enough for one block to see across, or there are five.
static ac_value *suit(const ac_task *task) {
  enum { USUAL_LEVELS = 5, COARSEST = 8, WIDEST = 4 };
  const ac_value *blocks = ac_value_get(task->stated, "blocks");
  int64_t longest = 1, first = ac_task_width(task, task->grid.ndim == 1 ? 32 : 16);
  for (int axis = 0; axis < task->grid.ndim; axis++) longest = AC_MAX(longest, task->grid.size[axis]);
  int levels = 2;
  while (levels < USUAL_LEVELS && longest >> (levels - 1) > COARSEST) levels++;
  if (blocks && blocks->count > 1) levels = blocks->count;
  ac_value *widths = ac_value_list();
  for (int level = 0; level < levels; level++)
    widths = ac_value_append(widths, ac_value_integer(first * (level < 2 ? 1 + level : WIDEST)));
  ac_value *chosen = ac_value_set(ac_value_table(), "widths", widths);
  chosen = ac_value_set(chosen, "blocks", AC_LIST_OF(ac_value_integer(1)));
  return ac_modulation_suit(chosen, task);
}

static const ac_processor_type unet_type = {
    .component = {.name = "unet",
                  .kind = "processor",
                  .help = "U-Net with modulated blocks, in 1, 2 or 3 dimensions",
                  .options = options},
    .bytes = sizeof(unet),
    .destroy = NULL,
    .build = build,
    .map = map,
    .suit = suit};
AC_REGISTER(unet_type)
