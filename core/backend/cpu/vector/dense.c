// Chains of pointwise layers: their plan, and the forward pass.
#include "core/backend/cpu/vector/dense.h"

// Weights of more than NARROW outputs are cut into panels: their long rows would crowd into a few sets of the cache.
enum { NARROW = 32, PANEL = 2 * AC_LANES };

static int64_t panel_width(const ac_dense_layer *layer) { return layer->outputs > NARROW ? PANEL : layer->outputs; }

void ac_cpu_scale_columns(float *out, const float *in, const float *factors, float offset, const float *tile_addend,
                          const float *row_addend, int64_t rows, int64_t width) {
  for (int64_t column = 0, lanes = width; lanes > 0; column += AC_LANES, lanes -= AC_LANES) {
    ac_vector factor = offset + ac_load(factors + column, lanes);
    ac_vector shift = row_addend ? ac_load(row_addend + column, lanes) : (ac_vector){0};
    for (int64_t at = column; at < rows * width; at += width)
      ac_store(out + at, factor * ac_load(in + at, lanes) + (tile_addend ? ac_load(tile_addend + at, lanes) : shift),
               lanes);
  }
}

// Storing a value and reading it back takes about as long as this many multiply-adds.
bool AC_PER_ISA(keeps_layer)(const ac_dense_layer *layer) { return layer->activation && layer->inputs >= 64; }

static void make_sum(const ac_dense_plan *plan, int index, ac_dense_rows tile, const float *in, float *sum) {
  const ac_dense_layer *layer = &plan->call->layers[index];
  const float *const *operands = layer->operands;
  int64_t width = layer->outputs;
  const float *bias = operands[AC_DENSE_BIAS], *gate = operands[AC_DENSE_GATE], *addend = operands[AC_DENSE_ADDEND];
  if (addend) addend = index ? addend + tile.first * width : tile.addend;
  if (gate && addend) { // the product takes only one of them
    ac_cpu_scale_columns(sum, ac_dense_x(plan, tile), gate, 0, addend, NULL, tile.rows, width);
    addend = sum, gate = NULL;
  }
  if (gate) addend = ac_dense_x(plan, tile);
  for (int64_t first = 0; first < width; first += panel_width(layer)) {
    int64_t columns = AC_MIN(panel_width(layer), width - first);
    ac_cpu_product(&(ac_product){.m = tile.rows,
                                 .n = columns,
                                 .k = layer->inputs,
                                 .a = in,
                                 .a_row = layer->inputs,
                                 .a_column = 1,
                                 .b = plan->packed[index] + first * layer->inputs,
                                 .b_row = columns,
                                 .out = sum + first,
                                 .out_row = width,
                                 .bias = bias ? bias + first : NULL,
                                 .addend = addend ? addend + first : NULL,
                                 .gate = gate ? gate + first : NULL,
                                 .ahead = tile.ahead});
  }
}

void ac_cpu_dense_layer(const ac_dense_plan *plan, int index, ac_dense_rows tile, const float *in,
                        ac_layer_memory memory) {
  const ac_dense_layer *layer = &plan->call->layers[index];
  const float *scale = layer->operands[AC_DENSE_SCALE];
  int64_t width = layer->outputs;
  float *sum = ac_dense_sum(layer, tile, memory);
  if (!layer->kept || !plan->call->y_gradient) make_sum(plan, index, tile, in, sum);
  if (scale)
    ac_cpu_scale_columns(memory.result, sum, scale + tile.group * width, 1, NULL,
                         layer->operands[AC_DENSE_SHIFT] + tile.group * width, tile.rows, width);
  ac_cpu_activate(layer->activation, scale ? memory.result : sum, memory.result, memory.slope, tile.rows * width);
}

static const float *addend_needed(const ac_dense_call *call) {
  return call->y_gradient && call->layers->kept ? NULL : call->layers->operands[AC_DENSE_ADDEND];
}

static ac_dense_rows rows_of_span(const ac_dense_plan *plan, int64_t index) {
  int64_t group = index / plan->spans_per_group, row = index % plan->spans_per_group * plan->span_rows;
  return (ac_dense_rows){
      .group = group, .first = group * plan->call->rows + row, .rows = AC_MIN(plan->span_rows, plan->call->rows - row)};
}

// In the reverse of the order of need.
static void look_ahead(const ac_dense_call *call, ac_dense_rows next, ac_ahead *ahead) {
  int64_t inputs = call->layers->inputs, outputs = call->layers[call->layer_count - 1].outputs;
  if (call->x_gradient) ac_ahead_add(ahead, call->x_gradient + next.first * inputs, next.rows * inputs);
  ac_ahead_add(ahead, (call->y_gradient ? call->y_gradient : call->y) + next.first * outputs, next.rows * outputs);
  ac_ahead_add(ahead, call->x + next.first * inputs, next.rows * inputs);
  for (const ac_dense_layer *layer = call->layers; layer < call->layers + call->layer_count; layer++)
    if (layer->kept) ac_ahead_add(ahead, layer->kept + next.first * layer->outputs, next.rows * layer->outputs);
  const float *addend = addend_needed(call);
  if (addend && call->synthesis.matrix)
    ac_ahead_add(ahead, addend + ac_dense_spectrum_at(call, next.first), ac_dense_spectrum_at(call, next.rows));
  else if (addend)
    ac_ahead_add(ahead, addend + next.first * call->layers->outputs, next.rows * call->layers->outputs);
}

ac_dense_rows ac_cpu_dense_span(const ac_dense_plan *plan, int64_t index, float *scratch, ac_ahead *ahead) {
  const ac_dense_call *call = plan->call;
  ac_dense_rows span = rows_of_span(plan, index);
  *(span.ahead = ahead) = (ac_ahead){.pace = 1};
  if (index + 1 < plan->spans) look_ahead(call, rows_of_span(plan, index + 1), ahead);
  const float *addend = addend_needed(call);
  if (!addend) return span;
  span.addend = call->synthesis.matrix ? scratch : addend + span.first * call->layers->outputs;
  if (call->synthesis.matrix)
    ac_cpu_dft_lines(&(ac_dft_call){.dtype = call->dtype,
                                    .form = call->synthesis,
                                    .lines = span.rows / call->synthesis.points,
                                    .inner = call->layers->outputs,
                                    .in = addend + ac_dense_spectrum_at(call, span.first),
                                    .out = scratch,
                                    .to_points = true},
                     scratch + plan->field_floats, ahead);
  return span;
}

static void forward_span(const void *context, int64_t index, void *scratch) {
  const ac_dense_plan *plan = context;
  const ac_dense_call *call = plan->call;
  ac_ahead ahead;
  ac_dense_rows span = ac_cpu_dense_span(plan, index, scratch, &ahead);
  float *between = (float *)scratch + plan->field_floats; // the transform has finished with this
  for (int64_t row = 0; row < span.rows; row += plan->tile_rows) {
    ac_dense_rows tile = ac_dense_tile(plan, span, row);
    const float *in = ac_dense_x(plan, tile);
    for (int s = 0; s < call->layer_count; s++) {
      float *out = s + 1 < call->layer_count ? between + s % 2 * AC_DENSE_TILE * plan->widest
                                             : call->y + tile.first * call->layers[s].outputs;
      ac_cpu_dense_layer(plan, s, tile, in, (ac_layer_memory){out, NULL, out});
      in = out;
    }
  }
}

typedef struct {
  const ac_dense_layer *layer;
  float *packed;
  bool transposed;
} packing;

static void pack_panel(const void *context, int64_t index, void *scratch) {
  (void)scratch;
  const packing *args = context;
  int64_t inputs = args->layer->inputs, first = index * panel_width(args->layer);
  int64_t columns = AC_MIN(panel_width(args->layer), args->layer->outputs - first);
  const float *weight = args->layer->operands[AC_DENSE_WEIGHT];
  float *to = args->packed + first * inputs;
  if (!args->transposed) ac_cpu_transpose(to, columns, weight + first * inputs, inputs, columns, inputs);
  for (int64_t i = 0; args->transposed && i < inputs; i++)
    memcpy(to + i * columns, weight + i * args->layer->outputs + first, (size_t)columns * sizeof *to);
}

static void plan_spans(ac_dense_plan *plan) {
  const ac_dense_call *call = plan->call;
  int64_t line = call->synthesis.matrix ? call->synthesis.points : 1;
  plan->span_rows = AC_MAX(1, AC_DENSE_TILE / line) * line;
  plan->tile_rows = ac_divide_up(plan->span_rows, ac_divide_up(plan->span_rows, AC_DENSE_TILE));
  plan->spans_per_group = ac_divide_up(call->rows, plan->span_rows);
  plan->spans = call->groups * plan->spans_per_group;
  if (!call->synthesis.matrix) return;
  plan->field_floats = ac_whole_lines(plan->span_rows * call->layers->outputs);
  plan->dft_floats = ac_cpu_dft_scratch(&call->synthesis);
}

double ac_cpu_dense_plan(ac_device *device, const ac_dense_call *call, bool transposed, ac_dense_plan *plan) {
  *plan = (ac_dense_plan){.call = call};
  plan_spans(plan);
  int64_t weights = 0;
  for (int s = 0; s < call->layer_count; s++) {
    const ac_dense_layer *layer = &call->layers[s];
    int64_t size = layer->inputs * layer->outputs, panels = ac_divide_up(layer->outputs, panel_width(layer));
    plan->packed[s] = ac_workspace(device, (size_t)size * sizeof(float));
    if (!plan->packed[s] ||
        !ac_cpu_run(pack_panel, &(packing){layer, plan->packed[s], transposed}, panels, (double)size, 0))
      return 0;
    plan->widest = AC_MAX(plan->widest, ac_whole_lines(layer->outputs));
    weights += size;
  }
  return (double)weights * (double)(call->groups * call->rows);
}

bool ac_cpu_dense_forward_as(ac_device *device, const ac_dense_call *call, bool transposed) {
  ac_scope scope = ac_scope_enter();
  ac_dense_plan plan;
  double work = ac_cpu_dense_plan(device, call, transposed, &plan);
  int64_t floats = plan.field_floats + AC_MAX(plan.dft_floats, plan.widest * 2 * AC_DENSE_TILE);
  return ac_scope_finish(
      scope, work > 0 && ac_cpu_run(forward_span, &plan, plan.spans, work / 4, (size_t)floats * sizeof(float)));
}

bool AC_PER_ISA(dense_forward)(ac_device *device, const ac_dense_call *call) {
  return ac_cpu_dense_forward_as(device, call, false);
}
