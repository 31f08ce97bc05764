// Convolution, by our Winograd kernels or by oneDNN. For the latter, x is staged and its gradient folded back, a line
// along the last space axis at a time.
#include "core/backend/cpu/onednn.h"
#include "core/backend/cpu/vector/winograd.h"

typedef struct {
  const ac_convolve_call *call;
  float *staged;
} staging;

static void stage_line(const void *args, int64_t index, void *scratch) {
  (void)scratch;
  const ac_convolve_call *call = ((const staging *)args)->call;
  const ac_convolution_form *form = &call->form;
  int64_t planes = ac_convolution_staged_size(form, 0), lines = ac_convolution_staged_size(form, 1);
  int64_t plane = index / lines / planes * form->size[0] + ac_convolution_source(form, 0, index / lines % planes);
  int64_t length = form->size[2] * form->inputs, rim = ac_convolution_rim(form, 2) * form->inputs;
  const float *from = call->x + (plane * form->size[1] + ac_convolution_source(form, 1, index % lines)) * length;
  float *to = ((const staging *)args)->staged + index * (length + 2 * rim) + rim;
  if (form->silu) {
#pragma omp simd
    for (int64_t i = 0; i < length; i++) to[i] = ac_silu_float(from[i]);
  } else {
    memcpy(to, from, (size_t)length * sizeof *to);
  }
  memcpy(to - rim, to + length - rim, (size_t)rim * sizeof *to);
  memcpy(to + length, to, (size_t)rim * sizeof *to);
}

static void fold_line(const void *args, int64_t index, void *scratch) {
  (void)scratch;
  const ac_convolve_call *call = ((const staging *)args)->call;
  const ac_convolution_form *form = &call->form;
  int64_t length = form->size[2] * form->inputs, rim = ac_convolution_rim(form, 2) * form->inputs;
  float *to = call->x_gradient + index * length;
  if (form->periodic) {
    int64_t own_line = index % form->size[1], own_plane = index / form->size[1] % form->size[0];
    int64_t first = index / form->size[1] / form->size[0] * ac_convolution_staged_size(form, 0);
    memset(to, 0, (size_t)length * sizeof *to);
    AC_EACH_COPY(plane, form, 0, own_plane) AC_EACH_COPY(line, form, 1, own_line) {
      const float *from = ((const staging *)args)->staged +
                          ((first + plane) * ac_convolution_staged_size(form, 1) + line) * (length + 2 * rim);
      for (int64_t i = 0; i < length; i++) to[i] += from[rim + i];
      for (int64_t i = 0; i < rim; i++) to[length - rim + i] += from[i];
      for (int64_t i = 0; i < rim; i++) to[i] += from[rim + length + i];
    }
  }
  if (!form->silu) return;
  const float *x = call->x + index * length;
#pragma omp simd
  for (int64_t i = 0; i < length; i++) to[i] *= ac_silu_slope_float(x[i]);
}

static float *staged_array(const ac_convolution_form *form) {
  return ac_workspace(ac_cpu(), (size_t)ac_convolution_staged_count(form) * sizeof(float));
}

static const float *stage(const ac_convolve_call *call) {
  const ac_convolution_form *form = &call->form;
  if (!form->periodic && !form->silu) return call->x;
  staging args = {call, staged_array(form)};
  int64_t lines = form->batch * ac_convolution_staged_size(form, 0) * ac_convolution_staged_size(form, 1);
  return args.staged && ac_cpu_run(stage_line, &args, lines, (double)ac_convolution_x_count(form), 0) ? args.staged
                                                                                                      : NULL;
}

static bool library_forward(const ac_convolve_call *call) {
  ac_convolve_call staged = *call;
  return (staged.x = stage(call)) && ac_onednn_convolve_forward(&staged);
}

static bool library_backward(const ac_convolve_call *call) {
  const ac_convolution_form *form = &call->form;
  ac_convolve_call staged = *call;
  if ((call->weight_gradient || call->bias_gradient) && !(staged.x = stage(call))) return false;
  if (call->x_gradient && form->periodic && !(staged.x_gradient = staged_array(form))) return false;
  if (!ac_onednn_convolve_backward(&staged)) return false;
  if (!call->x_gradient || (!form->periodic && !form->silu)) return true;
  return ac_cpu_run(fold_line, &(staging){call, staged.x_gradient}, form->batch * form->size[0] * form->size[1],
                    (double)ac_convolution_x_count(form), 0);
}

// Transforming a large weight takes longer than it saves on a few points.
static bool suits_winograd(const ac_convolution_form *form) {
  return form->axes == 2 && form->stride == 1 &&
         (form->batch * form->size[1] * form->size[2] >= 256 || form->inputs * form->outputs <= 4096);
}

bool AC_PER_ISA(convolve_forward)(ac_device *device, const ac_convolve_call *call) {
  (void)device;
  ac_scope scope = ac_scope_enter();
  return ac_scope_finish(scope, suits_winograd(&call->form) ? ac_winograd_forward(call) : library_forward(call));
}

bool AC_PER_ISA(convolve_backward)(ac_device *device, const ac_convolve_call *call) {
  (void)device;
  ac_scope scope = ac_scope_enter();
  return ac_scope_finish(scope, suits_winograd(&call->form) ? ac_winograd_backward(call) : library_backward(call));
}
