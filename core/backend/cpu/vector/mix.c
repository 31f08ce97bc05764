// The complex product of each Fourier mode, as one real product: the rows [2 batch, inputs] of real and imaginary
// parts times the interleaved weight [inputs, 2 outputs] give all four partial products.
#include "core/backend/cpu/vector/vector.h"

// A mode's rows lie a whole spectrum apart, often in the same few sets of the cache, so they are gathered first.
static void gather_rows(const ac_mix_call *call, int64_t mode, float *rows) {
  for (int64_t row = 0; row < 2 * call->batch; row++)
    memcpy(rows + row * call->inputs, call->x + (row * call->modes + mode) * call->inputs,
           (size_t)call->inputs * sizeof *rows);
}

// Each weight is used once for each row, so with few rows there is little time to fetch the next mode's.
static ac_ahead next_mode(const ac_mix_call *call, int64_t mode) {
  ac_ahead ahead = {.pace = (int)ac_divide_up(16, call->batch)};
  int64_t inputs = call->inputs, outputs = call->outputs, size = 2 * inputs * outputs, rows = 2 * call->batch;
  if (++mode == call->modes) return ahead;
  const float *y = call->y_gradient ? call->y_gradient : call->y;
  if (call->weight_gradient) ac_ahead_add(&ahead, call->weight_gradient + mode * size, size);
  ac_ahead_add(&ahead, call->weight + mode * size, size);
  ac_ahead_add_rows(&ahead, y + mode * outputs, rows, outputs, call->modes * outputs);
  ac_ahead_add_rows(&ahead, call->x + mode * inputs, rows, inputs, call->modes * inputs);
  return ahead;
}

static void forward_mode(const void *args, int64_t mode, void *scratch) {
  const ac_mix_call *call = args;
  int64_t inputs = call->inputs, outputs = call->outputs, plane = call->modes * outputs, rows = 2 * call->batch;
  float *partial = scratch, *x = partial + rows * 2 * outputs;
  ac_ahead ahead = next_mode(call, mode);
  gather_rows(call, mode, x);
  ac_cpu_product(&(ac_product){.m = rows,
                               .n = 2 * outputs,
                               .k = inputs,
                               .a = x,
                               .a_row = inputs,
                               .a_column = 1,
                               .b = call->weight + mode * inputs * 2 * outputs,
                               .b_row = 2 * outputs,
                               .out = partial,
                               .out_row = 2 * outputs,
                               .ahead = &ahead});
  for (int64_t b = 0; b < call->batch; b++) {
    const float *of_real = partial + b * 4 * outputs, *of_imaginary = of_real + 2 * outputs;
    float *y = call->y + b * 2 * plane + mode * outputs;
#pragma omp simd
    for (int64_t o = 0; o < outputs; o++) {
      y[o] = of_real[2 * o] - of_imaginary[2 * o + 1];
      y[plane + o] = of_real[2 * o + 1] + of_imaginary[2 * o];
    }
  }
}

// The gradient of x is worked out transposed, since the rows are cheaper to turn than the weight.
static void backward_mode(const void *args, int64_t mode, void *scratch) {
  const ac_mix_call *call = args;
  int64_t inputs = call->inputs, outputs = call->outputs, plane = call->modes * outputs, rows = 2 * call->batch;
  float *partial = scratch, *x = partial + rows * 2 * outputs, *turned = x + rows * inputs;
  ac_ahead ahead = next_mode(call, mode);
  for (int64_t b = 0; b < call->batch; b++) {
    float *of_real = partial + b * 4 * outputs, *of_imaginary = of_real + 2 * outputs;
    const float *g = call->y_gradient + b * 2 * plane + mode * outputs;
#pragma omp simd
    for (int64_t o = 0; o < outputs; o++) {
      of_real[2 * o] = g[o], of_real[2 * o + 1] = g[plane + o];
      of_imaginary[2 * o] = g[plane + o], of_imaginary[2 * o + 1] = -g[o];
    }
  }
  int64_t at = mode * inputs * 2 * outputs;
  if (call->weight_gradient) {
    gather_rows(call, mode, x);
    ac_cpu_product(&(ac_product){.m = inputs,
                                 .n = 2 * outputs,
                                 .k = rows,
                                 .a = x,
                                 .a_row = 1,
                                 .a_column = inputs,
                                 .b = partial,
                                 .b_row = 2 * outputs,
                                 .out = call->weight_gradient + at,
                                 .out_row = 2 * outputs,
                                 .ahead = &ahead});
  }
  if (!call->x_gradient) return;
  ac_cpu_transpose(turned, rows, partial, 2 * outputs, rows, 2 * outputs);
  ac_cpu_product(&(ac_product){.m = inputs,
                               .n = rows,
                               .k = 2 * outputs,
                               .a = call->weight + at,
                               .a_row = 2 * outputs,
                               .a_column = 1,
                               .b = turned,
                               .b_row = rows,
                               .out = x,
                               .out_row = rows,
                               .ahead = &ahead});
  ac_cpu_transpose(call->x_gradient + mode * inputs, call->modes * inputs, x, rows, inputs, rows);
}

static bool run(ac_cpu_task *task, const ac_mix_call *call) {
  size_t scratch = (size_t)(2 * call->batch * (call->inputs + 4 * call->outputs)) * sizeof(float);
  return ac_cpu_run(task, call, call->modes, (double)(call->batch * call->modes * call->inputs * call->outputs),
                    scratch);
}

bool AC_PER_ISA(mix_forward)(ac_device *device, const ac_mix_call *call) {
  (void)device;
  return run(forward_mode, call);
}

bool AC_PER_ISA(mix_backward)(ac_device *device, const ac_mix_call *call) {
  (void)device;
  return run(backward_mode, call);
}
