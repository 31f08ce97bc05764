// The backward pass of a chain of pointwise layers. Each tile first goes forwards again.
#include "core/backend/cpu/vector/dense.h"

// A lone layer of WIDE inputs and outputs goes backwards as two whole matrix products.
enum { WIDE = 128 };

typedef struct {
  ac_dense_plan plan;
  // A part is a run of spans with its own sums of the parameters' gradients; the parts are added up in order.
  float *sums;
  int64_t parts, sums_per_part, sum_offsets[AC_DENSE_LAYERS][AC_DENSE_OPERANDS];
  int64_t groups_per_part; // the most that a part can touch
} backward_args;

static int64_t first_span_of(const backward_args *args, int64_t part) { return part * args->plan.spans / args->parts; }

static int64_t first_group_of(const backward_args *args, int64_t part) {
  return first_span_of(args, part) / args->plan.spans_per_group;
}

// Where a part sums an operand's gradient for a group, or NULL if that gradient is not wanted.
static float *sum_of(const backward_args *args, int64_t part, int index, int operand, int64_t group) {
  const ac_dense_layer *layer = &args->plan.call->layers[index];
  if (!layer->gradients[operand]) return NULL;
  int64_t row = operand >= AC_DENSE_SCALE ? group - first_group_of(args, part) : 0;
  return args->sums + part * args->sums_per_part + args->sum_offsets[index][operand] + row * layer->outputs;
}

// Adds up some columns of a, or of a * b; which is also stored, if there is a place for it.
AC_INLINE void add_vectors(float *sums, const float *a, const float *b, float *product, int64_t rows, int64_t width,
                           int64_t column, int vectors, int64_t lanes) {
  ac_vector totals[4] = {0};
  for (int64_t at = column; at < rows * width; at += width) {
    for (int64_t i = 0; i < vectors; i++) {
      ac_vector value = ac_load(a + at + i * AC_LANES, lanes);
      if (b) value *= ac_load(b + at + i * AC_LANES, lanes);
      if (product) ac_store(product + at + i * AC_LANES, value, lanes);
      totals[i] += value;
    }
  }
  for (int64_t i = 0; i < vectors; i++)
    ac_store(sums + column + i * AC_LANES, ac_load(sums + column + i * AC_LANES, lanes) + totals[i], lanes);
}

AC_INLINE void add_columns(float *sums, const float *a, const float *b, float *product, int64_t rows, int64_t width) {
  int64_t column = 0;
  for (; width - column >= 4 * AC_LANES; column += 4 * AC_LANES)
    add_vectors(sums, a, b, product, rows, width, column, 4, AC_LANES);
  for (; width - column >= 2 * AC_LANES; column += 2 * AC_LANES)
    add_vectors(sums, a, b, product, rows, width, column, 2, AC_LANES);
  for (; column < width; column += AC_LANES) add_vectors(sums, a, b, product, rows, width, column, 1, width - column);
}

// Takes the gradient of a layer's result back to its sum v, which it returns, and on to the operands of that sum.
static const float *backward_layer(const backward_args *args, int64_t part, int index, ac_dense_rows t, const float *in,
                                   ac_layer_memory memory, const float *g) {
  const ac_dense_layer *layer = &args->plan.call->layers[index];
  const float *scale = layer->operands[AC_DENSE_SCALE];
  int64_t width = layer->outputs, count = t.rows * width;
  float *addend = layer->gradients[AC_DENSE_ADDEND], *sum;
  float *own = !addend ? memory.slope : index ? addend + t.first * width : t.addend_gradient;
  // The first sum of columns comes with the product by the slope.
  float *plain_sum = sum_of(args, part, index, scale ? AC_DENSE_SHIFT : AC_DENSE_BIAS, t.group);
  if (layer->activation && plain_sum) {
    add_columns(plain_sum, g, memory.slope, own, t.rows, width);
  } else if (layer->activation) {
#pragma omp simd
    for (int64_t i = 0; i < count; i++) own[i] = g[i] * memory.slope[i];
  } else if (plain_sum) {
    add_columns(plain_sum, g, NULL, NULL, t.rows, width);
  }
  if (layer->activation) g = own;
  if (scale) {
    if ((sum = sum_of(args, part, index, AC_DENSE_SCALE, t.group)))
      add_columns(sum, g, ac_dense_sum(layer, t, memory), NULL, t.rows, width);
    ac_cpu_scale_columns(own, g, scale + t.group * width, 1, NULL, NULL, t.rows, width);
    g = own;
    if ((sum = sum_of(args, part, index, AC_DENSE_BIAS, 0))) add_columns(sum, g, NULL, NULL, t.rows, width);
  }
  if (addend && g != own) memcpy(own, g, (size_t)count * sizeof *own);
  if ((sum = sum_of(args, part, index, AC_DENSE_GATE, 0)))
    add_columns(sum, g, ac_dense_x(&args->plan, t), NULL, t.rows, width);
  if ((sum = sum_of(args, part, index, AC_DENSE_WEIGHT, 0)))
    ac_cpu_product(&(ac_product){.m = width,
                                 .n = layer->inputs,
                                 .k = t.rows,
                                 .a = g,
                                 .a_row = 1,
                                 .a_column = width,
                                 .b = in,
                                 .b_row = layer->inputs,
                                 .out = sum,
                                 .out_row = layer->inputs,
                                 .addend = sum,
                                 .ahead = t.ahead});
  return g;
}

static void backward_tile(const backward_args *args, int64_t part, ac_dense_rows t, const ac_layer_memory *memory) {
  const ac_dense_call *call = args->plan.call;
  const float *x = ac_dense_x(&args->plan, t);
  int last = call->layer_count - 1;
  for (int s = 0; s <= last; s++)
    if (s < last || call->layers[s].activation || call->layers[s].operands[AC_DENSE_SCALE])
      ac_cpu_dense_layer(&args->plan, s, t, s ? memory[s - 1].result : x, memory[s]);

  // What reaches x through gates is `gated` times `gate`, or as it is. The last product adds it.
  const float *g = call->y_gradient + t.first * call->layers[last].outputs, *gated = NULL, *gate = NULL;
  float *x_gradient = call->x_gradient ? call->x_gradient + t.first * call->layers[0].inputs : NULL;
  for (int s = last; s >= 0; s--) {
    const ac_dense_layer *layer = &call->layers[s];
    g = backward_layer(args, part, s, t, s ? memory[s - 1].result : x, memory[s], g);
    if (x_gradient && layer->operands[AC_DENSE_GATE] && !gated) {
      gated = g, gate = layer->operands[AC_DENSE_GATE];
    } else if (x_gradient && layer->operands[AC_DENSE_GATE]) {
      if (gate) ac_cpu_scale_columns(x_gradient, gated, gate, 0, NULL, NULL, t.rows, layer->outputs);
      ac_cpu_scale_columns(x_gradient, g, layer->operands[AC_DENSE_GATE], 0, x_gradient, NULL, t.rows, layer->outputs);
      gated = x_gradient, gate = NULL;
    }
    float *previous = s ? memory[s - 1].result : x_gradient; // that result has served its last purpose
    if (previous)
      ac_cpu_product(&(ac_product){.m = t.rows,
                                   .n = layer->inputs,
                                   .k = layer->outputs,
                                   .a = g,
                                   .a_row = layer->outputs,
                                   .a_column = 1,
                                   .b = layer->operands[AC_DENSE_WEIGHT],
                                   .b_row = layer->inputs,
                                   .out = previous,
                                   .out_row = layer->inputs,
                                   .bias = NULL,
                                   .addend = s ? NULL : gated,
                                   .gate = s ? NULL : gate,
                                   .ahead = t.ahead});
    g = previous;
  }
}

// A synthesised addend's gradient replaces it in the scratch, tile by tile, and is then transformed back.
static void backward_span(const backward_args *args, int64_t part, int64_t index, float *scratch,
                          const ac_layer_memory *memory) {
  const ac_dense_plan *plan = &args->plan;
  const ac_dense_call *call = plan->call;
  ac_ahead ahead;
  ac_dense_rows span = ac_cpu_dense_span(plan, index, scratch, &ahead);
  float *gradient = call->layers->gradients[AC_DENSE_ADDEND];
  if (gradient) span.addend_gradient = call->synthesis.matrix ? scratch : gradient + span.first * call->layers->outputs;
  for (int64_t row = 0; row < span.rows; row += plan->tile_rows)
    backward_tile(args, part, ac_dense_tile(plan, span, row), memory);
  if (gradient && call->synthesis.matrix)
    ac_cpu_dft_lines(&(ac_dft_call){.dtype = call->dtype,
                                    .form = call->synthesis,
                                    .lines = span.rows / call->synthesis.points,
                                    .inner = call->layers->outputs,
                                    .in = scratch,
                                    .out = gradient + ac_dense_spectrum_at(call, span.first)},
                     scratch + plan->field_floats, &ahead);
}

// The layers' memory shares its place with the transform's scratch. Unscaled sums come last, since few layers have any.
static void backward_part(const void *context, int64_t part, void *scratch) {
  const backward_args *args = context;
  const ac_dense_layer *layers = args->plan.call->layers;
  ac_layer_memory memory[AC_DENSE_LAYERS];
  float *next = (float *)scratch + args->plan.field_floats;
  for (int s = 0; s < AC_DENSE_LAYERS; s++) { // unused layers have no outputs
    int64_t size = ac_whole_lines(AC_DENSE_TILE * layers[s].outputs);
    memory[s] = (ac_layer_memory){.result = next, .slope = next + size};
    next += 2 * size;
  }
  for (int s = 0; s < AC_DENSE_LAYERS; next += ac_whole_lines(AC_DENSE_TILE * layers[s++].outputs))
    memory[s].unscaled = next;
  memset(args->sums + part * args->sums_per_part, 0, (size_t)args->sums_per_part * sizeof(float));
  for (int64_t index = first_span_of(args, part); index < first_span_of(args, part + 1); index++)
    backward_span(args, part, index, scratch, memory);
}

// The elements of an operand's gradient that are summed over rows, for each group if it is per group.
static int64_t summed_size(const ac_dense_layer *layer, int operand) {
  if (!layer->gradients[operand] || operand == AC_DENSE_ADDEND) return 0;
  return layer->outputs * (operand == AC_DENSE_WEIGHT ? layer->inputs : 1);
}

static void add_up_parts(const void *context, int64_t index, void *scratch) {
  (void)scratch;
  const backward_args *args = context;
  int s = (int)index / AC_DENSE_OPERANDS, operand = (int)index % AC_DENSE_OPERANDS;
  const ac_dense_layer *layer = &args->plan.call->layers[s];
  int64_t size = summed_size(layer, operand);
  bool per_group = operand >= AC_DENSE_SCALE;
  if (!size) return;
  memset(layer->gradients[operand], 0, (size_t)(size * (per_group ? args->plan.call->groups : 1)) * sizeof(float));
  for (int64_t part = 0; part < args->parts; part++) {
    int64_t group = per_group ? first_group_of(args, part) : 0;
    int64_t count = size * (per_group ? AC_MIN(args->groups_per_part, args->plan.call->groups - group) : 1);
    const float *sum = sum_of(args, part, s, operand, group);
    float *total = layer->gradients[operand] + group * size;
    for (int64_t i = 0; i < count; i++) total[i] += sum[i];
  }
}

static bool is_wide_layer(const ac_dense_call *call) {
  const ac_dense_layer *layer = call->layers;
  return call->layer_count == 1 && AC_MIN(layer->inputs, layer->outputs) >= WIDE && !layer->activation &&
         !layer->operands[AC_DENSE_GATE] && !layer->operands[AC_DENSE_SCALE] && !call->synthesis.matrix;
}

bool AC_PER_ISA(dense_backward)(ac_device *device, const ac_dense_call *call) {
  if (is_wide_layer(call)) return ac_cpu_dense_wide_backward(device, call);
  ac_scope scope = ac_scope_enter();
  backward_args args = {0};
  const ac_dense_plan *plan = &args.plan;
  double work = ac_cpu_dense_plan(device, call, false, &args.plan);
  args.parts = AC_MIN(ac_divide_up(plan->spans, 4), AC_MAX(32, 2 * (int64_t)ac_cpu_threads()));
  args.groups_per_part = ac_divide_up(call->groups, args.parts) + 1;
  for (int s = 0; s < call->layer_count; s++) {
    for (int operand = 0; operand < AC_DENSE_OPERANDS; operand++) {
      int64_t size = summed_size(&call->layers[s], operand) * (operand >= AC_DENSE_SCALE ? args.groups_per_part : 1);
      args.sum_offsets[s][operand] = args.sums_per_part;
      args.sums_per_part += ac_whole_lines(size);
    }
  }
  args.sums = ac_workspace(device, (size_t)(args.parts * args.sums_per_part) * sizeof(float));
  int64_t floats = plan->field_floats + AC_MAX(plan->dft_floats, plan->widest * call->layer_count * 3 * AC_DENSE_TILE);
  return ac_scope_finish(scope,
                         work > 0 && args.sums &&
                             ac_cpu_run(backward_part, &args, args.parts, work, (size_t)floats * sizeof(float)) &&
                             ac_cpu_run(add_up_parts, &args, (int64_t)call->layer_count * AC_DENSE_OPERANDS,
                                        (double)(args.parts * args.sums_per_part), 0));
}
