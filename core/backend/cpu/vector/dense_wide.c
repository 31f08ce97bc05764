// The backward pass of one wide linear layer, as two whole products. Tiles would each add to all of the weight's
// gradient, which no longer stays in cache.
#include "core/backend/cpu/vector/dense.h"

// A task has a block of the weight's gradient and a run of the rows, which it takes DEPTH at a time.
enum { OUTPUTS = 132, INPUTS = 128, DEPTH = 128, PANEL = 2 * AC_LANES, ENOUGH_TASKS = 16, SHORTEST_RUN = 4 * DEPTH };

typedef struct {
  const ac_dense_call *call;
  int64_t rows, across, blocks, runs;
  float *sums; // [runs, outputs, inputs], then [runs, outputs]; or with one run, none
} wide_args;

static float *sums_of(const wide_args *args, int operand, int64_t run) {
  const ac_dense_layer *layer = args->call->layers;
  if (args->runs == 1 || !layer->gradients[operand]) return layer->gradients[operand];
  int64_t weights = layer->outputs * layer->inputs;
  return args->sums + (operand == AC_DENSE_BIAS ? args->runs * weights + run * layer->outputs : run * weights);
}

AC_INLINE void copy_rows(float *to, int64_t to_row, const float *from, int64_t from_row, int64_t rows, int64_t width) {
  for (int64_t row = 0; row < rows; row++)
    for (int64_t at = 0; at < width; at += AC_LANES)
      ac_store(to + row * to_row + at, ac_load(from + row * from_row + at, width - at), width - at);
}

static void sum_block(const void *context, int64_t index, void *scratch) {
  const wide_args *args = context;
  int64_t inputs = args->call->layers->inputs, outputs = args->call->layers->outputs, run = index / args->blocks;
  int64_t first_input = index % args->across * INPUTS, first_output = index % args->blocks / args->across * OUTPUTS;
  int64_t m = AC_MIN(OUTPUTS, outputs - first_output), n = AC_MIN(INPUTS, inputs - first_input);
  int64_t begin = run * args->rows / args->runs, end = (run + 1) * args->rows / args->runs,
          g_row = ac_whole_lines(OUTPUTS);
  float *weight = sums_of(args, AC_DENSE_WEIGHT, run), *bias = first_input ? NULL : sums_of(args, AC_DENSE_BIAS, run);
  float *g = scratch, *panel = g + DEPTH * g_row;
  double totals[OUTPUTS] = {0};
  for (int64_t row = begin; row < end; row += DEPTH) {
    int64_t depth = AC_MIN(DEPTH, end - row), next = AC_MIN(DEPTH, end - row - depth);
    const float *from = args->call->y_gradient + row * outputs + first_output,
                *x = args->call->x + row * inputs + first_input;
    ac_ahead ahead = {.pace = 1};
    if (next) ac_ahead_add_rows(&ahead, x + depth * inputs, next, n, inputs);
    if (next) ac_ahead_add_rows(&ahead, from + depth * outputs, next, m, outputs);
    copy_rows(g, g_row, from, outputs, depth, m);
    for (int64_t i = 0; bias && i < depth; i++)
      for (int64_t o = 0; o < m; o++) totals[o] += g[i * g_row + o];
    for (int64_t column = 0; weight && column < n; column += PANEL) {
      float *out = weight + first_output * inputs + first_input + column;
      copy_rows(panel, PANEL, x + column, inputs, depth, AC_MIN(PANEL, n - column));
      ac_cpu_product(&(ac_product){.m = m,
                                   .n = AC_MIN(PANEL, n - column),
                                   .k = depth,
                                   .a = g,
                                   .a_row = 1,
                                   .a_column = g_row,
                                   .b = panel,
                                   .b_row = PANEL,
                                   .out = out,
                                   .out_row = inputs,
                                   .addend = row > begin ? out : NULL,
                                   .ahead = &ahead});
    }
  }
  for (int64_t o = 0; bias && o < m; o++) bias[first_output + o] = (float)totals[o];
}

static bool add_up_runs(ac_device *device, const wide_args *args, int operand, int64_t count) {
  ac_reduce_call sum = {.reduction = AC_SUM,
                        .dtype = AC_FLOAT32,
                        .outer = 1,
                        .length = args->runs,
                        .inner = count,
                        .factor = 1,
                        .in = sums_of(args, operand, 0),
                        .out = args->call->layers->gradients[operand]};
  return args->runs == 1 || !sum.out || AC_PER_ISA(reduce)(device, &sum);
}

static bool by_parameters(ac_device *device, const ac_dense_call *call) {
  int64_t inputs = call->layers->inputs, outputs = call->layers->outputs;
  if (!call->layers->gradients[AC_DENSE_WEIGHT] && !call->layers->gradients[AC_DENSE_BIAS]) return true;
  wide_args args = {.call = call, .rows = call->groups * call->rows, .across = ac_divide_up(inputs, INPUTS)};
  args.blocks = args.across * ac_divide_up(outputs, OUTPUTS);
  args.runs =
      AC_MIN(ac_divide_up(AC_MAX(ENOUGH_TASKS, ac_cpu_threads()), args.blocks), ac_divide_up(args.rows, SHORTEST_RUN));
  if (args.runs > 1 &&
      !(args.sums = ac_workspace(device, (size_t)(args.runs * outputs * (inputs + 1)) * sizeof(float))))
    return false;
  return ac_cpu_run(sum_block, &args, args.blocks * args.runs, (double)args.rows * (double)(inputs * outputs),
                    (size_t)(ac_whole_lines(OUTPUTS) + PANEL) * DEPTH * sizeof(float)) &&
         add_up_runs(device, &args, AC_DENSE_WEIGHT, outputs * inputs) &&
         add_up_runs(device, &args, AC_DENSE_BIAS, outputs);
}

// A forward pass, through the transposed weight.
static bool by_x(ac_device *device, const ac_dense_call *call) {
  if (!call->x_gradient) return true;
  const ac_dense_layer *layer = call->layers;
  ac_dense_call back = {.dtype = call->dtype,
                        .groups = call->groups,
                        .rows = call->rows,
                        .layer_count = 1,
                        .layers = {{.inputs = layer->outputs, .outputs = layer->inputs}},
                        .x = call->y_gradient,
                        .y = call->x_gradient};
  back.layers->operands[AC_DENSE_WEIGHT] = layer->operands[AC_DENSE_WEIGHT];
  return ac_cpu_dense_forward_as(device, &back, true);
}

bool ac_cpu_dense_wide_backward(ac_device *device, const ac_dense_call *call) {
  float *addend = call->layers->gradients[AC_DENSE_ADDEND];
  if (addend)
    memcpy(addend, call->y_gradient, (size_t)(call->groups * call->rows * call->layers->outputs) * sizeof *addend);
  ac_scope scope = ac_scope_enter();
  return ac_scope_finish(scope, by_x(device, call) && by_parameters(device, call));
}
