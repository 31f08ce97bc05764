// The complex product of each Fourier mode, as one real product: the rows [2 batch, inputs] of real and imaginary
// parts times the interleaved weight [inputs, 2 outputs] give all four partial products.
#include "core/backend/cpu/vector/vector.h"

static void forward_mode(const void *job, int64_t mode, void *scratch) {
  const ac_mix_call *call = job;
  int64_t inputs = call->inputs, outputs = call->outputs, plane = call->modes * outputs;
  float *partial = scratch;
  ac_cpu_product(&(ac_product){2 * call->batch, 2 * outputs, inputs, call->x + mode * inputs, call->modes * inputs, 1,
                               call->weight + mode * inputs * 2 * outputs, 2 * outputs, partial, 2 * outputs});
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

static void backward_mode(const void *job, int64_t mode, void *scratch) {
  const ac_mix_call *call = job;
  int64_t inputs = call->inputs, outputs = call->outputs, plane = call->modes * outputs, rows = 2 * call->batch;
  float *partial = scratch, *transposed = partial + rows * 2 * outputs;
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
  if (call->weight_gradient)
    ac_cpu_product(&(ac_product){inputs, 2 * outputs, rows, call->x + mode * inputs, 1, call->modes * inputs, partial,
                                 2 * outputs, call->weight_gradient + at, 2 * outputs});
  if (!call->x_gradient) return;
  for (int64_t o = 0; o < 2 * outputs; o++)
    for (int64_t i = 0; i < inputs; i++) transposed[o * inputs + i] = call->weight[at + i * 2 * outputs + o];
  ac_cpu_product(&(ac_product){rows, inputs, 2 * outputs, partial, 2 * outputs, 1, transposed, inputs,
                               call->x_gradient + mode * inputs, call->modes * inputs});
}

static bool run(ac_cpu_task *task, const ac_mix_call *call) {
  size_t scratch = (size_t)((2 * call->batch + call->inputs) * 2 * call->outputs) * sizeof(float);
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
