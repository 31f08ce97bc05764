// Winograd convolution. The grid's tiles are gathered into patches, and patches into groups, whose terms stay in cache
// from the first transform through the products to the last. Padding and SiLU happen as a patch is copied in.
#include "core/backend/cpu/vector/winograd.h"

enum { SIDE = 4, SPAN = 6, TERMS = SPAN * SPAN, TAPS = 9, GROUP_TILES = 36, PATCH_COLUMNS = 8 };
// Outputs are worked out a panel at a time, and the weight's gradient in square blocks and in parts of the batch.
enum { PANEL = 32, BLOCK = 128, MOST_PARTS = 16 };

typedef struct {
  int64_t height, width; // of the grid
  int64_t rows, columns; // of tiles in a whole patch
  int64_t down, across;  // patches in a sample
  int64_t patches, per_group, groups;
} tiling;

typedef struct {
  int64_t sample, top, left; // in points
  int64_t rows, columns;     // in tiles
} patch;

static tiling tiling_of(const ac_convolution_form *form) {
  tiling t = {.height = form->size[1], .width = form->size[2]};
  int64_t rows = ac_divide_up(t.height, SIDE), columns = ac_divide_up(t.width, SIDE);
  t.across = ac_divide_up(columns, PATCH_COLUMNS);
  t.columns = ac_divide_up(columns, t.across);
  t.down = ac_divide_up(rows, GROUP_TILES / t.columns);
  t.rows = ac_divide_up(rows, t.down);
  t.patches = form->batch * t.down * t.across;
  t.per_group = GROUP_TILES / (t.rows * t.columns);
  t.groups = ac_divide_up(t.patches, t.per_group);
  return t;
}

static patch patch_at(const tiling *t, int64_t index) {
  patch p = {.sample = index / t->across / t->down,
             .top = index / t->across % t->down * t->rows * SIDE,
             .left = index % t->across * t->columns * SIDE};
  p.rows = AC_MIN(t->rows, ac_divide_up(t->height - p.top, SIDE));
  p.columns = AC_MIN(t->columns, ac_divide_up(t->width - p.left, SIDE));
  return p;
}

#define EACH_PATCH(index, t, group)                                                                                    \
  for (int64_t index = (group) * (t)->per_group; (index) < AC_MIN(((group) + 1) * (t)->per_group, (t)->patches);       \
       (index)++)
#define UNROLLED _Pragma("GCC unroll 6")

static int64_t whole_vectors(int64_t count) { return ac_divide_up(count, AC_LANES) * AC_LANES; }
// From one tile's terms to the next. The gap keeps successive tiles out of the same sets of the cache.
static int64_t tile_pitch(int64_t channels) { return TERMS * whole_vectors(channels) + 16; }

// Applies a transform along both axes of a square of vectors, from `in` a side to `out`.
AC_INLINE void transform(void (*along)(ac_vector *), int in, const float *from, int64_t from_row, int64_t from_column,
                         int out, float *to, int64_t to_row, int64_t to_column) {
  ac_vector half[SPAN][SPAN], line[SPAN];
  UNROLLED for (int j = 0; j < in; j++) {
    UNROLLED for (int i = 0; i < in; i++) line[i] = ac_load(from + i * from_row + j * from_column, AC_LANES);
    along(line);
    UNROLLED for (int i = 0; i < out; i++) half[i][j] = line[i];
  }
  UNROLLED for (int i = 0; i < out; i++) {
    along(half[i]);
    UNROLLED for (int j = 0; j < out; j++) ac_store(to + i * to_row + j * to_column, half[i][j], AC_LANES);
  }
}

// Some adjacent channels of an array [batch, height, width, pitch].
typedef struct {
  const float *data;
  int64_t channels, pitch;
  int periodic; // as in the convolution's form: bit 1 for rows, and bit 2 for columns
  bool silu;
} field;

static void copy_points(float *to, const float *from, int64_t points, const field *f) {
  int64_t runs = f->channels == f->pitch ? 1 : points, length = points / runs * f->channels;
  for (int64_t run = 0; run < runs; run++, to += length, from += f->pitch) {
    if (f->silu) {
#pragma omp simd
      for (int64_t i = 0; i < length; i++) to[i] = ac_silu_float(from[i]);
    } else {
      memcpy(to, from, (size_t)length * sizeof *to);
    }
  }
}

// The position that is read for one at most a point outside the grid, or -1 for a zero.
static int64_t wrapped(int64_t position, int64_t size, bool periodic) {
  if (position >= 0 && position < size) return position;
  return periodic && position <= size ? (position + size) % size : -1;
}

// Copies one line of a patch, from the column `first` up to `end`.
static void copy_line(float *to, const field *f, const tiling *t, int64_t sample, int64_t row, int64_t first,
                      int64_t end) {
  row = wrapped(row, t->height, f->periodic & 2);
  for (int64_t column = first, points = 0; column < end; column += points, to += points * f->channels) {
    int64_t source = wrapped(column, t->width, f->periodic & 4);
    points = source == column && column >= 0 ? AC_MIN(end, t->width) - column : 1;
    if (row < 0 || source < 0)
      memset(to, 0, (size_t)(points * f->channels) * sizeof *to);
    else
      copy_points(to, f->data + ((sample * t->height + row) * t->width + source) * f->pitch, points, f);
  }
}

// Floats for a row of tiles with its rim. Vectors may reach past the last channel; those lanes are never used.
static int64_t strip_size(int64_t channels) {
  return whole_vectors(SPAN * (PATCH_COLUMNS * SIDE + 2) * channels + AC_LANES);
}

// Writes the terms [tiles, TERMS, channels] of a group, and returns its tiles. `span` is SPAN with a rim, or SIDE.
AC_INLINE int64_t spread(void (*along)(ac_vector *), int span, const field *f, const tiling *t, int64_t group,
                         float *strip, float *terms) {
  const int64_t channels = f->channels, term = whole_vectors(channels), rim = (span - SIDE) / 2;
  int64_t tiles = 0;
  EACH_PATCH(index, t, group) {
    patch p = patch_at(t, index);
    int64_t points = p.columns * SIDE + 2 * rim, line = points * channels;
    for (int64_t row = 0; row < p.rows; row++) {
      int64_t kept = row ? 2 * rim : 0; // lines that the last row of tiles shares
      memcpy(strip, strip + SIDE * line, (size_t)(kept * line) * sizeof *strip);
      for (int64_t i = kept; i < span; i++)
        copy_line(strip + i * line, f, t, p.sample, p.top + row * SIDE + i - rim, p.left - rim, p.left - rim + points);
      for (int64_t column = 0; column < p.columns; column++, tiles++)
        for (int64_t c = 0; c < channels; c += AC_LANES)
          transform(along, span, strip + column * SIDE * channels + c, line, channels, SPAN,
                    terms + tiles * tile_pitch(channels) + c, SPAN * term, term);
    }
  }
  return tiles;
}

static int64_t spread_input(const field *f, const tiling *t, int64_t group, float *strip, float *terms) {
  return spread(ac_winograd_input, SPAN, f, t, group, strip, terms);
}

// The forward pass, or the gradient of x, which is the convolution of y's by the flipped and transposed weight.
typedef struct {
  tiling tiles;
  field in;
  int64_t outputs;
  const float *weight, *bias;
  bool transposed;
  const float *silu_inputs; // if given, the result is multiplied by SiLU's slope there
  float *out;
  float *weight_terms; // [panels, TERMS, inputs, the panel's outputs]
} correlation;

static int64_t panel_width(const correlation *args, int64_t first) {
  return whole_vectors(AC_MIN(PANEL, args->outputs - first));
}

static void weight_task(const void *context, int64_t panel, void *scratch) {
  (void)scratch;
  const correlation *args = context;
  int64_t inputs = args->in.channels, first = panel * PANEL, width = panel_width(args, first);
  for (int64_t input = 0; input < inputs; input++) {
    for (int64_t c = 0; c < width; c += AC_LANES) {
      float taps[TAPS][AC_LANES] = {0};
      for (int64_t lane = 0, output = first + c; lane < AC_LANES && output < args->outputs; lane++, output++) {
        const float *from =
            args->weight + TAPS * (args->transposed ? input * args->outputs + output : output * inputs + input);
        for (int tap = 0; tap < TAPS; tap++) taps[args->transposed ? TAPS - 1 - tap : tap][lane] = from[tap];
      }
      transform(ac_winograd_taps, 3, (const float *)taps, 3L * AC_LANES, AC_LANES, SPAN,
                args->weight_terms + first * TERMS * inputs + input * width + c, SPAN * inputs * width, inputs * width);
    }
  }
}

// Inlined among a tile's unrolled points, GCC would leave this loop scalar.
__attribute__((noinline)) static void multiply_by_slopes(float *values, const float *inputs, int64_t count) {
#pragma omp simd
  for (int64_t i = 0; i < count; i++) values[i] *= ac_silu_slope_float(inputs[i]);
}

// Writes a vector of channels of one tile, which starts at `at` in the result and has `rows` by `columns` points.
AC_INLINE void write_tile(const correlation *args, const float *terms, int64_t term, int64_t channel, int64_t at,
                          int64_t rows, int64_t columns) {
  float values[SIDE * SIDE * AC_LANES], inputs[SIDE * SIDE * AC_LANES];
  const int64_t outputs = args->outputs, line = args->tiles.width * outputs, lanes = outputs - channel;
  float *out = args->out + at;
  transform(ac_winograd_output, SPAN, terms, SPAN * term, term, SIDE, values, (int64_t)SIDE * AC_LANES, AC_LANES);
#define EACH_POINT UNROLLED for (int64_t i = 0; i < SIDE; i++) UNROLLED for (int64_t j = 0; j < SIDE; j++)
  if (args->silu_inputs) {
    EACH_POINT ac_store(inputs + (i * SIDE + j) * AC_LANES,
                        i < rows && j < columns ? ac_load(args->silu_inputs + at + i * line + j * outputs, lanes)
                                                : (ac_vector){0},
                        AC_LANES);
    multiply_by_slopes(values, inputs, AC_COUNT(values));
  }
  ac_vector bias = args->bias ? ac_load(args->bias + channel, lanes) : (ac_vector){0};
  EACH_POINT {
    if (i < rows && j < columns)
      ac_store(out + i * line + j * outputs, ac_load(values + (i * SIDE + j) * AC_LANES, AC_LANES) + bias, lanes);
  }
}

static void write_panel(const correlation *args, int64_t group, int64_t first, const float *terms) {
  const tiling *t = &args->tiles;
  int64_t width = panel_width(args, first);
  EACH_PATCH(index, t, group) {
    patch p = patch_at(t, index);
    for (int64_t top = p.top; top < p.top + p.rows * SIDE; top += SIDE) {
      for (int64_t left = p.left; left < p.left + p.columns * SIDE; left += SIDE, terms += tile_pitch(width)) {
        int64_t at = ((p.sample * t->height + top) * t->width + left) * args->outputs + first;
        for (int64_t c = 0; c < width; c += AC_LANES)
          write_tile(args, terms + c, width, first + c, at + c, t->height - top, t->width - left);
      }
    }
  }
}

static void correlate_task(const void *context, int64_t group, void *scratch) {
  const correlation *args = context;
  int64_t inputs = args->in.channels;
  float *in_terms = scratch, *out_terms = in_terms + GROUP_TILES * tile_pitch(inputs);
  int64_t tiles = spread_input(&args->in, &args->tiles, group, out_terms + GROUP_TILES * tile_pitch(PANEL), in_terms);
  for (int64_t first = 0; first < args->outputs; first += PANEL) {
    int64_t width = panel_width(args, first);
    for (int64_t term = 0; term < TERMS; term++)
      ac_cpu_product(&(ac_product){.m = tiles,
                                   .n = width,
                                   .k = inputs,
                                   .a = in_terms + term * whole_vectors(inputs),
                                   .a_row = tile_pitch(inputs),
                                   .a_column = 1,
                                   .b = args->weight_terms + (first * TERMS + term * width) * inputs,
                                   .b_row = width,
                                   .out = out_terms + term * width,
                                   .out_row = tile_pitch(width)});
    write_panel(args, group, first, out_terms);
  }
}

static bool correlate(correlation args) {
  int64_t inputs = args.in.channels, weights = TERMS * inputs * whole_vectors(args.outputs);
  int64_t scratch = GROUP_TILES * (tile_pitch(inputs) + tile_pitch(PANEL)) + strip_size(inputs);
  return (args.weight_terms = ac_workspace(ac_cpu(), (size_t)weights * sizeof(float))) &&
         ac_cpu_run(weight_task, &args, ac_divide_up(args.outputs, PANEL), (double)weights, 0) &&
         ac_cpu_run(correlate_task, &args, args.tiles.groups, (double)weights * (double)args.tiles.groups,
                    (size_t)scratch * sizeof(float));
}

bool ac_winograd_forward(const ac_convolve_call *call) {
  const ac_convolution_form *form = &call->form;
  return correlate((correlation){.tiles = tiling_of(form),
                                 .in = {.data = call->x,
                                        .channels = form->inputs,
                                        .pitch = form->inputs,
                                        .periodic = form->periodic,
                                        .silu = form->silu},
                                 .outputs = form->outputs,
                                 .weight = call->weight,
                                 .bias = call->bias,
                                 .out = call->y});
}

// The gradients of the weight and bias. The parts depend on the shapes alone, and are added up in order.
typedef struct {
  const ac_convolve_call *call;
  tiling tiles;
  int64_t parts, input_blocks, output_blocks;
  int64_t line;     // the outputs, in whole vectors
  float *part_sums; // [parts, inputs * TAPS + 1, line]; the last line is the bias's
} weight_args;

static float *part_line(const weight_args *args, int64_t part, int64_t line) {
  return args->part_sums + (part * (args->call->form.inputs * TAPS + 1) + line) * args->line;
}

static void sum_bias(const weight_args *args, int64_t group, int64_t first, int64_t channels, float *sums) {
  const tiling *t = &args->tiles;
  int64_t outputs = args->call->form.outputs;
  EACH_PATCH(index, t, group) {
    patch p = patch_at(t, index);
    int64_t end = AC_MIN(p.top + p.rows * SIDE, t->height), points = AC_MIN(p.columns * SIDE, t->width - p.left);
    for (int64_t c = 0; c < channels; c += AC_LANES) {
      ac_vector total = {0};
      for (int64_t row = p.top; row < end; row++) {
        const float *from =
            args->call->y_gradient + ((p.sample * t->height + row) * t->width + p.left) * outputs + first + c;
        ac_vector sum = {0};
        for (int64_t i = 0; i < points; i++) sum += ac_load(from + i * outputs, channels - c);
        total += sum;
      }
      ac_store(sums + c, ac_load(sums + c, AC_LANES) + total, AC_LANES);
    }
  }
}

static void part_task(const void *context, int64_t index, void *scratch) {
  const weight_args *args = context;
  const ac_convolution_form *form = &args->call->form;
  int64_t part = index % args->parts, block = index / args->parts;
  int64_t first_input = block / args->output_blocks * BLOCK, first_output = block % args->output_blocks * BLOCK;
  field x = {.data = args->call->x + first_input,
             .channels = AC_MIN(BLOCK, form->inputs - first_input),
             .pitch = form->inputs,
             .periodic = form->periodic,
             .silu = form->silu};
  field y = {.data = args->call->y_gradient + first_output,
             .channels = AC_MIN(BLOCK, form->outputs - first_output),
             .pitch = form->outputs};
  int64_t width = whole_vectors(y.channels), term_size = x.channels * width + 16;
  float *sums = scratch, *x_terms = sums + TERMS * term_size, *y_terms = x_terms + GROUP_TILES * tile_pitch(x.channels);
  float *strip = y_terms + GROUP_TILES * tile_pitch(y.channels),
        *bias = part_line(args, part, form->inputs * TAPS) + first_output;
  if (!first_input) memset(bias, 0, (size_t)width * sizeof *bias);
  int64_t start = part * args->tiles.groups / args->parts, end = (part + 1) * args->tiles.groups / args->parts;
  for (int64_t group = start; group < end; group++) {
    int64_t tiles = spread_input(&x, &args->tiles, group, strip, x_terms);
    spread(ac_winograd_output_gradient, SIDE, &y, &args->tiles, group, strip, y_terms);
    if (!first_input) sum_bias(args, group, first_output, y.channels, bias);
    for (int64_t term = 0; term < TERMS; term++)
      ac_cpu_product(&(ac_product){.m = x.channels,
                                   .n = width,
                                   .k = tiles,
                                   .a = x_terms + term * whole_vectors(x.channels),
                                   .a_row = 1,
                                   .a_column = tile_pitch(x.channels),
                                   .b = y_terms + term * width,
                                   .b_row = tile_pitch(width),
                                   .out = sums + term * term_size,
                                   .out_row = width,
                                   .bias = NULL,
                                   .addend = group > start ? sums + term * term_size : NULL});
  }
  for (int64_t input = 0; input < x.channels; input++)
    for (int64_t c = 0; c < width; c += AC_LANES)
      transform(ac_winograd_taps_gradient, SPAN, sums + input * width + c, SPAN * term_size, term_size, 3,
                part_line(args, part, (first_input + input) * TAPS) + first_output + c, 3 * args->line, args->line);
}

// Adds up the parts for a vector of outputs.
static void total_task(const void *context, int64_t index, void *scratch) {
  (void)scratch;
  const weight_args *args = context;
  const ac_convolve_call *call = args->call;
  int64_t first = index * AC_LANES, lanes = AC_MIN(AC_LANES, call->form.outputs - first),
          lines = call->form.inputs * TAPS;
  for (int64_t line = 0; line <= lines; line++) {
    ac_vector sum = {0};
    for (int64_t part = 0; part < args->parts; part++) sum += ac_load(part_line(args, part, line) + first, AC_LANES);
    if (line == lines && call->bias_gradient) ac_store(call->bias_gradient + first, sum, lanes);
    if (line == lines || !call->weight_gradient) continue;
    for (int64_t lane = 0; lane < lanes; lane++) call->weight_gradient[(first + lane) * lines + line] = sum[lane];
  }
}

static bool differentiate_weight(const ac_convolve_call *call) {
  const ac_convolution_form *form = &call->form;
  weight_args args = {.call = call,
                      .tiles = tiling_of(form),
                      .parts = 0,
                      .input_blocks = ac_divide_up(form->inputs, BLOCK),
                      .output_blocks = ac_divide_up(form->outputs, BLOCK),
                      .line = whole_vectors(form->outputs)};
  int64_t blocks = args.input_blocks * args.output_blocks;
  args.parts = AC_MIN(ac_divide_up(MOST_PARTS, blocks), ac_divide_up(args.tiles.groups, 2));
  int64_t inputs = AC_MIN(BLOCK, form->inputs), outputs = AC_MIN(BLOCK, args.line);
  int64_t scratch = TERMS * (inputs * outputs + 16) + GROUP_TILES * (tile_pitch(inputs) + tile_pitch(outputs)) +
                    strip_size(AC_MAX(inputs, outputs));
  int64_t sums = args.parts * (form->inputs * TAPS + 1) * args.line;
  return (args.part_sums = ac_workspace(ac_cpu(), (size_t)sums * sizeof(float))) &&
         ac_cpu_run(part_task, &args, args.parts * blocks, (double)sums * (double)args.tiles.groups,
                    (size_t)scratch * sizeof(float)) &&
         ac_cpu_run(total_task, &args, args.line / AC_LANES, (double)sums, 0);
}

bool ac_winograd_backward(const ac_convolve_call *call) {
  const ac_convolution_form *form = &call->form;
  correlation by_x = {
      .tiles = tiling_of(form),
      .in = {.data = call->y_gradient, .channels = form->outputs, .pitch = form->outputs, .periodic = form->periodic},
      .outputs = form->inputs,
      .weight = call->weight,
      .transposed = true,
      .silu_inputs = form->silu ? call->x : NULL,
      .out = call->x_gradient};
  if (call->x_gradient && !correlate(by_x)) return false;
  return (!call->weight_gradient && !call->bias_gradient) || differentiate_weight(call);
}
